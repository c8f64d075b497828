# SPDX-License-Identifier: GPL-2.0
"""The epoch data format."""

import itertools

from lib import traffic, wire
from lib.check import eq, has, wait_eq
from lib.ktap import cases
from lib.lab import PROTOCOLS
from lib.wire import ALGORITHMS, Key


def wait_epochs(peer, tx, rx):
    def epochs():
        key = peer.keys()["primary"]
        return key["tx_epoch"], key["rx_epoch"]

    wait_eq(epochs, (tx, rx))


@cases(transport=PROTOCOLS, cipher=ALGORITHMS)
def test_follows_the_peer(lab, transport, cipher):
    peer = lab.peer(transport, Key(cipher, form="epoch"))
    for epoch in (2, 3, 7, 8, 12, 16, 20, 24):
        peer.key.epoch, peer.key.packet_id = epoch, 0
        peer.check_rx(size=1000 if epoch % 4 else 10)
        wait_epochs(peer, epoch, epoch)
        peer.dev.app_send(b"reply", peer.vpn[4])
        eq(peer.recv()[3:5], (epoch, 1))
    eq(peer.dev.drops(), {})


def test_previous_epoch_keeps_its_window(lab):
    peer = lab.peer(key=Key(form="epoch"))
    first, late, too_late = (peer.record(b"epoch 1") for _ in range(3))
    peer.put(first, peer.record(b"epoch 3", epoch=3, packet_id=1), first, late)
    peer.delivered(b"epoch 1", b"epoch 3", b"epoch 1")
    peer.wait_drops(rx_replay=1)
    wait_epochs(peer, 3, 3)
    peer.put(peer.record(b"epoch 4", epoch=4))
    peer.delivered(b"epoch 4")
    wait_epochs(peer, 4, 4)
    peer.put(too_late)
    peer.wait_drops(rx_replay=1, rx_no_key=1)


def test_only_an_authentic_near_epoch_is_taken(lab):
    peer = lab.peer(key=Key(form="epoch"))
    record = peer.record(b"epoch 0")
    peer.put(record[:4] + bytes(2) + record[6:], peer.record(b"far off", epoch=18))
    peer.put(wire.flipped(peer.record(b"forged", epoch=2)))
    peer.wait_drops(rx_no_key=2, rx_auth_failed=1)
    has(peer.keys()["primary"], tx_epoch=1, rx_epoch=1)
    peer.check()


def test_packet_id_has_48_bits(lab):
    peer = lab.peer(key=Key(form="epoch"))
    for packet_id in (5, 1 << 32, (1 << 32) + 5, (1 << 48) - 1):
        peer.put(peer.record(b"wide", packet_id=packet_id))
        peer.delivered(b"wide")
        has(peer.keys()["primary"], rx_packet_id=packet_id)


@cases(limit=("packet_limit", "block_limit"), transport=PROTOCOLS)
def test_sender_moves_on_at_its_limit(lab, limit, transport):
    peer, notifications = lab.peer(transport), lab.host.notifications()
    value, most = {"packet_limit": (64, 64), "block_limit": (8192, 8192 // 65)}[limit]
    peer.install(Key(form="epoch"), **{limit: value})
    records = []
    for _ in range(28):
        peer.dev.app_send(bytes(9960), peer.vpn[4], segment=996)
        records += [peer.recv() for _ in range(10)]
    runs = itertools.groupby(records, lambda record: record.epoch)
    for number, (epoch, run) in enumerate(runs, 1):
        ids = [record.packet_id for record in run]
        eq((epoch, ids), (number, list(range(1, len(ids) + 1))))
        assert len(ids) <= most, f"{len(ids)} packets in epoch {epoch}"
    eq(peer.dev.drops(), {})
    assert not notifications.pending()


def test_worn_receive_key_prompts_the_peer(lab):
    peer = lab.peer()
    peer.install(Key(form="epoch"), block_limit=8192)
    for _ in range(8192 // 65 + 1):
        peer.check_rx(size=996)

    def epoch_sent():
        peer.dev.app_send(b"reply", peer.vpn[4])
        return peer.recv().epoch

    wait_eq(epoch_sent, 2)


@cases(transport=PROTOCOLS, cipher=ALGORITHMS)
def test_bulk_across_epochs(lab, transport, cipher):
    tunnel = lab.tunnel(transport)
    tunnel.new_key(Key(cipher, form="epoch"), packet_limit=128)
    traffic.transfer(tunnel.near, tunnel.far, size=1 << 19)
    (key,) = tunnel.near.do("get_peer", peer_id=1)["key"]
    assert min(key["tx_epoch"], key["rx_epoch"]) > 2, key
    assert "rx_auth_failed" not in tunnel.near.drops() | tunnel.far.drops()
