# SPDX-License-Identifier: MIT
"""A client's login, and how it handles AUTH_FAILED, RESTART and HALT."""

import base64
import signal

from lib.cases import cases
from lib.files import lines_of, script, shared_file
from lib.management import StockManagement
from lib.programs import READY
from lib.sandbox import Sandbox
from lib.tunnel import AS_CLIENT, STOCK_SERVERS, prepare, reconnected, restart
from ovpntest.env import PKI

REFUSE = 'echo "{}" > "$auth_failed_reason_file"; exit 1'


async def with_login(lab, verdict, client, pair=AS_CLIENT, server=""):
    """Returns the tunnel, and the file that lists the logins that were tried."""
    tried = shared_file(lab, "tried")
    check = script(
        lab.folder / "check", f'echo "$username/$password" >> {tried}\n{verdict}'
    )
    server += f"; script-security 3; auth-user-pass-verify {check} via-env"
    tunnel = await prepare(lab, pair, server=server, client=f"connect-retry 0;{client}")
    return tunnel, tried


def login_file(lab, text="alice\nsecret\n"):
    path = lab.folder / "login"
    path.write_text(text)
    path.chmod(0o600)
    return path


def encoded(text):
    return base64.b64encode(text.encode()).decode()


@cases(pair=STOCK_SERVERS, smoke="*2.7")
async def login_from_a_file_at_every_key(lab, pair):
    file = login_file(lab, "\ufeffalice\r\nsé cret:1\r\n")
    own = f"auth-user-pass {file}; auth-nocache; user nobody"
    tunnel, tried = await with_login(lab, "", own, pair, "reneg-sec 2")
    await tunnel.start()
    file.write_text("alice\nchanged\n")
    while (logins := await lines_of(tried, 1))[-1] != "alice/changed":
        await tunnel.client.await_rekeys(1)
    assert logins[0] == "alice/sé cret:1"
    await tunnel.reach()
    tunnel.assert_never_reconnected()


@cases()
async def login_and_static_challenge_by_prompt(lab):
    own = f"auth-user-pass {login_file(lab, 'alice')}; static-challenge PIN? 1"
    tunnel, tried = await with_login(lab, "", own)
    sandbox = Sandbox(tunnel.client, terminal=True)
    await tunnel.launch()
    await sandbox.answer("Enter Auth Password:", "secret")
    await sandbox.answer("CHALLENGE: PIN?", "1234")
    await tunnel.client.ready()
    assert tried.read_text() == f"alice/SCRV1:{encoded('secret')}:{encoded('1234')}\n"
    assert "secret" not in sandbox.screen
    tunnel.client.process.send(signal.SIGHUP)
    await reconnected(tunnel.client)


@cases(plane="tun")
async def username_only_asks_for_no_password(lab):
    tunnel, tried = await with_login(lab, "", "auth-user-pass username-only")
    sandbox = Sandbox(tunnel.client, terminal=True)
    await tunnel.launch()
    await sandbox.answer("Enter Auth Username:", "alice")
    await tunnel.client.ready()
    assert tried.read_text() == "alice/[[BLANK]]\n"


@cases()
async def refused_login_is_asked_again_and_challenged(lab):
    challenge = REFUSE.format(f"CRV1:R,E:state7:{encoded('bob')}:Code: please")
    verdict = f"case $password in CRV1*);; right) {challenge};; *) exit 1;; esac"
    tunnel, tried = await with_login(lab, verdict, "auth-user-pass;auth-retry interact")
    sandbox = Sandbox(tunnel.client, terminal=True)
    await tunnel.launch()
    for password in ("wrong", "right"):
        await sandbox.answer("Enter Auth Username:", "alice")
        await sandbox.answer("Enter Auth Password:", password)
    await sandbox.answer("CHALLENGE: Code: please", "42")
    await tunnel.client.ready()
    logins = ["alice/wrong", "alice/right", "bob/CRV1::state7::42"]
    assert tried.read_text().splitlines() == logins


@cases()
async def login_without_a_terminal_says_what_to_do(lab):
    tunnel, _ = await with_login(lab, "", "auth-user-pass")
    Sandbox(tunnel.client)
    tunnel.client.start()
    assert await tunnel.client.process.wait() == 1
    assert tunnel.client.process.count("no terminal; name a file in 'auth-user-pass'")


