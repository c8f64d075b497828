# SPDX-License-Identifier: MIT
"""Gateways from ovpnctl init, and what ovpnctl doctor says of a server's host."""

import json
import signal
import socket
import struct

from lib import traffic
from lib.cases import cases
from lib.gateway import (
    FAR,
    FAR6,
    PRINTER,
    WEB,
    WEB6,
    add_network,
    assert_blocked,
    await_host_state,
    host_state,
    seen_from,
)
from lib.programs import OPENVPN_3, OURS, READY, STOCK
from lib.resolvers import System
from lib.server_dir import ServerDir, new_server_dir
from lib.server_fixture import ServerFixture
from lib.tunnel import make_server
from ovpntest.env import BUILD
from ovpntest.wait import until

SERVER_IP = "10.8.0.1"
FIREWALL = "table inet filter { chain input { type filter hook input priority 0; }; }"
# These tests share the host's resolver, which must stay as it is.
NO_DNS = 'pull-filter ignore "dhcp-option DNS"\n'


class Gateway(ServerDir):
    async def set_up(self, *settings):
        self.client = self.lab.host("client")
        self.link = await self.lab.link(self.host, self.client)
        self.lan = await add_network(self.host)
        await self.client.ip(
            f"route add default via {self.link.address(1)}",
            f"route add ::/0 via {self.link.address(1, ipv6=True)}",
        )
        await self.run_json("init", self.link.address(1), *settings)
        with (self.folder / "profile.txt").open("a") as template:
            template.write(f"{NO_DNS}verb 3\n")
        await self.run_json("client", "add", "alice")
        return self

    async def connect(self, program=STOCK):
        process = self.start_client(self.client, program, "alice")
        await process.expect(program.ready)
        await traffic.reach(self.client, self.host, SERVER_IP)
        return process

    async def assert_blocks(self, address):
        await assert_blocked(self.client, self.lan, address, (self.host, SERVER_IP))


@cases(how=[signal.SIGTERM.name, signal.SIGKILL.name], smoke="*/SIGTERM")
async def gateway_to_networks(lab, how):
    gateway = await Gateway(lab).set_up(
        "gateway", "192.168.1.0/28,fd00:1::/64", "network6", "fd00:8::/64", "dns", FAR
    )
    host, client, lan = gateway.host, gateway.client, gateway.lan
    await host.run("nft", FIREWALL)
    before = await host_state(host)
    server = await gateway.start(OURS)
    process = await gateway.connect()

    assert process.count(f"dhcp-option DNS {FAR}")
    for address in (WEB, FAR):
        assert await seen_from(client, lan, address) == "192.168.1.2"
    await traffic.reach(client, lan, WEB6)
    assert await seen_from(client, lan, WEB6) == "fd00:1::2"

    # Outside the tunnel, the host is still no router.
    for address in (PRINTER, FAR6):
        await gateway.assert_blocks(address)
    await client.ip(f"route add {PRINTER} dev tun0", f"route add {FAR6} dev tun0")
    for address in (PRINTER, FAR6):
        await gateway.assert_blocks(address)

    await server.stop(signal.Signals[how])
    await await_host_state(host, before)


@cases(plane="tun", program=[STOCK, OURS, OPENVPN_3], ipv6=["blocked", "carried"])
async def gateway_to_everything(lab, program, ipv6):
    network6 = ["network6", "fd00:8::/64"] * (ipv6 == "carried")
    gateway = await Gateway(lab).set_up("gateway", "all", "dns", WEB, *network6)
    host, client, lan = gateway.host, gateway.client, gateway.lan
    await lan.add_addresses("169.254.7.7", "fd00:ec2::7", device="lan0")
    # The server's host is the client's router too, so it would see a leak.
    await host.add_addresses("2001:db8:eeee::1")
    await traffic.reach(client, host, "2001:db8:eeee::1")
    await gateway.start(OURS)
    await gateway.connect(program)

    assert await seen_from(client, lan, FAR) == "192.168.1.2"
    await gateway.assert_blocks("169.254.7.7")
    if ipv6 == "carried":
        await traffic.reach(client, lan, FAR6)
        assert await seen_from(client, lan, FAR6) == "fd00:1::2"
        await gateway.assert_blocks("fd00:ec2::7")
    else:
        path = traffic.Datagrams(client, host, "2001:db8:eeee::1")
        try:
            path.send(b"leak")
        except OSError:
            assert program == OURS
        await traffic.reach(client, host, SERVER_IP)
        assert not path.arrived()

    # Nobody out there can start a connection to a client.
    await lan.ip("route add 10.8.0.0/24 via 192.168.1.2")
    await assert_blocked(lan, client, "10.8.0.2", (host, "192.168.1.2"))


