# SPDX-License-Identifier: MIT
"""Commands that run to their end while the caller blocks."""

import subprocess
from pathlib import Path

from .env import TOP


def output(*command: str | Path) -> str:
    """Run a command at the top of the checkout, and return what it prints."""
    return subprocess.check_output(command, text=True, cwd=TOP).strip()
