# SPDX-License-Identifier: MIT
"""Configs in the shapes that installers, appliances and providers write.

The first line of each file in configs/ says whether openvpnd accepts it, or which
option it refuses. The files run unchanged: the tests supply the addresses, host
names and files that they refer to.
"""

import asyncio
import contextlib
import functools
import hashlib
import os
import re
import shutil
import signal
import socket
import ssl
import subprocess
from pathlib import Path

from lib import traffic
from lib.cases import cases
from lib.programs import OURS, OURS_ON_ANY_PLANE, READY, SCRATCH, STOCK, STOCK_2_7
from lib.tunnel import BULK_BYTES
from ovpntest.env import PKI
from ovpntest.wait import until

CONFIGS = Path(__file__).parent / "configs"
VERDICTS = {
    path.stem: path.read_text().splitlines()[0].split()[2:]
    for path in sorted(CONFIGS.glob("*.conf"))
}
ACCEPTED = [name for name, verdict in VERDICTS.items() if verdict == ["accept"]]
CLIENTS = [name for name in ACCEPTED if name.startswith("client-")]
SERVERS = [name for name in ACCEPTED if name.startswith("server-")]
PEERS = {"2.6": STOCK, "2.7": STOCK_2_7}
SERVER_ADDRESS = "192.0.2.1"
LOGIN = "alice\nopen sesame\n"

# The program sees neither the host's resolver nor its services.
ISOLATED = [
    *("unshare", "--mount", "sh", "-ec"),
    """
    mount -t tmpfs none /run
    for file in hosts resolv.conf nsswitch.conf; do
        [ ! -e /etc/$file ] || mount --bind etc/$file /etc/$file
    done
    exec "$@"
    """,
    "sh",
]


@functools.cache
def config_files():
    """A folder with every file that the configs name."""
    folder = Path(SCRATCH.name, "material")
    for name in ("ccd", "etc"):
        (folder / name).mkdir(parents=True)
    for name in ("ca.crt", "ca.key", "server.crt", "server.key", "ta.key", "dh.pem"):
        shutil.copy(PKI / name, folder)
    for suffix in ("crt", "key"):
        shutil.copy(PKI / f"client1.{suffix}", folder / f"client.{suffix}")
    (folder / "auth.txt").write_text(LOGIN)
    (folder / "etc/resolv.conf").write_text("nameserver 127.0.0.1\n")
    (folder / "etc/hosts").touch()
    (folder / "etc/nsswitch.conf").write_text("hosts: dns\n")
    (folder / "index").touch()
    (folder / "ca.cnf").write_text("[ca]\ndatabase = index\n")

    for command in (
        "openvpn --genkey tls-crypt-v2-server tc2-server.key",
        "openvpn --tls-crypt-v2 tc2-server.key"
        " --genkey tls-crypt-v2-client tc2-client.key",
        "openssl ca -gencrl -config ca.cnf -name ca -md sha256 -crldays 2"
        " -cert ca.crt -keyfile ca.key -out crl.pem",
    ):
        subprocess.run(command.split(), cwd=folder, check=True, capture_output=True)
    return folder


def stage(lab, name):
    folder = shutil.copytree(config_files(), lab.folder / name)
    lab.folder.chmod(0o755)
    return folder


def config_text(name):
    return (CONFIGS / f"{name}.conf").read_text()


async def check(lab, folder, *arguments):
    command = OURS.locate(), *arguments, "--check"
    process = lab.host("checker").spawn(*command, cwd=folder)
    return await process.wait(), process.lines


@cases(name=VERDICTS, plane="tun")
async def config_gets_its_verdict(lab, name):
    folder = stage(lab, "check")
    before = sorted(folder.rglob("*"))
    status, lines = await check(lab, folder, "--config", f"{CONFIGS / name}.conf")
    assert sorted(folder.rglob("*")) == before
    if VERDICTS[name][0] != "refuse":
        assert status == 0, lines
        return
    _, option = VERDICTS[name]
    number = [line.split()[0] for line in config_text(name).splitlines()].index(
        option
    ) + 1
    refusal = rf"{name}\.conf:{number}: {option}: .*not supported.*; \w+"
    assert status == 1 and re.search(refusal, "\n".join(lines)), lines