@cases(plane="tun")
async def gateway_without_masquerading_and_after_a_reload(lab):
    gateway = await Gateway(lab).set_up("gateway", WEB, "masquerade", "off")
    host, client, lan = gateway.host, gateway.client, gateway.lan
    await lan.ip("route add 10.8.0.0/24 via 192.168.1.2")
    before = await host_state(host)
    server = await gateway.start(OURS)
    await gateway.connect()
    assert await seen_from(client, lan, WEB) == "10.8.0.2"
    assert await seen_from(lan, client, "10.8.0.2") == WEB

    async def reload(old, new):
        gateway.config.write_text(gateway.config.read_text().replace(old, new))
        line = len(server.lines)
        server.send(signal.SIGHUP)
        await server.expect("new configuration is in force", line)

    await reload(" routed", "")
    assert await seen_from(client, lan, WEB) == "192.168.1.2"
    await reload("forward-to", "#")
    await gateway.assert_blocks(WEB)
    settings = [line for line in await host_state(host) if line.startswith("/proc")]
    assert settings == before


@cases(plane="tun", option=["", "client-to-client"])
async def gateway_keeps_clients_apart(lab, option):
    fixture = ServerFixture(lab)
    server = await fixture.start(
        f"forward-to 10.0.0.0/8; forward-to 0.0.0.0/0; {option}"
    )
    one, other = [await fixture.connect_client(f"client{n}") for n in (1, 2)]
    if option:
        assert await seen_from(one.host, other.host, other.address) == one.address
    else:
        await assert_blocked(
            one.host, other.host, other.address, (server.host, SERVER_IP)
        )


@cases(plane="tun")
async def forwarding_stays_while_it_is_needed(lab):
    gateway = await Gateway(lab).set_up("gateway", "all", "dns", WEB)
    host = gateway.host
    before = await host_state(host)
    other = make_server(
        OURS,
        host,
        "dev tun9; port 1195; server 10.9.0.0 255.255.255.0; forward-to 0.0.0.0/0",
    )
    other.start()
    await other.process.expect(READY)
    server = await gateway.start(OURS)
    await gateway.connect()
    await traffic.reach(gateway.client, gateway.lan, FAR)
    await other.process.stop()
    await traffic.reach(gateway.client, gateway.lan, FAR)
    await server.stop()
    assert await host_state(host) == before

    # What the administrator turns on meanwhile works, and stays.
    server = await gateway.start(OURS)
    outsider = lab.host("outsider")
    link = await lab.link(host, outsider)
    await outsider.ip(f"route add default via {link.address(1)}")
    await gateway.lan.ip("route add default via 192.168.1.2")
    await assert_blocked(outsider, gateway.lan, WEB, (host, link.address(1)))
    host.sysctl("ipv4/ip_forward", 1)
    await traffic.reach(outsider, gateway.lan, WEB)
    await server.stop()
    await traffic.reach(outsider, gateway.lan, WEB)


@cases(plane="tun")
async def gateway_keeps_advertised_routes(lab):
    gateway = await Gateway(lab).set_up(
        "gateway", "all", "network6", "fd00:8::/64", "dns", WEB
    )
    host = gateway.host
    await host.ip("route del ::/0")
    router = gateway.lan.socket(socket.AF_INET6, socket.SOCK_RAW, socket.IPPROTO_ICMPV6)
    router.setsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, b"lan0")
    router.setsockopt(socket.IPPROTO_IPV6, socket.IPV6_MULTICAST_HOPS, 255)

    async def advertised():
        router.sendto(
            struct.pack("!BBHBBHII", 134, 0, 0, 64, 0, 1800, 0, 0), ("ff02::1", 0)
        )
        return await has_route()

    async def has_route():
        return await host.run("ip", "-6", "route", "show", "default", "proto", "ra")

    await until("the advertised route", advertised)
    await gateway.start(OURS)
    assert await has_route()
    await host.ip("route del ::/0")
    await until("the route to be advertised again", advertised)


