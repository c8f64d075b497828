# SPDX-License-Identifier: MIT
"""Compression, AES-CBC and 'fragment', against OpenVPN."""

from lib.cases import cases
from lib.legacy_formats import COMPRESSIBLE, COMPRESSING, echo_all_kinds
from lib.point_to_point import point_to_point
from lib.programs import OPENVPN_3, OURS, STOCK, STOCK_2_5, STOCK_2_7
from lib.traffic import Capture, Datagrams
from lib.tunnel import (
    AS_CLIENT,
    AS_SERVER,
    BOTH_ROLES,
    Pair,
    both_roles,
    connect,
    prepare,
)

ALGORITHMS = {
    "comp-lzo": "comp-lzo yes",
    "lzo": "compress lzo",
    "lz4": "compress lz4",
    "lz4-v2": "compress lz4-v2",
}
OTHER_VERSIONS = [*both_roles(STOCK_2_5), *both_roles(STOCK_2_7)]


async def echo_compressible(tunnel):
    path = Datagrams(tunnel.client.host, tunnel.server.host, tunnel.server.address)
    await path.echo(COMPRESSIBLE)


async def assert_peer_compresses(tunnel):
    """Ours must send full-size records, and understand the peer's short ones."""
    capture = Capture(tunnel.ours.host, tunnel.link.device)
    await echo_compressible(tunnel)
    sent, received = (
        sum(len(p.udp_payload) for p in capture.records(out)) for out in (True, False)
    )
    assert received < len(COMPRESSIBLE) < sent
    await echo_all_kinds(tunnel)


@cases(algorithm=ALGORITHMS, where=["file", "pushed"], plane="tun")
async def compressing_server(lab, algorithm, where):
    option = ALGORITHMS[algorithm]
    push, own = (f'push "{option}"', "") if where == "pushed" else ("", option)
    server = f"{COMPRESSING}; {option}; {push}"
    await assert_peer_compresses(await connect(lab, AS_CLIENT, server=server, ours=own))


@cases(algorithm=["comp-lzo", "lz4"], plane="tun")
async def compressing_point_to_point_client(lab, algorithm):
    both = f"{COMPRESSING}; {ALGORITHMS[algorithm]}"
    await assert_peer_compresses(await point_to_point(lab, AS_SERVER, both=both))


@cases(plane="tun")
async def client_that_will_not_stop_compressing(lab):
    client = "pull-filter ignore compress"
    both = f"{COMPRESSING}; compress lz4-v2"
    await assert_peer_compresses(await connect(lab, AS_SERVER, both, client=client))


@cases(client=[STOCK_2_5, STOCK_2_7, OPENVPN_3], algorithm=ALGORITHMS, long=True)
@cases(client=[STOCK], algorithm=["comp-lzo", "lz4-v2"])
async def server_stops_compression(lab, client, algorithm):
    option = ALGORITHMS[algorithm]
    both, server = f"{COMPRESSING}; {option}", f'push "{option}"'
    tunnel = await connect(lab, Pair(OURS, client), both, server=server)
    await echo_compressible(tunnel)
    assert (await tunnel.ours.peer())["framing"] == "stub-v2"
    traffic = (await tunnel.ours.device())["traffic"]
    assert traffic["link_rx_bytes"] > traffic["vpn_rx_bytes"]


@cases(algorithm=["comp-lzo", "lz4"])
async def server_that_only_frames(lab, algorithm):
    tunnel = await connect(lab, AS_CLIENT, ALGORITHMS[algorithm])
    await echo_all_kinds(tunnel)
    tunnel.assert_never_reconnected()


@cases(plane="tun")
async def allow_compression_no_refuses_a_push(lab):
    server = 'comp-lzo; push "comp-lzo"'
    tunnel = await prepare(lab, AS_CLIENT, server=server, client="allow-compression no")
    await tunnel.launch()
    await tunnel.client.process.expect("pushed 'comp-lzo': 'allow-compression no'")


CBC = {
    "128-sha1": "data-ciphers AES-128-CBC",
    "192-sha256": "data-ciphers AES-192-CBC; auth SHA256; compress",
    "256-sha512": "data-ciphers AES-256-CBC; auth sha512; comp-lzo",
}


# A 2.5 server that negotiates CBC finds its own full-size packets too large to send.
CBC_PAIRS = [Pair(OURS, STOCK_2_5), *both_roles(STOCK_2_7)]


