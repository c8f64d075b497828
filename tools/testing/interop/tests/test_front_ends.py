# SPDX-License-Identifier: MIT
"""openvpnd in OpenVPN's place: under NetworkManager, Debian's units and front ends."""

import asyncio
import re
import socket
import sys
from pathlib import Path

from lib.cases import cases
from lib.files import script
from lib.management import management_option, open_session
from lib.programs import OURS, STOCK
from lib.resolvers import System
from lib.tunnel import AS_CLIENT, AS_SERVER, DEVICE, Pair, prepare
from ovpntest.command import output
from ovpntest.env import PKI, TOP
from ovpntest.wait import until, waiting_for

PROGRAMS = [OURS, STOCK]
SERVICE = "org.freedesktop.NetworkManager.openvpn"
PLUGIN_PATH = "/org/freedesktop/NetworkManager/VPN/Plugin"
PLUGIN = "org.freedesktop.NetworkManager.VPN.Plugin"


def password_check(lab):
    check = script(lab.folder / "check", '[ "$username $password" = "alice secret" ]')
    return f"script-security 3; auth-user-pass-verify {check} via-env"


@cases(plane="tun", program=PROGRAMS)
async def echo_reaches_the_front_end(lab, program):
    tunnel = await prepare(
        lab,
        Pair(STOCK, program),
        server='push "echo msg \'two  words\' more"; push "echo hidden"; push echo',
        client=f"{management_option(lab, 'client')}; management-hold;"
        "echo from the config; pull-filter ignore 'echo hidden'",
    )
    await tunnel.launch()
    session = await open_session(tunnel.client)
    await session.expect("echo on", "SUCCESS: real-time echo notification set to ON")
    await session.ask("hold release")
    await session.notification(r">ECHO:\d+,msg two  words more")
    await tunnel.client.ready()
    texts = [re.sub(r"^\d+,", "", line) for line in await session.ask("echo all")]
    assert texts == ["from the config", "msg two  words more", "", "END"], texts
    await session.expect(
        "echo", "ERROR: the 'echo' command requires at least 1 parameter"
    )


@cases(plane="tun", program=PROGRAMS)
async def auth_retry_is_set_by_the_front_end(lab, program):
    tunnel = await prepare(
        lab,
        Pair(STOCK, program),
        server=password_check(lab),
        client=f"{management_option(lab, 'client')}; auth-user-pass;"
        "management-query-passwords",
    )
    await tunnel.launch()
    session = await open_session(tunnel.client)
    for command, reply in [
        ("auth-retry", "SUCCESS: auth-retry=none"),
        ("auth-retry often", "ERROR: bad auth-retry parameter"),
        ("auth-retry interact", "SUCCESS: auth-retry parameter changed"),
        ("auth-retry", "SUCCESS: auth-retry=interact"),
        (
            "needok a ok",
            "ERROR: no needok-confirmation is currently needed at this time",
        ),
        ("needstr a b", "ERROR: no needstr-string is currently needed at this time"),
    ]:
        assert (await session.ask(command))[-1] == reply, command
    for password in "wrong", "secret":
        await session.notification(">PASSWORD:Need 'Auth' username/password")
        await session.ask("username Auth alice")
        await session.ask(f"password Auth {password}")
    await tunnel.client.ready()


@cases(plane="tun", program=PROGRAMS, level=[1, 2, 3])
async def env_filter_keeps_the_main_variables(lab, program, level):
    (lab.folder / "login").write_text("alice\nsecret\n")
    tunnel = await prepare(
        lab,
        Pair(program, STOCK),
        server=f"{management_option(lab)}; management-client-auth",
        client=f"auth-user-pass {lab.folder}/login",
    )
    tunnel.server.start()
    await tunnel.server.ready()
    session = await open_session(tunnel.server)
    await session.expect(f"env-filter {level}", f"SUCCESS: env_filter_level={level}")
    tunnel.client.start()
    await session.notification(">CLIENT:CONNECT,.*")
    names = set(await session.environment())
    peer_info = {name for name in names if name.startswith("IV_")}
    expected = "X509_0_CN daemon_pid daemon_start_time dev ifconfig_local"
    expected += " ifconfig_netmask password tls_serial_0 tls_serial_1 tls_serial_hex_0"
    expected += " tls_serial_hex_1 untrusted_ip username"
    expected = {1: f"{expected} X509_1_CN", 2: expected, 3: ""}[level]
    assert "IV_VER" in peer_info and names - peer_info == set(expected.split()), names
    await session.expect("env-filter", "SUCCESS: env_filter_level=0")


async def diverted_system(host, *packages):
    """A mount namespace in which /usr/sbin/openvpn is a link to openvpnd."""
    package = host.lab.folder / "diversion"
    (package / "sbin").mkdir(parents=True)
    (package / "etc").mkdir()
    (package / "sbin/openvpn").symlink_to(OURS.locate())
    system = System(host)
    await system.install(str(package), *packages, own_init=True)
    version = await system.run("/usr/sbin/openvpn --version")
    assert re.match(r"OpenVPN 2\.6\.\d+ .*openvpnd", version[0]), version
    return system


