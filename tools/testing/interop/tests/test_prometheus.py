# SPDX-License-Identifier: MIT
"""Metrics for each client, the alerts and the dashboard, with Debian's Prometheus."""

import asyncio
import json
import re
from urllib.parse import urlencode

import yaml
from lib.cases import cases
from lib.management import METRICS, METRICS_PORT, Session, connect_socket, http, metrics
from lib.programs import OURS
from lib.server_fixture import ServerFixture
from lib.traffic import Datagrams
from ovpntest.command import output
from ovpntest.env import TOP
from ovpntest.wait import until

MONITORING = TOP / "userspace/openvpnd/monitoring"
ALERTS = MONITORING / "alerts.yml"
ANY_LOGIN = "auth-user-pass-verify /bin/true via-file"
ODD_USER = 'Zoë "a\\b"} 1'


async def program(name):
    folder = await asyncio.to_thread(output, TOP / "scripts/prometheus.sh")
    return f"{folder}/usr/bin/{name}"


def alert_rules():
    return yaml.safe_load(ALERTS.read_text())["groups"][0]["rules"]


def dashboard_queries():
    dashboard = json.loads((MONITORING / "dashboard.json").read_text())
    return [
        target["expr"].replace("$instance", ".*").replace("$__rate_interval", "1m")
        for panel in dashboard["panels"]
        for target in panel["targets"]
    ]


def series_named_in(query):
    """A selector for each metric, and for each value of a label that it names."""
    for name, matchers in re.findall(r"(openvpnd_\w+)(?:\{(.*?)\})?", query):
        yield name
        for label, values in re.findall(r'(\w+)[=!]~?"([\w|]+)"', matchers):
            # This test runs on tun alone.
            for value in set(values.split("|")) - {"dco"}:
                yield f'{name}{{{label}="{value}"}}'


async def api(host, path, **arguments):
    session = Session(await connect_socket(host, ("127.0.0.1", 9090)))
    await session.send(f"GET /api/v1/{path}?{urlencode(arguments)} HTTP/1.0\r\n\r\n")
    head, _, body = (await session.rest()).partition("\r\n\r\n")
    assert " 200 " in head, (arguments, body)
    return json.loads(body)["data"]


@cases(smoke="*")
async def metrics_per_client(lab):
    fixture = ServerFixture(lab)
    server = await fixture.start(METRICS)
    await fixture.connect_client()
    assert not [name for name in await metrics(server.host) if "client1" in name]

    await fixture.reload("metrics-per-client")

    async def agreed():
        _, body = await http(server.host, "GET /metrics HTTP/1.0")
        counted = (await server.peer())["traffic"]
        labels = 'common_name="client1",username="",peer="0"'
        return all(
            f'\nopenvpnd_client_vpn_bytes_total{{{labels},direction="{way}"}}'
            f" {counted[f'vpn_{way}_bytes']}\n" in body
            for way in ("rx", "tx")
        )

    await until("the client's metrics to agree with its counters", agreed)


@cases(plane="tun")
async def prometheus_answers_every_query(lab):
    fixture = ServerFixture(lab)
    options = f"{METRICS}; metrics-per-client; duplicate-cn; {ANY_LOGIN}"
    server = await fixture.start(options)
    host = server.host
    login = fixture.login_option(ODD_USER, "secret")
    await fixture.connect_client(options=login)
    # Prometheus reaches this client's own metrics through the tunnel.
    own = await fixture.start_client(
        options=f"{login}; metrics 0.0.0.0 9177", program=OURS
    )
    await own.ready()
    _, body = await http(host, "GET /metrics HTTP/1.0")
    await host.run(await program("promtool"), "check", "metrics", text=body)

    targets = [f"127.0.0.1:{METRICS_PORT}", f"{own.address}:9177"]
    config = {
        "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
        "rule_files": [str(ALERTS)],
        "scrape_configs": [
            {"job_name": "vpn", "static_configs": [{"targets": targets}]}
        ],
    }
    (lab.folder / "prometheus.yml").write_text(json.dumps(config))
    prometheus = host.spawn(
        await program("prometheus"),
        "--config.file=prometheus.yml",
        "--storage.tsdb.path=data",
        "--web.listen-address=127.0.0.1:9090",
        cwd=lab.folder,
    )
    await prometheus.expect("ready to receive web requests")

    async def query(text):
        return (await api(host, "query", query=text))["result"]

    queries = dashboard_queries()
    named = queries + [rule["expr"] for rule in alert_rules()]
    unanswered = {*queries, *(one for text in named for one in series_named_in(text))}
    stray = Datagrams(host, host, server.address).sender

    async def all_answered():
        stray.sendto(b"for a client that is not there", ("10.8.0.200", 9))
        for text in list(unanswered):
            if await query(text):
                unanswered.remove(text)
        return not unanswered

    try:
        await until("Prometheus to answer every query", all_answered)
    except AssertionError as error:
        raise AssertionError(f"{error}: {unanswered}") from None
    clients = await query("last_over_time(openvpnd_client_drops_total[1m])")
    assert [client["metric"]["username"] for client in clients] == [ODD_USER] * 2
    assert not await query('ALERTS{alertname!="OpenvpndDown"}')


