# SPDX-License-Identifier: MIT
"""Properties of ovpntest's Process and Host that the other tests rely on."""

import os
import socket

from lib.cases import cases


@cases()
async def output_is_seen_without_a_turn_of_the_loop(lab):
    """A datagram's echo can be back before the loop has read any pipe."""
    child = lab.host("alone").spawn("printf", r"first\nsecond\n")
    os.waitid(os.P_PID, child.pid, os.WEXITED | os.WNOWAIT)
    assert child.count("first") == 1
    assert child.lines == ["first", "second"]
    assert await child.expect("second") == 1
    assert await child.wait() == 0


@cases()
async def an_address_can_be_bound_at_once(lab):
    """On a link that is down, an address without nodad would stay tentative."""
    host = lab.host("alone")
    await host.ip("link add idle type veth peer name other")
    host.sysctl("ipv6/conf/idle/accept_dad", 1)
    await host.add_addresses("fd00::1/64", device="idle")
    assert not host.has_tentative_address("idle")
    host.socket(socket.AF_INET6, socket.SOCK_DGRAM).bind(("fd00::1", 0))
