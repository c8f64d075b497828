# SPDX-License-Identifier: MIT
"""Renewals, requests, pass phrases and expiry, as ovpnctl handles them."""

import json
import re
import shutil
import signal

from cryptography import x509
from lib import traffic
from lib.cases import cases
from lib.files import as_from_windows
from lib.programs import OPENVPN_3, OURS, READY, STOCK, STOCK_2_5
from lib.server_dir import ODD_NAME, new_server_dir, server_dir_and_client_host
from lib.wall_clock import DAY, WallClock
from ovpntest.env import BUILD, TOP

SERVER_IP = "10.8.0.1"
OVPNCTL = str(BUILD / "ovpnctl")
PASSPHRASE = " sésame #1 'ouvre-toi' "


async def table(server_dir, *words):
    return [line.split() for line in (await server_dir.run(*words))[1][1:]]


@cases(plane="tun", program=[OURS, STOCK])
async def renewal_overlaps_until_retired(lab, program):
    server_dir, host = await server_dir_and_client_host(lab)
    old = await server_dir.run_json("client", "add", ODD_NAME, "file", "old.ovpn")
    server = await server_dir.start(program)
    client = server_dir.start_client(host, STOCK, "old")
    await client.expect(READY)
    async with traffic.lossless_ping(host, SERVER_IP):
        await server_dir.run_json("client", "renew", ODD_NAME, "file", "new.ovpn")
    await client.stop()
    await server_dir.assert_connects(host, "old")
    assert [c["renewed"] for c in await server_dir.clients()] == [True, False]
    assert [r[0] for r in await table(server_dir, "client", "list")] == [
        "renewed",
        "valid",
    ]

    client = server_dir.start_client(host, STOCK, "new")
    await client.expect(READY)
    async with traffic.lossless_ping(host, SERVER_IP):
        await server_dir.run_json("client", "retire", ODD_NAME)
    await client.stop()
    assert await server_dir.listed_serials() == [old["serial"]]
    await server_dir.assert_revoked(server, host, "old")
    await server_dir.assert_connects(host, "new")


@cases(plane="tun")
async def renewal_never_leaves_a_client_without_a_profile(lab):
    server_dir = await new_server_dir(lab)
    await server_dir.assert_fails(1, "unknown or revoked", "client", "renew", "alice")
    added = [await server_dir.run_json("client", "add", "alice")]
    await server_dir.run_json("client", "add", "alice.b")
    await server_dir.assert_fails(1, "alice.ovpn exists", "client", "renew", "alice")
    await server_dir.assert_fails(1, "has no profile that", "client", "retire", "alice")
    for verb in ("renew", "retire"):
        await server_dir.assert_fails(2, "NAME must be", "client", verb, "../ca")

    backup = shutil.copytree(server_dir.folder, lab.folder / "backup")
    for file in ("2", "3"):
        renew = "client", "renew", "alice", "file", file, "days", "1"
        added += [await server_dir.run_json(*renew)]
    shutil.copytree(backup, server_dir.folder, dirs_exist_ok=True)
    clock = WallClock(lab)
    clock.set(2 * DAY)
    retire = "client", "retire", "alice"
    late = server_dir.host.spawn(
        *clock.prefix(), OVPNCTL, *retire, "dir", str(server_dir.dir)
    )
    assert await late.wait() == 1 and late.count("no longer works")

    await server_dir.run_json(*retire)
    assert await server_dir.listed_serials() == sorted(a["serial"] for a in added[:2])
    added += [await server_dir.run_json("client", "renew", "alice", "file", "4")]
    await server_dir.run_json("client", "revoke", "alice")
    assert await server_dir.listed_serials() == sorted(a["serial"] for a in added)
    assert await server_dir.statuses() == [
        *[("alice", "revoked")] * 4,
        ("alice.b", "valid"),
    ]


