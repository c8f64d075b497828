# SPDX-License-Identifier: GPL-2.0
"""ovpnctl: each command, its output and its errors, checked over netlink."""

import json
import os
import pty
import re

from lib.check import WAIT_TIMEOUT, eq, has, wait_for
from lib.cli import Cli, path_of, run, scratch, spawn
from lib.ktap import cases
from lib.lab import FAR, HOST, PROTOCOLS
from lib.netlink import NetlinkError
from lib.netns import CLONE_NEWUSER, libc
from lib.wire import Key

CONTROL = bytes.fromhex("21") + bytes(range(20))
UDP = f"udp remote {FAR[4]}:1194"


def key_text(key):
    """The key file for the kernel's end of an AES-256-GCM key."""
    lines = ["ovpn-key 1", "cipher AES-256-GCM"]
    for name, way in (("encrypt", key.rx), ("decrypt", key.tx)):
        if key.epoch:
            lines += [f"{name}-epoch-secret {way.secrets[0].hex()}"]
        else:
            lines += [f"{name}-key {way.key.hex()}"]
            lines += [f"{name}-nonce-tail {way.tail.hex()}"]
    return "\n".join(lines)


def watching(lab, line):
    process = spawn(lab, lab.host, line)
    assert process.stderr
    assert (ready := process.stderr.readline()).startswith("Watching"), ready
    return process


def on_terminal(lab, line, **how):
    master, slave = pty.openpty()
    lab.callback(os.close, master)
    lab.callback(os.close, slave)
    status, _, err = run(lab, line, stdout=slave, **how)
    os.write(slave, b"$")
    out = b""
    while not out.endswith(b"$"):
        out += os.read(master, 1 << 16)
    return status, out[:-1].decode(), err


def test_devices(lab):
    cli = Cli(lab, lab.host)
    eq(cli.run("show"), {"devices": []})
    cli.run("device add tun0 state down")
    made = cli.run("device add tun%d mode mp mtu 9000 address 10.8.0.1/24")
    has(made, name="tun1", ifindex=lab.host.index("tun1"))
    lab.host.udp("10.8.0.1")
    first, second = cli.run("device list")["devices"]
    has(first, name="tun0", mode="p2p", mtu=1428, up=False, peers=None)
    has(second, mode="mp", mtu=9000, up=True, client_to_client=False, listener=None)

    eq(cli.run("device set tun1 mtu 1300 client-to-client on state down"), {"ok": True})
    (changed,) = cli.run("show tun1")["devices"]
    has(changed, mtu=1300, client_to_client=True, up=False, peers=[])

    cli.fails("device add tun0", "EEXIST", "cannot create tun0")
    cli.fails("device add a/b", "EINVAL", "1 to 15 bytes")
    cli.fails("device add tun2 mtu 65535", "EINVAL", "maximum")
    cli.fails("device del tun2", "ENODEV", "there is no device tun2")
    cli.fails("device del lo", "EINVAL", "lo is not an ovpn device")
    cli.run("device del tun0")
    assert not lab.host.has_link("tun0")


def test_peer_settings(lab):
    dev, cli = lab.device(), Cli(lab, lab.host)
    cli.run(
        f"peer add ovpn0 5 udp local [::]:1194 remote [{FAR[6]}]:9 source {HOST[6]}"
        " vpn4 10.8.0.2 vpn6 fd08::2 keepalive-interval 600 keepalive-timeout 700"
        " mssfix 1200 framing stub-v2 data-v1 on passtos on float off"
        " cookie 0xffffffffffffffff"
    )
    (raw,) = dev.peers()
    has(raw, keepalive_interval=600, keepalive_timeout=700, cookie=2**64 - 1)
    has(raw["options"], mssfix=1200, framing="stub_v2", data_v1=1, no_float=1)
    want = {
        "id": 5,
        "cookie": 2**64 - 1,
        "family": "ovpn-dco",
        "transport": "udp",
        "remote": {"address": FAR[6], "port": 9},
        "local": {"address": HOST[6], "port": 1194},
        "vpn4": "10.8.0.2",
        "vpn6": "fd08::2",
        "keepalive_interval": 600,
        "keepalive_timeout": 700,
        "mssfix": 1200,
        "framing": "stub-v2",
        "data_v1": True,
        "passtos": True,
        "float": False,
        "last_rx_ms": None,
        "keys": {"primary": None, "secondary": None},
    }
    has(cli.peers("ovpn0")[0], **want)

    cli.run(f"peer set ovpn0 5 vpn6 none float on remote {FAR[4]}:7 source {HOST[4]}")
    want |= {"vpn6": None, "float": True, "remote": {"address": FAR[4], "port": 7}}
    want |= {"local": {"address": HOST[4], "port": 1194}}
    has(cli.run("show ovpn0 5")["devices"][0]["peers"][0], **want)

    for number in (300, 2, 40):
        cli.run(f"peer add ovpn0 {number} {UDP} local 1194 vpn6 fd08::1:{number}")
    cli.run("peer del ovpn0 5")
    eq([peer["id"] for peer in cli.peers("ovpn0")], [2, 40, 300])
    cli.fails("show ovpn0 5", "ENOENT", "peer 5 of ovpn0")


