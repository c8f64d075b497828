# SPDX-License-Identifier: GPL-2.0
"""Bulk traffic between two devices."""

import contextlib
import os
import select
import socket
import threading
from collections.abc import Iterator
from typing import Protocol

from . import inet
from .check import WAIT_TIMEOUT, scaled, wait_for
from .device import Device
from .netlink import readable
from .netns import Netns, abort

BULK = scaled(1 << 20, 1 << 18)


class Endpoint(Protocol):
    ns: Netns
    vpn: dict[int, str]


def connect(
    client: Endpoint, server: Endpoint, version: int = 4
) -> tuple[socket.socket, socket.socket]:
    """Both ends of a TCP connection through the tunnel."""
    sock = client.ns.tcp(version)
    with server.ns.tcp(version) as listener:
        listener.bind(("", 0))
        listener.listen()
        sock.connect((server.vpn[version], listener.getsockname()[1]))
        return sock, server.ns.own(listener.accept()[0])


def send_and_verify(
    source: socket.socket, sink: socket.socket, size: int = BULK
) -> None:
    """Send this much over a connection, and check each byte that arrives."""
    data = memoryview(os.urandom(size))
    sent = received = 0
    while received < size:
        writers = [source] if sent < size else []
        can_read, can_write, _ = select.select([sink], writers, [], WAIT_TIMEOUT)
        assert can_read or can_write, f"stalled after {received} of {size} bytes"
        if can_write:
            sent += source.send(data[sent:])
        if can_read:
            piece = sink.recv(1 << 18)
            want = bytes(data[received : received + len(piece)])
            assert piece and piece == want, f"wrong bytes after {received}"
            received += len(piece)


def transfer(
    one: Endpoint, other: Endpoint, version: int = 4, size: int = BULK
) -> None:
    """Bulk TCP one way, then the other."""
    client, server = connect(one, other, version)
    send_and_verify(client, server, size)
    send_and_verify(server, client, size)


def captured(tap: socket.socket) -> list[bytes]:
    packets = []
    while readable(tap):
        packets.append(tap.recv(1 << 17))
    return packets


@contextlib.contextmanager
def load(one: Device, other: Device) -> Iterator[None]:
    """Keep a tunnel busy both ways, whatever happens to it meanwhile.

    Bursts of UDP go on where TCP would back off at the first loss.
    """
    streams = connect(one, other)
    bursts = {a.ns.udp("0.0.0.0"): b.vpn[4] for a, b in ((one, other), (other, one))}
    for sock in (*streams, *bursts):
        sock.setblocking(False)
    for sock in bursts:
        sock.setsockopt(socket.SOL_UDP, inet.UDP_SEGMENT, 1000)
    done = threading.Event()
    data = bytes(32000)

    def pump() -> None:
        while not done.wait(scaled(0.005, 0.1)):
            for sock in streams:
                with contextlib.suppress(OSError):
                    sock.send(data)
                with contextlib.suppress(OSError):
                    sock.recv(1 << 18)
            for sock, to in bursts.items():
                with contextlib.suppress(OSError):
                    sock.sendto(data[:8000], (to, inet.PORT))

    start = one.event("rx_ring_packets")
    thread = threading.Thread(target=pump)
    thread.start()
    try:
        wait_for(lambda: one.event("rx_ring_packets") > start + 50)
        yield
    finally:
        done.set()
        thread.join()
        for sock in (*streams, *bursts):
            abort(sock)
