# SPDX-License-Identifier: MIT
"""PUSH_UPDATE in both roles: from the management interface, and from a reload."""

import contextlib
import re
import signal
import socket

from lib import traffic
from lib.cases import cases
from lib.files import lines_of, script, shared_file
from lib.leaks import DISCARD_PORT, Sender
from lib.management import Session, connect_socket, management_option, socket_path
from lib.name_server import NameServer
from lib.programs import OPENVPN_3, OURS, READY, STOCK, STOCK_2_7
from lib.resolvers import STUB, System
from lib.routing import INTERNET_HOST, assert_tunnelled, prepare_routed, routes
from lib.server_fixture import ServerFixture, start_crowd
from lib.tunnel import ITSELF, Pair, await_connected, reconnected
from ovpntest.wait import until

FROM_2_7 = Pair(STOCK_2_7, OURS)
TO_2_7 = Pair(OURS, STOCK_2_7)
IN_FORCE = "new options are in force"
DONE = "SUCCESS: push-update command succeeded"
NOBODY = "user nobody; group nogroup"


def pushes(*options):
    return "; ".join(f'push "{option}"' for option in options)


def net(number):
    return f"route 10.{number}.0.0 255.255.0.0"


async def manage(lab, server):
    return Session(await connect_socket(server.host, socket_path(lab, "server")))


async def push_update(session, options, clients=1, cid=None):
    target = "broad" if cid is None else f"cid {cid}"
    await session.expect(
        f'push-update-{target} "{options}"', f"SUCCESS: {clients} client(s) updated"
    )
    assert await session.answer() == [DONE]


def reload_with(server, options):
    (server.host.lab.folder / "server.conf").write_text(options.replace(";", "\n"))
    server.process.send(signal.SIGHUP)


async def await_update(client, line):
    await client.process.expect(IN_FORCE if client.program.ours else READY, line)


class Managed:
    """A tunnel whose server gets management commands."""

    session: Session

    def __init__(self, tunnel):
        self.tunnel = tunnel
        self.client = tunnel.client

    @classmethod
    async def prepare(cls, lab, pair, server="", client=""):
        # An idle OpenVPN 2.7 server sends an update only when a timer wakes it.
        wake = "" if pair.server.ours else "ping 1"
        server = f"{management_option(lab)}; {wake}; {server}"
        return cls(await prepare_routed(lab, pair, server=server, client=client))

    async def start(self):
        await self.tunnel.start()
        self.session = await manage(self.client.host.lab, self.tunnel.server)
        return self

    async def update(self, options, cid=None):
        line = len(self.client.process.lines)
        await push_update(self.session, options, cid=cid)
        await await_update(self.client, line)


async def start_managed(lab, pair, server="", client=""):
    return await (await Managed.prepare(lab, pair, server, client)).start()


async def tunnelled(client):
    """The prefixes that have a route into the tunnel."""
    return {line.split()[0] for line in await routes(client.host) if "dev tun0" in line}


@contextlib.asynccontextmanager
async def nothing_lost_or_leaked(tunnel, *addresses):
    receiver = tunnel.server.host.socket(socket.AF_INET6, socket.SOCK_DGRAM)
    receiver.setsockopt(socket.SOL_SOCKET, traffic.SO_RCVBUFFORCE, 1 << 27)
    receiver.bind(("::", DISCARD_PORT))
    # On a loaded machine, the daemons may be kept waiting for longer than 500 packets.
    for end in (tunnel.client, tunnel.server):
        await end.host.ip("link set tun0 txqueuelen 10000")
    sender = Sender(tunnel.client.host, *addresses)
    sender.start()
    await sender.send_more(20)
    yield
    await sender.assert_no_leak()
    arrived = 0

    async def all_arrived():
        nonlocal arrived
        with contextlib.suppress(BlockingIOError):
            while receiver.recv(256):
                arrived += 1
        return arrived == sender.tried

    await until(f"all {sender.tried} datagrams to arrive", all_arrived)


