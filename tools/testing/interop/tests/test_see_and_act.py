# SPDX-License-Identifier: MIT
"""The commands that ask a running daemon: show, monitor, top and disconnect."""

import asyncio
import json
import re
import shlex
import shutil
import signal
import socket
import sys
import time
from pathlib import Path

from lib import traffic
from lib.admin import OVPNCTL, ctl, ctl_fails, ctl_json, start_monitor
from lib.cases import cases
from lib.programs import OPENVPN_3, OURS
from lib.server_fixture import ServerFixture, start_crowd
from lib.tunnel import (
    AS_CLIENT,
    AS_SERVER,
    BULK_BYTES,
    DEVICE,
    connect,
    make_server,
    reconnected,
    start_server,
)
from ovpntest.env import TOP
from ovpntest.wait import until

ANY_LOGIN = "auth-user-pass-verify /bin/true via-file"
# More than fits the buffers of a Unix socket, as a list of peers.
CROWD = 600


def events_of(monitor):
    return [json.loads(line) for line in monitor.lines if line.startswith("{")]


@cases(plane="tun")
async def show_on_tun(lab):
    """The daemon's report for scripts is built apart from what ovpnctl is sent."""
    both = "data-ciphers AES-256-CBC"
    server = "server-ipv6 fd00:8::/64; user nobody; group nogroup"
    tunnel = await connect(lab, AS_SERVER, both, server=server)
    await tunnel.carry()
    host = tunnel.server.host

    async def same():
        [shown] = (await ctl_json(host, "show"))["devices"]
        expected = await tunnel.server.device()
        [peer] = shown["peers"]
        assert (peer.pop("common_name"), peer.pop("username")) == ("client1", None)
        assert 0 <= time.time() - peer.pop("connected_since") < 600
        expected["peers"][0]["last_rx_ms"] = peer["last_rx_ms"]
        return shown == expected

    await until("ovpnctl to show what the data plane reports", same)
    text = await ctl(host, "show", DEVICE, "0")
    for line in "common name: client1", "primary key: AES-256-CBC, id 0":
        assert f"  {line}" in text, text
    assert "10.8.0.2, fd00:8::1000" in (await ctl(host, "peer", "list", DEVICE))[1]
    assert (await ctl(host, "device", "list"))[1].split()[:3] == [DEVICE, "up", "mp"]
    assert await ctl(host, "complete", "--", "show") == [DEVICE]
    await ctl_fails(host, "no peer has this id", OVPNCTL, "show", DEVICE, "7")
    await ctl_fails(host, "there is no device tun9", OVPNCTL, "show", "tun9")


@cases(smoke="*")
async def monitor_names_peers(lab):
    """A float, a worn key and an exit give the same events on either plane."""
    fixture = ServerFixture(lab)
    server = await fixture.start(f"{ANY_LOGIN}; reneg-pkts 200")
    login = fixture.login_option("alice", "secret")
    client = await fixture.connect_client(options=f"{login}; explicit-exit-notify")
    as_json = await start_monitor(server.host, "--json")
    as_text = await start_monitor(server.host, DEVICE)

    await client.host.ip(
        "address add 198.18.1.9/24 dev eth1",
        "route add 198.18.1.1 dev eth1 src 198.18.1.9",
    )
    path = traffic.Datagrams(client.host, server.host, server.address)

    async def worn():
        await path.echo(b"wear", count=50)
        return as_json.count("key-wear")

    await until("a key to wear out", worn)
    await client.process.stop()
    await as_text.expect(rf"{DEVICE} peer 0 \(client1\): deleted")
    # This one connects later than the monitor, and gets the same peer id.
    second = await fixture.connect_client("client2", login)
    await ctl(server.host, "disconnect", "client2", "reconnect", "off")
    await as_json.expect("del-peer.*client2")
    await second.process.wait()

    events = events_of(as_json)
    assert {(e["device"], e["peer"], e["username"]) for e in events} == {
        (DEVICE, 0, "alice")
    }
    by_kind = {(e["event"], e["common_name"]): e for e in events}
    assert by_kind["float-peer", "client1"]["remote"]["address"] == "198.18.1.9"
    assert ("key-wear", "client1") in by_kind
    assert by_kind["del-peer", "client1"]["traffic"]["vpn_rx_packets"] >= 50
    assert by_kind["del-peer", "client2"]["reason"] == "userspace"

    await server.process.stop()
    assert await as_text.wait() == 0


@cases(plane="tun")
async def monitor_outlasts_a_restart(lab):
    tunnel = await connect(lab, AS_CLIENT)
    client = tunnel.client
    monitor = await start_monitor(client.host, "--json")
    await client.process.stop()
    await monitor.expect("del-peer")
    client.start()
    await client.ready()

    async def seen_again():
        client.process.send(signal.SIGUSR1)
        await reconnected(client, client.process.count(client.program.ready))
        return monitor.count("del-peer") > 1

    await until("the monitor to find the new daemon", seen_again)
    assert events_of(monitor)[0]["common_name"] == "server"
    await ctl_fails(
        client.host, "no server is running", OVPNCTL, "disconnect", "server"
    )


