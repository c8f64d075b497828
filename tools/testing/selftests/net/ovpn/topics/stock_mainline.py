# SPDX-License-Identifier: GPL-2.0
"""What is particular to family and link kind "ovpn", those of OpenVPN 2.7."""

import socket
from errno import EADDRINUSE, EADDRNOTAVAIL, EINVAL, ENOENT, ENOTSOCK, ERANGE

from lib import inet, netlink, netns
from lib.check import eq, has, wait_eq
from lib.dialects import Mainline, Message, u16, u32
from lib.ktap import cases
from lib.lab import FAR, HOST, MODES, PROTOCOLS, TRANSPORTS, UDP, version_of
from lib.wire import Key

from topics.namespaces import NSID
from topics.stock import REKEY_PACKET_ID, check_refusals, stock_peer

IFF_MULTICAST = 0x1000
KEY_SWAP_NTF, PEER_FLOAT_NTF = 9, 11
COUNTERS = [
    f"{side}_{way}_{unit}"
    for side in ("vpn", "link")
    for unit in ("bytes", "packets")
    for way in ("rx", "tx")
]


def reported_remote(host, port):
    return Mainline.remote(host, port) | ({4: u32(0)} if ":" in host else {})


@cases(mode=MODES)
def test_link(lab, mode):
    nl, dev = Mainline.open(lab.host), lab.device(mode, kind="ovpn")

    def flag(bit):
        return bool(netns.IFINFO.unpack(lab.host.link(dev.name)[0])[3] & bit)

    info = netlink.table(lab.host.link(dev.name)[1][netns.IFLA_LINKINFO])
    eq(info[netns.IFLA_INFO_KIND], b"ovpn\0")
    has(dev.info(), mtu=1416, mode=mode)
    assert not flag(IFF_MULTICAST)
    eq(flag(netns.IFF_LOWER_UP), mode == "mp")
    peer = nl.add(lab.unregistered_peer(dev))
    assert flag(netns.IFF_LOWER_UP)
    nl.ask(dev.index, nl.del_peer(peer.id))
    eq(flag(netns.IFF_LOWER_UP), mode == "mp")


@cases(transport=TRANSPORTS, mode=("mp",))
@cases(transport=("udp4",), mode=("p2p",))
def test_get_peer(lab, transport, mode):
    nl, peer = stock_peer(lab, "mainline", transport, mode)
    index, version = peer.dev.index, version_of(transport)
    nl.ask(index, nl.set_timers(peer.id, 100, 200))
    peer.check_rx(size=72)
    peer.check(size=22)
    wait_eq(lambda: peer.info()["traffic"]["link_tx_packets"], 1)
    traffic = peer.info()["traffic"]

    want = {12: peer.target[1].to_bytes(2), 13: u32(100), 14: u32(200)}
    want |= {16 + n: u32(traffic[name]) for n, name in enumerate(COUNTERS)}
    want[24] = u32(peer.id)
    if mode == "mp":
        want |= {8: inet.packed(peer.vpn[4]), 9: inet.packed(peer.vpn[6])}
    if not peer.stream:
        want |= reported_remote(*peer.endpoint)
        want[10 if version == 4 else 11] = inet.packed(HOST[version])
    eq(nl.ask(index, nl.get_peer(peer.id)), [nl.get_peer(peer.id).changed(want)])
    eq(nl.list_peers(index), [nl.get_peer(peer.id).changed(want)])


def test_socket_in_another_namespace(lab):
    _, peer = stock_peer(lab, "mainline")
    peer.dev.move(lab.namespace())
    peer.dev.ns.name_namespace(lab.host, NSID + 1)
    (reply,) = Mainline.open(peer.dev.ns).list_peers(peer.dev.index)
    eq(reply.members[7], u32(NSID + 1))


def test_get_key(lab):
    nl, peer = stock_peer(lab, "mainline")
    request = nl.get_key(peer.id, 1)
    check_refusals(nl, peer.dev, (ENOENT, request))
    nl.ask(peer.dev.index, nl.new_key(peer.id, Key("chacha20", 5), slot=1))
    eq(nl.ask(peer.dev.index, request), [request.changed({3: u32(5), 4: u32(2)})])


def test_set_peer(lab):
    nl, peer = stock_peer(lab, "mainline")
    peer.sock, peer.vpn[4] = lab.far.udp(FAR[4]), "10.8.9.9"
    change = nl.remote(*peer.endpoint) | {8: inet.packed(peer.vpn[4]), 24: u32(77)}
    nl.ask(peer.dev.index, nl.set_peer(peer.id, change))
    peer.dev.app_send(b"moved", peer.vpn[4])
    eq(peer.recv().peer_id, 77)
    peer.check(6)


def test_refusals(lab):
    nl, peer = stock_peer(lab, "mainline", "tcp4")
    new = nl.new_peer(lab.unregistered_peer(peer.dev))
    unix = lab.host.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
    ipv6 = inet.packed(FAR[6])
    check_refusals(
        nl,
        peer.dev,
        *(
            (ENOTSOCK, new.changed({2: None, 5: None, 6: u32(sock.fileno())}))
            for sock in (peer.kernel_sock, lab.host.tcp(4), unix)
        ),
        (EINVAL, new.changed({6: u32(lab.connection(4, HOST[4])[0].fileno())})),
        *(
            (EINVAL, new.changed(change))
            for change in (
                {3: ipv6},
                {2: None},
                {5: None},
                {2: None, 5: None},
                {11: ipv6},
                {4: u32(1)},
                {13: u32(1)},
                {8: None, 9: None},
                {12: u16(1)},
                {25: u16(1400)},
            )
        ),
        (ERANGE, new.changed({1: u32(1 << 24)})),
        (ERANGE, nl.set_timers(peer.id, 1, 86401)),
        (EADDRINUSE, new.changed({8: inet.packed(peer.vpn[4])})),
        (EADDRNOTAVAIL, new.changed({8: inet.packed("224.0.0.1")})),
        (EINVAL, nl.set_peer(peer.id, nl.remote(FAR[4], 1))),
        (EINVAL, nl.set_peer(peer.id, {6: new.members[6]})),
        (EINVAL, nl.get_peer(peer.id).changed({13: u32(1)})),
        (EINVAL, nl.get_key(peer.id, 0).changed({3: u32(0)})),
    )
    p2p = lab.device("p2p", "ovpn1", "ovpn")
    check_refusals(nl, p2p, (EINVAL, new))


@cases(transport=UDP)
def test_float_notice(lab, transport):
    nl, peer = stock_peer(lab, "mainline", transport)
    peer.sock = lab.far.udp(FAR[version_of(transport)])
    peer.check()
    members = {1: u32(peer.id)} | reported_remote(*peer.endpoint)
    nl.expect_notification(peer.dev, Message(PEER_FLOAT_NTF, nl.PEER, members))


@cases(transport=PROTOCOLS)
def test_worn_key_asks_for_a_swap(lab, transport):
    nl, peer = stock_peer(lab, "mainline", transport)
    peer.key = Key(key_id=3)
    nl.ask(peer.dev.index, nl.new_key(peer.id, peer.key))
    peer.key.packet_id = REKEY_PACKET_ID
    peer.check_rx()
    nl.expect_notification(
        peer.dev, Message(KEY_SWAP_NTF, nl.KEYCONF, {1: u32(peer.id), 3: u16(3)})
    )
    peer.check()
