# SPDX-License-Identifier: MIT
"""A network behind a server, and what the server's nftables table holds."""

import json
from pathlib import Path

from ovpntest.netns import Host, address_add
from ovpntest.process import Process
from ovpntest.wait import until

from lib import traffic

TABLE = "openvpnd_tun0"
WEB, PRINTER, WEB6 = "192.168.1.10", "192.168.1.20", "fd00:1::10"
# Beyond the network's router, which is the same host.
FAR, FAR6 = "203.0.113.9", "2001:db8:ffff::9"


async def add_network(server: Host, name: str = "lan") -> Host:
    """The server is 192.168.1.2 there. The network has no route to the tunnel."""
    lan = server.lab.host(name)
    await server.ip(
        "link set lo up",
        f"link add lan0 type veth peer name lan0 netns {lan.path}",
        *(address_add(a, "lan0") for a in ("192.168.1.2/24", "fd00:1::2/64")),
        address_add("fe80::2/64", "lan0"),
        "link set lan0 up",
        f"route add default via {WEB}",
        f"route add ::/0 via {WEB6}",
    )
    addresses = f"{WEB}/24", f"{PRINTER}/24", f"{WEB6}/64", "fe80::10/64", FAR, FAR6
    await lan.ip(
        "link set lo up",
        *(address_add(address, "lan0") for address in addresses),
        "link set lan0 up",
    )
    return lan


async def assert_blocked(
    source: Host, target: Host, address: str, open_path: tuple[Host, str]
) -> None:
    """Later datagrams on `open_path` show that these are not merely late."""
    path = traffic.Datagrams(source, target, address)
    for _ in range(3):
        path.send(b"forbidden")
        await traffic.reach(source, *open_path)
    assert not path.arrived(), f"{source.name} reached {address}"


async def seen_from(source: Host, target: Host, address: str) -> str:
    """The address that `target` sees a connection come from."""
    client, server = await traffic.connect(source, target, address)
    await traffic.transfer(client, server, 20_000)
    return server.getpeername()[0]


async def members(host: Host, group: str) -> set[str]:
    """Both sets of the group, as nft lists them."""
    found = set()
    for name in (f"{group}_v4", f"{group}_v6"):
        listing = await host.run("nft", "-j", "list", "set", "inet", TABLE, name)
        for element in json.loads(listing[0])["nftables"][1]["set"].get("elem", []):
            if isinstance(element, dict):
                element = "{addr}/{len}".format(**element["prefix"])
            found.add(element)
    return found


async def await_members(host: Host, group: str, *expected: str) -> None:
    async def reached() -> bool:
        return await members(host, group) == set(expected)

    await until(f"{group} to be {expected}", reached)


async def host_state(host: Host) -> list[str]:
    """The firewall, and the settings that a gateway may touch."""
    settings = (
        "/proc/sys/net/ipv?/conf/*/forwarding /proc/sys/net/ipv6/conf/*/accept_ra"
    )
    lines = await host.run("sh", "-c", f"nft list ruleset; grep . {settings}")
    return [line for line in lines if "/tun" not in line]


async def await_host_state(host: Host, expected: list[str]) -> None:
    async def reached() -> bool:
        return await host_state(host) == expected

    await until(f"{host.name} to be as it was", reached)


def helper_pid(daemon: Process) -> int:
    children = Path(f"/proc/{daemon.pid}/task/{daemon.pid}/children").read_text()
    [pid] = [
        int(child)
        for child in children.split()
        if Path(f"/proc/{child}/comm").read_text() == "ovpn-firewall\n"
    ]
    return pid
