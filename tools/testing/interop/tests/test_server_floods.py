# SPDX-License-Identifier: MIT
"""Our server under storms and bounded floods, from the test's own namespaces."""

import asyncio
import contextlib
import re
import resource
import signal
import socket
import ssl
import struct
import time
from pathlib import Path

from lib import traffic
from lib.cases import cases
from lib.external_keys import SIGN_REQUEST, answer_request, without_files
from lib.management import METRICS, Session, management_option, metrics, open_session
from lib.programs import OPENVPN_3, OURS, SETUP, STOCK, STOCK_2_5, STOCK_2_7
from lib.server_fixture import ServerFixture, start_crowd
from lib.tunnel import PORT, Endpoint, await_connected, make_server
from ovpntest.env import PKI
from ovpntest.netns import Host
from ovpntest.wait import until, waiting_for

MAX_WAITING = 1024
MAX_SIGNING = 64
MAX_ANSWERS = 100
PRE_AUTH_HOOKS = 80
FLOOD = 3 * MAX_WAITING
CLIENT_RESET, CONTROL, ACK = 7 << 3, 4 << 3, 5 << 3
# The start of a ClientHello that is never finished.
PARTIAL_CLIENT_HELLO = b"\x16\x03\x01\x02\x00\x01\x00\x01\xfc\x03\x03"


def heap_kib(end: Endpoint) -> int:
    """VmData. RssAnon would rise as malloc reuses partly touched buffers."""
    status = Path(f"/proc/{end.process.pid}/status").read_text()
    return int(re.findall(r"VmData:\s+(\d+)", status)[0])


def client_hello() -> bytes:
    context, out = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT), ssl.MemoryBIO()
    context.check_hostname = False
    # Its key share is small enough for one packet.
    context.set_ecdh_curve("prime256v1")
    with contextlib.suppress(ssl.SSLWantReadError):
        context.wrap_bio(ssl.MemoryBIO(), out).do_handshake()
    return out.read()


async def open_unfinished_handshake(
    sock: socket.socket, number: int, hello: bytes = PARTIAL_CLIENT_HELLO
) -> None:
    loop = asyncio.get_running_loop()
    own = struct.pack("!Q", number + 1)
    while True:
        sock.send(bytes([CLIENT_RESET]) + own + bytes(5))
        try:
            async with asyncio.timeout(2):
                while (reply := await loop.sock_recv(sock, 2048))[14:22] != own:
                    pass
        except TimeoutError:
            continue
        ack = b"\x01" + bytes(4) + reply[1:9]
        sock.send(bytes([CONTROL]) + own + ack + struct.pack("!I", 1) + hello)
        return


