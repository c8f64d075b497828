# SPDX-License-Identifier: MIT
"""Verification of the peer's certificate, and the formats of our own."""

import re

from cryptography import x509
from lib.cases import cases
from lib.certificates import DER, certificate, crl, fingerprint, issue
from lib.files import as_from_windows, script_in_own_folder
from lib.programs import OURS, READY, SETUP, STOCK, STOCK_2_7
from lib.tunnel import (
    AS_CLIENT,
    AS_SERVER,
    BOTH_ROLES,
    Pair,
    await_connected,
    both_roles,
    connect,
    prepare,
    start_client,
    start_server,
)
from ovpntest.env import PKI


def leave_out(end, *names):
    for name in names:
        end.options = re.sub(rf"(^|;)\s*{name} [^;]*", "", end.options)


def identity_of_peer(pair):
    return "client1" if pair.server.ours else "server"


async def refused(tunnel, complaint):
    await tunnel.launch()
    await tunnel.ours.process.expect(complaint)
    assert not await tunnel.ours.peers()
    assert not tunnel.client.process.count(READY)


async def assert_client_refused(server, name, identity, complaint):
    start = len(server.process.lines)
    client = await start_client(server, STOCK, name, "", identity)
    await server.process.expect(complaint, start)
    assert not client.process.count(READY)
    await client.process.stop()


# An option that the server's certificate meets, and one that it does not.
RULES = {
    "subject": ("verify-x509-name 'O=Zoë, CN=vpn-1'", "verify-x509-name CN=vpn-1"),
    "name": ("verify-x509-name vpn-1 name", "verify-x509-name vpn- name"),
    "prefix": (
        "verify-x509-name vpn- name-prefix",
        "verify-x509-name vpn-12 name-prefix",
    ),
    "field": (
        "x509-username-field o ext:subjectAltName;"
        "verify-x509-name Zoë_gate@vpn.test name",
        "x509-username-field O; verify-x509-name vpn-1 name",
    ),
    "ku": ("remote-cert-ku a0 80", "remote-cert-ku a0"),
    "eku": (
        "remote-cert-eku 'TLS Web Server Authentication'",
        "remote-cert-eku 1.3.6.1.5.5.7.3.2",
    ),
    "ns-cert-type": ("ns-cert-type server", "ns-cert-type client"),
}


@cases(rule=RULES, outcome=["met", "broken"])
async def rule_for_the_peer(lab, rule, outcome):
    identity = issue(lab.folder / "gate", "CN=vpn-1,O=Zoë", "server")
    option = RULES[rule][outcome == "broken"]
    tunnel = await prepare(
        lab, AS_CLIENT, ours=option, identities=(identity, "client1")
    )
    if outcome == "met":
        await tunnel.start()
    else:
        name = option.split(";")[-1].split()[0]
        await refused(tunnel, f"CN=vpn-1' refused: .*{name}")


@cases(pair=[*BOTH_ROLES, *both_roles(STOCK_2_7)], listed=["listed"])
@cases(pair=BOTH_ROLES, listed=["unlisted"])
async def fingerprints_without_a_ca(lab, pair, listed):
    own = [issue(lab.folder / r, f"CN={r}", r, None) for r in ("server", "client")]
    tunnel = await prepare(lab, pair, identities=(own[0], own[1]))
    for end, peer in zip((tunnel.client, tunnel.server), own):
        leave_out(end, "ca")
        end.options += f"; peer-fingerprint {fingerprint('client3')}"
        if listed == "listed" or end is tunnel.theirs:
            end.options += f"; peer-fingerprint {fingerprint(peer)}"
    if listed == "listed":
        await tunnel.start()
    else:
        await refused(tunnel, f"(?i)does not list {fingerprint(own[pair.server.ours])}")


@cases()
async def fingerprint_does_not_excuse_a_foreign_ca(lab):
    listed = f"peer-fingerprint {fingerprint('other-client')}"
    identities = ("server", "other-client")
    tunnel = await prepare(lab, AS_SERVER, ours=listed, identities=identities)
    await refused(tunnel, "not signed by a CA")


@cases(form=["pem", "der", "windows", "directory"], smoke="*/pem")
async def crl_is_read_again_when_it_changes(lab, form):
    path = lab.folder / "crl"

    def revoke(identity):
        if form == "directory":
            path.mkdir(exist_ok=True)
            (path / str(certificate(identity).serial_number)).touch()
        elif form == "windows":
            lists = crl(issuer="other-ca"), crl(identity)
            path.write_bytes(b"".join(map(as_from_windows, lists)))
        else:
            path.write_bytes(
                crl(identity, form=DER) if form == "der" else crl(identity)
            )

    revoke("client4")
    flag = "dir" if form == "directory" else ""
    server = await start_server(lab, OURS, f"crl-verify {path} {flag}")
    await await_connected(server, await start_client(server, STOCK, "client1"))
    revoke("client2")
    await assert_client_refused(
        server, "client2", "client2", "CN=client2.*has been revoked"
    )
    await await_connected(server, await start_client(server, STOCK, "client3"))
    assert len(await server.peers()) == 2


