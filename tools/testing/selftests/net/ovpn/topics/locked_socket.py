# SPDX-License-Identifier: GPL-2.0
"""A TCP socket whose owner keeps it locked holds up nobody else."""

import contextlib
import ctypes
import fcntl
import mmap
import os
import select
import socket
import struct
import threading
from concurrent.futures import ThreadPoolExecutor
from errno import EBUSY

from lib import netns, procfs
from lib.check import eq, wait_for
from lib.dialects import DIALECTS
from lib.family import refused
from lib.ktap import only_if

USERFAULTFD_IOC_NEW, UFFDIO_API, UFFDIO_REGISTER = 0xAA00, 0xC018AA3F, 0xC020AA00
UFFD_API, MODE_MISSING = 0xAA, 1


@contextlib.contextmanager
def locked(sock):
    """SO_LINGER reads its second half under the lock, here from a missing page."""
    with open("/dev/userfaultfd", "rb") as device:
        fd = fcntl.ioctl(device, USERFAULTFD_IOC_NEW, os.O_NONBLOCK)
    pages = mmap.mmap(-1, 2 * mmap.PAGESIZE, mmap.MAP_PRIVATE)
    missing = ctypes.addressof(ctypes.c_char.from_buffer(pages)) + mmap.PAGESIZE
    linger = socket.SOL_SOCKET, socket.SO_LINGER, ctypes.c_void_p(missing - 4), 8
    owner = threading.Thread(
        target=netns.libc, args=("setsockopt", sock.fileno(), *linger)
    )

    fcntl.ioctl(fd, UFFDIO_API, struct.pack("3Q", UFFD_API, 0, 0))
    span = struct.pack("4Q", missing, mmap.PAGESIZE, MODE_MISSING, 0)
    fcntl.ioctl(fd, UFFDIO_REGISTER, span)
    owner.start()
    try:
        wait_for(lambda: select.select([fd], [], [], 0)[0])
        yield
    finally:
        os.close(fd)
        owner.join()


# User-Mode Linux has none.
HAS_STACKS = any(stack for _, stack in procfs.read_each("stack", "self"))


def sleeps_in(function, task="[0-9]*"):
    return any(function in stack for _, stack in procfs.read_each("stack", task))


def test_no_worker_waits_for_it(lab):
    peer = lab.peer("tcp4")
    with locked(peer.kernel_sock):
        peer.dev.app_send(b"patient", peer.vpn[4])
        lab.peer("tcp4", dev=peer.dev).check()
        wait_for(lambda: not sleeps_in("ovpn_tcp_"))
        assert peer.idle()
    eq(peer.recv_packet().payload, b"patient")
    peer.check()


@only_if(HAS_STACKS)
def test_device_is_free_while_a_request_waits_for_it(lab):
    unregistered = lab.unregistered_peer(lab.device(), "tcp4")
    other = DIALECTS["v2"].open(lab.host)
    with locked(unregistered.kernel_sock), ThreadPoolExecutor(1) as pool:
        task = f"self/task/{pool.submit(threading.get_native_id).result()}"
        adding = pool.submit(unregistered.add)
        wait_for(lambda: sleeps_in("ovpn_request_serve", task))
        eq(other.list_peers(unregistered.dev.index), [])
        wait_for(lambda: sleeps_in("ovpn_request_serve", task))
        with refused(EBUSY, "socket"):
            adding.result()
    unregistered.add()
