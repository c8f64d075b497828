# SPDX-License-Identifier: GPL-2.0
"""An ovpn device, as a daemon sees it."""

import socket
from typing import Any

from . import inet, netlink, spec
from .check import eq, wait_eq
from .family import Family, refused
from .netns import IFLA_NET_NS_FD, Netns
from .spec import Attrs
from .wire import Key

KIND = "ovpn-dco"
IFLA_OVPN_MODE = 1


def mode_attr(mode: int) -> bytes:
    return netlink.attr(IFLA_OVPN_MODE, bytes([mode]))


def vpn_addresses(number: int) -> dict[int, str]:
    return {4: f"10.8.{number >> 8}.{number & 0xFF}", 6: f"fd08::{number:x}"}


class Device:
    def __init__(
        self, ns: Netns, mode: str, name: str, number: int, kind: str = KIND
    ) -> None:
        self.mode = mode
        self.name = name
        self.vpn = vpn_addresses(number)
        ns.add_link(name, kind, mode_attr(spec.ENUMS["mode"].index(mode)))
        self._set_namespace(ns)

    def _set_namespace(self, ns: Netns) -> None:
        self.ns, self.nl, self.index = ns, ns.family(), ns.index(self.name)
        self.bring_up()

    def bring_up(self) -> None:
        self.ns.set_up(self.index)
        self.ns.address(self.index, self.vpn[4] + "/16")
        self.ns.address(self.index, self.vpn[6] + "/64")

    def move(self, ns: Netns) -> None:
        self.ns.set_link(self.index, netlink.u32(IFLA_NET_NS_FD, ns.fd))
        self._set_namespace(ns)

    def delete(self) -> None:
        self.ns.del_link(self.index)

    @property
    def app(self) -> socket.socket:
        return self.ns.app

    def app_send(self, payload: bytes, to: str, segment: int = 0) -> None:
        """With a segment size, the payload reaches the device as one GSO packet."""
        host = to if ":" in to else f"::ffff:{to}"
        self.app.sendmsg([payload], inet.segmented(segment), 0, (host, inet.PORT))

    def inject(self, packet: bytes, ethertype: int = 0) -> None:
        """Transmit exactly these bytes, with no route attached."""
        with self.ns.socket(socket.AF_PACKET, socket.SOCK_DGRAM) as sock:
            sock.sendto(
                packet, (self.name, ethertype or inet.ETHERTYPE[packet[0] >> 4])
            )

    def do(self, command: str, /, **nest: Any) -> Attrs:
        return self.nl.do(command, ifindex=self.index, **{command: nest})

    def new_key(
        self, peer_id: int, key: Key, slot: str = "primary", **limits: int
    ) -> None:
        self.do("new_key", peer_id=peer_id, key_slot=slot, **key.attrs(), **limits)

    def listen(self) -> Family:
        listener = self.ns.family()
        listener.do("register_packet", ifindex=self.index)
        return listener

    def info(self) -> Attrs:
        return self.nl.do("get_device", ifindex=self.index)

    def peers(self) -> list[Attrs]:
        return self.nl.dump("get_peer", ifindex=self.index)

    def peer_ids(self) -> list[int]:
        return sorted(peer["peer_id"] for peer in self.peers())

    def state(self) -> tuple[Attrs, list[Attrs]]:
        """Everything that can be read, except for what the clock changes."""
        return self.info(), [peer | {"last_rx_ms": 0} for peer in self.peers()]

    def drops(self) -> Attrs:
        return dict(self.info().get("drops", {}))

    def event(self, name: str) -> int:
        return int(self.info()["events"].get(name, 0))

    def wait_drops(self, **want: int) -> None:
        """Wait until the device has dropped exactly this, and nothing else."""
        wait_eq(self.drops, want)

    def refuses(self, command: str, base: Attrs, *rows: tuple[int, str, Attrs]) -> None:
        """Each row is an errno, the attribute at fault and a change to base.

        The changed request must be refused, and leave the device as it was.
        """
        before, faults = self.state(), []
        for code, attribute, change in rows:
            try:
                with refused(code, attribute):
                    self.nl.do(command, ifindex=self.index, **{command: base | change})
                eq(self.state(), before)
            except AssertionError as fault:
                faults.append(f"{change!r:.200}: {fault}")
                before = self.state()
        assert not faults, "\n".join(faults)