@cases(plane="tun", program=[OURS, STOCK])
async def server_and_crl_are_renewed_with_nobody_dropped(lab, program):
    server_dir, host = await server_dir_and_client_host(lab)
    await server_dir.run_json("client", "add", "alice")
    bob = await server_dir.run_json("client", "add", "bob")
    await server_dir.run_json("client", "revoke", "bob")
    server = await server_dir.start(OURS)
    # The hook prints the serial number that each handshake shows.
    hook = "/bin/sh -c 'echo serial=$tls_serial_0'"
    options = "--reneg-sec", "2", "--script-security", "2", "--tls-verify", hook
    client = server_dir.start_client(host, program, "alice", *options)
    await client.expect(READY)

    def read():
        crl = x509.load_pem_x509_crl((server_dir.folder / "crl.pem").read_bytes())
        pem = (server_dir.folder / "server.crt").read_bytes()
        number = crl.extensions.get_extension_for_class(x509.CRLNumber).value
        return x509.load_pem_x509_certificate(pem).serial_number, number.crl_number

    old_serial, old_number = read()
    async with traffic.lossless_ping(host, SERVER_IP):
        await server_dir.run_json("server", "renew")
        await server_dir.run_json("crl", "renew")
        serial, number = read()
        assert serial != old_serial and number > old_number
        server.send(signal.SIGHUP)
        await client.expect(f"serial={serial}")
    assert client.count(READY) == 1 and not server.count("disconnected")
    assert await server_dir.listed_serials() == [bob["serial"]]


async def make_request(server_dir, name, *key):
    folder = server_dir.lab.folder
    await server_dir.host.run(
        *("openssl", "req", "-new", "-noenc", "-newkey", *key, "-subj", "/CN=root"),
        *("-addext", "basicConstraints=CA:TRUE"),
        *("-keyout", f"{folder}/{name}.key", "-out", f"{folder}/request"),
    )
    return folder / "request"


KEYS = {
    "ec": ["ec", "-pkeyopt", "ec_paramgen_curve:P-384"],
    "rsa-in-der": ["rsa:2048", "-outform", "der"],
    "ed25519": ["ed25519"],
}


@cases(plane="tun", key=KEYS)
async def request_is_signed_for_the_given_name(lab, key):
    server_dir, host = await server_dir_and_client_host(lab)
    name = 'Zoë "a\\b" #1'
    request = await make_request(server_dir, name, *KEYS[key])
    if key == "ec":
        request.write_bytes(as_from_windows(request.read_bytes()).rstrip())
    await server_dir.run_json("client", "add", name, "request", "request")
    profile = (lab.folder / f"{name}.ovpn").read_text()
    assert "PRIVATE KEY" not in profile
    cert = x509.load_pem_x509_certificate(profile.split("<cert>")[1].encode())
    assert not cert.extensions.get_extension_for_class(x509.BasicConstraints).value.ca
    assert await server_dir.statuses() == [(name, "valid")]

    await server_dir.start(OURS)
    for program in (STOCK, OURS):
        await server_dir.assert_connects(host, name, program=program)


@cases(plane="tun")
async def revoked_key_is_not_signed_again(lab):
    server_dir = await new_server_dir(lab)
    await make_request(server_dir, "alice", "ed25519")
    same = "request", "request", "file"
    await server_dir.run_json("client", "add", "alice", *same, "1")
    # A key that is still in use may stay, although its older certificates are revoked.
    for file in ("2", "3"):
        await server_dir.run_json("client", "renew", "alice", *same, file)
        await server_dir.run_json("client", "retire", "alice")

    await server_dir.run_json("client", "renew", "alice")
    await server_dir.run_json("client", "retire", "alice")
    for words in (("renew", "alice"), ("add", "bob")):
        await server_dir.assert_fails(1, "a new key", "client", *words, *same, "4")


