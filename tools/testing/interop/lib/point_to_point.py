# SPDX-License-Identifier: MIT
"""Tunnels in TLS mode without the 'server' option."""

from ovpntest.netns import Lab

from lib.programs import READY
from lib.tunnel import PORT, Endpoint, Pair, Tunnel


async def point_to_point(
    lab: Lab,
    pair: Pair,
    shape: str = "udp",
    both: str = "",
    port: int = PORT,
    theirs: str = "",
) -> Tunnel:
    """`shape` says which end has 'remote': the TLS client, unless it is reversed."""
    hosts = lab.host("server"), lab.host("client")
    link = await lab.link(*hosts)
    remotes = [f"remote {link.address(end)} {port}" for end in (2, 1)]
    server, client = {
        "udp": ("", remotes[1]),
        "udp-mutual": remotes,
        "udp-reversed": (remotes[0], ""),
        "pull": ('push "route 10.9.0.0 255.255.0.0"', f"pull; {remotes[1]}"),
        "tcp": ("proto tcp-server", f"proto tcp-client; {remotes[1]}"),
        "tcp-reversed": (f"proto tcp-client; {remotes[0]}", "proto tcp-server"),
    }[shape]
    both += "; data-ciphers-fallback AES-256-GCM"
    server += f"; lport {port}" if "tcp-client" not in server else ""
    server += f"; tls-server; dh none; ifconfig 10.8.0.1 10.8.0.2; {both}"
    client += f"; tls-client; ifconfig 10.8.0.2 10.8.0.1; {both}"
    tunnel = Tunnel(
        Endpoint(pair.server, hosts[0], "server", server),
        Endpoint(pair.client, hosts[1], "client1", client),
        link,
    )
    tunnel.theirs.options += f"; {theirs}"
    tunnel.server.start()
    tunnel.client.start()
    await tunnel.server.process.expect(READY)
    await tunnel.client.ready()
    await tunnel.reach()
    return tunnel
