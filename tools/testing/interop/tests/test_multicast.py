# SPDX-License-Identifier: MIT
"""Multicast and routing protocols between a server and its clients."""

import asyncio
import socket

from lib import traffic
from lib.cases import cases
from lib.programs import OURS, STOCK
from lib.server_fixture import start_crowd
from lib.traffic import Datagrams
from lib.tunnel import DEVICE, await_connected, start_client, start_server
from ovpntest.env import SLOWDOWN
from ovpntest.wait import until, waiting_for

PORT = 5000
GROUPS = ["224.0.0.5", "239.1.2.3", "ff02::5", "ff05::7"]
BROADCASTS = ["10.8.0.255", "255.255.255.255"]

BIRD_CONFIG = """
router id {address};
log stderr all;
protocol device {{}}
protocol kernel {{ ipv4 {{ export where source != RTS_STATIC && net ~ {sites}; }}; }}
{protocols}
"""
OSPF = """
protocol ospf v2 {{
    ipv4 {{ import all; }};
    area 0 {{
        stubnet {network};
        interface "{device}" {{
            type broadcast; priority {priority};
            hello 1; wait 2; retransmit 2; dead {dead};
        }};
    }};
}}
"""
BGP_NETWORK = "protocol static {{ ipv4; route {network} blackhole; }}"
BGP_SESSION = """
protocol bgp {{
    local {address} as {system}; neighbor {neighbor} external;
    connect delay time 1; connect retry time 1; error wait time 1, 2;
    ipv4 {{ import all; export all; next hop self; }};
}}
"""


async def server_and_two_clients(lab, program, options=""):
    server = await start_server(lab, program, f"server-ipv6 fd00:8::/64; {options}")
    clients = [await start_client(server, STOCK, f"client{n}") for n in (1, 2)]
    await await_connected(server, *clients)
    return server, *clients


def send(end, destination, text, source=""):
    sock = end.host.socket(traffic.family_of(destination), socket.SOCK_DGRAM)
    sock.setsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, DEVICE.encode())
    sock.setsockopt(socket.SOL_SOCKET, socket.SO_BROADCAST, 1)
    sock.bind((source or (end.address6 if ":" in destination else end.address), 0))
    sock.sendto(f"<{text}>".encode(), (destination, PORT))
    return sock


class Listener:
    """Reads the texts that come out of the tunnel."""

    def __init__(self, end):
        self.sock = end.host.socket(socket.AF_PACKET, socket.SOCK_DGRAM)
        self.sock.setsockopt(socket.SOL_SOCKET, traffic.SO_RCVBUFFORCE, 1 << 24)
        with end.host.entered():
            self.sock.bind((DEVICE, traffic.ETH_P_ALL))

    async def before(self, last):
        loop = asyncio.get_running_loop()
        texts = []
        async with waiting_for(f"the packet '{last}'"):
            while last not in texts:
                data, (_, _, kind, *_) = await loop.sock_recvfrom(self.sock, 2048)
                if kind != socket.PACKET_OUTGOING and data.endswith(b" end>"):
                    texts.append(data.rpartition(b"<")[2][:-5].decode())
        return texts[:-1]


@cases(program=[OURS, STOCK], mode=["client-to-client", "apart"], smoke="*/openvpnd/c*")
async def multicast_reaches(lab, program, mode):
    """Stock OpenVPN as the server shows that these are its rules too."""
    relays = mode == "client-to-client"
    ends = await server_and_two_clients(lab, program, mode if relays else "")
    server, sender, other = ends
    at_server, at_sender, at_other = map(Listener, ends)

    for source, name in ((sender, "client"), (server, "server")):
        for destination in BROADCASTS + GROUPS:
            send(source, destination, f"{destination} end")
        send(source, GROUPS[0], f"{name} end")
        if source is sender:
            assert await at_server.before(name) == BROADCASTS + GROUPS
            # The server's own packets would go ahead of those that it relays.
            if relays:
                assert await at_other.before(name) == GROUPS

    assert await at_sender.before("server") == GROUPS
    assert await at_other.before("server") == GROUPS


@cases(program=[OURS, STOCK])
async def link_local_sources_are_dropped(lab, program):
    """So OSPFv3 and Babel do not work, with stock OpenVPN either."""
    ends = await server_and_two_clients(lab, program, "client-to-client")
    server, sender, other = ends
    await sender.host.add_addresses("fe80::2/64", device=DEVICE)
    listeners = Listener(server), Listener(other)
    for destination in ("ff02::5", "ff02::1:6", server.address6):
        send(sender, destination, f"{destination} end", source="fe80::2")
    send(sender, "ff02::5", "last end")
    for listener in listeners:
        assert await listener.before("last") == []


@cases(smoke="*")
async def route_sends_a_group_to_one_client(lab):
    server, one, two = await server_and_two_clients(lab, OURS)
    await server.host.ip(
        f"route add default via {one.address} dev {DEVICE}",
        f"route add default via {one.address6} dev {DEVICE}",
        f"route add 239.9.0.0/16 via {two.address} dev {DEVICE}",
        f"route add ff05::9 via {two.address6} dev {DEVICE} table local",
    )
    at_one, at_two = Listener(one), Listener(two)
    routed = ["239.9.0.1", "ff05::9"]
    for destination in routed + GROUPS:
        send(server, destination, f"{destination} end")
    send(server, GROUPS[0], "last end")
    assert await at_one.before("last") == GROUPS
    assert await at_two.before("last") == routed + GROUPS


