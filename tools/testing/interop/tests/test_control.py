# SPDX-License-Identifier: MIT
"""The control channel: tls-crypt-v2, peer info, 'inactive' and packet loss."""

import asyncio
import contextlib
import random
import socket
import time
from dataclasses import replace

from lib.cases import cases
from lib.files import as_from_windows, script_in_own_folder
from lib.programs import OURS, STOCK, STOCK_2_7
from lib.traffic import lossless_ping
from lib.tunnel import (
    AS_CLIENT,
    AS_SERVER,
    BOTH_ROLES,
    ITSELF,
    PORT,
    Pair,
    await_connected,
    both_roles,
    connect,
    prepare,
    start_client,
    start_server,
)
from lib.wrapping import genkey, v2_keys
from ovpntest.env import SLOWDOWN
from ovpntest.wait import until

ALL_PAIRS = [*BOTH_ROLES, *both_roles(STOCK_2_7)]


@cases(pair=ALL_PAIRS, proto=["udp4", "tcp4"], smoke="*/2.6-to-openvpnd/udp4")
async def tls_crypt_v2(lab, pair, proto):
    """Each end's key is made by the other end's program."""
    server, client = await v2_keys(lab, pair.client, pair.server)
    tunnel = await connect(
        lab,
        pair,
        server=f"{server} force-cookie",
        client=client,
        ours="reneg-sec 1",
        proto=proto,
    )
    assert tunnel.theirs.process.count("dyn-tls-crypt")
    # OpenVPN 2.7 ignores a rekey in the first minute.
    if STOCK_2_7 not in (pair.server, pair.client):
        await tunnel.ours.await_rekeys(2)
    await tunnel.carry()
    tunnel.assert_never_reconnected()


@cases(pair=[AS_CLIENT])
async def largest_key_as_saved_on_windows(lab, pair):
    server, client = await v2_keys(lab, OURS, OURS, bytes(733))
    path = lab.folder / "v2-client.key"
    path.write_bytes(as_from_windows(path.read_bytes()))
    await connect(lab, pair, server=server, client=client)


@cases(shared=["tls-auth", "tls-crypt"])
async def tls_crypt_v2_beside_a_generated_shared_key(lab, shared):
    older = f"{shared} {await genkey(lab, OURS, 'shared.key', shared)}"
    own, newer = await v2_keys(lab)
    server = await start_server(lab, OURS, f"{own}; {older}")
    first = await start_client(server, STOCK, "client1", older)
    await await_connected(
        server, first, await start_client(server, STOCK, "client2", newer)
    )


@cases(kind=["user", "time"], status=[0, 1])
async def tls_crypt_v2_verify(lab, kind, status):
    metadata = b"\0id\xff\n" if kind == "user" else None
    server, client = await v2_keys(lab, metadata=metadata)
    body = 'echo "$script_type $metadata_type" >told; cp "$metadata_file" data'
    hook = script_in_own_folder(lab.folder / "hook", f"{body}; exit {status}")
    server += f"; script-security 2; tls-crypt-v2-verify {hook}"
    tunnel = await prepare(lab, AS_SERVER, server=server, client=client)
    if status:
        await tunnel.launch()
        await tunnel.server.process.expect("tls-crypt-v2-verify refused")
        assert not tunnel.client.process.count("VERIFY OK")
        return

    await tunnel.start()
    told, data = (lab.folder / "told").read_text(), (lab.folder / "data").read_bytes()
    assert told == f"tls-crypt-v2-verify {int(kind == 'time')}\n"
    assert (
        data == metadata if metadata else abs(int.from_bytes(data) - time.time()) < 600
    )


@cases(kind=["dated", "undated"])
async def tls_crypt_v2_max_age(lab, kind):
    server, client = await v2_keys(lab, metadata=b"12345678" * (kind == "undated"))
    server += "; tls-crypt-v2-max-age 1"
    tunnel = await prepare(lab, AS_SERVER, server=server, client=client)
    if kind == "dated":
        await tunnel.start()
    else:
        await tunnel.launch()
        await tunnel.server.process.expect("key has no date")


