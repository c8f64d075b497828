# SPDX-License-Identifier: MIT
"""A server's CPU time and memory while many clients connect, rekey and leave.

The clients all run in ovpn-crowd (crowd.c). It runs on the same kernel as the
server and this program, which reads the server's usage from /proc.
"""

import contextlib
import ctypes
import json
import os
import re
import time
from pathlib import Path

from network import require
from rows import DEVICE, PORT, Bench, OpenVpn

# The CPU time of the first FEW clients is compared with that of the last FEW.
FEW = 400
POOL = "198.19.0.0 255.255.0.0"


class Server:
    def __init__(
        self, bench: Bench, row: OpenVpn, stack: contextlib.ExitStack, options: str = ""
    ):
        self.net, self.row = bench.net, row
        more = (
            "--duplicate-cn --max-clients 8192 --management management unix"
            f" --tls-groups X25519 {options}"
        )
        row.start_server(bench, stack, POOL, more)
        self.proc = Path("/proc", str(self.net.server.ask("pid", "daemon")))
        clock = ctypes.c_int()
        ctypes.CDLL(None).clock_getcpuclockid(int(self.proc.name), ctypes.byref(clock))
        self.clock = clock.value

    def cpu_seconds(self) -> float:
        return time.clock_gettime(self.clock)

    def memory(self) -> int:
        """In KiB, without the files that it has mapped."""
        status = (self.proc / "status").read_text()
        return int(re.findall(r"RssAnon:\s+(\d+)", status)[0])

    def descriptors(self) -> int:
        return len(os.listdir(self.proc / "fd"))

    def await_clients(self, count: int) -> None:
        def counted() -> bool:
            answer = self.net.server.ask("manage", "management", "load-stats")
            return f"nclients={count}," in answer

        self.net.wait_for(f"the server to have {count} clients", counted)

    def check_kernel(self, key_ids: list[int]) -> None:
        """Wait until the module has a peer for each key id, with it as primary key."""

        def agrees() -> bool:
            shown = self.net.server.run(f"ovpnctl --json show {DEVICE}")
            [device] = json.loads(shown)["devices"]
            keys = [peer["keys"]["primary"] for peer in device["peers"]]
            return [key and key["key_id"] for key in keys] == key_ids

        if self.row.driver == "ours":
            self.net.wait_for(f"{len(key_ids)} peers in the kernel", agrees)


def measure(bench: Bench, row: OpenVpn, clients: int) -> dict[str, float]:
    """Returns a figure for each of the crowd's cases."""
    net = bench.net
    with contextlib.ExitStack() as stack:
        server = Server(bench, row, stack)
        kind = net.server.link(DEVICE)["linkinfo"]["info_kind"]
        require(kind == row.kind, f"the server used {kind}, not {row.kind}")
        files = " ".join(row.copy_credentials(bench, net.client, "client1"))
        crowd = f"ovpn-crowd {net.server.address} {PORT} {files}"
        stack.enter_context(net.client.running(bench.logs / "crowd.log", crowd, True))

        def cost(command: str, then_connected: int) -> float:
            start = server.cpu_seconds()
            net.client.ask("write_line", "crowd", command)
            # The crowd gives up by itself, after its hand-window.
            while not net.client.ask("line", "crowd"):
                net.client.ask("check")
            server.await_clients(then_connected)
            return server.cpu_seconds() - start

        # What a server sets up for its first client is not a client's cost. The
        # pauses outlast the time for which it keeps a client that has left.
        cost("connect 1", 1)
        cost("rekey", 1)
        cost("leave", 0)
        time.sleep(bench.seconds)
        memory, descriptors = server.memory(), server.descriptors()

        first = cost(f"connect {FEW}", FEW)
        middle = cost(f"connect {clients - 2 * FEW}", clients - FEW)
        last = cost(f"connect {FEW}", clients)
        server.check_kernel([0] * clients)
        time.sleep(bench.seconds)
        idle = server.memory() - memory

        rekeys = cost("rekey", clients)
        server.check_kernel([1] * clients)
        cost("leave", 0)
        server.check_kernel([])
        time.sleep(bench.seconds)
        return {
            "handshakes": clients / (first + middle + last),
            "rekeys": clients / rekeys,
            "growth": 100 * last / first,
            "idle": idle / clients,
            "memory-left": server.memory() - memory,
            "files-left": server.descriptors() - descriptors,
        }
