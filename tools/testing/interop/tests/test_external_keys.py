# SPDX-License-Identifier: MIT
"""Keys on a PKCS#11 token or with a management client.

Where a test has both roles, the same management client drives stock OpenVPN too.
"""

import base64
import os
import signal
import ssl

from lib.cases import cases
from lib.external_keys import (
    LABEL,
    PIN,
    SIGN_REQUEST,
    SOFTHSM,
    Token,
    answer_request,
    without_files,
)
from lib.management import management_option, open_session
from lib.programs import OURS, STOCK
from lib.sandbox import Sandbox
from lib.tunnel import AS_CLIENT, AS_SERVER, Pair, prepare, reconnected
from ovpntest.env import PKI
from ovpntest.wait import until

PROGRAMS = [OURS, STOCK]
HELD = "management-hold; management-query-passwords"
NEED_PIN = f">PASSWORD:Need '{LABEL} token' password"
IDENTITIES = {"rsa": "client-rsa", "ec": "client1"}
PSS = "RSA_PKCS1_PSS_PADDING,hashalg=SHA256,saltlen=digest"
# The key, the words of the option, the client's version, TLS, and what is requested.
SIGNERS = {
    "ec-1.3": ("ec", "", 3, "1.3", "PK ECDSA"),
    "ec-1.2": ("ec", "", 2, "1.2", "PK "),
    "ec-digest": (
        "ec",
        "pkcs1 digest",
        3,
        "1.2",
        "PK ECDSA,hashalg=SHA256,data=message",
    ),
    "pss-1.3": ("rsa", "pkcs1 pss", 3, "1.3", f"PK {PSS}"),
    "pss-1.2": ("rsa", "pkcs1 pss", 3, "1.2", f"PK {PSS}"),
    "pss-digest": ("rsa", "pss digest", 3, "1.3", f"PK {PSS},data=message"),
    "rsa-sig": ("ec", "", 1, "1.3", "RSA "),
}
# OpenVPN 2.6 on OpenSSL 3 cannot connect with these.
OLDER_SIGNERS = {
    "raw-1.3": ("rsa", "nopadding", 3, "1.3", "PK RSA_NO_PADDING"),
    "pkcs1": ("rsa", "pkcs1", 3, "1.2", "PK RSA_PKCS1_PADDING"),
    "pkcs1-rsa-sig": ("rsa", "", 1, "1.3", "RSA "),
}


async def prepare_client(lab, program, options, key="ec", server=""):
    return await prepare(
        lab,
        Pair(STOCK, program),
        server=server,
        client=f"{management_option(lab, 'client')}; {HELD}; {options}",
        identities=("server", IDENTITIES[key]),
    )


async def release(tunnel, version=3):
    await tunnel.launch()
    session = await open_session(tunnel.client)
    await session.send(f"version {version}\n" * (version > 1))
    await session.ask("hold off")
    await session.ask("hold release")
    return session


async def start_signing_client(lab, options="", server=""):
    options = f"management-external-key; connect-retry 0; {options}"
    tunnel = await prepare_client(lab, OURS, options, server=server)
    without_files(tunnel.client, "key")
    return tunnel, await release(tunnel)


async def sign_next(session, identity="client1"):
    request = await session.notification(SIGN_REQUEST)
    return await answer_request(session, request, PKI / f"{identity}.key")


async def connected(tunnel):
    await tunnel.client.ready()
    await tunnel.reach()


async def check_signer(lab, program, key, words, version, tls, expected):
    options = f"management-external-key {words}; tls-version-max {tls}"
    tunnel = await prepare_client(lab, program, options, key)
    without_files(tunnel.client, "key")
    session = await release(tunnel, version)
    request = await session.notification(SIGN_REQUEST)
    assert f"{request[1]} {request[3]}" == expected, request
    reply = await answer_request(session, request, PKI / f"{IDENTITIES[key]}.key")
    assert reply == [f"SUCCESS: {request[1].lower()}-sign command succeeded"], reply
    await connected(tunnel)
    return tunnel


@cases(plane="tun", program=[OURS], signer=SIGNERS)
@cases(plane="tun", program=[STOCK], signer=SIGNERS, long=True)
async def external_key(lab, program, signer):
    tunnel = await check_signer(lab, program, *SIGNERS[signer])
    await tunnel.server.process.expect(f"Control Channel: TLSv{SIGNERS[signer][3]}")


