/* SPDX-License-Identifier: MIT */
/* A command's arguments, as args_parse() hands them to the command. */
#ifndef OVPNCTL_CORE_ARGS_H
#define OVPNCTL_CORE_ARGS_H

#include "libovpn/rtnl.h"

#define MAX_ADDRESSES	8

enum param_id {
	P_NONE,
	/* Known by their position */
	P_DEV, P_NEW_DEV, P_CONNECTED, P_PEER, P_TRANSPORT, P_KEY_FILE, P_FILE1, P_FILE2,
	P_WHICH_SLOT, P_HOST, P_NEW_CLIENT, P_CLIENT, P_PKI, P_CONFIG, P_SAMPLE,
	/* Known by a keyword, in the order that help lists them */
	P_MODE, P_MTU, P_ADDRESS, P_STATE, P_CLIENT_TO_CLIENT,
	P_REMOTE, P_LOCAL, P_LISTEN, P_SOURCE, P_VPN4, P_VPN6,
	P_KEEPALIVE_INTERVAL, P_KEEPALIVE_TIMEOUT, P_MSSFIX, P_FRAMING,
	P_DATA_V1, P_PASSTOS, P_FLOAT,
	P_WAIT, P_MARK, P_BIND_DEV, P_SOCKET_NETNS, P_FD, P_COOKIE,
	P_CIPHER, P_FORMAT, P_SLOT, P_KEY_ID, P_PACKET_LIMIT, P_BLOCK_LIMIT,
	P_HEX, P_PACKET_FILE, P_COUNT, P_TIMEOUT,
	P_REQUEST, P_PASSPHRASE, P_CA_PASSPHRASE, P_WITHIN,
	P_INTERVAL, P_ROWS, P_BY, P_RECONNECT, P_RATE, P_DRAIN_WAIT,
	P_PORT, P_PROTO, P_NETWORK, P_NETWORK6, P_GATEWAY, P_DNS, P_MASQUERADE,
	P_PROFILE, P_DAYS, P_SERVER, P_DIR,
	PARAM_COUNT
};

/* Only keywords have a bit, so that a set of them fits 64 bits. */
#define PARAM(id) ((id) < P_MODE ? 0 : 1ULL << ((id) - P_MODE))
_Static_assert(PARAM_COUNT - P_MODE <= 64, "too many keywords for PARAM()");

/* Values of choices that the ABI has no enum for */
enum { TRANSPORT_UDP, TRANSPORT_TCP };
enum { FORMAT_CLASSIC, FORMAT_EPOCH };

/* All zero for a parameter that was not given. */
struct value {
	const char *text;
	uint64_t number;
	struct ovpn_ip ip;
	union ovpn_endpoint endpoint;
};

struct args {
	uint64_t given;		/* PARAM() bits */
	struct value of[PARAM_COUNT];
	struct ovpn_address addresses[MAX_ADDRESSES];
	size_t address_count;
};

static inline bool args_has(const struct args *args, enum param_id id)
{
	return args->of[id].text;
}

#endif /* OVPNCTL_CORE_ARGS_H */
