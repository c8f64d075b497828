# SPDX-License-Identifier: MIT
"""With redirect-gateway, no packet leaves in clear, and the client reconnects."""

import asyncio
import signal
import socket
import time

from lib import traffic
from lib.cases import cases
from lib.failed_rekey import (
    REKEY_FAILED,
    await_new_key,
    drop_control_packets,
    stop_dropping,
)
from lib.files import lines_of, script, shared_file
from lib.leaks import Sender
from lib.management import StockManagement
from lib.programs import OURS, READY, STOCK, Program
from lib.routing import (
    INTERNET_HOST,
    ROUTED_SERVER,
    assert_tunnelled,
    prepare_routed,
    routes,
)
from lib.sandbox import Sandbox
from lib.tunnel import (
    AS_CLIENT,
    make_client,
    make_server,
    prepare,
    reconnected,
    restart,
)
from ovpntest.env import PKI, SLOWDOWN
from ovpntest.wait import until

IPV4_ONLY = 'push "redirect-gateway def1"'
BOTH = 'push "redirect-gateway def1 ipv6"'
MOVED_SERVER = "203.0.113.2"
UPLINK_DNS = "192.0.2.53"


async def routing(host):
    rules = [await host.run("ip", family, "rule") for family in ("-4", "-6")]
    return await routes(host), rules


async def full_tunnel(lab, server=BOTH, client="", ipv6=False, bound=True):
    """Also returns a sender whose connected sockets are older than the tunnel.

    With `bound` it also has sockets that are bound to the uplink. Those get no
    default route, but may use any other route that the host has on that link.
    """
    server += "; explicit-exit-notify"
    tunnel = await prepare_routed(lab, AS_CLIENT, ipv6, server, client)
    if "chroot" in client:
        # LeakSanitizer needs /proc at the exit.
        run = f'ASAN_OPTIONS=$ASAN_OPTIONS:detect_leaks=0 exec {OURS.locate()} "$@"'
        launcher = script(lab.folder / "launch", run)
        tunnel.client.program = Program(OURS.name, lambda: str(launcher), ours=True)
    # Like a router, the server's host answers ARP only for its address on the link.
    tunnel.server.host.sysctl("ipv4/conf/all/arp_ignore", 1)
    sender = Sender(tunnel.client.host, *INTERNET_HOST.values())
    for six, address in INTERNET_HOST.items():
        sender.add(address, source=tunnel.link.address(2, six))
        if bound:
            sender.add(address, device=tunnel.link.device)
    return tunnel, sender


async def assert_exits_cleanly(client, before):
    assert await client.process.stop() == 0
    assert await routing(client.host) == before


async def lose_server(tunnel, sender):
    line = len(tunnel.client.process.lines)
    await tunnel.server.process.stop()
    await tunnel.client.process.expect("connecting to", line)
    await sender.send_more()


async def regain_server(tunnel):
    line = len(tunnel.client.process.lines)
    tunnel.server.start()
    await tunnel.client.process.expect(READY, line)
    await tunnel.client.ready()
    await assert_tunnelled(tunnel)


@cases()
async def sender_sees_every_kind_of_leak(lab):
    _, sender = await full_tunnel(lab)
    sender.start()
    assert len(await sender.stop()) == 6


@cases(tun=["closed", "kept"], address=["same", "new"], smoke="*/closed/new")
async def no_leak_while_the_server_restarts(lab, tun, address):
    own = "persist-tun" if tun == "kept" else ""
    tunnel, sender = await full_tunnel(lab, client=own)
    client = tunnel.client
    before = await routing(client.host)
    await tunnel.start()
    sender.start()
    await lose_server(tunnel, sender)
    for ipv6 in (False, True):
        await traffic.reach(
            client.host, tunnel.server.host, tunnel.link.address(1, ipv6)
        )
    if address == "new":
        (lab.folder / "client1").write_text("ifconfig-push 10.8.0.50 255.255.255.0\n")
        tunnel.server.options += f"; client-config-dir {lab.folder}"
    await regain_server(tunnel)
    assert client.address == ("10.8.0.50" if address == "new" else "10.8.0.2")
    await assert_tunnelled(tunnel, ipv6=True)
    await sender.assert_no_leak()
    await assert_exits_cleanly(client, before)


