# SPDX-License-Identifier: MIT
"""Test results in KTAP, the kernel's form of TAP."""

from collections.abc import Sequence


class Report:
    """Prints the plan when it is made, and then numbers the results."""

    def __init__(self, planned: int):
        self.all_passed = True
        self._number = 0
        print(f"KTAP version 1\n1..{planned}", flush=True)

    def result(self, name: str, errors: Sequence[str] = (), note: str = "") -> None:
        """A test with `errors` has failed. They are printed as comment lines."""
        self._number += 1
        self.all_passed &= not errors
        result = f"{'not ok' if errors else 'ok'} {self._number} {name}"
        lines = [f"# {line}" for line in errors]
        lines.append(f"{result} # {note}" if note else result)
        print("\n".join(lines), flush=True)
