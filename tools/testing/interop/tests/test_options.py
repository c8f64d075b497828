# SPDX-License-Identifier: MIT
"""OpenVPN's rarer options: each is known, and has its effect or advice that works."""

import asyncio
import errno
import re
import resource
import signal
import socket
from dataclasses import replace
from pathlib import Path

from lib import traffic
from lib.cases import cases
from lib.point_to_point import point_to_point
from lib.programs import LIKE_2_2, OURS, READY, STOCK, STOCK_2_7
from lib.server_fixture import ServerFixture
from lib.tunnel import (
    AS_CLIENT,
    AS_SERVER,
    BOTH_ROLES,
    DEVICE,
    ITSELF,
    Endpoint,
    await_connected,
    connect,
    prepare,
    reconnected,
)
from ovpntest.env import BUILD, PKI, SLOWDOWN

# Fewer than the number of errors after which openvpnd stops reading.
NAMES_AT_ONCE = 40
IPV6 = "server-ipv6 fd00:8::/64"
SERVER_FILES = "--ca ca.crt --cert server.crt --key server.key"


async def finish(host, *command):
    process = host.spawn(*command, cwd=PKI)
    return await process.wait(), "\n".join(process.lines)


async def unknown_among(lab, host, names):
    config = lab.folder / "names.conf"
    config.write_text("\n".join(names) + "\n")
    _, said = await finish(host, OURS.locate(), "--config", str(config), "--check")
    return re.findall(r"([\w-]+): unknown option", said)


@cases(program=[STOCK, STOCK_2_7], plane="tun")
async def every_option_in_help_is_known(lab, program):
    host = lab.host("host")
    _, text = await finish(host, program.locate(), "--help")
    names = sorted(set(re.findall(r"^ *--([a-z][a-z0-9-]*[a-z0-9])\s", text, re.M)))
    assert len(names) > 200, text
    unknown = []
    for first in range(0, len(names), NAMES_AT_ONCE):
        some = [*names[first : first + NAMES_AT_ONCE], "no-such-option"]
        *found, last = await unknown_among(lab, host, some)
        assert last == "no-such-option"
        unknown += found
    assert not unknown, unknown


@cases(pair=BOTH_ROLES)
async def tls_crypt_ignores_a_direction(lab, pair):
    # Both ends name the same direction, which would fail if it counted.
    await connect(lab, pair, "tls-crypt tc.key 0")


LINK_MTUS = {
    "gcm": ("cipher AES-256-GCM", 1351),
    "cbc": ("cipher AES-256-CBC; data-ciphers AES-256-CBC; auth SHA512", 1303),
}


@cases(pair=BOTH_ROLES, cipher=["cbc"], plane="tun")
@cases(pair=BOTH_ROLES, cipher=["gcm"])
async def link_mtu_gives_the_mtu_of_stock(lab, pair, cipher):
    options, mtu = LINK_MTUS[cipher]
    both = f"link-mtu 1400; {options}; txqueuelen 1234"
    tunnel = await connect(lab, pair, both, client="pull-filter ignore tun-mtu")
    for end in (tunnel.ours, tunnel.theirs):
        link = (await end.host.ip(f"link show {DEVICE}"))[0]
        assert f" mtu {mtu} " in link and " qlen 1234" in link, link
    await tunnel.carry()


@cases()
async def tun_mtu_max_lets_the_server_push_more(lab):
    tunnel = await connect(
        lab, ITSELF, server="tun-mtu 4000 1500", client="tun-mtu-max 4000"
    )
    assert (await tunnel.client.device())["mtu"] == 4000


@cases(source=["own", "pushed"])
async def session_timeout_ends_a_client(lab, source):
    line = f"session-timeout {3 * SLOWDOWN}"
    client, server = (line, "") if source == "own" else ("", f'push "{line}"')
    tunnel = await prepare(lab, AS_CLIENT, client=client, server=server)
    await tunnel.launch()
    assert await tunnel.client.process.wait() == 0
    assert tunnel.client.process.count(r"disconnected: .*\(session-timeout\)") == 1


@cases(proto=["udp4", "tcp4"])
async def session_timeout_drops_one_client_without_a_password(lab, proto):
    fixture = ServerFixture(lab)
    fixture.write("ccd/client1", f"session-timeout {2 * SLOWDOWN}")
    server = await fixture.start(f"proto {proto}; client-config-dir @/ccd")
    other = await fixture.connect_client("client2", f"proto {proto}")
    limited = await fixture.start_client("client1", f"proto {proto}")
    await server.process.expect(r"client1/.*disconnected: .*\(session-timeout\)")
    await reconnected(limited)
    assert other.process.count(READY) == 1 and not server.process.count("client2.*disc")


