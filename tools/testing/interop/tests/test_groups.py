# SPDX-License-Identifier: MIT
"""Groups of clients in nftables sets, and the recipes of Documentation/gateway.rst."""

import asyncio
import contextlib
import os
import signal
import socket
import time
from pathlib import Path

from lib import traffic
from lib.cases import cases
from lib.files import script
from lib.gateway import (
    PRINTER,
    TABLE,
    WEB,
    WEB6,
    add_network,
    assert_blocked,
    await_host_state,
    await_members,
    helper_pid,
    host_state,
    members,
)
from lib.management import management_option, open_session
from lib.programs import OURS, READY, Program
from lib.recipes import recipe
from lib.resolvers import with_unit_capabilities
from lib.server_fixture import ServerFixture, start_crowd
from lib.tunnel import DEVICE, await_connected, make_server
from ovpntest.wait import until, waiting_for

GROUPS = recipe("Groups", "gateway")
LIMITS = recipe("Rate limits", "gateway")
GATEWAY = (
    "server-ipv6 fd00:8::/64; forward-to 192.168.1.0/24; forward-to fd00:1::/64;"
    'push "route 192.168.1.0 255.255.255.0"; push "route-ipv6 fd00:1::/64"'
)
# These let a client through if it is missing from its set, even for a moment.
DENY_STAFF = """
chain forward {
    type filter hook forward priority filter
    ip saddr @staff_v4 drop
    ip6 saddr @staff_v6 drop
}
"""


class GroupServer(ServerFixture):
    """It runs as nobody, with the capabilities that its systemd unit allows."""

    def __init__(self, lab, rules=GROUPS["rules.nft"]):
        super().__init__(lab)
        lab.folder.chmod(0o755)
        self.folder.chmod(0o1777)
        self.rules = self.folder / "rules.nft"
        self.rules.write_text(rules)
        self.rules.chmod(0o600)
        line = f'exec {with_unit_capabilities()} {OURS.locate()} "$@"'
        launcher = str(script(self.folder / "launch", line))
        self.program = Program(OURS.name, lambda: launcher, ours=True)

    def options(self, more):
        page = GROUPS["server config"].replace(" rules.", " @/rules.")
        return f"{page.replace(' ccd', ' @/ccd')}; user nobody; {more}"

    async def serve(self, more=""):
        return await self.start(self.options(more), self.program)

    async def member(self, identity, lines, options=""):
        self.write(f"ccd/{identity}", lines)
        return await self.connect_client(identity, options)

    async def members(self, group):
        return await members(self.host, group)


@contextlib.asynccontextmanager
async def no_datagram_passes(client, lan):
    """While the body runs, the client sends about 1,000 a second."""
    path = traffic.Datagrams(client.host, lan, PRINTER)
    sent = 0

    async def flood():
        nonlocal sent
        while True:
            with contextlib.suppress(OSError):
                path.send(b"forbidden")
                sent += 1
            await asyncio.sleep(0.001)

    sender = asyncio.create_task(flood())
    try:
        yield
    finally:
        sender.cancel()
    assert sent and not path.arrived()


async def open_web(client, lan):
    listener = lan.socket(socket.AF_INET, socket.SOCK_STREAM)
    listener.bind((WEB, 443))
    listener.listen()
    sock = client.host.socket(socket.AF_INET, socket.SOCK_STREAM)
    async with waiting_for("the web server"):
        await asyncio.get_running_loop().sock_connect(sock, (WEB, 443))


