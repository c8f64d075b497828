# SPDX-License-Identifier: MIT
"""Runs ovpnctl beside a daemon, as its administrator would."""

import json

from ovpntest.env import BUILD
from ovpntest.netns import Host
from ovpntest.process import Process

from lib.programs import Json

OVPNCTL = str(BUILD / "ovpnctl")


async def ctl(host: Host, *words: str) -> list[str]:
    return await host.run(OVPNCTL, *words)


async def ctl_json(host: Host, *words: str) -> Json:
    return json.loads((await ctl(host, "--json", *words))[-1])


async def ctl_fails(host: Host, reason: str, *command: str) -> None:
    """`command` includes the program, so that another can run it."""
    process = host.spawn(*command)
    assert await process.wait() in (1, 2), process.lines
    assert reason in process.lines[0], process.lines


async def start_monitor(host: Host, *words: str) -> Process:
    monitor = host.spawn(OVPNCTL, "monitor", *words, name="ovpnctl monitor")
    await monitor.expect("^Watching")
    return monitor
