# SPDX-License-Identifier: GPL-2.0
"""The fast path: rings, segmentation, GSO and GRO."""

import os
import socket
import struct
import sys

from lib import inet, procfs, traffic, wire
from lib.check import eq, has, scaled, wait_eq
from lib.inet import TCP_ACK, TCP_CWR, TCP_FIN, TCP_PSH
from lib.ktap import cases
from lib.lab import PROTOCOLS, TRANSPORTS, UDP, VERSIONS
from lib.netns import SOL_PACKET
from lib.wire import ALGORITHMS, FORMATS, Key

PACKET_VNET_HDR = 15
VNET_NEEDS_CSUM, VNET_GSO_ECN = 1, 0x80
VNET_GSO_TCP = {4: 1, 6: 4}
ETHTOOL_SGRO, ETHTOOL_STXCSUM = 0x2C, 0x17
TIMESTAMPS = b"\1\1\x08\x0a" + bytes(range(8))
FIRST_SEQ = 0xFFFFF000


def send_tso(peer, version, payload, mss, flags=TCP_ACK):
    """Transmit one TSO packet, as a virtual machine's tap would."""
    src, dst = peer.dev.vpn[version], peer.vpn[version]
    segment = inet.tcp_segment(src, dst, flags, TIMESTAMPS, payload, FIRST_SEQ)
    seed = inet.checksum(inet.pseudo_header(src, dst, 6, len(segment))) ^ 0xFFFF
    packet = inet.ip(src, dst, 6, segment[:16] + seed.to_bytes(2) + segment[18:])
    start = inet.HEADER_LEN[version]
    kind = VNET_GSO_TCP[version] | (VNET_GSO_ECN if flags & TCP_CWR else 0)
    header = struct.pack("BBHHHH", VNET_NEEDS_CSUM, kind, start + 32, mss, start, 16)
    with peer.dev.ns.socket(socket.AF_PACKET, socket.SOCK_RAW) as sock:
        sock.setsockopt(SOL_PACKET, PACKET_VNET_HDR, 1)
        sock.sendto(header + packet, (peer.dev.name, inet.ETHERTYPE[version]))


def check_segments(peer, version, packets, payload, mss, flags):
    src, dst = peer.dev.vpn[version], peer.vpn[version]
    offsets = range(0, len(payload), mss)
    eq(len(packets), len(offsets))
    for number, (offset, packet) in enumerate(zip(offsets, packets)):
        own = flags & ~(TCP_CWR if offset else 0)
        own &= ~(TCP_FIN | TCP_PSH if offset + mss < len(payload) else 0)
        piece, seq = payload[offset : offset + mss], (FIRST_SEQ + offset) % (1 << 32)
        want = inet.tcp_segment(src, dst, own, TIMESTAMPS, piece, seq)
        got = inet.parse(packet).verified().body
        eq(got[:16] + got[18:], want[:16] + want[18:])
        if version == 4:
            eq(int.from_bytes(packet[4:6]), 1 + number)


@cases(transport=UDP, ipv=VERSIONS)
def test_tso_packet_leaves_as_one_gso_packet(lab, transport, ipv):
    peer = lab.peer(transport)
    peer.sock.setsockopt(socket.SOL_UDP, inet.UDP_GRO, 1)
    payload, flags = os.urandom(30 * 1300 + 7), TCP_ACK | TCP_PSH
    send_tso(peer, ipv, payload, 1300, flags)
    batch, ((_, _, size),), _, _ = peer.sock.recvmsg(1 << 16, 64)
    size = int.from_bytes(size, sys.byteorder)
    eq(size, wire.OVERHEAD + inet.HEADER_LEN[ipv] + 32 + 1300)
    records = [
        peer.key.decrypt(batch[n : n + size]) for n in range(0, len(batch), size)
    ]
    eq([record.packet_id for record in records], list(range(1, 32)))
    check_segments(
        peer, ipv, [record.plain for record in records], payload, 1300, flags
    )
    wait_eq(lambda: peer.dev.event("tx_gso_batches"), 1)
    has(peer.dev.info()["events"], tx_ring_batches=1, tx_ring_packets=31)


