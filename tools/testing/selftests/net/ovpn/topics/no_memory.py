# SPDX-License-Identifier: GPL-2.0
"""Each allocation of a request fails in turn, on kernels that can do that."""

import contextlib
import errno
import os
from pathlib import Path

from lib import netlink, wire
from lib.check import eq
from lib.ktap import cases, only_if
from lib.lab import PROTOCOLS
from lib.wire import FORMATS, Key

FAILSLAB = Path("/sys/kernel/debug/failslab")


@contextlib.contextmanager
def setting(name, value):
    path = FAILSLAB / name
    old = path.read_text()
    path.write_text(value)
    try:
        yield
    finally:
        path.write_text(old)


class FailingSocket:
    """Fails the nth allocation within a send, other than those of the ack."""

    def __init__(self, sock):
        self.sock, self.nth = sock, 0

    def send(self, data):
        fd = os.open("/proc/thread-self/fail-nth", os.O_RDWR)
        try:
            os.write(fd, b"%d" % self.nth)
            return self.sock.send(data)
        finally:
            os.write(fd, b"0")
            os.close(fd)

    def __getattr__(self, name):
        return getattr(self.sock, name)


def until_it_succeeds(dev, command, **attrs):
    before = dev.state()
    for nth in range(1, 200):
        nl = dev.ns.family()
        nl.sock = FailingSocket(nl.sock)
        nl.sock.nth = nth
        try:
            nl.do(command, ifindex=dev.index, **{command: attrs})
        except netlink.NetlinkError as error:
            assert error.errno in (errno.ENOMEM, errno.ENOBUFS), error
            eq(dev.state(), before)
        except OSError as error:
            # The request could not be allocated, or its ack could not.
            assert error.errno in (errno.ENOMEM, errno.ENOBUFS), error
            if dev.state() != before:
                return
        else:
            return
    raise AssertionError(f"{command} never succeeded")


@only_if(FAILSLAB.exists())
@cases(transport=PROTOCOLS, form=FORMATS)
def test_request_fails_cleanly(lab, transport, form):
    lab.enter_context(setting("ignore-gfp-wait", "N"))
    lab.enter_context(setting("verbose", "0"))
    peer = lab.stranger(lab.device(), transport)
    peer.key = Key("chacha20", form=form)
    dev, own = peer.dev, {"peer_id": peer.id}
    until_it_succeeds(dev, "new_peer", **peer.attrs())
    until_it_succeeds(dev, "new_key", **own, key_slot="primary", **peer.key.attrs())
    peer.vpn[4] = "10.8.1.1"
    until_it_succeeds(dev, "set_peer", **own, ipv4=peer.vpn[4])
    peer.check(size=1000)
    until_it_succeeds(dev, "packet", **own, packet=wire.control())
    eq(peer.get(), wire.control())
    until_it_succeeds(dev, "del_peer", **own)
    eq(dev.peers(), [])
