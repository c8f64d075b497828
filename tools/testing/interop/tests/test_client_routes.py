# SPDX-License-Identifier: MIT
"""What a client does to its host's routes and resolver, and how it undoes that."""

import errno
import signal

from lib import traffic
from lib.cases import cases
from lib.files import script
from lib.name_server import NameServer
from lib.programs import READY
from lib.routing import (
    INTERNET_HOST,
    ROUTED_SERVER,
    assert_tunnelled,
    prepare_routed,
    routes,
)
from lib.sandbox import Sandbox
from lib.tunnel import (
    AS_CLIENT,
    STOCK_SERVERS,
    make_client,
    prepare,
    reconnected,
    restart,
    start_server,
)
from ovpntest.wait import until

REDIRECT = 'push "redirect-gateway def1 ipv6"'
NAME_SERVERS = (
    'push "dhcp-option DNS 10.8.0.1"; push "dhcp-option DNS6 fd00:8::1";'
    'push "dhcp-option DOMAIN corp.test"; push "dhcp-option DOMAIN-SEARCH lab.test"'
)
RECORD = {
    "tun0.openvpnd": "nameserver 10.8.0.1\nnameserver fd00:8::1\n"
    "search corp.test lab.test\n"
}


@cases(pair=STOCK_SERVERS, outer=["ipv4", "ipv6"], smoke="*2.6/ipv6")
async def redirect_gateway(lab, pair, outer):
    tunnel = await prepare_routed(lab, pair, outer == "ipv6", REDIRECT)
    before = await routes(tunnel.client.host)
    await tunnel.start()
    await assert_tunnelled(tunnel)
    await assert_tunnelled(tunnel, ipv6=True)
    await tunnel.carry()
    assert await tunnel.client.process.stop() == 0
    assert await routes(tunnel.client.host) == before


@cases()
async def route_that_covers_the_server_does_not_loop(lab):
    wide = 'push "route 203.0.0.0 255.255.0.0"'
    tunnel = await prepare_routed(lab, AS_CLIENT, server=wide)
    await tunnel.start()
    client = tunnel.client
    assert traffic.source_address(client.host, "203.0.113.2") == client.address
    assert traffic.source_address(client.host, ROUTED_SERVER[False]) != client.address


@cases()
async def block_local_and_block_ipv6(lab):
    push = 'push "redirect-gateway block-local"; push block-ipv6'
    tunnel = await prepare_routed(lab, AS_CLIENT, server=push)
    client = tunnel.client
    before = await routes(client.host)
    await tunnel.start()
    await assert_tunnelled(tunnel)
    assert traffic.source_address(client.host, "198.18.1.200") == client.address
    assert traffic.source_address(client.host, "198.18.1.1") == "198.18.1.2"
    for address in (INTERNET_HOST[True], "fd00:8::1"):
        try:
            traffic.source_address(client.host, address)
        except OSError as error:
            assert error.errno == errno.EHOSTUNREACH
        else:
            raise AssertionError(f"{address} is not blocked")
    await client.process.stop()
    assert await routes(client.host) == before


@cases()
async def a_redirect_that_cannot_be_made_is_no_connection(lab):
    tunnel = await prepare_routed(lab, AS_CLIENT, server=REDIRECT)
    client = tunnel.client
    # No IPv6 route can have a lower metric.
    await client.host.ip("route add 2000::/4 via 2001:db8:1::1 metric 1")
    before = await routes(client.host)
    await tunnel.launch()
    await client.process.expect("2000::/4: .* would bypass the tunnel")
    await client.process.stop()
    assert not client.process.count(READY)
    assert await routes(client.host) == before


@cases()
async def named_gateways_and_hosts_in_routes(lab):
    server = 'push "route pushed.test"; push "route 10.2.0.0 255.255.0.0 net_gateway 7"'
    client = (
        "route own.test 255.255.255.0; route remote_host default net_gateway 9;"
        "route-ipv6 fd02::/64 net_gateway_ipv6; route-metric 5; route-delay 1"
    )
    tunnel = await prepare_routed(lab, AS_CLIENT, server=server, client=client)
    Sandbox(tunnel.client)
    names = NameServer(tunnel.client.host, "10.1.2.3")
    await tunnel.start()
    listed = "\n".join(await routes(tunnel.client.host))
    assert "10.1.2.0/24 via 10.8.0.1 dev tun0 metric 5" in listed, listed
    assert "10.2.0.0/16 via 198.18.1.1 dev eth1 proto 161 metric 7" in listed
    assert "203.0.113.1 via 198.18.1.1 dev eth1 proto 161 metric 9" in listed
    assert "fd02::/64 via 2001:db8:1::1 dev eth1" in listed
    assert names.asked == ["own.test"]


