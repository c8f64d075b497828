# SPDX-License-Identifier: GPL-2.0
"""Choosing a peer, checking its source, and routing the outer packet."""

import socket

from lib import inet, netns, traffic, wire
from lib.check import eq, has, wait_for
from lib.ktap import cases
from lib.lab import ANY, FAR, HOST, MODES, PREFIX, PROTOCOLS, UDP, VERSIONS, version_of
from lib.wire import Key

SUBNET = {4: "172.16.0.0/24", 6: "fd16::/64"}
BEHIND = {4: "172.16.0.5", 6: "fd16::5"}
WHOLE = {4: "/32", 6: "/128"}
TABLE = 100


def two_peers(lab):
    dev = lab.device()
    return lab.peer(dev=dev), lab.peer("tcp4", dev=dev)


def send_from(peer, source, payload):
    assert peer.dev.app
    peer.send(inet.udp(source, peer.dev.vpn[6 if ":" in source else 4], payload))


def check_source_owner(owner, other, version):
    refused = other.info().get("drops", {}).get("rx_bad_source", 0)
    for size in (10, 1000):
        send_from(other, BEHIND[version], b"spoofed".ljust(size))
        other.check_rx()
        send_from(owner, BEHIND[version], bytes(size))
        owner.delivered(bytes(size))
    has(other.info()["drops"], rx_bad_source=refused + 2)


def check_subnet_owner(owner, other, version):
    owner.check_tx(to=BEHIND[version])
    check_source_owner(owner, other, version)


@cases(ipv=VERSIONS)
def test_by_vpn_address(lab, ipv):
    one, two = two_peers(lab)
    one.dev.app_send(b"to nobody", {4: "10.8.9.9", 6: "fd08::999"}[ipv])
    send_from(one, two.vpn[ipv], b"as another peer")
    send_from(one, BEHIND[ipv], b"as nobody")
    for peer in (one, two):
        peer.check(ipv)
    one.dev.wait_drops(tx_no_peer=1, rx_bad_source=2)
    has(one.info(), drops={"rx_bad_source": 2})


def test_link_local_sources_are_counted_apart(lab):
    """Healthy hosts use them, so they must not look like a missing route."""
    link_scoped = [
        "0.0.0.0",
        "169.254.0.1",
        "169.254.255.9",
        "::",
        "fe80::1",
        "febf::1",
    ]
    others = ["0.0.0.1", "169.253.0.1", "169.255.0.1", "fe7f::1", "fec0::1"]
    others.append("::ffff:169.254.0.1")
    peer = lab.peer()
    for source in link_scoped + others:
        send_from(peer, source, b"not delivered")
    peer.check()
    peer.wait_drops(rx_link_local=len(link_scoped), rx_bad_source=len(others))


@cases(ipv=VERSIONS)
def test_routed_link_local_source_is_delivered(lab, ipv):
    peer = lab.peer()
    source = {4: "169.254.7.7", 6: "fe80::7"}[ipv]
    lab.host.route(source + WHOLE[ipv], peer.dev.index, peer.vpn[ipv])
    send_from(peer, source, b"routed")
    peer.delivered(b"routed")


@cases(ipv=VERSIONS)
def test_p2p_carries_everything(lab, ipv):
    peer = lab.peer(dev=lab.device("p2p"))
    send_from(peer, BEHIND[ipv], b"from anywhere")
    peer.delivered(b"from anywhere")
    lab.host.route(SUBNET[ipv], peer.dev.index)
    peer.check_tx(to=BEHIND[ipv])


@cases(ipv=(4,), hop=("ipv4", "ipv6"))
@cases(ipv=(6,), hop=("ipv6",))
def test_routes_take_effect_at_once(lab, ipv, hop):
    one, two = two_peers(lab)
    dev = one.dev
    for owner, other in ((one, two), (two, one)):
        via = owner.vpn[int(hop[-1])]
        lab.host.route(SUBNET[ipv], dev.index, via)
        check_subnet_owner(owner, other, ipv)
        unrouted = inet.udp(dev.vpn[ipv], BEHIND[ipv], b"no route attached")
        dev.inject(unrouted)
        eq(owner.recv().plain, unrouted)
    lab.host.route(SUBNET[ipv], dev.index, via, delete=True)
    send_from(two, BEHIND[ipv], b"no longer routed")
    two.check_rx()
    lab.host.route(SUBNET[ipv], dev.index)
    dev.app_send(b"no next hop", BEHIND[ipv])
    dev.wait_drops(rx_bad_source=5, tx_no_peer=1)


