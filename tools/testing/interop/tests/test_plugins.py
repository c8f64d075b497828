# SPDX-License-Identifier: MIT
"""The plugin interface, and plugins that fail. test_login_recipes has real ones."""

import asyncio
import base64
import os
import re
import signal
from pathlib import Path

from lib.cases import cases
from lib.management import Session, connect_socket, management_option, open_session
from lib.programs import OURS, READY, STOCK, Program
from lib.script_plugin import ScriptPlugin
from lib.server_fixture import ServerFixture
from lib.tunnel import await_connected, make_server, reach
from ovpntest.wait import until

ALL = """up down route-up ipchange tls-verify auth connect disconnect learn connect2
    tls-final route-pre-down"""
CHECK_PASSWORD = '[ "$password" = secret ]'
# OpenVPN never unsets these.
LOGIN_FILES = {"auth_control_file", "auth_pending_file", "auth_failed_reason_file"}


def login(fixture, user="alice", password="secret"):
    return fixture.login_option(user, password)


def allow_anyone_to_write(fixture):
    fixture.lab.folder.chmod(0o755)
    fixture.folder.chmod(0o777)
    (fixture.folder / "calls").touch()
    (fixture.folder / "calls").chmod(0o666)


def children(pid):
    text = Path(f"/proc/{pid}/task/{pid}/children").read_text()
    return [int(child) for child in text.split()]


def supervisor_of(server):
    [pid] = [
        child
        for child in children(server.process.pid)
        if Path(f"/proc/{child}/comm").read_text() == "ovpn-supervisor\n"
    ]
    return pid


async def one_session(lab, program, version):
    """The events of a server's life with one client, apart from a late "delete"."""
    fixture = ServerFixture(lab, program.name)
    plugin = ScriptPlugin(fixture, version=version)
    option = plugin.option(
        ALL,
        connect="""echo 'push "setenv-safe FILE 1"' >"$3" """,
        connect2="""echo 'push "setenv-safe LIST 1"' """,
    )
    server = await fixture.start(f"{option}; route 10.9.0.0 255.255.255.0", program)
    client = await fixture.connect_client(
        options=f"{login(fixture)}; explicit-exit-notify"
    )
    assert client.process.count("PUSH_REPLY.*setenv-safe FILE 1")
    assert client.process.count("PUSH_REPLY.*setenv-safe LIST 1") == (version > 1)
    await client.process.stop()
    await plugin.await_events("free" if version > 1 else "disconnect")
    assert await server.process.stop() == 0
    if version == 3:
        assert server.process.count("test: structures 5, OpenVPN 2.6: No such file")
        assert server.process.count("test: structures 5, depth 0 has .*CN=client1")
        assert not server.process.count("only for debugging")
    return [event for event in plugin.events() if "delete" not in event.args]


@cases(version=[1, 2, 3], plane="tun")
async def plugin_gets_the_events_of_openvpn(lab, version):
    ours, stock = await asyncio.gather(
        one_session(lab, OURS, version), one_session(lab, STOCK, version)
    )

    def outline(event):
        args = [re.sub(r"^/.*|^\[AF_INET.*", "VARIES", arg) for arg in event.args]
        return event.name, event.context, args

    outlines = [[outline(event) for event in events] for events in (ours, stock)]
    assert outlines[0] == outlines[1], outlines
    missing = {}
    for mine, theirs in zip(ours, stock):
        excused = set() if mine.name == "auth" else LOGIN_FILES
        if names := theirs.env.keys() - mine.env.keys() - excused:
            missing[mine.name] = sorted(names)
        for name in ("username", "password", "common_name", "ifconfig_pool_remote_ip"):
            if name in theirs.env and name in mine.env:
                assert mine.env[name] == theirs.env[name], (mine.name, name)
        assert ("password" in mine.env) == (mine.name == "auth")
    assert not missing, missing


