# SPDX-License-Identifier: MIT
"""The list of tests."""

import functools
import itertools
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass
from typing import Any

from lab import Lab

Scenario = Callable[..., Awaitable[None]]


@dataclass
class Case:
    name: str
    run: Callable[[Lab], Awaitable[None]]
    long: bool
    alone: bool


CASES: list[Case] = []


def cases(
    *, long: bool = False, alone: bool = False, **axes: Iterable[Any]
) -> Callable[[Scenario], Scenario]:
    """Add a test for each combination of the axes' values.

    A `long` one runs only with --long; one that is `alone` runs after the rest.
    """

    def register(scenario: Scenario) -> Scenario:
        for values in itertools.product(*axes.values()):
            name = "/".join([scenario.__name__, *map(str, values)])
            run = functools.partial(scenario, **dict(zip(axes, values)))
            CASES.append(Case(name, run, long, alone))
        return scenario

    return register
