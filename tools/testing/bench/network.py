# SPDX-License-Identifier: MIT
"""Two hosts, as network namespaces joined by a veth pair."""

import contextlib
import json
import os
import subprocess
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

LINK = "lan"
ETHERNET_FRAME = 1514

# Arguments of 'ethtool -K'. Over veth a batch crosses whole; over a wire
# every packet crosses alone, and the receiver has to merge them again.
SEGMENTATION = [
    "tso",
    "tx-udp-segmentation",
    "tx-udp_tnl-segmentation",
    "tx-udp_tnl-csum-segmentation",
    "tx-gre-segmentation",
    "tx-gre-csum-segmentation",
]
PROFILES = {
    "veth": {"gro": "off"} | dict.fromkeys(SEGMENTATION, "on"),
    "wire": {"gro": "on"} | dict.fromkeys(SEGMENTATION, "off"),
}


class BenchError(Exception):
    """A figure would not mean what its row says."""


def require(condition: object, complaint: str) -> None:
    if not condition:
        raise BenchError(complaint)


def wait_for(what: str, condition: Callable[[], object]) -> None:
    # Counted in tries: a clock that counts instructions leaps over idle time.
    for _ in range(200):
        if condition():
            return
        time.sleep(0.1)
    raise BenchError(f"gave up waiting for {what}")


def run(*command: str | Path) -> str:
    result = subprocess.run(command, capture_output=True, text=True)
    words = " ".join(map(str, command))
    require(not result.returncode, f"{words}: {result.stderr or result.stdout}")
    return result.stdout


class Host:
    def __init__(self, name: str, address: str, stack: contextlib.ExitStack) -> None:
        self.name = name
        self.address = address
        self.stack = stack
        run("ip", "netns", "add", name)
        stack.callback(run, "ip", "netns", "delete", name)

    def run(self, *command: str | Path) -> str:
        return run("ip", "netns", "exec", self.name, *command)

    def ip(self, words: str) -> Any:
        return json.loads(run("ip", "-n", self.name, "-json", *words.split()) or "[]")

    def link(self, device: str) -> Any:
        return self.ip(f"-details -statistics link show dev {device}")[0]

    def start(self, *command: str | Path) -> None:
        """Run a program until the network is taken down."""
        path = Path(os.environ["OVPN_OUT"], f"{self.name}-{command[0]}.log")
        with path.open("w") as log:
            process = subprocess.Popen(
                ["ip", "netns", "exec", self.name, *command], stdout=log, stderr=log
            )
        self.stack.callback(process.wait)
        self.stack.callback(process.terminate)

    def wait_for_port(self, port: int) -> None:
        wait_for(f"port {port}", lambda: self.run("ss", "-Hlntu", f"sport {port}"))


class Network:
    def __init__(self, stack: contextlib.ExitStack) -> None:
        self.server = Host("server", "192.0.2.1", stack)
        self.client = Host("client", "192.0.2.2", stack)
        self.server.ip(f"link add {LINK} type veth peer {LINK} netns client")
        for host in self:
            host.ip(f"address add {host.address}/24 dev {LINK}")
            host.ip(f"link set {LINK} up")

    def __iter__(self) -> Iterator[Host]:
        return iter((self.server, self.client))

    @contextlib.contextmanager
    def profile(self, name: str) -> Iterator[None]:
        """Set the link up, and afterwards check that it behaved so."""
        features = [word for pair in PROFILES[name].items() for word in pair]
        for host in self:
            host.run("ethtool", "-K", LINK, *features)
        before = self.client.link(LINK)["stats64"]["tx"]
        yield
        after = self.client.link(LINK)["stats64"]["tx"]
        size, count = (after[key] - before[key] for key in ("bytes", "packets"))
        require(
            name != "wire" or size <= count * ETHERNET_FRAME,
            f"{size} bytes crossed the wire in only {count} packets",
        )
