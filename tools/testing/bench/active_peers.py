#!/usr/bin/python3 -B
# SPDX-License-Identifier: MIT
"""Usage: active_peers.py PEERS SECONDS

Forwards full-sized packets from pktgen to each of many peers in turn, so that no
two in a row belong to one peer. Prints the packets a second that the other end
forwards, and when the measurement ended.

Both ends are MP devices, set up through the netlink family "ovpn", which this
module and mainline's both have.
"""

import contextlib
import socket
import subprocess
import sys
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "selftests/net/ovpn"))

from lib import device, inet, spec
from lib.dialects import Mainline, Message, u32
from lib.netns import Netns
from lib.wire import Key

FRAME_LEN = 1400
PORT = 9
MAC = "02:00:00:00:00:02"


def vpn_address(end: int, peer: int) -> str:
    return f"10.{end}.{1 + (peer >> 8)}.{peer & 0xFF}"


class End:
    """Forwards between its tunnel and a dummy device."""

    def __init__(self, number: int) -> None:
        self.number, self.other = number, 3 - number
        self.ns = Netns()
        mode = device.mode_attr(spec.ENUMS["mode"].index("mp"))
        self.index = self.ns.add_link("tunnel", Mainline.kind, mode)
        self.family = Mainline.open(self.ns)
        self.ns.sysctl("ipv4/ip_forward", 1)

    def bring_up(self) -> None:
        commands = f"""
            address add 192.0.2.{self.number}/24 dev wan
            link set tunnel up mtu 1420
            route add 10.{self.other}.0.0/16 dev tunnel
            link add lan up address {MAC} type dummy
            route add 10.{self.number}.0.0/16 dev lan
        """
        self.ns.steer("wan", None)
        self.ns.run("ip", "-batch", "-", stdin=commands)

    def add_peer(
        self, peer: int, sock: socket.socket, remote: socket.socket, key: Key
    ) -> None:
        members = {1: u32(peer), 6: u32(sock.fileno())}
        members |= {8: inet.packed(vpn_address(self.other, peer))}
        members |= Mainline.remote(*remote.getsockname())
        self.family.ask(self.index, Message(1, Mainline.PEER, members))
        self.family.ask(self.index, self.family.new_key(peer, key))

    def forwarded(self) -> int:
        with self.ns.entered():
            rows = Path("/proc/thread-self/net/dev").read_text().splitlines()
        return next(int(row.split()[10]) for row in rows if "lan:" in row)


def start_pktgen(ns: Netns, peers: int) -> subprocess.Popen[bytes]:
    settings = ["xmit_mode netif_receive", "count 0", f"pkt_size {FRAME_LEN}"]
    settings += [f"dst_mac {MAC}", f"udp_dst_min {PORT}", f"udp_dst_max {PORT}"]
    for field, end in ("src", 1), ("dst", 2):
        settings += [f"{field}_min {vpn_address(end, 0)}"]
        settings += [f"{field}_max {vpn_address(end, peers - 1)}"]
    folder = Path("/proc/thread-self/net/pktgen")
    with ns.entered():
        (folder / "kpktgend_0").write_text("add_device lan\n")
        for setting in settings:
            (folder / "lan").write_text(f"{setting}\n")
        return subprocess.Popen(["sh", "-c", f"echo start >{folder}/pgctrl"])


def main() -> None:
    peers, seconds = int(sys.argv[1]), float(sys.argv[2])
    subprocess.run(["modprobe", "-a", "pktgen", "dummy"], check=True)
    near, far = End(1), End(2)
    with contextlib.closing(near.ns), contextlib.closing(far.ns):
        near.ns.add_veth("wan", far.ns)
        near.bring_up()
        far.bring_up()
        server = near.ns.udp("192.0.2.1")
        for peer in range(peers):
            client, key = far.ns.udp("192.0.2.2"), Key()
            near.add_peer(peer, server, client, key)
            far.add_peer(peer, client, server, key.other_end())

        with start_pktgen(near.ns, peers) as pktgen:
            time.sleep(seconds)
            start, before = time.time(), far.forwarded()
            time.sleep(seconds)
            end, after = time.time(), far.forwarded()
            pktgen.terminate()
        for end_of_tunnel in near, far:
            end_of_tunnel.ns.del_link(end_of_tunnel.index)
    if after == before:
        sys.exit("no packet came through")
    print((after - before) / (end - start), end)


if __name__ == "__main__":
    main()
