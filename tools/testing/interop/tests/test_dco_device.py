# SPDX-License-Identifier: MIT
"""DCO devices that already exist, and a daemon in a user namespace."""

import os
import signal
from dataclasses import dataclass

from lib.cases import cases
from lib.programs import OURS, Program
from lib.tunnel import (
    AS_SERVER,
    BOTH_ROLES,
    DEVICE,
    connect,
    make_server,
    prepare,
    start_server,
)

OWN_USERS = "/proc/self/ns/user"


async def indexes(end):
    return {device["name"]: device["ifindex"] for device in await end.devices()}


@cases(pair=BOTH_ROLES, plane="dco")
async def device_made_beforehand_is_used_and_kept(lab, pair):
    tunnel = await prepare(lab, pair)
    ours, mode = tunnel.ours, "mp" if pair.server.ours else "p2p"
    await ours.host.run("ovpnctl", "device", "add", DEVICE, "mode", mode)
    made = await indexes(ours)

    for how in signal.SIGKILL, signal.SIGTERM:
        await tunnel.start()
        await tunnel.carry()
        await tunnel.theirs.process.stop(signal.SIGKILL)
        await ours.process.stop(how)
        await ours.await_peers(0)
        assert await indexes(ours) == made


# A command that makes an unsuitable device, and the error that the daemon must log.
OBSTACLES = {
    "tun": (f"ip tuntap add {DEVICE} mode tun", "of kind 'tun'.*'disable-dco'$"),
    "veth": (f"ip link add {DEVICE} type veth", "of kind 'veth'.*with 'dev'$"),
    "p2p": (f"ovpnctl device add {DEVICE}", "has mode p2p.*with mode mp$"),
}


@cases(obstacle=OBSTACLES, plane="dco")
async def unfit_device_is_refused_and_kept(lab, obstacle):
    command, complaint = OBSTACLES[obstacle]
    server = make_server(OURS, lab.host("server"))
    await server.host.run(*command.split())
    server.start()
    assert await server.process.wait() == 1
    assert server.process.count(f"{DEVICE} .*{complaint}")
    assert server.host.has_device(DEVICE)


@cases(plane="dco")
async def device_of_a_living_daemon_is_left_to_it(lab):
    tunnel = await connect(lab, AS_SERVER)
    second = make_server(OURS, tunnel.server.host, "port 1195")
    second.start()
    assert await second.process.wait() == 1
    assert second.process.count(f"{DEVICE} is in use")
    await tunnel.carry()


@cases(name=[DEVICE, "tun"], plane="dco")
async def device_of_a_killed_server_is_replaced(lab, name):
    server = await start_server(lab, OURS, f"dev {name}")
    await server.process.stop(signal.SIGKILL)
    left = await indexes(server)
    server.start()
    await server.ready()
    new = await indexes(server)
    assert list(new) == [DEVICE] and new[DEVICE] != left[DEVICE]
    assert await server.process.stop() == 0
    assert not server.host.has_device(DEVICE)


@dataclass(frozen=True)
class Contained(Program):
    """openvpnd with privileges only in the user namespace of the process `init`."""

    init: int = 0

    def command(self, config):
        enter = "nsenter", "--user", "--preserve-credentials", f"--target={self.init}"
        return [*enter, *super().command(config)]


async def contain(tunnel):
    """Moves our end, and its link, into namespaces that the host does not own."""
    ours = tunnel.ours
    init = ours.host.spawn("unshare", "--map-root-user", "--net", "cat")
    init.write("started\n")
    await init.expect("started")
    await ours.host.ip(f"link set {tunnel.link.device} netns {init.pid}")
    with open(f"/proc/{init.pid}/ns/net") as namespace:
        os.dup2(namespace.fileno(), ours.host.fd, inheritable=False)
    await ours.host.ip(*tunnel.link.setup(1 if ours is tunnel.server else 2))
    ours.program = Contained(OURS.name, OURS.locate, ours=True, init=init.pid)


@cases(pair=BOTH_ROLES, plane="dco")
async def daemon_in_an_unprivileged_container(lab, pair):
    tunnel = await prepare(lab, pair, ours="reneg-sec 3")
    await contain(tunnel)
    await tunnel.start()
    ours = tunnel.ours
    assert not os.path.samefile(f"/proc/{ours.process.pid}/ns/user", OWN_USERS)
    await ours.await_rekeys(1)
    await tunnel.carry()
    assert await ours.process.stop() == 0
    assert not ours.host.has_device(DEVICE)
