# SPDX-License-Identifier: MIT
"""How connections end, and what they leave behind."""

import contextlib
import os
import signal

from lib import traffic
from lib.cases import cases
from lib.programs import LIKE_2_2, OURS, READY, SETUP, STOCK_2_5
from lib.tunnel import (
    AS_CLIENT,
    AS_SERVER,
    BOTH_ROLES,
    DEVICE,
    ITSELF,
    Pair,
    await_connected,
    connect,
)
from ovpntest.env import SLOWDOWN
from ovpntest.wait import until

KERN_WARNING = 4
# In a test without keepalive, only an exit notification can end the connection.
NOTIFY = "explicit-exit-notify 1"


@cases(pair=BOTH_ROLES, smoke="*-to-2.6")
async def keepalive(lab, pair):
    timeout = (8 if SETUP.dco else 5) * SLOWDOWN
    tunnel = await connect(lab, pair, server=f"keepalive 1 {timeout}")
    peer = await tunnel.ours.peer()
    assert peer["keepalive_interval"] == 1
    assert peer["keepalive_timeout"] == timeout * (2 if pair.server.ours else 1)

    # Keepalive pings alone keep the connection up for longer than both time-outs.
    await tunnel.ours.await_counter("events", "tx_keepalives", 2 * timeout + 2)
    await tunnel.ours.await_counter("events", "rx_keepalives", timeout)
    tunnel.assert_never_reconnected()
    assert (await tunnel.ours.peer())["cookie"] == peer["cookie"]

    await tunnel.theirs.process.stop(signal.SIGKILL)
    await tunnel.ours.await_peers(0)
    assert tunnel.ours.process.running


@cases(pair=[AS_SERVER, Pair(OURS, STOCK_2_5), ITSELF], smoke="*/2.5-*")
async def exit_notice_from_client(lab, pair):
    tunnel = await connect(lab, pair, client=NOTIFY)
    if SETUP.dco:
        monitor = tunnel.server.host.spawn("ovpnctl", "--json", "monitor")
        await monitor.expect("^Watching")
    assert await tunnel.client.process.stop() == 0

    await tunnel.server.process.expect("disconnected: .*exit")
    if SETUP.dco:
        # Without cc-exit, the exit notification is a data packet for the module.
        reason = "exit" if pair.client is STOCK_2_5 else "userspace"
        await monitor.expect(f'"reason": ?"{reason}"')
    await tunnel.server.await_peers(0)


@cases(pair=[AS_CLIENT, Pair(LIKE_2_2, OURS)], cause=["signal", "inactive"])
async def exit_notice_to_server(lab, pair, cause):
    limit = f"inactive {3 * SLOWDOWN} 99999" if cause == "inactive" else ""
    tunnel = await connect(lab, pair, client=f"{NOTIFY}; {limit}")
    process = tunnel.client.process
    assert await (process.wait() if limit else process.stop()) == 0
    kind = "OCC" if pair.server is LIKE_2_2 else "CC-EEN"
    await tunnel.server.process.expect(f"{kind} exit message received")


@cases(pair=[*BOTH_ROLES, Pair(OURS, STOCK_2_5), Pair(LIKE_2_2, OURS), ITSELF])
async def server_restart_brings_client_back(lab, pair):
    tunnel = await connect(lab, pair, server=NOTIFY)
    seen = len(tunnel.client.process.lines)
    assert await tunnel.server.process.stop() == 0
    tunnel.server.start()
    await tunnel.server.ready()
    await tunnel.client.process.expect(READY, seen)
    await await_connected(tunnel.server, tunnel.client)
    await tunnel.carry()


@cases(pair=[AS_SERVER, ITSELF])
async def client_restart_replaces_its_connection(lab, pair):
    tunnel = await connect(lab, pair)
    old = await tunnel.server.peer()
    await tunnel.client.process.stop(signal.SIGKILL)
    tunnel.client.start()
    await await_connected(tunnel.server, tunnel.client)
    await tunnel.server.await_peers(1)
    assert (await tunnel.server.peer())["cookie"] != old["cookie"]
    await tunnel.carry()


