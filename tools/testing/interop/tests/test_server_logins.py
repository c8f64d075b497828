# SPDX-License-Identifier: MIT
"""Our server's passwords and tokens, with stock clients."""

import asyncio
import base64
import signal
import socket
from pathlib import Path

from lib import traffic
from lib.cases import cases
from lib.failed_rekey import drop_control_packets, stop_dropping
from lib.programs import OURS, READY, STOCK, STOCK_2_7
from lib.server_fixture import ServerFixture
from lib.tunnel import PORT, Endpoint, await_connected, make_client
from ovpntest.wait import until

CLIENTS = [STOCK, STOCK_2_7]
BY_ENV = "auth-user-pass-verify @/check via-env"
RIGHT_PASSWORD = '[ "$password" = secret ]'
REKEYED = r"installed key id [1-7]"


@cases(client=CLIENTS)
async def password_by_file(lab, client):
    fixture = ServerFixture(lab)
    fixture.script("check", 'cp "$1" @/seen; [ "$(sed 1d "$1")" = "s3 \\$(x)" ]')
    await fixture.start("auth-user-pass-verify @/check via-file")

    await fixture.connect_client(
        "client1", fixture.login_option("al ice", "s3 $(x)"), client
    )
    assert (fixture.folder / "seen").read_text() == "al ice\ns3 $(x)\n"
    assert "password" not in fixture.calls("check")[0].env

    wrong = fixture.login_option("bob", "hunter2")
    await fixture.expect_refusal("user 'bob'.*status 1", "client2", wrong, client)
    await fixture.expect_refusal("no user name", "client2", "", client)
    assert not fixture.server.process.count("hunter2|s3 ")
    assert not list(fixture.folder.glob("*.tmp"))


@cases()
async def failing_password_hooks_deny_and_hold_up_nobody(lab):
    fixture = ServerFixture(lab)
    fixture.script(
        "check",
        "case $username in crash) kill -SEGV $$;; odd) exit 3;;"
        " stuck) exec >&- 2>&-;"
        " while [ -d @/ ] && [ ! -e @/end ]; do sleep 0.5; done;;"
        ' told) echo "account locked" >"$auth_failed_reason_file"; exit 1;; esac',
    )
    await fixture.start(f"{BY_ENV}; script-timeout 600")
    await fixture.start_client("client2", fixture.login_option("stuck", "x"))
    await fixture.await_calls("check")
    await fixture.connect_client("client1", fixture.login_option("fine", "x"))

    await fixture.reload("script-timeout 2")
    *_, told = await asyncio.gather(
        fixture.expect_refusal(
            "'crash'.*signal", "client3", fixture.login_option("crash", "x")
        ),
        fixture.expect_refusal(
            "'odd'.*status 3", "client3", fixture.login_option("odd", "x")
        ),
        fixture.expect_refusal(
            "'stuck'.*2 s", "client3", fixture.login_option("stuck", "x")
        ),
        fixture.expect_refusal("'told'", "client3", fixture.login_option("told", "x")),
    )
    assert told.process.count("AUTH_FAILED,account locked")
    assert not fixture.server.process.count("client2.*connected")
    fixture.write("end", "")


@cases(client=CLIENTS)
async def deferred_password(lab, client):
    fixture = ServerFixture(lab)
    fixture.script("check", "exit 2")
    await fixture.start(BY_ENV)

    for number, verdict in enumerate("01", 1):
        end = await fixture.start_client(
            "client1", fixture.login_option("alice", "x"), client
        )
        call = (await fixture.await_calls("check", number))[-1]
        await asyncio.sleep(0.5)
        assert not fixture.server.process.count(": connected")
        Path(call.env["auth_control_file"]).write_text(verdict)
        await end.process.expect(READY if verdict == "1" else "AUTH_FAILED")
    await await_connected(fixture.server, end)


