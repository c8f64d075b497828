# SPDX-License-Identifier: GPL-2.0
"""The YAML spec against the header and against the running module.

Every other test adds to this: all replies and notifications are decoded by the spec.
"""

import re
import struct

from lib import family, netlink, spec, wire
from lib.check import eq, wait_for
from lib.lab import FAR
from lib.spec import CONSTS, ENUMS, OPS, SETS, SPEC, snake
from lib.wire import Key

CTRL_CMD_GETPOLICY = 10
CTRL_ATTR_VERSION, CTRL_ATTR_HDRSIZE, CTRL_ATTR_OPS = 3, 4, 6
CTRL_ATTR_POLICY, CTRL_ATTR_OP_POLICY = 8, 9
CTRL_ATTR_OP_ID, CTRL_ATTR_OP_FLAGS = 1, 2
POLICY_OF = {"do": 1, "dump": 2}
OP_FLAGS = {"admin-perm": 0x1, "do": 0x2, "dump": 0x4, "uns-admin-perm": 0x10}

# enum netlink_policy_type_attr and enum netlink_attribute_type
TYPE, MIN_VALUE, MAX_VALUE, MIN_LENGTH, MAX_LENGTH, POLICY_INDEX = 1, 4, 5, 6, 7, 8
TYPES = {2: "u8", 3: "u16", 4: "u32", 5: "u64", 8: "s32", 10: "binary", 13: "nest"}

REQUESTS = {name: op for name, op in OPS.items() if "event" not in op}


def header_names():
    """The value of each of the header's constants, but for the counting ones."""
    text = spec.tree_file("include/uapi/linux/ovpn.h").read_text()
    text = re.sub(r"/\*.*?\*/", "", text, flags=re.DOTALL)
    names = {
        name: value.strip('"') if value[0] == '"' else int(value, 0)
        for name, value in re.findall(r"#define (OVPN_\w+)\s+(\S+)", text)
    }
    for body in re.findall(r"enum ovpn_\w+ {(.*?)}", text, re.DOTALL):
        members = re.findall(r"\w+", body.partition("__")[0])
        names |= {name: value for value, name in enumerate(members)}
    return names


def test_header(_lab):
    want = {f"ovpn-{name}": value for name, value in CONSTS.items()}
    want |= {
        SPEC["c-family-name"]: SPEC["name"],
        SPEC["c-version-name"]: SPEC["version"],
    }
    want |= {"ovpn-link-kind": SPEC["name"], "ovpn-cmd-unspec": 0}
    for group in SPEC["mcast-groups"]["list"]:
        want[f"ovpn-nl-multicast-group-{group['name']}"] = group["name"]
    for enum in SPEC["definitions"]:
        for value, name in enumerate(ENUMS.get(enum["name"], [])):
            want[enum["name-prefix"] + name] = value
    for space in SPEC["attribute-sets"]:
        if "subset-of" not in space:
            for name, attr in SETS[space["name"]].items():
                want[space["name-prefix"] + name] = attr["value"]
    for name, op in OPS.items():
        command = SPEC["operations"]["name-prefix"] + name.removesuffix("_ntf")
        eq(want.setdefault(command, op["value"]), op["value"])
    want = {snake(name).upper(): value for name, value in want.items()}
    eq(want.items() ^ header_names().items(), set())


def test_family_and_commands(lab):
    nl = lab.host.family()
    eq(netlink.number(nl.description[CTRL_ATTR_VERSION]), SPEC["version"])
    eq(netlink.number(nl.description[CTRL_ATTR_HDRSIZE]), 0)
    eq(list(nl.groups()), [group["name"] for group in SPEC["mcast-groups"]["list"]])
    got = {}
    for op in map(netlink.table, netlink.table(nl.description[CTRL_ATTR_OPS]).values()):
        flags = netlink.number(op[CTRL_ATTR_OP_FLAGS])
        names = {name for name, bit in OP_FLAGS.items() if flags & bit}
        got[netlink.number(op[CTRL_ATTR_OP_ID])] = names
    want = {
        op["value"]: {*op["flags"], *op.keys() & POLICY_OF} for op in REQUESTS.values()
    }
    eq(got, want)


