# SPDX-License-Identifier: MIT
"""The management interface. Tests with BOTH_ROLES check stock's replies too."""

import asyncio
import base64
import json
import re
import signal
import socket
import subprocess
import sys
import time

from lib.cases import cases
from lib.management import (
    BANNER,
    Session,
    connect_socket,
    management_option,
    open_session,
    socket_path,
)
from lib.programs import OURS, READY, STOCK
from lib.tunnel import (
    AS_CLIENT,
    AS_SERVER,
    BOTH_ROLES,
    ITSELF,
    await_connected,
    connect,
    make_server,
    prepare,
    start_client,
    start_server,
)
from ovpntest.command import output
from ovpntest.env import PKI, TOP
from ovpntest.wait import until

LOCAL = ("127.0.0.1", 7505)
# Commands whose answers do not depend on traffic, and ways to get them wrong
SCRIPT = """\
pid; state; state 1; state x; state on; state off; log; log x; log off; hold; hold x
hold off; hold on; bogus; STATE; kill; kill nobody; kill "no body"; kill 192.0.2.9:5
kill 192.0.2.9:x; kill 192.0.2.9:65536; kill udp:192.0.2.9:5; signal; signal FOO
bytecount; bytecount 0; bytecount x; verb; verb 99; verb 3; mute; mute 0; nclients
username Auth x; password Auth; password Auth x; forget-passwords; client-kill
client-kill x; client-kill 77; client-auth; client-auth-nt 1; client-auth-nt x y
client-auth-nt 1 y; client-auth-nt 77 1; client-auth 77 1\\nEND; client-deny 1 1
client-deny 77 1 why; client-pending-auth 1 1 x; client-pending-auth 77 1 x 5
cr-response; load-stats; pid\\r"""


async def transcript(session, *more):
    lines = []
    for command in [*re.split("; |\n", SCRIPT), *more]:
        answer = await session.ask(command.replace("\\n", "\n").replace("\\r", "\r"))
        varying = r"^\d{10},|(?<=pid=)\d+|(?<=bytesin=)\d+|(?<=bytesout=)\d+"
        lines.append((command, [re.sub(varying, "N", line) for line in answer]))
    return lines


@cases(role=["server", "client"], plane="tun")
async def management_answers_as_stock(lab, role):
    async def talk_to(program):
        options = f"{management_option(lab, role)}; management-hold"
        if role == "server":
            options += "; server-ipv6 fd00:8::/64"
        pair = AS_SERVER if (role == "server") == program.ours else AS_CLIENT
        tunnel = await prepare(lab, pair)
        end = getattr(tunnel, role)
        end.options += f"; {options}"
        if role == "client":
            tunnel.server.start()
        end.start()
        session = await open_session(end)
        await session.notification(">HOLD:Waiting for hold release:0")
        lines = await transcript(session, "status", "status 2")
        assert not end.host.has_device("tun0")

        await session.expect("hold release", "SUCCESS: hold release succeeded")
        await end.ready()
        lines += await transcript(session)
        await session.send("\nversion 3\nquit\npid\n")
        assert await session.rest() == ""
        await end.process.stop()
        assert not socket_path(lab, role).exists()
        return [(c, [re.sub(r"198\.18\.\d+", "LINK", x) for x in a]) for c, a in lines]

    ours, theirs = await talk_to(OURS), await talk_to(STOCK)
    differences = [(mine, its) for mine, its in zip(ours, theirs) if mine != its]
    assert not differences, differences


@cases(plane="tun")
async def management_kills(lab):
    server = await start_server(lab, OURS, management_option(lab))
    names = ["client1", "client2", "client3", "client4"]
    clients = [await start_client(server, STOCK, n, "connect-retry 1") for n in names]
    await await_connected(server, *clients)
    session = await open_session(server)
    listed = {row["Common Name"]: row for row in await session.clients()}
    address = listed["client2"]["Real Address"]

    await session.expect(
        "kill client1", "SUCCESS: common name 'client1' found, 1 client(s) killed"
    )
    await session.expect(
        f"kill {address}", f"SUCCESS: 1 client(s) at address {address} killed"
    )
    await session.expect(
        f"client-kill {listed['client3']['Client ID']} HALT",
        "SUCCESS: client-kill command succeeded",
    )
    await clients[2].process.wait()
    for client in clients[:2]:
        await client.process.expect("process restarting")
    left = [row["Client ID"] for row in await session.clients()]
    stayed = [name for name, row in listed.items() if row["Client ID"] in left]
    assert stayed == ["client4"] and clients[3].process.count(READY) == 1


