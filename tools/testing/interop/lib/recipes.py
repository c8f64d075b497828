# SPDX-License-Identifier: MIT
"""Servers that are set up from Documentation/logins.rst, in a mount namespace."""

import asyncio
import functools
import re
import shlex
import textwrap
from pathlib import Path

from ovpntest.command import output
from ovpntest.env import TOP
from ovpntest.netns import Lab
from ovpntest.process import Process

from lib.programs import OURS
from lib.resolvers import System
from lib.server_fixture import ServerFixture
from lib.tunnel import make_server

PASSWORD = "open sesame"

SETUP = f"""
printf '%s: files\\n' hosts passwd group shadow >/etc/nsswitch.conf
rm -f /etc/hosts /etc/shadow
echo 127.0.0.1 localhost ldap.example.com radius.example.com >/etc/hosts
echo alice:x:64001:64001::/:/bin/false >>/etc/passwd
echo "alice:$(openssl passwd -6 '{PASSWORD}'):19000::::::" >/etc/shadow
chmod 600 /etc/shadow
mkdir -p /etc/openvpn/server/ccd /run/openvpn-server
"""


@functools.cache
def packages() -> Path:
    return Path(output(TOP / "scripts/logins.sh"), "logins")


def recipe(title: str, name: str = "logins") -> dict[str, str]:
    """The blocks of one section of a page, by the comment that begins each."""
    page = (TOP / f"Documentation/{name}.rst").read_text()
    parts = re.split(r"(?m)^(.+)\n=+\n", page)
    blocks = re.findall(
        r"(?m)^    # (.*)\n((?:    .*\n)+)", parts[parts.index(title) + 1]
    )
    return {name: textwrap.dedent(text) for name, text in blocks}


class RecipeServer(ServerFixture):
    """It runs as nobody, with the capabilities that its systemd unit allows."""

    def __init__(self, lab: Lab, title: str):
        super().__init__(lab)
        self.blocks = recipe(title)
        self.system = System(self.host)

    async def install(self) -> None:
        await self.host.ip("link set lo up")
        await self.system.lay(await asyncio.to_thread(packages))
        files = {name: text for name, text in self.blocks.items() if name[0] == "/"}
        files["/etc/openvpn/server/vpn.conf"] = self.blocks["server config"]
        writes = "".join(
            f"printf %s {shlex.quote(text)} >{name}; chmod 600 {name}\n"
            for name, text in files.items()
        )
        await self.system.run(SETUP + writes)

    def spawn(self, program: str, *arguments: str) -> Process:
        """Start a program of the unpacked packages' /usr/sbin."""
        return self.system.spawn(str(packages() / "usr/sbin" / program), *arguments)

    def launch(self, more: str = "") -> None:
        self.lab.folder.chmod(0o755)
        self.folder.chmod(0o1777)
        options = f"{self.blocks['server config']}; user nobody; tmp-dir @/; {more}"
        self.server = make_server(OURS, self.host, self.expand(options))
        self.system.wrap(self.server)
        self.server.start()

    async def serve(self, more: str = "") -> None:
        self.launch(more)
        await self.server.ready()

    def login(self, password: str = PASSWORD, user: str = "alice") -> str:
        """The recipe's client options, with a file in place of the prompt."""
        option = self.login_option(user, password)
        return self.blocks["client config"].replace("auth-user-pass", option)
