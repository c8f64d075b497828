/* SPDX-License-Identifier: ((GPL-2.0 WITH Linux-syscall-note) OR MIT) */
/*
 * OpenVPN data channel offload: link kind and generic netlink family
 * "ovpn-dco". Documentation/netlink/specs/ovpn-dco.yaml is the full reference.
 *
 * Linux 6.16 and later ship another <linux/ovpn.h>. Include this one by path,
 * and never install it over theirs.
 *
 * Attributes are grouped by message. Type 0 is padding in every set. Integers
 * are in host order unless marked be. A "bool" is a u8 that is 0 or 1.
 */
#ifndef _UAPI_LINUX_OVPN_DCO_FAMILY_H
#define _UAPI_LINUX_OVPN_DCO_FAMILY_H

#include <linux/if_link.h>

#define OVPN_LINK_KIND			"ovpn-dco"
#define OVPN_NL_NAME			"ovpn-dco"
#define OVPN_NL_VERSION			1
#define OVPN_NL_MULTICAST_GROUP_PEERS	"peers"

/* A data packet with this peer id is matched to a peer by its source address. */
#define OVPN_PEER_ID_NONE		0xffffff
#define OVPN_MAX_PEERS			65536
#define OVPN_MAX_KEY_ID			7
#define OVPN_MAX_KEEPALIVE		86400
#define OVPN_MIN_MSSFIX			64
#define OVPN_MIN_CONTROL_LEN		4
#define OVPN_MAX_CONTROL_LEN		4096
#define OVPN_NONCE_TAIL_LEN		8
#define OVPN_EPOCH_SECRET_LEN		32

/* <linux/if_link.h> has these, with the same values, from Linux 6.16 on. */
#ifndef IFLA_OVPN_MAX
enum ovpn_mode {
	OVPN_MODE_P2P,
	OVPN_MODE_MP,
};

enum {
	IFLA_OVPN_UNSPEC,
	IFLA_OVPN_MODE,			/* u8, enum ovpn_mode */
	__IFLA_OVPN_MAX,
};

#define IFLA_OVPN_MAX (__IFLA_OVPN_MAX - 1)
#endif

/*
 * Notifications go to group "peers" in the namespace of the peer's socket.
 * PACKET goes to the listener: the socket that sent REGISTER_PACKET.
 */
enum ovpn_nl_commands {
	OVPN_CMD_UNSPEC,
	OVPN_CMD_NEW_PEER,
	OVPN_CMD_SET_PEER,
	OVPN_CMD_DEL_PEER,		/* request and notification */
	OVPN_CMD_NEW_KEY,
	OVPN_CMD_SWAP_KEYS,
	OVPN_CMD_DEL_KEY,
	OVPN_CMD_REGISTER_PACKET,
	OVPN_CMD_PACKET,		/* request, and unicast to the listener */
	OVPN_CMD_GET_PEER,		/* request and dump */
	OVPN_CMD_GET_DEVICE,		/* request, and dump of a namespace */
	OVPN_CMD_SET_DEVICE,
	OVPN_CMD_FLOAT_PEER,		/* notification */
	OVPN_CMD_KEY_WEAR,		/* notification */
	OVPN_CMD_SEND_EXIT,
	OVPN_CMD_GET_CIPHER,		/* dump; names no device */
	__OVPN_CMD_AFTER_LAST,
	OVPN_CMD_MAX = __OVPN_CMD_AFTER_LAST - 1,
};

enum ovpn_cipher_alg {
	OVPN_CIPHER_ALG_NONE,		/* always refused */
	OVPN_CIPHER_ALG_AES_GCM,	/* keys of 16, 24 or 32 bytes */
	OVPN_CIPHER_ALG_CHACHA20_POLY1305,
};

enum ovpn_key_slot {
	OVPN_KEY_SLOT_PRIMARY,		/* sends and receives */
	OVPN_KEY_SLOT_SECONDARY,	/* receives */
};

