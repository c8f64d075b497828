# SPDX-License-Identifier: MIT
"""Servers, a router and clients that are set up from Documentation/fleet.rst.

The router joins everything: each server, each client, and one host behind it.
"""

import asyncio
import json
import random
import socket
import time

from ovpntest.netns import Host, Lab
from ovpntest.wait import until, waiting_for

from lib import traffic
from lib.programs import OURS, Json, Program
from lib.recipes import recipe
from lib.server_fixture import ServerFixture
from lib.tunnel import Endpoint

BEHIND_ROUTER = "10.1.0.1", "fd00:1::1"
TABLE = 160


def page(name: str) -> str:
    return recipe("Configuration", "fleet")[name]


def server_address(number: int) -> str:
    return f"192.0.2.{10 + number}"


def fixed_addresses(number: int) -> tuple[str, str]:
    return f"10.8.0.{1 + number}", f"fd00:8::{1 + number}"


def forward(host: Host) -> None:
    for line in page("/etc/sysctl.d/vpn.conf").splitlines():
        name, value = line.removeprefix("net.").split(" = ")
        host.sysctl(name.replace(".", "/"), int(value))


async def table_routes(host: Host, table: int = TABLE) -> list[Json]:
    lines = await host.run("ip", "-json", "-N", "route", "show", "table", "all")
    return [r for r in json.loads("".join(lines)) if r.get("table") == str(table)]


async def await_published(host: Host, *networks: str, table: int = TABLE) -> None:
    """Wait until these are all the routes that the daemon has in its table."""

    async def equal() -> bool:
        routes = await table_routes(host, table)
        own = [r["dst"] for r in routes if r["dev"].startswith("ovpn-routes")]
        return sorted(own) == sorted(networks)

    await until(f"{host.name} to publish {networks[:8]}", equal)


class Fleet:
    """Servers and clients are numbered from 1. A password is accepted only once."""

    def __init__(self, lab: Lab):
        self.lab = lab
        self.files = ServerFixture(lab, "router")
        self.router = self.files.host
        self.behind = lab.host("behind")
        self.servers: dict[int, Endpoint] = {}
        self._devices: dict[int, str] = {}

    async def start(self, count: int, more: str = "") -> None:
        self.lab.folder.chmod(0o755)
        self.files.folder.chmod(0o1777)
        self.files.script("check", 'mkdir "@/used-$username"')
        secret = str(self.files.folder / "token.key")
        await self.router.run(OURS.locate(), "--genkey", "auth-token", secret)
        forward(self.router)
        await self._join(self.behind, *BEHIND_ROUTER)
        await self._start_bird(self.router, page("/etc/bird/bird.conf on the router"))
        await asyncio.gather(*(self._add_server(n + 1, more) for n in range(count)))

    async def _join(self, host: Host, *addresses: str) -> str:
        """Link `host` to the router, and return the name of the device."""
        link = await self.lab.link(self.router, host)
        await host.add_addresses(*addresses)
        await host.ip(
            *(f"route add default via {link.address(1, v6)}" for v6 in (False, True))
        )
        await self.router.ip(
            *(f"route add {a} via {link.address(2, ':' in a)}" for a in addresses)
        )
        return link.device

    async def _start_bird(self, host: Host, text: str) -> None:
        config = self.lab.folder / f"{host.name}.bird"
        config.write_text(f"log stderr all;\n{text}")
        control = f"{config}.ctl"
        await host.spawn("bird", "-f", "-c", str(config), "-s", control).expect(
            "Started"
        )

    async def birdc(self, host: Host, command: str) -> str:
        control = f"{self.lab.folder}/{host.name}.bird.ctl"
        return "\n".join(await host.run("birdc", "-s", control, *command.split()))

    async def _add_server(self, number: int, more: str) -> None:
        def own(text: str) -> str:
            text = text.replace("10.8.1.0", f"10.8.{number}.0")
            text = text.replace(":0:1::", f":0:{number}::")
            text = text.replace("/etc/openvpn/server/vpn/", "@/")
            return text.replace(server_address(1), address)

        async def has_session() -> bool:
            return "Established" in await self.birdc(host, "show protocols")

        host, address = self.lab.host(f"vpn{number}"), server_address(number)
        forward(host)
        device = self._devices[number] = await self._join(host)
        await host.ip(f"address add {address}/24 dev {device}")
        await self.router.ip(f"address add 192.0.2.1 peer {address} dev {device}")
        await self._start_bird(host, own(page("/etc/bird/bird.conf on a server")))
        options = (
            f"{own(page('/etc/openvpn/server/vpn.conf'))}; dh none;"
            "user nobody; script-security 2; tmp-dir @/;"
            f"auth-user-pass-verify @/check via-file; {more}"
        )
        server = Endpoint(OURS, host, "server", self.files.expand(options))
        self.servers[number] = server
        server.start()
        await server.ready()
        await until(f"the BGP session of {host.name}", has_session)

    async def connect(self, program: Program, number: int, first: int = 1) -> Endpoint:
        """Connect client `number`, with a profile that begins at server `first`."""
        ipv4, ipv6 = fixed_addresses(number)
        own = page("/etc/openvpn/server/vpn/ccd/alice").replace("10.8.0.2", ipv4)
        own = own.replace("fd00:8::2", ipv6).replace("10.9.2.", f"10.9.{1 + number}.")
        self.files.write(f"ccd/client{number}", own)

        name = f"client{number}-from-{first}"
        host = self.lab.host(name)
        await self._join(host)
        await host.add_addresses(f"10.9.{1 + number}.1")
        profile = "".join(page("alice.ovpn").splitlines(keepends=True)[first - 1 :])
        options = f"client; nobind; {profile}; {self.files.login_option(name, 'once')}"
        client = Endpoint(program, host, f"client{number}", options)
        client.start()
        await client.ready()
        await self.await_route(number, first)
        return client

    async def await_route(self, client: int, server: int | None) -> None:
        """Wait until the router leads all of a client's networks to `server`."""
        networks = *fixed_addresses(client), f"10.9.{1 + client}.0/24"

        async def routed() -> bool:
            lines = await self.router.run(
                "ip", "-json", "route", "show", "table", "all"
            )
            devices = {r["dst"]: r.get("dev") for r in json.loads("".join(lines))}
            wanted = self._devices[server] if server else None
            return all(devices.get(network) == wanted for network in networks)

        await until(f"client {client} to be routed to server {server}", routed)


