# SPDX-License-Identifier: MIT
"""The OpenVPN 3 core's client and OpenVPN 2.5, over UDP and TCP."""

import signal

from lib import traffic
from lib.cases import cases
from lib.management import management_option, open_session
from lib.programs import OPENVPN_3, OURS, STOCK_2_5
from lib.server_dir import ServerDir
from lib.server_fixture import AUTH_FAILED, ServerFixture
from lib.tunnel import (
    CIPHERS,
    DEVICE,
    Pair,
    add_default_route_for,
    await_connected,
    both_roles,
    connect,
)
from lib.wrapping import WRAPPINGS, v2_keys
from ovpntest.env import SLOWDOWN
from ovpntest.wait import until

FROM_3 = Pair(OURS, OPENVPN_3)
PAIRS = [FROM_3, *both_roles(STOCK_2_5)]
CLIENTS = [OPENVPN_3, STOCK_2_5]
PROTOS = ["udp4", "tcp4"]
BY_ENV = "auth-user-pass-verify @/check via-env"
RIGHT_PASSWORD = '[ "$password" = secret ]'


def swap_after(seconds, client):
    """A server option, without which OpenVPN 3 waits a minute to use a new key."""
    return f'push "become-primary {seconds * SLOWDOWN}"' * (client is OPENVPN_3)


@cases(pair=PAIRS[1:], proto=PROTOS, starter=["openvpnd", "peer"], count=[3])
@cases(pair=[FROM_3], proto=PROTOS, starter=["openvpnd", "peer"], count=[10], smoke="*")
async def other_peer_rekeys_lose_nothing(lab, pair, proto, starter, count):
    options = {
        "openvpnd": {"ours": f"reneg-sec {SLOWDOWN}; {swap_after(1, pair.client)}"},
        "peer": {"theirs": f"reneg-sec {4 * SLOWDOWN}"},
    }[starter]
    tunnel = await connect(lab, pair, "tls-crypt tc.key", proto=proto, **options)
    async with traffic.lossless_ping(tunnel.client.host, tunnel.server.address):
        await tunnel.ours.await_rekeys(count)
    await tunnel.carry()
    tunnel.assert_never_reconnected()


@cases(
    pair=PAIRS, proto=PROTOS, wrapping=[*WRAPPINGS, "tls-crypt-v2"], smoke="*/3-*-v2"
)
async def other_peer_wrapping(lab, pair, proto, wrapping):
    """With a rekey, at which the wrapping may change to dynamic tls-crypt."""
    server, client = WRAPPINGS.get(wrapping) or await v2_keys(lab)
    tunnel = await connect(
        lab, pair, server=server, client=client, ours="reneg-sec 2", proto=proto
    )

    async def rekeyed():
        return (await tunnel.ours.key())["key_id"]

    await until("a new key", rekeyed)
    await tunnel.carry()
    tunnel.assert_never_reconnected()


@cases(pair=PAIRS, proto=PROTOS, cipher=CIPHERS, smoke="*/3-*/udp4/CHACHA*")
async def other_peer_cipher(lab, pair, proto, cipher):
    theirs = "" if pair is FROM_3 else f"data-ciphers {':'.join(CIPHERS)}"
    ours = f"data-ciphers {cipher}"
    tunnel = await connect(lab, pair, ours=ours, theirs=theirs, proto=proto)
    await tunnel.carry()
    assert (await tunnel.ours.key())["cipher"] == cipher


@cases(version=["1.2", "1.3"])
async def next_rekey_waits_until_openvpn_3_has_swapped(lab, version):
    """Otherwise OpenVPN 3 would go on sending with a key that we have deleted."""
    ours = f"reneg-sec 1; tls-version-max {version}; {swap_after(5, OPENVPN_3)}"
    tunnel = await connect(lab, FROM_3, ours=ours)
    async with traffic.lossless_ping(tunnel.client.host, tunnel.server.address):
        await tunnel.ours.await_rekeys(3)
    tunnel.assert_never_reconnected()