@cases(plane="tun", signer=OLDER_SIGNERS)
async def external_key_without_pss(lab, signer):
    tunnel = await check_signer(lab, OURS, *OLDER_SIGNERS[signer])
    tls = "1.3" if signer == "raw-1.3" else "1.2"
    await tunnel.server.process.expect(f"Control Channel: TLSv{tls}")
    warned = tunnel.client.process.count("limits TLS to version 1.2")
    assert bool(warned) == (signer == "pkcs1-rsa-sig")


@cases(plane="tun", program=PROGRAMS)
async def external_key_of_ed25519(lab, program):
    key, cert = lab.folder / "ed.key", lab.folder / "ed.crt"
    options = f"management-external-key pkcs1 digest; cert {cert}"
    tunnel = await prepare_client(lab, program, options)
    await tunnel.client.host.run(
        *f"openssl req -newkey ed25519 -nodes -keyout {key} -out {cert}".split(),
        *f"-subj /CN=ed -CA {PKI}/ca.crt -CAkey {PKI}/ca.key".split(),
        *["-addext", "keyUsage=digitalSignature"],
        *["-addext", "extendedKeyUsage=clientAuth"],
    )
    without_files(tunnel.client, "key")
    session = await release(tunnel)
    request = await session.notification(SIGN_REQUEST)
    assert request[3] == "ED25519,data=message"
    await answer_request(session, request, key)
    await connected(tunnel)


@cases(plane="tun", program=PROGRAMS)
async def external_certificate(lab, program):
    options = "management-external-key; management-external-cert store:CN=client1"
    tunnel = await prepare_client(lab, program, options)
    without_files(tunnel.client, "cert", "key")
    session = await release(tunnel)
    await session.notification(">NEED-CERTIFICATE:store:CN=client1")
    pem = (PKI / "client1.crt").read_text()
    await session.expect(
        f"certificate\n{pem}END", "SUCCESS: certificate command succeeded"
    )
    await sign_next(session)
    await connected(tunnel)
    for command in "pk-sig", "certificate":
        await session.expect(
            command, f"ERROR: The {command} command is not currently available"
        )
    if program.ours:
        tunnel.client.process.send(signal.SIGHUP)
        await tunnel.client.process.expect("new configuration is in force")
        await sign_next(session)
        await reconnected(tunnel.client)


@cases(plane="tun")
async def external_key_at_a_rekey_stops_no_traffic(lab):
    tunnel, session = await start_signing_client(lab, "reneg-sec 2")
    await sign_next(session)
    await connected(tunnel)
    request = await session.notification(SIGN_REQUEST)
    await tunnel.carry()
    # A front end that comes later is asked too.
    later = await open_session(tunnel.client)
    assert (await later.notification(SIGN_REQUEST))[2] == request[2]
    assert not tunnel.client.process.count("installed key id 1")
    await answer_request(session, request, PKI / "client1.key")
    await tunnel.client.process.expect("installed key id 1")
    await session.notification(SIGN_REQUEST)
    await tunnel.reach()
    tunnel.assert_never_reconnected()
    assert await tunnel.client.process.stop() == 0


@cases(plane="tun")
async def external_key_declines_a_rekey(lab):
    tunnel, session = await start_signing_client(lab, "reneg-sec 2")
    await sign_next(session)
    await connected(tunnel)
    await session.notification(SIGN_REQUEST)
    await session.ask("pk-sig\nEND")
    await tunnel.client.process.expect("the old key stays in use.*gave no signature")
    await tunnel.reach()
    tunnel.assert_never_reconnected()


@cases(plane="tun")
async def external_key_fails_and_recovers(lab):
    tunnel, session = await start_signing_client(lab)
    log = tunnel.client.process
    await sign_next(session, "client2")
    line = await log.expect("the signature does not match our certificate")
    for junk in "", "*not base64*\n", ("A" * 4000 + "\n") * 20:
        await session.notification(SIGN_REQUEST)
        await session.expect(f"pk-sig\n{junk}END", "ERROR: pk-sign command failed")
        line = await log.expect("the management client gave no signature", line) + 1

    # The answer to a request that was withdrawn does not spoil the next one.
    stale = await session.notification(SIGN_REQUEST)
    await session.ask("signal SIGUSR1")
    fresh = await session.notification(SIGN_REQUEST)
    for request in stale, fresh:
        await answer_request(session, request, PKI / "client1.key")
    await connected(tunnel)


