# SPDX-License-Identifier: MIT
"""Sends a steady stream of datagrams, and counts those that bypass the tunnel."""

import contextlib
import itertools
import os
import socket
import struct
import threading
import time
from collections import Counter

from ovpntest.netns import Host
from ovpntest.wait import until

from lib.traffic import ETH_P_ALL, SO_RCVBUFFORCE, family_of

RATE = 1000
# The sender stops by itself after this time, in case a test hangs.
MAX_SECONDS = 600
DISCARD_PORT = 9
SOL_PACKET = 263
PACKET_STATISTICS = 6


class Sender:
    """Sends RATE datagrams a second from `host`, to each of `addresses` in turn.

    A datagram has leaked if it leaves unencrypted through a device named ethN:

        sender = Sender(client.host, INTERNET_HOST[False])
        sender.start()
        ...
        await sender.assert_no_leak()
    """

    def __init__(self, host: Host, *addresses: str, port: int = DISCARD_PORT):
        self.tried = 0
        self.leaked: Counter[str] = Counter()
        self._host = host
        self._port = port
        self._tag = os.urandom(8).hex().encode()
        self._flows: list[tuple[socket.socket, str, bytes]] = []
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._run)
        for address in addresses:
            self.add(address)

    def add(self, address: str, source: str = "", device: str = "") -> None:
        """One more socket. With a `source` it is bound, and connected from now on."""
        sock = self._host.socket(family_of(address), socket.SOCK_DGRAM)
        if device:
            sock.setsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, device.encode())
        if source:
            sock.bind((source, 0))
            sock.connect((address, self._port))
        name = f"to {address} from {source or device or 'anywhere'}"
        self._flows.append((sock, "" if source else address, self._tag + name.encode()))

    def start(self) -> None:
        self._tap = self._host.socket(
            socket.AF_PACKET, socket.SOCK_DGRAM, socket.htons(ETH_P_ALL)
        )
        self._tap.setsockopt(socket.SOL_SOCKET, SO_RCVBUFFORCE, 1 << 24)
        self._host.lab.resources.callback(self._stop)
        self._thread.start()

    def _stop(self) -> None:
        self._stopping.set()
        self._thread.join()

    def _count(self) -> None:
        with contextlib.suppress(BlockingIOError):
            while True:
                data, (device, _, kind, *_) = self._tap.recvfrom(256)
                _, tagged, name = data.partition(self._tag)
                if tagged and kind == socket.PACKET_OUTGOING and device[:3] == "eth":
                    self.leaked[name.decode()] += 1

    def _run(self) -> None:
        # recvfrom() looks up the device's name in the calling thread's namespace.
        with self._host.entered():
            self._send_all()
            self._count()

    def _send_all(self) -> None:
        start = time.monotonic()
        for sock, address, data in itertools.cycle(self._flows):
            with contextlib.suppress(OSError):
                if address:
                    sock.sendto(data, (address, self._port))
                else:
                    sock.send(data)
            self.tried += 1
            self._count()
            pause = start + self.tried / RATE - time.monotonic()
            if self._stopping.wait(max(pause, 0)) or self.tried > RATE * MAX_SECONDS:
                return

    async def send_more(self, count: int = 200) -> None:
        goal = self.tried + count

        async def reached() -> bool:
            return self.tried >= goal

        await until(f"{count} more datagrams", reached)

    async def stop(self) -> Counter[str]:
        """Returns how many have leaked, for each socket."""
        await self.send_more()
        self._stop()
        statistics = self._tap.getsockopt(SOL_PACKET, PACKET_STATISTICS, 8)
        assert not struct.unpack("II", statistics)[1], "the count has missed packets"
        return self.leaked

    async def assert_no_leak(self) -> None:
        leaked = await self.stop()
        assert not leaked, f"of {self.tried} datagrams, these left in clear: {leaked}"