enum ovpn_del_peer_reason {
	OVPN_DEL_PEER_REASON_TEARDOWN,	/* device deleted, or peer replaced */
	OVPN_DEL_PEER_REASON_USERSPACE,
	OVPN_DEL_PEER_REASON_EXPIRED,
	OVPN_DEL_PEER_REASON_TRANSPORT_ERROR,	/* TCP reset or bad length */
	OVPN_DEL_PEER_REASON_TRANSPORT_DISCONNECT, /* FIN, or socket closed */
	OVPN_DEL_PEER_REASON_EXIT,	/* the peer sent an exit notification */
};

/* The "not compressed" marker that a peer with compression enabled expects. */
enum ovpn_framing {
	OVPN_FRAMING_NONE,
	OVPN_FRAMING_LZO_STUB,		/* comp-lzo no */
	OVPN_FRAMING_STUB,		/* compress, compress stub */
	OVPN_FRAMING_STUB_V2,		/* compress stub-v2 */
};

enum ovpn_nl_attrs {
	OVPN_ATTR_UNSPEC,
	OVPN_ATTR_IFINDEX,		/* u32 */
	OVPN_ATTR_NEW_PEER,
	OVPN_ATTR_SET_PEER,
	OVPN_ATTR_DEL_PEER,
	OVPN_ATTR_NEW_KEY,
	OVPN_ATTR_SWAP_KEYS,
	OVPN_ATTR_DEL_KEY,
	OVPN_ATTR_PACKET,
	OVPN_ATTR_GET_PEER,
	OVPN_ATTR_NETNSID,		/* s32, if the device is elsewhere */
	OVPN_ATTR_GET_DEVICE,		/* reply only */
	OVPN_ATTR_SET_DEVICE,
	OVPN_ATTR_FLOAT_PEER,
	OVPN_ATTR_KEY_WEAR,
	OVPN_ATTR_SEND_EXIT,
	OVPN_ATTR_GET_CIPHER,		/* reply only */
	__OVPN_ATTR_AFTER_LAST,
	OVPN_ATTR_MAX = __OVPN_ATTR_AFTER_LAST - 1,
};

enum ovpn_nl_new_peer_attrs {
	OVPN_NEW_PEER_ATTR_UNSPEC,
	OVPN_NEW_PEER_ATTR_PEER_ID,		/* u32, required */
	OVPN_NEW_PEER_ATTR_SOCKADDR_REMOTE,	/* required on UDP, else ignored */
	OVPN_NEW_PEER_ATTR_SOCKET,		/* u32 descriptor, required */
	OVPN_NEW_PEER_ATTR_IPV4,		/* be32; MP needs this or IPV6 */
	OVPN_NEW_PEER_ATTR_IPV6,		/* 16 bytes */
	OVPN_NEW_PEER_ATTR_LOCAL_IP,		/* outer source, 4 or 16 bytes */
	OVPN_NEW_PEER_ATTR_COOKIE,		/* u64, echoed */
	OVPN_NEW_PEER_ATTR_OPTIONS,		/* enum ovpn_nl_option_attrs */
	__OVPN_NEW_PEER_ATTR_AFTER_LAST,
	OVPN_NEW_PEER_ATTR_MAX = __OVPN_NEW_PEER_ATTR_AFTER_LAST - 1,
};

/* An attribute that is left out keeps its value. */
enum ovpn_nl_set_peer_attrs {
	OVPN_SET_PEER_ATTR_UNSPEC,
	OVPN_SET_PEER_ATTR_PEER_ID,		/* u32, required */
	OVPN_SET_PEER_ATTR_KEEPALIVE_INTERVAL,	/* u32 seconds, 0 is off */
	OVPN_SET_PEER_ATTR_KEEPALIVE_TIMEOUT,	/* u32 seconds, 0 is off */
	OVPN_SET_PEER_ATTR_SOCKADDR_REMOTE,	/* UDP only */
	OVPN_SET_PEER_ATTR_LOCAL_IP,		/* only with SOCKADDR_REMOTE */
	OVPN_SET_PEER_ATTR_IPV4,		/* be32; zero removes it */
	OVPN_SET_PEER_ATTR_IPV6,		/* 16 bytes; zero removes it */
	OVPN_SET_PEER_ATTR_OPTIONS,		/* enum ovpn_nl_option_attrs */
	__OVPN_SET_PEER_ATTR_AFTER_LAST,
	OVPN_SET_PEER_ATTR_MAX = __OVPN_SET_PEER_ATTR_AFTER_LAST - 1,
};

