# SPDX-License-Identifier: MIT
"""Network namespaces and processes that belong to one test."""

import asyncio
import contextlib
import ctypes
import itertools
import os
import re
import signal
import socket
import subprocess
import tempfile
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

SLOWDOWN = int(os.environ.get("OVPN_SLOWDOWN", "1"))
# Only a failing test waits this long, so it can be generous.
PATIENCE = 60 * SLOWDOWN
POLL_INTERVAL = 0.25 * SLOWDOWN

CLONE_NEWNET = 0x40000000
IFA_F_TENTATIVE = 0x40
SYS_PIDFD_GETFD = 438
PIPE_CAPACITY = 16 * os.sysconf("SC_PAGESIZE")
LIBC = ctypes.CDLL(None, use_errno=True)
HOME_NETNS = os.open("/proc/self/ns/net", os.O_RDONLY)

T = TypeVar("T")


def checked(result: int) -> None:
    if result:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))


@contextlib.asynccontextmanager
async def waiting_for(what: str, seconds: float = PATIENCE) -> AsyncIterator[None]:
    try:
        async with asyncio.timeout(seconds):
            yield
    except TimeoutError:
        raise AssertionError(f"waited {seconds} s for {what}") from None


async def until(what: str, probe: Callable[[], Awaitable[T]]) -> T:
    """Poll until the probe returns something true."""
    async with waiting_for(what):
        while not (result := await probe()):
            await asyncio.sleep(POLL_INTERVAL)
    return result


def address_add(address: str, device: str) -> str:
    """The command for Host.ip() after which the address can be bound at once."""
    # Even with accept_dad off, an IPv6 one is tentative until a kernel worker has run.
    return f"address add {address} dev {device}" + (" nodad" if ":" in address else "")


class Process:
    """A child whose output, both kinds, is collected as lines."""

    def __init__(self, name: str, command: list[str], cwd: Path | None = None):
        self.name = name
        self._lines: list[str] = []
        self._partial = b""
        self._ended = False
        self._news = asyncio.Event()
        self._output, writer = os.pipe()
        self._child = subprocess.Popen(
            command, cwd=cwd, stdin=subprocess.PIPE, stdout=writer, stderr=writer
        )
        os.close(writer)
        os.set_blocking(self._output, False)
        asyncio.get_running_loop().add_reader(self._output, self._read)

    @property
    def lines(self) -> list[str]:
        """All that it has said so far, though the loop may not have looked yet."""
        if not self._ended:
            self._read()
        return self._lines

    def _read(self) -> None:
        try:
            data = os.read(self._output, PIPE_CAPACITY)
        except BlockingIOError:
            return
        *lines, self._partial = (self._partial + data).split(b"\n")
        self._lines += [line.decode(errors="replace") for line in lines]
        if not data:
            asyncio.get_running_loop().remove_reader(self._output)
            os.close(self._output)
            self._ended = True
        self._news.set()
        self._news = asyncio.Event()

    def write(self, text: str) -> None:
        assert self._child.stdin
        self._child.stdin.write(text.encode())
        self._child.stdin.flush()

    def close_input(self) -> None:
        assert self._child.stdin
        self._child.stdin.close()

    def count(self, pattern: str) -> int:
        return sum(1 for line in self.lines if re.search(pattern, line))

    async def expect(self, pattern: str, start: int = 0) -> int:
        """Wait for a matching line from number `start` on; return its number."""
        async with waiting_for(f"{self.name} to say '{pattern}'"):
            while True:
                lines = self.lines
                for number in range(start, len(lines)):
                    if re.search(pattern, lines[number]):
                        return number
                assert not self._ended, f"{self.name} ended before '{pattern}'"
                start = max(start, len(lines))
                await self._news.wait()

    async def wait(self) -> int:
        async with waiting_for(f"{self.name} to end"):
            while not self._ended:
                await self._news.wait()
            while (status := self._child.poll()) is None:
                await asyncio.sleep(0.02)
        self.close_input()
        return status

    @property
    def pid(self) -> int:
        return self._child.pid

    @property
    def running(self) -> bool:
        return self._child.poll() is None

    async def stop(self, how: signal.Signals = signal.SIGTERM) -> int:
        self.send(how)
        return await self.wait()

    def send(self, how: signal.Signals) -> None:
        self._child.send_signal(how)

    def sockets(self) -> Iterator[socket.socket]:
        """Lends each of its sockets in turn."""
        with open(os.pidfd_open(self.pid)) as handle:
            for entry in Path(f"/proc/{self.pid}/fd").iterdir():
                if entry.is_socket():
                    number = int(entry.name)
                    fd = LIBC.syscall(SYS_PIDFD_GETFD, handle.fileno(), number, 0)
                    with socket.socket(fileno=fd) as sock:
                        yield sock


