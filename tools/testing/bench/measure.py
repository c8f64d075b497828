#!/usr/bin/python3 -B
# SPDX-License-Identifier: MIT
"""Usage: measure.py JOB.json

Takes the figures of one part on one kernel, inside a VM or not, and appends
them to figures.jsonl beside the job. A row that fails does not stop the others.
"""

import contextlib
import json
import re
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "lib"))

import capacity
import network
import scale
import storm
from network import AS_IT_IS, BenchError, Host, Network, require
from ovpntest.env import GUEST
from plan import PARTS
from rows import DEVICE, ROWS, Bench, OpenVpn, Row, Settings
from workloads import CASES

# In instructions; a prime, so that it keeps in step with no loop.
SAMPLE_PERIOD = 50021


def describe(host: Host) -> dict[str, str]:
    cpuinfo = host.ask("read", "/proc/cpuinfo")
    models = re.findall(r"model name\s*: (.*)", cpuinfo) or ["unknown CPU"]
    gcm = re.findall(
        r"name +: gcm\(aes\)\ndriver +: (.*)\n.*\npriority +: (\d+)",
        host.ask("read", "/proc/crypto"),
    )
    return {
        "release": host.ask("read", "/proc/sys/kernel/osrelease").strip(),
        "cpu": f"{cpuinfo.count('processor')} x {models[0]}",
        "gcm": max(gcm, key=lambda found: int(found[1]))[0] if gcm else "",
    }


def succeeds(host: Host, words: str) -> bool:
    try:
        host.run(words)
    except BenchError:
        return False
    return True


def load_driver(net: Network, command: str) -> None:
    """Unload the current driver first, since both register the same names."""
    for host in [net.server] if net.one_kernel else net:
        for name in re.findall(r"^ovpn\w*", host.ask("read", "/proc/modules"), re.M):
            # Closed sockets hold a module for a moment.
            net.wait_for(f"{name} to unload", lambda: succeeds(host, f"rmmod {name}"))  # noqa: B023
        host.run(command)


@contextlib.contextmanager
def tunnel(bench: Bench, row: Row, settings: Settings) -> Iterator[None]:
    net = bench.net
    with contextlib.ExitStack() as stack:
        for host in net:
            taken = succeeds(host, f"ip link show dev {DEVICE}")
            require(not taken, f"the {host.name} already has a device {DEVICE}")
            stack.callback(host.ask, "undo")
        row.connect(bench, settings, stack)
        row.check(net)
        ping = f"ping -n -c1 -W1 {row.address(net)}"
        net.wait_for("an answer to ping", lambda: succeeds(net.client, ping))
        yield
        row.check(net)


@contextlib.contextmanager
def sampling(bench: Bench, out: Path) -> Iterator[None]:
    """Run perf in the guest, and save its samples."""
    server = bench.net.server
    perf = (
        f"perf record --all-cpus -g --event cpu-clock:I --count {SAMPLE_PERIOD}"
        " --clockid monotonic --no-buildid --no-bpf-event --mmap-pages 4096"
        " --output /tmp/perf.data -- sh -c 'echo ready; exec sleep infinity'"
    )
    with server.running(bench.logs / "perf.log", perf, piped=True):
        bench.net.wait_for("perf", lambda: server.ask("line", "perf"))
        yield
    shutil.copyfile("/tmp/perf.data", out / "perf.data")


def save_symbols(bench: Bench, out: Path) -> None:
    """What flame.py needs beside the samples."""
    (out / "kallsyms").write_bytes(Path("/proc/kallsyms").read_bytes())
    (out / "window").write_text("{:.6f},{:.6f}".format(*bench.window))


def figure(row: str, case: str, profile: str, value: float) -> dict[str, object]:
    print(f"    {row} {case}/{profile}: {value:,.1f}", flush=True)
    return {"row": row, "case": case, "profile": profile, "value": round(value, 1)}


def measure_row(
    bench: Bench, name: str, job: Any, out: Path
) -> Iterator[dict[str, object]]:
    row = ROWS[name]
    if clients := PARTS[job["part"]].clients:
        assert isinstance(row, OpenVpn)
        modules = {"capacity": capacity, "capacity-4k": capacity, "storm": storm}
        module = modules.get(job["part"], scale)
        for case, value in module.measure(bench, row, clients).items():
            yield figure(name, case, AS_IT_IS, value)
        return

    tunnels: dict[object, list[tuple[str, str]]] = {}
    for case, profile in job["rows"][name]:
        alone = CASES[case].adds_peers or CASES[case].own_tunnel
        shared = (case, profile) if alone else CASES[case].settings
        tunnels.setdefault(shared, []).append((case, profile))

    def take(case: str, profile: str) -> dict[str, object]:
        in_uml = job["part"] == "native"
        with contextlib.ExitStack() as stack:
            stack.enter_context(bench.net.profile(profile))
            if job["sample"]:
                stack.callback(save_symbols, bench, out)
            if job["sample"] and not in_uml:
                stack.enter_context(sampling(bench, out))
            method = CASES[case].native if in_uml else CASES[case].measure
            assert method
            return figure(name, case, profile, method(bench, row))

    for columns in tunnels.values():
        first = CASES[columns[0][0]]
        with contextlib.ExitStack() as stack:
            if not first.own_tunnel:
                stack.enter_context(tunnel(bench, row, first.settings))
            figures = [take(*column) for column in columns]
        yield from figures


def measure(job: Any, out: Path, stack: contextlib.ExitStack) -> None:
    if job["part"] == "vms":
        net = network.guests(stack)
    elif job["part"] == "hosts":
        net = network.real_hosts(stack, job["ssh"], job["server"], job["client"])
    else:
        net = network.namespaces(stack)
    figures = stack.enter_context((out / "figures.jsonl").open("a", buffering=1))
    machine = describe(net.server)
    loaded = "ours"
    if job["part"] == "counted":
        # Loading a cipher on demand times out when the clock jumps. Some are built
        # in, so modprobe may fail.
        succeeds(net.server, "modprobe -qa gcm ctr ghash chacha20poly1305 chacha20")

    for name in [*job["rows"]] * job["rounds"]:
        logs, driver = out / name, ROWS[name].driver
        logs.mkdir(exist_ok=True)
        bench = Bench(net, logs, Path(job["pki"]), job["programs"], job["seconds"])
        try:
            if driver and driver != loaded and driver in job["drivers"]:
                loaded = ""
                load_driver(net, job["drivers"][driver])
                loaded = driver
            for taken in measure_row(bench, name, job, out):
                print(json.dumps(taken | machine), file=figures)
        except BenchError as error:
            print(f"    {name} FAILED: {error}", flush=True)


def main() -> None:
    if GUEST == 2:
        network.serve_first_guest()
        return
    path = Path(sys.argv[1])
    try:
        with contextlib.ExitStack() as stack:
            measure(json.loads(path.read_text()), path.parent, stack)
    except BenchError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
