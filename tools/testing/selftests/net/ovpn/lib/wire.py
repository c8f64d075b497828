# SPDX-License-Identifier: GPL-2.0
"""OpenVPN's data channel, written from the protocol and not from the driver."""

import hmac
import os
from typing import Any, NamedTuple

from cryptography.hazmat.primitives.ciphers.aead import AESGCM, ChaCha20Poly1305

CONTROL_V1, DATA_V1, DATA_V2 = 4, 6, 9
PEER_ID_NONE = 0xFFFFFF
TAG_LEN = 16
OVERHEAD = 8 + TAG_LEN
PING = bytes.fromhex("2a187bf3641eb4cb07ed2d0a981fc748")
OCC = bytes.fromhex("287f346bd4ef7a812d56b8d3afc5459c")
EXIT = OCC + b"\6"

CIPHERS = {
    "aes128gcm": ("aes_gcm", 16),
    "aes192gcm": ("aes_gcm", 24),
    "aes256gcm": ("aes_gcm", 32),
    "chacha20": ("chacha20_poly1305", 32),
}
ALGORITHMS = ("aes256gcm", "chacha20")
FORMATS = ("classic", "epoch")


def control(body: bytes = b"control", opcode: int = CONTROL_V1) -> bytes:
    return bytes([opcode << 3]) + body


def prefixed(record: bytes) -> bytes:
    """A record as it goes over TCP."""
    return len(record).to_bytes(2) + record


def flipped(data: bytes, offset: int = -1) -> bytes:
    changed = bytearray(data)
    changed[offset] ^= 1
    return bytes(changed)


def framed(framing: str, plain: bytes) -> bytes:
    """A plaintext marked as not compressed."""
    if framing == "lzo_stub":
        return b"\xfa" + plain
    if framing == "stub":
        return b"\xfb" + plain[1:] + plain[:1]
    return plain


def expand(secret: bytes, label: bytes, length: int) -> bytes:
    """HKDF-Expand-SHA256 with OpenVPN's label, for up to one block."""
    label = b"ovpn " + label
    info = length.to_bytes(2) + bytes([len(label)]) + label + b"\0"
    return hmac.digest(secret, info + b"\1", "sha256")[:length]


class Record(NamedTuple):
    opcode: int
    key_id: int
    peer_id: int | None
    epoch: int
    packet_id: int
    plain: bytes


class Direction:
    """The keys made from one half of a 256-byte key block."""

    def __init__(self, cipher: str, half: bytes) -> None:
        self.algorithm, self.key_len = CIPHERS[cipher]
        self.key, self.tail = half[: self.key_len], half[64:72]
        self.secrets = [half[:32]]
        self.made: dict[int, tuple[Any, bytes]] = {}

    def aead(self, epoch: int) -> tuple[Any, bytes]:
        """The cipher and the IV of an epoch, or with 0 of the classic format."""
        if epoch not in self.made:
            key, iv = self.key, bytes(4) + self.tail
            while len(self.secrets) < epoch:
                self.secrets.append(expand(self.secrets[-1], b"datakey upd", 32))
            if epoch:
                key = expand(self.secrets[epoch - 1], b"data_key", self.key_len)
                iv = expand(self.secrets[epoch - 1], b"data_iv", 12)
            cipher = AESGCM if self.algorithm == "aes_gcm" else ChaCha20Poly1305
            self.made[epoch] = cipher(key), iv
        return self.made[epoch]


def _nonce(counter: bytes, iv: bytes) -> bytes:
    return (int.from_bytes(counter.ljust(12, b"\0")) ^ int.from_bytes(iv)).to_bytes(12)


class Key:
    """One end's view of a data key. By default it is the client's end."""

    def __init__(
        self,
        cipher: str = "aes256gcm",
        key_id: int = 0,
        form: str = "classic",
        block: bytes = b"",
    ) -> None:
        self.cipher, self.id, self.form = cipher, key_id, form
        self.block = block or os.urandom(256)
        self.tx = Direction(cipher, self.block[:128])
        self.rx = Direction(cipher, self.block[128:])
        self.epoch = int(form == "epoch")
        self.packet_id = 0

    def other_end(self) -> "Key":
        return Key(self.cipher, self.id, self.form, self.block[128:] + self.block[:128])

    def attrs(self) -> dict[str, Any]:
        """What new-key needs for the kernel to be the other end."""
        attrs: dict[str, Any] = {"key_id": self.id, "cipher_alg": self.tx.algorithm}
        for name, way in (("encrypt", self.rx), ("decrypt", self.tx)):
            if self.epoch:
                attrs[f"{name}_epoch"] = {
                    "secret": way.secrets[0],
                    "key_len": way.key_len,
                }
            else:
                attrs[f"{name}_key"] = {"cipher_key": way.key, "nonce_tail": way.tail}
        return attrs

    def encrypt(
        self,
        plain: bytes,
        peer_id: int | None,
        packet_id: int | None = None,
        epoch: int = 0,
    ) -> bytes:
        """Without a peer id, the record is DATA_V1."""
        if packet_id is None:
            packet_id = self.packet_id = self.packet_id + 1
        epoch = epoch or self.epoch
        if peer_id is None:
            header, covered = bytes([DATA_V1 << 3 | self.id]), b""
        else:
            header = covered = bytes([DATA_V2 << 3 | self.id]) + peer_id.to_bytes(3)
        counter = (epoch << 48 | packet_id).to_bytes(8 if epoch else 4)
        aead, iv = self.tx.aead(epoch)
        ciphertext: bytes = aead.encrypt(_nonce(counter, iv), plain, covered + counter)
        if not epoch:
            ciphertext = ciphertext[-TAG_LEN:] + ciphertext[:-TAG_LEN]
        return header + counter + ciphertext

    def decrypt(self, record: bytes) -> Record:
        opcode, key_id = record[0] >> 3, record[0] & 7
        assert opcode in (DATA_V1, DATA_V2), f"not data: {record[:16].hex()}"
        assert key_id == self.id, f"got key id {key_id}, want {self.id}"
        covered = record[:4] if opcode == DATA_V2 else b""
        peer_id = int.from_bytes(covered[1:]) if covered else None
        start = len(covered) or 1
        end = start + (8 if self.epoch else 4)
        counter, ciphertext = record[start:end], record[end:]
        epoch, packet_id = divmod(int.from_bytes(counter), 1 << 48)
        if not self.epoch:
            ciphertext = ciphertext[TAG_LEN:] + ciphertext[:TAG_LEN]
        aead, iv = self.rx.aead(epoch)
        plain = aead.decrypt(_nonce(counter, iv), ciphertext, covered + counter)
        return Record(opcode, key_id, peer_id, epoch, packet_id, plain)
