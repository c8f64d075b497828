# SPDX-License-Identifier: GPL-2.0
"""Unloading the module, and loading it again."""

import os
import subprocess
from pathlib import Path

from .netns import libc

SYS_MODULE = Path("/sys/module/ovpn")
UDP_GSO = SYS_MODULE / "parameters/udp_gso"
LOADABLE = (SYS_MODULE / "initstate").exists()


def unloaded(name: str = "ovpn") -> bool:
    try:
        libc("delete_module", name.encode(), os.O_NONBLOCK)
    except BlockingIOError:
        return False
    return True


def load_command() -> list[str]:
    path = os.environ.get("OVPN_KO")
    return ["insmod", path] if path else ["modprobe", "ovpn"]


def reload() -> None:
    if not SYS_MODULE.exists():
        subprocess.run(load_command(), check=True)