@cases(plane="tun")
async def flood_is_limited_and_others_are_heard(lab):
    options = "client-to-client; duplicate-cn"
    server, flooder, other = await server_and_two_clients(lab, OURS, options)
    crowd = start_crowd(server)
    crowd.write("connect 100\n")
    await crowd.expect("^done")
    at_flooder = Listener(flooder)
    sock = send(flooder, GROUPS[1], "first")

    async def overflowed():
        for _ in range(4):
            await asyncio.sleep(0.005)
            for _ in range(50):
                sock.sendto(bytes(1300), (GROUPS[1], PORT))
        return (await server.device())["drops"]["tx_queue_full"]

    await until("a full queue", overflowed)
    for end, name in ((server, "server"), (other, "other")):
        send(end, GROUPS[0], f"{name} end")
        assert await at_flooder.before(name) == []


@cases(network=["192.168.7.", "fd00:7::"])
async def kernel_route_chooses_the_client(lab, network):
    server, one, two = await server_and_two_clients(lab, OURS)
    address, ipv6 = f"{network}1", ":" in network
    for client in (one, two):
        await client.host.add_addresses(address)
    for owner in (one, two):
        gateway = owner.address6 if ipv6 else owner.address
        await server.host.ip(f"route replace {address} via {gateway} dev {DEVICE}")
        await traffic.reach(server.host, owner.host, address)

    before = (await server.device())["drops"]["rx_bad_source"]
    path = Datagrams(one.host, server.host, server.address6 if ipv6 else server.address)
    path.sender.bind((address, 0))
    path.send(b"no longer mine")
    await server.await_counter("drops", "rx_bad_source", before + 1)
    assert not path.arrived()


@cases(network=["192.168.7.", "fd00:7::"])
async def source_may_have_a_better_route_elsewhere(lab, network):
    server, client, _ = await server_and_two_clients(lab, OURS)
    address, ipv6 = f"{network}1", ":" in network
    await client.host.add_addresses(address)
    server.host.sysctl("ipv4/conf/all/rp_filter", 0)
    server.host.sysctl(f"ipv4/conf/{DEVICE}/rp_filter", 0)
    gateway = client.address6 if ipv6 else client.address
    await server.host.ip(
        "link add lan up type veth peer name switch",
        "link set switch up",
        f"route add {address} dev lan metric 1",
        f"route add {address} via {gateway} dev {DEVICE} metric 2",
    )
    at_server = Listener(server)
    destination = server.address6 if ipv6 else server.address
    send(client, destination, "routed end", source=address)
    send(client, destination, "last end")
    assert await at_server.before("last") == ["routed"]


async def start_bird(end, number, protocols):
    """Run `protocols` for the site 192.168.NUMBER.0/24."""
    await end.host.add_addresses(f"192.168.{number}.1/32")
    config = end.host.lab.folder / f"bird{number}.conf"
    control = str(config.with_suffix(".ctl"))
    sites = "[ 192.168.0.0/16+ ]"
    config.write_text(
        BIRD_CONFIG.format(address=end.address, sites=sites, protocols=protocols)
    )
    await end.host.spawn("bird", "-f", "-c", str(config), "-s", control).expect(
        "Started"
    )
    return control


async def sites_reach_each_other(ends):
    async def routed():
        tables = [await end.host.ip("route show proto bird") for end in ends]
        return all(
            f"192.168.{number}.0/24 via " in "".join(table)
            for number in range(len(ends))
            for table in tables
            if table is not tables[number]
        )

    await until("the routes of BIRD", routed)
    for source, target in ((0, 1), (2, 0), (1, 2)):
        path = Datagrams(ends[source].host, ends[target].host, f"192.168.{target}.1")
        path.sender.bind((f"192.168.{source}.1", 0))
        await path.echo(b"from site to site")


@cases(smoke="*")
async def ospf_routes_carry_traffic(lab):
    ends = await server_and_two_clients(lab, OURS, "client-to-client")
    controls = []
    for number, end in enumerate(ends):
        ospf = OSPF.format(
            network=f"192.168.{number}.0/24",
            device=DEVICE,
            priority=int(number == 0),
            dead=20 * SLOWDOWN,
        )
        controls.append(await start_bird(end, number, ospf))

    async def full():
        show = "birdc", "-s", controls[0], "show", "ospf", "neighbors"
        return "".join(await ends[0].host.run(*show)).count("Full") == 2

    await until("two full adjacencies", full)
    await sites_reach_each_other(ends)


@cases(smoke="*")
async def bgp_routes_carry_traffic(lab):
    """Without client-to-client, the server's host forwards between the sites."""
    ends = await server_and_two_clients(lab, OURS)
    server, *clients = ends
    server.host.sysctl("ipv4/ip_forward", 1)
    for number, end in enumerate(ends):
        bgp = BGP_NETWORK.format(network=f"192.168.{number}.0/24")
        for neighbor in clients if end is server else [server]:
            bgp += BGP_SESSION.format(
                address=end.address, system=65000 + number, neighbor=neighbor.address
            )
        await start_bird(end, number, bgp)
    await sites_reach_each_other(ends)
