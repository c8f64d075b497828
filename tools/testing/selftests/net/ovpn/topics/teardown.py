# SPDX-License-Identifier: GPL-2.0
"""Removing peers, sockets and devices under load. Best run on a debug kernel."""

import contextlib
import errno
import random
import signal
import socket
import subprocess
import time

from lib import module, netlink, netns, traffic, wire
from lib.check import eq, has, scaled, wait_eq, wait_for
from lib.device import Device
from lib.ktap import cases, long, only_if
from lib.lab import MODES, PROTOCOLS, UDP, Lab
from lib.wire import Key

WAYS = ("sigterm", "sigkill", "link", "namespace")
UDP_ENCAP, UDP_ENCAP_ESPINUDP, UDP_ENCAP_L2TPINUDP = 100, 2, 3


def hand_to_daemon(lab, *sockets):
    """Leave a child process as the only holder of these sockets."""
    daemon = subprocess.Popen(["sleep", "600"], pass_fds=[s.fileno() for s in sockets])
    lab.enter_context(daemon)
    lab.callback(daemon.kill)
    for sock in sockets:
        sock.close()
    return daemon


def end_under_load(lab, way, transport, mode):
    tunnel, notifications = lab.tunnel(transport, mode=mode), lab.host.notifications()
    near, far = tunnel.near, tunnel.far
    if way == "namespace":
        near.move(lab.namespace())
    elif way != "link":
        daemon = hand_to_daemon(lab, tunnel.near_sock, near.listen().sock)
    with traffic.load(near, far):
        if way == "link":
            near.delete()
        elif way == "namespace":
            near.ns.close()
        else:
            daemon.send_signal(getattr(signal, way.upper()))
            daemon.wait()
            wait_eq(lambda: (near.peers(), near.info().get("listener")), ([], None))
        reason = "transport_disconnect" if way.startswith("sig") else "teardown"
        has(notifications.expect("del_peer"), peer_id=1, reason=reason)
        if way.startswith("sig"):
            near.delete()
    assert not notifications.pending()
    netns.abort(tunnel.far_sock)
    lab.check_host_is_freed()


@cases(way=WAYS, transport=PROTOCOLS, mode=MODES)
def test_under_load(lab, way, transport, mode):
    end_under_load(lab, way, transport, mode)


@long
@cases(way=WAYS)
def test_under_load_repeatedly(_lab, way):
    for n in range(scaled(50, 8)):
        with Lab() as lab:
            end_under_load(lab, way, PROTOCOLS[n % 2], MODES[n // 2 % 2])


@only_if(module.LOADABLE)
@cases(transport=PROTOCOLS)
def test_unload(lab, transport):
    """A socket may pin the module, but must never call into one that has gone."""
    lab.callback(module.reload)
    tunnel = lab.tunnel(transport)
    with traffic.load(tunnel.near, tunnel.far):
        tunnel.near.delete()
        if module.unloaded():
            eq(
                tunnel.near_sock.getsockopt(socket.SOL_SOCKET, socket.SO_TYPE),
                tunnel.near_sock.type,
            )
        else:
            netns.abort(tunnel.near_sock)
            netns.abort(tunnel.far_sock)
            wait_for(module.unloaded)
    assert not lab.far.has_link("ovpn0")
    netns.abort(tunnel.far_sock)
    lab.check_host_is_freed()


@cases(encap=(0, UDP_ENCAP_L2TPINUDP), transport=("udp4",))
@cases(encap=(UDP_ENCAP_ESPINUDP,), transport=UDP)
def test_udp_encap_then_close(lab, encap, transport):
    """UDP_ENCAP lets the owner turn off the callback that reports the close."""
    peer, notifications = lab.peer(transport), lab.host.notifications()
    peer.check()
    peer.kernel_sock.setsockopt(socket.SOL_UDP, UDP_ENCAP, encap)
    peer.put(peer.record(b"to whom it may concern"))
    peer.check_tx()
    peer.kernel_sock.close()
    has(notifications.expect("del_peer"), reason="transport_disconnect")
    eq(peer.dev.peers(), [])
    lab.check_host_is_freed()


def check_one_notification_each(notifications, cookies):
    notified = [notifications.expect("del_peer")["cookie"] for _ in cookies]
    eq(sorted(notified), sorted(cookies))
    assert not notifications.pending()


def delete_if_there(peer):
    try:
        peer.do("del_peer")
    except netlink.NetlinkError as error:
        eq(error.errno, errno.ENOENT)


@cases(transport=PROTOCOLS)
def test_endings_coincide_with_expiry(lab, transport):
    """Each peer is also ended another way, at times spread around its timeout."""
    dev, notifications = lab.device(), lab.host.notifications()
    endings = (
        lambda peer: peer.kernel_sock.close(),
        delete_if_there,
        lambda peer: peer.send(wire.EXIT),
        lambda peer: netns.abort(peer.sock),
    )
    peers = []
    for _ in range(scaled(40, 16)):
        peers.append(
            lab.unregistered_peer(dev, transport, server=lab.host.udp("0.0.0.0"))
        )
        peers[-1].add()
        peers[-1].install(Key())
    due = []
    for n, peer in enumerate(peers):
        peer.do("set_peer", keepalive_interval=1, keepalive_timeout=1)
        due.append(time.monotonic() + 0.95 + 0.15 * n / len(peers))
    for n, (peer, when) in enumerate(zip(peers, due)):
        time.sleep(max(0, when - time.monotonic()))
        with contextlib.suppress(ConnectionError):
            endings[n % len(endings)](peer)
    check_one_notification_each(notifications, [peer.cookie for peer in peers])
    eq(dev.peers(), [])


def test_p2p_restart_right_after_expiry(lab):
    notifications, peers = lab.host.notifications(), {}
    for n in range(4):
        peer = lab.peer(PROTOCOLS[n % 2], dev=lab.device("p2p", f"ovpn{n}"))
        peers[peer.cookie] = peer
    for peer in peers.values():
        peer.do("set_peer", keepalive_timeout=1)
    while peers:
        peer = peers.pop(notifications.expect("del_peer")["cookie"])
        peer.kernel_sock.close()
        peer.dev.delete()
    lab.peer(dev=lab.device("p2p")).check()


def reconnect_under_load(lab, rounds):
    """Peers come and go, and links flap, while both ends keep sending."""
    rng = random.Random(4)
    near, far = lab.device(), Device(lab.far, "p2p", "ovpn0", 2)
    tunnel = lab.join(near, far, "udp4", Key())
    with traffic.load(near, far):
        for n in range(rounds):
            if n % 3 == 0:
                lab.host.set_up(near.index, False)
                near.bring_up()
            elif n % 3 == 1:
                lab.host.set_up(lab.wan, False)
                lab.set_wan_up()
            netns.abort(rng.choice((tunnel.near_sock, tunnel.far_sock)))
            with contextlib.suppress(netlink.NetlinkError):
                near.do("del_peer", peer_id=1)
            key = Key(rng.choice(wire.ALGORITHMS), 0, rng.choice(wire.FORMATS))
            tunnel = lab.join(
                near, far, rng.choice(("udp4", "tcp4", "udp6", "tcp6")), key
            )
    traffic.transfer(near, far, size=50000)


def test_reconnects_and_flaps(lab):
    reconnect_under_load(lab, scaled(12, 6))


@long
def test_reconnects_and_flaps_repeatedly(lab):
    reconnect_under_load(lab, scaled(200, 30))