@cases()
async def deferred_password_that_never_comes(lab):
    fixture = ServerFixture(lab)
    fixture.script("check", "exit 2")
    await fixture.start(f"{BY_ENV}; hand-window 5")
    await fixture.start_client("client1", fixture.login_option("alice", "x"))
    await fixture.server.process.expect("client1/.*refused")
    assert not fixture.server.process.count(": connected")

    async def gone():
        return not Path(fixture.calls("check")[0].env["auth_control_file"]).exists()

    # The server logs the refusal first.
    await until("the verdict's file to go", gone)


@cases(client=CLIENTS)
async def pending_login_with_a_challenge(lab, client):
    fixture = ServerFixture(lab)
    pending = "printf '300\\ncrtext\\nCR_TEXT:E,R:Code?\\n' >$auth_pending_file"
    fixture.script("check", f"{pending}; exit 2")
    fixture.script(
        "answer", '[ "$(base64 -d "$1")" = 42 ] && echo 1 >$auth_control_file'
    )
    await fixture.start(f"{BY_ENV}; client-crresponse @/answer; hand-window 5")
    login = fixture.login_option("alice", "x")

    options = f"{login}; setenv IV_SSO webauth,crtext; management @/socket unix"
    end = await fixture.start_client("client1", options, client)
    await end.process.expect("AUTH_PENDING.* 300s")
    await end.process.expect("CR_TEXT:E,R:Code")
    # Past hand-window, which the pending login must have put off.
    await asyncio.sleep(6)
    with socket.socket(socket.AF_UNIX) as manager:
        manager.connect(str(fixture.folder / "socket"))
        manager.sendall(b"cr-response " + base64.b64encode(b"42") + b"\n")
        await await_connected(fixture.server, end)
    assert len(fixture.calls("check")) == 1

    await fixture.expect_refusal("'crtext' not supported", "client2", login, client)


async def start_client_without_certificate(
    fixture: ServerFixture, name: str, options: str
) -> Endpoint:
    host = fixture.lab.host(name)
    link = await fixture.lab.link(fixture.host, host)
    end = make_client(STOCK, host, link.address(1), options)
    end.options = end.options.replace("cert client1.crt; key client1.key;", "")
    end.start()
    return end


@cases()
async def user_name_as_common_name(lab):
    fixture = ServerFixture(lab)
    fixture.script("check", RIGHT_PASSWORD)
    fixture.script("connect")
    fixture.write("ccd/alice", "ifconfig-push 10.8.0.77 255.255.255.0")
    fixture.write("outside", "ifconfig-push 10.8.0.88 255.255.255.0")
    await fixture.start(
        f"{BY_ENV}; verify-client-cert none; username-as-common-name;"
        "client-config-dir @/ccd; client-connect @/connect"
    )

    names = ["alice", "../outside", "..", "$(touch x),push"]
    ends = [
        await start_client_without_certificate(
            fixture, f"c{n}", fixture.login_option(name, "secret")
        )
        for n, name in enumerate(names)
    ]
    await await_connected(fixture.server, *ends)
    assert ends[0].address == "10.8.0.77"
    assert {end.address for end in ends[1:]} == {f"10.8.0.{n}" for n in (2, 3, 4)}
    assert {call.env["common_name"] for call in fixture.calls("connect")} == set(names)

    wrong = await start_client_without_certificate(
        fixture, "bad", fixture.login_option("alice", "no")
    )
    await wrong.process.expect("AUTH_FAILED")
    await await_connected(fixture.server, ends[0])


@cases()
async def nameless_clients_do_not_replace_each_other(lab):
    fixture = ServerFixture(lab)
    fixture.script("check", RIGHT_PASSWORD)
    await fixture.start(f"{BY_ENV}; verify-client-cert optional")
    login = fixture.login_option("alice", "secret")
    ends = [
        await start_client_without_certificate(fixture, name, login) for name in "ab"
    ]
    await await_connected(fixture.server, *ends)
    assert not fixture.server.process.count("disconnected")


@cases()
async def optional_password(lab):
    fixture = ServerFixture(lab)
    fixture.script("check", '[ "$common_name$username" = client1 ]')
    await fixture.start(f"{BY_ENV}; auth-user-pass-optional")
    await fixture.connect_client("client1")
    await fixture.expect_refusal("status 1", "client2")