@cases(cause=["SIGUSR1", "SIGHUP", "RESTART"], outer=["ipv4", "ipv6"])
async def no_leak_while_the_client_restarts(lab, cause, outer):
    jail = lab.folder / "jail"
    (jail / "tmp").mkdir(parents=True)
    own = f"user nobody; chroot {jail}; route-delay 1"
    tunnel, sender = await full_tunnel(lab, IPV4_ONLY, own, outer == "ipv6")
    client, management = tunnel.client, StockManagement(tunnel.server)
    before = await routing(client.host)
    await tunnel.start()
    sender.start()
    if cause == "RESTART":
        await management.command("client-kill 0")
    else:
        client.process.send(signal.Signals[cause])
    await reconnected(client)
    await client.ready()
    await assert_tunnelled(tunnel)
    await sender.assert_no_leak()
    await assert_exits_cleanly(client, before)


@cases(server=[OURS, STOCK])
async def no_leak_while_a_rekey_stalls(lab, server):
    both = f"hand-window {10 * SLOWDOWN}"
    tunnel, sender = await full_tunnel(
        lab, f"{BOTH}; {both}; reneg-sec {10 * SLOWDOWN}", both
    )
    tunnel.server.program = server
    await tunnel.start()
    sender.start()
    await drop_control_packets(tunnel.server)
    await tunnel.client.process.expect(REKEY_FAILED)
    await assert_tunnelled(tunnel)
    await stop_dropping(tunnel.server)
    await (await_new_key if server.ours else reconnected)(tunnel.client)
    await tunnel.client.ready()
    await assert_tunnelled(tunnel)
    await sender.assert_no_leak()


@cases()
async def no_leak_before_the_first_routes(lab):
    calls = shared_file(lab, "calls")
    up = script(lab.folder / "up", f"echo up >> {calls}")
    own = f"script-security 2; up {up}; route-delay 1000"
    tunnel, sender = await full_tunnel(lab, client=own)
    before = await routing(tunnel.client.host)
    await tunnel.launch()
    await lines_of(calls, 1)
    sender.start()
    await sender.assert_no_leak()
    await assert_exits_cleanly(tunnel.client, before)


@cases(proto=["udp4", "tcp4"])
async def no_leak_on_the_way_to_another_remote(lab, proto):
    own = f"proto {proto}; remote {MOVED_SERVER}; server-poll-timeout {2 * SLOWDOWN}"
    tunnel, sender = await full_tunnel(lab, f"{BOTH}; proto {proto}", own)
    await tunnel.start()
    sender.start()
    await lose_server(tunnel, sender)
    await move_server(tunnel)
    await regain_server(tunnel)
    assert tunnel.client.process.count(f"{MOVED_SERVER}:1194: connected")
    assert ROUTED_SERVER[False] not in "".join(await routes(tunnel.client.host))
    await sender.assert_no_leak()


PLAIN_ROUTES = {
    "default": 'push "route 0.0.0.0 0.0.0.0"; push "route-ipv6 ::/0"',
    "halves": 'push "route 0.0.0.0 128.0.0.0"; push "route 128.0.0.0 128.0.0.0";'
    'push "route-ipv6 2000::/3"',
    "mixed": f'{IPV4_ONLY}; push "route-ipv6 2000::/3"; push "route-metric 7"',
}


@cases(kind=PLAIN_ROUTES)
async def no_leak_past_plain_routes_to_everywhere(lab, kind):
    tunnel, sender = await full_tunnel(lab, PLAIN_ROUTES[kind])
    await tunnel.start()
    sender.start()
    await assert_tunnelled(tunnel)
    await assert_tunnelled(tunnel, ipv6=True)
    await lose_server(tunnel, sender)
    await sender.assert_no_leak()


@cases()
async def no_leak_to_a_blocked_lan_between_connections(lab):
    tunnel, sender = await full_tunnel(lab, 'push "redirect-gateway block-local"')
    await tunnel.server.host.add_addresses("198.18.1.200/24", device="eth1")
    sender.add("198.18.1.200")
    await tunnel.start()
    sender.start()
    await lose_server(tunnel, sender)
    await regain_server(tunnel)
    await sender.assert_no_leak()


@cases(tun=["closed", "kept"])
async def blocks_end_with_a_push_that_does_not_redirect(lab, tun):
    tunnel, _ = await full_tunnel(lab, client="persist-tun" if tun == "kept" else "")
    before = await routing(tunnel.client.host)
    await tunnel.start()
    tunnel.server.options = tunnel.server.options.replace(BOTH, "")
    await restart(tunnel.server)
    await reconnected(tunnel.client)
    assert await routing(tunnel.client.host) == before


