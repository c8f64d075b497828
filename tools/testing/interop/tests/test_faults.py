# SPDX-License-Identifier: MIT
"""The daemon's list of clients stays true, whatever the data plane does."""

import asyncio
import re
import signal
import socket
from functools import partial
from pathlib import Path

from lib import traffic
from lib.cases import cases
from lib.management import Session, managed, session_of
from lib.programs import OURS, READY, SETUP
from lib.server_fixture import Office, start_crowd
from lib.tunnel import AS_CLIENT, DEVICE, End, join, prepare
from ovpntest.env import SLOWDOWN
from ovpntest.process import Process
from ovpntest.wait import POLL_INTERVAL, until, waiting_for

MEGABYTE = 1_000_000
COUNTING = "duplicate-cn; client-disconnect @/bye"


async def start_counting(lab, options=""):
    office = Office(lab)
    office.write("bye", "#!/bin/sh;echo $trusted_port >>@/gone").chmod(0o755)
    (office.folder / "gone").touch()
    await office.start(f"{COUNTING}; {managed(lab)}; {options}")
    return office


def gone(office: Office) -> list[str]:
    return (office.folder / "gone").read_text().split()


async def command(crowd: Process, line: str) -> None:
    seen = len(crowd.lines)
    crowd.write(f"{line}\n")
    await crowd.expect("^done", seen)


@cases()
async def status_reads_swallow_no_expiry(lab):
    silence = 20 * SLOWDOWN if SETUP.dco else 3
    office = await start_counting(lab, f"ping 1; ping-restart {silence}")
    session, crowd = await session_of(office.server), start_crowd(office.server)
    most = 0

    async def poll():
        nonlocal most
        while len(gone(office)) < 200:
            most = max(most, len(await session.clients()))
            await asyncio.sleep(0.1)

    polling = asyncio.create_task(poll())
    for _ in range(10):
        await command(crowd, "connect 20")
    async with waiting_for("200 disconnect hooks"):
        await polling
    assert most and not await session.clients()
    assert await office.server.process.stop() == 0
    assert len(gone(office)) == len(set(gone(office))) == 200


async def transfer_across_a_rekey(office: Office, client: End, megabytes: int) -> None:
    server = office.server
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
    notices = re.findall(r">BYTECOUNT_CLI:0,(\d+),(\d+)", "\n".join(session.notices))
    return {(last["Bytes Received"], last["Bytes Sent"]), notices[-1]}


# Asking refreshes the daemon's counts, which could hide that the last are lost.
@cases(megabytes=[100], how=["watched"], long=True, alone=True, cross="*")
@cases(megabytes=[5], how=["watched", "unwatched"], cross="*")
async def counts_outlast_a_rekey_and_a_timeout(lab, megabytes, how):
    office = Office(lab)
    office.script("bye")
    timeout = f"ping-restart {10 * SLOWDOWN}"
    await office.start(f"client-disconnect @/bye; {timeout}; {managed(lab)}")
    one_rekey = f"reneg-bytes {megabytes * MEGABYTE * 3 // 5}"
    client = await office.admit("client1", f"ping 1; {one_rekey}")
    await transfer_across_a_rekey(office, client, megabytes)
    await client.process.stop(signal.SIGKILL)

    reported = set()
    if how == "watched":
        async with waiting_for("the client to time out"):
            reported = await last_counts(await session_of(office.server))
    [bye] = await office.await_calls("bye")
    final = bye.env["bytes_received"], bye.env["bytes_sent"]
    assert reported <= {final}, (reported, final)
    assert min(map(int, final)) > megabytes * MEGABYTE // 2, final


def resident_kib(process: Process) -> int:
    status = Path(f"/proc/{process.pid}/status").read_text()
    return int(status.partition("RssAnon:")[2].split()[0])


