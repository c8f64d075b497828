/* SPDX-License-Identifier: MIT */
/*
 * The handshake that asks a proxy for a way to the server: HTTP's CONNECT, or SOCKS 5's
 * CONNECT or UDP ASSOCIATE. The caller moves the bytes.
 */
#ifndef OPENVPND_PROTO_PROXY_H
#define OPENVPND_PROTO_PROXY_H

#include "common/bytes.h"
#include "common/errmsg.h"
#include "common/ip.h"

/* The longest host name, and for SOCKS also the longest user name and password */
#define PROXY_MAX_NAME		255
#define PROXY_MAX_HEADERS	10
/* The most bytes that a handshake sends, and the most that it reads */
#define PROXY_MAX_REQUEST	8192
#define PROXY_MAX_REPLY		16384

enum proxy_type {
	PROXY_NONE,
	PROXY_HTTP,
	PROXY_SOCKS,
};

/* How the password is sent. A higher value is preferred if a proxy offers several. */
enum proxy_scheme {
	PROXY_SCHEME_NONE,
	PROXY_SCHEME_BASIC,		/* in clear; also SOCKS's user name and password */
	PROXY_SCHEME_DIGEST_MD5,
	PROXY_SCHEME_DIGEST_SHA256,
};

/* A proxy's demand for a password. The members after @scheme are for Digest. */
struct proxy_challenge {
	enum proxy_scheme scheme;
	char realm[256], nonce[512], opaque[512];
	bool has_opaque;
	bool has_qop;		/* "qop" lists "auth" */
	bool session;		/* the algorithm ends with "-sess" */
	bool stale;		/* the password was right, but the nonce too old */
};

/* "http-proxy-option". An absent string is NULL. */
struct proxy_http_options {
	const char *version, *agent;
	const char *headers[PROXY_MAX_HEADERS];		/* whole lines, without their ends */
};

struct proxy_request {
	enum proxy_type type;
	const char *host;		/* the server's name or address */
	uint16_t port;
	bool udp;			/* only for SOCKS */
	bool over_ipv6;			/* the connection to the proxy is IPv6 */
	struct proxy_http_options http;
	/* Unless its scheme is PROXY_SCHEME_NONE, the user name and the password answer it. */
	struct proxy_challenge challenge;
	const char *username, *password;
	const char *client_nonce;	/* for Digest: random, and in hexadecimal */
};

enum proxy_status {
	PROXY_PENDING,
	PROXY_OPEN,		/* the rest of the stream is the server's, or there is a relay */
	PROXY_WANTS_LOGIN,	/* the password was missing or wrong; see @challenge */
	PROXY_FAILED,		/* see @cause */
};

/* The bytes before each datagram to or from a UDP relay. They name the server. */
struct socks_header {
	uint8_t bytes[5 + PROXY_MAX_NAME + 2];
	size_t len;
};

/* It holds the password, so wipe it after use. */
struct proxy_handshake {
	enum proxy_status status;
	struct errmsg cause;
	struct proxy_challenge challenge;
	/* For UDP: where to send, with a wildcard for the proxy's own address; and the header */
	union ovpn_endpoint relay;
	struct socks_header header;

	/* What the caller must send now. It then empties this. */
	struct reader output;

	/* Private to proxy*.c */
	void (*parse)(struct proxy_handshake *handshake);	/* runs after each byte */
	bool udp;
	struct reader socks_login, socks_request;
	size_t reply_len, reply_total;
	uint8_t request[PROXY_MAX_REQUEST];
	uint8_t reply[PROXY_MAX_REPLY + 1];
};

/* Sets @handshake->output, or fails. It keeps no pointer into @request. */
void proxy_handshake_start(struct proxy_handshake *handshake, const struct proxy_request *request);
/*
 * Takes bytes from the proxy until there is output or the handshake has ended, and returns
 * how many it took. So it never takes a byte that follows the proxy's last reply.
 */
size_t proxy_handshake_input(struct proxy_handshake *handshake, const uint8_t *data, size_t len);

/* Whether @host can stand in a request, as the name or address of a host. */
bool proxy_is_valid_host(const char *host);
/* The length of the header of a relay's @datagram; 0 if it is malformed or a fragment. */
size_t socks_header_len(const uint8_t *datagram, size_t len);
/* Replaces a name in @header with the address in @answer, unless that is a wildcard. */
void socks_header_pin(struct socks_header *header, const struct socks_header *answer);

#endif
