# SPDX-License-Identifier: MIT
"""ovpnctl adopt, on PKIs that Debian's easy-rsa has made."""

import shutil
import signal

from cryptography import x509
from lib import traffic
from lib.cases import cases
from lib.files import as_from_windows
from lib.programs import OURS, READY, STOCK, debian_openvpn
from lib.server_dir import ServerDir

SERVER_IP = "10.8.0.1"
CA_PASSPHRASE = "open sesame"
SERVER = """\
dev tun
port 1195
server 10.8.0.0 255.255.255.0
topology subnet
auth SHA512
dh none
  ca ../../rsa/pki/ca.crt
cert "../../rsa/pki/issued/gate.crt" # the server's
key ../../rsa/pki/private/gate.key
remote-cert-tls client
user nobody
persist-key
persist-tun
"""
CLIENT = """\
# The profile of {name}
client
dev tun
nobind
auth SHA512
verify-x509-name gate name
remote-cert-tls server
<connection>
remote {address} 1195
</connection>
"""
# The kind of key for --genkey, and the server's and the clients' lines.
WRAPPINGS = {
    "none": ("secret", "", ""),
    "tls-auth": ("secret", "tls-auth ../../shared 0", "tls-auth shared 1"),
    "tls-crypt": ("secret", "<tls-crypt>\n{key}</tls-crypt>", "tls-crypt shared"),
    "tls-crypt-v2": ("tls-crypt-v2-server", "tls-crypt-v2 ../../shared", ""),
}


class OldServer(ServerDir):
    """A server that its owner has set up by hand, with easy-rsa."""

    def __init__(self, lab, *options, passphrase=False):
        super().__init__(lab)
        self.config = self.dir / "server.conf"
        self.pki = lab.folder / "rsa/pki"
        self.options = ["--batch", f"--pki-dir={self.pki}", "--days=20", *options]
        self.unlock = []
        if passphrase:
            (lab.folder / "phrase").write_text(f"{CA_PASSPHRASE}\n")
            self.options += [f"--passin=pass:{CA_PASSPHRASE}"]
            self.unlock = ["ca-passphrase", "phrase"]

    async def easyrsa(self, *words):
        await self.host.run("/usr/share/easy-rsa/easyrsa", *self.options, *words)

    async def set_up(self, wrapping, first_serial=None):
        self.client_host = self.lab.host("client")
        self.address = (await self.lab.link(self.host, self.client_host)).address(1)
        self.pki.parent.mkdir()
        self.dir.mkdir(parents=True)
        await self.easyrsa("init-pki")
        # Since 3.2, --passout would also encrypt the keys that are made with "nopass".
        locked = [f"--passout=pass:{CA_PASSPHRASE}", "build-ca"]
        await self.easyrsa(
            "--days=3650", *(locked if self.unlock else ["build-ca", "nopass"])
        )
        if first_serial:
            (self.pki / "serial").write_text(f"{first_serial}\n")
            with open(self.pki / "vars", "a") as settings:
                settings.write("set_var EASYRSA_RAND_SN no\n")
        await self.easyrsa("build-server-full", "gate", "nopass")

        kind, lines, self.client_lines = WRAPPINGS[wrapping]
        shared = self.lab.folder / "shared"
        await self.host.run(debian_openvpn(), "--genkey", kind, str(shared))
        self.config.write_text(SERVER + lines.format(key=shared.read_text()) + "\n")
        if wrapping == "tls-crypt-v2":
            own = "--genkey", "tls-crypt-v2-client", f"{shared}.own"
            await self.host.run(debian_openvpn(), "--tls-crypt-v2", str(shared), *own)
            self.client_lines = "tls-crypt-v2 shared.own"

    def write_profile(self, name, file):
        text = CLIENT.format(name=name, address=self.address) + self.client_lines
        for tag, path in (
            ("ca", "ca.crt"),
            ("cert", f"issued/{name}.crt"),
            ("key", f"private/{name}.key"),
        ):
            text += f"\n<{tag}>\n{(self.pki / path).read_text()}</{tag}>"
        (self.lab.folder / f"{file}.ovpn").write_bytes(as_from_windows(text.encode()))

    async def build_client(self, name):
        await self.easyrsa("build-client-full", name, "nopass")
        self.write_profile(name, name)

    def adopt_words(self, profile="alice.ovpn"):
        return "adopt", "rsa", str(self.config), profile, *self.unlock

    async def start(self, program):
        command = program.command(self.config)
        process = self.host.spawn(*command, name=program.name, cwd=self.dir)
        await process.expect(READY)
        return process


