# SPDX-License-Identifier: GPL-2.0
"""UDP GSO, and the cards and queues that treat it oddly."""

import socket

from lib import inet, wire
from lib.check import eq, wait_eq
from lib.ktap import cases
from lib.lab import UDP
from lib.module import UDP_GSO

INNER_HEADERS = 28


def leaves_by_gso(peer, record_len):
    size = record_len - wire.OVERHEAD - INNER_HEADERS
    before = peer.dev.event("tx_gso_batches")
    payloads = [bytes([n]) * size for n in range(20)]
    peer.dev.app_send(b"".join(payloads), peer.vpn[4], segment=size)
    eq([peer.recv_packet().payload for _ in payloads], payloads)
    return peer.dev.event("tx_gso_batches") > before


@cases(transport=UDP)
def test_short_records_leave_singly(lab, transport):
    peer = lab.peer(transport)
    eq([leaves_by_gso(peer, size) for size in (76, 255, 256)], [False, False, True])


def test_switch(lab):
    peer = lab.peer()
    lab.callback(UDP_GSO.write_text, UDP_GSO.read_text())
    for on in (False, True):
        UDP_GSO.write_text(str(int(on)))
        eq(leaves_by_gso(peer, 1400), on)


def test_single_record_has_the_gso_type(lab):
    """stmmac chooses its queue by that. UDP_GRO reports it, with a size of 0."""
    peer = lab.peer()
    peer.sock.setsockopt(socket.SOL_UDP, inet.UDP_GRO, 1)
    peer.dev.app_send(b"single", peer.vpn[4])
    eq(peer.sock.recvmsg(1000, 64)[1], [(socket.SOL_UDP, inet.UDP_GRO, bytes(4))])


@cases(udp_gso=(False, True))
def test_switch_stops_a_queue_for_long_packets_from_reordering(lab, udp_gso):
    """Stock OpenVPN takes a record that 64 others have overtaken for a replay."""
    peer = lab.peer()
    lab.callback(UDP_GSO.write_text, UDP_GSO.read_text())
    UDP_GSO.write_text(str(int(udp_gso)))
    slow = "dev wan parent 1:2 handle 2: tbf burst 4000 limit 1mb"
    commands = f"""
        qdisc add dev wan root handle 1: prio bands 2 priomap {"1 " * 16}
        qdisc add {slow} rate 16kbit
        filter add dev wan parent 1: u32 match u16 0 0xf800 at 2 flowid 1:1
    """
    lab.host.run("tc", "-batch", "-", stdin=commands)
    for _ in range(4):
        peer.dev.app_send(bytes(25000), peer.vpn[4], segment=1000)
    wait_eq(lambda: peer.info()["traffic"]["vpn_tx_packets"], 100)
    peer.dev.app_send(b"single", peer.vpn[4])
    wait_eq(lambda: peer.info()["traffic"]["vpn_tx_packets"], 101)
    lab.host.run("tc", *f"qdisc change {slow} rate 100mbit".split())
    ids = [peer.recv().packet_id for _ in range(101)]
    eq(ids == sorted(ids), not udp_gso)