@cases(proto=PROTOS, long=True)
async def openvpn_3_with_default_timers(lab, proto):
    tunnel = await connect(lab, FROM_3, ours="reneg-sec 10", proto=proto)

    async with traffic.lossless_ping(tunnel.client.host, tunnel.server.address):
        await tunnel.ours.await_rekeys(1)
        # The client changes keys a minute later, which is longer than we wait.
        await tunnel.ours.await_counter("traffic", "vpn_rx_packets", 600)
        await tunnel.ours.await_rekeys(1)
    tunnel.assert_never_reconnected()


STUBS = {
    "comp-lzo-no": "comp-lzo no",
    "stub": "compress stub",
    "bare": "compress",
    "stub-v2": "compress stub-v2",
}


@cases(
    client=CLIENTS, stub=STUBS, pushed=["unpushed", "pushed"], smoke="*/3/stub/push*"
)
async def other_peer_compression_stub(lab, client, stub, pushed):
    option = STUBS[stub]
    push = f'push "{option}"' if pushed == "pushed" else ""
    tunnel = await connect(lab, Pair(OURS, client), option, server=push)
    await tunnel.carry()
    assert (await tunnel.ours.peer())["framing"] == "stub-v2"


@cases(pair=PAIRS, proto=PROTOS, smoke="*/3-*/udp4")
async def other_peer_push_continuation(lab, pair, proto):
    networks = [f"10.100.{i}.0" for i in range(120)]
    pushes = ";".join(f'push "route {network} 255.255.255.0"' for network in networks)
    tunnel = await connect(lab, pair, server=pushes, proto=proto)
    routes = await tunnel.client.host.ip(f"route show dev {DEVICE}")
    assert {f"{n}/24" for n in networks} <= {route.split()[0] for route in routes}


async def start_with_password(lab, proto, check, options=""):
    fixture = ServerFixture(lab)
    fixture.script("check", check)
    await fixture.start(f"{BY_ENV}; proto {proto}; {options}")
    return fixture, f"proto {proto}; {fixture.login_option('alice', 'secret')}"


@cases(client=CLIENTS, proto=PROTOS, smoke="*/3/udp4")
async def other_peer_token(lab, client, proto):
    """The password is good once. Tokens are renewed, and outlast a RESTART."""
    check = f"{RIGHT_PASSWORD} && mkdir @/used"
    renewal = 3 * SLOWDOWN
    more = f"auth-gen-token 0 {renewal}; reneg-sec {renewal}; {management_option(lab)}"
    more += f"; keepalive 1 600; {swap_after(1, client)}"
    fixture, login = await start_with_password(lab, proto, check, more)
    end = await fixture.connect_client("client1", login, client)
    await fixture.server.await_rekeys(3)
    assert not fixture.server.process.count("disconnected")

    line = len(end.process.lines)
    session = await open_session(fixture.server)
    await session.ask("client-kill 0 RESTART,[P]:")
    await end.process.expect(client.ready, line)
    await await_connected(fixture.server, end)
    assert len(fixture.calls("check")) == 1


@cases(client=CLIENTS, proto=PROTOS)
async def other_peer_with_an_expired_token_logs_in_again(lab, client, proto):
    more = f"auth-gen-token {3 * SLOWDOWN}; reneg-sec {4 * SLOWDOWN}"
    fixture, login = await start_with_password(lab, proto, RIGHT_PASSWORD, more)
    # Without this, OpenVPN 2.5.1 exits when its token is refused.
    retry = "auth-retry nointeract" if client is STOCK_2_5 else ""
    await fixture.connect_client("client1", f"{login}; {retry}", client)
    line = await fixture.server.process.expect("disconnected: the token .* has expired")
    await fixture.server.process.expect(": connected", line)