@cases(plane="tun")
async def plugin_on_a_client(lab):
    fixture = ServerFixture(lab)
    await fixture.start('push "route 10.9.0.0 255.255.255.0"')
    plugin = ScriptPlugin(fixture)
    client = await fixture.connect_client(options=plugin.option(ALL), program=OURS)
    assert await client.process.stop() == 0
    assert " ".join(event.name for event in plugin.events()) == (
        "open new tls-verify tls-verify tls-final ipchange up route-up"
        " route-pre-down down free close"
    )

    option = plugin.option(tls_verify="exit 1")
    client = await fixture.start_client(options=option, program=OURS)
    await client.process.expect("the plugin test.so returned an error")
    assert not client.process.count(READY)


@cases(ours=["server", "client"], plane="tun")
async def plugins_get_the_same_keying_material(lab, ours):
    fixture = ServerFixture(lab)
    plugins = {end: ScriptPlugin(fixture, end) for end in ("server", "client")}
    exporter = "keying-material-exporter EXPORTER-test 4095"
    server, client = (f"{p.option('tls-final')}; {exporter}" for p in plugins.values())
    await fixture.start(f"{server}; reneg-sec 2", OURS if ours == "server" else STOCK)
    await fixture.connect_client(
        options=client, program=OURS if ours == "client" else STOCK
    )
    seen = []
    for plugin in plugins.values():
        events = await plugin.await_events("tls-final", 2)
        seen.append([event.env["exported_keying_material"] for event in events[:2]])
    first, second = seen[0]
    assert seen[0] == seen[1] and first != second and len(first) == 2 * 4095


@cases(program=[OURS, STOCK], plane="tun")
async def plugins_and_script_must_all_accept(lab, program):
    fixture = ServerFixture(lab)
    options = [
        ScriptPlugin(fixture, name).option(auth=f'[ "$username" != {name} ]')
        for name in ("first", "second")
    ]
    fixture.script("last", '[ "$username" != last ]')
    await fixture.start(
        f"{';'.join(options)}; auth-user-pass-verify @/last via-env", program
    )
    users = ["first", "second", "last"]
    for user in users:
        client = await fixture.start_client(options=login(fixture, user))
        await client.process.expect("AUTH_FAILED")
    await fixture.connect_client(options=login(fixture))

    asked = [
        (call.env["username"], name)
        for name, call in fixture.hook_history()
        if "password" in call.env
    ]
    assert asked == [(user, name) for user in [*users, "alice"] for name in users]


@cases(plane="tun")
async def plugin_refuses_at_each_event(lab):
    fixture = ServerFixture(lab)
    plugin = ScriptPlugin(fixture)
    events = ["tls_verify", "tls_final", "connect", "connect2", "learn"]
    option = plugin.option(**{name: f"[ ! -e @/refuse-{name} ]" for name in events})
    server = await fixture.start(option)
    for name in events:
        flag = fixture.write(f"refuse-{name}", "")
        line = len(server.process.lines)
        client = await fixture.start_client()
        await server.process.expect("refused: .*test.so returned an error", line)
        await client.process.stop()
        flag.unlink()
    assert not server.process.count(": connected: ")
    await fixture.connect_client()


def wakeups(server):
    status = Path(f"/proc/{server.process.pid}/status").read_text()
    return int(status.split("\nvoluntary_ctxt_switches:")[1].split()[0])


@cases(plane="tun")
async def deferred_login_is_not_polled(lab):
    fixture = ServerFixture(lab)
    fixture.script("verify", "exit 2")
    server = await fixture.start("auth-user-pass-verify @/verify via-env")
    client = await fixture.start_client(options=login(fixture))
    [call] = await fixture.await_calls("verify")

    async def sleeps_for_a_second():
        before = wakeups(server)
        await asyncio.sleep(1)
        return wakeups(server) - before < 3

    await until("the server to sleep", sleeps_for_a_second, 20)
    control = Path(call.env["auth_control_file"])
    control.unlink()
    fixture.write(control.name, "1")
    await await_connected(server, client)