@cases(program=[OURS.name, STOCK.name], plane="tun")
async def management_password(lab, program):
    (lab.folder / "password").write_text("open sesame\nsecond line\n")
    options = f"management {LOCAL[0]} {LOCAL[1]} {lab.folder}/password"
    server = await start_server(lab, OURS if program == OURS.name else STOCK, options)
    guesser = Session(await connect_socket(server.host, LOCAL))
    for guess in "signal SIGTERM", "open sesam", "open sesame ":
        assert await guesser.read_to(b"ENTER PASSWORD:") == ""
        await guesser.send(guess + "\n")
    assert await guesser.rest() == ""

    session = Session(await connect_socket(server.host, LOCAL))
    await session.read_to(b"ENTER PASSWORD:")
    await session.expect("open sesame\r", "SUCCESS: password is correct")
    await session.notification(BANNER)
    await session.expect("state on", "SUCCESS: real-time state notification set to ON")
    await session.expect("signal SIGTERM", "SUCCESS: signal SIGTERM thrown")
    await session.notification(r">STATE:\d+,EXITING,SIGTERM,,,,,")
    assert await server.process.wait() == 0
    assert not server.process.count("sesam")


async def log_in(session, password, need="", name="bob"):
    await session.notification(f">PASSWORD:Need 'Auth' username/password{need}")
    await session.expect(
        "username Other x",
        "ERROR: username of type 'Other' entered, but we need one of type 'Auth'",
    )
    for part, text in ("username", name), ("password", password):
        await session.expect(
            f'{part} "Auth" "{text}"',
            f"SUCCESS: 'Auth' {part} entered, but not yet verified",
        )


async def start_with_management(lab, pair, client, server=""):
    tunnel = await prepare(
        lab,
        pair,
        server=f"{management_option(lab)}; management-client-auth; {server}",
        client=f"{management_option(lab, 'client')}; management-query-passwords;"
        f" auth-user-pass; auth-retry interact; connect-retry 1; {client}",
    )
    await tunnel.launch()
    return tunnel, await open_session(tunnel.server), await open_session(tunnel.client)


@cases(pair=BOTH_ROLES, plane="tun")
async def management_decides_who_gets_in(lab, pair):
    tunnel, server_mgmt, client_mgmt = await start_with_management(
        lab, pair, "setenv IV_SSO crtext; push-peer-info; explicit-exit-notify"
    )
    await client_mgmt.ask("state on")
    await log_in(client_mgmt, 'a \\"wrong\\" one')
    login = await server_mgmt.notification(r">CLIENT:CONNECT,(\d+),(\d+)")
    env = await server_mgmt.environment()
    assert (env["username"], env["password"]) == ("bob", 'a "wrong" one')
    assert (env["common_name"], env["n_clients"]) == ("client1", "0")
    await server_mgmt.expect(
        f'client-deny {login[1]} {login[2]} "for the log" "go away"',
        "SUCCESS: client-deny command succeeded",
    )
    await client_mgmt.notification(
        r">PASSWORD:Verification Failed: 'Auth' \['go away'\]"
    )
    await client_mgmt.notification(r">STATE:\d+,RECONNECTING,auth-failure,,,,,")
    assert not tunnel.client.process.count(READY)

    await log_in(client_mgmt, "right")
    cid, kid = (await server_mgmt.notification(r">CLIENT:CONNECT,(\d+),(\d+)")).groups()
    await server_mgmt.expect(
        f"client-pending-auth {cid} {kid} CR_TEXT:R:PIN 60",
        "SUCCESS: client-pending-auth command succeeded",
    )
    await client_mgmt.notification(r">STATE:\d+,AUTH_PENDING,timeout 60,,,,,")
    await client_mgmt.notification(">INFOMSG:CR_TEXT:R:PIN")
    await client_mgmt.expect("cr-response MTIz", "SUCCESS: command succeeded")
    await server_mgmt.notification(f">CLIENT:CR_RESPONSE,{cid},{kid},MTIz")
    await server_mgmt.expect(
        f"client-auth {cid} {kid}\nifconfig-push 10.8.0.77 255.255.255.0\n"
        'iroute 10.9.0.0 255.255.255.0\npush "auth-token abc"\nEND',
        "SUCCESS: client-auth command succeeded",
    )
    learned = {
        (await server_mgmt.notification(f">CLIENT:ADDRESS,{cid},(.*)"))[1]
        for _ in range(2)
    }
    assert learned == {"10.8.0.77,1", "10.9.0.0/255.255.255.0,0"}
    await server_mgmt.notification(f">CLIENT:ESTABLISHED,{cid}")
    env = await server_mgmt.environment()
    assert env["ifconfig_pool_remote_ip"] == "10.8.0.77" and env["n_clients"] == "1"
    assert "password" not in env
    await client_mgmt.notification(">PASSWORD:Auth-Token:abc")
    server = tunnel.link.address(1)
    await client_mgmt.notification(
        rf">STATE:\d+,CONNECTED,SUCCESS,10.8.0.77,{server},1194,,"
    )
    await tunnel.client.ready()
    await tunnel.reach()

    await client_mgmt.ask("signal SIGTERM")
    await server_mgmt.notification(f">CLIENT:DISCONNECT,{cid}")
    assert int((await server_mgmt.environment())["bytes_received"]) > 0


