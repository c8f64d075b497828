# SPDX-License-Identifier: MIT
"""Servers, clients and the tunnels between them.

Options are given as in a config file, with ';' between lines.
"""

import asyncio
import signal
from dataclasses import dataclass

from ovpntest.env import PKI
from ovpntest.netns import Host, Lab, Link
from ovpntest.process import Process
from ovpntest.wait import TIMEOUT, until

from lib import traffic
from lib.programs import (
    OURS,
    READY,
    SETUP,
    STOCK,
    STOCK_2_7,
    Json,
    Program,
    ovpnctl,
    tun_devices,
)

DEVICE = "tun0"
PORT = 1194
CIPHERS = ["AES-128-GCM", "AES-192-GCM", "AES-256-GCM", "CHACHA20-POLY1305"]
BULK_BYTES = 500_000
# Drop reasons that mean that the two ends disagree about the wire format.
FORMAT_DROPS = ["rx_auth_failed", "rx_truncated", "rx_malformed", "rx_compressed"]


@dataclass(frozen=True)
class Pair:
    server: Program
    client: Program

    def __str__(self) -> str:
        return f"{self.client.name}-to-{self.server.name}"


def both_roles(other: Program) -> list[Pair]:
    return [Pair(OURS, other), Pair(other, OURS)]


AS_SERVER, AS_CLIENT = BOTH_ROLES = both_roles(STOCK)
ITSELF = Pair(OURS, OURS)
STOCK_SERVERS = [Pair(STOCK, OURS), Pair(STOCK_2_7, OURS)]


class Endpoint:
    """A server or a client."""

    process: Process

    def __init__(self, program: Program, host: Host, identity: str, options: str):
        self.program = program
        self.host = host
        # The host that has the tunnel's device; a test may move that elsewhere.
        self.device_host = host
        self.address = "10.8.0.1"
        self.options = (
            f"dev {DEVICE}; verb 3; hand-window {TIMEOUT}; ca ca.crt;"
            f"cert {identity}.crt; key {identity}.key; {options}"
        )

    def start(self) -> None:
        config = self.host.lab.folder / f"{self.host.name}.conf"
        config.write_text(self.options.replace(";", "\n") + "\n")
        self.process = self.host.spawn(
            *self.program.command(config), name=self.program.name, cwd=PKI
        )

    async def ready(self) -> None:
        async def settled() -> bool:
            return not self.device_host.has_tentative_address(DEVICE)

        await self.process.expect(self.program.ready)
        # Stock OpenVPN reports that it is up while its IPv6 address is tentative.
        await until(f"the addresses of {self.host.name}", settled)
        self.address = traffic.source_address(self.device_host, "10.8.0.1")

    @property
    def address6(self) -> str:
        return traffic.source_address(self.device_host, "fd00:8::1")

    async def devices(self) -> list[Json]:
        if SETUP.dco:
            return await ovpnctl().devices(self.device_host)
        return await tun_devices(self.host, DEVICE)

    async def device(self) -> Json:
        [device] = await self.devices()
        return device

    async def peers(self) -> list[Json]:
        return [peer for device in await self.devices() for peer in device["peers"]]

    async def peer(self) -> Json:
        [peer] = await self.peers()
        return peer

    async def key(self) -> Json:
        return (await self.peer())["keys"]["primary"]

    async def await_peers(self, count: int) -> None:
        async def reached() -> bool:
            return len(await self.peers()) == count

        await until(f"{count} peers on {self.host.name}", reached)

    async def await_counter(self, group: str, name: str, least: int) -> None:
        async def reached() -> bool:
            return (await self.device())[group][name] >= least

        await until(f"{name} to reach {least} on {self.host.name}", reached)

    async def await_rekeys(self, count: int) -> None:
        """Wait for this many more keys, and check the order of their ids."""
        line = len(self.process.lines)
        ids = []
        for _ in range(count):
            line = await self.process.expect(r"key id [1-7]\b", line) + 1
            ids.append(int(self.process.lines[line - 1].split("key id ")[1][0]))
        assert all(new == old % 7 + 1 for old, new in zip(ids, ids[1:])), ids


def make_server(
    program: Program, host: Host, options: str = "", identity: str = "server"
) -> Endpoint:
    common = "server 10.8.0.0 255.255.255.0; topology subnet; remote-cert-tls client"
    dh = "" if "dh " in options else "dh none"
    return Endpoint(program, host, identity, f"{common}; {dh}; {options}")


def make_client(
    program: Program,
    host: Host,
    remote: str,
    options: str = "",
    identity: str = "client1",
) -> Endpoint:
    common = f"client; remote {remote} {PORT}; remote-cert-tls server"
    bind = "lport 0" if "local " in options else "nobind"
    return Endpoint(program, host, identity, f"{common}; {bind}; {options}")


