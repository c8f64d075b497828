# SPDX-License-Identifier: MIT
"""The traffic that is measured. To add a kind, see WORKLOADS.

The guest's clock ticks 1 ns per instruction, so a second is 10^9 instructions.
"""

import dataclasses
import json
import re
import statistics
from collections.abc import Callable

from network import Network, require
from rows import Row

IPERF_PORT = 5201
PINGS = 21


def tcp_flow(net: Network, row: Row) -> float:
    def arrived() -> int:
        return int(net.server.link(row.device)["stats64"]["rx"]["bytes"])

    net.server.start("iperf3", "--server", "--one-off", "--interval", "0")
    net.server.wait_for_port(IPERF_PORT)
    before = arrived()
    report = net.client.run("iperf3", "--json", "-t1", "-i0", "-c", row.address)
    received = json.loads(report)["end"]["sum_received"]
    require(
        0 < received["bytes"] <= arrived() - before,
        f"the flow did not arrive through {row.device}",
    )
    return float(received["bits_per_second"]) / 1e6


def round_trip(net: Network, row: Row) -> float:
    report = net.client.run("ping", f"-c{PINGS}", "-i0.01", row.address)
    times = [float(ms) for ms in re.findall(r"time=([\d.]+) ms", report)]
    require(len(times) == PINGS, f"{len(times)} of {PINGS} pings came back")
    return statistics.median(times) * 1000


@dataclasses.dataclass
class Workload:
    unit: str
    measure: Callable[[Network, Row], float]


WORKLOADS = {
    "tcp": Workload("Mbit per 10^9 instructions, one TCP flow", tcp_flow),
    "ping": Workload("thousands of instructions per round trip, median", round_trip),
}