@cases(plane="tun")
async def init_refuses_a_clash(lab):
    server_dir = await new_server_dir(lab, "network6", "fd00:8::/64")
    second = ["init", "vpn.example.com", "server", "second"]
    free = ["port", "1195", "network", "10.9.0.0/24"]
    for reason, settings in (
        ("UDP port 1194 is used by", free[2:]),
        (
            "10.8.0.0/16 overlaps 10.8.0.0/24",
            ["proto", "tcp", "network", "10.8.0.0/16"],
        ),
        ("fd00:8::/112 overlaps fd00:8::/64", [*free, "network6", "fd00:8::/112"]),
    ):
        await server_dir.assert_fails(1, reason, *second, *settings)

    stock = server_dir.dir / "stock.conf"
    stock.write_bytes(
        b"\xef\xbb\xbfproto tcp-server\r\nport 443\r\nserver 10.7.0.0 255.255.0.0"
    )
    tcp = ["proto", "tcp", "port", "443"]
    await server_dir.assert_fails(1, "stock.conf", *second, *tcp, *free[2:])
    await server_dir.assert_fails(
        1, "stock.conf", *second, *free[:2], "network", "10.7.3.0/24"
    )

    with server_dir.host.socket(socket.AF_INET6, socket.SOCK_DGRAM) as sock:
        sock.bind(("::", 1195))
        await server_dir.assert_fails(1, "used by another program", *second, *free)
    await add_network(server_dir.host)
    await server_dir.assert_fails(
        1, "on lan0", *second, *free[:2], "network", "192.168.0.0/16"
    )
    await server_dir.run_json(*second, *free)


@cases(plane="tun")
async def init_refuses_a_bad_gateway(lab):
    server_dir = ServerDir(lab)
    for reason, *settings in (
        ("gateway must be", "gateway", "192.168.1.1/24"),
        ("gateway must be", "gateway", "10.0.0.0/8,"),
        ("gateway must be", "gateway", '10.0.0.0/8"\nup /bin/true'),
        ("give network6", "gateway", "fd00:1::/64"),
        ("tunnel's own network", "gateway", "10.8.0.0/25"),
        ("at most 64", "gateway", ",".join(f"10.1.{n}.0/24" for n in range(65))),
        ("not an IP address", "dns", "ns.example.com"),
        ("cannot be reached", "gateway", "all", "dns", "127.0.0.53"),
        ("needs gateway", "masquerade", "off"),
    ):
        await server_dir.assert_fails(2, reason, "init", "vpn.example.com", *settings)


@cases(plane="tun")
async def full_tunnel_gets_the_hosts_name_servers(lab):
    system = System(lab.host("server"))
    (lab.folder / "etc").mkdir()
    await system.lay(lab.folder)
    init = f"{BUILD}/ovpnctl init vpn.example.com gateway all dir /run/servers"
    await system.run("echo nameserver 127.0.0.53 >/etc/resolv.conf")
    assert "give dns" in (await system.run(f"! {init}"))[0]
    await system.run(
        "mkdir /run/systemd/resolve; printf 'nameserver %s\\n' 2001:db8::53 192.0.2.53"
        f">/run/systemd/resolve/resolv.conf; {init}"
    )
    pushed = await system.run("grep DNS /run/servers/vpn.conf")
    assert pushed == ['push "dhcp-option DNS 192.0.2.53"']
    checked = await system.run(
        f"{OURS.locate()} --config /run/servers/vpn.conf --check"
    )
    assert len(checked) == 2, checked


async def findings(server_dir, check):
    """Those that are not ok."""
    _, lines = await server_dir.run("--json", "doctor")
    found = [each for each in json.loads(lines[0])["checks"] if each["check"] == check]
    assert found, lines
    return [each for each in found if each["status"] != "ok"]