def test_socket_settings(lab):
    """Only the mark's table, or the bound device, leads to the far end."""
    cli, mock = Cli(lab, lab.host), lab.far.udp("0.0.0.0", 1194)
    lab.far.address(lab.far_wan, "198.51.100.1/32")
    lab.host.route("198.51.100.1/32", lab.wan, table=100)
    lab.host.rule(4, 100, mark=7)
    cli.run("device add tun0")
    for setting in ("mark 7", "bind-dev wan"):
        cli.run(f"peer add tun0 1 udp remote 198.51.100.1:1194 {setting}")
        cli.run(f"control send tun0 1 hex {CONTROL.hex()}")
        eq(mock.recv(100), CONTROL)
    cli.fails(f"peer add tun0 1 {UDP} bind-dev absent", "ENODEV", "absent")


def test_inherited_socket(lab):
    dev, sock = lab.device("p2p"), lab.host.udp("0.0.0.0", 5000)
    cli = Cli(lab, lab.host, pass_fds=[sock.fileno()])
    cli.fails(f"peer add ovpn0 1 {UDP} fd 999", "EBADF")
    cli.run(f"peer add ovpn0 1 {UDP} fd {sock.fileno()}")
    has(dev.peers()[0], local_port=5000)


def test_tcp_connect_and_listen(lab):
    cli, server = Cli(lab, lab.host), lab.far.tcp(6)
    server.bind((FAR[6], 1194))
    line = f"peer add tun0 1 tcp remote [{FAR[6]}]:1194 local 4000"
    cli.run("device add tun0")
    cli.fails(line, "ECONNREFUSED", f"[{FAR[6]}]:1194")
    cli.fails("peer add tun0 1 tcp listen 1194 wait 1", "ETIMEDOUT", "within 1 s")

    # It is refused at least once more before the server listens.
    failures = lab.host.snmp()["TcpAttemptFails"]
    cli.start(f"{line} wait {WAIT_TIMEOUT}")
    wait_for(lambda: lab.host.snmp()["TcpAttemptFails"] > failures)
    server.listen()
    cli.answer()
    eq(lab.far.own(server.accept()[0]).getpeername()[:2], (HOST[6], 4000))
    has(cli.peers()[0], transport="tcp", remote={"address": FAR[6], "port": 1194})


@cases(form=("classic", "epoch"))
def test_key_file_is_consumed(lab, form):
    peer, cli, folder = lab.peer(), Cli(lab, lab.host), scratch(lab)
    key, file = Key(key_id=3, form=form), folder / "my key"
    saved = ("\ufeff" + key_text(key).replace("\n", "\r\n")).encode()
    file.write_bytes(saved)
    (folder / "hard").hardlink_to(file)

    cli.fails(f"key install ovpn0 9 '{file}'", "ENOENT", "peer 9")
    cli.fails(f"key install ovpn0 1 '{file}' slot secondary", "EEXIST")
    eq(file.read_bytes(), saved)

    cli.run(f"key install ovpn0 1 '{file}' slot secondary key-id 3")
    cli.fails(f"key install ovpn0 1 '{file}'", "ENOENT", "does not exist")
    cli.fails(f"key install ovpn0 1 {folder}/hard", "EINVAL", "is empty")
    cli.run("key swap ovpn0 1")
    cli.run("key del ovpn0 1 secondary")
    peer.key = key
    peer.check()

    keys = cli.peers("ovpn0")[0]["keys"]
    has(keys, secondary=None)
    has(keys["primary"], key_id=3, cipher="AES-256-GCM", format=form, worn=False)
    has(keys["primary"], tx_packet_id=1, rx_packet_id=1, tx_epoch=key.epoch or None)
    has(keys["primary"], driver=peer.keys()["primary"]["driver"])


