# SPDX-License-Identifier: GPL-2.0
"""Packets through a tunnel: formats, sizes, framing and exit notifications."""

import os
from errno import ENOKEY

from lib import inet, traffic, wire
from lib.check import eq, has, scaled
from lib.ktap import cases
from lib.lab import MODES, PROTOCOLS, TRANSPORTS, UDP, VERSIONS
from lib.wire import ALGORITHMS, CIPHERS, FORMATS, Key


def largest_payload(mtu, version):
    return mtu - inet.HEADER_LEN[version] - inet.UDP_HEADER_LEN


@cases(transport=TRANSPORTS, mode=MODES)
def test_every_cipher_and_format(lab, transport, mode):
    peer = lab.peer(transport, dev=lab.device(mode))
    for key_id, (form, cipher) in enumerate((f, c) for f in FORMATS for c in CIPHERS):
        peer.install(Key(cipher, key_id, form))
        packet = inet.udp(peer.dev.vpn[4], peer.vpn[4], b"exact")
        peer.dev.inject(packet)
        eq(peer.recv(), (wire.DATA_V2, key_id, peer.id, peer.key.epoch, 1, packet))
        for version in VERSIONS:
            peer.check(version, 1)
            peer.check(version, largest_payload(1428, version))
    eq(peer.dev.drops(), {})


def test_ciphers_are_per_peer(lab):
    dev = lab.device()
    peers = [lab.peer(t, Key(c), dev) for t in PROTOCOLS for c in CIPHERS]
    for peer in peers:
        peer.check(size=500)


@cases(transport=TRANSPORTS)
def test_sizes_up_to_mtu_9000(lab, transport):
    """The link's MTU stays at 1500, so the larger records are fragmented."""
    peer = lab.peer(transport)
    lab.host.set_mtu(peer.dev.index, 9000)
    edges = (80, 232, 1428, 1448, 2048, 4072, 4096, 8192)
    for version, cipher, form in zip(VERSIONS, ALGORITHMS, FORMATS):
        peer.install(Key(cipher, form=form))
        peer.check(version, 0)
        for size in [edge + step for edge in edges for step in (-1, 0, 1)] + [9000]:
            peer.check(version, largest_payload(size, version))
    eq(peer.dev.drops(), {})


@cases(transport=PROTOCOLS)
def test_largest_packets(lab, transport):
    peer = lab.peer(transport)
    lab.host.set_mtu(peer.dev.index, 32000)
    for size in (16385, 32000):
        peer.check(4, largest_payload(size, 4))


def test_packet_over_our_mtu_is_received(lab):
    lab.peer().check_rx(size=3000)


