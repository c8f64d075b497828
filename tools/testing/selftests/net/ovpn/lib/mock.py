# SPDX-License-Identifier: GPL-2.0
"""A peer of the device under test that does its own cryptography."""

import os
import socket
from typing import Any

from . import inet, wire
from .check import eq, wait_eq
from .device import Device, vpn_addresses
from .netlink import readable
from .spec import Attrs
from .wire import Key, Record


def read_exactly(sock: socket.socket, size: int) -> bytes:
    data = b""
    while len(data) < size:
        piece = sock.recv(size - len(data))
        assert piece, "the connection has ended"
        data += piece
    return data


def read_record(sock: socket.socket) -> bytes:
    return read_exactly(sock, int.from_bytes(read_exactly(sock, 2)))


class Peer:
    """A mock peer. It uses sock itself, and kernel_sock is given to the module."""

    def __init__(
        self,
        dev: Device,
        peer_id: int,
        number: int,
        sock: socket.socket,
        kernel_sock: socket.socket,
        target: tuple[str, int],
    ) -> None:
        self.dev, self.id, self.vpn = dev, peer_id, vpn_addresses(number)
        self.sock, self.kernel_sock, self.target = sock, kernel_sock, target
        self.stream = sock.type == socket.SOCK_STREAM
        self.cookie = 0xC00C1E << 40 | number
        self.key = Key()

    @property
    def endpoint(self) -> Any:
        return self.sock.getsockname()[:2]

    def attrs(self) -> Attrs:
        """What new-peer needs to add this peer."""
        return {
            "peer_id": self.id,
            "socket": self.kernel_sock.fileno(),
            "sockaddr_remote": None if self.stream else self.endpoint,
            "ipv4": self.vpn[4],
            "ipv6": self.vpn[6],
            "cookie": self.cookie,
        }

    def add(self, **attrs: Any) -> None:
        self.dev.do("new_peer", **self.attrs() | attrs)

    def do(self, command: str, /, **attrs: Any) -> Attrs:
        return self.dev.do(command, peer_id=self.id, **attrs)

    def info(self) -> Attrs:
        return self.do("get_peer")

    def install(self, key: Key, **limits: int) -> None:
        """Make this the primary key at both ends."""
        self.dev.new_key(self.id, key, "primary", **limits)
        self.key = key

    def keys(self) -> dict[str, Attrs]:
        return {key["key_slot"]: key for key in self.info().get("key", [])}

    def wait_drops(self, **want: int) -> None:
        """Wait for exactly these drops, on the peer and on its device."""
        wait_eq(lambda: self.info().get("drops", {}), want)
        self.dev.wait_drops(**want)

    def put(self, *records: bytes) -> None:
        if self.stream:
            self.sock.sendall(b"".join(map(wire.prefixed, records)))
        else:
            for record in records:
                self.sock.sendto(record, self.target)

    def put_batch(self, records: list[bytes]) -> None:
        """Send records, all but the last of one size, as one UDP GSO packet."""
        gso = inet.segmented(len(records[0]))
        self.sock.sendmsg([b"".join(records)], gso, 0, self.target)

    def get(self) -> bytes:
        return read_record(self.sock) if self.stream else self.sock.recv(1 << 16)

    def encrypt(self, plain: bytes, **how: int) -> bytes:
        return self.key.encrypt(plain, self.id, **how)

    def send(self, plain: bytes, **how: int) -> None:
        self.put(self.encrypt(plain, **how))

    def recv(self) -> Record:
        return self.key.decrypt(self.get())

    def recv_packet(self) -> inet.Packet:
        return inet.parse(self.recv().plain).verified()

    def packet(self, payload: bytes, version: int = 4, tos: int = 0) -> bytes:
        """An IP packet from this peer to the device's app socket."""
        assert self.dev.app, "the socket must exist before its packet arrives"
        return inet.udp(self.vpn[version], self.dev.vpn[version], payload, tos)

    def record(self, payload: bytes, **how: int) -> bytes:
        return self.encrypt(self.packet(payload), **how)

    def delivered(self, *payloads: bytes) -> None:
        """Check that these payloads come next to the device's app socket."""
        for payload in payloads:
            eq(self.dev.app.recv(1 << 16), payload)

    def check_rx(self, version: int = 4, size: int = 32) -> None:
        payload = os.urandom(size)
        self.send(self.packet(payload, version))
        self.delivered(payload)

    def check_tx(self, version: int = 4, size: int = 32, to: str = "") -> None:
        payload, to = os.urandom(size), to or self.vpn[version]
        self.dev.app_send(payload, to)
        packet = self.recv_packet()
        eq((packet.dst, packet.payload), (to, payload))

    def check(self, version: int = 4, size: int = 32) -> None:
        """The next packet each way is a new one, which arrives intact.

        A peer's packets keep their order, so this also shows that nothing sent
        earlier is still on its way.
        """
        self.check_rx(version, size)
        self.check_tx(version, size)

    def idle(self) -> bool:
        return not readable(self.sock)
