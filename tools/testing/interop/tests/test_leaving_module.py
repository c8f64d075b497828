# SPDX-License-Identifier: MIT
"""What the module cannot carry moves a client to tun, and a server names it."""

from lib.cases import cases
from lib.files import lines_of, script, shared_file
from lib.leaks import Sender
from lib.legacy_formats import COMPRESSIBLE, COMPRESSING, echo_all_kinds
from lib.management import management_option, open_session
from lib.point_to_point import point_to_point
from lib.programs import OURS, OURS_ON_ANY_PLANE, READY, STOCK, STOCK_2_5
from lib.proxies import PROXY, PROXY_PORT, SERVER, microsocks, prepare_proxied
from lib.routing import INTERNET_HOST, assert_tunnelled, prepare_routed, routes
from lib.traffic import Datagrams
from lib.tunnel import (
    AS_SERVER,
    Pair,
    connect,
    make_server,
    prepare,
    reconnected,
)
from ovpntest.env import PKI

ON_MODULE = "offloaded to the kernel"
ON_TUN = r"in user space \(tun\), on tun0"
FREE_CLIENT = Pair(STOCK, OURS_ON_ANY_PLANE)
LZO = f"{COMPRESSING}; comp-lzo yes"
ONLY_CBC = "data-ciphers AES-256-CBC"
CBC_FIRST = "data-ciphers AES-256-CBC:AES-256-GCM"


def send_compressible(source, target):
    Datagrams(source.host, target.host, target.address).send(COMPRESSIBLE)


@cases(option=["fragment", "data-ciphers"], smoke="*/fragment")
async def config_that_needs_tun_starts_there(lab, option):
    line = "fragment 1300" if option == "fragment" else ONLY_CBC
    server = make_server(OURS_ON_ANY_PLANE, lab.host("server"), line)
    server.start()
    await server.process.expect(READY)
    assert server.process.count(f"using tun, because .*'{option}'") == 1
    assert server.process.count(ON_TUN) and not server.process.count("falling back")

    command = OURS_ON_ANY_PLANE.command(lab.folder / "server.conf")
    check = server.host.spawn(*command, "--check", cwd=PKI)
    await check.expect(f"Data plane: tun, because .*'{option}'")


# The server, its options, and those of the client.
CIPHER_CASES = {
    "pushed": (STOCK, ONLY_CBC, CBC_FIRST),
    "fixed": (STOCK_2_5, "ncp-disable; cipher AES-256-CBC", "cipher AES-256-CBC"),
}


@cases(cipher=["fixed"], proto=["tcp4"], plane="dco", long=True)
@cases(cipher=["pushed"], proto=["udp4"], plane="dco")
async def cbc_moves_a_client_to_tun(lab, cipher, proto):
    program, server, client = CIPHER_CASES[cipher]
    pair = Pair(program, OURS_ON_ANY_PLANE)
    tunnel = await connect(lab, pair, server=server, client=client, proto=proto)
    log = tunnel.client.process
    assert log.count(ON_MODULE) == log.count(ON_TUN) == 1
    assert log.count("needs AES-(256-)?CBC, .*; reconnecting on tun") == 1
    await echo_all_kinds(tunnel)


@cases(mode=["client"], plane="dco")
@cases(mode=["p2p"], plane="dco", long=True)
async def client_offers_aead_first(lab, mode):
    """The server would choose CBC if it were offered."""
    if mode == "client":
        tunnel = await connect(lab, FREE_CLIENT, CBC_FIRST)
    else:
        tunnel = await point_to_point(lab, FREE_CLIENT, both=CBC_FIRST)
    await echo_all_kinds(tunnel)
    assert (await tunnel.client.key())["cipher"] == "AES-256-GCM"
    assert not tunnel.client.process.count(ON_TUN)


@cases(plane="dco", long=True)
async def cbc_moves_a_point_to_point_peer_to_tun(lab):
    tunnel = await point_to_point(lab, FREE_CLIENT, both=CBC_FIRST, theirs=ONLY_CBC)
    assert tunnel.client.process.count(ON_TUN) == 1
    await echo_all_kinds(tunnel)


@cases(plane="dco", long=True)
async def socks_proxy_from_management_moves_a_client_to_tun(lab):
    """microsocks has no relay, so its refusal shows that it was asked for one."""
    options = f"{management_option(lab, 'client')}; management-query-proxy"
    tunnel = await prepare_proxied(lab, "udp", options, remote=SERVER)
    client = tunnel.client
    client.program = OURS_ON_ANY_PLANE
    await microsocks(tunnel.server.host)
    await tunnel.launch()
    session = await open_session(client)
    await session.notification(f">PROXY:1,UDP,{SERVER}")
    await session.ask(f"proxy SOCKS {PROXY} {PROXY_PORT}")

    line = await client.process.expect("UDP through a SOCKS proxy; reconnecting on tun")
    line = await client.process.expect(ON_TUN, line)
    await client.process.expect("the proxy refuses to relay UDP", line)
    assert client.process.count(ON_MODULE) == client.process.count(ON_TUN) == 1


