# SPDX-License-Identifier: GPL-2.0
"""The two key slots, and the usage limits of keys."""

import os
from errno import EEXIST, EINVAL, ENOENT, ERANGE

from lib import traffic, wire
from lib.check import eq, has, wait_eq
from lib.ktap import cases
from lib.lab import PROTOCOLS
from lib.wire import ALGORITHMS, CIPHERS, FORMATS, Key

# Its packets are 64 blocks long, and so count as 65.
PAYLOAD_OF_64_BLOCKS = 64 * 16 - 28


def slots(peer):
    return {slot: key["key_id"] for slot, key in peer.keys().items()}


@cases(form=FORMATS)
def test_state_is_shown_and_material_is_not(lab, form):
    peer = lab.peer()
    drivers = {c["cipher_alg"]: c["driver"] for c in peer.dev.nl.dump("get_cipher")}
    epoch = 1 if form == "epoch" else None
    for key_id, (cipher, (algorithm, length)) in enumerate(CIPHERS.items(), 4):
        peer.install(Key(cipher, key_id, form))
        peer.check(size=PAYLOAD_OF_64_BLOCKS)
        peer.check_rx(size=PAYLOAD_OF_64_BLOCKS + 1)
        key = peer.keys()["primary"]
        has(key, key_id=key_id, cipher_alg=algorithm, key_len=length, worn=0)
        has(key, driver=drivers[algorithm], tx_epoch=epoch, rx_epoch=epoch)
        has(key, tx_packet_id=1, rx_packet_id=2, tx_blocks=65, rx_blocks=131)
        request = {"ifindex": peer.dev.index, "get_peer": {"peer_id": peer.id}}
        (reply,) = peer.dev.nl.undecoded("get_peer", request)
        for way in (peer.key.tx, peer.key.rx):
            assert way.key[:8] not in reply and way.tail not in reply


def test_new_refusals(lab):
    peer = lab.peer()
    peer.dev.new_key(peer.id, Key(key_id=1), "secondary")
    base = {"peer_id": peer.id, "key_slot": "primary"} | Key(key_id=2).attrs()
    good, short = base["encrypt_key"], Key("aes128gcm").attrs()
    required = (
        "peer_id",
        "key_slot",
        "key_id",
        "cipher_alg",
        "encrypt_key",
        "decrypt_key",
    )
    peer.dev.refuses(
        "new_key",
        base,
        *((EINVAL, name, {name: None}) for name in required),
        (ENOENT, "peer_id", {"peer_id": 99}),
        (ERANGE, "key_slot", {"key_slot": 2}),
        (ERANGE, "key_id", {"key_id": 8}),
        (EEXIST, "key_id", {"key_id": 1}),
        (EINVAL, "cipher_alg", {"cipher_alg": "none"}),
        (ERANGE, "cipher_alg", {"cipher_alg": 3}),
        (EINVAL, "cipher_key", {"decrypt_key": good | {"cipher_key": None}}),
        (EINVAL, "cipher_key", {"decrypt_key": good | {"cipher_key": bytes(17)}}),
        (EINVAL, "cipher_key", short | {"cipher_alg": "chacha20_poly1305"}),
        (EINVAL, "nonce_tail", {"encrypt_key": good | {"nonce_tail": None}}),
        (ERANGE, "nonce_tail", {"encrypt_key": good | {"nonce_tail": bytes(12)}}),
        (EINVAL, "99", {"encrypt_key": good | {99: b""}}),
        (EINVAL, "decrypt_key", {"decrypt_key": good}),
        (ERANGE, "packet_limit", {"packet_limit": 63}),
        (ERANGE, "block_limit", {"block_limit": 8191}),
        (EINVAL, "epoch", Key(form="epoch").attrs()),
    )
    peer.check()


def test_new_epoch_refusals(lab):
    peer = lab.peer()
    base = {"peer_id": peer.id, "key_slot": "primary"} | Key(form="epoch").attrs()
    good, short = base["encrypt_epoch"], Key("aes128gcm", form="epoch").attrs()
    peer.dev.refuses(
        "new_key",
        base,
        (EINVAL, "encrypt_epoch", {"encrypt_epoch": None}),
        (EINVAL, "decrypt_epoch", {"decrypt_epoch": None}),
        (EINVAL, "decrypt_epoch", {"decrypt_epoch": good}),
        (EINVAL, "secret", {"encrypt_epoch": good | {"secret": None}}),
        (ERANGE, "secret", {"encrypt_epoch": good | {"secret": bytes(31)}}),
        (EINVAL, "key_len", {"encrypt_epoch": good | {"key_len": None}}),
        (EINVAL, "key_len", {"encrypt_epoch": good | {"key_len": 20}}),
        (EINVAL, "key_len", short | {"cipher_alg": "chacha20_poly1305"}),
    )
    peer.check()


def test_del_refusals(lab):
    peer = lab.peer()
    peer.dev.refuses(
        "del_key",
        {"peer_id": peer.id},
        (EINVAL, "key_slot", {}),
        (ERANGE, "key_slot", {"key_slot": 2}),
    )


@cases(transport=PROTOCOLS)
def test_both_slots_receive_and_primary_sends(lab, transport):
    old, new = Key("aes128gcm", 7), Key("chacha20", 1, "epoch")
    peer = lab.peer(transport, old)
    peer.dev.new_key(peer.id, new, "secondary")
    for primary, secondary in ((old, new), (new, old)):
        eq(slots(peer), {"primary": primary.id, "secondary": secondary.id})
        peer.key = secondary
        peer.check_rx()
        peer.key = primary
        peer.check()
        peer.do("swap_keys")
    peer.do("del_key", key_slot="secondary")
    peer.put(peer.record(b"on a deleted key"))
    peer.wait_drops(rx_no_key=1)
    peer.key = old
    peer.check()


