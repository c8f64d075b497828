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
from lib.server_fixture import HookCall, ServerFixture, start_crowd
from lib.tunnel import await_connected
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
# Parts of the names of variables whose values differ from run to run.
VARYING = (
    "_file", "_port", "trusted_ip", "time_", "bytes_", "daemon_pid", "daemon_start",
    "config", "OLDPWD",
)  # fmt: skip
# Stock sets these to the first client's address, where our routes must not lead.
NOT_OURS = {"route_vpn_gateway", "route_gateway_1", "route_ipv6_gateway_1"}
# Stock also passes these to later hooks, when the files no longer exist.
LOGIN_FILES = {"auth_control_file", "auth_pending_file", "auth_failed_reason_file"}


async def record_hook_calls(
    lab: Lab, program: Program, topology: str
) -> dict[str, HookCall]:
    fixture = ServerFixture(lab, program.name)
    for name in HOOKS:
        fixture.script(name)
    hooks = ";".join(f'{name} "@/{name} own" {more}' for name, more in HOOKS.items())
    await fixture.start(
        f"{hooks}; topology {topology}; server-ipv6 fd00:8::/64; setenv SITE north",
        program,
    )
    options = (
        f"{fixture.login_option('alice', 'secret')}; push-peer-info; setenv UV_TAG 7"
    )
    client = await fixture.connect_client("client1", f"{options}; {NOTIFY}")
    await client.process.stop()
    await fixture.await_calls("client-disconnect")
    # Stock calls 'learn-address delete' only much later, or when it exits.
    await fixture.server.process.stop()

    calls = {}
    for name, call in fixture.hook_history():
        args = [arg for arg in call.args if not arg.endswith(".tmp")]
        calls[f"{name} {args} and {len(call.args) - len(args)} files"] = call
    return calls