@cases(client=CLIENTS, proto=PROTOS, when=["first", "rekey"], smoke="*/3/udp4/*")
async def other_peer_failed_login(lab, client, proto, when):
    check = "echo 'Out of office' >$auth_failed_reason_file; [ ! -e @/locked ]"
    more = f"reneg-sec 2; {swap_after(1, client)}"
    fixture, login = await start_with_password(lab, proto, check, more)
    if when == "rekey":
        end = await fixture.connect_client("client1", login, client)
        fixture.write("locked", "")
    else:
        fixture.write("locked", "")
        end = await fixture.start_client("client1", login, client)
    await end.process.expect(f"{AUTH_FAILED}.Out of office")
    await end.process.wait()
    await fixture.server.await_peers(0)


@cases(client=CLIENTS, proto=PROTOS, verdict=["1", "0"], smoke="*/3/udp4/1")
async def other_peer_pending_login(lab, client, proto, verdict):
    pending = "printf '300\\nwebauth\\nWEB_AUTH::https://sso.example.com/\\n'"
    check = f"{pending} >$auth_pending_file; exit 2"
    fixture, login = await start_with_password(lab, proto, check)
    end = await fixture.start_client(
        "client1", f"{login}; setenv IV_SSO webauth", client
    )
    await end.process.expect("AUTH_PENDING")
    await end.process.expect("https://sso.example.com/")
    assert not await fixture.server.peers()

    [call] = fixture.calls("check")
    with open(call.env["auth_control_file"], "w") as control:
        control.write(verdict)
    if verdict == "1":
        await await_connected(fixture.server, end)
    else:
        await end.process.expect(AUTH_FAILED)


@cases(client=CLIENTS, proto=PROTOS, rekeys=[0, 1], smoke="*/3/udp4/1")
async def other_peer_exit_notice(lab, client, proto, rekeys):
    """Just after a rekey, OpenVPN 3 still sends with the previous key."""
    notify = "explicit-exit-notify 1" if proto == "udp4" else ""
    ours = f"reneg-sec {5 * SLOWDOWN}" if rekeys else ""
    tunnel = await connect(
        lab, Pair(OURS, client), ours=ours, client=notify, proto=proto
    )
    await tunnel.ours.await_rekeys(rekeys)
    await tunnel.carry()
    await tunnel.client.process.stop()
    notice = "exit notice" if notify else "exit notice|closed the connection|reset"
    await tunnel.server.process.expect(f"disconnected: .*({notice})")
    await tunnel.server.await_peers(0)


@cases(pair=PAIRS, proto=PROTOS, rekeys=[0, 1], smoke="*/3-*/udp4/1")
async def other_peer_restart(lab, pair, proto, rekeys):
    notify = "explicit-exit-notify 1" if proto == "udp4" else ""
    ours = f"reneg-sec {5 * SLOWDOWN}" if rekeys else ""
    tunnel = await connect(
        lab, pair, ours=ours, server=notify, client="connect-retry 1", proto=proto
    )
    await tunnel.ours.await_rekeys(rekeys)
    await tunnel.carry()
    line = len(tunnel.client.process.lines)
    tunnel.server.process.send(signal.SIGUSR1)
    await tunnel.client.process.expect(pair.client.ready, line)
    await await_connected(tunnel.server, tunnel.client)


@cases(client=CLIENTS, proto=["udp", "tcp"], smoke="*/3/udp")
async def other_peer_takes_the_first_profile(lab, client, proto):
    server_dir, host = ServerDir(lab), lab.host("client")
    link = await lab.link(server_dir.host, host)
    await add_default_route_for(client, host, link)
    await server_dir.run_json(
        "init", link.address(1), "proto", proto, "network6", "fd00:9::/64"
    )
    await server_dir.run_json("client", "add", "alice")
    await server_dir.start(OURS)
    await server_dir.start_client(host, client, "alice").expect(client.ready)
    for address in ("10.8.0.1", "fd00:9::1"):
        await traffic.reach(host, server_dir.host, address)
