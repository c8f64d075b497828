# SPDX-License-Identifier: GPL-2.0
"""Finding tests, running them and reporting in KTAP."""

import dataclasses
import itertools
import os
import re
import signal
import time
import traceback
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager
from types import ModuleType
from typing import Any

from .check import WAIT_TIMEOUT

KSFT_SKIP = 4
KERNEL_REPORT = re.compile(r"WARNING:|BUG:|UBSAN:|Oops|unregister_netdevice: waiting")

Function = Callable[..., None]


@dataclasses.dataclass
class Test:
    name: str
    function: Function
    args: dict[str, Any]
    long: bool


def cases(**axes: Iterable[Any]) -> Callable[[Function], Function]:
    """Run a test for each combination of these arguments. Stack it for more."""

    def decorate(function: Function) -> Function:
        rows = [dict(zip(axes, row)) for row in itertools.product(*axes.values())]
        vars(function)["cases"] = rows + vars(function).get("cases", [])
        return function

    return decorate


def long(function: Function) -> Function:
    """Leave a test out of the default set."""
    vars(function)["long"] = True
    return function


def only_if(applies: bool) -> Callable[[Function], Function]:
    """Leave out a test that makes no sense for the way this kernel is built."""

    def decorate(function: Function) -> Function:
        vars(function)["applies"] = applies
        return function

    return decorate


def collect(topic: ModuleType) -> Iterator[Test]:
    prefix = topic.__name__.rpartition(".")[2]
    for name, function in vars(topic).items():
        if not name.startswith("test_") or not getattr(function, "applies", True):
            continue
        for args in getattr(function, "cases", [{}]):
            words = [prefix, name.removeprefix("test_")]
            words += [
                value if isinstance(value, str) else f"{axis}_{value}".lower()
                for axis, value in args.items()
            ]
            yield Test(".".join(words), function, args, hasattr(function, "long"))


def sample(tests: list[Test]) -> list[Test]:
    """One case of each test, in turn, so that every value of an axis gets some."""
    by_function = itertools.groupby(tests, lambda test: test.function)
    groups = [list(group) for _, group in by_function]
    return [group[number % len(group)] for number, group in enumerate(groups)]


class KernelLog:
    """What the kernel logs from now on."""

    def __init__(self) -> None:
        self.fd = os.open("/dev/kmsg", os.O_RDONLY | os.O_NONBLOCK)
        os.lseek(self.fd, 0, os.SEEK_END)

    def close(self) -> None:
        os.close(self.fd)

    def read(self) -> list[str]:
        lines: list[str] = []
        while True:
            try:
                record = os.read(self.fd, 8192).decode(errors="replace")
            except BlockingIOError:
                return lines
            except BrokenPipeError:
                record = ";(the log overflowed)"
            lines.append(record.partition(";")[2].partition("\n")[0])


def _time_is_up(*_: object) -> None:
    raise TimeoutError("the test ran out of time")


def _faults(test: Test, fixture: Callable[[], AbstractContextManager[Any]]) -> str:
    signal.alarm(WAIT_TIMEOUT * (60 if test.long else 8))
    try:
        with fixture() as lab:
            test.function(lab, **test.args)
    except Exception:
        return traceback.format_exc()
    finally:
        signal.alarm(0)
    return ""


def skip_all(reason: str) -> int:
    print(f"KTAP version 1\n1..0 # SKIP {reason}")
    return KSFT_SKIP


def run(tests: list[Test], fixture: Callable[[], AbstractContextManager[Any]]) -> int:
    signal.signal(signal.SIGALRM, _time_is_up)
    log = KernelLog()
    failed = 0
    print(f"KTAP version 1\n1..{len(tests)}", flush=True)
    for number, test in enumerate(tests, 1):
        start = time.monotonic()
        faults = _faults(test, fixture).splitlines()
        faults += filter(KERNEL_REPORT.search, log.read())
        failed += bool(faults)
        for line in faults:
            print("#", line)
        print(
            f"{'not ok' if faults else 'ok'} {number} {test.name}",
            f"# time={time.monotonic() - start:.2f}s",
            flush=True,
        )
    passed = len(tests) - failed
    print(f"# Totals: pass:{passed} fail:{failed} xfail:0 xpass:0 skip:0 error:0")
    return int(failed > 0)
