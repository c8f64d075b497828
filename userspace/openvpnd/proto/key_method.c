// SPDX-License-Identifier: MIT
/*
 * Writes and parses the key method 2 message. Sizes are in bytes:
 *
 *   0 (4) | method (1) | pre-master (48, client only) | randoms (64)
 *   | options | user name | password | peer-info
 *
 * A string is a 16-bit length that counts its NUL, and is 0 if it is absent.
 */
#include "proto/key_method.h"

#include <openssl/evp.h>
#include <openssl/rand.h>
#include <stdio.h>

#define KEY_METHOD		2
#define KEY_METHOD_MASK		0x0f
#define MAX_PEER_INFO		2048	/* it is kept, and given to every hook */
#define CBC_LINK_OVERHEAD	37	/* as OpenVPN counts it in link-mtu, less the HMAC */

static unsigned int link_mtu(const struct proto_session_config *config,
			     const struct proto_cipher *cipher)
{
	const struct ncp_offer *offer = &config->offer;

	return offer->tun_mtu + 2 * config->tcp + (offer->framing != OVPN_FRAMING_NONE) +
	       (offer->fragment.size ? FRAGMENT_HEADER_LEN : 0) +
	       (cipher->cbc ? CBC_LINK_OVERHEAD + proto_digest_len(offer->digest) :
			      PROTO_LINK_OVERHEAD);
}

/* The OCC options string. OpenVPN acts on comp-lzo and cipher, and only warns of the rest. */
static void format_options(const struct proto_session_config *config,
			   char *text, size_t size)
{
	static const char *const directions[] = {
		[PROTO_KEY_DIRECTION_NONE] = "",
		[PROTO_KEY_DIRECTION_0] = ",keydir 0",
		[PROTO_KEY_DIRECTION_1] = ",keydir 1",
	};
	bool tls_auth = config->wrap->mode == PROTO_WRAP_TLS_AUTH;
	bool server = config->tls->server;
	const struct ncp_offer *offer = &config->offer;
	const struct proto_cipher *cipher = offer->fallback ?: offer->ciphers[0];
	bool framed = offer->framing != OVPN_FRAMING_NONE;
	const char *tcp_name = server ? "TCPv4_SERVER" : "TCPv4_CLIENT";

	snprintf(text, size,
		 "V4,dev-type tun,link-mtu %u,tun-mtu %u,proto %s%s%s%s,cipher %s,auth %s,keysize %u%s,key-method 2,tls-%s",
		 link_mtu(config, cipher), offer->tun_mtu, config->tcp ? tcp_name : "UDPv4",
		 framed ? ",comp-lzo" : "", offer->fragment.size ? ",mtu-dynamic" : "",
		 tls_auth ? directions[config->wrap->direction] : "",
		 cipher->name, cipher->cbc ? OBJ_nid2sn(offer->digest) : "[null-digest]",
		 cipher->key_len * 8,
		 tls_auth ? ",tls-auth" : "", server ? "server" : "client");
}

static void write_string(struct writer *w, const char *text)
{
	size_t len = *text ? strlen(text) + 1 : 0;

	write_number(w, len, 2);
	write_bytes(w, text, len);
}

static bool write_random(struct writer *w, void *copy, int len)
{
	if (RAND_priv_bytes(copy, len) != 1)
		return false;
	write_bytes(w, copy, len);
	return true;
}

int key_method_write(struct writer *w, struct key_source *source,
		     const struct proto_session_config *config,
		     const char *username, const char *password,
		     struct errmsg *cause)
{
	char options[256], peer_info[KEY_METHOD_MAX_SENT] = "";
	bool server = config->tls->server;

	write_number(w, 0, 4);
	write_number(w, KEY_METHOD, 1);
	if ((!server &&
	     !write_random(w, source->pre_master, sizeof(source->pre_master))) ||
	    !write_random(w, server ? &source->server : &source->client,
			  sizeof(struct key_randoms)))
		return errmsg_set_openssl(cause, "cannot make key material");

	format_options(config, options, sizeof(options));
	if (!server || config->offer.p2p)
		ncp_offer_peer_info(&config->offer, config->peer_info ?: "", peer_info,
				    sizeof(peer_info));
	write_string(w, options);
	write_string(w, username);
	/* OpenVPN ignores a user name whose password is absent, so send an empty string. */
	if (*username && !*password)
		write_bytes(w, "\0\1", 3);
	else
		write_string(w, password);
	write_string(w, peer_info);
	if (w->overrun)
		return errmsg_set(cause, "the user name, password and peer-info do not fit into the %d bytes of a key exchange",
				  KEY_METHOD_MAX_SENT);
	return 0;
}

/* As in OpenVPN, the last byte ends the string, whatever the peer put there. */
static const char *read_string(struct reader *r)
{
	size_t len = read_number(r, 2);
	char *text = (char *)read_bytes(r, len);

	if (!text || !len)
		return "";
	text[len - 1] = '\0';
	return text;
}

/* OpenVPN lets the message end after any string. */
static const char *read_optional_string(struct reader *r)
{
	return r->left ? read_string(r) : "";
}

static void read_into(struct reader *r, void *field, size_t len)
{
	const uint8_t *bytes = read_bytes(r, len);

	if (bytes)
		memcpy(field, bytes, len);
}

int key_method_read(uint8_t *data, size_t len, bool from_client, struct key_source *source,
		    struct key_method_msg *key_msg, struct errmsg *cause)
{
	struct reader r = { .at = data, .left = len };
	unsigned int method;

	read_bytes(&r, 4);
	method = read_number(&r, 1) & KEY_METHOD_MASK;
	if (!r.overrun && method != KEY_METHOD)
		return errmsg_set(cause, "the peer does not use key method 2");

	if (from_client)
		read_into(&r, source->pre_master, sizeof(source->pre_master));
	read_into(&r, from_client ? &source->client : &source->server,
		  sizeof(struct key_randoms));
	key_msg->options = read_string(&r);
	key_msg->username = read_optional_string(&r);
	key_msg->password = read_optional_string(&r);
	key_msg->peer_info = read_optional_string(&r);
	if (strlen(key_msg->peer_info) > MAX_PEER_INFO)
		return errmsg_set(cause, "its peer-info is longer than %d bytes", MAX_PEER_INFO);
	return !r.overrun;
}