@cases(pair=BOTH_ROLES)
async def closed_tcp_connection_deletes_the_peer(lab, pair):
    tunnel = await connect(lab, pair, proto="tcp4")
    await tunnel.theirs.process.stop(signal.SIGKILL)
    await tunnel.ours.await_peers(0)
    assert tunnel.ours.process.running


async def load_with_iperf3(tunnel):
    """Returns once the data plane is busy in both directions."""
    sink = tunnel.server.host.spawn("iperf3", "--server", "--one-off", "--forceflush")
    await sink.expect("listening")
    load = f"--bidir --bitrate 200M --time {120 * SLOWDOWN}".split()
    source = tunnel.client.host.spawn("iperf3", "-c", tunnel.server.address, *load)
    for name in ("vpn_rx_packets", "vpn_tx_packets"):
        await tunnel.ours.await_counter("traffic", name, 200)
    assert source.running
    return source, sink


async def delete_namespace(tunnel, iperf3):
    """That also deletes the tunnel's device and the veth pair."""
    # Otherwise iperf3's connections would keep the namespace alive for minutes.
    for process in iperf3:
        for sock in process.sockets():
            traffic.reset_on_close(sock)
    tunnel.ours.host.release()
    for process in (tunnel.ours.process, *iperf3, tunnel.theirs.process):
        await process.stop(signal.SIGKILL)

    async def gone():
        return not tunnel.theirs.host.has_device(tunnel.link.device)

    await until("the namespace to go", gone)


async def tear_down(tunnel, how):
    ours = tunnel.ours
    iperf3 = await load_with_iperf3(tunnel)
    if how == "netns-del":
        await delete_namespace(tunnel, iperf3)
        return
    if how == "sigterm":
        assert await ours.process.stop() == 0
    elif how == "sigkill":
        await ours.process.stop(signal.SIGKILL)
        await ours.await_peers(0)
        if SETUP.dco:
            await ours.host.ip(f"link del {DEVICE}")
    else:
        await ours.host.ip(f"link del {DEVICE}")
        await ours.process.expect(f"{DEVICE} has been deleted")
        assert await ours.process.wait() == 1
    assert not ours.host.has_device(DEVICE)
    for process in (*iperf3, tunnel.theirs.process):
        await process.stop(signal.SIGKILL)


TEARDOWNS = ["sigterm", "sigkill", "link-del", "netns-del"]


@cases(pair=BOTH_ROLES, proto=["udp4", "tcp4"], how=TEARDOWNS, smoke="*pnd/tcp4/*")
async def teardown_under_load(lab, pair, proto, how):
    await tear_down(await connect(lab, pair, proto=proto), how)


@cases(pair=BOTH_ROLES, how=TEARDOWNS, long=True)
async def teardown_again_and_again(lab, pair, how):
    for turn in range(25):
        proto = "tcp4" if turn % 2 else "udp4"
        await tear_down(await connect(lab, pair, proto=proto), how)


def kernel_warnings(log):
    warnings = []
    with contextlib.suppress(BlockingIOError):
        while record := os.read(log, 8192).decode():
            if int(record.split(",")[0]) <= KERN_WARNING:
                warnings.append(record)
    return warnings


@cases(alone=True, plane="dco")
async def module_unloads_after_kill_under_load(lab):
    log = os.open("/dev/kmsg", os.O_RDONLY | os.O_NONBLOCK)
    lab.resources.callback(os.close, log)
    os.lseek(log, 0, os.SEEK_END)
    for pair in BOTH_ROLES:
        await tear_down(await connect(lab, pair), "sigkill")
    host = lab.host("admin")

    # Closed sockets hold the module for a grace period.
    async def unloaded():
        return await host.spawn("rmmod", "ovpn").wait() == 0

    await until("the module to unload", unloaded)
    assert not os.path.exists("/sys/module/ovpn")
    await host.run("modprobe", "ovpn")
    assert not kernel_warnings(log)