@cases(plane="tun")
async def two_plugins_defer_a_login(lab):
    fixture = ServerFixture(lab)
    plugins = [ScriptPlugin(fixture, name) for name in ("first", "second")]
    server = await fixture.start(";".join(p.option(auth="exit 2") for p in plugins))

    for count, verdict in enumerate("01", 1):
        client = await fixture.start_client(options=login(fixture))
        first, second = [(await p.await_events("auth", count))[-1] for p in plugins]
        Path(first.env["auth_control_file"]).write_text("1")

        async def taken(path=first.env["auth_control_file"]):
            return not os.path.exists(path)

        await until("the first answer to be read", taken)
        Path(second.env["auth_failed_reason_file"]).write_text("on leave")
        Path(second.env["auth_control_file"]).write_text(verdict)
        await client.process.expect(READY if verdict == "1" else "AUTH_FAILED,on leave")
    assert server.process.count("refused: .*second.so wrote a refusal") == 1
    assert server.process.count(": connected: ") == 1


@cases(plane="tun")
async def plugin_challenges_a_client(lab):
    fixture = ServerFixture(lab)
    answer = base64.b64encode(b"1234").decode()
    option = ScriptPlugin(fixture).option(
        auth=r'printf "60\ncrtext\nCR_TEXT:R:PIN" >"$auth_pending_file"; exit 2',
        crresponse=f'[ "$crresponse" = {answer} ] && echo 1 >"$auth_control_file"',
    )
    server = await fixture.start(option)
    client = await fixture.start_client(
        options=f"{login(fixture)}; setenv IV_SSO crtext; management @/mgmt unix"
    )
    await client.process.expect("CR_TEXT:R:PIN")
    session = Session(await connect_socket(client.host, fixture.folder / "mgmt"))
    await session.ask(f"cr-response {answer}")
    await await_connected(server, client)


@cases(plane="tun")
async def script_cannot_answer_the_challenge_of_a_plugin(lab):
    fixture = ServerFixture(lab)
    plugin = ScriptPlugin(fixture)
    option = plugin.option(
        "crresponse",
        auth=r'printf "60\ncrtext\nCR_TEXT:R:PIN" >"$auth_pending_file"; exit 2',
    )
    fixture.script("verify", "true")
    fixture.script("response", 'echo 1 >"$auth_control_file"')
    scripts = "auth-user-pass-verify @/verify via-env; client-crresponse @/response"
    server = await fixture.start(f"{option}; {scripts}")
    client = await fixture.start_client(
        options=f"{login(fixture)}; setenv IV_SSO crtext; management @/mgmt unix"
    )
    await client.process.expect("CR_TEXT:R:PIN")
    session = Session(await connect_socket(client.host, fixture.folder / "mgmt"))
    await session.ask("cr-response MTIzNA==")
    [event] = await plugin.await_events("crresponse")
    # The plugin takes a while to find that the response is wrong.
    await asyncio.sleep(1)
    Path(event.env["auth_control_file"]).write_text("0")
    assert not server.process.count(": connected: ")
    await client.process.expect("AUTH_FAILED")


@cases(plane="tun")
async def plugins_defer_client_connect(lab):
    fixture = ServerFixture(lab)
    by_file, by_list = ScriptPlugin(fixture, "file"), ScriptPlugin(fixture, "list")
    options = [
        by_file.option("disconnect", connect="exit 2"),
        by_list.option(
            "disconnect",
            connect2="exit 2",
            defer2="[ -e @/list.conf ] || exit 2; cat @/list.conf",
        ),
    ]
    server = await fixture.start(";".join(options))

    for count, verdict in enumerate("01", 1):
        client = await fixture.start_client()
        event = (await by_file.await_events("connect", count))[-1]
        Path(event.args[0]).write_text('push "setenv-safe FILE 1"')
        Path(event.env["client_connect_deferred_file"]).write_text(verdict)
        if verdict == "0":
            await client.process.expect("AUTH_FAILED")
    await by_list.await_events("defer2", 2)
    assert not server.process.count(": connected: ")
    fixture.write("list.conf", "ifconfig-push 10.8.0.77 255.255.255.0")
    await await_connected(server, client)
    assert client.address == "10.8.0.77" and client.process.count("setenv-safe FILE")

    await server.process.stop()
    assert len(by_file.events("disconnect")) == len(by_list.events("disconnect")) == 1