/* Every option is 0 on a new peer. */
enum ovpn_nl_option_attrs {
	OVPN_OPTION_ATTR_UNSPEC,
	OVPN_OPTION_ATTR_MSSFIX,	/* u16 MSS for IPv4; IPv6 gets 20 less */
	OVPN_OPTION_ATTR_FRAMING,	/* u8, enum ovpn_framing */
	OVPN_OPTION_ATTR_DATA_V1,	/* bool: send DATA_V1; both are received */
	OVPN_OPTION_ATTR_PASSTOS,	/* bool: copy the inner DSCP outwards */
	OVPN_OPTION_ATTR_NO_FLOAT,	/* bool: drop data from other addresses */
	__OVPN_OPTION_ATTR_AFTER_LAST,
	OVPN_OPTION_ATTR_MAX = __OVPN_OPTION_ATTR_AFTER_LAST - 1,
};

enum ovpn_nl_del_peer_attrs {
	OVPN_DEL_PEER_ATTR_UNSPEC,
	OVPN_DEL_PEER_ATTR_REASON,	/* u8; ignored in a request */
	OVPN_DEL_PEER_ATTR_PEER_ID,	/* u32, required */
	OVPN_DEL_PEER_ATTR_COOKIE,	/* u64, notification only */
	OVPN_DEL_PEER_ATTR_TRAFFIC,	/* final values, notification only */
	OVPN_DEL_PEER_ATTR_DROPS,	/* final values, notification only */
	__OVPN_DEL_PEER_ATTR_AFTER_LAST,
	OVPN_DEL_PEER_ATTR_MAX = __OVPN_DEL_PEER_ATTR_AFTER_LAST - 1,
};

/*
 * Give ENCRYPT_KEY and DECRYPT_KEY for a classic key, or ENCRYPT_EPOCH and
 * DECRYPT_EPOCH for one that uses the epoch data format.
 *
 * PACKET_LIMIT and BLOCK_LIMIT can only lower the protocol's own limits. A
 * classic key raises KEY_WEAR at 7/8 of a limit, and stops sending at the limit.
 * An epoch key moves to its next epoch at the limit.
 */
enum ovpn_nl_new_key_attrs {
	OVPN_NEW_KEY_ATTR_UNSPEC,
	OVPN_NEW_KEY_ATTR_PEER_ID,	/* u32, required */
	OVPN_NEW_KEY_ATTR_KEY_SLOT,	/* u8, required */
	OVPN_NEW_KEY_ATTR_KEY_ID,	/* u8, required */
	OVPN_NEW_KEY_ATTR_CIPHER_ALG,	/* u16, required */
	OVPN_NEW_KEY_ATTR_ENCRYPT_KEY,	/* enum ovpn_nl_key_dir_attrs */
	OVPN_NEW_KEY_ATTR_DECRYPT_KEY,
	OVPN_NEW_KEY_ATTR_ENCRYPT_EPOCH, /* enum ovpn_nl_epoch_dir_attrs */
	OVPN_NEW_KEY_ATTR_DECRYPT_EPOCH,
	OVPN_NEW_KEY_ATTR_PACKET_LIMIT,	/* u64, at least OVPN_MIN_PACKET_LIMIT */
	OVPN_NEW_KEY_ATTR_BLOCK_LIMIT,	/* u64, at least OVPN_MIN_BLOCK_LIMIT */
	__OVPN_NEW_KEY_ATTR_AFTER_LAST,
	OVPN_NEW_KEY_ATTR_MAX = __OVPN_NEW_KEY_ATTR_AFTER_LAST - 1,
};

