# SPDX-License-Identifier: MIT
"""A client whose server is beyond its default gateway, and the client's routes."""

from ovpntest.netns import Host, Lab

from lib import traffic
from lib.tunnel import Pair, Tunnel, prepare

# Addresses of the server's host that only a default route leads to. The key says
# whether the address is IPv6. INTERNET_HOST stands for any host beyond the tunnel.
ROUTED_SERVER = {False: "203.0.113.1", True: "2001:db8:ff::1"}
INTERNET_HOST = {False: "192.0.2.9", True: "2001:db8:ee::9"}


async def routes(host: Host) -> list[str]:
    """The IPv4 and IPv6 routes, without those that the kernel adds for an address."""
    listed = await host.ip("route show table all")
    return sorted(line.strip() for line in listed if "proto kernel" not in line)


async def prepare_routed(
    lab: Lab, pair: Pair, ipv6: bool = False, server: str = "", client: str = ""
) -> Tunnel:
    """A client that reaches its server, and all else, by its default routes."""
    tunnel = await prepare(
        lab,
        pair,
        server=f"multihome; server-ipv6 fd00:8::/64; {server}",
        client=client,
        proto="udp6" if ipv6 else "udp4",
        remote=ROUTED_SERVER[ipv6],
    )
    await tunnel.server.host.add_addresses(
        *ROUTED_SERVER.values(), *INTERNET_HOST.values()
    )
    gateways = [tunnel.link.address(1, six) for six in (False, True)]
    await tunnel.client.host.ip(*(f"route add default via {ip}" for ip in gateways))
    return tunnel


async def assert_tunnelled(tunnel: Tunnel, ipv6: bool = False) -> None:
    client = tunnel.client
    own = client.address6 if ipv6 else client.address
    assert traffic.source_address(client.host, INTERNET_HOST[ipv6]) == own
    await traffic.reach(client.host, tunnel.server.host, INTERNET_HOST[ipv6])
