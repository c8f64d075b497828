# SPDX-License-Identifier: GPL-2.0
"""Tunnels made the way a user makes them, with ovpnctl alone."""

import json
import os
import subprocess
import tempfile

from lib import traffic
from lib.check import WAIT_TIMEOUT, eq, has, wait_eq
from lib.device import vpn_addresses
from lib.ktap import cases
from lib.lab import HOST, TCP, version_of


class Endpoint:
    """A host with one long-lived ovpnctl, which answers each line in JSON."""

    def __init__(self, lab, ns, number):
        self.ns, self.vpn = ns, vpn_addresses(number)
        command = [
            os.environ.get("OVPNCTL", "ovpnctl"),
            "-j",
            "--force",
            "--batch",
            "-",
        ]
        with ns.entered():
            self.process = subprocess.Popen(
                command,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                text=True,
                bufsize=1,
            )
        lab.enter_context(self.process)
        self.run(f"device add tun0 address {self.vpn[4]}/24 address {self.vpn[6]}/64")
        lab.callback(self.run, "device del tun0")

    def start(self, line):
        print(line, file=self.process.stdin)

    def answer(self):
        assert self.process.stdout
        answer = json.loads(self.process.stdout.readline())
        assert answer.get("ok", True), answer
        return answer

    def run(self, line):
        self.start(line)
        return self.answer()

    def peers(self):
        return self.run("peer list tun0")["peers"]


@cases(transport=("udp4", "tcp6"), cipher=("AES-128-GCM",))
@cases(transport=("udp6", "tcp4"), cipher=("CHACHA20-POLY1305",))
def test_set_up_rekey_and_exit(lab, transport, cipher):
    ends = server, client = Endpoint(lab, lab.host, 1), Endpoint(lab, lab.far, 2)
    folder = lab.enter_context(tempfile.TemporaryDirectory())
    host = HOST[version_of(transport)]
    endpoint = f"[{host}]:1194" if ":" in host else f"{host}:1194"
    if transport in TCP:
        server.start("peer add tun0 1 tcp listen 1194")
        client.run(f"peer add tun0 1 tcp remote {endpoint} wait {WAIT_TIMEOUT}")
        server.answer()
    else:
        # The client's real endpoint is learnt from its first packet.
        server.run("peer add tun0 1 udp local 1194 remote 192.0.2.99:1")
        client.run(f"peer add tun0 1 udp remote {endpoint}")

    for key_id, form in enumerate(("classic", "epoch")):
        server.run(f"key generate {folder}/0 {folder}/1 cipher {cipher} format {form}")
        for n, end in enumerate(ends):
            end.run(f"key install tun0 1 {folder}/{n} slot secondary key-id {key_id}")
        for end in ends:
            end.run("key swap tun0 1")
        traffic.transfer(client, server, (4, 6)[key_id], 100000)
        (peer,) = server.peers()
        has(peer["keys"]["primary"], key_id=key_id, cipher=cipher, format=form)
        assert peer["traffic"]["vpn_rx_bytes"] > 100000 * (key_id + 1), peer
    eq(os.listdir(folder), [])

    client.run("peer exit tun0 1")
    wait_eq(server.peers, [])