@cases(user=["root", "nobody"], smoke="*nobody")
async def what_a_killed_client_left_is_reclaimed(lab, user):
    push = f'{REDIRECT}; push block-ipv6; push "route 10.2.0.0 255.255.0.0 net_gateway"'
    own = "user nobody" if user == "nobody" else ""
    tunnel = await prepare_routed(lab, AS_CLIENT, False, f"{push}; {NAME_SERVERS}", own)
    client = tunnel.client
    sandbox = Sandbox(client)
    before = await routes(client.host)
    await tunnel.start()
    await client.process.stop(signal.SIGKILL)
    assert await routes(client.host) != before
    # ovpn-keeper outlives the daemon for long enough to restore DNS.
    assert sandbox.resolvconf_records == ({} if own else RECORD)

    client.options += "; route-nopull"
    client.start()
    await client.ready()
    await tunnel.reach()
    assert await routes(client.host) == before
    assert not sandbox.resolvconf_records


@cases()
async def routes_of_a_living_neighbour_are_left_alone(lab):
    tunnel = await prepare_routed(lab, AS_CLIENT, server=REDIRECT)
    await tunnel.start()
    before = await routes(tunnel.client.host)
    other = make_client(AS_CLIENT.client, tunnel.client.host, "127.0.0.1", "dev tun1")
    other.start()
    await other.process.expect("connecting to")
    await other.process.stop()
    assert await routes(tunnel.client.host) == before


@cases(outer=["ipv4", "ipv6"])
async def transport_follows_a_change_of_uplink(lab, outer):
    ipv6 = outer == "ipv6"
    tunnel = await prepare_routed(lab, AS_CLIENT, ipv6, REDIRECT)
    client = tunnel.client
    await tunnel.start()
    await client.host.ip("link del eth1")

    async def kept_out_of_the_tunnel():
        listed = "\n".join(await routes(client.host))
        return f"unreachable {ROUTED_SERVER[ipv6]} " in listed

    await until("the server to be unreachable", kept_out_of_the_tunnel)
    second = await lab.link(tunnel.server.host, client.host)
    await client.host.ip(f"route add default via {second.address(1, ipv6)}")
    await assert_tunnelled(tunnel)
    tunnel.assert_never_reconnected()


@cases(option=["own", "pushed"])
async def kept_tunnel_lets_the_next_remote_by(lab, option):
    server, own = f"{REDIRECT}; explicit-exit-notify 2", "remote 203.0.113.2"
    if option == "own":
        own += "; persist-tun"
    else:
        server += "; push persist-tun"
    tunnel = await prepare_routed(lab, AS_CLIENT, server=server, client=own)
    client = tunnel.client
    await tunnel.server.host.ip("address add 203.0.113.2/32 dev lo")
    await tunnel.start()
    await restart(tunnel.server)
    await reconnected(client)
    await assert_tunnelled(tunnel)
    assert client.process.count("203.0.113.2:1194: connected")
    assert client.process.count("added the route to 0.0.0.0/1") == 1
    assert ROUTED_SERVER[False] not in "".join(await routes(client.host))


@cases()
async def kept_tunnel_outlasts_a_name_that_does_not_resolve(lab):
    server = f"{REDIRECT}; explicit-exit-notify"
    own = "persist-tun; server-poll-timeout 1; connect-retry 0"
    tunnel = await prepare_routed(lab, AS_CLIENT, server=server, client=own)
    client = tunnel.client
    client.options = client.options.replace(ROUTED_SERVER[False], "vpn.test")
    Sandbox(client)
    names = NameServer(client.host, ROUTED_SERVER[False])
    await tunnel.start()

    names.addresses = []
    client.process.send(signal.SIGUSR1)
    await reconnected(client)
    assert client.process.count("cannot resolve vpn.test")

    await tunnel.server.process.stop()
    line = len(client.process.lines)
    for _ in range(4):
        line = await client.process.expect("cannot resolve vpn.test", line) + 1
    assert traffic.source_address(client.host, INTERNET_HOST[False]) == client.address


