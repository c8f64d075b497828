# SPDX-License-Identifier: MIT
"""Published routes, draining and /health, alone and behind BIRD."""

import asyncio
import json
import signal
import time
from pathlib import Path

from lib import traffic
from lib.cases import cases
from lib.fleet import (
    BEHIND_ROUTER,
    Fleet,
    Transfer,
    await_published,
    fixed_addresses,
    table_routes,
)
from lib.management import METRICS, http, management_option, metrics, open_session
from lib.name_server import NameServer
from lib.programs import OPENVPN_3, OURS, SETUP, STOCK, STOCK_2_5, STOCK_2_7
from lib.sandbox import Sandbox
from lib.server_fixture import ServerFixture, start_crowd
from lib.tunnel import DEVICE, add_default_route_for, make_client, make_server, reach
from ovpntest.env import BUILD

CLIENTS = [STOCK_2_5, STOCK, STOCK_2_7, OPENVPN_3, OURS]
SITE = "iroute 192.168.7.0 255.255.255.0"
REFUSED = "AUTH_FAILED(?!.TEMP)"
REPLACED = "replaced by a newer connection with the address"


def ovpnctl(end, *words):
    return end.host.spawn(str(BUILD / "ovpnctl"), *words, name="ovpnctl")


async def ask(end, *words, status=0):
    process = ovpnctl(end, "--json", *words)
    assert await process.wait() == status, process.lines
    return json.loads(process.lines[-1])


async def health(end):
    head, body = await http(end.host, "GET /health HTTP/1.1")
    assert f"Content-Length: {len(body)}" in head
    return int(head[0].split()[1]), body.strip()


async def move_transfers(lab, programs):
    fleet = Fleet(lab)
    await fleet.start(3)
    numbers = range(1, len(programs) + 1)
    clients = await asyncio.gather(*map(fleet.connect, programs, numbers))
    transfers = {}
    for number, client in zip(numbers, clients):
        paths = {
            "IPv4": (client.host, fleet.behind, BEHIND_ROUTER[0]),
            "IPv6": (client.host, fleet.behind, BEHIND_ROUTER[1]),
            "iroute": (fleet.behind, client.host, f"10.9.{1 + number}.1"),
        }
        for kind, path in paths.items():
            transfers[f"{client.program} {kind}"] = await Transfer.start(*path)

    async def arrive(server, event):
        began = time.monotonic()

        async def routed(number):
            await fleet.await_route(number, server)
            return f"{programs[number - 1]} {time.monotonic() - began:.1f} s"

        routes = await asyncio.gather(*map(routed, numbers))
        gaps = [f"{name} {await one.gap():.1f} s" for name, one in transfers.items()]
        print(f"# {event}: routed again after:", ", ".join(routes))
        print(f"# {event}: TCP paused for:", ", ".join(gaps), flush=True)

    for one in transfers.values():
        await one.gap()
    drain = ovpnctl(fleet.servers[1], "--json", "drain")
    await arrive(2, "drain")
    assert await drain.wait() == 0
    outcome = {"ok": True, "moved": len(clients), "remaining": 0, "keeps_logins": True}
    assert json.loads(drain.lines[0]) == outcome
    assert await fleet.servers[1].process.stop() == 0

    await fleet.servers[2].process.stop(signal.SIGKILL)
    await await_published(fleet.servers[2].host)
    await arrive(3, "kill")
    await asyncio.gather(*(one.finish() for one in transfers.values()))
    assert len(fleet.files.calls("check")) == len(clients)
    assert not any(client.process.count(REFUSED) for client in clients)


@cases(plane="tun")
async def fleet_keeps_transfers_through_drain_and_kill(lab):
    await move_transfers(lab, [STOCK, STOCK_2_7, OPENVPN_3, OURS])


@cases(plane="dco")
async def fleet_keeps_transfers_on_the_module(lab):
    await move_transfers(lab, [STOCK, OPENVPN_3])