def test_key_sources(lab):
    peer, cli, folder = lab.peer(), Cli(lab, lab.host), scratch(lab)
    peer.key = Key()
    eq(run(lab, "key install ovpn0 1 -", key_text(peer.key)), (0, "", ""))
    peer.check()

    cli.fails("key install ovpn0 1 -", "EBUSY", "holds the batch")
    cli.fails("key install ovpn0 1 /dev/zero", "EMSGSIZE", "more than 4096 bytes")
    same = Key(block=os.urandom(128) * 2)
    (folder / "same").write_text(key_text(same))
    cli.fails(f"key install ovpn0 1 {folder}/same", "EINVAL", "cannot install")
    eq((folder / "same").read_text(), key_text(same))

    status, out, err = on_terminal(lab, f"key generate {folder}/a -")
    eq((status, out, "terminal" in err), (1, "", True))
    status, out, _ = run(lab, f"--json key generate {folder}/a -")
    eq((status, out.split()[0], "{" in out), (0, "ovpn-key", False))
    cli.fails(f"key generate {folder}/b {folder}/a", "EEXIST", "overwritten")
    eq(sorted(os.listdir(folder)), ["a", "same"])


def test_counters_have_ethtools_names(lab):
    peer, cli = lab.peer(), Cli(lab, lab.host)
    peer.check(size=1000)
    peer.send(b"", packet_id=1)
    peer.wait_drops(rx_replay=1)
    (device,) = cli.run("show")["devices"]
    drops = {f"drop_{name}": count for name, count in device["drops"].items()}
    eq(device["traffic"] | drops | device["events"], lab.host.ethtool_stats("ovpn0"))
    has(device["peers"][0], traffic=device["traffic"], drops=device["drops"])
    assert device["peers"][0]["last_rx_ms"] < WAIT_TIMEOUT * 1000


def test_readable_output(lab):
    peer = lab.peer(mssfix=1300)
    peer.check(size=1000)
    peer.send(b"", packet_id=1)
    peer.wait_drops(rx_replay=1)
    endpoint = f"{FAR[4]}:{peer.endpoint[1]}"
    status, out, _ = run(lab, "--batch -", "show\ndevice list\npeer list ovpn0\n")
    eq(status, 0)
    lines = [" ".join(line.split()) for line in out.splitlines()]
    for line in (
        "device: ovpn0",
        "link: up, mp, mtu 1428, 1 peer",
        "peer: 1",
        f"endpoint: {endpoint} over udp",
        "vpn address: 10.8.0.2, fd08::2",
        "primary key: AES-256-GCM, id 0",
        "options: mssfix 1300",
        "received: 1.00 KiB in 1 packet",
        "dropped: 1 rx_replay",
        "ovpn0 up mp 1428 1 1.00 KiB 1.00 KiB",
    ):
        assert line in lines, f"no {line!r} in {out}"
    assert lines[-1].startswith(f"1 udp {endpoint} 10.8.0.2, fd08::2 AES-256-GCM"), out
    assert "\033" not in out


def test_colour_only_on_a_terminal(lab):
    lab.device()
    env = os.environ | {"TERM": "xterm", "NO_COLOR": ""}
    assert "\033[" in on_terminal(lab, "", env=env)[1]
    assert "\033[" not in on_terminal(lab, "", env=env | {"NO_COLOR": "1"})[1]
    assert "\033[" not in on_terminal(lab, "--json", env=env)[1]
    assert "\033[" in run(lab, "--color always")[1]


@cases(transport=PROTOCOLS)
def test_control_packets(lab, transport):
    peer, cli, file = lab.peer(transport), Cli(lab, lab.host), scratch(lab) / "packet"
    largest = CONTROL.ljust(4096, b"\n")
    file.write_bytes(largest)
    cli.run(f"control send ovpn0 1 file {file}")
    eq(peer.get(), largest)
    cli.run(f"control send ovpn0 1 hex {largest.hex().upper()}")
    eq(peer.get(), largest)
    cli.fails(f"control send ovpn0 1 hex {largest.hex()}00", "EMSGSIZE")
    cli.fails("control send ovpn0 1 hex 2000000", None, "pairs")
    cli.fails("control send ovpn0 1 hex 200000", "EMSGSIZE", "fewer than 4")

    watch = watching(lab, "--json control watch ovpn0 count 1")
    cli.fails("control watch ovpn0", "EBUSY")
    peer.put(CONTROL, CONTROL)
    event = json.loads(watch.communicate()[0])
    eq(watch.returncode, 0)
    has(event, event="packet", device="ovpn0", peer=1, cookie=peer.cookie)
    has(event, opcode=4, key_id=1, length=len(CONTROL), hex=CONTROL.hex())