@cases(plane="tun")
async def memory_of_clients_that_left_is_given_back(lab):
    server = await Office(lab).start("duplicate-cn")
    crowd, before = start_crowd(server), resident_kib(server.process)
    await command(crowd, "connect 200")
    growth = resident_kib(server.process) - before
    await command(crowd, "leave")

    async def shrunk():
        return resident_kib(server.process) - before < growth / 3

    # The sanitizer holds on to freed memory, and finds leaks by itself.
    assert SETUP.asan or await until("the server to shrink", shrunk)


def shrink_notice_queues(process: Process) -> None:
    """They hold thousands of notices, which would take minutes to cause."""
    for sock in process.sockets():
        size = sock.getsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF)
        if sock.family == socket.AF_NETLINK and size > 1 << 20:
            sock.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1)


@cases(plane="dco")
async def lost_notices_are_made_up_for(lab):
    office = await start_counting(lab)
    server = office.server
    await command(start_crowd(server), "connect 10")
    session = await session_of(server)
    ids = [client["Peer ID"] for client in await session.clients()]

    shrink_notice_queues(server.process)
    server.process.send(signal.SIGSTOP)
    removals = "".join(f"peer del {DEVICE} {each}\n" for each in ids[:8])
    await server.host.run("ovpnctl", "--batch", str(office.write("batch", removals)))
    server.process.send(signal.SIGCONT)
    await server.process.expect("resynchronising")

    async def hooks_have_run():
        return len(gone(office)) == 8

    await until("eight disconnect hooks", hooks_have_run)
    assert [client["Peer ID"] for client in await session.clients()] == ids[8:]


@cases(plane="dco", long=True, alone=True)
async def crowd_expires_while_the_server_is_stopped(lab):
    office = await start_counting(lab, "server 10.8.0.0 255.255.0.0; max-clients 2000")
    server, crowd = office.server, start_crowd(office.server)
    for _ in range(20):
        await command(crowd, "connect 100")
    session = await session_of(server)
    ids = [client["Peer ID"] for client in await session.clients()]
    assert len(ids) == 2000

    shrink_notice_queues(server.process)
    server.process.send(signal.SIGSTOP)
    timers = "".join(f"peer set {DEVICE} {each} keepalive-timeout 1\n" for each in ids)
    await server.host.run("ovpnctl", "--batch", str(office.write("batch", timers)))
    await server.await_peers(0)
    server.process.send(signal.SIGCONT)
    await server.process.expect("resynchronising")

    async def hooks_have_run(count):
        return len(gone(office)) >= count

    for count in range(200, 2001, 200):
        await until(f"{count} disconnect hooks", partial(hooks_have_run, count))
    assert not await session.clients()
    await command(crowd, "connect 1")
    assert len(gone(office)) == len(set(gone(office))) == 2000


@cases(plane="dco", long=True)
async def peer_removed_before_its_rekey_costs_only_that_client(lab):
    office = Office(lab)
    server = await office.start(f"reneg-sec 3 3; ping 1; {managed(lab)}")
    other = await office.admit("client1", program=OURS)
    victim = await office.admit("client2", f"ping-restart {10 * SLOWDOWN}", OURS)
    session = await session_of(server)

    async with traffic.lossless_ping(other.host, server.address):
        for pause in 2.5, 3:
            await victim.await_rekeys(1)
            seen = len(victim.process.lines)
            [own] = [
                c for c in await session.clients() if c["Common Name"] == "client2"
            ]
            await asyncio.sleep(pause)
            await server.host.run("ovpnctl", "peer", "del", DEVICE, own["Peer ID"])
            await victim.process.expect(READY, seen)
    await join(server, victim)
    assert other.process.count(READY) == 1


@cases(proto=["udp4", "tcp4"])
async def client_answers_for_its_status_in_every_state(lab, proto):
    options = f"{managed(lab, 'client')}; connect-retry 1 1; connect-timeout 1"
    tunnel = await prepare(
        lab, AS_CLIENT, "ping 1; ping-restart 5", client=options, proto=proto
    )
    client = tunnel.client
    client.start()
    session = await session_of(client)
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
