# SPDX-License-Identifier: MIT
"""Which figures a run takes."""

import argparse
import dataclasses

from network import AS_IT_IS, PROFILES
from rows import ROWS
from workloads import (
    CAPACITY_CASES,
    CASES,
    COMMON_CAPACITY_CASES,
    CROWD_CASES,
    STORM_CASES,
    TRAFFIC_CASES,
)

# A case and a link profile
Column = tuple[str, str]


@dataclasses.dataclass
class Part:
    title: str
    seconds: float
    profiles: list[str]
    # For each kernel, the rows of a default run and their columns
    default: dict[str, dict[str, str]]
    on_this_machine: bool = False
    # If not 0, the part connects this many clients and measures no traffic.
    clients: int = 0
    crowd_cases: tuple[str, ...] = tuple(CROWD_CASES)
    # How often each row is measured, in turn with the others
    rounds: int = 1


BASIC = "tcp tcp/wire ping"
EVERY = f"{BASIC} flows small loaded over-tcp aes128 chacha"
NATIVE = "tcp tcp/wire forwarded over-tcp chacha active"
# The kernel of parts that boot none
RUNNING = "running"

PARTS = {
    "native": Part(
        "On one real CPU",
        0.5,
        list(PROFILES),
        {
            "native": {
                "direct": "tcp tcp/wire",
                "wireguard": "tcp",
                "mainline": NATIVE,
                "ovpn": NATIVE,
            }
        },
        rounds=7,
    ),
    "counted": Part(
        "Counted instructions",
        0.1,
        list(PROFILES),
        {
            "6.1": dict.fromkeys(
                ["direct", "gre", "openvpn", "ovpn-dco", "ovpn"], BASIC
            ),
            "newest": {
                "wireguard": f"{BASIC} loaded",
                "mainline": EVERY,
                "ovpn": f"{EVERY} peers",
            },
        },
    ),
    "vms": Part(
        "Between two VMs",
        2,
        [AS_IT_IS],
        {
            "6.1": dict.fromkeys(["direct", "gre", "openvpn", "ovpn-dco"], "tcp")
            | {"ovpn": "tcp memory"},
            "newest": dict.fromkeys(["wireguard", "mainline", "ovpn"], "tcp loaded"),
        },
    ),
    "tun": Part(
        "Without a module, between two namespaces",
        4,
        list(PROFILES),
        {RUNNING: dict.fromkeys(["openvpn", "tun"], "tcp ping")},
        on_this_machine=True,
    ),
    "crowd": Part(
        "4,096 clients, without a module",
        7,
        [AS_IT_IS],
        {RUNNING: dict.fromkeys(["openvpn", "tun"], "")},
        on_this_machine=True,
        clients=4096,
    ),
    "storm": Part(
        "5,000 clients of an RSA-4096 server, 1,000 at a time",
        3,
        [AS_IT_IS],
        {RUNNING: dict.fromkeys(["openvpn", "tun"], "")},
        on_this_machine=True,
        clients=5000,
        crowd_cases=tuple(STORM_CASES),
    ),
    "crowd-dco": Part(
        "1,024 clients in a VM", 7, [AS_IT_IS], {"6.1": {"ovpn": ""}}, clients=1024
    ),
    "capacity-4k": Part(
        "Events with 4,000 clients",
        7,
        [AS_IT_IS],
        {RUNNING: dict.fromkeys(["openvpn", "tun"], "")},
        on_this_machine=True,
        clients=4000,
        crowd_cases=tuple(COMMON_CAPACITY_CASES),
    ),
    "capacity": Part(
        "Events with 40,000 clients",
        7,
        [AS_IT_IS],
        {RUNNING: {"tun": ""}},
        on_this_machine=True,
        clients=40000,
        crowd_cases=tuple(CAPACITY_CASES),
    ),
    "hosts": Part(
        "Between two hosts",
        10,
        [AS_IT_IS],
        {RUNNING: dict.fromkeys(["direct", "openvpn", "ovpn"], "tcp ping loaded")},
    ),
}


def default_columns(part: Part, words: str) -> list[Column]:
    split = (word.partition("/") for word in words.split())
    return [(case, profile or part.profiles[0]) for case, _, profile in split]


def columns_of(
    part: Part, kernel: str, row: str, args: argparse.Namespace
) -> list[Column]:
    if part.clients:
        suited = ROWS[row].takes_settings and not args.cases
        return [(case, AS_IT_IS) for case in part.crowd_cases if suited]
    usual = part.default.get(kernel, {}).get(row, "tcp ping")
    columns = default_columns(part, usual)
    profiles = [name for name in args.profiles or [] if name in part.profiles]
    if args.cases or profiles or args.full:
        cases = args.cases or (TRAFFIC_CASES if args.full else dict(columns))
        profiles = profiles or (part.profiles if args.full else part.profiles[:1])
        columns = [(case, profile) for profile in profiles for case in cases]
    return [
        (case, profile)
        for case, profile in columns
        if CASES[case].suits(ROWS[row])
        and (CASES[case].native if kernel == "native" else CASES[case].measure)
    ]


def rows_of(name: str, kernel: str, args: argparse.Namespace) -> list[str]:
    usual = PARTS[name].default.get(kernel)
    rows = args.rows or (usual if usual and not args.full else ROWS)
    if PARTS[name].on_this_machine:
        # Nothing is loaded into this machine's own kernel.
        return [row for row in rows if row in ("direct", "openvpn", "tun")]
    if name == "hosts":
        return list(rows)
    return [row for row in rows if kernel in (ROWS[row].kernels or [kernel])]


def jobs(args: argparse.Namespace) -> list[tuple[str, str, dict[str, list[Column]]]]:
    """Each part and kernel that has something to do, with its rows' columns."""
    found = []
    for name in args.parts:
        part = PARTS[name]
        chosen = args.kernels if {RUNNING, "native"}.isdisjoint(part.default) else None
        for kernel in chosen or part.default:
            rows = {
                row: columns
                for row in rows_of(name, kernel, args)
                if (columns := columns_of(part, kernel, row, args))
            }
            if rows:
                found.append((name, kernel, rows))
    return found
