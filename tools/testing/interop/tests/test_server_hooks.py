# SPDX-License-Identifier: MIT
"""Our server's hooks: what they are given, in which order, and what they decide."""

import asyncio
import fcntl
import signal
from collections.abc import Callable
from pathlib import Path

from lib import traffic
from lib.cases import cases
from lib.programs import OURS, STOCK, Program
from lib.server_fixture import Call, Office, start_crowd
from lib.tunnel import join
from ovpntest.netns import Lab
from ovpntest.wait import until

UNTIL_GO = "while [ -d @/ ] && [ ! -e @/go ]; do sleep 0.1; done"
NOTIFY = "explicit-exit-notify 1"
HOOKS = {
    "tls-verify": "",
    "auth-user-pass-verify": "via-env",
    "client-connect": "",
    "learn-address": "",
    "client-disconnect": "",
}
# Their values differ from one run to the next.
VARYING = (
    "_file", "_port", "trusted_ip", "time_", "bytes_", "daemon_pid", "daemon_start",
    "config", "OLDPWD",
)  # fmt: skip
# Stock names a gateway that our routes do not have, and files that are gone.
NOT_OURS = {"route_vpn_gateway", "route_gateway_1", "route_ipv6_gateway_1"}
LOGIN_FILES = {"auth_control_file", "auth_pending_file", "auth_failed_reason_file"}


async def record_a_visit(lab: Lab, program: Program, topology: str) -> dict[str, Call]:
    office = Office(lab, program.name)
    for name in HOOKS:
        office.script(name)
    hooks = ";".join(f'{name} "@/{name} own" {more}' for name, more in HOOKS.items())
    await office.start(
        f"{hooks}; topology {topology}; server-ipv6 fd00:8::/64; setenv SITE north",
        program,
    )
    options = f"{office.login('alice', 'secret')}; push-peer-info; setenv UV_TAG 7"
    client = await office.admit("client1", f"{options}; {NOTIFY}")
    await client.process.stop()
    await office.await_calls("client-disconnect")
    # Stock forgets addresses only much later, or when it exits.
    await office.server.process.stop()

    calls = {}
    for name, call in office.history():
        args = [arg for arg in call.args if not arg.endswith(".tmp")]
        calls[f"{name} {args} and {len(call.args) - len(args)} files"] = call
    return calls


@cases(topology=["subnet", "net30"])
async def hooks_get_what_stock_gives_them(lab, topology):
    ours, theirs = await asyncio.gather(
        record_a_visit(lab, OURS, topology), record_a_visit(lab, STOCK, topology)
    )
    assert sorted(ours) == sorted(theirs), (sorted(ours), sorted(theirs))
    differences = set()
    for name, call in theirs.items():
        for key, value in call.env.items():
            own = ours[name].env.get(key)
            varies = any(part in key for part in (*VARYING, "HWADDR"))
            if key in LOGIN_FILES and not name.startswith("auth-"):
                continue
            if key not in NOT_OURS and (own is None if varies else own != value):
                differences.add((key, value, own))
    assert not differences, differences


@cases()
async def connect_hook_configures_or_refuses(lab):
    office = Office(lab)
    office.write(
        "ccd/client1",
        'ifconfig-push 10.8.0.50 255.255.255.0;push "dhcp-option DOMAIN ccd"',
    )
    office.script(
        "connect",
        "case $common_name in"
        " client1) printf 'ifconfig-push 10.8.0.60 255.255.255.0\\n"
        'push "dhcp-option DOMAIN hook"\''
        ' >"$1";; client2) exit 1;; client3) echo disable >"$1";;'
        ' client4) echo "ifconfig-push nonsense" >"$1";; esac',
    )
    office.script("disconnect")
    await office.start(
        "client-config-dir @/ccd; client-connect @/connect;"
        "client-disconnect @/disconnect"
    )
    client, *_ = await asyncio.gather(
        office.admit("client1"),
        office.refuse("client-connect .*status 1", "client2"),
        office.refuse("says 'disable'", "client3"),
        office.refuse("has an error", "client4"),
    )
    assert client.address == "10.8.0.60"
    assert client.process.count(
        "PUSH_REPLY.*dhcp-option DOMAIN ccd,dhcp-option DOMAIN hook"
    )

    sockets = await traffic.connect(client.host, office.host, "10.8.0.1")
    await traffic.transfer(*sockets, 200_000)
    assert await office.server.process.stop() == 0
    left = {call.env["common_name"]: call.env for call in office.calls("disconnect")}
    assert sorted(left) == ["client1", "client3", "client4"]
    assert left["client1"]["ifconfig_pool_remote_ip"] == "10.8.0.60"
    for counter in ("bytes_received", "bytes_sent"):
        assert 200_000 < int(left["client1"][counter]) < 400_000
    assert not list(office.folder.glob("*.tmp"))


