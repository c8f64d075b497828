# SPDX-License-Identifier: MIT
"""A client behind an HTTP or a SOCKS proxy, and a management client that names one."""

import asyncio
import contextlib
import signal
import socket
from dataclasses import replace

from lib import traffic
from lib.cases import cases
from lib.files import as_from_windows
from lib.leaks import Sender
from lib.management import management_option, open_session
from lib.programs import OURS, READY, SETUP, STOCK
from lib.proxies import (
    PASSWORD,
    PROXY,
    PROXY_PORT,
    SERVER,
    SERVER_NAME,
    USER,
    dante,
    microsocks,
    prepare_proxied,
    squid,
    tinyproxy,
)
from lib.routing import INTERNET_HOST, assert_tunnelled, routes
from lib.tunnel import PORT, Endpoint, Tunnel, reconnected
from ovpntest.wait import waiting_for

RELAY = "203.0.113.6"
INLINE = f"<http-proxy-user-pass>;{USER};{PASSWORD};</http-proxy-user-pass>"


def with_login(lab, options, password=PASSWORD):
    path = lab.folder / "login"
    path.write_bytes(as_from_windows(f"{USER}\n{password}\n".encode()))
    return options.replace("FILE", str(path))


WAYS = {
    "http": (tinyproxy, False, "http-proxy @"),
    "http-file": (tinyproxy, True, "http-proxy @ FILE"),
    "http-inline": (tinyproxy, True, f'http-proxy @ "" basic; {INLINE}'),
    "http-auto": (tinyproxy, True, "http-proxy @ auto; http-proxy-user-pass FILE"),
    "socks": (microsocks, False, "socks-proxy @"),
    "socks-file": (microsocks, True, "socks-proxy @ FILE"),
}


@cases(way=WAYS, smoke="*-file")
async def proxy_carries_tcp(lab, way):
    start, login, options = WAYS[way]
    tunnel = await prepare_proxied(lab, "tcp", with_login(lab, options))
    await start(tunnel.server.host, login)
    await tunnel.start()
    await tunnel.carry()
    assert tunnel.client.process.count("failed") == (way == "http-auto")
    assert not tunnel.client.process.count(PASSWORD)


@cases(plane="tun", long=True)
async def proxy_login_by_digest(lab):
    options = "http-proxy @ auto-nct; http-proxy-user-pass FILE"
    tunnel = await prepare_proxied(lab, "tcp", with_login(lab, options))
    await squid(tunnel.server.host)
    await tunnel.start()
    await tunnel.carry()
    tunnel.client.process.send(signal.SIGUSR1)
    await reconnected(tunnel.client)
    assert not tunnel.client.process.count("refuses|expired")


@cases(plane="tun", remote=[SERVER_NAME, SERVER])
async def proxy_relays_udp(lab, remote):
    tunnel = await prepare_proxied(lab, "udp", "socks-proxy @", remote=remote)
    client = tunnel.client
    client.program = replace(OURS, knows_dco=False)
    await dante(tunnel.server.host)
    await tunnel.start()
    assert client.process.count("cannot send UDP through a 'socks-proxy'") == 1

    capture = traffic.Capture(client.host, tunnel.link.device)
    await tunnel.carry()
    assert (await client.device())["events"]["tx_gso_batches"]
    assert not any(packet.fragment for packet in capture.packets())
    # Once the server has answered, the relay gets its address and not its name.
    header = b"\0\0\0\1" + socket.inet_aton(SERVER) + PORT.to_bytes(2, "big")
    assert {packet.udp_payload[:10] for packet in capture.datagrams(True)} == {header}
    await traffic.Datagrams(client.host, tunnel.server.host, "10.8.0.1").echo(
        bytes(4000)
    )


@cases(plane="tun", long=True)
async def proxy_relay_carries_a_rekey(lab):
    tunnel = await prepare_proxied(lab, "udp", "socks-proxy @; reneg-sec 2")
    await dante(tunnel.server.host)
    await tunnel.start()
    await tunnel.client.await_rekeys(2)
    await tunnel.reach()
    tunnel.assert_never_reconnected()