@cases(pair=[AS_SERVER, ITSELF])
async def server_with_block_ipv6_has_clients_refuse_it(lab, pair):
    tunnel = await connect(lab, pair, server=f"{IPV6}; block-ipv6")
    sock = tunnel.client.host.socket(socket.AF_INET6, socket.SOCK_STREAM)
    try:
        await asyncio.get_running_loop().sock_connect(sock, ("fd00:8::1", 9))
    except OSError as error:
        assert error.errno in (errno.ENETUNREACH, errno.EHOSTUNREACH), error
    else:
        raise AssertionError("it connected")
    await tunnel.carry()


@cases()
async def server_with_block_ipv6_drops_it_from_any_client(lab):
    fixture = ServerFixture(lab)
    fixture.write("ccd/client1", "iroute-ipv6 fd00:9::/64")
    server = await fixture.start(
        f"{IPV6}; block-ipv6; client-to-client; client-config-dir @/ccd"
    )
    heedless = "pull-filter ignore block-ipv6"
    client = await fixture.connect_client("client1", heedless)
    other = await fixture.connect_client("client2", heedless)
    await client.host.ip(f"address add fd00:9::1/128 dev {DEVICE} nodad")
    paths = [
        traffic.Datagrams(client.host, server.host, "fd00:8::1"),
        traffic.Datagrams(client.host, other.host, other.address6),
        traffic.Datagrams(client.host, server.host, "fd00:8::1"),
    ]
    paths[2].sender.bind(("fd00:9::1", 0))
    for path in paths:
        path.send(b"blocked")
    await server.await_counter("drops", "rx_bad_source", len(paths))
    await await_connected(server, client, other)
    assert not any(path.arrived() for path in paths)
    assert not server.process.count("WARNING|ERROR")


@cases(plane="tun")
async def errors_to_stderr_leaves_events_on_stdout(lab):
    command = (
        f"{OURS.locate()} --server 10.8.0.0 255.255.255.0 {SERVER_FILES}"
        " --disable-dco --local 192.0.2.1 --errors-to-stderr"
    )
    host = lab.host("host")
    _, out = await finish(host, "sh", "-c", f"{command} 2>/dev/null")
    _, err = await finish(host, "sh", "-c", f"{command} >/dev/null")
    assert "starting" in out and "ERROR" not in out, out
    assert "ERROR" in err and "starting" not in err, err


def locked_kib(end):
    status = Path(f"/proc/{end.process.pid}/status").read_text()
    return int(re.findall(r"VmLck:\s*(\d+)", status)[0])


@cases()
async def mlock_locks_memory(lab):
    tunnel = await prepare(lab, ITSELF, server="mlock")
    # The sanitizers make mlockall() do nothing.
    tunnel.server.program = replace(OURS, locate=lambda: str(BUILD / "openvpnd"))
    await tunnel.start()
    await tunnel.carry()
    assert locked_kib(tunnel.server) and not locked_kib(tunnel.client)


@cases(plane="tun")
async def mlock_with_user_and_a_low_limit_is_refused(lab):
    limit = min(resource.getrlimit(resource.RLIMIT_MEMLOCK)[1] % 2**63, 8 << 20)
    command = (
        f"prlimit --memlock={limit} setpriv --bounding-set -sys_resource"
        f" {OURS.locate()} --server 10.8.0.0 255.255.255.0 {SERVER_FILES}"
        " --mlock --user nobody"
    )
    status, said = await finish(lab.host("host"), *command.split())
    assert status == 1 and "LimitMEMLOCK=infinity" in said, said


@cases(cause=["signal", "server"])
async def remap_usr1_to_sigterm_exits(lab, cause):
    tunnel = await connect(
        lab, AS_CLIENT, server="explicit-exit-notify", client="remap-usr1 SIGTERM"
    )
    if cause == "signal":
        tunnel.client.process.send(signal.SIGUSR1)
    else:
        await tunnel.server.process.stop()
    assert await tunnel.client.process.wait() == 0
    assert not tunnel.client.host.has_device(DEVICE)


@cases(plane="tun")
async def remap_usr1_to_sighup_reloads(lab):
    server = await ServerFixture(lab).start("remap-usr1 SIGHUP")
    server.process.send(signal.SIGUSR1)
    await server.process.expect("new configuration is in force")


@cases()
async def single_session_keeps_its_first_peer(lab):
    tunnel = await point_to_point(lab, AS_SERVER, both="single-session")
    host = lab.host("second")
    link = await lab.link(tunnel.server.host, host)
    options = f"tls-client; remote {link.address(1)}; data-ciphers-fallback AES-256-GCM"
    Endpoint(STOCK, host, "client2", options).start()
    await tunnel.server.process.expect(r"client2/.*failed: .*\(single-session\)")
    await tunnel.reach()


