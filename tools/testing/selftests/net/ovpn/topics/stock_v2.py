# SPDX-License-Identifier: GPL-2.0
"""What is particular to family "ovpn-dco-v2", that of OpenVPN 2.6."""

import socket
import struct
from errno import EBUSY, EINVAL, EOPNOTSUPP

from lib import dialects, inet, spec, wire
from lib.check import eq, has, wait_eq
from lib.dialects import u32
from lib.ktap import cases
from lib.lab import HOST, PROTOCOLS, TRANSPORTS, version_of

from topics.stock import REKEY_PACKET_ID, check_refusals, stock_peer

u64 = struct.Struct("Q").pack


@cases(transport=TRANSPORTS)
def test_get_peer(lab, transport):
    nl, peer = stock_peer(lab, "v2", transport)
    index = peer.dev.index
    nl.ask(index, nl.set_timers(peer.id, 100, 200))
    peer.check_rx(size=72)
    peer.check_rx(size=72)
    peer.check_tx(size=22)
    wait_eq(lambda: peer.info()["traffic"]["link_tx_packets"], 1)
    link = peer.info()["traffic"]

    want = {3: inet.packed(peer.vpn[4]), 4: inet.packed(peer.vpn[6])}
    want |= {6: peer.target[1].to_bytes(2), 7: u32(100), 8: u32(200)}
    want |= {9: u64(200), 10: u64(50), 11: u32(2), 12: u32(1), 15: u32(2), 16: u32(1)}
    want |= {13: u64(link["link_rx_bytes"]), 14: u64(link["link_tx_bytes"])}
    if not peer.stream:
        want[2] = spec.sockaddr(*peer.endpoint)
        want[5] = inet.packed(HOST[version_of(transport)])
    eq(nl.ask(index, nl.get_peer(peer.id)), [nl.get_peer(peer.id).changed(want)])
    eq(nl.list_peers(index), [nl.get_peer(peer.id).changed(want)])


def test_p2p_dump_is_empty(lab):
    nl, peer = stock_peer(lab, "v2", mode="p2p")
    eq(nl.list_peers(peer.dev.index), [])


def test_timers_need_each_other(lab):
    nl, peer = stock_peer(lab, "v2")
    nl.ask(peer.dev.index, nl.set_timers(peer.id, 100, 200))
    nl.ask(peer.dev.index, nl.set_timers(peer.id, 5, 5).changed({3: None}))
    has(peer.info(), keepalive_interval=100, keepalive_timeout=200)
    nl.ask(peer.dev.index, nl.set_timers(peer.id, 0, 1))
    nl.expect_notification(peer.dev, nl.removal(peer.id, dialects.EXPIRED))


def test_refusals(lab):
    nl, peer = stock_peer(lab, "v2", "tcp4")
    new = nl.new_peer(lab.unregistered_peer(peer.dev))
    unix = lab.host.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
    check_refusals(
        nl,
        peer.dev,
        (EBUSY, new.changed({3: u32(peer.kernel_sock.fileno())})),
        (EINVAL, new.changed({3: u32(lab.host.tcp(4).fileno())})),
        (EOPNOTSUPP, new.changed({3: u32(unix.fileno())})),
        (EINVAL, new.changed({2: None})),
        (EINVAL, new.changed({2: new.members[2] + bytes(12)})),
        (EINVAL, new.changed({4: None, 5: None})),
        (EINVAL, new.changed({7: bytes(8)})),
    )


@cases(transport=PROTOCOLS)
def test_worn_key_makes_both_ends_reconnect(lab, transport):
    nl, peer = stock_peer(lab, "v2", transport)
    peer.put(peer.record(b"worn", packet_id=REKEY_PACKET_ID + 1))
    eq(peer.recv().plain, wire.EXIT)
    nl.expect_notification(peer.dev, nl.removal(peer.id, dialects.EXPIRED))
    eq(peer.dev.peers(), [])
