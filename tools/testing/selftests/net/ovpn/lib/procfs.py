# SPDX-License-Identifier: GPL-2.0
"""Looking at processes, which may exit meanwhile."""

import glob
from collections.abc import Iterator
from pathlib import Path

# /proc answers with any of these for a process that has just gone.
GONE = (FileNotFoundError, ProcessLookupError, PermissionError)


def read_each(entry: str, task: str = "[0-9]*") -> Iterator[tuple[Path, str]]:
    """The directory of each process, and the text of this entry in it."""
    for directory in map(Path, glob.glob(f"/proc/{task}")):
        try:
            text = (directory / entry).read_text()
        except GONE:
            continue
        yield directory, text