async def start_token_client(lab, program, key="ec", options="", private_cert=False):
    """The id is the one that stock OpenVPN shows, as in users' configs."""
    tunnel = await prepare_client(lab, program, options)
    token = Token(tunnel.client.host)
    await token.load(IDENTITIES[key], private_cert)
    token_id = await token.id(OURS if private_cert else STOCK, private_cert)
    token.attach(tunnel.client, Token.id_option(lab.folder, token_id))
    return tunnel, await release(tunnel)


async def give_pin(session, pin=PIN):
    await session.notification(NEED_PIN)
    await session.expect(
        f'password "{LABEL} token" {pin}',
        f"SUCCESS: '{LABEL} token' password entered, but not yet verified",
    )


@cases(plane="tun", program=[OURS], key=IDENTITIES, tls=["1.2", "1.3"])
@cases(plane="tun", program=[STOCK], key=IDENTITIES, tls=["1.2", "1.3"], long=True)
async def pkcs11_token_signs(lab, program, key, tls):
    options = f"tls-version-max {tls}; reneg-sec 2"
    tunnel, session = await start_token_client(lab, program, key, options)
    await give_pin(session, "0000")
    await give_pin(session)
    await connected(tunnel)
    # The rekey needs no PIN.
    handshake = f"Control Channel: TLSv{tls}"
    first = await tunnel.server.process.expect(handshake)
    await tunnel.server.process.expect(handshake, first + 1)
    assert await tunnel.client.process.stop() == 0


@cases(plane="tun")
async def pkcs11_token_pin_at_a_rekey_stops_no_traffic(lab):
    options = "pkcs11-pin-cache 2; reneg-sec 4"
    tunnel, session = await start_token_client(lab, OURS, options=options)
    await give_pin(session)
    await connected(tunnel)
    session.notifications.append((await session.notification(NEED_PIN))[0])
    line = len(tunnel.client.process.lines)
    await tunnel.carry()
    await give_pin(session)
    await tunnel.client.process.expect("installed key id [1-7]", line)
    await session.notification(NEED_PIN)
    tunnel.assert_never_reconnected()
    assert await tunnel.client.process.stop() == 0


@cases(plane="tun")
async def pkcs11_token_with_a_private_certificate(lab):
    tunnel, session = await start_token_client(
        lab, OURS, options="pkcs11-cert-private 1", private_cert=True
    )
    await give_pin(session)
    await connected(tunnel)


@cases(plane="tun")
async def pkcs11_token_pin_on_the_terminal(lab):
    tunnel = await prepare(lab, AS_CLIENT)
    token = Token(tunnel.client.host)
    await token.load("client1")
    option = Token.id_option(lab.folder, await token.id(STOCK))
    token.attach(tunnel.client, option, terminal=True)
    sandbox = Sandbox(tunnel.client, terminal=True)
    await tunnel.launch()
    await sandbox.answer(f"Enter {LABEL} token Password:", PIN)
    await connected(tunnel)
    assert PIN not in sandbox.screen


@cases(plane="tun")
async def pkcs11_token_that_hangs_blocks_nothing(lab):
    tunnel = await prepare_client(lab, OURS, "")
    token = Token(tunnel.client.host)
    await token.load("client1")
    token.attach(tunnel.client, Token.id_option(lab.folder, await token.id(STOCK)))
    # SoftHSM then waits inside C_Initialize() for its config.
    config = token.config.read_text()
    token.config.unlink()
    os.mkfifo(token.config)
    session = await release(tunnel)

    async def opened():
        try:
            return os.open(token.config, os.O_WRONLY | os.O_NONBLOCK)
        except OSError:
            return None

    with open(await until("SoftHSM to read its config", opened), "w") as fifo:
        await session.expect("pid", f"SUCCESS: pid={tunnel.client.process.pid}")
        fifo.write(config)
    await give_pin(session)
    await connected(tunnel)


@cases(plane="tun")
async def pkcs11_token_ids_are_shown_as_by_stock(lab):
    token = Token(lab.host("client"))
    await token.load("client-rsa")
    ours = await token.show_ids(OURS)
    stock = [line for line in await token.show_ids(STOCK) if "Adding PKCS" not in line]
    assert ours == stock, (ours, stock)
    assert "       DN:             CN=client-rsa" in ours


