# SPDX-License-Identifier: MIT
"""A server with its own folder of hooks and files, and ways to connect clients."""

import asyncio
import itertools
import signal
from dataclasses import dataclass
from pathlib import Path

from ovpntest.env import BUILD, PKI
from ovpntest.netns import Lab
from ovpntest.process import Process
from ovpntest.wait import until

from lib.programs import OURS, STOCK, Program
from lib.tunnel import PORT, Endpoint, await_connected, make_server, start_client

AUTH_FAILED = "AUTH_FAILED"


@dataclass
class HookCall:
    """One run of a hook."""

    args: list[str]
    env: dict[str, str]


class ServerFixture:
    """In options, files and scripts, @/ stands for the fixture's folder."""

    server: Endpoint

    def __init__(self, lab: Lab, name: str = "server"):
        self.lab = lab
        self.host = lab.host(name)
        self.folder = lab.folder / name
        (self.folder / "ccd").mkdir(parents=True)
        self._numbers = itertools.count(1)

    def expand(self, text: str) -> str:
        return text.replace("@/", f"{self.folder}/")

    def write(self, name: str, text: str) -> Path:
        """Replace a file atomically. ';' separates its lines."""
        draft = self.folder / "draft"
        draft.write_text(self.expand(text).replace(";", "\n") + "\n")
        return draft.replace(self.folder / name)

    def script(self, name: str, body: str = "") -> None:
        """Make a hook that records its arguments and environment, then runs `body`."""
        path = self.folder / name
        note = (
            '{ env; for a; do printf "ARG=%s\\n" "$a"; done; } >@/call.$$\n'
            f"echo $$ {name} >>@/calls\n"
        )
        path.write_text(self.expand(f"#!/bin/sh\n{note}{body}\n"))
        path.chmod(0o755)

    def hook_history(self) -> list[tuple[str, HookCall]]:
        index = self.folder / "calls"
        found = []
        for line in index.read_text().splitlines() if index.exists() else []:
            pid, name = line.split()
            notes = (self.folder / f"call.{pid}").read_text().splitlines()
            pairs = [note.partition("=")[::2] for note in notes]
            args = [value for key, value in pairs if key == "ARG"]
            found.append((name, HookCall(args, {k: v for k, v in pairs if k != "ARG"})))
        return found

    def calls(self, name: str) -> list[HookCall]:
        return [call for hook, call in self.hook_history() if hook == name]

    async def await_calls(self, name: str, count: int = 1) -> list[HookCall]:
        async def enough() -> list[HookCall]:
            calls = self.calls(name)
            return calls if len(calls) >= count else []

        return await until(f"{count} calls of {name}", enough)

    async def start(self, options: str = "", program: Program = OURS) -> Endpoint:
        options = self.expand(f"script-security 3; tmp-dir @/; {options}")
        self.server = make_server(program, self.host, options)
        await self.host.ip("link set lo up")
        self.server.start()
        await self.server.ready()
        return self.server

    async def reload(
        self, more: str = "", outcome: str = "new configuration is in force"
    ) -> None:
        """Send SIGHUP with `more` added to the first config; wait for `outcome`."""
        options = f"{self.server.options}; {self.expand(more)}"
        config = self.lab.folder / f"{self.host.name}.conf"
        config.write_text(options.replace(";", "\n") + "\n")
        line = len(self.server.process.lines)
        self.server.process.send(signal.SIGHUP)
        await self.server.process.expect(outcome, line)

    def login_option(self, user: str, password: str) -> str:
        """The auth-user-pass option for a client with this user name and password."""
        path = self.folder / f"login{next(self._numbers)}"
        path.write_text(f"{user}\n{password}\n")
        return f"auth-user-pass {path}"

    async def start_client(
        self, identity: str = "client1", options: str = "", program: Program = STOCK
    ) -> Endpoint:
        """Start a client, without waiting for it."""
        name = f"{self.host.name}-client{next(self._numbers)}"
        options = self.expand(f"connect-retry 1; {options}")
        return await start_client(self.server, program, name, options, identity)

    async def connect_client(
        self, identity: str = "client1", options: str = "", program: Program = STOCK
    ) -> Endpoint:
        """Start a client, and wait until its tunnel carries traffic."""
        client = await self.start_client(identity, options, program)
        await await_connected(self.server, client)
        return client

    async def expect_refusal(
        self,
        cause: str,
        identity: str = "client1",
        options: str = "",
        program: Program = STOCK,
    ) -> Endpoint:
        """Start a client that must get AUTH_FAILED, with `cause` in the log."""
        line = len(self.server.process.lines)
        client = await self.start_client(identity, options, program)
        await self.server.process.expect(f"refused: .*{cause}", line)
        await client.process.expect(AUTH_FAILED)
        await client.process.wait()
        assert not client.host.has_device("tun0")
        return client

    async def revoke(self, *identities: str) -> None:
        """Replace @/crl.pem with a CRL that revokes exactly these identities."""
        (self.folder / "index").write_text("")
        config = self.write(
            "ca.cnf",
            "[ca];default_ca=own;[own];database=@/index;default_md=sha256;"
            f"certificate={PKI}/ca.crt;private_key={PKI}/ca.key;default_crl_days=1",
        )
        openssl = ["openssl", "ca", "-config", str(config)]
        for name in identities:
            await self.host.run(*openssl, "-revoke", f"{PKI}/{name}.crt")
        await self.host.run(*openssl, "-gencrl", "-out", f"{self.folder}/crl.new")
        (self.folder / "crl.new").replace(self.folder / "crl.pem")


async def stop_all(*ends: Endpoint) -> None:
    await asyncio.gather(*(end.process.stop() for end in ends))


def start_crowd(server: Endpoint, identity: str = "client1") -> Process:
    """Start ovpn-crowd, which runs many clients in one process. They send no pings."""
    files = "ca.crt", f"{identity}.crt", f"{identity}.key"
    crowd = str(BUILD / "ovpn-crowd"), "127.0.0.1", str(PORT), *files
    return server.host.spawn(*crowd, name="crowd", cwd=PKI)
