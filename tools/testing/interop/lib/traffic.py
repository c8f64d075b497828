# SPDX-License-Identifier: MIT
"""Making, checking and watching traffic."""

import asyncio
import contextlib
import random
import re
import socket
import struct
from collections.abc import AsyncIterator
from dataclasses import dataclass

from ovpntest.netns import Host
from ovpntest.wait import POLL_INTERVAL, waiting_for

ETH_P_ALL = 3
ETH_P_IP = 0x0800
SO_RCVBUFFORCE = 33
OPCODE_DATA_V1 = 6
OPCODE_DATA_V2 = 9


def family_of(address: str) -> int:
    return socket.AF_INET6 if ":" in address else socket.AF_INET


def source_address(host: Host, destination: str) -> str:
    with host.socket(family_of(destination), socket.SOCK_DGRAM) as probe:
        probe.connect((destination, 9))
        return probe.getsockname()[0]


class Datagrams:
    """A pair of UDP sockets. The receiver is bound to `address`."""

    def __init__(self, source: Host, target: Host, address: str):
        self.sender = source.socket(family_of(address), socket.SOCK_DGRAM)
        self.receiver = target.socket(family_of(address), socket.SOCK_DGRAM)
        self.receiver.bind((address, 0))

    def send(self, data: bytes) -> None:
        self.sender.sendto(data, self.receiver.getsockname())

    def arrived(self) -> list[bytes]:
        found = []
        with contextlib.suppress(BlockingIOError):
            while True:
                found.append(self.receiver.recv(1 << 16))
        return found

    async def echo(self, data: bytes, count: int = 1) -> None:
        """Round trips, all under way at once, of which none must be lost."""
        loop = asyncio.get_running_loop()
        async with waiting_for(f"an echo of {len(data)} bytes"):
            for _ in range(count):
                self.send(data)
            for _ in range(count):
                received, sender = await loop.sock_recvfrom(self.receiver, 1 << 16)
                self.receiver.sendto(received, sender)
            for _ in range(count):
                assert await loop.sock_recv(self.sender, 1 << 16) == data


async def reach(source: Host, target: Host, address: str) -> None:
    """Try until a datagram gets there and back."""
    path = Datagrams(source, target, address)
    async with waiting_for(f"{source.name} to reach {address}"):
        while True:
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(4 * POLL_INTERVAL):
                    return await path.echo(b"anyone there?")


async def connect(
    source: Host, target: Host, address: str
) -> tuple[socket.socket, socket.socket]:
    loop = asyncio.get_running_loop()
    listener = target.socket(family_of(address), socket.SOCK_STREAM)
    listener.bind((address, 0))
    listener.listen()
    client = source.socket(family_of(address), socket.SOCK_STREAM)
    async with waiting_for(f"a TCP connection to {address}"):
        await loop.sock_connect(client, listener.getsockname())
        server, _ = await loop.sock_accept(listener)
    return client, target.lab.resources.enter_context(server)


def reset_on_close(sock: socket.socket) -> None:
    """Make close() send RST, so that the connection leaves no state behind."""
    sock.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))


async def transfer(client: socket.socket, server: socket.socket, size: int) -> None:
    """Send `size` bytes each way at once, and compare what arrives."""
    loop = asyncio.get_running_loop()

    async def receive(sock: socket.socket, expected: bytes) -> None:
        received = bytearray()
        while len(received) < size and (part := await loop.sock_recv(sock, size)):
            received += part
        assert received == expected, "the data changed on its way"

    out, back = (random.Random(seed).randbytes(size) for seed in (1, 2))
    async with waiting_for("a bulk transfer"):
        await asyncio.gather(
            loop.sock_sendall(client, out),
            loop.sock_sendall(server, back),
            receive(server, out),
            receive(client, back),
        )


@contextlib.asynccontextmanager
async def lossless_ping(host: Host, address: str) -> AsyncIterator[None]:
    """Every ping that is sent while the body runs must be answered."""
    ping = host.spawn("ping", "-n", "-i", "0.05", address)

    def answered() -> set[int]:
        replies = re.findall(r"bytes from .* icmp_seq=(\d+)", "\n".join(ping.lines))
        return set(map(int, replies))

    await ping.expect("bytes from")
    yield
    await ping.expect("bytes from", len(ping.lines))
    last = max(answered())
    # Later replies show that none of the earlier ones is merely late.
    await ping.expect("bytes from", len(ping.lines) + 5)
    await ping.stop()
    lost = set(range(1, last)) - answered()
    assert not lost, f"of {last} pings, these were lost: {sorted(lost)}"


@dataclass
class Packet:
    """An IPv4 packet that carries UDP or TCP."""

    outgoing: bool
    protocol: int
    source: str
    tos: int
    fragment: bool
    transport: bytes

    @property
    def udp_payload(self) -> bytes:
        return self.transport[8:]

    @property
    def opcode(self) -> int:
        return self.udp_payload[0] >> 3


class Capture:
    """Collects what crosses a device from now on."""

    def __init__(self, host: Host, device: str):
        self._packets: list[Packet] = []
        self._socket = host.socket(socket.AF_PACKET, socket.SOCK_DGRAM)
        self._socket.setsockopt(socket.SOL_SOCKET, SO_RCVBUFFORCE, 1 << 24)
        with host.entered():
            self._socket.bind((device, ETH_P_ALL))

    def packets(self) -> list[Packet]:
        with contextlib.suppress(BlockingIOError):
            while True:
                data, (_, ethertype, kind, *_) = self._socket.recvfrom(2048)
                if ethertype == ETH_P_IP:
                    self._add(data, kind == socket.PACKET_OUTGOING)
        return self._packets

    def _add(self, data: bytes, outgoing: bool) -> None:
        tos, offset, protocol, source = struct.unpack_from("!xB4xHxB2x4s", data)
        if protocol in (socket.IPPROTO_UDP, socket.IPPROTO_TCP):
            fragment = bool(offset & 0x3FFF)
            address = socket.inet_ntoa(source)
            packet = Packet(outgoing, protocol, address, tos, fragment, data[20:])
            self._packets.append(packet)

    def sent(self) -> list[Packet]:
        return [packet for packet in self.packets() if packet.outgoing]

    def datagrams(self, outgoing: bool) -> list[Packet]:
        return [
            packet
            for packet in self.packets()
            if packet.outgoing == outgoing and packet.protocol == socket.IPPROTO_UDP
        ]

    def records(self, outgoing: bool) -> list[Packet]:
        """The data channel's packets, of a tunnel over UDP."""
        return [
            packet
            for packet in self.datagrams(outgoing)
            if packet.opcode in (OPCODE_DATA_V1, OPCODE_DATA_V2)
        ]
