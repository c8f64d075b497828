# SPDX-License-Identifier: GPL-2.0
"""Taking a CPU away and giving it back, as a suspend or a resized VM does.

A test that does so begins with Lab.allow_hotplug().
"""

import contextlib
import os
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from .check import scaled

LAST = max(os.sched_getaffinity(0))
SWITCH = Path(f"/sys/devices/system/cpu/cpu{LAST}/online")
REMOVABLE = len(os.sched_getaffinity(0)) > 1 and SWITCH.exists()


@contextlib.contextmanager
def last_offline() -> Iterator[None]:
    SWITCH.write_text("0")
    try:
        yield
    finally:
        SWITCH.write_text("1")


@contextlib.contextmanager
def only_on_last() -> Iterator[None]:
    before = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {LAST})
    try:
        yield
    finally:
        os.sched_setaffinity(0, before)


class Flapping:
    """The last CPU comes and goes, for as long as this context lasts."""

    def __init__(self) -> None:
        self.count = 0
        self.done = threading.Event()
        self.pool = ThreadPoolExecutor(1)

    def flap(self) -> None:
        pause = scaled(0.05, 0.25)
        while not self.done.wait(pause):
            with last_offline():
                self.done.wait(pause)
            self.count += 1

    def __enter__(self) -> "Flapping":
        self.running = self.pool.submit(self.flap)
        return self

    def __exit__(self, *_: object) -> None:
        self.done.set()
        self.pool.shutdown()
        self.running.result()