@cases(first=["login", "rekey"], plane="tun")
async def user_name_is_fixed_once_given(lab, first):
    tunnel, server_mgmt, client_mgmt = await start_with_management(
        lab, ITSELF, "reneg-sec 2", "auth-user-pass-optional"
    )
    for name in ["alice"] if first == "login" else ["", "alice"]:
        await log_in(client_mgmt, "pw", name=name)
        login = await server_mgmt.notification(
            r">CLIENT:(?:CONNECT|REAUTH),(\d+),(\d+)"
        )
        assert (await server_mgmt.environment())["username"] == name
        await client_mgmt.ask("forget-passwords")
        await server_mgmt.ask(f"client-auth-nt {login[1]} {login[2]}")

    await log_in(client_mgmt, "pw", name="bob")
    await tunnel.server.process.expect("disconnected: .* changed its user name")
    assert (await server_mgmt.notification(r">CLIENT:(REAUTH|DISCONNECT),.*"))[
        1
    ] == "DISCONNECT"


@cases(plane="tun")
async def management_judges_rekeys(lab):
    tunnel, server_mgmt, client_mgmt = await start_with_management(
        lab, ITSELF, 'static-challenge "Your PIN" 1; reneg-sec 2'
    )
    password = f"SCRV1:{base64.b64encode(b'pw').decode()}:MTIz"
    await log_in(client_mgmt, password, " SC:1,Your PIN")
    cid, kid = (await server_mgmt.notification(r">CLIENT:CONNECT,(\d+),(\d+)")).groups()
    assert (await server_mgmt.environment())["password"] == password
    await server_mgmt.expect(
        f"client-auth-nt {cid} {int(kid) + 1}", "ERROR: client-auth command failed"
    )
    await server_mgmt.expect(
        f"client-auth-nt {cid} {kid}", "SUCCESS: client-auth command succeeded"
    )
    await tunnel.client.ready()
    await server_mgmt.notification(f">CLIENT:REAUTH,{cid},{int(kid) + 1}")
    await server_mgmt.ask(f"client-deny {cid} {int(kid) + 1} enough")
    await server_mgmt.notification(f">CLIENT:DISCONNECT,{cid}")


@cases(plane="tun")
async def management_silence_denies(lab):
    options = "management-client-auth; auth-user-pass-optional; hand-window 3"
    server = await start_server(lab, OURS, f"{management_option(lab)}; {options}")
    server_mgmt = await open_session(server)
    client = await start_client(server, STOCK, "client1")
    cid = (await server_mgmt.notification(r">CLIENT:CONNECT,(\d+),1"))[1]
    await server_mgmt.notification(f">CLIENT:DISCONNECT,{cid}")
    await server_mgmt.expect(
        f"client-auth-nt {cid} 1", "ERROR: client-auth command failed"
    )
    assert not client.process.count(READY)


