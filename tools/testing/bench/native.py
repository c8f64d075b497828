# SPDX-License-Identifier: MIT
"""Traffic for the native kernel, which stays inside that kernel.

System calls and page faults are very slow in User-Mode Linux.
"""

import contextlib
import time
from pathlib import Path

from network import AGENT, Host, require, spawn
from rows import CLIENT_LAN, SERVER_LAN, Bench, Row

ACTIVE_PEERS = 256


def end_window(bench: Bench, end: float) -> None:
    bench.window = end - bench.seconds, end


def flow(bench: Bench, row: Row, sender: Host, receiver: Host, address: str) -> float:
    device = row.server_device(bench.net)

    def arrived() -> int:
        return int(bench.net.server.link(device)["stats64"]["rx"]["bytes"])

    before = arrived()
    with receiver.running(bench.logs / "flow.log", "ovpn-flow", piped=True):
        bench.net.wait_for("the receiver", lambda: receiver.ask("line", "flow"))
        with row.carrying_bulk(bench.net):
            rate = float(sender.run(f"ovpn-flow {address} {bench.seconds}"))
            end_window(bench, time.time())
    require(
        0 < rate * bench.seconds * 1e6 / 8 <= arrived() - before,
        f"the traffic did not arrive through {device}",
    )
    return rate


def one_flow(bench: Bench, row: Row) -> float:
    net = bench.net
    return flow(bench, row, net.client, net.server, row.address(net))


def host_behind(stack: contextlib.ExitStack, router: Host, lan: str) -> Host:
    host = spawn(stack, f"{router.name}-lan", f"{lan}.2", ["unshare", "--net", *AGENT])
    router.add_link("inside", f"up type veth peer eth0 netns {host.ask('pid')}")
    router.ip(f"address add {lan}.1/24 dev inside")
    router.ask("write", "/proc/sys/net/ipv4/ip_forward", "1")
    host.ip(f"address add {host.address}/24 dev eth0")
    host.ip("link set eth0 up")
    host.ip(f"route add default via {lan}.1")
    return host


def forwarded(bench: Bench, row: Row) -> float:
    """Nothing holds this sender back but its congestion window."""
    with contextlib.ExitStack() as stack:
        sender = host_behind(stack, bench.net.client, CLIENT_LAN)
        receiver = host_behind(stack, bench.net.server, SERVER_LAN)
        return flow(bench, row, sender, receiver, receiver.address)


def active_peers(bench: Bench, row: Row) -> float:
    program = Path(__file__).with_name("active_peers.py")
    result = bench.net.server.run(f"{program} {ACTIVE_PEERS} {bench.seconds}")
    rate, end = map(float, result.split())
    end_window(bench, end)
    return rate / 1000