@cases(pair=[FROM_2_7, ITSELF], user=["root", "nobody"], smoke="*-2.7/nobody")
async def update_moves_routes_under_traffic(lab, pair, user):
    """Each set of routes covers the two hosts that the traffic goes to."""
    narrow = "route 192.0.2.0 255.255.255.0", "route-ipv6 2001:db8:ee::/64"
    own = f"{net(99)}; {NOBODY * (user == 'nobody')}"
    managed = await start_managed(lab, pair, pushes(*narrow, net(1)), own)
    client, tunnel = managed.client, managed.tunnel
    rules = await client.host.run("ip", "rule")
    local = {"10.99.0.0/16"}
    async with nothing_lost_or_leaked(tunnel, *INTERNET_HOST.values()):
        await managed.update(f"route 192.0.0.0 255.255.0.0, {net(2)}")
        wide = local | {"192.0.0.0/16", "10.2.0.0/16"}
        assert await tunnelled(client) == wide | {"2001:db8:ee::/64"}
        await managed.update("route-ipv6 2001:db8:ee::/48, route-metric 7")
        assert await tunnelled(client) == wide | {"2001:db8:ee::/48"}
        assert sum("metric 7" in line for line in await routes(client.host)) == 4

        await managed.update("-route, -route-ipv6, redirect-gateway def1 ipv6")
        halves = {"0.0.0.0/1", "128.0.0.0/1"}
        assert {net for net in await tunnelled(client) if "." in net} == local | halves
        await managed.update("route-gateway 10.8.0.254")
        await managed.update(f"-redirect-gateway, -route-metric, {','.join(narrow)}")
    assert await tunnelled(client) == local | {"192.0.2.0/24", "2001:db8:ee::/64"}
    assert not any("unreachable" in line for line in await routes(client.host))
    assert await client.host.run("ip", "rule") == rules
    assert not client.process.count("WARNING")
    tunnel.assert_never_reconnected()


@cases(pair=[FROM_2_7])
async def update_to_a_full_tunnel_fails_closed(lab, pair):
    managed = await start_managed(lab, pair, "explicit-exit-notify")
    client = managed.client
    await managed.update("redirect-gateway def1 ipv6")
    sender = Sender(client.host, *INTERNET_HOST.values())
    sender.start()
    await managed.update("block-ipv6")
    assert "2000::/4" not in await tunnelled(client)
    await managed.update("-block-ipv6")
    await assert_tunnelled(managed.tunnel, ipv6=True)
    line = len(client.process.lines)
    await managed.tunnel.server.process.stop()
    await client.process.expect("connecting to", line)
    await sender.assert_no_leak()


@cases(pair=[FROM_2_7])
async def update_obeys_pull_filter(lab, pair):
    own = 'pull-filter ignore "route 10.2."; pull-filter reject "route 10.3."'
    managed = await start_managed(
        lab, pair, pushes(net(1)), f"{own}; pull-filter ignore redirect-gateway"
    )
    await managed.update(f"{net(2)}, ?{net(4)}, redirect-gateway def1, ?novelty 1")
    assert await tunnelled(managed.client) == {"10.4.0.0/16"}
    await push_update(managed.session, net(3))
    await managed.client.process.expect("pull-filter rejects .*route 10.3")
    await reconnected(managed.client)
    assert await tunnelled(managed.client) == {"10.1.0.0/16"}


@cases(pair=[FROM_2_7])
async def update_keeps_an_option_that_mentions_the_token(lab, pair):
    seen = shared_file(lab, "seen")
    hook = script(lab.folder / "up", f'echo "$foreign_option_1" >> {seen}')
    option = "dhcp-option DOMAIN auth-token.example"
    own = f"script-security 2; up {hook}"
    managed = await start_managed(lab, pair, pushes(option), own)
    await managed.update(net(2))
    assert await lines_of(seen, 2) == [option, option]


