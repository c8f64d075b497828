# SPDX-License-Identifier: MIT
"""Debian's systemd-resolved, resolvconf and openresolv, in a mount namespace."""

import asyncio
import functools
from pathlib import Path

from ovpntest.command import output
from ovpntest.env import TOP
from ovpntest.netns import Host
from ovpntest.process import Process
from ovpntest.wait import until

from lib.files import script
from lib.programs import Program
from lib.tunnel import Endpoint

STUB = "/run/systemd/resolve/stub-resolv.conf"
UNIT = TOP / "userspace/openvpnd/systemd/common.service"

# Whatever is written to /etc or /run stays in memory, and in the namespace.
SETUP = """
mount -t tmpfs -o mode=755 run /run
mkdir /run/etc /run/work /run/dbus /run/systemd
lay() {
    target=$1 lower= ; shift
    for package in $PACKAGES; do for part; do
        [ ! -d $package/$part ] || lower=$lower$package/$part:
    done; done
    [ -z "$lower" ] || mount -t overlay -o lowerdir=$lower$target$more overlay $target
}
more=
lay /usr/lib lib usr/lib
lay /usr/libexec usr/libexec
lay /usr/bin usr/bin
lay /usr/sbin sbin usr/sbin
more=,upperdir=/run/etc,workdir=/run/work
lay /etc etc
[ "$(stat -f -c %T /etc)" = overlayfs ] && touch /etc/own && [ -e /run/etc/own ] || exit

rm -f /etc/resolv.conf /etc/nsswitch.conf /etc/machine-id
printf 'hosts: dns\\npasswd: files\\ngroup: files\\n' >/etc/nsswitch.conf
tr -d - </proc/sys/kernel/random/uuid >/etc/machine-id
echo systemd-resolve:x:64000:64000::/:/bin/false >>/etc/passwd
echo resolv_conf=/etc/resolv.conf >/etc/resolvconf.conf
mkdir -p /etc/systemd
printf '[Resolve]\\nFallbackDNS=\\nLLMNR=no\\nMulticastDNS=no\\nDNSSEC=no\\n' \\
    >/etc/systemd/resolved.conf
echo ready
exec cat
"""
BUS = """<busconfig><type>system</type><auth>EXTERNAL</auth>
<listen>unix:path=/run/dbus/system_bus_socket</listen>
<policy context="default"><allow user="*"/><allow own="*"/>
<allow send_destination="*"/><allow receive_sender="*"/></policy></busconfig>
"""


@functools.cache
def unpacked() -> Path:
    return Path(output(TOP / "scripts/resolvers.sh"))


def with_unit_capabilities() -> str:
    """A command prefix that limits capabilities as the systemd units do."""
    names = [
        f"+{name.removeprefix('CAP_').lower()}"
        for line in UNIT.read_text().splitlines()
        if line.startswith("CapabilityBoundingSet=")
        for name in line.partition("=")[2].split()
    ]
    return f"setpriv --no-new-privs --bounding-set -all,{','.join(names)}"


class System:
    """A mount namespace with packages laid over the host's files.

    Where two packages have the same file, the one that is named first wins.
    """

    def __init__(self, host: Host):
        self.host = host
        self._enter: list[str] = []

    async def install(self, *packages: str, own_init: bool = False) -> None:
        cache = await asyncio.to_thread(unpacked)
        await self.lay(*(cache / package for package in packages), own_init=own_init)

    async def lay(self, *trees: Path, own_init: bool = False) -> None:
        """With `own_init`, add a PID namespace whose process 1 runs on `self.host`."""
        folders = " ".join(map(str, trees))
        private = ["unshare", "--mount", "--propagation", "private"]
        if own_init:
            private += ["--pid", "--kill-child", "--mount-proc"]
        holder = self.host.spawn(
            "env", f"PACKAGES={folders}", *private, "sh", "-ec", SETUP, name="mounts"
        )
        await holder.expect("^ready$")
        self._enter = ["nsenter", f"--mount=/proc/{holder.pid}/ns/mnt"]
        if own_init:
            self._enter.append(f"--pid=/proc/{holder.pid}/ns/pid_for_children")

    async def run(self, line: str) -> list[str]:
        return await self.host.run(*self._enter, "sh", "-ec", line)

    def spawn(self, *command: str, name: str = "") -> Process:
        name = name or Path(command[0]).name
        return self.host.spawn(*self._enter, *command, name=name)

    async def start_bus(self) -> None:
        config = self.host.lab.folder / "bus.conf"
        config.write_text(BUS)
        options = f"--config-file={config}", "--nosyslog", "--print-address"
        await self.spawn("dbus-daemon", *options, name="dbus").expect("^unix:")

    async def start_resolved(self) -> None:
        # resolved ignores a link until its operstate is up, and the kernel may
        # update that a second after the link.
        async def links_are_up() -> bool:
            links = await self.host.ip("link show up type veth")
            return all("state UP" in line for line in links if "state" in line)

        await until("the links' operstate to be up", links_are_up)
        await self.start_bus()
        self.host.spawn(*self._enter, "/lib/systemd/systemd-resolved", name="resolved")

        async def answers() -> bool:
            return "yes" in await self.run("! resolvectl dns || echo yes")

        await until("systemd-resolved to answer", answers)

    async def look_up(self, name: str) -> str:
        return (await self.run(f"getent ahostsv4 {name}"))[0].split()[0]

    async def name_servers(self) -> list[str]:
        return await self.run("sed -n 's/^nameserver //p' /etc/resolv.conf")

    def wrap(self, end: Endpoint) -> None:
        """Make `end` start in this namespace, with its systemd unit's capabilities."""
        program = end.program
        command = f'{" ".join(self._enter)} --wd="$PWD" {with_unit_capabilities()}'
        launcher = script(
            end.host.lab.folder / f"{end.host.name}-launch",
            f'exec {command} {program.locate()} "$@"',
        )
        end.program = Program(program.name, lambda: str(launcher), program.ours)
