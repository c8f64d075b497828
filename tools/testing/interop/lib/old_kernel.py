# SPDX-License-Identifier: MIT
"""Run a command as if the kernel had no offloads for tun or UDP.

Usage: old_kernel.py COMMAND...
"""

import ctypes
import errno
import os
import struct
import sys

PR_SET_SECCOMP, SECCOMP_MODE_FILTER = 22, 2
LOAD, JUMP_IF_EQUAL, RETURN = 0x20, 0x15, 0x06
ALLOW, FAIL = 0x7FFF0000, 0x00050000
# Offsets in struct seccomp_data
NUMBER, SECOND_ARGUMENT = 0, 24
# On x86-64: the system call, its second argument, and the error.
REFUSALS = {
    "ioctl(TUNSETOFFLOAD)": (16, 0x400454D0, errno.EINVAL),
    "setsockopt(SOL_UDP)": (54, 17, errno.ENOPROTOOPT),
}


def main() -> None:
    steps = []
    for number, argument, error in REFUSALS.values():
        steps += [
            (LOAD, 0, 0, NUMBER),
            (JUMP_IF_EQUAL, 0, 3, number),
            (LOAD, 0, 0, SECOND_ARGUMENT),
            (JUMP_IF_EQUAL, 0, 1, argument),
            (RETURN, 0, 0, FAIL | error),
        ]
    steps.append((RETURN, 0, 0, ALLOW))
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *s) for s in steps))
    program = struct.pack("HP", len(steps), ctypes.addressof(code))
    if ctypes.CDLL(None).prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, program):
        sys.exit("cannot install a seccomp filter")
    os.execv(sys.argv[1], sys.argv[1:])


if __name__ == "__main__":
    main()
