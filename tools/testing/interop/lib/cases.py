# SPDX-License-Identifier: MIT
"""The list of tests."""

import functools
import itertools
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass
from fnmatch import fnmatch
from typing import Any

from ovpntest.netns import Lab

Scenario = Callable[..., Awaitable[None]]


@dataclass
class Case:
    name: str
    run: Callable[[Lab], Awaitable[None]]
    long: bool
    alone: bool
    plane: str | None
    smoke: bool
    topic: str


CASES: list[Case] = []


def cases(
    *,
    long: bool = False,
    alone: bool = False,
    plane: str | None = None,
    smoke: str = "",
    **axes: Iterable[Any],
) -> Callable[[Scenario], Scenario]:
    """Add a test for each combination of the axes' values.

    A `long` test runs only with --long. An `alone` test runs by itself, at the end.
    Naming a `plane`, "dco" or "tun", keeps it off the other. The smoke subset has
    the tests whose names match the pattern `smoke`, and all with plane="dco".
    """

    def register(scenario: Scenario) -> Scenario:
        for values in itertools.product(*axes.values()):
            name = "/".join([scenario.__name__, *map(str, values)])
            run = functools.partial(scenario, **dict(zip(axes, values)))
            in_smoke = plane == "dco" or fnmatch(name, smoke)
            topic = scenario.__module__.removeprefix("tests.")
            CASES.append(Case(name, run, long, alone, plane, in_smoke, topic))
        return scenario

    return register
