# SPDX-License-Identifier: MIT
"""The traffic that is measured. To add a kind, see TRAFFIC_CASES.

Figures are per second of the hosts' clock. Where that ticks 1 ns per
instruction, a second is 10^9 instructions.
"""

import contextlib
import dataclasses
import re
import statistics
import time
from collections.abc import Callable, Iterator

import native
from network import Host, require
from rows import DEVICE, PORT, Bench, Row, Settings

IPERF_PORT = 21201
# Seconds between iperf3's reports; it takes no less.
INTERVAL = 0.1
REPORT = re.compile(r"\[ *(\w+)\] +([\d.]+)-([\d.]+) +sec .* ([\d.]+) Kbits/sec")
SMALL_PAYLOAD = 64
# Any faster and ping polls, and so takes a CPU from the tunnel.
PING_INTERVAL = 0.02
MANY_PEERS = 4096
MEMORY_PEERS = 512
FIRST_IDLE_PEER = 1000


def reports(bench: Bench, flows: int) -> Iterator[tuple[float, float]]:
    """The seconds and Mbit/s of each interval, as the receiver saw them."""
    empty_reads = 0
    while empty_reads < 300:
        line = bench.net.server.ask("line", "iperf3")
        if not line:
            empty_reads += 1
            for host in bench.net:
                host.ask("check")
        elif (match := REPORT.match(line)) and (flows == 1 or match[1] == "SUM"):
            yield float(match[3]) - float(match[2]), float(match[4]) / 1000
    require(False, "iperf3 reports nothing")


@contextlib.contextmanager
def load(
    bench: Bench, row: Row, options: str = "", flows: int = 1
) -> Iterator[Iterator[tuple[float, float]]]:
    """Run iperf3 until the block ends, and yield its reports after warming up.

    iperf3's own time limit is in whole seconds, and under 'vm/run --icount' each
    of those takes a minute.
    """
    net, log = bench.net, bench.logs / "iperf3.log"
    common = f"iperf3 --port {IPERF_PORT} --format k"
    address = row.address(net)
    serve = f"{common} --server --one-off --bind {address} -i{INTERVAL} --forceflush"
    send = f"{common} --client {address} -i0 -t{bench.seconds + 600:.0f} -P{flows}"
    with net.server.running(log, serve, piped=True):
        net.wait_for("iperf3", lambda: net.server.ask("line", "iperf3"))
        with net.client.running(log, f"{send} {options}"):
            intervals = reports(bench, flows)
            warm = next(length for length, rate in intervals if rate)
            while warm < bench.seconds / 4:
                warm += next(intervals)[0]
            yield intervals


def throughput(bench: Bench, row: Row, options: str = "", flows: int = 1) -> float:
    device = row.server_device(bench.net)

    def arrived() -> int:
        return int(bench.net.server.link(device)["stats64"]["rx"]["bytes"])

    before, seconds, megabits, rates = arrived(), 0.0, 0.0, []
    with load(bench, row, options, flows) as intervals:
        start = time.monotonic()
        while seconds < bench.seconds - INTERVAL / 2:
            length, rate = next(intervals)
            seconds += length
            megabits += length * rate
            rates.append(rate)
        bench.window = start, time.monotonic()
    with (bench.logs / "intervals.log").open("a") as log:
        print(*rates, file=log)
    require(
        0 < megabits * 1e6 / 8 <= arrived() - before,
        f"the traffic did not arrive through {device}",
    )
    return megabits / seconds


def one_flow(bench: Bench, row: Row) -> float:
    with row.carrying_bulk(bench.net):
        return throughput(bench, row)


def eight_flows(bench: Bench, row: Row) -> float:
    with row.carrying_bulk(bench.net):
        return throughput(bench, row, flows=8)


def small_packets(bench: Bench, row: Row) -> float:
    megabits = throughput(bench, row, f"--udp --bitrate 0 --length {SMALL_PAYLOAD}")
    return megabits * 1000 / (8 * SMALL_PAYLOAD)


