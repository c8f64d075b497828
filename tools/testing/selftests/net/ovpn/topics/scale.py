# SPDX-License-Identifier: GPL-2.0
"""Many peers on one device."""

import contextlib
import socket
from errno import ENOBUFS, ENOSPC

from lib import netlink, spec
from lib.check import SLOW, eq, has, scaled, wait_eq
from lib.family import GENL_HDRLEN, refused
from lib.ktap import long, only_if

MAX_PEERS = spec.CONSTS["max-peers"]
FIRST_ID = 100


def filler(sock, peer_id):
    """A peer that nothing is sent to."""
    low = f"{peer_id >> 16}.{peer_id >> 8 & 0xFF}.{peer_id & 0xFF}"
    return {
        "peer_id": peer_id,
        "socket": sock.fileno(),
        "sockaddr_remote": spec.sockaddr("192.0.2.3", 1 + peer_id % 60000),
        "ipv4": socket.inet_aton(f"11.{low}"),
    }


def populate(dev, sock, count):
    ids = range(FIRST_ID, FIRST_ID + count)
    for peer_id in ids:
        dev.do("new_peer", **filler(sock, peer_id))
    return ids


def dumped_ids(dev):
    """Decodes only the ids, and reads the dump only as they are taken."""
    nest, peer_id = spec.SETS["ovpn"]["get_peer"], spec.SETS["get-peer"]["peer_id"]
    dump = dev.ns.family().undecoded(
        "get_peer", {"ifindex": dev.index}, netlink.NLM_F_DUMP
    )
    for reply in dump:
        attrs = netlink.walk(netlink.table(reply[GENL_HDRLEN:])[nest["value"]])
        yield next(
            netlink.number(raw) for kind, raw in attrs if kind == peer_id["value"]
        )


def check_dump_under_churn(dev, sock, ids, period):
    """Peers go from behind the dump and ahead of it, and new ones come."""
    seen, come = [], set()
    gone: set[int] = set()
    for count, peer_id in enumerate(dumped_ids(dev)):
        seen.append(peer_id)
        if count % period == 0 and count < len(ids) // 2:
            for doomed in {max(peer_id, ids.start), ids[-1 - count]} - gone:
                dev.do("del_peer", peer_id=doomed)
                gone.add(doomed)
            come.add(ids.stop + count)
            dev.do("new_peer", **filler(sock, ids.stop + count))
    eq(len(seen), len(set(seen)))
    eq(set(ids) - gone - set(seen), set())
    return (set(ids) | come) - gone


def test_dump_under_churn(lab):
    peer = lab.peer()
    ids = populate(peer.dev, peer.kernel_sock, scaled(1000, 300))
    left = check_dump_under_churn(peer.dev, peer.kernel_sock, ids, 20)
    eq(set(dumped_ids(peer.dev)) - {peer.id}, left)


def test_device_goes_during_a_dump(lab):
    dev = lab.device()
    populate(dev, lab.host.udp("0.0.0.0"), 300)
    dump = dumped_ids(dev)
    next(dump)
    dev.delete()
    with contextlib.suppress(netlink.NetlinkError):
        assert len(list(dump)) < 299
    assert lab.far
    lab.check_host_is_freed()


@long
@only_if(not SLOW)
def test_65536_peers(lab):
    first = lab.peer()
    dev, sock = first.dev, first.kernel_sock
    ids = populate(dev, sock, MAX_PEERS - 2)
    last = lab.peer("tcp6", dev=dev)
    has(dev.info(), peers=MAX_PEERS)
    with refused(ENOSPC):
        dev.do("new_peer", **filler(sock, ids.stop))
    for peer in (first, last):
        peer.check(size=1000)
    left = check_dump_under_churn(dev, sock, ids, 200)
    assert len(left) > MAX_PEERS - 1000
    sock.close()
    wait_eq(lambda: dev.info()["peers"], 1)
    last.check()


def expire_unread(lab, count):
    """A daemon that was stopped learns that it missed notifications, and can resync."""
    survivor, notifications = lab.peer(), lab.host.notifications()
    dev = survivor.dev
    notifications.sock.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
    for peer_id in populate(dev, survivor.kernel_sock, count):
        dev.do("set_peer", peer_id=peer_id, keepalive_timeout=1)
    wait_eq(lambda: dev.info()["peers"], 1)
    eq(notifications.sock.getsockopt(socket.SOL_SOCKET, socket.SO_ERROR), ENOBUFS)
    eq(dev.peer_ids(), [survivor.id])
    survivor.check()


def test_notices_overflow(lab):
    expire_unread(lab, 100)


@long
def test_notices_overflow_with_2000_peers(lab):
    expire_unread(lab, 2000)
