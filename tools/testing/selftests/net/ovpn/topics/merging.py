# SPDX-License-Identifier: GPL-2.0
"""TCP segments that are decrypted straight into one GSO packet.

Client-to-client traffic is segmented again and otherwise left alone, so the
other client must get the very bytes that were sent.
"""

import random
import struct
from typing import Any

from lib import inet, wire
from lib.check import eq, scaled, wait_eq
from lib.inet import TCP_ACK, TCP_CWR, TCP_FIN, TCP_PSH
from lib.ktap import cases
from lib.lab import PROTOCOLS, VERSIONS
from lib.wire import ALGORITHMS, FORMATS, Key

ETHTOOL_SGRO = 0x2C
TCP_ECE = 0x40
MSS = 601
TIMESTAMPS = b"\1\1\x08\x0a" + bytes(8)
IP_FIELDS = {"tos", "ttl", "ident", "extended"}
ODDITIES: tuple[dict[str, Any], ...] = (
    {"tos": 0x10},
    {"ttl": 9},
    {"ident": 77},
    {"seq": 5},
    {"ack": 2},
    {"port": 8},
    {"window": 1},
    {"flags": TCP_ACK | TCP_PSH},
    {"flags": TCP_ACK | TCP_FIN},
    {"flags": TCP_ACK | TCP_CWR},
    {"flags": TCP_ACK | TCP_ECE},
    {"options": TIMESTAMPS[:-1] + b"\1"},
    {"options": b""},
    {"options": TIMESTAMPS + b"\1" * 28},
    {"size": 0},
    {"size": 1},
    {"size": MSS - 1},
    {"size": MSS + 1},
    {"extended": True},
    {"udp": True},
)


class Flow:
    def __init__(self, lab, transport, version=4, key=None, **options):
        self.sender = lab.peer(transport, key, **options)
        self.dev = self.sender.dev
        self.receiver = lab.peer("tcp4", dev=self.dev)
        self.dev.do("set_device", client_to_client=1)
        self.ends = self.sender.vpn[version], self.receiver.vpn[version]
        self.random = random.Random(1)
        self.seq, self.ident = 0xFFFFF000, 0xFFF8

    def segment(self, **odd):
        """The flow's next segment, but for the fields given."""
        src, dst = self.ends
        payload = self.random.randbytes(odd.get("size", MSS))
        if "udp" in odd:
            return inet.udp(src, dst, payload)
        options = odd.get("options", TIMESTAMPS)
        header = struct.pack(
            ">HHIIBBH",
            odd.get("port", 7),
            7,
            odd.get("seq", self.seq),
            odd.get("ack", 1),
            (20 + len(options)) << 2,
            odd.get("flags", TCP_ACK),
            odd.get("window", 1000),
        )
        rest = bytes(2) + options + payload
        pseudo = inet.pseudo_header(src, dst, 6, len(header) + 2 + len(rest))
        check = inet.checksum(pseudo + header + rest).to_bytes(2)
        self.seq = (self.seq + len(payload)) % (1 << 32)
        self.ident = (self.ident + 1) % (1 << 16)
        fields = {name: odd[name] for name in odd.keys() & IP_FIELDS}
        fields.setdefault("ident", self.ident)
        return inet.ip(src, dst, 6, header + check + rest, **fields)

    def put(self, records):
        """Send them so that they arrive together."""
        if self.sender.stream:
            self.sender.put(*records)
        else:
            self.sender.put_batch(records)

    def arrive(self, packets):
        for number, packet in enumerate(packets):
            assert self.receiver.recv().plain == packet, f"packet {number} differs"

    def merged(self):
        return self.dev.event("rx_merged_packets")


@cases(transport=PROTOCOLS, cipher=ALGORITHMS, form=FORMATS)
def test_a_train_is_merged_and_counted(lab, transport, cipher, form):
    flow = Flow(lab, transport, key=Key(cipher, form=form))
    packets = []
    for _ in range(3):
        train = [flow.segment() for _ in range(39)] + [flow.segment(size=100)]
        flow.put(list(map(flow.sender.encrypt, train)))
        flow.arrive(train)
        packets += train

    size = sum(map(len, packets))
    overhead = len(flow.sender.encrypt(b""))
    names = "vpn_rx_packets", "vpn_rx_bytes", "link_rx_packets", "link_rx_bytes"
    wait_eq(
        lambda: [flow.sender.info()["traffic"][name] for name in names],
        [len(packets), size, len(packets), size + len(packets) * overhead],
    )
    assert flow.merged() >= len(packets) // 2


@cases(ipv=VERSIONS, framing=("none", "lzo_stub", "stub"))
def test_odd_segments_come_out_as_they_went_in(lab, ipv, framing):
    flow = Flow(lab, "tcp4", ipv, framing=framing)
    for round_ in range(scaled(12, 3)):
        odd = ODDITIES if round_ < 2 else flow.random.sample(ODDITIES, len(ODDITIES))
        packets = []
        for fields in odd:
            packets += [flow.segment() for _ in range(2 if round_ < 2 else round_ % 3)]
            packets += [flow.segment(**fields) for _ in range(1 + round_ % 2)]
        flow.put([flow.sender.encrypt(wire.framed(framing, p)) for p in packets])
        flow.arrive(packets)
    assert flow.merged()


@cases(transport=PROTOCOLS, cipher=ALGORITHMS)
def test_a_forgery_leaves_its_neighbours_whole(lab, transport, cipher):
    flow = Flow(lab, transport, key=Key(cipher))
    packets = [flow.segment() for _ in range(12)]
    records = list(map(flow.sender.encrypt, packets))
    flow.put([*records[:6], wire.flipped(records[6], 30), *records[6:]])
    flow.arrive(packets)
    flow.sender.wait_drops(rx_auth_failed=1)
    assert flow.merged()


@cases(transport=PROTOCOLS, ipv=VERSIONS)
def test_replays_are_taken_out_of_a_train(lab, transport, ipv):
    flow = Flow(lab, transport, ipv)
    packets = [flow.segment() for _ in range(12)]
    records = list(map(flow.sender.encrypt, packets))
    flow.put(records[4:7])
    flow.arrive(packets[4:7])
    flow.put(records)
    flow.arrive(packets[:4] + packets[7:])
    flow.put(records)
    flow.sender.wait_drops(rx_replay=3 + 12)


def test_nothing_is_merged_with_gro_off(lab):
    flow = Flow(lab, "udp4")
    lab.host.ethtool(flow.dev.name, ETHTOOL_SGRO, 0)
    packets = [flow.segment() for _ in range(12)]
    flow.put(list(map(flow.sender.encrypt, packets)))
    flow.arrive(packets)
    eq(flow.merged(), 0)