@cases()
async def deferred_connect_hook(lab):
    office = Office(lab)
    office.script("connect", "echo 2 >$client_connect_deferred_file")
    await office.start("client-connect @/connect")

    for number, verdict in enumerate("01", 1):
        client = await office.call()
        env = (await office.await_calls("connect", number))[-1].env
        await asyncio.sleep(0.5)
        assert not office.server.process.count(": connected")
        lines = "ifconfig-push 10.8.0.70 255.255.255.0\n"
        Path(env["client_connect_config_file"]).write_text(lines)
        Path(env["client_connect_deferred_file"]).write_text(verdict)
        if verdict == "0":
            await client.process.expect("AUTH_FAILED")
    await join(office.server, client)
    assert client.address == "10.8.0.70"


@cases()
async def emptied_verdict_of_a_connect_hook_is_awaited(lab):
    office = Office(lab)
    # What 'check >FILE &' leaves until the check has ended.
    office.script("connect", "f=$client_connect_deferred_file; echo 2 >$f; : >$f")
    server = await office.start("client-connect @/connect")
    client = await office.call()
    [call] = await office.await_calls("connect")
    await asyncio.sleep(0.5)
    assert not server.process.count(": connected")
    Path(call.env["client_connect_deferred_file"]).write_text("0")
    await client.process.expect("AUTH_FAILED")


@cases()
async def a_successors_hooks_follow_its_predecessors(lab):
    office = Office(lab)
    office.write("ccd/client1", "iroute 192.168.2.0 255.255.255.0")
    office.script("connect")
    office.script("disconnect", "sleep 1")
    office.script("learn")
    await office.start(
        "client-config-dir @/ccd; client-connect @/connect;"
        "client-disconnect @/disconnect; learn-address @/learn"
    )
    first = await office.admit()
    await first.process.stop(signal.SIGKILL)
    second = await office.admit()
    assert second.address == first.address

    story = [
        " ".join(call.args) if name == "learn" else name
        for name, call in office.history()
    ]
    arrival = ["connect", "add 10.8.0.2 client1", "add 192.168.2.0/24 client1"]
    departure = ["disconnect", "delete 192.168.2.0/24", "delete 10.8.0.2"]
    assert story == arrival + departure + arrival, story


@cases()
async def one_who_leaves_during_its_connect_hook_is_seen_off(lab):
    office = Office(lab)
    office.script("connect", "until [ -e @/go ]; do sleep 0.1; done")
    office.script("disconnect")
    server = await office.start(
        "proto tcp; client-connect @/connect; client-disconnect @/disconnect"
    )
    client = await office.call("client1", "proto tcp")
    await office.await_calls("connect")
    await client.process.stop(signal.SIGKILL)
    await server.process.expect("client1/.*refused")
    assert not office.calls("disconnect")
    office.write("go", "")
    [call] = await office.await_calls("disconnect")
    assert call.env["ifconfig_pool_remote_ip"] == "10.8.0.2"


@cases()
async def clients_that_left_do_not_pile_up_behind_their_hooks(lab):
    office = Office(lab)
    office.script("disconnect", UNTIL_GO)
    server = await office.start(
        "proto tcp; duplicate-cn; max-clients 1; client-disconnect @/disconnect"
    )
    for number in 1, 2:
        client = await office.admit("client1", "proto tcp")
        await client.process.stop(signal.SIGKILL)
        await office.await_calls("disconnect", number)

    client = await office.call("client1", "proto tcp")
    await server.process.expect("refused: too many clients that left")
    office.write("go", "")
    await join(server, client)


