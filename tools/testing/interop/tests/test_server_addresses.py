# SPDX-License-Identifier: MIT
"""Our server's listeners, address pools, client-config-dir files and iroutes."""

import asyncio

from lib import traffic
from lib.cases import cases
from lib.programs import OURS, READY, STOCK, STOCK_2_7
from lib.server_fixture import ServerFixture, stop_all
from lib.tunnel import Endpoint, await_connected, make_client, reach
from ovpntest.netns import Host
from ovpntest.wait import until

CCD = "client-config-dir @/ccd"
NOTIFY = "explicit-exit-notify 1"
IPV6 = "server-ipv6 fd00:8::/64"


@cases(smoke="*")
async def several_listeners_share_one_pool(lab):
    fixture = ServerFixture(lab)
    server = await fixture.start(
        "local * 1194 udp6; local * 443 tcp6-server; local * 53 udp4; client-to-client"
    )
    ways = [(1194, "udp6"), (1194, "udp4"), (443, "tcp4"), (443, "tcp6"), (53, "udp4")]
    identities = ["client1", "client2", "client3", "client4", "client-rsa"]
    clients = []
    for (port, proto), identity in zip(ways, identities):
        host = lab.host(identity)
        link = await lab.link(fixture.host, host)
        remote = link.address(1, ipv6=proto.endswith("6"))
        client = make_client(STOCK, host, remote, f"proto {proto}", identity)
        client.options = client.options.replace(f"{remote} 1194", f"{remote} {port}")
        client.start()
        clients.append(client)
    await await_connected(server, *clients)
    assert len({client.address for client in clients}) == len(ways)
    await asyncio.gather(*(reach(clients[0], other) for other in clients[1:]))


@cases(topology=["subnet", "net30", "p2p"])
async def pool_file_is_stocks(lab, topology):
    """openvpnd and stock read and write the same ifconfig-pool-persist file."""
    options = f"topology {topology}; {IPV6}; ifconfig-pool-persist {lab.folder}/ipp"
    order = ["client1", "client2"]
    texts, addresses = [], []
    for program in (STOCK, OURS):
        fixture = ServerFixture(lab, program.name)
        server = await fixture.start(f"{options}; client-to-client", program)
        clients = {name: await fixture.connect_client(name) for name in order}
        addresses.append({n: (c.address, c.address6) for n, c in clients.items()})
        for client in clients.values():
            await traffic.reach(client.host, fixture.host, "fd00:8::1")
        (lab.folder / "ipp").write_text("")
        await stop_all(server, *clients.values())
        texts.append((lab.folder / "ipp").read_text())
        order.reverse()
    assert addresses[0] == addresses[1], addresses
    assert texts[0] == texts[1], texts


@cases()
async def read_only_pool_file_reserves(lab):
    fixture = ServerFixture(lab)
    path = fixture.write("ipp", "client1,10.8.0.2")
    server = await fixture.start(
        "server 10.8.0.0 255.255.255.0 nopool; ifconfig-pool 10.8.0.2 10.8.0.3;"
        "ifconfig-pool-persist @/ipp 0"
    )
    assert (await fixture.connect_client("client2")).address == "10.8.0.3"
    await fixture.start_client("client3")
    await server.process.expect("client3.*refused: the address pool is exhausted")
    assert (await fixture.connect_client("client1")).address == "10.8.0.2"
    await server.process.stop()
    assert path.read_text() == "client1,10.8.0.2\n"


@cases(plane="tun")
async def largest_pool_file_is_read_back(lab):
    fixture = ServerFixture(lab)
    addresses = [f"10.8.{n >> 8}.{n & 255}" for n in range(2, 65535)]
    # The server's own lines are longer, by their IPv6 addresses.
    lines = [f"{n:0255},{address}" for n, address in enumerate(addresses)]
    lines[-1] = f"client1,{addresses[-1]}"
    path = fixture.write("ipp", ";".join(lines))
    server = await fixture.start(
        "server 10.8.0.0 255.255.0.0; ifconfig-pool-persist @/ipp;"
        "server-ipv6 fd00:1111:2222:3333:4444:5555::/96"
    )
    await server.process.stop()
    written = path.read_text()
    assert written.count(",fd00:") == len(addresses)
    server.start()
    await server.ready()
    assert (await fixture.connect_client("client1")).address == addresses[-1]
    await server.process.stop()
    assert path.read_text() == written and not server.process.count("ignored")