@cases(form=["file", "file-in-chroot", "directory-in-chroot"])
async def crl_after_privileges_are_dropped(lab, form):
    root = lab.folder / "root"
    (root / "tmp").mkdir(parents=True)
    root.chmod(0o755)
    if form == "directory-in-chroot":
        (root / "crl").mkdir()
        (root / "crl").chmod(0o711)
    else:
        (root / "crl").write_bytes(crl())
        (root / "crl").chmod(0o600)
    options = {
        "file": f"crl-verify {root}/crl",
        "file-in-chroot": f"chroot {root}; crl-verify /crl",
        "directory-in-chroot": f"chroot {root}; crl-verify crl dir",
    }[form]
    tunnel = await connect(lab, AS_SERVER, ours=f"user nobody; {options}")

    if form == "directory-in-chroot":
        (root / "crl" / str(certificate("client2").serial_number)).touch()
    else:
        (root / "new").touch(0o600)
        (root / "new").write_bytes(crl("client2"))
        (root / "new").rename(root / "crl")
    await assert_client_refused(tunnel.server, "client2", "client2", "has been revoked")


@cases()
async def expired_crl_lets_nobody_new_in(lab):
    (lab.folder / "crl.pem").write_bytes(crl(days=-1))
    option = f"crl-verify {lab.folder}/crl.pem"
    await refused(await prepare(lab, AS_SERVER, ours=option), "the CRL has expired")


@cases(server=[OURS, STOCK], role=["none", "server"])
async def ns_cert_type_passes_a_certificate_with_no_role(lab, server, role):
    """The two servers agree on that, and on refusing the other role."""
    identities = "server", issue(lab.folder / "peer", "CN=peer", role)
    pair = Pair(server, STOCK)
    tunnel = await prepare(
        lab, pair, server="ns-cert-type client", identities=identities
    )
    leave_out(tunnel.server, "remote-cert-tls")
    if role == "server":
        await tunnel.launch()
        await tunnel.server.process.expect("not a client certificate|VERIFY.*ERROR")
    else:
        await tunnel.start()


def crl_for_stolen_keys(*revoked):
    scope = x509.IssuingDistributionPoint(
        full_name=None,
        relative_name=None,
        only_contains_user_certs=False,
        only_contains_ca_certs=False,
        only_some_reasons=frozenset([x509.ReasonFlags.key_compromise]),
        indirect_crl=False,
        only_contains_attribute_certs=False,
    )
    return crl(*revoked, scope=scope)


@cases(beside=["nothing", "a-full-one"])
async def crl_for_some_reasons_only_still_revokes(lab, beside):
    full = b"" if beside == "nothing" else crl()
    (lab.folder / "crl.pem").write_bytes(full + crl_for_stolen_keys("client1"))
    option = f"crl-verify {lab.folder}/crl.pem"
    await refused(await prepare(lab, AS_SERVER, ours=option), "has been revoked")


@cases()
async def crl_of_another_ca_is_a_warning(lab):
    (lab.folder / "crl.pem").write_bytes(crl(issuer="other-ca"))
    tunnel = await connect(lab, AS_SERVER, ours=f"crl-verify {lab.folder}/crl.pem")
    assert tunnel.ours.process.count("no CRL from the CA")


@cases(pair=BOTH_ROLES)
async def inline_crl(lab, pair):
    block = f"<crl-verify>\n{crl(identity_of_peer(pair)).decode()}</crl-verify>"
    await refused(await prepare(lab, pair, ours=block), "has been revoked")


@cases(middle=["good", "revoked"])
async def chain_through_extra_certs(lab, middle):
    issuer = issue(lab.folder / "middle", "CN=middle", "ca")
    own = [issue(lab.folder / r, f"CN={r}", r, issuer) for r in ("server", "client")]
    (lab.folder / "crl.pem").write_bytes(
        crl(issuer if middle == "revoked" else "expired")
    )
    tunnel = await prepare(
        lab,
        AS_SERVER,
        f"extra-certs {issuer}.crt",
        ours=f"crl-verify {lab.folder}/crl.pem",
        identities=(own[0], own[1]),
    )
    if middle == "good":
        await tunnel.start()
    else:
        await refused(tunnel, "for its issuer 'CN=middle': it has been revoked")


