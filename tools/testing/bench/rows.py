# SPDX-License-Identifier: MIT
"""The ways from client to server that are compared. To add one, see ROWS."""

import contextlib
import dataclasses
import re
from collections.abc import Iterator
from pathlib import Path

from network import BenchError, Host, Network, require

TUNNEL_MTU = 1420
# Chosen to stay clear of a VPN that a real host already runs
DEVICE = "ovpn-bench"
SUBNET = "198.19.0"
PORT = 21194
SERVER_LAN, CLIENT_LAN = "198.19.201", "198.19.202"


@dataclasses.dataclass(frozen=True)
class Settings:
    """What a case asks of the tunnel."""

    cipher: str = "AES-256-GCM"
    transport: str = "udp"
    # The server routes CLIENT_LAN to the client, and the client SERVER_LAN back.
    lans: bool = False


@dataclasses.dataclass
class Bench:
    """What rows and workloads work with."""

    net: Network
    logs: Path
    pki: Path
    # Where a program is, if not in PATH
    programs: dict[str, str]
    seconds: float
    # When the last figure was taken: by the monotonic clock, or in the native
    # kernel by the wall clock, which it shares with the host
    window: tuple[float, float] = (0, 0)


def our_counters(host: Host) -> dict[str, int]:
    """Empty unless the device is our module's, which shares its link kinds."""
    try:
        listing = host.run(f"ethtool -S {DEVICE}")
    except BenchError:
        return {}
    counters = {name: int(n) for name, n in re.findall(r"(\w+): (\d+)", listing)}
    return counters if "rx_ring_packets" in counters else {}


class Row:
    title: str
    # The tunnel device's link kind
    kind: str
    # The kernels that it runs on, if not all
    kernels: tuple[str, ...] = ()
    # The driver that a VM must have loaded
    driver: str | None = None
    takes_settings = False

    def address(self, net: Network) -> str:
        return f"{SUBNET}.1"

    def connect(
        self, bench: Bench, settings: Settings, stack: contextlib.ExitStack
    ) -> None:
        raise NotImplementedError

    def check(self, net: Network) -> None:
        """Fail unless traffic goes the way that the title says."""
        device = net.client.device_towards(self.address(net))
        require(device == DEVICE, f"the route to the server is through {device}")
        for host in net:
            link = host.link(DEVICE)
            kind = link["linkinfo"]["info_kind"]
            require(kind == self.kind, f"the {host.name} used {kind}, not {self.kind}")
            require(link["mtu"] == TUNNEL_MTU, f"the {host.name}'s MTU is wrong")
            require(
                bool(our_counters(host)) == (self.driver == "ours"),
                f"the {host.name} used another driver of the kind {kind}",
            )

    def server_device(self, net: Network) -> str:
        return DEVICE

    @contextlib.contextmanager
    def carrying_bulk(self, net: Network) -> Iterator[None]:
        yield


class Direct(Row):
    title = "Direct link"

    def address(self, net: Network) -> str:
        return net.server.address

    def connect(
        self, bench: Bench, settings: Settings, stack: contextlib.ExitStack
    ) -> None:
        pass

    def check(self, net: Network) -> None:
        device = net.client.device_towards(net.server.address)
        require(device not in (DEVICE, "lo"), f"the route is through {device}")

    def server_device(self, net: Network) -> str:
        return net.server.device_towards(net.client.address)


def ends(net: Network) -> list[tuple[int, Host, Host]]:
    return [(1, net.server, net.client), (2, net.client, net.server)]


class Gre(Row):
    title = "GRE"
    kind = "gre"

    def connect(
        self, bench: Bench, settings: Settings, stack: contextlib.ExitStack
    ) -> None:
        for number, host, other in ends(bench.net):
            host.add_link(
                DEVICE,
                f"up mtu {TUNNEL_MTU} type gre "
                f"local {host.address} remote {other.address}",
            )
            host.ip(f"address add {SUBNET}.{number}/24 dev {DEVICE}")


class WireGuard(Row):
    title = "WireGuard (ChaCha20)"
    kind = "wireguard"

    def connect(
        self, bench: Bench, settings: Settings, stack: contextlib.ExitStack
    ) -> None:
        keygen = "sh -c 'umask 077; wg genkey | tee wg.key | wg pubkey'"
        public = {host.name: host.run(keygen).strip() for host in bench.net}
        for number, host, other in ends(bench.net):
            host.add_link(DEVICE, f"mtu {TUNNEL_MTU} type wireguard")
            host.run(
                f"wg set {DEVICE} private-key wg.key listen-port {PORT} "
                f"peer {public[other.name]} endpoint {other.address}:{PORT} "
                f"allowed-ips {SUBNET}.0/24"
            )
            host.ip(f"address add {SUBNET}.{number}/24 dev {DEVICE}")
            host.ip(f"link set {DEVICE} up")