ALGORITHMS = {
    "rsa": ["--use-algo=rsa"],
    "ec": ["--use-algo=ec"],
    "ed": ["--use-algo=ed", "--curve=ed25519"],
}


@cases(plane="tun", algorithm=["rsa"], ca=["encrypted"], wrapping=["tls-auth"])
@cases(plane="tun", algorithm=["ec"], ca=["plain"], wrapping=["tls-crypt"])
@cases(plane="tun", algorithm=["rsa"], ca=["plain"], wrapping=["none"], long=True)
@cases(
    plane="tun",
    algorithm=["ec", "ed"],
    ca=["encrypted"],
    wrapping=["tls-crypt-v2"],
    long=True,
)
async def adopted_pki_keeps_its_clients(lab, algorithm, ca, wrapping):
    old = OldServer(lab, *ALGORITHMS[algorithm], passphrase=ca == "encrypted")
    await old.set_up(wrapping)
    host = old.client_host
    for name in ("alice", "early", "late"):
        await old.build_client(name)
    await old.easyrsa("renew", "alice", "nopass")
    old.write_profile("alice", "alice-2")
    await old.easyrsa("revoke", "early")
    await old.easyrsa("gen-crl")
    # Its owner forgot gen-crl after this one.
    await old.easyrsa("revoke", "late", "keyCompromise")
    with open(old.config, "a") as config:
        config.write(f"crl-verify {shutil.copy(old.pki / 'crl.pem', lab.folder)}\n")
    before = {p: data for p, data in old.snapshot().items() if old.pki in p.parents}

    server = await old.start(OURS)
    client = old.start_client(host, STOCK, "alice")
    await client.expect(READY)
    async with traffic.lossless_ping(host, SERVER_IP):
        adopted = await old.run_json(*old.adopt_words())
        due = (await old.run_json("expiring"))["expiring"]
        await old.run_json("server", "renew", *old.unlock)
        server.send(signal.SIGHUP)
        await server.expect("new configuration is in force")
    assert (adopted["clients"], adopted["revoked"]) == (2, 2)
    assert sorted(each["name"] for each in due) == ["alice", "gate"]
    assert [(c["name"], c["status"], c["renewed"]) for c in await old.clients()] == [
        ("alice", "valid", True),
        ("alice", "valid", False),
        ("early", "revoked", False),
        ("late", "revoked", False),
    ]
    assert before.items() <= old.snapshot().items()
    assert (old.folder / "ca.key").read_bytes() == before[old.pki / "private/ca.key"]

    await old.run_json("client", "retire", "alice", *old.unlock)
    await server.expect("alice/.*disconnected.*revoked")
    await client.stop()
    await old.assert_revoked(server, host, "late")
    await old.run_json("client", "add", "new", *old.unlock)
    assert "alice" not in (lab.folder / "new.ovpn").read_text()
    await old.assert_connects(host, "new", program=OURS)

    await server.stop()
    server = await old.start(STOCK)
    await old.assert_revoked(server, host, "early")
    # A new profile needs no file beside it.
    await old.assert_connects(host, "new", "--cd", "/")
    await old.assert_connects(host, "alice-2")