/*
 * The lowest limits that the largest GSO packet still fits under. A packet counts
 * as its 16-byte blocks plus one.
 */
#define OVPN_MIN_PACKET_LIMIT		64
#define OVPN_MIN_BLOCK_LIMIT		8192

enum ovpn_nl_key_dir_attrs {
	OVPN_KEY_DIR_ATTR_UNSPEC,
	OVPN_KEY_DIR_ATTR_CIPHER_KEY,	/* required */
	OVPN_KEY_DIR_ATTR_NONCE_TAIL,	/* 8 bytes, required */
	__OVPN_KEY_DIR_ATTR_AFTER_LAST,
	OVPN_KEY_DIR_ATTR_MAX = __OVPN_KEY_DIR_ATTR_AFTER_LAST - 1,
};

enum ovpn_nl_epoch_dir_attrs {
	OVPN_EPOCH_DIR_ATTR_UNSPEC,
	OVPN_EPOCH_DIR_ATTR_SECRET,	/* 32 bytes, of epoch 1, required */
	OVPN_EPOCH_DIR_ATTR_KEY_LEN,	/* u32 bytes of cipher key, required */
	__OVPN_EPOCH_DIR_ATTR_AFTER_LAST,
	OVPN_EPOCH_DIR_ATTR_MAX = __OVPN_EPOCH_DIR_ATTR_AFTER_LAST - 1,
};

enum ovpn_nl_swap_keys_attrs {
	OVPN_SWAP_KEYS_ATTR_UNSPEC,
	OVPN_SWAP_KEYS_ATTR_PEER_ID,	/* u32, required */
	__OVPN_SWAP_KEYS_ATTR_AFTER_LAST,
	OVPN_SWAP_KEYS_ATTR_MAX = __OVPN_SWAP_KEYS_ATTR_AFTER_LAST - 1,
};

enum ovpn_nl_del_key_attrs {
	OVPN_DEL_KEY_ATTR_UNSPEC,
	OVPN_DEL_KEY_ATTR_PEER_ID,	/* u32, required */
	OVPN_DEL_KEY_ATTR_KEY_SLOT,	/* u8, required */
	__OVPN_DEL_KEY_ATTR_AFTER_LAST,
	OVPN_DEL_KEY_ATTR_MAX = __OVPN_DEL_KEY_ATTR_AFTER_LAST - 1,
};

/*
 * A control packet is not authenticated: on UDP, PEER_ID only says which peer
 * holds the address that it came from.
 */
enum ovpn_nl_packet_attrs {
	OVPN_PACKET_ATTR_UNSPEC,
	OVPN_PACKET_ATTR_PACKET,	/* no TCP length prefix, required */
	OVPN_PACKET_ATTR_PEER_ID,	/* u32, required */
	OVPN_PACKET_ATTR_COOKIE,	/* u64, from the kernel */
	OVPN_PACKET_ATTR_SOCKADDR_REMOTE, /* from the kernel, UDP only */
	OVPN_PACKET_ATTR_LOCAL_IP,	/* from the kernel, UDP only */
	__OVPN_PACKET_ATTR_AFTER_LAST,
	OVPN_PACKET_ATTR_MAX = __OVPN_PACKET_ATTR_AFTER_LAST - 1,
};

