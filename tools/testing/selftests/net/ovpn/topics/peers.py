# SPDX-License-Identifier: GPL-2.0
"""new-peer, set-peer, get-peer and del-peer."""

import socket
from errno import (
    EADDRINUSE,
    EADDRNOTAVAIL,
    EBUSY,
    EEXIST,
    EHOSTUNREACH,
    EINVAL,
    ENOENT,
    ENOTSOCK,
    EOPNOTSUPP,
    ERANGE,
)

from lib import spec, wire
from lib.check import eq, has, wait_eq
from lib.ktap import cases
from lib.lab import FAR, HOST, MODES, PROTOCOLS, TRANSPORTS, UDP

NO_OPTIONS = {"mssfix": 0, "framing": "none", "data_v1": 0, "passtos": 0, "no_float": 0}
OPTIONS = {"mssfix": 1300, "framing": "stub", "data_v1": 1, "passtos": 1, "no_float": 1}

NOT_UNICAST = [
    (EADDRNOTAVAIL, name, {name: address})
    for name, address in (
        ("ipv4", "224.0.0.1"),
        ("ipv4", "255.255.255.255"),
        ("ipv6", "ff02::1"),
    )
]
BAD_OPTIONS = [
    (ERANGE, name, {"options": {name: value}})
    for name, value in (
        ("mssfix", 63),
        ("framing", 4),
        ("data_v1", 2),
        ("passtos", 2),
        ("no_float", 2),
    )
] + [(EINVAL, "99", {"options": {99: b""}})]
BAD_ENDPOINTS = [
    (EINVAL, "sockaddr_remote", {"sockaddr_remote": value})
    for value in (
        (FAR[4], 0),
        ("0.0.0.0", 1194),
        (FAR[6], 1194),
        bytes(16),
        spec.sockaddr(FAR[4], 1194) + bytes(12),
        spec.sockaddr(FAR[6], 1194)[:16],
    )
] + [
    (EINVAL, "local_ip", {"sockaddr_remote": (FAR[4], 1), "local_ip": value})
    for value in (bytes(5), HOST[6])
]


@cases(transport=TRANSPORTS)
def test_new_and_get(lab, transport):
    peer = lab.unregistered_peer(lab.device(), transport)
    peer.add()
    info = peer.info()
    has(info, peer_id=peer.id, cookie=peer.cookie, family="ovpn-dco")
    has(info, ipv4=peer.vpn[4], ipv6=peer.vpn[6], options=NO_OPTIONS)
    has(info, sockaddr_remote=peer.endpoint, local_port=peer.target[1])
    has(info, transport=socket.IPPROTO_TCP if peer.stream else socket.IPPROTO_UDP)
    has(info, keepalive_interval=0, keepalive_timeout=0, key=None, last_rx_ms=None)
    eq(peer.dev.peers(), [info])
    has(peer.dev.info(), peers=1)


def test_new_with_options_and_local_address(lab):
    peer = lab.unregistered_peer(lab.device(), peer_id=wire.PEER_ID_NONE - 1)
    peer.add(options=OPTIONS, local_ip=HOST[4], ipv4=None)
    has(peer.info(), options=OPTIONS, local_ip=HOST[4], ipv4=None, ipv6=peer.vpn[6])


def test_new_refusals(lab):
    first = lab.peer()
    peer = lab.unregistered_peer(first.dev)
    peer.dev.refuses(
        "new_peer",
        peer.attrs(),
        (EINVAL, "peer_id", {"peer_id": None}),
        (EINVAL, "peer_id", {"peer_id": b"\1"}),
        (EINVAL, "peer_id", {"peer_id": wire.PEER_ID_NONE}),
        (ERANGE, "peer_id", {"peer_id": wire.PEER_ID_NONE + 1}),
        (EEXIST, "peer_id", {"peer_id": first.id}),
        (EINVAL, "socket", {"socket": None}),
        (EINVAL, "sockaddr_remote", {"sockaddr_remote": None}),
        (EINVAL, "ipv4", {"ipv4": None, "ipv6": None}),
        (ERANGE, "ipv6", {"ipv6": bytes(15)}),
        (EADDRINUSE, "ipv4", {"ipv4": first.vpn[4]}),
        (EADDRINUSE, "ipv6", {"ipv6": first.vpn[6]}),
        (EINVAL, "99", {99: b""}),
        *NOT_UNICAST,
        *BAD_OPTIONS,
        *BAD_ENDPOINTS,
    )
    peer.add()
    first.check()


