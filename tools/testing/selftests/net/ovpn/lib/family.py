# SPDX-License-Identifier: GPL-2.0
"""A generic netlink socket that speaks the family "ovpn-dco"."""

import contextlib
import errno
import re
from collections.abc import Iterator
from typing import Any

from . import netlink, spec
from .check import eq
from .netlink import Netlink, NetlinkError
from .spec import Attrs

NETLINK_GENERIC = GENL_ID_CTRL = 16
GENL_HDRLEN = 4
CTRL_CMD_GETFAMILY = 3
CTRL_ATTR_FAMILY_ID, CTRL_ATTR_FAMILY_NAME, CTRL_ATTR_MCAST_GROUPS = 1, 2, 7
CTRL_ATTR_MCAST_GRP_NAME, CTRL_ATTR_MCAST_GRP_ID = 1, 2

EVENTS = {op["value"]: op for op in spec.OPS.values() if "event" in op}


def _decode(message: bytes, command: int, described: Attrs) -> Attrs:
    eq(message[0], command)
    values = spec.decode("ovpn", message[GENL_HDRLEN:])
    eq(set(values) - set(map(spec.snake, described["attributes"])), set())
    return values


class Family(Netlink):
    name: str = spec.SPEC["name"]

    def __init__(self) -> None:
        super().__init__(NETLINK_GENERIC)
        self.description = netlink.table(self.controller(CTRL_CMD_GETFAMILY)[0])
        self.id = netlink.number(self.description[CTRL_ATTR_FAMILY_ID])

    def controller(self, command: int, flags: int = 0) -> list[bytes]:
        """Ask the generic netlink controller about this family."""
        body = bytes([command, 1, 0, 0])
        body += netlink.string(CTRL_ATTR_FAMILY_NAME, self.name)
        return [r[GENL_HDRLEN:] for r in self.request(GENL_ID_CTRL, body, flags)]

    def groups(self) -> dict[str, int]:
        listed = netlink.table(self.description[CTRL_ATTR_MCAST_GROUPS])
        return {
            group[CTRL_ATTR_MCAST_GRP_NAME][:-1].decode(): netlink.number(
                group[CTRL_ATTR_MCAST_GRP_ID]
            )
            for group in map(netlink.table, listed.values())
        }

    def subscribe(self) -> None:
        self.sock.setsockopt(
            netlink.SOL_NETLINK, netlink.NETLINK_ADD_MEMBERSHIP, self.groups()["peers"]
        )

    def undecoded(self, command: str, values: Attrs, flags: int = 0) -> Iterator[bytes]:
        attrs = spec.encode("ovpn", values)
        header = bytes([spec.OPS[command]["value"], spec.SPEC["version"], 0, 0])
        try:
            yield from self.stream(self.id, header + attrs, flags)
        except NetlinkError as error:
            offset = error.offset - netlink.HEADER.size - GENL_HDRLEN
            error.attribute = spec.name_at("ovpn", attrs, offset)
            raise

    def _call(self, command: str, form: str, values: Attrs) -> list[Attrs]:
        op = spec.OPS[command]
        flags = netlink.NLM_F_DUMP if form == "dump" else 0
        return [
            _decode(reply, op["value"], op[form]["reply"])[command]
            for reply in list(self.undecoded(command, values, flags))
        ]

    def do(self, command: str, /, **values: Any) -> Attrs:
        """Return the nest of the reply, for a command that has one."""
        replies = self._call(command, "do", values)
        eq(len(replies), int("reply" in spec.OPS[command]["do"]))
        return replies[0] if replies else {}

    def dump(self, command: str, /, **values: Any) -> list[Attrs]:
        return self._call(command, "dump", values)

    def expect(self, name: str) -> Attrs:
        """The next notification, which must be of this kind; its nest is merged."""
        message = self.next_notification()
        values = _decode(message, message[0], EVENTS[message[0]]["event"])
        assert name in values, f"got {values}, want a {name} notification"
        inner: Attrs = values.pop(name)
        return values | inner


def _letters(text: str) -> str:
    return re.sub(r"[^a-z0-9]", "", text.lower())


@contextlib.contextmanager
def refused(code: int, attribute: str = "") -> Iterator[None]:
    """Expect this errno, with a text that names the attribute.

    The texts of netlink's own policy checks are generic, so an extended ack
    that points at the attribute counts as naming it.
    """
    try:
        yield
    except NetlinkError as error:
        eq(
            (errno.errorcode.get(error.errno or 0), error.text),
            (errno.errorcode[code], error.text),
        )
        assert error.text, "the refusal has no text"
        named = attribute == error.attribute or _letters(attribute) in _letters(
            error.text
        )
        assert named, f"{error.text!r} (at {error.attribute!r}) omits {attribute}"
    else:
        raise AssertionError(f"accepted, want {errno.errorcode[code]} for {attribute}")