@cases()
async def fleet_prefers_the_newest_connection(lab):
    fleet = Fleet(lab)
    await fleet.start(2, "keepalive 5 600")
    first, second = fleet.servers[1], fleet.servers[2]
    neighbour = await fleet.connect(STOCK, 2)
    old = await fleet.connect(STOCK, 1)
    await old.process.stop(signal.SIGKILL)

    # The first server cannot give way, so only the router's choice is seen.
    first.process.send(signal.SIGSTOP)
    new = await fleet.connect(STOCK, 1, first=2)
    address = fixed_addresses(1)[0]
    assert (await fleet.birdc(fleet.router, f"show route {address}/32")).count(
        "via"
    ) == 2
    await traffic.reach(fleet.behind, new.host, address)

    first.process.send(signal.SIGCONT)
    await first.process.expect(f"client1.*disconnected: {REPLACED}")
    await await_published(first.host, *fixed_addresses(2), "10.9.3.0/24")
    for address in (*fixed_addresses(1), "10.9.2.1"):
        await traffic.reach(neighbour.host, new.host, address)
    assert first.process.count("disconnected") == 1
    assert not second.process.count("disconnected")


@cases()
async def published_routes_follow_clients(lab):
    fixture = ServerFixture(lab)
    host = fixture.host
    fixture.script("learn", '[ "$2" != 192.168.66.0/24 ]')
    fixture.script("gone", "while [ ! -e @/go ]; do sleep 0.1; done")
    fixture.write("ccd/client1", f"{SITE}; iroute 192.168.66.0 255.255.255.0")
    fixture.write("ccd/client2", f"{SITE}; iroute-ipv6 fd00:7::/48")
    await fixture.start(
        "server-ipv6 fd00:8::/64; client-config-dir @/ccd; publish-routes 70000 99;"
        "learn-address @/learn; client-disconnect @/gone"
    )
    one = "10.8.0.2", "fd00:8::1000"
    two = "10.8.0.3", "fd00:8::1001"

    async def expect(*networks):
        await await_published(host, *networks, table=70000)

    before = time.time()
    first = await fixture.connect_client("client1", "explicit-exit-notify")
    await expect(*one, "192.168.7.0/24")
    for route in await table_routes(host, 70000):
        assert route["protocol"] == "99"
        assert before - 1 <= 2**32 - 1 - route["metric"] <= time.time()
    await fixture.connect_client("client2")
    await expect(*one, *two, "192.168.7.0/24", "fd00:7::/48")

    # The routes do not wait for the hook, and the shared one stays.
    await first.process.stop()
    await expect(*two, "192.168.7.0/24", "fd00:7::/48")
    fixture.write("go", "")
    fixture.write("ccd/client2", "iroute 192.168.9.0 255.255.255.0")
    await fixture.reload()
    await expect(*two, "192.168.9.0/24")
    await fixture.reload("publish-routes", "publish-routes needs a restart")


@cases()
async def published_routes_follow_a_new_address(lab):
    fixture = ServerFixture(lab)
    options = f"server-ipv6 fd00:8::/64; publish-routes; {management_option(lab)}"
    server = await fixture.start(options)
    await fixture.connect_client(program=OURS)
    await await_published(server.host, "10.8.0.2", "fd00:8::1000")
    session = await open_session(server)
    await session.ask('push-update-cid 0 "ifconfig 10.8.0.50 255.255.255.0"')
    await await_published(server.host, "10.8.0.50", "fd00:8::1000")


@cases(how=[signal.SIGTERM.name, signal.SIGKILL.name], smoke="*/SIGKILL")
async def published_routes_end_with_the_daemon(lab, how):
    """Even if the VPN's device stays, and every process of the service is killed."""
    fixture = ServerFixture(lab)
    if not SETUP.dco:
        await fixture.host.ip(f"tuntap add {DEVICE} mode tun")
    lab.folder.chmod(0o755)
    server = await fixture.start("server-ipv6 fd00:8::/64; publish-routes; user nobody")
    await fixture.connect_client()
    await await_published(server.host, "10.8.0.2", "fd00:8::1000")

    # The keeper is stopped, so it can have no part in this.
    pid = server.process.pid
    [keeper] = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    if how == "SIGKILL":
        await server.host.run("kill", "-STOP", keeper)
    try:
        server.process.send(signal.Signals[how])
        await await_published(server.host)
        assert how != "SIGKILL" or server.host.has_device(DEVICE)
    finally:
        if how == "SIGKILL":
            await server.host.run("kill", "-KILL", keeper)