class Transfer:
    """A TCP connection that carries checked data both ways until it is finished."""

    PART = 4096
    PAUSE = 0.05

    def __init__(self, ends: tuple[socket.socket, socket.socket]):
        self._sending = True
        self._sent = [0, 0]
        self._received = [0, 0]
        self._longest_gap = 0.0
        self._tasks = asyncio.gather(
            *(self._send(way, ends[way]) for way in (0, 1)),
            *(self._receive(way, ends[1 - way]) for way in (0, 1)),
        )

    @classmethod
    async def start(cls, source: Host, target: Host, address: str) -> "Transfer":
        transfer = cls(await traffic.connect(source, target, address))
        source.lab.resources.callback(transfer._tasks.cancel)
        return transfer

    async def _send(self, way: int, sock: socket.socket) -> None:
        data = random.Random(way)
        while self._sending:
            await asyncio.get_running_loop().sock_sendall(
                sock, data.randbytes(self.PART)
            )
            self._sent[way] += self.PART
            await asyncio.sleep(self.PAUSE)
        sock.shutdown(socket.SHUT_WR)

    async def _receive(self, way: int, sock: socket.socket) -> None:
        data, expected, last = random.Random(way), b"", time.monotonic()
        while part := await asyncio.get_running_loop().sock_recv(sock, 1 << 16):
            while len(expected) < len(part):
                expected += data.randbytes(self.PART)
            assert expected.startswith(part), "the data changed on its way"
            expected = expected[len(part) :]
            self._received[way] += len(part)
            self._longest_gap = max(self._longest_gap, time.monotonic() - last)
            last = time.monotonic()

    async def gap(self) -> float:
        """Wait for new data, and return the longest pause since the last call."""
        sent = list(self._sent)

        async def caught_up() -> bool:
            if self._tasks.done():
                self._tasks.result()
            return all(got > old for got, old in zip(self._received, sent))

        await until("a transfer to go on", caught_up)
        gap, self._longest_gap = self._longest_gap, 0.0
        return gap

    async def finish(self) -> None:
        self._sending = False
        async with waiting_for("a transfer to end"):
            await self._tasks
        assert self._received == self._sent