/* A request holds PEER_ID alone, and a dump request no nest. */
enum ovpn_nl_get_peer_attrs {
	OVPN_GET_PEER_ATTR_UNSPEC,
	OVPN_GET_PEER_ATTR_PEER_ID,		/* u32 */
	OVPN_GET_PEER_ATTR_SOCKADDR_REMOTE,
	OVPN_GET_PEER_ATTR_IPV4,		/* be32, if set */
	OVPN_GET_PEER_ATTR_IPV6,		/* 16 bytes, if set */
	OVPN_GET_PEER_ATTR_LOCAL_IP,		/* 4 or 16 bytes, if known */
	OVPN_GET_PEER_ATTR_LOCAL_PORT,		/* be16 */
	OVPN_GET_PEER_ATTR_KEEPALIVE_INTERVAL,	/* u32 */
	OVPN_GET_PEER_ATTR_KEEPALIVE_TIMEOUT,	/* u32 */
	OVPN_GET_PEER_ATTR_RX_BYTES,		/* u64, tunnel side */
	OVPN_GET_PEER_ATTR_TX_BYTES,		/* u64, tunnel side */
	OVPN_GET_PEER_ATTR_RX_PACKETS,		/* u32, wraps: see TRAFFIC */
	OVPN_GET_PEER_ATTR_TX_PACKETS,		/* u32, wraps: see TRAFFIC */
	OVPN_GET_PEER_ATTR_COOKIE,		/* u64 */
	OVPN_GET_PEER_ATTR_TRANSPORT,		/* u8, IPPROTO_UDP or _TCP */
	OVPN_GET_PEER_ATTR_OPTIONS,		/* enum ovpn_nl_option_attrs */
	OVPN_GET_PEER_ATTR_TRAFFIC,		/* enum ovpn_nl_traffic_attrs */
	OVPN_GET_PEER_ATTR_DROPS,		/* enum ovpn_drop */
	OVPN_GET_PEER_ATTR_KEY,			/* one for each slot in use */
	OVPN_GET_PEER_ATTR_LAST_RX_MS,		/* u64 ms since data arrived, if any has */
	OVPN_GET_PEER_ATTR_FAMILY,		/* string: family that made the peer */
	__OVPN_GET_PEER_ATTR_AFTER_LAST,
	OVPN_GET_PEER_ATTR_MAX = __OVPN_GET_PEER_ATTR_AFTER_LAST - 1,
};

/* With an epoch key, packets and blocks are those of the current epoch. */
enum ovpn_nl_key_attrs {
	OVPN_KEY_ATTR_UNSPEC,
	OVPN_KEY_ATTR_KEY_SLOT,		/* u8 */
	OVPN_KEY_ATTR_KEY_ID,		/* u8 */
	OVPN_KEY_ATTR_CIPHER_ALG,	/* u16 */
	OVPN_KEY_ATTR_KEY_LEN,		/* u32 bytes */
	OVPN_KEY_ATTR_DRIVER,		/* string, as in GET_CIPHER */
	OVPN_KEY_ATTR_TX_PACKET_ID,	/* u64, last used */
	OVPN_KEY_ATTR_RX_PACKET_ID,	/* u64, highest accepted */
	OVPN_KEY_ATTR_TX_BLOCKS,	/* u64 */
	OVPN_KEY_ATTR_RX_BLOCKS,	/* u64 */
	OVPN_KEY_ATTR_TX_EPOCH,		/* u16, epoch keys only */
	OVPN_KEY_ATTR_RX_EPOCH,		/* u16, epoch keys only */
	OVPN_KEY_ATTR_WORN,		/* bool: KEY_WEAR has been raised */
	__OVPN_KEY_ATTR_AFTER_LAST,
	OVPN_KEY_ATTR_MAX = __OVPN_KEY_ATTR_AFTER_LAST - 1,
};

enum ovpn_nl_get_device_attrs {
	OVPN_GET_DEVICE_ATTR_UNSPEC,
	OVPN_GET_DEVICE_ATTR_IFINDEX,		/* u32 */
	OVPN_GET_DEVICE_ATTR_NAME,		/* string */
	OVPN_GET_DEVICE_ATTR_MODE,		/* u8, enum ovpn_mode */
	OVPN_GET_DEVICE_ATTR_MTU,		/* u32 */
	OVPN_GET_DEVICE_ATTR_PEERS,		/* u32 */
	OVPN_GET_DEVICE_ATTR_LISTENER,		/* u32 port id, if registered */
	OVPN_GET_DEVICE_ATTR_CLIENT_TO_CLIENT,	/* bool */
	OVPN_GET_DEVICE_ATTR_TRAFFIC,		/* enum ovpn_nl_traffic_attrs */
	OVPN_GET_DEVICE_ATTR_DROPS,		/* enum ovpn_drop */
	OVPN_GET_DEVICE_ATTR_EVENTS,		/* enum ovpn_event */
	__OVPN_GET_DEVICE_ATTR_AFTER_LAST,
	OVPN_GET_DEVICE_ATTR_MAX = __OVPN_GET_DEVICE_ATTR_AFTER_LAST - 1,
};

