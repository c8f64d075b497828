# SPDX-License-Identifier: MIT
"""Which records the tun data plane sends by UDP GSO. The module has selftests."""

import signal

from lib.cases import cases
from lib.traffic import Datagrams
from lib.tunnel import AS_SERVER, connect, growth

# The inner IPv4 and UDP headers, and a DATA_V2 header with its tag.
OVERHEAD = 28 + 24
COUNT = 20


@cases(plane="tun")
async def short_records_leave_singly(lab):
    tunnel = await connect(lab, AS_SERVER)
    server, client = tunnel.server, tunnel.client
    flow = Datagrams(server.host, client.host, client.address)

    async def leaves_by_gso(record_len):
        before = await server.device()
        # Stopped, the daemon finds all the packets waiting.
        server.process.send(signal.SIGSTOP)
        for _ in range(COUNT):
            flow.send(bytes(record_len - OVERHEAD))
        server.process.send(signal.SIGCONT)
        sent = before["traffic"]["vpn_tx_packets"] + COUNT
        await server.await_counter("traffic", "vpn_tx_packets", sent)
        return growth(before, await server.device(), "events", "tx_gso_batches") > 0

    assert not await leaves_by_gso(255)
    assert await leaves_by_gso(256)
