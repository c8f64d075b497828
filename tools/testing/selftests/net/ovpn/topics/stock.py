# SPDX-License-Identifier: GPL-2.0
"""What the families of OpenVPN 2.6 and 2.7 have in common."""

import socket
import time
from errno import EEXIST, EINVAL, ENODEV, ENOENT, ENOTSOCK

from lib import dialects, netlink, wire
from lib.check import eq, has
from lib.dialects import DIALECTS, STOCK, u32
from lib.family import refused
from lib.ktap import cases
from lib.lab import MODES, PROTOCOLS, TRANSPORTS
from lib.mock import read_exactly
from lib.wire import Key

REKEY_PACKET_ID = 7 << 29


def stock_peer(lab, family, transport="udp4", mode="mp"):
    """Like stock OpenVPN, one socket both asks and listens."""
    nl = DIALECTS[family].open(lab.host, subscribe=True)
    return nl, nl.add(lab.unregistered_peer(lab.device(mode, kind=nl.kind), transport))


def check_refusals(nl, dev, *rows):
    """Each row is an errno and a message, which must leave the device as it was."""
    before = dev.state()
    for code, message in rows:
        try:
            with refused(code):
                nl.ask(dev.index, message)
        except AssertionError as fault:
            raise AssertionError(f"{message}: {fault}") from None
    eq(dev.state(), before)


@cases(family=STOCK, transport=TRANSPORTS, mode=MODES)
def test_life_of_a_peer(lab, family, transport, mode):
    nl, peer = stock_peer(lab, family, transport, mode)
    index = peer.dev.index
    has(peer.info(), family=nl.name)
    peer.check(4)

    peer.key = Key("chacha20", 1)
    nl.ask(index, nl.new_key(peer.id, peer.key, slot=1))
    peer.check_rx()
    nl.ask(index, nl.swap_keys(peer.id))
    nl.ask(index, nl.del_key(peer.id, 1))
    eq(list(peer.keys()), ["primary"])
    peer.check(6, 1000)

    nl.ask(index, nl.del_peer(peer.id))
    nl.expect_notification(peer.dev, nl.removal(peer.id, dialects.USERSPACE))
    eq(peer.dev.peers(), [])


@cases(family=STOCK)
def test_what_stock_relies_on(lab, family):
    nl, peer = stock_peer(lab, family, mode="p2p")
    for message in (
        nl.set_timers(peer.id, 0, 0),
        nl.del_key(peer.id, 1),
        nl.swap_keys(peer.id),
        nl.swap_keys(peer.id),
        nl.new_key(peer.id, peer.key),
    ):
        nl.ask(peer.dev.index, message)
    peer.check()

    # A notification after the ack would make a client forget the new peer.
    successor = lab.unregistered_peer(peer.dev, peer_id=peer.id)
    nl.ask(peer.dev.index, nl.new_peer(successor))
    eq(len(nl.unasked), 1)
    nl.expect_notification(peer.dev, nl.removal(peer.id, dialects.TEARDOWN))


@cases(family=STOCK)
def test_refusals(lab, family):
    nl, peer = stock_peer(lab, family)
    twin, other = (
        lab.unregistered_peer(peer.dev, peer_id=peer.id),
        lab.unregistered_peer(peer.dev),
    )
    key = nl.new_key(peer.id, Key())
    none = bytes(len(key.members[4]))
    socket_attr = 3 if family == "v2" else 6
    check_refusals(
        nl,
        peer.dev,
        (EEXIST, nl.new_peer(twin)),
        (ENOTSOCK, nl.new_peer(other).changed({socket_attr: u32(lab.host.fd)})),
        (EINVAL, nl.new_peer(other).changed({socket_attr: None})),
        (ENOENT, nl.get_peer(99)),
        (ENOENT, nl.set_timers(99, 1, 2)),
        (ENOENT, nl.del_peer(99)),
        (ENOENT, nl.new_key(99, Key())),
        (ENOENT, nl.swap_keys(99)),
        (ENOENT, nl.del_key(99, 0)),
        (EINVAL, key.changed({4: none})),
        (EINVAL, key.changed({5: {1: bytes(32)}})),
        (EINVAL, key.changed({6: {1: bytes(31), 2: bytes(8)}})),
        *((EINVAL, key.changed({kind: None})) for kind in key.members),
    )
    other_kind = "ovpn" if family == "v2" else "ovpn-dco"
    foreign = lab.host.add_link("other", other_kind)
    for code, ifindex in ((ENODEV, 9999), (EINVAL, lab.wan), (EINVAL, foreign)):
        with refused(code, "ifindex"):
            nl.ask(ifindex, nl.get_peer(peer.id))


