# SPDX-License-Identifier: MIT
"""The handshake: ciphers, TLS versions, certificates and pushed options."""

import asyncio
import subprocess

from lib import traffic
from lib.cases import cases
from lib.programs import LIKE_2_2, OURS, READY, STOCK, STOCK_2_5, STOCK_2_7
from lib.tunnel import (
    AS_CLIENT,
    AS_SERVER,
    BOTH_ROLES,
    CIPHERS,
    DEVICE,
    ITSELF,
    Endpoint,
    Pair,
    await_connected,
    both_roles,
    connect,
    prepare,
    reach,
    start_client,
    start_server,
)
from lib.wrapping import WRAPPINGS


@cases(pair=both_roles(STOCK_2_7), cipher=CIPHERS[:1], wrapping=["tls-crypt"])
@cases(pair=BOTH_ROLES, cipher=CIPHERS[:1], wrapping=["tls-auth-sha512"])
@cases(
    pair=[*BOTH_ROLES, ITSELF],
    cipher=CIPHERS,
    wrapping=["none", "tls-auth", "tls-crypt"],
    smoke="*2.6*/CHACHA20-POLY1305/tls-crypt",
)
async def cipher_and_wrapping(lab, pair, cipher, wrapping):
    server, client = WRAPPINGS[wrapping]
    tunnel = await connect(
        lab,
        pair,
        server=f"{server}; data-ciphers {':'.join(CIPHERS)}",
        client=f"{client}; data-ciphers {cipher}",
    )
    await tunnel.carry()
    assert (await tunnel.ours.key())["cipher"] == cipher


@cases(pair=BOTH_ROLES)
async def order_of_the_server_picks_the_cipher(lab, pair):
    tunnel = await connect(
        lab,
        pair,
        server="data-ciphers AES-192-GCM:CHACHA20-POLY1305:AES-128-GCM",
        client="data-ciphers AES-128-GCM:CHACHA20-POLY1305",
    )
    assert (await tunnel.ours.key())["cipher"] == "CHACHA20-POLY1305"


@cases(pair=BOTH_ROLES)
async def no_shared_cipher(lab, pair):
    tunnel = await prepare(
        lab, pair, server="data-ciphers AES-256-GCM", client="data-ciphers AES-128-GCM"
    )
    await tunnel.launch()
    for end in (tunnel.server, tunnel.client):
        await end.process.expect("no shared cipher")
    assert not await tunnel.ours.peers()


@cases(pair=BOTH_ROLES, version=["1.2", "1.3"])
async def tls_version_with_rsa(lab, pair, version):
    only = f"tls-version-min {version}; tls-version-max {version}"
    identities = ("server-rsa", "client-rsa")
    tunnel = await prepare(lab, pair, theirs=only, identities=identities)
    await tunnel.start()
    await tunnel.carry()
    assert tunnel.theirs.process.count(f"Control Channel: TLSv{version}")
    assert tunnel.theirs.process.count("tls-ekm")


def key_exchange():
    """Some builds of OpenSSL have no DHE. There, 'dh' must at least do no harm."""
    suites = subprocess.check_output(["openssl", "ciphers"], text=True).split(":")
    return "DHE" if "DHE-RSA-AES256-GCM-SHA384" in suites else "ECDHE"


@cases(pair=BOTH_ROLES, exchange=[key_exchange()])
async def dh_parameters(lab, pair, exchange):
    suite = f"TLS-{exchange}-RSA-WITH-AES-256-GCM-SHA384"
    tunnel = await prepare(
        lab,
        pair,
        server="dh dh.pem",
        theirs=f"tls-version-max 1.2; tls-cipher {suite}",
        identities=("server-rsa", "client1"),
    )
    await tunnel.start()
    assert tunnel.theirs.process.count(f"Control Channel: .* {exchange}-RSA")


@cases(pair=[Pair(OURS, STOCK_2_5), Pair(LIKE_2_2, OURS)])
async def prf_keys(lab, pair):
    tunnel = await connect(lab, pair, ours="reneg-sec 2")
    await tunnel.ours.await_rekeys(2)
    await tunnel.carry()
    assert not tunnel.theirs.process.count("tls-ekm")


