# SPDX-License-Identifier: GPL-2.0
"""A seeded storm: a thread for each family, all on the same devices and peer ids.

A seed fixes what each thread does, though not how they interleave. OVPN_SEED
chooses another. Faults are found mainly by KASAN, lockdep and kmemleak.
"""

import collections
import contextlib
import errno
import itertools
import os
import random
import socket
import threading
from concurrent.futures import ThreadPoolExecutor

from lib import cpus, fault_inject, module, netlink, netns, traffic, wire
from lib.check import eq, scaled, wait_eq, wait_for
from lib.device import Device
from lib.dialects import DIALECTS
from lib.ktap import cases, long, only_if
from lib.lab import ANY, FAR, MODES, TRANSPORTS, UDP, version_of
from lib.mock import Peer
from lib.wire import Key

SEED = int(os.environ.get("OVPN_SEED", "1"))
PEER_IDS = range(1, 5)
KINDS = ("ovpn-dco", "ovpn")
# What a thread may be told when another has been faster, or memory is short.
RACES = {errno.ENOENT, errno.ENODEV, errno.EEXIST, errno.EADDRINUSE}
SHORTAGES = {errno.ENOMEM, errno.ENOBUFS}


class SharedState:
    """What the threads share. The lock is for the lab, and not for the module."""

    def __init__(self, lab, tolerated):
        self.lab, self.tolerated = lab, tolerated
        self.lock = threading.Lock()
        self.keys = [Key("aes256gcm", 0), Key("chacha20", 1)]
        self.names = (f"storm{n}" for n in itertools.count())
        self.devices = {
            (kind, mode): self.new_device(kind, mode)
            for kind in KINDS
            for mode in MODES
        }

    def new_device(self, kind, mode):
        """Each device has its own subnet, apart from the untouched tunnel's."""
        subnet = 1 + 2 * KINDS.index(kind) + MODES.index(mode)
        with contextlib.ExitStack() as stack:
            # A link takes so many allocations that nearly every attempt would fail.
            if errno.ENOMEM in self.tolerated:
                stack.enter_context(fault_inject.paused())
            dev = Device(self.lab.host, mode, next(self.names), subnet << 8, kind)
        self.lab.host.route(f"10.8.{subnet}.0/24", dev.index)
        dev.nl.close()
        return dev

    @contextlib.contextmanager
    def tolerating(self):
        try:
            yield
        except OSError as error:
            if error.errno not in self.tolerated:
                raise


class Worker:
    """One thread. It closes only its own sockets, but changes any thread's peers."""

    transports: tuple[str, ...] = TRANSPORTS

    def __init__(self, shared, family, seed):
        self.shared, self.lab = shared, shared.lab
        self.nl = DIALECTS[family].open(self.lab.host)
        self.notifications = DIALECTS[family].open(self.lab.host, subscribe=True)
        self.rng = random.Random(f"{seed} {family}")
        self.kinds = KINDS if family == "own" else [self.nl.kind]
        self.peers: collections.deque[Peer] = collections.deque()
        self.done: collections.Counter[str] = collections.Counter()

    def ask(self, message):
        self.nl.ask(self.dev.index, message)

    def add_peer(self):
        transport = self.rng.choice(self.transports)
        with self.shared.lock:
            server = self.lab.host.udp(ANY[version_of(transport)])
            peer = self.lab.unregistered_peer(self.dev, transport, self.peer_id, server)
        if peer.stream:
            server.close()
        subnet = self.dev.vpn[4].removesuffix("0")
        peer.vpn = {4: f"{subnet}{peer.id}", 6: f"{self.dev.vpn[6]}:{peer.id}"}
        peer.sock.setblocking(False)
        self.peers.append(peer)
        if len(self.peers) > 6:
            self.close_socket()
        self.ask(self.nl.new_peer(peer))
        self.done["peers"] += 1
        self.ask(self.nl.new_key(peer.id, self.shared.keys[0]))

    def delete_peer(self):
        self.ask(self.nl.del_peer(self.peer_id))

    def expire_peer(self):
        self.ask(self.nl.set_timers(self.peer_id, 1, 1))

    def new_key(self):
        key = self.rng.choice(self.shared.keys)
        self.ask(self.nl.new_key(self.peer_id, key, self.rng.randrange(2)))

    def swap_keys(self):
        self.ask(self.nl.swap_keys(self.peer_id))

    def delete_key(self):
        self.ask(self.nl.del_key(self.peer_id, self.rng.randrange(2)))

    def list_peers(self):
        self.nl.list_peers(self.dev.index)

    def close_socket(self):
        if self.peers:
            peer = self.peers.popleft()
            close = self.rng.choice((netns.abort, type(peer.sock).close))
            for sock in self.rng.sample((peer.sock, peer.kernel_sock), 2):
                close(sock)

    def float_or_exit(self):
        if not self.peers:
            return
        peer = self.rng.choice(self.peers)
        if not peer.stream and ":" not in peer.endpoint[0]:
            peer.sock.close()
            with self.shared.lock:
                peer.sock = self.lab.far.udp(FAR[4])
        else:
            with contextlib.suppress(OSError):
                peer.put(self.shared.keys[0].encrypt(wire.EXIT, peer.id))

    def replace_device(self, remove):
        with self.shared.lock:
            remove(self.shared.devices[self.place])
            self.shared.devices[self.place] = self.shared.new_device(*self.place)

    def delete_link(self):
        self.replace_device(Device.delete)

    def delete_namespace(self):
        def remove(dev):
            with contextlib.closing(netns.Netns()) as ns:
                self.lab.host.set_link(
                    dev.index, netlink.u32(netns.IFLA_NET_NS_FD, ns.fd)
                )

        self.replace_device(remove)

    def send_traffic(self):
        """Leave batches in flight both ways, to race with the next operation."""
        peer, key = self.rng.choice(self.peers), self.rng.choice(self.shared.keys)
        packet = peer.packet(bytes(300))
        with contextlib.suppress(OSError):
            peer.dev.app_send(bytes(2400), peer.vpn[4], 300)
            peer.put(*(key.encrypt(packet, peer.id) for _ in range(2)), wire.control())

    WEIGHTS = {
        add_peer: 50,
        delete_peer: 16,
        expire_peer: 12,
        new_key: 36,
        swap_keys: 32,
        delete_key: 12,
        list_peers: 16,
        close_socket: 12,
        float_or_exit: 10,
        delete_link: 2,
        delete_namespace: 2,
    }

    def run(self, count):
        operations = self.rng.choices(
            [*self.WEIGHTS], [*self.WEIGHTS.values()], k=count
        )
        for operation in operations:
            self.place = self.rng.choice(self.kinds), self.rng.choice(MODES)
            self.dev = self.shared.devices[self.place]
            self.peer_id = self.rng.choice(PEER_IDS) if self.place[1] == "mp" else 1
            if self.peers:
                self.send_traffic()
            with self.shared.tolerating():
                operation(self)
                self.done["accepted"] += 1

    def removals(self):
        command = self.nl.removal(0, 0).command
        while self.notifications.pending():
            self.done["removals"] += (
                self.notifications.next_notification()[0] == command
            )
        return self.done["removals"]


