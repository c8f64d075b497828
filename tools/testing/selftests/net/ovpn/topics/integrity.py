# SPDX-License-Identifier: GPL-2.0
"""Every byte arrives, in order, whichever CPU or link it takes."""

import os
import tempfile
from pathlib import Path
from typing import NamedTuple

from lib import traffic
from lib.check import eq, has, wait_eq, wait_for
from lib.ktap import cases, only_if
from lib.lab import PREFIX, PROTOCOLS, VERSIONS
from lib.netlink import readable
from lib.netns import Netns, libc
from lib.wire import ALGORITHMS, Key

from topics.batching import ETHTOOL_STXCSUM

GATEWAY = {4: "198.51.100.1", 6: "2001:db8:1::1"}
BEHIND = {4: "198.51.100.2", 6: "2001:db8:1::2"}
LAN = {4: "198.51.100.0/24", 6: "2001:db8:1::/64"}
EVERYWHERE = {4: "0.0.0.0/0", 6: "::/0"}
ETHTOOL_SRXCSUM = 0x15
CPUS = sorted(os.sched_getaffinity(0))
HAS_KPROBES = Path("/sys/bus/event_source/devices/kprobe").exists()
MNT_DETACH = 2


class LanHost(NamedTuple):
    ns: Netns
    vpn: dict[int, str]


def check_checksums(*namespaces):
    """Check the error counters, since retransmission would hide a damaged segment."""
    for ns in namespaces:
        has(ns.snmp(), TcpInCsumErrors=0, IpInHdrErrors=0, Ip6InHdrErrors=0)


def lan_host_behind(lab, near, far):
    """A machine on a link that computes and verifies every checksum."""
    ns = lab.namespace()
    gateway, lan = near.ns.add_veth("lan", ns)
    for each in (near.ns, ns):
        each.ethtool("lan", ETHTOOL_STXCSUM, 0)
        each.ethtool("lan", ETHTOOL_SRXCSUM, 0)
    near.ns.sysctl("ipv4/ip_forward", 1)
    near.ns.sysctl("ipv6/conf/all/forwarding", 1)
    for version in VERSIONS:
        near.ns.address(gateway, GATEWAY[version] + PREFIX[version])
        ns.address(lan, BEHIND[version] + PREFIX[version])
        ns.route(EVERYWHERE[version], lan, GATEWAY[version])
        far.ns.route(LAN[version], far.index)
    return LanHost(ns, BEHIND)


@cases(transport=PROTOCOLS)
def test_bulk_tcp(lab, transport):
    near, far, *_ = lab.tunnel(transport)
    for version in VERSIONS:
        traffic.transfer(near, far, version)
    check_checksums(near.ns, far.ns)
    for dev in (near, far):
        eq(set(dev.drops()) - {"rx_queue_full", "tx_queue_full"}, set())


@cases(transport=PROTOCOLS, cipher=ALGORITHMS)
def test_bulk_tcp_forwarded_without_offloads(lab, transport, cipher):
    near, far, *_ = lab.tunnel(transport, Key(cipher))
    lan_host = lan_host_behind(lab, near, far)
    for version in VERSIONS:
        traffic.transfer(far, lan_host, version, traffic.BULK // 2)
    check_checksums(lan_host.ns, near.ns, far.ns)


def send_numbered_bursts(near, far):
    """Send from one CPU, whose own worker cannot run until all bursts are queued."""
    datagrams = [number.to_bytes(4) * 250 for number in range(8 * 60)]
    sink, arrived = far.app, []

    def dropped_for_waiting():
        """A slow machine keeps them waiting for longer than CoDel allows."""
        sending, receiving = near.drops(), far.drops()
        return sending.get("tx_queue_full", 0) + receiving.get("rx_queue_full", 0)

    def accounted_for():
        while readable(sink):
            arrived.append(sink.recv(1 << 16))
        return len(arrived) + dropped_for_waiting() - before

    before = dropped_for_waiting()
    os.sched_setaffinity(0, CPUS[:1])
    os.sched_setscheduler(0, os.SCHED_FIFO, os.sched_param(1))
    try:
        for first in range(0, len(datagrams), 60):
            near.app_send(b"".join(datagrams[first : first + 60]), far.vpn[4], 1000)
    finally:
        os.sched_setscheduler(0, os.SCHED_OTHER, os.sched_param(0))
        os.sched_setaffinity(0, CPUS)
    wait_eq(accounted_for, len(datagrams))
    eq(arrived, sorted(set(arrived) & set(datagrams)))
    assert len(arrived) > len(datagrams) / 4, len(arrived)


@cases(transport=PROTOCOLS)
def test_bursts_keep_their_order(lab, transport):
    near, far, *_ = lab.tunnel(transport)
    for _ in range(3):
        send_numbered_bursts(near, far)


def watch_cpus(lab, function):
    """Return a probe of how many CPUs have since called a kernel function."""
    tracefs = Path(lab.enter_context(tempfile.TemporaryDirectory()))
    libc("mount", b"none", bytes(tracefs), b"tracefs", 0, 0)
    lab.callback(libc, "umount2", bytes(tracefs), MNT_DETACH)
    probes = os.open(tracefs / "kprobe_events", os.O_WRONLY | os.O_APPEND)
    lab.callback(os.close, probes)
    os.write(probes, f"p:ovpn_test/{function} {function}".encode())
    lab.callback(os.write, probes, f"-:ovpn_test/{function}".encode())
    switch = tracefs / "events/ovpn_test" / function / "enable"
    (tracefs / "trace").write_text("")
    switch.write_text("1")
    lab.callback(switch.write_text, "0")
    stats = [tracefs / f"per_cpu/cpu{cpu}/stats" for cpu in CPUS]
    return lambda: sum(not s.read_text().startswith("entries: 0\n") for s in stats)


@only_if(HAS_KPROBES and len(CPUS) > 1)
@cases(way=("encrypt", "decrypt"))
def test_one_peer_uses_two_cpus(lab, way):
    near, far, *_ = lab.tunnel("udp4")
    busy_cpus = watch_cpus(lab, f"crypto_aead_{way}")
    eq(busy_cpus(), 0)
    wait_for(lambda: send_numbered_bursts(near, far) or busy_cpus() > 1)
