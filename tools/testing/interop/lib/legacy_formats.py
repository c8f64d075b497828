# SPDX-License-Identifier: MIT
"""What the tests of compression, AES-CBC and 'fragment' share."""

import random

from lib.traffic import Datagrams
from lib.tunnel import Tunnel

# The options of a stock peer that really compresses, less the algorithm.
COMPRESSING = "allow-compression yes"
COMPRESSIBLE = b"compressible " * 100


async def echo_all_kinds(tunnel: Tunnel) -> None:
    """Packets that compress and that do not, up to several times the MTU."""
    path = Datagrams(tunnel.client.host, tunnel.server.host, tunnel.server.address)
    for size in (1, 300, 1472, 5000):
        await path.echo((COMPRESSIBLE * 4)[:size], 3)
        await path.echo(random.Random(size).randbytes(size), 3)
