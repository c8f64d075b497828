# SPDX-License-Identifier: MIT
"""Status, metrics, and the names that ovpnctl shows."""

import re
import signal
import time

from lib.cases import cases
from lib.management import METRICS, http, management_option, metrics, open_session
from lib.programs import SETUP, STOCK
from lib.tunnel import (
    AS_CLIENT,
    AS_SERVER,
    BULK_BYTES,
    ITSELF,
    connect,
    prepare,
    start_client,
)
from ovpntest.env import BUILD
from ovpntest.wait import until


def normalised(lines):
    """Without what differs between any two runs, or in the order of routes."""
    text = "\n".join(lines)
    for pattern, stand_in in [
        (r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d", "DATE"),
        (r"\b\d{10}\b", "TIME"),
        (r"(?<=TITLE.)OpenVPN 2\.6\.\d+ .*", "RELEASE"),
        (r"198\.18\.\d+\.2:\d+", "IPV4:PORT"),
        (r"2001:db8:\d+::2", "IPV6"),
        (r"(?<=[,\t])\d+([,\t])\d+(?=[,\t]DATE)", r"BYTES\1BYTES"),
        (r"(?<=bytes,)\d+|(?<=queue length.)\d+", "COUNT"),
    ]:
        text = re.sub(pattern, stand_in, text)
    lines = text.split("\n")
    is_route = re.compile(r"ROUTING_|10\.|fd00").match
    routes = sorted(filter(is_route, lines))
    return [routes.pop(0) if is_route(line) else line for line in lines]


async def file_with(path, pattern):
    async def written():
        text = path.read_bytes().decode() if path.exists() else ""
        return re.search(pattern, text, re.S) and text.endswith("END\n") and text

    return await until(f"{pattern} in {path.name}", written)


@cases(form=["udp4/1", "udp6/2", "tcp4/3"], plane="tun")
async def status_as_stock(lab, form):
    proto, version = form.split("/")
    (lab.folder / "client1").write_text(
        "iroute 10.9.0.0 255.255.255.0\niroute-ipv6 fd00:9::/64\n"
    )

    async def observe(pair):
        files = {end: lab.folder / f"{end}-{pair}" for end in ("server", "client")}
        options = {
            end: f"{management_option(lab, end)}; status {file} 1;"
            f" status-version {version}"
            for end, file in files.items()
        }
        options["server"] += f";server-ipv6 fd00:8::/64; client-config-dir {lab.folder}"
        tunnel = await connect(lab, pair, proto=proto, **options)
        seen = {}
        for name, file in files.items():
            session = await open_session(getattr(tunnel, name))
            text = await file_with(file, "10.8.0.2|STATISTICS")
            seen[name] = [normalised(text.split("\n")), file.stat().st_mode]
            for command in "status", "status 1", "status 2", "status 3":
                seen[name].append(normalised(await session.ask(command)))
        for end in tunnel.client, tunnel.server:
            await end.process.stop()
        return seen

    first, second = await observe(AS_SERVER), await observe(AS_CLIENT)
    for name in first:
        for one, other in zip(first[name], second[name]):
            assert one == other, (one, other)


@cases(smoke="*")
async def counters_agree(lab):
    path = lab.folder / "status"
    tunnel = await connect(
        lab,
        ITSELF,
        METRICS,
        server=f"{management_option(lab)}; status {path} 1; status-version 2",
        client=management_option(lab, "client"),
    )
    await tunnel.carry()
    server, client = (
        await open_session(tunnel.server),
        await open_session(tunnel.client),
    )

    async def link_bytes(end):
        traffic = (await end.peer())["traffic"]
        return traffic["link_rx_bytes"], traffic["link_tx_bytes"]

    async def reported_by_server():
        [row] = await server.clients()
        notification = await server.notification(r">BYTECOUNT_CLI:0,(\d+),(\d+)")
        [load] = await server.ask("load-stats")
        samples = await metrics(tunnel.server.host)
        return [
            (row["Bytes Received"], row["Bytes Sent"]),
            notification.groups(),
            re.findall(r"nclients=1,bytesin=(\d+),bytesout=(\d+)$", load)[0],
            [samples[f'link_bytes_total{{direction="{way}"}}'] for way in ("rx", "tx")],
            re.findall(r",(\d+),(\d+),20\d\d-", await file_with(path, "client1"))[0],
        ]

    async def reported_by_client():
        status = dict(line.split(",") for line in (await client.ask("status"))[1:-1])
        assert int(status["TUN/TAP read bytes"]) >= BULK_BYTES
        notification = await client.notification(r">BYTECOUNT:(\d+),(\d+)")
        pair = status["TCP/UDP read bytes"], status["TCP/UDP write bytes"]
        return [pair, notification.groups()]

    for end, session, reported in [
        (tunnel.server, server, reported_by_server),
        (tunnel.client, client, reported_by_client),
    ]:
        await session.ask("bytecount 1")

        # The last packets of the transfer may still be on their way.
        async def agreed(end=end, reported=reported):
            pairs = {tuple(map(int, pair)) for pair in await reported()}
            return pairs == {await link_bytes(end)}

        await until(f"the counters of {end.host.name} to agree", agreed)
        assert min(await link_bytes(end)) > BULK_BYTES
    assert f"GLOBAL_STATS,dco_enabled,{SETUP.dco:d}\n" in path.read_text()
    assert (await metrics(tunnel.client.host))["connected"] == 1


@cases(plane="tun")
async def metrics_count_failures_and_drops(lab):
    tunnel = await connect(lab, AS_SERVER, server=METRICS)
    host = tunnel.server.host
    await start_client(tunnel.server, STOCK, "untrusted", identity="other-client")
    await host.run("sh", "-c", "ping -c1 -W0.1 10.8.0.200; true")

    async def counted():
        samples = await metrics(host)
        return samples['failures_total{cause="certificate"}'] and samples

    samples = await until("a failure to be counted", counted)
    assert samples["clients"] == samples["admissions_total"] == 1
    assert samples["handshakes_total"] >= 2
    assert samples['failures_total{cause="login"}'] == 0
    assert samples['drops_total{reason="tx_no_peer"}'] >= 1
    assert 0 <= time.time() - samples["start_time_seconds"] < 600

    for request, status in [
        ("GET / HTTP/1.1", 404),
        ("POST /metrics HTTP/1.1", 405),
        ("nonsense", 400),
        ("GET /metrics?name=x HTTP/1.0", 200),
    ]:
        head, _ = await http(host, request)
        assert head[0].split()[1] == str(status), (request, head)
    assert (await http(host, "HEAD /metrics HTTP/1.1"))[1] == ""


@cases(plane="tun")
async def status_keeps_its_columns(lab):
    login = lab.folder / "login"
    login.write_text("eve,7,7\npassword\n")
    check = "script-security 2; auth-user-pass-verify /bin/true via-file"
    tunnel = await prepare(
        lab,
        AS_SERVER,
        server=f"{management_option(lab)}; {check}; status-version 2",
        client=f"auth-user-pass {login}",
    )
    await tunnel.start()
    session = await open_session(tunnel.server)
    assert (await session.clients())[0]["Username"] == "eve,7,7"
    assert ",eve_7_7,0,0,AES" in "".join(await session.ask("status 2"))
    tunnel.server.process.send(signal.SIGUSR2)
    await tunnel.server.process.expect("CLIENT_LIST,client1,")


@cases(plane="dco")
async def ovpnctl_names_peers(lab):
    tunnel = await connect(lab, ITSELF, server="user nobody; group nogroup")
    for end, name in (tunnel.server, "client1"), (tunnel.client, "server"):
        peer = await end.peer()
        assert (peer["common_name"], peer["username"]) == (name, None)
        assert 0 <= time.time() - peer["connected_since"] < 600
    shown = await tunnel.server.host.run(str(BUILD / "ovpnctl"), "show")
    assert "  common name: client1" in shown
    assert any(re.fullmatch(r"  connected: 20.*, .* ago", line) for line in shown)

    tunnel.server.process.send(signal.SIGSTOP)
    assert (await tunnel.server.peer())["common_name"] is None
