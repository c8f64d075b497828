# SPDX-License-Identifier: GPL-2.0
"""Packets that were damaged before they entered the tunnel."""

from lib import inet
from lib.check import eq, wait_eq
from lib.inet import TCP_ACK
from lib.ktap import cases
from lib.lab import VERSIONS

MSS = 601


def damaged(packet):
    return packet[:-1] + bytes([packet[-1] ^ 1])


def train(src, dst, bad):
    """Eight segments that could be merged, of which number `bad` is damaged."""
    packets = []
    for i in range(8):
        segment = inet.tcp_segment(src, dst, TCP_ACK, b"", bytes([i]) * MSS, i * MSS)
        packets.append(inet.ip(src, dst, 6, segment, ident=i))
    packets[bad] = damaged(packets[bad])
    return packets


@cases(ipv=VERSIONS)
def test_damaged_datagram_is_dropped(lab, ipv):
    peer = lab.peer()
    for size in (10, 1000):
        peer.send(damaged(peer.packet(bytes(size), ipv)))
        peer.check_rx(ipv)


@cases(ipv=VERSIONS, bad=(0, 3, 7))
def test_damaged_segment_is_dropped(lab, ipv, bad):
    peer = lab.peer()
    packets = train(peer.vpn[ipv], peer.dev.vpn[ipv], bad)
    peer.put_batch(list(map(peer.encrypt, packets)))
    peer.check_rx()
    wait_eq(lambda: lab.host.snmp()["TcpInCsumErrors"], 1)


@cases(ipv=VERSIONS, bad=(0, 3, 7))
def test_relayed_segment_keeps_its_wrong_checksum(lab, ipv, bad):
    sender = lab.peer()
    receiver = lab.peer("tcp4", dev=sender.dev)
    sender.dev.do("set_device", client_to_client=1)
    packets = train(sender.vpn[ipv], receiver.vpn[ipv], bad)
    sender.put_batch(list(map(sender.encrypt, packets)))
    for packet in packets:
        eq(receiver.recv().plain, packet)