def test_monitor(lab):
    peer, cli = lab.peer(), Cli(lab, lab.host)
    watches = [watching(lab, f"{form} monitor ovpn0") for form in ("--json", "")]
    cli.run("device add other")
    cli.run(f"peer add other 1 {UDP}")
    cli.run("device del other")

    peer.key, file = Key(), scratch(lab) / "key"
    file.write_text(key_text(peer.key))
    cli.run(f"key install ovpn0 1 {file} packet-limit 64")
    peer.sock = lab.far.udp(FAR[4], 4444)
    peer.check_rx()
    assert watches[0].stdout
    floated = json.loads(watches[0].stdout.readline())
    has(floated, event="float-peer", remote={"address": FAR[4], "port": 4444})
    for _ in range(60):
        peer.check_tx()
    has(json.loads(watches[0].stdout.readline()), event="key-wear", key_id=0)

    cli.run("device del ovpn0")
    deleted = json.loads(watches[0].stdout.read())
    has(deleted, event="del-peer", device="ovpn0", reason="teardown", netnsid=None)
    has(deleted["traffic"], vpn_tx_packets=60, vpn_rx_packets=1)
    eq(
        re.findall(r"(?m)^[\d:]{8} ovpn0 peer 1: (.*)", watches[1].communicate()[0]),
        [
            f"floated to {FAR[4]}:4444",
            "key 0 is wearing out; replace it",
            "deleted (teardown), 60 B received, 3.52 KiB sent",
        ],
    )
    eq([watch.wait() for watch in watches], [0, 0])
    cli.fails("monitor count 1 timeout 1", "ETIMEDOUT", "0 of 1")


def test_exit_notice(lab):
    tunnel, cli = lab.tunnel("udp4"), Cli(lab, lab.host)
    notifications = lab.far.notifications()
    cli.run("peer exit ovpn0 1")
    has(notifications.expect("del_peer"), reason="exit")
    eq(tunnel.near.peer_ids(), [1])


def test_errors(lab):
    dev = lab.device()
    try:
        dev.do("del_peer", peer_id=7)
    except NetlinkError as refusal:
        words = f"cannot delete peer 7 of ovpn0: {refusal.text}"
    eq(run(lab, "peer del ovpn0 7"), (1, "", f"ovpnctl: {words} (ENOENT)\n"))
    usage = "ovpnctl: ID is missing; see 'ovpnctl help peer del'\n"
    eq(run(lab, "peer del ovpn0"), (2, "", usage))
    with open("/dev/full", "w") as full:
        eq(run(lab, "show", stdout=full)[0], 1)
    powerless = run(lab, "show", preexec_fn=lambda: libc("unshare", CLONE_NEWUSER))
    assert "CAP_NET_ADMIN" in powerless[2], powerless

    cli = Cli(lab, lab.host)
    cli.fails("frob", None, "unknown command 'frob'")
    cli.fails("peer", None, "needs a subcommand")
    cli.fails("show --frob", None, "unknown option '--frob'")
    cli.fails("-n absent show", "ENOENT", "no network namespace absent")


def test_batch(lab):
    file, far = scratch(lab) / "batch", path_of(lab.far)
    lines = f"\ufeff# made\n\n-n {far} device add a\ndevice add b\rfrob\ndevice add c"
    file.write_bytes(lines.replace("\n", "\r\n").encode())
    status, _, err = run(lab, f"--batch {file}")
    eq((status, err.split(": ")[1]), (2, f"{file}:5"))
    eq([lab.host.has_link(name) for name in "abc"], [False, True, False])
    assert lab.far.has_link("a")

    status, _, err = run(lab, f"--force --batch {file}")
    eq((status, err.count("\n"), lab.host.has_link("c")), (1, 3, True))
    assert "at most 16384 bytes" in run(lab, "--force --batch -", "x" * 20000)[2]
