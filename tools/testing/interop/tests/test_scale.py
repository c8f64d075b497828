# SPDX-License-Identifier: MIT
"""Work that grows with clients or routes is done once, and over many turns of the loop.

These tests count calls, through ovpntest.turns. 'make bench' has the times.
"""

import ipaddress
import re
import signal

from lib import traffic
from lib.cases import cases
from lib.certificates import crl, issue
from lib.management import management_option, open_session
from lib.programs import OURS, SETUP, WithPrefix
from lib.server_fixture import ServerFixture, start_crowd
from ovpntest.env import PKI
from ovpntest.turns import Turns
from ovpntest.wait import until

# The daemon's SLICE_ITEMS
SLICE = 64
CROWD = 4 * SLICE + 10
FIRST_SITE = ipaddress.ip_address("10.64.0.0")


class Watched(ServerFixture):
    def __init__(self, lab):
        super().__init__(lab)
        self.turns = Turns(self.folder / "turns")

    async def serve(self, options=""):
        await self.start(
            "server 10.8.0.0 255.255.240.0; duplicate-cn; client-config-dir @/ccd;"
            f"{management_option(self.lab)}; {options}",
            WithPrefix(OURS.name, OURS.locate, True, prefix=self.turns.prefix()),
        )
        self.session = await open_session(self.server)

    async def crowd(self, count, identity="client1"):
        crowd = start_crowd(self.server, identity)
        crowd.write(f"connect {count}\n")
        await crowd.expect("^done")
        return crowd

    async def await_clients(self, count):
        async def reached():
            return await self.session.ask("nclients") == [f"SUCCESS: nclients={count}"]

        await until(f"{count} clients", reached)

    async def most(self, name):
        """In one turn since the last call. The command makes sure that it has ended."""
        await self.session.ask("pid")
        await self.session.ask("pid")
        most = self.turns.most(name)
        self.turns.reset()
        return most

    def replace_crl(self, *revoked):
        (self.folder / "draft").write_bytes(crl(*revoked))
        (self.folder / "draft").replace(self.folder / "crl.pem")

    def write_iroutes(self, identity, numbers):
        lines = [f"iroute {FIRST_SITE + number}" for number in numbers]
        self.write(f"ccd/{identity}", ";".join(lines))

    async def await_iroutes(self, expected):
        """`expected` has the gateway for the number of each route."""

        async def agrees():
            listed = await self.host.ip(f"route show root {FIRST_SITE}/12")
            found = [line.split()[:3:2] for line in listed]
            return sorted(found) == wanted

        wanted = sorted([str(FIRST_SITE + n), via] for n, via in expected.items())
        await until(f"{len(expected)} routes", agrees)


@cases()
async def revocation_verifies_only_the_revoked(lab):
    fixture = Watched(lab)
    fixture.replace_crl()
    await fixture.serve("crl-verify @/crl.pem")
    await fixture.crowd(1, "client2")
    await fixture.crowd(CROWD)
    await fixture.crowd(1, "client2")
    assert 0 < fixture.turns.total("crls") < 10

    fixture.turns.reset()
    fixture.replace_crl("client2")
    await fixture.await_clients(CROWD)
    assert fixture.server.process.count("client2.* disconnected: .*revoked") == 2
    assert fixture.turns.total("crls") < 10
    assert 0 < fixture.turns.total("chains") < 10

    fixture.replace_crl("client1")
    await fixture.await_clients(0)
    assert fixture.turns.total("crls") < 20


@cases()
async def reload_checks_each_of_many_clients(lab):
    fixture = Watched(lab)
    await fixture.serve()
    await fixture.crowd(CROWD)
    await fixture.crowd(1, "client2")
    await fixture.reload("verify-x509-name client1 name")
    await fixture.await_clients(CROWD)
    assert fixture.server.process.count("client2.* disconnected: .*verify-x509") == 1