def inlined(text, folder):
    def block(match):
        option, path = match[1], folder / match[2]
        direction = f"key-direction{match[3]}\n" if match[3] else ""
        return f"{direction}<{option}>\n# {path.name}\n{path.read_text()}</{option}>"

    options = "ca|cert|key|dh|tls-auth|tls-crypt|tls-crypt-v2|crl-verify"
    return re.sub(rf"(?m)^({options}) (\S+\.\w+)( [01])?$", block, text)


def as_on_windows(text):
    return "\ufeff" + text.replace("\n", "\r\n")


def as_typed(text):
    def retype(match):
        return f"{match[1]} {match[2].swapcase()}"

    algorithms = r"auth|[\w-]*cipher[\w-]*|tls-groups|ecdh-curve"
    text = re.sub(rf"(?m)^({algorithms}) (.*)", retype, text)
    return re.sub(r"(?m)^([\w-]+) (.*)", r"\t\1\t\2\t", text)


def rewrite(folder, text, form):
    """Change the folder's files and the config as a user's tools might have."""
    if form == "inline":
        return as_on_windows(inlined(text, folder))
    if form == "windows":
        for path in folder.glob("*.*"):
            path.write_text(as_on_windows(path.read_text()))
        return as_on_windows(as_typed(text))
    return text


@cases(form=["inline", "windows"], plane="tun")
async def configs_are_valid_however_they_were_saved(lab, form):
    for name in ACCEPTED:
        folder = stage(lab, name)
        (folder / "test.conf").write_text(rewrite(folder, config_text(name), form))
        status, lines = await check(lab, folder, "--config", "test.conf")
        assert status == 0, (name, lines)


def serve_names(lab, host):
    """Answer every query for an IPv4 address with the server's."""
    server = host.socket(socket.AF_INET, socket.SOCK_DGRAM)
    server.bind(("127.0.0.1", 53))
    record = bytes.fromhex("c00c 0001 0001 00000000 0004")
    record += socket.inet_aton(SERVER_ADDRESS)

    def answer():
        query, source = server.recvfrom(512)
        question = query[12 : query.index(0, 12) + 5]
        count = int(question.endswith(b"\0\1\0\1"))
        header = query[:2] + bytes([0x81, 0x80, 0, 1, 0, count, 0, 0, 0, 0])
        server.sendto(header + question + record * count, source)

    loop = asyncio.get_running_loop()
    loop.add_reader(server, answer)
    lab.resources.callback(loop.remove_reader, server)


async def two_hosts(lab):
    server, client = lab.host("server"), lab.host("client")
    link = await lab.link(server, client)
    await server.ip(f"address add {SERVER_ADDRESS}/32 dev {link.device}")
    await client.ip(f"route add default via {link.address(1)}")
    serve_names(lab, client)
    return server, client


def kill_background(pid_file):
    """Lab.close() kills only its own children, and 'daemon' forks."""
    with contextlib.suppress(FileNotFoundError, ProcessLookupError):
        os.kill(int(pid_file.read_text()), signal.SIGKILL)


def launch(host, program, text, form="plain"):
    folder = stage(host.lab, host.name)
    (folder / "test.conf").write_text(rewrite(folder, text, form))
    for name in values(text, "writepid"):
        host.lab.resources.callback(kill_background, folder / name)
    if program.ours and values(text, "fragment"):
        program = OURS_ON_ANY_PLANE
    command = program.command(Path("test.conf"))
    return host.spawn(*ISOLATED, *command, name=program.name, cwd=folder)


def values(text, option):
    return re.findall(rf"(?m)^{option} (.*)$", text)


