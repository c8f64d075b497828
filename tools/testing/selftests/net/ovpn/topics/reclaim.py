# SPDX-License-Identifier: GPL-2.0
"""Memory reclaim may write through a tunnel, so sending must not wait for it."""

import tempfile
from pathlib import Path

from lib.ktap import only_if
from lib.netns import libc

TRACEABLE = "tracefs" in Path("/proc/filesystems").read_text()


def trace_instance(lab):
    mount = lab.enter_context(tempfile.TemporaryDirectory())
    libc("mount", b"tracefs", mount.encode(), b"tracefs", 0, None)
    lab.callback(libc, "umount", mount.encode())
    instance = Path(mount, "instances/ovpn")
    instance.mkdir()
    lab.callback(instance.rmdir)
    return instance


@only_if(TRACEABLE)
def test_tcp_transport_starts_no_io(lab):
    peer, instance = lab.peer("tcp4"), trace_instance(lab)
    event = instance / "events/kmem/kmem_cache_alloc"
    (event / "filter").write_text('comm ~ "kworker*"')
    (event / "enable").write_text("1")
    peer.check_tx()
    (event / "enable").write_text("0")
    lines = (instance / "trace").read_text().splitlines()
    skbs = [line for line in lines if "alloc_skb" in line]
    assert any("GFP_NOIO" in line for line in skbs), skbs
