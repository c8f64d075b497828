# SPDX-License-Identifier: MIT
"""openvpnd --check, and options that name a FIFO or a device."""

import os
import re

from lib.cases import cases
from lib.programs import OURS
from lib.server_fixture import ServerFixture
from lib.tunnel import await_connected
from ovpntest.env import PKI

BASE = (
    "dev tun;server 10.8.0.0 255.255.255.0;ca ca.crt;cert server.crt;key server.key;"
    "script-security 3;user nobody;group nogroup"
)


def spawn_check(fixture, lines):
    fixture.lab.folder.chmod(0o755)
    config = fixture.write("test.conf", f"{lines};{BASE}")
    return fixture.host.spawn(
        OURS.locate(), "--config", str(config), "--check", cwd=PKI
    )


async def run_check(fixture, lines):
    process = spawn_check(fixture, lines)
    return await process.wait(), "\n".join(process.lines)


def fixture_with_root_only_files(lab):
    """Only root may enter the folder @/closed or run the script @/hook."""
    fixture = ServerFixture(lab)
    (fixture.folder / "closed/ccd").mkdir(parents=True)
    (fixture.folder / "closed").chmod(0o700)
    fixture.write("hook", "#!/bin/sh").chmod(0o700)
    (fixture.folder / "unlisted").mkdir(0o711)
    fixture.write("empty", "")
    (fixture.folder / "binary").write_bytes(bytes(4))
    return fixture


FLAWS = {
    "cidr": ('push "route 10.2.0.0/16"', "push: .*route: '10.2.0.0/16'"),
    "typo": ('push "rotue 10.2.0.0"', "push: .*'rotue'; did you mean 'route'"),
    "flag": ('push "redirect-gateway def"', "push: .*'def'"),
    "ccd": ("client-config-dir @/closed", "user 'nobody' may not enter"),
    "above-ccd": ("client-config-dir @/closed/ccd", "user 'nobody' may not enter"),
    "chroot": ("client-config-dir closed;chroot @/", "user 'nobody' may not enter"),
    "crl-dir": ("crl-verify @/closed dir", "user 'nobody' may not enter"),
    "capath": ("capath @/unlisted", "user 'nobody' may not list"),
    "hook": ("client-connect @/hook", "user 'nobody' may not run"),
    "tmp-dir": ("tmp-dir @/ccd;client-connect /bin/true", "may not write in"),
    "pool-file": ("ifconfig-pool-persist @/binary", "cannot read .*binary"),
    "status": ("status @/ccd", "is a directory"),
    "socket": ("management @/empty unix", "is not a socket"),
    "password": ("management @/new unix @/empty", "password is empty"),
    "hold": ("management tunnel 7505;management-hold", "cannot be reached"),
    "number": ("management-client-user 0;management @/new unix", "no user '0'"),
}


@cases(flaw=FLAWS, plane="tun")
async def check_names_what_would_fail_in_use(lab, flaw):
    lines, complaint = FLAWS[flaw]
    status, said = await run_check(fixture_with_root_only_files(lab), lines)
    assert status == 1 and re.search(rf"test\.conf:1: .*{complaint}", said), said


@cases(plane="tun")
async def check_passes_what_works(lab):
    fixture = fixture_with_root_only_files(lab)
    pushes = ["route files.test", "block-ipv4", "sndbuf 0", "cipher AES-256-GCM"]
    lines = [f'push "{option}"' for option in pushes]
    # 'up' runs as root, and in a chroot the modes of the folders above do not count.
    lines += ["up @/hook", "chroot @/closed/ccd", "client-config-dir ."]
    assert await run_check(fixture, ";".join(lines)) == (
        0,
        "Data plane: the kernel module (dco), if it is available,"
        " since no option rules it out.\nThe configuration is valid.",
    )

    fixture.write("ccd/bob", 'push "rotue 10.2.0.0"').chmod(0o600)
    status, said = await run_check(
        fixture,
        'push "dns server 1 transport DoH";push "vendor-thing";client-config-dir @/ccd;'
        "management 0.0.0.0 7505",
    )
    assert status == 0, said
    for warning in "conf:1: push", "conf:2: push", "bob:1: push", "may not read .*bob":
        assert re.search(f"warning: .*{warning}", said), (warning, said)
    assert "conf:4: management: anyone who reaches" in said


@cases(plane="tun")
async def mistaken_push_stops_no_server(lab):
    fixture = ServerFixture(lab)
    server = await fixture.start(FLAWS["typo"][0])
    assert server.process.count("warning: .*did you mean 'route'")
    await fixture.connect_client()


FILE_OPTIONS = [
    *("config", "extra-certs", "tls-crypt", "dh", "askpass", "crl-verify"),
    *("auth-gen-token-secret", "ifconfig-pool-persist", "management @/new unix"),
]


@cases(kind=["fifo", "silent-fifo", "device"], plane="tun")
async def check_ends_whatever_a_file_is(lab, kind):
    fixture = ServerFixture(lab)
    path = fixture.folder / "odd"
    if kind == "device":
        path.symlink_to("/dev/zero")
    else:
        os.mkfifo(path)
    if kind == "silent-fifo":
        lab.resources.callback(os.close, os.open(path, os.O_RDWR))

    processes = []
    for number, option in enumerate(FILE_OPTIONS):
        lines = fixture.expand(f"{option} {path}")
        processes.append(spawn_check(ServerFixture(lab, f"checker{number}"), lines))
    for process in processes:
        assert await process.wait() == 1
        assert process.count(r"test\.conf:1: .*/odd"), process.lines


@cases(plane="tun")
async def config_may_come_through_a_pipe(lab):
    fixture = ServerFixture(lab)
    config = fixture.write("test.conf", BASE)
    os.mkfifo(fixture.folder / "fifo")
    for command in (
        f'"$0" --check --config <(sleep 4; cat {config})',
        f'cat {config} | "$0" --check --config stdin',
        f'cat {config} >@/fifo & "$0" --check --config @/fifo',
    ):
        command = fixture.expand(command)
        process = fixture.host.spawn("bash", "-c", command, OURS.locate(), cwd=PKI)
        assert await process.wait() == 0, process.lines


@cases(plane="tun")
async def fifo_holds_up_no_running_server(lab):
    fixture = ServerFixture(lab)
    os.mkfifo(fixture.folder / "ccd/client2")
    fixture.script(
        "connect", '[ "$common_name" != client3 ] || { rm "$1"; mkfifo "$1"; }'
    )
    server = await fixture.start("client-config-dir @/ccd; client-connect @/connect")
    client = await fixture.connect_client("client1")
    await fixture.expect_refusal("client2 cannot be read: it is a FIFO", "client2")
    await fixture.expect_refusal("left options that cannot be read", "client3")
    await fixture.reload("tls-crypt @/ccd/client2", "tls-crypt: .*it is a FIFO")
    await await_connected(server, client)
    assert await server.process.stop() == 0