@cases(plane="tun", long=True)
async def proxy_relays_point_to_point_over_ipv6(lab):
    hosts = lab.host("server"), lab.host("client")
    link = await lab.link(*hosts)
    await hosts[0].add_addresses(PROXY, SERVER)
    proxy = link.address(1, ipv6=True)
    both = "data-ciphers-fallback AES-256-GCM; ifconfig"
    theirs = f"local {SERVER}; tls-server; dh none; {both} 10.8.0.1 10.8.0.2"
    ours = f"remote {SERVER}; socks-proxy {proxy}; tls-client; {both} 10.8.0.2 10.8.0.1"
    tunnel = Tunnel(
        Endpoint(STOCK, hosts[0], "server", theirs),
        Endpoint(OURS, hosts[1], "client1", ours),
        link,
    )
    await dante(hosts[0], proxy)
    tunnel.server.start()
    tunnel.client.start()
    await tunnel.server.process.expect(READY)
    await tunnel.client.ready()
    await tunnel.reach()
    await tunnel.carry()


REFUSALS = {
    "http-none": (tinyproxy, "http-proxy @", "asks for a password; name a file"),
    "http-wrong": (tinyproxy, "http-proxy @ FILE", "refuses the user name or the"),
    "http-nct": (tinyproxy, f"http-proxy @ auto-nct; {INLINE}", "'auto-nct' forbids"),
    "socks-none": (microsocks, "socks-proxy @", "asks for a password; name a file"),
    "socks-wrong": (microsocks, "socks-proxy @ FILE", "refuses the user name or the"),
}


@cases(way=REFUSALS)
async def proxy_refusal_names_its_cause(lab, way):
    start, options, cause = REFUSALS[way]
    options = with_login(lab, f"{options}; connect-retry-max 1", "wrong")
    tunnel = await prepare_proxied(lab, "tcp", options)
    await start(tunnel.server.host, True)
    tunnel.client.start()
    assert await tunnel.client.process.wait() == 1
    assert tunnel.client.process.count(f"failed: the proxy .*{cause}") == 1


def listen_as_proxy(host, address=PROXY):
    listener = host.socket(socket.AF_INET, socket.SOCK_STREAM)
    listener.bind((address, PROXY_PORT))
    listener.listen()
    return listener


async def accept_request(lab, listener):
    loop = asyncio.get_running_loop()
    async with waiting_for("a request to the proxy"):
        sock = lab.resources.enter_context((await loop.sock_accept(listener))[0])
        return sock, await loop.sock_recv(sock, 1 << 16)


@cases()
async def proxy_gets_its_options_and_may_be_silent(lab):
    options = (
        "http-proxy @; server-poll-timeout 2; http-proxy-option VERSION 1.1;"
        'http-proxy-option AGENT "My Agent";'
        "http-proxy-option CUSTOM-HEADER Host a.test;"
        'http-proxy-option CUSTOM-HEADER "X-Whole: line"'
    )
    tunnel = await prepare_proxied(lab, "tcp", options)
    listener = listen_as_proxy(tunnel.server.host)
    tunnel.client.start()
    _, request = await accept_request(lab, listener)
    assert request.decode() == (
        f"CONNECT {SERVER_NAME}:{PORT} HTTP/1.1\r\nHost: a.test\r\n"
        "X-Whole: line\r\nUser-Agent: My Agent\r\n\r\n"
    )
    await tunnel.client.process.expect("failed: the proxy does not answer")
    assert await tunnel.client.process.stop() == 0


async def copy_stream(source, sink):
    loop = asyncio.get_running_loop()
    with contextlib.suppress(ConnectionError):
        while data := await loop.sock_recv(source, 1 << 16):
            await loop.sock_sendall(sink, data)


