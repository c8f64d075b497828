# SPDX-License-Identifier: MIT
"""What release 0.1.0 wrote keeps working, and survives a backup.

The files are made here, in that release's formats, and not by today's ovpnctl.
"""

import datetime
import grp
import pwd
import re
import secrets
import shlex
import shutil
import textwrap

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID
from lib import traffic
from lib.cases import cases
from lib.certificates import days_from_now
from lib.programs import OURS, READY, STOCK, debian_openvpn
from lib.server_dir import ODD_NAME, ServerDir
from ovpntest.env import BUILD, TOP

PEM = serialization.Encoding.PEM
CONFIG = """\
# Made by 'ovpnctl init'; yours to change. New profiles start from
# vpn/profile.txt, so keep its port and proto in step.
dev tun
proto udp
port 1194
topology subnet
server 10.8.0.0 255.255.255.0
server-ipv6 fd00:8::/64
tun-mtu 1400
keepalive 10 60
explicit-exit-notify 1

ca "{folder}/ca.crt"
cert "{folder}/server.crt"
key "{folder}/server.key"
crl-verify "{folder}/crl.pem"
tls-crypt-v2 "{folder}/tls-crypt-v2.key"
dh none
remote-cert-tls client

user nobody
group {group}
persist-key
persist-tun
"""
TEMPLATE = """\
client
dev tun
proto udp
remote {address} 1194
nobind
tun-mtu 1400
remote-cert-tls server
explicit-exit-notify 1
"""
POOL = f"alice,10.8.0.77,fd00:8::104b\n{ODD_NAME},10.8.0.99,fd00:8::1061\n"


class Identity:
    def __init__(self, name, days, ca=None, purpose=None):
        self.key = ec.generate_private_key(ec.SECP256R1())
        self.name = x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, name)])
        public, issuer = self.key.public_key(), ca or self
        usage = bool(ca), *[False] * 4, not ca, not ca, False, False
        builder = (
            x509.CertificateBuilder(issuer.name, self.name, public)
            .serial_number(1 << 126 | secrets.randbits(126))
            .not_valid_before(days_from_now(-1))
            .not_valid_after(days_from_now(days))
            .add_extension(x509.BasicConstraints(not ca, None if ca else 0), True)
            .add_extension(x509.KeyUsage(*usage), True)
        )
        if ca:
            builder = builder.add_extension(x509.ExtendedKeyUsage([purpose]), False)
        own_id = x509.SubjectKeyIdentifier.from_public_key(public)
        builder = builder.add_extension(own_id, False)
        if ca:
            ca_id = x509.AuthorityKeyIdentifier.from_issuer_public_key(
                ca.key.public_key()
            )
            builder = builder.add_extension(ca_id, False)
        self.cert = builder.sign(issuer.key, hashes.SHA256())
        self.serial = f"{self.cert.serial_number:X}"
        self.cert_pem = self.cert.public_bytes(PEM).decode()
        self.key_pem = self.key.private_bytes(
            PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
        ).decode()


def crl_pem(ca, revoked):
    entry = x509.RevokedCertificateBuilder(
        revoked.cert.serial_number, datetime.datetime(2024, 5, 6)
    )
    return (
        x509.CertificateRevocationListBuilder(ca.name)
        .last_update(days_from_now(-1))
        .next_update(ca.cert.not_valid_after)
        .add_extension(x509.CRLNumber(1), False)
        .add_revoked_certificate(entry.build())
        .sign(ca.key, hashes.SHA256())
        .public_bytes(PEM)
        .decode()
    )


async def released_server(lab):
    """alice and ODD_NAME have profiles, and bob's is revoked."""
    server_dir, host = ServerDir(lab), lab.host("client")
    folder = server_dir.folder
    address = (await lab.link(server_dir.host, host)).address(1)
    ca = Identity("vpn CA", 7305)
    server = Identity("vpn", 7304, ca, ExtendedKeyUsageOID.SERVER_AUTH)
    clients = {
        name: Identity(name, 3653, ca, ExtendedKeyUsageOID.CLIENT_AUTH)
        for name in ("alice", "bob", ODD_NAME)
    }
    files = {
        "ca.crt": ca.cert_pem,
        "ca.key": ca.key_pem,
        "server.crt": server.cert_pem,
        "server.key": server.key_pem,
        "crl.pem": crl_pem(ca, clients["bob"]),
        "profile.txt": TEMPLATE.format(address=address),
        "clients/alice.crt": clients["alice"].cert_pem,
        f"clients/{ODD_NAME}.crt": clients[ODD_NAME].cert_pem,
        f"revoked/{clients['bob'].serial}.crt": clients["bob"].cert_pem,
    }
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
        (folder / name).chmod(0o600 if name.endswith(".key") else 0o644)

    wrap = str(folder / "tls-crypt-v2.key")
    await host.run(debian_openvpn(), "--genkey", "tls-crypt-v2-server", wrap)
    own = debian_openvpn(), "--tls-crypt-v2", wrap, "--genkey", "tls-crypt-v2-client"
    for name, client in clients.items():
        await host.run(*own, f"{lab.folder}/own")
        blocks = {
            "ca": ca.cert_pem,
            "cert": client.cert_pem,
            "key": client.key_pem,
            "tls-crypt-v2": (lab.folder / "own").read_text(),
        }
        text = "".join(f"<{tag}>\n{body}</{tag}>\n" for tag, body in blocks.items())
        (lab.folder / f"{name}.ovpn").write_text(files["profile.txt"] + text)

    # The pool file took a line of the administrator's own.
    quoted = re.sub(r'(["\\])', r"\\\1", str(folder))
    group = grp.getgrgid(pwd.getpwnam("nobody").pw_gid).gr_name
    config = CONFIG.format(folder=quoted, group=group)
    server_dir.config.write_text(f'{config}ifconfig-pool-persist "{quoted}/pool"\n')
    (folder / "pool").write_text(POOL)
    (folder / "pool").chmod(0o600)
    return server_dir, host, clients