@cases(topology=["subnet", "net30"])
async def hooks_get_what_stock_gives_them(lab, topology):
    ours, theirs = await asyncio.gather(
        record_hook_calls(lab, OURS, topology), record_hook_calls(lab, STOCK, topology)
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


@cases(plane="tun")
async def hook_can_route_via_the_vpn_gateway(lab):
    fixture = ServerFixture(lab)
    fixture.script(
        "route-up",
        'ip route add 10.9.0.0/24 via "$route_gateway_1" &&'
        ' ip route add 10.10.0.0/24 via "$route_vpn_gateway"',
    )
    routes = "route 10.9.0.0 255.255.255.0; route-noexec; route-up @/route-up"
    server = await fixture.start(f"topology subnet; {routes}")
    for address in ("10.9.0.1", "10.10.0.1"):
        route = (await server.host.ip(f"route get {address}"))[0]
        assert route.startswith(f"{address} dev tun"), route


@cases()
async def connect_hook_configures_or_refuses(lab):
    fixture = ServerFixture(lab)
    fixture.write(
        "ccd/client1",
        'ifconfig-push 10.8.0.50 255.255.255.0;push "dhcp-option DOMAIN ccd"',
    )
    fixture.script(
        "connect",
        "case $common_name in"
        " client1) printf 'ifconfig-push 10.8.0.60 255.255.255.0\\n"
        'push "dhcp-option DOMAIN hook"\''
        ' >"$1";; client2) exit 1;; client3) echo disable >"$1";;'
        ' client4) echo "ifconfig-push nonsense" >"$1";; esac',
    )
    fixture.script("disconnect")
    await fixture.start(
        "client-config-dir @/ccd; client-connect @/connect;"
        "client-disconnect @/disconnect"
    )
    client, *_ = await asyncio.gather(
        fixture.connect_client("client1"),
        fixture.expect_refusal("client-connect .*status 1", "client2"),
        fixture.expect_refusal("says 'disable'", "client3"),
        fixture.expect_refusal("has an error", "client4"),
    )
    assert client.address == "10.8.0.60"
    assert client.process.count(
        "PUSH_REPLY.*dhcp-option DOMAIN ccd,dhcp-option DOMAIN hook"
    )

    sockets = await traffic.connect(client.host, fixture.host, "10.8.0.1")
    await traffic.transfer(*sockets, 200_000)
    assert await fixture.server.process.stop() == 0
    left = {call.env["common_name"]: call.env for call in fixture.calls("disconnect")}
    assert sorted(left) == ["client1", "client3", "client4"]
    assert left["client1"]["ifconfig_pool_remote_ip"] == "10.8.0.60"
    for counter in ("bytes_received", "bytes_sent"):
        assert 200_000 < int(left["client1"][counter]) < 400_000
    assert not list(fixture.folder.glob("*.tmp"))


@cases()
async def deferred_connect_hook(lab):
    fixture = ServerFixture(lab)
    fixture.script("connect", "echo 2 >$client_connect_deferred_file")
    await fixture.start("client-connect @/connect")

    for number, verdict in enumerate("01", 1):
        client = await fixture.start_client()
        env = (await fixture.await_calls("connect", number))[-1].env
        await asyncio.sleep(0.5)
        assert not fixture.server.process.count(": connected")
        lines = "ifconfig-push 10.8.0.70 255.255.255.0\n"
        Path(env["client_connect_config_file"]).write_text(lines)
        Path(env["client_connect_deferred_file"]).write_text(verdict)
        if verdict == "0":
            await client.process.expect("AUTH_FAILED")
    await await_connected(fixture.server, client)
    assert client.address == "10.8.0.70"


@cases()
async def emptied_verdict_of_a_connect_hook_is_awaited(lab):
    fixture = ServerFixture(lab)
    # What 'check >FILE &' leaves until the check has ended.
    fixture.script("connect", "f=$client_connect_deferred_file; echo 2 >$f; : >$f")
    server = await fixture.start("client-connect @/connect")
    client = await fixture.start_client()
    [call] = await fixture.await_calls("connect")
    await asyncio.sleep(0.5)
    assert not server.process.count(": connected")
    Path(call.env["client_connect_deferred_file"]).write_text("0")
    await client.process.expect("AUTH_FAILED")


@cases()
async def a_successors_hooks_follow_its_predecessors(lab):
    fixture = ServerFixture(lab)
    fixture.write("ccd/client1", "iroute 192.168.2.0 255.255.255.0")
    fixture.script("connect")
    fixture.script("disconnect", "sleep 1")
    fixture.script("learn")
    await fixture.start(
        "client-config-dir @/ccd; client-connect @/connect;"
        "client-disconnect @/disconnect; learn-address @/learn"
    )
    first = await fixture.connect_client()
    await first.process.stop(signal.SIGKILL)
    second = await fixture.connect_client()
    assert second.address == first.address

    order = [
        " ".join(call.args) if name == "learn" else name
        for name, call in fixture.hook_history()
    ]
    on_connect = ["connect", "add 10.8.0.2 client1", "add 192.168.2.0/24 client1"]
    on_disconnect = ["disconnect", "delete 192.168.2.0/24", "delete 10.8.0.2"]
    assert order == on_connect + on_disconnect + on_connect, order


@cases()
async def one_who_leaves_during_its_connect_hook_is_seen_off(lab):
    fixture = ServerFixture(lab)
    fixture.script("connect", "until [ -e @/go ]; do sleep 0.1; done")
    fixture.script("disconnect")
    server = await fixture.start(
        "proto tcp; client-connect @/connect; client-disconnect @/disconnect"
    )
    client = await fixture.start_client("client1", "proto tcp")
    await fixture.await_calls("connect")
    await client.process.stop(signal.SIGKILL)
    await server.process.expect("client1/.*refused")
    assert not fixture.calls("disconnect")
    fixture.write("go", "")
    [call] = await fixture.await_calls("disconnect")
    assert call.env["ifconfig_pool_remote_ip"] == "10.8.0.2"


@cases()
async def clients_that_left_do_not_pile_up_behind_their_hooks(lab):
    fixture = ServerFixture(lab)
    fixture.script("disconnect", UNTIL_GO)
    server = await fixture.start(
        "proto tcp; duplicate-cn; max-clients 1; client-disconnect @/disconnect"
    )
    for number in 1, 2:
        client = await fixture.connect_client("client1", "proto tcp")
        await client.process.stop(signal.SIGKILL)
        await fixture.await_calls("disconnect", number)

    client = await fixture.start_client("client1", "proto tcp")
    await server.process.expect("refused: too many clients that left")
    fixture.write("go", "")
    await await_connected(server, client)


@cases()
async def one_who_is_refused_for_waiting_hooks_displaces_nobody(lab):
    fixture = ServerFixture(lab)
    fixture.script("disconnect", UNTIL_GO)
    server = await fixture.start(
        "proto tcp; max-clients 2; client-disconnect @/disconnect"
    )
    first = await fixture.connect_client("client1", "proto tcp")
    for number in 1, 2, 3:
        client = await fixture.connect_client(f"client{number + 1}", "proto tcp")
        await client.process.stop(signal.SIGKILL)
        await fixture.await_calls("disconnect", number)

    await fixture.start_client("client1", "proto tcp")
    await server.process.expect("refused: too many clients that left")
    await traffic.reach(first.host, fixture.host, "10.8.0.1")
    fixture.write("go", "")


@cases()
async def learn_address_may_refuse(lab):
    fixture = ServerFixture(lab)
    fixture.write(
        "ccd/client1",
        "iroute 192.168.2.0 255.255.255.0;iroute 192.168.3.0 255.255.255.0",
    )
    fixture.script("learn", '[ "$3" != client2 ] && [ "$2" != 192.168.3.0/24 ]')
    await fixture.start("client-config-dir @/ccd; learn-address @/learn")
    await fixture.connect_client("client1")
    routes = "".join(await fixture.host.ip("route show"))
    assert "192.168.2.0/24" in routes and "192.168.3.0/24" not in routes
    await fixture.expect_refusal("10.8.0.3: the learn-address script", "client2")


@cases()
async def tls_verify_decides(lab):
    fixture = ServerFixture(lab)
    fixture.script("verify", '[ "$2" != CN=client2 ]')
    await fixture.start("tls-verify @/verify")
    await fixture.connect_client("client1")
    await fixture.start_client("client2")
    await fixture.server.process.expect("refused: .*tls-verify")
    assert not fixture.server.process.count("client2.*connected")


def hanging_hook(fixture: ServerFixture, first: str) -> tuple[Path, Callable[[], None]]:
    """Make the hook @/hang, which runs `first` and then blocks.

    Returns a file that grows by a byte at each call, and a function that unblocks all.
    """
    calls = fixture.folder / "hung"
    calls.touch()
    lock = fixture.lab.resources.enter_context(fixture.write("lock", "").open())
    fcntl.flock(lock, fcntl.LOCK_EX)
    body = f"#!/bin/sh;{first};echo >>@/hung;exec flock -s @/lock true >&- 2>&-"
    fixture.write("hang", body).chmod(0o755)
    return calls, lock.close


async def await_hung(calls: Path, count: int) -> None:
    async def enough() -> bool:
        return calls.stat().st_size >= count

    await until(f"{count} hooks to hang", enough)


@cases(hook=["client-disconnect", "learn-address"])
async def hanging_hooks_of_those_who_left_hold_up_nobody(lab, hook):
    fixture = ServerFixture(lab)
    hung, release = hanging_hook(fixture, '[ "$1" = add -o "$1" = update ] && exit')
    server = await fixture.start(
        f"{hook} @/hang; tls-verify /bin/true; duplicate-cn; script-timeout 600"
    )
    connected = await fixture.connect_client("client1", "reneg-sec 2")
    crowd = start_crowd(server, "client2")
    crowd.write("connect 80\nleave\n")
    await await_hung(hung, 64)

    await server.await_rekeys(2)
    await traffic.reach(connected.host, fixture.host, server.address)
    await fixture.connect_client("client3")
    assert connected.process.count("Initialization Sequence Completed") == 1
    release()


@cases(hook=["client-connect", "tls-verify"])
async def hanging_hooks_of_newcomers_hold_up_no_other(lab, hook):
    fixture = ServerFixture(lab)
    hung, release = hanging_hook(fixture, '[ "$common_name" = client2 ] || exit 0')
    server = await fixture.start(
        f"{hook} @/hang; duplicate-cn; script-timeout 600; hand-window 600"
    )
    for _ in range(5):
        start_crowd(server, "client2").write("connect 16\n")
    await await_hung(hung, 48)
    await fixture.connect_client("client1")
    await await_hung(hung, 80)
    release()


@cases(path=["default", "setenv"])
async def hooks_find_programs_by_name(lab, path):
    fixture = ServerFixture(lab)
    # Unlike a shell, env has no PATH of its own that includes sbin.
    fixture.script("connect", "/usr/bin/env sysctl --version")
    own = "/usr/sbin:/usr/bin:/opt/bin"
    setenv = f"setenv PATH {own}" if path == "setenv" else ""
    await fixture.start(f"client-connect @/connect; {setenv}")
    await fixture.start_client()
    [call] = await fixture.await_calls("connect")
    default = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
    assert call.env.get("PATH") == (own if setenv else default), call.env
    await fixture.server.process.expect("client1/.*: connected")
