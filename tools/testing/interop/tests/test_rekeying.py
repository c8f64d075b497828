# SPDX-License-Identifier: MIT
"""Renegotiation, and what must survive it."""

import asyncio

from lib.cases import cases
from lib.programs import OURS, STOCK_2_7
from lib.traffic import Datagrams, lossless_ping
from lib.tunnel import BOTH_ROLES, DEVICE, ITSELF, Pair, both_roles, connect
from ovpntest.env import SLOWDOWN
from ovpntest.wait import until

OFTEN = f"reneg-sec {SLOWDOWN}"
# OpenVPN deletes key N when it starts to negotiate key N+2, so openvpnd needs time
# to switch to key N+1 first. OpenVPN's clock also counts only whole seconds.
OFTEN_FOR_STOCK = f"reneg-sec {4 * SLOWDOWN}"


@cases(pair=BOTH_ROLES, starter=["openvpnd", "stock"], count=[40], long=True)
@cases(pair=[ITSELF], starter=["both"], count=[10])
@cases(pair=BOTH_ROLES, starter=["stock"], count=[4])
@cases(pair=BOTH_ROLES, starter=["openvpnd"], count=[10], smoke="*/2.6-to-*")
async def rekeys_lose_nothing(lab, pair, starter, count):
    options = {
        "openvpnd": {"ours": OFTEN},
        "stock": {"theirs": OFTEN_FOR_STOCK},
        "both": {"ours": OFTEN, "theirs": OFTEN},
    }[starter]
    tunnel = await connect(lab, pair, "tls-crypt tc.key", **options)
    async with lossless_ping(tunnel.client.host, tunnel.server.address):
        await tunnel.ours.await_rekeys(count)
    tunnel.assert_never_reconnected()

    # A rekey takes at least three control packets each way. The data plane counts them.
    events = (await tunnel.ours.device())["events"]
    assert events["rx_control_packets"] >= 3 * (count - 1), events
    assert events["tx_control_packets"] >= 3 * (count - 1), events


@cases(pair=BOTH_ROLES, proto=["udp4", "tcp4"], smoke="*-to-2.6/tcp4")
async def rekeys_under_load(lab, pair, proto):
    tunnel = await connect(lab, pair, proto=proto, ours=OFTEN)
    rekeys = asyncio.create_task(tunnel.ours.await_rekeys(3))
    while not rekeys.done():
        await tunnel.carry()
        await asyncio.sleep(0.02)
    await rekeys
    tunnel.assert_never_reconnected()


@cases(pair=BOTH_ROLES, long=True, plane="dco")
async def rekeys_on_a_bad_link(lab, pair):
    """Only the VM is sure to have netem."""
    tunnel = await connect(lab, pair, ours=OFTEN)
    netem = f"dev {tunnel.link.device} root netem"
    faults = "loss 5% duplicate 10% delay 20ms 15ms"
    for end in (tunnel.server, tunnel.client):
        await end.host.run("tc", *f"qdisc add {netem} {faults}".split())
    await tunnel.ours.await_rekeys(10)
    await tunnel.reach()
    tunnel.assert_never_reconnected()


@cases(pair=both_roles(STOCK_2_7))
async def rekeys_of_epoch_keys(lab, pair):
    tunnel = await connect(lab, pair, theirs=OFTEN_FOR_STOCK)
    async with lossless_ping(tunnel.client.host, tunnel.server.address):
        await tunnel.ours.await_rekeys(3)
    assert (await tunnel.ours.key())["format"] == "epoch"


@cases(pair=[Pair(STOCK_2_7, OURS)], long=True)
async def early_rekey_is_waited_out(lab, pair):
    """OpenVPN 2.7 ignores a rekey for as long as its hand-window."""
    tunnel = await connect(lab, pair, ours="reneg-sec 2")
    await tunnel.theirs.process.expect("refusing premature")
    async with lossless_ping(tunnel.client.host, tunnel.server.address):
        await tunnel.theirs.process.expect(r"premature.* in \d seconds")
        await tunnel.ours.await_rekeys(1)
    tunnel.assert_never_reconnected()


@cases(pair=BOTH_ROLES)
async def old_key_goes_after_tran_window(lab, pair):
    options = f"reneg-sec {6 * SLOWDOWN}; tran-window {2 * SLOWDOWN}"
    tunnel = await connect(lab, pair, ours=options)

    async def only_a_later_key():
        keys = (await tunnel.ours.peer())["keys"]
        return keys["primary"]["key_id"] and not keys["secondary"]

    await until("the old key to go", only_a_later_key)


@cases(pair=BOTH_ROLES, limit=["packets", "bytes"], smoke="*-to-2.6/packets")
async def worn_key_is_replaced(lab, pair, limit):
    options = {"packets": "reneg-pkts 400", "bytes": "reneg-bytes 400000"}[limit]
    tunnel = await connect(lab, pair, "reneg-sec 0", ours=options)
    path = Datagrams(tunnel.ours.host, tunnel.theirs.host, tunnel.theirs.address)
    for _ in range(10):
        await path.echo(bytes(1000), 10)
    assert (await tunnel.ours.key())["key_id"] == 0

    async def replaced():
        for _ in range(20):
            path.send(bytes(1000))
        return (await tunnel.ours.key())["key_id"]

    await until("a worn key to be replaced", replaced)
    await tunnel.reach()
    tunnel.assert_never_reconnected()


@cases(pair=[*BOTH_ROLES, ITSELF], smoke="*/2.6-to-*")
async def roaming_then_rekey(lab, pair):
    tunnel = await connect(lab, pair, "tls-crypt tc.key", ours=OFTEN)
    link = tunnel.link
    await tunnel.client.host.ip(
        f"address del {link.address(2)}/24 dev {link.device}",
        f"address add {link.address(3)}/24 dev {link.device}",
    )
    await tunnel.reach()
    await tunnel.ours.await_rekeys(3)
    await tunnel.carry()

    tunnel.assert_never_reconnected()
    if pair.server.ours:
        assert (await tunnel.server.peer())["remote"]["address"] == link.address(3)
        assert (await tunnel.server.device())["events"]["floats"] == 1
    else:
        assert tunnel.server.process.count(f"client1/{link.address(3)}:")


@cases(pair=BOTH_ROLES, smoke="*-to-2.6")
async def moved_device(lab, pair):
    tunnel = await connect(lab, pair, ours=OFTEN)
    ours = tunnel.ours
    ours.device_host = lab.host("container")
    await ours.host.ip(f"link set {DEVICE} netns {ours.device_host.path}")
    await ours.device_host.ip(
        f"address add {ours.address}/24 dev {DEVICE}", f"link set {DEVICE} up"
    )
    await tunnel.reach()
    async with lossless_ping(ours.device_host, tunnel.theirs.address):
        await ours.await_rekeys(3)
    await tunnel.carry()
    tunnel.assert_never_reconnected()

    assert await ours.process.stop() == 0
    assert not ours.device_host.has_device(DEVICE)