@cases(plane="tun")
async def management_forgets_passwords(lab):
    tunnel, server_mgmt, client_mgmt = await start_with_management(
        lab, ITSELF, "management-forget-disconnect"
    )

    async def reconnect_as(password):
        cid, kid = (
            await server_mgmt.notification(r">CLIENT:CONNECT,(\d+),(\d+)")
        ).groups()
        assert (await server_mgmt.environment())["password"] == password
        line = len(tunnel.client.process.lines)
        await server_mgmt.ask(f"client-auth-nt {cid} {kid}")
        await tunnel.client.process.expect(READY, line)

    await log_in(client_mgmt, "first")
    await reconnect_as("first")
    await client_mgmt.ask("signal SIGUSR1")
    await reconnect_as("first")

    await client_mgmt.ask("forget-passwords")
    await client_mgmt.ask("signal SIGUSR1")
    await log_in(client_mgmt, "second")
    await reconnect_as("second")

    await client_mgmt.send("quit\n")
    await client_mgmt.rest()
    client_mgmt = await open_session(tunnel.client)
    await client_mgmt.ask("signal SIGUSR1")
    await log_in(client_mgmt, "third")


@cases(plane="tun")
async def management_question_ends_with_a_reload(lab):
    asking = "management-query-passwords; auth-user-pass"
    client = f"{management_option(lab, 'client')}; {asking}"
    tunnel = await prepare(lab, AS_CLIENT, client=client)
    await tunnel.launch()
    session = await open_session(tunnel.client)
    await session.notification(">PASSWORD:Need 'Auth' username/password")
    options = tunnel.client.options.replace(asking, "")
    (lab.folder / "client.conf").write_text(options.replace(";", "\n"))
    await session.ask("signal SIGHUP")
    await tunnel.client.ready()
    session = await open_session(tunnel.client)
    await session.expect(
        "password Auth x", "ERROR: no password is currently needed at this time"
    )
    assert not session.notifications


@cases(plane="tun")
async def management_unlocks_the_key(lab):
    key = lab.folder / "locked.key"
    lock = f"pkey -in {PKI}/client1.key -aes256 -passout pass:hush -out {key}"
    subprocess.run(["openssl", *lock.split()], check=True)
    options = (
        f"{management_option(lab, 'client')}; management-query-passwords; key {key}"
    )
    tunnel = await prepare(lab, AS_CLIENT, client=options)
    await tunnel.launch()
    for password in "wrong", "hush":
        session = await open_session(tunnel.client)
        await session.notification(">PASSWORD:Need 'Private Key' password")
        await session.ask(f"password 'Private Key' {password}")
        if password == "wrong":
            await session.notification(">PASSWORD:Verification Failed: 'Private Key'")
            await session.notification(">FATAL:.+")
            assert await tunnel.client.process.wait() == 1
            tunnel.client.start()
    await tunnel.client.ready()


@cases(plane="tun")
async def management_follows_a_client(lab):
    options = "management-up-down; management-signal; management-log-cache 3"
    tunnel = await connect(
        lab, AS_CLIENT, client=f"{management_option(lab, 'client')};{options}"
    )
    session = await open_session(tunnel.client)
    history = await session.ask("log all")
    assert len(history) == 4 and re.fullmatch(rf"\d+,I,{READY}", history[-3]), history
    states = [line.split(",")[1] for line in (await session.ask("state all"))[:-1]]
    assert states[0] == "CONNECTING" and states[-1] == "CONNECTED", states

    await session.ask("hold on")
    await session.ask("log on")
    await session.ask("signal SIGUSR1")
    await session.notification(r">LOG:\d+,I,SIGUSR1 received.*")
    await session.notification(">UPDOWN:DOWN")
    await session.notification(r">HOLD:Waiting for hold release:\d+")
    await session.ask("hold off")
    await session.ask("hold release")
    await session.notification(">UPDOWN:UP")
    assert (await session.environment("UPDOWN"))["dev"] == "tun0"
    await session.notification(rf">LOG:\d+,I,{READY}")

    line = len(tunnel.client.process.lines)
    session.sock.close()
    await tunnel.client.process.expect("SIGUSR1 received", line)