def running_policies(nl):
    """Policies by index, and the index for each command and form."""
    policies: spec.Attrs = {}
    roots = {}
    for reply in map(
        netlink.table, nl.controller(CTRL_CMD_GETPOLICY, netlink.NLM_F_DUMP)
    ):
        for command, forms in netlink.table(
            reply.get(CTRL_ATTR_OP_POLICY, b"")
        ).items():
            for form, root in netlink.table(forms).items():
                roots[command, form] = netlink.number(root)
        for index, attrs in netlink.table(reply.get(CTRL_ATTR_POLICY, b"")).items():
            for kind, rule in netlink.table(attrs).items():
                fields = {
                    key: netlink.number(raw) for key, raw in netlink.table(rule).items()
                }
                policies.setdefault(index, {})[kind] = fields
    return policies, roots


def running_rules(policies, index, space, path):
    """One line for each attribute that a policy accepts, with its range."""
    for kind, rule in policies.get(index, {}).items():
        attr = spec.BY_TYPE[space][kind]
        name, kind = f"{path}.{attr['name']}", TYPES[rule[TYPE]]
        if kind == "nest":
            nested = attr["nested-attributes"]
            yield from running_rules(policies, rule[POLICY_INDEX], nested, name)
        elif kind == "binary":
            yield name, kind, rule.get(MIN_LENGTH, 0), rule.get(MAX_LENGTH)
        else:
            yield name, kind, rule.get(MIN_VALUE, 0), rule.get(MAX_VALUE)


def specified_rules(space, names, path):
    for attr in (SETS[space][name] for name in names):
        name, kind = f"{path}.{attr['name']}", attr["type"]
        checks = {key: CONSTS.get(v, v) for key, v in attr.get("checks", {}).items()}
        if kind == "nest":
            nested = attr["nested-attributes"]
            yield from specified_rules(
                nested, SETS.get(f"{nested}-request", SETS[nested]), name
            )
        elif kind == "binary":
            exact = checks.get("exact-len")
            yield (
                name,
                kind,
                checks.get("min-len", exact or 0),
                checks.get("max-len", exact),
            )
        elif kind == "s32":
            yield name, kind, 0, None
        elif kind != "pad":
            most = (1 << 8 * struct.calcsize(spec.FORMATS[kind])) - 1
            most = len(ENUMS[attr["enum"]]) - 1 if "enum" in attr else most
            yield name, kind, checks.get("min", 0), checks.get("max", most)


def test_policies(lab):
    policies, roots = running_policies(lab.host.family())
    got, want = set(), set()
    for name, op in REQUESTS.items():
        for form in op.keys() & POLICY_OF:
            # Before Linux 6.2, a command has one policy for both of its forms.
            if form == "dump" and "do" in op:
                continue
            root = roots.get((op["value"], POLICY_OF[form]))
            got |= set(running_rules(policies, root, "ovpn", name))
            listed = op[form].get("request", {}).get("attributes", [])
            want |= set(specified_rules("ovpn", map(snake, listed), name))
    assert got == want, (
        f"only in the module: {got - want}\nonly in the spec: {want - got}"
    )


def check_complete(space, message):
    eq(SETS[space].keys() - message.keys() - {"unspec"}, set())


def test_replies_and_notices_are_complete(lab):
    """Whatever the spec promises does appear."""
    peer, notifications = lab.peer(key=Key(form="epoch")), lab.host.notifications()
    dev, listener = peer.dev, peer.dev.listen()
    peer.sock = lab.far.udp(FAR[4])
    peer.check()
    peer.put(wire.flipped(peer.encrypt(wire.PING)), wire.control())
    wait_for(dev.drops)

    info = peer.info()
    check_complete("get-peer", info)
    check_complete("key", info["key"][0])
    for nest in ("options", "traffic"):
        check_complete(nest, info[nest])
    check_complete("get-device", dev.info())
    check_complete("events", dev.info()["events"])
    check_complete("get-cipher", dev.nl.dump("get_cipher")[0])

    peer.install(Key(), packet_limit=64)
    dev.app_send(bytes(60), peer.vpn[4], segment=1)
    notified = {name: notifications.expect(name) for name in ("float_peer", "key_wear")}
    peer.do("del_peer")
    notified |= {
        "del_peer": notifications.expect("del_peer"),
        "packet": listener.expect("packet"),
    }
    for op in family.EVENTS.values():
        space = op["event"]["attributes"][-1]
        check_complete(space, notified[snake(space)])
