# SPDX-License-Identifier: MIT
"""Tunnels between the two guests of 'vm/run --second'.

Both guests start their end of each tunnel. The first then runs the checks, and the
second echoes data and runs the first one's commands.
"""

import asyncio
import json
import os
import random
import socket
import socketserver
import subprocess
import threading
import traceback
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from . import ktap
from .command import output
from .env import GUEST, PKI, SLOWDOWN, guest_address
from .wait import until

TIMEOUT = 120 * SLOWDOWN
ECHO_PORT, COMMAND_PORT = 7, 11
BLOCK_SIZE, BLOCKS = 50_000, 10
ECHOED_BYTES = BLOCK_SIZE * BLOCKS


@dataclass(frozen=True)
class Tunnel:
    number: int
    # The guest that is the server.
    server: int
    proto: str
    cipher: str
    cable: int = 0

    @property
    def device(self) -> str:
        return f"tun{self.number}"

    def start(self, *program: str | Path) -> None:
        port = 1194 + self.number
        if self.server == GUEST:
            role = f"--server 10.8.{self.number}.0 255.255.255.0 --topology subnet"
            role += f" --port {port} --dh none --cert server.crt --key server.key"
        else:
            remote = guest_address(self.server, self.cable, self.proto.endswith("6"))
            role = f"--client --remote {remote} {port} --nobind --connect-retry 1 1"
            role += " --cert client1.crt --key client1.key"
        options = f"{role} --ca ca.crt --dev {self.device} --proto {self.proto}"
        options += f" --data-ciphers {self.cipher} --verb 3"
        with Path(os.environ["OVPN_OUT"], f"{self.device}.log").open("w") as log:
            subprocess.Popen(
                [*program, *options.split()], cwd=PKI, stdout=log, stderr=log
            )

    def connect(self) -> socket.socket:
        """Connect to the second guest's echo port, once the tunnel carries that."""
        return connect(f"10.8.{self.number}.{self.server % 2 + 1}", ECHO_PORT)

    def echo(self) -> None:
        """Send data to the second guest, and check each byte that comes back."""
        with self.connect() as sock, sock.makefile("rb") as echo:
            for seed in range(BLOCKS):
                data = random.Random(seed).randbytes(BLOCK_SIZE)
                sock.sendall(data)
                assert echo.read(BLOCK_SIZE) == data, "the data changed on its way"

    def state(self) -> Any:
        """What ovpnctl shows of this guest's device."""
        shown = json.loads(output("ovpnctl", "--json", "show", self.device))
        return shown["devices"][0]


class Echo(socketserver.BaseRequestHandler):
    def handle(self) -> None:
        while data := self.request.recv(BLOCK_SIZE):
            self.request.sendall(data)


class Command(socketserver.StreamRequestHandler):
    def handle(self) -> None:
        command = json.loads(self.rfile.readline())
        self.wfile.write(json.dumps(output(*command)).encode())


def serve() -> None:
    """The second guest's part."""
    for port, handler in ((ECHO_PORT, Echo), (COMMAND_PORT, Command)):
        server = socketserver.ThreadingTCPServer(("", port), handler)
        threading.Thread(target=server.serve_forever).start()


def connect(address: str, port: int) -> socket.socket:
    async def connected() -> socket.socket | None:
        try:
            return socket.create_connection((address, port), 3)
        except OSError:
            return None

    sock = asyncio.run(until(f"an answer from {address}", connected, TIMEOUT))
    sock.settimeout(TIMEOUT)
    return sock


def second_output(*command: str) -> str:
    """Run a command on the second guest, and return what it prints."""
    with connect(guest_address(2), COMMAND_PORT) as sock, sock.makefile("rb") as reply:
        sock.sendall(json.dumps(command).encode() + b"\n")
        printed = reply.read()
    assert printed, f"{command} failed on the second guest"
    return str(json.loads(printed))


def run_checks(checks: Mapping[str, Callable[[], None]]) -> int:
    """The first guest's part. It prints KTAP, and returns the exit status."""
    report = ktap.Report(len(checks))
    for name, check in checks.items():
        try:
            check()
        except Exception:
            report.result(name, traceback.format_exc().splitlines())
        else:
            report.result(name)
    return 0 if report.all_passed else 1