@cases()
async def no_leak_when_the_uplink_changes_between_connections(lab):
    tunnel, sender = await full_tunnel(lab)
    await tunnel.start()
    sender.start()
    await lose_server(tunnel, sender)
    await tunnel.client.host.ip("link del eth1")
    second = await lab.link(tunnel.server.host, tunnel.client.host)
    gateways = [second.address(1, ipv6) for ipv6 in (False, True)]
    await tunnel.client.host.ip(*(f"route add default via {ip}" for ip in gateways))
    await regain_server(tunnel)
    await sender.assert_no_leak()


@cases(smoke="*")
async def no_leak_from_a_deleted_device_until_the_exit(lab):
    calls, go = shared_file(lab, "calls"), lab.folder / "go"
    wait = f"echo down >> {calls}; until [ -e {go} ]; do /bin/sleep 0.1; done"
    own = f"script-security 2; down {script(lab.folder / 'down', wait)}"
    tunnel, sender = await full_tunnel(lab, client=own)
    client = tunnel.client
    before = await routing(client.host)
    await tunnel.start()
    sender.start()
    await client.host.ip("link del tun0")
    await lines_of(calls, 1)
    await sender.assert_no_leak()
    go.touch()
    assert await client.process.wait() == 1
    assert await routing(client.host) == before


@cases(what=["routes", "rules", "link"])
async def blocks_and_routes_that_vanish_come_back(lab, what):
    tunnel, _ = await full_tunnel(lab, IPV4_ONLY)
    host = tunnel.client.host
    await tunnel.start()
    whole = await routing(host)
    commands = {
        "routes": ["route del unreachable 128.0.0.0/1", "route del 2000::/4"],
        "rules": ["rule del priority 32765"],
        "link": ["link set tun0 down", "link set tun0 up"],
    }
    await host.ip(*commands[what])

    async def restored():
        return await routing(host) == whole

    await until("the routes and rules to be back", restored)
    await assert_tunnelled(tunnel)


@cases(flags=["reconnect", "ipv6", "both", "pushed"])
async def fail_open_turns_a_protection_off(lab, flags):
    own = {"both": "fail-open", "pushed": ""}.get(flags, f"fail-open {flags}")
    tunnel, _ = await full_tunnel(lab, f"{IPV4_ONLY}; push fail-open", own)

    async def leaking():
        sender = Sender(tunnel.client.host, *INTERNET_HOST.values())
        sender.start()
        return {"ipv6" if ":" in flow else "ipv4" for flow in await sender.stop()}

    await tunnel.start()
    ipv6 = {"ipv6"} if flags in ("ipv6", "both") else set()
    assert await leaking() == ipv6
    await tunnel.server.process.stop()
    await tunnel.client.process.expect("reconnecting in")
    opens = flags in ("reconnect", "both")
    assert await leaking() == ({"ipv4", "ipv6"} if opens else ipv6)


class UplinkNameServer:
    """A DNS server beyond the default gateway. Every name resolves to `address`."""

    def __init__(self, host, listen):
        self.address = ROUTED_SERVER[False]
        self._socket = host.socket(traffic.family_of(listen), socket.SOCK_DGRAM)
        self._socket.bind((listen, 53))
        loop = asyncio.get_running_loop()
        loop.add_reader(self._socket, self._answer)
        host.lab.resources.callback(loop.remove_reader, self._socket)

    def _answer(self):
        query, source = self._socket.recvfrom(512)
        if query[4:6] != bytes([0, 1]):
            return
        end = query.index(0, 12)
        count = query[end + 2] == 1
        reply = query[:2] + bytes([0x81, 0x80, 0, 1, 0, count, 0, 0, 0, 0])
        reply += query[12 : end + 5]
        if count:
            reply += bytes.fromhex("c00c00010001000000000004")
            reply += socket.inet_aton(self.address)
        self._socket.sendto(reply, source)


async def use_name(tunnel, listen=UPLINK_DNS):
    client = tunnel.client
    client.options = client.options.replace(ROUTED_SERVER[False], "vpn.test")
    # Strict rp_filter drops a DNS answer whose source is routed into the tunnel.
    client.host.sysctl("ipv4/conf/all/rp_filter", 1)
    sandbox = Sandbox(client)
    (sandbox.root / "resolv.conf").write_text(f"nameserver {listen}\n")
    if listen != tunnel.link.address(1):
        await tunnel.server.host.add_addresses(listen)
    return sandbox, UplinkNameServer(tunnel.server.host, listen)


