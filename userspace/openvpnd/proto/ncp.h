/* SPDX-License-Identifier: MIT */
/* NCP, the negotiation of data channel parameters: the client offers, the server picks. */
#ifndef OPENVPND_PROTO_NCP_H
#define OPENVPND_PROTO_NCP_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "common/errmsg.h"
#include "include/uapi/linux/ovpn.h"

#define PROTO_DEFAULT_CIPHERS	"AES-256-GCM:AES-128-GCM:CHACHA20-POLY1305"
#define PROTO_MAX_CIPHERS	7

#define CBC_BLOCK_LEN		16
#define FRAGMENT_HEADER_LEN	4

struct proto_cipher {
	const char *name;
	enum ovpn_cipher_alg alg;	/* OVPN_CIPHER_ALG_NONE if @cbc */
	unsigned int key_len;
	bool cbc;			/* AES-CBC with an HMAC, which the module lacks */
};

/* Letter case does not matter. NULL unless it is AES-GCM, ChaCha20-Poly1305 or AES-CBC. */
const struct proto_cipher *proto_cipher_find(const char *name);

/* What "comp-lzo" or "compress" asks for. */
struct proto_compression {
	enum ovpn_framing framing;	/* of a packet that is not compressed */
	bool real;			/* it names an algorithm, not a stub */
};

/* @option is "comp-lzo" or "compress", and @arg may be "". NULL if @arg is unknown. */
const struct proto_compression *proto_compression_find(const char *option, const char *arg);

/* The option "fragment". */
struct proto_fragment {
	unsigned int size;	/* of a UDP payload; 0 is off */
	bool mtu;		/* @size includes the IP and UDP headers */
};

/* The input of the negotiation: what our configuration and data plane allow. */
struct ncp_offer {
	/* Best first, each once; a NULL ends the list. */
	const struct proto_cipher *ciphers[PROTO_MAX_CIPHERS + 1];
	const struct proto_cipher *fallback;	/* for a peer that names none */
	/* A client that lists ChaCha20-Poly1305 first gets it: see cipher_preference.h. */
	bool prefer_client_chacha;
	bool aead_only;			/* CBC is not announced, and is the last choice */
	int digest;			/* the NID of "auth", for CBC */
	bool p2p;			/* nothing is pushed */
	enum ovpn_framing framing;	/* from comp-lzo or compress */
	bool refuse_compression;	/* allow-compression no */
	struct proto_fragment fragment;
	bool epoch;			/* the data plane has the epoch format */
	unsigned int tun_mtu;
	unsigned int tun_mtu_max;	/* the most that a server may push, or 0 */
};

/* What AES-GCM adds to a packet, as OpenVPN counts it in link-mtu. */
#define PROTO_LINK_OVERHEAD 49

/* The strings of the peer's key method 2 message. Untrusted; absent strings are empty. */
struct key_method_msg {
	const char *options;
	const char *peer_info;	/* KEY=value lines */
	const char *username;
	const char *password;
};

/* The bits of IV_PROTO that we honour. */
enum iv_proto_flag {
	IV_PROTO_DATA_V2 = 1 << 1,
	IV_PROTO_REQUEST_PUSH = 1 << 2,
	IV_PROTO_TLS_KEY_EXPORT = 1 << 3,
	IV_PROTO_AUTH_PENDING_KW = 1 << 4,
	IV_PROTO_NCP_P2P = 1 << 5,
	IV_PROTO_CC_EXIT_NOTIFY = 1 << 7,	/* and knows protocol-flags */
	IV_PROTO_AUTH_FAIL_TEMP = 1 << 8,
	IV_PROTO_DYN_TLS_CRYPT = 1 << 9,
	IV_PROTO_DATA_EPOCH = 1 << 10,
	IV_PROTO_PUSH_UPDATE = 1 << 12,
};

bool proto_peer_supports(const struct key_method_msg *key_msg, enum iv_proto_flag flag);

