# SPDX-License-Identifier: GPL-2.0
"""Fixed records, so that the mock peer and the module cannot agree on a mistake.

The key block is the bytes 0 to 255. Each record is a ping from the client, with
key id 0 and peer id 5. The derivation vectors are from OpenVPN's unit tests.
"""

from lib import wire
from lib.check import eq, wait_eq
from lib.ktap import cases
from lib.lab import PROTOCOLS
from lib.wire import Key

BLOCK = bytes(range(256))
RECORDS = {
    "aes256gcm": (
        "48000005 00000001 ec453d1dbd9f22d610a3a7300856dd03"
        "e1d3004e0fa812021253797dec29cf6b"
    ),
    "chacha20": (
        "48000005 00000001 a4bd54f14db41cd9fa79bd54cbf1e6b8"
        "249c493797b2d7f5945bcaf9ded73aa2"
    ),
    "epoch1": (
        "48000005 0001000000000001 c2fe07b4542687fb92a265089da510f7"
        "f4079376ee42dfc6f9fce729f1e3dbbf"
    ),
    "epoch2": (
        "48000005 0002000000000001 b2b1afbd0d32ea732be948cf8ca9d09a"
        "ac3ea078aa9ca2d676674ede321a0655"
    ),
}


def client_key(vector):
    if vector in wire.CIPHERS:
        return Key(vector, block=BLOCK)
    key = Key(form="epoch", block=BLOCK)
    key.epoch = int(vector[-1])
    return key


def peer_five(lab, transport, key):
    peer = lab.unregistered_peer(lab.device(), transport, 5)
    peer.add()
    peer.install(key)
    return peer


def test_mock(_lab):
    for vector, record in RECORDS.items():
        eq(client_key(vector).encrypt(wire.PING, 5), bytes.fromhex(record))
        eq(
            client_key(vector).other_end().decrypt(bytes.fromhex(record)).plain,
            wire.PING,
        )
    given = "077709362c2e32df0ddc3f0dc47bba6390b6c73bb50f9c3122ec844ad7c2b3e5"
    derived = wire.expand(bytes.fromhex(given), b"unit test", 16)
    eq(derived.hex(), "185eaa1c7f228ab8eb29773214d92046")
    secret = b"\x13\x0c" + bytes(30)
    key = wire.expand(secret, b"data_key", 24)
    eq(key.hex(), "ed8533db1c28ace418e9006ab29c17417d60ebe6cd90bf0a")
    eq(wire.expand(secret, b"data_iv", 12).hex(), "86890aabf032cb59f4cfa34e")


@cases(transport=PROTOCOLS)
def test_module_opens(lab, transport):
    peer = peer_five(lab, transport, Key())
    for count, (vector, record) in enumerate(RECORDS.items(), 1):
        peer.install(client_key(vector))
        peer.put(bytes.fromhex(record))
        wait_eq(lambda: peer.dev.event("rx_keepalives"), count)
    # A worker makes the new epoch the current one, some time after its record.
    wait_eq(lambda: peer.keys()["primary"]["rx_epoch"], 2)
    eq(peer.dev.drops(), {})


@cases(vector=RECORDS)
def test_module_seals(lab, vector):
    peer = peer_five(lab, "udp4", client_key(vector).other_end())
    if vector == "epoch2":
        peer.put(peer.record(b"move on", epoch=2))
        wait_eq(lambda: peer.keys()["primary"]["tx_epoch"], 2)
    peer.do("set_peer", keepalive_interval=1)
    eq(peer.get(), bytes.fromhex(RECORDS[vector]))
