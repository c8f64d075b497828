# SPDX-License-Identifier: GPL-2.0
"""Crypto drivers that complete later, with cryptd standing in for them."""

import contextlib
import errno
import os
import struct

from lib import inet, netlink, traffic, wire
from lib.check import eq, has, scaled, wait_for
from lib.ktap import cases
from lib.lab import PROTOCOLS
from lib.wire import ALGORITHMS, FORMATS, Key

NETLINK_CRYPTO = 21
CRYPTO_MSG_NEWALG, CRYPTO_MSG_DELALG = 0x10, 0x11
CRYPTOCFGA_PRIORITY_VAL = 1
CRYPTO_ALG_TYPE_AEAD, CRYPTO_ALG_TYPE_MASK = 0x3, 0xF
# Where a kernel has no cryptd, pcrypt serves.
DRIVERS = {
    "aes256gcm": (
        "cryptd(gcm_base(ctr(aes-generic),ghash-generic))",
        "pcrypt(gcm_base(ctr-aes-aesni,ghash-lib))",
        "pcrypt(generic-gcm-aesni)",
    ),
    "chacha20": (
        "cryptd(rfc7539(chacha20-generic,poly1305-generic))",
        "pcrypt(rfc7539(chacha20-lib,poly1305-generic))",
    ),
}


def force_cryptd(lab, cipher):
    """Make new keys use an asynchronous driver, and return its name.

    Call this first in a test, so that it is undone last.
    """
    crypto = lab.enter_context(contextlib.closing(netlink.Netlink(NETLINK_CRYPTO)))
    kind = CRYPTO_ALG_TYPE_AEAD, CRYPTO_ALG_TYPE_MASK
    priority = netlink.u32(CRYPTOCFGA_PRIORITY_VAL, 100000)
    for driver in DRIVERS[cipher]:
        algorithm = struct.pack("64x64s64xII8x", driver.encode(), *kind)
        try:
            crypto.request(CRYPTO_MSG_NEWALG, algorithm + priority)
            break
        except netlink.NetlinkError as error:
            assert error.errno in (errno.ENOENT, errno.EINVAL), error
    else:
        raise AssertionError(f"this kernel has none of {DRIVERS[cipher]}")

    def removed():
        """Try to remove the driver, which is busy until every key is freed."""
        try:
            crypto.request(CRYPTO_MSG_DELALG, algorithm)
        except netlink.NetlinkError as error:
            eq(error.errno, errno.EBUSY)
            return False
        return True

    lab.callback(wait_for, removed)
    return driver


@cases(transport=PROTOCOLS, cipher=ALGORITHMS)
def test_order_is_kept(lab, transport, cipher):
    driver = force_cryptd(lab, cipher)
    peer = lab.peer(transport)
    payloads = [os.urandom(1300 if n % 3 else 20) for n in range(scaled(60, 20))]
    burst = os.urandom(20000)
    pieces = [burst[n : n + 1000] for n in range(0, len(burst), 1000)]
    for form in FORMATS:
        peer.install(Key(cipher, form=form))
        has(peer.keys()["primary"], driver=driver)
        records = list(map(peer.record, payloads))
        peer.put(wire.flipped(records[0]), *records, records[1])
        peer.delivered(*payloads)

        peer.dev.app_send(burst, peer.vpn[4], segment=1000)
        for payload in payloads:
            peer.dev.app_send(payload, peer.vpn[4])
        for packet_id, payload in enumerate(pieces + payloads, 1):
            record = peer.recv()
            eq(
                (record.packet_id, inet.parse(record.plain).payload),
                (packet_id, payload),
            )
    peer.wait_drops(rx_auth_failed=2, rx_replay=2)
    assert peer.dev.event("async_crypto") >= 4 * len(payloads)


@cases(transport=PROTOCOLS)
def test_bulk_then_teardown_in_flight(lab, transport):
    force_cryptd(lab, "chacha20")
    tunnel = lab.tunnel(transport, Key("chacha20"))
    traffic.transfer(tunnel.near, tunnel.far, size=traffic.BULK // 4)
    assert tunnel.near.event("async_crypto")
    with traffic.load(tunnel.near, tunnel.far):
        tunnel.new_key(Key("chacha20", 1, "epoch"), packet_limit=64)
        tunnel.near.delete()
    lab.check_host_is_freed()


@cases(end=("del_peer", "close"))
def test_tcp_is_shut_down_after_the_last_batch(lab, end):
    """Records that are still being encrypted when the peer goes are sent."""
    force_cryptd(lab, "chacha20")
    dev, bursts, segments = lab.device(), 8, 60
    for _ in range(3):
        peer = lab.peer("tcp4", Key("chacha20"), dev=dev)
        for _ in range(bursts):
            dev.app_send(bytes(100 * segments), peer.vpn[4], segment=100)
        peer.do("send_exit")
        if end == "close":
            peer.kernel_sock.close()
        else:
            peer.do("del_peer")
        plains = [peer.recv().plain for _ in range(bursts * segments + 1)]
        eq(plains[-1], wire.EXIT)
        eq(peer.sock.recv(1), b"")
