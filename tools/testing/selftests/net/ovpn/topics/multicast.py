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
RT_TABLE_LOCAL = 255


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

    # One turn makes all the copies of a packet, so no other can follow this one.
    last = inet.udp(dev.vpn[ipv], GROUP[ipv], b"last")
    dev.inject(last)
    for peer in (sender, *others):
        eq(peer.recv().plain, last)
    dev.wait_drops(rx_bad_source=1)


@cases(ipv=VERSIONS)
def test_route_chooses_one_peer(lab, ipv):
    peers = three_peers(lab)
    dev, chosen = peers[0].dev, peers[1]
    routed, other = ("239.9.0.1", "239.1.0.1") if ipv == 4 else ("ff05::9", "ff05::1")
    default = "0.0.0.0/0" if ipv == 4 else "::/0"
    lab.host.route(default, dev.index, peers[0].vpn[ipv])
    lab.host.route(routed, dev.index, chosen.vpn[ipv], table=RT_TABLE_LOCAL)
    groups = routed, other, GROUP[ipv]
    packets = [inet.udp(dev.vpn[ipv], group, b"") for group in groups]
    for packet in packets:
        dev.inject(packet)
    for peer in peers:
        wanted = packets if peer is chosen else packets[1:]
        eq([peer.recv().plain for _ in wanted], wanted)
    dev.wait_drops()


def test_more_peers_than_the_ring_has_slots(lab):
    dev, count = lab.device(), scaled(1100, 300)
    add_silent_peers(lab, dev, count)
    dev.inject(inet.udp(dev.vpn[4], GROUP[4], bytes(1000)))
    wait_eq(lambda: dev.info()["traffic"].get("vpn_tx_packets"), count)
    dev.wait_drops()


def fill_queue(peer):
    packet = inet.udp(peer.vpn[4], GROUP[4], bytes(1300))
    before = peer.dev.drops().get("tx_queue_full")

    def overflowed():
        for _ in range(4):
            peer.put_batch([peer.encrypt(packet) for _ in range(40)])
        return peer.dev.drops().get("tx_queue_full") != before

    wait_for(overflowed)


@cases(sender=("host", "peer"))
def test_floods_hold_up_no_other_sender(lab, sender):
    dev = lab.device()
    other, *flooders = [lab.peer(dev=dev) for _ in range(6)]
    # TCP loses no copies while the test is too busy to read them.
    listener = lab.peer("tcp4", dev=dev)
    dev.do("set_device", client_to_client=1)
    add_silent_peers(lab, dev, 300)
    for flooder in flooders:
        fill_queue(flooder)

    source = dev if sender == "host" else other
    hello = inet.udp(source.vpn[4], GROUP[4], b"hello")
    (dev.inject if sender == "host" else other.send)(hello)
    while listener.recv().plain != hello:
        pass

    # Had the hello waited behind the floods, they would have no packets left.
    for flooder in flooders:
        flooder.do("del_peer")
    wait_for(lambda: dev.drops().get("tx_no_peer", 0) > 50)


def test_backlog_ends_with_the_device(lab):
    flooder = lab.peer()
    dev = flooder.dev
    dev.do("set_device", client_to_client=1)
    add_silent_peers(lab, dev, 200)
    fill_queue(flooder)
    for _ in range(3):
        dev.inject(inet.udp(dev.vpn[4], GROUP[4], bytes(1300)))
    dev.delete()
    lab.check_host_is_freed()
