# SPDX-License-Identifier: GPL-2.0
"""Counters agree with what was sent, and with each other."""

import socket
import struct

from lib import inet, netns, spec, traffic, wire
from lib.check import eq, has, wait_eq
from lib.ktap import cases
from lib.lab import PROTOCOLS
from lib.wire import FORMATS, Key


def exchange(peer):
    """Send known traffic both ways, and return what it must count as."""
    want = dict.fromkeys(spec.SETS["traffic"].keys() - {"unspec"}, 0)

    def count(side, way, data):
        want[f"{side}_{way}_packets"] += 1
        want[f"{side}_{way}_bytes"] += len(data)

    for version, size in ((4, 1), (6, 100), (4, 1300)):
        packet = peer.packet(bytes(size), version)
        for record in (peer.encrypt(wire.PING), peer.encrypt(packet)):
            peer.put(record)
            count("link", "rx", record)
        count("vpn", "rx", packet)
        peer.delivered(bytes(size))
    peer.put(wire.flipped(record))

    peer.dev.app_send(b"small", peer.vpn[6])
    peer.dev.app_send(bytes(10500), peer.vpn[4], segment=1000)
    peer.do("send_exit")
    for _ in range(13):
        record = peer.get()
        count("link", "tx", record)
        if (plain := peer.key.decrypt(record).plain) != wire.EXIT:
            count("vpn", "tx", plain)
    return want


@cases(transport=PROTOCOLS, form=FORMATS)
def test_exact(lab, transport, form):
    peer, notifications = lab.peer(transport, Key(form=form)), lab.host.notifications()
    dev, want = peer.dev, exchange(peer)
    wait_eq(lambda: peer.info()["traffic"], want)
    peer.wait_drops(rx_auth_failed=1)
    names = ("rx_packets", "tx_packets", "rx_bytes", "tx_bytes")
    vpn = {name: want["vpn_" + name] for name in names}
    has(peer.info(), **vpn)
    link_stats = struct.unpack_from(
        "4Q", lab.host.link(dev.name)[1][netns.IFLA_STATS64]
    )
    eq(dict(zip(names, link_stats)), vpn)

    peer.install(Key(key_id=1))
    peer.do("del_peer")
    has(notifications.expect("del_peer"), traffic=want, drops={"rx_auth_failed": 1})
    has(dev.info(), traffic=want, drops={"rx_auth_failed": 1})


def test_device_sums_its_peers(lab):
    dev = lab.device()
    wants = [exchange(lab.peer(transport, dev=dev)) for transport in PROTOCOLS]
    total = {name: sum(want[name] for want in wants) for name in wants[0]}
    wait_eq(lambda: dev.info()["traffic"], total)
    eq([peer["traffic"] for peer in dev.peers()], wants)


def test_ethtool(lab):
    peer = lab.peer()
    want = exchange(peer)
    peer.dev.app_send(b"to nobody", "10.8.9.9")
    peer.dev.wait_drops(rx_auth_failed=1, tx_no_peer=1)
    wait_eq(lambda: peer.dev.info()["traffic"], want)
    info = peer.dev.info()
    named = {
        prefix + name: info[group].get(name, 0)
        for group, prefix in (("traffic", ""), ("drops", "drop_"), ("events", ""))
        for name in spec.SETS[group].keys() - {"unspec"}
    }
    eq(lab.host.ethtool_stats(peer.dev.name), named)


@cases(transport=PROTOCOLS)
def test_match_a_capture_beside_a_mirror(lab, transport):
    """A capture and a tc mirror each share the packets that we transmit."""
    near, far, *_ = lab.tunnel(transport)
    lab.host.add_veth("mirror", lab.namespace())
    script = """
        qdisc add dev ovpn0 clsact
        filter add dev ovpn0 egress matchall action mirred egress mirror dev mirror
        filter add dev ovpn0 ingress matchall action mirred egress mirror dev mirror
    """
    lab.host.run("tc", "-batch", "-", stdin=script.rstrip())
    tap = lab.host.tap("ovpn0", outgoing=True)
    client, server = traffic.connect(near, far)
    mss = client.getsockopt(socket.SOL_TCP, socket.TCP_MAXSEG)
    traffic.send_and_verify(client, server, traffic.BULK // 2)
    seen = {"packets": 0, "bytes": 0}

    def uncounted():
        for data in traffic.captured(tap):
            packet = inet.parse(data)
            if packet.src == near.vpn[4]:
                size = len(packet.payload)
                segments = max(1, -(-size // mss))
                seen["packets"] += segments
                seen["bytes"] += size + segments * (len(data) - size)
        counters = near.do("get_peer", peer_id=1)["traffic"]
        unsent = [seen[unit] - counters[f"vpn_tx_{unit}"] for unit in seen]
        return [*unsent, seen["bytes"] - far.info()["traffic"]["vpn_rx_bytes"]]

    # In one probe, since TCP may yet send its last segment again.
    wait_eq(uncounted, [0, 0, 0])
    assert seen["bytes"] > traffic.BULK // 2