PUSHED_ROUTES = {
    "full": 'push "redirect-gateway def1 ipv6"',
    "split": 'push "route 192.0.2.0 255.255.255.0"; push "route-ipv6 2001:db8:ee::/64"',
}


@cases(routing=PUSHED_ROUTES, user=["root"], plane="dco", long=True)
@cases(routing=["full"], user=["nobody"], plane="dco", long=True)
@cases(routing=["split"], user=["nobody"], plane="dco")
async def compressed_packet_moves_a_client_to_tun(lab, routing, user):
    calls = shared_file(lab, "calls")
    hook = script(lab.folder / "hook", f"echo $script_type >>{calls}")
    own = f"comp-lzo; script-security 2; up {hook}"
    if user == "nobody":
        (lab.folder / "jail").mkdir()
        own += f"; user nobody; chroot {lab.folder}/jail; persist-tun"
    else:
        own += f"; down {hook}"
    theirs = f"{LZO}; {PUSHED_ROUTES[routing]}"
    tunnel = await prepare_routed(lab, FREE_CLIENT, False, theirs, own)
    client = tunnel.client
    before = await routes(client.host)
    await tunnel.start()
    connected = await routes(client.host)
    sender = Sender(client.host, *INTERNET_HOST.values())
    sender.start()

    send_compressible(tunnel.server, client)
    await client.process.expect("needs decompression, .*; reconnecting on tun")
    await reconnected(client)
    await client.ready()
    assert client.process.count(ON_TUN) == 1
    await assert_tunnelled(tunnel)
    await assert_tunnelled(tunnel, ipv6=True)
    await sender.assert_no_leak()
    await echo_all_kinds(tunnel)

    assert await routes(client.host) == connected
    expected = ["up"] if user == "nobody" else ["up", "down", "up"]
    assert await lines_of(calls, len(expected)) == expected
    assert await client.process.stop() == 0
    assert await routes(client.host) == before


@cases(plane="dco", long=True)
async def routes_that_the_host_has_too_do_not_leak_in_a_move(lab):
    theirs = f"{LZO}; {PUSHED_ROUTES['split']}"
    own = "comp-lzo; script-security 2; down '/bin/sh -c \"sleep 0.3\"'"
    tunnel = await prepare_routed(lab, FREE_CLIENT, False, theirs, own)
    client = tunnel.client
    await client.host.ip(
        f"route add 192.0.2.0/24 via {tunnel.link.address(1)}",
        f"route add 2001:db8:ee::/64 via {tunnel.link.address(1, True)}",
    )
    before = await routes(client.host)
    await tunnel.start()
    connected = await routes(client.host)
    sender = Sender(client.host, *INTERNET_HOST.values())
    sender.start()

    send_compressible(tunnel.server, client)
    await reconnected(client)
    await client.ready()
    assert client.process.count(ON_TUN) == 1
    await assert_tunnelled(tunnel)
    await assert_tunnelled(tunnel, ipv6=True)
    await sender.assert_no_leak()
    assert await routes(client.host) == connected
    assert await client.process.stop() == 0
    assert await routes(client.host) == before


@cases(plane="dco", long=True)
async def compressed_packet_moves_a_listening_peer_to_tun(lab):
    tunnel = await point_to_point(lab, Pair(OURS_ON_ANY_PLANE, STOCK), both=LZO)
    send_compressible(tunnel.client, tunnel.server)
    await reconnected(tunnel.server)
    assert tunnel.server.process.count(ON_TUN) == 1
    await tunnel.reach()
    await echo_all_kinds(tunnel)


@cases(plane="dco", long=True)
async def dco_never_leaves_the_module(lab):
    """It does not offer CBC, so the server's second choice is used."""
    tunnel = await connect(lab, Pair(STOCK, OURS), f"{LZO}; {CBC_FIRST}")
    send_compressible(tunnel.server, tunnel.client)
    await tunnel.client.process.expect("needs decompression, .*; remove 'dco'")
    await reconnected(tunnel.client)
    assert (await tunnel.client.key())["cipher"] == "AES-256-GCM"
    assert not tunnel.client.process.count(ON_TUN)


@cases(plane="dco", long=True)
async def offloaded_server_prefers_aead(lab):
    tunnel = await connect(lab, AS_SERVER, CBC_FIRST)
    assert (await tunnel.server.key())["cipher"] == "AES-256-GCM"


@cases(need=["decompression"], plane="dco", long=True)
@cases(need=["AES-256-CBC"], plane="dco")
async def offloaded_server_names_the_client(lab, need):
    pair = Pair(OURS_ON_ANY_PLANE, STOCK)
    if need == "decompression":
        both, client = f"{COMPRESSING}; compress lz4-v2", "pull-filter ignore compress"
        tunnel = await connect(lab, pair, both, client=client)
        send_compressible(tunnel.client, tunnel.server)
        told = "cannot receive compressed packets"
    else:
        tunnel = await prepare(lab, pair, server=CBC_FIRST, client=ONLY_CBC)
        await tunnel.launch()
        told = "no shared cipher"
    await tunnel.server.process.expect(f"client1/.* needs {need}, .*add 'disable-dco'")
    await tunnel.client.process.expect(told)