def test_empty_slots(lab):
    peer = lab.peer()
    peer.do("del_key", key_slot="secondary")
    peer.do("swap_keys")
    eq(slots(peer), {"secondary": 0})
    peer.check_rx()
    peer.dev.app_send(b"no key to send with", peer.vpn[4])
    peer.wait_drops(tx_no_key=1)
    peer.do("del_key", key_slot="secondary")
    peer.do("swap_keys")
    eq(slots(peer), {})
    assert peer.idle()


def test_replacement_starts_afresh(lab):
    peer = lab.peer()
    peer.check()
    stale = peer.record(b"on the replaced key")
    peer.install(Key())
    peer.put(stale)
    peer.check_rx()
    peer.dev.app_send(b"first", peer.vpn[4])
    eq(peer.recv().packet_id, 1)
    peer.wait_drops(rx_auth_failed=1)


@cases(transport=PROTOCOLS)
def test_rekeying_loses_nothing(lab, transport):
    tunnel = lab.tunnel(transport)
    near, far = tunnel.near, tunnel.far
    assert near.app and far.app
    for round_number in range(10):
        bursts = [os.urandom(4000) for _ in range(2)]
        for dev, other, burst in zip((near, far), (far, near), bursts):
            dev.app_send(burst, other.vpn[4], segment=500)
        tunnel.new_key(
            Key(ALGORITHMS[round_number % 2], round_number % 7 + 1), "secondary"
        )
        for dev, other, burst in zip((near, far), (far, near), bursts):
            dev.do("swap_keys", peer_id=1)
            dev.app_send(burst, other.vpn[4], segment=500)
        for dev, burst in zip((far, near), bursts):
            eq(b"".join(dev.app.recv(500) for _ in range(16)), burst * 2)
    eq((near.drops(), far.drops()), ({}, {}))


@cases(transport=PROTOCOLS)
def test_keys_change_under_load(lab, transport):
    tunnel = lab.tunnel(transport)
    with traffic.load(tunnel.near, tunnel.far):
        for n in range(8):
            tunnel.near.do("del_key", peer_id=1, key_slot="primary")
            tunnel.new_key(Key(ALGORITHMS[n % 2], n, FORMATS[n // 2 % 2]))
    traffic.transfer(tunnel.near, tunnel.far, size=50000)


def check_one_key_wear(peer, notifications):
    notification = notifications.expect("key_wear")
    has(notification, ifindex=peer.dev.index, peer_id=peer.id, cookie=peer.cookie)
    has(notification, key_id=peer.key.id)
    has(peer.keys()["primary"], worn=1)
    assert not notifications.pending()


@cases(transport=PROTOCOLS, cipher=ALGORITHMS)
def test_packet_limit(lab, transport, cipher):
    peer, notifications = lab.peer(transport), lab.host.notifications()
    peer.install(Key(cipher, 3), packet_limit=64)
    sent = 0
    for total, worn in ((55, 0), (57, 1), (64, 1)):
        while sent < total:
            peer.dev.app_send(b"x", peer.vpn[4])
            sent += 1
            eq(peer.recv().packet_id, sent)
        wait_eq(lambda: peer.keys()["primary"]["worn"], worn)
    peer.dev.app_send(b"x", peer.vpn[4])
    peer.dev.app_send(bytes(3000), peer.vpn[4], segment=1000)
    peer.wait_drops(tx_key_exhausted=4)
    check_one_key_wear(peer, notifications)
    peer.check_rx()
    peer.install(Key(cipher, 4))
    peer.check()


def test_batch_does_not_cross_the_limit(lab):
    peer = lab.peer()
    peer.install(Key(), packet_limit=64)
    for _ in range(2):
        peer.dev.app_send(bytes(4000), peer.vpn[4], segment=100)

    def accounted_for():
        info = peer.info()
        return info["traffic"]["vpn_tx_packets"] + sum(info.get("drops", {}).values())

    wait_eq(accounted_for, 80)
    sent = 80 - peer.dev.drops()["tx_key_exhausted"]
    assert 40 <= sent <= 64, sent
    eq([peer.recv().packet_id for _ in range(sent)], list(range(1, sent + 1)))


@cases(direction=("tx", "rx"))
def test_block_limit(lab, direction):
    peer, notifications = lab.peer(), lab.host.notifications()
    peer.install(Key(), block_limit=8192)
    use = peer.check_tx if direction == "tx" else peer.check_rx
    for _ in range(8192 * 7 // 8 // 65):
        use(size=PAYLOAD_OF_64_BLOCKS)
    has(peer.keys()["primary"], worn=0)
    for _ in range(8192 // 65 - 8192 * 7 // 8 // 65):
        use(size=PAYLOAD_OF_64_BLOCKS)
    check_one_key_wear(peer, notifications)
    if direction == "tx":
        peer.dev.app_send(bytes(PAYLOAD_OF_64_BLOCKS), peer.vpn[4])
        peer.wait_drops(tx_key_exhausted=1)


def test_received_packet_ids_do_not_wrap(lab):
    peer = lab.peer()
    peer.put(peer.record(b"last", packet_id=0xFFFFFFFF))
    peer.delivered(b"last")
    peer.send(wire.PING, packet_id=1)
    peer.wait_drops(rx_replay=1)
