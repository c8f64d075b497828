# SPDX-License-Identifier: MIT
"""What the other tests take for granted about the lab."""

import os

from cases import cases


@cases()
async def output_is_seen_without_a_turn_of_the_loop(lab):
    """A datagram's echo can be back before the loop has read any pipe."""
    child = lab.host("alone").spawn("printf", r"first\nsecond\n")
    os.waitid(os.P_PID, child.pid, os.WEXITED | os.WNOWAIT)
    assert child.count("first") == 1
    assert child.lines == ["first", "second"]
    assert await child.expect("second") == 1
    assert await child.wait() == 0
