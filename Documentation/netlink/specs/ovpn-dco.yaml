# SPDX-License-Identifier: ((GPL-2.0 WITH Linux-syscall-note) OR MIT)

name: ovpn-dco
protocol: genetlink-legacy
version: 1
kernel-policy: per-op
uapi-header: linux/ovpn.h
c-family-name: ovpn-nl-name
c-version-name: ovpn-nl-version
cmd-max-name: ovpn-cmd-max
cmd-cnt-name: --ovpn-cmd-after-last

doc: |
  Peers, keys and control packets of the OpenVPN data channel offload driver.
  Devices themselves are made over rtnetlink, as links of kind "ovpn-dco".

  A request names its device by ifindex and holds one nest, which has the name
  of the command. It needs CAP_NET_ADMIN over the device's namespace.

  Validation is strict: nests carry NLA_F_NESTED, and an unknown or misplaced
  attribute is refused. A refused request changes nothing, and its extended ack
  says why. Any command may fail with:

  - ENODEV: there is no such ifindex.
  - EINVAL: the device is of another kind, or an attribute is missing or wrong.
  - ERANGE: a value or a length is outside the range of the policy.
  - ENOENT: there is no such peer.

  A "bool" is a u8 that is 0 or 1. A socket address is a struct sockaddr_in or
  sockaddr_in6; v4-mapped addresses are turned into IPv4.

definitions:
  -
    name: peer-id-none
    type: const
    value: 0xffffff
    doc: On the wire, "find me by my address". Only a P2P peer may have it.
  -
    name: max-peers
    type: const
    value: 65536
    doc: Peers on one device.
  -
    name: max-key-id
    type: const
    value: 7
  -
    name: max-keepalive
    type: const
    value: 86400
  -
    name: min-mssfix
    type: const
    value: 64
  -
    name: min-control-len
    type: const
    value: 4
  -
    name: max-control-len
    type: const
    value: 4096
  -
    name: nonce-tail-len
    type: const
    value: 8
  -
    name: epoch-secret-len
    type: const
    value: 32
  -
    name: min-packet-limit
    type: const
    value: 64
  -
    name: min-block-limit
    type: const
    value: 8192
  -
    name: mode
    type: enum
    name-prefix: ovpn-mode-
    doc: IFLA_OVPN_MODE, which is fixed for the life of a device.
    entries:
      -
        name: p2p
        doc: One peer, which gets every packet. A new peer replaces it.
      -
        name: mp
        doc: Many peers, chosen by VPN address or by the route's next hop.
  -
    name: cipher-alg
    type: enum
    name-prefix: ovpn-cipher-alg-
    entries:
      -
        name: none
        doc: Always refused.
      -
        name: aes-gcm
        doc: Keys of 16, 24 or 32 bytes.
      -
        name: chacha20-poly1305
        doc: Keys of 32 bytes.
  -
    name: key-slot
    type: enum
    name-prefix: ovpn-key-slot-
    entries:
      -
        name: primary
        doc: Sends and receives.
      -
        name: secondary
        doc: Only receives.
  -
    name: del-peer-reason
    type: enum
    name-prefix: ovpn-del-peer-reason-
    entries:
      -
        name: teardown
        doc: The device was deleted, or a new P2P peer took its place.
      -
        name: userspace
        doc: A del-peer request.
      -
        name: expired
        doc: Nothing authentic arrived within the keepalive timeout.
      -
        name: transport-error
        doc: A TCP reset, or a record with a bad length.
      -
        name: transport-disconnect
        doc: A TCP FIN, or the last descriptor of the socket was closed.
      -
        name: exit
        doc: The peer sent an exit notification in the data channel.
  -
    name: framing
    type: enum
    name-prefix: ovpn-framing-
    doc: |
      What a peer that is set up for compression expects around a plaintext.
      Nothing is ever compressed or decompressed.
    entries:
      - none
      -
        name: lzo-stub
        doc: OpenVPN's "comp-lzo no".
      -
        name: stub
        doc: OpenVPN's "compress" and "compress stub".
      -
        name: stub-v2
        doc: OpenVPN's "compress stub-v2".

