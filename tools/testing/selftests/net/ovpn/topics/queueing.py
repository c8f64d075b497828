# SPDX-License-Identifier: GPL-2.0
"""Who waits behind whom, and for how long, when a peer has more than we can carry."""

import itertools
import socket
import time

from lib import cpus, inet, wire
from lib.check import eq, wait_eq, wait_for
from lib.ktap import cases
from lib.netlink import readable
from lib.wire import Key

from .crypto_engines import load_engine, needs_engine, set_engine

SIZE, BURST = 1000, 25
# Both are more than a peer's started batches hold, and less than its limits.
FEW, PACKETS = 250, 900
ECT, CE = 2, 3
SPARSE = b"sparse"


def numbered(number):
    return number.to_bytes(4).ljust(SIZE, b"\0")


def send_bulk(sock, to, first, count):
    for start in range(first, first + count, BURST):
        burst = b"".join(map(numbered, range(start, start + BURST)))
        sock.sendmsg([burst], inet.segmented(SIZE), 0, (to, inet.PORT))


def slow_peer(lab, transport="udp4"):
    """A peer whose cipher takes 1 ms for a record, and is paused."""
    load_engine(lab)
    lab.callback(set_engine, paused=False)
    peer = lab.peer(transport, Key("aes256gcm"))
    set_engine(delay_us=1000, paused=True)
    return peer


def make_busy(peer, sock, count=FEW):
    """Send until the peer has flow queues. Returns the number of packets sent."""
    send_bulk(sock, peer.vpn[4], 0, count)
    # The peer's work item makes them, and then sends this keepalive.
    peer.do("set_peer", keepalive_interval=1)
    wait_for(lambda: peer.dev.event("tx_keepalives"))
    peer.do("set_peer", keepalive_interval=0)
    return count


def next_packet(peer, ids):
    """None for a keepalive. Checks that no packet id is skipped or overtaken."""
    record = peer.recv()
    eq(record.packet_id, next(ids))
    return None if record.plain == wire.PING else inet.parse(record.plain).verified()


def numbers(packets):
    return [int.from_bytes(p.payload[:4]) for p in packets if p.payload != SPARSE]


@needs_engine
def test_sparse_flow_goes_ahead_of_bulk(lab):
    peer = slow_peer(lab)
    bulk = lab.host.udp("0.0.0.0")
    sent = make_busy(peer, bulk)
    send_bulk(bulk, peer.vpn[4], sent, PACKETS - sent)
    peer.dev.app_send(SPARSE, peer.vpn[4])
    set_engine(paused=False)

    packets: list[inet.Packet] = []
    ids = itertools.count(1)
    while len(packets) <= PACKETS:
        packets += filter(None, [next_packet(peer, ids)])
    position = [packet.payload for packet in packets].index(SPARSE)
    assert position < PACKETS / 2, position
    # Its socket holds a local sender back, so it loses nothing by waiting.
    eq(numbers(packets), list(range(PACKETS)))


@cases(ecn=(False, True))
def test_traffic_that_does_not_back_off_is_dropped_by_waiting_time(lab, ecn):
    """No socket holds a sender back for a TCP transport, as if it were forwarded."""
    peer = lab.peer("tcp4")
    peer.sock.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 32000)
    bulk = lab.host.udp("0.0.0.0")
    bulk.setsockopt(socket.SOL_IP, socket.IP_TOS, ECT * ecn)
    sent = make_busy(peer, bulk, 2 * FEW)
    send_bulk(bulk, peer.vpn[4], sent, 1500)
    eq(peer.dev.drops(), {})

    packets: list[inet.Packet] = []
    ids = itertools.count(1)
    while len(packets) + sum(peer.dev.drops().values()) < sent + 1500:
        time.sleep(0.1)
        for _ in range(BURST * 3):
            if not peer.idle() and (packet := next_packet(peer, ids)):
                packets.append(packet)
    eq(numbers(packets), sorted(numbers(packets)))
    eq(any(packet.tos == CE for packet in packets), ecn)
    # CoDel by itself would only mark what can be marked.
    assert peer.dev.drops()["tx_queue_full"] >= FEW, peer.dev.drops()


@needs_engine
def test_received_records_are_dropped_by_waiting_time(lab):
    peer = slow_peer(lab)
    count = 1500
    for start in range(0, count, 50):
        peer.put_batch([peer.record(numbered(n)) for n in range(start, start + 50)])
    wait_for(lambda: peer.dev.event("rx_ring_batches"))
    eq(peer.dev.drops(), {})
    # The other batches leave the ring to other peers.
    assert peer.dev.event("rx_ring_packets") < count / 2
    set_engine(paused=False)

    def accounted_for():
        info = peer.info()
        return info["traffic"]["vpn_rx_packets"] + sum(info.get("drops", {}).values())

    wait_eq(accounted_for, count)
    dropped = peer.dev.drops()["rx_queue_full"]
    arrived = [peer.dev.app.recv(SIZE) for _ in range(count - dropped)]
    eq(arrived, sorted(arrived))


