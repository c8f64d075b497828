# SPDX-License-Identifier: GPL-2.0
"""Datagrams belong to the transport socket, and local senders stay charged."""

import contextlib
import socket
import struct

from lib import inet, module, traffic, wire
from lib.check import eq, wait_eq, wait_for
from lib.device import Device
from lib.ktap import cases, only_if
from lib.lab import FAR, HOST, UDP
from lib.module import UDP_GSO
from lib.netns import libc
from lib.wire import Key

SO_MEMINFO, SK_MEMINFO_WMEM_ALLOC = 55, 2
DAEMON, USER = 1001, 1002
# In bytes. tbf segments a GSO packet that is larger than its burst.
BURSTS = (4000, 40000)


@contextlib.contextmanager
def sockets_of(uid):
    libc("setfsuid", uid)
    try:
        yield
    finally:
        libc("setfsuid", 0)


def confine(lab):
    """USER may use only the tunnel, and only DAEMON may use the uplink."""
    rules = f"""
        table inet confine {{
            chain output {{
                type filter hook output priority 0
                meta skuid {USER} oifname != "ovpn0" drop
            }}
            chain postrouting {{
                type filter hook postrouting priority 0
                oifname "wan" meta skuid {DAEMON} accept
                oifname "wan" drop
            }}
        }}
    """
    lab.host.run("nft", "-f", "-", stdin=rules)


def charge(sock):
    info = sock.getsockopt(socket.SOL_SOCKET, SO_MEMINFO, 12)
    return struct.unpack("3I", info)[SK_MEMINFO_WMEM_ALLOC]


def stall_uplink(lab, burst=4000):
    tbf = f"tbf rate 8kbit burst {burst} limit 10mb"
    lab.host.run("tc", *f"qdisc add dev wan root {tbf}".split())


def purge_uplink(lab):
    lab.host.run("tc", "qdisc", "del", "dev", "wan", "root")


def handled(dev):
    info = dev.info()
    return info["traffic"]["vpn_tx_packets"] + sum(info.get("drops", {}).values())


def send_bursts(dev, to, last=None):
    """Send 200,000 bytes, and wait until they have left the last device."""
    last = last or dev
    before = handled(last)
    for _ in range(10):
        dev.app_send(bytes(20000), to, segment=1000)
    wait_for(lambda: handled(last) >= before + 200)


@cases(transport=UDP)
def test_firewall_sees_the_transport_socket(lab, transport):
    dev = lab.device()
    assert lab.far
    with sockets_of(DAEMON):
        peer = lab.peer(transport, dev=dev)
    with sockets_of(USER):
        assert dev.app
    confine(lab)

    peer.check_tx(size=32)
    peer.check_tx(size=1000)
    dev.app_send(bytes(5000), peer.vpn[4], segment=1000)
    for _ in range(5):
        eq(peer.recv_packet().payload, bytes(1000))
    dev.inject(inet.udp("10.9.0.1", peer.vpn[4], b"forwarded"))
    eq(peer.recv_packet().payload, b"forwarded")
    peer.do("packet", packet=wire.control())
    eq(peer.get(), wire.control())


def test_firewall_passes_a_confined_tcp_sender(lab):
    assert lab.far
    near, far = lab.device(), Device(lab.far, "p2p", "ovpn0", 2)
    with sockets_of(DAEMON):
        lab.join(near, far, "udp4", Key())
    confine(lab)
    with sockets_of(USER):
        client, server = traffic.connect(near, far)
    traffic.send_and_verify(client, server, 100000)


@cases(burst=BURSTS)
def test_udp_sender_is_held_back(lab, burst):
    peer = lab.peer()
    stall_uplink(lab, burst)
    # Senders are held back only once datagrams wait.
    for _ in range(2):
        send_bursts(peer.dev, peer.vpn[4])
    assert charge(peer.dev.app) >= 200000, charge(peer.dev.app)
    purge_uplink(lab)
    wait_eq(lambda: charge(peer.dev.app), 0)


