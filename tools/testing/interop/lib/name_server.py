# SPDX-License-Identifier: MIT
"""A mock DNS server."""

import asyncio
import re
import socket

from ovpntest.netns import Host


class NameServer:
    """Resolves every name to the IPv4 `addresses`, and lists queries in `asked`."""

    def __init__(self, host: Host, *addresses: str, at: str = "127.0.0.1"):
        self.addresses = list(addresses)
        self.asked: list[str] = []
        self._socket = host.socket(socket.AF_INET, socket.SOCK_DGRAM)
        self._socket.bind((at, 53))
        loop = asyncio.get_running_loop()
        loop.add_reader(self._socket, self._answer)
        host.lab.resources.callback(loop.remove_reader, self._socket)

    def _answer(self) -> None:
        query, source = self._socket.recvfrom(512)
        end = query.index(0, 12)
        self.asked.append(re.sub(rb"[\0-\x1f]", b".", query[13:end]).decode())
        addresses = self.addresses if query[end + 2] == 1 else []
        reply = query[:2] + bytes([0x81, 0x80, 0, 1, 0, len(addresses), 0, 0, 0, 0])
        reply += query[12 : end + 5]
        for address in addresses:
            reply += bytes.fromhex("c00c00010001000000000004")
            reply += socket.inet_aton(address)
        self._socket.sendto(reply, source)