@cases(pair=[FROM_2_7])
async def update_obeys_route_nopull(lab, pair):
    managed = await start_managed(lab, pair, client=f"route-nopull; {net(99)}")
    await push_update(managed.session, f"-route, {net(1)}, redirect-gateway def1")
    await managed.update("tun-mtu 1400")
    assert await tunnelled(managed.client) == {"10.99.0.0/16"}
    assert managed.client.process.count(IN_FORCE) == 1


@cases(pair=[FROM_2_7], smoke="*")
async def update_changes_mtu_and_keepalive(lab, pair):
    managed = await start_managed(lab, pair, pushes("ping 20"), NOBODY)
    client = managed.client
    async with nothing_lost_or_leaked(managed.tunnel, "10.8.0.1", "fd00:8::1"):
        await managed.update("tun-mtu 1400, keepalive 1 100")
    assert (await client.device())["mtu"] == 1400
    await client.await_counter("events", "tx_keepalives", 3)
    await managed.update("-tun-mtu")
    assert (await client.device())["mtu"] == 1500
    await managed.tunnel.carry()
    managed.tunnel.assert_never_reconnected()


@cases(pair=[FROM_2_7, ITSELF])
async def update_changes_addresses(lab, pair):
    managed = await start_managed(lab, pair, pushes("redirect-gateway def1"), NOBODY)
    client = managed.client
    await client.host.ip("route add 10.77.0.0/16 dev tun0")
    before = await routes(client.host)
    sender = Sender(client.host, INTERNET_HOST[False], "10.8.0.1")
    sender.start()
    await managed.update("ifconfig 10.8.0.50 255.255.255.0", cid=0)
    await managed.update("ifconfig-ipv6 fd00:8::50/64 fd00:8::1", cid=0)
    await sender.assert_no_leak()
    listed = "\n".join(await client.host.ip("address show dev tun0 scope global"))
    assert re.findall(r"inet6? (\S+)", listed) == ["10.8.0.50/24", "fd00:8::50/64"]
    assert await routes(client.host) == before
    for address in ("10.8.0.1", "fd00:8::1"):
        await traffic.reach(client.host, managed.tunnel.server.host, address)
    managed.tunnel.assert_never_reconnected()


@cases(pair=[FROM_2_7, TO_2_7])
async def update_runs_the_scripts_as_openvpn_does(lab, pair):
    calls = shared_file(lab, "calls")
    hook = script(lab.folder / "hook", f"echo $script_type $route_network_1 >>{calls}")
    hooks = (f"{name} {hook}" for name in ("up", "down", "route-up", "route-pre-down"))
    own = f"script-security 2; {'; '.join(hooks)}"
    managed = await start_managed(lab, pair, pushes(net(1)), own)
    await managed.update(net(2))
    assert (await lines_of(calls, 6))[2:] == [
        *("route-pre-down 10.1.0.0", "down 10.1.0.0"),
        *("up 10.2.0.0", "route-up 10.2.0.0"),
    ]


@cases(restart=["up-restart", "plain"])
async def update_runs_no_script_that_may_need_root(lab, restart):
    calls = shared_file(lab, "calls")
    hook = script(lab.folder / "hook", f"echo $foreign_option_1 >>{calls}")
    own = f"{NOBODY}; script-security 2; up {hook}; {restart.replace('plain', '')}"
    managed = await start_managed(lab, ITSELF, pushes("dhcp-option DOMAIN old"), own)
    await managed.update(f"dhcp-option DOMAIN new, {net(1)}")
    seen = calls.read_text().split()[2::3]
    assert seen == (["old"] if restart == "plain" else ["old", "new"])
    assert managed.client.process.count("not run again") == (restart == "plain")
    assert await tunnelled(managed.client) == {"10.1.0.0/16"}


