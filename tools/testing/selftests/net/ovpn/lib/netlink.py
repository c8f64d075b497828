# SPDX-License-Identifier: GPL-2.0
"""Netlink messages and attributes, for any protocol."""

import collections
import contextlib
import os
import select
import socket
import struct
import sys
from collections.abc import Iterator

from .check import WAIT_TIMEOUT

NLM_F_REQUEST, NLM_F_ACK, NLM_F_DUMP = 0x1, 0x4, 0x300
NLM_F_REPLACE, NLM_F_EXCL, NLM_F_CREATE = 0x100, 0x200, 0x400
NLMSG_ERROR, NLMSG_DONE = 2, 3
NLA_F_NESTED, NLA_TYPE_MASK = 0x8000, 0x3FFF
NLMSGERR_ATTR_MSG, NLMSGERR_ATTR_OFFS = 1, 2
SOL_NETLINK = 270
NETLINK_ADD_MEMBERSHIP, NETLINK_CAP_ACK, NETLINK_EXT_ACK = 1, 10, 11
SO_SNDBUFFORCE, SO_RCVBUFFORCE = 32, 33

HEADER = struct.Struct("IHHII")
ATTR = struct.Struct("HH")


def attr(kind: int, value: bytes) -> bytes:
    return ATTR.pack(ATTR.size + len(value), kind) + value + bytes(-len(value) % 4)


def nest(kind: int, *members: bytes) -> bytes:
    return attr(kind | NLA_F_NESTED, b"".join(members))


def u32(kind: int, value: int) -> bytes:
    return attr(kind, struct.pack("I", value))


def string(kind: int, value: str) -> bytes:
    return attr(kind, value.encode() + b"\0")


def walk(data: bytes) -> Iterator[tuple[int, bytes]]:
    """Yield each attribute's type, with its flags, and value."""
    offset = 0
    while offset < len(data):
        length, kind = ATTR.unpack_from(data, offset)
        yield kind, data[offset + ATTR.size : offset + length]
        offset += (length + 3) & ~3


def table(data: bytes) -> dict[int, bytes]:
    return {kind & NLA_TYPE_MASK: value for kind, value in walk(data)}


def number(value: bytes) -> int:
    return int.from_bytes(value, sys.byteorder)


def readable(sock: socket.socket, timeout: float = 0) -> bool:
    poller = select.poll()
    poller.register(sock, select.POLLIN)
    return bool(poller.poll(timeout * 1000))


def enlarge_buffers(sock: socket.socket) -> None:
    """Give a socket buffers that no test overflows, unless in a container."""
    with contextlib.suppress(PermissionError):
        sock.setsockopt(socket.SOL_SOCKET, SO_RCVBUFFORCE, 32 << 20)
        sock.setsockopt(socket.SOL_SOCKET, SO_SNDBUFFORCE, 32 << 20)


class NetlinkError(OSError):
    """A refusal, with its extended ack."""

    def __init__(self, code: int, extack: dict[int, bytes]) -> None:
        self.text = extack.get(NLMSGERR_ATTR_MSG, b"").rstrip(b"\0").decode()
        self.offset = number(extack.get(NLMSGERR_ATTR_OFFS, bytes(4)))
        self.attribute = ""
        super().__init__(code, f"{os.strerror(code)}: {self.text}")


class Netlink:
    def __init__(self, protocol: int) -> None:
        self.sock = socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, protocol)
        self.sock.setsockopt(SOL_NETLINK, NETLINK_CAP_ACK, 1)
        self.sock.setsockopt(SOL_NETLINK, NETLINK_EXT_ACK, 1)
        self.sock.settimeout(WAIT_TIMEOUT)
        self.sock.bind((0, 0))
        enlarge_buffers(self.sock)
        self.sequence = 0
        self.unasked: collections.deque[bytes] = collections.deque()

    def close(self) -> None:
        self.sock.close()

    def _read(self) -> Iterator[tuple[int, int, bytes]]:
        data = self.sock.recv(1 << 15)
        offset = 0
        while offset < len(data):
            length, kind, _, sequence, _ = HEADER.unpack_from(data, offset)
            yield kind, sequence, data[offset + HEADER.size : offset + length]
            offset += (length + 3) & ~3

    def stream(self, kind: int, body: bytes, flags: int = 0) -> Iterator[bytes]:
        """Send a request and yield its replies, reading only as they are used."""
        self.sequence += 1
        flags |= NLM_F_REQUEST | NLM_F_ACK
        length = HEADER.size + len(body)
        self.sock.send(HEADER.pack(length, kind, flags, self.sequence, 0) + body)
        while True:
            for kind, sequence, reply in self._read():
                if sequence != self.sequence:
                    self.unasked.append(reply)
                elif kind in (NLMSG_ERROR, NLMSG_DONE):
                    if code := struct.unpack_from("i", reply)[0]:
                        echo = HEADER.size if kind == NLMSG_ERROR else 0
                        raise NetlinkError(-code, table(reply[4 + echo :]))
                    return
                else:
                    yield reply

    def request(self, kind: int, body: bytes, flags: int = 0) -> list[bytes]:
        return list(self.stream(kind, body, flags))

    def next_notification(self) -> bytes:
        while not self.unasked:
            self.unasked.extend(body for _, _, body in self._read())
        return self.unasked.popleft()

    def pending(self) -> bool:
        return bool(self.unasked) or readable(self.sock)