@cases()
async def published_routes_are_put_back(lab):
    fixture = ServerFixture(lab)
    lab.folder.chmod(0o755)
    options = "server-ipv6 fd00:8::/64; publish-routes; user nobody; chroot @/"
    server = await fixture.start(f"{options}; tmp-dir /")
    await fixture.connect_client()
    await await_published(server.host, "10.8.0.2", "fd00:8::1000")
    before = await table_routes(server.host)
    for harm in (
        "route del 10.8.0.2 table 160",
        "route del fd00:8::1000 table 160",
        "link set ovpn-routes0 down",
        "link del ovpn-routes0",
    ):
        await server.host.ip(harm)
        await await_published(server.host, "10.8.0.2", "fd00:8::1000")
        assert await table_routes(server.host) == before, harm


@cases()
async def published_address_yields_only_to_a_newer_one(lab):
    fixture = ServerFixture(lab)
    fixture.write("ccd/client1", SITE)
    server = await fixture.start("publish-routes; client-config-dir @/ccd")
    await fixture.connect_client()
    networks = "10.8.0.2", "192.168.7.0/24"
    await await_published(server.host, *networks)
    metrics = [route["metric"] for route in await table_routes(server.host)]
    newer, older = min(metrics) - 1, max(metrics) + 1

    await server.host.ip(
        f"route add 10.8.0.2 dev lo table 160 metric {older}",
        "route add 10.8.0.2 dev lo table 160 metric 32",
        f"route add 10.8.0.2 dev lo table 161 metric {newer}",
        f"route add 10.8.0.2/31 dev lo table 160 metric {newer}",
        f"route add 192.168.7.0/24 dev lo table 160 metric {newer}",
        # Once this is back, the server has seen those above.
        "route del 10.8.0.2 dev ovpn-routes0 table 160",
    )
    await await_published(server.host, *networks)
    assert not server.process.count("disconnected")
    await server.host.ip(f"route add 10.8.0.2 dev lo table 160 metric {newer}")
    await server.process.expect(f"{REPLACED} 10.8.0.2 on another server")
    await await_published(server.host)


async def two_servers(lab, proto):
    """They share a token secret, and a password that is good once."""
    fixture = ServerFixture(lab)
    fixture.script("check", "mkdir @/used")
    await fixture.host.run(OURS.locate(), "--genkey", "auth-token", f"{lab.folder}/key")
    options = fixture.expand(
        f"proto {proto}; auth-user-pass-verify @/check via-env; auth-gen-token;"
        f"auth-gen-token-secret {lab.folder}/key; explicit-exit-notify 2"
    )
    other = ServerFixture(lab, "other")
    servers = await asyncio.gather(fixture.start(options), other.start(options))
    return fixture, servers


async def client_of_both(fixture, servers, program, proto):
    """Its one remote is a name that has the address of each server."""
    lab = fixture.lab
    host = lab.host("client")
    links = [await lab.link(server.host, host) for server in servers]
    await add_default_route_for(program, host, links[0])
    NameServer(host, *(link.address(1) for link in links))
    options = f"proto {proto}; {fixture.login_option('alice', 'once')}"
    client = make_client(program, host, "vpn.test", options)
    Sandbox(client)
    return client


@cases(client=CLIENTS, proto=["udp4", "tcp4"])
async def drain_moves_a_client_with_its_token(lab, client, proto):
    """It is turned away by one server, logs in at the other, and is sent back."""
    fixture, servers = await two_servers(lab, proto)
    end = await client_of_both(fixture, servers, client, proto)
    await ask(servers[0], "drain")
    end.start()
    await servers[0].process.expect("refused: sent to another server")
    await end.ready()
    await servers[1].process.expect(": connected")

    await ask(servers[0], "undrain")
    await ask(servers[1], "drain", "wait", "0")
    await servers[0].process.expect(": connected")
    assert len(fixture.calls("check")) == 1
    assert not end.process.count(REFUSED)


