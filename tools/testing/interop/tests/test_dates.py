# SPDX-License-Identifier: MIT
"""Expiry, clock steps and bad CRLs may refuse a new peer, but disconnect none."""

import signal
from datetime import UTC

from cryptography import x509
from lib.cases import cases
from lib.certificates import certificate, crl, issue
from lib.management import METRICS, metrics
from lib.programs import OURS, READY, SETUP, STOCK
from lib.server_fixture import ServerFixture
from lib.tunnel import AS_SERVER, Pair, await_connected, prepare
from lib.wall_clock import DAY, WallClock
from ovpntest.env import PKI

REKEYED = r"installed key id [1-7]"
REKEY_SOON = "reneg-sec 2"


def replace_file(path, content):
    draft = path.with_suffix(".new")
    draft.write_bytes(content)
    draft.replace(path)


async def assert_stays_connected(fixture, client):
    """Waits for two new keys, since the first rekey may have begun earlier."""
    process = fixture.server.process
    line = await process.expect(REKEYED, len(process.lines))
    await process.expect(REKEYED, line + 1)
    await await_connected(fixture.server, client)
    assert client.process.count(READY) == 1
    assert not process.count("disconnected")


async def assert_refused(fixture, identity, cause):
    line = len(fixture.server.process.lines)
    client = await fixture.start_client(identity)
    await fixture.server.process.expect(f"refused: .*{cause}", line)
    assert not client.process.count(READY)
    await client.process.stop()


# The lifetimes of the CA, the client's certificate and the CRL, in days; the days by
# which the clock steps; and why a new client is then refused.
STEPS = {
    "crl": ((9, 9, 1), 2, "the CRL has expired"),
    "client": ((9, 1, 9), 2, "certificate has expired"),
    "ca": ((1, 9, 9), 2, "for its issuer.*has expired"),
    "backwards": ((9, 9, 9), -3, "not yet valid"),
}


@cases(what=STEPS, plane="tun")
async def date_ends_no_client_that_is_in(lab, what):
    (ca_days, client_days, crl_days), step, cause = STEPS[what]
    fixture, clock = ServerFixture(lab), WallClock(lab)
    ca = issue(lab.folder / "ca", "CN=own-ca", "ca", None, (-1, ca_days))
    ann = issue(lab.folder / "ann", "CN=ann", "client", ca, (-1, client_days))
    both = (PKI / "ca.crt").read_bytes() + (lab.folder / "ca.crt").read_bytes()
    replace_file(fixture.folder / "cas.pem", both)
    path = fixture.folder / "crl.pem"
    replace_file(path, crl(issuer=ca, days=crl_days))
    options = f"ca @/cas.pem; crl-verify @/crl.pem; {REKEY_SOON}"
    server = await fixture.start(options, clock.openvpnd())
    client = await fixture.connect_client(ann)

    clock.set(step * DAY)
    await fixture.reload()
    replace_file(path, crl(issuer=ca, days=crl_days))
    await assert_stays_connected(fixture, client)
    await assert_refused(fixture, ann, cause)

    replace_file(path, crl(ann, issuer=ca, days=crl_days))
    await server.process.expect("ann/.*disconnected: .*revoked")


@cases(days=[400, -3], plane="tun")
async def date_does_not_make_a_client_leave(lab, days):
    clock, path = WallClock(lab), lab.folder / "crl.pem"
    replace_file(path, crl())
    tunnel = await prepare(
        lab, Pair(STOCK, clock.openvpnd()), ours=f"crl-verify {path}; {REKEY_SOON}"
    )
    await tunnel.start()
    clock.set(days * DAY)
    await tunnel.client.await_rekeys(2)
    await tunnel.reach()
    tunnel.assert_never_reconnected()

    tunnel.client.process.send(signal.SIGUSR1)
    await tunnel.client.process.expect("refused.*(has expired|not yet valid)")


@cases(plane="tun")
async def date_of_a_new_server_certificate_still_counts(lab):
    fixture = ServerFixture(lab)
    await fixture.start(REKEY_SOON)
    client = await fixture.connect_client("client1", program=OURS)
    old = issue(lab.folder / "old", "CN=server", "server", days=(-2, -1))
    await fixture.reload(f"cert {old}.crt; key {old}.key")
    await fixture.server.process.expect("TLS alert 'certificate expired'")
    # The renegotiation fails, but the connection goes on with the old key.
    line = await client.process.expect("certificate verify failed|has expired")
    assert "the old key stays in use" in client.process.lines[line]
    await await_connected(fixture.server, client)
    assert client.process.count(READY) == 1


