# SPDX-License-Identifier: MIT
"""The data channel's formats, and packets that break them."""

import socket

from lib.cases import cases
from lib.programs import LIKE_2_2, STOCK_2_7
from lib.traffic import OPCODE_DATA_V1, Capture, Datagrams
from lib.tunnel import (
    AS_CLIENT,
    AS_SERVER,
    BOTH_ROLES,
    ITSELF,
    both_roles,
    connect,
    growth,
)


def altered(record, index, mask):
    changed = bytearray(record)
    changed[index] ^= mask
    return bytes(changed)


@cases(pair=[*BOTH_ROLES, both_roles(STOCK_2_7)[0]], smoke="*/2.7-to-*")
async def bad_data_packets(lab, pair):
    """Variants of a real packet, sent from the real peer's address and port."""
    tunnel = await connect(lab, pair)
    ours, theirs = tunnel.ours, tunnel.theirs
    capture = Capture(theirs.host, tunnel.link.device)
    path = Datagrams(theirs.host, ours.host, ours.address)
    await path.echo(bytes(600))
    genuine = max(capture.records(outgoing=True), key=lambda p: len(p.transport))
    record = genuine.udp_payload

    # With an unused packet id, a forgery cannot be taken for a replay.
    epoch = (await ours.key())["format"] == "epoch"
    fresh = altered(record, 9 if epoch else 5, 0x10)
    attempts = {
        "rx_replay": [record] * 3,
        "rx_auth_failed": [fresh, altered(fresh, 100, 1), fresh[:-1], fresh[:60]],
        "rx_truncated": [record[:size] for size in (4, 8, 23)],
        "rx_no_key": [altered(record, 0, 5)],
    }
    raw = theirs.host.socket(socket.AF_INET, socket.SOCK_RAW, socket.IPPROTO_UDP)
    target = tunnel.link.address(1 if pair.server.ours else 2)
    for reason, packets in attempts.items():
        before = await ours.device()
        for packet in packets:
            length_and_no_checksum = (8 + len(packet)).to_bytes(2) + bytes(2)
            header = genuine.transport[:4] + length_and_no_checksum
            raw.sendto(header + packet, (target, 0))
        await ours.await_counter(
            "drops", reason, before["drops"][reason] + len(packets)
        )
        after = await ours.device()
        assert growth(before, after, "drops", reason) == len(packets)
        assert not growth(before, after, "traffic", "vpn_rx_packets"), reason

    assert not path.arrived()
    assert (await ours.peer())["drops"]["rx_replay"] == 3
    await tunnel.carry()
    tunnel.assert_never_reconnected()


@cases(
    pair=[*both_roles(STOCK_2_7), ITSELF], proto=["udp4", "tcp4"], smoke="*-2.7/udp4"
)
async def epoch_format(lab, pair, proto):
    tunnel = await connect(lab, pair, proto=proto)
    await tunnel.carry()
    assert (await tunnel.ours.key())["format"] == "epoch"


@cases(pair=both_roles(STOCK_2_7), cipher=["AES-256-GCM", "CHACHA20-POLY1305"])
async def epochs_advance(lab, pair, cipher):
    """reneg-pkts makes openvpnd advance its epoch, and OpenVPN follows."""
    tunnel = await connect(lab, pair, f"data-ciphers {cipher}", ours="reneg-pkts 64")
    path = Datagrams(tunnel.ours.host, tunnel.theirs.host, tunnel.theirs.address)
    for number in range(25):
        await path.echo(number.to_bytes(4), 20)
    key = await tunnel.ours.key()
    assert key["key_id"] == 0 and key["rx_epoch"] == key["tx_epoch"] > 5, key


FRAMINGS = {
    "comp-lzo-no": ("comp-lzo no", "lzo-stub"),
    "compress": ("compress", "stub"),
    "stub-v2": ("compress stub-v2", "stub-v2"),
}


@cases(pair=BOTH_ROLES, stub=FRAMINGS, smoke="*-to-2.6/compress")
async def compression_stub(lab, pair, stub):
    option, framing = FRAMINGS[stub]
    tunnel = await connect(lab, pair, option, server="keepalive 1 600")
    await tunnel.carry()
    # Our server pushes stub-v2 to every client that supports it.
    expected = "stub-v2" if pair.server.ours else framing
    assert (await tunnel.ours.peer())["framing"] == expected
    await tunnel.ours.await_counter("events", "rx_keepalives", 1)


@cases(stub=FRAMINGS)
async def pushed_compression_stub(lab, stub):
    option, framing = FRAMINGS[stub]
    tunnel = await connect(lab, AS_CLIENT, server=f'{option}; push "{option}"')
    await tunnel.carry()
    assert (await tunnel.ours.peer())["framing"] == framing


@cases()
async def compressing_client_is_moved_to_a_stub(lab):
    tunnel = await connect(lab, AS_SERVER, client="allow-compression yes; comp-lzo yes")
    await Datagrams(tunnel.client.host, tunnel.server.host, "10.8.0.1").echo(bytes(900))
    assert (await tunnel.ours.peer())["framing"] == "stub-v2"


@cases()
async def compressed_packet_is_dropped_and_counted(lab):
    theirs = "allow-compression yes; comp-lzo yes"
    ours = "comp-lzo no; allow-compression no"
    tunnel = await connect(lab, AS_CLIENT, ours=ours, theirs=theirs)
    path = Datagrams(tunnel.server.host, tunnel.client.host, tunnel.client.address)
    path.send(bytes(900))
    await tunnel.ours.await_counter("drops", "rx_compressed", 1)
    await tunnel.ours.process.expect("WARNING: .* dropped, as 'allow-compression no'")
    assert not path.arrived()


@cases(pair=both_roles(LIKE_2_2), proto=["udp4", "tcp4"], smoke="*-like2.2/tcp4")
async def data_v1(lab, pair, proto):
    tunnel = await connect(lab, pair, proto=proto)
    capture = Capture(tunnel.ours.host, tunnel.link.device)
    await tunnel.reach()
    for outgoing in (True, False) if proto == "udp4" else ():
        assert {p.opcode for p in capture.records(outgoing)} == {OPCODE_DATA_V1}
    await tunnel.carry()
    assert (await tunnel.ours.peer())["data_v1"]