@cases(smoke="*")
async def group_rules_recipe(lab):
    fixture = GroupServer(lab)
    lan = await add_network(fixture.host)
    server = await fixture.serve(GATEWAY)
    admin = await fixture.member("client1", "member-of admins")
    fixture.write("ccd/client2", GROUPS["ccd/alice"])
    staff = await fixture.start_client("client2")
    await staff.ready()
    assert await fixture.members("staff") == {staff.address, staff.address6}

    for address in (WEB, PRINTER, WEB6):
        await traffic.reach(admin.host, lan, address)
    await open_web(staff, lan)
    for target, address in ((lan, WEB), (lan, PRINTER), (server.host, "10.8.0.1")):
        await assert_blocked(staff.host, target, address, (lan, WEB6))

    # A reload moves clients between groups, and that ends a flow which is under way.
    flow = traffic.Datagrams(admin.host, lan, PRINTER)
    await flow.echo(b"allowed")
    fixture.write("ccd/client1", "member-of staff")
    fixture.write("ccd/client2", "member-of staff admins")
    await fixture.reload()
    await await_members(fixture.host, "admins", staff.address, staff.address6)
    flow.send(b"forbidden")
    await traffic.reach(admin.host, lan, WEB6)
    await traffic.reach(staff.host, lan, PRINTER)
    assert not flow.arrived() and not server.process.count("disconnected")

    status = Path(f"/proc/{helper_pid(server.process)}/status").read_text()
    assert "Uid:\t65534\t65534" in status and "CapPrm:\t0000000000001000" in status


@cases(plane="tun")
async def renamed_group_lets_nothing_through(lab):
    fixture = GroupServer(lab, DENY_STAFF)
    lan = await add_network(fixture.host)
    await fixture.serve(GATEWAY)
    client = await fixture.member("client1", "member-of staff")
    async with no_datagram_passes(client, lan):
        for old, new in [("staff", "crew"), ("crew", "staff")] * 3:
            for file in (fixture.rules, fixture.folder / "ccd/client1"):
                file.write_text(file.read_text().replace(old, new))
            fixture.server.options = fixture.server.options.replace(old, new)
            await fixture.reload()
            await await_members(fixture.host, new, client.address, client.address6)
    await traffic.reach(client.host, fixture.host, "10.8.0.1")


@cases(plane="tun")
async def groups_come_from_a_file_a_hook_and_management(lab):
    fixture = GroupServer(lab, "")
    fixture.script("connect", 'echo "member-of Hook-2" >"$1"')
    fixture.write("ccd/client1", "member-of staff; iroute 172.16.0.0 255.255.0.0")
    server = await fixture.serve(
        "client-groups Hook-2 tcp; client-connect @/connect; management-client-auth;"
        f"auth-user-pass-optional; {management_option(lab)}"
    )
    session = await open_session(server)
    client = await fixture.start_client(options="explicit-exit-notify")
    ids = await session.notification(r">CLIENT:CONNECT,(\d+),(\d+)")
    await session.ask(f"client-auth {ids[1]} {ids[2]}\nmember-of tcp\nEND")
    await await_connected(server, client)
    for group in ("staff", "Hook-2", "tcp"):
        assert await fixture.members(group) == {client.address, "172.16.0.0/16"}
    assert not await fixture.members("admins")

    await client.process.stop()
    for group in ("staff", "Hook-2", "tcp"):
        await await_members(fixture.host, group)


@cases(plane="tun")
async def token_does_not_shed_the_groups_from_management(lab):
    fixture = GroupServer(lab, "")
    server = await fixture.serve(
        f"proto tcp; auth-gen-token; management-client-auth; {management_option(lab)}"
    )
    session = await open_session(server)
    login = fixture.login_option("alice", "secret")
    client = await fixture.start_client(options=f"proto tcp; {login}")

    async def approve():
        ids = await session.notification(r">CLIENT:CONNECT,(\d+),(\d+)")
        await session.ask(f"client-auth {ids[1]} {ids[2]}\nmember-of staff\nEND")

    await approve()
    await await_connected(server, client)
    line = len(server.process.lines)
    client.process.send(signal.SIGUSR1)
    await server.process.expect(": (connected|refused)", line)
    assert server.process.count(": connected") == 1
    await approve()
    await server.process.expect(": connected", line)
    assert len(await fixture.members("staff")) == 1