@cases(plane="tun")
async def status_file_lists_a_client_until_plugins_know(lab):
    """The RADIUS plugin reads the counters of its stop record from that file."""
    fixture = ServerFixture(lab)
    plugin = ScriptPlugin(fixture)
    option = plugin.option(
        disconnect="while [ -d @/ ] && [ ! -e @/go ]; do sleep 0.2; done"
    )
    await fixture.start(f"{option}; status @/status 1")
    client = await fixture.connect_client(options="explicit-exit-notify")
    await client.process.stop()
    [event] = await plugin.await_events("disconnect")
    line = "client1,{trusted_ip}:{trusted_port},{bytes_received},{bytes_sent},"

    async def lists_only_counters():
        text = (fixture.folder / "status").read_text()
        return line.format(**event.env) in text and "10.8.0.2" not in text

    async def lists_nothing():
        return "client1" not in (fixture.folder / "status").read_text()

    await until("the final counters", lists_only_counters)
    fixture.write("go", "")
    await until("the client to leave the file", lists_nothing)


@cases(plane="tun")
async def plugin_is_asked_at_each_rekey(lab):
    fixture = ServerFixture(lab)
    plugin = ScriptPlugin(fixture)
    server = await fixture.start(plugin.option(auth="[ ! -e @/locked ]"))
    client = await fixture.connect_client(options=f"{login(fixture)}; reneg-sec 2")
    await server.await_rekeys(2)
    await reach(client, server)
    assert [event.context for event in plugin.events("auth")[:3]] == ["1"] * 3
    fixture.write("locked", "")
    await server.process.expect("disconnected: .*test.so returned an error")


@cases(plane="tun")
async def crashed_plugin_is_restarted(lab):
    fixture = ServerFixture(lab)
    allow_anyone_to_write(fixture)
    plugin = ScriptPlugin(fixture)
    option = plugin.option(
        open="echo opened by $(id -u) >&2; [ ! -e @/broken ]",
        up="echo up by $(id -u) >&2",
        auth=f"""echo asked by $(id -G) $(id -u) $(grep CapEff /proc/$PPID/status) >&2
            [ $username != deferred ] || exit 2
            [ $username != crash ] || kill -ABRT $PPID
            {CHECK_PASSWORD}""",
    )
    server = await fixture.start(f"{option}; user nobody")
    connected = await fixture.connect_client(options=login(fixture))
    deferred = await fixture.start_client("client2", login(fixture, "deferred"))
    await plugin.await_events("auth", 2)

    broken = fixture.write("broken", "")
    await fixture.expect_refusal(
        "test.so died of signal 6", "client2", login(fixture, "crash")
    )
    await deferred.process.expect("AUTH_FAILED")
    await server.process.expect("test.so cannot be opened.*trying again")
    await fixture.expect_refusal("test.so .*", "client2", login(fixture, "bob"))
    await reach(connected, server)

    broken.unlink()
    await server.process.expect("test.so is open again")
    await fixture.connect_client("client2", login(fixture, "bob"))
    assert connected.process.count(READY) == 1
    said = set(
        re.findall("plugin test.so: (.* by .*)", "\n".join(server.process.lines))
    )
    assert said == {
        "opened by 0",
        "up by 0",
        "asked by 65534 65534 CapEff: 0000000000000000",
    }


@cases(plane="tun")
async def blocked_plugin_holds_up_only_logins(lab):
    fixture = ServerFixture(lab)
    plugin = ScriptPlugin(fixture)
    option = plugin.option(auth="[ $username != stuck ] || exec sleep 600")
    server = await fixture.start(
        f"{option}; auth-gen-token 0 600; script-timeout 600; {management_option(lab)}"
    )
    client = await fixture.connect_client(options=f"{login(fixture)}; reneg-sec 2")
    stuck = await fixture.start_client("client2", login(fixture, "stuck"))
    await plugin.await_events("auth", 2)

    await server.await_rekeys(2)
    await reach(client, server)
    assert len(await (await open_session(server)).clients()) == 1

    # The login that waits behind it goes to the new process.
    line = len(server.process.lines)
    queued = await fixture.start_client("client2", login(fixture, "bob"))
    await server.process.expect("authenticated over", line)
    [host] = children(supervisor_of(server))
    os.kill(host, signal.SIGKILL)
    await stuck.process.expect("AUTH_FAILED")
    await await_connected(server, queued)


