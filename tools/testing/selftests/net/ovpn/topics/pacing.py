# SPDX-License-Identifier: GPL-2.0
"""The fq qdisc on the uplink keeps a peer's records in order."""

import socket

from lib import inet
from lib.check import eq
from lib.ktap import cases

SO_MAX_PACING_RATE = 47
ROUNDS = 40


@cases(transport_socket=("unconnected", "connected"))
def test_paced_flow_is_not_overtaken(lab, transport_socket):
    """Stock OpenVPN takes a record that 64 others have overtaken for a replay."""
    peer = lab.peer()
    if transport_socket == "connected":
        peer.kernel_sock.connect(peer.endpoint)
    fq = "fq quantum 1500 initial_quantum 1500"
    lab.host.run("tc", *f"qdisc add dev wan root {fq}".split())
    paced, fast = lab.host.udp("0.0.0.0"), lab.host.udp("0.0.0.0")
    paced.setsockopt(socket.SOL_SOCKET, SO_MAX_PACING_RATE, 100000 // 8)

    for sock in (paced, fast):
        sock.connect((peer.vpn[4], inet.PORT))
    # Unequal sizes keep the two flows out of each other's GSO packets.
    for _ in range(ROUNDS):
        paced.send(bytes(1200))
        fast.send(bytes(1300))
    ids = [peer.recv().packet_id for _ in range(2 * ROUNDS)]
    eq(ids, sorted(ids))