@cases()
async def login_through_systemd(lab):
    tunnel, tried = await with_login(lab, "", "auth-user-pass")
    root = Sandbox(tunnel.client).root
    (root / "run/systemd/system").mkdir(parents=True)
    agent = 'case "$*" in *Username*) echo alice;; *masked*) echo secret;; esac'
    script(root / "bin/systemd-ask-password", agent)
    await tunnel.start()
    assert tried.read_text() == "alice/secret\n"


@cases()
async def private_key_password_by_prompt(lab):
    key = lab.folder / "locked.key"
    tunnel = await prepare(lab, AS_CLIENT, client=f"key {key}; auth-retry interact")
    lock = f"pkey -in {PKI}/client1.key -out {key} -aes128 -passout pass:sesame"
    await tunnel.client.host.run("openssl", *lock.split())
    sandbox = Sandbox(tunnel.client, terminal=True)
    await tunnel.launch()
    for password in ("barley", "sesame"):
        await sandbox.answer("Enter Private Key Password:", password)
    await tunnel.client.ready()
    tunnel.client.process.send(signal.SIGHUP)
    await reconnected(tunnel.client)


@cases(retry=["none", "nointeract"])
async def refused_login(lab, retry):
    own = f"auth-user-pass {login_file(lab)}; auth-retry {retry}"
    verdict = f"[ $(wc -l < {lab.folder}/tried) -gt 1 ]"
    tunnel, tried = await with_login(lab, verdict, own)
    await tunnel.launch()
    await tunnel.client.process.expect("the server sent AUTH_FAILED")
    if retry == "none":
        assert await tunnel.client.process.wait() == 1
    else:
        await tunnel.client.ready()
    assert tried.read_text() == "alice/secret\n" * (1 if retry == "none" else 2)


@cases(pair=STOCK_SERVERS)
async def token_stands_in_until_the_server_forgets_it(lab, pair):
    own = f"auth-user-pass {login_file(lab)}"
    server = "auth-gen-token 0 600; reneg-sec 2; explicit-exit-notify"
    tunnel, tried = await with_login(lab, "", own, pair, server)
    client = tunnel.client
    await tunnel.start()
    await client.await_rekeys(1)
    client.process.send(signal.SIGUSR1)
    await reconnected(client)
    assert tried.read_text() == "alice/secret\n"

    await restart(tunnel.server)
    await reconnected(client, 2)
    assert tried.read_text() == "alice/secret\n" * 2
    assert not client.process.count("SESS_ID")


@cases(pair=STOCK_SERVERS)
async def pending_login_outlasts_the_hand_window(lab, pair):
    verdict = """
        printf '60\\nwebauth\\nWEB_AUTH::https://sso.test\\n' > $auth_pending_file
        (sleep 6; echo 1 > $auth_control_file) & exit 2"""
    own = f"auth-user-pass {login_file(lab)}; setenv IV_SSO webauth; hand-window 4"
    tunnel, tried = await with_login(lab, verdict, own, pair)
    await tunnel.start()
    assert tunnel.client.process.count("the server says: WEB_AUTH::https://sso.test")
    assert tried.read_text() == "alice/secret\n"


@cases()
async def temporary_refusal_sets_the_pause_and_the_remote(lab):
    refusal = REFUSE.format("TEMP[backoff 2,advance no]:busy")
    verdict = f"[ $(wc -l < {lab.folder}/tried) -gt 1 ] || {{ {refusal}; }}"
    own = f"auth-user-pass {login_file(lab)}; remote 127.0.0.1"
    tunnel, _ = await with_login(lab, verdict, own)
    await tunnel.start()
    assert tunnel.client.process.count("reconnecting in 2 s")
    assert not tunnel.client.process.count("127.0.0.1")


@cases(pair=STOCK_SERVERS)
async def restart_next_and_halt(lab, pair):
    own = "remote 198.18.1.9; connect-retry 0"
    tunnel = await prepare(lab, pair, server="multihome", client=own)
    await tunnel.server.host.ip("address add 198.18.1.9/24 dev eth1")
    management = StockManagement(tunnel.server)
    client = tunnel.client
    await tunnel.start()
    await management.command("client-kill 0")
    await reconnected(client)
    assert not client.process.count("198.18.1.9")
    await management.command("client-kill 1 RESTART,[N]")
    await reconnected(client, 2)
    assert client.process.count("198.18.1.9:1194: connected")
    await management.command("client-kill 2 HALT")
    assert await client.process.wait() == 1
    assert client.process.count(READY) == 3
