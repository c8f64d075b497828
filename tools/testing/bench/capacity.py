# SPDX-License-Identifier: MIT
"""How long a server with many clients is held up by one event, and what a client costs.

Documentation/capacity.rst has the method. The server runs with ovpn-turns.so, which
records the longest turn of its event loop.
"""

import contextlib
import copy
import datetime
import ipaddress
import os
import signal
import socket
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from network import require
from ovpntest.turns import Turns
from rows import DEVICE, PORT, Bench, OpenVpn, OursOnTun
from scale import Server

# The first so many clients are compared with the last so many.
USUAL = 4000
# They connect at once, so the clients of each are spread over the server's heap.
CROWDS = ["crowd1", "crowd2", "crowd3", "crowd4"]
HOOKED = 200
IROUTES = 20_000
CRL_ENTRIES = 100_000
POOL_NAMES = 65_000
METRICS = "127.0.0.1 9176"
SCRAPE = "import urllib.request as r; r.urlopen('http://127.0.0.1:9176/metrics').read()"
HOOK = "script-security 2\nclient-connect /bin/true\n"


def make_crls(pki: Path) -> list[bytes]:
    """A long list, and the same with client2 in it."""
    ca, client = (
        x509.load_pem_x509_certificate((pki / f"{name}.crt").read_bytes())
        for name in ("ca", "client2")
    )
    key = serialization.load_pem_private_key((pki / "ca.key").read_bytes(), None)
    now, day = datetime.datetime.now(datetime.UTC), datetime.timedelta(1)
    serials = [x509.random_serial_number() for _ in range(CRL_ENTRIES)]
    entries = [
        x509.RevokedCertificateBuilder(serial, now - day).build()
        for serial in [*serials, client.serial_number]
    ]
    return [
        x509.CertificateRevocationListBuilder(
            ca.subject, now - day, now + day, [], listed
        )
        .sign(key, hashes.SHA256())  # type: ignore[arg-type]
        .public_bytes(serialization.Encoding.PEM)
        for listed in (entries[:-1], entries)
    ]


