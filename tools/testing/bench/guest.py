#!/usr/bin/python3 -B
# SPDX-License-Identifier: MIT
"""The guest's half: measure one row, and leave its figures in $OVPN_OUT."""

import contextlib
import json
import os
import sys
from pathlib import Path

from network import BenchError, Network
from rows import ROWS
from workloads import WORKLOADS


def measure(name: str, profiles: list[str], workloads: list[str]) -> dict[str, float]:
    row = ROWS[name]
    figures = {}
    with contextlib.ExitStack() as stack:
        net = Network(stack)
        row.connect(net)
        for profile in profiles:
            with net.profile(profile):
                for workload in workloads:
                    figure = WORKLOADS[workload].measure(net, row)
                    print(f"{workload}/{profile}: {figure:.0f}", flush=True)
                    figures[f"{workload}/{profile}"] = round(figure, 1)
        for host in net:
            row.check(host)
    return figures


def main() -> None:
    name, profiles, workloads = sys.argv[1:]
    try:
        figures = measure(name, profiles.split(","), workloads.split(","))
    except BenchError as error:
        sys.exit(f"{name}: {error}")
    Path(os.environ["OVPN_OUT"], "figures.json").write_text(json.dumps(figures))


if __name__ == "__main__":
    main()
