# SPDX-License-Identifier: GPL-2.0
"""The TCP transport."""

import os
import random
import socket
from errno import EINVAL

from lib import inet, netlink, traffic, wire
from lib.check import eq, has, scaled, wait_eq, wait_for
from lib.ktap import cases
from lib.lab import TCP
from lib.mock import read_exactly, read_record
from lib.netns import abort
from lib.wire import ALGORITHMS, Key, prefixed


def stall(peer):
    """Send to a peer that does not read, until packets are dropped."""
    peer.kernel_sock.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 20000)
    sent = 0

    def dropping():
        nonlocal sent
        for _ in range(4):
            peer.dev.app_send(bytes(40 * 1399), peer.vpn[4], segment=1399)
            sent += 40
        return peer.dev.drops()

    wait_for(dropping)
    eq(set(peer.dev.drops()), {"tx_queue_full"})
    return sent


@cases(transport=TCP, cipher=ALGORITHMS)
def test_200_kb_of_odd_records_at_once(lab, transport, cipher):
    peer = lab.peer(transport, Key(cipher))
    rng = random.Random(3)
    payloads = [rng.randbytes(rng.randrange(1, 1400, 2)) for _ in range(290)]
    peer.put(*map(peer.record, payloads))
    peer.delivered(*payloads)
    eq(peer.dev.drops(), {})


@cases(transport=TCP)
def test_one_byte_at_a_time(lab, transport):
    peer = lab.peer(transport)
    listener = peer.dev.listen()
    for record in (peer.record(b"one"), wire.control(), peer.record(bytes(301))):
        for byte in prefixed(record):
            peer.sock.send(bytes([byte]))
    peer.delivered(b"one", bytes(301))
    has(listener.expect("packet"), packet=wire.control())


def test_split_at_every_byte(lab):
    """The delivery of one record shows that the start of the next was read."""
    peer = lab.peer("tcp4")
    rest = prefixed(peer.record(b"00"))
    for cut in range(len(rest)):
        following = prefixed(peer.record(b"%02d" % (cut + 1)))
        peer.sock.sendall(rest + following[:cut])
        peer.delivered(b"%02d" % cut)
        rest = following[cut:]


@cases(transport=TCP)
def test_hand_over_with_bytes_queued(lab, transport):
    peer = lab.unregistered_peer(lab.device(), transport)
    listener = peer.dev.listen()
    early, halved = prefixed(peer.record(b"early")), prefixed(peer.record(b"halved"))
    read_by_daemon, queued = wire.control(b"first"), wire.control(b"second")
    peer.sock.sendall(prefixed(read_by_daemon) + early + prefixed(queued) + halved[:9])
    eq(read_record(peer.kernel_sock), read_by_daemon)
    peer.kernel_sock.sendall(prefixed(read_by_daemon))
    peer.add()
    has(listener.expect("packet"), packet=queued)
    peer.wait_drops(rx_no_key=1)
    peer.install(peer.key)
    peer.sock.sendall(halved[9:])
    peer.delivered(b"halved")
    eq(peer.get(), read_by_daemon)
    peer.check()


@cases(how=("fin", "rst"))
def test_closed_before_hand_over(lab, how):
    other = lab.peer("tcp4")
    peer = lab.unregistered_peer(other.dev, "tcp4")
    if how == "rst":
        abort(peer.sock)
    peer.sock.close()
    wait_for(lambda: netlink.readable(peer.kernel_sock))
    other.dev.refuses("new_peer", peer.attrs(), (EINVAL, "socket", {}))
    other.check()


@cases(transport=TCP)
def test_fin(lab, transport):
    peer, notifications = lab.peer(transport), lab.host.notifications()
    listener = peer.dev.listen()
    peer.put(peer.record(bytes(1000)), wire.control(b"goodbye"))
    peer.sock.sendall(prefixed(peer.record(b"unfinished"))[:-1])
    peer.sock.shutdown(socket.SHUT_WR)
    has(
        notifications.expect("del_peer"), peer_id=peer.id, reason="transport_disconnect"
    )
    has(listener.expect("packet"), packet=wire.control(b"goodbye"))
    peer.delivered(bytes(1000))
    eq((peer.sock.recv(1), peer.kernel_sock.recv(1)), (b"", b""))


@cases(transport=TCP)
def test_reset(lab, transport):
    peer, notifications = lab.peer(transport), lab.host.notifications()
    abort(peer.sock)
    has(notifications.expect("del_peer"), peer_id=peer.id, reason="transport_error")
    eq(peer.dev.peers(), [])


def test_bad_length(lab):
    dev, notifications = lab.device(), lab.host.notifications()
    for length in range(4):
        peer = lab.peer("tcp4", dev=dev)
        peer.put(peer.record(b"good"), b"\x48\0\0"[:length])
        peer.delivered(b"good")
        has(notifications.expect("del_peer"), peer_id=peer.id, reason="transport_error")
    eq(dev.peers(), [])


def test_oversized_records_keep_the_stream_in_step(lab):
    peer = lab.peer("tcp4")
    listener = peer.dev.listen()
    peer.put(peer.encrypt(wire.PING).ljust(65535, b"\0"), wire.control(bytes(65534)))
    peer.put(wire.control())
    has(listener.expect("packet"), packet=wire.control())
    peer.check()


