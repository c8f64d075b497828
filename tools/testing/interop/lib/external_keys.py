# SPDX-License-Identifier: MIT
"""Private keys that are not in a file: in SoftHSM, or with a management client."""

import base64
import re
from pathlib import Path

from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, padding, rsa, utils
from cryptography.hazmat.primitives.serialization import load_pem_private_key
from ovpntest.env import PKI
from ovpntest.netns import Host

from lib.files import script
from lib.management import Session
from lib.programs import Program
from lib.tunnel import Endpoint

SOFTHSM = "/usr/lib/softhsm/libsofthsm2.so"
LABEL = "staff card"
PIN = "314159"
SIGN_REQUEST = r">(PK|RSA)_SIGN:([^,]+),?(.*)"


def without_files(end: Endpoint, *names: str) -> None:
    for name in names:
        end.options = re.sub(rf"(?<=;) ?{name} [^;]*", "", end.options)


class Token:
    """A SoftHSM token of one test."""

    def __init__(self, host: Host):
        self.host = host
        self.folder = host.lab.folder / f"{host.name}-token"
        (self.folder / "objects").mkdir(parents=True)
        self.config = self.folder / "conf"
        self.config.write_text(f"directories.tokendir = {self.folder}/objects\n")
        self._env = ["env", f"SOFTHSM2_CONF={self.config}"]

    async def load(self, identity: str, private_cert: bool = False) -> None:
        util = [*self._env, "softhsm2-util", "--pin", PIN, "--label", LABEL]
        await self.host.run(*util, "--init-token", "--free", "--so-pin", "271828")
        key = str(PKI / f"{identity}.key")
        await self.host.run(*util, "--import", key, "--token", LABEL, "--id", "01")
        await self.host.run(
            *[*self._env, "pkcs11-tool", "--module", SOFTHSM, "--pin", PIN],
            *["--write-object", str(PKI / f"{identity}.crt"), "--type", "cert"],
            *["--id", "01", *["--private"] * private_cert],
        )

    async def show_ids(self, program: Program, private_cert: bool = False) -> list[str]:
        """Without a terminal, the PIN is read from standard input."""
        command = [program.locate(), "--show-pkcs11-ids", SOFTHSM]
        if private_cert:
            command = ["setsid", "--wait", *command, "1"]
        text = f"{PIN}\n" * private_cert
        return await self.host.run(*self._env, *command, text=text)

    async def id(self, program: Program, private_cert: bool = False) -> str:
        lines = await self.show_ids(program, private_cert)
        [found] = re.findall(r"Serialized id: +(.*)", "\n".join(lines))
        return found

    def attach(self, end: Endpoint, options: str, terminal: bool = False) -> None:
        """Make `end` use the token instead of its files, and lose its terminal."""
        program = end.program
        prefix = " ".join(self._env + ["setsid"] * (not terminal))
        command = f'exec {prefix} {program.locate()} "$@"'
        launcher = script(self.folder / "launch", command)
        end.program = Program(program.name, lambda: str(launcher), program.ours)
        without_files(end, "cert", "key")
        end.options += f"; pkcs11-providers {SOFTHSM}; {options}"

    @staticmethod
    def id_option(folder: Path, token_id: str) -> str:
        """In a file of its own, since an id may contain ';'."""
        path = folder / "id.conf"
        path.write_text(f"pkcs11-id '{token_id}'\n")
        return f"config {path}"


def sign(key_file: Path, data: bytes, algorithm: str) -> bytes:
    """As the notes on OpenVPN's management interface prescribe."""
    key = load_pem_private_key(key_file.read_bytes(), None)
    name, *rest = algorithm.split(",")
    params = dict(param.split("=") for param in rest)
    if isinstance(key, ed25519.Ed25519PrivateKey):
        assert name == "ED25519"
        return key.sign(data)

    whole = params.get("data") == "message"
    digest = getattr(hashes, params.get("hashalg", "SHA256"))()
    hashing = digest if whole else utils.Prehashed(digest)
    if isinstance(key, ec.EllipticCurvePrivateKey):
        assert name in ("ECDSA", "")
        return key.sign(data, ec.ECDSA(hashing))

    assert isinstance(key, rsa.RSAPrivateKey)
    if name == "RSA_PKCS1_PSS_PADDING":
        assert params["saltlen"] == "digest"
        pss = padding.PSS(padding.MGF1(digest), digest.digest_size)
        return key.sign(data, pss, hashing)
    if whole:
        return key.sign(data, padding.PKCS1v15(), hashing)
    size = key.key_size // 8
    if name != "RSA_NO_PADDING":
        data = b"\0\1".ljust(size - len(data) - 1, b"\xff") + b"\0" + data
    assert len(data) == size
    numbers = key.private_numbers()
    return pow(int.from_bytes(data), numbers.d, numbers.public_numbers.n).to_bytes(size)


async def answer_request(
    session: Session, request: re.Match[str], key_file: Path
) -> list[str]:
    """Sign what a match of SIGN_REQUEST asks for, and return the daemon's reply."""
    signature = sign(key_file, base64.b64decode(request[2]), request[3])
    lines = base64.encodebytes(signature).decode()
    return await session.ask(f"{request[1].lower()}-sig\n{lines}END")