@cases(ipv=VERSIONS, rule=("src", "dst"))
def test_subnet_only_in_another_table(lab, ipv, rule):
    owner, other = two_peers(lab)
    dev = owner.dev
    lab.host.route(SUBNET[ipv], dev.index, owner.vpn[ipv], TABLE)
    lab.host.rule(ipv, TABLE, **{rule: dev.vpn[ipv] if rule == "src" else BEHIND[ipv]})
    lab.host.udp(dev.vpn[ipv]).sendto(b"by policy", (BEHIND[ipv], inet.PORT))
    eq(owner.recv_packet().payload, b"by policy")
    check_source_owner(owner, other, ipv)


@cases(ipv=VERSIONS)
def test_mark_chooses_the_peer(lab, ipv):
    plain, marked = two_peers(lab)
    dev = plain.dev
    lab.host.route(SUBNET[ipv], dev.index, plain.vpn[ipv])
    lab.host.route(SUBNET[ipv], dev.index, marked.vpn[ipv], TABLE)
    lab.host.rule(ipv, TABLE, mark=7)
    for peer, mark in ((marked, 7), (plain, 0)):
        dev.app.setsockopt(socket.SOL_SOCKET, socket.SO_MARK, mark)
        peer.check_tx(to=BEHIND[ipv])


@cases(ipv=VERSIONS)
def test_subnet_only_behind_a_mark(lab, ipv):
    owner, other = two_peers(lab)
    lab.host.route(SUBNET[ipv], owner.dev.index, owner.vpn[ipv], TABLE)
    lab.host.rule(ipv, TABLE, mark=7)
    check_source_owner(owner, other, ipv)


def test_wide_route_does_not_cover_other_peers(lab):
    gateway, other = two_peers(lab)
    for version in VERSIONS:
        lab.host.route(ANY[version] + "/0", gateway.dev.index, gateway.vpn[version])
        send_from(gateway, other.vpn[version], b"as another peer")
    send_from(other, f"::ffff:{other.vpn[4]}", b"IPv4 in IPv6 clothes")
    for peer in (gateway, other):
        peer.check()
    gateway.dev.wait_drops(rx_bad_source=3)


@cases(ipv=VERSIONS)
def test_multipath_route_has_two_owners(lab, ipv):
    peers = two_peers(lab)
    hops = " ".join(f"nexthop via {peer.vpn[ipv]} dev ovpn0" for peer in peers)
    lab.host.run("ip", "route", "add", SUBNET[ipv], *hops.split())
    other = lab.peer(dev=peers[0].dev)
    for owner in peers:
        check_source_owner(owner, other, ipv)


@cases(ipv=VERSIONS)
def test_asymmetric_route(lab, ipv):
    """Replies prefer another device; the tunnel's route still names the owner."""
    owner, other = two_peers(lab)
    lab.host.route(SUBNET[ipv], lab.wan, FAR[ipv], metric=1)
    lab.host.route(SUBNET[ipv], owner.dev.index, owner.vpn[ipv], metric=2)
    check_source_owner(owner, other, ipv)


@cases(ipv=VERSIONS)
def test_device_in_a_vrf(lab, ipv):
    owner, other = two_peers(lab)
    dev = owner.dev
    lab.host.add_vrf("red", TABLE, dev.index)
    dev.bring_up()
    dev.app.setsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, b"red")
    lab.host.route(SUBNET[ipv], dev.index, owner.vpn[ipv], TABLE)
    owner.check(ipv)
    check_subnet_owner(owner, other, ipv)


@cases(transport=UDP, mode=MODES)
def test_loop_is_dropped(lab, transport, mode):
    version = version_of(transport)
    peer = lab.peer(transport, dev=lab.device(mode))
    peer.check()
    loop = FAR[version] + WHOLE[version], peer.dev.index, peer.vpn[version]
    lab.host.route(*loop)
    for size in (10, 1000):
        peer.dev.app_send(bytes(size), peer.vpn[4])
    peer.wait_drops(tx_loop=2)
    lab.host.route(*loop, delete=True)
    peer.check()


