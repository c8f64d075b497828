# SPDX-License-Identifier: MIT
"""ovpnctl keeps revocations when crl.pem has two CAs or a backup is restored."""

import base64
import shutil
import signal

from lib.cases import cases
from lib.files import as_from_windows
from lib.programs import OURS, STOCK
from lib.server_dir import ServerDir, new_server_dir, server_dir_and_client_host
from lib.wall_clock import WallClock
from ovpntest.env import BUILD


def back_up(server_dir):
    """Return the function that unpacks the backup over the folder."""
    copy = shutil.copytree(server_dir.folder, server_dir.lab.folder / "backup")
    return lambda: shutil.copytree(copy, server_dir.folder, dirs_exist_ok=True)


def block(text, tag):
    return text[text.index(f"<{tag}>") : text.index(f"</{tag}>")]


@cases(plane="tun", program=[OURS, STOCK], older=["last"], named=["old"])
@cases(plane="tun", program=[OURS], older=["first", "last"], named=["vpn"])
async def older_authoritys_list_is_kept(lab, program, older, named):
    """The new CA is named vpn. Stock does not start with two CAs of one name."""
    server_dir, host = ServerDir(lab), lab.host("client")
    address = (await lab.link(server_dir.host, host)).address(1)
    await server_dir.run_json("init", address, "server", named)
    for name in ("old-bad", "old-good"):
        await server_dir.run_json("client", "add", name, "server", named)
    await server_dir.run_json("client", "revoke", "old-bad", "server", named)
    old = (server_dir.dir / named).rename(lab.folder / "old")
    (server_dir.dir / f"{named}.conf").unlink()
    await server_dir.run_json("init", address)
    shutil.copy(old / "tls-crypt-v2.key", server_dir.folder)
    new_ca = (server_dir.folder / "ca.crt").read_text()
    for name in ("old-bad", "old-good"):
        profile = lab.folder / f"{name}.ovpn"
        text = profile.read_text()
        profile.write_text(text.replace(block(text, "ca"), f"<ca>\n{new_ca}"))
    (server_dir.folder / "ca.crt").write_text(new_ca + (old / "ca.crt").read_text())
    lists = [(folder / "crl.pem").read_bytes() for folder in (server_dir.folder, old)]
    lists = lists if older == "last" else lists[::-1]
    (server_dir.folder / "crl.pem").write_bytes(b"".join(map(as_from_windows, lists)))

    for name in ("bad", "good"):
        await server_dir.run_json("client", "add", name)
    await server_dir.run_json("client", "revoke", "bad")
    assert (old / "crl.pem").read_text() in (server_dir.folder / "crl.pem").read_text()
    server = await server_dir.start(program)
    for prefix in ("", "old-"):
        await server_dir.assert_revoked(server, host, f"{prefix}bad")
        await server_dir.assert_connects(host, f"{prefix}good")

    shutil.copy(old / "clients/old-good.crt", server_dir.folder / "clients")
    await server_dir.assert_fails(
        1, "from another authority", "client", "revoke", "old-good"
    )


@cases(plane="tun")
async def two_lists_of_ours_become_one(lab):
    server_dir = await new_server_dir(lab)
    path, empty = (
        server_dir.folder / "crl.pem",
        (server_dir.folder / "crl.pem").read_bytes(),
    )
    added = [
        await server_dir.run_json("client", "add", name) for name in ("alice", "bob")
    ]
    await server_dir.run_json("client", "revoke", "alice")
    shutil.rmtree(server_dir.folder / "revoked")
    whole = path.read_bytes()
    for spoilt in (whole[:99], whole[9:]):
        path.write_bytes(empty + spoilt)
        await server_dir.assert_fails(
            1, "crl.pem is damaged", "client", "revoke", "bob"
        )
    path.write_bytes(empty + whole + whole)
    await server_dir.run_json("client", "revoke", "bob")
    assert await server_dir.listed_serials() == sorted(each["serial"] for each in added)


@cases(plane="tun")
async def backup_brings_no_revoked_client_back(lab):
    server_dir, host = await server_dir_and_client_host(lab)
    for name in ("alice", "bob"):
        await server_dir.run_json("client", "add", name)
    unpack = back_up(server_dir)
    await server_dir.run_json("client", "revoke", "alice")
    unpack()

    server = await server_dir.start(OURS)
    await server_dir.assert_revoked(server, host, "alice")
    await server_dir.assert_connects(host, "bob")
    assert await server_dir.statuses() == [("alice", "revoked"), ("bob", "valid")]
    assert "ovpnctl client repair" in (await server_dir.run("client", "list"))[1][-1]


NEXT_COMMANDS = {
    "revoke-her": ("revoke alice", ["revoked"]),
    "add-her": ("add alice file new.ovpn", ["revoked", "valid"]),
    "add-another": ("add bob", ["revoked"]),
    "repair": ("repair", ["revoked"]),
}


