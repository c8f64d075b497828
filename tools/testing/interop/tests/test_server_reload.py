# SPDX-License-Identifier: MIT
"""Changes to a running server, which cost only those who are no longer allowed."""

import shutil

from lib import traffic
from lib.cases import cases
from lib.programs import OURS, READY, STOCK, STOCK_2_7
from lib.server_fixture import Office
from lib.tunnel import End, join
from ovpntest.env import PKI

CCD = "client-config-dir @/ccd"


def assert_undisturbed(office: Office, client: End, name: str = "client1") -> None:
    assert client.process.count(READY) == 1
    assert not office.server.process.count(f"{name}/.*disconnected")


@cases(client=[STOCK, STOCK_2_7], cross="*/2.6")
async def reload_drops_only_the_unwelcome(lab, client):
    office = Office(lab)
    await office.revoke()
    for kind in ("crt", "key"):
        shutil.copy(PKI / f"server.{kind}", office.folder / f"own.{kind}")
    server = await office.start(
        f"{CCD}; crl-verify @/crl.pem; cert @/own.crt; key @/own.key; tls-crypt tc.key"
    )
    key = "tls-crypt tc.key"
    stays = await office.admit("client1", key, client)
    disabled = await office.admit("client2", key, client)
    await office.admit("client3", key, client)
    await stays.host.ip("address add 192.168.2.1 dev lo")

    async with traffic.lossless_ping(stays.host, server.address):
        for kind in ("crt", "key"):
            shutil.copy(PKI / f"server-rsa.{kind}", office.folder / f"own.{kind}")
        office.write("ccd/client1", "iroute 192.168.2.0 255.255.255.0")
        office.write("ccd/client2", "disable")
        await office.revoke("client3")
        await office.reload(
            'push "dhcp-option DOMAIN new"; route 192.168.2.0 255.255.255.0'
        )

        await server.process.expect("client2/.*disconnected: .*disable")
        await disabled.process.expect("AUTH_FAILED")
        await server.process.expect("client3/.*disconnected: .*revoked")
        await traffic.reach(office.host, stays.host, "192.168.2.1")
        fresh = await office.admit("client4", key, client)
    assert fresh.process.count("VERIFY OK.*CN=server-rsa")
    assert fresh.process.count("PUSH_REPLY.*dhcp-option DOMAIN new")
    assert_undisturbed(office, stays)


@cases(client=[STOCK, OURS])
async def rekey_after_the_servers_certificate_is_renewed(lab, client):
    office = Office(lab)
    server = await office.start()
    end = await office.admit("client1", "reneg-sec 2", client)
    renewed = office.folder / "renewed.crt"
    await office.host.run(
        *("openssl", "req", "-x509", "-subj", "/CN=server", "-out", str(renewed)),
        *("-key", f"{PKI}/server-rsa.key"),
        *("-CA", f"{PKI}/ca.crt", "-CAkey", f"{PKI}/ca.key"),
        *("-addext", "keyUsage=digitalSignature"),
        *("-addext", "extendedKeyUsage=serverAuth"),
    )
    await office.reload(f"cert {renewed}; key server-rsa.key")
    await server.await_rekeys(3)
    await join(server, end)
    assert_undisturbed(office, end)


@cases()
async def reload_takes_a_subnet_away(lab):
    office = Office(lab)
    office.write("ccd/client1", "iroute 192.168.2.0 255.255.255.0")
    office.script("connect", 'echo "iroute 192.168.3.0 255.255.255.0" >"$1"')
    office.script("learn")
    await office.start(f"{CCD}; client-connect @/connect; learn-address @/learn")
    client = await office.admit()
    (office.folder / "ccd/client1").unlink()
    await office.reload()
    calls = await office.await_calls("learn", 4)
    assert calls[3].args == ["delete", "192.168.2.0/24"]
    routes = "".join(await office.host.ip("route show"))
    assert "192.168.3.0/24" in routes and "192.168.2.0/24" not in routes
    assert_undisturbed(office, client)


@cases()
async def bad_reload_keeps_the_old_config(lab):
    office = Office(lab)
    server = await office.start(f'{CCD}; push "dhcp-option DOMAIN old"; reneg-sec 3')
    client = await office.admit("client1")
    new = 'push "dhcp-option DOMAIN new"'
    await office.reload(f"{new}; no-such-option", "no-such-option")
    await office.reload(f"{new}; key client1.key", "key")
    await office.reload(f"{new}; port 1195", "port.* needs a restart")
    fresh = await office.admit("client2")
    assert fresh.process.count("dhcp-option DOMAIN old") and not fresh.process.count(
        "dhcp-option DOMAIN new"
    )

    office.write("ccd/client1", "disbale")
    await office.reload(outcome="client1.*keeps its options")
    await server.process.expect("client1.*installed key", len(server.process.lines))
    await join(server, client)
    assert_undisturbed(office, client)


@cases()
async def reload_with_another_authority_or_a_login(lab):
    office = Office(lab)
    both = (PKI / "ca.crt").read_text() + (PKI / "other-ca.crt").read_text()
    (office.folder / "both.crt").write_text(both)
    server = await office.start("ca @/both.crt")
    client = await office.admit("client1")
    await office.admit("other-client")
    await office.reload("ca ca.crt")
    await server.process.expect("other-client/.*disconnected")
    await join(server, client)
    assert_undisturbed(office, client)

    await office.reload("auth-user-pass-verify /bin/true via-env")
    await server.process.expect("client1/.*disconnected: .*requires a login")


@cases(proto=["udp", "tcp"])
async def revoking_needs_no_signal(lab, proto):
    office = Office(lab)
    await office.revoke()
    server = await office.start(
        f"proto {proto}; crl-verify @/crl.pem; user nobody; group nogroup; tmp-dir /tmp"
    )
    stays = await office.admit("client1", f"proto {proto}")
    await office.admit("client2", f"proto {proto}")
    async with traffic.lossless_ping(stays.host, server.address):
        await office.revoke("client2")
        line = await server.process.expect("client2/.*disconnected: .*revoked")
        await office.call("client2", f"proto {proto}")
        await server.process.expect("refused: .*revoked", line)
    assert_undisturbed(office, stays)
