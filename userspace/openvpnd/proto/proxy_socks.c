// SPDX-License-Identifier: MIT
/* The client's side of SOCKS 5 (RFC 1928), with a user name and password (RFC 1929). */
#include "proto/proxy_private.h"

#define SOCKS_VERSION		5
#define SOCKS_LOGIN_VERSION	1
/* The bytes before the address, in a request, in its reply and in a datagram's header */
#define SOCKS_PREFIX_LEN	3

enum { METHOD_NONE = 0, METHOD_PASSWORD = 2, METHOD_REFUSED = 0xff };
enum { COMMAND_CONNECT = 1, COMMAND_UDP_ASSOCIATE = 3 };
enum { ADDRESS_IPV4 = 1, ADDRESS_NAME = 3, ADDRESS_IPV6 = 4 };

static void write_counted(struct writer *w, const char *text)
{
	write_number(w, strlen(text), 1);
	write_texts(w, text, NULL);
}

static void write_address(struct writer *w, const char *host, uint16_t port)
{
	struct ovpn_ip ip;

	if (ip_parse(host, AF_INET, &ip)) {
		write_number(w, ADDRESS_IPV4, 1);
		write_bytes(w, &ip.v4, sizeof(ip.v4));
	} else if (ip_parse(host, AF_INET6, &ip)) {
		write_number(w, ADDRESS_IPV6, 1);
		write_bytes(w, &ip.v6, sizeof(ip.v6));
	} else {
		write_number(w, ADDRESS_NAME, 1);
		write_counted(w, host);
	}
	write_number(w, port, 2);
}

/* Returns false if the type of address is unknown. A name gives @endpoint no family. */
static bool read_address(struct reader *r, union ovpn_endpoint *endpoint)
{
	const uint8_t *bytes;

	*endpoint = (union ovpn_endpoint){ .v6 = {} };
	switch (read_number(r, 1)) {
	case ADDRESS_IPV4:
		endpoint->sa.sa_family = AF_INET;
		endpoint->v4.sin_addr.s_addr = htonl(read_number(r, 4));
		break;
	case ADDRESS_IPV6:
		endpoint->sa.sa_family = AF_INET6;
		bytes = read_bytes(r, sizeof(endpoint->v6.sin6_addr));
		if (bytes)
			memcpy(&endpoint->v6.sin6_addr, bytes, sizeof(endpoint->v6.sin6_addr));
		break;
	case ADDRESS_NAME:
		read_bytes(r, read_number(r, 1));
		break;
	default:
		return false;
	}
	endpoint_set_port(endpoint, read_number(r, 2));
	return true;
}

size_t socks_header_len(const uint8_t *datagram, size_t len)
{
	struct reader r = { datagram, .left = len };
	bool is_fragment = read_number(&r, SOCKS_PREFIX_LEN) & 0xff;
	union ovpn_endpoint source;

	return !is_fragment && read_address(&r, &source) && !r.overrun ? len - r.left : 0;
}

void socks_header_pin(struct socks_header *header, const struct socks_header *answer)
{
	struct reader r = { answer->bytes, .left = answer->len };
	union ovpn_endpoint source;
	struct ovpn_ip ip;

	read_bytes(&r, SOCKS_PREFIX_LEN);
	read_address(&r, &source);
	ip = ip_of_endpoint(&source);
	if (header->bytes[SOCKS_PREFIX_LEN] == ADDRESS_NAME && source.sa.sa_family &&
	    !ip_equal(&ip, &(struct ovpn_ip){ .family = ip.family }))
		*header = *answer;
}

static const char *refusal_text(uint8_t code)
{
	static const char *const texts[] = {
		[1] = "general failure",
		[2] = "its rules do not allow the connection",
		[3] = "network unreachable",
		[4] = "host unreachable",
		[5] = "connection refused",
		[6] = "timed out",
		[7] = "command not supported",
		[8] = "address type not supported",
	};

	return code < ARRAY_SIZE(texts) ? texts[code] : "unknown error";
}