async def move_server(tunnel):
    await tunnel.server.host.ip(
        f"address del {ROUTED_SERVER[False]}/32 dev lo",
        f"address add {MOVED_SERVER} dev lo",
    )


def run_stub(client, sandbox, upstream, listed):
    """dnsmasq on loopback. If `listed`, /run/dnsmasq/resolv.conf has `upstream`."""
    (sandbox.root / "resolv.conf").write_text("nameserver 127.0.0.1\n")
    if listed:
        (sandbox.root / "run/dnsmasq").mkdir()
        (sandbox.root / "run/dnsmasq/resolv.conf").write_text(
            f"nameserver {upstream}\n"
        )
    options = "--no-daemon --conf-file=/dev/null --no-resolv --no-hosts --cache-size=0"
    stub = client.host.spawn("dnsmasq", *options.split(), f"--server={upstream}")
    return stub.expect("using nameserver")


@cases(resolver=["replaced", "ipv6", "stub", "opaque-stub", "jailed"], smoke="*/stub")
async def moved_server_is_found_without_a_leak(lab, resolver):
    server = f'{BOTH}; push "dhcp-option DNS 10.8.0.1"'
    own = f"persist-tun; server-poll-timeout {2 * SLOWDOWN}"
    if resolver == "jailed":
        (lab.folder / "jail/tmp").mkdir(parents=True)
        own += f"; user nobody; chroot {lab.folder}/jail"
    tunnel, sender = await full_tunnel(lab, server, own)
    client = tunnel.client
    upstream = "2001:db8:ee::53" if resolver == "ipv6" else UPLINK_DNS
    sandbox, names = await use_name(tunnel, upstream)
    if resolver.endswith("stub"):
        await run_stub(client, sandbox, upstream, listed=resolver == "stub")
    if resolver == "opaque-stub":
        router = UplinkNameServer(tunnel.server.host, tunnel.link.address(1))
        router.address = MOVED_SERVER
    before = await routing(client.host)
    await tunnel.start()
    if not resolver.endswith("stub"):
        (sandbox.root / "resolv.conf").write_text("nameserver 10.8.0.1\n")
    sender.add(upstream)
    sender.start()
    await lose_server(tunnel, sender)
    await move_server(tunnel)
    names.address = MOVED_SERVER
    await regain_server(tunnel)
    await sender.assert_no_leak()
    await assert_exits_cleanly(client, before)


@cases()
async def kept_split_tunnel_does_not_hide_the_name_servers(lab):
    server = 'push "route 192.0.2.0 255.255.255.0"'
    own = f"persist-tun; server-poll-timeout {2 * SLOWDOWN}"
    tunnel, _ = await full_tunnel(lab, server, own)
    _, names = await use_name(tunnel)
    await tunnel.start()
    sender = Sender(tunnel.client.host, INTERNET_HOST[False], UPLINK_DNS)
    sender.start()
    await lose_server(tunnel, sender)
    await move_server(tunnel)
    names.address = MOVED_SERVER
    await regain_server(tunnel)
    await sender.assert_no_leak()


async def outage_then_move(lab, seconds, proto="udp4", moves=True):
    both = f"proto {proto}"
    tunnel, sender = await full_tunnel(lab, f"{BOTH}; {both}", f"persist-tun; {both}")
    _, names = await use_name(tunnel)
    await tunnel.start()
    sender.start()
    await lose_server(tunnel, sender)
    await asyncio.sleep(seconds)
    if moves:
        await move_server(tunnel)
        names.address = MOVED_SERVER
    start = time.monotonic()
    await regain_server(tunnel)
    assert time.monotonic() - start < 50
    await sender.assert_no_leak()


@cases()
async def server_that_moves_during_an_attempt_is_followed(lab):
    await outage_then_move(lab, 0)


@cases(long=True, plane="tun", proto=["udp4", "tcp4"], server=["moves", "stays"])
async def back_soon_after_a_long_outage(lab, proto, server):
    await outage_then_move(lab, 150, proto, server == "moves")


