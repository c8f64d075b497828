# SPDX-License-Identifier: GPL-2.0
"""What the tunnel does to IP and TCP headers: the MSS clamp, ECN and DSCP."""

import socket

from lib import inet, traffic
from lib.check import eq
from lib.inet import CE, ECT0, ECT1, NOT_ECT, TCP_ACK, TCP_SYN
from lib.ktap import cases
from lib.lab import PROTOCOLS, UDP, VERSIONS, version_of

MSSFIX = {4: 1300, 6: 1280}
DSCP, DF = 0xB8, 0x40
IP_MTU_DISCOVER, PMTUDISC_WANT, PMTUDISC_DO = 10, 1, 2
NOP, END, WINDOW_SCALE = b"\1", b"\0", b"\3\3\7"
TOS_OPTION = {
    4: (socket.SOL_IP, socket.IP_TOS),
    6: (socket.IPPROTO_IPV6, socket.IPV6_TCLASS),
}


def mss(value):
    return b"\2\4" + value.to_bytes(2)


@cases(transport=PROTOCOLS, ipv=VERSIONS, direction=("tx", "rx"))
def test_mss_clamp(lab, transport, ipv, direction):
    peer = lab.peer(transport, mssfix=MSSFIX[4])
    tap = lab.host.tap("ovpn0")
    # Not the device's own address, so that its stack sends no resets.
    ends = {4: "10.8.9.9", 6: "fd08::999"}[ipv], peer.vpn[ipv]
    src, dst = ends if direction == "tx" else reversed(ends)
    big, clamped = mss(1460), mss(MSSFIX[ipv])

    def check(flags, options, want=None, payload=b"", **header):
        packet, wanted = (
            inet.ip(
                src, dst, 6, inet.tcp_segment(src, dst, flags, each, payload), **header
            )
            for each in (options, want or options)
        )
        if direction == "tx":
            peer.dev.inject(packet)
            eq(peer.recv().plain.hex(), wanted.hex())
        else:
            peer.send(packet)
            eq(tap.recv(2000).hex(), wanted.hex())

    check(TCP_SYN, big, clamped)
    check(TCP_SYN | TCP_ACK, big, clamped)
    check(TCP_SYN, big, clamped, payload=bytes(1000))
    check(TCP_SYN, big, clamped, extended=True)
    check(TCP_SYN, mss(MSSFIX[ipv] + 1), clamped)
    check(TCP_SYN, WINDOW_SCALE + big + NOP, WINDOW_SCALE + clamped + NOP)
    check(TCP_SYN, NOP * 36 + big, NOP * 36 + clamped)
    check(TCP_SYN, mss(536))
    check(TCP_SYN, b"")
    check(TCP_ACK, big)
    check(TCP_SYN, big, fragment_offset=8)
    check(TCP_SYN, END * 4 + big)
    check(TCP_SYN, b"\3\0" + NOP * 2 + big)
    check(TCP_SYN, NOP * 2 + b"\2\4", payload=b"\xff\xff")
    peer.do("set_peer", options={"mssfix": 0})
    check(TCP_SYN, big)


@cases(ipv=VERSIONS)
def test_mss_of_a_local_syn(lab, ipv):
    """A local SYN has a partial checksum, and TCP keeps a clone of its skb."""
    peer = lab.peer(mssfix=MSSFIX[4])
    sock = lab.host.tcp(ipv)
    sock.setblocking(False)
    sock.connect_ex((peer.vpn[ipv], inet.PORT))
    eq(peer.recv_packet().body[20:24], mss(MSSFIX[ipv]))


@cases(transport=UDP, ipv=VERSIONS)
def test_mssfix_avoids_fragments(lab, transport, ipv):
    """OpenVPN's defaults, tun-mtu 1500 and mssfix 1492 mtu, set at one end."""
    near, far, *_ = lab.tunnel(transport)
    lab.set_wan_mtu(1492)
    for dev in (near, far):
        dev.ns.set_mtu(dev.index, 1500)

    def fragments():
        traffic.transfer(near, far, ipv, 100000)
        counters = [dev.ns.snmp() for dev in (near, far)]
        return sum(each["IpFragCreates"] + each["Ip6FragCreates"] for each in counters)

    near.do(
        "set_peer",
        peer_id=1,
        options={"mssfix": {"udp4": 1400, "udp6": 1380}[transport]},
    )
    eq(fragments(), 0)
    near.do("set_peer", peer_id=1, options={"mssfix": 0})
    assert fragments(), "the path was not narrow enough to show anything"


def test_df_only_on_demand(lab):
    peer = lab.peer()
    lab.set_wan_mtu(1300)
    tap = lab.far.tap("wan")

    def has_df(discovery, size):
        peer.kernel_sock.setsockopt(socket.SOL_IP, IP_MTU_DISCOVER, discovery)
        peer.check_tx(size=size)
        return bool(tap.recv(2000)[6] & DF)

    assert not has_df(PMTUDISC_WANT, 100)
    assert has_df(PMTUDISC_DO, 1220)
    assert not has_df(PMTUDISC_DO, 1221)


@cases(transport=UDP, passtos=(0, 1))
def test_outer_tos(lab, transport, passtos):
    peer = lab.peer(transport, passtos=passtos)
    tap = lab.far.tap("wan")
    for version, size in ((4, 10), (6, 10), (4, 1000), (6, 1000)):
        for ecn in (NOT_ECT, ECT1, ECT0, CE):
            packet = inet.udp(
                peer.dev.vpn[version], peer.vpn[version], bytes(size), DSCP | ecn
            )
            peer.dev.inject(packet)
            eq(peer.recv().plain, packet)
            outer = inet.parse(tap.recv(2000)).tos
            eq(outer & ~CE, DSCP * passtos)
            # RFC 3168 resets CE in the outer header, and RFC 6040 copies it.
            assert outer & CE in ((ECT0, CE) if ecn == CE else (ecn,)), (ecn, outer)


@cases(transport=UDP, ipv=VERSIONS)
def test_congestion_mark_is_carried_inwards(lab, transport, ipv):
    peer = lab.peer(transport)
    tap = lab.host.tap("ovpn0")
    rows = [(CE, NOT_ECT, None), (CE, ECT0, CE), (CE, ECT1, CE), (NOT_ECT, ECT0, ECT0)]
    rows += [(ECT0, NOT_ECT, NOT_ECT), (ECT0, CE, CE), (DSCP, ECT1, ECT1)]
    for size in (10, 1000):
        for outer, inner, _ in rows:
            peer.sock.setsockopt(*TOS_OPTION[version_of(transport)], outer)
            peer.send(peer.packet(bytes(size), ipv, 0x20 | inner))
        want = [0x20 | ecn for _, _, ecn in rows if ecn is not None]
        eq([inet.parse(tap.recv(2000)).tos for _ in want], want)
    peer.wait_drops(rx_bad_ecn=2)
