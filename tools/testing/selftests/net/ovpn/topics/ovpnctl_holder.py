# SPDX-License-Identifier: GPL-2.0
"""When the process that holds a manual tunnel's socket stays, and when it exits."""

import contextlib
import os
import signal
import socket
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from lib.check import WAIT_TIMEOUT, eq, has, wait_eq, wait_for
from lib.cli import MS_BIND, Cli, holders, path_of, run, scratch
from lib.ktap import cases
from lib.lab import FAR, HOST
from lib.netlink import u32
from lib.netns import IFLA_NET_NS_FD, libc

UDP = f"udp local 1194 remote {FAR[4]}:1194"
MNT_DETACH = 2
# A holder looks at its namespace once a second.
TWO_LOOKS = 2.5


def with_peer(lab, mode="mp"):
    cli = Cli(lab, lab.host)
    cli.run(f"device add tun0 mode {mode}")
    cli.run(f"peer add tun0 1 {UDP} vpn4 10.8.0.2 cookie 7")
    eq(len(holders(lab.host)), 1)
    return cli


def ids(cli, device="tun0"):
    return [peer["id"] for peer in cli.peers(device)]


def check_still_held(cli):
    """Connecting to the holder makes it check whether it has a peer left."""
    cli.run("device add visitor")
    cli.fails(f"peer add visitor 1 {UDP} mark 1", "EADDRINUSE", "mark 0")


def release(cli):
    cli.process.communicate()


def test_outlives_the_command_and_its_pipes(lab):
    dev = lab.device("p2p")
    # This returns only when nobody has its output open.
    eq(run(lab, f"peer add ovpn0 1 {UDP}"), (0, "", ""))
    (pid,) = holders(lab.host)
    eq(os.readlink(f"/proc/{pid}/cwd"), "/")
    assert os.getsid(pid) != os.getsid(0)
    eq(dev.peer_ids(), [1])
    os.kill(pid, signal.SIGTERM)
    wait_eq(dev.peer_ids, [])


@cases(how=("peer_del", "device_del", "expiry"))
def test_goes_with_the_peer(lab, how):
    lines = {
        "peer_del": "peer del tun0 1",
        "device_del": "device del tun0",
        "expiry": "peer set tun0 1 keepalive-timeout 1",
    }
    with_peer(lab).run(lines[how])
    wait_eq(lambda: holders(lab.host), [])
    lab.host.udp("::", 1194)


def test_goes_with_a_tcp_connection(lab):
    cli, client = Cli(lab, lab.host), lab.far.tcp(4)
    cli.run("device add tun0")
    cli.start(f"peer add tun0 1 tcp listen 1194 wait {WAIT_TIMEOUT}")
    wait_eq(lambda: client.connect_ex((HOST[4], 1194)), 0)
    cli.answer()
    eq(len(holders(lab.host)), 1)
    # More control records than the socket has room for must not stall it.
    client.sendall((b"\x03\xe8\x20" + bytes(999)) * 1000)
    client.close()
    wait_eq(lambda: holders(lab.host), [])
    eq(ids(cli), [])


def test_one_port_has_one_holder_until_its_last_peer(lab):
    cli = with_peer(lab)
    first = holders(lab.host)
    cli.run(f"peer add tun0 2 {UDP} vpn4 10.8.0.3")
    cli.fails(f"peer add tun0 2 {UDP} vpn4 10.8.0.4", "EEXIST")
    cli.run("device add tun1")
    cli.fails(f"peer add tun1 1 {UDP}", "EBUSY", "another device's peers")
    cli.run("peer del tun0 1")
    check_still_held(cli)
    eq((holders(lab.host), ids(cli)), (first, [2]))
    cli.run("peer del tun0 2")
    wait_eq(lambda: holders(lab.host), [])


def test_notice_about_a_namesake_is_ignored(lab):
    cli, notifications = with_peer(lab, "p2p"), lab.host.notifications()
    cli.run(f"peer add tun0 1 {UDP} cookie 7")
    has(notifications.expect("del_peer"), peer_id=1, cookie=7)
    check_still_held(cli)
    eq(ids(cli), [1])


def test_port_can_be_reused_at_once(lab):
    cli = with_peer(lab, "p2p")
    cli.run("device add tun1")
    for n in range(10):
        cli.run(f"peer del tun{n % 2} 1")
        cli.run(f"peer add tun{1 - n % 2} 1 {UDP}")
    wait_eq(lambda: len(holders(lab.host)), 1)
    eq(ids(cli), [1])


def test_refused_peer_leaves_nothing(lab):
    cli = Cli(lab, lab.host)
    cli.run("device add tun0 mode mp")
    cli.fails(f"peer add tun0 1 {UDP}", "EINVAL")
    eq(holders(lab.host), [])
    lab.host.udp("::", 1194)
    cli.fails(f"peer add tun0 1 {UDP} vpn4 10.8.0.2", "EADDRINUSE", "[::]:1194")


