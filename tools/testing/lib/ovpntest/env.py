# SPDX-License-Identifier: MIT
"""The folders of a test run, and what tools/testing/vm/run tells its guest."""

import os
from pathlib import Path

TOP = Path(__file__).resolve().parents[4]
BUILD = Path(os.environ.get("OVPN_BUILD", TOP / "build"))
PKI = Path(os.environ.get("OVPN_PKI", BUILD / "pki"))

IN_VM = "OVPN_KERNEL" in os.environ
# 1 or 2 when vm/run has booted two guests, and otherwise 0.
GUEST = int(os.environ.get("OVPN_GUEST", "0"))
# Multiply time limits by this. It is above 1 on the debug kernels.
SLOWDOWN = int(os.environ.get("OVPN_SLOWDOWN", "1"))


def guest_address(guest: int, cable: int = 0, ipv6: bool = False) -> str:
    """The address of guest 1 or 2 on a link between the two."""
    return f"2001:db8:{cable}::{guest}" if ipv6 else f"198.18.{cable}.{guest}"