def round_trip(bench: Bench, row: Row) -> float:
    count = max(11, round(bench.seconds / PING_INTERVAL))
    start = time.monotonic()
    report = bench.net.client.run(
        f"ping -n -c{count} -i{PING_INTERVAL} {row.address(bench.net)}"
    )
    bench.window = start, time.monotonic()
    times = [float(ms) for ms in re.findall(r"time=([\d.]+) ms", report)]
    require(len(times) > count / 2, f"{len(times)} of {count} pings came back")
    # A lost ping counts as the slowest.
    return statistics.median(times + [float("inf")] * (count - len(times))) * 1000


def loaded_round_trip(bench: Bench, row: Row) -> float:
    with load(bench, row):
        return round_trip(bench, row)


def add_idle_peers(bench: Bench, count: int, keyed: bool) -> None:
    """Add peers beside the daemon's one client. Nothing is ever sent to them."""
    server, lines = bench.net.server, []
    for peer in range(FIRST_IDLE_PEER, FIRST_IDLE_PEER + count):
        lines.append(
            f"peer add {DEVICE} {peer} udp local {server.address}:{PORT + 1}"
            f" remote {bench.net.client.address}:{30000 + peer}"
            f" vpn4 198.19.{peer >> 8}.{peer & 0xFF}"
        )
        if keyed:
            lines += [
                "key generate first.key second.key",
                f"key install {DEVICE} {peer} first.key",
                f"key install {DEVICE} {peer} second.key slot secondary key-id 1",
            ]
    server.ask("write", "peers", "\n".join(lines) + "\n")
    server.run("ovpnctl --batch peers")
    listing = server.run("ovpnctl --json device list")
    require(f'"peer_count":{count + 1},' in listing, "the idle peers did not stay")


def among_many_peers(bench: Bench, row: Row) -> float:
    add_idle_peers(bench, MANY_PEERS - 1, keyed=False)
    return one_flow(bench, row)


def kernel_memory(host: Host) -> int:
    """In KiB, without the caches that the kernel can drop."""
    info = dict(re.findall(r"(\w+): +(\d+)", host.ask("read", "/proc/meminfo")))
    return sum(int(info[name]) for name in ("SUnreclaim", "Percpu", "VmallocUsed"))


def idle_peer_memory(bench: Bench, row: Row) -> float:
    before = kernel_memory(bench.net.server)
    add_idle_peers(bench, MEMORY_PEERS, keyed=True)
    return (kernel_memory(bench.net.server) - before) / MEMORY_PEERS


@dataclasses.dataclass
class Unit:
    timed: str
    counted: str
    more_is_better: bool


MBIT = Unit("Mbit/s", "Mbit per 10^9 instructions", True)
PACKETS = Unit("1,000 packets/s", "1,000 packets per 10^9 instructions", True)
DELAY = Unit("microseconds", "1,000 instructions", False)
MEMORY = Unit("KiB", "KiB", False)
PER_CPU = Unit("per second of the server's CPU", "", True)


@dataclasses.dataclass
class Case:
    title: str
    unit: Unit
    measure: Callable[[Bench, Row], float] | None = None
    settings: Settings = Settings()
    # It adds peers with ovpnctl, so it needs our module and a tunnel to itself.
    adds_peers: bool = False
    # How the native kernel measures it, if it can
    native: Callable[[Bench, Row], float] | None = None
    # It sets up both ends itself, through the netlink family "ovpn".
    own_tunnel: bool = False

    def suits(self, row: Row) -> bool:
        if self.own_tunnel:
            return row.driver in ("ours", "mainline")
        if self.adds_peers:
            return row.driver == "ours"
        return row.takes_settings or self.settings == Settings()


def bulk(title: str, settings: Settings) -> Case:
    return Case(title, MBIT, one_flow, settings, native=native.one_flow)


