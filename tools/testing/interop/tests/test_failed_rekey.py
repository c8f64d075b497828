# SPDX-License-Identifier: MIT
"""Renegotiations that fail, and paths that drop large packets."""

import asyncio

from lib.cases import cases
from lib.failed_rekey import (
    REKEY_FAILED,
    await_new_key,
    drop,
    drop_control_packets,
    stop_dropping,
)
from lib.files import script
from lib.point_to_point import point_to_point
from lib.programs import OPENVPN_3, OURS, STOCK, STOCK_2_5, STOCK_2_7
from lib.traffic import Capture, lossless_ping
from lib.tunnel import BOTH_ROLES, ITSELF, Pair, prepare
from lib.wrapping import v2_keys
from ovpntest.env import SLOWDOWN


async def stall_rekey(lab, pair, both="", server=""):
    """Drop the replies to a rekey. Returns the tunnel, the initiator and our end."""
    both = f"tls-crypt tc.key; hand-window {10 * SLOWDOWN}; {both}"
    tunnel = await prepare(lab, pair, both, server=server)
    initiator, ours = tunnel.client, tunnel.server
    if pair.client.ours:
        initiator, ours = ours, initiator
    initiator.options += f"; reneg-sec {10 * SLOWDOWN}"
    await tunnel.start()
    await drop_control_packets(initiator)
    return tunnel, initiator, ours


@cases(smoke="*")
async def rekey_goes_on_when_control_packets_return(lab):
    tunnel, initiator, other = await stall_rekey(lab, ITSELF)
    async with lossless_ping(tunnel.client.host, tunnel.server.address):
        await other.process.expect(REKEY_FAILED)
        # The server answers the client's hard resets, which must not mislead it.
        await asyncio.sleep(12 * SLOWDOWN)
        await stop_dropping(initiator)
        await await_new_key(tunnel.client)
    tunnel.assert_never_reconnected()
    assert not tunnel.server.process.count("disconnected")


@cases(server=[STOCK, STOCK_2_5, STOCK_2_7])
async def client_outlasts_a_rekey_that_the_server_gives_up(lab, server):
    tunnel, initiator, ours = await stall_rekey(lab, Pair(server, OURS))
    address_changes = ours.host.spawn("ip", "-4", "monitor", "address")
    async with lossless_ping(tunnel.client.host, tunnel.server.address):
        await ours.process.expect(REKEY_FAILED)
        await initiator.process.expect("TLS key negotiation failed")
        await stop_dropping(initiator)
        await asyncio.sleep(5)
    line = await ours.process.expect("the server has given up the rekey")
    await ours.process.expect("reconnecting in 0 s", line)
    await ours.process.expect(OURS.ready, line)
    # Once the monitor has reported this change, it has reported all earlier ones.
    await ours.host.add_addresses("192.0.2.77")
    await address_changes.expect("192.0.2.77")
    # The server may not know that the old address was ours, and give another.
    moved = ours.process.count("added the address") - ours.process.count(
        "added.*10.8.0.2/"
    )
    assert address_changes.count("Deleted") == moved
    await tunnel.reach()
    await ours.await_rekeys(1)
    await tunnel.carry()


@cases(client=[STOCK, STOCK_2_5, STOCK_2_7])
async def server_outlasts_a_rekey_that_the_client_gives_up(lab, client):
    tunnel, initiator, ours = await stall_rekey(lab, Pair(OURS, client))
    async with lossless_ping(tunnel.client.host, tunnel.server.address):
        await ours.process.expect(REKEY_FAILED)
        await asyncio.sleep(2)
    await stop_dropping(initiator)
    ping = tunnel.client.host.spawn("ping", "-i", "0.2", tunnel.server.address)
    await await_new_key(ours)
    await ping.stop()
    await tunnel.carry()


@cases(client=[STOCK, STOCK_2_5, STOCK_2_7], lost=["answers", "requests"])
async def client_that_gave_up_a_rekey_is_told_to_restart(lab, client, lost):
    """Else it would go on sending with a key that the server has dropped."""
    # The hook makes the handshake outlast a few pings, as a real path does.
    slow = f"script-security 2; tls-verify {script(lab.folder / 'slow', 'sleep 0.3')}"
    tunnel, initiator, ours = await stall_rekey(lab, Pair(OURS, client), server=slow)
    if lost == "requests":
        await stop_dropping(initiator)
        await drop_control_packets(ours)
    ping = initiator.host.spawn("ping", "-i", "0.02", ours.address)
    line = await initiator.process.expect("TLS key negotiation failed")
    await stop_dropping(ours if lost == "requests" else initiator)
    await ours.process.expect("it gave up a rekey, and is told to restart")
    await initiator.process.expect(client.ready, line)
    await ping.stop()
    await tunnel.carry()


@cases()
async def openvpn_3_returns_after_a_failed_rekey(lab):
    """OpenVPN 3 does not keep the old key, and reconnects."""
    tunnel, initiator, _ = await stall_rekey(lab, Pair(OURS, OPENVPN_3))
    line = await initiator.process.expect("EVENT: RECONNECTING")
    await stop_dropping(initiator)
    await initiator.process.expect(OPENVPN_3.ready, line)
    await tunnel.carry()


@cases(pair=[*BOTH_ROLES, ITSELF])
async def p2p_outlasts_a_failed_rekey(lab, pair):
    both = f"tls-crypt tc.key; hand-window {6 * SLOWDOWN}"
    theirs = f"reneg-sec {10 * SLOWDOWN}"
    tunnel = await point_to_point(lab, pair, both=both, theirs=theirs)
    await drop_control_packets(tunnel.theirs)
    async with lossless_ping(tunnel.client.host, tunnel.server.address):
        await tunnel.ours.process.expect(REKEY_FAILED)
    await stop_dropping(tunnel.theirs)
    ping = tunnel.client.host.spawn("ping", "-i", "0.2", tunnel.server.address)
    await await_new_key(tunnel.ours)
    await ping.stop()
    await tunnel.carry()


@cases()
async def failed_rekey_ends_the_connection_after_tran_window(lab):
    tunnel, _, ours = await stall_rekey(lab, ITSELF, f"tran-window {14 * SLOWDOWN}")
    await ours.process.expect(REKEY_FAILED)
    await tunnel.reach()
    await ours.process.expect(r"disconnected: .*old key has expired \(tran-window\)")


@cases(pair=[*BOTH_ROLES, ITSELF], wrapping=["none", "tls-auth", "tls-crypt-v2"])
async def max_packet_size_gets_through_a_narrow_path(lab, pair, wrapping):
    server, client = {
        "none": ("", ""),
        "tls-auth": ("tls-auth ta.key; auth SHA512",) * 2,
    }.get(wrapping) or await v2_keys(lab)
    tunnel = await prepare(
        lab,
        pair,
        "max-packet-size 900",
        server=server,
        client=client,
        ours="reneg-sec 2",
        identities=("server-rsa", "client-rsa"),
    )
    for end in (tunnel.server, tunnel.client):
        await end.host.ip(f"link set {tunnel.link.device} gso_max_segs 1")
        await drop(end, "meta length > 1000")
    capture = Capture(tunnel.ours.host, tunnel.link.device)
    await tunnel.start()
    await tunnel.ours.await_rekeys(1)
    assert 800 < max(20 + len(packet.transport) for packet in capture.sent()) <= 900
    await tunnel.carry()
