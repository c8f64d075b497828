# SPDX-License-Identifier: MIT
"""Our server under bounded floods from a namespace of the test's own."""

import asyncio
import contextlib
import re
import resource
import socket
import struct
import time
from pathlib import Path

from lib import traffic
from lib.cases import cases
from lib.programs import SETUP
from lib.server_fixture import ServerFixture, start_crowd
from lib.tunnel import PORT, Endpoint
from ovpntest.netns import Host
from ovpntest.wait import until, waiting_for

MAX_WAITING = 1024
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


async def open_unfinished_handshake(sock: socket.socket, number: int) -> None:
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
        sock.send(
            bytes([CONTROL]) + own + ack + struct.pack("!I", 1) + PARTIAL_CLIENT_HELLO
        )
        return


class Flood:
    def __init__(self, host: Host, address: str, proto: str):
        self.host = host
        self.target = (address, PORT)
        self.proto = proto
        self.count = 0
        self.datagrams = host.socket(socket.AF_INET, socket.SOCK_DGRAM)
        self.datagrams.connect(self.target)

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
    assert SETUP.asan or heap_kib(server) < 1.1 * full, (full, heap_kib(server))
    descriptors = list(Path(f"/proc/{server.process.pid}/fd").iterdir())
    assert len(descriptors) < MAX_WAITING + 100
    assert server.process.count("refused") < FLOOD / 10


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
    assert SETUP.asan or heap_kib(server) < before + 768, (before, heap_kib(server))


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
