# SPDX-License-Identifier: MIT
"""Runs programs on one host for the benchmark: a request a line, in JSON.

Its source is sent to other hosts as it is, so it imports nothing of ours. When
the requests end, it undoes whatever they left.
"""

import json
import os
import select
import socket
import subprocess
import sys
import tempfile
from typing import IO, Any


class Agent:
    def __init__(self) -> None:
        self.programs: dict[str, subprocess.Popen[bytes]] = {}
        self.undo_commands: list[list[str]] = []

    def pid(self, name: str = "") -> int:
        """The pid of the named program, or without a name the agent's own."""
        return self.programs[name].pid if name else os.getpid()

    def write(self, path: str, text: str) -> None:
        with open(path, "w") as file:
            file.write(text)

    def read(self, path: str) -> str:
        with open(path, errors="replace") as file:
            return file.read()

    def run(self, command: list[str]) -> str:
        done = subprocess.run(command, input="", capture_output=True, text=True)
        if done.returncode:
            raise OSError(f"{' '.join(command)}: {done.stderr or done.stdout}".strip())
        return done.stdout

    def defer(self, command: list[str]) -> None:
        self.undo_commands.append(command)

    def undo(self) -> None:
        while self.undo_commands:
            subprocess.run(self.undo_commands.pop(), capture_output=True)

    def start(self, name: str, command: list[str], piped: bool) -> None:
        with open(f"{name}.log", "w") as log:
            self.programs[name] = subprocess.Popen(
                command,
                bufsize=0,
                stdin=subprocess.PIPE if piped else subprocess.DEVNULL,
                stdout=subprocess.PIPE if piped else log,
                stderr=log,
            )

    def check(self) -> None:
        for name, program in self.programs.items():
            if program.poll() is not None:
                raise OSError(f"{name} ended: {self.read(name + '.log')[-400:]}")

    def write_line(self, name: str, line: str) -> None:
        pipe = self.programs[name].stdin
        assert pipe
        pipe.write(f"{line}\n".encode())

    def manage(self, path: str, command: str) -> str:
        """The one line with which a management interface answers."""
        with socket.socket(socket.AF_UNIX) as sock:
            sock.connect(path)
            sock.sendall(f"{command}\n".encode())
            return next((line for line in sock.makefile() if line[0] != ">"), "")

    def line(self, name: str) -> str:
        """A piped program's next line, or nothing if it is silent for a while."""
        output = self.programs[name].stdout
        assert output
        if not select.select([output], [], [], 1)[0]:
            return ""
        return output.readline().decode()

    def stop(self, name: str) -> str:
        """Returns the program's log."""
        program = self.programs.pop(name)
        program.terminate()
        # No deadline: under 'vm/run --icount' the clock jumps over idle time.
        for _ in range(600):
            try:
                program.communicate(timeout=0.1)
                break
            except subprocess.TimeoutExpired:
                continue
        program.kill()
        program.wait()
        return self.read(f"{name}.log")


def serve(requests: IO[str], replies: IO[str]) -> None:
    agent = Agent()
    os.environ["PATH"] += ":/usr/local/sbin:/usr/sbin:/sbin"
    os.environ["LC_ALL"] = "C"
    with tempfile.TemporaryDirectory(prefix="ovpn-bench.") as folder:
        os.chdir(folder)
        try:
            for request in requests:
                method, *arguments = json.loads(request)
                reply: dict[str, Any]
                try:
                    reply = {"result": getattr(agent, method)(*arguments)}
                except OSError as error:
                    reply = {"error": str(error)}
                print(json.dumps(reply), file=replies, flush=True)
        finally:
            for name in list(agent.programs):
                agent.stop(name)
            agent.undo()


if __name__ == "__main__":
    serve(sys.stdin, sys.stdout)