def test_new_socket_refusals(lab):
    dev, other = lab.device(), lab.device("p2p", "ovpn1")
    taken = lab.unregistered_peer(other)
    taken.add()
    stream = lab.peer("tcp4", dev=dev)
    listening = lab.host.tcp(4)
    listening.listen()
    raw_udp = lab.host.socket(socket.AF_INET, socket.SOCK_RAW, socket.IPPROTO_UDP)
    rows = [
        (EBUSY, taken.kernel_sock),
        (EBUSY, stream.kernel_sock),
        (EINVAL, lab.host.socket(socket.AF_INET, socket.SOCK_DGRAM)),
        (EINVAL, lab.host.tcp(4)),
        (EINVAL, listening),
        (EOPNOTSUPP, lab.host.socket(socket.AF_UNIX, socket.SOCK_DGRAM)),
        (EOPNOTSUPP, raw_udp),
        (EOPNOTSUPP, dev.nl.sock),
    ]
    dev.refuses(
        "new_peer",
        lab.unregistered_peer(dev).attrs(),
        (ENOTSOCK, "socket", {"socket": lab.host.fd}),
        (ENOTSOCK, "socket", {"socket": 1 << 20}),
        *((code, "socket", {"socket": sock.fileno()}) for code, sock in rows),
    )


@cases(transport=PROTOCOLS)
def test_refusal_leaves_socket_alone(lab, transport):
    first = lab.peer("udp6")
    peer = lab.unregistered_peer(first.dev, transport)
    first.dev.refuses(
        "new_peer", peer.attrs(), (EEXIST, "peer_id", {"peer_id": first.id})
    )
    record = peer.encrypt(wire.PING)
    peer.put(record)
    eq(peer.kernel_sock.recv(100), wire.prefixed(record) if peer.stream else record)


def test_tcp_ignores_remote(lab):
    peer = lab.unregistered_peer(lab.device(), "tcp4")
    peer.add(sockaddr_remote=("192.0.2.99", 1))
    has(peer.info(), sockaddr_remote=peer.endpoint)
    change = {"sockaddr_remote": peer.endpoint}
    peer.dev.refuses(
        "set_peer", {"peer_id": peer.id}, (EINVAL, "sockaddr_remote", change)
    )


@cases(transport=PROTOCOLS)
def test_p2p_peer_is_replaced(lab, transport):
    dev, notifications = lab.device("p2p"), lab.host.notifications()
    old = lab.peer(transport, dev=dev)
    new = lab.unregistered_peer(dev, transport, old.id)
    dev.refuses("new_peer", new.attrs(), (ERANGE, "mssfix", {"options": {"mssfix": 1}}))
    old.check()
    new.add(ipv4=None, ipv6=None)
    has(notifications.expect("del_peer"), reason="teardown", cookie=old.cookie)
    eq([(p["cookie"], p.get("key")) for p in dev.peers()], [(new.cookie, None)])
    new.install(wire.Key())
    new.check()


def test_set_keeps_what_is_absent(lab):
    peer = lab.peer()
    want = peer.info()
    changes: list[spec.Attrs] = [
        {"keepalive_interval": 86400},
        {"keepalive_timeout": 600},
        {},
    ]
    changes += [{"options": {name: value}} for name, value in OPTIONS.items()]
    changes += [{"keepalive_interval": 0}, {"options": NO_OPTIONS}]
    for change in changes:
        peer.do("set_peer", **change)
        want |= change | {"options": want["options"] | change.get("options", {})}
        eq(peer.info(), want)


def test_set_vpn_addresses(lab):
    peer = lab.peer()
    old, peer.vpn = peer.vpn, {4: "10.8.1.1", 6: "fd08::101"}
    for _ in range(2):
        peer.do("set_peer", ipv4=peer.vpn[4], ipv6=peer.vpn[6])
    for version in (4, 6):
        peer.dev.app_send(b"to the old address", old[version])
        peer.check(version)
    peer.dev.wait_drops(tx_no_peer=2)
    peer.do("set_peer", ipv4="0.0.0.0")
    has(peer.info(), ipv4=None, ipv6=peer.vpn[6])
    peer.dev.refuses("set_peer", {"peer_id": peer.id}, (EINVAL, "ipv6", {"ipv6": "::"}))
    lab.unregistered_peer(peer.dev).add(ipv4=peer.vpn[4], ipv6=old[6])


@cases(transport=UDP)
def test_set_endpoint(lab, transport):
    peer = lab.peer(transport)
    peer.check()
    peer.sock = lab.far.udp(peer.endpoint[0])
    peer.do("set_peer", sockaddr_remote=peer.endpoint)
    has(peer.info(), sockaddr_remote=peer.endpoint)
    peer.check_tx()


