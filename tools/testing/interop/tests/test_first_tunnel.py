# SPDX-License-Identifier: MIT
"""The config and the profiles that ovpnctl writes, in use."""

from lib import traffic
from lib.cases import cases
from lib.programs import OURS, READY, STOCK, STOCK_2_7
from lib.server_dir import ODD_NAME, ServerDir
from lib.tunnel import AS_CLIENT, AS_SERVER, Pair

SERVER_IP = "10.8.0.1"


@cases(
    pair=[AS_SERVER, AS_CLIENT, Pair(OURS, STOCK_2_7)],
    proto=["udp", "tcp"],
    smoke="*/2.6-to-*/udp",
)
async def first_profile_connects(lab, pair, proto):
    server_dir, host = ServerDir(lab), lab.host("client")
    link = await lab.link(server_dir.host, host)
    settings = ["proto", proto, "port", "443", "network", "10.9.4.0/22"]
    await server_dir.run_json(
        "init", link.address(1), *settings, "network6", "fd00:9::/64"
    )
    await server_dir.run_json("client", "add", ODD_NAME)
    server = await server_dir.start(pair.server)
    await server_dir.start_client(host, pair.client, ODD_NAME).expect(READY)

    await server.expect(ODD_NAME)
    for address in ("10.9.4.1", "fd00:9::1"):
        await traffic.reach(host, server_dir.host, address)
    assert "/22" in "".join(await host.ip("address show tun0"))


@cases(plane="tun")
async def first_config_does_not_fragment(lab):
    """The worst case: IPv6 outside, epoch records, and the documented path MTU."""
    server_dir, host = ServerDir(lab), lab.host("client")
    link = await lab.link(server_dir.host, host)
    await server_dir.run_json("init", link.address(1, ipv6=True))
    await server_dir.run_json("client", "add", "alice")
    for end in (server_dir.host, host):
        await end.ip(f"link set {link.device} mtu 1476")
    await server_dir.start(OURS)
    await server_dir.start_client(host, OURS, "alice").expect(READY)
    await traffic.reach(host, server_dir.host, SERVER_IP)

    for end in (server_dir.host, host):
        assert " mtu 1400 " in (await end.ip("link show tun0"))[0]
    await traffic.Datagrams(host, server_dir.host, SERVER_IP).echo(bytes(1400 - 28))
    for end in (server_dir.host, host):
        counters = dict(map(str.split, await end.run("cat", "/proc/net/snmp6")))
        assert counters["Ip6FragOKs"] == "0"


@cases(plane="tun")
async def revoking_disconnects_that_client(lab):
    server_dir = ServerDir(lab)
    hosts = {name: lab.host(name) for name in ("alice", "bob")}
    link = await lab.link(server_dir.host, hosts["alice"])
    other = await lab.link(server_dir.host, hosts["bob"])
    await hosts["bob"].ip(f"route add {link.address(1)} via {other.address(1)}")
    # The server listens on both families, and its clients come by IPv4.
    await server_dir.run_json("init", "vpn.example.com")
    template = server_dir.folder / "profile.txt"
    moved = template.read_text().replace("vpn.example.com", link.address(1))
    template.write_text(moved)
    server = await server_dir.start(OURS)
    clients = {}
    for name, host in hosts.items():
        await server_dir.run_json("client", "add", name)
        clients[name] = server_dir.start_client(host, STOCK, name)
        await clients[name].expect(READY)
        await traffic.reach(host, server_dir.host, SERVER_IP)

    async with traffic.lossless_ping(hosts["bob"], SERVER_IP):
        await server_dir.run_json("client", "revoke", "alice")
        await server.expect("alice/.*disconnected.*revoked")
    assert not server.count("bob/.*disconnected")

    await clients["alice"].stop()
    seen = len(server.lines)
    old = server_dir.start_client(hosts["alice"], STOCK, "alice")
    await server.expect("refused.*revoked", seen)
    await old.stop()
    assert not old.count(READY)

    await server_dir.run_json("client", "add", "alice", "file", "again.ovpn")
    await server_dir.start_client(hosts["alice"], STOCK, "again").expect(READY)
    await traffic.reach(hosts["alice"], server_dir.host, SERVER_IP)