@cases(kind=["plain", "up", "fail-open", "no-servers"])
async def only_our_own_queries_reach_the_lan_between_connections(lab, kind):
    server = (
        BOTH if kind == "no-servers" else f'{BOTH}; push "dhcp-option DNS 10.8.0.1"'
    )
    extra = {"up": "script-security 2; up /bin/true", "fail-open": "fail-open dns"}
    own = f"server-poll-timeout {2 * SLOWDOWN}; {extra.get(kind, '')}"
    tunnel, _ = await full_tunnel(lab, server, own)
    client, routers = (
        tunnel.client,
        [tunnel.link.address(1, six) for six in (False, True)],
    )
    _, names = await use_name(tunnel, routers[0])

    async def queries_that_leave():
        sender = Sender(client.host, *routers, port=53)
        sender.start()
        return len(await sender.stop())

    before = await routing(client.host)
    await tunnel.start()
    line = len(client.process.lines)
    await tunnel.server.process.stop()
    await client.process.expect("connecting to", line)
    assert await queries_that_leave() == (0 if kind in ("plain", "up") else 2)
    await traffic.reach(client.host, tunnel.server.host, routers[0])

    await move_server(tunnel)
    names.address = MOVED_SERVER
    await regain_server(tunnel)
    assert await queries_that_leave() == 2
    await assert_exits_cleanly(client, before)


@cases(smoke="*")
async def no_leak_from_a_kill_to_the_next_start(lab):
    tunnel, sender = await full_tunnel(lab)
    client = tunnel.client
    _, names = await use_name(tunnel)
    before = await routing(client.host)
    await tunnel.start()
    sender.start()
    await client.process.stop(signal.SIGKILL)
    bystander = make_server(OURS, client.host, "dev tun7; port 7")
    bystander.start()
    await bystander.process.expect(READY)
    await bystander.process.stop()

    await move_server(tunnel)
    names.address = MOVED_SERVER
    client.start()
    await client.ready()
    await assert_tunnelled(tunnel)
    await sender.assert_no_leak()
    await assert_exits_cleanly(client, before)


def start_apart(end, name, file=True):
    """With a config file of its own, or with none."""
    config = end.host.lab.folder / name
    config.write_text(end.options.replace(";", "\n") + "\n")
    command = end.program.command(config if file else "stdin")
    end.process = end.host.spawn(*command, name=name, cwd=PKI)
    end.process.write("" if file else config.read_text())
    end.process.close_input()


@cases(config=["file", "stdin"])
async def another_client_leaves_a_killed_clients_blocks(lab, config):
    tunnel, sender = await full_tunnel(lab)
    client = tunnel.client
    before = await routing(client.host)
    tunnel.server.start()
    await tunnel.server.ready()
    start_apart(client, "first", config == "file")
    await client.ready()
    await client.process.stop(signal.SIGKILL)
    sender.start()
    other = make_client(OURS, client.host, "127.0.0.1", "dev tun5", "client2")
    start_apart(other, "second", config == "file")
    await other.process.expect("connecting to")
    await other.process.stop()
    await sender.assert_no_leak()

    start_apart(client, "first", config == "file")
    await client.ready()
    await client.process.stop(signal.SIGKILL)
    [advice] = [line for line in other.process.lines if "clear them with: " in line]
    await client.host.run("sh", "-ec", advice.partition("clear them with: ")[2])
    assert await routing(client.host) == before


@cases()
async def each_of_two_killed_clients_takes_its_own_blocks(lab):
    tunnel, sender = await full_tunnel(lab, f"{BOTH}; duplicate-cn")
    first = tunnel.client
    before = await routing(first.host)
    await tunnel.start()
    second = make_client(
        OURS, first.host, tunnel.link.address(1), "dev tun5", "client2"
    )
    start_apart(second, "second")
    await second.process.expect(READY)
    for end in (second, first):
        await end.process.stop(signal.SIGKILL)
    sender.start()
    first.start()
    await first.process.expect("took over the blocks")
    await first.process.stop()
    await sender.assert_no_leak()
    start_apart(second, "second")
    await second.process.expect("took over the blocks")
    await assert_exits_cleanly(second, before)


# It binds the names and, if the kernel lets it, the log groups of every number.
TAKE_NUMBERS = """
import os, socket, struct, time
os.setuid(65534)
held = [socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, 12)]
for number in range(161, 177):
    held.append(socket.socket(socket.AF_UNIX))
    held[-1].bind(f"\\0openvpnd/route-protocol/{number}")
    body = struct.pack("!HH", 0, 61000 + number) + struct.pack("HHB3x", 5, 1, 1)
    held[0].send(struct.pack("IHHII", 28, 0x401, 1, 0, 0) + body)
print("holding", flush=True)
time.sleep(600)
"""