@cases(scope=["full", "some-reasons"])
async def capath_with_a_crl(lab, scope):
    folder = lab.folder / "trusted"
    folder.mkdir()
    (folder / "ca.pem").write_bytes((PKI / "ca.crt").read_bytes())
    make_crl = crl if scope == "full" else crl_for_stolen_keys
    (folder / "ca.crl").write_bytes(make_crl("client2"))
    tunnel = await prepare(lab, AS_SERVER, ours=f"capath {folder}")
    await tunnel.server.host.run("openssl", "rehash", str(folder))
    leave_out(tunnel.server, "ca")
    await tunnel.start()
    await assert_client_refused(tunnel.server, "client2", "client2", "has been revoked")


RECORD = """
echo "$1 $2" >>calls
[ "$1" = 0 ] || exit 0
env | grep -E '^(X509_|tls_(id|serial|digest)|script_type|untrusted_ip)' | sort >env
cp "$peer_cert" peer.crt
"""


@cases(role=["server", "client"])
async def tls_verify_is_told_what_stock_tells_it(lab, role):
    subject = "CN=Zoë $(id),OU=second,OU=first,O=a\\, b"
    peer = issue(
        lab.folder / "peer", subject, "client" if role == "server" else "server"
    )
    told = []
    for program in (OURS, STOCK):
        folder = lab.folder / program.name
        folder.mkdir()
        hook = script_in_own_folder(folder / "hook", RECORD)
        pair = Pair(program, STOCK) if role == "server" else Pair(STOCK, program)
        identities = ("server", peer) if role == "server" else (peer, "client1")
        options = f"script-security 2; tls-verify {hook}; tls-export-cert {folder}"
        tunnel = await prepare(lab, pair, identities=identities, **{role: options})
        await tunnel.start()
        for end in (tunnel.client, tunnel.server):
            await end.process.stop()
        network = tunnel.link.address(1)[:-1]
        files = [(folder / name).read_text() for name in ("calls", "env", "peer.crt")]
        told.append([text.replace(network, "") for text in files])
    assert "X509_0_OU_1=second" in told[0][1], told[0][1]
    assert told[0] == told[1], told


HOOK_FAILURES = {
    "refuses": '[ "$1" != 0 ]',
    "refuses-the-ca": '[ "$1" = 0 ]',
    "crashes": "kill -SEGV $$",
    "hangs": "sleep 100",
}


@cases(pair=[AS_CLIENT], failure=["refuses"])
@cases(pair=[AS_SERVER], failure=HOOK_FAILURES)
async def tls_verify_failure_denies(lab, pair, failure):
    hook = script_in_own_folder(lab.folder / "hook", HOOK_FAILURES[failure])
    options = f"script-security 2; script-timeout 1; tls-verify {hook}"
    await refused(await prepare(lab, pair, ours=options), "refused.*: tls-verify: ")


@cases(pair=BOTH_ROLES)
async def tls_verify_runs_at_each_rekey(lab, pair):
    hook = script_in_own_folder(lab.folder / "hook", "[ ! -e closed ]")
    options = f"script-security 2; tls-verify {hook}; reneg-sec 1"
    tunnel = await connect(lab, pair, ours=options)
    await tunnel.ours.await_rekeys(1)
    (lab.folder / "closed").touch()
    await tunnel.ours.process.expect("disconnected: .*tls-verify: ")


async def encrypt_identity(lab, host, identity, form):
    """Return the options for the identity in this form. The password is 'sésame'."""
    path = lab.folder / "locked"
    key, password = f"{PKI}/{identity}.key", "pass:sésame"
    if form.startswith("key"):
        old = ["-traditional"] if form == "key-traditional" else []
        command = ["pkey", "-in", key, "-aes256", *old]
        options = f"ca ca.crt; cert {identity}.crt; key {path}"
    else:
        command = ["pkcs12", "-export", "-inkey", key, "-in", f"{PKI}/{identity}.crt"]
        command += ["-certfile", f"{PKI}/ca.crt"] + ["-legacy"] * (form == "pkcs12-rc2")
        password = "pass:" if form == "pkcs12-open" else password
        options = f"pkcs12 {path}"
    await host.run("openssl", *command, "-passout", password, "-out", str(path))
    if form.startswith("key"):
        path.write_bytes(as_from_windows(path.read_bytes()))
    return options


@cases(pair=[AS_SERVER], form=["pkcs12"])
@cases(
    pair=[AS_CLIENT],
    form=["key", "key-traditional", "pkcs12", "pkcs12-rc2", "pkcs12-open"],
)
async def encrypted_identity(lab, pair, form):
    tunnel = await prepare(lab, pair)
    end, password = tunnel.ours, lab.folder / "password"
    password.write_bytes(as_from_windows("sésame\n".encode()))
    leave_out(end, "ca", "cert", "key")
    identity = "server" if pair.server.ours else "client1"
    end.options += f"; {await encrypt_identity(lab, end.host, identity, form)}"
    if form != "pkcs12-open":
        end.options += f"; askpass {password}"
    await tunnel.start()