/* What was agreed. It holds for every key of a session. */
struct ncp_result {
	const struct proto_cipher *cipher;
	int digest;		/* the NID of the HMAC's digest, if @cipher is CBC */
	uint32_t peer_id;	/* a client given none has OVPN_PEER_ID_NONE */
	enum ovpn_framing framing;
	struct proto_fragment fragment;
	bool data_v1;		/* send DATA_V1 */
	bool exporter;		/* keys from the TLS exporter, not the PRF */
	bool epoch;
	bool cc_exit;		/* exit is notified by "EXIT", not by an OCC message */
	bool dynamic_tls_crypt;
	bool early_push;	/* server: push without waiting for a request */
};

/* The value of @key in peer-info, cut to fit. False if there is none. */
bool proto_peer_info_get(const char *peer_info, const char *key, char *value,
			 size_t size);
/* 0 if there is none. */
unsigned long proto_peer_info_number(const char *peer_info, const char *key);

/* Options for the end of a PUSH_REPLY, which tell the client the result of NCP. */
struct ncp_push {
	size_t count;
	char options[4][64];
};

/*
 * The server's choice. On failure send PROTO_NO_SHARED_CIPHER. @ncp may name
 * a framing that @offer does not: a client that is set up for compression is
 * moved to a stub.
 */
int ncp_choose(struct ncp_result *ncp, struct ncp_push *push,
	       const struct ncp_offer *offer,
	       const struct key_method_msg *client, uint32_t peer_id,
	       struct errmsg *cause);

#define PROTO_NO_SHARED_CIPHER \
	"AUTH_FAILED,Data channel cipher negotiation failed (no shared cipher)"

/* Client: sets @ncp to the parameters that apply if the server pushes nothing. */
void ncp_result_init(struct ncp_result *ncp,
		     const struct ncp_offer *offer,
		     const struct key_method_msg *server);

/*
 * Client: applies one pushed option to @ncp. Returns 1 if it was cipher, peer-id,
 * protocol-flags, key-derivation, comp-lzo or compress, 0 if it is not an NCP option,
 * and -1 if the connection cannot go on.
 */
int ncp_pull(struct ncp_result *ncp, const struct ncp_offer *offer,
	     const char *option, struct errmsg *cause);

/* "fragment" is not negotiated. Returns -1 if @peer says that it differs from @ncp in that. */
int ncp_check_fragment(const struct ncp_result *ncp, const struct key_method_msg *peer,
		       struct errmsg *cause);
/* Whether @peer says that it has "comp-lzo" or "compress". */
bool ncp_peer_has_framing(const struct key_method_msg *peer);

enum proto_mssfix_mode {
	PROTO_MSSFIX_PAYLOAD,	/* mssfix N */
	PROTO_MSSFIX_MTU,	/* mssfix N mtu */
	PROTO_MSSFIX_FIXED,	/* mssfix N fixed */
};

struct proto_mssfix {
	unsigned int size;	/* 0 is off */
	enum proto_mssfix_mode mode;
};

/* What OpenVPN 2.6 uses when mssfix is not given. */
struct proto_mssfix proto_mssfix_default(unsigned int tun_mtu, struct proto_fragment fragment);

/* The MSS for inner IPv4, at least OVPN_MIN_MSSFIX; 0 if @mssfix is off. */
uint16_t proto_mss(struct proto_mssfix mssfix, const struct ncp_result *ncp,
		   bool outer_ipv6, bool outer_tcp);

/* NULL if @offer does not list it. */
const struct proto_cipher *ncp_offered_cipher(const struct ncp_offer *offer, const char *name);

/* The peer-info that states @offer, and then the lines of @extra. */
void ncp_offer_peer_info(const struct ncp_offer *offer, const char *extra,
			 char *text, size_t size);

/* Point-to-point: both ends compute the same result, apart from the peer id, without a push. */
int ncp_negotiate_p2p(struct ncp_result *ncp, const struct ncp_offer *offer,
		      const struct key_method_msg *peer, bool server,
		      struct errmsg *cause);

#endif
