# SPDX-License-Identifier: MIT
"""The recipes of Documentation/logins.rst, with Debian's plugins and real servers."""

import base64
import hmac
import re
import signal
import time
from pathlib import Path

from lib.cases import cases
from lib.management import Session, connect_socket
from lib.programs import OPENVPN_3, READY, SETUP, STOCK
from lib.recipes import PASSWORD, RecipeServer, packages
from lib.server_fixture import ServerFixture
from lib.tunnel import await_connected, make_client, reach
from ovpntest.env import TOP
from ovpntest.wait import until

NO_CERTIFICATES = "verify-client-cert none; username-as-common-name"


@cases(mode=["deferred", "blocking"], plane="tun")
async def pam_recipe(lab, mode):
    fixture = RecipeServer(lab, "PAM")
    if mode == "blocking":
        config = fixture.blocks["server config"]
        fixture.blocks["server config"] = re.sub("setenv .*", NO_CERTIFICATES, config)
    await fixture.install()
    await fixture.serve()
    log = fixture.server.process

    await fixture.expect_refusal("auth-pam.so", options=fixture.login("guess"))
    await log.expect("auth-pam.so: .*'alice'.*Authentication failure")
    await fixture.connect_client(options=fixture.login(), program=OPENVPN_3)
    assert await log.stop() == 0 and not log.count("ERROR: the plugin")