class OpenVpn(Row):
    """A server and a client. Both get the row's `program` and `options`.

    They have no timeouts, because under 'vm/run --icount' the clock jumps ahead
    while the guest waits for a file.
    """

    title = "OpenVPN 2.6 without DCO"
    kind = "tun"
    takes_settings = True
    program = "openvpn"
    options = "--disable-dco"

    @staticmethod
    def copy_credentials(bench: Bench, host: Host, name: str) -> list[str]:
        """Returns the files of the CA, the certificate and the key."""
        files = ["ca.crt", f"{name}.crt", f"{name}.key"]
        for file in files:
            host.ask("write", file, (bench.pki / file).read_text())
        return files

    def daemon(
        self, bench: Bench, host: Host, name: str, role: str
    ) -> contextlib.AbstractContextManager[None]:
        ca, cert, key = self.copy_credentials(bench, host, name)
        command = (
            f"{bench.programs.get(self.program, self.program)} {self.options}"
            f" {role} --dev {DEVICE} --dev-type tun --tun-mtu {TUNNEL_MTU} --mssfix 0"
            f" --ca {ca} --cert {cert} --key {key}"
            " --hand-window 3600 --reneg-sec 0 --verb 3"
        )
        return host.running(bench.logs / "daemon.log", command)

    def start_server(
        self, bench: Bench, stack: contextlib.ExitStack, pool: str, options: str
    ) -> None:
        net = bench.net
        role = (
            f"--server {pool} --topology subnet --dh none"
            f" --local {net.server.address} --port {PORT} {options}"
        )
        stack.enter_context(self.daemon(bench, net.server, "server", role))
        net.wait_for("the server", lambda: net.server.run(f"ss -Hlntu sport {PORT}"))

    def connect(
        self, bench: Bench, settings: Settings, stack: contextlib.ExitStack
    ) -> None:
        net = bench.net
        both = f"--proto {settings.transport} --data-ciphers {settings.cipher}"
        routes = ""
        if settings.lans:
            net.server.ask("write", "DEFAULT", f"iroute {CLIENT_LAN}.0 255.255.255.0\n")
            routes = (
                f" --client-config-dir . --route {CLIENT_LAN}.0 255.255.255.0"
                f" --push 'route {SERVER_LAN}.0 255.255.255.0'"
            )
        self.start_server(bench, stack, f"{SUBNET}.0 255.255.255.0", both + routes)
        role = (
            f"--client --nobind --remote {net.server.address} {PORT}"
            f" --remote-cert-tls server --ping-restart 0 {both}"
        )
        stack.enter_context(self.daemon(bench, net.client, "client1", role))
        net.wait_for("the tunnel", lambda: net.client.ip(f"route show {SUBNET}.0/24"))


class OursOnTun(OpenVpn):
    title = "openvpnd on tun"
    program = "openvpnd"


class OvpnDco(OpenVpn):
    title = "OpenVPN 2.6 on openvpn-dco-dkms"
    kind = "ovpn-dco"
    kernels = ("6.1",)
    driver = "dkms"
    options = ""


class Mainline(OpenVpn):
    title = "OpenVPN 2.7 on mainline ovpn"
    kind = "ovpn"
    kernels = ("newest", "native")
    driver = "mainline"
    program = "openvpn-2.7"
    options = ""


class Ours(OpenVpn):
    title = "openvpnd on ovpn"
    kind = "ovpn-dco"
    driver = "ours"
    program = "openvpnd"
    options = "--dco"

    @contextlib.contextmanager
    def carrying_bulk(self, net: Network) -> Iterator[None]:
        before = [our_counters(host) for host in net]
        yield
        for host, way, old in zip(net, ("rx", "tx"), before):
            new = our_counters(host)
            ring, total = (
                new[name] - old[name]
                for name in (f"{way}_ring_packets", f"vpn_{way}_packets")
            )
            require(ring > 0.9 * total, f"{ring} of {total} packets used the rings")


ROWS: dict[str, Row] = {
    "direct": Direct(),
    "gre": Gre(),
    "openvpn": OpenVpn(),
    "tun": OursOnTun(),
    "wireguard": WireGuard(),
    "ovpn-dco": OvpnDco(),
    "mainline": Mainline(),
    "ovpn": Ours(),
}