@cases()
async def revoked_ca_that_a_reload_put_into_the_chain(lab):
    """The client's own chain has the CA's old certificate, which no list names."""
    fixture = Watched(lab)
    old = issue(fixture.folder / "old", "CN=sub", "ca")
    new = issue(fixture.folder / "new", "CN=sub", "ca", key_of=old)
    user = issue(fixture.folder / "user", "CN=user", "client", old)

    def trust(sub):
        texts = [(PKI / f"{name}.crt").read_text() for name in ("ca", sub)]
        fixture.write("cas.pem", "".join(texts))

    trust(old)
    fixture.replace_crl()
    await fixture.serve("ca @/cas.pem; crl-verify @/crl.pem")
    await fixture.crowd(1, user)
    await fixture.crowd(1)
    trust(new)
    await fixture.reload()
    fixture.replace_crl("client1")
    await fixture.await_clients(1)
    fixture.replace_crl(new)
    await fixture.await_clients(0)


@cases(proto=["udp", "tcp"], smoke="*/tcp")
async def thousands_of_iroutes(lab, proto):
    count = 600 if SETUP.dco else 10_000
    half = count // 2
    fixture = Watched(lab)
    fixture.write_iroutes("client2", [0, half - 1])
    fixture.write_iroutes("client1", [*range(count), 0])
    await fixture.serve(f"proto {proto}")
    older = await fixture.connect_client("client2", f"proto {proto}")
    await fixture.most("sends")
    newer = await fixture.connect_client("client1", f"proto {proto}")
    await fixture.await_iroutes(dict.fromkeys(range(count), newer.address))
    last = str(FIRST_SITE + count - 1)
    await newer.host.add_addresses(last)
    await traffic.reach(fixture.host, newer.host, last)

    moved = [*range(half), *range(count, count + half)]
    fixture.write_iroutes("client1", moved)
    await fixture.reload()
    await fixture.await_iroutes(dict.fromkeys(moved, newer.address))

    await fixture.session.ask("client-kill 1 HALT")
    await fixture.await_iroutes(dict.fromkeys([0, half - 1], older.address))
    await older.host.add_addresses(str(FIRST_SITE + half - 1))
    await traffic.reach(fixture.host, older.host, str(FIRST_SITE + half - 1))
    # A route takes up to two requests.
    assert SLICE / 8 < await fixture.most("sends") < 5 * SLICE


@cases(plane="tun")
async def address_outlasts_the_routes_that_lead_to_it(lab):
    fixture = Watched(lab)
    fixture.write_iroutes("client1", range(5000))
    fixture.write("ccd/client2", "ifconfig-push 10.8.0.2 255.255.240.0")
    await fixture.serve()
    await fixture.crowd(1)
    assert len(await fixture.host.ip("route show via 10.8.0.2")) == 5000
    await fixture.crowd(1, "client2")
    assert not await fixture.host.ip("route show via 10.8.0.2")


@cases(plane="tun")
async def learn_address_hears_once_of_each_iroute(lab):
    count = 300
    fixture = Watched(lab)
    fixture.write("learn", "#!/bin/sh;echo $1 $2 >>@/learnt").chmod(0o755)
    fixture.write_iroutes("client1", range(count))
    await fixture.serve("learn-address @/learn")
    await fixture.crowd(1)
    fixture.write_iroutes("client1", range(1, count + 1))
    await fixture.reload()
    await fixture.await_iroutes(dict.fromkeys(range(1, count + 1), "10.8.0.2"))
    assert await fixture.server.process.stop() == 0

    def calls(operation, numbers):
        return [f"{operation} {FIRST_SITE + number}/32" for number in numbers]

    learnt = (fixture.folder / "learnt").read_text().splitlines()
    assert learnt[1 : count + 3] == [
        *calls("add", range(count)),
        *calls("delete", [0]),
        *calls("add", [count]),
    ]
    assert sorted(learnt[count + 3 : -1]) == sorted(
        calls("delete", range(1, count + 1))
    )


