# SPDX-License-Identifier: MIT
"""Unchanged OpenVPN 2.6 and 2.7, offloaded on the module.

They fall back to tun silently, so every test also checks the module's counters.
"""

import asyncio
import contextlib
import functools
import json
import socket
from dataclasses import dataclass
from pathlib import Path

from lib import traffic
from lib.cases import cases
from lib.programs import OURS, READY, STOCK, STOCK_2_5, STOCK_2_7, Program
from lib.tunnel import (
    BULK_BYTES,
    DEVICE,
    Endpoint,
    Pair,
    await_connected,
    both_roles,
    connect,
    growth,
    make_client,
    make_server,
    prepare,
)
from ovpntest.env import SLOWDOWN
from ovpntest.wait import until, waiting_for

MANAGEMENT = ("127.0.0.1", 7505)
LAN = "203.0.113"
UNUSED_MAC = "02:00:00:00:00:99"

on_dco = functools.partial(cases, plane="dco")


@dataclass(frozen=True)
class Offloaded(Program):
    family: str = ""
    kind: str = ""

    def command(self, config: Path) -> list[str]:
        return [self.locate(), "--config", str(config)]


DCO_2_6 = Offloaded("2.6dco", STOCK.locate, family="ovpn-dco-v2", kind="ovpn-dco")
DCO_2_7 = Offloaded("2.7dco", STOCK_2_7.locate, family="ovpn", kind="ovpn")
EACH_OTHER = [Pair(DCO_2_6, DCO_2_7), Pair(DCO_2_7, DCO_2_6)]
WITH_OTHERS = [
    *(pair for each in (DCO_2_6, DCO_2_7) for pair in both_roles(each)),
    *(Pair(*ends) for ends in ((DCO_2_6, STOCK), (STOCK, DCO_2_6))),
    *(Pair(*ends) for ends in ((DCO_2_7, STOCK_2_7), (STOCK_2_7, DCO_2_7))),
]


def offloaded(tunnel):
    ends = (tunnel.server, tunnel.client)
    return [end for end in ends if isinstance(end.program, Offloaded)]


async def check_offload(tunnel, address=""):
    """Bulk data crosses both ways, and the module's own counters have seen it."""
    ends = offloaded(tunnel)
    before = [await end.peer() for end in ends]
    hosts = tunnel.server.host, tunnel.client.host
    sockets = await traffic.connect(*hosts, address or tunnel.client.address)
    await traffic.transfer(*sockets, BULK_BYTES)
    for end, old in zip(ends, before):
        new = await end.peer()
        assert new["family"] == end.program.family, new
        for name in ("vpn_rx_bytes", "vpn_tx_bytes"):
            assert growth(old, new, "traffic", name) >= BULK_BYTES, (name, old, new)
        assert not new["drops"]["rx_auth_failed"], new


async def check_link_kinds(tunnel):
    for end in offloaded(tunnel):
        text = await end.host.run("ip", "-json", "-details", "link", "show", DEVICE)
        [link] = json.loads("".join(text))
        assert link["linkinfo"]["info_kind"] == end.program.kind, link


async def status_of(end):
    loop = asyncio.get_running_loop()
    text = b""
    with end.host.socket(socket.AF_INET, socket.SOCK_STREAM) as sock:
        async with waiting_for(f"the status of {end.host.name}"):
            await loop.sock_connect(sock, MANAGEMENT)
            await loop.sock_sendall(sock, b"status 2\n")
            while b"\nEND" not in text:
                part = await loop.sock_recv(sock, 1 << 16)
                assert part, text
                text += part
    return [line.split(",") for line in text.decode().splitlines()]


async def check_status(tunnel):
    """The daemon never saw the bulk data, so its byte counts come from the module."""
    for end in offloaded(tunnel):
        least = (await end.peer())["traffic"]
        rows = await status_of(end)
        if end is tunnel.server:
            [shown] = [row[5:7] for row in rows if row[0] == "CLIENT_LIST"]
            assert ["ROUTING_TABLE", f"{LAN}.0/24", "client1"] in [r[:3] for r in rows]
        else:
            shown = [row[1] for row in rows if row[0].startswith("TCP/UDP")]
        for count, name in zip(shown, ("link_rx_bytes", "link_tx_bytes"), strict=True):
            assert least[name] <= int(count) < least[name] + BULK_BYTES, (rows, least)


async def await_key_ids(tunnel, wanted):
    for end in offloaded(tunnel):

        async def reached(end=end):
            return wanted((await end.key())["key_id"])

        await until(f"a new key on {end.host.name}", reached)


async def expire_and_reconnect(tunnel):
    """Frames go to an unused MAC address, so that they are lost without an error."""
    link, client = tunnel.link, tunnel.client
    neighbours = [
        (end.host, f"{link.address(other, ipv6)} dev {link.device}")
        for end, other in ((tunnel.server, 2), (client, 1))
        for ipv6 in (False, True)
    ]
    seen = len(client.process.lines)
    await asyncio.gather(
        *(h.ip(f"neigh replace {n} lladdr {UNUSED_MAC}") for h, n in neighbours)
    )
    for end in offloaded(tunnel):
        await end.process.expect("ping expired|Inactivity timeout")
        await end.await_peers(0)
    await asyncio.gather(*(host.ip(f"neigh del {n}") for host, n in neighbours))
    await client.process.expect(READY, seen)
    await await_connected(tunnel.server, client)


STYLES = {
    "plain": "data-ciphers CHACHA20-POLY1305",
    "persistent": "persist-tun; persist-key; user nobody",
}