@cases(form=["key", "pkcs12"], plane="tun")
async def check_with_a_wrong_password_or_none(lab, form):
    host, password = lab.host("client"), lab.folder / "password"
    password.write_text("sesame\n")
    options = await encrypt_identity(lab, host, "client1", form)
    for more, status, said in (
        (f"askpass {password}", 1, f"{form}: the password is wrong"),
        ("", 0, "encrypted, so it has not been checked"),
    ):
        text = f"client; dev tun; remote 198.18.1.1; {options}; {more}\n"
        (lab.folder / "conf").write_text(text.replace(";", "\n"))
        command = SETUP.daemon(), "--config", f"{lab.folder}/conf", "--check"
        check = host.spawn(*command, cwd=PKI)
        assert await check.wait() == status
        assert check.count(said)


# Our options; stock's options that share no algorithm with them; and what stock
# logs when the handshake succeeds.
ALGORITHMS = {
    "iana-cipher": (
        "tls-version-max 1.2; tls-cipher tls-ecdhe-ecdsa-with-aes-128-gcm-sha256",
        "tls-cipher ECDHE-ECDSA-AES256-GCM-SHA384",
        "TLSv1.2.* ECDHE-ECDSA-AES128-GCM-SHA256",
    ),
    "openssl-cipher": (
        "tls-version-max 1.2; tls-cipher ecdhe-ecdsa-chacha20-poly1305:!kRSA",
        "tls-version-min 1.3",
        "TLSv1.2.* ECDHE-ECDSA-CHACHA20-POLY1305",
    ),
    "suite": (
        "tls-ciphersuites TLS_FROM_THE_FUTURE:tls-chacha20-poly1305-sha256",
        "tls-ciphersuites TLS_AES_256_GCM_SHA384",
        "TLSv1.3.* TLS_CHACHA20_POLY1305_SHA256",
    ),
    "groups": (
        "tls-groups future:x448:SECP384R1",
        "tls-groups X25519:secp256r1",
        "temporary key: 448 bits",
    ),
    "curve": ("ecdh-curve secp521r1", "tls-groups X25519", "temporary key: 521 bits"),
}


@cases(pair=[AS_SERVER], choice=ALGORITHMS, shared=["shared", "disjoint"])
@cases(pair=both_roles(STOCK_2_7)[1:], choice=list(ALGORITHMS)[:4], shared=["shared"])
async def tls_algorithms(lab, pair, choice, shared):
    ours, disjoint, report = ALGORITHMS[choice]
    if shared == "disjoint":
        tunnel = await prepare(lab, pair, ours=ours, theirs=disjoint)
        await refused(tunnel, "refused: TLS failed")
        return
    # The host's openssl.cnf may have narrowed the default groups.
    groups = "tls-groups X25519:X448:secp256r1:secp384r1:secp521r1"
    tunnel = await connect(lab, pair, ours=ours, theirs=groups)
    assert tunnel.theirs.process.count(f"Control Channel: .*{report}")
    assert tunnel.ours.process.count("(?i)left out '.*future") == (
        "future" in ours.lower()
    )


@cases(profile=["legacy", "preferred"])
async def certificate_profile(lab, profile):
    weak = lab.folder / "weak"
    options = {
        "ours": f"tls-cert-profile {profile}",
        "theirs": "tls-cert-profile legacy",
    }
    tunnel = await prepare(lab, AS_SERVER, identities=("server", str(weak)), **options)
    request = (
        f"req -x509 -newkey rsa:1024 -nodes -subj /CN=weak -CA {PKI}/ca.crt"
        f" -CAkey {PKI}/ca.key -keyout {weak}.key -out {weak}.crt"
    )
    await tunnel.client.host.run("openssl", *request.split())
    leave_out(tunnel.server, "remote-cert-tls")
    if profile == "legacy":
        await tunnel.start()
    else:
        await refused(tunnel, "CN=weak.*too weak")


@cases(successor=["partial", "namesake"])
async def crl_is_superseded_only_by_its_own_kind_and_signer(lab, successor):
    path, cas = lab.folder / "crl.pem", lab.folder / "cas.pem"
    name = certificate("ca").subject.rfc4514_string()
    namesake = issue(lab.folder / "namesake", name, "ca", issuer=None)
    both = PKI / "ca.crt", lab.folder / "namesake.crt"
    cas.write_text("".join(each.read_text() for each in both))
    path.write_bytes(crl("client2"))
    server = await start_server(lab, OURS, f"ca {cas}; crl-verify {path}")
    fresh = crl_for_stolen_keys() if successor == "partial" else crl(issuer=namesake)
    path.write_bytes(fresh)
    await assert_client_refused(server, "client2", "client2", "has been revoked")
