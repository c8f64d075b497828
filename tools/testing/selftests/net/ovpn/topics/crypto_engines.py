# SPDX-License-Identifier: GPL-2.0
"""Crypto engines that refuse, fail or sleep, with test_gcm/ standing in for them."""

import errno
import os
import subprocess
from pathlib import Path

from lib import module
from lib.check import eq, has, wait_for
from lib.ktap import cases, only_if
from lib.wire import Key

from .async_crypto import force_cryptd

ENGINE_KO = os.environ.get("OVPN_TEST_GCM_KO", "")
ENGINE = "ovpn_test_gcm"
SOFTWARE = module.SYS_MODULE / "parameters/software_crypto"
needs_engine = only_if(bool(ENGINE_KO))


def load_engine(lab, driver="gcm-aes-test"):
    """Make new AES keys use the test module, and return its driver's name.

    Call this first in a test, so that it is undone last. The module unloads only
    when every key is freed, which shows that no batch still waits for it.
    """
    subprocess.run(["insmod", ENGINE_KO, f"driver={driver}"], check=True)
    lab.callback(wait_for, lambda: module.unloaded(ENGINE))
    return driver


def set_engine(**parameters):
    for name, value in parameters.items():
        Path("/sys/module", ENGINE, "parameters", name).write_text(str(int(value)))


def use_software(lab):
    lab.callback(SOFTWARE.write_text, SOFTWARE.read_text())
    SOFTWARE.write_text("1")


def new_key_driver(peer, cipher="aes256gcm"):
    peer.install(Key(cipher))
    return peer.keys()["primary"]["driver"]


def check_traffic(peer):
    for size in (32, 1300):
        peer.check_rx(size=size)
        peer.check_tx(size=size)


@needs_engine
@cases(transport=("udp4", "tcp4"), late=(False, True))
def test_failures_are_counted_drops(lab, transport, late):
    driver = load_engine(lab)
    peer = lab.peer(transport)
    eq(new_key_driver(peer), driver)
    errors = errno.EBUSY, errno.ENOSPC, errno.EAGAIN, errno.EIO, errno.ENOBUFS
    for rounds, error in enumerate(errors, 1):
        set_engine(error=error, late=late)
        peer.put(peer.record(bytes(20)), peer.record(bytes(1300)))
        peer.dev.app_send(bytes(20), peer.vpn[4])
        peer.dev.app_send(bytes(4000), peer.vpn[4], segment=1000)
        peer.wait_drops(rx_crypto_failed=2 * rounds, tx_crypto_failed=5 * rounds)
        set_engine(error=0)
        check_traffic(peer)


@needs_engine
def test_bad_tags_under_other_names(lab):
    """Nitrox reports a bad tag as EINVAL, and ZynqMP as EPERM."""
    load_engine(lab)
    peer = lab.peer("udp4", Key("aes256gcm"))
    for count, error in enumerate((errno.EBADMSG, errno.EINVAL, errno.EPERM), 1):
        set_engine(error=error, late=True)
        peer.put(peer.record(bytes(20)))
        peer.wait_drops(rx_auth_failed=count)


@needs_engine
def test_delete_while_busy(lab):
    load_engine(lab)
    peer = lab.peer("udp4", Key("aes256gcm"))
    set_engine(error=errno.EBUSY)
    for _ in range(10):
        peer.put(peer.record(bytes(1300)))
        peer.dev.app_send(bytes(4000), peer.vpn[4], segment=1000)
    peer.dev.delete()
    lab.check_host_is_freed()


@needs_engine
@cases(driver=("gcm-aes-ccree", "hisi_sec_gcm(aes)"))
def test_drivers_that_sleep_are_passed_over(lab, driver):
    load_engine(lab, driver)
    set_engine(sleeps=True)
    peer = lab.peer()
    assert new_key_driver(peer) != driver
    check_traffic(peer)


@needs_engine
def test_software_instead_of_an_engine(lab):
    driver = load_engine(lab)
    peer = lab.peer()
    eq(new_key_driver(peer), driver)
    set_engine(error=errno.EIO)
    use_software(lab)
    has(peer.keys()["primary"], driver=driver)
    chosen = new_key_driver(peer)
    assert chosen != driver
    if "generic-gcm-aesni" in Path("/proc/crypto").read_text():
        eq(chosen, "generic-gcm-aesni")
    check_traffic(peer)


def test_software_keeps_the_cpus_driver(lab):
    peer = lab.peer()
    default = new_key_driver(peer)
    use_software(lab)
    eq(new_key_driver(peer), default)


def test_software_chacha(lab):
    driver = force_cryptd(lab, "chacha20")
    peer = lab.peer()
    eq(new_key_driver(peer, "chacha20"), driver)
    use_software(lab)
    assert new_key_driver(peer, "chacha20") != driver
    check_traffic(peer)