@cases(plane="tun", program=PROGRAMS)
async def pkcs11_token_id_from_management(lab, program):
    tunnel = await prepare_client(lab, program, "")
    token = Token(tunnel.client.host)
    await token.load("client1")
    token.attach(tunnel.client, "pkcs11-id-management")
    session = await release(tunnel)
    await session.notification(
        ">NEED-STR:Need 'pkcs11-id-request' string MSG:Please specify PKCS#11 id to use"
    )
    await session.send("pkcs11-id-count\npkcs11-id-get 1\npkcs11-id-get 0\n")
    await session.notification(">PKCS11ID-COUNT:1")
    await session.notification(">PKCS11ID-ENTRY:'1'")
    entry = await session.notification(">PKCS11ID-ENTRY:'0', ID:'(.*)', BLOB:'(.*)'")
    der = ssl.PEM_cert_to_DER_cert((PKI / "client1.crt").read_text())
    assert base64.b64decode(entry[2]) == der
    await session.expect(
        f"needstr pkcs11-id-request '{entry[1]}'",
        "SUCCESS: 'pkcs11-id-request' needstr-string entered, but not yet verified",
    )
    await give_pin(session)
    await connected(tunnel)


@cases(plane="tun", program=PROGRAMS)
async def pkcs11_token_is_missing(lab, program):
    tunnel = await prepare_client(lab, program, "")
    elsewhere = Token(tunnel.server.host)
    await elsewhere.load("client1")
    option = Token.id_option(lab.folder, await elsewhere.id(STOCK))
    Token(tunnel.client.host).attach(tunnel.client, option)
    session = await release(tunnel)
    realm = "token-insertion-request"
    for answer in "ok", "cancel":
        await session.notification(
            f">NEED-OK:Need '{realm}' confirmation MSG:Please insert {LABEL} token"
        )
        await session.expect(
            "needok other ok",
            "ERROR: needok-confirmation of type 'other' entered, "
            f"but we need one of type '{realm}'",
        )
        await session.expect(
            f"needok {realm} {answer}",
            f"SUCCESS: '{realm}' needok-confirmation entered, but not yet verified",
        )
    if program.ours:
        assert await tunnel.client.process.wait() == 1
        assert tunnel.client.process.count(f"the token '{LABEL}' is not present")


@cases(plane="tun", key=["server", "server-rsa"], pin=["right", "wrong"])
async def pkcs11_token_on_a_server(lab, key, pin):
    (lab.folder / "pin").write_text(f"{PIN if pin == 'right' else '0000'}\r\n")
    tunnel = await prepare(
        lab,
        AS_SERVER,
        server=f"askpass {lab.folder}/pin",
        client=f"connect-retry 1; tls-version-max {'1.2' if 'rsa' in key else '1.3'}",
    )
    token = Token(tunnel.server.host)
    await token.load(key)
    token.attach(tunnel.server, Token.id_option(lab.folder, await token.id(STOCK)))
    if pin == "right":
        await tunnel.start()
        return
    await tunnel.launch()
    log = tunnel.server.process
    first = await log.expect("cannot ask for the .* password")
    await log.expect("cannot ask for the .* password", first + 1)
    # Trying it again would lock a real token.
    assert log.count("the PIN of the token .* is wrong") == 1


@cases(plane="tun")
async def external_key_mistakes_are_named(lab):
    host = lab.host("client")
    base = f"--client --remote 192.0.2.1 --ca {PKI}/ca.crt --check"
    some_id = "--pkcs11-id a/b/c/d/01"
    for options, message in {
        f"--pkcs11-id junk --pkcs11-providers {SOFTHSM}": "no serialized id",
        f"{some_id} --pkcs11-providers /none.so": "/none.so: cannot open",
        f"{some_id} --key {PKI}/client1.key": "pkcs11-id.*key|key.*pkcs11-id",
        f"--pkcs11-providers {SOFTHSM}": "needs 'pkcs11-id'",
        "--management-external-cert x": "needs 'management-external-key'",
        "--management-external-key": "needs 'management'",
    }.items():
        check = host.spawn(OURS.locate(), *f"{base} {options}".split())
        assert await check.wait() == 1 and check.count(message), options
    valid = f"{base} {some_id} --pkcs11-providers {SOFTHSM}"
    await host.run(OURS.locate(), *valid.split())