@cases(pushed=["default", "push-peer-info"])
async def peer_info_reaches_a_stock_server(lab, pushed):
    hook = script_in_own_folder(lab.folder / "hook", "env >told")
    client = "setenv UV_ID a-b; setenv IV_SSO webauth; setenv OTHER x"
    tunnel = await prepare(
        lab,
        AS_CLIENT,
        server=f"script-security 2; client-connect {hook}",
        client=client + "; push-peer-info" * (pushed != "default"),
    )
    await tunnel.client.host.ip(f"route add default via {tunnel.link.address(1)}")
    [link] = await tunnel.client.host.run(
        "ip", "-br", "link", "show", tunnel.link.device
    )
    await tunnel.start()
    told = set((lab.folder / "told").read_text().splitlines())
    private = {"UV_ID=a-b", f"IV_HWADDR={link.split()[2]}"}
    assert "IV_SSO=webauth" in told and "OTHER=x" not in told
    assert private & told == (set() if pushed == "default" else private), told


def without_aes(lab):
    """openvpnd, with OpenSSL told that the CPU has no AES instructions."""
    body = (
        f"cd $OLDPWD; OPENSSL_ia32cap='~0x200000200000000' exec {OURS.locate()} \"$@\""
    )
    path = script_in_own_folder(lab.folder / "without-aes", body)
    return replace(OURS, locate=lambda: str(path))


AES_FIRST = "data-ciphers AES-256-GCM:CHACHA20-POLY1305"


@cases(ciphers_of=["neither", "server", "client"])
async def cipher_by_hardware(lab, ciphers_of):
    options = {} if ciphers_of == "neither" else {ciphers_of: AES_FIRST}
    tunnel = await connect(lab, Pair(OURS, without_aes(lab)), **options)
    expected = "AES-256-GCM" if options else "CHACHA20-POLY1305"
    assert (await tunnel.server.key())["cipher"] == expected


@cases(pair=BOTH_ROLES)
async def inactive_counts_only_enough_traffic(lab, pair):
    tunnel = await connect(lab, pair, "ping 1", ours=f"inactive {8 * SLOWDOWN} 20000")
    for _ in range(10):
        await tunnel.carry()
        await asyncio.sleep(SLOWDOWN)
    assert not tunnel.ours.process.count("inactive")
    await tunnel.ours.process.expect(r"too little traffic \(inactive\)")


@cases(pair=BOTH_ROLES)
async def slow_password_check_at_a_rekey_loses_nothing(lab, pair):
    body = '(sleep 1; echo 1 >"$auth_control_file") >/dev/null 2>&1 &\nexit 2'
    hook, login = script_in_own_folder(lab.folder / "hook", body), lab.folder / "login"
    login.write_text("name\npassword\n")
    tunnel = await connect(
        lab,
        pair,
        f"reneg-sec {10 * SLOWDOWN}",
        server=f"script-security 2; auth-user-pass-verify {hook} via-file",
        client=f"auth-user-pass {login}",
    )

    async def swapped():
        return (await tunnel.ours.key())["key_id"]

    async with lossless_ping(tunnel.client.host, tunnel.server.address):
        await until("the next key to be in use", swapped)
        await asyncio.sleep(2)
    tunnel.assert_never_reconnected()


class BadNetwork(asyncio.DatagramProtocol):
    """Relays for one client. Each way it loses, repeats and reorders packets."""

    def __init__(self, server):
        self.server = server
        self.chance = random.Random(1)

    def connection_made(self, transport):
        self.transport = transport

    def datagram_received(self, data, source):
        if source != self.server:
            self.client = source
        target = self.client if source == self.server else self.server
        [copies] = self.chance.choices([0, 1, 2], weights=[20, 60, 20])
        for _ in range(copies):
            delay = self.chance.uniform(0, 0.06)
            asyncio.get_running_loop().call_later(delay, self.send, data, target)

    def send(self, data, target):
        if not self.transport.is_closing():
            self.transport.sendto(data, target)


@cases(pair=[*ALL_PAIRS, ITSELF], long=True)
async def handshake_and_rekeys_at_20_percent_loss(lab, pair):
    server, client = await v2_keys(lab)
    tunnel = await prepare(
        lab,
        pair,
        server=f"{server}; port {PORT + 1}",
        client=client,
        ours="reneg-sec 5",
        # Stock doubles tls-timeout without limit, and 2.7 ignores early rekeys.
        theirs="tls-timeout 1; reneg-sec 20",
    )
    address = tunnel.link.address(1)
    relay = tunnel.server.host.socket(socket.AF_INET, socket.SOCK_DGRAM)
    relay.bind((address, PORT))
    transport, _ = await asyncio.get_running_loop().create_datagram_endpoint(
        lambda: BadNetwork((address, PORT + 1)), sock=relay
    )
    with contextlib.closing(transport):
        await tunnel.start()
        await tunnel.ours.await_rekeys(4)
        await tunnel.reach()
    tunnel.assert_never_reconnected()