@cases(pair=[FROM_2_7])
async def update_waits_for_a_tunnel_that_is_opening(lab, pair):
    hook = script(
        lab.folder / "hook", f"until [ -e {lab.folder}/go ]; do sleep 0.05; done"
    )
    own = f"script-security 2; route-up {hook}"
    managed = await Managed.prepare(lab, pair, pushes(net(1)), own)
    await managed.tunnel.launch()
    await managed.client.process.expect("added the route to 10.1")
    session = await manage(lab, managed.tunnel.server)
    await push_update(session, net(2))
    await managed.client.process.expect("updated: route 10.2")
    (lab.folder / "go").touch()
    await managed.client.process.expect(IN_FORCE)
    assert await tunnelled(managed.client) == {"10.2.0.0/16"}


@cases(plane="tun", package=["systemd-resolved", "resolvconf", "openresolv"])
async def update_replaces_dns_without_a_gap(lab, package):
    managed = await Managed.prepare(
        lab, FROM_2_7, pushes("dhcp-option DNS 10.8.0.1"), NOBODY
    )
    tunnel, lan = managed.tunnel, managed.tunnel.link.address(1)
    # A query to a missing local server then fails at once.
    await tunnel.client.host.ip("link set lo up")
    system = System(tunnel.client.host)
    await system.install(package)
    if package == "systemd-resolved":
        await system.start_resolved()
        await system.run(f"ln -s {STUB} /etc/resolv.conf; resolvectl dns eth1 {lan}")
    else:
        if package == "resolvconf":
            await system.run(
                "ln -s /run/resolvconf/resolv.conf /etc; resolvconf --enable-updates"
            )
        await system.run(f"echo nameserver {lan} | resolvconf -a eth1.dhclient")
    system.wrap(tunnel.client)
    await managed.start()
    await tunnel.server.host.ip("address add 10.8.0.200 dev lo")
    of_lan = NameServer(tunnel.server.host, "192.0.2.1", at=lan)
    NameServer(tunnel.server.host, "192.0.2.2", at="10.8.0.1")
    NameServer(tunnel.server.host, "192.0.2.3", at="10.8.0.200")

    end = lab.folder / "end"
    loop = f"until [ -e {end} ]; do getent ahostsv4 n$((i += 1)).test; done"
    asker = system.spawn("sh", "-c", loop, name="asker")
    await asker.expect("192.0.2.2")
    await managed.update("-dhcp-option, dns server 1 address 10.8.0.200")
    await asker.expect("192.0.2.3")
    end.touch()
    await asker.wait()
    assert not of_lan.asked
    await managed.update("dns search-domains corp.test")
    assert await system.look_up("a.test") == "192.0.2.1"
    await managed.update("-dns")
    assert "corp.test" not in "".join(await system.run("cat /etc/resolv.conf"))
    assert not tunnel.client.process.count("WARNING")


@cases()
async def management_updates_one_client_or_all(lab):
    fixture = ServerFixture(lab)
    fixture.write("ccd/client2", "iroute 10.5.0.0 255.255.0.0")
    server = await fixture.start(
        f"{management_option(lab)}; client-config-dir @/ccd; {pushes(net(1))}"
    )
    stock = await fixture.connect_client("client1", program=STOCK_2_7)
    ours = await fixture.connect_client("client2", program=OURS)
    old = await fixture.connect_client("client3")
    session = await manage(lab, server)
    ids = {row["Common Name"]: row["Client ID"] for row in await session.clients()}

    for command, cause in [
        ('cid 99 "-route"', "no such client"),
        (f'cid {ids["client3"]} "-route"', "does not announce"),
        ('broad "-route, ping 5"', "'ping 5': it cannot change"),
        ('broad "-route 10.1.0.0"', "takes no arguments"),
        ('broad "?-route, -"', "'-': it cannot change"),
        ('broad "route 10.1.0.0 255.0.255.0"', "255.0.255.0"),
        (f'broad "dns {"x" * 300}"', "longer than 255"),
        ('broad " , "', "no option"),
        ("broad route 10.2.0.1", "quotes"),
        ('broad "ifconfig 10.8.0.9 255.255.255.0"', "for one client"),
        (f'cid {ids["client1"]} "ifconfig {ours.address} 255.255.255.0"', "in use"),
        (f'cid {ids["client1"]} "ifconfig 10.8.0.1 255.255.255.0"', "in use"),
        (f'cid {ids["client1"]} "-ifconfig"', "without an address"),
    ]:
        [reply] = await session.ask(f"push-update-{command}")
        assert re.match(f"ERROR: push-update command failed: .*{cause}", reply), reply

    lines = [len(client.process.lines) for client in (stock, ours)]
    await push_update(session, f"{net(5)}, -?block-outside-dns", clients=2)
    for client, line in zip((stock, ours), lines):
        await await_update(client, line)
    assert await tunnelled(stock) == {"10.5.0.0/16"}
    assert await tunnelled(ours) == set()

    line = len(ours.process.lines)
    await push_update(session, net(6), cid=ids["client2"])
    await await_update(ours, line)
    assert await tunnelled(ours) == {"10.6.0.0/16"}
    assert stock.process.count("PUSH_UPDATE") == 1
    assert await tunnelled(old) == {"10.1.0.0/16"}
    await await_connected(server, stock, ours, old)
    assert not server.process.count("disconnected")