@cases(plane="tun")
async def adopted_pki_with_counted_serials_and_lost_files(lab):
    old = OldServer(lab, "--use-algo=ec")
    await old.set_up("none", first_serial="01")
    for name in ("alice", "Zoë", "bob"):
        await old.build_client(name)
    await old.easyrsa("revoke", "bob")
    index = old.pki / "index.txt"
    index.write_text("".join(index.read_text().splitlines(keepends=True)[:-1]))
    (old.pki / "issued/Zoë.crt").unlink()
    (old.pki / "certs_by_serial/03.pem").unlink()
    with open(lab.folder / "alice.ovpn", "a") as profile:
        profile.write("\n<auth-user-pass>\nalice\nsecret\n</auth-user-pass>\n")
    await old.run_json(*old.adopt_words())
    template = (old.folder / "profile.txt").read_text()
    assert "\nauth-user-pass\n" in template and "secret" not in template
    listed = {client["name"]: client for client in await old.clients()}
    assert [(name, c["serial"]) for name, c in listed.items()] == [
        ("Zoë", "03"),
        ("alice", "02"),
        ("bob", "04"),
    ]
    assert await old.listed_serials() == ["04"]
    cert = x509.load_pem_x509_certificate((old.pki / "issued/alice.crt").read_bytes())
    assert listed["alice"]["issued"] == f"{cert.not_valid_before:%FT%TZ}"

    backup = (old.folder / "crl.pem").read_bytes()
    await old.run_json("client", "revoke", "Zoë")
    await old.run_json("client", "revoke", "alice")
    (old.folder / "crl.pem").write_bytes(backup)
    server = await old.start(OURS)
    for name in listed:
        await old.assert_revoked(server, old.client_host, name)


@cases(plane="tun")
async def failed_adoption_changes_nothing(lab):
    old = OldServer(lab, "--use-algo=ec", passphrase=True)
    await old.set_up("tls-auth")
    await old.build_client("alice")
    apart = "port", "1196", "network", "10.9.0.0/24"
    await old.run_json("init", "vpn.example.com", "server", "other", *apart)
    adopt, config = old.adopt_words(), str(old.config)
    await old.assert_fails(1, "has no index.txt", "adopt", ".", config, "alice.ovpn")
    await old.assert_fails(1, "not a server's", "adopt", "rsa", "alice.ovpn", config)
    await old.assert_fails(1, "no client's profile", *old.adopt_words(config))
    await old.assert_fails(1, "other exists", *adopt, "server", "other")

    for path, more, reason in (
        (old.pki / "index.txt", "R\t300101000000Z\t\t0A\tunknown\t/CN=x", "damaged"),
        (old.config, "cert other/server.crt", "is not a certificate from"),
        (old.config, "crl-verify missing.pem", "missing.pem"),
        (old.config, "crl-verify other/ca.crt", "damaged"),
        (old.config, "crl-verify other dir", "is a directory"),
        (old.config, "tls-auth missing.key", "missing.key"),
        (old.config, "config server.conf", "includes itself"),
        (old.config, "<ca>", "never closed"),
    ):
        intact = path.read_text()
        path.write_text(f"{intact}{more}\n")
        await old.assert_fails(1, reason, *adopt)
        path.write_text(intact)
    (lab.folder / "wrong").write_text("sesame")
    await old.assert_fails(1, "pass phrase is wrong", *adopt[:-1], "wrong")

    # Another CA's list, named by an included file, is kept.
    (old.dir / "more").write_text("crl-verify other/crl.pem")
    old.config.write_text(f"{old.config.read_text()}config more\n")
    await old.run_json(*adopt)
    foreign = (old.dir / "other/crl.pem").read_text()
    assert foreign in (old.folder / "crl.pem").read_text()


@cases(plane="tun")
async def renewal_keeps_the_whole_subject(lab):
    old = OldServer(lab, "--use-algo=ec", "--dn-mode=org", "--req-ou=Sales")
    await old.set_up("none")
    await old.build_client(".bob")
    await old.run_json(*old.adopt_words(".bob.ovpn"))
    await old.run_json("client", "renew", "_bob")
    before, after = (
        x509.load_pem_x509_certificate(
            (lab.folder / file).read_bytes().partition(b"<cert>")[2]
        )
        for file in (".bob.ovpn", "_bob.ovpn")
    )
    assert "CN=.bob,OU=Sales,O=" in before.subject.rfc4514_string()
    assert after.subject == before.subject and after != before
    server = await old.start(OURS)
    await old.assert_connects(old.client_host, "_bob")
    await server.expect(r"\.bob")
