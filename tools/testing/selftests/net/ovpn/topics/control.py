# SPDX-License-Identifier: GPL-2.0
"""Control packets: register-packet, and packet in both directions."""

import os
import time
from errno import EBUSY, EINVAL, ERANGE

from lib import netlink, wire
from lib.check import eq, has, wait_eq, wait_for
from lib.family import refused
from lib.ktap import cases
from lib.lab import FAR, PROTOCOLS, TRANSPORTS, UDP

HARD_RESETS = (1, 2, 7, 8, 10)
BURST, RATE = 64, 256


@cases(transport=TRANSPORTS)
def test_both_ways_whatever_the_mtu(lab, transport):
    peer = lab.unregistered_peer(lab.device(), transport)
    peer.add()
    listener = peer.dev.listen()
    origin = (None, None) if peer.stream else (peer.endpoint, peer.target[0])
    for opcode, size in ((3, 4), (4, 1250), (5, 22), (11, 4096)):
        packet = wire.control(os.urandom(size - 1), opcode)
        peer.put(packet)
        notification = listener.expect("packet")
        has(notification, packet=packet, ifindex=peer.dev.index, peer_id=peer.id)
        has(
            notification,
            cookie=peer.cookie,
            sockaddr_remote=origin[0],
            local_ip=origin[1],
        )
        peer.do("packet", packet=packet)
        eq(peer.get(), packet)
    has(peer.dev.info()["events"], rx_control_packets=4, tx_control_packets=4)
    eq(set(peer.info()["traffic"].values()), {0})
    assert not netlink.readable(peer.kernel_sock)


@cases(transport=PROTOCOLS)
def test_device_need_not_be_up(lab, transport):
    peer = lab.peer(transport)
    listener = peer.dev.listen()
    lab.host.set_up(peer.dev.index, False)
    peer.put(wire.control())
    has(listener.expect("packet"), packet=wire.control())
    peer.do("packet", packet=wire.control())
    eq(peer.get(), wire.control())


def test_refusals(lab):
    peer = lab.peer()
    peer.dev.refuses(
        "packet",
        {"peer_id": peer.id, "packet": wire.control()},
        (EINVAL, "packet", {"packet": None}),
        (ERANGE, "packet", {"packet": wire.control(bytes(2))}),
        (ERANGE, "packet", {"packet": wire.control(bytes(4096))}),
        (EINVAL, "packet", {"packet": wire.control(opcode=wire.DATA_V1)}),
        (EINVAL, "packet", {"packet": wire.control(opcode=wire.DATA_V2)}),
        (EINVAL, "sockaddr_remote", {"sockaddr_remote": peer.endpoint}),
    )
    assert peer.idle()


def test_one_listener_until_it_closes(lab):
    peer = lab.peer()
    dev, first = peer.dev, peer.dev.listen()
    with refused(EBUSY):
        dev.listen()
    has(dev.info(), listener=first.sock.getsockname()[0])
    first.close()
    wait_eq(lambda: dev.info().get("listener"), None)
    peer.put(wire.control())
    eq(peer.kernel_sock.recv(100), wire.control())
    second = dev.listen()
    peer.put(wire.control())
    has(second.expect("packet"), peer_id=peer.id)


def test_same_port_id_in_another_namespace(lab):
    """Closing a socket with the listener's port id elsewhere must not clear it."""
    peer = lab.peer()
    port_id = peer.dev.listen().sock.getsockname()[0]
    with lab.far.socket(peer.dev.nl.sock.family, peer.dev.nl.sock.type, 16) as twin:
        twin.bind((port_id, 0))
    has(peer.dev.info(), listener=port_id)


@cases(transport=UDP)
def test_resets_and_strangers_stay_on_the_socket(lab, transport):
    peer = lab.peer(transport)
    listener, unregistered = (
        peer.dev.listen(),
        lab.unregistered_peer(peer.dev, transport),
    )
    for sender, opcode in [(peer, reset) for reset in HARD_RESETS] + [
        (unregistered, 4)
    ]:
        sender.put(wire.control(opcode=opcode))
        packet, origin = peer.kernel_sock.recvfrom(100)
        eq((packet, origin[:2]), (wire.control(opcode=opcode), sender.endpoint))
    assert not listener.pending()


@cases(transport=TRANSPORTS)
def test_without_listener(lab, transport):
    peer = lab.peer(transport)
    packet = wire.control(os.urandom(1200))
    peer.put(peer.record(b"before"), packet, peer.record(b"after"))
    peer.delivered(b"before", b"after")
    if peer.stream:
        eq(peer.kernel_sock.recv(2000), wire.prefixed(packet))
        peer.kernel_sock.sendall(wire.prefixed(packet))
    else:
        eq(peer.kernel_sock.recv(2000), packet)
        peer.kernel_sock.sendto(packet, peer.endpoint)
    eq(peer.get(), packet)
    peer.check()


@cases(transport=PROTOCOLS)
def test_sent_just_before_deletion(lab, transport):
    peer = lab.peer(transport)
    peer.do("packet", packet=wire.control())
    peer.do("del_peer")
    eq(peer.get(), wire.control())


def test_newest_peer_holds_an_endpoint(lab):
    old = lab.peer()
    listener, new = old.dev.listen(), lab.unregistered_peer(old.dev)
    new.sock = old.sock
    new.add()
    new.put(wire.control())
    has(listener.expect("packet"), peer_id=new.id)
    old.check()
    old.do("del_peer")
    new.put(wire.control())
    has(listener.expect("packet"), peer_id=new.id)


@cases(transport=PROTOCOLS)
def test_one_peer_cannot_flood_the_listener(lab, transport):
    """A UDP source can be forged, so packets over the rate must stay on the socket."""
    loud = lab.peer(transport)
    dev, quiet, listener = loud.dev, lab.peer(dev=loud.dev), loud.dev.listen()
    start, sent, on_socket = time.monotonic(), 0, 0

    def left_or_dropped():
        nonlocal on_socket
        if loud.stream:
            return dev.drops().get("rx_control_overflow", 0)
        while netlink.readable(loud.kernel_sock):
            eq(loud.kernel_sock.recv(100), wire.control())
            on_socket += 1
        return on_socket

    def over_the_rate():
        nonlocal sent
        for _ in range(2):
            if loud.stream:
                loud.put(*[wire.control()] * 60)
            else:
                loud.put_batch([wire.control()] * 60)
        sent += 120
        return left_or_dropped()

    wait_for(over_the_rate)
    wait_eq(lambda: dev.event("rx_control_packets") + left_or_dropped(), sent)
    passed = dev.event("rx_control_packets")
    assert BURST <= passed <= BURST + RATE * (time.monotonic() - start + 0.1), passed
    has(loud.info(), drops=dev.drops())
    quiet.put(wire.control())
    notified = [listener.expect("packet")["peer_id"] for _ in range(passed + 1)]
    eq(notified, [loud.id] * passed + [quiet.id])
    loud.check()


def test_control_does_not_move_a_peer(lab):
    peer = lab.peer()
    peer.dev.listen()
    lab.far.udp(FAR[4]).sendto(wire.control(), peer.target)
    eq(peer.kernel_sock.recv(100), wire.control())
    has(peer.info(), sockaddr_remote=peer.endpoint, last_rx_ms=None)
