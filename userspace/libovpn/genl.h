/* SPDX-License-Identifier: MIT */
/*
 * Typed calls of the generic netlink family "ovpn-dco".
 *
 * A struct ovpn_genl is one socket. Give each job its own, so that a flood of
 * one kind cannot lose another:
 *
 *   requests         ovpn_genl_open(), then any request
 *   notifications    ovpn_genl_open(), ovpn_genl_subscribe()
 *   control packets  ovpn_genl_open(), ovpn_genl_listen()
 *
 * For notifications and control packets, call ovpn_genl_dispatch() when
 * ovpn_genl_fd() is readable or in error: the kernel shows an overrun as POLLERR.
 *
 * Every int function returns 0 or the kernel's negative errno, and after a
 * failure ovpn_genl_error() has the reason. A request returns with the
 * kernel's answer, which never waits for the network. A callback may make
 * requests on other sockets, but must not use or close the one that called
 * it. What a callback is given lives until it returns.
 */
#ifndef LIBOVPN_GENL_H
#define LIBOVPN_GENL_H

#include "libovpn/types.h"

#define OVPN_DRIVER_NAME_SIZE	128
#define OVPN_FAMILY_NAME_SIZE	16
#define OVPN_KEY_SLOTS		2

struct ovpn_genl;

/* Bits of ovpn_peer_settings.present */
enum {
	OVPN_SET_REMOTE			= 1 << 0,
	OVPN_SET_LOCAL_IP		= 1 << 1,
	OVPN_SET_VPN_IPV4		= 1 << 2,
	OVPN_SET_VPN_IPV6		= 1 << 3,
	OVPN_SET_KEEPALIVE_INTERVAL	= 1 << 4,
	OVPN_SET_KEEPALIVE_TIMEOUT	= 1 << 5,
	OVPN_SET_MSSFIX			= 1 << 6,
	OVPN_SET_FRAMING		= 1 << 7,
	OVPN_SET_DATA_V1		= 1 << 8,
	OVPN_SET_PASSTOS		= 1 << 9,
	OVPN_SET_NO_FLOAT		= 1 << 10,
};

/* Only the members whose bit is in @present are sent, or were received. */
struct ovpn_peer_settings {
	unsigned int present;
	union ovpn_endpoint remote;
	struct ovpn_ip local_ip;
	struct in_addr vpn_ipv4;	/* zero removes it */
	struct in6_addr vpn_ipv6;	/* zero removes it */
	uint32_t keepalive_interval;
	uint32_t keepalive_timeout;
	uint16_t mssfix;
	enum ovpn_framing framing;
	bool data_v1;
	bool passtos;
	bool no_float;
};

/* One direction of a key. With epochs, @key is the epoch secret and @nonce_tail is unused. */
struct ovpn_key_dir {
	const uint8_t *key;
	const uint8_t *nonce_tail;	/* OVPN_NONCE_TAIL_LEN bytes */
};

struct ovpn_key_config {
	enum ovpn_key_slot slot;
	uint8_t key_id;
	enum ovpn_cipher_alg cipher;
	uint32_t key_len; /* of the cipher key, also with @epoch */
	bool epoch; /* secrets of OVPN_EPOCH_SECRET_LEN bytes */
	struct ovpn_key_dir encrypt;
	struct ovpn_key_dir decrypt;
	uint64_t packet_limit;		/* 0 for the protocol's own */
	uint64_t block_limit;		/* 0 for the protocol's own */
};

/* Indexed by OVPN_TRAFFIC_* and OVPN_DROP_*; names.h names them. */
struct ovpn_counters {
	uint64_t traffic[OVPN_TRAFFIC_MAX + 1];
	uint64_t drops[OVPN_DROP_MAX + 1];
};

struct ovpn_key_info {
	bool present;
	uint8_t key_id;
	enum ovpn_cipher_alg cipher;
	char cipher_name[24];	/* set by openvpnd's tun plane, which has more ciphers */
	uint32_t key_len;
	char driver[OVPN_DRIVER_NAME_SIZE];
	uint64_t tx_packet_id;
	uint64_t rx_packet_id;
	uint64_t tx_blocks;
	uint64_t rx_blocks;
	bool epoch;
	uint16_t tx_epoch;
	uint16_t rx_epoch;
	bool needs_rekey;
};

struct ovpn_peer_info {
	uint32_t id;
	uint64_t cookie;
	uint8_t transport;		/* IPPROTO_UDP or IPPROTO_TCP */
	uint16_t local_port;		/* host order */
	struct ovpn_peer_settings settings;
	struct ovpn_key_info keys[OVPN_KEY_SLOTS];	/* by slot */
	struct ovpn_counters counters;
	bool rx_confirmed;
	uint64_t last_rx_ms;		/* milliseconds ago, if @rx_confirmed */
	char family[OVPN_FAMILY_NAME_SIZE];
};

/* The peer's VPN address of @family. The result has family AF_UNSPEC if there is none. */
static inline struct ovpn_ip ovpn_peer_vpn_ip(const struct ovpn_peer_info *peer,
					      sa_family_t family)
{
	const struct ovpn_peer_settings *set = &peer->settings;

	if (family == AF_INET && (set->present & OVPN_SET_VPN_IPV4))
		return (struct ovpn_ip) { .family = family, .v4 = set->vpn_ipv4 };
	if (family == AF_INET6 && (set->present & OVPN_SET_VPN_IPV6))
		return (struct ovpn_ip) { .family = family, .v6 = set->vpn_ipv6 };
	return (struct ovpn_ip) { .family = AF_UNSPEC };
}

