# SPDX-License-Identifier: GPL-2.0
"""Devices: rtnetlink, get-device, set-device and get-cipher."""

import struct
from errno import EINVAL, ENODEV, EOPNOTSUPP, ERANGE
from pathlib import Path

from lib import netlink, netns, spec
from lib.check import eq, has
from lib.device import IFLA_OVPN_MODE, KIND, mode_attr
from lib.family import refused
from lib.ktap import cases
from lib.lab import MODES

ARPHRD_NONE = 0xFFFE


@cases(mode=MODES)
def test_create(lab, mode):
    dev = lab.device(mode)
    header, attrs = lab.host.link(dev.name)
    _, hardware, _, flags, _ = netns.IFINFO.unpack(header)
    eq(hardware, ARPHRD_NONE)
    wanted = netns.IFF_POINTOPOINT | netns.IFF_NOARP | netns.IFF_LOWER_UP
    eq(flags & wanted, wanted)
    info = netlink.table(attrs[netns.IFLA_LINKINFO])
    eq(info[netns.IFLA_INFO_KIND], KIND.encode() + b"\0")
    data = netlink.table(info[netns.IFLA_INFO_DATA])
    eq(data, {IFLA_OVPN_MODE: bytes([MODES.index(mode)])})
    has(dev.info(), ifindex=dev.index, name="ovpn0", mode=mode, mtu=1428, peers=0)
    has(dev.info(), listener=None, client_to_client=0)
    dev.delete()
    assert not lab.host.has_link(dev.name)


def test_default_mode_is_p2p(lab):
    index = lab.host.add_link("ovpn0", KIND)
    has(lab.host.family().do("get_device", ifindex=index), mode="p2p")


def test_unknown_mode(lab):
    with refused(ERANGE):
        lab.host.add_link("ovpn0", KIND, mode_attr(2))
    assert not lab.host.has_link("ovpn0")


@cases(mode=MODES)
def test_mode_cannot_change(lab, mode):
    dev = lab.device(mode)
    data = netlink.nest(netns.IFLA_INFO_DATA, mode_attr(1 - MODES.index(mode)))
    kind = netlink.string(netns.IFLA_INFO_KIND, KIND)
    with refused(EOPNOTSUPP, "mode"):
        lab.host.set_link(dev.index, netlink.nest(netns.IFLA_LINKINFO, kind, data))
    has(dev.info(), mode=mode)


def test_mtu(lab):
    dev = lab.device()
    for mtu in (68, 32000, 9000):
        lab.host.set_mtu(dev.index, mtu)
        has(dev.info(), mtu=mtu)
    for mtu in (67, 32001):
        with refused(EINVAL, "mtu"):
            lab.host.set_mtu(dev.index, mtu)
    has(dev.info(), mtu=9000)


def test_dump_lists_own_namespace(lab):
    lab.far.add_link("elsewhere", KIND)
    names = [f"ovpn{n}" for n in range(40)]
    for name in names:
        lab.host.add_link(name, KIND)
    dump = lab.host.family().dump("get_device")
    eq(sorted(dev["name"] for dev in dump), sorted(names))


def test_set_device(lab):
    dev = lab.device()
    dev.do("set_device", client_to_client=1)
    dev.do("set_device")
    has(dev.info(), client_to_client=1)
    dev.refuses(
        "set_device",
        {},
        (ERANGE, "client_to_client", {"client_to_client": 2}),
        (EINVAL, "99", {"client_to_client": 0, 99: b""}),
    )
    dev.do("set_device", client_to_client=0)
    has(dev.info(), client_to_client=0)


def test_client_to_client_needs_mp(lab):
    change = {"client_to_client": 1}
    lab.device("p2p").refuses("set_device", {}, (EINVAL, "client_to_client", change))


def test_every_command_checks_its_device(lab):
    peer = lab.peer()
    dev, before = peer.dev, peer.dev.state()
    for name, op in spec.OPS.items():
        if "do" not in op:
            continue
        has_nest = op["name"] in map(spec.snake, op["do"]["request"]["attributes"])
        nest: spec.Attrs = {name: {}} if has_nest else {}
        for code, attribute, top in (
            (EINVAL, "ifindex", {}),
            (ENODEV, "ifindex", {"ifindex": 999}),
            (EINVAL, "ifindex", {"ifindex": lab.wan}),
            (EINVAL, "netnsid", {"ifindex": dev.index, "netnsid": 99}),
            (EINVAL, "get_cipher", {"ifindex": dev.index, "get_cipher": {}}),
        ):
            with refused(code, attribute):
                dev.nl.do(name, **top, **nest)
        if has_nest:
            with refused(EINVAL, name):
                dev.nl.do(name, ifindex=dev.index)
            unflagged = {"ifindex": dev.index, spec.SETS["ovpn"][name]["value"]: b""}
            with refused(EINVAL, name):
                list(dev.nl.undecoded(name, unflagged))
    eq(dev.state(), before)


def test_peer_dump_checks_its_device(lab):
    nl = lab.host.family()
    for code, ifindex in ((EINVAL, None), (ENODEV, 999), (EINVAL, 1)):
        with refused(code, "ifindex"):
            nl.dump("get_peer", ifindex=ifindex)


def test_get_cipher(lab):
    dump = lab.host.family().dump("get_cipher")
    eq([cipher["cipher_alg"] for cipher in dump], ["aes_gcm", "chacha20_poly1305"])
    assert f": {dump[0]['driver']}\n" in Path("/proc/crypto").read_text(), dump
    eq(dump[1]["driver"], "chacha20poly1305-lib")


def test_down_and_up(lab):
    peer = lab.peer()
    peer.check()
    lab.host.set_up(peer.dev.index, False)
    peer.put(peer.record(b"while down"), peer.record(bytes(1000)))
    peer.dev.wait_drops(rx_device_down=2)
    peer.dev.bring_up()
    peer.check(size=1000)
    stats = struct.unpack_from("8Q", lab.host.link("ovpn0")[1][netns.IFLA_STATS64])
    rx_packets, _, _, _, rx_errors, _, rx_dropped, _ = stats
    eq((rx_packets, rx_errors + rx_dropped), (2, 2))