@cases()
async def one_who_is_refused_for_waiting_hooks_displaces_nobody(lab):
    office = Office(lab)
    office.script("disconnect", UNTIL_GO)
    server = await office.start(
        "proto tcp; max-clients 2; client-disconnect @/disconnect"
    )
    first = await office.admit("client1", "proto tcp")
    for number in 1, 2, 3:
        client = await office.admit(f"client{number + 1}", "proto tcp")
        await client.process.stop(signal.SIGKILL)
        await office.await_calls("disconnect", number)

    await office.call("client1", "proto tcp")
    await server.process.expect("refused: too many clients that left")
    await traffic.reach(first.host, office.host, "10.8.0.1")
    office.write("go", "")


@cases()
async def learn_address_may_refuse(lab):
    office = Office(lab)
    office.write(
        "ccd/client1",
        "iroute 192.168.2.0 255.255.255.0;iroute 192.168.3.0 255.255.255.0",
    )
    office.script("learn", '[ "$3" != client2 ] && [ "$2" != 192.168.3.0/24 ]')
    await office.start("client-config-dir @/ccd; learn-address @/learn")
    await office.admit("client1")
    routes = "".join(await office.host.ip("route show"))
    assert "192.168.2.0/24" in routes and "192.168.3.0/24" not in routes
    await office.refuse("10.8.0.3: the learn-address script", "client2")


@cases()
async def tls_verify_decides(lab):
    office = Office(lab)
    office.script("verify", '[ "$2" != CN=client2 ]')
    await office.start("tls-verify @/verify")
    await office.admit("client1")
    await office.call("client2")
    await office.server.process.expect("refused: .*tls-verify")
    assert not office.server.process.count("client2.*connected")


def hanging_hook(office: Office, first: str) -> tuple[Path, Callable[[], None]]:
    """Makes @/hang. Returns a file with a byte for each call, and what ends them."""
    calls = office.folder / "hung"
    calls.touch()
    lock = office.lab.resources.enter_context(office.write("lock", "").open())
    fcntl.flock(lock, fcntl.LOCK_EX)
    body = f"#!/bin/sh;{first};echo >>@/hung;exec flock -s @/lock true >&- 2>&-"
    office.write("hang", body).chmod(0o755)
    return calls, lock.close


async def await_hung(calls: Path, count: int) -> None:
    async def enough() -> bool:
        return calls.stat().st_size >= count

    await until(f"{count} hooks to hang", enough)


@cases(hook=["client-disconnect", "learn-address"])
async def hanging_hooks_of_those_who_left_hold_up_nobody(lab, hook):
    office = Office(lab)
    hung, release = hanging_hook(office, '[ "$1" = add -o "$1" = update ] && exit')
    server = await office.start(
        f"{hook} @/hang; tls-verify /bin/true; duplicate-cn; script-timeout 600"
    )
    connected = await office.admit("client1", "reneg-sec 2")
    crowd = start_crowd(server, "client2")
    crowd.write("connect 80\nleave\n")
    await await_hung(hung, 64)

    await server.await_rekeys(2)
    await traffic.reach(connected.host, office.host, server.address)
    await office.admit("client3")
    assert connected.process.count("Initialization Sequence Completed") == 1
    release()


@cases(hook=["client-connect", "tls-verify"])
async def hanging_hooks_of_newcomers_hold_up_no_other(lab, hook):
    office = Office(lab)
    hung, release = hanging_hook(office, '[ "$common_name" = client2 ] || exit 0')
    server = await office.start(
        f"{hook} @/hang; duplicate-cn; script-timeout 600; hand-window 600"
    )
    for _ in range(5):
        start_crowd(server, "client2").write("connect 16\n")
    await await_hung(hung, 48)
    await office.admit("client1")
    await await_hung(hung, 80)
    release()


@cases(path=["default", "setenv"])
async def hooks_find_programs_by_name(lab, path):
    office = Office(lab)
    # Unlike a shell, env has no PATH of its own that includes sbin.
    office.script("connect", "/usr/bin/env sysctl --version")
    own = "/usr/sbin:/usr/bin:/opt/bin"
    setenv = f"setenv PATH {own}" if path == "setenv" else ""
    await office.start(f"client-connect @/connect; {setenv}")
    await office.call()
    [call] = await office.await_calls("connect")
    default = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
    assert call.env.get("PATH") == (own if setenv else default), call.env
    await office.server.process.expect("client1/.*: connected")
