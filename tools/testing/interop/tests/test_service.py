# SPDX-License-Identifier: MIT
"""The daemon under its systemd units, and its privileged helper, ovpn-keeper."""

import asyncio
import os
import shutil
import signal
from pathlib import Path

from lib.cases import cases
from lib.files import script
from lib.management import StockManagement
from lib.programs import READY, Program
from lib.tunnel import AS_CLIENT, AS_SERVER, connect, prepare, reconnected
from ovpntest.env import PKI, TOP
from ovpntest.wait import POLL_INTERVAL, TIMEOUT, until, waiting_for

UNITS = TOP / "userspace/openvpnd/systemd"
NOBODY = 65534
SECRET = "intact\n"


def unit_setting(role, name):
    text = "".join((UNITS / f"{n}.service").read_text() for n in (role, "common"))
    pairs = (line.partition("=") for line in text.splitlines())
    return " ".join(value for key, _, value in pairs if key == name).split()


def start_as_unit(client):
    """With the options that follow the config in the unit's command."""
    words = unit_setting("client", "ExecStart")
    more = " ".join(words[words.index("%i.conf") + 1 :])
    path = client.host.lab.folder / "unit"
    script(path, f'exec {client.program.locate()} "$@" {more}')
    client.program = Program(client.program.name, lambda: str(path), ours=True)


def unit_restarts_after(status, role="client"):
    assert unit_setting(role, "Restart") == ["on-failure"]
    return status and str(status) not in unit_setting(role, "RestartPreventExitStatus")


@cases(started=["by-unit", "by-hand"], refusal=["login", "retried-login", "halt"])
async def refused_client_stays_down(lab, started, refusal):
    login = lab.folder / "login"
    login.write_text("alice\nsecret\n")
    check = "/bin/true" if refusal == "halt" else "/bin/false"
    own = f"auth-user-pass {login}"
    if refusal == "retried-login":
        own += "; auth-retry nointeract; connect-retry 0; connect-retry-max 2"
    hook = f"script-security 3; auth-user-pass-verify {check} via-env"
    tunnel = await prepare(lab, AS_CLIENT, server=hook, client=own)
    management = StockManagement(tunnel.server)
    if started == "by-unit":
        start_as_unit(tunnel.client)
    await tunnel.launch()
    if refusal == "halt":
        await tunnel.client.ready()
        await management.command("client-kill 0 HALT")
    status = await tunnel.client.process.wait()
    assert tunnel.client.process.count("sent (AUTH_FAILED|HALT)")
    if started == "by-unit":
        assert status and not unit_restarts_after(status), status
    else:
        assert status == 1


@cases()
async def unit_restarts_a_client_that_failed_otherwise(lab):
    tunnel = await prepare(lab, AS_CLIENT)
    start_as_unit(tunnel.client)
    await tunnel.start()
    await tunnel.client.host.ip("link del tun0")
    assert unit_restarts_after(await tunnel.client.process.wait())


def signal_privsep_helper(end, how):
    """Returns a pidfd, which stays valid even if the pid is reused."""
    pid = end.process.pid
    [helper] = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    assert Path(f"/proc/{helper}/comm").read_text() == "ovpn-keeper\n"
    handle = os.pidfd_open(int(helper))
    end.host.lab.resources.callback(os.close, handle)
    signal.pidfd_send_signal(handle, how)
    return handle


@cases(pair=[AS_SERVER, AS_CLIENT])
async def daemon_exits_when_its_keeper_dies(lab, pair):
    tunnel = await connect(lab, pair, ours="user nobody")
    signal_privsep_helper(tunnel.ours, signal.SIGKILL)
    status = await tunnel.ours.process.wait()
    assert unit_restarts_after(status, "server" if pair.server.ours else "client")
    assert tunnel.ours.process.count("ERROR: .*ovpn-keeper") == 1
    assert not tunnel.ours.host.has_device("tun0")


@cases(long=True)
async def daemon_exits_when_its_keeper_hangs(lab):
    tunnel = await connect(lab, AS_SERVER, ours=f"user nobody; status {lab.folder}/s 1")
    server = tunnel.server.process
    helper = signal_privsep_helper(tunnel.server, signal.SIGSTOP)
    try:
        async with waiting_for("the server to exit", 90 + TIMEOUT):
            while server.running:
                await asyncio.sleep(POLL_INTERVAL)
    finally:
        signal.pidfd_send_signal(helper, signal.SIGKILL)
    assert await server.wait() == 1
    assert server.count("ERROR: .*ovpn-keeper")


def write_secret(path, text=SECRET):
    path.parent.mkdir(exist_ok=True)
    path.write_text(text)
    path.chmod(0o600)
    return path


def users_folder(lab):
    lab.folder.chmod(0o755)
    folder = lab.folder / "users"
    folder.mkdir()
    os.chown(folder, NOBODY, NOBODY)
    return folder