@cases()
async def user_without_privilege_cannot_hold_the_route_numbers(lab):
    (lab.folder / "jail/tmp").mkdir(parents=True)
    tunnel, sender = await full_tunnel(
        lab, client=f"user nobody; chroot {lab.folder}/jail"
    )
    client = tunnel.client
    before = await routing(client.host)
    await tunnel.start()
    sender.start()
    await client.process.stop(signal.SIGKILL)
    await client.host.spawn("python3", "-c", TAKE_NUMBERS).expect("holding")
    client.start()
    await client.ready()
    assert client.process.count("took over the blocks")
    await sender.assert_no_leak()
    await assert_exits_cleanly(client, before)


RELAY = f"""
import asyncio

async def pipe(reader, writer):
    try:
        while data := await reader.read(9999):
            writer.write(data)
    finally:
        writer.close()

async def serve(reader, writer):
    try:
        far = await asyncio.open_connection("{ROUTED_SERVER[False]}", 1194)
        await asyncio.gather(pipe(reader, far[1]), pipe(far[0], writer))
    except OSError:
        writer.close()

async def main():
    await asyncio.start_server(serve, "127.0.0.1", 1194)
    print("listening", flush=True)
    await asyncio.sleep(600)

asyncio.run(main())
"""


@cases(route=["own", "pushed"], cause=["SIGUSR1", "SIGKILL"])
async def client_behind_a_local_relay_reconnects(lab, route, cause):
    bypass = f"route {ROUTED_SERVER[False]} 255.255.255.255 net_gateway"
    push, own = ("", bypass) if route == "own" else (f'push "{bypass}"', "")
    tunnel, sender = await full_tunnel(lab, f"{BOTH}; proto tcp4; {push}", "proto tcp4")
    client = tunnel.client
    client.options = (
        client.options.replace(ROUTED_SERVER[False], "127.0.0.1") + f"; {own}"
    )
    await client.host.ip("link set lo up")
    await client.host.spawn("python3", "-c", RELAY).expect("listening")
    before = await routing(client.host)
    await tunnel.start()
    sender.start()
    if cause == "SIGKILL":
        await restart(client, signal.SIGKILL)
    else:
        client.process.send(signal.SIGUSR1)
        await reconnected(client)
    await client.ready()
    await assert_tunnelled(tunnel)
    await sender.assert_no_leak()
    await assert_exits_cleanly(client, before)


ADMIN = {False: "192.0.2.77", True: "2001:db8:ee::77"}
BYPASSES = (
    "route 192.0.2.0 255.255.255.0 net_gateway; route 10.0.0.0 255.0.0.0 net_gateway;"
    "route-ipv6 2001:db8:ee::/64 net_gateway_ipv6"
)


async def await_bypasses(host, link):
    async def in_place():
        listed = "\n".join(await routes(host))
        networks = {False: "192.0.2.0/24", True: "2001:db8:ee::/64"}
        return all(
            f"{n} via {link.address(1, six)} " in listed for six, n in networks.items()
        )

    await until("the routes past the tunnel", in_place)
    for six, address in ADMIN.items():
        assert traffic.source_address(host, address) == link.address(2, six)


@cases(state=["delayed", "connected", "down", "killed"])
async def bypass_lasts_with_the_blocks_and_follows_the_uplink(lab, state):
    # The sender's addresses lie within the bypasses, but belong in the tunnel.
    push = f'{BOTH}; push "route {INTERNET_HOST[False]}"'
    push += '; push "route-ipv6 2001:db8:ee::/124"'
    own = f"{BYPASSES}; connect-retry 1000; route-delay {1000 * (state == 'delayed')}"
    tunnel, _ = await full_tunnel(lab, push, own)
    client = tunnel.client
    sender = Sender(client.host, *INTERNET_HOST.values(), "10.8.0.1")
    await tunnel.launch()
    await client.process.expect("is blocked" if state == "delayed" else READY)
    if state != "delayed":
        sender.start()
    if state in ("down", "killed"):
        await tunnel.server.process.stop()
        await client.process.expect("reconnecting in")
    if state == "killed":
        await client.process.stop(signal.SIGKILL)
        client.start()
        await client.process.expect("connecting to")
    await await_bypasses(client.host, tunnel.link)
    if state == "delayed":
        sender.start()

    second = await lab.link(tunnel.server.host, client.host)
    gateways = [second.address(1, ipv6) for ipv6 in (False, True)]
    await client.host.ip(*(f"route replace default via {ip}" for ip in gateways))
    await await_bypasses(client.host, second)
    await client.host.ip("route del 192.0.2.0/24")
    await await_bypasses(client.host, second)
    await sender.assert_no_leak()
    await client.process.stop()
    assert " proto 16" not in "".join(await routes(client.host))