@cases(client=[STOCK_2_7, OURS], smoke="*/2.7")
async def management_gives_a_client_another_address(lab, client):
    fixture = ServerFixture(lab)
    fixture.write("ccd/client1", "iroute 10.5.0.0 255.255.0.0")
    fixture.script("learn", '[ "$2" != 10.8.0.66 ]')
    server = await fixture.start(
        f"{management_option(lab)}; client-config-dir @/ccd; learn-address @/learn;"
        "server-ipv6 fd00:8::/64"
    )
    end = await fixture.connect_client("client1", program=client)
    await end.host.ip("address add 10.5.0.1 dev lo")
    session = await manage(lab, server)

    async def move(address, more=""):
        await push_update(session, f"ifconfig {address} 255.255.0.0{more}", cid=0)

    # The first is outside the server's subnet, and the second is the pool's next.
    for address, more in ("10.8.1.7", ", -ifconfig-ipv6"), ("10.8.0.3", ""):
        line = len(end.process.lines)
        await move(address, more)
        await await_update(end, line)
        for target in (address, "10.5.0.1"):
            await traffic.reach(server.host, end.host, target)
    [row] = await session.clients()
    assert (row["Virtual Address"], row["Virtual IPv6 Address"]) == ("10.8.0.3", "")
    assert await tunnelled(server) == {"10.5.0.0/16"}
    learned = [" ".join(c.args[:2]) for c in await fixture.await_calls("learn", 8)]
    assert learned[3:] == [
        *("add 10.8.1.7", "delete 10.8.0.2", "delete fd00:8::1000"),
        *("add 10.8.0.3", "delete 10.8.1.7"),
    ]
    other = await fixture.connect_client("client2")
    assert other.address == "10.8.0.4"
    assert not server.process.count("disconnected")

    await move("10.8.0.66")
    await server.process.expect("disconnected: it cannot have 10.8.0.66")


@cases(client=[STOCK_2_7, OURS], proto=["udp", "tcp"], smoke="*/2.7/udp")
async def reload_sends_what_has_changed(lab, client, proto):
    fixture = ServerFixture(lab)
    server = await fixture.start(f"proto {proto}; server-ipv6 fd00:8::/64")
    end = await fixture.connect_client("client1", f"proto {proto}", client)

    async def reload(*options):
        line = len(end.process.lines)
        await fixture.reload(pushes(*options))
        await await_update(end, line)
        return await tunnelled(end)

    # This takes several messages.
    many = [net(number) for number in range(100, 200)]
    prefixes = {f"10.{number}.0.0/16" for number in range(100, 200)}
    same = "route-ipv6 fd01::/64", "redirect-private def1", "block-outside-dns"
    assert await reload(*many, *same) == prefixes | {"fd01::/64"}
    # An option that cannot be updated waits for the next connection.
    await fixture.reload(pushes(*many, *same, "inactive 5000"))
    assert await reload(net(1), same[0]) == {"10.1.0.0/16", "fd01::/64"}
    assert end.process.count("route-ipv6 fd01") == 1
    assert await reload() == set()
    assert server.process.count("is sent its changed options") == 3
    await await_connected(server, end)
    assert not server.process.count("disconnected")