@cases(plane="tun")
async def doctor_finds_clashes_and_forwarding_that_is_off(lab):
    server_dir = await new_server_dir(lab)
    host = server_dir.host
    await add_network(host)
    with server_dir.config.open("a") as config:
        config.write('push "route 192.168.1.0 255.255.255.0"\n')
    with host.socket(socket.AF_INET, socket.SOCK_DGRAM) as sock:
        sock.bind(("", 1194))
        [found] = await findings(server_dir, "clash")
        assert found["message"] == "UDP port 1194 is used by another program"

    await server_dir.start(OURS)
    assert not await findings(server_dir, "clash")
    [found] = await findings(server_dir, "forwarding")
    assert found["status"] == "error" and "forward-to 192.168.1.0/24" in found["advice"]
    host.sysctl("ipv4/ip_forward", 1)
    assert not await findings(server_dir, "forwarding")

    await host.add_addresses("10.0.0.1/8", device="lan0")
    [found] = await findings(server_dir, "clash")
    assert "route to 10.0.0.0/8 on lan0" in found["message"]
    (server_dir.dir / "b.conf").write_text(
        "server 10.8.0.128 255.255.255.128\nport 9\n"
    )
    messages = [each["message"] for each in await findings(server_dir, "clash")]
    assert len(messages) == 2 and "b.conf" in messages[1]


def nft_forward(policy, rules):
    chain = f"type filter hook forward priority 0; policy {policy}; {rules}"
    return f"nft 'table inet f {{ {NFT_OBJECTS} chain forward {{ {chain}; }}; }}'"


NFT_OBJECTS = (
    "set vpn { type ipv4_addr; flags interval; elements = { 10.8.0.0/24 }; };"
    "chain zone { reject; }; chain open { accept; };"
)
STATE = "ct state vmap { established : accept, invalid : drop }"
IPT = "iptables-nft"
IPT_STATE = f"{IPT} -A FORWARD -m conntrack --ctstate RELATED,ESTABLISHED -j ACCEPT"
FIREWALLS = [
    nft_forward("drop", STATE),
    nft_forward("drop", f"{STATE}; ip saddr @vpn accept"),
    nft_forward("drop", f'{STATE}; iifname "tun*" oifname lan0 jump open'),
    nft_forward("drop", 'iifname "tun0" accept'),
    nft_forward("accept", "iifname != lan0 goto zone"),
    nft_forward("accept", "ip daddr 172.16.0.0-172.31.0.0 drop; tcp dport 25 drop"),
    f"{IPT} -P FORWARD DROP; {IPT} -A FORWARD -i docker0 -j ACCEPT; {IPT_STATE}",
    f"{IPT} -P FORWARD DROP; {IPT} -A FORWARD -s 10.8.0.0/24 -j ACCEPT; {IPT_STATE}",
    f"{IPT} -A FORWARD -j REJECT",
]


@cases(plane="tun")
async def doctor_agrees_with_the_firewall(lab):
    gateway = await Gateway(lab).set_up("gateway", "192.168.1.0/24")
    host = gateway.host
    await gateway.start(OURS)
    await gateway.connect()
    assert not await findings(gateway, "forwarding")

    async def passes():
        path = traffic.Datagrams(gateway.client, gateway.lan, WEB)
        path.send(b"out")
        await traffic.reach(gateway.client, host, SERVER_IP)
        try:
            path.receiver.sendto(*path.receiver.recvfrom(10))
            await traffic.reach(gateway.client, host, SERVER_IP)
            return path.sender.recv(10) == b"out"
        except BlockingIOError:
            return False

    await until("the network to answer", passes)
    outcomes = []
    for commands in FIREWALLS:
        await host.run("sh", "-ec", f"nft flush ruleset; {commands}")
        found = await findings(gateway, "firewall")
        outcomes.append(bool(found))
        for _ in range(2):
            if found:
                assert not await passes(), commands
                await host.run("sh", "-ec", found[0]["advice"].splitlines()[-1])
                found = await findings(gateway, "firewall")
        assert not found, commands
        await until(f"packets to pass {commands}", passes)
    assert outcomes == [True, False, False, True, True, False, True, False, True]

    await host.run("sh", "-ec", f"nft flush ruleset; {IPT} -P INPUT DROP")
    [found] = await findings(gateway, "firewall")
    assert found["message"].endswith("INPUT of the table ip filter drops UDP port 1194")
    await host.run(IPT, "-A", "INPUT", "-p", "udp", "--dport", "1194", "-j", "ACCEPT")
    assert not await findings(gateway, "firewall")