class UnloadWorker(Worker):
    """For an unload: no TCP, which pins the module, or new links, which load it."""

    transports = UDP
    WEIGHTS = Worker.WEIGHTS | {Worker.delete_link: 0, Worker.delete_namespace: 0}

    def run_until(self, done):
        while not done.is_set():
            self.run(5)
        self.run(20)


def run_all(workers, share):
    with ThreadPoolExecutor(len(workers)) as pool:
        for running in [pool.submit(worker.run, share) for worker in workers]:
            running.result()


def storm(lab, operations, seed, short_of_memory):
    lab.callback(module.reload)
    bystander = lab.tunnel("udp4")
    # The crypto API hides why it could not make a transform.
    shortages = SHORTAGES | {errno.EOPNOTSUPP} if short_of_memory else set()
    shared = SharedState(lab, RACES | shortages)
    workers = [Worker(shared, family, seed) for family in DIALECTS]
    app = lab.host.app
    share = -(-operations // len(workers))
    if short_of_memory:
        with fault_inject.at_random():
            run_all(workers, share)
            objects, pages = map(
                fault_inject.failures, (fault_inject.SLAB, fault_inject.PAGES)
            )
        print(f"# {objects} objects and {pages} pages were denied")
        assert objects > operations / 20
    else:
        run_all(workers, share)

    print(f"# seed {seed}:", *(f"{a.nl.name} {dict(a.done)}" for a in workers))
    assert netlink.readable(app), "no packet came through"
    for dev in shared.devices.values():
        dev.delete()
    for worker in workers:
        assert worker.done["peers"] and worker.done["accepted"] > share / 4
        # That family's notifications go to the device's namespace, which may be gone.
        if worker.nl.name != "ovpn-dco-v2" and not short_of_memory:
            wait_eq(worker.removals, worker.done["peers"])
    traffic.transfer(bystander.near, bystander.far, size=50000)
    eq(bystander.near.peer_ids(), [1])

    if module.LOADABLE:
        for sock in (*lab.host.sockets, *lab.far.sockets):
            if sock.type == socket.SOCK_STREAM:
                netns.abort(sock)
        wait_for(module.unloaded)
    lab.check_host_is_freed()


def test_races(lab):
    storm(lab, scaled(900, 300), SEED, False)


@only_if(module.LOADABLE and fault_inject.POSSIBLE)
def test_races_short_of_memory(lab):
    storm(lab, 300, SEED, True)


@long
@only_if(cpus.REMOVABLE)
def test_races_while_a_cpu_comes_and_goes(lab):
    lab.allow_hotplug()
    with cpus.Flapping() as flapping:
        storm(lab, scaled(2000, 600), SEED, False)
    print(f"# the CPU left {flapping.count} times")
    assert flapping.count > 3


@long
@cases(part=range(1, 11))
def test_20000_races(lab, part):
    storm(lab, 2000, SEED + part, False)


@long
@only_if(module.LOADABLE and fault_inject.POSSIBLE)
@cases(part=range(1, 11))
def test_20000_races_short_of_memory(lab, part):
    storm(lab, 2000, SEED + part, True)


def unload_amid_races(lab, seed):
    lab.callback(module.reload)
    bystander = lab.tunnel("udp4")
    # Netlink's answer to a dump while the family's module is leaving.
    shared = SharedState(lab, RACES | {errno.EPROTONOSUPPORT})
    workers = [UnloadWorker(shared, family, seed) for family in DIALECTS]
    done = threading.Event()
    with traffic.load(*bystander[:2]), ThreadPoolExecutor(len(workers)) as pool:
        threads = [pool.submit(worker.run_until, done) for worker in workers]
        try:
            wait_for(lambda: all(worker.done["peers"] > 4 for worker in workers))
            wait_for(module.unloaded)
        finally:
            done.set()
        for running in threads:
            running.result()
    assert not any(lab.host.has_link(dev.name) for dev in shared.devices.values())
    lab.check_host_is_freed()


@only_if(module.LOADABLE)
def test_unload(lab):
    unload_amid_races(lab, SEED)


@long
@only_if(module.LOADABLE)
@cases(part=range(1, 21))
def test_unload_repeatedly(lab, part):
    unload_amid_races(lab, SEED + part)