@cases(pair=[TO_2_7, ITSELF])
async def reload_keeps_the_default_route_until_it_is_removed(lab, pair):
    """OpenVPN 2.7 drops its redirect-gateway on an update that has only routes."""
    calls = shared_file(lab, "calls")
    hook = script(lab.folder / "hook", f"echo $foreign_option_1 >>{calls}")
    managed = await Managed.prepare(lab, pair, client=f"script-security 2; up {hook}")
    server, client = managed.tunnel.server, managed.client
    base, full = server.options, "redirect-gateway def1 ipv6"
    server.options += f"; {pushes(full, net(1))}"
    await managed.start()

    async def reload(*options):
        line = len(client.process.lines)
        reload_with(server, f"{base}; {pushes(*options)}")
        await await_update(client, line)
        return await tunnelled(client)

    ipv4 = {"0.0.0.0/1", "128.0.0.0/1"}
    both = ipv4 | {"::/3", "2000::/4", "3000::/4", "fc00::/7"}
    dns = "dhcp-option DNS 10.8.0.9"
    assert await reload(full, net(2), dns) == both | {"10.2.0.0/16"}
    assert calls.read_text().splitlines() == ["", dns]
    assert await reload(full, "route-ipv6 fd01::/64") == both | {"fd01::/64"}
    assert await reload(full) == both
    await managed.update(net(3))
    assert await tunnelled(client) == both | {"10.3.0.0/16"}
    assert await reload("redirect-gateway def1", net(4)) == ipv4 | {"10.4.0.0/16"}
    assert await reload(net(4)) == {"10.4.0.0/16"}
    assert not server.process.count("disconnected")


@cases(client=[STOCK_2_7], plane="tun")
async def reload_leaves_openvpn_its_name_servers(lab, client):
    """After an update of 'dns', OpenVPN 2.7 would not run dns-updown again."""
    calls = shared_file(lab, "calls")
    hook = script(lab.folder / "hook", f"echo $script_type >>{calls}")
    fixture = ServerFixture(lab)
    await fixture.start(pushes("dns server 1 address 10.8.0.1"))
    own = f"script-security 2; dns-updown {hook}"
    end = await fixture.connect_client("client1", own, client)
    await fixture.reload(pushes("dns server 2 address 10.8.0.9", net(1)))
    await reconnected(end)
    assert await lines_of(calls, 3) == ["dns-up", "dns-down", "dns-up"]


@cases(smoke="*")
async def reload_respects_each_clients_own_options(lab):
    fixture = ServerFixture(lab)
    fixture.write("ccd/client1", pushes(net(11)))
    fixture.write("ccd/client2", f"push-reset; {pushes('topology subnet', net(12))}")
    fixture.write("ccd/client3", "push-remove route 10.2.; iroute 10.3.0.0 255.255.0.0")
    fixture.write("ccd/client4", "disable-push-update")
    hook = f'[ $common_name != client1 ] || echo \'push "{net(21)}"\' >"$1"'
    fixture.script("connect", hook)
    server = await fixture.start(
        f"client-config-dir @/ccd; client-connect @/connect; {pushes(net(1))}"
    )
    adds, resets, removes, _ = [
        await fixture.connect_client(f"client{n}", program=OURS) for n in (1, 2, 3, 4)
    ]

    async def numbers(client):
        return {int(prefix.split(".")[1]) for prefix in await tunnelled(client)}

    async with traffic.lossless_ping(adds.host, server.address):
        await fixture.reload(pushes(net(2), net(3), net(4)))
        for client in (adds, removes):
            await client.process.expect(IN_FORCE)
    assert await numbers(adds) == {1, 2, 3, 4, 11, 21}
    assert await numbers(removes) == {1, 4}

    fixture.write("ccd/client2", f"push-reset; {pushes('topology subnet', net(13))}")
    await fixture.reload(pushes(net(2), net(3), net(4)))
    await resets.process.expect(IN_FORCE)
    assert await numbers(resets) == {13}
    assert server.process.count("is sent its changed options") == 3