@cases()
async def failover_across_addresses_blocks_and_transports(lab):
    server = await start_server(lab, AS_CLIENT.server, "proto tcp; tls-crypt tc.key")
    host = lab.host("client")
    link = await lab.link(server.host, host)
    client = make_client(AS_CLIENT.client, host, "-")
    client.options = client.options.replace("remote - 1194", "remote-random-hostname")
    client.options += (
        "; connect-retry 0"
        "; <connection>; remote vpn.test 1194 udp; connect-timeout 1; </connection>"
        "; <connection>; remote vpn.test 1 tcp; </connection>"
        "; <connection>; remote vpn.test 1194 tcp; tls-crypt tc.key; </connection>"
    )
    Sandbox(client)
    names = NameServer(host, "127.0.0.1", link.address(1))
    client.start()
    await client.ready()
    await traffic.reach(host, server.host, server.address)
    assert client.process.count("connecting to .* over UDP") == 2
    assert client.process.count("connecting to .*:1 over TCP") == 2
    assert len(set(names.asked)) == 3
    assert all(name.endswith(".vpn.test") for name in names.asked)


@cases()
async def persist_remote_ip_needs_no_second_look_up(lab):
    tunnel = await prepare(lab, AS_CLIENT, client="persist-remote-ip", remote="v.test")
    Sandbox(tunnel.client)
    names = NameServer(tunnel.client.host, tunnel.link.address(1))
    await tunnel.start()
    tunnel.client.process.send(signal.SIGUSR1)
    await reconnected(tunnel.client)
    assert names.asked == ["v.test"]


@cases()
async def kept_tunnel_follows_a_changed_push(lab):
    server = 'explicit-exit-notify; push "ifconfig-ipv6 fd00:1::2/64 fd00:1::1"'
    tunnel = await prepare(lab, AS_CLIENT, server=server, client="persist-tun")
    await tunnel.start()
    tunnel.server.options = tunnel.server.options.replace("fd00:1:", "fd00:2:")
    await restart(tunnel.server)
    await reconnected(tunnel.client)
    await tunnel.reach()
    addresses = "".join(await tunnel.client.host.ip("address show tun0"))
    assert "fd00:2::2" in addresses and "fd00:1::2" not in addresses


@cases(pair=STOCK_SERVERS)
async def dns_through_resolvconf_as_nobody(lab, pair):
    hostile = 'push "dhcp-option DOMAIN -d"'
    own = "user nobody; group nogroup"
    tunnel = await prepare(lab, pair, server=f"{NAME_SERVERS}; {hostile}", client=own)
    sandbox = Sandbox(tunnel.client)
    await tunnel.start()
    assert sandbox.resolvconf_records == RECORD
    tunnel.client.process.send(signal.SIGUSR1)
    await reconnected(tunnel.client)
    await tunnel.reach()
    assert tunnel.client.process.count("DNS is set through resolvconf") == 2
    assert await tunnel.client.process.stop() == 0
    assert not sandbox.resolvconf_records


@cases(scope=["all", "split"])
async def dns_through_resolved(lab, scope):
    split = "dhcp-option DOMAIN-ROUTE only.test" if scope == "split" else ""
    tunnel = await prepare(lab, AS_CLIENT, server=NAME_SERVERS, client=split)
    sandbox = Sandbox(tunnel.client, resolved=True)
    await tunnel.start()
    await tunnel.client.process.stop()
    assert sandbox.resolved_calls.read_text().splitlines() == [
        "dns tun0 10.8.0.1 fd00:8::1",
        f"domain tun0 corp.test lab.test {'~only.test' if split else '~.'}",
        "revert tun0",
    ]
    assert not sandbox.resolvconf_records


@cases()
async def dns_is_left_to_an_up_script(lab):
    up = f"script-security 2; up {script(lab.folder / 'up', 'true')}"
    tunnel = await prepare(lab, AS_CLIENT, server=NAME_SERVERS, client=up)
    sandbox = Sandbox(tunnel.client, resolved=True)
    await tunnel.start()
    assert not sandbox.resolved_calls.read_text()
    assert not sandbox.resolvconf_records


@cases(limit=["resolv-retry", "connect-retry-max"])
async def client_gives_up_at_its_limit(lab, limit):
    host = lab.host("client")
    await host.ip("link set lo up")
    client = make_client(AS_CLIENT.client, host, "vpn.test", f"proto tcp; {limit} 1")
    Sandbox(client)
    NameServer(host, *([] if limit == "resolv-retry" else ["127.0.0.1"]))
    client.start()
    assert await client.process.wait() == 1
    assert client.process.count(f"giving up, as '{limit}' says")
