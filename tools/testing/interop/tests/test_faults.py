# SPDX-License-Identifier: MIT
"""The daemon's client list and counters stay in step with the data plane."""

import asyncio
import re
import signal
import socket
from functools import partial
from pathlib import Path

from lib import traffic
from lib.cases import cases
from lib.management import Session, management_option, open_session
from lib.programs import OURS, READY, SETUP
from lib.server_fixture import ServerFixture, start_crowd
from lib.tunnel import AS_CLIENT, DEVICE, Endpoint, await_connected, prepare
from ovpntest.env import SLOWDOWN
from ovpntest.process import Process
from ovpntest.wait import POLL_INTERVAL, until, waiting_for

MEGABYTE = 1_000_000
COUNTING = "duplicate-cn; client-disconnect @/bye"


async def start_counting(lab, options=""):
    fixture = ServerFixture(lab)
    fixture.write("bye", "#!/bin/sh;echo $trusted_port >>@/gone").chmod(0o755)
    (fixture.folder / "gone").touch()
    await fixture.start(f"{COUNTING}; {management_option(lab)}; {options}")
    return fixture


def disconnected_ports(fixture: ServerFixture) -> list[str]:
    return (fixture.folder / "gone").read_text().split()


async def command(crowd: Process, line: str) -> None:
    seen = len(crowd.lines)
    crowd.write(f"{line}\n")
    await crowd.expect("^done", seen)


@cases()
async def status_reads_swallow_no_expiry(lab):
    silence = 20 * SLOWDOWN if SETUP.dco else 3
    fixture = await start_counting(lab, f"ping 1; ping-restart {silence}")
    session, crowd = await open_session(fixture.server), start_crowd(fixture.server)
    most = 0

    async def poll():
        nonlocal most
        while len(disconnected_ports(fixture)) < 200:
            most = max(most, len(await session.clients()))
            await asyncio.sleep(0.1)

    polling = asyncio.create_task(poll())
    for _ in range(10):
        await command(crowd, "connect 20")
    async with waiting_for("200 disconnect hooks"):
        await polling
    assert most and not await session.clients()
    assert await fixture.server.process.stop() == 0
    assert (
        len(disconnected_ports(fixture)) == len(set(disconnected_ports(fixture))) == 200
    )


async def transfer_across_a_rekey(
    fixture: ServerFixture, client: Endpoint, megabytes: int
) -> None:
    server = fixture.server
    sockets = await traffic.connect(client.host, server.host, server.address)
    for sent in range(megabytes):
        if sent == megabytes * 4 // 5:
            await server.process.expect("installed key id 1")
        await traffic.transfer(*sockets, MEGABYTE // 2)
    for sock in sockets:
        traffic.reset_on_close(sock)
        sock.close()


async def last_counts(session: Session) -> set[tuple[str, ...]]:
    """What status and bytecount say of the only client just before it goes."""
    await session.ask("bytecount 1")
    while rows := await session.clients():
        [last] = rows
        await asyncio.sleep(POLL_INTERVAL)
    notifications = re.findall(
        r">BYTECOUNT_CLI:0,(\d+),(\d+)", "\n".join(session.notifications)
    )
    return {(last["Bytes Received"], last["Bytes Sent"]), notifications[-1]}


# A status query refreshes the daemon's counters, which could hide the loss of the
# final ones. So one case makes no query.
@cases(megabytes=[100], how=["watched"], long=True, alone=True, smoke="*")
@cases(megabytes=[5], how=["watched", "unwatched"], smoke="*")
async def counts_outlast_a_rekey_and_a_timeout(lab, megabytes, how):
    fixture = ServerFixture(lab)
    fixture.script("bye")
    timeout = f"ping-restart {10 * SLOWDOWN}"
    await fixture.start(f"client-disconnect @/bye; {timeout}; {management_option(lab)}")
    one_rekey = f"reneg-bytes {megabytes * MEGABYTE * 3 // 5}"
    client = await fixture.connect_client("client1", f"ping 1; {one_rekey}")
    await transfer_across_a_rekey(fixture, client, megabytes)
    await client.process.stop(signal.SIGKILL)

    reported = set()
    if how == "watched":
        async with waiting_for("the client to time out"):
            reported = await last_counts(await open_session(fixture.server))
    [bye] = await fixture.await_calls("bye")
    final = bye.env["bytes_received"], bye.env["bytes_sent"]
    assert reported <= {final}, (reported, final)
    assert min(map(int, final)) > megabytes * MEGABYTE // 2, final


def resident_kib(process: Process) -> int:
    status = Path(f"/proc/{process.pid}/status").read_text()
    return int(status.partition("RssAnon:")[2].split()[0])


@cases(plane="tun")
async def memory_of_clients_that_left_is_given_back(lab):
    server = await ServerFixture(lab).start("duplicate-cn")
    crowd, before = start_crowd(server), resident_kib(server.process)
    await command(crowd, "connect 200")
    growth = resident_kib(server.process) - before
    await command(crowd, "leave")

    async def shrunk():
        return resident_kib(server.process) - before < growth / 3

    # The sanitizer holds on to freed memory, and finds leaks by itself.
    assert SETUP.sanitizer or await until("the server to shrink", shrunk)


def shrink_netlink_buffers(process: Process) -> None:
    """At full size they hold thousands of notifications, too many to overflow."""
    for sock in process.sockets():
        size = sock.getsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF)
        if sock.family == socket.AF_NETLINK and size > 1 << 20:
            sock.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1)


