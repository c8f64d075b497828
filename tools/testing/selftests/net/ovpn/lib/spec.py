# SPDX-License-Identifier: GPL-2.0
"""The YAML spec, and attributes encoded and decoded by it.

Names have underscores for the spec's dashes. Decoding fails on whatever the
spec does not describe, so that every test holds it against the module.
"""

import ipaddress
import socket
import struct
from pathlib import Path
from typing import Any

import yaml

from . import netlink

Attrs = dict[Any, Any]

FORMATS = {"u8": "B", "u16": "H", "u32": "I", "u64": "Q", "s32": "i"}
HERE = Path(__file__).resolve().parents[1]


def tree_file(path: str) -> Path:
    """A file of the source tree, which an installed suite has beside it."""
    installed = HERE / Path(path).name
    return installed if installed.exists() else HERE.parents[4] / path


def snake(name: str) -> str:
    return name.replace("-", "_")


def _numbered(items: list[Attrs]) -> dict[str, Attrs]:
    named, value = {}, 0
    for item in items:
        value = item.get("value", value + 1)
        name = snake(item["name"])
        named[name] = item | {"name": name, "value": value}
    return named


SPEC = yaml.load(
    tree_file("Documentation/netlink/specs/ovpn-dco.yaml").read_text(),
    getattr(yaml, "CSafeLoader", yaml.SafeLoader),
)
CONSTS = {d["name"]: d["value"] for d in SPEC["definitions"] if d["type"] == "const"}
ENUMS = {
    d["name"]: [snake(e if isinstance(e, str) else e["name"]) for e in d["entries"]]
    for d in SPEC["definitions"]
    if d["type"] == "enum"
}
SETS = {s["name"]: _numbered(s["attributes"]) for s in SPEC["attribute-sets"]}
OPS = _numbered(SPEC["operations"]["list"])
BY_TYPE = {name: {a["value"]: a for a in s.values()} for name, s in SETS.items()}


def _format(attr: Attrs) -> str:
    order = ">" if attr.get("byte-order") == "big-endian" else "="
    return order + FORMATS[attr["type"]]


def sockaddr(host: str, port: int, scope: int = 0) -> bytes:
    address = ipaddress.ip_address(host)
    if address.version == 4:
        return struct.pack("=H2s4s8x", socket.AF_INET, port.to_bytes(2), address.packed)
    return struct.pack(
        "=H2s4x16sI", socket.AF_INET6, port.to_bytes(2), address.packed, scope
    )


def _endpoint(raw: bytes) -> tuple[str, int]:
    family = netlink.number(raw[:2])
    assert (family, len(raw)) in ((socket.AF_INET, 16), (socket.AF_INET6, 28)), raw
    host = raw[4:8] if family == socket.AF_INET else raw[8:24]
    return socket.inet_ntop(family, host), int.from_bytes(raw[2:4])


def _encode_value(attr: Attrs, value: Any) -> bytes:
    if isinstance(value, bytes):
        return value
    if isinstance(value, dict):
        return encode(attr["nested-attributes"], value)
    if isinstance(value, tuple):
        return sockaddr(*value)
    if isinstance(value, str):
        if "enum" not in attr:
            return ipaddress.ip_address(value).packed
        value = ENUMS[attr["enum"]].index(value)
    return struct.pack(_format(attr), value)


def encode(space: str, values: Attrs) -> bytes:
    """None is left out. Bytes, and types given by number, go in unchecked."""
    out = b""
    for name, value in values.items():
        if isinstance(name, int):
            out += netlink.attr(name, value)
        elif value is not None:
            attr = SETS[space][name]
            put = netlink.nest if attr["type"] == "nest" else netlink.attr
            out += put(attr["value"], _encode_value(attr, value))
    return out


def _decode_value(attr: Attrs, raw: bytes) -> Any:
    if attr["type"] == "nest":
        return decode(attr["nested-attributes"], raw)
    if attr["type"] == "string":
        assert raw.endswith(b"\0"), f"{attr['name']} is not terminated"
        return raw[:-1].decode()
    if attr["name"] in ("ipv4", "ipv6", "local_ip"):
        return str(ipaddress.ip_address(raw))
    if attr["name"] == "sockaddr_remote":
        return _endpoint(raw)
    if attr["type"] == "binary":
        return raw
    (value,) = struct.unpack(_format(attr), raw)
    return ENUMS[attr["enum"]][value] if "enum" in attr else value


def decode(space: str, data: bytes) -> Attrs:
    values: Attrs = {}
    for kind, raw in netlink.walk(data):
        attr = BY_TYPE[space][kind & netlink.NLA_TYPE_MASK]
        name = attr["name"]
        nested = bool(kind & netlink.NLA_F_NESTED)
        assert nested == (attr["type"] == "nest"), f"NLA_F_NESTED is wrong on {name}"
        if attr.get("multi-attr"):
            values.setdefault(name, []).append(_decode_value(attr, raw))
        elif attr["type"] != "pad":
            assert name not in values, f"{name} is repeated"
            values[name] = _decode_value(attr, raw)
    return values


def name_at(space: str, data: bytes, offset: int) -> str:
    """The attribute that starts at an offset into a request's attributes."""
    for kind, raw in netlink.walk(data):
        attr = BY_TYPE[space].get(kind & netlink.NLA_TYPE_MASK, {"name": str(kind)})
        size = len(netlink.attr(kind, raw))
        if offset == 0:
            return str(attr["name"])
        if 0 < offset < size and "nested-attributes" in attr:
            return name_at(attr["nested-attributes"], raw, offset - netlink.ATTR.size)
        offset -= size
    return ""