# The client's identity and tls-crypt key, and what our server must say.
BAD_CLIENTS = {
    "wrong-ca": ("other-client", "tc", "CN=other-client.*not signed by a CA"),
    "expired": ("expired", "tc", "CN=expired.*has expired"),
    "server-certificate": ("server-rsa", "tc", "not a client certificate"),
    "wrong-tls-crypt": ("client2", "other-tc", "tls-crypt: .*another key"),
}


@cases(fault=["wrong-tls-crypt"], proto=["tcp4"])
@cases(fault=BAD_CLIENTS, proto=["udp4"])
async def bad_client_is_turned_away(lab, fault, proto):
    identity, key, complaint = BAD_CLIENTS[fault]
    tunnel = await connect(lab, AS_SERVER, "tls-crypt tc.key", proto=proto)
    server = tunnel.server
    async with traffic.lossless_ping(tunnel.client.host, server.address):
        options = f"proto {proto}; tls-crypt {key}.key"
        bad = await start_client(server, STOCK, "bad", options, identity)
        line = await server.process.expect(complaint)
        assert "198.18.2.2" in server.process.lines[line]

        options = f"proto {proto}; tls-crypt tc.key"
        await await_connected(
            server, await start_client(server, STOCK, "client3", options)
        )
    assert len(await server.peers()) == 2
    assert not bad.process.count(READY)


BAD_SERVERS = {
    "wrong-ca": ("other-server", "CN=other-server.*not signed by a CA"),
    "expired": ("expired-server", "CN=expired-server.*has expired"),
    "client-certificate": ("client2", "not a server certificate"),
}


@cases(fault=BAD_SERVERS)
async def bad_server_is_refused(lab, fault):
    identity, complaint = BAD_SERVERS[fault]
    tunnel = await prepare(lab, AS_CLIENT, identities=(identity, "client1"))
    await tunnel.launch()
    await tunnel.client.process.expect(complaint)
    assert not await tunnel.client.peers()


@cases()
async def server_with_another_tls_crypt_key(lab):
    tunnel = await prepare(
        lab,
        AS_CLIENT,
        server="tls-crypt other-tc.key",
        client="tls-crypt tc.key; hand-window 2",
    )
    await tunnel.launch()
    await tunnel.client.process.expect("no answer within 2 s.*tls-crypt key")


@cases(pair=[*BOTH_ROLES, ITSELF])
async def pushed_addresses_and_routes(lab, pair):
    """So many routes that the PUSH_REPLY takes several messages."""
    networks = [f"10.100.{i}.0" for i in range(80)]
    pushes = [f'push "route {network} 255.255.255.0"' for network in networks]
    pushes += ['push "route-ipv6 fd00:100::/64"', "server-ipv6 fd00:8::/64"]
    tunnel = await connect(lab, pair, server=";".join(pushes))
    server, client = tunnel.server, tunnel.client

    routes = await client.host.ip(f"route show dev {DEVICE}")
    assert {f"{n}/24" for n in networks} <= {route.split()[0] for route in routes}
    assert (client.address, client.address6) == ("10.8.0.2", "fd00:8::1000")
    for address in ("10.100.79.1", "fd00:100::1"):
        await server.host.add_addresses(address)
        await traffic.reach(client.host, server.host, address)
    await tunnel.carry(ipv6=True)


@cases(count=[60], long=True)
@cases(count=[12])
async def many_clients(lab, count):
    server = await start_server(lab, OURS, "duplicate-cn; tls-crypt tc.key")
    options = "tls-crypt tc.key; explicit-exit-notify 1"
    clients: list[Endpoint] = []
    while len(clients) < count:
        wave = [
            await start_client(server, program, f"c{number}", options, "client1")
            for number, program in enumerate([STOCK, OURS] * 3, len(clients))
        ]
        await await_connected(server, *wave)
        clients += wave

    peers = await server.peers()
    assert len({peer["id"] for peer in peers}) == count
    assert {peer["vpn4"] for peer in peers} == {client.address for client in clients}
    assert all(peer["traffic"]["vpn_rx_packets"] for peer in peers)

    leavers, stayers = clients[: count // 2], clients[count // 2 :]
    await asyncio.gather(*(client.process.stop() for client in leavers))
    await server.await_peers(len(stayers))
    await asyncio.gather(*(reach(server, client) for client in stayers))