def test_loop_through_two_devices_ends(lab):
    devices = [lab.device("p2p", f"ovpn{n}") for n in range(2)]
    for n, dev in enumerate(devices):
        peer = lab.unregistered_peer(dev)
        peer.add(sockaddr_remote=(f"198.51.100.{n}", 1194))
        peer.install(Key())
        lab.host.route(f"198.51.100.{1 - n}/32", dev.index)
    devices[0].inject(inet.udp("10.8.0.1", "10.8.0.2", b"round and round"))
    wait_for(lambda: any(dev.drops() for dev in devices))
    eq({name for dev in devices for name in dev.drops()}, {"tx_loop"})


def test_tcp_loop_is_dropped(lab):
    peer = lab.peer("tcp4", dev=lab.device("p2p"))
    lab.host.route(FAR[4] + WHOLE[4], peer.dev.index)
    peer.dev.app_send(b"into the loop", peer.vpn[4])
    wait_for(peer.dev.drops)
    eq(set(peer.dev.drops()), {"tx_loop"})


@cases(transport=UDP)
def test_no_route_to_endpoint(lab, transport):
    peer = lab.peer(transport)
    peer.check()
    lab.host.set_up(lab.wan, False)
    peer.dev.app_send(bytes(3000), peer.vpn[4], segment=1000)
    peer.wait_drops(tx_no_route=3)
    lab.set_wan_up()
    peer.check()


@cases(transport=UDP, wish=("mark", "device", "vrf"))
def test_socket_chooses_the_uplink(lab, transport, wish):
    version, dev = version_of(transport), lab.device()
    second, _ = lab.host.add_veth("wan2", lab.far)
    server = lab.host.socket(netns.FAMILY[version], socket.SOCK_DGRAM)
    if wish == "vrf":
        lab.host.add_vrf("red", TABLE, second)
    lab.host.address(
        second, {4: "198.51.100.1", 6: "2001:db8:2::1"}[version] + PREFIX[version]
    )
    if wish == "device":
        lab.host.route(ANY[version] + "/0", second)
    else:
        lab.host.route(ANY[version] + "/0", second, table=TABLE)
    if wish == "mark":
        lab.host.rule(version, TABLE, mark=7)
        server.setsockopt(socket.SOL_SOCKET, socket.SO_MARK, 7)
    else:
        name = b"red" if wish == "vrf" else b"wan2"
        server.setsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, name)
    server.bind((ANY[version], 0))

    taps = [lab.far.tap(name) for name in ("wan", "wan2")]
    peer = lab.unregistered_peer(dev, transport, server=server)
    peer.add()
    peer.install(Key())
    peer.check_tx(size=10)
    peer.check_tx(size=1000)
    peer.do("packet", packet=wire.control())
    eq(peer.get(), wire.control())
    to_peer = [
        [p for p in traffic.captured(t) if inet.parse(p).dst == FAR[version]]
        for t in taps
    ]
    eq(list(map(len, to_peer)), [0, 3])

    lab.far.route(ANY[version] + "/0", lab.far.index("wan2"))
    peer.target = inet.parse(to_peer[1][0]).src, peer.target[1]
    assert peer.target[0] != HOST[version]
    peer.check()


@cases(option=(0, 1), forwarding=(0, 1))
def test_client_to_client(lab, option, forwarding):
    one, two = two_peers(lab)
    dev = one.dev
    dev.do("set_device", client_to_client=option)
    lab.host.sysctl("ipv4/ip_forward", forwarding)
    lab.host.route(SUBNET[4], dev.index, two.vpn[4])
    paths = [(one, two, two.vpn[4]), (two, one, one.vpn[4]), (one, two, BEHIND[4])]
    if option:
        paths.append((one, two, two.vpn[6]))
    for sender, receiver, to in paths:
        for size in (10, 1000):
            sender.send(inet.udp(sender.vpn[6 if ":" in to else 4], to, bytes(size)))
            if option or forwarding:
                packet = receiver.recv_packet()
                eq((packet.dst, packet.payload), (to, bytes(size)))
                eq(packet.ttl, 64 if option else 63)
        # Neither a leaked packet nor an ICMP redirect comes before these.
        sender.check()
        receiver.check()
    eq(dev.event("client_to_client"), 2 * len(paths) * option)


@cases(transport=PROTOCOLS)
def test_client_to_client_checks_the_source(lab, transport):
    peer = lab.peer(transport)
    other = lab.peer(dev=peer.dev)
    peer.dev.do("set_device", client_to_client=1)
    peer.send(inet.udp(peer.dev.vpn[4], other.vpn[4], b"as the server"))
    peer.wait_drops(rx_bad_source=1)
    other.check()