@needs_engine
def test_waiting_packets_leave_before_the_exit_notification(lab):
    """With the started batches, they are more than a peer's batches may hold."""
    peer = slow_peer(lab)
    bulk = lab.host.udp("0.0.0.0")
    sent = make_busy(peer, bulk, 2 * FEW)
    send_bulk(bulk, peer.vpn[4], sent, 1700)
    # The earlier the flow queues were made, the likelier they are to overflow.
    waiting = sent + 1700 - peer.dev.drops().get("tx_queue_full", 0)
    peer.do("send_exit")
    peer.do("del_peer")
    set_engine(paused=False, delay_us=1)
    packets: list[inet.Packet] = []
    ids = itertools.count(1)
    while len(packets) < waiting:
        packets += filter(None, [next_packet(peer, ids)])
    eq(numbers(packets), sorted(set(numbers(packets))))
    eq(peer.recv().plain, wire.EXIT)


@cases(end=("del_peer", "close"))
def test_exit_notification_leaves_a_full_tcp_socket(lab, end):
    peer = lab.peer("tcp4")
    peer.sock.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 32000)
    send_bulk(lab.host.udp("0.0.0.0"), peer.vpn[4], 0, 2 * FEW)
    peer.do("send_exit")
    if end == "close":
        peer.kernel_sock.close()
    else:
        peer.do("del_peer")
        wait_for(lambda: readable(peer.kernel_sock))
    while peer.recv().plain != wire.EXIT:
        pass
    eq(peer.sock.recv(1), b"")


def test_sparse_flow_goes_ahead_on_a_full_tcp_connection(lab):
    peer = lab.peer("tcp4")
    bulk = lab.host.udp("0.0.0.0")
    sent = 0
    while not peer.dev.drops():
        send_bulk(bulk, peer.vpn[4], sent, 4 * BURST)
        sent += 4 * BURST
        time.sleep(0.005)
    peer.dev.app_send(SPARSE, peer.vpn[4])

    before = []
    while (packet := peer.recv_packet()).payload != SPARSE:
        before.append(packet)
    following = numbers([*before, peer.recv_packet()])
    eq(following, sorted(following))


def test_acknowledgements_count_towards_the_limit_of_flow_queues(lab):
    """They would fill 8,192 places if they counted as the 2 bytes that TCP says."""
    peer = lab.peer("tcp4")
    peer.sock.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 32000)
    ends = peer.vpn[4], peer.dev.vpn[4]
    listener = lab.host.tcp(4)
    listener.bind((ends[1], inet.PORT))
    listener.listen()

    def record(flags, **fields):
        segment = inet.tcp_segment(*ends, flags, **fields)
        return peer.encrypt(inet.ip(*ends, socket.IPPROTO_TCP, segment))

    peer.put(record(inet.TCP_SYN))
    ack = (int.from_bytes(peer.recv_packet().body[4:8]) + 1) % 2**32
    peer.put(record(inet.TCP_ACK, seq=1, ack=ack))
    make_busy(peer, lab.host.udp("0.0.0.0"), 2 * FEW)
    eq(peer.dev.drops(), {})

    # Each of these is old data, and is acknowledged at once.
    for _ in range(80):
        peer.put(*(record(inet.TCP_ACK, payload=b"x", ack=ack) for _ in range(50)))
    wait_for(lambda: "tx_queue_full" in peer.dev.drops())


@needs_engine
def test_busy_peers_leave_room_for_a_quiet_one(lab):
    """One batch of each is more than a device's limit."""
    first = slow_peer(lab)
    peers = [lab.peer(key=Key("aes256gcm"), dev=first.dev) for _ in range(530)]
    bulk = lab.host.udp("0.0.0.0")
    set_engine(delay_us=1)
    for peer in peers:
        send_bulk(bulk, peer.vpn[4], 0, 2 * BURST)
    send_bulk(bulk, first.vpn[4], 0, BURST)
    eq(first.info().get("drops", {}), {})
    set_engine(paused=False)
    eq(numbers(first.recv_packet() for _ in range(BURST)), list(range(BURST)))


def test_long_records_of_peers_in_turn_run_inline(lab):
    dev = lab.device()
    peers = [lab.peer(dev=dev) for _ in range(20)]
    with cpus.only_on_last():
        for _ in range(3):
            for peer in peers:
                peer.check(size=SIZE)
    for way in "rx", "tx":
        assert dev.event(f"{way}_inline_packets") >= 30, dev.info()["events"]