@cases(transport=PROTOCOLS, ipv=VERSIONS, form=FORMATS)
def test_segmentation(lab, transport, ipv, form):
    peer = lab.peer(transport, Key(ALGORITHMS[ipv == 6], form=form))
    flags = TCP_ACK | TCP_CWR | TCP_PSH | TCP_FIN
    total = 0
    for size, mss in (
        (1301, 1300),
        (2600, 1300),
        (65000, 1333),
        (9000, 48),
        (3001, 999),
    ):
        payload, count = os.urandom(size), -(-size // mss)
        send_tso(peer, ipv, payload, mss, flags)
        packets = [peer.recv().plain for _ in range(count)]
        check_segments(peer, ipv, packets, payload, mss, flags)
        total += count
    wait_eq(lambda: peer.info()["traffic"]["vpn_tx_packets"], total)


@cases(transport=PROTOCOLS, ipv=VERSIONS)
def test_inner_udp_gso(lab, transport, ipv):
    peer = lab.peer(transport)
    payload = os.urandom(20 * 1001 + 1)
    peer.dev.app_send(payload, peer.vpn[ipv], segment=1001)
    for offset in range(0, len(payload), 1001):
        eq(peer.recv_packet().payload, payload[offset : offset + 1001])


@cases(transport=UDP)
def test_link_without_offloads(lab, transport):
    """The stack segments and checksums our batches, and GRO joins them again."""
    near, far, *_ = lab.tunnel(transport)
    for ns in (lab.host, lab.far):
        ns.ethtool("wan", ETHTOOL_STXCSUM, 0)
        ns.ethtool("wan", ETHTOOL_SGRO, 1)
    traffic.transfer(near, far, size=traffic.BULK // 2)
    for dev in (near, far):
        assert dev.event("tx_gso_batches")
        has(dev.ns.snmp(), UdpInCsumErrors=0, Udp6InCsumErrors=0, TcpInCsumErrors=0)


@cases(transport=UDP)
def test_mixed_batch_is_taken_apart(lab, transport):
    one = lab.peer(transport)
    two, listener = lab.peer(transport, dev=one.dev), one.dev.listen()
    two.sock = one.sock
    two.do("set_peer", sockaddr_remote=two.endpoint)
    first = one.record(b"1" * 500)
    control = wire.control(bytes(len(first) - 1))
    forged = wire.flipped(one.record(b"f" * 500))
    one.put_batch(
        [first, control, forged, two.record(b"2" * 500), first, one.record(b"3")]
    )
    eq({one.dev.app.recv(1000)[:1] for _ in range(3)}, {b"1", b"2", b"3"})
    has(listener.expect("packet"), packet=control)
    one.wait_drops(rx_auth_failed=1, rx_replay=1)


ENDINGS = {
    "data": b"",
    "runt": b"\x48",
    "control": b"\x20" + bytes(20),
    "other_peer": b"\x48\xff\xff\xfe" + bytes(40),
}


@cases(last=tuple(ENDINGS))
def test_batch_is_delivered_whatever_it_ends_with(lab, last):
    """No later datagram comes to push its records along."""
    peer = lab.peer()
    payloads = [bytes([n]) * 300 for n in range(3)]
    peer.put_batch([*map(peer.record, payloads), ENDINGS[last]])
    peer.delivered(*payloads)


def test_every_record_of_a_flood_is_accounted_for(lab):
    peer = lab.peer()
    batch = [wire.flipped(peer.record(bytes(100)))] * 60
    rounds = scaled(150, 30)
    for _ in range(rounds):
        peer.put_batch(batch)
    wait_eq(lambda: sum(peer.dev.drops().values()), 60 * rounds)
    eq(set(peer.dev.drops()) - {"rx_queue_full"}, {"rx_auth_failed"})
    peer.check()


@cases(transport=TRANSPORTS)
def test_gro_merges(lab, transport):
    peer = lab.peer(transport)
    tap = lab.host.tap("ovpn0")
    for version, dst in ((4, "10.8.9.9"), (6, "fd08::999")):
        src, payload = peer.vpn[version], os.urandom(40000)
        records: list[bytes] = []
        for seq in range(0, len(payload), 1000):
            segment = inet.tcp_segment(
                src, dst, TCP_ACK, b"", payload[seq : seq + 1000], seq
            )
            records.append(
                peer.encrypt(inet.ip(src, dst, 6, segment, ident=len(records)))
            )
        if peer.stream:
            peer.put(*records)
        else:
            peer.put_batch(records)
        arrived, packets = b"", 0
        while len(arrived) < len(payload):
            arrived += inet.parse(tap.recv(1 << 16)).payload
            packets += 1
        assert arrived == payload
        assert packets <= 20, f"40 segments arrived as {packets}"
    wait_eq(lambda: peer.info()["traffic"]["vpn_rx_packets"], 80)


@cases(transport=PROTOCOLS)
def test_small_runs_inline_and_large_in_the_rings(lab, transport):
    """Also on s390, where may_use_simd() is false with bottom halves off."""
    peer = lab.peer(transport)

    def ways():
        events = peer.dev.info()["events"]
        return [
            events[f"{d}_{w}_packets"] for d in ("rx", "tx") for w in ("inline", "ring")
        ]

    peer.check(size=255 - wire.OVERHEAD - 28)
    wait_eq(ways, [1, 0, 1, 0])
    peer.check(size=256)
    wait_eq(ways, [1, 1, 1, 1])


@cases(transport=PROTOCOLS)
def test_bulk_goes_through_the_rings_in_batches(lab, transport):
    near, far, *_ = lab.tunnel(transport)
    traffic.send_and_verify(*traffic.connect(near, far))
    for dev, way in ((near, "tx"), (far, "rx")):
        packets = dev.event(f"{way}_ring_packets")
        assert packets >= traffic.BULK // 1428, packets
        assert packets >= 2 * dev.event(f"{way}_ring_batches"), dev.info()["events"]
    eq(bool(near.event("tx_gso_batches")), transport in UDP)


def test_workers_need_no_new_thread(lab):
    """Reclaim may write through a tunnel, when no memory is left to start one."""
    names = [name for _, name in procfs.read_each("comm")]
    # A workqueue's rescuer bears its name, which some kernels prefix and cut.
    assert any(name.removeprefix("kworker/R-").startswith("ovpn-") for name in names)