@cases(plane="tun", long=True)
async def slow_plugin_is_named(lab):
    fixture = ServerFixture(lab)
    option = ScriptPlugin(fixture).option(
        auth="[ $username = stuck ] || exit 2; echo $$ >@/pid; exec sleep 600"
    )
    server = await fixture.start(option)
    await fixture.reload("hand-window 8")
    silent = await fixture.start_client(options=login(fixture))
    await server.process.expect("refused: .*no answer came from the plugin test.so")
    await silent.process.stop()

    await fixture.reload("script-timeout 3")
    await fixture.expect_refusal(
        "test.so gave no answer within 3 s", options=login(fixture, "stuck")
    )
    command = Path(f"/proc/{int((fixture.folder / 'pid').read_text())}/cmdline")

    async def killed():
        return not command.exists() or not command.read_text()

    await until("the plugin's child to be killed", killed)


@cases(plane="tun")
async def plugin_ends_with_the_daemon(lab):
    fixture = ServerFixture(lab)
    plugin = ScriptPlugin(fixture)
    server = await fixture.start(plugin.option("auth"))
    await fixture.reload("plugin ./other.so", "'plugin' cannot change in a reload")
    await server.process.stop(signal.SIGKILL)
    await plugin.await_events("abort")

    server.start()
    await server.ready()
    os.kill(supervisor_of(server), signal.SIGKILL)
    assert await server.process.wait() == 1
    assert server.process.count("test.so has lost its supervisor")


def variant(change_command):
    class Variant(Program):
        def command(self, config):
            return change_command(OURS.command(config))

    return Variant(OURS.name, OURS.locate, ours=True)


def with_init_point(point):
    return variant(lambda command: ["env", f"INIT_POINT={point}", *command])


@cases(plane="tun")
async def plugin_opens_without_root_if_it_asks(lab):
    fixture = ServerFixture(lab)
    allow_anyone_to_write(fixture)
    option = ScriptPlugin(fixture).option(open="echo opened by $(id -u) >&2")
    server = await fixture.start(f"{option}; user nobody", with_init_point(4))
    assert server.process.count("opened by 65534")


@cases(plane="tun")
async def unusable_plugin_stops_start_up(lab):
    fixture = ServerFixture(lab)
    plugin = ScriptPlugin(fixture)

    async def fails(options, cause, program=OURS):
        server = make_server(program, fixture.host, fixture.expand(options))
        server.start()
        assert await server.process.wait() == 1
        assert server.process.count(cause) and not server.process.count(READY)

    await fails("plugin absent.so", r":\d+: plugin: there is no 'absent.so' in /usr/")
    await fails(
        f"plugin {fixture.write('text.so', 'text')}", "text.so cannot be opened"
    )
    await fails(plugin.option(open="exit 1"), "cannot be opened: it reported an error")
    await fails(plugin.option(open="kill -ABRT $PPID"), "test.so died of signal 6")
    await fails(plugin.option(up="exit 1"), "ERROR: the plugin test.so returned an")
    await fails(plugin.option("-"), "asks for events that OpenVPN 2.6 does not have")
    await fails(plugin.option(open="echo verb 4"), "adds options", with_init_point(1))
    await fails(
        f"{plugin.option('up')}; verify-client-cert none", "no plugin does that"
    )


@cases(plane="tun")
async def check_runs_no_plugin(lab):
    fixture = ServerFixture(lab)
    plugin = ScriptPlugin(fixture)
    options = f"{plugin.option(ALL)}; plugin absent.so; verify-client-cert none"
    checker = variant(lambda command: [*command, "--check"])
    server = make_server(checker, fixture.host, fixture.expand(options))
    server.start()
    assert await server.process.wait() == 0
    assert server.process.count("warning: .*there is no 'absent.so'")
    assert not plugin.events()
