# SPDX-License-Identifier: GPL-2.0
"""Making allocations fail, on kernels that can do that."""

import contextlib
import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path

SLAB = Path("/sys/kernel/debug/failslab")
PAGES = Path("/sys/kernel/debug/fail_page_alloc")
POSSIBLE = SLAB.exists() and PAGES.exists()
# The kernel counts failures down from here.
BUDGET = 1 << 30


@contextlib.contextmanager
def settings(folder: Path, values: dict[str, object]) -> Iterator[None]:
    with contextlib.ExitStack() as stack:
        for name, value in values.items():
            path = folder / name
            stack.callback(path.write_text, path.read_text())
            path.write_text(str(value))
        yield


@contextlib.contextmanager
def counted(folder: Path) -> Iterator[None]:
    """Count failures, log none, and include allocations that may sleep."""
    with settings(folder, {"verbose": 0, "ignore-gfp-wait": "N", "times": BUDGET}):
        yield


def failures(folder: Path = SLAB) -> int:
    return BUDGET - int((folder / "times").read_text())


@contextlib.contextmanager
def within_module(folder: Path) -> Iterator[None]:
    """Fail only allocations that have the module on their stack."""
    ours = re.search(r"(?m)^ovpn (\d+) .* (0x\w+)", Path("/proc/modules").read_text())
    assert ours
    start = int(ours[2], 16)
    span = {"require-start": hex(start), "require-end": hex(start + int(ours[1]))}
    with settings(folder, {**span}):
        yield


def span_of(function: str, prefix: str) -> dict[str, object]:
    symbols = Path("/proc/kallsyms").read_text()
    found = re.search(rf"(?m)^(\w+) T {function}\n(\w+) ", symbols)
    assert found, f"the kernel has no {function}()"
    return {f"{prefix}-start": f"0x{found[1]}", f"{prefix}-end": f"0x{found[2]}"}


def inside(folder: Path, function: str) -> contextlib.AbstractContextManager[None]:
    """Fail only allocations that have this kernel function on their stack."""
    return settings(folder, span_of(function, "require"))


def outside(folder: Path, function: str) -> contextlib.AbstractContextManager[None]:
    """Fail only allocations that do not have this kernel function on their stack."""
    return settings(folder, span_of(function, "reject"))


@contextlib.contextmanager
def at_random() -> Iterator[None]:
    """Fail some of the module's allocations: more of the pages, as they are rarer."""
    with contextlib.ExitStack() as stack:
        stack.enter_context(settings(PAGES, {"min-order": 0}))
        for folder, percent in (SLAB, 5), (PAGES, 30):
            stack.enter_context(counted(folder))
            stack.enter_context(within_module(folder))
            # TCP does not try a FIN again, so that socket would pin its namespace.
            stack.enter_context(outside(folder, "tcp_send_fin"))
            stack.enter_context(settings(folder, {"probability": percent}))
        yield


@contextlib.contextmanager
def paused() -> Iterator[None]:
    with settings(SLAB, {"probability": 0}), settings(PAGES, {"probability": 0}):
        yield


@contextlib.contextmanager
def at_nth(nth: int) -> Iterator[Callable[[], bool]]:
    """Fail this thread's nth allocation. Yields a probe of whether that happened."""
    fd = os.open("/proc/thread-self/fail-nth", os.O_RDWR)
    try:
        os.write(fd, b"%d" % nth)
        yield lambda: int(os.pread(fd, 32, 0)) == 0
    finally:
        os.write(fd, b"0")
        os.close(fd)