@cases(kind=["http", "socks"], smoke="*")
async def proxy_reply_shares_a_segment_with_the_peers_bytes(lab, kind):
    """A TLS client that listens speaks first. Its first record is cut in two."""
    loop = asyncio.get_running_loop()
    hosts = lab.host("server"), lab.host("client")
    link = await lab.link(*hosts)
    far = link.address(1)
    both = "data-ciphers-fallback AES-256-GCM; ifconfig"
    theirs = f"proto tcp4-server; tls-client; {both} 10.8.0.1 10.8.0.2"
    ours = f"proto tcp-client; tls-server; dh none; {both} 10.8.0.2 10.8.0.1;"
    ours += f"remote {far}; {kind}-proxy {far} {PROXY_PORT}"
    tunnel = Tunnel(
        Endpoint(STOCK, hosts[0], "client1", theirs),
        Endpoint(OURS, hosts[1], "server", ours),
        link,
    )
    listener = listen_as_proxy(hosts[0], far)
    tunnel.server.start()
    await tunnel.server.process.expect("Listening for incoming TCP")
    tunnel.client.start()

    near, _ = await accept_request(lab, listener)
    reply = b"HTTP/1.0 200 OK\r\n\r\n"
    peer = hosts[0].socket(socket.AF_INET, socket.SOCK_STREAM)
    async with waiting_for("the peer's first record"):
        if kind == "socks":
            near.send(b"\5\0")
            await loop.sock_recv(near, 1 << 16)
            reply = b"\5\0\0\1" + bytes(6)
        await loop.sock_connect(peer, (far, PORT))
        near.send(reply + await loop.sock_recv(peer, 5))
    copies = asyncio.gather(copy_stream(near, peer), copy_stream(peer, near))
    try:
        await tunnel.server.process.expect(READY)
        await tunnel.client.ready()
        await tunnel.reach()
        await tunnel.carry()
    finally:
        copies.cancel()
        with contextlib.suppress(asyncio.CancelledError):
            await copies
    assert not tunnel.client.process.count("failed")


@cases()
async def proxy_of_each_connection_block(lab):
    blocks = (
        f"<connection>;remote {SERVER_NAME};socks-proxy {PROXY} 9 FILE;</connection>;"
        f"<connection>;remote {SERVER_NAME};http-proxy @ auto;{INLINE};</connection>"
    )
    tunnel = await prepare_proxied(lab, "tcp", with_login(lab, blocks), remote=PROXY)
    await tinyproxy(tunnel.server.host, True)
    await tunnel.start()
    tried = [line for line in tunnel.client.process.lines if "connecting to" in line]
    assert tried[0].endswith(f"{PROXY}:{PORT} over TCP"), tried
    assert tried[1].endswith(f"SOCKS proxy at {PROXY}:9"), tried
    assert tried[-1].endswith(f"HTTP proxy at {PROXY}:{PROXY_PORT}"), tried


async def fails_closed(tunnel, start_proxy, outside):
    """Only the addresses in `outside` get a route past the tunnel, whatever happens."""
    client = tunnel.client

    async def assert_host_routes():
        by_uplink = f"via {tunnel.link.address(1)} "
        found = {
            line.split()[0] for line in await routes(client.host) if by_uplink in line
        }
        assert found == {"default", *outside}, found

    before = await routes(client.host)
    proxy = await start_proxy(tunnel.server.host)
    await tunnel.start()
    await assert_tunnelled(tunnel)
    await assert_host_routes()
    sender = Sender(client.host, *INTERNET_HOST.values(), SERVER)
    sender.start()

    line = len(client.process.lines)
    await proxy.stop(signal.SIGKILL)
    line = await client.process.expect("failed: Connection refused", line)
    await sender.send_more()
    await start_proxy(tunnel.server.host)
    await client.process.expect(READY, line)
    await client.ready()
    await assert_tunnelled(tunnel)
    await assert_host_routes()
    await sender.assert_no_leak()
    assert await client.process.stop() == 0
    assert await routes(client.host) == before


FULL_TUNNEL = 'push "redirect-gateway def1 ipv6"'


@cases(smoke="*")
async def proxy_stays_outside_a_full_tunnel(lab):
    tunnel = await prepare_proxied(lab, "tcp", "http-proxy @", FULL_TUNNEL, SERVER)
    await fails_closed(tunnel, tinyproxy, [PROXY])


@cases(plane="tun", tun=["closed", "kept"])
async def proxy_and_relay_stay_outside_a_full_tunnel(lab, tun):
    """The proxy is behind NAT, so that its relay has another address."""
    options = "socks-proxy @" + "; persist-tun" * (tun == "kept")
    tunnel = await prepare_proxied(lab, "udp", options, FULL_TUNNEL)
    await tunnel.server.host.add_addresses(RELAY)
    nat = f"ip daddr {PROXY} tcp dport {PROXY_PORT} dnat to {RELAY}"
    chain = f"chain in {{ type nat hook prerouting priority 0; {nat}; }}"
    await tunnel.server.host.run("nft", f"table ip nat {{ {chain}; }}")
    await fails_closed(tunnel, lambda host: dante(host, RELAY), [PROXY, RELAY])


