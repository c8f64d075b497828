# SPDX-License-Identifier: MIT
"""Network namespaces, the veth links between them, and the Lab that owns both."""

import asyncio
import contextlib
import ctypes
import itertools
import os
import signal
import socket
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from .process import LIBC, Process

CLONE_NEWNET = 0x40000000
IFA_F_TENTATIVE = 0x40
HOME_NETNS = os.open("/proc/self/ns/net", os.O_RDONLY)


def checked(result: int) -> None:
    if result:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))


def address_add(address: str, device: str) -> str:
    """The command for Host.ip() after which the address can be bound at once."""
    # Even with accept_dad off, an IPv6 one is tentative until a kernel worker has run.
    return f"address add {address} dev {device}" + (" nodad" if ":" in address else "")


class Host:
    """A network namespace. It has no name, and ends with its last reference."""

    def __init__(self, lab: "Lab", name: str):
        self.lab = lab
        self.name = name
        self._sockets: list[socket.socket] = []
        checked(LIBC.unshare(CLONE_NEWNET))
        self.fd = os.open("/proc/thread-self/ns/net", os.O_RDONLY)
        checked(LIBC.setns(HOME_NETNS, CLONE_NEWNET))
        self.path = f"/proc/{os.getpid()}/fd/{self.fd}"
        # No duplicate address detection, and no automatic link-local addresses,
        # whose traffic would disturb the counters.
        self.sysctl("ipv6/conf/default/accept_dad", 0)
        self.sysctl("ipv6/conf/default/addr_gen_mode", 1)

    @contextlib.contextmanager
    def entered(self) -> Iterator[None]:
        """The body must not await, or other tests would run in this namespace."""
        checked(LIBC.setns(self.fd, CLONE_NEWNET))
        try:
            yield
        finally:
            checked(LIBC.setns(HOME_NETNS, CLONE_NEWNET))

    def release(self) -> None:
        """Drop our references, so that the namespace ends with its last process."""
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
            # The kernel cannot probe a neighbour without a link-local address.
            address_add(f"fe80::{end}/64", self.device),
            f"link set {self.device} up",
        ]


class Lab:
    """Owns one test's hosts, processes and files, so that tests can run at once."""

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
