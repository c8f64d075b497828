# SPDX-License-Identifier: MIT
"""The up, down and route scripts, and daemon, user, chroot and SIGHUP."""

import asyncio
import contextlib
import os
import re
import signal
import socket
from pathlib import Path

from lib.cases import cases
from lib.files import lines_of, script, shared_file
from lib.programs import OURS, READY, STOCK
from lib.routing import prepare_routed, routes
from lib.sandbox import Sandbox
from lib.tunnel import AS_CLIENT, AS_SERVER, Pair, connect, prepare, reconnected
from ovpntest.wait import until, waiting_for

SCRIPTS = ["up", "route-up", "route-pre-down", "down"]
# Script variables whose values differ from run to run.
VOLATILE = re.compile(r"daemon_(pid|start_time)|config=|PWD=")
CAP_NET_ADMIN = 1 << 12


def recorder(lab, name, kinds):
    """Options that have each script list its arguments and environment."""
    calls = shared_file(lab, name)
    body = f"""{{ printf '%s' "$script_type"; printf ' [%s]' "$@"
        printf '\\t'; env | tr '\\n' '\\t'; echo; }} >> {calls}"""
    path = script(lab.folder / f"{name}.sh", body)
    return calls, ";".join(["script-security 2", *(f"{k} {path}" for k in kinds)])


def assert_like_stock(ours, stock):
    """Our scripts got stock's arguments, in its order, and all of its variables."""
    ours, stock = (
        [line.split("\t") for line in calls.read_text().splitlines()]
        for calls in (ours, stock)
    )
    assert [call[0] for call in ours] == [call[0] for call in stock], (ours, stock)
    for mine, theirs in zip(ours, stock):
        missing = {v for v in theirs if not VOLATILE.match(v)} - set(mine)
        assert not missing, (mine[0], missing, mine)


@cases(mode=["persist-tun", "down-pre"])
async def client_scripts_as_in_openvpn(lab, mode):
    server = (
        'push "route 10.9.0.0 255.255.0.0"; push "route-ipv6 fd01::/64";'
        'push "route 10.10.0.0 255.255.0.0 net_gateway 7";'
        'push "dhcp-option DNS 10.8.0.1"; push "redirect-gateway def1 ipv6"'
    )
    tunnel = await prepare_routed(lab, Pair(STOCK, STOCK), server=server)
    client, options = tunnel.client, tunnel.client.options
    tunnel.server.start()
    await tunnel.server.ready()
    records = []
    for client.program in (OURS, STOCK):
        calls, hooks = recorder(lab, client.program.name, [*SCRIPTS, "ipchange"])
        client.options = f"{options}; {hooks}; {mode}; up-restart; setenv site north"
        client.start()
        await client.ready()
        client.process.send(signal.SIGUSR1)
        await reconnected(client)
        await client.process.stop()
        records.append(calls)
    assert_like_stock(*records)


@cases()
async def server_scripts_as_in_openvpn(lab):
    tunnel = await prepare(lab, AS_SERVER, server="route 10.9.0.0 255.255.0.0")
    server, options = tunnel.server, tunnel.server.options
    records = []
    for server.program in (OURS, STOCK):
        calls, hooks = recorder(lab, server.program.name, SCRIPTS)
        server.options = f"{options}; {hooks}; route-gateway 10.8.0.2"
        server.start()
        await server.ready()
        await server.process.stop()
        records.append(calls)
    assert_like_stock(*records)


@cases()
async def noexec_leaves_addresses_and_routes_to_the_script(lab):
    calls, hooks = recorder(lab, "calls", ["route-up"])
    own = f"{hooks}; ifconfig-noexec; route-noexec; route 10.9.0.0 255.255.0.0"
    tunnel = await prepare(lab, AS_CLIENT, client=own)
    await tunnel.launch()
    await tunnel.client.process.expect(READY)
    assert "route_network_1=10.9.0.0\t" in calls.read_text()
    assert not await routes(tunnel.client.host)
    assert not await tunnel.client.host.run("ip", "-4", "address", "show", "tun0")


