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

#include <ctype.h>
#include <openssl/crypto.h>
#include <openssl/err.h>
#include <openssl/evp.h>
#include <openssl/hmac.h>
#include <string.h>

#include "common/bytes.h"

#define KEY_DIGITS ((size_t)PROTO_KEY_BLOCK_LEN * 2)

#define SECONDS_PER_DAY 86400ULL

#define REPLAY_ID_LEN	8
#define REPLAY_WINDOW	64

int proto_static_key_parse(const char *text, uint8_t key[PROTO_KEY_BLOCK_LEN],
			   struct errmsg *cause)
{
	const char *at = strstr(text, STATIC_KEY_BEGIN);
	const char *end = at ? strstr(at + strlen(STATIC_KEY_BEGIN), STATIC_KEY_END) : NULL;
	size_t digits = 0;

	if (!at)
		return errmsg_set(cause, "not a static key: there is no line %s",
				  STATIC_KEY_BEGIN);
	if (!end)
		return errmsg_set(cause, "the key is cut short: there is no line %s",
				  STATIC_KEY_END);

	memset(key, 0, PROTO_KEY_BLOCK_LEN);
	for (at += strlen(STATIC_KEY_BEGIN); at < end; at++) {
		int value = OPENSSL_hexchar2int(*at);

		if (isspace((unsigned char)*at))
			continue;
		if (*at == '#' || *at == ';') {
			at += strcspn(at, "\n") - 1;
			continue;
		}
		if (value < 0)
			return errmsg_set(cause, "the key has a character that is not hexadecimal after %zu digits",
					  digits);
		if (digits < KEY_DIGITS)
			key[digits / 2] |= digits % 2 ? value : value << 4;
		digits++;
	}
	if (digits != KEY_DIGITS)
		return errmsg_set(cause, "the key has %zu hexadecimal digits and needs %zu",
				  digits, KEY_DIGITS);
	return 0;
}

static EVP_MD *fetch_digest(const char *name)
{
	EVP_MD *digest = EVP_MD_fetch(NULL, name, NULL);

	ERR_clear_error();
	if (digest && (EVP_MD_get_size(digest) <= 0 ||
		       EVP_MD_get_flags(digest) & EVP_MD_FLAG_XOF)) {
		EVP_MD_free(digest);
		return NULL;
	}
	return digest;
}

bool proto_digest_exists(const char *name)
{
	EVP_MD *digest = fetch_digest(name);
	bool exists = digest;

	EVP_MD_free(digest);
	return exists;
}

int proto_digest_nid(const char *name)
{
	EVP_MD *digest = fetch_digest(name ?: "SHA1");
	int nid = digest ? EVP_MD_get_type(digest) : NID_undef;

	EVP_MD_free(digest);
	return nid;
}

int proto_digest_len(int nid)
{
	const EVP_MD *digest = EVP_get_digestbynid(nid);

	return digest ? EVP_MD_get_size(digest) : 0;
}

/* Sets up everything but the keys. */
static struct proto_wrap *wrap_alloc(const struct proto_wrap_config *config,
				     struct errmsg *cause)
{
	size_t v2_size = config->v2_key ? WRAPPED_KEY_MAX : 0;
	struct proto_wrap *wrap = OPENSSL_zalloc(sizeof(*wrap) + v2_size);
	const char *digest = config->digest ? config->digest : "SHA1";

	if (!wrap) {
		errmsg_set(cause, "out of memory");
		return NULL;
	}
	wrap->references = 1;
	wrap->mode = config->v2_key && !config->server ? PROTO_WRAP_TLS_CRYPT :
							 config->mode;
	if (wrap->mode == PROTO_WRAP_NONE)
		return wrap;

	wrap->direction = config->direction;
	if (wrap->mode == PROTO_WRAP_TLS_CRYPT) {
		digest = "SHA256";
		wrap->direction = config->server ? PROTO_KEY_DIRECTION_0 :
						   PROTO_KEY_DIRECTION_1;
	}
	wrap->digest = fetch_digest(digest);
	if (!wrap->digest) {
		errmsg_set(cause, "auth: %s cannot use the digest '%s'",
			   wrap_mode_name(wrap->mode), digest);
		proto_wrap_put(wrap);
		return NULL;
	}
	return wrap;
}

static int read_v2_server_key(struct proto_wrap *wrap,
			      const struct proto_wrap_config *config,
			      struct errmsg *cause)
{
	wrap->v2_server = true;
	wrap->v2_len = KEY_FILE_SERVER_LEN;
	wrap->force_cookie = config->force_cookie;
	wrap->max_age_days = config->max_age_days;
	if (key_file_read(config->v2_key, KEY_FILE_V2_SERVER, wrap->v2_key,
			  KEY_FILE_SERVER_LEN, KEY_FILE_SERVER_LEN, cause) < 0)
		return -1;
	return 0;
}

