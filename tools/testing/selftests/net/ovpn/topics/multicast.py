# SPDX-License-Identifier: GPL-2.0
"""Multicast on an MP device."""

import socket

from lib import inet
from lib.check import eq, scaled, wait_eq, wait_for
from lib.ktap import cases
from lib.lab import VERSIONS
from lib.wire import Key

IP_MULTICAST_ALL = 49
# Every host is a member of these.
GROUP = {4: "224.0.0.1", 6: "ff02::1"}


def three_peers(lab):
    dev = lab.device()
    return [lab.peer(transport, dev=dev) for transport in ("udp4", "tcp4", "udp6")]


def add_silent_peers(lab, dev, count):
    """Peers whose records nobody reads."""
    sock, sink = lab.host.udp("127.0.0.1"), lab.host.udp("127.0.0.1")
    for number in range(1000, 1000 + count):
        dev.do(
            "new_peer",
            peer_id=number,
            socket=sock.fileno(),
            sockaddr_remote=(
                f"127.1.{number >> 8}.{number & 0xFF}",
                sink.getsockname()[1],
            ),
            ipv4=f"10.8.{number >> 8}.{number & 0xFF}",
        )
        dev.new_key(number, Key())


@cases(ipv=VERSIONS)
def test_every_peer_gets_one_copy(lab, ipv):
    peers = three_peers(lab)
    dev = peers[0].dev
    packets = [inet.udp(dev.vpn[ipv], GROUP[ipv], bytes(n)) for n in (1, 1300, 2)]
    for packet in packets:
        dev.inject(packet)
    for peer in peers:
        eq([peer.recv().plain for _ in packets], packets)
        peer.check()
    dev.wait_drops()


@cases(ipv=VERSIONS, relay=(0, 1))
def test_from_a_peer(lab, ipv, relay):
    sender, *others = three_peers(lab)
    dev = sender.dev
    dev.do("set_device", client_to_client=relay)
    # An IPv6 socket gets no IPv4 multicast by default.
    dev.app.setsockopt(socket.SOL_IP, IP_MULTICAST_ALL, 1)
    sender.send(inet.udp(others[0].vpn[ipv], GROUP[ipv], b"as another peer"))
    for size in (10, 1300):
        packet = inet.udp(sender.vpn[ipv], GROUP[ipv], bytes(size))
        sender.send(packet)
        sender.delivered(bytes(size))
        for peer in others if relay else ():
            eq(peer.recv().plain, packet)

    # Multicast keeps its order, so no other copy can follow this packet.
    last = inet.udp(dev.vpn[ipv], GROUP[ipv], b"last")
    dev.inject(last)
    for peer in (sender, *others):
        eq(peer.recv().plain, last)
    dev.wait_drops(rx_bad_source=1)


def test_more_peers_than_the_ring_has_slots(lab):
    dev, count = lab.device(), scaled(1100, 300)
    add_silent_peers(lab, dev, count)
    dev.inject(inet.udp(dev.vpn[4], GROUP[4], bytes(1000)))
    wait_eq(lambda: dev.info()["traffic"].get("vpn_tx_packets"), count)
    dev.wait_drops()


def test_a_flood_leaves_room_for_others_and_ends_with_the_device(lab):
    flooder, other, _ = three_peers(lab)
    dev = flooder.dev
    dev.do("set_device", client_to_client=1)
    add_silent_peers(lab, dev, 200)
    flood = inet.udp(flooder.vpn[4], GROUP[4], bytes(1300))

    def overflowed():
        for _ in range(4):
            flooder.put_batch([flooder.encrypt(flood) for _ in range(40)])
        return dev.drops().get("tx_queue_full")

    wait_for(overflowed)
    packet = inet.udp(other.vpn[4], GROUP[4], b"still heard")
    other.send(packet)
    # Without the silent peers, the queue is soon empty.
    for peer_id in range(1000, 1200):
        dev.do("del_peer", peer_id=peer_id)
    eq(flooder.recv().plain, packet)

    flooder.put_batch([flooder.encrypt(flood) for _ in range(40)])
    dev.inject(flood)
    dev.delete()
