# SPDX-License-Identifier: MIT
"""The threads that run a server's TLS handshakes, beside the rest of the daemon."""

import resource
import signal
from pathlib import Path

from lib.cases import cases
from lib.programs import SETUP
from lib.server_fixture import ServerFixture, start_crowd
from lib.tunnel import Endpoint
from ovpntest.wait import until

IDENTITY = ["Uid", "Gid", "Groups", "CapPrm", "CapEff", "CapAmb"]


def status_of(task: Path) -> dict[str, str]:
    lines = (task / "status").read_text().splitlines()
    return {name: value.strip() for name, _, value in (s.partition(":") for s in lines)}


def tls_threads(server: Endpoint) -> list[dict[str, str]]:
    try:
        tasks = [*map(status_of, Path(f"/proc/{server.process.pid}/task").iterdir())]
    except (FileNotFoundError, ProcessLookupError):
        return tls_threads(server)
    return [task for task in tasks if task["Name"] == "ovpn-tls"]


@cases(drop=["user nobody", "group nogroup"], smoke="*/user*")
async def tls_threads_are_unprivileged_and_end_when_idle(lab, drop):
    fixture = ServerFixture(lab)
    server = await fixture.start(drop)
    assert not tls_threads(server)
    client = await fixture.connect_client("client1", "reneg-sec 1")

    async def running() -> list[dict[str, str]]:
        return tls_threads(server)

    async def ended() -> bool:
        return not tls_threads(server)

    loop = status_of(Path(f"/proc/{server.process.pid}"))
    for thread in await until("a TLS thread", running):
        assert [thread[key] for key in IDENTITY] == [loop[key] for key in IDENTITY]
        assert int(thread["SigBlk"], 16) & 1 << signal.SIGTERM - 1
    await client.process.stop()
    await until("the TLS threads to end", ended)
    await fixture.connect_client("client2")


@cases(plane="tun")
async def handshakes_go_on_where_no_thread_can_start(lab):
    fixture = ServerFixture(lab)
    server = await fixture.start("user nobody")
    nobody = ["setpriv", "--reuid=nobody", "--regid=nogroup", "--clear-groups"]
    nobody += ["--inh-caps=+net_admin", "--ambient-caps=+net_admin"]
    limit = [*nobody, "prlimit", f"--pid={server.process.pid}"]
    await fixture.host.run(*limit, "--nproc=1:")
    await fixture.connect_client()
    await fixture.connect_client("client2")
    assert server.process.count("cannot start a thread ovpn-tls") == 1
    # LeakSanitizer needs a thread at the exit.
    if SETUP.asan:
        most = resource.getrlimit(resource.RLIMIT_NPROC)[1]
        await fixture.host.run(*limit, f"--nproc={most}:")


@cases(plane="tun")
async def reloads_hooks_and_exit_amid_handshakes(lab):
    fixture = ServerFixture(lab)
    await fixture.revoke("client4")
    fixture.write("hook", "#!/bin/sh;exec grep -q 'SigBlk:.0*$' /proc/self/status")
    (fixture.folder / "hook").chmod(0o755)
    server = await fixture.start(
        "duplicate-cn; cert server-rsa.crt; key server-rsa.key; crl-verify @/crl.pem;"
        "client-connect @/hook"
    )
    crowd = start_crowd(server)
    crowd.write("connect 100\nrekey\n")
    while crowd.count("^done") < 2:
        assert crowd.running
        await fixture.reload()
    assert server.process.count(": connected") == 100
    assert not server.process.count("refused|disconnected")

    line = len(server.process.lines)
    crowd.write("pace 100\nconnect 100\n")
    await server.process.expect("authenticated over", line)
    assert await server.process.stop() == 0
