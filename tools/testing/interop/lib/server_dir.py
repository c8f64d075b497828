# SPDX-License-Identifier: MIT
"""A server's directory, as 'ovpnctl init' and 'ovpnctl client' keep it."""

import json
from pathlib import Path

from ovpntest.env import BUILD
from ovpntest.netns import Host, Lab
from ovpntest.process import Process

from lib.programs import READY, STOCK, Json, Program

# The longest name that OpenVPN takes: 64 bytes.
ODD_NAME = "Zoë O'Neil #2 ".ljust(63, "x")


class ServerDir:
    """A server's files, under a path that needs quoting."""

    def __init__(self, lab: Lab):
        self.lab = lab
        self.host = lab.host("server")
        self.dir = lab.folder / 'etc "a\\b" #ü' / "server"
        self.folder = self.dir / "vpn"
        self.config = self.dir / "vpn.conf"
        # The server reads its revocation list as nobody.
        lab.folder.chmod(0o755)

    async def run(self, *words: str, umask: str = "077") -> tuple[int, list[str]]:
        command = [str(BUILD / "ovpnctl"), "dir", str(self.dir)]
        command[1:1] = words
        shell = ["sh", "-c", f'umask {umask} && exec "$@"', "sh"]
        process = self.host.spawn(*shell, *command, name="ovpnctl", cwd=self.lab.folder)
        return await process.wait(), process.lines

    async def run_json(self, *words: str, **options: str) -> Json:
        status, lines = await self.run("--json", *words, **options)
        assert status == 0, lines
        return json.loads(lines[0])

    def snapshot(self) -> dict[Path, bytes]:
        paths = self.lab.folder.rglob("*")
        return {p: p.read_bytes() if p.is_file() else b"" for p in paths}

    async def assert_fails(self, status: int, reason: str, *words: str) -> None:
        before = self.snapshot()
        got, lines = await self.run(*words)
        assert got == status and reason in lines[0], (words, got, lines)
        assert self.snapshot() == before, words

    async def clients(self) -> list[Json]:
        return (await self.run_json("client", "list"))["clients"]

    async def statuses(self) -> list[tuple[str, str]]:
        return [(client["name"], client["status"]) for client in await self.clients()]

    async def start(self, program: Program) -> Process:
        process = self.host.spawn(*program.command(self.config), name=program.name)
        await process.expect(READY)
        return process

    def start_client(
        self, host: Host, program: Program, name: str, *options: str
    ) -> Process:
        command = *program.command(self.lab.folder / f"{name}.ovpn"), *options
        return host.spawn(
            *command, name=f"{program.name} as {name}", cwd=self.lab.folder
        )

    async def assert_connects(
        self, host: Host, name: str, *options: str, program: Program = STOCK
    ) -> None:
        client = self.start_client(host, program, name, *options)
        await client.expect(program.ready)
        await client.stop()

    async def assert_revoked(self, server: Process, host: Host, name: str) -> None:
        line = len(server.lines)
        client = self.start_client(host, STOCK, name)
        await server.expect("has been revoked|certificate revoked", line)
        assert not client.count(READY)
        await client.stop()

    async def listed_serials(self) -> list[str]:
        """What OpenSSL finds in the first CRL."""
        path = f"{self.folder}/crl.pem"
        lines = await self.host.run("openssl", "crl", "-noout", "-text", "-in", path)
        return sorted(line.split()[-1] for line in lines if "Serial Number" in line)


async def new_server_dir(lab: Lab, *settings: str) -> ServerDir:
    server_dir = ServerDir(lab)
    await server_dir.run_json("init", "vpn.example.com", *settings)
    return server_dir


async def server_dir_and_client_host(lab: Lab) -> tuple[ServerDir, Host]:
    server_dir, host = ServerDir(lab), lab.host("client")
    link = await lab.link(server_dir.host, host)
    await server_dir.run_json("init", link.address(1))
    return server_dir, host
