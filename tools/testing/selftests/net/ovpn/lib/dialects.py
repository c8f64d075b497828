# SPDX-License-Identifier: GPL-2.0
"""The same requests in each of the three families, by number.

The numbers are written out here, apart from the driver's: they are other
drivers' ABI, and must not follow a change of ours.
"""

import struct
from typing import Any, NamedTuple, Self

from . import inet, netlink, spec
from .check import eq
from .device import Device
from .family import GENL_HDRLEN, Family
from .mock import Peer
from .netns import Netns
from .wire import Key

# By type: bytes, a nest, or None for an attribute that is left out.
Tree = dict[int, Any]

IFINDEX = 1
TEARDOWN, USERSPACE, EXPIRED, TRANSPORT_ERROR, TRANSPORT_DISCONNECT = range(5)
CIPHER_ALG = {"aes_gcm": 1, "chacha20_poly1305": 2}
u8, u16, u32 = (struct.Struct(code).pack for code in "BHI")


def pack(tree: Tree) -> bytes:
    return b"".join(
        netlink.nest(kind, pack(value))
        if isinstance(value, dict)
        else netlink.attr(kind, value)
        for kind, value in tree.items()
        if value is not None
    )


class Message(NamedTuple):
    """Every message has one nest, beside the ifindex if it has that."""

    command: int
    nest: int
    members: Tree

    def changed(self, members: Tree) -> "Message":
        return self._replace(members=self.members | members)

    def tree(self, ifindex: int) -> Tree:
        return {IFINDEX: u32(ifindex), self.nest: self.members}


def _parse(body: bytes) -> tuple[int, Message]:
    attrs = netlink.table(body[GENL_HDRLEN:])
    ifindex = netlink.number(attrs.pop(IFINDEX, b""))
    ((nest, members),) = attrs.items()
    return ifindex, Message(body[0], nest, netlink.table(members))


def _directions(key: Key) -> Tree:
    return {n: {1: way.key, 2: way.tail} for n, way in ((5, key.rx), (6, key.tx))}


class Dialect(Family):
    """The messages of family "ovpn-dco". Subclasses override what differs."""

    kind = "ovpn-dco"
    GET_PEER = 9, 9

    @classmethod
    def open(cls, ns: Netns, subscribe: bool = False) -> Self:
        with ns.entered():
            family = cls()
        ns.own(family.sock)
        if subscribe:
            family.subscribe()
        return family

    def send(self, command: int, attrs: bytes, flags: int = 0) -> list[bytes]:
        # Stock OpenVPN sends version 0.
        return self.request(self.id, bytes([command, 0, 0, 0]) + attrs, flags)

    def _answers(self, command: int, tree: Tree, flags: int = 0) -> list[Message]:
        replies = [_parse(body) for body in self.send(command, pack(tree), flags)]
        assert not any(ifindex for ifindex, _ in replies), "a reply has an ifindex"
        return [message for _, message in replies]

    def ask(self, ifindex: int, message: Message) -> list[Message]:
        return self._answers(message.command, message.tree(ifindex))

    def list_peers(self, ifindex: int) -> list[Message]:
        tree = {IFINDEX: u32(ifindex)}
        return self._answers(self.GET_PEER[0], tree, netlink.NLM_F_DUMP)

    def add(self, peer: Peer) -> Peer:
        self.ask(peer.dev.index, self.new_peer(peer))
        self.ask(peer.dev.index, self.new_key(peer.id, peer.key))
        # A first peer may turn the carrier on. Reading the link applies that now.
        peer.dev.ns.link(peer.dev.name)
        return peer

    def expect_notification(self, dev: Device, message: Message) -> None:
        eq(_parse(self.next_notification()), (dev.index, message))

    def new_peer(self, peer: Peer) -> Message:
        members = {1: u32(peer.id), 2: spec.sockaddr(*peer.endpoint)}
        members[3] = u32(peer.kernel_sock.fileno())
        members |= {4: inet.packed(peer.vpn[4]), 5: inet.packed(peer.vpn[6])}
        return Message(1, 2, members)

    def set_timers(self, peer_id: int, interval: int, timeout: int) -> Message:
        return Message(2, 3, {1: u32(peer_id), 2: u32(interval), 3: u32(timeout)})

    def del_peer(self, peer_id: int) -> Message:
        return Message(3, 4, {2: u32(peer_id)})

    def removal(self, peer_id: int, reason: int) -> Message:
        return self.del_peer(peer_id).changed({1: u8(reason)})

    def new_key(self, peer_id: int, key: Key, slot: int = 0) -> Message:
        members = {1: u32(peer_id), 2: u8(slot), 3: u8(key.id)}
        members[4] = u16(CIPHER_ALG[key.tx.algorithm])
        return Message(4, 5, members | _directions(key))

    def swap_keys(self, peer_id: int) -> Message:
        return Message(5, 6, {1: u32(peer_id)})

    def del_key(self, peer_id: int, slot: int) -> Message:
        return Message(6, 7, {1: u32(peer_id), 2: u8(slot)})

    def get_peer(self, peer_id: int) -> Message:
        return Message(*self.GET_PEER, {1: u32(peer_id)})


class V2(Dialect):
    name = "ovpn-dco-v2"
    GET_PEER = 7, 8


class Mainline(Dialect):
    name = kind = "ovpn"
    PEER, KEYCONF = 2, 3
    GET_PEER = 3, PEER

    @staticmethod
    def remote(host: str, port: int) -> Tree:
        return {3 if ":" in host else 2: inet.packed(host), 5: port.to_bytes(2)}

    def new_peer(self, peer: Peer) -> Message:
        members = {1: u32(peer.id), 6: u32(peer.kernel_sock.fileno())}
        if not peer.stream:
            members |= self.remote(*peer.endpoint)
        if peer.dev.mode == "mp":
            members |= {8: inet.packed(peer.vpn[4]), 9: inet.packed(peer.vpn[6])}
        return Message(1, self.PEER, members)

    def set_peer(self, peer_id: int, members: Tree) -> Message:
        return Message(2, self.PEER, {1: u32(peer_id)} | members)

    def set_timers(self, peer_id: int, interval: int, timeout: int) -> Message:
        return self.set_peer(peer_id, {13: u32(interval), 14: u32(timeout)})

    def del_peer(self, peer_id: int) -> Message:
        return Message(4, self.PEER, {1: u32(peer_id)})

    def removal(self, peer_id: int, reason: int) -> Message:
        return Message(5, self.PEER, {1: u32(peer_id), 15: u32(reason)})

    def new_key(self, peer_id: int, key: Key, slot: int = 0) -> Message:
        members = {1: u32(peer_id), 2: u32(slot), 3: u32(key.id)}
        members[4] = u32(CIPHER_ALG[key.tx.algorithm])
        return Message(6, self.KEYCONF, members | _directions(key))

    def get_key(self, peer_id: int, slot: int) -> Message:
        return Message(7, self.KEYCONF, {1: u32(peer_id), 2: u32(slot)})

    def swap_keys(self, peer_id: int) -> Message:
        return Message(8, self.KEYCONF, {1: u32(peer_id)})

    def del_key(self, peer_id: int, slot: int) -> Message:
        return Message(10, self.KEYCONF, {1: u32(peer_id), 2: u32(slot)})


DIALECTS: dict[str, type[Dialect]] = {"own": Dialect, "v2": V2, "mainline": Mainline}
STOCK = ("v2", "mainline")