def totp(secret):
    digest = hmac.digest(secret, (int(time.time()) // 30).to_bytes(8), "sha1")
    number = int.from_bytes(digest[digest[-1] & 15 :][:4]) & 0x7FFFFFFF
    return f"{number % 10**6:06}"


@cases(plane="tun")
async def totp_recipe(lab):
    fixture = RecipeServer(lab, "TOTP")
    await fixture.install()
    await fixture.serve()
    secret = bytes.fromhex(fixture.blocks["/etc/openvpn/users.oath"].split()[-1])

    async def log_in(name, password, code):
        """Answer as a graphical front end does."""
        client = await fixture.start_client(
            options=f"{fixture.blocks['client config']}; management @/{name} unix;"
            "management-query-passwords; reneg-sec 3"
        )
        session = Session(await connect_socket(client.host, fixture.folder / name))
        await session.notification(">PASSWORD:Need 'Auth' .* SC:1,Authenticator code")
        both = [base64.b64encode(text.encode()).decode() for text in (password, code())]
        await session.send(
            f"username Auth alice\npassword Auth SCRV1:{':'.join(both)}\n"
        )
        return client

    for name, password, code in [
        ("wrong-password", "guess", lambda: totp(secret)),
        ("wrong-code", PASSWORD, lambda: totp(b"another secret")),
    ]:
        await (await log_in(name, password, code)).process.expect("AUTH_FAILED")

    used = totp(secret)
    client = await log_in("right", PASSWORD, lambda: used)
    await await_connected(fixture.server, client)
    await (await log_in("replay", PASSWORD, lambda: used)).process.expect("AUTH_FAILED")
    await fixture.server.await_rekeys(1)
    await reach(client, fixture.server)


SLAPD = """
include /etc/ldap/schema/core.schema
include /etc/ldap/schema/cosine.schema
TLSCertificateFile /etc/openvpn/ldap-ca.crt
TLSCertificateKeyFile @/ldap.key
database ldif
directory @/directory
suffix dc=example,dc=com
access to attrs=userPassword by anonymous auth
access to * by users read
"""
ENTRIES = f"""
dn: dc=example,dc=com;objectClass: domain;dc: example

dn: cn=vpn,dc=example,dc=com;objectClass: person;cn: vpn;sn: vpn
userPassword: service-password

dn: ou=people,dc=example,dc=com;objectClass: organizationalUnit;ou: people

dn: uid=alice,ou=people,dc=example,dc=com;objectClass: account;uid: alice
objectClass: simpleSecurityObject;userPassword: {PASSWORD}
"""


async def start_directory(fixture):
    config = fixture.folder / "slapd.conf"
    if not config.exists():
        fixture.write(config.name, SLAPD)
        fixture.write("entries", ENTRIES)
        await fixture.system.run(
            f"cd {fixture.folder}; mkdir directory;"
            "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes"
            " -subj /CN=ldap.example.com -keyout ldap.key"
            " -out /etc/openvpn/ldap-ca.crt;"
            f"{packages()}/usr/sbin/slapd -T add -f slapd.conf -l entries"
        )
    slapd = fixture.spawn("slapd", "-d256", f"-f{config}", "-hldaps://127.0.0.1")
    await slapd.expect("slapd starting")
    return slapd


@cases(plane="tun")
async def ldap_recipe(lab):
    fixture = RecipeServer(lab, "LDAP")
    await fixture.install()
    slapd = await start_directory(fixture)
    await fixture.serve()
    log = fixture.server.process
    refusal = "auth-ldap.so returned an error"

    client = await fixture.connect_client(options=fixture.login())
    await fixture.expect_refusal(refusal, "client2", fixture.login("guess"))
    assert log.count("auth-ldap.so: .*Invalid credentials")

    slapd.send(signal.SIGSTOP)
    await fixture.reload("script-timeout 3")
    await fixture.expect_refusal("no answer within 3 s", "client2", fixture.login())
    await fixture.reload()
    await log.expect("auth-ldap.so is open again")

    await slapd.stop(signal.SIGKILL)
    await fixture.expect_refusal(refusal, "client2", fixture.login())
    assert log.count("auth-ldap.so: .*Can't contact LDAP server")

    await start_directory(fixture)
    await fixture.connect_client("client2", fixture.login())
    await reach(client, fixture.server)
    assert client.process.count(READY) == 1


RADIUSD = """
libdir = /usr/lib/freeradius
run_dir = @/
client vpn {;ipaddr = 127.0.0.1;secret = shared-secret;}
modules {;pap {;};files {;filename = @/users;};always ok {;rcode = ok;};}
server default {
listen {;type = auth;ipaddr = 127.0.0.1;port = 1812;}
listen {;type = acct;ipaddr = 127.0.0.1;port = 1813;}
authorize {;files;pap;}
authenticate {;Auth-Type PAP {;pap;};}
accounting {;ok;}
}
"""
USERS = f"""alice Cleartext-Password := "{PASSWORD}"
\tFramed-IP-Address = 10.8.0.77"""


async def start_radius(fixture):
    fixture.write("radiusd.conf", RADIUSD)
    fixture.write("users", USERS)
    dictionaries = packages() / "usr/share/freeradius"
    radiusd = fixture.spawn(
        "freeradius", "-X", f"-d{fixture.folder}", f"-D{dictionaries}"
    )
    await radiusd.expect("Ready to process requests")
    return radiusd


@cases(clients=["certificates", "passwords"], plane="tun")
async def radius_recipe(lab, clients):
    fixture = RecipeServer(lab, "RADIUS")
    if clients == "passwords":
        fixture.blocks["server config"] += NO_CERTIFICATES.replace("; ", "\n") + "\n"
    await fixture.install()
    radiusd = await start_radius(fixture)
    await fixture.serve()

    await fixture.expect_refusal("radiusplugin.so", options=fixture.login("guess"))
    assert radiusd.count("Sent Access-Reject")
    client = await fixture.connect_client(
        options=f"{fixture.login()}; explicit-exit-notify"
    )
    assert client.address == "10.8.0.77"
    await radiusd.expect("Acct-Status-Type = Start")

    async def is_in_status_file():
        lines = await fixture.system.run("cat /run/openvpn-server/status-vpn.log")
        return any(re.match(r"\w+,[\d.]+:\d+,[1-9]", line) for line in lines)

    await until("the client's counters to be written", is_in_status_file)
    await client.process.stop()
    stop = await radiusd.expect("Acct-Status-Type = Stop")
    await radiusd.expect("Acct-Input-Octets = [1-9]", stop)
    assert await fixture.server.process.stop() == 0


@cases(state=["down", "hung"], plane="tun", long=True)
async def radius_server_fails(lab, state):
    fixture = RecipeServer(lab, "RADIUS")
    await fixture.install()
    if state == "hung":
        (await start_radius(fixture)).send(signal.SIGSTOP)
    await fixture.serve()
    await fixture.expect_refusal("radiusplugin.so", options=fixture.login())
    assert fixture.server.process.count("radiusplugin.so: .*no response")


@cases(program=[STOCK, OPENVPN_3], plane="tun")
async def single_sign_on_recipe(lab, program):
    fixture = RecipeServer(lab, "Single sign-on")
    await fixture.install()
    await fixture.serve()
    path = Path(f"/proc/{fixture.server.process.pid}/root/run/openvpn-server/vpn.sock")
    service = Session(await connect_socket(fixture.host, path))
    await service.notification(">INFO:.*")

    client = await fixture.start_client(
        options=fixture.blocks["client config"], program=program
    )
    for line in fixture.blocks["dialogue"].splitlines():
        if line.startswith(">"):
            await service.notification(re.escape(line))
            continue
        assert not client.process.count(program.ready)
        assert (await service.ask(line))[0].startswith("SUCCESS")
        await client.process.expect("https://sso.example.com/start")
    await await_connected(fixture.server, client)


@cases(plane="tun")
async def down_root_runs_as_root(lab):
    fixture = ServerFixture(lab)
    fixture.script("down", "id -u >@/user")
    lab.folder.chmod(0o755)
    server = await fixture.start(
        'plugin openvpn-plugin-down-root.so "@/down one two"; user nobody;'
        "chroot @/ccd; tmp-dir /"
    )
    assert not fixture.calls("down")
    # LeakSanitizer fails at exit, since the chroot has no /proc.
    assert await server.process.stop() == 0 or SETUP.asan
    [call] = fixture.calls("down")
    assert call.args == ["one", "two"] and call.env["dev"] == "tun0"
    assert (fixture.folder / "user").read_text() == "0\n"


async def server_with_log_file(lab):
    """It refuses every login. Returns the fixture and a way to wait for a line."""
    fixture = RecipeServer(lab, "Banning addresses")
    await fixture.install()
    await fixture.system.run(
        f"mount --bind {fixture.folder}/ccd /var/log; make -sC {TOP} install-etc"
    )
    log = fixture.folder / "ccd/openvpnd/vpn.log"
    fixture.launch(
        "proto udp6; script-security 2; auth-user-pass-verify /bin/false via-file;"
        "verify-client-cert optional; verify-x509-name client1 name"
    )

    async def logged(text):
        async def found():
            return log.exists() and text in log.read_text()

        await until(f"'{text}' in the log", found)

    await logged(READY)
    return fixture, log, logged


@cases(plane="tun")
async def fail2ban_filter(lab):
    fixture, log, logged = await server_with_log_file(lab)
    forged = "x/203.0.113.9:1: refused: the login of user '"
    expected = []
    for number, (identity, user, ipv6) in enumerate(
        [
            ("client1", "alice", False),
            ("client1", forged, True),
            ("client2", "bob", False),
            ("none", forged, False),
        ]
    ):
        host = lab.host(f"client{number}")
        link = await lab.link(fixture.host, host)
        login = fixture.login_option(user, "guess")
        client = make_client(STOCK, host, link.address(1, ipv6), login, identity)
        client.options = re.sub(r"(cert|key) none\.\w+", "", client.options)
        client.start()
        expected.append(link.address(2, ipv6))
        await logged(expected[-1])
        await until("its refusal", refusal_of(log, expected[-1]))
        await client.process.stop()

    # The same lines, as syslog and the journal hand them to fail2ban.
    prefix = "Jan  1 12:00:00 gateway openvpnd[712]:"
    syslog = fixture.folder / "syslog"
    syslog.write_text(re.sub(r"(?m)^\S+ \S+", prefix, log.read_text()))
    for path in (log, syslog):
        found = await fixture.system.run(f"fail2ban-regex -o ip {path} openvpnd")
        assert list(dict.fromkeys(found)) == expected, found

    jails = await fixture.system.run(
        "rm /etc/fail2ban/jail.d/defaults-debian.conf; fail2ban-client -d"
    )
    assert any("'openvpnd', 'addlogpath'" in line for line in jails), jails


def refusal_of(log, address):
    async def found():
        return re.search(rf"{re.escape(address)}\]?:\d+: refused", log.read_text())

    return found


@cases(plane="tun")
async def logrotate_rule(lab):
    fixture, log, logged = await server_with_log_file(lab)
    state = f"--state={fixture.folder}/state"
    logrotate = fixture.spawn(
        "logrotate", "--force", state, "/etc/logrotate.d/openvpnd"
    )
    assert await logrotate.wait() == 0
    assert READY in log.with_suffix(".log.1").read_text()

    await fixture.start_client(options=fixture.login_option("alice", "guess"))
    await logged("the login of user 'alice' failed")
    assert READY not in log.read_text() and "\0" not in log.read_text()