@cases()
async def date_from_a_ca_whose_clock_is_ahead(lab):
    fixture, minutes = ServerFixture(lab), 1 / 24 / 60
    replace_file(fixture.folder / "crl.pem", crl(since=60 * minutes))
    server = await fixture.start("crl-verify @/crl.pem")
    ann = issue(lab.folder / "ann", "CN=ann", "client", days=(4 * minutes, 1))
    await fixture.connect_client(ann)
    bob = issue(lab.folder / "bob", "CN=bob", "client", days=(60 * minutes, 1))
    await assert_refused(fixture, bob, "not yet valid")

    replace_file(fixture.folder / "crl.pem", crl() + crl(ann, since=60 * minutes))
    await server.process.expect("ann/.*disconnected: .*revoked")


BAD_LISTS = {
    "missing": (lambda: None, "No such file"),
    "cut": (lambda: crl()[:100], "cut short"),
    "empty": (lambda: b"", "damaged"),
    "forged": (lambda: crl("client1", signer="other-ca"), "not signed by the CA"),
    "expired": (lambda: crl(days=-1), ""),
    "foreign": (lambda: crl(issuer="other-ca"), ""),
}


@cases(fault=BAD_LISTS, smoke="*/cut")
async def bad_crl_leaves_the_last_good_one(lab, fault):
    make, complaint = BAD_LISTS[fault]
    fixture = ServerFixture(lab)
    path = fixture.folder / "crl.pem"
    replace_file(path, crl("client2"))
    server = await fixture.start(f"crl-verify {path}; {REKEY_SOON}")
    first = await fixture.connect_client("client1")

    if (content := make()) is None:
        path.unlink()
    else:
        replace_file(path, content)
    if complaint:
        await server.process.expect(f"cannot use .*{complaint}.*last good CRL stays")
        await fixture.reload(outcome="old configuration stays")
    await fixture.connect_client("client3")
    await assert_refused(fixture, "client2", "revoked")
    await assert_stays_connected(fixture, first)

    replace_file(path, crl("client1"))
    await server.process.expect("client1/.*disconnected: .*revoked")


@cases(plane="tun")
async def bad_crl_is_read_once(lab):
    fixture, size = ServerFixture(lab), 4 << 20
    replace_file(fixture.folder / "crl.pem", crl())
    server = await fixture.start("crl-verify @/crl.pem")

    def bytes_read():
        with open(f"/proc/{server.process.pid}/io") as counters:
            return int(counters.readline().split()[1])

    before = bytes_read()
    replace_file(fixture.folder / "crl.pem", b"x" * size)
    for name in ("client1", "client2", "client3"):
        await fixture.connect_client(name)
    assert bytes_read() - before in range(size, 2 * size)


@cases()
async def bad_crl_directory_ends_no_client_that_is_in(lab):
    fixture = ServerFixture(lab)
    (fixture.folder / "revoked").mkdir()
    await fixture.start(f"crl-verify @/revoked dir; {REKEY_SOON}")
    client = await fixture.connect_client("client1")
    (fixture.folder / "revoked").rmdir()
    await assert_stays_connected(fixture, client)
    await assert_refused(fixture, "client2", "cannot use")


@cases()
async def crl_in_capath_needs_no_reload(lab):
    fixture = ServerFixture(lab)
    folder = fixture.folder / "trusted"
    folder.mkdir()
    replace_file(folder / "ca.pem", (PKI / "ca.crt").read_bytes())
    replace_file(folder / "ca.crl", crl())
    await fixture.host.run("openssl", "rehash", str(folder))
    server = await fixture.start(f"capath {folder}")
    await fixture.connect_client("client1")

    replace_file(folder / "ca.crl", crl("client1"))
    await server.process.expect("client1/.*disconnected: .*revoked")
    replace_file(folder / "ca.crl", b"damaged")
    await server.process.expect("capath: cannot use")
    await fixture.reload(outcome="old configuration stays")
    await fixture.connect_client("client2")
    await assert_refused(fixture, "client1", "revoked")


async def check(tunnel):
    config = tunnel.server.host.lab.folder / "check.conf"
    config.write_text(tunnel.server.options.replace(";", "\n") + "\n")
    command = SETUP.daemon(), "--config", str(config), "--check"
    process = tunnel.server.host.spawn(*command, cwd=PKI)
    return await process.wait(), process


