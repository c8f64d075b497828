# SPDX-License-Identifier: MIT
"""The tun data plane: its batching, kernels without offloads, and its device."""

import json
import sys

from lib import old_kernel, traffic
from lib.cases import cases
from lib.programs import OURS, STOCK, Program
from lib.tunnel import (
    AS_SERVER,
    DEVICE,
    FORMAT_DROPS,
    ITSELF,
    Pair,
    connect,
    make_server,
    prepare,
    start_server,
)

VOLUME = 4_000_000


class OnOldKernel(Program):
    def command(self, config):
        launcher = old_kernel.__file__
        return [sys.executable, launcher, *super().command(config)]


OLD = OnOldKernel("openvpnd-old-kernel", OURS.locate, ours=True)


async def packets_per_call(end, device):
    """How many of the tunnel's packets the kernel saw as one on `device`, each way."""
    [text] = await end.host.run("ip", "-json", "-stats", "link", "show", device)
    seen = json.loads(text)[0]["stats64"]
    counts = (await end.device())["traffic"]
    return [counts[f"vpn_{w}_packets"] / seen[w]["packets"] for w in ("rx", "tx")]


async def move_bulk(tunnel, ipv6=False):
    server, client = tunnel.server, tunnel.client
    address = server.address6 if ipv6 else server.address
    sockets = await traffic.connect(client.host, server.host, address)
    await traffic.transfer(*sockets, VOLUME)
    for end in (server, client):
        # TCP's retransmissions would hide packets that the kernel dropped as corrupt.
        snmp = await end.host.run("nstat", "-asz", "*CsumErrors", "*InHdrErrors")
        assert {line.split()[1] for line in snmp[1:]} == {"0"}, snmp
        if end.program.ours:
            drops = (await end.device())["drops"]
            assert not any(drops[r] for r in [*FORMAT_DROPS, "tx_transport"]), drops


@cases(
    proto=["udp4", "udp6", "tcp4"], inner=["ipv4", "ipv6"], plane="tun", smoke="*/ipv4"
)
async def bulk_moves_in_batches(lab, proto, inner):
    tunnel = await connect(lab, ITSELF, proto=proto, server="server-ipv6 fd00:8::/64")
    for end in (tunnel.server, tunnel.client):
        # TCP sizes its batches by its rate, down to two packets on a slow machine.
        end.host.sysctl("ipv4/tcp_min_tso_segs", 16)
    await move_bulk(tunnel, inner == "ipv6")
    for end in (tunnel.server, tunnel.client):
        for device in (DEVICE, tunnel.link.device):
            ratios = await packets_per_call(end, device)
            assert min(ratios) > 3, (device, ratios)


@cases(pair=[Pair(OLD, OURS), Pair(STOCK, OLD)], proto=["udp4", "tcp4"], plane="tun")
async def works_without_any_offload(lab, pair, proto):
    tunnel = await connect(lab, pair, proto=proto)
    await move_bulk(tunnel)
    old = tunnel.ours
    assert old.process.count("no .* offload") == (3 if proto == "udp4" else 1)
    assert not (await old.device())["events"]["tx_gso_batches"]
    assert max(await packets_per_call(old, DEVICE)) < 1.1


@cases(proto=["udp4", "udp6"], plane="tun", smoke="*4")
async def batch_over_the_path_mtu_goes_in_fragments(lab, proto):
    tunnel = await prepare(lab, AS_SERVER, proto=proto)
    for end in (tunnel.server, tunnel.client):
        await end.host.ip(f"link set {tunnel.link.device} mtu 1300")
    await tunnel.start()
    await move_bulk(tunnel)


@cases(plane="tun")
async def batch_is_cut_by_a_link_without_offload(lab):
    tunnel = await connect(lab, ITSELF)
    features = ["tx", "off", "tx-udp-segmentation", "off", "gro", "on"]
    for end in (tunnel.server, tunnel.client):
        await end.host.run("ethtool", "-K", tunnel.link.device, *features)
    await move_bulk(tunnel)


@cases(plane="tun")
async def persistent_device_is_used_and_kept(lab):
    tunnel = await prepare(lab, AS_SERVER)
    server = tunnel.server
    await server.host.ip(f"tuntap add {DEVICE} mode tun")
    await tunnel.start()
    await tunnel.carry()
    assert await server.process.stop() == 0
    assert server.host.has_device(DEVICE)

    # OpenVPN could not cope with an offload that we had left on.
    server.program = STOCK
    await tunnel.client.process.stop()
    await tunnel.start()
    await move_bulk(tunnel)


@cases(obstacle=["veth", "daemon"], plane="tun")
async def device_that_is_not_free_is_refused(lab, obstacle):
    if obstacle == "daemon":
        host = (await start_server(lab, OURS)).host
    else:
        host = lab.host("server")
        await host.ip(f"link add {DEVICE} type veth")
    second = make_server(OURS, host, "port 1195")
    second.start()
    assert await second.process.wait() == 1
    complaint = "is in use" if obstacle == "daemon" else "exists, of kind 'veth'"
    assert second.process.count(f"{DEVICE} {complaint}")
    assert host.has_device(DEVICE)


READ_AS_NOBODY = f"""
import os, socket
os.setuid(65534)
reader = socket.socket(socket.AF_UNIX)
reader.connect("\\0openvpnd/{DEVICE}")
print(len(reader.recv(100)))
"""


@cases(plane="tun")
async def other_users_cannot_read_the_state(lab):
    server = await start_server(lab, OURS)
    assert await server.host.run(sys.executable, "-c", READ_AS_NOBODY) == ["0"]
    assert (await server.device())["name"] == DEVICE