@cases(plane="tun")
async def client_is_refused_if_its_groups_fail(lab):
    taken = "set admins_v4 { type ipv4_addr; flags interval; elements = { 10.8.0.99 } }"
    fixture = GroupServer(lab, taken)
    await fixture.serve()
    for lines, cause in (
        ("member-of staf", "does not list 'staf'"),
        ("memberof staff", "has an error"),
        ("client-groups staff", "has an error"),
        ('member-of "x { }"', "has an error"),
        (f"member-of {'x' * 49}", "has an error"),
        (
            "member-of staff admins; ifconfig-push 10.8.0.99 255.255.255.0",
            "nftables: File exists",
        ),
    ):
        fixture.write("ccd/client1", lines)
        await fixture.expect_refusal(cause)
    client = await fixture.member("client1", "member-of staff")
    assert await fixture.members("staff") == {client.address}
    assert await fixture.members("admins") == {"10.8.0.99"}

    plain = ServerFixture(lab, "plain")
    plain.write("ccd/client1", "member-of staff")
    await plain.start("client-config-dir @/ccd")
    await plain.expect_refusal("the server has no 'client-groups'")


@cases(plane="tun")
async def sets_follow_overlapping_iroutes(lab):
    fixture = GroupServer(lab, "")
    await fixture.serve("server-ipv6 fd00:8::/64")
    inner = "iroute 10.9.1.0 255.255.255.0; iroute 10.9.2.0 255.255.255.0"
    edges = "iroute 240.0.0.0 240.0.0.0; iroute-ipv6 ::/2"
    first = await fixture.member("client1", f"member-of staff; {inner}; {edges}")
    own = {first.address, first.address6, "240.0.0.0/4", "::/2"}
    assert await fixture.members("staff") == own | {"10.9.1.0/24", "10.9.2.0/24"}

    outer = "iroute 10.8.0.0 255.254.0.0"
    for groups in ("member-of admins", "member-of staff admins", ""):
        fixture.write("ccd/client2", f"{groups}; {outer}")
        await fixture.expect_refusal("10.9.0.0/16 overlaps", "client2")

    # The tunnel's own network stays out of the wider iroute.
    second = await fixture.member(
        "client2", f"member-of staff; {outer}", "explicit-exit-notify"
    )
    parts = {f"10.8.{1 << bit}.0/{24 - bit}" for bit in range(8)} | {"10.9.0.0/16"}
    both = own | {second.address, second.address6}
    assert await fixture.members("staff") == both | parts
    await second.process.stop()
    await await_members(fixture.host, "staff", *own, "10.9.1.0/24", "10.9.2.0/24")

    fixture.write("ccd/client1", "member-of staff; iroute 10.9.2.0 255.255.254.0")
    await fixture.reload()
    own = {first.address, first.address6}
    await await_members(fixture.host, "staff", *own, "10.9.2.0/23")


@cases(smoke="*")
async def client_waits_for_the_sets(lab):
    """With the helper stopped, nobody gets in, and no address is given out again."""
    fixture = GroupServer(lab, "")
    fixture.script("connect")
    fixed = "ifconfig-push 10.8.0.50 255.255.255.0"
    fixture.script("learn")
    server = await fixture.serve("client-connect @/connect; learn-address @/learn")
    session_end = "explicit-exit-notify"
    first = await fixture.member("client1", f"member-of admins; {fixed}", session_end)
    fixture.write("ccd/client2", f"member-of staff; {fixed}")

    helper = helper_pid(server.process)
    os.kill(helper, signal.SIGSTOP)
    try:
        await first.process.stop()
        await server.process.expect("client1/.*disconnected")
        waiting = [await fixture.start_client(name) for name in ("client2", "client3")]
        await fixture.await_calls("connect", 3)
        # A client asks only when a second has passed without its options.
        for client in waiting:
            await client.process.expect("PUSH_REQUEST")
        assert not await server.peers() and len(fixture.calls("learn")) == 1
    finally:
        os.kill(helper, signal.SIGCONT)
    await await_connected(server, *waiting)
    assert not await fixture.members("admins")
    assert await fixture.members("staff") == {"10.8.0.50"}