@cases(plane="tun")
async def bad_requests_and_pass_phrases_change_nothing(lab):
    server_dir = await new_server_dir(lab)
    add = "client", "add", "alice"
    for key in (["rsa:1024"], ["ec", "-pkeyopt", "ec_paramgen_curve:secp256k1"]):
        await make_request(server_dir, "alice", *key)
        await server_dir.assert_fails(1, "must be RSA of", *add, "request", "request")
    request = await make_request(server_dir, "alice", "ed25519", "-outform", "der")
    request.write_bytes(request.read_bytes().replace(b"root", b"toor"))
    await server_dir.assert_fails(1, "not signed by", *add, "request", "request")
    await server_dir.assert_fails(1, "not a certificate", *add, "request", "alice.key")
    await server_dir.assert_fails(1, "more than", *add, "request", "/dev/zero")
    await server_dir.assert_fails(
        2, "no key to encrypt", *add, "request", "a", "passphrase", "b"
    )
    for text, reason in (("", "1 to 127"), ("x" * 128, "1 to 127"), ("a\tb", "no tab")):
        (lab.folder / "phrase").write_text(text)
        await server_dir.assert_fails(1, reason, *add, "passphrase", "phrase")


@cases(plane="tun", program=[OURS, STOCK, STOCK_2_5])
async def pass_phrase_opens_the_profile(lab, program):
    server_dir, host = await server_dir_and_client_host(lab)
    (lab.folder / "saved").write_bytes(as_from_windows(f"{PASSPHRASE}\n".encode()))
    (lab.folder / "right").write_text(f"{PASSPHRASE}\n")
    (lab.folder / "wrong").write_text(f"{PASSPHRASE.strip()}\n")
    await server_dir.run_json("client", "add", "alice", "passphrase", "saved")
    assert "BEGIN PRIVATE KEY" not in (lab.folder / "alice.ovpn").read_text()
    await server_dir.start(OURS)
    refused = server_dir.start_client(host, program, "alice", "--askpass", "wrong")
    await refused.wait()
    assert refused.count("password") and not refused.count(READY)
    await server_dir.assert_connects(
        host, "alice", "--askpass", "right", program=program
    )


@cases(plane="tun")
async def pass_phrase_suits_openvpn_3(lab):
    server_dir, host = await server_dir_and_client_host(lab)
    (lab.folder / "phrase").write_text(PASSPHRASE)
    await server_dir.run_json("client", "add", "alice", "passphrase", "phrase")
    await server_dir.start(OURS)
    await host.ip("link set lo up", "route add default dev lo")
    await server_dir.assert_connects(
        host, "alice", "--pk-password", PASSPHRASE, program=OPENVPN_3
    )


@cases(plane="tun")
async def expiring_lists_what_needs_renewing(lab):
    server_dir = await new_server_dir(lab)
    assert await server_dir.run("expiring") == (0, [])
    for name, days in (("a", 31), ("b", 20), ("c", 3), ("gone", 3), ("renewed", 3)):
        await server_dir.run_json("client", "add", name, "days", str(days))
    await server_dir.run_json("client", "revoke", "gone")
    await server_dir.run_json("client", "renew", "renewed", "file", "new")
    rows = await table(server_dir, "expiring")
    assert [row[2:] for row in rows] == [["client", "c"], ["client", "b"]]

    clock = WallClock(lab)
    clock.set(4 * DAY + 3600)
    command = OVPNCTL, "--json", "expiring", "dir", str(server_dir.dir)
    lines = await server_dir.host.run(*clock.prefix(), *command)
    found = [(e["name"], e["days"]) for e in json.loads(lines[0])["expiring"]]
    assert found == [("c", -2), ("b", 15), ("a", 26)]
    everything = (await server_dir.run_json("expiring", "days", "8000"))["expiring"]
    assert sorted((e["kind"], e["name"]) for e in everything[4:]) == [
        ("ca", "vpn CA"),
        ("crl", "vpn CA"),
        ("server", "vpn"),
    ]


@cases(plane="tun")
async def version_and_hint_for_dashes(lab):
    server_dir = await new_server_dir(lab)
    header = (TOP / "userspace/common/version.h").read_text()
    version = re.findall('"(.*)"', header)[0]
    assert await server_dir.host.run(OVPNCTL, "--version") == [f"ovpnctl {version}"]
    assert (await server_dir.run_json("--version"))["version"] == version
    for words in (["--days", "30"], ["--days=30"]):
        await server_dir.assert_fails(
            2, "write 'days 30'", "client", "add", "a", *words
        )