attribute-sets:
  -
    name: ovpn
    name-prefix: ovpn-attr-
    attributes:
      - &pad
        name: unspec
        type: pad
        value: 0
      -
        name: ifindex
        type: u32
        doc: The device. Replies to get requests leave it out.
      -
        name: new-peer
        type: nest
        nested-attributes: new-peer
      -
        name: set-peer
        type: nest
        nested-attributes: set-peer
      -
        name: del-peer
        type: nest
        nested-attributes: del-peer
      -
        name: new-key
        type: nest
        nested-attributes: new-key
      -
        name: swap-keys
        type: nest
        nested-attributes: swap-keys
      -
        name: del-key
        type: nest
        nested-attributes: del-key
      -
        name: packet
        type: nest
        nested-attributes: packet
      -
        name: get-peer
        type: nest
        nested-attributes: get-peer
      -
        name: netnsid
        type: s32
        doc: |
          The device's namespace, if it is not that of the netlink socket.
      -
        name: get-device
        type: nest
        nested-attributes: get-device
      -
        name: set-device
        type: nest
        nested-attributes: set-device
      -
        name: float-peer
        type: nest
        nested-attributes: float-peer
      -
        name: key-wear
        type: nest
        nested-attributes: key-wear
      -
        name: send-exit
        type: nest
        nested-attributes: send-exit
      -
        name: get-cipher
        type: nest
        nested-attributes: get-cipher
  -
    name: new-peer
    name-prefix: ovpn-new-peer-attr-
    attributes:
      - *pad
      - &peer-id
        name: peer-id
        type: u32
        doc: The id in the peer's DATA_V2 records. A request must have it.
        checks:
          max: peer-id-none
      -
        name: sockaddr-remote
        type: binary
        doc: The peer's endpoint. Required on UDP and ignored on TCP.
      -
        name: socket
        type: u32
        doc: |
          Required. Descriptor of a bound UDP socket, which may serve many
          peers of one device, or of an established TCP socket that has been
          read and written up to a record boundary.
      - &vpn-ipv4
        name: ipv4
        type: u32
        byte-order: big-endian
        display-hint: ipv4
        doc: The peer's VPN address. On an MP device it has this, ipv6 or both.
      - &vpn-ipv6
        name: ipv6
        type: binary
        display-hint: ipv6
        doc: The peer's IPv6 VPN address.
        checks:
          exact-len: 16
      - &local-ip
        name: local-ip
        type: binary
        doc: Our outer address towards the peer, 4 or 16 bytes.
      - &cookie
        name: cookie
        type: u64
        doc: |
          Chosen in new-peer and echoed ever after, so that a late notification
          cannot be taken for one about the next holder of the peer id.
      - &options
        name: options
        type: nest
        nested-attributes: options
  -
    name: set-peer
    name-prefix: ovpn-set-peer-attr-
    attributes:
      - *pad
      - *peer-id
      - &keepalive-interval
        name: keepalive-interval
        type: u32
        doc: Seconds of sending nothing before a ping is sent; 0 is off.
        checks:
          max: max-keepalive
      - &keepalive-timeout
        name: keepalive-timeout
        type: u32
        doc: Seconds without an authentic record before deletion; 0 is off.
        checks:
          max: max-keepalive
      -
        name: sockaddr-remote
        type: binary
        doc: A new endpoint. UDP only.
      -
        name: local-ip
        type: binary
        doc: Our outer address, 4 or 16 bytes. Only with sockaddr-remote.
      -
        <<: *vpn-ipv4
        doc: A new VPN address; zero removes it.
      -
        <<: *vpn-ipv6
        doc: A new IPv6 VPN address; zero removes it.
      - *options
  -
    name: options
    name-prefix: ovpn-option-attr-
    doc: All are 0 on a new peer.
    attributes:
      - *pad
      -
        name: mssfix
        type: u16
        doc: |
          Largest MSS in inner IPv4 SYN segments, in both directions; IPv6
          gets 20 less. It is 0 for off, or at least min-mssfix.
      -
        name: framing
        type: u8
        enum: framing
      -
        name: data-v1
        type: u8
        doc: Send DATA_V1. Both versions are always received.
        checks: &bool
          max: 1
      -
        name: passtos
        type: u8
        doc: Copy the inner DSCP to the outer header.
        checks: *bool
      -
        name: no-float
        type: u8
        doc: Drop data that comes from another address.
        checks: *bool
  -
    name: del-peer
    name-prefix: ovpn-del-peer-attr-
    attributes:
      - *pad
      -
        name: reason
        type: u8
        enum: del-peer-reason
        doc: Ignored in a request, whatever its value.
        checks:
          max: 255
      - *peer-id
      - *cookie
      - &traffic
        name: traffic
        type: nest
        nested-attributes: traffic
      - &drops
        name: drops
        type: nest
        nested-attributes: drops
  -
    name: del-peer-request
    subset-of: del-peer
    doc: The part of the nest that a request may hold.
    attributes:
      - name: reason
      - name: peer-id
  -
    name: new-key
    name-prefix: ovpn-new-key-attr-
    doc: Holds encrypt-key and decrypt-key, or encrypt-epoch and decrypt-epoch.
    attributes:
      - *pad
      - *peer-id
      - &key-slot
        name: key-slot
        type: u8
        enum: key-slot
        doc: A request must have it.
      - &key-id
        name: key-id
        type: u8
        doc: The id in the key's records. A request must have it.
        checks:
          max: max-key-id
      - &cipher-alg
        name: cipher-alg
        type: u16
        enum: cipher-alg
        doc: A request must have it.
      -
        name: encrypt-key
        type: nest
        nested-attributes: key-dir
      -
        name: decrypt-key
        type: nest
        nested-attributes: key-dir
      -
        name: encrypt-epoch
        type: nest
        nested-attributes: epoch-dir
      -
        name: decrypt-epoch
        type: nest
        nested-attributes: epoch-dir
      -
        name: packet-limit
        type: u64
        doc: |
          Lowers the protocol's limit on packets. A classic key is reported
          worn at 7/8 of a limit and stops sending at the limit; an epoch key
          moves to its next epoch there.
        checks:
          min: min-packet-limit
      -
        name: block-limit
        type: u64
        doc: |
          Lowers the limit on cipher use likewise. A packet counts as its
          16-byte blocks plus one.
        checks:
          min: min-block-limit
  -
    name: key-dir
    name-prefix: ovpn-key-dir-attr-
    doc: One direction of a classic key. Both attributes are required.
    attributes:
      - *pad
      -
        name: cipher-key
        type: binary
      -
        name: nonce-tail
        type: binary
        checks:
          exact-len: nonce-tail-len
  -
    name: epoch-dir
    name-prefix: ovpn-epoch-dir-attr-
    doc: One direction of an epoch key. Both attributes are required.
    attributes:
      - *pad
      -
        name: secret
        type: binary
        doc: The secret of epoch 1.
        checks:
          exact-len: epoch-secret-len
      - &key-len
        name: key-len
        type: u32
        doc: Bytes in the cipher's key.
  -
    name: swap-keys
    name-prefix: ovpn-swap-keys-attr-
    attributes:
      - *pad
      - *peer-id
  -
    name: del-key
    name-prefix: ovpn-del-key-attr-
    attributes:
      - *pad
      - *peer-id
      - *key-slot
  -
    name: packet
    name-prefix: ovpn-packet-attr-
    doc: |
      A control packet is not authenticated: on UDP, peer-id only says which
      peer holds the address that it came from.
    attributes:
      - *pad
      -
        name: packet
        type: binary
        doc: Required. One OpenVPN packet, without TCP's length prefix.
        checks:
          min-len: min-control-len
          max-len: max-control-len
      - *peer-id
      - *cookie
      - &endpoint
        name: sockaddr-remote
        type: binary
        doc: The peer's outer address and port.
      - *local-ip
  -
    name: packet-request
    subset-of: packet
    doc: The part of the nest that a request may hold.
    attributes:
      - name: packet
      - name: peer-id
  -
    name: get-peer
    name-prefix: ovpn-get-peer-attr-
    doc: Addresses that are not set or not known are left out.
    attributes:
      - *pad
      - *peer-id
      - *endpoint
      - *vpn-ipv4
      - *vpn-ipv6
      - *local-ip
      -
        name: local-port
        type: u16
        byte-order: big-endian
      - *keepalive-interval
      - *keepalive-timeout
      -
        name: rx-bytes
        type: u64
        doc: The same as vpn-rx-bytes in traffic.
      -
        name: tx-bytes
        type: u64
        doc: The same as vpn-tx-bytes in traffic.
      -
        name: rx-packets
        type: u32
        doc: The low half of vpn-rx-packets in traffic.
      -
        name: tx-packets
        type: u32
        doc: The low half of vpn-tx-packets in traffic.
      - *cookie
      -
        name: transport
        type: u8
        doc: IPPROTO_UDP or IPPROTO_TCP.
      - *options
      - *traffic
      - *drops
      -
        name: key
        type: nest
        nested-attributes: key
        multi-attr: true
        doc: One for each full slot.
      -
        name: last-rx-ms
        type: u64
        doc: Milliseconds since the last authentic record, if there was one.
      -
        name: family
        type: string
        doc: The generic netlink family that made the peer.
  -
    name: get-peer-request
    subset-of: get-peer
    doc: The part of the nest that a request may hold.
    attributes:
      - name: peer-id
  -
    name: key
    name-prefix: ovpn-key-attr-
    doc: |
      The state of a key, never its material. With an epoch key, packet ids
      and blocks are those of the current epoch.
    attributes:
      - *pad
      - *key-slot
      - *key-id
      - *cipher-alg
      - *key-len
      -
        name: driver
        type: string
        doc: The crypto driver, as in /proc/crypto, or chacha20poly1305-lib.
      -
        name: tx-packet-id
        type: u64
        doc: The last one used.
      -
        name: rx-packet-id
        type: u64
        doc: The highest one accepted.
      -
        name: tx-blocks
        type: u64
      -
        name: rx-blocks
        type: u64
      -
        name: tx-epoch
        type: u16
        doc: Epoch keys only.
      -
        name: rx-epoch
        type: u16
        doc: Epoch keys only.
      -
        name: worn
        type: u8
        doc: A bool; key-wear has been raised.
  -
    name: get-device
    name-prefix: ovpn-get-device-attr-
    attributes:
      - *pad
      -
        name: ifindex
        type: u32
      -
        name: name
        type: string
      -
        name: mode
        type: u8
        enum: mode
      -
        name: mtu
        type: u32
      -
        name: peers
        type: u32
        doc: How many there are.
      -
        name: listener
        type: u32
        doc: Port id of the socket that gets control packets, if there is one.
      - &client-to-client
        name: client-to-client
        type: u8
        doc: |
          Pass packets between peers without the host's stack seeing them.
          MP only.
        checks: *bool
      - *traffic
      - *drops
      -
        name: events
        type: nest
        nested-attributes: events
  -
    name: set-device
    name-prefix: ovpn-set-device-attr-
    attributes:
      - *pad
      - *client-to-client
  -
    name: float-peer
    name-prefix: ovpn-float-peer-attr-
    attributes:
      - *pad
      - *peer-id
      - *cookie
      - *endpoint
      - *local-ip
  -
    name: key-wear
    name-prefix: ovpn-key-wear-attr-
    attributes:
      - *pad
      - *peer-id
      - *cookie
      - *key-id
  -
    name: send-exit
    name-prefix: ovpn-send-exit-attr-
    attributes:
      - *pad
      - *peer-id
  -
    name: get-cipher
    name-prefix: ovpn-get-cipher-attr-
    attributes:
      - *pad
      - *cipher-alg
      -
        name: driver
        type: string
        doc: The crypto driver that a new key would get, if there is one.
  -
    name: traffic
    name-prefix: ovpn-traffic-
    doc: |
      The VPN side counts IP packets, after segmentation. The link side counts
      data-channel records, pings too, without outer headers or TCP's length
      prefix; a received one counts once it has authenticated.
    attributes:
      - *pad
      -
        name: vpn-rx-bytes
        type: u64
      -
        name: vpn-tx-bytes
        type: u64
      -
        name: vpn-rx-packets
        type: u64
      -
        name: vpn-tx-packets
        type: u64
      -
        name: link-rx-bytes
        type: u64
      -
        name: link-tx-bytes
        type: u64
      -
        name: link-rx-packets
        type: u64
      -
        name: link-tx-packets
        type: u64
  -
    name: drops
    name-prefix: ovpn-drop-
    doc: Dropped packets by reason. A count of zero is left out.
    attributes:
      - *pad
      -
        name: rx-truncated
        type: u64
        doc: Too short for its header and tag.
      -
        name: rx-no-peer
        type: u64
        doc: No peer has the record's id or, lacking one, its address.
      -
        name: rx-no-key
        type: u64
        doc: Unknown key id or epoch.
      -
        name: rx-auth-failed
        type: u64
        doc: The tag did not verify.
      -
        name: rx-replay
        type: u64
        doc: The packet id was seen before, is too old, or is 0.
      -
        name: rx-wrong-endpoint
        type: u64
        doc: From another address, with no-float.
      -
        name: rx-compressed
        type: u64
        doc: The plaintext is really compressed.
      -
        name: rx-malformed
        type: u64
        doc: A record is too long, or holds no IP packet, ping or exit notification.
      -
        name: rx-bad-source
        type: u64
        doc: The inner source does not lead back to the peer.
      -
        name: rx-bad-ecn
        type: u64
        doc: CE outside and Not-ECT inside.
      -
        name: rx-queue-full
        type: u64
      -
        name: rx-no-memory
        type: u64
      -
        name: rx-device-down
        type: u64
      -
        name: rx-control-overflow
        type: u64
        doc: Over a TCP peer's rate, or the listener has no room.
      -
        name: tx-malformed
        type: u64
        doc: Not IP, or cannot be segmented.
      -
        name: tx-no-peer
        type: u64
        doc: No peer has the destination or the next hop.
      -
        name: tx-no-key
        type: u64
        doc: The primary slot is empty.
      -
        name: tx-key-exhausted
        type: u64
        doc: The primary key has reached a limit.
      -
        name: tx-crypto-failed
        type: u64
      -
        name: tx-queue-full
        type: u64
      -
        name: tx-no-memory
        type: u64
      -
        name: tx-no-route
        type: u64
        doc: There is no route to the peer's endpoint.
      -
        name: tx-loop
        type: u64
        doc: The route to the peer's endpoint leads back into the device.
      -
        name: tx-transport
        type: u64
        doc: The socket failed or has gone.
      -
        name: rx-link-local
        type: u64
        doc: >-
          The inner source is link-local or unspecified, and does not lead back
          to the peer. Healthy hosts send such packets, as router solicitations
          and multicast reports, so they do not count as rx-bad-source.
      -
        name: rx-crypto-failed
        type: u64
        doc: The crypto driver was busy or broken, and did not check the tag.
  -
    name: events
    name-prefix: ovpn-event-
    doc: Counts that show which way packets went.
    attributes:
      - *pad
      -
        name: rx-ring-batches
        type: u64
      -
        name: rx-ring-packets
        type: u64
        doc: Decrypted by a worker.
      -
        name: rx-inline-packets
        type: u64
        doc: Decrypted on arrival.
      -
        name: rx-keepalives
        type: u64
      -
        name: rx-control-packets
        type: u64
        doc: Given to the listener.
      -
        name: tx-ring-batches
        type: u64
      -
        name: tx-ring-packets
        type: u64
        doc: Encrypted by a worker.
      -
        name: tx-inline-packets
        type: u64
        doc: Encrypted in the sender's context.
      -
        name: tx-keepalives
        type: u64
      -
        name: tx-control-packets
        type: u64
        doc: Taken from packet requests.
      -
        name: tx-gso-batches
        type: u64
        doc: Batches that left as one UDP GSO packet.
      -
        name: async-crypto
        type: u64
        doc: Cipher calls that completed later.
      -
        name: client-to-client
        type: u64
        doc: Packets passed from one peer to another.
      -
        name: floats
        type: u64
        doc: Times that a peer moved to a new endpoint.
      -
        name: rx-merged-packets
        type: u64
        doc: TCP segments that were decrypted straight into GSO packets.