class Run:
    """One server, its crowds, and the figures so far."""

    def __init__(self, bench: Bench, row: OpenVpn, stack: contextlib.ExitStack):
        self.bench, self.net, self.stack = bench, bench.net, stack
        self.ours = isinstance(row, OursOnTun)
        self.folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        self.turns = Turns(self.folder / "turns")
        self.figures: dict[str, float] = {"turn-blocked": 0}
        self.clients = 0
        self.crls = make_crls(bench.pki)
        self.write_files()

        self.row = copy.copy(row)
        self.row.program = " ".join([*self.turns.prefix(), row.program])
        self.net.server.ip("link set lo up")
        ports = "/proc/sys/net/ipv4/ip_local_port_range"
        self.net.client.ask("write", ports, "1024 65535")
        options = f"--config {self.folder}/server.conf"
        self.server = Server(bench, self.row, stack, options)
        kind = self.net.server.link(DEVICE)["linkinfo"]["info_kind"]
        require(kind == row.kind, f"the server used {kind}, not {row.kind}")
        self.start_crowds()

    def write_files(self) -> None:
        site = ipaddress.ip_address("10.0.0.0")
        iroutes = (f"iroute {site + 256 * n} 255.255.255.0\n" for n in range(IROUTES))
        pool = ipaddress.ip_address("198.19.0.2")
        names = (f"user{n},{pool + n},\n" for n in range(POOL_NAMES))
        (self.folder / "ccd").mkdir()
        (self.folder / "ccd/client3").write_text("".join(iroutes))
        (self.folder / "pool").write_text("".join(names))
        (self.folder / "crl.pem").write_bytes(self.crls[0])
        self.write_config()

    def write_config(self, more: str = "") -> None:
        """Stock OpenVPN disconnects nobody for a revocation, so it gets no CRL."""
        lines = [
            "max-clients 65000",
            f"max-routes-per-client {2 * IROUTES}",
            "explicit-exit-notify",
            "connect-freq-initial 1000000 1",
            f"client-config-dir {self.folder}/ccd",
            f"status {self.folder}/status 3600",
            "status-version 2",
        ]
        if self.ours:
            lines += [
                f"crl-verify {self.folder}/crl.pem",
                f"ifconfig-pool-persist {self.folder}/pool 10",
                f"metrics {METRICS}",
                "metrics-per-client",
            ]
        (self.folder / "server.conf").write_text("\n".join([*lines, more]))

    def start_crowds(self) -> None:
        bench, net = self.bench, self.net
        identities = dict.fromkeys(CROWDS, "client1")
        identities |= {"revoked": "client2", "site": "client3", "newcomers": "client4"}
        files = {
            name: " ".join(self.row.copy_credentials(bench, net.client, identity))
            for name, identity in identities.items()
        }
        for name in identities:
            crowd = f"ovpn-crowd {net.server.address} {PORT} {files[name]}"
            log = bench.logs / f"{name}.log"
            self.stack.enter_context(net.client.running(log, crowd, True))

    def tell(self, crowds: list[str], command: str) -> None:
        for name in crowds:
            self.net.client.ask("write_line", name, command)
        for name in crowds:
            while not self.net.client.ask("line", name):
                self.net.client.ask("check")

    def connect(self, crowds: list[str], each: int) -> None:
        self.tell(crowds, f"connect {each}")
        self.clients += each * len(crowds)

    def leave(self, crowds: list[str], each: int) -> None:
        """The pause outlasts the time for which a server keeps those that left."""
        self.tell(crowds, "leave")
        self.clients -= each * len(crowds)
        self.server.await_clients(self.clients)
        time.sleep(self.bench.seconds)

    def signal(self, number: signal.Signals) -> None:
        os.kill(int(self.server.proc.name), number)

    def settle(self) -> None:
        """Wait until the server has nothing left to do."""
        before = -1.0
        while (now := self.server.cpu_seconds()) - before > 0.01:
            before = now
            time.sleep(0.5)

    def reload(self, more: str) -> None:
        self.write_config(more)
        self.signal(signal.SIGHUP)
        self.settle()

    def manage(self, command: str, prefix: str, lines: int) -> None:
        """Send a command, and read until so many lines have begun with `prefix`."""
        with socket.socket(socket.AF_UNIX) as sock:
            sock.settimeout(60)
            sock.connect(f"{self.server.proc}/cwd/management")
            sock.sendall(f"{command}\n".encode())
            with sock.makefile() as reply:
                while lines:
                    line = reply.readline()
                    require(line and line != "END\n", f"{command} left clients out")
                    lines -= line.startswith(prefix)

    @contextlib.contextmanager
    def event(self, name: str) -> Iterator[None]:
        self.turns.reset()
        yield
        for case, figure in (f"turn-{name}", "cpu_ns"), ("turn-blocked", "busy_ns"):
            longest = self.turns.most(figure) / 1e6
            require(longest, "no turn of the server's loop was seen")
            self.figures[case] = max(self.figures.get(case, 0), longest)

    def cost_of(self, count: int) -> float:
        """In microseconds of CPU for each of so many more clients."""
        start = self.server.cpu_seconds()
        self.connect(CROWDS, count // len(CROWDS))
        return 1e6 * (self.server.cpu_seconds() - start) / count

    def hook_cost(self) -> float:
        """In microseconds of the loop's CPU for each client."""
        with self.event("reload"):
            self.reload(HOOK)
        with self.event("connect"):
            self.connect(["newcomers"], HOOKED)
            cost = self.turns.total("cpu_ns") / 1000 / HOOKED
        self.leave(["newcomers"], HOOKED)
        return cost

    def fill(self, clients: int) -> None:
        self.connect(["revoked"], 1)
        if self.ours:
            self.figures["hook-empty"] = self.hook_cost()
            self.reload("")
        memory = self.server.memory()
        with self.event("connect"):
            self.figures["first-cpu"] = self.cost_of(USUAL)
            self.figures["first-idle"] = (self.server.memory() - memory) / USUAL
            if clients > USUAL:
                self.cost_of(clients - 2 * USUAL)
                last = self.cost_of(USUAL)
                idle = (self.server.memory() - memory) / clients
                self.figures["last-cpu"] = 100 * last / self.figures["first-cpu"]
                self.figures["all-idle"] = 100 * idle / self.figures["first-idle"]
        self.server.await_clients(self.clients)

    def report(self) -> None:
        with self.event("status"):
            self.manage("status 2", "ROUTING_TABLE,198.", self.clients)
            self.settle()
            if self.ours:
                self.manage("bytecount 1", ">BYTECOUNT_CLI:", self.clients)
                self.net.server.ask("run", ["python3", "-c", SCRAPE])
                self.net.server.run("sh -c 'ovpnctl --json show >/dev/null'")
                self.signal(signal.SIGUSR2)
                self.settle()

    def route(self) -> None:
        with self.event("iroutes"):
            self.connect(["site"], 1)
            self.manage("status 2", "ROUTING_TABLE,10.", IROUTES)
            self.leave(["site"], 1)

    def revoke(self) -> None:
        (self.folder / "draft").write_bytes(self.crls[1])
        with self.event("revoke"):
            cpu, start = self.server.cpu_seconds(), time.monotonic()
            (self.folder / "draft").replace(self.folder / "crl.pem")
            waits = []
            while time.monotonic() < start + 3:
                asked = time.monotonic()
                self.connect(["newcomers"], 1)
                waits.append(time.monotonic() - asked)
                time.sleep(0.1)
            self.clients -= 1
            self.server.await_clients(self.clients)
            self.settle()
        self.figures["revoke-cpu"] = 1000 * (self.server.cpu_seconds() - cpu)
        self.figures["revoke-wait"] = 1000 * max(waits)
        self.leave(["newcomers"], len(waits))

    def stop(self) -> None:
        def has_exited() -> bool:
            return ") Z " in (self.server.proc / "stat").read_text()

        with self.event("exit"):
            self.signal(signal.SIGTERM)
            deadline = time.monotonic() + 120
            while not has_exited():
                require(time.monotonic() < deadline, "the server does not exit")
                time.sleep(0.2)


def measure(bench: Bench, row: OpenVpn, clients: int) -> dict[str, float]:
    """Returns a figure for each of CAPACITY_CASES that the row and the number allow."""
    with contextlib.ExitStack() as stack:
        run = Run(bench, row, stack)
        run.fill(clients)
        run.report()
        run.route()
        if run.ours:
            run.revoke()
            run.figures["hook-full"] = run.hook_cost()
        with run.event("leave"):
            run.leave(CROWDS[:2], clients // len(CROWDS))
        run.stop()
        return run.figures