@cases(pair=CBC_PAIRS, suite=["128-sha1"], proto=["udp4"], long=True, plane="tun")
@cases(pair=BOTH_ROLES, suite=["256-sha512"], proto=["tcp4"], plane="tun")
@cases(pair=BOTH_ROLES, suite=CBC, proto=["udp4"], plane="tun")
async def cbc(lab, pair, suite, proto):
    tunnel = await connect(lab, pair, CBC[suite], proto=proto)
    await echo_all_kinds(tunnel)
    await tunnel.carry()
    assert (await tunnel.ours.key())["cipher"] == f"AES-{suite[:3]}-CBC"


@cases(pair=BOTH_ROLES, long=True, plane="tun")
async def cbc_rekeys(lab, pair):
    tunnel = await connect(lab, pair, CBC["128-sha1"], ours="reneg-sec 2")
    await tunnel.ours.await_rekeys(2)
    await echo_all_kinds(tunnel)
    tunnel.assert_never_reconnected()


@cases(pair=both_roles(STOCK_2_7), long=True, plane="tun")
@cases(pair=[AS_CLIENT], plane="tun")
async def cbc_point_to_point(lab, pair):
    await echo_all_kinds(await point_to_point(lab, pair, both=CBC["128-sha1"]))


@cases(plane="tun")
async def cipher_line_serves_a_server_that_cannot_negotiate(lab):
    pair = Pair(STOCK_2_5, OURS)
    tunnel = await connect(lab, pair, "cipher AES-256-CBC", server="ncp-disable")
    await echo_all_kinds(tunnel)
    assert (await tunnel.ours.key())["cipher"] == "AES-256-CBC"


@cases(pair=BOTH_ROLES, plane="tun")
async def compat_mode_negotiates_the_cipher_line(lab, pair):
    tunnel = await prepare(lab, pair, ours="compat-mode 2.4.0; cipher AES-128-CBC")
    tunnel.theirs.options += f"; {CBC['128-sha1']}"
    await tunnel.start()
    await echo_all_kinds(tunnel)
    assert (await tunnel.ours.key())["cipher"] == "AES-128-CBC"


# The options, and the longest UDP payload that they allow.
FRAGMENTS = {
    "1300": ("fragment 1300", 1300),
    "mtu": ("fragment 576 mtu; comp-lzo no", 548),
    "cbc-lz4": (f"fragment 300; {CBC['128-sha1']}; {COMPRESSING}; compress lz4", 300),
}


@cases(pair=OTHER_VERSIONS, size=["1300"], long=True, plane="tun")
@cases(pair=BOTH_ROLES, size=FRAGMENTS, plane="tun")
async def fragment(lab, pair, size):
    options, limit = FRAGMENTS[size]
    tunnel = await connect(lab, pair, options, server="keepalive 1 600")
    await tunnel.carry()
    # Or the capture would see a GSO batch before it is cut up.
    await tunnel.ours.host.ip(f"link set {tunnel.link.device} gso_max_segs 1")
    capture = Capture(tunnel.ours.host, tunnel.link.device)
    await echo_all_kinds(tunnel)
    assert limit / 2 < max(len(p.udp_payload) for p in capture.records(True)) <= limit
    await tunnel.ours.await_counter("events", "rx_keepalives", 1)


@cases(pair=BOTH_ROLES, end=["ours", "theirs"], plane="tun")
async def fragment_on_one_end_is_named(lab, pair, end):
    tunnel = await prepare(lab, pair)
    getattr(tunnel, end).options += "; fragment 1300"
    await tunnel.launch()
    who = "this end" if end == "ours" else "the other end"
    await tunnel.ours.process.expect(f"only {who} has 'fragment'; give it on both")
    assert not tunnel.ours.process.count(": connected: ")


MISMATCHES = {
    "auth": (CBC["128-sha1"], "auth SHA256", "the same 'auth'"),
    "comp-lzo": ("", "comp-lzo", "the same 'comp-lzo' or 'compress'"),
}


@cases(option=MISMATCHES, plane="tun")
async def format_that_differs_is_named(lab, option):
    both, server, advice = MISMATCHES[option]
    tunnel = await prepare(lab, AS_CLIENT, both, server=f"{server}; ping 1")
    await tunnel.launch()
    await tunnel.client.process.expect(f"WARNING: .*give both ends {advice}")
