# SPDX-License-Identifier: GPL-2.0
"""The module loads when a daemon first names one of its families or link kinds."""

import os

from lib import module
from lib.check import wait_for
from lib.dialects import DIALECTS
from lib.ktap import cases, only_if

INSTALLED = module.LOADABLE and "OVPN_KO" not in os.environ


def unload(lab):
    lab.callback(module.reload)
    wait_for(module.unloaded)
    assert not module.SYS_MODULE.exists()


@only_if(INSTALLED)
@cases(family=DIALECTS)
def test_by_family(lab, family):
    unload(lab)
    DIALECTS[family].open(lab.host)
    lab.peer().check()


@only_if(INSTALLED)
@cases(kind=("ovpn-dco", "ovpn"))
def test_by_link_kind(lab, kind):
    unload(lab)
    lab.peer(dev=lab.device(kind=kind)).check()
