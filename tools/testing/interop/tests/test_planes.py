# SPDX-License-Identifier: MIT
"""The choice of a data plane, and the rules that both apply to packets."""

import asyncio
import contextlib
import os
import signal
import socket
import struct
from ipaddress import ip_address

from lib import traffic
from lib.cases import cases
from lib.programs import OURS, OURS_ON_ANY_PLANE, READY, SETUP, STOCK
from lib.traffic import Capture, Datagrams
from lib.tunnel import (
    AS_CLIENT,
    AS_SERVER,
    DEVICE,
    await_connected,
    connect,
    make_server,
    prepare,
    start_client,
    start_server,
)
from ovpntest.wait import until

ECT0, CE = 2, 3
DUAL_STACK = "server-ipv6 fd00:8::/64"


@cases(option=["dco", "disable-dco", "neither"], smoke="*")
async def choice_of_plane(lab, option):
    options = "" if option == "neither" else option
    server = make_server(OURS_ON_ANY_PLANE, lab.host("server"), options)
    server.start()
    await server.process.expect(f"{READY}|ERROR")
    has_module = os.path.exists("/sys/module/ovpn")
    assert has_module or not SETUP.dco

    if option == "dco" and not has_module:
        assert await server.process.wait() == 1
        assert server.process.count("not loaded.*ovpnctl doctor.*modprobe ovpn")
        assert not server.host.has_device(DEVICE)
        return

    offloaded = has_module and option != "disable-dco"
    details = " ".join(await server.host.run("ip", "-d", "link", "show", DEVICE))
    assert ("ovpn-dco" if offloaded else "tun type tun") in details
    assert server.process.count("offloaded to the kernel") == offloaded
    assert server.process.count(r"in user space \(tun\)") != offloaded
    falls_back = option == "neither" and not has_module
    assert server.process.count("WARNING: falling back to tun") == falls_back


@cases(source=["10.8.0.3", "10.8.0.9", "192.0.2.1"])
async def source_must_be_the_clients_own(lab, source):
    server = await start_server(lab, OURS)
    one = await start_client(server, STOCK, "client1")
    await await_connected(server, one)
    await await_connected(server, await start_client(server, STOCK, "client2"))

    await one.host.ip(f"address add {source}/32 dev lo")
    path = Datagrams(one.host, server.host, server.address)
    path.sender.bind((source, 0))
    path.send(b"not mine")
    await server.await_counter("drops", "rx_bad_source", 1)
    assert not path.arrived()


@cases(source=["fe80::7", "::", "169.254.7.7", "0.0.0.0"])
async def link_local_source_is_not_a_bad_source(lab, source):
    """Router solicitations and their like must not look like a missing iroute."""
    server = await start_server(lab, OURS)
    client = await start_client(server, STOCK, "client1")
    await await_connected(server, client)

    if ":" in source:
        header = struct.pack("!IHBB", 6 << 28, 8, socket.IPPROTO_ICMPV6, 255)
        ethertype, group = 0x86DD, "ff02::2"
    else:
        header = struct.pack("!BxH4xBBxx", 0x45, 28, 1, socket.IPPROTO_IGMP)
        ethertype, group = 0x0800, "224.0.0.22"
    packet = header + ip_address(source).packed + ip_address(group).packed + bytes(8)
    # More than the client's own kernel sends meanwhile.
    count = 20
    sender = client.host.socket(socket.AF_PACKET, socket.SOCK_DGRAM)
    for _ in range(count):
        sender.sendto(packet, (DEVICE, ethertype))
    await server.await_counter("drops", "rx_link_local", count)
    assert (await server.device())["drops"]["rx_bad_source"] == 0


@cases()
async def packet_for_nobody_is_dropped(lab):
    tunnel = await connect(lab, AS_SERVER)
    capture = Capture(tunnel.client.host, DEVICE)
    sender = tunnel.server.host.socket(socket.AF_INET, socket.SOCK_DGRAM)
    sender.sendto(b"for nobody", ("10.8.0.9", 9))
    await tunnel.server.await_counter("drops", "tx_no_peer", 1)
    await tunnel.reach()
    assert all(packet.udp_payload != b"for nobody" for packet in capture.packets())


@cases()
async def route_of_the_server_into_the_tunnel_does_not_loop(lab):
    tunnel = await connect(lab, AS_CLIENT)
    client, route = tunnel.client, f"{tunnel.link.address(1)} dev {DEVICE}"
    await client.host.ip(f"route add {route}")
    before = (await client.device())["traffic"]["link_tx_packets"]
    Datagrams(client.host, tunnel.server.host, "10.8.0.1").send(b"round and round")
    await client.await_counter("drops", "tx_loop", 1)
    assert (await client.device())["traffic"]["link_tx_packets"] - before <= 1
    await client.host.ip(f"route del {route}")
    await tunnel.reach()