@cases(plane="tun")
async def management_stalls_nothing(lab):
    server = await start_server(lab, OURS, f"{management_option(lab)}; verb 1")
    path = socket_path(lab, "server")
    non_reader = await open_session(server)
    await non_reader.ask("log on")
    await non_reader.send("help\n" * 2000)
    half = await open_session(server)
    await half.send("signal SIGTERM")
    await await_connected(server, await start_client(server, STOCK, "client1"))
    half.sock.shutdown(socket.SHUT_WR)
    assert await half.rest() == ""

    malformed = await open_session(server)
    for line in '"open', "\\x", "\udcff\udcfe", "a " * 40, "status 4":
        assert (await malformed.ask(line))[0].startswith("ERROR: "), line
    await malformed.expect("x" * 9000, "ERROR: a line may have 8192 bytes")
    assert await malformed.rest() == ""
    browser = await open_session(server)
    await browser.send("POST / HTTP/1.1\r\n\r\nsignal SIGTERM\n")
    assert "SUCCESS" not in await browser.rest()

    # As 'echo COMMAND | nc' does, without waiting for anything.
    script = await connect_socket(server.host, path)
    script.send(b"kill client1\n")
    script.close()
    await server.process.expect("killed through the management interface")
    for _ in range(2000):
        assert (await non_reader.answer())[-1] == "END"
    assert server.process.running


@cases(plane="tun", long=True)
async def management_drops_who_reads_no_notices(lab):
    server = await start_server(lab, OURS, management_option(lab))
    non_reader, session = await open_session(server), await open_session(server)
    await non_reader.ask("log on")
    for _ in range(100_000):
        await session.ask("signal SIGUSR2")
        if "does not read its notices" in "".join(server.process.lines[-50:]):
            break
    assert server.process.count("does not read its notices") == 1
    await non_reader.rest()


@cases(plane="tun")
async def management_outlasts_idle_strangers(lab):
    (lab.folder / "password").write_text("secret")
    server = await start_server(
        lab, OURS, f"{management_option(lab)} {lab.folder}/password"
    )
    path = socket_path(lab, "server")
    sessions = []
    for _ in range(40):
        sessions.append(Session(await connect_socket(server.host, path)))
        await sessions[-1].read_to(b"ENTER PASSWORD:")
        if len(sessions) in (1, 40):
            await sessions[-1].expect("secret", "SUCCESS: password is correct")
    assert await sessions[1].rest() == ""
    await sessions[0].expect("nclients", "SUCCESS: nclients=0")

    (lab.folder / "password").write_text("changed")
    await sessions[0].ask("signal SIGHUP")
    await server.process.expect("the new configuration is in force")
    session = Session(await connect_socket(server.host, path))
    await session.send("secret\n")
    await session.read_to(b"ENTER PASSWORD:" * 2)
    await session.expect("changed", "SUCCESS: password is correct")

    with (lab.folder / "server.conf").open("a") as config:
        config.write("management-client-group nogroup\n")
    await session.ask("signal SIGHUP")
    await server.process.expect("'management-client-group' cannot change")
    await server.process.stop()
    server.options += "; management-client-group nogroup"
    server.start()
    await server.ready()
    assert await Session(await connect_socket(server.host, path)).rest() == ""


@cases(plane="tun")
async def management_socket_file(lab):
    path = socket_path(lab, "server")

    async def refused(options, complaint):
        second = make_server(OURS, lab.host("rival"), options)
        second.start()
        await second.process.expect(complaint)
        assert await second.process.wait() == 1

    path.write_text("precious")
    await refused(management_option(lab), "it is not a socket")
    assert path.read_text() == "precious"
    path.unlink()
    (lab.folder / "empty").write_text("\n")
    await refused(f"{management_option(lab)} {lab.folder}/empty", "empty")

    options = f"{management_option(lab)}; management-client-user root"
    options += "; user nobody; group nogroup"
    server = await start_server(lab, OURS, options)
    await refused(management_option(lab), "another program listens there")
    await open_session(server)
    await server.process.stop(signal.SIGKILL)
    server.options = server.options.replace("client-user root", "client-user nobody")
    server.start()
    await server.ready()
    assert await Session(await connect_socket(server.host, path)).rest() == ""
    await server.process.expect("not of management-client-user")
    await server.process.stop()
    assert not path.exists()


AS_USER = """\
import os, socket, sys
user, family, address, *lines = sys.argv[1:]
os.setgroups([]), os.setgid(int(user)), os.setuid(int(user))
sock = socket.socket(getattr(socket, family))
try:
    sock.connect(address if family == "AF_UNIX" else (address, 7505))
    sock.sendall("".join(f"{line}\\n" for line in lines).encode())
    while data := sock.recv(4096):
        print(data.decode(), end="")
except (PermissionError, ConnectionError):
    pass
print()
"""
ROOT, NOBODY = 0, 65534