@cases(source=["file", "hook"], plane="tun")
async def bad_line_that_decides_nothing_keeps_nobody_out(lab, source):
    fixture = ServerFixture(lab)
    lines = f'push "auth-token {"x" * 600}";iroute;push "dhcp-option DOMAIN after"'
    if source == "file":
        fixture.write("ccd/client1", lines)
        server = await fixture.start(CCD)
    else:
        fixture.write("lines", lines)
        fixture.script("connect", 'cat @/lines >"$1"')
        server = await fixture.start("client-connect @/connect")
    client = await fixture.start_client()
    await server.process.expect("client1.*: (connected|refused)")
    assert server.process.count(":1: push: .*longer than 255.*skipped")
    assert server.process.count(":2: iroute: .*skipped")
    await await_connected(server, client)
    assert client.process.count("PUSH_REPLY.*DOMAIN after")
    assert not server.process.count("xxxx")


@cases(client=[STOCK, STOCK_2_7])
async def client_files(lab, client):
    fixture = ServerFixture(lab)
    fixture.write(
        "ccd/client1",
        "ifconfig-push 10.8.0.40 255.255.255.0;ifconfig-ipv6-push fd00:8::40/64;"
        'push-remove "dhcp-option DOMAIN a";push "dhcp-option DOMAIN own"',
    )
    fixture.write("ccd/client2", "disable")
    fixture.write("ccd/client3", "disbale")
    fixture.write("ccd/DEFAULT", 'push "dhcp-option DOMAIN default"')
    await fixture.start(
        f'{CCD}; {IPV6}; push "dhcp-option DOMAIN a"; push "dhcp-option DOMAIN b"'
    )

    own, other, *_ = await asyncio.gather(
        fixture.connect_client("client1", "", client),
        fixture.connect_client("client4", "", client),
        fixture.expect_refusal("client2 says 'disable'", "client2", "", client),
        fixture.expect_refusal("client3 has an error", "client3", "", client),
    )
    assert (own.address, own.address6) == ("10.8.0.40", "fd00:8::40")
    await traffic.reach(own.host, fixture.host, "fd00:8::1")
    assert own.process.count("PUSH_REPLY,dhcp-option DOMAIN b,.*dhcp-option DOMAIN own")
    assert other.process.count("DOMAIN a,.*DOMAIN b,.*DOMAIN default")


@cases()
async def exclusive_client_files(lab):
    fixture = ServerFixture(lab)
    fixture.write("ccd/client1", "")
    fixture.write("ccd/DEFAULT", "")
    server = await fixture.start(f"{CCD}; ccd-exclusive; reneg-sec 2")
    await fixture.connect_client("client1")
    await fixture.expect_refusal("ccd-exclusive", "client2")
    (fixture.folder / "ccd/client1").unlink()
    await server.process.expect("client1.*disconnected: .*ccd-exclusive")


@cases()
async def folder_of_client_files_that_has_gone_admits_nobody(lab):
    fixture = ServerFixture(lab)
    fixture.write("ccd/client2", "disable")
    server = await fixture.start(CCD)
    await fixture.connect_client("client1")
    (fixture.folder / "ccd").rename(fixture.folder / "elsewhere")
    await fixture.expect_refusal(
        "client2 cannot be read: its folder does not", "client2"
    )
    (fixture.folder / "elsewhere").rename(fixture.folder / "ccd")
    await fixture.connect_client("client3")
    assert not server.process.count("disconnected")


@cases()
async def fixed_address_inside_the_pool(lab):
    fixture = ServerFixture(lab)
    fixture.write("ccd/client1", "ifconfig-push 10.8.0.2 255.255.255.0")
    server = await fixture.start(CCD)
    from_pool = await fixture.connect_client("client2")
    assert from_pool.address == "10.8.0.2"
    line = len(from_pool.process.lines)
    owner = await fixture.connect_client("client1")
    await from_pool.process.expect(READY, line)
    await await_connected(server, from_pool, owner)
    assert (owner.address, from_pool.address) == ("10.8.0.2", "10.8.0.3")


