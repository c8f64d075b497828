# SPDX-License-Identifier: MIT
"""A server that ovpnctl sets up."""

import json

from programs import BUILD
from tunnel import READY

# The longest name that OpenVPN takes: 64 bytes.
ODD_NAME = "Zoë O'Neil #2 ".ljust(63, "x")


class Site:
    """A server's files, under a path that needs quoting."""

    def __init__(self, lab):
        self.lab = lab
        self.host = lab.host("server")
        self.dir = lab.folder / 'etc "a\\b" #ü' / "server"
        self.folder = self.dir / "vpn"
        self.config = self.dir / "vpn.conf"
        # The server reads its revocation list as nobody.
        lab.folder.chmod(0o755)

    async def run(self, *words, umask="077"):
        command = [str(BUILD / "ovpnctl"), "dir", str(self.dir)]
        command[1:1] = words
        shell = ["sh", "-c", f'umask {umask} && exec "$@"', "sh"]
        process = self.host.spawn(*shell, *command, name="ovpnctl", cwd=self.lab.folder)
        return await process.wait(), process.lines

    async def ok(self, *words, **options):
        status, lines = await self.run("--json", *words, **options)
        assert status == 0, lines
        return json.loads(lines[0])

    def snapshot(self):
        return {p: p.is_file() and p.read_bytes() for p in self.lab.folder.rglob("*")}

    async def refuses(self, status, reason, *words):
        before = self.snapshot()
        got, lines = await self.run(*words)
        assert got == status and reason in lines[0], (words, got, lines)
        assert self.snapshot() == before, words

    async def clients(self):
        return (await self.ok("client", "list"))["clients"]

    async def statuses(self):
        return [(client["name"], client["status"]) for client in await self.clients()]

    async def start(self, program):
        process = self.host.spawn(*program.command(self.config), name=program.name)
        await process.expect(READY)
        return process

    def dial(self, host, program, name):
        profile = self.lab.folder / f"{name}.ovpn"
        return host.spawn(*program.command(profile), name=f"{program.name} as {name}")


async def new_site(lab, *settings):
    site = Site(lab)
    await site.ok("init", "vpn.example.com", *settings)
    return site