static int read_v2_client_key(struct proto_wrap *wrap, const char *text,
			      struct errmsg *cause)
{
	uint8_t bytes[PROTO_KEY_BLOCK_LEN + WRAPPED_KEY_MAX];
	ssize_t len = key_file_read(text, KEY_FILE_V2_CLIENT, bytes,
				    PROTO_KEY_BLOCK_LEN + WRAPPED_KEY_MIN + 1,
				    sizeof(bytes), cause);
	int err = len < 0 ? -1 : 0;

	if (!err) {
		wrap->v2_len = len - PROTO_KEY_BLOCK_LEN;
		memcpy(wrap->key, bytes, PROTO_KEY_BLOCK_LEN);
		memcpy(wrap->v2_key, bytes + PROTO_KEY_BLOCK_LEN, wrap->v2_len);
		if (wrapped_key_len(wrap->v2_key, wrap->v2_len) != wrap->v2_len)
			err = errmsg_set(cause, "the key is damaged: it is not as long as it says");
	}
	OPENSSL_cleanse(bytes, sizeof(bytes));
	return err;
}

static int read_keys(struct proto_wrap *wrap, const struct proto_wrap_config *config,
		     struct errmsg *cause)
{
	struct errmsg detail;

	if (config->v2_key &&
	    (config->server ? read_v2_server_key(wrap, config, &detail) :
			      read_v2_client_key(wrap, config->v2_key, &detail)))
		return errmsg_set(cause, "tls-crypt-v2: %s", detail.text);
	if (wrap->mode != PROTO_WRAP_NONE && !wrap_is_v2_client(wrap) &&
	    proto_static_key_parse(config->key, wrap->key, &detail))
		return errmsg_set(cause, "%s: %s", wrap_mode_name(wrap->mode),
				  detail.text);
	return 0;
}

struct proto_wrap *proto_wrap_new(const struct proto_wrap_config *config,
				  struct errmsg *cause)
{
	struct proto_wrap *wrap = wrap_alloc(config, cause);

	if (wrap && read_keys(wrap, config, cause)) {
		proto_wrap_put(wrap);
		return NULL;
	}
	return wrap;
}

static struct proto_wrap *tls_crypt_alloc(bool server, struct errmsg *cause)
{
	const struct proto_wrap_config config = {
		.mode = PROTO_WRAP_TLS_CRYPT,
		.server = server,
	};

	return wrap_alloc(&config, cause);
}

struct proto_wrap *wrap_new_dynamic(const struct proto_wrap *base, bool server,
				    const uint8_t exported[PROTO_KEY_BLOCK_LEN])
{
	struct errmsg unused;
	struct proto_wrap *wrap = tls_crypt_alloc(server, &unused);

	/* Without wrapping, the base key is all zeroes. */
	for (size_t i = 0; wrap && i < PROTO_KEY_BLOCK_LEN; i++)
		wrap->key[i] = exported[i] ^ base->key[i];
	return wrap;
}

static int check_age(const struct proto_metadata *metadata, unsigned int max_days,
		     uint64_t now, struct errmsg *cause)
{
	struct reader r = { .at = metadata->data, .left = metadata->len };
	uint64_t made = read_number(&r, 8);

	if (!max_days)
		return 0;
	if (metadata->type != PROTO_METADATA_TIME || r.overrun)
		return errmsg_set(cause, "tls-crypt-v2-max-age: the client's key has no date");
	if (now > made && now - made > max_days * SECONDS_PER_DAY)
		return errmsg_set(cause, "tls-crypt-v2-max-age: the client's key is more than %u days old",
				  max_days);
	return 0;
}

struct proto_wrap *wrap_new_for_client(const struct proto_wrap *server,
				       const uint8_t *wire, size_t len,
				       time_t wall_clock,
				       struct proto_metadata *metadata,
				       struct errmsg *cause)
{
	size_t key_len = wrapped_key_len(wire, len);
	struct proto_wrap *wrap = tls_crypt_alloc(true, cause);

	if (!wrap)
		return NULL;
	wrap->of_v2_client = true;
	if (!key_len || !wrapped_key_open(server->v2_key, wire + len - key_len,
					  key_len, wrap->key, metadata))
		errmsg_set(cause, "tls-crypt-v2: the client's key was not made with our server key");
	else if (!check_age(metadata, server->max_age_days, wall_clock, cause))
		return wrap;
	proto_wrap_put(wrap);
	return NULL;
}

struct proto_wrap *proto_wrap_hold(const struct proto_wrap *wrap)
{
	struct proto_wrap *held = (struct proto_wrap *)wrap;

	held->references++;
	return held;
}

void proto_wrap_put(struct proto_wrap *wrap)
{
	if (!wrap || --wrap->references)
		return;
	EVP_MD_free(wrap->digest);
	OPENSSL_clear_free(wrap, sizeof(*wrap) + wrap->v2_len);
}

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
