# SPDX-License-Identifier: MIT
"""Making a renegotiation fail by dropping packets with nftables."""

from ovpntest.wait import until

from lib.traffic import OPCODE_DATA_V2
from lib.tunnel import Endpoint

REKEY_FAILED = "a rekey failed, so the old key stays in use"


async def drop(end: Endpoint, match: str) -> None:
    """Drop the UDP packets that come to `end` by its uplink and match."""
    chain = "type filter hook prerouting priority -500"
    rule = f'iifname "eth*" meta l4proto udp {match} drop'
    await end.host.run("nft", f"table inet path {{ chain c {{ {chain}; {rule}; }}; }}")


async def drop_control_packets(end: Endpoint) -> None:
    await drop(end, f"@th,64,5 != {OPCODE_DATA_V2}")


async def stop_dropping(end: Endpoint) -> None:
    await end.host.run("nft", "delete table inet path")


async def await_new_key(end: Endpoint) -> None:
    async def in_use() -> bool:
        keys = [peer["keys"]["primary"] for peer in await end.peers()]
        return any(key and key["key_id"] and key["rx_packet_id"] for key in keys)

    await until("traffic under a new key", in_use)
