# SPDX-License-Identifier: MIT
"""The ways from client to server that are compared. To add one, see ROWS."""

import os
import re
from pathlib import Path

from network import LINK, Host, Network, require, run, wait_for

CIPHER = "AES-256-GCM"
TUNNEL_MTU = 1420


class Row:
    title: str
    # Where the server is reached, through what, and that device's link kind
    address: str
    device: str
    kind: str
    # The kernels that it runs on, if not all
    kernels: tuple[str, ...] = ()
    # What the host must prepare: a command that prints the path of a module
    module_source: str | None = None
    our_module = False
    # A regular expression for what a peer's module is known to log
    kernel_noise: str | None = None

    def connect(self, net: Network) -> None:
        raise NotImplementedError

    def check(self, host: Host) -> None:
        """After the traffic: fail unless it went the way that the title says."""
        kind = host.link(self.device)["linkinfo"]["info_kind"]
        require(kind == self.kind, f"{host.name} used {kind}, not {self.kind}")


class Direct(Row):
    title = "Direct link"
    address = "192.0.2.1"
    device = LINK
    kind = "veth"

    def connect(self, net: Network) -> None:
        pass


class Gre(Row):
    title = "GRE"
    address = "10.8.0.1"
    device = "tunnel"
    kind = "gre"

    def connect(self, net: Network) -> None:
        ends = [(net.server, net.client), (net.client, net.server)]
        for number, (host, other) in enumerate(ends, 1):
            host.ip(
                f"link add name {self.device} up mtu {TUNNEL_MTU} type gre "
                f"local {host.address} remote {other.address}"
            )
            host.ip(f"address add 10.8.0.{number}/24 dev {self.device}")


class OpenVpn(Row):
    """A server and a client. The rows below give both the same options."""

    title = "OpenVPN 2.6 without DCO"
    address = "10.8.0.1"
    device = "tunnel"
    kind = "tun"
    program = ["openvpn", "--disable-dco"]

    def start(self, host: Host, name: str, options: str) -> None:
        pki = Path(os.environ["OVPN_BUILD"], "pki")
        options += (
            f" --dev {self.device} --dev-type tun --proto udp --data-ciphers {CIPHER}"
            f" --tun-mtu {TUNNEL_MTU} --mssfix 0 --hand-window 3600 --verb 3"
        )
        host.start(
            *self.program,
            *options.split(),
            *("--ca", pki / "ca.crt"),
            *("--cert", pki / f"{name}.crt"),
            *("--key", pki / f"{name}.key"),
        )

    def connect(self, net: Network) -> None:
        server, client = net
        self.start(
            server,
            "server",
            "--server 10.8.0.0 255.255.255.0 --topology subnet --dh none",
        )
        server.wait_for_port(1194)
        self.start(
            client,
            "client1",
            f"--client --nobind --remote {server.address} --remote-cert-tls server",
        )
        wait_for("the tunnel", lambda: client.ip("route show 10.8.0.0/24"))
        client.run("ping", "-c1", "-w60", self.address)

    def check(self, host: Host) -> None:
        super().check(host)
        mtu = host.link(self.device)["mtu"]
        require(mtu == TUNNEL_MTU, f"{host.name} had an MTU of {mtu}")


class OvpnDco(OpenVpn):
    title = "OpenVPN 2.6 on openvpn-dco-dkms"
    kind = "ovpn-dco"
    kernels = ("6.1",)
    module_source = "scripts/openvpn-dco.sh"
    kernel_noise = "ovpn_udp_encap_recv: cannot handle|callbacks suppressed"
    program = ["openvpn"]

    def connect(self, net: Network) -> None:
        run("modprobe", "-a", "udp_tunnel", "ip6_udp_tunnel")
        run("insmod", os.environ["PEER_MODULE"])
        super().connect(net)

    def check(self, host: Host) -> None:
        super().check(host)
        # Ours has the same link kind.
        require(not Path("/sys/module/ovpn").exists(), "our module was loaded")


class Ours(OpenVpn):
    title = "openvpnd on ovpn"
    kind = "ovpn-dco"
    our_module = True
    program = ["openvpnd", "--dco"]

    def check(self, host: Host) -> None:
        super().check(host)
        listing = host.run("ethtool", "-S", self.device)
        counters = {name: int(n) for name, n in re.findall(r"(\w+): (\d+)", listing)}
        way = "rx" if host.name == "server" else "tx"
        ring, total = counters[f"{way}_ring_packets"], counters[f"vpn_{way}_packets"]
        require(ring > 0.9 * total, f"only {ring} of {total} packets used the rings")


ROWS: dict[str, Row] = {
    "direct": Direct(),
    "gre": Gre(),
    "openvpn": OpenVpn(),
    "ovpn-dco": OvpnDco(),
    "ovpn": Ours(),
}