@cases()
async def max_clients_counts_duplicates(lab):
    fixture = ServerFixture(lab)
    server = await fixture.start("duplicate-cn; max-clients 2")
    first = await fixture.connect_client("client1", NOTIFY)
    second = await fixture.connect_client("client1")
    third = await fixture.start_client("client1")
    await third.process.expect("AUTH_FAILED,TEMP")
    await first.process.stop()
    await await_connected(server, second, third)


async def await_route(host: Host, prefix: str, via: str) -> None:
    """Wait until the routes to the prefix have this gateway, or with "" none."""

    async def reached() -> bool:
        family = "-6" if ":" in prefix else "-4"
        routes = await host.run("ip", family, "route", "show", prefix)
        gateways = [line.split()[2] for line in routes if " via " in line]
        return gateways == ([via] if via else [])

    await until(f"the route to {prefix} via '{via}'", reached)


@cases(topology=["subnet", "net30"], smoke="*/subnet")
async def fixed_address_outside_the_servers_subnet(lab, topology):
    """ifconfig-push takes an address of the server's LAN, with an iroute too."""
    fixture = ServerFixture(lab)
    lan = await lab.link(fixture.host, lab.host("lan"))
    ipv4, ipv6 = lan.address(77), lan.address(77, ipv6=True)
    second = "255.255.255.252" if topology == "subnet" else lan.address(78)
    fixture.write(
        "ccd/client1",
        f"ifconfig-push {ipv4} {second};ifconfig-ipv6-push {ipv6}/124;"
        f'push "route-gateway {lan.address(78)}";push "route 10.8.0.1";'
        'push "route-ipv6 fd00:8::/64";iroute-ipv6 fd02::/64',
    )
    await fixture.start(f"{CCD}; {IPV6}; topology {topology}")
    client = await fixture.start_client("client1", NOTIFY)
    await client.ready()
    await client.host.add_addresses("fd02::1")

    async def own_routes() -> list[str]:
        routes = await fixture.host.ip("route show table all dev tun0 metric 100")
        return [route.split()[0] for route in routes]

    assert sorted(await own_routes()) == [ipv4, ipv6, "fd02::/64"]
    await fixture.reload()
    for address in ("10.8.0.1", "fd00:8::1"):
        await traffic.reach(client.host, fixture.host, address)
    await traffic.reach(fixture.host, client.host, ipv4)

    async def routes_are_gone() -> bool:
        return not await own_routes()

    await client.process.stop()
    await until("its routes to go", routes_are_gone)


async def sends_as(client: Endpoint, server: Endpoint, address: str) -> bool:
    """Whether the server takes the client's packets from that address."""
    target = "fd00:8::1" if ":" in address else server.address
    forged = traffic.Datagrams(client.host, server.host, target)
    forged.sender.bind((address, 0))
    forged.send(b"from behind")
    await traffic.reach(client.host, server.host, target)
    return bool(forged.arrived())


@cases(topology=["subnet", "net30"])
async def site_to_site(lab, topology):
    fixture = ServerFixture(lab)
    fixture.write(
        "ccd/client1", "iroute 192.168.2.0 255.255.255.0;iroute-ipv6 fd02::/64"
    )
    fixture.write("ccd/client2", "iroute 192.168.3.0 255.255.255.0")
    routes = [f"route 192.168.{n}.0 255.255.255.0" for n in (2, 3)]
    routes.append("route-ipv6 fd02::/64")
    lines = ";".join(f'{route}; push "{route}"' for route in routes)
    server = await fixture.start(
        f"{CCD}; {IPV6}; topology {topology}; client-to-client; {lines}"
    )
    north = await fixture.connect_client("client1", NOTIFY)
    south = await fixture.connect_client("client2", NOTIFY)
    await north.host.add_addresses("192.168.2.1", "fd02::1")
    await south.host.add_addresses("192.168.3.1")

    assert not north.process.count("PUSH_REPLY.*(192.168.2.0|fd02::)")
    await traffic.reach(fixture.host, north.host, "192.168.2.1")
    await traffic.reach(fixture.host, north.host, "fd02::1")
    await traffic.reach(north.host, south.host, "192.168.3.1")
    assert await sends_as(north, server, "192.168.2.1")

    await north.process.stop()
    await await_route(fixture.host, "192.168.2.0/24", "")
    await await_route(fixture.host, "fd02::/64", "")


