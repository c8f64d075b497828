# SPDX-License-Identifier: GPL-2.0
"""What ovpnctl tells its user: help, completion and doctor."""

import json
import re
import shutil
from pathlib import Path

from lib import module
from lib.check import eq, has, wait_for
from lib.cli import MS_BIND, OVPNCTL, Cli, run, scratch
from lib.ktap import cases, only_if
from lib.lab import version_of
from lib.netns import libc
from lib.wire import Key

CLONE_NEWNS, MS_REC, MS_PRIVATE = 0x20000, 0x4000, 0x40000
MODPROBE = Path("/proc/sys/kernel/modprobe")
HERE = Path(__file__).resolve().parents[1]
# Installed beside the tests, or where it is in the source.
COMPLETION = [HERE / "completion.bash", HERE / "../../../../ovpnctl/completion.bash"]


def test_help_for_every_command(lab):
    status, overview, _ = run(lab, "--help")
    eq(status, 0)
    commands = re.findall(r"(?m)^  ([a-z]+(?: [a-z]+)?)  ", overview)
    assert {"show", "peer add", "key install", "doctor"} <= set(commands), commands
    text = run(lab, "--batch -", "".join(f"help {c}\n{c} -h\n" for c in commands))[1]
    pages = text.split("Usage: ovpnctl ")[1:]
    eq(pages[::2], pages[1::2])
    eq([page[: len(c)] for c, page in zip(commands, pages[::2])], commands)
    assert "keepalive-timeout SECS" in pages[2 * commands.index("peer add")]
    eq([line for line in (overview + "\n".join(pages)).split("\n") if line[80:]], [])


def test_completion(lab):
    lab.peer()
    folder = scratch(lab)
    (folder / "a.key").touch()
    rows = {
        "d": "disconnect drain device doctor",
        "--j": "--json",
        "-j help key s": "swap",
        "peer set ": "ovpn0",
        "--color never key swap ovpn0 ": "1",
        "peer add ovpn0 2 udp remote [::1]:1 fl": "float",
        "peer set ovpn0 1 vpn4 none vp": "vpn6",
        "peer set ovpn0 1 framing s": "stub stub-v2",
        "monitor ": "ovpn0 count timeout",
        f"key install ovpn0 1 {folder}/": f"{folder}/a.key",
    }
    script = f"""
        . {next(filter(Path.exists, COMPLETION))}
        while IFS= read -r COMP_LINE; do
            COMP_POINT=${{#COMP_LINE}} _ovpnctl {shutil.which(OVPNCTL)}
            echo "${{COMPREPLY[*]}}"
        done"""
    typed = "".join(f"ovpnctl {line}\n" for line in rows)
    eq(lab.host.run("bash", "-c", script, stdin=typed).splitlines(), [*rows.values()])


def checks(answer, name):
    return [check for check in answer["checks"] if check["check"] == name]


def doctor_seeing(lab, fake, real):
    """Run the doctor with a file or folder of the kernel's replaced."""

    def replace():
        libc("unshare", CLONE_NEWNS)
        libc("mount", b"none", b"/", b"", MS_REC | MS_PRIVATE, 0)
        libc("mount", bytes(fake), real.encode(), b"", MS_BIND, 0)

    status, out, _ = run(lab, "doctor --json", preexec_fn=replace)
    return status, json.loads(out)


def test_doctor_names_the_crypto_drivers(lab):
    answer = Cli(lab, lab.host).run("doctor")
    has(checks(answer, "module")[0], status="ok")
    eq(
        [check["message"] for check in checks(answer, "cipher")],
        [f"served by {c['driver']}" for c in lab.host.family().dump("get_cipher")],
    )
    assert re.match(r"ok +module: .*\nok +AES-GCM: served by", run(lab, "doctor")[1])


def test_doctor_misses_aes_instructions(lab):
    cpuinfo = scratch(lab) / "cpuinfo"
    for line, status, advice in (
        ("flags\t\t: fpu aes hypervisor", "ok", ""),
        ("flags\t\t: fpu vaes hypervisor", "warning", "CPU type"),
        ("Features\t: fp asimd crc32", "warning", "CHACHA20-POLY1305"),
    ):
        cpuinfo.write_text(f"processor\t: 0\n{line}\n")
        exit_status, answer = doctor_seeing(lab, cpuinfo, "/proc/cpuinfo")
        (check,) = checks(answer, "aes")
        eq((exit_status, check["status"]), (0, status))
        assert advice in (check["advice"] or ""), check


@cases(transport=("udp4",), form=("classic",))
@cases(transport=("udp6",), form=("epoch",))
def test_doctor_finds_the_mtu_that_fits(lab, transport, form):
    """The advice is exact: one byte more, and the packet is fragmented."""
    peer, cli = lab.peer(transport, Key(form=form)), Cli(lab, lab.host)
    lab.set_wan_mtu(1400)
    (check,) = checks(cli.run("doctor"), "mtu")
    has(check, subject="ovpn0", status="warning")
    mtu = int(re.findall(r"mtu (\d+)", check["advice"])[0])
    fragments = "IpFragOKs" if version_of(transport) == 4 else "Ip6FragOKs"

    for extra, status in enumerate(("ok", "warning")):
        cli.run(f"device set ovpn0 mtu {mtu + extra}")
        has(checks(cli.run("doctor"), "mtu")[0], status=status)
        peer.check_tx(size=mtu + extra - 28)
        eq(lab.host.snmp()[fragments], extra)


@only_if(module.LOADABLE)
def test_doctor_without_the_module(lab):
    modules = scratch(lab)
    lab.callback(module.reload)
    lab.callback(MODPROBE.write_text, MODPROBE.read_text())
    MODPROBE.write_text("\n")
    wait_for(module.unloaded)

    assert "ovpnctl doctor" in run(lab, "show")[2]
    status, answer = doctor_seeing(lab, modules, "/sys/module")
    eq((status, answer["ok"]), (1, False))
    assert "make module" in checks(answer, "module")[0]["advice"], answer

    Path(modules, "ovpn_dco_v2").mkdir()
    (check,) = checks(doctor_seeing(lab, modules, "/sys/module")[1], "module")
    has(check, message="another driver, ovpn_dco_v2, holds the link kind ovpn-dco")
