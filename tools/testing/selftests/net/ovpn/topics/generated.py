# SPDX-License-Identifier: GPL-2.0
"""Generated bad input: noise, and valid messages with something changed."""

import contextlib
import errno
import random
import sys

from lib import dialects, inet, netlink, wire
from lib.check import eq, scaled, wait_eq
from lib.dialects import DIALECTS, Mainline, Message, u8, u16, u32
from lib.ktap import cases, long
from lib.lab import FAR, PROTOCOLS
from lib.wire import ALGORITHMS, FORMATS, Key

from topics.storm import SEED

SHORT, LONG = scaled(1500, 300), scaled(100_000, 10_000)
EDGES = (0, 1, 2, 7, 8, 0xFF, 0xFFFF, 0xFFFFFE, 0xFFFFFF, 1 << 24, 1 << 31, 0xFFFFFFFF)
LENGTHS = (0, 1, 2, 3, 4, 5, 8, 15, 16, 17, 28, 32, 33, 255, 257, 4097)
REFUSALS = {
    getattr(errno, name)
    for name in (
        *("EINVAL", "ERANGE", "ENOENT", "ENODEV", "EEXIST", "EBUSY", "ENOTSOCK"),
        *("EOPNOTSUPP", "EADDRINUSE", "EADDRNOTAVAIL", "EHOSTUNREACH", "ENOBUFS"),
        *("EMSGSIZE", "ENETUNREACH"),
    )
}


def damaged(rng, data):
    """A changed copy of the input, never equal to it."""
    at = rng.randrange(len(data))
    how = rng.randrange(4)
    if how == 0:
        return data[:at]
    if how == 1:
        return data + rng.randbytes(rng.choice(LENGTHS[1:-1]))
    # The fields are at the front.
    at = at % 32 if how == 2 else at
    return data[:at] + bytes([data[at] ^ rng.randint(1, 255)]) + data[at + 1 :]


def with_a_field_changed(rng, tree):
    kind = rng.choice([*tree, *tree, rng.randrange(32)])
    old = tree.get(kind)
    if isinstance(old, dict) and old and rng.randrange(8):
        return tree | {kind: with_a_field_changed(rng, old)}
    choices: list[object] = [None, {}, tree, rng.randbytes(rng.choice(LENGTHS))]
    if old and isinstance(old, bytes):
        edge = rng.choice(EDGES) % (1 << 8 * len(old))
        choices += [damaged(rng, old), edge.to_bytes(len(old), sys.byteorder)] * 2
    return tree | {kind: rng.choice(choices)}


def valid_messages(nl, peer):
    key = Key("chacha20", 1)
    messages = [nl.new_peer(peer), nl.set_timers(peer.id, 500, 5000)]
    messages += [nl.del_peer(peer.id), nl.get_peer(peer.id), nl.swap_keys(peer.id)]
    messages += [nl.new_key(peer.id, key, 1), nl.del_key(peer.id, 1)]
    if isinstance(nl, Mainline):
        remote = nl.remote(FAR[4], 1) | {8: inet.packed("10.8.7.7"), 24: u32(5)}
        messages += [nl.get_key(peer.id, 0), nl.set_peer(peer.id, remote)]
    elif nl.name == "ovpn-dco":
        messages.append(Message(8, 8, {1: wire.control(), 2: u32(peer.id)}))
        messages.append(nl.new_peer(peer).changed({8: {1: u16(1400), 2: u8(1)}}))
    return messages