@cases(plane="tun", unit=["openvpn", "openvpn-server", "openvpn-client"])
async def debian_unit_starts_it(lab, unit):
    """With the unit's own command line, directory and capabilities."""
    text = Path(f"/lib/systemd/system/{unit}@.service").read_text()
    text = re.sub("%[iI]", "vpn", text).replace("%t", "/run")
    settings = dict(re.findall(r"^(\w+)=(.*)", text, re.M))
    is_client = unit == "openvpn-client"
    tunnel = await prepare(lab, AS_CLIENT if is_client else AS_SERVER)
    ours, theirs = tunnel.ours, tunnel.theirs
    system = await diverted_system(ours.host)
    config = lab.folder / "vpn.conf"
    config.write_text(f"{ours.options}; user nobody; persist-tun\n".replace(";", "\n"))
    folder = settings["WorkingDirectory"]
    await system.run("mkdir /run/openvpn /run/openvpn-server")
    await system.run(f"cp {config} {PKI}/* {folder}")

    notify = ours.host.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
    notify.bind("\0notify")
    capabilities = settings["CapabilityBoundingSet"].lower().replace("cap_", "+")
    daemon = system.spawn(
        *["env", "-C", folder, "NOTIFY_SOCKET=@notify", "setpriv", "--bounding-set"],
        ",".join(["-all", *capabilities.split()]),
        *settings["ExecStart"].split(),
        name=unit,
    )
    # A client must be ready without its server, or systemd would time it out.
    async with waiting_for("READY=1"):
        while await asyncio.get_running_loop().sock_recv(notify, 999) != b"READY=1":
            pass
    theirs.start()
    await theirs.ready()
    ours.address = "10.8.0.2" if is_client else "10.8.0.1"
    if is_client:
        await daemon.expect(OURS.ready)
    await tunnel.reach()
    for path in re.findall(r"--(?:status|writepid) (\S+)", settings["ExecStart"]):
        await system.run(f"test -s {path}")
    await system.run("kill $(pgrep -xo openvpn)")
    assert await daemon.wait() == 0
    assert not ours.host.has_device(DEVICE)


@cases(plane="tun", proto=["udp4", "tcp4"])
async def network_manager_connects_through_it(lab, proto):
    """Debian's nm-openvpn-service, with the test in the role of NetworkManager."""
    pushes = 'push "route 10.1.0.0 255.255.0.0"; push "dhcp-option DNS 10.8.0.1"'
    tunnel = await prepare(
        lab, AS_CLIENT, server=f"{password_check(lab)}; {pushes}", proto=proto
    )
    host = tunnel.client.host
    unpacked = await asyncio.to_thread(output, TOP / "scripts/network-manager.sh")
    # Debian 13 has moved it to /usr/libexec.
    program = next(Path(unpacked).glob("usr/lib*/**/nm-openvpn-service"))
    system = await diverted_system(host, unpacked, "systemd-resolved")
    await system.run(
        "echo nm-openvpn:x:64001:64001::/:/bin/false >>/etc/passwd;"
        "echo nm-openvpn:x:64001: >>/etc/group;"
        "mkdir -p /run/NetworkManager /run/jail/tmp; chown -R nm-openvpn /run/jail"
    )
    await system.start_bus()
    tunnel.server.start()
    await tunnel.server.ready()

    target = ["--system", "--dest", SERVICE, "--object-path", PLUGIN_PATH]
    signals = system.spawn("gdbus", "monitor", *target, name="signals")
    service = system.spawn(
        *["env", "NM_OPENVPN_CHROOT=/run/jail", "NM_VPN_LOG_SYSLOG=0"],
        # LeakSanitizer needs /proc at the exit.
        "ASAN_OPTIONS=detect_leaks=0",
        *["NM_VPN_LOG_LEVEL=6", f"/{program.relative_to(unpacked)}"],
        # Otherwise it would disconnect as soon as the gdbus that called it exits.
        *["--persist", "--debug"],
        name="nm-openvpn-service",
    )
    await signals.expect("is owned by")

    async def call(method, *arguments):
        command = ["gdbus", "call", *target, "--method", f"{PLUGIN}.{method}"]
        assert await system.spawn(*command, *arguments, name=method).wait() == 0

    data = {
        "connection-type": "password-tls",
        "remote": tunnel.link.address(1),
        "proto-tcp": "yes" if proto == "tcp4" else "no",
        "ca": f"{PKI}/ca.crt",
        "cert": f"{PKI}/client1.crt",
        "key": f"{PKI}/client1.key",
        "remote-cert-tls": "server",
        "username": "alice",
    }
    await call(
        "Connect",
        "{'connection': {'id': <'staff'>, 'type': <'vpn'>,"
        " 'uuid': <'5b1e0c0e-7d0b-4a57-9c53-3f2f6f1f0a11'>},"
        f" 'vpn': {{'service-type': <'{SERVICE}'>, 'data': <{data}>,"
        " 'secrets': <{'password': 'secret'}>}}",
    )

    def number(address):
        return int.from_bytes(socket.inet_aton(address), sys.byteorder)

    await signals.expect(f"Config .*'tundev': <'{DEVICE}'>")
    config = signals.lines[await signals.expect(r"\.Ip4Config")]
    assert f"'address': <uint32 {number('10.8.0.2')}>" in config, config
    assert f"'dns': <[uint32 {number('10.8.0.1')}]>" in config, config
    assert f"[uint32 {number('10.1.0.0')}, 16," in config, config
    await service.expect("confined to /run/jail")
    await service.expect("running as user 64001")

    # NetworkManager configures the device itself.
    assert not await host.ip(f"address show dev {DEVICE} to 10.0.0.0/8")
    await host.ip(f"address add 10.8.0.2/24 dev {DEVICE}", f"link set {DEVICE} up")
    tunnel.client.address = "10.8.0.2"
    await tunnel.reach()

    async def device_is_gone():
        return not host.has_device(DEVICE)

    await call("Disconnect")
    await service.expect("exited with success")
    await until("the device to go", device_is_gone)