@cases(plane="dco")
async def lost_notices_are_made_up_for(lab):
    fixture = await start_counting(lab)
    server = fixture.server
    await command(start_crowd(server), "connect 10")
    session = await open_session(server)
    ids = [client["Peer ID"] for client in await session.clients()]

    shrink_netlink_buffers(server.process)
    server.process.send(signal.SIGSTOP)
    removals = "".join(f"peer del {DEVICE} {each}\n" for each in ids[:8])
    await server.host.run("ovpnctl", "--batch", str(fixture.write("batch", removals)))
    server.process.send(signal.SIGCONT)
    await server.process.expect("resynchronising")

    async def hooks_have_run():
        return len(disconnected_ports(fixture)) == 8

    await until("eight disconnect hooks", hooks_have_run)
    assert [client["Peer ID"] for client in await session.clients()] == ids[8:]


@cases(plane="dco", long=True, alone=True)
async def crowd_expires_while_the_server_is_stopped(lab):
    fixture = await start_counting(lab, "server 10.8.0.0 255.255.0.0; max-clients 2000")
    server, crowd = fixture.server, start_crowd(fixture.server)
    for _ in range(20):
        await command(crowd, "connect 100")
    session = await open_session(server)
    ids = [client["Peer ID"] for client in await session.clients()]
    assert len(ids) == 2000

    shrink_netlink_buffers(server.process)
    server.process.send(signal.SIGSTOP)
    timers = "".join(f"peer set {DEVICE} {each} keepalive-timeout 1\n" for each in ids)
    await server.host.run("ovpnctl", "--batch", str(fixture.write("batch", timers)))
    await server.await_peers(0)
    server.process.send(signal.SIGCONT)
    await server.process.expect("resynchronising")

    async def hooks_have_run(count):
        return len(disconnected_ports(fixture)) >= count

    for count in range(200, 2001, 200):
        await until(f"{count} disconnect hooks", partial(hooks_have_run, count))
    assert not await session.clients()
    await command(crowd, "connect 1")
    assert (
        len(disconnected_ports(fixture))
        == len(set(disconnected_ports(fixture)))
        == 2000
    )


@cases(plane="dco", long=True)
async def peer_removed_before_its_rekey_costs_only_that_client(lab):
    fixture = ServerFixture(lab)
    server = await fixture.start(f"reneg-sec 3 3; ping 1; {management_option(lab)}")
    other = await fixture.connect_client("client1", program=OURS)
    removed = await fixture.connect_client(
        "client2", f"ping-restart {10 * SLOWDOWN}", OURS
    )
    session = await open_session(server)

    async with traffic.lossless_ping(other.host, server.address):
        for pause in 2.5, 3:
            await removed.await_rekeys(1)
            seen = len(removed.process.lines)
            [own] = [
                c for c in await session.clients() if c["Common Name"] == "client2"
            ]
            await asyncio.sleep(pause)
            await server.host.run("ovpnctl", "peer", "del", DEVICE, own["Peer ID"])
            await removed.process.expect(READY, seen)
    await await_connected(server, removed)
    assert other.process.count(READY) == 1


@cases(proto=["udp4", "tcp4"])
async def client_answers_for_its_status_in_every_state(lab, proto):
    options = (
        f"{management_option(lab, 'client')}; connect-retry 1 1; connect-timeout 1"
    )
    tunnel = await prepare(
        lab, AS_CLIENT, "ping 1; ping-restart 5", client=options, proto=proto
    )
    client = tunnel.client
    client.start()
    session = await open_session(client)
    await session.ask("bytecount 1")

    async def ask_until(wanted):
        async with waiting_for(f"the state {wanted}"):
            while f",{wanted}," not in (await session.ask("state"))[0]:
                for question in "status", "status 3":
                    assert (await session.ask(question))[-1] == "END"
                await asyncio.sleep(0.01)

    await ask_until("RECONNECTING")
    tunnel.server.start()
    await ask_until("CONNECTED")
    await client.host.ip(f"link set {tunnel.link.device} down")
    await ask_until("RECONNECTING")
    await client.host.ip(f"link set {tunnel.link.device} up")
    await ask_until("CONNECTED")
    await tunnel.reach()