def with_cipher(cipher: str) -> Case:
    return bulk(cipher, Settings(cipher=cipher))


TRAFFIC_CASES = {
    "tcp": bulk("One TCP flow", Settings()),
    "forwarded": Case(
        "Forwarded flow", MBIT, settings=Settings(lans=True), native=native.forwarded
    ),
    "active": Case(
        f"{native.ACTIVE_PEERS} active peers",
        PACKETS,
        native=native.active_peers,
        own_tunnel=True,
    ),
    "flows": Case("Eight TCP flows", MBIT, eight_flows),
    "small": Case("Small UDP packets", PACKETS, small_packets),
    "ping": Case("Idle round trip", DELAY, round_trip),
    "loaded": Case("Round trip under load", DELAY, loaded_round_trip),
    "peers": Case(f"{MANY_PEERS:,} peers", MBIT, among_many_peers, adds_peers=True),
    "over-tcp": bulk("TCP transport", Settings(transport="tcp")),
    "aes128": with_cipher("AES-128-GCM"),
    "aes192": with_cipher("AES-192-GCM"),
    "chacha": with_cipher("CHACHA20-POLY1305"),
    "memory": Case("Idle peer, two keys", MEMORY, idle_peer_memory, adds_peers=True),
}
MS, MICROSECONDS = Unit("ms", "", False), Unit("microseconds", "", False)
# One run of capacity.py gives these for any server,
COMMON_CAPACITY_CASES = {
    "first-cpu": Case("CPU for a client, first 4,000", MICROSECONDS),
    "first-idle": Case("Idle client, first 4,000", MEMORY),
    "turn-connect": Case("Longest turn: connecting", MS),
    "turn-status": Case("Longest turn: status", MS),
    "turn-iroutes": Case("Longest turn: 20,000 iroutes", MS),
    "turn-leave": Case("Longest turn: half leave", MS),
    "turn-exit": Case("Longest turn: exit", MS),
    "turn-blocked": Case("Longest turn with its waits", MS),
}
# and these for openvpnd with more than 4,000 clients.
CAPACITY_CASES = COMMON_CAPACITY_CASES | {
    "turn-reload": Case("Longest turn: reload", MS),
    "turn-revoke": Case("Longest turn: revocation", MS),
    "revoke-cpu": Case("CPU for a revocation", MS),
    "revoke-wait": Case("Slowest login during it", MS),
    "hook-empty": Case("Client with a hook, empty server", MICROSECONDS),
    "hook-full": Case("Client with a hook, full server", MICROSECONDS),
    "last-cpu": Case("CPU, last 4,000 to first", Unit("%", "", False)),
    "all-idle": Case("Idle client, all to first 4,000", Unit("%", "", False)),
}
# One run of scale.py gives all of these.
CROWD_CASES = {
    "handshakes": Case("Handshakes", PER_CPU),
    "rekeys": Case("Renegotiations", PER_CPU),
    "growth": Case("CPU, last 400 to first 400", Unit("%", "", False)),
    "idle": Case("Idle client", MEMORY),
    "memory-left": Case("Memory not given back", MEMORY),
    "files-left": Case("Descriptors not given back", Unit("in all", "", False)),
}
# One run of storm.py gives all of these.
STORM_CASES = {
    "calm-cpu": Case("CPU for a client, one by one", Unit("ms", "", False)),
    "storm-cpu": Case("CPU, storm to one by one", Unit("%", "", False)),
    "loop-share": Case("CPU on the loop's thread", Unit("%", "", False)),
    "storm-time": Case("Time to admit the storm", Unit("seconds", "", False)),
    "calm-idle": Case("Idle client, one by one", MEMORY),
    "storm-idle": Case("Idle client, after the storm", MEMORY),
}
CASES = TRAFFIC_CASES | CROWD_CASES | CAPACITY_CASES | STORM_CASES
