# SPDX-License-Identifier: MIT
"""A plugin whose answers come from a shell script: see script_plugin.c."""

import functools
import shutil
from dataclasses import dataclass
from pathlib import Path

from ovpntest.command import output
from ovpntest.wait import until

from lib.programs import SCRATCH
from lib.server_fixture import ServerFixture

# In the order of their numbers. The number 11 is not in use.
NAMES = """up down route-up ipchange tls-verify auth connect disconnect learn
    connect2 tls-final - route-pre-down defer defer2 crresponse"""
EVENTS = NAMES.split()


@functools.cache
def build(version: int) -> Path:
    library = Path(SCRATCH.name, f"v{version}.so")
    flags = "-shared", "-fPIC", "-D_GNU_SOURCE", f"-DVERSION={version}"
    output("cc", *flags, "-o", library, Path(__file__).with_suffix(".c"), "-lcrypto")
    return library


@dataclass
class Event:
    name: str
    context: str
    args: list[str]
    env: dict[str, str]


class ScriptPlugin:
    def __init__(self, fixture: ServerFixture, name: str = "test", version: int = 3):
        self.fixture = fixture
        self.name = name
        self.library = fixture.folder / f"{name}.so"
        shutil.copy(build(version), self.library)
        fixture.lab.resources.callback(self._stop_recording)

    def _stop_recording(self) -> None:
        """A plugin outlives a killed daemon, and may write as the lab is removed."""
        folder = self.fixture.folder
        if folder.exists():
            folder.rename(folder.with_name(f"{folder.name}-ended"))

    def option(self, events: str = "", **answers: str) -> str:
        """Ask for `events` and for those in `answers`, which has shell code for each.

        That code has the plugin's arguments from $3 on, and its process as $PPID.
        """
        answers = {name.replace("_", "-"): code for name, code in answers.items()}
        names = {*events.split(), *answers}
        mask = sum(1 << EVENTS.index(name) for name in names if name in EVENTS)
        branches = "".join(
            f"{EVENTS.index(name) if name in EVENTS else name}) {code}\n;;\n"
            for name, code in answers.items()
        )
        self.fixture.script(self.name, f"case $1 in\n{branches}esac")
        return f'plugin {self.library} "@/{self.name} {mask}"'

    def events(self, name: str = "") -> list[Event]:
        found = []
        for call in self.fixture.calls(self.name):
            event, context, *args = call.args
            event = EVENTS[int(event)] if event.isdigit() else event
            found.append(Event(event, context, args, call.env))
        return [event for event in found if name in ("", event.name)]

    async def await_events(self, name: str, count: int = 1) -> list[Event]:
        async def enough() -> list[Event]:
            events = self.events(name)
            return events if len(events) >= count else []

        return await until(f"{count} events '{name}' in {self.name}", enough)
