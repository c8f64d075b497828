# SPDX-License-Identifier: GPL-2.0
"""Workers, NAPIs and page caches belong to CPUs, which may come and go."""

from lib import cpus, traffic
from lib.check import eq, scaled
from lib.ktap import cases, only_if
from lib.lab import PROTOCOLS


@only_if(cpus.REMOVABLE)
@cases(transport=PROTOCOLS)
def test_device_is_older_than_a_cpu(lab, transport):
    lab.allow_hotplug()
    with cpus.last_offline():
        near, far, *_ = lab.tunnel(transport)
    with cpus.only_on_last():
        traffic.transfer(near, far)
    assert near.event("tx_ring_packets") and near.event("rx_ring_packets")


@only_if(cpus.REMOVABLE)
@cases(transport=PROTOCOLS)
def test_device_outlasts_a_cpu(lab, transport):
    lab.allow_hotplug()
    with cpus.only_on_last():
        near, far, *_ = lab.tunnel(transport)
        traffic.transfer(near, far)
    with cpus.last_offline():
        traffic.transfer(near, far)
        near.delete()
        far.delete()
        lab.check_host_is_freed()


@only_if(cpus.REMOVABLE)
@cases(transport=PROTOCOLS)
def test_traffic_goes_on_meanwhile(lab, transport):
    lab.allow_hotplug()
    near, far, *_ = lab.tunnel(transport)
    ends = traffic.connect(near, far)
    with cpus.Flapping() as flapping:
        while flapping.count < scaled(8, 3) and not flapping.running.done():
            traffic.send_and_verify(*ends)
            traffic.send_and_verify(*ends[::-1])
    eq((near.peer_ids(), far.peer_ids()), ([1], [1]))