@cases(method=["WEB_AUTH:", "OPEN_URL"])
async def web_login_behind_the_blocks_is_warned_of(lab, method):
    pending = (
        f"printf '60\\nwebauth\\n{method}:https://sso.test\\n' > $auth_pending_file"
    )
    verdict = "(sleep 1; echo 1 > $auth_control_file) & exit 2"
    check = script(lab.folder / "check", f"{pending}\n{verdict}")
    server = f"script-security 2; auth-user-pass-verify {check} via-file"
    (lab.folder / "login").write_text("alice\nsecret\n")
    own = f"auth-user-pass {lab.folder}/login; setenv IV_SSO webauth"
    tunnel, _ = await full_tunnel(lab, f"{BOTH}; {server}", own)
    client = tunnel.client
    warning = "WARNING.*web page.*net_gateway.*fail-open reconnect"
    await tunnel.start()
    assert not client.process.count(warning)
    client.process.send(signal.SIGUSR1)
    await reconnected(client)
    assert client.process.count(warning) == 1


@cases(outer=["ipv4", "ipv6"], smoke="*/ipv6")
async def ipv6_that_the_tunnel_does_not_carry_is_blocked(lab, outer):
    tunnel, sender = await full_tunnel(
        lab, IPV4_ONLY, ipv6=outer == "ipv6", bound=False
    )
    client, server = tunnel.client, tunnel.server
    await client.host.ip("route add 2000::/3 via 2001:db8:1::1")
    await tunnel.start()
    sender.start()
    await assert_tunnelled(tunnel)
    await traffic.reach(client.host, server.host, tunnel.link.address(1, ipv6=True))
    await traffic.reach(client.host, server.host, "fd00:8::1")
    await sender.assert_no_leak()


@cases(why=["disable_ipv6", "mtu"], scope=["full", "split"], smoke="*6/full")
async def device_without_ipv6_carries_ipv4(lab, why, scope):
    server = BOTH if scope == "full" else 'push "route-ipv6 2001:db8:ee::/48"'
    tunnel, _ = await full_tunnel(lab, server, "tun-mtu 1200" if why == "mtu" else "")
    client = tunnel.client
    if why == "mtu":
        client.options += '; pull-filter ignore "tun-mtu"'
    else:
        client.host.sysctl("ipv6/conf/default/disable_ipv6", 1)
    await tunnel.start()
    assert client.process.count("WARNING.*cannot have IPv6")
    sender = Sender(client.host, INTERNET_HOST[True])
    sender.start()
    await sender.assert_no_leak()


@cases()
async def host_without_ipv6_carries_ipv4(lab):
    tunnel, _ = await full_tunnel(lab)
    tunnel.client.host.sysctl("ipv6/conf/all/disable_ipv6", 1)
    await tunnel.start()
    await assert_tunnelled(tunnel)


@cases()
async def pushed_network_outranks_the_lan(lab):
    push = 'push "route 198.18.1.0 255.255.255.0"; push "route-ipv6 2001:db8:1::/64"'
    tunnel, _ = await full_tunnel(lab, push)
    client = tunnel.client
    before = await routing(client.host)
    await tunnel.start()
    assert traffic.source_address(client.host, "198.18.1.9") == client.address
    assert traffic.source_address(client.host, "2001:db8:1::9") == client.address6
    await tunnel.carry()
    await client.process.stop()
    assert await routing(client.host) == before


@cases()
async def redirection_outranks_the_hosts_own(lab):
    tunnel, sender = await full_tunnel(lab, bound=False)
    client = tunnel.client
    await client.host.ip(
        "route add 128.0.0.0/1 via 198.18.1.1", "route add 2000::/4 via 2001:db8:1::1"
    )
    before = await routing(client.host)
    await tunnel.start()
    sender.start()
    await assert_tunnelled(tunnel, ipv6=True)
    await lose_server(tunnel, sender)
    await regain_server(tunnel)
    await sender.assert_no_leak()
    await assert_exits_cleanly(client, before)


