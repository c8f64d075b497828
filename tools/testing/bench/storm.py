# SPDX-License-Identifier: MIT
"""What a server with an RSA-4096 key spends on a storm of clients.

The same clients connect to one server one by one, and to another many at a
time. They run in ovpn-crowd, which fails if any of them is turned away.
"""

import contextlib
import copy
import dataclasses
import os
import shutil
import tempfile
import time
from pathlib import Path

from network import require
from ovpntest.command import output
from rows import DEVICE, PORT, Bench, OpenVpn
from scale import Server

AT_A_TIME = 1000
# The clients are spread over its 256 networks of prefix length 24.
SOURCES, FIRST_SOURCE = "198.18.0.0/16", "198.18.0.1"


@dataclasses.dataclass
class Usage:
    """Times are in seconds, and memory in KiB."""

    cpu: float
    loop_cpu: float
    elapsed: float
    memory: int


def make_pki(usual: Path, folder: Path) -> None:
    for name in "ca.crt", "client1.crt", "client1.key":
        shutil.copy(usual / name, folder)
    key = folder / "server.key"
    generate = "openssl genpkey -quiet -algorithm RSA -pkeyopt rsa_keygen_bits:4096"
    output(*generate.split(), "-out", key)
    issue = (
        "openssl req -config /dev/null -x509 -subj /CN=server"
        " -addext keyUsage=digitalSignature -addext extendedKeyUsage=serverAuth"
    )
    signer = ("-CA", usual / "ca.crt", "-CAkey", usual / "ca.key")
    output(*issue.split(), *signer, "-key", key, "-out", folder / "server.crt")


def loop_cpu_seconds(server: Server) -> float:
    """The event loop of both servers runs on their first thread."""
    stat = (server.proc / "task" / server.proc.name / "stat").read_text()
    user, system = stat.rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def admit(bench: Bench, row: OpenVpn, clients: int, at_a_time: int) -> Usage:
    net = bench.net
    with contextlib.ExitStack() as stack:
        server = Server(bench, row, stack)
        kind = net.server.link(DEVICE)["linkinfo"]["info_kind"]
        require(kind == row.kind, f"the server used {kind}, not {row.kind}")
        files = " ".join(row.copy_credentials(bench, net.client, "client1"))
        crowd = f"ovpn-crowd {net.server.address} {PORT} {files}"
        stack.enter_context(net.client.running(bench.logs / "crowd.log", crowd, True))

        def tell(command: str) -> None:
            net.client.ask("write_line", "crowd", command)
            while not net.client.ask("line", "crowd"):
                net.client.ask("check")

        # What a server sets up for its first client is not a client's cost.
        for command in f"from {FIRST_SOURCE}", f"pace {at_a_time}", "connect 1":
            tell(command)
        cpu, loop_cpu = server.cpu_seconds(), loop_cpu_seconds(server)
        memory, start = server.memory(), time.monotonic()
        tell(f"connect {clients}")
        elapsed = time.monotonic() - start
        server.await_clients(clients + 1)
        time.sleep(bench.seconds)
        return Usage(
            server.cpu_seconds() - cpu,
            loop_cpu_seconds(server) - loop_cpu,
            elapsed,
            server.memory() - memory,
        )


def measure(bench: Bench, row: OpenVpn, clients: int) -> dict[str, float]:
    """Returns a figure for each of the storm's cases."""
    net = bench.net
    net.client.ip("link set lo up")
    net.client.ip(f"route replace local {SOURCES} dev lo")
    net.server.ip(f"route replace {SOURCES} via {net.client.address}")
    # Otherwise stock OpenVPN would answer only 100 first packets in 10 seconds.
    row = copy.copy(row)
    row.options += f" --connect-freq-initial {10 * clients} 1"

    with tempfile.TemporaryDirectory() as folder:
        make_pki(bench.pki, Path(folder))
        bench = dataclasses.replace(bench, pki=Path(folder))
        calm = admit(bench, row, clients, 1)
        storm = admit(bench, row, clients, AT_A_TIME)
    return {
        "calm-cpu": 1000 * calm.cpu / clients,
        "storm-cpu": 100 * storm.cpu / calm.cpu,
        "loop-share": 100 * max(run.loop_cpu / run.cpu for run in (calm, storm)),
        "storm-time": storm.elapsed,
        "calm-idle": calm.memory / clients,
        "storm-idle": storm.memory / clients,
    }