class Host:
    """A network namespace. It has no name, and goes with its last user."""

    def __init__(self, lab: "Lab", name: str):
        self.lab = lab
        self.name = name
        self._sockets: list[socket.socket] = []
        checked(LIBC.unshare(CLONE_NEWNET))
        self.fd = os.open("/proc/thread-self/ns/net", os.O_RDONLY)
        checked(LIBC.setns(HOME_NETNS, CLONE_NEWNET))
        self.path = f"/proc/{os.getpid()}/fd/{self.fd}"
        # No address waits for probes, and no link-local chatter disturbs counters.
        self.sysctl("ipv6/conf/default/accept_dad", 0)
        self.sysctl("ipv6/conf/default/addr_gen_mode", 1)

    @contextlib.contextmanager
    def entered(self) -> Iterator[None]:
        """The body must not await, or other tests would run in here."""
        checked(LIBC.setns(self.fd, CLONE_NEWNET))
        try:
            yield
        finally:
            checked(LIBC.setns(HOME_NETNS, CLONE_NEWNET))

    def abandon(self) -> None:
        """Leaves the namespace to its processes."""
        for sock in self._sockets:
            sock.close()
        with open(os.devnull) as nothing:
            os.dup2(nothing.fileno(), self.fd, inheritable=False)

    def sysctl(self, name: str, value: int) -> None:
        with self.entered():
            Path("/proc/sys/net", name).write_text(str(value))

    def has_device(self, name: str) -> bool:
        with self.entered():
            return name in dict(socket.if_nameindex()).values()

    def has_tentative_address(self, device: str) -> bool:
        with self.entered():
            table = Path("/proc/thread-self/net/if_inet6").read_text()
        rows = map(str.split, table.splitlines())
        return any(r[5] == device and int(r[4], 16) & IFA_F_TENTATIVE for r in rows)

    def socket(self, family: int, kind: int, protocol: int = 0) -> socket.socket:
        with self.entered():
            made = socket.socket(family, kind | socket.SOCK_NONBLOCK, protocol)
        self._sockets.append(made)
        return self.lab.resources.enter_context(made)

    def spawn(self, *command: str, name: str = "", cwd: Path | None = None) -> Process:
        with self.entered():
            process = Process(f"{name or command[0]} on {self.name}", [*command], cwd)
        self.lab.processes.append(process)
        return process

    async def run(self, *command: str, text: str = "") -> list[str]:
        process = self.spawn(*command)
        process.write(text)
        process.close_input()
        assert await process.wait() == 0, f"{command} failed: {text}"
        self.lab.processes.remove(process)
        return process.lines

    async def ip(self, *commands: str) -> list[str]:
        return await self.run("ip", "-batch", "-", text="\n".join(commands) + "\n")

    async def add_addresses(self, *addresses: str, device: str = "lo") -> None:
        await self.ip(*(address_add(address, device) for address in addresses))


@dataclass
class Link:
    """A veth pair, named alike at both ends. The server is .1, the client .2."""

    number: int

    @property
    def device(self) -> str:
        return f"eth{self.number}"

    def address(self, end: int, ipv6: bool = False) -> str:
        if ipv6:
            return f"2001:db8:{self.number}::{end}"
        return f"198.18.{self.number}.{end}"

    def setup(self, end: int) -> list[str]:
        return [
            "link set lo up",
            address_add(f"{self.address(end)}/24", self.device),
            address_add(f"{self.address(end, ipv6=True)}/64", self.device),
            # The kernel cannot probe a neighbour without one.
            address_add(f"fe80::{end}/64", self.device),
            f"link set {self.device} up",
        ]


class Lab:
    """Owns what a test makes, so that tests can run side by side."""

    def __init__(self) -> None:
        self.processes: list[Process] = []
        self.resources = contextlib.ExitStack()
        self.folder = Path(self.resources.enter_context(tempfile.TemporaryDirectory()))
        self._link_numbers = itertools.count(1)

    def host(self, name: str) -> Host:
        host = Host(self, name)
        self.resources.callback(os.close, host.fd)
        return host

    async def link(self, server: Host, client: Host) -> Link:
        link = Link(next(self._link_numbers))
        peer = f"peer name {link.device} netns {client.path}"
        await server.ip(f"link add {link.device} type veth {peer}", *link.setup(1))
        await client.ip(*link.setup(2))
        return link

    async def close(self) -> None:
        try:
            await asyncio.gather(*(p.stop(signal.SIGKILL) for p in self.processes))
        finally:
            self.resources.close()
