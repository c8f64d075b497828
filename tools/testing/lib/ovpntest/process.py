# SPDX-License-Identifier: MIT
"""Child processes whose output a test can wait for, under asyncio."""

import asyncio
import ctypes
import os
import re
import signal
import socket
import subprocess
from collections.abc import Iterator
from pathlib import Path

from .wait import waiting_for

SYS_PIDFD_GETFD = 438
PIPE_CAPACITY = 16 * os.sysconf("SC_PAGESIZE")
LIBC = ctypes.CDLL(None, use_errno=True)


class Process:
    """A child process whose stdout and stderr are collected as one list of lines."""

    def __init__(self, name: str, command: list[str], cwd: Path | None = None):
        self.name = name
        self._lines: list[str] = []
        self._partial = b""
        self._ended = False
        self._changed = asyncio.Event()
        self._output, writer = os.pipe()
        self._child = subprocess.Popen(
            command, cwd=cwd, stdin=subprocess.PIPE, stdout=writer, stderr=writer
        )
        os.close(writer)
        os.set_blocking(self._output, False)
        asyncio.get_running_loop().add_reader(self._output, self._read)

    @property
    def lines(self) -> list[str]:
        """The output so far, including what the event loop has not read yet."""
        if not self._ended:
            self._read()
        return self._lines

    def _read(self) -> None:
        try:
            data = os.read(self._output, PIPE_CAPACITY)
        except BlockingIOError:
            return
        *lines, self._partial = (self._partial + data).split(b"\n")
        self._lines += [line.decode(errors="replace") for line in lines]
        if not data:
            asyncio.get_running_loop().remove_reader(self._output)
            os.close(self._output)
            self._ended = True
        self._changed.set()
        self._changed = asyncio.Event()

    def write(self, text: str) -> None:
        assert self._child.stdin
        self._child.stdin.write(text.encode())
        self._child.stdin.flush()

    def close_input(self) -> None:
        assert self._child.stdin
        self._child.stdin.close()

    def count(self, pattern: str) -> int:
        return sum(1 for line in self.lines if re.search(pattern, line))

    async def expect(self, pattern: str, start: int = 0) -> int:
        """Wait for a matching line from number `start` on; return its number."""
        async with waiting_for(f"{self.name} to say '{pattern}'"):
            while True:
                lines = self.lines
                for number in range(start, len(lines)):
                    if re.search(pattern, lines[number]):
                        return number
                assert not self._ended, f"{self.name} ended before '{pattern}'"
                start = max(start, len(lines))
                await self._changed.wait()

    async def wait(self) -> int:
        async with waiting_for(f"{self.name} to end"):
            while not self._ended:
                await self._changed.wait()
            while (status := self._child.poll()) is None:
                await asyncio.sleep(0.02)
        self.close_input()
        return status

    @property
    def pid(self) -> int:
        return self._child.pid

    @property
    def running(self) -> bool:
        return self._child.poll() is None

    async def stop(self, how: signal.Signals = signal.SIGTERM) -> int:
        self.send(how)
        return await self.wait()

    def send(self, how: signal.Signals) -> None:
        self._child.send_signal(how)

    def sockets(self) -> Iterator[socket.socket]:
        """Yield a duplicate of each of its sockets, and close that afterwards."""
        with open(os.pidfd_open(self.pid)) as handle:
            for entry in Path(f"/proc/{self.pid}/fd").iterdir():
                if entry.is_socket():
                    number = int(entry.name)
                    fd = LIBC.syscall(SYS_PIDFD_GETFD, handle.fileno(), number, 0)
                    with socket.socket(fileno=fd) as sock:
                        yield sock