@cases(smoke="*")
async def disconnect_by_name(lab):
    fixture = ServerFixture(lab)
    fixture.folder.chmod(0o777)
    lab.folder.chmod(0o755)
    server = await fixture.start(f"{ANY_LOGIN}; duplicate-cn; user nobody")
    host = server.host
    logins = [("client1", "alice"), ("client1", "bob"), ("client2", "client1")]
    alice, bob, other = [
        await fixture.connect_client(identity, fixture.login_option(user, "secret"))
        for identity, user in logins
    ]
    names = await ctl(host, "complete", "--", "disconnect")
    assert {"client1", "client2"} <= set(names)

    done = await ctl_json(host, "disconnect", "client1")
    assert done == {"ok": True, "disconnected": 2}
    await asyncio.gather(reconnected(alice), reconnected(bob))
    words = ["disconnect", "bob", DEVICE, "by", "username", "reconnect", "off"]
    assert await ctl(host, *words) == [f"Ended 1 connection of bob on {DEVICE}"]
    await bob.process.wait()
    assert server.process.count("disconnected: by 'ovpnctl disconnect'") == 3
    assert other.process.count(other.program.ready) == 1

    for reason, *words in [
        ("no connected client has this common name", "alice"),
        ("no connected client has this common name", "client"),
        ("no openvpnd runs a device tun9", "client1", "tun9"),
        ("control character", "\x1b[2J"),
    ]:
        await ctl_fails(host, reason, OVPNCTL, "disconnect", *words)
    await server.await_peers(2)


AS_NOBODY = "setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"
LISTEN_AS_NOBODY = """
import os, socket, sys
os.setuid(65534)
listener = socket.socket(socket.AF_UNIX)
listener.bind("\\0openvpnd-ctl/0000000000000001")
listener.listen()
print("listening", flush=True)
sys.stdin.read()
"""


@cases(plane="tun")
async def only_the_administrator_may_act(lab):
    tunnel = await connect(lab, AS_SERVER, server="user nobody; group nogroup")
    host = tunnel.server.host
    lab.folder.chmod(0o755)
    copy = str(shutil.copy(OVPNCTL, lab.folder))
    for words in ["disconnect", "client1"], ["top"]:
        await ctl_fails(host, "this needs root", *AS_NOBODY, copy, *words)
    confined = "setpriv", "--bounding-set=-net_admin", "--inh-caps=-net_admin", copy
    await ctl_fails(host, "needs CAP_NET_ADMIN", *confined, "disconnect", "client1")
    assert not tunnel.server.process.count("disconnected")

    # A socket of another user's is no daemon, and so not one that fails to answer.
    await host.spawn(sys.executable, "-c", LISTEN_AS_NOBODY).expect("listening")
    assert (await ctl_json(host, "disconnect", "client1"))["disconnected"] == 1


@cases(plane="tun")
async def a_stopped_daemon_is_named(lab):
    stopped = await start_server(lab, OURS)
    host = stopped.host
    second = make_server(OURS, host, "port 1195; dev tun1")
    second.options = second.options.replace("10.8.0.0", "10.9.0.0")
    second.start()
    await second.process.expect(second.program.ready)
    names = [line.split()[0] for line in await ctl(host, "device", "list")]
    assert names == ["DEVICE", DEVICE, "tun1"]

    stopped.process.send(signal.SIGSTOP)
    assert (await ctl(host, "show", "tun1"))[0] == "device: tun1"
    complaint = f"process {stopped.process.pid}, does not answer"
    listed, _ = await asyncio.gather(
        ctl(host, "device", "list"),
        ctl_fails(host, complaint, OVPNCTL, "disconnect", "client1"),
    )
    assert complaint in listed[0] and listed[-1].startswith("tun1")