static void parse_result(struct proxy_handshake *handshake)
{
	struct reader r = { handshake->reply, .left = handshake->reply_len };
	uint8_t version = read_number(&r, 1), code = read_number(&r, 1);
	union ovpn_endpoint bound;
	bool known;

	read_bytes(&r, 1);
	known = read_address(&r, &bound);
	if (code)
		proxy_fail(handshake, "the proxy refuses to %s: %s",
			   handshake->udp ? "relay UDP" : "connect", refusal_text(code));
	else if (r.overrun)
		return;
	else if (version != SOCKS_VERSION || !known)
		proxy_fail(handshake, "the proxy's reply is malformed");
	else if (handshake->udp && (!bound.sa.sa_family || !bound.v4.sin_port))
		proxy_fail(handshake, "the proxy gives no IP address and port for its UDP relay");
	else
		handshake->status = PROXY_OPEN;
	if (handshake->status == PROXY_OPEN && handshake->udp)
		handshake->relay = endpoint_from_sockaddr(&bound.sa);
}

static void send_next(struct proxy_handshake *handshake, struct reader message,
		      void (*parse)(struct proxy_handshake *handshake))
{
	handshake->output = message;
	handshake->parse = parse;
	handshake->reply_len = 0;
}

static void want_login(struct proxy_handshake *handshake)
{
	handshake->challenge.scheme = PROXY_SCHEME_BASIC;
	handshake->status = PROXY_WANTS_LOGIN;
}

/* The version is not checked, since some proxies answer with that of SOCKS itself. */
static void parse_login_result(struct proxy_handshake *handshake)
{
	if (handshake->reply_len < 2)
		return;
	if (handshake->reply[1])
		want_login(handshake);
	else
		send_next(handshake, handshake->socks_request, parse_result);
}

static void parse_method(struct proxy_handshake *handshake)
{
	bool has_login = handshake->socks_login.left;
	uint8_t method = handshake->reply[1];

	if (handshake->reply[0] != SOCKS_VERSION)
		proxy_fail(handshake, "the proxy does not speak SOCKS 5");
	else if (handshake->reply_len < 2)
		return;
	else if (method == METHOD_NONE)
		send_next(handshake, handshake->socks_request, parse_result);
	else if (method == METHOD_PASSWORD && has_login)
		send_next(handshake, handshake->socks_login, parse_login_result);
	else if (!has_login && (method == METHOD_PASSWORD || method == METHOD_REFUSED))
		want_login(handshake);
	else
		proxy_fail(handshake, "the proxy accepts neither a password nor a client without one");
}

/* What has been written to @w since the last call with this @start. */
static struct reader take_message(const struct writer *w, size_t *start)
{
	struct reader message = { w->data + *start, .left = w->len - *start };

	*start = w->len;
	return message;
}

void proxy_socks_start(struct proxy_handshake *handshake, const struct proxy_request *request,
		       struct writer *w)
{
	struct writer header = { handshake->header.bytes, .size = sizeof(handshake->header.bytes) };
	bool has_login = request->challenge.scheme;
	size_t start = 0;

	if (has_login && (strlen(request->username) > PROXY_MAX_NAME ||
			  strlen(request->password) > PROXY_MAX_NAME)) {
		proxy_fail(handshake, "a SOCKS user name or password may have %d bytes",
			   PROXY_MAX_NAME);
		return;
	}

	write_bytes(w, (uint8_t[]){ SOCKS_VERSION, 1 + has_login, METHOD_NONE, METHOD_PASSWORD },
		    3 + has_login);
	send_next(handshake, take_message(w, &start), parse_method);

	if (has_login) {
		write_number(w, SOCKS_LOGIN_VERSION, 1);
		write_counted(w, request->username);
		write_counted(w, request->password);
		handshake->socks_login = take_message(w, &start);
	}

	handshake->udp = request->udp;
	write_number(w, SOCKS_VERSION, 1);
	write_number(w, request->udp ? COMMAND_UDP_ASSOCIATE : COMMAND_CONNECT, 1);
	write_number(w, 0, 1);
	/* For UDP this is our own address as the relay will see it, which NAT hides from us. */
	if (request->udp)
		write_address(w, request->over_ipv6 ? "::" : "0.0.0.0", 0);
	else
		write_address(w, request->host, request->port);
	handshake->socks_request = take_message(w, &start);

	write_number(&header, 0, SOCKS_PREFIX_LEN);
	write_address(&header, request->host, request->port);
	handshake->header.len = header.len;
}