@cases(transport=TRANSPORTS, cipher=ALGORITHMS)
def test_bulk(lab, transport, cipher):
    near, far, *_ = lab.tunnel(transport, Key(cipher))
    for version in VERSIONS:
        traffic.transfer(near, far, version, traffic.BULK // 4)
    for dev in (near, far):
        eq(set(dev.drops()) - {"rx_queue_full", "tx_queue_full"}, set())


@cases(transport=UDP, mtu=(1500, 9000))
def test_bulk_over_a_narrower_path(lab, transport, mtu):
    near, far, *_ = lab.tunnel(transport)
    for dev in (near, far):
        dev.ns.set_mtu(dev.index, mtu)
    traffic.transfer(near, far, size=traffic.BULK // 4)


@cases(transport=PROTOCOLS, cipher=ALGORITHMS)
def test_order_is_kept(lab, transport, cipher):
    """Small packets may run inline, but must not overtake the rings."""
    peer = lab.peer(transport, Key(cipher))
    payloads = [os.urandom(1300 if n % 3 else 20) for n in range(scaled(120, 40))]
    peer.put(*map(peer.record, payloads))
    peer.delivered(*payloads)
    for payload in payloads:
        peer.dev.app_send(payload, peer.vpn[4])
    for packet_id, payload in enumerate(payloads, 1):
        record = peer.recv()
        eq((record.packet_id, inet.parse(record.plain).payload), (packet_id, payload))


@cases(transport=PROTOCOLS, framing=("lzo_stub", "stub", "stub_v2"))
def test_framing(lab, transport, framing):
    peer = lab.peer(transport, framing=framing)
    for version, size in ((4, 10), (6, 1300)):
        payload = os.urandom(size)
        peer.send(wire.framed(framing, peer.packet(payload, version)))
        peer.delivered(payload)
        packet = inet.udp(peer.dev.vpn[version], peer.vpn[version], payload)
        peer.dev.inject(packet)
        eq(peer.recv().plain, wire.framed(framing, packet))

    compressed = {"lzo_stub": b"\x66", "stub": b"\x69", "stub_v2": b"\x50\x01"}
    peer.send(compressed[framing] + peer.packet(b"compressed"))
    peer.send(wire.framed(framing, wire.PING))
    peer.send(wire.framed(framing, peer.packet(b"after")))
    peer.delivered(b"after")
    peer.wait_drops(rx_compressed=1)
    eq(peer.dev.event("rx_keepalives"), 1)
    peer.do("send_exit")
    eq(peer.recv().plain, wire.framed(framing, wire.EXIT))


@cases(transport=PROTOCOLS, framing=("lzo_stub", "stub"))
def test_framing_in_bulk(lab, transport, framing):
    near, far, *_ = lab.tunnel(transport, framing=framing, data_v1=1)
    traffic.transfer(near, far, size=traffic.BULK // 4)


@cases(transport=TRANSPORTS)
def test_data_v1(lab, transport):
    dev = lab.device()
    peers = [lab.peer(transport, Key(cipher), dev) for cipher in ALGORITHMS]
    for peer in peers:
        for size in (10, 1000):
            peer.put(peer.key.encrypt(peer.packet(bytes(size)), None))
            peer.delivered(bytes(size))
        for data_v1, header in (
            (1, (wire.DATA_V1, 0, None)),
            (0, (wire.DATA_V2, 0, peer.id)),
        ):
            peer.do("set_peer", options={"data_v1": data_v1})
            dev.app_send(b"reply", peer.vpn[4])
            eq(peer.recv()[:3], header)
            peer.check()


@cases(transport=PROTOCOLS)
def test_no_peer_id_finds_peer_by_address(lab, transport):
    dev = lab.device()
    for peer in [lab.peer(transport, dev=dev) for _ in range(2)]:
        peer.put(peer.key.encrypt(peer.packet(b"anonymous"), wire.PEER_ID_NONE))
        peer.delivered(b"anonymous")


def test_p2p_peer_without_id(lab):
    peer = lab.unregistered_peer(lab.device("p2p"), peer_id=wire.PEER_ID_NONE)
    peer.add()
    peer.install(Key())
    peer.check_rx()
    peer.dev.app_send(b"reply", peer.vpn[4])
    eq(peer.recv().peer_id, wire.PEER_ID_NONE)


@cases(transport=PROTOCOLS, form=FORMATS)
def test_exit_received(lab, transport, form):
    peer, notifications = lab.peer(transport, Key(form=form)), lab.host.notifications()
    peer.put(wire.flipped(peer.encrypt(wire.EXIT)), peer.encrypt(wire.OCC + b"\0"))
    peer.check()
    peer.put(peer.record(bytes(1000)), peer.encrypt(wire.EXIT))
    peer.delivered(bytes(1000))
    has(notifications.expect("del_peer"), peer_id=peer.id, reason="exit")
    eq(peer.dev.peers(), [])


@cases(transport=PROTOCOLS, form=FORMATS)
def test_exit_sent_just_before_deletion(lab, transport, form):
    peer = lab.peer(transport, Key(form=form))
    peer.dev.app_send(bytes(20000), peer.vpn[4], segment=1000)
    peer.do("send_exit")
    peer.do("del_peer")
    eq([peer.recv().plain for _ in range(21)][-1], wire.EXIT)


def test_exit_needs_a_key(lab):
    peer = lab.peer()
    peer.do("swap_keys")
    peer.dev.refuses("send_exit", {"peer_id": peer.id}, (ENOKEY, "key", {}))