async def talk_as(user, end, address, *lines):
    """All that the daemon says to a process of this user."""
    family = {"/": "AF_UNIX", ":": "AF_INET6"}.get(address[0], "AF_INET")
    command = sys.executable, "-c", AS_USER, str(user), family, address, *lines
    return "\n".join(await end.host.run(*command))


@cases(place=["unix", "127.0.0.1", "::1"], named=[False, True], plane="tun")
async def management_is_private_unless_a_user_is_named(lab, place, named):
    lab.folder.chmod(0o755)
    address = str(socket_path(lab, "server")) if place == "unix" else place
    options = (
        management_option(lab) if place == "unix" else f"management {place} {LOCAL[1]}"
    )
    options += "; user nobody; group nogroup"
    if named:
        options += "; management-client-user nobody"
    server = await start_server(lab, OURS, options)
    for user in ROOT, NOBODY:
        said = await talk_as(user, server, address, "pid", "quit")
        assert ("SUCCESS: pid=" in said) == (named == (user == NOBODY)), (user, said)


@cases(plane="tun")
async def management_takes_no_closed_socket_for_roots(lab):
    server = await start_server(lab, OURS, f"management {LOCAL[0]} {LOCAL[1]}")
    server.process.send(signal.SIGSTOP)
    script = AS_USER.replace("    while data", "    sys.exit()\n    while data")
    arguments = str(NOBODY), "AF_INET", LOCAL[0], "verb 9"
    await server.host.run(sys.executable, "-c", script, *arguments)
    server.process.send(signal.SIGCONT)
    await server.process.expect("management client (is refused|has disconnected)")
    assert "verb=3" in await talk_as(ROOT, server, LOCAL[0], "verb", "quit")


@cases(plane="tun")
async def management_limits_guesses_over_all_connections(lab):
    (lab.folder / "password").write_text("open sesame\n")
    options = f"management {LOCAL[0]} {LOCAL[1]} {lab.folder}/password"
    server = await start_server(lab, OURS, options)
    start, checked = time.monotonic(), 0
    for _ in range(10):
        said = await talk_as(NOBODY, server, LOCAL[0], "a", "b", "c")
        checked += said.count("ENTER PASSWORD:") - said.count("too many wrong")
    assert 10 <= checked <= 11 + (time.monotonic() - start) / 2, checked

    async def gets_in(user=NOBODY):
        said = await talk_as(user, server, LOCAL[0], "open sesame", "quit")
        return "password is correct" in said

    assert await gets_in(ROOT)
    await until("the guesses to be forgiven", gets_in)


@cases(plane="tun")
async def management_inside_the_tunnel(lab):
    tunnel = await connect(lab, AS_SERVER, server=f"management tunnel {LOCAL[1]}")
    session = Session(await connect_socket(tunnel.client.host, ("10.8.0.1", LOCAL[1])))
    await session.expect("nclients", "SUCCESS: nclients=1")


# openvpn_api's get_status() is left out: it cannot parse OpenVPN 2.6's dates.
THIRD_PARTY = """\
import json, sys, openvpn_api
vpn = openvpn_api.VPN(socket=sys.argv[1])
with vpn.connection():
    stats, state = vpn.get_stats(), vpn.state
    print(json.dumps([
        vpn.version[:3], state.state_name, str(state.local_virtual_v4_addr),
        stats.client_count, min(stats.bytes_in, stats.bytes_out) > 0,
        "10.8.0.2,client1," in vpn.send_command("status 1"),
    ]))
    vpn.send_sigterm()
"""


@cases(pair=BOTH_ROLES, plane="tun")
async def management_by_openvpn_api(lab, pair):
    python = await asyncio.to_thread(output, TOP / "scripts/openvpn-api.sh")
    tunnel = await connect(lab, pair, server=management_option(lab))
    path = str(socket_path(lab, "server"))
    lines = await tunnel.server.host.run(python, "-c", THIRD_PARTY, path)
    expected = ["2.6", "CONNECTED", "10.8.0.1", 1, True, True]
    assert json.loads(lines[-1]) == expected, lines
    assert await tunnel.server.process.wait() == 0