@cases()
async def password_is_checked_at_each_rekey(lab):
    fixture = ServerFixture(lab)
    fixture.script("check", "[ ! -e @/locked ]")
    await fixture.start(f"{BY_ENV}; reneg-sec 2")
    end = await fixture.connect_client("client1", fixture.login_option("alice", "x"))
    await fixture.server.process.expect(REKEYED)
    fixture.write("locked", "")
    await fixture.server.process.expect("disconnected: the login of user 'alice'")
    await end.process.expect("AUTH_FAILED")


@cases(client=[*CLIENTS, OURS])
async def token_stands_in_for_the_password(lab, client):
    fixture = ServerFixture(lab)
    fixture.script("check", f"{RIGHT_PASSWORD} && mkdir @/used")
    server = await fixture.start(f"{BY_ENV}; auth-gen-token; explicit-exit-notify")
    login = fixture.login_option("alice", "secret")
    end = await fixture.connect_client("client1", f"{login}; reneg-sec 2", client)
    await server.process.expect("installed key id 2")

    line = len(end.process.lines)
    server.process.send(signal.SIGUSR1)
    await end.process.expect(READY, line)
    await await_connected(server, end)
    assert len(fixture.calls("check")) == 1


@cases()
async def token_expires(lab):
    fixture = ServerFixture(lab)
    fixture.script("check", RIGHT_PASSWORD)
    server = await fixture.start(f"{BY_ENV}; auth-gen-token 4 3; reneg-sec 2")
    end = await fixture.connect_client(
        "client1", fixture.login_option("alice", "secret")
    )
    line = await server.process.expect("disconnected: the token .* has expired")
    await end.process.expect("AUTH_FAILED,SESSION")
    await server.process.expect(": connected", line)
    assert [call.env["password"] for call in fixture.calls("check")] == ["secret"] * 2

    forged = fixture.login_option("alice", "SESS_ID_AT_" + "A" * 80)
    await fixture.start_client("client2", forged)
    await server.process.expect("client2.*refused: the token .* is not valid")


OWN_LIMITS = {
    "lifetime": ("", "1"),
    "renewal": ("", "0 1"),
    "external": ("", "0 600 external-auth"),
    "lifetime-while-external": ("0 600 external-auth", "1 600 external-auth"),
}


@cases(stricter=OWN_LIMITS)
async def token_meets_the_clients_own_limits_on_return(lab, stricter):
    common, own = OWN_LIMITS[stricter]
    fixture = ServerFixture(lab)
    fixture.script("check")
    fixture.write("ccd/client1", f"auth-gen-token {own}")
    server = await fixture.start(
        f"{BY_ENV}; auth-gen-token {common}; client-config-dir @/ccd; proto tcp"
    )
    login = fixture.login_option("alice", "secret")
    end = await fixture.connect_client(
        "client1", f"{login}; proto tcp; connect-retry 3"
    )
    line = len(server.process.lines)
    end.process.send(signal.SIGUSR1)
    await server.process.expect(": connected", line)
    passwords = [call.env["password"] for call in fixture.calls("check")]
    assert passwords.count("secret") == 2


@cases()
async def own_token_limits_leave_external_auth_on(lab):
    fixture = ServerFixture(lab)
    fixture.script("check", "[ ! -e @/locked ]")
    fixture.write("ccd/client1", "auth-gen-token 600")
    server = await fixture.start(
        f"{BY_ENV}; auth-gen-token 0 600 external-auth; client-config-dir @/ccd;"
        "reneg-sec 2"
    )
    await fixture.connect_client("client1", fixture.login_option("alice", "x"))
    fixture.write("locked", "")
    await server.process.expect("disconnected: the login")


@cases()
async def name_that_nobody_checked_reaches_no_hook(lab):
    fixture = ServerFixture(lab)
    fixture.script("connect")
    await fixture.start("client-connect @/connect")
    await fixture.connect_client("client1", fixture.login_option("admin", "x"))
    assert "username" not in fixture.calls("connect")[0].env


