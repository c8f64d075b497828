# SPDX-License-Identifier: GPL-2.0
"""Forged, truncated, replayed and malformed packets: dropped and counted."""

import contextlib
import random

from lib import inet, wire
from lib.check import eq, has, scaled, wait_eq
from lib.ktap import KernelLog, cases
from lib.lab import FAR, MODES, PROTOCOLS, TRANSPORTS
from lib.wire import ALGORITHMS, FORMATS, Key

WINDOW = 2048


@cases(transport=TRANSPORTS, cipher=ALGORITHMS)
def test_forged(lab, transport, cipher):
    """One bit changes in each field; the genuine record is still good after."""
    peer = lab.peer(transport)
    forged = 0
    for form in FORMATS:
        peer.install(Key(cipher, form=form))
        for payload in (b"small", bytes(1000)):
            record = peer.record(payload, packet_id=0x1000 + len(payload))
            offsets = (7, 9, 11, 12, 23, 24, -17, -16, -1)
            peer.put(*(wire.flipped(record, offset) for offset in offsets))
            forged += len(offsets)
            peer.wait_drops(rx_auth_failed=forged)
            peer.put(record)
            peer.delivered(payload)
    has(peer.info()["traffic"], link_rx_packets=4, vpn_rx_packets=4)


def test_header_is_authenticated(lab):
    peer = lab.peer()
    twin = lab.peer(key=Key(block=peer.key.block), dev=peer.dev)
    peer.dev.new_key(peer.id, Key(key_id=1, block=peer.key.block), "secondary")
    record = peer.encrypt(wire.PING)
    peer.put(wire.flipped(record, 0), record[:1] + twin.id.to_bytes(3) + record[4:])
    peer.dev.wait_drops(rx_auth_failed=2)


def test_forgery_changes_nothing(lab):
    peer = lab.peer()
    before = peer.info()
    forgery = wire.flipped(peer.record(b"forged", packet_id=1 << 30))
    lab.far.udp(FAR[4]).sendto(forgery, peer.target)
    peer.wait_drops(rx_auth_failed=1)
    eq(peer.info(), before | {"drops": {"rx_auth_failed": 1}})
    peer.check()


def test_reflected(lab):
    peer = lab.peer()
    peer.dev.app_send(b"back to sender", peer.vpn[4])
    peer.put(peer.get())
    peer.wait_drops(rx_auth_failed=1)


@cases(transport=PROTOCOLS, form=FORMATS)
def test_truncated(lab, transport, form):
    peer = lab.peer(transport, Key(form=form))
    record = peer.record(b"cut short")
    shortest = len(peer.encrypt(b""))
    peer.put(*(record[:size] for size in range(4, shortest)))
    peer.put(*(record[:size] for size in range(shortest + 1, len(record))))
    peer.dev.wait_drops(
        rx_truncated=shortest - 4, rx_auth_failed=len(record) - shortest - 1
    )
    peer.check()


def test_runt_datagrams(lab):
    peer = lab.peer()
    peer.put(*(peer.encrypt(wire.PING)[:size] for size in range(4)))
    peer.dev.wait_drops(rx_truncated=4)
    peer.check()


@cases(transport=PROTOCOLS, cipher=ALGORITHMS, form=FORMATS)
def test_replayed(lab, transport, cipher, form):
    peer = lab.peer(transport, Key(cipher, form=form))
    top = 3 * WINDOW
    steps = [(0, False), (1, True), (1, False), (3, True), (2, True), (2, False)]
    steps += [
        (top, True),
        (4, False),
        (top - WINDOW + 1, True),
        (top - WINDOW + 1, False),
    ]
    steps += [(top - 1, True), (top, False), (1 << 31, True), (top + 1, False)]
    for packet_id, fresh in steps:
        payload = b"%d" % packet_id * (1 if packet_id % 2 else 100)
        peer.put(peer.record(payload, packet_id=packet_id))
        if fresh:
            peer.delivered(payload)
    peer.wait_drops(rx_replay=sum(not fresh for _, fresh in steps))


def test_shuffled_window(lab):
    peer = lab.peer()
    rng = random.Random(1)
    ids = rng.choices(range(1, WINDOW + 1), k=scaled(400, 100))
    seen = set()
    for packet_id in ids:
        peer.put(peer.record(b"%d" % packet_id, packet_id=packet_id))
        if packet_id not in seen:
            peer.delivered(b"%d" % packet_id)
        seen.add(packet_id)
    peer.wait_drops(rx_replay=len(ids) - len(seen))


@cases(mode=MODES)
def test_unknown_peer_or_key(lab, mode):
    peer = lab.peer(dev=lab.device(mode))
    peer.put(Key(key_id=5).encrypt(wire.PING, peer.id))
    peer.wait_drops(rx_no_key=1)
    peer.put(peer.key.encrypt(peer.packet(b"wrong id"), peer.id + 1))
    elsewhere = lab.far.udp(FAR[4])
    for peer_id in (None, wire.PEER_ID_NONE) if mode == "mp" else (7, 8):
        elsewhere.sendto(peer.key.encrypt(wire.PING, peer_id), peer.target)
    peer.dev.wait_drops(rx_no_key=1, rx_no_peer=3)
    peer.check()


@cases(transport=PROTOCOLS, mode=MODES)
def test_malformed_plaintext(lab, transport, mode):
    peer = lab.peer(transport, dev=lab.device(mode))
    four, six = peer.packet(b"payload"), peer.packet(b"payload", 6)
    plains = [b"\x45", four[:19], six[:39], four[:-1], six[:-1], bytes(500)]
    plains += [
        b"\x55" + four[1:],
        b"\x44" + four[1:],
        wire.PING[:-1],
        wire.PING + b"\0",
    ]
    peer.put(*map(peer.encrypt, plains))
    peer.wait_drops(rx_malformed=len(plains))
    peer.check()


@cases(mode=MODES)
def test_transmitting_what_is_not_ip(lab, mode):
    peer = lab.peer(dev=lab.device(mode))
    packet = inet.udp(peer.dev.vpn[4], peer.vpn[4], b"payload")
    peer.dev.inject(bytes(28), 0x0806)
    peer.dev.inject(packet[:10])
    peer.dev.inject(b"\x60" + bytes(38))
    peer.dev.wait_drops(tx_malformed=3)
    peer.check()


@cases(transport=PROTOCOLS, framing=("none", "stub"))
def test_noise_is_counted_and_not_logged(lab, transport, framing):
    peer = lab.peer(transport, Key(form="epoch"), framing=framing, mssfix=1000)
    rng = random.Random(2)
    src, dst = peer.vpn[4], peer.dev.vpn[4]
    syn = inet.ip(src, dst, 6, inet.tcp_segment(src, dst, inet.TCP_SYN, b"\2\4\5\xb4"))
    log = lab.enter_context(contextlib.closing(KernelLog()))

    def mangled(data):
        data = bytearray(data[: rng.randint(4, len(data) * 3)])
        data[rng.randrange(1, len(data))] = rng.randrange(256)
        return bytes(data)

    def accounted_for():
        info = peer.dev.info()
        return info["traffic"]["vpn_rx_packets"] + sum(info.get("drops", {}).values())

    for total in range(30, scaled(300, 90) + 1, 30):
        for _ in range(10):
            peer.send(mangled(wire.framed(framing, syn)))
            peer.put(mangled(peer.encrypt(wire.framed(framing, syn))))
            peer.send(rng.randbytes(rng.choice((0, 1, 2, 17, 60, 600))))
        wait_eq(accounted_for, total)
    eq(log.read(), [])