@cases(kind=["HTTP", "SOCKS"])
async def management_client_names_the_proxy_and_its_password(lab, kind):
    options = f"{management_option(lab, 'client')}; management-query-proxy;"
    tunnel = await prepare_proxied(lab, "tcp", options + "management-query-passwords")
    await (tinyproxy if kind == "HTTP" else microsocks)(tunnel.server.host, True)
    await tunnel.launch()
    session = await open_session(tunnel.client)
    realm = f"{kind} Proxy"

    async def answer(password=None):
        await session.notification(f">PROXY:1,TCP,{SERVER_NAME}")
        for wrong in ("FTP a 1", f"{kind} a", f"{kind} a 65536", f"{kind} 'a b' 1"):
            await session.expect(f"proxy {wrong}", "ERROR: proxy command failed")
        command = f"proxy {kind} {PROXY} {PROXY_PORT}"
        await session.expect(command, "SUCCESS: proxy command succeeded")
        if password:
            await session.notification(f">PASSWORD:Need '{realm}' username/password")
            await session.ask(f"username '{realm}' {USER}")
            await session.ask(f"password '{realm}' {password}")

    await answer("wrong")
    await session.notification(f">PASSWORD:Verification Failed: '{realm}'")
    await answer(PASSWORD)
    await tunnel.client.ready()
    await tunnel.reach()
    await session.expect(
        "proxy NONE", "ERROR: no proxy is currently needed at this time"
    )

    # The password is remembered over a reload, until it is to be forgotten.
    await session.ask("signal SIGHUP")
    await answer()
    await reconnected(tunnel.client)
    await session.ask("forget-passwords")
    await session.ask("signal SIGUSR1")
    await answer(PASSWORD)
    await reconnected(tunnel.client, 2)
    assert await tunnel.client.process.stop() == 0


@cases(program=[OURS, STOCK])
async def management_client_chooses_the_remote(lab, program):
    """Stock OpenVPN runs this too, to show that the words are its own."""
    options = f"{management_option(lab, 'client')}; management-query-remote;"
    options += "management-query-proxy; remote b.test 2 tcp4; remote c.test 3 udp4"
    tunnel = await prepare_proxied(lab, "udp", options, remote="a.test")
    tunnel.client.program = program
    await tunnel.launch()
    session = await open_session(tunnel.client)
    entries = [f"a.test,{PORT},udp", "b.test,2,tcp4-client", "c.test,3,udp4"]
    listed = [f"{index},{entry},enabled" for index, entry in enumerate(entries)]
    succeeded = "SUCCESS: remote command succeeded"

    await session.notification(f">REMOTE:{entries[0]}")
    assert await session.ask("remote-entry-count") == ["3", "END"]
    for words, lines in {
        "all": listed,
        "1": listed[1:2],
        "1 9": listed[1:],
        "7": [],
    }.items():
        assert await session.ask(f"remote-entry-get {words}") == [*lines, "END"]
    for wrong in ("remote X", "remote MOD a.test"):
        await session.expect(wrong, "ERROR: remote command failed")
    for words, index in (("SKIP", 1), ("SKIP 2", 0), ("SKIP 2", 2)):
        await session.expect(f"remote {words}", succeeded)
        await session.notification(f">REMOTE:{entries[index]}")

    await session.expect(f"remote MOD {SERVER} {PORT}", succeeded)
    # Stock OpenVPN does not ask for a proxy when it has asked for the remote.
    if program.ours:
        await session.notification(f">PROXY:3,UDP,{SERVER}")
        assert "cannot carry UDP" in (await session.ask("proxy HTTP a 1"))[0]
        await session.expect("proxy NONE", "SUCCESS: proxy command succeeded")
    await tunnel.client.ready()
    await tunnel.reach()
    if not program.ours:
        return

    await session.ask("signal SIGUSR1")
    await session.notification(f">REMOTE:{entries[2]}")
    await microsocks(tunnel.server.host)
    await session.expect(f"remote MOD {SERVER} {PORT}", succeeded)
    await session.ask(f"proxy SOCKS {PROXY} {PROXY_PORT}")
    cause = "module cannot send UDP" if SETUP.dco else "proxy refuses to relay UDP"
    await tunnel.client.process.expect(f"failed: the {cause}")
    await session.notification(f">REMOTE:{entries[0]}")
    await session.expect("remote ACCEPT", succeeded)
    await session.notification(">PROXY:1,UDP,a.test")
    assert await tunnel.client.process.stop() == 0