@cases(server=[OURS, STOCK])
async def judges_see_the_certificates_name_at_every_rekey(lab, server):
    fixture = ServerFixture(lab)
    fixture.script("check")
    await fixture.start(f"{BY_ENV}; username-as-common-name; reneg-sec 2", server)
    await fixture.connect_client("client1", fixture.login_option("alice", "x"))
    calls = await fixture.await_calls("check", 2)
    assert {call.env["common_name"] for call in calls} == {"client1"}


@cases()
async def token_is_renewed_between_rekeys(lab):
    fixture = ServerFixture(lab)
    fixture.script("check", "mkdir @/used")
    server = await fixture.start(f"{BY_ENV}; auth-gen-token 0 3; reneg-sec 9")
    await fixture.connect_client("client1", fixture.login_option("alice", "x"))
    await server.process.expect(REKEYED)
    assert not server.process.count("disconnected")


@cases()
async def token_with_external_auth(lab):
    fixture = ServerFixture(lab)
    fixture.script("check", "[ ! -e @/locked ]")
    server = await fixture.start(
        f"{BY_ENV}; auth-gen-token 0 600 external-auth; reneg-sec 2"
    )
    await fixture.connect_client("client1", fixture.login_option("alice", "x"))
    first, second, *_ = await fixture.await_calls("check", 2)
    assert first.env["session_state"] == "Initial"
    assert second.env["session_state"] == "Authenticated"
    assert first.env["session_id"] == second.env["session_id"]
    fixture.write("locked", "")
    await server.process.expect("disconnected: the login")


@cases()
async def token_of_the_empty_name_vouches_for_no_other(lab):
    fixture = ServerFixture(lab)
    fixture.script("check")
    name = base64.b64encode(b"admin").decode()
    await fixture.start(
        f"{BY_ENV}; auth-user-pass-optional; auth-gen-token 0 600 external-auth;"
        f'reneg-sec 2; push "auth-token-user {name}"'
    )
    await fixture.connect_client("client1")
    for call in (await fixture.await_calls("check", 3))[1:]:
        assert call.env["session_state"] == "AuthenticatedEmptyUser"
        assert call.env["username"] == ""


async def fail_over(lab, programs, client, secrets, how):
    """Return the second server's fixture, once a client has failed over to it."""
    fixtures = [ServerFixture(lab, "first"), ServerFixture(lab, "second")]
    host = lab.host("client")
    addresses = []
    for fixture, program, secret in zip(fixtures, programs, secrets):
        key = lab.folder / secret
        if not key.exists():
            await host.run(OURS.locate(), "--genkey", "auth-token", str(key))
        fixture.script("check", RIGHT_PASSWORD)
        await fixture.start(
            f"{BY_ENV}; auth-gen-token 3600; auth-gen-token-secret {key};"
            "keepalive 1 5; explicit-exit-notify 2",
            program,
        )
        addresses.append((await lab.link(fixture.host, host)).address(1))

    first, second = fixtures
    options = (
        f"remote {addresses[1]} {PORT}; connect-retry 1; server-poll-timeout 5;"
        + first.login_option("alice", "secret")
    )
    end = make_client(client, host, addresses[0], options)
    end.start()
    await await_connected(first.server, end)
    assert len(first.calls("check")) == 1

    line = len(end.process.lines)
    await first.server.process.stop(how)
    await end.process.expect(READY, line)
    await traffic.reach(host, second.host, "10.8.0.1")
    return second


@cases(client=CLIENTS)
async def failover_needs_no_second_login(lab, client):
    second = await fail_over(lab, [OURS, OURS], client, "aa", signal.SIGTERM)
    assert not second.calls("check")


@cases(client=[STOCK, OURS], long=True)
async def failover_after_a_crash(lab, client):
    second = await fail_over(lab, [OURS, OURS], client, "aa", signal.SIGKILL)
    assert not second.calls("check")


@cases(first=[OURS, STOCK])
async def failover_between_ours_and_stock(lab, first):
    programs = [first, STOCK if first.ours else OURS]
    second = await fail_over(lab, programs, STOCK, "aa", signal.SIGTERM)
    assert not second.calls("check")