@cases(fault=["fails", "hangs"])
async def failed_up_script_is_fatal(lab, fault):
    up = script(lab.folder / "up", "exit 3" if fault == "fails" else "sleep 100")
    own = f"script-security 2; up {up}; script-timeout 1; route 10.9.0.0 255.255.0.0"
    tunnel = await prepare(lab, AS_CLIENT, client=own)
    await tunnel.launch()
    assert await tunnel.client.process.wait() == 1
    assert tunnel.client.process.count("ERROR: the up script")
    assert not tunnel.client.process.count(f"{READY}|added the route")


@cases()
async def exit_during_the_up_script_still_runs_down(lab):
    calls = shared_file(lab, "calls")
    both = script(lab.folder / "both", f"echo $script_type >> {calls}; sleep 1")
    own = f"script-security 2; up {both}; down {both}; route-up {both}; route-delay 100"
    tunnel = await prepare(lab, AS_CLIENT, client=own)
    await tunnel.launch()
    await lines_of(calls, 1)
    assert await tunnel.client.process.stop() == 0
    assert calls.read_text() == "up\ndown\n"


@cases(option=["ping-exit", "inactive", "tls-exit"])
async def client_exits_when_told_to(lab, option):
    rest = "; verify-x509-name other name" if option == "tls-exit" else " 2"
    tunnel = await prepare(lab, AS_CLIENT, client=option + rest)
    await tunnel.launch()
    assert await tunnel.client.process.wait() == (1 if option == "tls-exit" else 0)


def status_of(pid):
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return {name: rest.split() for name, rest in (s.split(":", 1) for s in lines)}


def kill_at_end(lab, pid):
    """Uses a pidfd, because the pid could be reused by then."""
    handle = os.pidfd_open(pid)

    def kill():
        with contextlib.suppress(ProcessLookupError):
            signal.pidfd_send_signal(handle, signal.SIGKILL)
        os.close(handle)

    lab.resources.callback(kill)


async def logged(log, text, times=1):
    async def there():
        return log.read_text().count(text) >= times

    await until(f"'{text}' in {log.name}", there)


@cases(smoke="*")
async def daemon_in_a_chroot_as_nobody_reloads(lab):
    jail, log, pid_file = (lab.folder / name for name in ("jail", "log", "pid"))
    (jail / "tmp").mkdir(parents=True)
    own = f"daemon; log {log}; writepid {pid_file}; chroot {jail}; user nobody"
    tunnel = await prepare(lab, AS_CLIENT, client=own)
    client = tunnel.client
    await tunnel.launch()
    assert await client.process.wait() == 0
    pid = int(pid_file.read_text())
    kill_at_end(lab, pid)
    await logged(log, READY)
    status = status_of(pid)
    assert set(status["Uid"] + status["Gid"]) == {"65534"} and not status["Groups"]
    assert int(status["CapEff"][0], 16) == int(status["CapPrm"][0], 16) == CAP_NET_ADMIN
    assert os.readlink(f"/proc/{pid}/root") == str(jail)
    assert os.getsid(pid) == pid

    with (lab.folder / "client.conf").open("a") as config:
        config.write("route 10.9.0.0 255.255.0.0\n")
    os.kill(pid, signal.SIGHUP)
    await logged(log, READY, 2)
    await tunnel.reach()
    assert await routes(client.host) == ["10.9.0.0/16 via 10.8.0.1 dev tun0"]

    async def gone():
        return not pid_file.exists()

    os.kill(pid, signal.SIGTERM)
    await until("the pid file to go", gone)
    assert not await routes(client.host)


@cases()
async def daemon_that_cannot_start_fails_its_parent(lab):
    log = lab.folder / "log"
    tunnel = await prepare(lab, AS_SERVER, server=f"daemon; log {log}; local 192.0.2.1")
    tunnel.server.start()
    assert await tunnel.server.process.wait() == 1
    assert "cannot bind to 192.0.2.1" in log.read_text()