@cases(smoke="*")
async def subnet_of_an_absent_owner_is_nobodys(lab):
    """Its traffic goes neither to the first client nor to one with a wider iroute."""
    fixture = ServerFixture(lab)
    fixture.write("ccd/client1", "iroute 192.168.0.0 255.255.0.0;iroute-ipv6 fd00::/8")
    fixture.write(
        "ccd/client2", "iroute 192.168.2.0 255.255.255.0;iroute-ipv6 fd02::/64"
    )
    server = await fixture.start(
        f"{CCD}; {IPV6}; route 192.168.2.0 255.255.255.0; route-ipv6 fd02::/64"
    )
    other = await fixture.connect_client("client1")
    assert other.address == "10.8.0.2"
    await other.host.add_addresses("192.168.2.1", "fd02::1", "192.168.9.1", "fd09::1")

    async def check_others_reach() -> None:
        for foreign, own in [("192.168.2.1", "192.168.9.1"), ("fd02::1", "fd09::1")]:
            leak = traffic.Datagrams(fixture.host, other.host, foreign)
            leak.send(b"for the owner")
            await traffic.reach(fixture.host, other.host, own)
            assert not leak.arrived()
            assert await sends_as(other, server, own)
            assert not await sends_as(other, server, foreign)

    await check_others_reach()
    owner = await fixture.connect_client("client2", NOTIFY)
    await check_others_reach()
    await owner.process.stop()
    await await_route(fixture.host, "fd02::/64", "")
    await check_others_reach()


@cases()
async def route_belongs_to_its_connection(lab):
    fixture = ServerFixture(lab)
    subnet = "192.168.2.0/24"
    fixture.write("ccd/client1", "iroute 192.168.2.0 255.255.255.0")
    server = await fixture.start(f"{CCD}; duplicate-cn")
    oldest, older, newest = [
        await fixture.connect_client("client1", NOTIFY) for _ in range(3)
    ]
    await await_route(fixture.host, subnet, newest.address)

    await older.process.stop()
    await server.process.expect("disconnected")
    await newest.host.add_addresses("192.168.2.1")
    await traffic.reach(fixture.host, newest.host, "192.168.2.1")

    await newest.process.stop()
    await await_route(fixture.host, subnet, oldest.address)
    await oldest.host.add_addresses("192.168.2.1")
    await traffic.reach(fixture.host, oldest.host, "192.168.2.1")


@cases()
async def connect_freq_holds_back_newcomers(lab):
    fixture = ServerFixture(lab)
    server = await fixture.start("connect-freq 1 3600")
    await fixture.connect_client("client1")
    await fixture.start_client("client2")
    await server.process.expect(r"refused: .*\(connect-freq\)")
    assert not server.process.count("client2")


@cases(branch=[STOCK, OURS])
async def two_sites_need_no_pool(lab, branch):
    hosts = lab.host("main"), lab.host("branch")
    remote = (await lab.link(*hosts)).address(1)
    options = [
        "tls-server; remote-cert-tls client; dh none; ifconfig 10.9.0.1 10.9.0.2;"
        "route 192.168.2.0 255.255.255.0",
        f"tls-client; remote-cert-tls server; remote {remote};"
        "ifconfig 10.9.0.2 10.9.0.1; route 192.168.1.0 255.255.255.0",
    ]
    ends = [
        Endpoint(OURS, hosts[0], "server", options[0]),
        Endpoint(branch, hosts[1], "client1", options[1]),
    ]
    for number, end in enumerate(ends, 1):
        await end.host.add_addresses(f"192.168.{number}.1")
        end.start()
    await asyncio.gather(*(end.process.expect(READY) for end in ends))
    await traffic.reach(hosts[0], hosts[1], "192.168.2.1")
    await traffic.reach(hosts[1], hosts[0], "192.168.1.1")
