# SPDX-License-Identifier: MIT
"""Scripts and other files that a test writes for the programs that it starts."""

from pathlib import Path

from ovpntest.netns import Lab
from ovpntest.wait import until


def script(path: Path, body: str) -> Path:
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)
    return path


def script_in_own_folder(path: Path, body: str) -> Path:
    """A script whose working directory is the folder that it is in."""
    return script(path, f"cd {path.parent}\n{body}")


def shared_file(lab: Lab, name: str) -> Path:
    """An empty file that a script may write to, whichever user it runs as."""
    lab.folder.chmod(0o755)
    path = lab.folder / name
    path.touch()
    path.chmod(0o666)
    return path


async def lines_of(path: Path, least: int) -> list[str]:
    async def enough() -> list[str]:
        lines = path.read_text().splitlines()
        return lines if len(lines) >= least else []

    return await until(f"{least} lines in {path.name}", enough)


def as_from_windows(text: bytes) -> bytes:
    return b"\xef\xbb\xbf" + text.replace(b"\n", b"\r\n")