operations:
  name-prefix: ovpn-cmd-
  list:
    -
      name: new-peer
      value: 1
      doc: |
        Add a peer and take over its socket, over whose namespace the caller
        needs CAP_NET_ADMIN too. The peer goes when the socket's last descriptor
        is closed. Fails with:

        - EEXIST: the id is taken (MP).
        - EADDRINUSE, EADDRNOTAVAIL: a VPN address is taken, or is not unicast.
        - ENOSPC: the device has max-peers peers.
        - ENOTSOCK, EOPNOTSUPP: the descriptor is no socket, or not UDP or TCP.
        - EBUSY: the socket serves another device or, on TCP, another peer, or
          has been locked by its owner for a second.
      attribute-set: ovpn
      flags: [uns-admin-perm]
      do:
        request:
          attributes: [ifindex, netnsid, new-peer]
    -
      name: set-peer
      doc: Change a peer. What is absent stays as it is.
      attribute-set: ovpn
      flags: [uns-admin-perm]
      do:
        request:
          attributes: [ifindex, netnsid, set-peer]
    -
      name: del-peer
      doc: |
        Delete a peer. What was queued for it is sent first if it fits, and a
        TCP connection is then shut down.
      attribute-set: ovpn
      flags: [uns-admin-perm]
      do:
        request:
          attributes: [ifindex, netnsid, del-peer]
    -
      name: new-key
      doc: |
        Put a key in a slot, replacing what is there. Fails with EEXIST if the
        other slot has the key id, and with EINVAL if both directions have the
        same material.
      attribute-set: ovpn
      flags: [uns-admin-perm]
      do:
        request:
          attributes: [ifindex, netnsid, new-key]
    -
      name: swap-keys
      doc: Exchange the two slots, either of which may be empty.
      attribute-set: ovpn
      flags: [uns-admin-perm]
      do:
        request:
          attributes: [ifindex, netnsid, swap-keys]
    -
      name: del-key
      doc: Empty a slot, which may be empty already.
      attribute-set: ovpn
      flags: [uns-admin-perm]
      do:
        request:
          attributes: [ifindex, netnsid, del-key]
    -
      name: register-packet
      doc: |
        Make this netlink socket the device's listener until it is closed. Fails
        with EBUSY if there is another. Without a listener, control packets stay
        on the transport socket, as do hard resets and strangers' packets on
        UDP.
      attribute-set: ovpn
      flags: [uns-admin-perm]
      do:
        request:
          attributes: [ifindex, netnsid]
    -
      name: packet
      doc: |
        Send a control packet to a peer. Data opcodes are refused, and an
        unknown peer gives EHOSTUNREACH instead of ENOENT.
      attribute-set: ovpn
      flags: [uns-admin-perm]
      do:
        request:
          attributes: [ifindex, netnsid, packet]
    -
      name: get-peer
      doc: |
        Read one peer, or all of a device's. A peer that exists throughout a
        dump appears in it exactly once.
      attribute-set: ovpn
      flags: [uns-admin-perm]
      do:
        request:
          attributes: [ifindex, netnsid, get-peer]
        reply:
          attributes: [get-peer]
      dump:
        request:
          attributes: [ifindex, netnsid]
        reply:
          attributes: [get-peer]
    -
      name: get-device
      doc: Read one device, or all of a namespace's.
      attribute-set: ovpn
      flags: [uns-admin-perm]
      do:
        request:
          attributes: [ifindex, netnsid]
        reply:
          attributes: [get-device]
      dump:
        request:
          attributes: [netnsid]
        reply:
          attributes: [get-device]
    -
      name: set-device
      doc: Change a device. What is absent stays as it is.
      attribute-set: ovpn
      flags: [uns-admin-perm]
      do:
        request:
          attributes: [ifindex, netnsid, set-device]
    -
      name: float-peer
      doc: An authentic, fresh record has moved a UDP peer to a new endpoint.
      attribute-set: ovpn
      event:
        attributes: [ifindex, netnsid, float-peer]
      mcgrp: peers
    -
      name: key-wear
      doc: A key is nearing a limit, so renegotiate now. Sent once for a key.
      attribute-set: ovpn
      event:
        attributes: [ifindex, netnsid, key-wear]
      mcgrp: peers
    -
      name: send-exit
      doc: |
        Send an exit notification in the data channel. Fails with ENOKEY if the
        primary slot is empty.
      attribute-set: ovpn
      flags: [uns-admin-perm]
      do:
        request:
          attributes: [ifindex, netnsid, send-exit]
    -
      name: get-cipher
      doc: List the ciphers and the drivers that serve them.
      attribute-set: ovpn
      flags: [uns-admin-perm]
      dump:
        reply:
          attributes: [get-cipher]
    -
      name: del-peer-ntf
      value: 3
      doc: |
        A peer has gone, for whatever reason; its counters are final. This has
        the command number of del-peer.
      attribute-set: ovpn
      event:
        attributes: [ifindex, netnsid, del-peer]
      mcgrp: peers
    -
      name: packet-ntf
      value: 8
      doc: |
        A control packet from a peer, sent to the listener alone. This has the
        command number of packet. A peer may send 64 at once, and 256 a second
        after that. The rest stay on a UDP socket, and are dropped on TCP.
      attribute-set: ovpn
      event:
        attributes: [ifindex, netnsid, packet]

mcast-groups:
  list:
    # Notifications go to the namespace of the peer's socket.
    -
      name: peers
