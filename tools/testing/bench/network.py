# SPDX-License-Identifier: MIT
"""A server and a client: two namespaces, two VMs or two real hosts."""

import contextlib
import dataclasses
import json
import shlex
import socket
import subprocess
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO, Any

import agent
from ovpntest.env import guest_address

VETH = "lan"
ETHERNET_FRAME = 1514
FIRST_GUEST = guest_address(1)
SECOND_GUEST = (guest_address(2), 21100)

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
# The profile of a link whose offloads the benchmark leaves unchanged
AS_IT_IS = "link"


class BenchError(Exception):
    """A measurement failed, or did not use the path that its row names."""


def require(condition: object, message: str) -> None:
    if not condition:
        raise BenchError(message)


@dataclasses.dataclass
class Host:
    """Sends requests to the agent.py that runs on one host."""

    name: str
    address: str
    requests: IO[str]
    replies: IO[str]

    def ask(self, *request: object) -> Any:
        with contextlib.suppress(ConnectionError):
            print(json.dumps(request), file=self.requests, flush=True)
        line = self.replies.readline()
        require(line, f"lost touch with the {self.name}")
        reply = json.loads(line)
        require("error" not in reply, f"{self.name}: {reply.get('error')}")
        return reply["result"]

    def run(self, words: str) -> str:
        return str(self.ask("run", shlex.split(words)))

    def ip(self, words: str) -> Any:
        return json.loads(self.run(f"ip -json {words}") or "[]")

    def link(self, device: str) -> Any:
        return self.ip(f"-details -statistics link show dev {device}")[0]

    def device_towards(self, address: str) -> str:
        return str(self.ip(f"route get {address}")[0]["dev"])

    def add_link(self, device: str, words: str) -> None:
        self.ip(f"link add name {device} {words}")
        self.ask("defer", ["ip", "link", "delete", device])

    @contextlib.contextmanager
    def running(self, log: Path, words: str, piped: bool = False) -> Iterator[None]:
        """Run a program, known by its log's stem, until the block ends."""
        self.ask("start", log.stem, shlex.split(words), piped)
        try:
            yield
        finally:
            with log.with_stem(f"{log.stem}-{self.name}").open("a") as file:
                file.write(self.ask("stop", log.stem))


@dataclasses.dataclass
class Network:
    server: Host
    client: Host
    one_kernel: bool = False

    def __iter__(self) -> Iterator[Host]:
        return iter((self.server, self.client))

    def wait_for(self, what: str, condition: Callable[[], object]) -> None:
        # Unlike ovpntest.wait, this counts tries and sets no deadline: under
        # 'vm/run --icount' the clock jumps ahead whenever the guest is idle.
        for _ in range(300):
            if condition():
                return
            for host in self:
                host.ask("check")
            time.sleep(0.2)
        raise BenchError(f"gave up waiting for {what}")

    @contextlib.contextmanager
    def profile(self, name: str) -> Iterator[None]:
        """Set the link's offloads, and afterwards check the size of its packets."""
        if name == AS_IT_IS:
            yield
            return
        features = " ".join(word for pair in PROFILES[name].items() for word in pair)
        for host in self:
            host.run(f"ethtool -K {VETH} {features}")
        before = self.client.link(VETH)["stats64"]["tx"]
        yield
        after = self.client.link(VETH)["stats64"]["tx"]
        size, count = (after[key] - before[key] for key in ("bytes", "packets"))
        require(
            name != "wire" or size <= count * ETHERNET_FRAME,
            f"{size} bytes crossed the wire in only {count} packets",
        )


def spawn(
    stack: contextlib.ExitStack, name: str, address: str, command: list[str]
) -> Host:
    pipe = subprocess.PIPE
    process = subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True)
    stack.enter_context(process)
    assert process.stdin and process.stdout
    return Host(name, address, process.stdin, process.stdout)


AGENT = ["python3", "-BS", agent.__file__]


def namespaces(stack: contextlib.ExitStack) -> Network:
    server = spawn(stack, "server", "192.0.2.1", ["unshare", "--net", *AGENT])
    client = spawn(stack, "client", "192.0.2.2", ["unshare", "--net", *AGENT])
    server.ip(f"link add {VETH} type veth peer {VETH} netns {client.ask('pid')}")
    for host in server, client:
        host.ip(f"address add {host.address}/24 dev {VETH}")
        host.ip(f"link set {VETH} up")
    return Network(server, client, one_kernel=True)


def guests(stack: contextlib.ExitStack) -> Network:
    """For the first guest; the second runs serve_first_guest()."""
    server = spawn(stack, "server", FIRST_GUEST, AGENT)
    with socket.socket() as sock:
        # The VM's own time limit bounds this.
        while sock.connect_ex(SECOND_GUEST):
            time.sleep(0.5)
        ends = [stack.enter_context(sock.makefile(mode)) for mode in ("w", "r")]
    return Network(server, Host("client", SECOND_GUEST[0], *ends))


def serve_first_guest() -> None:
    with socket.create_server(SECOND_GUEST) as listener:
        sock, _ = listener.accept()
    agent.serve(sock.makefile("r"), sock.makefile("w"))


def real_hosts(
    stack: contextlib.ExitStack, ssh: str, server: list[str], client: list[str]
) -> Network:
    """Each host is given as its login and its address on the link."""
    remote = shlex.join(["python3", "-c", Path(agent.__file__).read_text()])

    def over_ssh(name: str, login: str, address: str) -> Host:
        return spawn(stack, name, address, [*shlex.split(ssh), login, remote])

    return Network(over_ssh("server", *server), over_ssh("client", *client))
