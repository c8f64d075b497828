# SPDX-License-Identifier: GPL-2.0
"""Comparing and waiting, on machines of any speed."""

import os
import time
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

T = TypeVar("T")

SLOW = os.environ.get("KSFT_MACHINE_SLOW") == "yes" or os.path.exists("/proc/lockdep")

# Seconds to wait for what must happen. Only a failing test takes this long.
WAIT_TIMEOUT = 60 if SLOW else 15


def scaled(normal: T, slow: T) -> T:
    return slow if SLOW else normal


def eq(got: object, want: object) -> None:
    assert got == want, f"got {got!r:.1000}, want {want!r:.1000}"


def has(got: Mapping[str, Any], **want: object) -> None:
    """Compare the named entries only. None stands for an absent one."""
    eq({name: got.get(name) for name in want}, want)


def wait_eq(probe: Callable[[], object], want: object) -> None:
    deadline = time.monotonic() + WAIT_TIMEOUT
    while (got := probe()) != want and time.monotonic() < deadline:
        time.sleep(0.01)
    eq(got, want)


def wait_for(condition: Callable[[], object]) -> None:
    wait_eq(lambda: bool(condition()), True)
