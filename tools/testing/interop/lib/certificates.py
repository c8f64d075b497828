# SPDX-License-Identifier: MIT
"""More certificates and CRLs from the test CA, for one test."""

import datetime
from pathlib import Path
from typing import Any

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID
from ovpntest.env import PKI

PEM = serialization.Encoding.PEM
DER = serialization.Encoding.DER
ROLES = {
    "client": ExtendedKeyUsageOID.CLIENT_AUTH,
    "server": ExtendedKeyUsageOID.SERVER_AUTH,
}


def days_from_now(days: float) -> datetime.datetime:
    return datetime.datetime.now(datetime.UTC) + datetime.timedelta(days)


def certificate(identity: str) -> x509.Certificate:
    """An identity is a name in the test PKI, or a path without its suffix."""
    return x509.load_pem_x509_certificate((PKI / f"{identity}.crt").read_bytes())


def private_key(identity: str) -> Any:
    pem = (PKI / f"{identity}.key").read_bytes()
    return serialization.load_pem_private_key(pem, None)


def fingerprint(identity: str) -> str:
    return certificate(identity).fingerprint(hashes.SHA256()).hex(":")


def issue(
    path: Path,
    subject: str,
    role: str,
    issuer: str | None = "ca",
    days: tuple[float, float] = (-1, 1),
    key_of: str = "",
) -> str:
    """Write PATH.crt and PATH.key. The role is "client", "server", "ca" or "none"."""
    key = private_key(key_of) if key_of else ec.generate_private_key(ec.SECP256R1())
    name = x509.Name.from_rfc4514_string(subject)
    is_ca = role == "ca"
    usage = x509.KeyUsage(True, False, False, False, False, is_ca, is_ca, False, False)
    builder = (
        x509.CertificateBuilder()
        .subject_name(name)
        .issuer_name(certificate(issuer).subject if issuer else name)
        .public_key(key.public_key())
        .serial_number(x509.random_serial_number())
        .not_valid_before(days_from_now(days[0]))
        .not_valid_after(days_from_now(days[1]))
        .add_extension(x509.BasicConstraints(is_ca, None), True)
        .add_extension(usage, False)
    )
    if role in ROLES:
        emails = [x509.RFC822Name(f"{path.name}@vpn.test")]
        builder = builder.add_extension(x509.SubjectAlternativeName(emails), False)
        builder = builder.add_extension(x509.ExtendedKeyUsage([ROLES[role]]), False)
    signed = builder.sign(private_key(issuer) if issuer else key, hashes.SHA256())
    Path(f"{path}.crt").write_bytes(signed.public_bytes(PEM))
    Path(f"{path}.key").write_bytes(
        key.private_bytes(
            PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
        )
    )
    return str(path)


def crl(
    *revoked: str,
    issuer: str = "ca",
    signer: str = "",
    days: float = 1,
    since: float = -2,
    form: serialization.Encoding = PEM,
    scope: x509.IssuingDistributionPoint | None = None,
) -> bytes:
    builder = (
        x509.CertificateRevocationListBuilder()
        .issuer_name(certificate(issuer).subject)
        .last_update(days_from_now(since))
        .next_update(days_from_now(days))
    )
    if scope:
        builder = builder.add_extension(scope, True)
    for identity in revoked:
        builder = builder.add_revoked_certificate(
            x509.RevokedCertificateBuilder()
            .serial_number(certificate(identity).serial_number)
            .revocation_date(days_from_now(-1))
            .build()
        )
    signed = builder.sign(private_key(signer or issuer), hashes.SHA256())
    return signed.public_bytes(form)
