# SPDX-License-Identifier: MIT
"""SIGHUP and CRL changes disconnect only clients that are no longer allowed."""

import shutil

from lib import traffic
from lib.cases import cases
from lib.programs import OURS, READY, STOCK, STOCK_2_7
from lib.server_fixture import ServerFixture
from lib.tunnel import Endpoint, await_connected
from ovpntest.env import PKI

CCD = "client-config-dir @/ccd"


def assert_undisturbed(
    fixture: ServerFixture, client: Endpoint, name: str = "client1"
) -> None:
    assert client.process.count(READY) == 1
    assert not fixture.server.process.count(f"{name}/.*disconnected")


@cases(client=[STOCK, STOCK_2_7], smoke="*/2.6")
async def reload_drops_only_the_unwelcome(lab, client):
    fixture = ServerFixture(lab)
    await fixture.revoke()
    for kind in ("crt", "key"):
        shutil.copy(PKI / f"server.{kind}", fixture.folder / f"own.{kind}")
    server = await fixture.start(
        f"{CCD}; crl-verify @/crl.pem; cert @/own.crt; key @/own.key; tls-crypt tc.key"
    )
    key = "tls-crypt tc.key"
    stays = await fixture.connect_client("client1", key, client)
    disabled = await fixture.connect_client("client2", key, client)
    await fixture.connect_client("client3", key, client)
    await stays.host.ip("address add 192.168.2.1 dev lo")

    async with traffic.lossless_ping(stays.host, server.address):
        for kind in ("crt", "key"):
            shutil.copy(PKI / f"server-rsa.{kind}", fixture.folder / f"own.{kind}")
        fixture.write("ccd/client1", "iroute 192.168.2.0 255.255.255.0")
        fixture.write("ccd/client2", "disable")
        await fixture.revoke("client3")
        # OpenVPN 2.7 would close its device for a second on a PUSH_UPDATE.
        await fixture.reload(
            'push "dhcp-option DOMAIN new"; route 192.168.2.0 255.255.255.0;'
            "disable-push-update"
        )

        await server.process.expect("client2/.*disconnected: .*disable")
        await disabled.process.expect("AUTH_FAILED")
        await server.process.expect("client3/.*disconnected: .*revoked")
        await traffic.reach(fixture.host, stays.host, "192.168.2.1")
        fresh = await fixture.connect_client("client4", key, client)
    assert fresh.process.count("VERIFY OK.*CN=server-rsa")
    assert fresh.process.count("PUSH_REPLY.*dhcp-option DOMAIN new")
    assert_undisturbed(fixture, stays)


@cases(client=[STOCK, OURS])
async def rekey_after_the_servers_certificate_is_renewed(lab, client):
    fixture = ServerFixture(lab)
    server = await fixture.start()
    end = await fixture.connect_client("client1", "reneg-sec 2", client)
    renewed = fixture.folder / "renewed.crt"
    await fixture.host.run(
        *("openssl", "req", "-x509", "-subj", "/CN=server", "-out", str(renewed)),
        *("-key", f"{PKI}/server-rsa.key"),
        *("-CA", f"{PKI}/ca.crt", "-CAkey", f"{PKI}/ca.key"),
        *("-addext", "keyUsage=digitalSignature"),
        *("-addext", "extendedKeyUsage=serverAuth"),
    )
    await fixture.reload(f"cert {renewed}; key server-rsa.key")
    await server.await_rekeys(3)
    await await_connected(server, end)
    assert_undisturbed(fixture, end)


@cases()
async def reload_takes_a_subnet_away(lab):
    fixture = ServerFixture(lab)
    fixture.write("ccd/client1", "iroute 192.168.2.0 255.255.255.0")
    fixture.script("connect", 'echo "iroute 192.168.3.0 255.255.255.0" >"$1"')
    fixture.script("learn")
    await fixture.start(f"{CCD}; client-connect @/connect; learn-address @/learn")
    client = await fixture.connect_client()
    (fixture.folder / "ccd/client1").unlink()
    await fixture.reload()
    calls = await fixture.await_calls("learn", 4)
    assert calls[3].args == ["delete", "192.168.2.0/24"]
    routes = "".join(await fixture.host.ip("route show"))
    assert "192.168.3.0/24" in routes and "192.168.2.0/24" not in routes
    assert_undisturbed(fixture, client)


@cases()
async def bad_reload_keeps_the_old_config(lab):
    fixture = ServerFixture(lab)
    server = await fixture.start(f'{CCD}; push "dhcp-option DOMAIN old"; reneg-sec 3')
    client = await fixture.connect_client("client1")
    new = 'push "dhcp-option DOMAIN new"'
    await fixture.reload(f"{new}; no-such-option", "no-such-option")
    await fixture.reload(f"{new}; key client1.key", "key")
    await fixture.reload(f"{new}; port 1195", "port.* needs a restart")
    fresh = await fixture.connect_client("client2")
    assert fresh.process.count("dhcp-option DOMAIN old") and not fresh.process.count(
        "dhcp-option DOMAIN new"
    )

    fixture.write("ccd/client1", "disbale")
    await fixture.reload(outcome="client1.*keeps its options")
    await server.process.expect("client1.*installed key", len(server.process.lines))
    await await_connected(server, client)
    assert_undisturbed(fixture, client)


@cases()
async def reload_with_another_authority_or_a_login(lab):
    fixture = ServerFixture(lab)
    both = (PKI / "ca.crt").read_text() + (PKI / "other-ca.crt").read_text()
    (fixture.folder / "both.crt").write_text(both)
    server = await fixture.start("ca @/both.crt")
    client = await fixture.connect_client("client1")
    await fixture.connect_client("other-client")
    await fixture.reload("ca ca.crt")
    await server.process.expect("other-client/.*disconnected")
    await await_connected(server, client)
    assert_undisturbed(fixture, client)

    await fixture.reload("auth-user-pass-verify /bin/true via-env")
    await server.process.expect("client1/.*disconnected: .*requires a login")


@cases(proto=["udp", "tcp"])
async def revoking_needs_no_signal(lab, proto):
    fixture = ServerFixture(lab)
    await fixture.revoke()
    server = await fixture.start(
        f"proto {proto}; crl-verify @/crl.pem; user nobody; group nogroup; tmp-dir /tmp"
    )
    stays = await fixture.connect_client("client1", f"proto {proto}")
    await fixture.connect_client("client2", f"proto {proto}")
    async with traffic.lossless_ping(stays.host, server.address):
        await fixture.revoke("client2")
        line = await server.process.expect("client2/.*disconnected: .*revoked")
        await fixture.start_client("client2", f"proto {proto}")
        await server.process.expect("refused: .*revoked", line)
    assert_undisturbed(fixture, stays)
