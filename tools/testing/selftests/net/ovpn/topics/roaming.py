# SPDX-License-Identifier: GPL-2.0
"""Peers that change their address, and the address that we answer from."""

import socket
import time

from lib import wire
from lib.check import eq, has, wait_eq, wait_for
from lib.ktap import cases
from lib.lab import FAR, HOST, MODES, PREFIX, TRANSPORTS, UDP, VERSIONS, version_of
from lib.wire import Key

MOVE_BURST = MOVE_RATE = 16
OTHER_FAR = {4: "192.0.2.22", 6: "2001:db8::22"}
OTHER_HOST = {4: "192.0.2.11", 6: "2001:db8::11"}


def far_socket_elsewhere(lab, version):
    lab.far.address(lab.far_wan, OTHER_FAR[version] + PREFIX[version])
    return lab.far.udp(OTHER_FAR[version])


def source_of_next_record(peer):
    peer.dev.app_send(b"where from?", peer.vpn[4])
    return peer.sock.recvfrom(1000)[1][:2]


@cases(transport=UDP, mode=MODES)
def test_float(lab, transport, mode):
    version = version_of(transport)
    peer, notifications = (
        lab.peer(transport, dev=lab.device(mode)),
        lab.host.notifications(),
    )
    listener, first = peer.dev.listen(), peer.sock
    peer.check()
    moves = (lab.far.udp(FAR[version]), 10), (far_socket_elsewhere(lab, version), 1000)
    for peer.sock, size in moves:
        peer.check(size=size)
        notification = notifications.expect("float_peer")
        has(notification, ifindex=peer.dev.index, peer_id=peer.id, cookie=peer.cookie)
        has(notification, sockaddr_remote=peer.endpoint, local_ip=HOST[version])
        has(peer.info(), sockaddr_remote=peer.endpoint)
    peer.put(wire.control())
    has(listener.expect("packet"), sockaddr_remote=peer.endpoint)
    first.sendto(wire.control(), peer.target)
    eq(peer.kernel_sock.recv(100), wire.control())
    eq(peer.dev.event("floats"), 2)
    assert not notifications.pending()


def test_floats_are_rationed(lab):
    peer, start = lab.peer(), time.monotonic()
    socks = [lab.far.udp(FAR[4]) for _ in range(2)]
    sent = 0

    def over_the_rate():
        nonlocal sent
        for record in [peer.encrypt(wire.PING) for _ in range(100)]:
            socks[sent % 2].sendto(record, peer.target)
            sent += 1
        wait_eq(lambda: peer.dev.event("rx_keepalives"), sent)
        return sent > 2 * allowed()

    def allowed():
        return MOVE_BURST + MOVE_RATE * (time.monotonic() - start + 0.1)

    wait_for(over_the_rate)
    assert MOVE_BURST <= peer.dev.event("floats") <= allowed()
    time.sleep(2 / MOVE_RATE)
    peer.sock = lab.far.udp(FAR[4])
    peer.check()


def test_float_between_families(lab):
    peer, notifications = lab.peer("udp6"), lab.host.notifications()
    for version in VERSIONS:
        peer.sock = lab.far.udp(FAR[version])
        peer.target = HOST[version], peer.target[1]
        peer.check()
        has(notifications.expect("float_peer"), sockaddr_remote=peer.endpoint)


@cases(transport=UDP)
def test_forgery_or_replay_does_not_float(lab, transport):
    peer, notifications = lab.peer(transport), lab.host.notifications()
    elsewhere = far_socket_elsewhere(lab, version_of(transport))
    seen = peer.record(b"seen")
    peer.put(seen)
    peer.delivered(b"seen")
    for record in (seen, wire.flipped(peer.record(b"forged"))):
        elsewhere.sendto(record, peer.target)
    peer.wait_drops(rx_replay=1, rx_auth_failed=1)
    peer.check_tx()
    assert not notifications.pending()


def test_no_float(lab):
    peer = lab.peer(no_float=1)
    lab.far.udp(FAR[4]).sendto(peer.record(b"from elsewhere"), peer.target)
    peer.wait_drops(rx_wrong_endpoint=1)
    peer.check_tx()
    peer.check_rx()


def test_no_float_onto_another_peer(lab):
    peer, notifications = lab.peer(), lab.host.notifications()
    holder = lab.peer(dev=peer.dev)
    holder.put(peer.encrypt(wire.PING))
    wait_eq(lambda: peer.dev.event("rx_keepalives") + sum(peer.dev.drops().values()), 1)
    peer.check_tx()
    holder.check()
    assert not notifications.pending()


@cases(transport=UDP)
def test_answers_from_the_address_dialled(lab, transport):
    version = version_of(transport)
    peer = lab.peer(transport)
    lab.host.address(lab.wan, OTHER_HOST[version] + PREFIX[version])
    for host in (OTHER_HOST[version], HOST[version]):
        peer.target = host, peer.target[1]
        peer.check_rx()
        eq(source_of_next_record(peer), peer.target)
        peer.do("packet", packet=wire.control())
        eq(peer.sock.recvfrom(100)[1][:2], peer.target)
        has(peer.info(), local_ip=host)


@cases(transport=TRANSPORTS)
def test_sends_first_from_the_local_address(lab, transport):
    version, dev = version_of(transport), lab.device()
    assert lab.far
    lab.host.address(lab.wan, OTHER_HOST[version] + PREFIX[version])
    for host in (OTHER_HOST[version], HOST[version]):
        bound = lab.unregistered_peer(
            dev, transport, server=lab.host.udp(host), dialled=host
        )
        told = lab.unregistered_peer(dev, transport, dialled=host)
        for peer, local_ip in ((bound, None), (told, host)):
            peer.add(local_ip=local_ip)
            peer.install(Key())
            if peer.stream:
                has(peer.info(), local_ip=host)
                peer.check_tx()
            else:
                eq(source_of_next_record(peer), peer.target)


@cases(transport=UDP)
def test_local_address_goes_away(lab, transport):
    version = version_of(transport)
    peer = lab.peer(transport)
    lab.host.address(lab.wan, OTHER_HOST[version] + PREFIX[version])
    peer.target = OTHER_HOST[version], peer.target[1]
    peer.check()
    lab.host.address(lab.wan, OTHER_HOST[version] + PREFIX[version], delete=True)
    eq(source_of_next_record(peer)[0], HOST[version])


def test_link_local_endpoint(lab):
    peer = lab.unregistered_peer(lab.device(), "udp6")
    lab.host.address(lab.wan, "fe80::1/64")
    lab.far.address(lab.far_wan, "fe80::2/64")
    peer.sock = lab.far.socket(socket.AF_INET6, socket.SOCK_DGRAM)
    peer.sock.bind(("fe80::2", 0, 0, lab.far_wan))
    peer.target = "fe80::1", peer.target[1], 0, lab.far_wan
    peer.add(sockaddr_remote=(*peer.endpoint, lab.wan))
    peer.install(Key())
    peer.check_tx()
    peer.check()
    eq(peer.dev.event("floats"), 0)