def users_link(path, target):
    path.symlink_to(target)
    os.lchown(path, NOBODY, NOBODY)


async def reload(server):
    """Returns whether the new configuration is in force."""
    line = len(server.process.lines)
    server.process.send(signal.SIGHUP)
    line = await server.process.expect("configuration (is|stays) in force", line)
    return "new configuration" in server.process.lines[line]


@cases(way=["symlink", "folder-symlink", "hard-link", "rename", "folder-rename"])
async def keeper_reads_no_other_file(lab, way):
    folder = users_folder(lab)
    named = folder / ("sub/more.conf" if "folder" in way else "more.conf")
    write_secret(named, "verb 3\n")
    place = folder if "rename" in way else lab.folder
    secret = write_secret(place / "private/more.conf", "swordfish\n")
    tunnel = await prepare(lab, AS_SERVER, server=f"user nobody; config {named}")
    server = tunnel.server
    server.start()
    await server.ready()
    assert await reload(server)

    if "folder" in way:
        named, secret = named.parent, secret.parent
    named.rename(folder / "old")
    if "symlink" in way:
        users_link(named, secret)
    elif "rename" in way:
        secret.rename(named)
    else:
        named.hardlink_to(secret)
    assert not await reload(server)
    assert not server.process.count("swordfish")
    assert server.process.count("more.conf.*Permission denied")


@cases(owner=["root", "user"])
async def keeper_follows_renewed_links(lab, owner):
    """The layout is certbot's: symlinks in live/ to private files in archive/."""
    top = users_folder(lab) if owner == "user" else lab.folder
    (top / "live").mkdir()
    (top / "archive").mkdir()
    link = top / "live/key.pem"

    def renew(number):
        key = top / f"archive/key{number}.pem"
        shutil.copy(PKI / "server.key", key)
        key.chmod(0o600)
        link.unlink(missing_ok=True)
        link.symlink_to(f"../archive/{key.name}")
        for path in (key, link, link.parent) if owner == "user" else ():
            os.lchown(path, NOBODY, NOBODY)
        return key

    first = renew(1)
    tunnel = await connect(lab, AS_SERVER, server=f"user nobody; key {link}")
    renew(2)
    first.unlink()
    assert await reload(tunnel.server)
    tunnel.client.process.send(signal.SIGUSR1)
    await reconnected(tunnel.client)


OUTPUTS = ["status", "writepid", "log", "log-append", "ifconfig-pool-persist"]


RENAMED_LINKS = ["roots-symlink", "roots-folder-symlink", "symlink-in-roots-folder"]


@cases(option=OUTPUTS, way=["symlink", "folder-symlink", "hard-link", *RENAMED_LINKS])
async def link_left_for_the_next_start_is_not_written_through(lab, option, way):
    folder = users_folder(lab)
    secret = write_secret(lab.folder / "private/file")
    named = folder / ("sub/file" if "folder" in way else "file")
    if way == "hard-link":
        # The unit lacks CAP_FOWNER, so a file of a third user is the harder case.
        os.chown(secret, 1, 1)
        named.hardlink_to(secret)
    elif way == "symlink":
        users_link(named, secret)
    elif way == "roots-folder-symlink":
        named.parent.symlink_to(secret.parent)
    elif way in RENAMED_LINKS:
        named.parent.mkdir(exist_ok=True)
        named.symlink_to(secret)
    else:
        users_link(named.parent, secret.parent)
    pid = lab.folder / "pid"
    own = f"user nobody; writepid {pid}; {option} {named}"
    server = (await prepare(lab, AS_SERVER, server=own)).server
    without = "setpriv --bounding-set -fowner"
    launcher = script(
        lab.folder / "launch", f'exec {without} {server.program.locate()} "$@"'
    )
    server.program = Program("openvpnd", lambda: str(launcher), ours=True)
    server.start()

    async def settled():
        touched = secret.read_text() != SECRET
        return touched or not server.process.running or server.process.count(READY)

    await until("the server to start or give up", settled)
    await server.process.stop()
    assert secret.read_text() == SECRET
    if way != "hard-link" or "log" in option:
        assert server.process.count("link.* 'user' may have made")


@cases(folder=["roots", "sticky"])
async def status_is_written_through_a_link_of_roots(lab, folder):
    link, real = lab.folder / "links/status", write_secret(lab.folder / "private/file")
    link.parent.mkdir()
    link.parent.chmod(0o1777 if folder == "sticky" else 0o755)
    link.symlink_to(real)
    await connect(lab, AS_SERVER, server=f"user nobody; status {link} 1")

    async def listed():
        return "client1" in real.read_text()

    await until("the client in the status file", listed)
    assert link.is_symlink()


@cases()
async def log_is_written_through_dev_stdout(lab):
    await connect(lab, AS_SERVER, server="user nobody; log-append /dev/stdout")