async def assert_gets(server_dir, host, program, name, *addresses):
    client = server_dir.start_client(host, program, name)
    await client.expect(READY)
    await traffic.reach(host, server_dir.host, "10.8.0.1")
    shown = "".join(await host.ip("address show tun0"))
    assert all(f" {address}/" in shown for address in addresses), shown
    await client.stop()


@cases(plane="tun")
async def released_files_work_unchanged(lab):
    server_dir, host, _ = await released_server(lab)
    before = server_dir.snapshot()
    expected = [(ODD_NAME, "valid"), ("alice", "valid"), ("bob", "revoked")]
    assert await server_dir.statuses() == expected
    assert (await server_dir.clients())[2]["revoked"] == "2024-05-06T00:00:00Z"
    assert await server_dir.run("expiring") == (0, [])

    server = await server_dir.start(OURS)
    await assert_gets(server_dir, host, OURS, ODD_NAME, "10.8.0.99", "fd00:8::1061")
    await assert_gets(server_dir, host, STOCK, "alice", "10.8.0.77", "fd00:8::104b")
    await server_dir.assert_revoked(server, host, "bob")
    await server.stop()
    assert server_dir.snapshot() == before


@cases(plane="tun")
async def released_folder_takes_every_command(lab):
    server_dir, host, clients = await released_server(lab)
    for words in (
        "client renew alice file new.ovpn",
        "client retire alice",
        "client add bob file bob-2.ovpn",
        "server renew",
        "crl renew",
        "client repair",
    ):
        await server_dir.run_json(*words.split())
    await server_dir.run_json("client", "revoke", ODD_NAME)
    serials = sorted(client.serial for client in clients.values())
    assert await server_dir.listed_serials() == serials

    server = await server_dir.start(OURS)
    await assert_gets(server_dir, host, STOCK, "new", "10.8.0.77")
    await server_dir.assert_revoked(server, host, "alice")


async def follow_the_page(server_dir, title):
    page = (TOP / "Documentation/certificates.rst").read_text()
    block = textwrap.dedent(re.findall(f"(?m)^    # {title}\n((?:    .*\n)+)", page)[0])
    top, where = (shlex.quote(str(p)) for p in (server_dir.dir.parent, server_dir.dir))
    script = f"""
        export TAR_OPTIONS=--no-unquote
        cd {server_dir.lab.folder}
        ovpnctl() {{ {BUILD}/ovpnctl "$@" dir {where}; }}
        {block.replace("/etc/openvpn", top)}"""
    await server_dir.host.run("sh", "-ec", script)


@cases(plane="tun", onto=["a-new-host", "the-same-host"])
async def backup_by_the_manual_is_restored(lab, onto):
    server_dir, host, _ = await released_server(lab)
    await server_dir.run_json("client", "renew", "alice", "file", "new.ovpn")
    await follow_the_page(server_dir, "back up")
    assert (lab.folder / "vpn-backup.tar.gz").stat().st_mode & 0o077 == 0
    await server_dir.run_json("client", "retire", "alice")
    await server_dir.run_json("client", "add", "carol")
    expected = await server_dir.statuses()

    if onto == "a-new-host":
        shutil.rmtree(server_dir.dir.parent)
    await follow_the_page(server_dir, "restore")
    if onto == "a-new-host":
        await server_dir.run_json("client", "retire", "alice")
        profile = (lab.folder / "carol.ovpn").read_text()
        cert = profile[profile.index("<cert>") : profile.index("<key>")]
        (server_dir.folder / "clients/carol.crt").write_text(cert)
    assert await server_dir.statuses() == expected
    assert (server_dir.folder / "ca.key").stat().st_mode & 0o077 == 0

    # It reads nothing but the CRL.
    server = await server_dir.start(STOCK)
    await server_dir.assert_revoked(server, host, "alice")
    await assert_gets(server_dir, host, STOCK, "new", "10.8.0.77")
