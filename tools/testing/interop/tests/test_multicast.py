# SPDX-License-Identifier: MIT
"""Multicast and routing protocols between a server and its clients."""

import asyncio
import socket

from lib import traffic
from lib.cases import cases
from lib.programs import OURS, STOCK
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
protocol kernel {{ ipv4 {{ export where net ~ [ 192.168.0.0/16+ ]; }}; }}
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


async def server_and_two_clients(lab, program, options=""):
    server = await start_server(lab, program, f"server-ipv6 fd00:8::/64; {options}")
    clients = [await start_client(server, STOCK, f"client{n}") for n in (1, 2)]
    await await_connected(server, *clients)
    return server, *clients


def send(end, destination, text):
    sock = end.host.socket(traffic.family_of(destination), socket.SOCK_DGRAM)
    sock.setsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, DEVICE.encode())
    sock.setsockopt(socket.SOL_SOCKET, socket.SO_BROADCAST, 1)
    sock.bind((end.address6 if ":" in destination else end.address, 0))
    sock.sendto(f"<{text}>".encode(), (destination, PORT))


class Listener:
    """Reads the texts that come out of the tunnel."""

    def __init__(self, end):
        self.sock = end.host.socket(socket.AF_PACKET, socket.SOCK_DGRAM)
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

    relayed = [*GROUPS, "client"] if relays else []
    assert await at_sender.before("server") == GROUPS
    assert await at_other.before("server") == relayed + GROUPS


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


async def start_bird(end, number):
    """Announce 192.168.NUMBER.0/24. Number 0 is the designated router."""
    await end.host.add_addresses(f"192.168.{number}.1/32")
    config = end.host.lab.folder / f"bird{number}.conf"
    control = str(config.with_suffix(".ctl"))
    config.write_text(
        BIRD_CONFIG.format(
            address=end.address,
            network=f"192.168.{number}.0/24",
            device=DEVICE,
            priority=int(number == 0),
            dead=20 * SLOWDOWN,
        )
    )
    await end.host.spawn("bird", "-f", "-c", str(config), "-s", control).expect(
        "Started"
    )
    return control


@cases(smoke="*")
async def ospf_routes_carry_traffic(lab):
    ends = await server_and_two_clients(lab, OURS, "client-to-client")
    controls = [await start_bird(end, number) for number, end in enumerate(ends)]

    async def full():
        show = "birdc", "-s", controls[0], "show", "ospf", "neighbors"
        return "".join(await ends[0].host.run(*show)).count("Full") == 2

    async def routed():
        tables = [await end.host.ip("route show proto bird") for end in ends]
        return all(
            f"192.168.{number}.0/24 via {end.address} " in "".join(table)
            for number, end in enumerate(ends)
            for table in tables
            if table is not tables[number]
        )

    await until("two full adjacencies", full)
    await until("the routes of OSPF", routed)
    for source, target in ((0, 1), (2, 0), (1, 2)):
        path = Datagrams(ends[source].host, ends[target].host, f"192.168.{target}.1")
        path.sender.bind((f"192.168.{source}.1", 0))
        await path.echo(b"from site to site")