@cases(smoke="*")
async def top_ranks_clients(lab):
    fixture = ServerFixture(lab)
    server = await fixture.start()
    host = server.host
    idle = await fixture.connect_client("client1")
    busy = await fixture.connect_client("client2")
    sockets = await traffic.connect(idle.host, host, server.address)
    await traffic.transfer(*sockets, BULK_BYTES)
    await idle.host.add_addresses("10.99.0.1")
    stray = traffic.Datagrams(idle.host, host, server.address)
    stray.sender.bind(("10.99.0.1", 0))
    for _ in range(3):
        stray.send(b"from an address that is not its own")
    await server.await_counter("drops", "rx_bad_source", 3)

    top = host.spawn(OVPNCTL, "--json", "top", "interval", "1")
    await top.expect("^{")
    path = traffic.Datagrams(busy.host, host, server.address)

    async def busy_leads():
        for _ in range(20):
            path.send(bytes(1000))
        return events_of(top)[-1]["clients"][0]["rx_bytes_per_second"] > 10_000

    await until("the busy client to lead", busy_leads)
    await top.stop()
    frames = events_of(top)
    old, new = next(
        pair
        for pair in zip(frames, frames[1:])
        if pair[1]["clients"][0]["rx_bytes_per_second"] > 10_000
    )
    first, second = new["clients"]
    assert (first["common_name"], first["vpn4"]) == ("client2", busy.address)
    [before] = [c for c in old["clients"] if c["common_name"] == "client2"]
    # Two samples are at least half a second apart.
    assert first["rx_bytes_per_second"] <= 2 * (first["rx_bytes"] - before["rx_bytes"])
    assert re.fullmatch(r"2\.6\.\d+", first["version"]) and first["platform"] == "linux"
    assert second["rx_bytes"] > BULK_BYTES and second["drops"] == 3

    await ctl(host, "disconnect", "client2", "reconnect", "off")
    text = await ctl(host, "top", "count", "1", "interval", "1")
    assert " 1 connected;" in text[0]
    assert re.search(r" 3 +\d:\d\d:\d\d  10.8.0.2 +2\.6\.\d+ linux +client1$", text[3])
    assert text[6].endswith("client2: by 'ovpnctl disconnect'"), text


@cases(plane="tun")
async def names_stay_text(lab):
    fixture = ServerFixture(lab)
    server = await fixture.start(f"{ANY_LOGIN}; username-as-common-name")
    host = server.host
    monitor = await start_monitor(host)
    odd = "Zoë $(touch x) \u009b2J\u202e"
    login = fixture.login_option(odd, "secret")
    client = await fixture.start_client(options=login, program=OPENVPN_3)
    await client.ready()

    [peer] = (await ctl_json(host, "peer", "list", DEVICE))["peers"]
    name = peer["common_name"]
    assert name.startswith("Zoë $(touch x) ") and name.isprintable(), name
    script = (
        f". {TOP}/tools/ovpnctl/completion.bash; COMP_LINE='ovpnctl disconnect Z';"
        f' COMP_POINT=99; _ovpnctl {OVPNCTL}; echo "${{COMPREPLY[@]}}"'
    )
    [completed] = await host.run("env", "LC_ALL=C.UTF-8", "bash", "-c", script)
    assert shlex.split(completed) == [name]

    lines = await ctl(host, "show") + await ctl(host, "disconnect", name)
    lines += await ctl(host, "top", "count", "1", "interval", "1")
    await monitor.expect("deleted")
    lines += monitor.lines
    assert all(line.isprintable() for line in lines), lines
    assert sum(name in line for line in lines) >= 5


def ctl_socket_name(host):
    with host.entered():
        table = Path("/proc/thread-self/net/unix").read_text()
    return "\0" + re.findall(r"@(openvpnd-ctl/\w+)", table)[0]


@cases(plane="tun")
async def long_answers_are_streamed(lab):
    """Readers pause while all clients leave. What was not sent yet is then left out."""
    server = await start_server(lab, OURS, "duplicate-cn; server 10.8.0.0 255.255.0.0")
    crowd = start_crowd(server)
    crowd.write(f"connect {CROWD}\n")
    await crowd.expect("done")
    assert len(await server.peers()) == CROWD
    shown = (await ctl_json(server.host, "peer", "list", DEVICE))["peers"]
    assert [peer["id"] for peer in shown] == list(range(CROWD))

    loop = asyncio.get_running_loop()
    readers = []
    for name in f"\0openvpnd/{DEVICE}", ctl_socket_name(server.host):
        reader = server.host.socket(socket.AF_UNIX, socket.SOCK_STREAM)
        reader.connect(name)
        readers.append(reader)
    readers[1].send(b'{"command": "peers"}\n')
    readers[1].shutdown(socket.SHUT_WR)
    answers = [await loop.sock_recv(reader, 4096) for reader in readers]
    monitor = await start_monitor(server.host, "count", str(CROWD))
    done = await ctl_json(server.host, "disconnect", "client1")
    assert done["disconnected"] == CROWD
    assert await monitor.wait() == 0 and monitor.count(r"\(client1\): del") == CROWD

    for i, reader in enumerate(readers):
        while part := await loop.sock_recv(reader, 1 << 16):
            answers[i] += part
    assert 0 < len(json.loads(answers[0])["peers"]) < CROWD
    _, *items, last = map(json.loads, answers[1].splitlines())
    assert 0 < len(items) < CROWD and last == {"ok": True}
    frame = await ctl_json(server.host, "top", "count", "1", "interval", "1")
    assert [d["peer"] for d in frame["departures"]] == list(range(CROWD))[:-101:-1]
