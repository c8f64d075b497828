# SPDX-License-Identifier: GPL-2.0
"""Each allocation of a request, a new link or a load fails in turn."""

import errno
import itertools
import subprocess

from lib import fault_inject, module, netlink, wire
from lib.check import eq, wait_for
from lib.dialects import DIALECTS
from lib.ktap import cases, long, only_if
from lib.lab import PROTOCOLS
from lib.wire import FORMATS, Key


class FailingSocket:
    """Fails the nth allocation within a send, other than those of the ack."""

    def __init__(self, sock):
        self.sock, self.nth, self.reached = sock, 0, False

    def send(self, data):
        with fault_inject.at_nth(self.nth) as is_reached:
            try:
                return self.sock.send(data)
            finally:
                self.reached |= bool(self.nth) and is_reached()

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


@only_if(fault_inject.POSSIBLE)
@cases(transport=PROTOCOLS, form=FORMATS)
def test_request_fails_cleanly(lab, transport, form):
    lab.enter_context(fault_inject.counted(fault_inject.SLAB))
    peer = lab.unregistered_peer(lab.device(), transport)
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
    assert fault_inject.failures()


def make_links(lab, stride):
    """The core allocates most, and a failure of its own unwinds our set-up too."""
    lab.enter_context(fault_inject.counted(fault_inject.SLAB))
    rtnl = lab.host.rtnl
    rtnl.sock = failing = FailingSocket(rtnl.sock)
    refusals, nth, failing.reached = 0, 0, True
    while failing.reached:
        nth += 1
        failing.nth, failing.reached = nth, False
        try:
            lab.host.add_link("ovpn0", "ovpn-dco")
        except OSError as error:
            # The core says EINVAL for a name that it cannot copy.
            assert error.errno in (errno.ENOMEM, errno.ENOBUFS, errno.EINVAL), error
        failing.nth = 0
        if lab.host.has_link("ovpn0"):
            lab.host.del_link(lab.host.index("ovpn0"))
        else:
            refusals += 1
            # Skip only from a refusal: a link survives most failures, and which
            # allocation is the nth varies.
            if nth >= 30:
                nth += stride - 1
    print(f"# {refusals} links were refused, up to allocation {nth}")
    assert refusals > 10
    lab.peer().check()
    lab.check_host_is_freed()


@only_if(fault_inject.POSSIBLE)
def test_link_fails_cleanly(lab):
    make_links(lab, 15)


@long
@only_if(fault_inject.POSSIBLE)
def test_link_fails_cleanly_at_every_step(lab):
    make_links(lab, 1)


def load_failing_at(nth):
    script = f'echo {nth} >/proc/self/fail-nth && exec "$@"'
    command = ["sh", "-c", script, "sh", *module.load_command()]
    return subprocess.run(command, capture_output=True, text=True, check=False)


@long
@only_if(module.LOADABLE and fault_inject.POSSIBLE)
def test_load_fails_cleanly(lab):
    """What a failed load left registered would crash or refuse the next."""
    lab.callback(module.reload)
    refusals = 0
    with (
        fault_inject.counted(fault_inject.SLAB),
        # Pages for new slabs would count too.
        fault_inject.settings(fault_inject.PAGES, {"min-order": 99}),
        fault_inject.inside(fault_inject.SLAB, "do_one_initcall"),
        # The slab allocator dumps its stack when it cannot make a cache.
        fault_inject.outside(fault_inject.SLAB, "__kmem_cache_create_args"),
    ):
        for nth in itertools.count(1):
            if module.SYS_MODULE.exists():
                wait_for(module.unloaded)
            if (load := load_failing_at(nth)).returncode:
                assert "Cannot allocate memory" in load.stderr, load.stderr
                refusals += 1
            if fault_inject.failures() < nth:
                break
    print(f"# {refusals} loads were refused, up to allocation {nth}")
    assert refusals > 3
    for dialect in DIALECTS.values():
        dialect.open(lab.host)
    lab.peer().check()
