# SPDX-License-Identifier: GPL-2.0
"""Network namespaces, set up over rtnetlink from this one process.

Starting a program takes seconds in an emulated debug kernel, so ip(8) is not
used. A namespace has no name: it lasts while its descriptor or a socket does.
"""

import array
import contextlib
import ctypes
import fcntl
import functools
import ipaddress
import os
import socket
import struct
import subprocess
from collections.abc import Iterator
from pathlib import Path
from socket import socket as Socket

from . import inet, netlink
from .check import WAIT_TIMEOUT, wait_for
from .family import Family
from .netlink import NLM_F_CREATE, NLM_F_EXCL, NLM_F_REPLACE, attr, nest, string, u32

CLONE_NEWUSER, CLONE_NEWNET = 0x10000000, 0x40000000
SYS_FSOPEN, SYS_FSCONFIG, SYS_FSMOUNT, FSCONFIG_CMD_CREATE = 430, 431, 432, 6
RTM_NEWLINK, RTM_DELLINK, RTM_GETLINK, RTM_NEWADDR, RTM_DELADDR = 16, 17, 18, 20, 21
RTM_NEWROUTE, RTM_DELROUTE, RTM_GETROUTE, RTM_NEWRULE, RTM_NEWNSID = 24, 25, 26, 32, 88
IFLA_ADDRESS, IFLA_IFNAME, IFLA_MTU, IFLA_MASTER = 1, 3, 4, 10
IFLA_LINKINFO, IFLA_STATS64, IFLA_NET_NS_FD = 18, 23, 28
IFLA_INFO_KIND, IFLA_INFO_DATA = 1, 2
IFF_UP, IFF_POINTOPOINT, IFF_NOARP, IFF_LOWER_UP = 0x1, 0x10, 0x80, 0x10000
IFA_LOCAL, IFA_F_NODAD = 2, 2
RTA_DST, RTA_OIF, RTA_GATEWAY, RTA_PRIORITY, RTA_VIA = 1, 4, 5, 6, 18
FRA_DST, FRA_SRC, FRA_FWMARK = 1, 2, 10
RT_TABLE_MAIN, RTPROT_STATIC, RTN_UNICAST, FR_ACT_TO_TBL = 254, 4, 1, 1
RT_SCOPE_LINK, RTN_LOCAL = 253, 2
VETH_INFO_PEER, IFLA_VRF_TABLE, NETNSA_NSID, NETNSA_FD = 1, 1, 1, 3
SIOCETHTOOL, ETHTOOL_GSTRINGS, ETHTOOL_GSTATS, ETH_SS_STATS = 0x8946, 0x1B, 0x1D, 1
ETH_P_ALL, SOL_PACKET, PACKET_IGNORE_OUTGOING = 3, 263, 23

IFINFO = struct.Struct("BxHiII")
RTMSG = struct.Struct("8BI")
FAMILY = {4: socket.AF_INET, 6: socket.AF_INET6}

# Without these, IPv6 would send packets of its own into the tunnels.
QUIET = {
    "ipv6/conf/default/addr_gen_mode": 1,
    "ipv6/conf/default/router_solicitations": 0,
    "ipv4/conf/all/rp_filter": 0,
    "ipv4/conf/default/rp_filter": 0,
    "ipv4/ip_forward": 0,
}

_libc = ctypes.CDLL(None, use_errno=True)


def libc(function: str, *args: int | bytes | None) -> int:
    result: int = getattr(_libc, function)(*args)
    if result < 0:
        code = ctypes.get_errno()
        raise OSError(code, f"{function}: {os.strerror(code)}")
    return result


def abort(sock: Socket) -> None:
    """Close at once; a TCP connection is reset."""
    if sock.fileno() >= 0:
        sock.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        sock.close()


def _open_current() -> int:
    return os.open("/proc/thread-self/ns/net", os.O_RDONLY)


