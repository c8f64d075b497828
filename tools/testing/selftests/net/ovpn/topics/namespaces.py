# SPDX-License-Identifier: GPL-2.0
"""Devices and sockets in different namespaces, and containers."""

import os
import socket
import sys
import traceback
from errno import EPERM
from pathlib import Path

from lib import netlink, netns, spec, traffic, wire
from lib.check import eq, has, wait_eq
from lib.device import Device
from lib.dialects import DIALECTS
from lib.family import refused
from lib.ktap import cases
from lib.lab import MODES, PROTOCOLS, Lab
from lib.wire import Key

NOBODY = 65534
PR_SET_DUMPABLE = 4
NSID = 7


def moved_peer(lab, transport):
    """A peer whose device has left the host, where its socket stays."""
    peer, inside = lab.peer(transport), lab.namespace()
    lab.host.name_namespace(inside, NSID)
    peer.dev.move(inside)
    return peer, inside


def in_child(function, meanwhile=lambda: None):
    sys.stdout.flush()
    pid = os.fork()
    if not pid:
        status = 1
        try:
            function()
            status = 0
        except Exception:
            print("#", traceback.format_exc().replace("\n", "\n# "))
        finally:
            sys.stdout.flush()
            os._exit(status)
    meanwhile()
    eq(os.waitpid(pid, 0)[1], 0)


def become_nobody():
    os.setgroups([])
    os.setgid(NOBODY)
    os.setuid(NOBODY)


def enter_container():
    become_nobody()
    netns.libc("prctl", PR_SET_DUMPABLE, 1, 0, 0, 0)
    netns.libc("unshare", netns.CLONE_NEWUSER | netns.CLONE_NEWNET)
    Path("/proc/self/setgroups").write_bytes(b"deny")
    for name in ("uid_map", "gid_map"):
        Path("/proc/self", name).write_bytes(b"0 %d 1" % NOBODY)


@cases(transport=PROTOCOLS)
def test_daemon_follows_a_moved_device(lab, transport):
    daemon, notifications = lab.host.family(), lab.host.notifications()
    peer, inside = moved_peer(lab, transport)
    inner_notices = inside.notifications()
    where = {"ifindex": peer.dev.index, "netnsid": NSID}
    peer.check(size=1000)
    has(daemon.do("get_device", **where), name="ovpn0", peers=1)
    eq([dev["name"] for dev in daemon.dump("get_device", netnsid=NSID)], ["ovpn0"])
    eq(daemon.dump("get_device"), [])
    eq([each["peer_id"] for each in daemon.dump("get_peer", **where)], [peer.id])

    peer.key = Key(key_id=1)
    key = {"peer_id": peer.id, "key_slot": "primary"} | peer.key.attrs()
    daemon.do("new_key", **where, new_key=key)
    peer.check(6)
    daemon.do("register_packet", **where)
    peer.put(wire.control())
    has(daemon.expect("packet"), **where)

    second = lab.unregistered_peer(peer.dev, transport)
    daemon.do("new_peer", **where, new_peer=second.attrs())
    daemon.do("del_peer", **where, del_peer={"peer_id": second.id})
    has(notifications.expect("del_peer"), peer_id=second.id, **where)
    assert not inner_notices.pending()


def test_listener_survives_a_move(lab):
    peer, inside = lab.peer(), lab.namespace()
    listener = peer.dev.listen()
    peer.dev.move(inside)
    peer.put(wire.control())
    notification = listener.expect("packet")
    has(
        listener.do(
            "get_device",
            ifindex=notification["ifindex"],
            netnsid=notification["netnsid"],
        ),
        peers=1,
    )
    listener.close()
    wait_eq(lambda: peer.dev.info().get("listener"), None)


@cases(transport=PROTOCOLS)
def test_device_namespace_goes_first(lab, transport):
    notifications = lab.host.notifications()
    peer, inside = moved_peer(lab, transport)
    peer.check(size=1000)
    inside.close()
    has(notifications.expect("del_peer"), peer_id=peer.id, reason="teardown")
    netns.abort(peer.sock)
    lab.check_host_is_freed()


@cases(transport=PROTOCOLS)
def test_socket_namespace_goes_first(lab, transport):
    peer, _ = moved_peer(lab, transport)
    peer.check(size=1000)
    lab.check_host_is_freed()
    eq(peer.dev.peers(), [])
    peer.dev.app_send(b"too late", peer.vpn[4])
    peer.dev.wait_drops(tx_no_peer=1)


def test_mark_does_not_leave_its_namespace(lab):
    peer, _ = moved_peer(lab, "udp4")
    lab.host.route("0.0.0.0/0", 1, table=100)
    lab.host.rule(4, 100, mark=7)
    peer.dev.app.setsockopt(socket.SOL_SOCKET, socket.SO_MARK, 7)
    peer.check_tx()


