# SPDX-License-Identifier: GPL-2.0
"""Building and reading IP, UDP and TCP packets."""

import dataclasses
import socket
import struct

PORT = 7
TCP_FIN, TCP_SYN, TCP_PSH, TCP_ACK, TCP_CWR = 0x01, 0x02, 0x08, 0x10, 0x80
NOT_ECT, ECT1, ECT0, CE = range(4)
ETHERTYPE = {4: 0x0800, 6: 0x86DD}
HEADER_LEN = {4: 20, 6: 40}
UDP_HEADER_LEN = 8
UDP_SEGMENT, UDP_GRO = 103, 104


def segmented(size: int) -> list[tuple[int, int, bytes]]:
    """The control message that makes a datagram a GSO packet, unless size is 0."""
    return [(socket.SOL_UDP, UDP_SEGMENT, struct.pack("H", size))]


def packed(host: str) -> bytes:
    return socket.inet_pton(socket.AF_INET6 if ":" in host else socket.AF_INET, host)


def checksum(data: bytes) -> int:
    # 2^16 is 1 modulo 0xffff, so this is the one's complement sum.
    return -int.from_bytes(data + bytes(len(data) % 2)) % 0xFFFF


def pseudo_header(src: str, dst: str, protocol: int, length: int) -> bytes:
    return packed(src) + packed(dst) + struct.pack(">HH", protocol, length)


def _summed(data: bytes, offset: int, also: bytes = b"") -> bytes:
    return data[:offset] + checksum(also + data).to_bytes(2) + data[offset + 2 :]


def ip(
    src: str,
    dst: str,
    protocol: int,
    body: bytes,
    tos: int = 0,
    extended: bool = False,
    fragment_offset: int = 0,
    ident: int = 1,
    ttl: int = 64,
) -> bytes:
    """If extended, it has an IPv4 option or an IPv6 extension header."""
    addresses = packed(src) + packed(dst)
    if ":" in src:
        if extended:
            body = bytes([protocol, 0, 1, 4, 0, 0, 0, 0]) + body
            protocol = socket.IPPROTO_DSTOPTS
        if fragment_offset:
            body = struct.pack(">BxHI", protocol, fragment_offset, 1) + body
            protocol = socket.IPPROTO_FRAGMENT
        first = 6 << 28 | tos << 20
        return struct.pack(">IHBB", first, len(body), protocol, ttl) + addresses + body
    nops = b"\1" * 4 * extended
    size = HEADER_LEN[4] + len(nops)
    fields = (0x40 | size // 4, tos, size + len(body), ident, fragment_offset // 8, ttl)
    header = struct.pack(">BBHHHBBxx", *fields, protocol) + addresses + nops
    return _summed(header, 10) + body


def udp(src: str, dst: str, payload: bytes, tos: int = 0) -> bytes:
    length = UDP_HEADER_LEN + len(payload)
    pseudo = pseudo_header(src, dst, socket.IPPROTO_UDP, length)
    body = struct.pack(">HHH", PORT, PORT, length)
    body += (checksum(pseudo + body + payload) or 0xFFFF).to_bytes(2) + payload
    return ip(src, dst, socket.IPPROTO_UDP, body, tos)


def tcp_segment(
    src: str,
    dst: str,
    flags: int,
    options: bytes = b"",
    payload: bytes = b"",
    seq: int = 0,
    ack: int = 1,
) -> bytes:
    offset = (20 + len(options)) // 4 << 4
    body = struct.pack(">HHIIBBH4x", PORT, PORT, seq, ack, offset, flags, 1000)
    body += options + payload
    return _summed(body, 16, pseudo_header(src, dst, socket.IPPROTO_TCP, len(body)))


@dataclasses.dataclass
class Packet:
    src: str
    dst: str
    protocol: int
    tos: int
    ttl: int
    body: bytes

    @property
    def payload(self) -> bytes:
        if self.protocol == socket.IPPROTO_TCP:
            return self.body[(self.body[12] >> 4) * 4 :]
        return self.body[UDP_HEADER_LEN:]

    def verified(self) -> "Packet":
        pseudo = pseudo_header(self.src, self.dst, self.protocol, len(self.body))
        assert not checksum(pseudo + self.body), f"bad checksum in {self}"
        return self


def parse(data: bytes) -> Packet:
    if data[0] >> 4 == 6:
        first, length, protocol, ttl = struct.unpack_from(">IHBB", data)
        assert length == len(data) - HEADER_LEN[6], "bad IPv6 length"
        src, dst = (
            socket.inet_ntop(socket.AF_INET6, data[i : i + 16]) for i in (8, 24)
        )
        return Packet(src, dst, protocol, first >> 20 & 0xFF, ttl, data[40:])
    size = (data[0] & 0xF) * 4
    assert int.from_bytes(data[2:4]) == len(data), "bad IPv4 length"
    assert not checksum(data[:size]), "bad IPv4 header checksum"
    src, dst = socket.inet_ntoa(data[12:16]), socket.inet_ntoa(data[16:20])
    return Packet(src, dst, data[9], data[1], data[8], data[size:])