@contextlib.contextmanager
def _restoring_netns() -> Iterator[None]:
    home = _open_current()
    try:
        yield
    finally:
        libc("setns", home, CLONE_NEWNET)
        os.close(home)


def _ifinfo(index: int = 0, flags: int = 0, change: int = 0) -> bytes:
    return IFINFO.pack(0, 0, index, flags, change)


class Netns:
    def __init__(self) -> None:
        with _restoring_netns():
            libc("unshare", CLONE_NEWNET)
            self.fd = _open_current()
            self.rtnl = netlink.Netlink(socket.NETLINK_ROUTE)
        self.sockets = [self.rtnl.sock]
        for name, value in QUIET.items():
            self.sysctl(name, value)
        self.set_up(1)

    def close(self) -> None:
        for sock in self.sockets:
            abort(sock)
        if self.fd >= 0:
            os.close(self.fd)
            self.fd = -1

    @contextlib.contextmanager
    def entered(self) -> Iterator[None]:
        with _restoring_netns():
            libc("setns", self.fd, CLONE_NEWNET)
            yield

    def own(self, sock: Socket) -> Socket:
        sock.settimeout(WAIT_TIMEOUT)
        self.sockets.append(sock)
        return sock

    def socket(self, family: int, kind: int, protocol: int = 0) -> Socket:
        with self.entered():
            return self.own(Socket(family, kind, protocol))

    def udp(self, host: str, port: int = 0) -> Socket:
        sock = self.socket(FAMILY[6 if ":" in host else 4], socket.SOCK_DGRAM)
        netlink.enlarge_buffers(sock)
        sock.bind((host, port))
        return sock

    @functools.cached_property
    def app(self) -> Socket:
        """The UDP socket that mock peers talk to through a tunnel."""
        return self.udp("::", inet.PORT)

    def tcp(self, version: int) -> Socket:
        return self.socket(FAMILY[version], socket.SOCK_STREAM)

    def tap(self, name: str, outgoing: bool = False) -> Socket:
        """A capture of the IP packets that a device receives, or sends too."""
        sock = self.socket(socket.AF_PACKET, socket.SOCK_DGRAM)
        netlink.enlarge_buffers(sock)
        sock.setsockopt(SOL_PACKET, PACKET_IGNORE_OUTGOING, not outgoing)
        sock.bind((name, ETH_P_ALL))
        return sock

    def family(self) -> Family:
        with self.entered():
            family = Family()
        self.own(family.sock)
        return family

    def notifications(self) -> Family:
        family = self.family()
        family.subscribe()
        return family

    def run(self, *command: str, stdin: str = "") -> str:
        with self.entered():
            done = subprocess.run(
                command, input=stdin, text=True, capture_output=True, check=False
            )
        assert not done.returncode, f"{command}: {done.stderr}"
        return done.stdout

    def sysctl(self, name: str, value: int) -> None:
        with self.entered():
            Path("/proc/sys/net", name).write_bytes(b"%d" % value)

    def snmp(self) -> dict[str, int]:
        """The IP stack's counters, by their names in nstat(8)."""
        with self.entered():
            rows = Path("/proc/thread-self/net/snmp").read_text().splitlines()
            rows6 = Path("/proc/thread-self/net/snmp6").read_text().splitlines()
        counters = {name: int(value) for name, value in map(str.split, rows6)}
        for header, row in zip(rows[::2], rows[1::2]):
            group, *names = header.split()
            for name, value in zip(names, row.split()[1:]):
                counters[group[:-1] + name] = int(value)
        return counters

    def link(self, name: str) -> tuple[bytes, dict[int, bytes]]:
        """A device's struct ifinfomsg and attributes."""
        (reply,) = self.rtnl.request(RTM_GETLINK, _ifinfo() + string(IFLA_IFNAME, name))
        return reply[: IFINFO.size], netlink.table(reply[IFINFO.size :])

    def index(self, name: str) -> int:
        return int(IFINFO.unpack(self.link(name)[0])[2])

    def has_link(self, name: str) -> bool:
        with self.entered():
            return name in dict(socket.if_nameindex()).values()

    def add_link(
        self, name: str, kind: str, data: bytes = b"", extra: bytes = b""
    ) -> int:
        info = string(IFLA_INFO_KIND, kind) + (data and nest(IFLA_INFO_DATA, data))
        body = _ifinfo() + string(IFLA_IFNAME, name) + nest(IFLA_LINKINFO, info)
        self.rtnl.request(RTM_NEWLINK, body + extra, NLM_F_CREATE | NLM_F_EXCL)
        return self.index(name)

    def set_link(self, index: int, attrs: bytes) -> None:
        self.rtnl.request(RTM_NEWLINK, _ifinfo(index) + attrs)

    def set_up(self, index: int, up: bool = True) -> None:
        self.rtnl.request(RTM_NEWLINK, _ifinfo(index, IFF_UP * up, IFF_UP))

    def set_mtu(self, index: int, mtu: int) -> None:
        self.set_link(index, u32(IFLA_MTU, mtu))

    def del_link(self, index: int) -> None:
        self.rtnl.request(RTM_DELLINK, _ifinfo(index))

    def add_veth(self, name: str, other: "Netns") -> tuple[int, int]:
        """Join two namespaces. One MAC address and NOARP spare us neighbours."""
        mac = attr(IFLA_ADDRESS, bytes.fromhex("020000000001"))
        peer = _ifinfo() + string(IFLA_IFNAME, name) + u32(IFLA_NET_NS_FD, other.fd)
        here = self.add_link(name, "veth", attr(VETH_INFO_PEER, peer + mac), mac)
        there = other.index(name)
        flags = IFF_UP | IFF_NOARP
        self.rtnl.request(RTM_NEWLINK, _ifinfo(here, flags, flags))
        other.rtnl.request(RTM_NEWLINK, _ifinfo(there, flags, flags))
        # Asking makes the kernel act on the new carrier now, not within a second.
        self.link(name)
        other.link(name)
        # veth receives on the sender's CPU, so it reorders a sender that moves.
        # A container cannot have sysfs, and must do without.
        with contextlib.suppress(PermissionError):
            self.steer(name, min(os.sched_getaffinity(0)))
            other.steer(name, max(os.sched_getaffinity(0)))
        return here, there

    def steer(self, name: str, cpu: int | None) -> None:
        """Receive a device's packets on one CPU, or with None on the sender's."""
        mask = "0" if cpu is None else f"{1 << cpu % 32:x}" + ",00000000" * (cpu // 32)
        with contextlib.ExitStack() as stack, self.entered():
            context = libc("syscall", SYS_FSOPEN, b"sysfs", 0)
            stack.callback(os.close, context)
            libc("syscall", SYS_FSCONFIG, context, FSCONFIG_CMD_CREATE, None, None, 0)
            sysfs = libc("syscall", SYS_FSMOUNT, context, 0, 0)
            stack.callback(os.close, sysfs)
            queue = Path(f"/proc/self/fd/{sysfs}/class/net/{name}/queues/rx-0")
            (queue / "rps_cpus").write_bytes(mask.encode())

    def add_vrf(self, name: str, table: int, member: int) -> None:
        index = self.add_link(name, "vrf", u32(IFLA_VRF_TABLE, table))
        self.set_up(index)
        self.set_link(member, u32(IFLA_MASTER, index))

    def address(self, index: int, cidr: str, delete: bool = False) -> None:
        address = ipaddress.ip_interface(cidr)
        family, length = FAMILY[address.version], address.network.prefixlen
        body = struct.pack("4Bi", family, length, IFA_F_NODAD, 0, index)
        body += attr(IFA_LOCAL, address.packed)
        if delete:
            self.rtnl.request(RTM_DELADDR, body)
        else:
            self.rtnl.request(RTM_NEWADDR, body, NLM_F_CREATE | NLM_F_REPLACE)
            # Even without DAD, IPv6 leaves the local route to a worker.
            wait_for(
                lambda: (
                    family == socket.AF_INET or self._is_local(index, address.packed)
                )
            )

    def _is_local(self, index: int, ipv6: bytes) -> bool:
        body = RTMSG.pack(socket.AF_INET6, 128, *[0] * 7)
        body += attr(RTA_DST, ipv6) + u32(RTA_OIF, index)
        (route,) = self.rtnl.request(RTM_GETROUTE, body)
        return bool(RTMSG.unpack_from(route)[7] == RTN_LOCAL)

    def route(
        self,
        cidr: str,
        index: int,
        via: str = "",
        table: int = RT_TABLE_MAIN,
        metric: int = 1,
        delete: bool = False,
    ) -> None:
        """Add or replace a route, or delete it."""
        to = ipaddress.ip_network(cidr)
        scope = 0 if via else RT_SCOPE_LINK
        kind = (table, RTPROT_STATIC, scope, RTN_UNICAST, 0)
        body = RTMSG.pack(FAMILY[to.version], to.prefixlen, 0, 0, *kind)
        body += attr(RTA_DST, to.network_address.packed)
        body += u32(RTA_OIF, index) + u32(RTA_PRIORITY, metric)
        if via:
            hop = ipaddress.ip_address(via)
            if hop.version == to.version:
                body += attr(RTA_GATEWAY, hop.packed)
            else:
                body += attr(
                    RTA_VIA, struct.pack("H", FAMILY[hop.version]) + hop.packed
                )
        if delete:
            self.rtnl.request(RTM_DELROUTE, body)
        else:
            self.rtnl.request(RTM_NEWROUTE, body, NLM_F_CREATE | NLM_F_REPLACE)

    def rule(
        self, version: int, table: int, src: str = "", dst: str = "", mark: int = 0
    ) -> None:
        """Send packets from or to one address, or with a mark, to a table."""
        attrs = u32(FRA_FWMARK, mark) if mark else b""
        lengths = []
        for kind, host in ((FRA_DST, dst), (FRA_SRC, src)):
            packed = ipaddress.ip_address(host).packed if host else b""
            attrs += packed and attr(kind, packed)
            lengths.append(8 * len(packed))
        body = RTMSG.pack(FAMILY[version], *lengths, 0, table, 0, 0, FR_ACT_TO_TBL, 0)
        self.rtnl.request(RTM_NEWRULE, body + attrs, NLM_F_CREATE)

    def name_namespace(self, other: "Netns", nsid: int) -> None:
        body = bytes(4) + u32(NETNSA_NSID, nsid) + u32(NETNSA_FD, other.fd)
        self.rtnl.request(RTM_NEWNSID, body)

    def ethtool(self, name: str, *words: int) -> bytes:
        """Make an ethtool ioctl whose structure starts with these u32 words."""
        data = array.array("B", array.array("I", words).tobytes().ljust(1 << 14, b"\0"))
        request = struct.pack("16sP16x", name.encode(), data.buffer_info()[0])
        with self.socket(socket.AF_INET, socket.SOCK_DGRAM) as sock:
            fcntl.ioctl(sock, SIOCETHTOOL, request)
        return data.tobytes()

    def ethtool_stats(self, name: str) -> dict[str, int]:
        labels = self.ethtool(name, ETHTOOL_GSTRINGS, ETH_SS_STATS)
        count = netlink.number(labels[8:12])
        names = struct.unpack_from("32s" * count, labels, 12)
        values = struct.unpack_from(f"{count}Q", self.ethtool(name, ETHTOOL_GSTATS), 8)
        return {n.rstrip(b"\0").decode(): v for n, v in zip(names, values)}