@cases(smoke="*")
async def rules_survive_reloads(lab):
    fixture = GroupServer(lab, DENY_STAFF)
    lan = await add_network(fixture.host)
    server = await fixture.serve(GATEWAY)
    client = await fixture.member("client1", "member-of staff")
    other = await fixture.connect_client("client2")

    async with no_datagram_passes(client, lan), traffic.lossless_ping(other.host, WEB):
        for _ in range(3):
            await fixture.host.run("nft", "flush ruleset; table inet filter { }")
            await fixture.reload()
        for verb in ("delete", "flush"):
            nft = fixture.host.spawn("nft", verb, "table", "inet", TABLE)
            assert await nft.wait() and nft.count("not permitted")

        fixture.rules.write_text(DENY_STAFF.replace("@staff_v6", "@nobody_v6"))
        await fixture.reload(outcome="the reload failed")
        assert server.process.count("firewall-rules, line 5: No such file")
        fixture.rules.write_bytes(
            ("\ufeff" + DENY_STAFF).replace("\n", "\r\n").encode()
        )
        await fixture.reload()
    assert await fixture.members("staff") == {client.address, client.address6}
    assert not server.process.count("disconnected")

    fixture.rules.write_text("")
    server.options = server.options.replace("admins staff", "admins")
    await fixture.reload()
    await server.process.expect("client1/.*disconnected: .*does not list 'staff'")
    await traffic.reach(other.host, lan, WEB)


@cases(plane="tun")
async def groups_follow_a_pushed_address(lab):
    fixture = GroupServer(lab, DENY_STAFF)
    lan = await add_network(fixture.host)
    server = await fixture.serve(f"{GATEWAY}; {management_option(lab)}")
    fixture.write("ccd/client1", "member-of staff")
    client = await fixture.connect_client(program=OURS)
    session = await open_session(server)

    async with no_datagram_passes(client, lan):
        await session.ask('push-update-cid 0 "ifconfig 10.8.0.50 255.255.255.0"')
        await await_members(fixture.host, "staff", "10.8.0.50", "fd00:8::1000")
        await traffic.reach(client.host, server.host, server.address)
    assert not server.process.count("disconnected")


@cases(victim=["daemon", "helper", "device"], smoke="*/daemon")
async def rules_outlast_the_clients(lab, victim):
    fixture = GroupServer(lab, DENY_STAFF)
    lan = await add_network(fixture.host)
    # So nothing but the rules keeps the client out.
    fixture.host.sysctl("ipv4/ip_forward", 1)
    server = await fixture.serve(f"{GATEWAY}; keepalive 1 60")
    client = await fixture.member("client1", "member-of staff", "persist-tun")

    async with no_datagram_passes(client, lan):
        await traffic.reach(client.host, server.host, server.address)
        if victim == "daemon":
            server.process.send(signal.SIGKILL)
        elif victim == "helper":
            os.kill(helper_pid(server.process), signal.SIGKILL)
        else:
            await fixture.host.ip(f"link set {DEVICE} down name other")
        assert await server.process.wait()
        assert victim == "daemon" or server.process.count("could get past")
        assert not await fixture.host.run("nft", "list", "ruleset")
        assert "/proc/sys/net/ipv6/conf/all/forwarding:0" in await host_state(
            server.host
        )

        server.start()
        await server.process.expect(READY)
        assert not await fixture.members("staff")
        line = len(client.process.lines)
        client.process.send(signal.SIGUSR1)
        await client.process.expect(READY, line)
        await traffic.reach(client.host, server.host, server.address)
    assert client.address in await fixture.members("staff")