@cases()
async def ecn_crosses_the_tunnel(lab):
    """With passtos, OpenVPN stands in for a router that marks the outer header."""
    tunnel = await connect(lab, AS_CLIENT, theirs="passtos", server=DUAL_STACK)
    ours, theirs = tunnel.ours, tunnel.theirs
    outer = Capture(ours.host, tunnel.link.device)
    path = Datagrams(ours.host, theirs.host, theirs.address)
    path.sender.setsockopt(socket.IPPROTO_IP, socket.IP_TOS, 0xB8 | ECT0)
    await path.echo(bytes(900))
    assert [p.tos for p in outer.records(True) if len(p.transport) > 900] == [ECT0]

    # OpenVPN leaves CE set on its socket, so the IPv6 packet that follows has it too.
    path = Datagrams(theirs.host, ours.host, ours.address)
    path.sender.setsockopt(socket.IPPROTO_IP, socket.IP_TOS, CE)
    await path.echo(bytes(900))
    Datagrams(theirs.host, ours.host, ours.address6).send(b"knows no ECN")
    await ours.await_counter("drops", "rx_bad_ecn", 1)


@cases(option=["float", "fixed"])
async def client_follows_a_server_only_with_float(lab, option):
    tunnel = await connect(lab, AS_CLIENT, client="float" if option == "float" else "")
    link, client = tunnel.link, tunnel.client
    await tunnel.server.host.ip(
        f"address add {link.address(9)}/24 dev {link.device}",
        f"route add {link.address(2)} dev {link.device} src {link.address(9)}",
    )
    path = Datagrams(tunnel.server.host, client.host, client.address)
    if option == "float":
        await path.echo(b"moved")
    else:
        path.send(b"moved")
        await client.await_counter("drops", "rx_wrong_endpoint", 1)
        assert not path.arrived()
    expected = link.address(9 if option == "float" else 1)
    assert (await client.peer())["remote"]["address"] == expected


async def chop(source, target):
    """Pass a stream on in pieces of every length up to a few records."""
    loop = asyncio.get_running_loop()
    target.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    size = 1
    while piece := await loop.sock_recv(source, size):
        await loop.sock_sendall(target, piece)
        await asyncio.sleep(0.001)
        size = size * 3 % 4999


@cases()
async def stream_is_cut_anywhere(lab):
    loop = asyncio.get_running_loop()
    tunnel = await prepare(lab, AS_SERVER, proto="tcp4", remote="127.0.0.1")
    listener = tunnel.client.host.socket(socket.AF_INET, socket.SOCK_STREAM)
    listener.bind(("127.0.0.1", 1194))
    listener.listen()
    await tunnel.launch()
    accepted, _ = await loop.sock_accept(listener)
    upstream = tunnel.client.host.socket(socket.AF_INET, socket.SOCK_STREAM)
    await loop.sock_connect(upstream, (tunnel.link.address(1), 1194))
    lab.resources.enter_context(accepted)
    pumps = [
        asyncio.create_task(chop(*ends))
        for ends in ((accepted, upstream), (upstream, accepted))
    ]
    try:
        await await_connected(tunnel.server, tunnel.client)
        await tunnel.carry()
    finally:
        for pump in pumps:
            pump.cancel()
        await asyncio.wait(pumps)

    upstream.send(bytes(5000))
    await tunnel.server.process.expect("disconnected: .*corrupt")


@cases()
async def client_that_stops_reading_stalls_nobody(lab):
    server = await start_server(lab, OURS, "proto tcp4; reneg-sec 2")
    # The module would go on reading for a client that is stopped.
    stuck = await start_client(server, STOCK, "client1", "proto tcp4")
    other = await start_client(server, OURS, "client2", "proto tcp4")
    await await_connected(server, stuck, other)
    flood = Datagrams(server.host, stuck.host, stuck.address)
    stuck.process.send(signal.SIGSTOP)

    async def overflows():
        with contextlib.suppress(BlockingIOError):
            for _ in range(400):
                flood.send(bytes(1400))
        return (await server.device())["drops"]["tx_queue_full"]

    await until("the queue to overflow", overflows)
    async with traffic.lossless_ping(other.host, server.address):
        await other.await_rekeys(1)

    # A control packet was queued between data packets, and must not corrupt them.
    stuck.process.send(signal.SIGCONT)
    for _ in range(2):
        await server.process.expect("client1/.*key id", len(server.process.lines))
    await traffic.reach(server.host, stuck.host, stuck.address)
    assert stuck.process.count(READY) == 1
    assert not stuck.process.count("Decrypt error|Bad encapsulated")


@cases()
async def reload_switches_client_to_client(lab):
    server = await start_server(lab, OURS)
    one, two = [await start_client(server, STOCK, f"client{n}") for n in (1, 2)]
    await await_connected(server, one, two)
    assert not (await server.device())["client_to_client"]
    with (lab.folder / "server.conf").open("a") as config:
        config.write("client-to-client\n")
    server.process.send(signal.SIGHUP)
    await traffic.reach(one.host, two.host, two.address)
    assert one.process.count(READY) == 1
