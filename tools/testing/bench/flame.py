# SPDX-License-Identifier: MIT
"""Turns a guest's samples into a flame graph and a list of functions."""

import bisect
import collections
import subprocess
import zlib
from collections.abc import Iterator
from pathlib import Path

from network import require
from svg import LINE, Picture

WIDTH = 1600
LETTER = 7.3
KERNEL_SPACE = 1 << 63

# How often each call chain was seen, outermost frame first
Stacks = collections.Counter[tuple[str, ...]]

# Samples User-Mode Linux from outside. It has no frame pointers, so no call chains.
HOST_PERF = ["perf", "record", "--quiet", "--event=cpu-clock", "--count=100000"]
HOST_PERF += ["--clockid=realtime", "--no-buildid", "--no-bpf-event"]


class Symbols:
    """The guest kernel's functions. Its modules' are only in its kallsyms."""

    def __init__(self, out: Path) -> None:
        self.sorted = sorted(
            (int(address, 16), " ".join(name))
            for address, kind, *name in map(str.split, (out / "kallsyms").open())
            if kind in "tTwW"
        )

    def name(self, address: int) -> str:
        return self.sorted[bisect.bisect(self.sorted, (address, "~")) - 1][1]

    def cover(self, address: int) -> bool:
        return self.sorted[0][0] <= address < self.sorted[-1][0] + (1 << 16)


def perf_script(out: Path, fields: str) -> str:
    command = ["perf", "script", "--force", "--input", str(out / "perf.data")]
    command += ["--fields", fields, "--time", (out / "window").read_text()]
    command += ["--kallsyms", "/dev/null", "--no-inline"]
    return subprocess.check_output(command, text=True)


def read_host_samples(out: Path) -> Stacks:
    symbols = Symbols(out)
    stacks = Stacks(
        (symbols.name(address) if symbols.cover(address) else "[host]",)
        for address in (int(word, 16) for word in perf_script(out, "ip").split())
    )
    require(stacks, "perf took no samples")
    return stacks


def read_stacks(out: Path) -> Stacks:
    symbols = Symbols(out)

    def names(frames: list[str]) -> Iterator[str]:
        for frame in frames:
            address, _, symbol = frame.strip().partition(" ")
            if int(address, 16) < KERNEL_SPACE:
                # Without frame pointers, its callers are noise.
                yield "[user space]" if symbol == "[unknown]" else symbol
                return
            yield symbols.name(int(address, 16))

    script = perf_script(out, "comm,ip,sym")
    stacks = Stacks()
    for sample in filter(str.strip, script.split("\n\n")):
        program, *frames = sample.strip().splitlines()
        stacks[(*names(frames), program.strip().split("/")[0])[::-1]] += 1
    require(stacks, "perf took no samples")
    return stacks


def flame_graph(stacks: Stacks, title: str) -> str:
    picture, total = Picture(), stacks.total()
    height = (max(map(len, stacks)) + 2) * LINE
    picture.text(4, 0, f"{title}; {total:,} samples", "bold")

    def draw(chains: list[tuple[str, ...]], depth: int, x: float) -> None:
        callees = collections.defaultdict(list)
        for chain in chains:
            if len(chain) > depth:
                callees[chain[depth]].append(chain)
        y = height - (depth + 1) * LINE
        for function, above in sorted(callees.items()):
            share = sum(stacks[chain] for chain in above) / total
            hue = 200 if "[ovpn" in function else 10
            colour = f"hsl({hue + zlib.crc32(function.encode()) % 40},80%,68%)"
            picture.box(x, y, share * WIDTH, colour, f"{function}: {share:.1%}")
            if (letters := int(share * WIDTH / LETTER)) > 2:
                picture.text(x + 1, y, function[:letters])
            draw(above, depth + 1, x)
            x += share * WIDTH

    draw(list(stacks), 0, 0)
    return picture.render(WIDTH, height)


def hot_functions(stacks: Stacks) -> list[str]:
    own: collections.Counter[str] = collections.Counter()
    within: collections.Counter[str] = collections.Counter()
    for chain, count in stacks.items():
        own[chain[-1]] += count
        within.update(dict.fromkeys(chain, count))
    total = stacks.total()
    return ["  self  total function"] + [
        f"{count / total:6.1%} {within[function] / total:6.1%} {function}"
        for function, count in own.most_common()
    ]
