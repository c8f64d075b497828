# SPDX-License-Identifier: MIT
"""The files of ovpnctl init, and of client add, list and revoke."""

import asyncio
import shutil
import stat
from datetime import datetime, timedelta

from lib.cases import cases
from lib.programs import OURS
from lib.server_dir import ODD_NAME, ServerDir, new_server_dir


@cases(plane="tun", umask=["000", "077"])
async def first_run_modes_ignore_the_umask(lab, umask):
    server_dir = ServerDir(lab)
    await server_dir.run_json("init", "vpn.example.com", umask=umask)
    await server_dir.run_json("client", "add", "alice", umask=umask)
    await server_dir.run_json("client", "revoke", "alice", umask=umask)
    secrets = []
    for path, content in server_dir.snapshot().items():
        secret = bool(content) and b"key-----" in content.lower()
        expected = 0o600 if secret else 0o644 if content else 0o755
        assert stat.S_IMODE(path.stat().st_mode) == expected, path
        secrets += [path.name] * secret
    assert sorted(secrets) == ["alice.ovpn", "ca.key", "server.key", "tls-crypt-v2.key"]


@cases(plane="tun")
async def first_run_overwrites_nothing(lab):
    server_dir = await new_server_dir(lab)
    await server_dir.run_json("client", "add", "alice")
    await server_dir.assert_fails(1, "vpn.conf exists", "init", "other.example.com")
    await server_dir.assert_fails(
        1, "a profile already", "client", "add", "alice", "file", "new"
    )
    add_bob = ["client", "add", "bob", "file"]
    await server_dir.assert_fails(1, "alice.ovpn exists", *add_bob, "alice.ovpn")
    await server_dir.assert_fails(1, "No such file", *add_bob, "nowhere/bob.ovpn")
    (lab.folder / "link").symlink_to("target")
    await server_dir.assert_fails(1, "link exists", *add_bob, "link")
    server_dir.config.unlink()
    await server_dir.assert_fails(1, "vpn exists", "init", "other.example.com")


@cases(plane="tun")
async def first_run_refuses_bad_input(lab):
    server_dir = ServerDir(lab)
    await server_dir.assert_fails(1, "run 'ovpnctl init'", "client", "add", "alice")
    for host in ("a b", "host:1194", "10.8.1", "a\nup /bin/true", "[::1]"):
        await server_dir.assert_fails(2, "HOST must be", "init", host)
    for network in ("10.8.0.1/24", "10.0.0.0/8", "10.8.0.0", "fd00::/64"):
        await server_dir.assert_fails(
            2, "network must be", "init", "h", "network", network
        )
    await server_dir.assert_fails(2, "server must be", "init", "h", "server", "../x")

    await server_dir.run_json("init", "vpn.example.com")
    for name in ("../ca", "a/b", ".a", "a\nb", "a ", "\udcff", ODD_NAME + "x"):
        for verb in ("add", "revoke"):
            await server_dir.assert_fails(2, "NAME must be", "client", verb, name)
    await server_dir.assert_fails(1, "unknown or revoked", "client", "revoke", "nobody")


@cases(plane="tun")
async def damaged_authority_signs_nothing(lab):
    server_dir = await new_server_dir(lab)
    apart = "port", "1195", "network", "10.9.0.0/24"
    await server_dir.run_json("init", "vpn.example.com", "server", "other", *apart)
    await server_dir.run_json("client", "add", "alice")
    for name in ("crl.pem", "ca.key"):
        path = server_dir.folder / name
        intact = path.read_bytes()
        for content in (
            (server_dir.dir / "other" / name).read_bytes(),
            intact[:99],
            b"",
        ):
            path.write_bytes(content)
            await server_dir.assert_fails(1, name, "client", "revoke", "alice")
        path.unlink()
        await server_dir.assert_fails(1, name, "client", "add", "bob")
        path.write_bytes(intact)


@cases(plane="tun")
async def client_list_follows_add_and_revoke(lab):
    server_dir = await new_server_dir(lab)
    assert await server_dir.clients() == []
    added = await server_dir.run_json("client", "add", "bob", "days", "30")
    status, profile = await server_dir.run("client", "add", ODD_NAME, "file", "-")
    assert (status, profile[0], profile[-1]) == (0, "client", "</tls-crypt-v2>")
    await server_dir.run_json("client", "revoke", "bob")
    await server_dir.run_json("client", "add", "bob", "file", "bob2.ovpn")

    expected = [(ODD_NAME, "valid"), ("bob", "revoked"), ("bob", "valid")]
    assert await server_dir.statuses() == expected
    old = (await server_dir.clients())[1]
    issued, expires = (datetime.fromisoformat(old[k]) for k in ("issued", "expires"))
    assert old["serial"] == added["serial"]
    assert abs(expires - issued - timedelta(days=30)) < timedelta(minutes=1)
    rows = [
        line.split(maxsplit=4) for line in (await server_dir.run("client", "list"))[1]
    ]
    assert [(row[4], row[0]) for row in rows[1:]] == expected


@cases(plane="tun")
async def revocations_at_once_all_count(lab):
    server_dir = await new_server_dir(lab)
    names = [f"client{number}" for number in range(8)]
    for verb in ("add", "revoke"):
        await asyncio.gather(
            *(server_dir.run_json("client", verb, name) for name in names)
        )
    assert await server_dir.statuses() == [(name, "revoked") for name in names]

    # A revocation that was interrupted after it wrote the CRL can be repeated.
    record = next((server_dir.folder / "revoked").iterdir())
    shutil.move(record, server_dir.folder / "clients/late.crt")
    await server_dir.run_json("client", "revoke", "late")
    crl = await server_dir.host.run(
        "openssl", "crl", "-text", "-in", f"{server_dir.folder}/crl.pem"
    )
    assert record.exists() and "".join(crl).count("Serial Number") == len(names)


@cases(plane="tun")
async def new_server_remembers_addresses_and_has_a_private_socket(lab):
    server_dir = await new_server_dir(lab)
    (server_dir.folder / "ipp.txt").write_text("alice,10.8.0.77\n")
    server = await server_dir.start(OURS)
    socket = (server_dir.folder / "management.sock").stat()
    assert stat.filemode(socket.st_mode) == "srw-------" and socket.st_uid == 0
    await server.stop()
    assert "alice,10.8.0.77," in (server_dir.folder / "ipp.txt").read_text()
    assert not (server_dir.folder / "management.sock").exists()