@cases(plane="tun")
async def forced_key_export_refuses_older_clients(lab):
    fixture = ServerFixture(lab)
    await fixture.start("force-tls-key-material-export")
    await fixture.connect_client()
    await fixture.expect_refusal("cannot export keys", "client2", program=LIKE_2_2)


@cases(program=[OURS, STOCK], plane="tun")
async def x509_track_reaches_hooks(lab, program):
    fixture = ServerFixture(lab)
    fixture.script("hook")
    tracked = "x509-track extendedKeyUsage; x509-track +SHA256; x509-track SHA1"
    await fixture.start(f"{tracked}; client-connect @/hook", program)
    await fixture.start_client()
    [call] = await fixture.await_calls("hook")
    assert call.env["X509_0_extendedKeyUsage"] == "TLS Web Client Authentication"
    assert call.env["X509_1_SHA256"] == call.env["tls_digest_sha256_1"].upper()
    assert call.env["X509_0_SHA1"] == call.env["tls_digest_0"].upper()
    assert "X509_1_SHA1" not in call.env


@cases(plane="tun")
async def providers_are_loaded(lab):
    """A key that is encrypted with DES needs the legacy provider."""
    host, key, password = lab.host("host"), lab.folder / "key", lab.folder / "password"
    password.write_text("secret\n")
    encrypt = (
        "openssl pkcs8 -topk8 -v1 PBE-MD5-DES -provider legacy -provider default"
        f" -in {PKI}/server.key -passout file:{password} -out {key}"
    )
    await host.run(*encrypt.split())
    check = (
        f"{OURS.locate()} --check --server 10.8.0.0 255.255.255.0 {SERVER_FILES}"
        f" --key {key} --askpass {password} --providers"
    ).split()
    assert (await finish(host, *check, "default"))[0] == 1
    assert (await finish(host, *check, "legacy", "default"))[0] == 0
    status, said = await finish(host, *check, "absent")
    assert status == 1 and "cannot load 'absent'" in said, said


async def connect_with_hook(lab, option, body, client="", server=""):
    hook = lab.folder / "hook"
    hook.write_text(f"#!/bin/sh -e\n{body}\n")
    hook.chmod(0o755)
    client = f"script-security 2; {option} {hook}; {client}"
    return await connect(lab, AS_CLIENT, client=client, server=server)


@cases(long=True)
async def advice_for_shaper_works(lab):
    _, said = await finish(lab.host("host"), OURS.locate(), "--shaper", "1", "--check")
    tunnel = await connect_with_hook(lab, "up", re.findall("tc qdisc .*", said)[0])
    await tunnel.carry()
    shown = await tunnel.client.host.run("tc", "-s", "qdisc", "show", "dev", DEVICE)
    assert re.search(r"tbf .*overlimits [1-9]", " ".join(shown)), shown


@cases(long=True)
async def advice_for_route_table_works(lab):
    add = "ip route add $route_network_1/$route_netmask_1 dev $dev table 7"
    push = 'push "route 10.9.0.0 255.255.0.0"'
    tunnel = await connect_with_hook(lab, "route-up", add, "route-noexec", push)
    [route] = await tunnel.client.host.ip("route show table all 10.9.0.0/16")
    assert "table 7" in route


@cases(long=True)
async def advice_for_client_nat_works(lab):
    rule = (
        "table ip t { chain c { type nat hook output priority -100;"
        " ip daddr 10.8.0.99 dnat to 10.8.0.1; }; }"
    )
    tunnel = await connect_with_hook(lab, "up", f"nft '{rule}'")
    await tunnel.client.host.run("ping", "-c1", "-w20", "10.8.0.99")


@cases(long=True, plane="tun")
async def advice_for_verify_hash_works(lab):
    fixture = ServerFixture(lab)
    command = f"openssl x509 -noout -fingerprint -sha256 -in {PKI}/ca.crt"
    [line] = await fixture.host.run(*command.split())
    fixture.write("wanted", line.partition("=")[2].lower())
    fixture.script("hook", '[ "$tls_digest_sha256_1" = "$(cat @/wanted)" ]')
    server = await fixture.start("tls-verify @/hook")
    await fixture.connect_client()
    fixture.write("wanted", "00")
    await fixture.start_client("client2")
    await server.process.expect("refused: .*tls-verify")


@cases(long=True, plane="tun")
async def advice_for_mktun_works(lab):
    tunnel = await prepare(lab, AS_CLIENT)
    await tunnel.client.host.ip(f"tuntap add dev {DEVICE} mode tun")
    await tunnel.start()
    assert await tunnel.client.process.stop() == 0
    assert tunnel.client.host.has_device(DEVICE)