@cases(plane="tun")
async def bad_crl_signature_fails_the_check(lab):
    replace_file(lab.folder / "crl.pem", crl(signer="other-ca"))
    option = f"crl-verify {lab.folder}/crl.pem"
    status, process = await check(await prepare(lab, AS_SERVER, ours=option))
    assert status == 1 and process.count("crl.pem.*not signed by the CA 'CN=ca'")


@cases(what=["certificate", "ca", "crl"], days=[-1, 29], plane="tun")
async def expiry_is_warned_of(lab, what, days):
    lasts = {"certificate": 31, "ca": 31, "crl": 31, what: days}
    ca = issue(lab.folder / "ca", "CN=own-ca", "ca", None, (-2, lasts["ca"]))
    own = issue(lab.folder / "own", "CN=own", "server", ca, (-2, lasts["certificate"]))
    pem = crl(issuer=ca, days=lasts["crl"])
    replace_file(lab.folder / "crl.pem", pem)
    end = {
        "certificate": certificate(own).not_valid_after,
        "ca": certificate(ca).not_valid_after,
        "crl": x509.load_pem_x509_crl(pem).next_update,
    }[what]
    assert end
    end = end.replace(tzinfo=UTC)
    subject = {"certificate": "our certificate", "ca": "of a CA", "crl": "the CRL"}
    warning = f"{subject[what]} expire{'d' if days < 0 else 's'} on {end:%F %T} UTC"

    options = f"ca {ca}.crt; crl-verify {lab.folder}/crl.pem; {METRICS}"
    tunnel = await prepare(lab, AS_SERVER, ours=options, identities=(own, "client1"))
    status, process = await check(tunnel)
    assert status == 0 and process.count(warning) == process.count("expire") == 1

    server = tunnel.server
    await server.host.ip("link set lo up")
    server.start()
    await server.ready()
    assert server.process.count(warning)
    samples = await metrics(server.host)
    assert samples[f'expiry_time_seconds{{of="{what}"}}'] == end.timestamp()
    for kind in lasts:
        assert samples[f'expiry_warning{{of="{kind}"}}'] == (kind == what)

    line = len(server.process.lines)
    server.process.send(signal.SIGHUP)
    await server.process.expect(warning, line)


@cases(days=[2, -2], plane="tun")
async def clock_step_spoils_no_token(lab, days):
    fixture, clock = ServerFixture(lab), WallClock(lab)
    fixture.script("check", "mkdir @/used")
    ca = issue(lab.folder / "ca", "CN=own-ca", "ca", None, (-9, 9))
    ann = issue(lab.folder / "ann", "CN=ann", "client", ca, (-9, 9))
    server = await fixture.start(
        f"ca {ca}.crt; auth-user-pass-verify @/check via-env; auth-gen-token 3600 600;"
        f"{REKEY_SOON}; explicit-exit-notify",
        clock.openvpnd(),
    )
    client = await fixture.connect_client(ann, fixture.login_option("ann", "once"))
    clock.set(days * DAY)
    await assert_stays_connected(fixture, client)

    line = len(client.process.lines)
    server.process.send(signal.SIGUSR1)
    await client.process.expect(READY, line)
    assert len(fixture.calls("check")) == 1


@cases(plane="tun")
async def clock_step_and_the_age_of_a_tls_crypt_v2_key(lab):
    fixture, clock = ServerFixture(lab), WallClock(lab)
    ours, theirs = f"{lab.folder}/server.key", f"{lab.folder}/client.key"
    await fixture.host.run(OURS.locate(), "--genkey", "tls-crypt-v2-server", ours)
    clock.set(DAY)
    genkey = "--tls-crypt-v2", ours, "--genkey", "tls-crypt-v2-client", theirs
    await fixture.host.run(*clock.prefix(), OURS.locate(), *genkey)
    clock.set(0)
    options = f"tls-crypt-v2 {ours}; tls-crypt-v2-max-age 1; {REKEY_SOON}"
    await fixture.start(options, clock.openvpnd())
    client = await fixture.connect_client("client1", f"tls-crypt-v2 {theirs}")
    clock.set(3 * DAY)
    await assert_stays_connected(fixture, client)
    await fixture.start_client("client2", f"tls-crypt-v2 {theirs}")
    await fixture.server.process.expect("more than 1 days old")
