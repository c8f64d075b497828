# SPDX-License-Identifier: MIT
"""Figures and targets, as reStructuredText."""

import dataclasses
import itertools
import textwrap
from collections.abc import Iterator

from network import AS_IT_IS
from plan import PARTS
from rows import ROWS
from workloads import CASES


@dataclasses.dataclass
class Figure:
    part: str
    kernel: str
    row: str
    case: str
    profile: str
    value: float
    # The server's kernel, its CPUs, and its best driver for AES-GCM
    release: str
    cpu: str
    gcm: str
    # "KVM" or "emulated" for a VM
    machine: str
    # Every measurement, of which the value is the best
    rounds: list[float] = dataclasses.field(default_factory=list)

    @property
    def unit(self) -> str:
        unit = CASES[self.case].unit
        return unit.counted if self.part == "counted" else unit.timed

    @property
    def column(self) -> str:
        link = "" if self.profile == AS_IT_IS else f", {self.profile}"
        return CASES[self.case].title + link

    @property
    def heading(self) -> str:
        machine = f" ({self.machine})" if self.part in ("vms", "crowd-dco") else ""
        return f"{PARTS[self.part].title}{machine}, Linux {self.release}"

    def __str__(self) -> str:
        return f"{self.value:,.{1 if self.value < 20 else 0}f}"

    def with_spread(self) -> str:
        if len(self.rounds) < 2:
            return str(self)
        return f"{self} ({(max(self.rounds) - min(self.rounds)) / self.value:.0%})"


@dataclasses.dataclass
class Target:
    """A bound on our figure as a multiple of another, or else on the figure."""

    part: str
    # Each is "row case profile".
    ours: str
    theirs: str | None
    bound: float


def versus(row: str, column: str, bound: float, part: str = "counted") -> Target:
    ours = "tun" if PARTS[part].on_this_machine else "ovpn"
    return Target(part, f"{ours} {column}", f"{row} {column}", bound)


EVENTS = ["connect", "status", "reload", "revoke", "iroutes", "leave", "exit"]
TARGETS = [
    versus("mainline", "tcp veth", 2, part="native"),
    versus("mainline", "tcp wire", 1.7, part="native"),
    versus("mainline", "over-tcp veth", 1.7, part="native"),
    versus("mainline", "chacha veth", 1.6, part="native"),
    versus("mainline", "forwarded veth", 1.7, part="native"),
    versus("mainline", "active veth", 1, part="native"),
    versus("mainline", f"loaded {AS_IT_IS}", 1, part="vms"),
    versus("mainline", "tcp veth", 1.6),
    versus("mainline", "tcp wire", 1.35),
    versus("mainline", "chacha veth", 1.4),
    versus("mainline", "over-tcp veth", 1.5),
    versus("mainline", "small veth", 1),
    versus("mainline", "ping veth", 1),
    versus("ovpn-dco", "tcp veth", 3.4),
    versus("openvpn", "tcp veth", 5.6),
    Target("counted", "ovpn peers veth", "ovpn tcp veth", 0.95),
    versus("wireguard", "loaded veth", 1),
    Target("vms", f"ovpn memory {AS_IT_IS}", None, 12),
    versus("openvpn", "tcp veth", 3, part="tun"),
    versus("openvpn", "ping veth", 1, part="tun"),
    Target("capacity", f"tun last-cpu {AS_IT_IS}", None, 125),
    Target("capacity", f"tun all-idle {AS_IT_IS}", None, 105),
    *(Target("capacity", f"tun turn-{event} {AS_IT_IS}", None, 50) for event in EVENTS),
    Target("capacity", f"tun revoke-cpu {AS_IT_IS}", None, 2000),
    Target("capacity", f"tun hook-full {AS_IT_IS}", f"tun hook-empty {AS_IT_IS}", 1.25),
    versus("openvpn", f"handshakes {AS_IT_IS}", 1.5, part="crowd"),
    versus("openvpn", f"idle {AS_IT_IS}", 0.5, part="crowd"),
    Target("crowd", f"tun growth {AS_IT_IS}", None, 125),
    # Each of the 448 chunks in malloc's cache can pin two pages.
    Target("crowd", f"tun memory-left {AS_IT_IS}", None, 448 * 8),
    Target("crowd", f"tun files-left {AS_IT_IS}", None, 0),
    Target("storm", f"tun loop-share {AS_IT_IS}", None, 20),
    Target("storm", f"tun storm-cpu {AS_IT_IS}", None, 125),
    versus("openvpn", f"storm-idle {AS_IT_IS}", 0.5, part="storm"),
]