@cases()
async def hook_starts_without_a_copy_of_the_daemon(lab):
    fixture = Watched(lab)
    # Like execvp(), the daemon gives a script without "#!" to the shell.
    report = "cat /proc/$$/stat >@/stat;exec grep ^Sig[BI] /proc/self/status >@/signals"
    fixture.write("up", report).chmod(0o755)
    await fixture.serve("client-connect @/up")
    fixture.turns.reset()
    await fixture.crowd(1)
    assert fixture.turns.total("forks") == 0
    pid, _, _, _, group, session = (fixture.folder / "stat").read_text().split()[:6]
    assert pid == group == session
    assert (fixture.folder / "signals").read_text().split()[1::2] == ["0" * 16] * 2


@cases(smoke="*")
async def status_of_many_clients(lab):
    fixture = Watched(lab)
    await fixture.serve("status @/status 3600; status-version 2")
    await fixture.crowd(CROWD)
    session, process = fixture.session, fixture.server.process
    await fixture.most("addresses")

    # Replies keep their order, and a client that leaves is in both tables or in none.
    other = await open_session(fixture.server)
    await session.send("status 2\npid\n")
    await other.send("".join(f"client-kill {CROWD - n}\n" for n in (1, 2, SLICE)))
    rows = [line.split(",") for line in await session.answer()]
    assert await session.answer() == [f"SUCCESS: pid={process.pid}"]
    clients = [row[3] for row in rows if row[0] == "CLIENT_LIST"]
    assert clients == [row[1] for row in rows if row[0] == "ROUTING_TABLE"]
    left = CROWD - 3
    assert left <= len(set(clients)) == len(clients) <= CROWD
    await fixture.await_clients(left)
    # A client has two addresses in each table, and two slices may share a turn.
    limit = 2 * 4 * SLICE + 50
    assert 0 < await fixture.most("addresses") < limit

    process.send(signal.SIGUSR2)
    await process.expect(" END$")
    assert process.count(" CLIENT_LIST,client1") == left
    assert 0 < await fixture.most("addresses") < limit
    await other.send("status\n")
    other.sock.close()

    await session.ask("bytecount 1")
    counted = [await session.notification(r">BYTECOUNT_CLI:(\d+),.*") for _ in clients]
    assert len({match[1] for match in counted}) == left

    async def written():
        return (fixture.folder / "status").read_text().count("\nCLIENT_LIST") == left

    await fixture.reload()
    await until("the status file", written)
    await session.send("status\n")
    assert await process.stop() == 0


@cases(plane="tun")
async def pool_file_is_formatted_off_the_loop(lab):
    fixture = Watched(lab)
    first = ipaddress.ip_address("10.8.0.2")
    lines = [f"user{number},{first + number}," for number in range(3000)]
    path = fixture.write("pool", ";".join(lines))
    await fixture.serve("ifconfig-pool-persist @/pool 1")
    await fixture.crowd(1)

    async def written():
        return path.read_text().split() == [*lines, f"client1,{first + 3000},"]

    await until("the pool file", written)
    assert await fixture.most("addresses") < 100


@cases(how=["exit", "restart", "kill", "login"], plane="tun")
async def many_clients_are_disconnected_in_slices(lab, how):
    fixture = Watched(lab)
    await fixture.serve("explicit-exit-notify; tls-timeout 30")
    await fixture.crowd(CROWD)
    process = fixture.server.process
    await fixture.most("sends")

    if how == "exit":
        assert await process.stop() == 0
    elif how == "restart":
        process.send(signal.SIGUSR1)
    elif how == "kill":
        assert f" {CROWD} client" in (await fixture.session.ask("kill client1"))[0]
    else:
        await fixture.reload("auth-user-pass-verify /bin/true via-env")
    if how != "exit":
        await fixture.await_clients(0)
    reasons = re.findall("disconnected: ([^;]*)", "\n".join(process.lines))
    assert len(reasons) == CROWD and len(set(reasons)) == 1 and how in reasons[0]
    # The first slice and the second may share a turn.
    assert 0 < fixture.turns.most("sends") <= 2 * SLICE
