# SPDX-License-Identifier: MIT
"""Debian's tinyproxy, microsocks, Dante and Squid, on the server's host."""

import asyncio
import functools
from pathlib import Path

from ovpntest.command import output
from ovpntest.env import TOP
from ovpntest.netns import Host, Lab
from ovpntest.process import Process

from lib.management import connect_socket
from lib.routing import ROUTED_SERVER, prepare_routed
from lib.tunnel import AS_CLIENT, Tunnel

PROXY = "203.0.113.5"
PROXY_PORT = 1080
SERVER = ROUTED_SERVER[False]
# Only the proxies can resolve it.
SERVER_NAME = "vpn.test"
USER, PASSWORD = "alice", "s3cret"


async def prepare_proxied(
    lab: Lab, proto: str, client: str, server: str = "", remote: str = SERVER_NAME
) -> Tunnel:
    """A stock server and our client. In `client`, @ stands for the proxy."""
    client = client.replace("@", f"{PROXY} {PROXY_PORT}")
    tunnel = await prepare_routed(
        lab, AS_CLIENT, server=f"local {SERVER}; {server}", client=client
    )
    for end in (tunnel.server, tunnel.client):
        end.options = end.options.replace("proto udp4", f"proto {proto}")
    options = tunnel.client.options
    tunnel.client.options = options.replace(f"remote {SERVER} ", f"remote {remote} ")
    await tunnel.server.host.add_addresses(PROXY)
    return tunnel


@functools.cache
def unpacked() -> Path:
    return Path(output(TOP / "scripts/proxies.sh"))


async def _start(host: Host, *command: str | Path, at: str = PROXY) -> Process:
    hosts = host.lab.folder / "hosts"
    hosts.write_text(f"{SERVER} {SERVER_NAME}\n")
    setup = f"mount --bind {hosts} /etc/hosts || exit;"
    setup += '[ ! -d /dev/shm ] || mount -t tmpfs shm /dev/shm; "$@"; exit'
    # The shell stays as the first process of a PID namespace, so that the proxy and
    # its children end with it, even when they have changed their user.
    unshare = ["unshare", "--mount", "--pid", "--kill-child", "sh", "-c", setup, "-"]
    process = host.spawn(*unshare, *map(str, command), name="proxy")
    (await connect_socket(host, (at, PROXY_PORT))).close()
    return process


async def _start_unpacked(
    host: Host, program: str, *arguments: str | Path, at: str = PROXY
) -> Process:
    root = await asyncio.to_thread(unpacked)
    folders = [*root.glob("lib/*-linux-*"), *root.glob("usr/lib/*-linux-*")]
    env = f"LD_LIBRARY_PATH={':'.join(map(str, folders))}"
    return await _start(host, "env", env, root / program, *arguments, at=at)


def _config(host: Host, text: str) -> Path:
    path = host.lab.folder / "proxy.conf"
    path.write_text(text.replace("; ", "\n") + "\n")
    return path


async def tinyproxy(host: Host, login: bool = False, options: str = "") -> Process:
    options += f"; BasicAuth {USER} {PASSWORD}" if login else ""
    config = _config(host, f"Listen {PROXY}; Port {PROXY_PORT}; Timeout 600; {options}")
    return await _start(host, "tinyproxy", "-d", "-c", config)


async def microsocks(host: Host, login: bool = False) -> Process:
    options = ["-u", USER, "-P", PASSWORD] if login else []
    return await _start(
        host, "microsocks", "-i", PROXY, "-p", f"{PROXY_PORT}", *options
    )


async def dante(host: Host, at: str = PROXY) -> Process:
    config = _config(
        host,
        f"logoutput: stderr; internal: {at} port = {PROXY_PORT}; external: {PROXY}; "
        "clientmethod: none; socksmethod: none; "
        "client pass { from: 0/0 to: 0/0 }; socks pass { from: 0/0 to: 0/0 }",
    )
    pid_file = host.lab.folder / "proxy.pid"
    return await _start_unpacked(
        host, "usr/sbin/danted", "-f", config, "-p", pid_file, at=at
    )


async def squid(host: Host) -> Process:
    """It demands a login by Digest."""
    root = await asyncio.to_thread(unpacked)
    folder = host.lab.folder
    folder.chmod(0o755)
    # Squid gives root up, and may then be unable to reach the cache.
    await host.run("cp", f"{root}/usr/lib/squid/digest_file_auth", f"{folder}")
    await host.run(
        "cp", "-rL", f"{root}/usr/share/squid-langpack/templates", f"{folder}"
    )
    (folder / "users").write_text(f"{USER}:{PASSWORD}\n")
    config = _config(
        host,
        f"http_port {PROXY}:{PROXY_PORT}; visible_hostname proxy; pid_filename none; "
        "cache_effective_user nobody; cache_log /dev/null; access_log none; "
        f"pinger_enable off; mime_table /dev/null; icon_directory {folder}; "
        f"error_directory {folder}/templates; err_page_stylesheet /dev/null; "
        "unlinkd_program /bin/true; logfile_daemon /bin/true; "
        "dns_nameservers 127.0.0.1; netdb_filename none; cache_mem 0; "
        f"auth_param digest program {folder}/digest_file_auth {folder}/users; "
        "auth_param digest realm the office; acl known proxy_auth REQUIRED; "
        "http_access allow known; max_filedescriptors 256",
    )
    return await _start_unpacked(host, "usr/sbin/squid", "-N", "-d1", "-f", config)
