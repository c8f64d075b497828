# SPDX-License-Identifier: MIT
"""Options and keys for tls-auth, tls-crypt and tls-crypt-v2."""

import base64
import stat
from pathlib import Path

from ovpntest.netns import Lab

from lib.programs import STOCK, Program

# The options of the server, and of the client.
WRAPPINGS = {
    "none": ("", ""),
    "tls-auth": ("tls-auth ta.key 0", "tls-auth ta.key 1"),
    "tls-crypt": ("tls-crypt tc.key",) * 2,
    "tls-auth-sha512": ("tls-auth ta.key; auth SHA512",) * 2,
}


async def genkey(lab: Lab, program: Program, name: str, kind: str, *more: str) -> Path:
    path = lab.folder / name
    await lab.host("keys").run(program.locate(), "--genkey", kind, str(path), *more)
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    return path


async def v2_keys(
    lab: Lab,
    server_by: Program = STOCK,
    client_by: Program = STOCK,
    metadata: bytes | None = None,
) -> tuple[str, str]:
    """Return the options of a server and of its client."""
    server = await genkey(lab, server_by, "v2-server.key", "tls-crypt-v2-server")
    more = [base64.b64encode(metadata).decode()] if metadata else []
    more += ["--tls-crypt-v2", str(server)]
    client = await genkey(lab, client_by, "v2-client.key", "tls-crypt-v2-client", *more)
    return f"tls-crypt-v2 {server}", f"tls-crypt-v2 {client}"
