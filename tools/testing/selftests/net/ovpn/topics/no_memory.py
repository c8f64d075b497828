# SPDX-License-Identifier: GPL-2.0
"""Each allocation of a request or a new link fails in turn, where a kernel can."""

import errno
import itertools

from lib import module, netlink, shortage, wire
from lib.check import eq
from lib.ktap import cases, long, only_if
from lib.lab import PROTOCOLS
from lib.wire import FORMATS, Key


class FailingSocket:
    """Fails the nth allocation within a send, other than those of the ack."""

    def __init__(self, sock):
        self.sock, self.nth = sock, 0

    def send(self, data):
        with shortage.at_nth(self.nth):
            return self.sock.send(data)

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


@only_if(shortage.POSSIBLE)
@cases(transport=PROTOCOLS, form=FORMATS)
def test_request_fails_cleanly(lab, transport, form):
    lab.enter_context(shortage.counted(shortage.SLAB))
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
    assert shortage.failures()


def make_links(lab, stride):
    """The core allocates most, and a failure of its own unwinds our set-up too."""
    lab.enter_context(shortage.counted(shortage.SLAB))
    lab.enter_context(shortage.within_module(shortage.SLAB))
    rtnl = lab.host.rtnl
    rtnl.sock = failing = FailingSocket(rtnl.sock)
    steps = itertools.chain(range(1, 12), itertools.count(12, stride))
    refusals = 0
    for turn, nth in enumerate(steps):
        failing.nth = nth
        try:
            index = lab.host.add_link("ovpn0", "ovpn-dco")
        except netlink.NetlinkError as error:
            # The core says EINVAL for a name that it cannot copy.
            assert error.errno in (errno.ENOMEM, errno.EINVAL), error
            assert not lab.host.has_link("ovpn0")
            refusals += 1
            continue
        failing.nth = 0
        lab.host.del_link(index)
        if shortage.failures() <= turn:
            break
    assert refusals > 10, refusals
    lab.peer().check()
    lab.check_host_is_freed()


@only_if(shortage.POSSIBLE and module.LOADABLE)
def test_link_fails_cleanly(lab):
    make_links(lab, 23)


@long
@only_if(shortage.POSSIBLE and module.LOADABLE)
def test_link_fails_cleanly_at_every_step(lab):
    make_links(lab, 1)