async def add_default_route_for(program: Program, host: Host, link: Link) -> None:
    if program.needs_default_route:
        await host.ip(f"route add default via {link.address(1)}")


async def start_server(lab: Lab, program: Program, options: str = "") -> Endpoint:
    server = make_server(program, lab.host("server"), options)
    await server.host.ip("link set lo up")
    server.start()
    await server.ready()
    return server


async def start_client(
    server: Endpoint, program: Program, name: str, options: str = "", identity: str = ""
) -> Endpoint:
    """Start a client on a host of its own, without waiting for it."""
    lab = server.host.lab
    host = lab.host(name)
    link = await lab.link(server.host, host)
    await add_default_route_for(program, host, link)
    client = make_client(program, host, link.address(1), options, identity or name)
    client.start()
    return client


@dataclass
class Tunnel:
    server: Endpoint
    client: Endpoint
    link: Link

    @property
    def ours(self) -> Endpoint:
        return self.server if self.server.program.ours else self.client

    @property
    def theirs(self) -> Endpoint:
        return self.client if self.server.program.ours else self.server

    async def launch(self) -> None:
        """Start both ends, without waiting for the client to connect."""
        self.server.start()
        await self.server.ready()
        self.client.start()

    async def start(self) -> None:
        await self.launch()
        await self.client.ready()
        await self.reach()

    async def reach(self) -> None:
        await reach(self.client, self.server)

    async def carry(self, ipv6: bool = False) -> None:
        """Move bulk data both ways, and check that the chosen data plane did it."""
        ends = [end for end in (self.server, self.client) if end.program.ours]
        before = [await end.device() for end in ends]
        address = self.server.address6 if ipv6 else self.server.address
        sockets = await traffic.connect(
            self.client.device_host, self.server.device_host, address
        )
        await traffic.transfer(*sockets, BULK_BYTES)

        for end, old in zip(ends, before):
            new = await end.device()
            for way in ("rx", "tx"):
                moved = growth(old, new, "traffic", f"vpn_{way}_bytes")
                assert moved >= BULK_BYTES, (way, moved)
                ringed = growth(old, new, "events", f"{way}_ring_packets")
                assert not SETUP.dco or ringed >= BULK_BYTES // new["mtu"], way
            for reason in FORMAT_DROPS:
                assert not growth(old, new, "drops", reason), reason

    def assert_never_reconnected(self) -> None:
        assert self.client.process.count(self.client.program.ready) == 1


def growth(old: Json, new: Json, group: str, name: str) -> int:
    return new[group][name] - old[group][name]


async def reach(source: Endpoint, target: Endpoint) -> None:
    await traffic.reach(source.device_host, target.device_host, target.address)


async def await_connected(server: Endpoint, *clients: Endpoint) -> None:
    """Wait until each client is up and reaches the server."""

    async def one(client: Endpoint) -> None:
        await client.ready()
        await reach(client, server)

    await asyncio.gather(*map(one, clients))


async def reconnected(end: Endpoint, times: int = 1) -> None:
    line = -1
    for _ in range(times + 1):
        line = await end.process.expect(READY, line + 1)


async def restart(end: Endpoint, how: signal.Signals = signal.SIGTERM) -> None:
    await end.process.stop(how)
    end.start()
    await end.process.expect(READY)


async def prepare(
    lab: Lab,
    pair: Pair,
    both: str = "",
    *,
    server: str = "",
    client: str = "",
    ours: str = "",
    theirs: str = "",
    proto: str = "udp4",
    remote: str = "",
    identities: tuple[str, str] = ("server", "client1"),
) -> Tunnel:
    """Make two linked hosts and their configurations, but start nothing.

    The options in `both` go to both ends. The others are chosen by role (`server`,
    `client`) or by program (`ours` for openvpnd, `theirs` for its peer). When
    openvpnd is at both ends, `ours` goes to the server.
    """
    hosts = lab.host("server"), lab.host("client")
    link = await lab.link(*hosts)
    await add_default_route_for(pair.client, hosts[1], link)
    remote = remote or link.address(1, ipv6=proto.endswith("6"))
    both = f"proto {proto}; {both}"
    server = f"{both}; {server}; {ours if pair.server.ours else theirs}"
    client = f"{both}; {client}; {theirs if pair.server.ours else ours}"
    return Tunnel(
        make_server(pair.server, hosts[0], server, identities[0]),
        make_client(pair.client, hosts[1], remote, client, identities[1]),
        link,
    )


async def connect(lab: Lab, pair: Pair, both: str = "", **options: str) -> Tunnel:
    """prepare() and start."""
    identities = ("server", "client1")
    tunnel = await prepare(lab, pair, both, identities=identities, **options)
    await tunnel.start()
    return tunnel