@cases(last_notice=("lost", "heard"))
def test_goes_after_losing_notices(lab, last_notice):
    cli = with_peer(lab)
    cli.run(f"peer add tun0 2 {UDP} vpn4 10.8.0.3")
    check_still_held(cli)
    (pid,) = holders(lab.host)
    dev, sock = lab.device("p2p"), lab.host.udp("0.0.0.0")

    def overrun_queues():
        """The bytes that wait on each netlink socket that has dropped some."""
        rows = Path(f"/proc/{pid}/net/netlink").read_text().splitlines()[1:]
        return [int(row[4]) for row in map(str.split, rows) if int(row[8])]

    os.kill(pid, signal.SIGSTOP)
    try:
        while not overrun_queues():
            for _ in range(50):
                dev.do(
                    "new_peer",
                    peer_id=9,
                    socket=sock.fileno(),
                    sockaddr_remote=(FAR[4], 1),
                )
        notifications = lab.host.notifications()
        cli.run("peer del tun0 2")
        while notifications.expect("del_peer")["peer_id"] != 2:
            continue
        if last_notice == "lost":
            cli.run("peer del tun0 1")
            notifications.expect("del_peer")
    finally:
        os.kill(pid, signal.SIGCONT)
    if last_notice == "heard":
        wait_eq(overrun_queues, [0])
        cli.run("peer del tun0 1")
    wait_eq(lambda: holders(lab.host), [])


def test_follows_a_moved_device(lab):
    cli, other = with_peer(lab), lab.namespace()
    lab.host.set_link(lab.host.index("tun0"), u32(IFLA_NET_NS_FD, other.fd))
    check_still_held(cli)
    eq(len(cli.run(f"-n {path_of(other)} peer list tun0")["peers"]), 1)
    other.close()
    wait_eq(lambda: holders(lab.host), [])


def wake_amid_move(pid, source, target):
    """Move tun0, and let the process go on as soon as the source has lost it."""
    index = source.index("tun0")
    with ThreadPoolExecutor(1) as pool, source.entered():
        moving = pool.submit(source.set_link, index, u32(IFLA_NET_NS_FD, target.fd))
        # A lookup by name would try to load a module, and take longer than the move.
        with contextlib.suppress(OSError):
            while socket.if_indextoname(index) and not moving.done():
                pass
        os.kill(pid, signal.SIGCONT)
        moving.result()


def test_waits_for_a_device_on_its_way(lab):
    """A notification makes the holder look for a device that is in mid-move."""
    cli, other = with_peer(lab), lab.namespace()
    (pid,) = holders(lab.host)
    os.sched_setscheduler(pid, os.SCHED_FIFO, os.sched_param(1))
    for _ in range(10):
        cli.run(f"peer add tun0 2 {UDP} vpn4 10.8.0.3")
        check_still_held(cli)
        cli.run("device del visitor")
        os.kill(pid, signal.SIGSTOP)
        try:
            cli.run("peer del tun0 2")
            wake_amid_move(pid, lab.host, other)
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGCONT)
        other.set_link(other.index("tun0"), u32(IFLA_NET_NS_FD, lab.host.fd))
        eq((holders(lab.host), ids(cli)), ([pid], [1]))


@cases(deleted=("device_ns", "socket_ns"))
def test_socket_in_another_namespace(lab, deleted):
    cli, other = Cli(lab, lab.host), lab.namespace()
    inode = os.fstat(other.fd).st_ino
    cli.run("device add tun0")
    cli.run(f"peer add tun0 1 {UDP} socket-netns {path_of(other)}")
    eq((len(holders(other)), holders(lab.host), ids(cli)), (1, [], [1]))
    if deleted == "device_ns":
        release(cli)
        lab.host.close()
    else:
        other.close()
        wait_eq(lambda: ids(cli), [])
    wait_eq(lambda: holders(inode), [])


@cases(last_user=("name", "process"))
def test_stays_as_long_as_the_namespace_is_used(lab, last_user):
    cli, inode = with_peer(lab), os.fstat(lab.host.fd).st_ino
    # Two holders must not keep each other alive.
    cli.run(f"peer add tun0 2 udp remote {FAR[4]}:1 vpn4 10.8.0.3")
    assert lab.far.has_link("wan")
    release(cli)

    name = scratch(lab) / "name"
    name.touch()
    with lab.host.entered():
        process = lab.enter_context(subprocess.Popen(["cat"], stdin=subprocess.PIPE))
    libc("mount", path_of(lab.host).encode(), bytes(name), b"", MS_BIND, 0)
    users = {"name": lambda: libc("umount2", bytes(name), MNT_DETACH)}
    users["process"] = process.communicate
    last = users.pop(last_user)
    try:
        lab.host.close()
        users.popitem()[1]()
        time.sleep(TWO_LOOKS)
        eq(len(holders(inode)), 2)
    finally:
        last()
    wait_eq(lambda: holders(inode), [])
    wait_for(lambda: not lab.far.has_link("wan"))
