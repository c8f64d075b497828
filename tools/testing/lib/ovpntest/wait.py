# SPDX-License-Identifier: MIT
"""Waiting for a condition under asyncio, with a time limit."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Awaitable, Callable
from typing import TypeVar

from .env import SLOWDOWN

# Only a failing test waits this long, so it can be generous.
TIMEOUT = 60 * SLOWDOWN
POLL_INTERVAL = 0.25 * SLOWDOWN

T = TypeVar("T")


@contextlib.asynccontextmanager
async def waiting_for(what: str, seconds: float = TIMEOUT) -> AsyncIterator[None]:
    try:
        async with asyncio.timeout(seconds):
            yield
    except TimeoutError:
        raise AssertionError(f"waited {seconds} s for {what}") from None


async def until(
    what: str, probe: Callable[[], Awaitable[T | None]], seconds: float = TIMEOUT
) -> T:
    """Poll until the probe returns something true."""
    async with waiting_for(what, seconds):
        while not (result := await probe()):
            await asyncio.sleep(POLL_INTERVAL)
    return result
