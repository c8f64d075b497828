# SPDX-License-Identifier: MIT
"""TLS mode without 'server': two ends with fixed addresses, and no push."""

import signal

from lib import traffic
from lib.cases import cases
from lib.point_to_point import point_to_point
from lib.programs import OURS, READY, STOCK, STOCK_2_7
from lib.tunnel import (
    BOTH_ROLES,
    ITSELF,
    PORT,
    Endpoint,
    Pair,
    both_roles,
    reconnected,
)

SHAPES = ["udp", "udp-mutual", "udp-reversed", "tcp", "tcp-reversed"]


@cases(pair=[*BOTH_ROLES, ITSELF], shape=SHAPES, smoke="*2.6-to-openvpnd/udp")
async def p2p_carries(lab, pair, shape):
    await (await point_to_point(lab, pair, shape)).carry()


@cases(pair=both_roles(STOCK_2_7), shape=["udp", "tcp"])
async def p2p_rekeys_with_2_7(lab, pair, shape):
    tunnel = await point_to_point(lab, pair, shape, "tls-crypt tc.key; reneg-sec 2")
    await tunnel.ours.await_rekeys(1)
    await tunnel.carry()


@cases(pair=BOTH_ROLES, shape=["udp-mutual", "tcp"])
async def p2p_peer_that_restarts_gets_back_in(lab, pair, shape):
    tunnel = await point_to_point(lab, pair, shape, "tls-auth ta.key")
    await tunnel.theirs.process.stop(signal.SIGKILL)
    tunnel.theirs.start()
    await reconnected(tunnel.ours)
    await tunnel.theirs.process.expect(READY)
    await tunnel.reach()


@cases(shape=["udp", "tcp"])
async def p2p_stranger_displaces_nobody(lab, shape):
    tunnel = await point_to_point(lab, Pair(OURS, OURS), shape, "user nobody")
    host = lab.host("untrusted")
    link = await lab.link(tunnel.server.host, host)
    proto = "tcp-client" if shape == "tcp" else "udp"
    options = f"tls-client; remote {link.address(1)} {PORT} {proto}"
    async with traffic.lossless_ping(tunnel.client.host, "10.8.0.1"):
        Endpoint(OURS, host, "other-client", options).start()
        await tunnel.server.process.expect("failed: .*certificate")
    assert tunnel.server.process.count(READY) == 1


@cases()
async def p2p_ping_exit_without_a_peer(lab):
    host = lab.host("server")
    end = Endpoint(OURS, host, "server", "tls-server; dh none; ping-exit 1")
    end.start()
    assert await end.process.wait() == 0
    assert end.process.count("as 'ping-exit' says")


@cases(pair=[Pair(OURS, client) for client in (STOCK, STOCK_2_7, OURS)])
async def p2p_pushes_to_a_peer_that_pulls(lab, pair):
    tunnel = await point_to_point(lab, pair, "pull")
    await tunnel.carry()
    assert traffic.source_address(tunnel.client.host, "10.9.0.1") == "10.8.0.2"


@cases(shape=["udp", "tcp"])
async def p2p_reloads_on_a_low_port_as_nobody(lab, shape):
    both = "user nobody; explicit-exit-notify"
    tunnel = await point_to_point(lab, ITSELF, shape, both, port=443)
    tunnel.server.process.send(signal.SIGHUP)
    await reconnected(tunnel.server)
    await reconnected(tunnel.client)
    await tunnel.reach()