def test_set_refusals(lab):
    peer = lab.peer()
    other = lab.peer(dev=peer.dev)
    peer.dev.refuses(
        "set_peer",
        {"peer_id": peer.id, "keepalive_interval": 500, "ipv4": "10.8.1.1"},
        (EINVAL, "peer_id", {"peer_id": None}),
        (ENOENT, "peer_id", {"peer_id": 99}),
        (ERANGE, "keepalive_interval", {"keepalive_interval": 86401}),
        (ERANGE, "keepalive_timeout", {"keepalive_timeout": 86401}),
        (EINVAL, "local_ip", {"local_ip": HOST[4]}),
        (EADDRINUSE, "ipv4", {"ipv4": other.vpn[4]}),
        (EADDRINUSE, "ipv6", {"ipv6": other.vpn[6], "sockaddr_remote": (FAR[4], 1)}),
        (EINVAL, "99", {99: b""}),
        *NOT_UNICAST,
        *BAD_OPTIONS,
        *BAD_ENDPOINTS,
    )
    peer.check()


@cases(mode=MODES)
def test_commands_need_their_peer(lab, mode):
    peer = lab.peer(dev=lab.device(mode))
    for command, base in (
        ("get_peer", {}),
        ("del_peer", {}),
        ("swap_keys", {}),
        ("send_exit", {}),
        ("del_key", {"key_slot": "primary"}),
        ("packet", {"packet": wire.control()}),
    ):
        peer.dev.refuses(
            command,
            base,
            (EINVAL, "peer_id", {}),
            (
                EHOSTUNREACH if command == "packet" else ENOENT,
                "peer_id",
                {"peer_id": 99},
            ),
            (ERANGE, "peer_id", {"peer_id": 1 << 24 | peer.id}),
            (EINVAL, "99", {"peer_id": peer.id, 99: b""}),
        )
    for command in ("get_peer", "del_peer"):
        peer.dev.refuses(
            command, {"peer_id": peer.id}, (EINVAL, "cookie", {"cookie": 1})
        )


@cases(transport=PROTOCOLS, mode=MODES)
def test_del(lab, transport, mode):
    peer, notifications = (
        lab.peer(transport, dev=lab.device(mode)),
        lab.host.notifications(),
    )
    peer.do("del_peer", reason="expired")
    eq(peer.dev.peers(), [])
    notification = notifications.expect("del_peer")
    has(notification, reason="userspace", peer_id=peer.id, cookie=peer.cookie)
    has(notification, ifindex=peer.dev.index, netnsid=None)
    peer.dev.app_send(b"too late", peer.vpn[4])
    peer.dev.wait_drops(tx_no_peer=1)
    lab.unregistered_peer(peer.dev, transport, peer.id).add(ipv4=peer.vpn[4])


@cases(transport=TRANSPORTS)
def test_closing_socket_deletes_its_peers(lab, transport):
    dev, notifications = lab.device(), lab.host.notifications()
    doomed = [lab.peer(transport, dev=dev) for _ in range(3)]
    other = lab.peer("udp6" if transport == "udp4" else "udp4", dev=dev)
    doomed[0].kernel_sock.dup().close()
    doomed[0].check()
    for peer in doomed:
        peer.kernel_sock.close()
    notified = [notifications.expect("del_peer") for _ in doomed]
    eq(
        {n["peer_id"]: n["reason"] for n in notified},
        {p.id: "transport_disconnect" for p in doomed},
    )
    wait_eq(dev.peer_ids, [other.id])
    other.check()


def test_udp_socket_outlives_its_peers(lab):
    first = lab.peer()
    for _ in range(3):
        first.do("del_peer")
        first.put(wire.control())
        eq(first.kernel_sock.recv(100), wire.control())
        first.add()
        first.install(wire.Key())
        first.check()
    first.dev.delete()
    second = lab.unregistered_peer(lab.device(), server=first.kernel_sock)
    second.add()
    second.install(wire.Key())
    second.check()


def test_dual_stack_socket(lab):
    dev = lab.device()
    six = lab.peer("udp6", dev=dev)
    four = lab.unregistered_peer(dev, "udp4", server=six.kernel_sock)
    host, port = four.endpoint
    four.add(sockaddr_remote=(f"::ffff:{host}", port), local_ip=f"::ffff:{HOST[4]}")
    has(four.info(), sockaddr_remote=four.endpoint, local_ip=HOST[4])
    four.install(wire.Key())
    for peer in (four, six):
        peer.check(size=1000)
    eq(dev.event("floats"), 0)