@cases(client=[STOCK, OPENVPN_3])
async def reload_leaves_older_clients_alone(lab, client):
    """The OpenVPN 3 core announces PUSH_UPDATE only after release 3.10."""
    fixture = ServerFixture(lab)
    server = await fixture.start(f"{management_option(lab)}; {pushes(net(1))}")
    old = await fixture.connect_client("client1", program=client)
    new = await fixture.connect_client("client2", program=OURS)
    async with traffic.lossless_ping(old.host, server.address):
        await fixture.reload(pushes(net(2)))
        await new.process.expect(IN_FORCE)
        await push_update(await manage(lab, server), "-route", clients=1)
    assert await tunnelled(old) == {"10.1.0.0/16"}
    assert not old.process.count("PUSH_UPDATE")
    assert old.process.count(client.ready) == 1


@cases(plane="tun")
async def update_keeps_a_persistent_tunnel(lab):
    """After an update, the options of a new connection are no change."""
    fixture = ServerFixture(lab)
    server = await fixture.start(f"{management_option(lab)}; {pushes(net(1))}")
    client = await fixture.connect_client("client1", "persist-tun", OURS)
    await fixture.reload(pushes(net(2)))
    await client.process.expect(IN_FORCE)
    await (await manage(lab, server)).ask("kill client1")
    await reconnected(client)
    assert client.process.count("added the route") == 2


@cases(plane="tun")
async def update_reaches_a_crowd(lab):
    fixture = ServerFixture(lab)
    server = await fixture.start(f"{management_option(lab)}; duplicate-cn; verb 1")
    crowd = start_crowd(server)

    async def tell_crowd(command):
        line = len(crowd.lines)
        crowd.write(f"{command}\n")
        await crowd.expect("^done$", line)

    await tell_crowd("connect 200")
    await fixture.reload(pushes(net(1)))
    await tell_crowd("updates 1")
    session = await manage(lab, server)
    for number in (2, 3):
        await push_update(session, net(number), clients=200)
    await tell_crowd("updates 3")
    # The server exits while clients are in its queue.
    await session.send('push-update-broad "-route"\nsignal SIGTERM\n')
    assert await server.process.wait() == 0


# Beside other tests, the client may wait for a CPU until tun's queue overflows.
@cases(plane="tun", alone=True, kind=["split", "bypass"])
async def sixteen_thousand_routes_are_replaced_under_traffic(lab, kind):
    """The route that carries the traffic is the last to be added."""

    def options(network, last):
        gateways = ["", "net_gateway" * (kind == "bypass")]
        return pushes(
            *(
                f"route {network}.{n >> 8}.{n & 255}.0 255.255.255.0 {gateways[n & 1]}"
                for n in range(16000)
            ),
            last,
        )

    first = "redirect-gateway" if kind == "bypass" else "route 192.0.2.0 255.255.255.0"
    tunnel = await prepare_routed(lab, ITSELF, client="verb 1")
    base, client = tunnel.server.options, tunnel.client
    before = await routes(client.host)
    tunnel.server.options = f"{base}; {options(11, first)}"
    await tunnel.start()

    async def count(network):
        return sum(line.startswith(f"{network}.") for line in await routes(client.host))

    assert await count(11) == 16000
    async with nothing_lost_or_leaked(tunnel, INTERNET_HOST[False]):
        second = options(12, "route 192.0.0.0 255.255.0.0")
        reload_with(tunnel.server, f"{base}; {second}")
        await client.process.expect(IN_FORCE)
    assert (await count(11), await count(12)) == (0, 16000)
    assert await client.process.stop() == 0
    assert await routes(client.host) == before
