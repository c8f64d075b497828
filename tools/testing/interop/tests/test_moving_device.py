# SPDX-License-Identifier: MIT
"""A device that changes namespaces while the daemon uses it."""

import asyncio
import os
import re
from dataclasses import dataclass

from lib.cases import cases
from lib.files import script
from lib.programs import OURS, READY, Program
from lib.tunnel import AS_SERVER, BOTH_ROLES, DEVICE, connect, make_server, prepare
from ovpntest.env import SLOWDOWN, TOP

UNIT = TOP / "userspace/openvpnd/systemd/common.service"


async def configure_device_and_carry(tunnel):
    ours = tunnel.ours
    await ours.host.add_addresses(f"{ours.address}/24", device=DEVICE)
    await ours.host.ip(f"link set {DEVICE} up")
    await tunnel.carry()
    tunnel.assert_never_reconnected()


@cases(pair=BOTH_ROLES, plane="dco", alone=True)
async def rekeys_while_the_device_is_on_its_way(lab, pair):
    """For most of a move, the kernel lists the device in neither namespace."""
    tunnel = await connect(lab, pair, ours=f"reneg-sec {SLOWDOWN}")
    ours, container = tunnel.ours, lab.host("container")
    # Real-time priority lets the daemon look for the device in the middle of a move.
    os.sched_setscheduler(ours.process.pid, os.SCHED_FIFO, os.sched_param(1))

    rekeying = asyncio.create_task(ours.await_rekeys(6))
    while not rekeying.done():
        await ours.host.ip(f"link set {DEVICE} netns {container.path}")
        await container.ip(f"link set {DEVICE} netns {ours.host.path}")
        assert not ours.process.count("ERROR|cannot")
    await rekeying
    await configure_device_and_carry(tunnel)


@cases(smoke="*", alone=True)
async def starts_while_the_device_is_on_its_way(lab):
    """The up script exits during the move, before the kernel sends RTM_DELLINK."""
    host, container = lab.host("server"), lab.host("container")
    up = script(
        lab.folder / "up",
        f"""/sbin/ip link set $1 netns {container.path} >/dev/null 2>&1 &
        while [ -e /proc/net/dev_snmp6/$1 ] && kill -0 $!; do :; done""",
    )
    server = make_server(OURS, host, f"script-security 2; up {up}")
    for _ in range(5):
        server.start()
        await server.process.expect(READY)
        assert server.process.count(f"following {DEVICE}") == 1
        assert await server.process.stop() == 0
        assert not container.has_device(DEVICE)


@dataclass(frozen=True)
class AsService(Program):
    """openvpnd with no more capabilities than its systemd units allow."""

    def command(self, config):
        allowed = re.findall(r"\bCAP_(\w+)", UNIT.read_text())
        bounds = ",".join(["-all", *(f"+{name.lower()}" for name in allowed)])
        return ["setpriv", f"--bounding-set={bounds}", *super().command(config)]


@cases(plane="dco")
async def service_follows_its_device_home(lab):
    tunnel = await prepare(lab, AS_SERVER, ours="reneg-sec 3; user nobody")
    ours, container = tunnel.ours, lab.host("container")
    ours.program = AsService(OURS.name, OURS.locate, ours=True)
    await tunnel.start()
    await ours.host.ip(f"link set {DEVICE} netns {container.path}")
    await ours.process.expect(f"following {DEVICE}")
    await container.ip(f"link set {DEVICE} netns {ours.host.path}")
    await ours.await_rekeys(2)
    await configure_device_and_carry(tunnel)
