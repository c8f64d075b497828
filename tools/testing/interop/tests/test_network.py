# SPDX-License-Identifier: MIT
"""Transports, packet sizes, and the paths that packets take."""

import socket

from lib import traffic
from lib.cases import cases
from lib.programs import OURS, STOCK
from lib.traffic import Capture, Datagrams
from lib.tunnel import (
    AS_SERVER,
    BOTH_ROLES,
    ITSELF,
    await_connected,
    connect,
    prepare,
    reach,
    start_client,
    start_server,
)

DUAL_STACK = "server-ipv6 fd00:8::/64"


@cases(pair=[*BOTH_ROLES, ITSELF], proto=["udp6", "tcp4", "tcp6"], smoke="*/2.6-to-*6")
async def transport(lab, pair, proto):
    tunnel = await connect(lab, pair, proto=proto, server=DUAL_STACK)
    await tunnel.carry()
    await tunnel.carry(ipv6=True)
    peer = await tunnel.ours.peer()
    assert peer["transport"] == proto[:3]
    assert (":" in peer["remote"]["address"]) == proto.endswith("6")


@cases(proto=["udp", "tcp"])
async def ipv6_server_takes_ipv4_clients(lab, proto):
    server = await start_server(lab, OURS, f"proto {proto}6")
    await await_connected(
        server, await start_client(server, STOCK, "client1", f"proto {proto}4")
    )
    assert (await server.peer())["remote"]["address"] == "198.18.1.2"


@cases(pair=BOTH_ROLES, proto=["udp4", "udp6", "tcp4"])
async def packets_of_any_size(lab, pair, proto):
    tunnel = await connect(lab, pair, "tun-mtu 9000", proto=proto, server=DUAL_STACK)
    assert (await tunnel.ours.device())["mtu"] == 9000
    for address in (tunnel.server.address, tunnel.server.address6):
        path = Datagrams(tunnel.client.host, tunnel.server.host, address)
        for size in (1, 200, 1400, 1421, 1472, 8952, 8972, 20000):
            await path.echo(b"x" * size)


DEFAULT_MSS = {"udp4": 1400, "udp6": 1380, "tcp4": 1386}


async def segment_sizes(tunnel, address):
    """The MSS that each end learnt from the other's SYN."""
    for end in (tunnel.server, tunnel.client):
        end.host.sysctl("ipv4/tcp_timestamps", 0)
    ends = await traffic.connect(tunnel.client.host, tunnel.server.host, address)
    return {end.getsockopt(socket.IPPROTO_TCP, socket.TCP_MAXSEG) for end in ends}


@cases(pair=BOTH_ROLES, proto=DEFAULT_MSS, smoke="*-to-2.6/udp4")
async def default_mssfix(lab, pair, proto):
    tunnel = await connect(lab, pair, proto=proto, server=DUAL_STACK, theirs="mssfix 0")
    mss = DEFAULT_MSS[proto]
    assert await segment_sizes(tunnel, tunnel.server.address) == {mss}
    assert await segment_sizes(tunnel, tunnel.server.address6) == {mss - 20}
    if proto != "udp4":
        return

    for end in (tunnel.server, tunnel.client):
        await end.host.ip(f"link set {tunnel.link.device} mtu 1492")
    capture = Capture(tunnel.ours.host, tunnel.link.device)
    await tunnel.carry()
    await tunnel.carry(ipv6=True)
    assert capture.packets() and not any(p.fragment for p in capture.packets())


@cases(setting=["0", "1300", "1300 mtu", "1300 fixed"])
async def mssfix_agrees_with_stock(lab, setting):
    sizes = []
    for ours, theirs in ((setting, 0), (0, setting)):
        tunnel = await connect(
            lab, AS_SERVER, ours=f"mssfix {ours}", theirs=f"mssfix {theirs}"
        )
        sizes.append(await segment_sizes(tunnel, tunnel.server.address))
    assert sizes[0] == sizes[1], sizes
    assert (sizes[0] == {1460}) == (setting == "0"), sizes


@cases(pair=BOTH_ROLES, option=["on", "off"])
async def passtos(lab, pair, option):
    expedited = 0xB8
    tunnel = await connect(lab, pair, ours="passtos" if option == "on" else "")
    capture = Capture(tunnel.ours.host, tunnel.link.device)
    path = Datagrams(tunnel.ours.host, tunnel.theirs.host, tunnel.theirs.address)
    path.sender.setsockopt(socket.IPPROTO_IP, socket.IP_TOS, expedited)
    await path.echo(bytes(900))
    [tos] = [p.tos for p in capture.records(outgoing=True) if len(p.transport) > 900]
    assert tos == (expedited if option == "on" else 0)


@cases(pair=BOTH_ROLES, proto=["udp4", "tcp4"], option=["mark", "bind-dev"])
async def second_uplink(lab, pair, proto, option):
    """The main table prefers the first uplink; the option picks the second."""
    tunnel = await prepare(
        lab,
        pair,
        proto=proto,
        remote="198.19.0.1",
        server="local 198.19.0.1",
        client="local 198.19.0.2",
        ours="mark 7" if option == "mark" else "bind-dev eth2",
    )
    first, second = tunnel.link, await lab.link(tunnel.server.host, tunnel.client.host)
    for end, own, other in ((tunnel.server, 1, 2), (tunnel.client, 2, 1)):
        route = f"route add 198.19.0.{other} via"
        commands = [
            f"address add 198.19.0.{own} dev lo",
            f"{route} {second.address(other)} metric 2",
        ]
        if end is tunnel.ours:
            commands += [
                f"{route} {first.address(other)} metric 1",
                f"{route} {second.address(other)} table 100",
                "rule add fwmark 7 table 100",
            ]
        await end.host.ip(*commands)

    capture = Capture(tunnel.ours.host, first.device)
    await tunnel.start()
    await tunnel.carry()
    assert not capture.packets()


@cases(proto=["udp4", "tcp4"])
async def multihome(lab, proto):
    second_address = "198.18.1.9"
    tunnel = await prepare(
        lab, AS_SERVER, proto=proto, server="multihome", remote=second_address
    )
    await tunnel.server.host.add_addresses(
        f"{second_address}/24", device=tunnel.link.device
    )
    capture = Capture(tunnel.server.host, tunnel.link.device)
    await tunnel.launch()
    await tunnel.client.ready()
    # The server speaks first, so the data plane has had no packet to learn from.
    await reach(tunnel.server, tunnel.client)
    await tunnel.carry()
    assert {packet.source for packet in capture.sent()} == {second_address}


@cases(option=["on", "off"], smoke="*/on")
async def client_to_client(lab, option):
    enabled = option == "on"
    server = await start_server(lab, OURS, "client-to-client" if enabled else "")
    one, two = [await start_client(server, STOCK, f"client{n}") for n in (1, 2)]
    await await_connected(server, one, two)

    for forwarding in (0, 1):
        server.host.sysctl("ipv4/ip_forward", forwarding)
        path = Datagrams(one.host, two.host, two.address)
        if enabled or forwarding:
            await path.echo(b"hello")
        else:
            path.send(b"hello")
            # These echoes take the same path, so "hello" would arrive before them.
            await reach(one, server)
            await reach(server, two)
            assert not path.arrived()
    passed = (await server.device())["events"]["client_to_client"]
    assert passed == (4 if enabled else 0)
