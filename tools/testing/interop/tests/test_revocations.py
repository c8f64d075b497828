# SPDX-License-Identifier: MIT
"""No revocation in ovpnctl's folder is lost, to another CA's list or to a backup."""

import base64
import shutil
import signal

from lib.cases import cases
from lib.files import as_from_windows
from lib.programs import OURS, READY, STOCK
from lib.server_dir import Site, new_site
from lib.wall_clock import WallClock
from ovpntest.env import BUILD


async def reachable_site(lab):
    site, host = Site(lab), lab.host("client")
    link = await lab.link(site.host, host)
    await site.ok("init", link.address(1))
    return site, host


async def is_shut_out(site, server, host, name):
    line = len(server.lines)
    client = site.dial(host, STOCK, name)
    await server.expect("has been revoked|certificate revoked", line)
    assert not client.count(READY)
    await client.stop()


async def gets_in(site, host, name):
    client = site.dial(host, STOCK, name)
    await client.expect(READY)
    await client.stop()


def back_up(site):
    """Return the function that unpacks the backup over the folder."""
    copy = shutil.copytree(site.folder, site.lab.folder / "backup")
    return lambda: shutil.copytree(copy, site.folder, dirs_exist_ok=True)


async def listed_serials(site):
    path = f"{site.folder}/crl.pem"
    lines = await site.host.run("openssl", "crl", "-noout", "-text", "-in", path)
    return sorted(line.split()[-1] for line in lines if "Serial Number" in line)


def block(text, tag):
    return text[text.index(f"<{tag}>") : text.index(f"</{tag}>")]


@cases(plane="tun", program=[OURS, STOCK], older=["last"], named=["old"])
@cases(plane="tun", program=[OURS], older=["first", "last"], named=["vpn"])
async def older_authoritys_list_is_kept(lab, program, older, named):
    """Ours is named vpn. Stock OpenVPN does not start with two CAs of one name."""
    site, host = Site(lab), lab.host("client")
    address = (await lab.link(site.host, host)).address(1)
    await site.ok("init", address, "server", named)
    for name in ("old-bad", "old-good"):
        await site.ok("client", "add", name, "server", named)
    await site.ok("client", "revoke", "old-bad", "server", named)
    old = (site.dir / named).rename(lab.folder / "old")
    (site.dir / f"{named}.conf").unlink()
    await site.ok("init", address)
    shutil.copy(old / "tls-crypt-v2.key", site.folder)
    new_ca = (site.folder / "ca.crt").read_text()
    for name in ("old-bad", "old-good"):
        profile = lab.folder / f"{name}.ovpn"
        text = profile.read_text()
        profile.write_text(text.replace(block(text, "ca"), f"<ca>\n{new_ca}"))
    (site.folder / "ca.crt").write_text(new_ca + (old / "ca.crt").read_text())
    lists = [(folder / "crl.pem").read_bytes() for folder in (site.folder, old)]
    lists = lists if older == "last" else lists[::-1]
    (site.folder / "crl.pem").write_bytes(b"".join(map(as_from_windows, lists)))

    for name in ("bad", "good"):
        await site.ok("client", "add", name)
    await site.ok("client", "revoke", "bad")
    assert (old / "crl.pem").read_text() in (site.folder / "crl.pem").read_text()
    server = await site.start(program)
    for prefix in ("", "old-"):
        await is_shut_out(site, server, host, f"{prefix}bad")
        await gets_in(site, host, f"{prefix}good")

    shutil.copy(old / "clients/old-good.crt", site.folder / "clients")
    await site.refuses(1, "from another authority", "client", "revoke", "old-good")


@cases(plane="tun")
async def two_lists_of_ours_become_one(lab):
    site = await new_site(lab)
    path, empty = site.folder / "crl.pem", (site.folder / "crl.pem").read_bytes()
    added = [await site.ok("client", "add", name) for name in ("alice", "bob")]
    await site.ok("client", "revoke", "alice")
    shutil.rmtree(site.folder / "revoked")
    whole = path.read_bytes()
    for spoilt in (whole[:99], whole[9:]):
        path.write_bytes(empty + spoilt)
        await site.refuses(1, "crl.pem is damaged", "client", "revoke", "bob")
    path.write_bytes(empty + whole + whole)
    await site.ok("client", "revoke", "bob")
    assert await listed_serials(site) == sorted(each["serial"] for each in added)


@cases(plane="tun")
async def backup_brings_no_revoked_client_back(lab):
    site, host = await reachable_site(lab)
    for name in ("alice", "bob"):
        await site.ok("client", "add", name)
    unpack = back_up(site)
    await site.ok("client", "revoke", "alice")
    unpack()

    server = await site.start(OURS)
    await is_shut_out(site, server, host, "alice")
    await gets_in(site, host, "bob")
    assert await site.statuses() == [("alice", "revoked"), ("bob", "valid")]
    assert "ovpnctl client repair" in (await site.run("client", "list"))[1][-1]


