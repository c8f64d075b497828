# SPDX-License-Identifier: MIT
"""Packets that were damaged before they entered the tunnel."""

import signal
import socket
import struct

from lib import traffic
from lib.cases import cases
from lib.programs import OURS, STOCK
from lib.tunnel import DEVICE, Pair, connect
from ovpntest.wait import until

COUNT, MSS = 8, 601
ETH_P_IPV6 = 0x86DD


def summed(data, offset, pseudo_header=b""):
    covered = pseudo_header + data + bytes(len(data) % 2)
    checksum = -int.from_bytes(covered) % 0xFFFF
    return data[:offset] + checksum.to_bytes(2) + data[offset + 2 :]


def segment(source, destination, number):
    family = traffic.family_of(source)
    addresses = b"".join(socket.inet_pton(family, a) for a in (source, destination))
    tcp = struct.pack("!HHIIBBH4x", 9, 9, number * MSS, 1, 0x50, 0x10, 1000)
    tcp += bytes([number]) * MSS
    tcp = summed(tcp, 16, addresses + struct.pack("!HH", 6, len(tcp)))
    if family == socket.AF_INET6:
        return struct.pack("!IHBB", 6 << 28, len(tcp), 6, 64) + addresses + tcp
    header = struct.pack("!BxHHHBBxx", 0x45, 20 + len(tcp), number, 0x4000, 64, 6)
    return summed(header + addresses, 10) + tcp


@cases(program=[OURS, STOCK], inner=["ipv4", "ipv6"], plane="tun")
async def damaged_segment_is_dropped(lab, program, inner):
    tunnel = await connect(lab, Pair(program, STOCK), server="server-ipv6 fd00:8::/64")
    server, client = tunnel.server, tunnel.client
    ipv6 = inner == "ipv6"
    source, target = (e.address6 if ipv6 else e.address for e in (client, server))
    sock = client.host.socket(socket.AF_PACKET, socket.SOCK_DGRAM)

    async def counter(name):
        return int((await server.host.run("nstat", "-asz", name))[1].split()[1])

    for errors, bad in enumerate((0, 3, COUNT - 1), 1):
        wire = traffic.Capture(server.host, tunnel.link.device)

        async def all_wait(wire=wire):
            return sum(len(r.udp_payload) > MSS for r in wire.records(False)) == COUNT

        # The server reads all the segments at once, and so could merge them.
        server.process.send(signal.SIGSTOP)
        for number in range(COUNT):
            packet = bytearray(segment(source, target, number))
            packet[-1] ^= number == bad
            with client.host.entered():
                sock.sendto(packet, (DEVICE, ETH_P_IPV6 if ipv6 else traffic.ETH_P_IP))
        await until("the records", all_wait)
        server.process.send(signal.SIGCONT)
        await tunnel.reach()
        assert await counter("TcpInCsumErrors") == errors

    merged = await counter("TcpInSegs") < 3 * COUNT
    assert merged == program.ours