def series(name, values, **labels):
    pairs = {"job": "vpn", "instance": "a", **labels}.items()
    selector = ",".join(f'{key}="{value}"' for key, value in pairs)
    return {"series": f"{name}{{{selector}}}", "values": values}


def failures(cause, each_minute):
    return [series("openvpnd_failures_total", f"0+{each_minute}x30", cause=cause)]


def drops(reason, each_minute):
    return [
        series("openvpnd_drops_total", f"0+{each_minute}x30", reason=reason),
        series("openvpnd_link_packets_total", "0+100000x30", direction="rx"),
    ]


def expiry(days):
    return [series("openvpnd_expiry_time_seconds", f"{days * 86400}x30", of="crl")]


def was_on(plane):
    return series("openvpnd_info", "1x9 stale", dataplane=plane)


NOW_ON_TUN = series("openvpnd_info", "_x10 1x20", dataplane="tun")
# Half an hour of samples, and the one alert that must be firing after it, if any.
HISTORIES = [
    ("Down", [series("up", "1x9 0x20"), was_on("dco")]),
    (None, [series("up", "1x9 0x20")]),
    ("KeepsRestarting", [series("openvpnd_start_time_seconds", "0+60x30")]),
    (None, [series("openvpnd_start_time_seconds", "0x20 9x10")]),
    ("LeftTheModule", [was_on("dco"), NOW_ON_TUN]),
    (None, [NOW_ON_TUN]),
    ("Expired", expiry(0)),
    ("ExpiresSoon", expiry(29)),
    (None, expiry(31)),
    ("TurnsClientsAway", failures("full", 1)),
    ("ManyRefusals", failures("login", 11)),
    (None, failures("login", 9) + failures("handshake", 100)),
    ("DropsPackets", drops("rx_replay", 1100)),
    (None, drops("rx_replay", 900)),
    (None, drops("rx_link_local", 5000)),
    ("TunnelDown", [series("openvpnd_connected", "1x20 0x10")]),
    (None, [series("openvpnd_connected", "1x27 0x3")]),
]


@cases(plane="tun")
async def alerts_fire_when_they_should(lab):
    tested = {f"Openvpnd{name}" for name, _ in HISTORIES if name}
    assert tested == {rule["alert"] for rule in alert_rules()}
    tests = [
        {
            "interval": "1m",
            "input_series": history,
            "promql_expr_test": [
                {
                    "expr": 'count by (alertname) (ALERTS{alertstate="firing"})',
                    "eval_time": "30m",
                    "exp_samples": [
                        {"labels": f'{{alertname="Openvpnd{name}"}}', "value": 1}
                    ]
                    * bool(name),
                }
            ],
        }
        for name, history in HISTORIES
    ]
    path = lab.folder / "tests.yml"
    path.write_text(json.dumps({"rule_files": [str(ALERTS)], "tests": tests}))
    host, promtool = lab.host("monitoring"), await program("promtool")
    await host.run(promtool, "check", "rules", "--lint-fatal", str(ALERTS))
    await host.run(promtool, "test", "rules", str(path))