@on_dco(pair=WITH_OTHERS, proto=["udp4", "tcp4"], style=["plain"], long=True)
@on_dco(pair=EACH_OTHER, proto=["udp6", "tcp6"], style=["plain"], long=True)
@on_dco(pair=EACH_OTHER, proto=["udp4", "tcp4"], style=["persistent"])
async def stock_life(lab, pair, proto, style):
    """Offload, iroute, status, renegotiation, keepalive expiry and reconnection."""
    lab.folder.chmod(0o755)
    (lab.folder / "client1").write_text(f"iroute {LAN}.0 255.255.255.0\n")
    tunnel = await prepare(
        lab,
        pair,
        f"{STYLES[style]}; reneg-sec {12 * SLOWDOWN};"
        f"ping 1; ping-restart {15 * SLOWDOWN}",
        server=f"client-config-dir {lab.folder}; route {LAN}.0 255.255.255.0",
        client="connect-retry 1 1",
        proto=proto,
    )
    for end in offloaded(tunnel):
        end.options += ";management {} {}".format(*MANAGEMENT)
    await tunnel.client.host.ip(f"address add {LAN}.1/32 dev lo")
    # 'doctor' loads the cipher modules, which can take longer than reneg-sec.
    await tunnel.client.host.run("ovpnctl", "doctor")
    await tunnel.start()
    await check_link_kinds(tunnel)
    await check_offload(tunnel, f"{LAN}.1")
    await check_status(tunnel)

    # At this pace OpenVPN may delete a key that its idle peer has yet to leave,
    # so the odd packet can be lost.
    await await_key_ids(tunnel, lambda key_id: key_id >= 2)
    await check_offload(tunnel)
    tunnel.assert_never_reconnected()

    await expire_and_reconnect(tunnel)
    await check_offload(tunnel)
    for end in reversed(offloaded(tunnel)):
        assert await end.process.stop() == 0
        assert not end.host.has_device(DEVICE)


async def install_short_lived_keys(tunnel, limited):
    """No stock daemon can set a limit, so ovpnctl replaces both ends' keys."""
    files = [str(limited.host.lab.folder / name) for name in ("a.key", "b.key")]
    await limited.host.run("ovpnctl", "key", "generate", *files)
    for end, file in zip(offloaded(tunnel), files, strict=True):
        peer = str((await end.peer())["id"])
        limit = ["packet-limit", "400"] if end is limited else []
        await end.host.run("ovpnctl", "key", "install", DEVICE, peer, file, *limit)


@on_dco(pair=EACH_OTHER, proto=["tcp4"], role=["server", "client"], long=True)
@on_dco(pair=EACH_OTHER, proto=["udp4"], role=["server"], long=True)
@on_dco(pair=EACH_OTHER, proto=["udp4"], role=["client"])
async def stock_key_wears_out(lab, pair, proto, role):
    """Without keepalive and reneg-sec, only the module can ask for a new key."""
    # OpenVPN 2.7 starts no renegotiation within hand-window of the last.
    both = f"reneg-sec 0; hand-window {15 * SLOWDOWN}"
    tunnel = await connect(lab, pair, both, client="connect-retry 1 1", proto=proto)
    limited = getattr(tunnel, role)
    if limited.program is DCO_2_7:
        await asyncio.sleep(15 * SLOWDOWN)
    await install_short_lived_keys(tunnel, limited)
    seen = len(tunnel.client.process.lines)
    path = traffic.Datagrams(tunnel.client.host, tunnel.server.host, "10.8.0.1")
    for _ in range(349):
        await path.echo(b"wear")
    # If the first of these packets makes the client restart, the rest have no route.
    with contextlib.suppress(OSError):
        for _ in range(5):
            path.send(b"worn")

    if limited.program is DCO_2_6:
        await tunnel.client.process.expect(READY, seen)
        await await_connected(tunnel.server, tunnel.client)
    else:
        await await_key_ids(tunnel, lambda key_id: key_id == 1)
        tunnel.assert_never_reconnected()
    await check_offload(tunnel)


@on_dco(pair=[Pair(DCO_2_6, STOCK_2_5)])
@on_dco(pair=[Pair(DCO_2_7, STOCK_2_5)], long=True)
async def stock_server_hears_occ_exit(lab, pair):
    tunnel = await connect(lab, pair, client="explicit-exit-notify 1")
    await check_offload(tunnel)
    assert await tunnel.client.process.stop() == 0
    await tunnel.server.process.expect("ping expired")
    await tunnel.server.await_peers(0)


@on_dco()
async def stock_and_ours_on_one_host(lab):
    hub = lab.host("hub")
    families = {OURS: "ovpn-dco", DCO_2_6: "ovpn-dco-v2", DCO_2_7: "ovpn"}
    clients: list[Endpoint] = []
    for n, program in enumerate(families):
        host = lab.host(f"client{n}")
        link = await lab.link(hub, host)
        server = make_server(program, hub, f"local {link.address(1)}")
        server.options = server.options.replace(DEVICE, f"tun{n}")
        server.options = server.options.replace("10.8.0.0", f"10.8.{n}.0")
        server.start()
        await server.process.expect(READY)
        clients.append(make_client(STOCK, host, link.address(1)))
        clients[-1].start()

    async def use(n, client):
        await client.process.expect(READY)
        await traffic.reach(client.host, hub, f"10.8.{n}.1")
        sockets = await traffic.connect(client.host, hub, f"10.8.{n}.1")
        await traffic.transfer(*sockets, BULK_BYTES)

    await asyncio.gather(*(use(*each) for each in enumerate(clients)))
    peers = await server.peers()
    assert [peer["family"] for peer in peers] == [*families.values()], peers
    assert all(peer["traffic"]["vpn_rx_bytes"] >= BULK_BYTES for peer in peers), peers
    shown = "\n".join(await hub.run("ovpnctl", "show"))
    assert all(f"tun{n}" in shown and f"10.8.{n}.2" in shown for n in range(3)), shown
