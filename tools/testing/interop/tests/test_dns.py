# SPDX-License-Identifier: MIT
"""Pushed DNS settings, with the real systemd-resolved, resolvconf and openresolv."""

import signal

from lib.cases import cases
from lib.name_server import NameServer
from lib.programs import READY
from lib.resolvers import STUB, System
from lib.tunnel import AS_CLIENT, prepare

# Each name server answers with a different address, which shows who was asked.
BY_LAN, BY_TUNNEL = "192.0.2.1", "192.0.2.2"
LAN, TUNNEL = "198.18.1.1", "10.8.0.1"
RESOLVCONFS = ["resolvconf", "openresolv"]


async def prepare_system(lab, *packages, client="", elsewhere=False):
    """Returns the client, not yet started, and its system."""
    push = f'push "dhcp-option DNS {TUNNEL}"'
    tunnel = await prepare(lab, AS_CLIENT, server=push, client=client)
    tunnel.server.start()
    await tunnel.server.ready()
    NameServer(tunnel.server.host, BY_LAN, at=LAN)
    NameServer(tunnel.server.host, BY_TUNNEL, at=TUNNEL)
    system = System(lab.host("outside") if elsewhere else tunnel.client.host)
    await system.install(*packages, own_init=elsewhere and packages[0] in RESOLVCONFS)
    system.wrap(tunnel.client)
    return tunnel.client, system


async def start(client):
    client.start()
    await client.process.expect(READY)


async def use_resolvconf(system, package):
    if package == "resolvconf":
        await system.run(
            "ln -s /run/resolvconf/resolv.conf /etc; resolvconf --enable-updates"
        )
    await system.run(f"echo nameserver {LAN} | resolvconf -a eth1.dhclient")
    assert await system.name_servers() == [LAN]


@cases(plane="tun", scope=["all", "root", "split"])
async def real_resolved_asks_the_tunnel(lab, scope):
    domain = {"all": "", "root": ".", "split": "corp.test"}[scope]
    own = f"user nobody; {domain and f'dhcp-option DOMAIN-ROUTE {domain}'}"
    client, system = await prepare_system(lab, "systemd-resolved", client=own)
    await system.start_resolved()
    await system.run(f"ln -s {STUB} /etc/resolv.conf; resolvectl dns eth1 {LAN}")
    await start(client)
    assert client.process.count("DNS is set through systemd-resolved")
    assert await system.look_up("a.corp.test") == BY_TUNNEL
    assert await system.look_up("b.test") == (BY_LAN if scope == "split" else BY_TUNNEL)
    assert await client.process.stop() == 0
    assert await system.look_up("c.corp.test") == BY_LAN
    assert not client.process.count("WARNING")


@cases(plane="tun", package=["systemd-resolved", *RESOLVCONFS])
async def resolv_conf_of_another_program_is_reported(lab, package):
    client, system = await prepare_system(lab, package)
    await system.run(f"echo nameserver {LAN} >/etc/resolv.conf")
    if package == "systemd-resolved":
        await system.start_resolved()
    elif package == "resolvconf":
        await system.run("resolvconf --enable-updates")
    else:
        await system.run("echo resolv_conf=/run/unused >/etc/resolvconf.conf")
    await start(client)
    assert await system.look_up("a.test") == BY_LAN
    assert client.process.count("WARNING: .*are not used: .*/etc/resolv.conf")
    assert not client.process.count("DNS is set")


@cases(plane="tun", package=RESOLVCONFS)
async def resolvconf_is_told_when_resolved_is_not_asked(lab, package):
    client, system = await prepare_system(lab, package, "systemd-resolved")
    await use_resolvconf(system, package)
    await system.start_resolved()
    await start(client)
    assert await system.look_up("a.test") == BY_TUNNEL
    assert await client.process.stop() == 0
    assert await system.name_servers() == [LAN]


@cases(plane="tun", package=RESOLVCONFS, device=["tun0", "ovpn0", "tunnel"])
async def real_resolvconf_puts_the_tunnel_first(lab, package, device):
    own = f"dev {device}; dev-type tun; user nobody"
    client, system = await prepare_system(lab, package, client=own)
    await use_resolvconf(system, package)
    await start(client)
    # Only openresolv can leave the other interfaces' name servers out.
    others = [LAN] if package == "resolvconf" else []
    assert await system.name_servers() == [TUNNEL, *others]
    assert await system.look_up("a.test") == BY_TUNNEL
    assert client.process.count("DNS is set through resolvconf")
    assert await client.process.stop() == 0
    assert await system.name_servers() == [LAN]
    assert not client.process.count("WARNING")


@cases(plane="tun", package=RESOLVCONFS)
async def records_of_a_killed_client_are_reclaimed(lab, package):
    own = "dev ovpn0; dev-type tun; dhcp-option DOMAIN-ROUTE corp.test"
    client, system = await prepare_system(lab, package, client=own)
    await use_resolvconf(system, package)
    await start(client)
    await client.process.stop(signal.SIGKILL)
    assert await system.name_servers() == [TUNNEL, LAN]
    # A record under the name that earlier releases of openvpnd used.
    await system.run("echo nameserver 10.8.0.9 | resolvconf -a ovpn0.openvpnd")
    client.options += "; pull-filter ignore dhcp-option"
    await start(client)
    assert await system.name_servers() == [LAN]


@cases(plane="tun", reach=["all", "bus-only"])
async def resolved_of_another_namespace_is_left_alone(lab, reach):
    client, system = await prepare_system(lab, "systemd-resolved", elsewhere=True)
    # The tunnel's device will have the index that comes after the uplink's.
    await system.host.ip(
        "link set lo up", *(f"link add a{n} type veth peer name b{n}" for n in range(4))
    )
    await system.start_resolved()
    await system.run(f"ln -s {STUB} /etc/resolv.conf")
    if reach == "bus-only":
        await system.run("rm /run/systemd/resolve/io.systemd.Resolve")
    await start(client)
    assert TUNNEL not in "".join(await system.run("resolvectl dns"))
    assert client.process.count("WARNING: .*DNS settings are not applied")


@cases(plane="tun", package=RESOLVCONFS)
async def resolvconf_of_another_namespace_is_left_alone(lab, package):
    client, system = await prepare_system(lab, package, elsewhere=True)
    await use_resolvconf(system, package)
    # The record of the host's own tunnel, whose device has the same name.
    await system.run("echo nameserver 10.9.0.1 | resolvconf -a tun0.openvpnd")
    await start(client)
    assert await system.name_servers() == ["10.9.0.1", LAN]
    assert client.process.count("WARNING: .*resolvconf serves another")
    # Deleting the device ends the client. A signal would reach only nsenter.
    await client.host.ip("link del tun0")
    await client.process.wait()
    assert await system.name_servers() == ["10.9.0.1", LAN]


@cases(plane="tun", choice=["disable", "force"])
async def dns_updown_decides_whether_dns_is_applied(lab, choice):
    hook = "script-security 2; up /bin/true" if choice == "force" else ""
    own = f"dns-updown {choice}; {hook}"
    client, system = await prepare_system(lab, "openresolv", client=own)
    await use_resolvconf(system, "openresolv")
    await start(client)
    assert await system.name_servers() == [TUNNEL if choice == "force" else LAN]
