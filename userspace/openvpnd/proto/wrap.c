// SPDX-License-Identifier: MIT
/*
 * Loads the keys of tls-auth, tls-crypt and tls-crypt-v2, and wraps control packets:
 *
 *   none       header | body
 *   tls-auth   header | MAC | id | body       MAC = HMAC(id | header | body)
 *   tls-crypt  header | id | MAC | CTR(body)  MAC = HMAC(header | id | body)
 *
 * tls-crypt takes its IV from the MAC. With tls-crypt-v2, the client's wrapped
 * key follows some of its packets, outside the MAC.
 */
#include "proto/wrap.h"

#include <openssl/evp.h>
#include <openssl/hmac.h>

#include "common/bytes.h"

#define REPLAY_ID_LEN	8
#define REPLAY_WINDOW	64

/* The fields of a wrapped packet, wherever they lie. */
struct fields {
	const uint8_t *header;
	const uint8_t *id;
	const uint8_t *body;
	size_t body_len;
};

/* The side with direction 1 sends with half 1; with none, both use half 0. */
static const uint8_t *key_half(const struct proto_wrap *wrap, bool sending)
{
	enum proto_key_direction user_of_half_1 =
		sending ? PROTO_KEY_DIRECTION_1 : PROTO_KEY_DIRECTION_0;

	return wrap->key +
	       (wrap->direction == user_of_half_1 ? KEY_BLOCK_HALF_LEN : 0);
}

static bool authenticate(const struct proto_wrap *wrap, const uint8_t *half,
			 const struct fields *fields, uint8_t *mac)
{
	uint8_t input[PROTO_MAX_PACKET];
	struct writer w = { .data = input, .size = sizeof(input) };

	if (wrap->mode == PROTO_WRAP_TLS_AUTH)
		write_bytes(&w, fields->id, REPLAY_ID_LEN);
	write_bytes(&w, fields->header, CONTROL_HEADER_LEN);
	if (wrap->mode == PROTO_WRAP_TLS_CRYPT)
		write_bytes(&w, fields->id, REPLAY_ID_LEN);
	write_bytes(&w, fields->body, fields->body_len);

	return !w.overrun &&
	       HMAC(wrap->digest, half + KEY_BLOCK_HMAC_OFFSET,
		    EVP_MD_get_size(wrap->digest), input, w.len, mac, NULL);
}

size_t wrap_overhead(const struct proto_wrap *wrap)
{
	return wrap->mode == PROTO_WRAP_NONE ? 0 : REPLAY_ID_LEN + EVP_MD_get_size(wrap->digest);
}

size_t wrap_packet(const struct proto_wrap *wrap,
		   const struct control_packet *packet, struct replay_id id,
		   uint8_t wire[PROTO_MAX_SENT_PACKET])
{
	struct writer w = { .data = wire, .size = PROTO_MAX_SENT_PACKET };
	uint8_t plain[PROTO_MAX_SENT_PACKET], mac[EVP_MAX_MD_SIZE];
	uint8_t id_bytes[REPLAY_ID_LEN];
	struct writer id_writer = { .data = id_bytes, .size = REPLAY_ID_LEN };
	const uint8_t *half = key_half(wrap, true);
	uint8_t *body = plain + CONTROL_HEADER_LEN;
	struct fields fields = { .header = plain, .id = id_bytes, .body = body };

	if (wrap->mode == PROTO_WRAP_NONE)
		return control_encode(packet, wire);

	fields.body_len = control_encode(packet, plain) - CONTROL_HEADER_LEN;
	write_number(&id_writer, id.counter, 4);
	write_number(&id_writer, id.time, 4);
	if (!authenticate(wrap, half, &fields, mac))
		return 0;

	write_bytes(&w, plain, CONTROL_HEADER_LEN);
	if (wrap->mode == PROTO_WRAP_TLS_AUTH) {
		write_bytes(&w, mac, EVP_MD_get_size(wrap->digest));
		write_bytes(&w, id_bytes, REPLAY_ID_LEN);
	} else {
		write_bytes(&w, id_bytes, REPLAY_ID_LEN);
		write_bytes(&w, mac, EVP_MD_get_size(wrap->digest));
		if (!tls_crypt_apply(half, mac, body, fields.body_len))
			return 0;
	}
	write_bytes(&w, body, fields.body_len);
	if (control_has_wrapped_key(plain))
		write_bytes(&w, wrap->v2_key, wrap->v2_len);
	return w.overrun ? 0 : w.len;
}

