# SPDX-License-Identifier: GPL-2.0
"""The network that each test gets for itself.

        host                                    far
ovpn0   10.8.0.1, fd08::1         mock peers, or ovpn0, from 10.8.0.2 up
wan     192.0.2.1, 2001:db8::1 -- wan   192.0.2.2, 2001:db8::2
"""

import contextlib
import functools
import socket
from typing import Any, NamedTuple

from .check import wait_for
from .device import KIND, Device
from .mock import Peer
from .netns import Netns
from .wire import Key

UDP, TCP = ("udp4", "udp6"), ("tcp4", "tcp6")
TRANSPORTS = UDP + TCP
PROTOCOLS = ("udp4", "tcp4")
VERSIONS = (4, 6)
MODES = ("p2p", "mp")

ANY = {4: "0.0.0.0", 6: "::"}
HOST = {4: "192.0.2.1", 6: "2001:db8::1"}
FAR = {4: "192.0.2.2", 6: "2001:db8::2"}
PREFIX = {4: "/24", 6: "/64"}


def version_of(transport: str) -> int:
    return int(transport[-1])


class Tunnel(NamedTuple):
    """Two devices that have each other as peer 1, and their sockets."""

    near: Device
    far: Device
    near_sock: socket.socket
    far_sock: socket.socket

    def new_key(self, key: Key, slot: str = "primary", **limits: int) -> None:
        self.near.new_key(1, key, slot, **limits)
        self.far.new_key(1, key.other_end(), slot, **limits)


class Lab(contextlib.ExitStack):
    def __init__(self) -> None:
        super().__init__()
        self.mocks = 0
        self.servers: dict[tuple[Device, int], socket.socket] = {}

    def namespace(self) -> Netns:
        return self.enter_context(contextlib.closing(Netns()))

    @functools.cached_property
    def host(self) -> Netns:
        return self.namespace()

    @functools.cached_property
    def far(self) -> Netns:
        far = self.namespace()
        self.wan, self.far_wan = self.host.add_veth("wan", far)
        for version in VERSIONS:
            self.host.address(self.wan, HOST[version] + PREFIX[version])
            far.address(self.far_wan, FAR[version] + PREFIX[version])
        return far

    def set_wan_up(self) -> None:
        self.host.set_up(self.wan)
        self.host.link("wan")
        self.far.link("wan")
        for version in VERSIONS:
            self.host.address(self.wan, HOST[version] + PREFIX[version])

    def set_wan_mtu(self, mtu: int) -> None:
        self.far.set_mtu(self.far_wan, mtu)
        self.host.set_mtu(self.wan, mtu)

    def allow_hotplug(self) -> None:
        """Stop steering packets to the last CPU, before there are any.

        Linux drops an RPS interrupt that falls due while its CPU is offline, and
        never polls that CPU's backlog again. It takes no tunnel to do that.
        """
        self.far.steer("wan", None)

    def check_host_is_freed(self) -> None:
        """Close the host namespace: a leaked socket or device would keep it alive."""
        self.host.close()
        wait_for(lambda: not self.far.has_link("wan"))

    def device(self, mode: str = "mp", name: str = "ovpn0", kind: str = KIND) -> Device:
        return Device(self.host, mode, name, 1, kind)

    def connection(
        self, version: int, host: str
    ) -> tuple[socket.socket, socket.socket]:
        """The host's and the far end of a new TCP connection."""
        client = self.far.tcp(version)
        client.setsockopt(socket.SOL_TCP, socket.TCP_NODELAY, 1)
        with self.host.tcp(version) as server:
            server.bind((ANY[version], 0))
            server.listen()
            client.connect((host, server.getsockname()[1]))
            return self.host.own(server.accept()[0]), client

    def unregistered_peer(
        self,
        dev: Device,
        transport: str = "udp4",
        peer_id: int | None = None,
        server: socket.socket | None = None,
        dialled: str = "",
    ) -> Peer:
        """A mock peer that has not been added to the device yet.

        A device's UDP peers share a socket, unless given another as server.
        """
        version = version_of(transport)
        dialled = dialled or HOST[version]
        self.mocks += 1
        if transport in TCP:
            server, sock = self.connection(version, dialled)
        else:
            sock = self.far.udp(FAR[version])
            if not server and (dev, version) not in self.servers:
                self.servers[dev, version] = self.host.udp(ANY[version])
            server = server or self.servers[dev, version]
        target = dialled, server.getsockname()[1]
        peer_id = self.mocks if peer_id is None else peer_id
        return Peer(dev, peer_id, self.mocks + 1, sock, server, target)

    def peer(
        self,
        transport: str = "udp4",
        key: Key | None = None,
        dev: Device | None = None,
        **options: Any,
    ) -> Peer:
        """A mock peer with a key, by default on an MP device of its own."""
        peer = self.unregistered_peer(dev or self.device(), transport)
        peer.add(options=options or None)
        peer.install(key or Key())
        return peer

    def tunnel(
        self, transport: str, key: Key | None = None, mode: str = "mp", **options: Any
    ) -> Tunnel:
        """The module at both ends: a device of this mode, and a P2P one."""
        near, far = self.device(mode), Device(self.far, "p2p", "ovpn0", 2)
        return self.join(near, far, transport, key or Key(), **options)

    def join(
        self, near: Device, far: Device, transport: str, key: Key, **options: Any
    ) -> Tunnel:
        version = version_of(transport)
        if transport in TCP:
            socks = self.connection(version, HOST[version])
        else:
            socks = self.host.udp(HOST[version]), self.far.udp(FAR[version])
        for dev, other, (sock, remote) in (
            (near, far, socks),
            (far, near, socks[::-1]),
        ):
            dev.do(
                "new_peer",
                peer_id=1,
                socket=sock.fileno(),
                sockaddr_remote=remote.getsockname()[:2],
                ipv4=other.vpn[4],
                ipv6=other.vpn[6],
                options=options or None,
            )
        tunnel = Tunnel(near, far, *socks)
        tunnel.new_key(key)
        return tunnel