@cases(transport=PROTOCOLS)
def test_unprivileged_container(_lab, transport):
    def run_tunnel():
        enter_container()
        with Lab() as lab:
            notifications = lab.host.notifications()
            tunnel = lab.tunnel(transport)
            tunnel.near.move(lab.namespace())
            tunnel.new_key(Key("chacha20", 1, "epoch"))
            traffic.transfer(tunnel.near, tunnel.far, size=100000)
            tunnel.near.ns.close()
            has(notifications.expect("del_peer"), reason="teardown")

    in_child(run_tunnel)


def test_container_has_no_power_over_the_host(lab):
    peer = lab.peer()
    unregistered, before = lab.unregistered_peer(peer.dev, "udp6"), peer.dev.state()

    def try_to():
        enter_container()
        own = netns.Netns()
        dev = Device(own, "mp", "ovpn0", 1)
        dev.refuses("new_peer", unregistered.attrs(), (EPERM, "socket", {}))
        own.name_namespace(lab.host, NSID)
        where = {"ifindex": peer.dev.index, "netnsid": NSID}
        with refused(EPERM, "netnsid"):
            dev.nl.do("del_peer", **where, del_peer={"peer_id": peer.id})
        with refused(EPERM, "netnsid"):
            dev.nl.dump("get_peer", **where)
        with refused(EPERM, "netnsid"):
            dev.nl.dump("get_device", netnsid=NSID)

    in_child(try_to)
    eq(peer.dev.state(), before)


@cases(family=DIALECTS, transport=PROTOCOLS, mode=MODES)
def test_container_cannot_use_what_it_was_handed(lab, family, transport, mode):
    """It inherits the host's sockets, and then a device that has a host's peer."""
    at_host = DIALECTS[family].open(lab.host)
    peer = at_host.add(
        lab.unregistered_peer(lab.device(mode, kind=at_host.kind), transport)
    )
    unregistered = lab.unregistered_peer(
        peer.dev, transport, server=lab.host.udp("0.0.0.0")
    )
    to_child, to_parent = map(lab.enter_context, socket.socketpair())
    orders = (
        at_host.get_peer(peer.id),
        at_host.set_timers(peer.id, 1, 1),
        at_host.new_key(peer.id, Key()),
        at_host.swap_keys(peer.id),
        at_host.del_key(peer.id, 0),
        at_host.del_peer(peer.id),
    )

    def try_to():
        enter_container()
        own = netns.Netns()
        nl = DIALECTS[family].open(own)
        with refused(EPERM, "socket"):
            nl.ask(
                Device(own, "mp", "own", 1, nl.kind).index, nl.new_peer(unregistered)
            )
        for order in orders:
            try:
                at_host.ask(peer.dev.index, order)
            except netlink.NetlinkError as error:
                eq(error.errno, EPERM)
            else:
                raise AssertionError(f"the host's device took {order}")

        socket.send_fds(to_parent, [b"here"], [own.fd])
        to_parent.recv(1)
        for order in orders:
            with refused(EPERM, "peer_id"):
                nl.ask(own.index(peer.dev.name), order)
        eq(nl.list_peers(own.index(peer.dev.name)), [])
        if mode == "p2p":
            unregistered.kernel_sock = own.udp("0.0.0.0")
            with refused(EPERM, "replace"):
                nl.ask(own.index(peer.dev.name), nl.new_peer(unregistered))

    def hand_over_the_device():
        to_parent.close()
        for fd in socket.recv_fds(to_child, 4, 1)[1]:
            lab.host.set_link(peer.dev.index, netlink.u32(netns.IFLA_NET_NS_FD, fd))
            os.close(fd)
            to_child.send(b"!")

    in_child(try_to, hand_over_the_device)


@cases(family=tuple(DIALECTS))
def test_notifications_need_privilege(lab, family):
    nl = DIALECTS[family].open(lab.host)

    def try_to():
        become_nobody()
        try:
            nl.subscribe()
        except PermissionError:
            return
        raise AssertionError("subscribing needs no privilege")

    in_child(try_to)


def test_every_command_needs_privilege(lab):
    dev = lab.device()

    def try_each():
        become_nobody()
        for name, op in spec.OPS.items():
            for form in op.keys() & {"do", "dump"}:
                try:
                    getattr(dev.nl, form)(
                        name, ifindex=None if form == "dump" else dev.index
                    )
                except netlink.NetlinkError as error:
                    eq((name, error.errno), (name, EPERM))
                else:
                    raise AssertionError(f"{name} needs no privilege")

    in_child(try_each)