class Flood:
    def __init__(self, host: Host, address: str, proto: str):
        self.host = host
        self.target = (address, PORT)
        self.proto = proto
        self.count = 0
        self.datagrams = host.socket(socket.AF_INET, socket.SOCK_DGRAM)
        self.datagrams.connect(self.target)
        self.source = self.datagrams.getsockname()[0]

    async def add(self, count: int) -> None:
        loop = asyncio.get_running_loop()
        async with waiting_for(f"{count} unfinished connections"):
            for _ in range(count):
                self.count += 1
                if self.proto == "udp":
                    await open_unfinished_handshake(self.datagrams, self.count)
                else:
                    stream = self.host.socket(socket.AF_INET, socket.SOCK_STREAM)
                    await loop.sock_connect(stream, self.target)

    async def add_hellos(self, count: int, loopback_hosts: int = 0) -> None:
        """Handshakes that stall after a whole ClientHello, which the server answers."""
        hello, last = client_hello(), self.count + count

        async def add_some() -> None:
            while self.count < last:
                self.count += 1
                with self.host.socket(socket.AF_INET, socket.SOCK_DGRAM) as sock:
                    if loopback_hosts:
                        sock.bind((f"127.1.0.{self.count % loopback_hosts + 1}", 0))
                    sock.connect(self.target)
                    await open_unfinished_handshake(sock, self.count, hello)

        async with waiting_for(f"{count} stalled handshakes"):
            await asyncio.gather(*(add_some() for _ in range(MAX_ANSWERS // 2)))


async def start_flood(fixture: ServerFixture) -> Flood:
    flooder = fixture.lab.host("flooder")
    link = await fixture.lab.link(fixture.host, flooder)
    return Flood(flooder, link.address(1), "udp")


async def await_waiting(host: Host, count: int) -> None:
    async def reached() -> bool:
        return (await metrics(host))["clients_waiting"] >= count

    await until(f"{count} waiting connections", reached)


@cases(proto=["udp", "tcp"])
async def flood_is_bounded_and_keeps_nobody_out(lab, proto):
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    fixture = ServerFixture(lab)
    fixture.script("check", "exit 2")
    server = await fixture.start(
        f"proto {proto}; hand-window 600; auth-user-pass-verify @/check via-env"
    )
    options = f"proto {proto}; {fixture.login_option('alice', 'x')}"

    async def let_in(client: Endpoint, number: int) -> None:
        call = (await fixture.await_calls("check", number))[-1]
        Path(call.env["auth_control_file"]).write_text("1")
        await client.ready()

    connected = await fixture.start_client("client1", options)
    await let_in(connected, 1)
    flooder = lab.host("flooder")
    flood = Flood(flooder, (await lab.link(fixture.host, flooder)).address(1), proto)

    async with traffic.lossless_ping(connected.host, server.address):
        await flood.add(MAX_WAITING + 100)
        await server.process.expect("too many handshakes are unfinished")
        full = heap_kib(server)
        # This client arrives when MAX_WAITING handshakes are unfinished, and must not
        # be evicted by twice as many more.
        genuine = await fixture.start_client("client2", options)
        await flood.add(FLOOD - flood.count)
        await let_in(genuine, 2)
        await traffic.reach(genuine.host, fixture.host, server.address)

    assert not server.process.count("client2.*refused")
    # The sanitizer holds on to freed memory, and finds leaks by itself.
    assert SETUP.sanitizer or heap_kib(server) < 1.1 * full, (full, heap_kib(server))
    descriptors = list(Path(f"/proc/{server.process.pid}/fd").iterdir())
    assert len(descriptors) < MAX_WAITING + 100
    assert server.process.count("refused") < FLOOD / 10


@cases(plane="tun", alone=True)
async def storm_is_admitted_with_no_handshake_lost(lab):
    fixture, count = ServerFixture(lab), MAX_WAITING + 400
    # The crowd stands for many hosts, so on a busy machine it must get the CPU first.
    server = await fixture.start(
        "server 10.8.0.0 255.255.0.0; duplicate-cn; max-clients 2000; nice 5;"
        f"cert server-rsa.crt; key server-rsa.key; hand-window 600; {METRICS}"
    )
    crowd = start_crowd(server)
    crowd.write(f"from 127.1.0.1\nconnect 1\npace {count}\nconnect {count}\n")

    async def settled() -> bool:
        return crowd.count("^done") == 4 or bool(server.process.count("refused"))

    await until("the storm to end", settled)
    counts = await metrics(fixture.host)
    assert counts["handshakes_total"] == counts["clients"] == count + 1, counts


@cases(plane="tun")
async def flood_of_client_hellos_keeps_nobody_out(lab):
    fixture = ServerFixture(lab)
    server = await fixture.start(f"hand-window 600; {METRICS}")
    connected = await fixture.connect_client("client1", "reneg-sec 2")
    flood = await start_flood(fixture)

    async def keep_flooding() -> None:
        for _ in range(300):
            await flood.add_hellos(100)
            await asyncio.sleep(0.25)

    await flood.add_hellos(2 * MAX_WAITING)
    flooding = asyncio.create_task(keep_flooding())
    await fixture.connect_client("client2")
    await server.await_rekeys(1)
    assert not flooding.done()
    flooding.cancel()

    counts = await metrics(fixture.host)
    assert counts["clients_waiting"] < 2 * MAX_WAITING + 200, counts
    assert counts["handshakes_total"] <= flood.count + 2, counts
    assert connected.process.count(STOCK.ready) == 1


@cases(plane="tun")
async def flood_from_one_host_displaces_no_slow_client(lab):
    fixture = ServerFixture(lab)
    server = await fixture.start(f"hand-window 600; {METRICS}")
    slow = Flood(fixture.host, "127.0.0.1", "udp")
    await slow.add_hellos(1)
    await await_waiting(fixture.host, 1)
    flood = await start_flood(fixture)
    await flood.add_hellos(MAX_WAITING + 20)
    await server.process.expect(f"{flood.source}:.* handshakes are unfinished")
    assert not server.process.count(f"{slow.source}:.* refused")


async def sign_all(session: Session) -> None:
    while True:
        request = await session.notification(SIGN_REQUEST)
        await answer_request(session, request, PKI / "server.key")


@cases(plane="tun", stage=["queued", "begun"])
async def clients_that_are_turned_away_try_again(lab, stage):
    """The test has the server's key, and so decides when handshakes go on."""
    fixture = ServerFixture(lab)
    server = fixture.server = make_server(
        OURS,
        fixture.host,
        f"{management_option(lab)}; management-external-key; duplicate-cn;"
        f"hand-window 600; {METRICS}",
    )
    without_files(server, "key")
    await fixture.host.ip("link set lo up")
    server.start()
    session = await open_session(server)
    await session.send("version 3\n")
    await server.ready()
    flood = await start_flood(fixture)
    await flood.add_hellos(MAX_SIGNING + MAX_WAITING * (stage == "queued"))

    # Unless it is told, none would try again within the test's time.
    programs = [STOCK_2_5, STOCK, STOCK_2_7, OPENVPN_3, OURS]
    clients = [
        await fixture.start_client("client1", "hand-window 600", program)
        for program in programs
    ]

    async def await_refusals(count: int) -> None:
        async def reached() -> bool:
            counts = await metrics(fixture.host)
            return counts['failures_total{cause="overload"}'] >= count

        await until(f"{count} connections to be turned away", reached)

    # A full queue makes room for each client by turning away one of the flood's.
    if stage == "queued":
        await await_refusals(len(clients))
        assert server.process.count(f"{flood.source}:.* wait to begin") == len(clients)
    else:
        await await_waiting(fixture.host, MAX_SIGNING + len(clients))
    for client in clients:
        client.process.send(signal.SIGSTOP)

    if stage == "queued":
        await fixture.reload("hand-window 2")
        await await_refusals(len(clients) + MAX_WAITING)
        await fixture.reload()
    signing = asyncio.create_task(sign_all(session))
    if stage == "begun":
        # A flood from one host would displace only its own handshakes.
        spread = Flood(fixture.host, "127.0.0.1", "udp")
        await spread.add_hellos(MAX_WAITING + 20, loopback_hosts=32)
        flood.count += spread.count
        await await_refusals(MAX_SIGNING + len(clients) + 20)

    for client in clients:
        client.process.send(signal.SIGCONT)
    await await_connected(server, *clients)
    signing.cancel()
    counts = await metrics(fixture.host)
    assert counts["handshakes_total"] >= flood.count + 2 * len(clients), counts
    assert clients[-1].process.count("the server is too busy")


@cases(plane="tun", long=True)
async def logins_that_never_end_keep_nobody_out(lab):
    fixture = ServerFixture(lab)
    fixture.write("check", '#!/bin/sh;[ "$common_name" = client1 ] || exit 2')
    (fixture.folder / "check").chmod(0o755)
    server = await fixture.start(
        "auth-user-pass-verify @/check via-env; auth-user-pass-optional;"
        f"hand-window 600; {METRICS}"
    )
    crowd = start_crowd(server, "client2")
    crowd.write(f"from 127.1.0.1\npace {MAX_WAITING}\nconnect {MAX_WAITING}\n")
    await await_waiting(fixture.host, MAX_WAITING)
    await fixture.connect_client("client1")
    await crowd.expect(r"AUTH_FAILED,TEMP\[backoff 10\]:the server is busy")
    assert server.process.count("refused") == 1


@cases(plane="tun")
async def reading_a_verdict_takes_little_memory(lab):
    """Under a flood, each large buffer would leave a hole of its size in the heap."""
    fixture = ServerFixture(lab)
    fixture.script("check", 'echo 1 >"$auth_control_file"; exit 2')
    server = await fixture.start(
        "auth-user-pass-verify @/check via-env; auth-user-pass-optional"
    )
    before = heap_kib(server)
    await fixture.connect_client()
    growth = heap_kib(server) - before
    # Of this, 512 KiB are the stack of a TLS thread.
    assert SETUP.sanitizer or growth < 1280, growth


@cases(change=["verb 3", "hand-window 45"], plane="tun")
async def reload_keeps_a_cookie_good(lab, change):
    fixture = ServerFixture(lab)
    await fixture.start()
    sock = Flood(fixture.host, "127.0.0.1", "udp").datagrams
    own = b"a client"

    async def answer() -> bytes:
        async with waiting_for("the server's answer"):
            return await asyncio.get_running_loop().sock_recv(sock, 2048)

    sock.send(bytes([CLIENT_RESET]) + own + bytes(5))
    cookie = (await answer())[1:9]
    await fixture.reload(change)
    ack = b"\x01" + bytes(4) + cookie
    sock.send(
        bytes([CONTROL]) + own + ack + struct.pack("!I", 1) + PARTIAL_CLIENT_HELLO
    )
    assert (await answer())[:9] == bytes([ACK]) + cookie


@cases()
async def flood_of_slow_logins_holds_up_no_rekey(lab):
    fixture = ServerFixture(lab)
    fixture.write(
        "check",
        '#!/bin/sh;[ "$common_name" = client1 ] && exit 0;echo >>@/stuck;'
        "exec >&- 2>&-;while [ -e @/hold ];do sleep 1;done",
    ).chmod(0o755)
    stuck, hold = fixture.folder / "stuck", fixture.write("hold", "")
    stuck.touch()
    lab.resources.callback(hold.unlink, missing_ok=True)
    server = await fixture.start(
        "auth-user-pass-verify @/check via-env; auth-user-pass-optional;"
        "script-timeout 600; hand-window 600"
    )
    connected = await fixture.connect_client("client1", "reneg-sec 2")
    for _ in range(5):
        start_crowd(server, "client2").write("connect 16\n")

    async def hooks_are_taken() -> bool:
        return stuck.stat().st_size >= PRE_AUTH_HOOKS

    await until("the logins to take their share of hooks", hooks_are_taken)
    await server.await_rekeys(3)
    assert stuck.stat().st_size == PRE_AUTH_HOOKS
    await traffic.reach(connected.host, fixture.host, server.address)
    # The server does not exit before its hooks do.
    hold.unlink()


@cases()
async def flood_of_resets_costs_little_and_keeps_nobody_out(lab):
    fixture = ServerFixture(lab)
    server = await fixture.start()
    flooder = lab.host("flooder")
    address = (await lab.link(fixture.host, flooder)).address(1)
    sock = Flood(flooder, address, "udp").datagrams
    sent = 0

    async def flood() -> None:
        nonlocal sent
        for sent in range(1, 100_000):
            sock.send(bytes([CLIENT_RESET]) + struct.pack("!Q", sent) + bytes(5))
            if not sent % 20:
                await asyncio.sleep(0.01)

    async def past_the_limit() -> bool:
        return sent > 5 * MAX_ANSWERS

    start = time.monotonic()
    flooding = asyncio.create_task(flood())
    await until("the flood to rise", past_the_limit)
    # A client's network may share a rate limit with the flood's, so three are started.
    for number in (1, 2, 3):
        await fixture.start_client(f"client{number}")
    await server.process.expect(": connected")
    assert not flooding.done()
    flooding.cancel()

    answers = 0
    with contextlib.suppress(BlockingIOError):
        while sock.recv(2048):
            answers += 1
    periods = 1 + (time.monotonic() - start) // 10
    assert MAX_ANSWERS <= answers <= MAX_ANSWERS * periods < sent, (answers, sent)