@cases(plane="tun", command=NEXT_COMMANDS)
async def backup_is_mended_by_the_next_change(lab, command):
    words, expected = NEXT_COMMANDS[command]
    server_dir = await new_server_dir(lab)
    alice = await server_dir.run_json("client", "add", "alice")
    unpack = back_up(server_dir)
    await server_dir.run_json("client", "revoke", "alice")
    unpack()
    await server_dir.run_json("client", *words.split())
    assert await server_dir.listed_serials() == [alice["serial"]]
    assert [s for name, s in await server_dir.statuses() if name == "alice"] == expected


@cases(plane="tun")
async def backup_hides_no_newer_profile(lab):
    server_dir = await new_server_dir(lab)
    added = [await server_dir.run_json("client", "add", "alice")]
    await server_dir.run_json("client", "add", "alice.b")
    unpack = back_up(server_dir)
    await server_dir.run_json("client", "revoke", "alice")
    added += [await server_dir.run_json("client", "add", "alice", "file", "new.ovpn")]
    unpack()
    other = ("alice.b", "valid")
    assert await server_dir.statuses() == [
        ("alice", "revoked"),
        ("alice", "valid"),
        other,
    ]
    await server_dir.assert_fails(
        1, "a profile already", "client", "add", "alice", "file", "x"
    )
    await server_dir.run_json("client", "revoke", "alice")
    assert await server_dir.listed_serials() == sorted(each["serial"] for each in added)
    assert await server_dir.statuses() == [("alice", "revoked")] * 2 + [other]


@cases(plane="tun")
async def lost_list_and_folders_are_made_anew(lab):
    server_dir = await new_server_dir(lab)
    for folder in ("clients", "issued", "revoked"):
        shutil.rmtree(server_dir.folder / folder, ignore_errors=True)
    assert await server_dir.clients() == []
    alice = await server_dir.run_json("client", "add", "alice")
    # Folders from before issued/ have clients/ alone.
    shutil.rmtree(server_dir.folder / "issued")
    await server_dir.run_json("client", "revoke", "alice")
    (server_dir.folder / "crl.pem").unlink()
    await server_dir.assert_fails(1, "run 'ovpnctl client repair'", "client", "list")
    await server_dir.run_json("client", "repair")
    assert await server_dir.listed_serials() == [alice["serial"]]


@cases(plane="tun")
async def authority_whose_clock_is_ahead(lab):
    server_dir, host = await server_dir_and_client_host(lab)
    clock = WallClock(lab)
    clock.set(3600)
    command = *clock.prefix(), str(BUILD / "ovpnctl"), "client"
    where = "dir", str(server_dir.dir)
    for name in ("alice", "bob"):
        file = "file", f"{lab.folder}/{name}.ovpn"
        await server_dir.host.run(*command, "add", name, *file, *where)
    await server_dir.host.run(*command, "revoke", "alice", *where)
    server = await server_dir.start(OURS)
    await server_dir.assert_revoked(server, host, "alice")
    await server_dir.assert_connects(host, "bob")


@cases(plane="tun")
async def repair_after_a_damaged_signature_keeps_revocations(lab):
    server_dir = await new_server_dir(lab)
    alice = await server_dir.run_json("client", "add", "alice")
    await server_dir.run_json("client", "revoke", "alice")
    path = server_dir.folder / "crl.pem"
    begin, *body, end = path.read_text().splitlines()
    der = bytearray(base64.b64decode("".join(body)))
    der[-3] ^= 1
    path.write_text(f"{begin}\n{base64.encodebytes(der).decode()}{end}\n")
    await server_dir.assert_fails(1, "client repair", "client", "add", "bob")
    await server_dir.run_json("client", "repair")
    assert await server_dir.listed_serials() == [alice["serial"]]


@cases(plane="tun", barrier=["chroot", "mode"])
async def backup_brings_nobody_back_after_privileges_are_dropped(lab, barrier):
    server_dir, host = await server_dir_and_client_host(lab)
    for name in ("alice", "bob"):
        await server_dir.run_json("client", "add", name)
    unpack = back_up(server_dir)
    await server_dir.run_json("client", "revoke", "alice")
    unpack()
    if barrier == "chroot":
        (lab.folder / "jail/tmp").mkdir(parents=True)
        with open(server_dir.config, "a") as config:
            config.write(f"chroot {lab.folder}/jail\n")
    else:
        server_dir.folder.chmod(0o700)

    server = await server_dir.start(OURS)
    await server_dir.assert_revoked(server, host, "alice")
    server.send(signal.SIGHUP)
    await server_dir.assert_connects(host, "bob")
    await server_dir.assert_revoked(server, host, "alice")