enum ovpn_nl_set_device_attrs {
	OVPN_SET_DEVICE_ATTR_UNSPEC,
	OVPN_SET_DEVICE_ATTR_CLIENT_TO_CLIENT,	/* bool, MP only */
	__OVPN_SET_DEVICE_ATTR_AFTER_LAST,
	OVPN_SET_DEVICE_ATTR_MAX = __OVPN_SET_DEVICE_ATTR_AFTER_LAST - 1,
};

enum ovpn_nl_float_peer_attrs {
	OVPN_FLOAT_PEER_ATTR_UNSPEC,
	OVPN_FLOAT_PEER_ATTR_PEER_ID,		/* u32 */
	OVPN_FLOAT_PEER_ATTR_COOKIE,		/* u64 */
	OVPN_FLOAT_PEER_ATTR_SOCKADDR_REMOTE,
	OVPN_FLOAT_PEER_ATTR_LOCAL_IP,		/* 4 or 16 bytes, if known */
	__OVPN_FLOAT_PEER_ATTR_AFTER_LAST,
	OVPN_FLOAT_PEER_ATTR_MAX = __OVPN_FLOAT_PEER_ATTR_AFTER_LAST - 1,
};

/* Sent once when a key nears its usage limit: renegotiate now. */
enum ovpn_nl_key_wear_attrs {
	OVPN_KEY_WEAR_ATTR_UNSPEC,
	OVPN_KEY_WEAR_ATTR_PEER_ID,	/* u32 */
	OVPN_KEY_WEAR_ATTR_COOKIE,	/* u64 */
	OVPN_KEY_WEAR_ATTR_KEY_ID,	/* u8 */
	__OVPN_KEY_WEAR_ATTR_AFTER_LAST,
	OVPN_KEY_WEAR_ATTR_MAX = __OVPN_KEY_WEAR_ATTR_AFTER_LAST - 1,
};

enum ovpn_nl_send_exit_attrs {
	OVPN_SEND_EXIT_ATTR_UNSPEC,
	OVPN_SEND_EXIT_ATTR_PEER_ID,	/* u32, required */
	__OVPN_SEND_EXIT_ATTR_AFTER_LAST,
	OVPN_SEND_EXIT_ATTR_MAX = __OVPN_SEND_EXIT_ATTR_AFTER_LAST - 1,
};

enum ovpn_nl_get_cipher_attrs {
	OVPN_GET_CIPHER_ATTR_UNSPEC,
	OVPN_GET_CIPHER_ATTR_CIPHER_ALG,	/* u16 */
	OVPN_GET_CIPHER_ATTR_DRIVER,		/* string; absent if there is none */
	__OVPN_GET_CIPHER_ATTR_AFTER_LAST,
	OVPN_GET_CIPHER_ATTR_MAX = __OVPN_GET_CIPHER_ATTR_AFTER_LAST - 1,
};

/*
 * All u64. The tunnel (VPN) side counts IP packets, after segmentation. The
 * link side counts data-channel records, pings too, without outer headers or
 * the TCP length prefix; a received one counts once it has authenticated.
 */
enum ovpn_nl_traffic_attrs {
	OVPN_TRAFFIC_UNSPEC,
	OVPN_TRAFFIC_VPN_RX_BYTES,
	OVPN_TRAFFIC_VPN_TX_BYTES,
	OVPN_TRAFFIC_VPN_RX_PACKETS,
	OVPN_TRAFFIC_VPN_TX_PACKETS,
	OVPN_TRAFFIC_LINK_RX_BYTES,
	OVPN_TRAFFIC_LINK_TX_BYTES,
	OVPN_TRAFFIC_LINK_RX_PACKETS,
	OVPN_TRAFFIC_LINK_TX_PACKETS,
	__OVPN_TRAFFIC_AFTER_LAST,
	OVPN_TRAFFIC_MAX = __OVPN_TRAFFIC_AFTER_LAST - 1,
};