@cases(option=["no-such-option", "dev", "key"])
async def bad_reload_leaves_the_client_connected(lab, option):
    tunnel = await connect(lab, AS_CLIENT)
    with (lab.folder / "client.conf").open("a") as config:
        config.write(f"{option} other\n")
    tunnel.client.process.send(signal.SIGHUP)
    await tunnel.client.process.expect(f"ERROR: .*{option}")
    await tunnel.client.process.expect("the old configuration stays")
    await tunnel.reach()
    tunnel.assert_never_reconnected()


class Listener:
    """A Unix datagram socket, as syslog and systemd have."""

    def __init__(self, host, path):
        self.socket = host.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
        self.socket.bind(str(path))
        path.chmod(0o666)
        host.lab.folder.chmod(0o755)

    async def expect(self, pattern):
        loop = asyncio.get_running_loop()
        async with waiting_for(f"'{pattern}'"):
            while True:
                text = (await loop.sock_recv(self.socket, 4096)).decode()
                if re.search(pattern, text):
                    return


@cases()
async def server_tells_systemd_and_reloads_its_routes(lab):
    own = "daemon; user nobody; log /dev/stdout; route 10.1.0.0 255.255.0.0"
    tunnel = await prepare(lab, AS_SERVER, server=own)
    server = tunnel.server
    systemd = Listener(server.host, lab.folder / "notify")
    Sandbox(server, setup=f"export NOTIFY_SOCKET={lab.folder}/notify")
    await tunnel.start()
    await systemd.expect("^READY=1")
    assert server.process.running

    config = lab.folder / "server.conf"
    config.write_text(config.read_text().replace("10.1.0.0", "10.2.0.0"))
    server.process.send(signal.SIGHUP)
    await systemd.expect(r"^RELOADING=1\nMONOTONIC_USEC=\d+")
    await systemd.expect("^READY=1")
    assert await routes(server.host) == ["10.2.0.0/16 dev tun0 scope link metric 200"]
    await tunnel.reach()
    tunnel.assert_never_reconnected()
    assert await server.process.stop() == 0
    await systemd.expect("^STOPPING=1")


@cases()
async def daemon_with_syslog_mute_and_nice(lab):
    many = ";".join(f"route 10.{n}.0.0 255.255.0.0" for n in range(1, 6))
    pid_file = lab.folder / "pid"
    own = f"daemon gateway; user nobody; mute 2; nice 3; writepid {pid_file}; {many}"
    tunnel = await prepare(lab, AS_SERVER, server=own)
    dev = lab.folder / "dev"
    (dev / "net").mkdir(parents=True)
    syslog = Listener(tunnel.server.host, dev / "log")
    nodes = "".join(
        f"touch {dev}/{n}; mount --bind /dev/{n} {dev}/{n};"
        for n in ("null", "net/tun")
    )
    Sandbox(tunnel.server, setup=f"{nodes} mount --rbind {dev} /dev")
    tunnel.server.start()
    await syslog.expect("3 more of the last kind were left out")
    await syslog.expect(rf"^<29>.* gateway\[\d+\]: {READY}")
    pid = int(pid_file.read_text())
    kill_at_end(lab, pid)
    # wait() returns only if ovpn-keeper has closed stdout and stderr too.
    assert await tunnel.server.process.wait() == 0
    assert not tunnel.server.process.lines
    mine = os.getpriority(os.PRIO_PROCESS, 0)
    its = os.getpriority(os.PRIO_PROCESS, pid)
    assert its == min(mine + 3, 19)


@cases(smoke="*")
async def up_script_moves_the_device(lab):
    inside = lab.host("inside")
    enter = f"/usr/bin/nsenter --net={inside.path} /sbin/ip"
    up = script(
        lab.folder / "up",
        f"""/sbin/ip link set $1 netns {inside.path}
        {enter} address add $4/24 dev $1; {enter} link set $1 up""",
    )
    own = f"script-security 2; up {up}; persist-tun; redirect-gateway def1"
    tunnel = await prepare(lab, AS_CLIENT, client=own)
    tunnel.client.device_host = inside
    await tunnel.start()
    tunnel.client.process.send(signal.SIGUSR1)
    await reconnected(tunnel.client)
    await tunnel.reach()
    assert not await routes(tunnel.client.host)
