# SPDX-License-Identifier: GPL-2.0
"""Pings and timeouts."""

import time

from lib import netlink, traffic, wire
from lib.check import eq, has, scaled, wait_eq, wait_for
from lib.ktap import cases
from lib.lab import PROTOCOLS

# Longer than this process is ever kept from running.
SECONDS = scaled(3, 6)
# The kernel may keep time in coarse ticks.
TICK = 0.1


def keep_doing(action):
    end = time.monotonic() + SECONDS + 1.5
    while time.monotonic() < end:
        action()
        time.sleep(0.2)


def both_protocols(lab, **timers):
    dev = lab.device()
    peers = [lab.peer(transport, dev=dev) for transport in PROTOCOLS]
    for peer in peers:
        peer.do("set_peer", **timers)
    return peers


def test_pings_are_sent(lab):
    start = time.monotonic()
    peers = both_protocols(lab, keepalive_interval=1)
    framed = lab.peer(dev=peers[0].dev, framing="lzo_stub")
    framed.do("set_peer", keepalive_interval=1)
    for packet_id in (1, 2):
        for peer in peers:
            eq(peer.recv()[4:], (packet_id, wire.PING))
    assert time.monotonic() - start > 2 - TICK
    eq(framed.recv().plain, wire.framed("lzo_stub", wire.PING))
    wait_for(lambda: framed.dev.event("tx_keepalives") >= 5)
    has(framed.dev.info()["traffic"], vpn_tx_packets=0)


@cases(transport=PROTOCOLS)
def test_pings_are_consumed(lab, transport):
    peer = lab.peer(transport)
    tap = lab.host.tap("ovpn0")
    start = time.monotonic()
    peer.send(wire.PING)
    wait_eq(lambda: peer.dev.event("rx_keepalives"), 1)
    assert peer.info()["last_rx_ms"] <= (time.monotonic() - start + TICK) * 1000
    peer.check()
    eq(len(traffic.captured(tap)), 1)
    eq(peer.dev.drops(), {})


def test_traffic_puts_off_both_timers(lab):
    peers = both_protocols(lab, keepalive_interval=SECONDS, keepalive_timeout=SECONDS)
    pinging = lab.peer(dev=peers[0].dev)
    pinging.do("set_peer", keepalive_timeout=SECONDS)

    def talk():
        pinging.send(wire.PING)
        for peer in peers:
            peer.check()

    keep_doing(talk)
    has(pinging.dev.info(), peers=3)
    eq(pinging.dev.event("tx_keepalives"), 0)


def test_silence_expires(lab):
    notifications = lab.host.notifications()
    start = time.monotonic()
    peers = both_protocols(lab, keepalive_timeout=2)
    dev = peers[0].dev
    spared = lab.peer(dev=dev)
    spared.do("set_peer", keepalive_interval=2, keepalive_timeout=2)
    spared.do("set_peer", keepalive_interval=0, keepalive_timeout=0)
    shortened = lab.peer(dev=dev)
    shortened.do("set_peer", keepalive_timeout=3600)
    shortened.do("set_peer", keepalive_timeout=3)

    notified = [notifications.expect("del_peer")]
    assert time.monotonic() - start > 2 - TICK
    notified += [notifications.expect("del_peer") for _ in range(2)]
    want = {peer.id: "expired" for peer in (*peers, shortened)}
    eq(
        {notification["peer_id"]: notification["reason"] for notification in notified},
        want,
    )
    eq(dev.peer_ids(), [spared.id])
    assert spared.idle()


def test_only_authentic_fresh_data_keeps_a_peer(lab):
    peer, notifications = lab.peer(), lab.host.notifications()
    peer.dev.listen()
    ping = peer.encrypt(wire.PING)
    peer.do("set_peer", keepalive_timeout=1)

    def expired_despite_noise():
        peer.put(ping, wire.flipped(peer.encrypt(wire.PING)), wire.control())
        peer.dev.app_send(b"outgoing", peer.vpn[4])
        return netlink.readable(notifications.sock, 0.1)

    wait_for(expired_despite_noise)
    has(notifications.expect("del_peer"), reason="expired")