NEXT_COMMANDS = {
    "revoke-her": ("revoke alice", ["revoked"]),
    "add-her": ("add alice file new.ovpn", ["revoked", "valid"]),
    "add-another": ("add bob", ["revoked"]),
    "repair": ("repair", ["revoked"]),
}


@cases(plane="tun", command=NEXT_COMMANDS)
async def backup_is_mended_by_the_next_change(lab, command):
    words, expected = NEXT_COMMANDS[command]
    site = await new_site(lab)
    alice = await site.ok("client", "add", "alice")
    unpack = back_up(site)
    await site.ok("client", "revoke", "alice")
    unpack()
    await site.ok("client", *words.split())
    assert await listed_serials(site) == [alice["serial"]]
    assert [s for name, s in await site.statuses() if name == "alice"] == expected


@cases(plane="tun")
async def backup_hides_no_newer_profile(lab):
    site = await new_site(lab)
    added = [await site.ok("client", "add", "alice")]
    await site.ok("client", "add", "alice.b")
    unpack = back_up(site)
    await site.ok("client", "revoke", "alice")
    added += [await site.ok("client", "add", "alice", "file", "new.ovpn")]
    unpack()
    other = ("alice.b", "valid")
    assert await site.statuses() == [("alice", "revoked"), ("alice", "valid"), other]
    await site.refuses(1, "a profile already", "client", "add", "alice", "file", "x")
    await site.ok("client", "revoke", "alice")
    assert await listed_serials(site) == sorted(each["serial"] for each in added)
    assert await site.statuses() == [("alice", "revoked")] * 2 + [other]


@cases(plane="tun")
async def lost_list_and_folders_are_made_anew(lab):
    site = await new_site(lab)
    for folder in ("clients", "issued", "revoked"):
        shutil.rmtree(site.folder / folder, ignore_errors=True)
    assert await site.clients() == []
    alice = await site.ok("client", "add", "alice")
    # Folders from before issued/ have clients/ alone.
    shutil.rmtree(site.folder / "issued")
    await site.ok("client", "revoke", "alice")
    (site.folder / "crl.pem").unlink()
    await site.refuses(1, "run 'ovpnctl client repair'", "client", "list")
    await site.ok("client", "repair")
    assert await listed_serials(site) == [alice["serial"]]


@cases(plane="tun")
async def authority_whose_clock_is_ahead(lab):
    site, host = await reachable_site(lab)
    clock = WallClock(lab)
    clock.set(3600)
    command = *clock.prefix(), str(BUILD / "ovpnctl"), "client"
    where = "dir", str(site.dir)
    for name in ("alice", "bob"):
        file = "file", f"{lab.folder}/{name}.ovpn"
        await site.host.run(*command, "add", name, *file, *where)
    await site.host.run(*command, "revoke", "alice", *where)
    server = await site.start(OURS)
    await is_shut_out(site, server, host, "alice")
    await gets_in(site, host, "bob")


@cases(plane="tun")
async def repair_after_a_damaged_signature_keeps_revocations(lab):
    site = await new_site(lab)
    alice = await site.ok("client", "add", "alice")
    await site.ok("client", "revoke", "alice")
    path = site.folder / "crl.pem"
    begin, *body, end = path.read_text().splitlines()
    der = bytearray(base64.b64decode("".join(body)))
    der[-3] ^= 1
    path.write_text(f"{begin}\n{base64.encodebytes(der).decode()}{end}\n")
    await site.refuses(1, "client repair", "client", "add", "bob")
    await site.ok("client", "repair")
    assert await listed_serials(site) == [alice["serial"]]


@cases(plane="tun", barrier=["chroot", "mode"])
async def backup_brings_nobody_back_after_privileges_are_dropped(lab, barrier):
    site, host = await reachable_site(lab)
    for name in ("alice", "bob"):
        await site.ok("client", "add", name)
    unpack = back_up(site)
    await site.ok("client", "revoke", "alice")
    unpack()
    if barrier == "chroot":
        (lab.folder / "jail/tmp").mkdir(parents=True)
        with open(site.config, "a") as config:
            config.write(f"chroot {lab.folder}/jail\n")
    else:
        site.folder.chmod(0o700)

    server = await site.start(OURS)
    await is_shut_out(site, server, host, "alice")
    server.send(signal.SIGHUP)
    await gets_in(site, host, "bob")
    await is_shut_out(site, server, host, "alice")