def bad_netlink(lab, family, count):
    """Whatever is accepted, the lab's addresses are the only ones in reach."""
    rng = random.Random(f"{SEED} {family}")
    nl = DIALECTS[family].open(lab.host)
    dev = lab.device(kind=nl.kind)
    peer = lab.unregistered_peer(dev)
    messages = valid_messages(nl, peer)
    # Standard input and output are not ours to hand to the module.
    socket_attr = 6 if family == "mainline" else 3
    forbidden = [netlink.u32(socket_attr, fd) for fd in range(3)]
    accepted = 0
    for n in range(count):
        if n % 20 == 0:
            with contextlib.suppress(netlink.NetlinkError):
                nl.add(peer)
        message = rng.choice(messages)
        command, tree = message.command, message.tree(dev.index)
        how = rng.randrange(10)
        if how == 0:
            command, attrs = rng.randrange(20), dialects.pack(tree)
        elif how < 3:
            attrs = damaged(rng, dialects.pack(tree))
        else:
            attrs = dialects.pack(with_a_field_changed(rng, tree))
        if any(attr in attrs for attr in forbidden):
            attrs = b""
        flags = 0 if rng.randrange(10) else netlink.NLM_F_DUMP
        before = dev.state() if n % 25 == 0 else None
        try:
            nl.send(command, attrs, flags)
            accepted += 1
        except netlink.NetlinkError as error:
            assert error.errno in REFUSALS, (error, command, attrs.hex())
            if before:
                eq(dev.state(), before)
        # A changed timeout would remove a peer in the middle of a comparison.
        if n % 25 == 24:
            for peer_id in dev.peer_ids():
                with contextlib.suppress(netlink.NetlinkError):
                    if peer_id == peer.id:
                        nl.ask(dev.index, nl.set_timers(peer_id, 0, 0))
                    else:
                        nl.ask(dev.index, nl.del_peer(peer_id))
    assert count / 100 < accepted < count / 2, accepted
    dev.delete()
    nl.add(
        lab.unregistered_peer(lab.device(kind=nl.kind), server=lab.host.udp("::"))
    ).check()


def bad_records(lab, transport, count):
    """Each data record is counted as a drop, and nothing else comes of it."""
    rng = random.Random(f"{SEED} {transport}")
    dev = lab.device()
    peers = [
        lab.peer(transport, Key(cipher, form=form), dev)
        for cipher in ALGORITHMS
        for form in FORMATS
    ]
    strangers = [lab.far.udp(FAR[4]) for _ in peers]
    delivered = lab.host.tap(dev.name)

    def settings():
        return [peer.info() | {"drops": None} for peer in peers]

    before, dropped = settings(), 0
    for _ in range(count // 100):
        peer, unregistered = rng.choice([*zip(peers, strangers)])
        valid = peer.record(bytes(rng.choice((0, 40, 1000))), packet_id=1 << 20)
        records = [
            damaged(rng, valid)
            if rng.randrange(4)
            else valid[: rng.randrange(5)] + rng.randbytes(rng.choice(LENGTHS))
            for _ in range(100)
        ]
        if peer.stream:
            # A shorter record ends the connection.
            records = [record.ljust(4, b"\xff") for record in records]
            stream = b"".join(map(wire.prefixed, records))
            cuts = sorted(rng.sample(range(len(stream)), 5))
            for start, end in zip([0, *cuts], [*cuts, None]):
                peer.sock.sendall(stream[start:end])
        else:
            for record in records:
                rng.choice((peer.sock, unregistered)).sendto(record, peer.target)

        control = [r for r in records if len(r) > 3 and r[0] >> 3 not in (6, 9)]
        dropped += len(records) - len(control)
        for record in control:
            if peer.stream and len(record) > 4096:
                dropped += 1
            else:
                eq(peer.kernel_sock.recv(1 << 16)[2 * peer.stream :], record)
        wait_eq(lambda: sum(dev.drops().values()), dropped)

    assert dev.drops()["rx_auth_failed"] > count / 4, dev.drops()
    assert not netlink.readable(delivered)
    eq(settings(), before)
    for peer in peers:
        peer.check()


@cases(family=DIALECTS)
def test_netlink(lab, family):
    bad_netlink(lab, family, SHORT // 3)


@long
@cases(family=DIALECTS)
def test_much_netlink(lab, family):
    bad_netlink(lab, family, LONG // 3 + 1)


@cases(transport=PROTOCOLS)
def test_records(lab, transport):
    bad_records(lab, transport, SHORT)


@long
@cases(transport=PROTOCOLS)
def test_many_records(lab, transport):
    bad_records(lab, transport, LONG)