@cases(client=[STOCK, OPENVPN_3])
async def exiting_server_leaves_a_client_its_token(lab, client):
    fixture, servers = await two_servers(lab, "udp4")
    end = await client_of_both(fixture, servers, client, "udp4")
    end.start()
    await end.ready()
    await servers[0].process.stop()
    await servers[1].process.expect(": connected")
    assert len(fixture.calls("check")) == 1


@cases()
async def drain_keeps_its_rate(lab):
    fixture = ServerFixture(lab)
    server = await fixture.start("duplicate-cn; publish-routes")
    crowd = start_crowd(server)
    crowd.write("connect 40\n")
    await await_published(server.host, *(f"10.8.0.{n + 2}" for n in range(40)))

    outcome = await ask(server, "drain", "rate", "1", "wait", "1", status=1)
    assert "clients are left" in outcome["error"]
    await ask(server, "drain", "rate", "0")
    left = 40 - server.process.count("disconnected: sent to another server")
    assert 20 < left < 40

    began = time.monotonic()
    await ask(server, "drain", "rate", "10", "wait", "0")
    await server.await_peers(0)
    assert time.monotonic() - began >= (left - 2) / 10
    await await_published(server.host)
    assert (await ask(server, "drain"))["moved"] == 40


@cases()
async def drain_waits_for_a_login_and_allows_rekeys(lab):
    fixture = ServerFixture(lab)
    fixture.script("check", "while [ ! -e @/go ]; do sleep 0.1; done")
    server = await fixture.start("auth-user-pass-verify @/check via-env")
    options = f"{fixture.login_option('alice', 'secret')}; reneg-sec 2"
    client = await fixture.start_client("client1", options)
    await fixture.await_calls("check")

    outcome = await ask(server, "drain", "rate", "0")
    assert outcome == {"ok": True, "moved": 0, "remaining": 1, "keeps_logins": False}
    fixture.write("go", "")
    await client.ready()
    await server.await_rekeys(1)
    await reach(client, server)

    drain = ovpnctl(server, "drain", DEVICE)
    assert await drain.wait() == 0
    assert drain.count("must log in again.*auth-gen-token-secret")
    assert drain.lines[-1] == "Drained: 1 client moved"


@cases()
async def health_says_when_to_stay_away(lab):
    fixture = ServerFixture(lab)
    server = await fixture.start(f"{METRICS}; max-clients 1")
    assert await health(server) == (200, "ok")
    await ask(server, "drain")
    await fixture.reload()
    assert await health(server) == (503, "draining")

    client = await fixture.start_client("client1", METRICS, OURS)
    await server.process.expect("refused: sent to another server")
    assert await health(client) == (503, "disconnected")
    samples = await metrics(server.host)
    assert samples["draining"] == 1 and samples['failures_total{cause="draining"}']

    await ask(server, "undrain")
    await client.ready()
    assert await health(client) == (200, "ok")
    assert await health(server) == (503, "full")
    assert (await metrics(server.host))["draining"] == 0
    assert (
        "not belong to a server"
        in (await ask(client, "drain", DEVICE, status=1))["error"]
    )


@cases()
async def health_of_a_server_that_cannot_serve(lab):
    options = f"{METRICS}; {management_option(lab)}; management-hold"
    server = make_server(OURS, lab.host("server"), options, "expired-server")
    await server.host.ip("link set lo up")
    server.start()
    assert await health(server) == (503, "stopped")
    await (await open_session(server)).ask("hold release")
    await server.ready()
    assert await health(server) == (503, "expired")


@cases()
async def published_routes_stay_out_of_the_main_table(lab):
    server = make_server(OURS, lab.host("server"), "publish-routes 254")
    server.start()
    assert await server.process.wait() == 1
    assert server.process.count("the kernel routes packets by table 254")
