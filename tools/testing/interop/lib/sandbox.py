# SPDX-License-Identifier: MIT
"""A mount namespace for a daemon, with a mock resolver, terminal and /run."""

import os
import socket
from dataclasses import replace

from ovpntest.wait import until

from lib.files import script
from lib.tunnel import Endpoint

LAUNCHER = """exec unshare --mount sh -ec '
mount --bind {root}/run /run
mount --bind {root}/resolv.conf /etc/resolv.conf
mount --bind {root}/nsswitch.conf /etc/nsswitch.conf
{setup}
PATH={root}/bin:$PATH exec setsid {terminal} "$@"' - {program} "$@"
"""
RESOLVCONF = """records=/run/resolvconf/interface; mkdir -p $records
case $1 in -a) cat > "$records/$2";; -d) rm "$records/$2";; esac
"""


class Sandbox:
    """Makes `end` start in the namespace.

    With `resolved`, a mock systemd-resolved is running. With `terminal`, the daemon
    has one that answer() types on. `setup` is shell code that runs before the daemon.
    """

    def __init__(
        self,
        end: Endpoint,
        resolved: bool = False,
        terminal: bool = False,
        setup: str = "",
    ):
        lab = end.host.lab
        self.root = root = lab.folder / f"{end.host.name}-sandbox"
        for folder in ("run", "bin"):
            (root / folder).mkdir(parents=True)
        stub = "127.0.0.53" if resolved else "127.0.0.1"
        (root / "resolv.conf").write_text(f"nameserver {stub}\n")
        if resolved:
            path = root / "run/systemd/resolve/io.systemd.Resolve"
            path.parent.mkdir(parents=True)
            listener = end.host.socket(socket.AF_UNIX, socket.SOCK_STREAM)
            listener.bind(str(path))
            listener.listen()
        (root / "nsswitch.conf").write_text("hosts: dns\npasswd: files\ngroup: files\n")
        self.resolved_calls = root / "resolvectl.log"
        self.resolved_calls.touch()
        tell = f'echo "$*" >> {self.resolved_calls}' if resolved else "exit 1"
        script(root / "bin/resolvectl", tell)
        script(root / "bin/resolvconf", RESOLVCONF)

        self.screen = ""
        self._seen = 0
        tty = ""
        if terminal:
            self._master, slave = os.openpty()
            os.set_blocking(self._master, False)
            lab.resources.callback(os.close, self._master)
            lab.resources.callback(os.close, slave)
            tty = f"--ctty < {os.ttyname(slave)}"

        program = end.program
        text = LAUNCHER.format(
            root=root, setup=setup, terminal=tty, program=program.locate()
        )
        launcher = script(root / "launch", text)
        end.program = replace(program, locate=lambda: str(launcher))

    @property
    def resolvconf_records(self) -> dict[str, str]:
        records = self.root.glob("run/resolvconf/interface/*")
        return {record.name: record.read_text() for record in records}

    async def answer(self, prompt: str, line: str) -> None:
        async def shown() -> bool:
            try:
                self.screen += os.read(self._master, 4096).decode()
            except BlockingIOError:
                return prompt in self.screen[self._seen :]
            return await shown()

        await until(f"the prompt '{prompt}'", shown)
        self._seen = len(self.screen)
        os.write(self._master, f"{line}\n".encode())