def test_tcp_sender_is_held_back(lab):
    near, far, *_ = lab.tunnel("udp4")
    client, _ = traffic.connect(near, far)
    stall_uplink(lab)
    send_bursts(near, far.vpn[4])
    before = handled(near)
    client.send(bytes(1000))
    wait_for(lambda: handled(near) > before)
    assert charge(client) >= 1000, charge(client)
    purge_uplink(lab)
    wait_eq(lambda: charge(client), 0)


def test_sender_is_held_back_through_two_devices(lab):
    outer = lab.peer(dev=lab.device("p2p")).dev
    inner = lab.device("p2p", "ovpn1")
    peer = lab.unregistered_peer(inner)
    peer.add(sockaddr_remote=("198.51.100.1", 1194))
    peer.install(Key())
    lab.host.route("198.51.100.1/32", outer.index)
    lab.host.route("203.0.113.1/32", inner.index)
    stall_uplink(lab, max(BURSTS))
    for _ in range(3):
        send_bursts(inner, "203.0.113.1", outer)
    assert charge(inner.app) >= 200000, charge(inner.app)
    purge_uplink(lab)
    wait_eq(lambda: charge(inner.app), 0)


@cases(transport=UDP, size=(1000, 1300))
def test_waiting_data_leaves_the_daemon_room_to_send(lab, transport, size):
    """The longer records are fragmented."""
    peer = lab.peer(transport)
    lab.set_wan_mtu(1280)
    peer.kernel_sock.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 10000)
    stall_uplink(lab)
    for count in range(1, 41):
        peer.dev.app_send(bytes(size), peer.vpn[4])
        wait_eq(lambda: handled(peer.dev), count)
    assert charge(peer.kernel_sock) > 20000, charge(peer.kernel_sock)
    eq(peer.dev.drops(), {})
    peer.kernel_sock.setblocking(False)
    peer.kernel_sock.sendto(wire.control(), peer.endpoint)

    purge_uplink(lab)
    wait_eq(lambda: (charge(peer.dev.app), charge(peer.kernel_sock)), (0, 0))
    peer.do("del_peer")
    eq(peer.kernel_sock.getsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF), 20000)


def test_ipsec_leaves_nothing_charged(lab):
    """ESP adds its trailer to the charge of the datagram's owner."""
    peer = lab.peer()
    flow = f"src {HOST[4]} dst {FAR[4]}"
    state = f"{flow} proto esp spi 1 aead rfc4106(gcm(aes)) 0x{'11' * 20} 128"
    for ns, way in (lab.host, "out"), (lab.far, "in"):
        commands = f"xfrm state add {state}\n"
        commands += f"xfrm policy add {flow} dir {way} tmpl proto esp\n"
        ns.run("ip", "-batch", "-", stdin=commands)
    for size in (32, 1000):
        peer.check_tx(size=size)
    wait_eq(lambda: (charge(peer.dev.app), charge(peer.kernel_sock)), (0, 0))


def test_gro_on_veth_leaves_nothing_charged(lab):
    """GRO takes the owner from a datagram that it merges, and calls no destructor."""
    peer = lab.peer()
    lab.callback(UDP_GSO.write_text, UDP_GSO.read_text())
    UDP_GSO.write_text("0")
    lab.host.run("ethtool", "-K", "wan", "tso", "off")
    lab.far.run("ethtool", "-K", "wan", "gro", "on", "rx-gro-list", "on")
    tbf = "tbf rate 50mbit burst 40000 limit 10mb"
    lab.host.run("tc", *f"qdisc add dev wan root {tbf}".split())
    send_bursts(peer.dev, peer.vpn[4])
    eq({peer.recv_packet().payload for _ in range(200)}, {bytes(1000)})
    wait_eq(lambda: (charge(peer.dev.app), charge(peer.kernel_sock)), (0, 0))


@only_if(module.LOADABLE)
def test_queued_datagrams_outlive_the_device(lab):
    lab.callback(module.reload)
    peer = lab.peer()
    stall_uplink(lab)
    send_bursts(peer.dev, peer.vpn[4])
    peer.kernel_sock.close()
    peer.dev.app.close()
    peer.dev.delete()
    assert not module.unloaded()
    purge_uplink(lab)
    wait_for(module.unloaded)
    lab.check_host_is_freed()