def test_record_for_another_peer(lab):
    peer = lab.peer("tcp4")
    other = lab.peer("tcp4", dev=peer.dev)
    peer.put(other.record(b"on the wrong connection"))
    peer.dev.wait_drops(rx_no_peer=1)
    other.check()


@cases(transport=TCP)
def test_deletion_ends_the_connection(lab, transport):
    peer = lab.peer(transport)
    peer.do("del_peer")
    eq((peer.sock.recv(1), peer.kernel_sock.recv(1)), (b"", b""))


def test_several_records_in_a_segment(lab):
    peer = lab.peer("tcp4")
    tap = lab.far.tap("wan")
    peer.dev.app_send(bytes(4000), peer.vpn[4], segment=100)
    eq([peer.recv().packet_id for _ in range(40)], list(range(1, 41)))
    segments = traffic.captured(tap)
    assert len(segments) < 10, f"{len(segments)} segments for 40 records"


def test_socket_reads_are_a_stream_of_control_records(lab):
    peer = lab.peer("tcp4")
    packets = [wire.control(os.urandom(size)) for size in (3, 1000, 20)]
    assert not netlink.readable(peer.kernel_sock)
    for packet in packets:
        peer.put(packet, peer.encrypt(wire.PING))
    eq(peer.kernel_sock.recv(1), b"\0")
    stream = b"".join(map(prefixed, packets))
    eq(read_exactly(peer.kernel_sock, len(stream) - 1), stream[1:])
    peer.check()
    assert not netlink.readable(peer.kernel_sock)


def test_socket_writes_must_be_whole_records(lab):
    peer = lab.peer("tcp4")
    record = prefixed(wire.control())
    for partial in (record[:1], record[:-1], record + record[:3]):
        try:
            taken = peer.kernel_sock.send(partial)
        except OSError as error:
            eq(error.errno, EINVAL)
        else:
            eq((taken, peer.get()), (len(record), wire.control()))
    peer.check()


@cases(way=("listener", "socket"))
def test_stalled_reader(lab, way):
    """Data is dropped, records stay whole, and control and others get through."""
    peer = lab.peer("tcp4")
    others = [lab.peer(transport, dev=peer.dev) for transport in ("tcp4", "udp4")]
    sent = stall(peer)
    for other in others:
        other.check(size=1000)
        other.do("packet", packet=wire.control())
        eq(other.get(), wire.control())

    controls = [wire.control(os.urandom(777)) for _ in range(3)]
    for packet in controls:
        if way == "listener":
            peer.do("packet", packet=packet)
        else:
            peer.kernel_sock.sendall(prefixed(packet))
    ids, notified = [], []

    def drained():
        while not peer.idle():
            record = peer.get()
            if record[0] >> 3 == wire.DATA_V2:
                ids.append(peer.key.decrypt(record).packet_id)
            else:
                notified.append(record)
        return len(ids) + peer.dev.drops()["tx_queue_full"], notified

    wait_eq(drained, (sent, controls))
    eq(ids, sorted(set(ids)))
    peer.check()


@cases(how=("peer", "device", "socket", "reset"))
def test_teardown_with_full_queues(lab, how):
    peer, notifications = lab.peer("tcp4"), lab.host.notifications()
    stall(peer)
    peer.put(*[wire.control(bytes(1000))] * 20)
    {
        "peer": lambda: peer.do("del_peer"),
        "device": peer.dev.delete,
        "socket": peer.kernel_sock.close,
        "reset": lambda: abort(peer.sock),
    }[how]()
    has(notifications.expect("del_peer"), peer_id=peer.id)
    abort(peer.sock)
    lab.check_host_is_freed()


def test_stalled_reader_does_not_block_a_shared_socket(lab):
    """A resolver answers all clients from one socket, whose buffer is small."""
    stalled = lab.peer("tcp4")
    other = lab.peer(dev=stalled.dev)
    stalled.dev.app.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 100000)
    stall(stalled)
    other.check()


def test_unread_control_is_bounded_and_stops_no_data(lab):
    peer = lab.peer("tcp4")
    packets = [wire.control(n.to_bytes(4) * 500) for n in range(200)]
    peer.put(*packets)
    peer.check()
    kept = len(packets) - peer.info()["drops"]["rx_control_overflow"]
    assert kept >= 16, kept
    for packet in packets[:kept]:
        eq(read_record(peer.kernel_sock), packet)
    assert not netlink.readable(peer.kernel_sock)


def test_urgent_byte_does_not_wedge_the_stream(lab):
    peer, notifications = lab.peer("tcp4"), lab.host.notifications()
    peer.sock.send(b"!", socket.MSG_OOB)
    peer.send(wire.PING)
    has(notifications.expect("del_peer"), peer_id=peer.id, reason="transport_error")


def test_fast_sender_loses_nothing(lab):
    peer = lab.peer("tcp4")
    count = scaled(3000, 1000)
    packet = inet.udp(peer.vpn[4], "10.8.9.9", bytes(1300))
    peer.put(*(peer.encrypt(packet) for _ in range(count)))
    wait_eq(lambda: peer.info()["traffic"]["vpn_rx_packets"], count)
    eq(peer.dev.drops(), {})