/* Returns the length of opened->plain, or 0 if @wire is not authentic. */
static size_t unwrap(const struct proto_wrap *wrap, const uint8_t *wire,
		     size_t len, struct unwrapped_packet *unwrapped)
{
	size_t mac_len = EVP_MD_get_size(wrap->digest);
	uint8_t *body = unwrapped->plain + CONTROL_HEADER_LEN;
	struct reader r = { .at = wire, .left = len };
	const uint8_t *half = key_half(wrap, false);
	struct fields fields = { .body = body };
	uint8_t expected[EVP_MAX_MD_SIZE];
	const uint8_t *mac;

	fields.header = read_bytes(&r, CONTROL_HEADER_LEN);
	if (wrap->mode == PROTO_WRAP_TLS_AUTH) {
		mac = read_bytes(&r, mac_len);
		fields.id = read_bytes(&r, REPLAY_ID_LEN);
	} else {
		fields.id = read_bytes(&r, REPLAY_ID_LEN);
		mac = read_bytes(&r, mac_len);
	}
	if (r.overrun)
		return 0;

	fields.body_len = r.left;
	memcpy(unwrapped->plain, wire, CONTROL_HEADER_LEN);
	memcpy(body, r.at, r.left);
	if (wrap->mode == PROTO_WRAP_TLS_CRYPT &&
	    !tls_crypt_apply(half, mac, body, fields.body_len))
		return 0;
	if (!authenticate(wrap, half, &fields, expected) ||
	    CRYPTO_memcmp(mac, expected, mac_len))
		return 0;

	r = (struct reader){ .at = fields.id, .left = REPLAY_ID_LEN };
	unwrapped->id.counter = read_number(&r, 4);
	unwrapped->id.time = read_number(&r, 4);
	return CONTROL_HEADER_LEN + fields.body_len;
}

int unwrap_packet(const struct proto_wrap *wrap, const uint8_t *wire, size_t len,
		  struct unwrapped_packet *unwrapped, struct errmsg *cause)
{
	if (len > PROTO_MAX_PACKET)
		return errmsg_set(cause, "control packet of %zu bytes is over the limit of %d",
				  len, PROTO_MAX_PACKET);

	if (len && control_has_wrapped_key(wire)) {
		if (!wrap->of_v2_client)
			return errmsg_set(cause, "the peer uses tls-crypt-v2, and we do not");
		len -= wrapped_key_len(wire, len);
	}

	if (wrap->mode == PROTO_WRAP_NONE) {
		if (wrap->v2_server)
			return errmsg_set(cause, "tls-crypt-v2: the client has no such key");
		memcpy(unwrapped->plain, wire, len);
		if (!control_decode(&unwrapped->packet, unwrapped->plain, len))
			return errmsg_set(cause, "malformed control packet: the peer may use tls-auth or tls-crypt, and we do not");
		return 0;
	}

	len = unwrap(wrap, wire, len, unwrapped);
	if (!len)
		return errmsg_set(cause, "%s: packet failed authentication: the peer has another key%s, or none",
				  wrap_mode_name(wrap->mode),
				  wrap->mode == PROTO_WRAP_TLS_AUTH ?
					", key-direction or auth digest" : "");
	if (!control_decode(&unwrapped->packet, unwrapped->plain, len))
		return errmsg_set(cause, "malformed control packet");
	return 0;
}

bool replay_window_accept(struct replay_window *window, struct replay_id id)
{
	uint32_t age;

	if (!id.counter || id.time < window->newest.time)
		return false;
	if (id.time > window->newest.time)
		*window = (struct replay_window){ .newest.time = id.time };

	if (id.counter > window->newest.counter) {
		uint32_t step = id.counter - window->newest.counter;

		window->seen = step < REPLAY_WINDOW ? window->seen << step : 0;
		window->newest.counter = id.counter;
	}
	age = window->newest.counter - id.counter;
	if (age >= REPLAY_WINDOW || window->seen & 1ULL << age)
		return false;
	window->seen |= 1ULL << age;
	return true;
}