struct ovpn_device_info {
	uint32_t ifindex;
	char name[IF_NAMESIZE];
	enum ovpn_mode mode;
	uint32_t mtu;
	uint32_t peers;
	uint32_t listener;		/* port id that gets control packets, or 0 */
	bool client_to_client;
	struct ovpn_counters counters;
	uint64_t events[OVPN_EVENT_MAX + 1];
};

struct ovpn_cipher_info {
	enum ovpn_cipher_alg cipher;
	char driver[OVPN_DRIVER_NAME_SIZE];	/* empty if there is none */
};

/* A notification or a control packet. Members that @cmd does not carry are zero. */
struct ovpn_notification {
	/* OVPN_CMD_DEL_PEER, _FLOAT_PEER, _KEY_WEAR or _PACKET */
	enum ovpn_nl_commands cmd;
	struct ovpn_dev dev;
	uint32_t peer_id;
	uint64_t cookie;
	enum ovpn_del_peer_reason reason;	/* DEL_PEER */
	struct ovpn_counters counters;		/* DEL_PEER: final values */
	union ovpn_endpoint remote;		/* FLOAT_PEER, PACKET on UDP */
	struct ovpn_ip local_ip;		/* FLOAT_PEER, PACKET on UDP; if known */
	uint8_t key_id;				/* KEY_WEAR */
	const uint8_t *packet;			/* PACKET */
	size_t packet_len;
};

typedef void (*ovpn_notification_fn)(const struct ovpn_notification *ntf, void *arg);

/* A dump's callback returns 0 to continue, or a negative errno for the dump to return. */
typedef int (*ovpn_peer_fn)(const struct ovpn_peer_info *peer, void *arg);
typedef int (*ovpn_device_fn)(const struct ovpn_device_info *dev, void *arg);
typedef int (*ovpn_cipher_fn)(const struct ovpn_cipher_info *info, void *arg);

/*
 * Opens a close-on-exec socket in the current network namespace. The kernel
 * loads the module if it can. -ENOENT: there is no such family. -EPROTO:
 * another driver holds its name. *@out is NULL after a failure, which
 * ovpn_genl_open_error() explains.
 */
int ovpn_genl_open(struct ovpn_genl **out);
const char *ovpn_genl_open_error(int err);
/* Accepts NULL. */
void ovpn_genl_close(struct ovpn_genl *genl);
int ovpn_genl_fd(const struct ovpn_genl *genl);
/* The last failure's extended-ack text, else its strerror(). Never NULL. */
const char *ovpn_genl_error(const struct ovpn_genl *genl);

/* Calls @fn with the notifications of every peer whose socket is in this namespace. */
int ovpn_genl_subscribe(struct ovpn_genl *genl, ovpn_notification_fn fn, void *arg);
/*
 * Registers @genl for the control packets of @dev until @genl is closed. -EBUSY: another
 * socket is registered. If @dev has peers already, @fn may be called before this returns.
 */
int ovpn_genl_listen(struct ovpn_genl *genl, const struct ovpn_dev *dev,
		     ovpn_notification_fn fn, void *arg);
/*
 * Delivers what is waiting, up to a budget that keeps an event loop fair, and
 * never blocks. -ENOBUFS: messages were lost. All that came before the loss
 * has been delivered and the socket works again; resynchronise from a dump.
 */
int ovpn_genl_dispatch(struct ovpn_genl *genl);

/*
 * Adds a peer on the socket @fd, which the caller keeps open for as long as
 * the peer is to live. Keepalive takes the kernel a second request; if that
 * fails the peer is deleted again.
 */
int ovpn_peer_new(struct ovpn_genl *genl, const struct ovpn_dev *dev,
		  uint32_t peer_id, int fd, uint64_t cookie,
		  const struct ovpn_peer_settings *settings);
int ovpn_peer_set(struct ovpn_genl *genl, const struct ovpn_dev *dev,
		  uint32_t peer_id, const struct ovpn_peer_settings *settings);
int ovpn_peer_del(struct ovpn_genl *genl, const struct ovpn_dev *dev,
		  uint32_t peer_id);
int ovpn_peer_get(struct ovpn_genl *genl, const struct ovpn_dev *dev,
		  uint32_t peer_id, struct ovpn_peer_info *peer);
int ovpn_peer_dump(struct ovpn_genl *genl, const struct ovpn_dev *dev,
		   ovpn_peer_fn fn, void *arg);
/* Sends the data channel's explicit-exit-notify message. The peer is not deleted. */
int ovpn_peer_send_exit(struct ovpn_genl *genl, const struct ovpn_dev *dev,
			uint32_t peer_id);
/* Sends a control packet, given without a TCP length prefix. */
int ovpn_peer_send_packet(struct ovpn_genl *genl, const struct ovpn_dev *dev,
			  uint32_t peer_id, const void *packet, size_t len);

/* Wipes the request that it builds. The caller wipes @key. */
int ovpn_key_new(struct ovpn_genl *genl, const struct ovpn_dev *dev,
		 uint32_t peer_id, const struct ovpn_key_config *key);
int ovpn_key_swap(struct ovpn_genl *genl, const struct ovpn_dev *dev,
		  uint32_t peer_id);
int ovpn_key_del(struct ovpn_genl *genl, const struct ovpn_dev *dev,
		 uint32_t peer_id, enum ovpn_key_slot slot);

int ovpn_device_get(struct ovpn_genl *genl, const struct ovpn_dev *dev,
		    struct ovpn_device_info *info);
/* Calls @fn for every device of this namespace. */
int ovpn_device_dump(struct ovpn_genl *genl, ovpn_device_fn fn, void *arg);
int ovpn_device_set_client_to_client(struct ovpn_genl *genl,
				     const struct ovpn_dev *dev, bool on);
int ovpn_cipher_dump(struct ovpn_genl *genl, ovpn_cipher_fn fn, void *arg);

#endif /* LIBOVPN_GENL_H */