/* Attribute types of u64 packet counts. A count of zero is left out. */
enum ovpn_drop {
	OVPN_DROP_UNSPEC,
	OVPN_DROP_RX_TRUNCATED,		/* too short for its header and tag */
	OVPN_DROP_RX_NO_PEER,
	OVPN_DROP_RX_NO_KEY,		/* unknown key id or epoch */
	OVPN_DROP_RX_AUTH_FAILED,
	OVPN_DROP_RX_REPLAY,		/* seen before, too old, or id 0 */
	OVPN_DROP_RX_WRONG_ENDPOINT,	/* from another address, with NO_FLOAT */
	OVPN_DROP_RX_COMPRESSED,
	OVPN_DROP_RX_MALFORMED,		/* too long, or no IP packet, ping or exit */
	OVPN_DROP_RX_BAD_SOURCE,	/* source is not routed to the peer */
	OVPN_DROP_RX_BAD_ECN,		/* CE outside, Not-ECT inside */
	OVPN_DROP_RX_QUEUE_FULL,
	OVPN_DROP_RX_NO_MEMORY,
	OVPN_DROP_RX_DEVICE_DOWN,
	OVPN_DROP_RX_CONTROL_OVERFLOW,	/* over a TCP peer's rate, or no room */
	OVPN_DROP_TX_MALFORMED,		/* not IP, or cannot be segmented */
	OVPN_DROP_TX_NO_PEER,
	OVPN_DROP_TX_NO_KEY,
	OVPN_DROP_TX_KEY_EXHAUSTED,
	OVPN_DROP_TX_CRYPTO_FAILED,
	OVPN_DROP_TX_QUEUE_FULL,
	OVPN_DROP_TX_NO_MEMORY,
	OVPN_DROP_TX_NO_ROUTE,		/* to the peer's endpoint */
	OVPN_DROP_TX_LOOP,
	OVPN_DROP_TX_TRANSPORT,		/* the socket failed or has gone */
	OVPN_DROP_RX_LINK_LOCAL,	/* link-local or unspecified source */
	OVPN_DROP_RX_CRYPTO_FAILED,	/* the crypto driver was busy or broken */
	__OVPN_DROP_AFTER_LAST,
	OVPN_DROP_MAX = __OVPN_DROP_AFTER_LAST - 1,
};

/* Attribute types of u64 counts of the paths that packets took. */
enum ovpn_event {
	OVPN_EVENT_UNSPEC,
	OVPN_EVENT_RX_RING_BATCHES,
	OVPN_EVENT_RX_RING_PACKETS,
	OVPN_EVENT_RX_INLINE_PACKETS,
	OVPN_EVENT_RX_KEEPALIVES,
	OVPN_EVENT_RX_CONTROL_PACKETS,	/* given to the listener */
	OVPN_EVENT_TX_RING_BATCHES,
	OVPN_EVENT_TX_RING_PACKETS,
	OVPN_EVENT_TX_INLINE_PACKETS,
	OVPN_EVENT_TX_KEEPALIVES,
	OVPN_EVENT_TX_CONTROL_PACKETS,	/* taken from OVPN_CMD_PACKET */
	OVPN_EVENT_TX_GSO_BATCHES,	/* left as one UDP GSO packet */
	OVPN_EVENT_ASYNC_CRYPTO,	/* cipher calls that completed later */
	OVPN_EVENT_CLIENT_TO_CLIENT,
	OVPN_EVENT_FLOATS,
	OVPN_EVENT_RX_MERGED_PACKETS,	/* decrypted straight into GSO packets */
	__OVPN_EVENT_AFTER_LAST,
	OVPN_EVENT_MAX = __OVPN_EVENT_AFTER_LAST - 1,
};

#endif /* _UAPI_LINUX_OVPN_DCO_FAMILY_H */