@cases(smoke="*")
async def client_to_client_passes_the_rules(lab):
    fixture = GroupServer(lab, DENY_STAFF)
    lan = await add_network(fixture.host)
    push = 'push "route 192.168.1.0 255.255.255.0"'
    server = await fixture.serve(f"server-ipv6 fd00:8::/64; client-to-client; {push}")
    staff = await fixture.member("client1", "member-of staff")
    admin = await fixture.member("client2", "member-of admins")
    other = await fixture.connect_client("client3")
    capture = traffic.Capture(other.host, DEVICE)
    to_server = server.host, server.address

    for address in (other.address, other.address6):
        await traffic.reach(admin.host, other.host, address)
        await assert_blocked(staff.host, other.host, address, to_server)
    sender = staff.host.socket(socket.AF_INET, socket.SOCK_DGRAM)
    sender.setsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, DEVICE.encode())
    sender.setsockopt(socket.SOL_SOCKET, socket.SO_BROADCAST, 1)
    for address in ("224.0.0.1", "239.1.2.3", "10.8.0.255"):
        sender.sendto(b"forbidden", (address, 5000))
    await traffic.reach(staff.host, *to_server)
    await traffic.reach(other.host, *to_server)
    sources = {packet.source for packet in capture.packets()}
    assert admin.address in sources and staff.address not in sources

    # The host forwards between the clients, and no further.
    await assert_blocked(admin.host, lan, WEB, to_server)
    redirects = await admin.host.run("nstat", "-asz", "*InRedirects")
    assert [line.split()[1] for line in redirects[1:]] == ["0", "0"], redirects


@cases(plane="tun")
async def many_clients_join_and_leave(lab):
    fixture = GroupServer(lab, "")
    fixture.write("ccd/DEFAULT", "member-of staff admins")
    before = await host_state(fixture.host)
    server = await fixture.serve("duplicate-cn; verb 1")
    crowd = start_crowd(server)
    crowd.write("connect 100\n")
    await crowd.expect("done")
    assert await fixture.members("staff") == {f"10.8.0.{n}" for n in range(2, 102)}
    await fixture.reload()
    crowd.write("leave\n")
    await await_members(fixture.host, "admins")
    assert await server.process.stop() == 0
    await await_host_state(fixture.host, before)


@cases(plane="tun")
async def bad_firewall_keeps_the_server_from_starting(lab):
    fixture = GroupServer(lab, "chain a {\n    ip saddr 1.2.3.4 acept\n}\n")
    for options, cause in (
        (fixture.options(""), "firewall-rules, line 2: syntax error"),
        ("client-groups staff", "only the rules in 'firewall-rules'"),
        ("forward-to 10.0.0.1/8", "is not a network"),
        ("forward-to 10.0.0.0/8; dev tun$x", "cannot name the device"),
    ):
        server = make_server(OURS, fixture.host, fixture.expand(options))
        server.start()
        assert await server.process.wait() == 1 and server.process.count(cause)
        assert not server.process.count("listening")


async def seconds_to_send(sender, receiver, size):
    loop = asyncio.get_running_loop()
    start = time.monotonic()
    sending = asyncio.create_task(loop.sock_sendall(sender, bytes(size)))
    async with waiting_for("a limited transfer"):
        while size:
            size -= len(await loop.sock_recv(receiver, size))
    await sending
    return time.monotonic() - start


@cases(smoke="*")
async def rate_limit_recipe(lab):
    """A busy machine only makes a transfer slower, so the times have no upper bound."""
    fixture = GroupServer(lab, LIMITS["rules.nft"])
    shape = fixture.folder / "shape.sh"
    shape.write_text(LIMITS["shape.sh"])
    shape.chmod(0o755)
    server = await fixture.serve(LIMITS["server config"].replace("up ", "up @/"))
    staff = await fixture.member("client1", "member-of staff")
    other = await fixture.connect_client("client2")

    async def shaped_bytes():
        lines = await fixture.host.run("tc", "-s", "class", "show", "dev", DEVICE)
        return int(lines[1].split()[1])

    async def counted():
        return await shaped_bytes() >= 1_000_000

    before = await shaped_bytes()
    sockets = await traffic.connect(other.host, server.host, server.address)
    await traffic.transfer(*sockets, 500_000)
    assert await shaped_bytes() == before

    near, far = await traffic.connect(staff.host, server.host, server.address)
    assert await seconds_to_send(far, near, 1_000_000) > 0.9
    await until("the class to count the download", counted)
    # The limit lets one second's worth pass at once.
    assert await seconds_to_send(near, far, 1_000_000) > 0.9
