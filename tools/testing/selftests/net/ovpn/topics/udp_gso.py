# SPDX-License-Identifier: GPL-2.0
"""When records must not leave as a UDP GSO packet."""

from lib import module, wire
from lib.check import eq
from lib.ktap import cases
from lib.lab import UDP

SWITCH = module.SYS_MODULE / "parameters/udp_gso"
INNER_HEADERS = 28


def leaves_by_gso(peer, record_len):
    size = record_len - wire.OVERHEAD - INNER_HEADERS
    before = peer.dev.event("tx_gso_batches")
    payloads = [bytes([n]) * size for n in range(20)]
    peer.dev.app_send(b"".join(payloads), peer.vpn[4], segment=size)
    eq([peer.recv_packet().payload for _ in payloads], payloads)
    return peer.dev.event("tx_gso_batches") > before


@cases(transport=UDP)
def test_short_records_leave_singly(lab, transport):
    peer = lab.peer(transport)
    eq([leaves_by_gso(peer, size) for size in (76, 255, 256)], [False, False, True])


def test_switch(lab):
    peer = lab.peer()
    lab.callback(SWITCH.write_text, SWITCH.read_text())
    for on in (False, True):
        SWITCH.write_text(str(int(on)))
        eq(leaves_by_gso(peer, 1400), on)