def verdicts(figures: list[Figure]) -> Iterator[tuple[list[str], bool]]:
    """A line of the table for each target that one kernel has the figures of."""
    found = {(f.part, f.kernel, f"{f.row} {f.case} {f.profile}"): f for f in figures}
    kernels = dict.fromkeys(figure.kernel for figure in figures)
    for target, kernel in itertools.product(TARGETS, kernels):
        ours = found.get((target.part, kernel, target.ours))
        theirs = found.get((target.part, kernel, target.theirs or target.ours))
        if not ours or not theirs:
            continue
        if target.theirs:
            value, unit = ours.value / theirs.value, "times"
            own = "one peer" if ours.case == "peers" else "an empty server"
            against = own if ours.row == theirs.row else ROWS[theirs.row].title
        else:
            value, unit, against = ours.value, ours.unit, ""
        shown = f"{value:.2f}" if target.theirs else str(ours)
        floor = CASES[ours.case].unit.more_is_better
        met = value >= target.bound if floor else value <= target.bound
        line = [
            f"{target.part}: {ours.column}",
            against,
            f"{shown} {unit}",
            f"at {'least' if floor else 'most'} {target.bound:,g}",
            "met" if met else "MISSED",
        ]
        yield line, met


def table(lines: list[list[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*lines)]
    rule = ["=" * width for width in widths]
    return "".join(
        " ".join(map(str.ljust, line, widths)).rstrip() + "\n"
        for line in [rule, lines[0], rule, *lines[1:], rule]
    )


def grouped(figures: list[Figure]) -> dict[str, list[Figure]]:
    groups: dict[str, list[Figure]] = {}
    for figure in figures:
        groups.setdefault(figure.heading, []).append(figure)
    return groups


def figure_table(figures: list[Figure]) -> str:
    cells = {(ROWS[f.row].title, f.column): f.with_spread() for f in figures}
    rows = list(dict.fromkeys(row for row, _ in cells))
    cases = list(CASES)
    ordered = sorted(figures, key=lambda figure: cases.index(figure.case))
    units = {figure.column: figure.unit for figure in ordered}
    lines = [["Tunnel", *units]]
    lines += [[row, *(cells.get((row, c), "") for c in units)] for row in rows]
    if len(units) > len(rows):
        lines = [list(line) for line in zip(*lines)]
        lines[0][0] = "Case"

    notes = [
        f"{', '.join(dict.fromkeys(CASES[f.case].title for f in same))}: {unit}."
        for unit in dict.fromkeys(units.values())
        if (same := [figure for figure in ordered if figure.unit == unit])
    ]
    first = figures[0]
    if len(first.rounds) > 1:
        notes.append(
            f"The best of {len(first.rounds)} rounds, and how far off the worst was."
        )
    notes.append(f"CPUs: {first.cpu}.")
    if first.gcm and not PARTS[first.part].on_this_machine:
        notes.append(f"AES-GCM driver: ``{first.gcm}``.")
    return f"{table(lines)}\n{textwrap.fill(' '.join(notes), 80)}\n"


def section(title: str, body: str) -> str:
    return f"{title}\n{'-' * len(title)}\n\n{body}"


def as_rst(figures: list[Figure]) -> str:
    sections = [
        section(heading, figure_table(group))
        for heading, group in grouped(figures).items()
    ]
    if lines := [line for line, _ in verdicts(figures)]:
        heads = ["Case", "Against", "Measured", "Target", "Result"]
        sections.append(section("Targets", table([heads, *lines])))
    return "\n".join(sections)