def matching_options(text):
    """The options that the peer of this config needs in order to connect."""
    lines = [f"auth {digest}" for digest in values(text, "auth")]
    lines += re.findall(r"(?m)^(?:comp-lzo.*|compress|tls-crypt .*|tun-mtu .*)$", text)
    lines += [f"fragment {size}" for size in values(text, "fragment")]
    is_client = not {"client", "tls-client"}.isdisjoint(text.splitlines())
    if values(text, "tls-auth"):
        lines.append(f"tls-auth ta.key {int(not is_client)}")
    if values(text, "tls-crypt-v2"):
        lines.append(f"tls-crypt-v2 tc2-{'server' if is_client else 'client'}.key")
    proto = "tcp" if re.search(r"(?m)^proto tcp", text) else "udp"
    return "\n".join([*lines, f"proto {proto}", "dev tun", "verb 3", "ca ca.crt", ""])


def stock_server_for(text):
    options = matching_options(text) + (
        "server 10.8.0.0 255.255.255.0\ntopology subnet\nmultihome\n"
        "cert server.crt\nkey server.key\ndh none\n"
        f"port {values(text, 'remote')[0].split()[1]}\n"
    )
    if values(text, "auth-user-pass"):
        options += "script-security 2\n"
        options += "auth-user-pass-verify '/usr/bin/cmp ../login' via-file\n"
    if not values(text, "cert"):
        options += "verify-client-cert none\n"
    return options


def stock_client_for(text):
    options = matching_options(text) + (
        f"client\nremote {SERVER_ADDRESS}\nremote-cert-tls server\n"
        "cert client.crt\nkey client.key\npull-filter ignore dhcp-option\n"
    )
    if "auth-user-pass-" in text:
        options += "auth-user-pass auth.txt\n"
    return options


async def carry(client, server, address):
    await traffic.reach(client, server, address)
    await traffic.transfer(*await traffic.connect(client, server, address), BULK_BYTES)


@cases(name=CLIENTS, peer=["2.7"], form=["plain"], long=True)
@cases(name=CLIENTS, peer=["2.6"], form=["inline", "windows"], long=True)
@cases(name=CLIENTS, peer=["2.6"], form=["plain"], smoke="*-lzostub-*")
async def client_config_carries_traffic(lab, name, peer, form):
    server, client = await two_hosts(lab)
    (lab.folder / "login").write_text(LOGIN)
    await launch(server, PEERS[peer], stock_server_for(config_text(name))).expect(READY)
    await launch(client, OURS, config_text(name), form).expect(READY)
    await carry(client, server, "10.8.0.1")


async def admit_by_management(lab):
    """Release the server's hold, and let the first client in."""
    path = lab.folder / "server/mgmt.sock"

    async def connected():
        try:
            return await asyncio.open_unix_connection(path)
        except (FileNotFoundError, ConnectionRefusedError):
            return None

    reader, writer = await until("the management socket", connected)
    lab.resources.callback(writer.close)

    async def answer():
        await reader.readuntil(b"ENTER PASSWORD:")
        writer.write(LOGIN.splitlines()[0].encode() + b"\n")
        await reader.readuntil(b">HOLD:")
        writer.write(b"hold release\n")
        await reader.readuntil(b">CLIENT:CONNECT,")
        ids = (await reader.readline()).decode().strip().split(",")
        writer.write(f"client-auth-nt {' '.join(ids)}\n".encode())

    lab.resources.callback(asyncio.create_task(answer()).cancel)


def pinning_our_client(text):
    der = ssl.PEM_cert_to_DER_cert((PKI / "client1.crt").read_text())
    return text.replace(":".join(["22"] * 32), hashlib.sha256(der).digest().hex(":"))


@cases(name=SERVERS, peer=["2.7"], form=["plain"], long=True)
@cases(name=SERVERS, peer=["2.6"], form=["inline", "windows"], long=True)
@cases(name=SERVERS, peer=["2.6"], form=["plain"], smoke="*-ecdsa-*")
async def server_config_carries_traffic(lab, name, peer, form):
    text = pinning_our_client(config_text(name))
    server, client = await two_hosts(lab)
    launch(server, OURS, text, form)
    if "management-client-auth" in text:
        await admit_by_management(lab)
    await launch(client, PEERS[peer], stock_client_for(text)).expect(READY)
    network, last = values(text, "server")[0].split()[0].rsplit(".", 1)
    await carry(client, server, f"{network}.{int(last) + 1}")