@cases()
async def failover_without_the_secret_asks_again(lab):
    second = await fail_over(lab, [OURS, OURS], STOCK, "ab", signal.SIGTERM)
    assert second.server.process.count("refused: the token")
    assert [call.env["password"] for call in second.calls("check")] == ["secret"]


@cases()
async def expired_token_that_external_auth_accepts_is_replaced(lab):
    fixture = ServerFixture(lab)
    fixture.script("check")
    await fixture.start(f"{BY_ENV}; auth-gen-token 6 600 external-auth; reneg-sec 1")
    await fixture.connect_client("client1", fixture.login_option("alice", "x"))

    async def recovered():
        states = " ".join(call.env["session_state"] for call in fixture.calls("check"))
        return "Expired Authenticated" in states

    await until("a valid token after an expired one", recovered)
    assert len({call.env["session_id"] for call in fixture.calls("check")}) == 1


@cases()
async def token_is_bound_to_the_certificate(lab):
    fixture = ServerFixture(lab)
    fixture.script("check")
    server = await fixture.start(
        f"{BY_ENV}; auth-gen-token 0 600 external-auth; verify-client-cert optional"
    )
    first = await fixture.connect_client(
        "client1", f"{fixture.login_option('alice', 'x')}; reneg-sec 2"
    )
    token = (await fixture.await_calls("check", 2))[1].env["password"]
    await first.process.stop()
    server.options = server.options.replace("external-auth", "")
    await fixture.reload()

    login = fixture.login_option("alice", token)
    await fixture.expect_refusal("token .* is not valid", "client2", login)
    line = len(server.process.lines)
    await start_client_without_certificate(fixture, "bare", login)
    await server.process.expect("refused: the token .* is not valid", line)
    await fixture.connect_client("client1", login)


@cases()
async def token_of_a_client_that_is_in_outlasts_a_new_secret(lab):
    fixture = ServerFixture(lab)
    fixture.script("check", "mkdir @/used")
    server = await fixture.start(f"{BY_ENV}; auth-gen-token 0 600; reneg-sec 2")
    end = await fixture.connect_client("client1", fixture.login_option("alice", "x"))
    await fixture.host.run(OURS.locate(), "--genkey", "auth-token", f"{lab.folder}/key")
    await fixture.reload(f"auth-gen-token-secret {lab.folder}/key")
    await server.await_rekeys(2)
    assert end.process.count(READY) == 1 and not server.process.count("disconnected")


async def change_secret(fixture):
    path = f"{fixture.folder}/key"
    await fixture.host.run(OURS.locate(), "--genkey", "auth-token", path)
    await fixture.reload(f"auth-gen-token-secret {path}")


@cases()
async def token_renewed_under_a_new_secret_serves_a_new_connection(lab):
    fixture = ServerFixture(lab)
    fixture.script("check")
    await fixture.start(f"{BY_ENV}; auth-gen-token 0 600 external-auth")
    first = await fixture.connect_client(
        "client1", f"{fixture.login_option('alice', 'x')}; reneg-sec 2"
    )
    await change_secret(fixture)
    calls = await fixture.await_calls("check", len(fixture.calls("check")) + 3)
    await first.process.stop()
    await fixture.connect_client(
        "client1", fixture.login_option("alice", calls[-1].env["password"])
    )
    assert fixture.calls("check")[-1].env["session_state"] == "Authenticated"


@cases(secret=["same", "new"])
async def token_outlasts_a_stalled_rekey(lab, secret):
    fixture = ServerFixture(lab)
    fixture.script("check")
    server = await fixture.start(f"{BY_ENV}; auth-gen-token 0 3; reneg-sec 2")
    end = await fixture.connect_client(
        "client1", fixture.login_option("alice", "x"), OURS
    )
    await drop_control_packets(end)
    await asyncio.sleep(3)
    if secret == "new":
        await change_secret(fixture)
    # The token is due for renewal, and then older than twice the renewal time.
    await asyncio.sleep(4)
    line = len(server.process.lines)
    await stop_dropping(end)
    await server.process.expect(f"{REKEYED}|the token of", line)
    assert not server.process.count("the token of")