@cases(older=[OURS, STOCK])
async def newer_tunnel_wins_and_leaves_the_older_intact(lab, older):
    tunnel, sender = await full_tunnel(lab)
    client = tunnel.client
    client.program = older
    await tunnel.start()
    before = await routing(client.host)
    # Stock OpenVPN lets a socket that is bound to the uplink pass.
    sender = sender if older.ours else Sender(client.host, *INTERNET_HOST.values())
    sender.start()

    await tunnel.server.host.add_addresses(MOVED_SERVER)
    options = f"dev tun1; port 1195; multihome; server-ipv6 fd00:9::/64; {BOTH}"
    second = make_server(STOCK, tunnel.server.host, options)
    second.options = second.options.replace("10.8.0.0", "10.9.0.0")
    inner = make_client(OURS, client.host, MOVED_SERVER, "dev tun1", "client2")
    inner.options = inner.options.replace("1194", "1195")
    for end in (second, inner):
        end.start()
        await end.process.expect(READY)
    for address, own in zip(INTERNET_HOST.values(), ("10.9.0.2", "fd00:9::1000")):
        assert traffic.source_address(client.host, address) == own
        await traffic.reach(client.host, tunnel.server.host, address)

    await assert_exits_cleanly(inner, before)
    await assert_tunnelled(tunnel)
    await sender.assert_no_leak()


@cases(rule=["ahead", "behind"], outer=["ipv4", "ipv6"], smoke="*/ahead/ipv4")
async def default_route_in_a_policy_table(lab, rule, outer):
    tunnel, sender = await full_tunnel(lab, ipv6=outer == "ipv6")
    client = tunnel.client
    priority = "100" if rule == "ahead" else "40000"
    for ipv6, family in ((False, "-4"), (True, "-6")):
        default = f"default via {tunnel.link.address(1, ipv6)}"
        await client.host.ip(f"route del {default}", f"route add {default} table 100")
        await client.host.run(
            "ip", family, "rule", "add", "pref", priority, "table", "100"
        )
    # This local network is in that table alone.
    await client.host.ip("route add 198.19.0.0/24 dev eth1 table 100")
    before = await routing(client.host)
    await tunnel.start()
    sender.start()
    await assert_tunnelled(tunnel, ipv6=True)
    assert traffic.source_address(client.host, "198.19.0.9") == tunnel.link.address(2)
    await lose_server(tunnel, sender)
    await regain_server(tunnel)
    await sender.assert_no_leak()
    await assert_exits_cleanly(client, before)


@cases(option=["mark 7", "bind-dev eth2"])
async def full_tunnel_keeps_the_chosen_uplink(lab, option):
    tunnel, sender = await full_tunnel(lab, client=option)
    client = tunnel.client
    second = await lab.link(tunnel.server.host, client.host)
    default = f"route add default via {second.address(1)}"
    await client.host.ip(
        f"{default} metric 9", f"{default} table 100", "rule add fwmark 7 table 100"
    )
    await tunnel.start()
    sender.start()
    await lose_server(tunnel, sender)
    await regain_server(tunnel)
    assert tunnel.server.process.count(f"{second.address(2)}.*Peer Connection Init")
    await sender.assert_no_leak()


# A suspend, as a process sees it: CLOCK_BOOTTIME leaps, and CLOCK_MONOTONIC does not.
SUSPEND = """
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

int clock_gettime(clockid_t clock, struct timespec *now)
{
	int result = syscall(SYS_clock_gettime, clock, now);

	if (clock == CLOCK_BOOTTIME && !access(SLEPT, F_OK))
		now->tv_sec += 3600;
	return result;
}
"""


@cases(state=["connected", "pausing"], smoke="*/connected")
async def back_soon_after_sleep(lab, state):
    both = "proto tcp" if state == "pausing" else ""
    own = "connect-retry 1000" if state == "pausing" else ""
    tunnel = await prepare(lab, AS_CLIENT, both, server="keepalive 10 600", client=own)
    client, slept, library = (
        tunnel.client,
        lab.folder / "slept",
        lab.folder / "sleep.so",
    )
    gcc = ["gcc", "-shared", "-fPIC", f'-DSLEPT="{slept}"', "-o", str(library)]
    await client.host.run(*gcc, "-xc", "-", text=SUSPEND)
    asan = "ASAN_OPTIONS=$ASAN_OPTIONS:verify_asan_link_order=0"
    Sandbox(client, setup=f"export LD_PRELOAD={library} {asan}")
    if state == "pausing":
        client.start()
        await client.process.expect("reconnecting in 1000 s")
        tunnel.server.start()
        await tunnel.server.ready()
    else:
        await tunnel.start()
        await restart(tunnel.server, signal.SIGKILL)

    line, start = len(client.process.lines), time.monotonic()
    slept.touch()
    await client.process.expect(READY, line)
    await tunnel.reach()
    assert time.monotonic() - start < 10 * SLOWDOWN