@cases(family=STOCK, transport=PROTOCOLS)
def test_endings(lab, family, transport):
    """OpenVPN 2.6 and 2.7 know no exit reason, so an exit is an expiry to them."""
    nl, peer = stock_peer(lab, family, transport)
    dev, ours = peer.dev, lab.host.notifications()
    peer.send(wire.EXIT)
    nl.expect_notification(dev, nl.removal(peer.id, dialects.EXPIRED))

    peer = nl.add(lab.unregistered_peer(dev, transport))
    nl.ask(dev.index, nl.set_timers(peer.id, 1, 1))
    nl.expect_notification(dev, nl.removal(peer.id, dialects.EXPIRED))

    peer = nl.add(lab.unregistered_peer(dev, transport))
    peer.kernel_sock.close()
    nl.expect_notification(dev, nl.removal(peer.id, dialects.TRANSPORT_DISCONNECT))
    assert not ours.pending()


@cases(family=STOCK, transport=PROTOCOLS)
def test_no_expiry_for_a_client_without_a_timeout(lab, family, transport):
    """Such a client aborts when it is told of an expiry."""
    nl, peer = stock_peer(lab, family, transport, "p2p")
    peer.send(wire.EXIT)
    if peer.stream:
        nl.expect_notification(
            peer.dev, nl.removal(peer.id, dialects.TRANSPORT_DISCONNECT)
        )
        eq((peer.kernel_sock.recv(4096), peer.sock.recv(4096)), (b"", b""))
        return

    time.sleep(0.3)
    peer.check()
    nl.ask(peer.dev.index, nl.set_timers(peer.id, 100, 200))
    peer.send(wire.EXIT)
    nl.expect_notification(peer.dev, nl.removal(peer.id, dialects.EXPIRED))


@cases(family=STOCK, transport=PROTOCOLS)
def test_control_stays_on_the_socket(lab, family, transport):
    _, peer = stock_peer(lab, family, transport)
    listener, packet = peer.dev.listen(), wire.control()
    peer.put(packet)
    eq(peer.kernel_sock.recv(4096), wire.prefixed(packet) if peer.stream else packet)
    assert not listener.pending()


@cases(family=STOCK)
def test_tcp_control_among_data(lab, family):
    """2.6 reads the prefix and then the rest; both give MSG_NOSIGNAL to recv()."""
    _, peer = stock_peer(lab, family, "tcp4")
    sock = peer.kernel_sock
    for n in range(20):
        packet, payload = wire.control(bytes([n]) * 1000), bytes([n]) * 1200
        peer.put(peer.record(payload), packet, peer.record(payload))
        eq(sock.recv(2, socket.MSG_NOSIGNAL), len(packet).to_bytes(2))
        eq(read_exactly(sock, len(packet)), packet)
        peer.delivered(payload, payload)

        peer.dev.app_send(payload * 8, peer.vpn[4], len(payload))
        eq(sock.send(wire.prefixed(packet), socket.MSG_NOSIGNAL), len(packet) + 2)
        records = [peer.get() for _ in range(9)]
        records.remove(packet)
        assert all(peer.key.decrypt(r).plain.endswith(payload) for r in records)


@cases(family=STOCK)
def test_tcp_socket_outlives_its_peer(lab, family):
    nl, peer = stock_peer(lab, family, "tcp4", "p2p")
    nl.ask(peer.dev.index, nl.del_peer(peer.id))
    packet = wire.control()
    peer.kernel_sock.send(wire.prefixed(packet))
    eq(peer.get(), packet)
    peer.put(peer.record(b"no peer"), packet)
    eq(peer.kernel_sock.recv(4096), wire.prefixed(packet))
    nl.add(peer).check()


@cases(family=STOCK)
def test_tcp_end_is_read_from_the_socket(lab, family):
    """The peer outlives its connection, since the daemon still wants its counters."""
    nl, peer = stock_peer(lab, family, "tcp4")
    peer.sock.close()
    eq(peer.kernel_sock.recv(4096), b"")
    eq(len(nl.ask(peer.dev.index, nl.get_peer(peer.id))), 1)

    peer = nl.add(lab.unregistered_peer(peer.dev, "tcp4"))
    peer.sock.send(wire.prefixed(b"\x48\0"))
    nl.expect_notification(peer.dev, nl.removal(peer.id, dialects.TRANSPORT_ERROR))


@cases(family=STOCK)
def test_where_notices_go(lab, family):
    at_socket, peer = stock_peer(lab, family)
    peer.dev.move(lab.namespace())
    at_device = DIALECTS[family].open(peer.dev.ns, subscribe=True)
    peer.check()
    peer.do("del_peer")
    told, other = (at_device, at_socket) if family == "v2" else (at_socket, at_device)
    told.expect_notification(peer.dev, told.removal(peer.id, dialects.USERSPACE))
    assert not other.pending()


@cases(family=STOCK)
def test_long_dump(lab, family):
    nl, peer = stock_peer(lab, family)
    for _ in range(199):
        nl.ask(peer.dev.index, nl.new_peer(lab.unregistered_peer(peer.dev)))
    ids = [netlink.number(each.members[1]) for each in nl.list_peers(peer.dev.index)]
    eq(ids, list(range(1, 201)))
