# SPDX-License-Identifier: MIT
"""The daemon keeps running when nothing reads its log."""

import asyncio
import contextlib
import os
import re
import signal
import socket
import tty

from lib.cases import cases
from lib.files import script
from lib.programs import READY
from lib.sandbox import Sandbox
from lib.server_fixture import ServerFixture
from lib.tunnel import AS_SERVER, await_connected, prepare, reconnected
from ovpntest.wait import until, waiting_for

# Together far more than the daemon's queue and the kernel's buffer hold.
LINES, LINE = 3000, "x" * 899
DROPPED = r"WARNING: (\d+) lines were dropped"
TO_SOCKET = """exec python3 -c 'import os, socket, sys
log = socket.socket(socket.AF_UNIX); log.connect("{}")
os.dup2(log.fileno(), 1); os.dup2(1, 2); os.execvp(sys.argv[1], sys.argv[1:])' "$@"
"""


class Reader:
    """Reads the log only during expect(), so that the log backs up until then."""

    def __init__(self, fd, end=b""):
        os.set_blocking(fd, False)
        self.fd, self.end, self.parts = fd, end, []

    def read(self):
        with contextlib.suppress(BlockingIOError):
            while data := os.read(self.fd, 1 << 16):
                self.parts.append(data + self.end)

    @property
    def text(self):
        return b"".join(self.parts).decode()

    async def expect(self, pattern):
        async def found():
            return re.search(pattern, self.text)

        loop = asyncio.get_running_loop()
        loop.add_reader(self.fd, self.read)
        try:
            return await until(f"'{pattern}' in the log", found)
        finally:
            loop.remove_reader(self.fd)


def redirect(lab, server, sink):
    """Returns a function that gives the reader, once the server has started."""
    path = lab.folder / "sink"
    if sink == "socket":
        listener = server.host.socket(socket.AF_UNIX, socket.SOCK_STREAM)
        listener.bind(str(path))
        listener.listen()
        wrapper = script(lab.folder / "wrapper", TO_SOCKET.format(path))
        Sandbox(server, setup=f'set -- {wrapper} "$@"')
        return lambda: Reader(
            lab.resources.enter_context(listener.accept()[0]).fileno()
        )

    if sink == "terminal":
        fd, slave = os.openpty()
        lab.resources.callback(os.close, slave)
        tty.setraw(slave)
        path = os.ttyname(slave)
    else:
        os.mkfifo(path)
    if sink == "log-fifo":
        server.options += f"; log {path}"
        return lambda: Reader(
            lab.resources.enter_context(open(path, "rb+", 0)).fileno()
        )

    if sink != "terminal":
        fd = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
    lab.resources.callback(os.close, fd)
    Sandbox(server, setup=f"exec 2>{path}" + ("" if sink == "stderr" else " >&2"))
    return lambda: Reader(fd)


async def start_without_reading_log(tunnel):
    async def has_device():
        return tunnel.server.host.has_device("tun0")

    tunnel.server.start()
    await until("the server's device", has_device)
    tunnel.client.start()
    await await_connected(tunnel.server, tunnel.client)


@cases(sink=["stdout", "stderr", "log-fifo", "socket", "terminal"])
async def unread_log_stops_nothing(lab, sink):
    hook = script(lab.folder / "hook", f"yes {LINE} | head -n {LINES} >&2")
    own = f"script-security 2; client-connect {hook}; script-timeout 600; user nobody"
    lab.folder.chmod(0o755)
    tunnel = await prepare(lab, AS_SERVER, server=own, client="connect-retry 1")
    make_reader = redirect(lab, tunnel.server, sink)
    await start_without_reading_log(tunnel)
    await tunnel.carry()

    reader = make_reader()
    dropped = int((await reader.expect(DROPPED))[1])
    kept = reader.text.splitlines().count(LINE)
    # The rest of the count is the daemon's own lines about the client.
    assert 0 < LINES - kept <= dropped <= LINES - kept + (0 if sink == "stderr" else 20)

    tunnel.client.process.send(signal.SIGUSR1)
    await reconnected(tunnel.client)
    assert await tunnel.server.process.stop() == 0


@cases(kind=["datagram", "stream"])
async def unread_syslog_stops_nothing(lab, kind):
    # Each is a line in the log, and together they are more than the socket holds.
    routes = [
        f"route 10.{100 + n // 256}.{n % 256}.0 255.255.255.0" for n in range(999)
    ]
    own = f"syslog gateway; {';'.join(routes)}"
    tunnel = await prepare(lab, AS_SERVER, server=own, client="connect-retry 1")
    dev = lab.folder / "dev"
    (dev / "net").mkdir(parents=True)
    stream = kind == "stream"

    def listen():
        (dev / "log").unlink(missing_ok=True)
        made = tunnel.server.host.socket(
            socket.AF_UNIX, socket.SOCK_STREAM if stream else socket.SOCK_DGRAM
        )
        made.bind(str(dev / "log"))
        if stream:
            made.listen()
        return made

    async def accept(listener):
        if not stream:
            return listener, Reader(listener.fileno(), b"\0")
        async with waiting_for("the server to connect to syslog"):
            taken, _ = await asyncio.get_running_loop().sock_accept(listener)
        listener.close()
        return taken, Reader(lab.resources.enter_context(taken).fileno())

    syslog = listen()
    nodes = "".join(
        f"touch {dev}/{n}; mount --bind /dev/{n} {dev}/{n};"
        for n in ("null", "net/tun")
    )
    Sandbox(tunnel.server, setup=f"{nodes} mount --rbind {dev} /dev")
    await start_without_reading_log(tunnel)
    await tunnel.carry()

    syslog, reader = await accept(syslog)
    await reader.expect(r"\0<29>\w+ [ \d:]+ gateway\[\d+\]: client1/.*: connected")
    assert reader.text.count("added the route") >= len(routes)

    # While syslog restarts, the lines about a new connection are lost.
    syslog.close()
    tunnel.client.process.send(signal.SIGUSR1)
    await reconnected(tunnel.client)
    await tunnel.reach()
    syslog = listen()
    tunnel.server.process.send(signal.SIGUSR2)
    _, reader = await accept(syslog)
    await reader.expect(DROPPED)
    assert await tunnel.server.process.stop() == 0


@cases()
async def what_a_hook_prints_is_logged_in_order(lab):
    fixture = ServerFixture(lab)
    fixture.script("connect", "echo one; echo two >&2; printf three >/dev/stdout")
    server = await fixture.start("client-connect @/connect")
    await fixture.connect_client()
    first = await server.process.expect("^one$", await server.process.expect(READY))
    assert server.process.lines[first : first + 3] == ["one", "two", "three"]
    await server.process.expect(": connected", first + 3)
