// SPDX-License-Identifier: MIT
/* Fuzzes the key method message, with all that a server parses in it, and key files. */
#include "proto/key_method.h"
#include "proto/token.h"
#include "targets.h"

static bool negotiate(const struct key_method_msg *key_msg)
{
	const struct ncp_offer offer = {
		.ciphers = { proto_cipher_find("AES-256-GCM"),
			     proto_cipher_find("CHACHA20-POLY1305") },
		.fallback = proto_cipher_find("AES-128-GCM"),
		.prefer_client_chacha = true,
		.epoch = true,
	};
	struct ncp_push push;
	struct ncp_result ncp;
	struct errmsg cause;

	ncp_result_init(&ncp, &offer, key_msg);
	fuzz_check(ncp_negotiate_p2p(&ncp, &offer, key_msg, false, &cause) || ncp.cipher);
	if (ncp_choose(&ncp, &push, &offer, key_msg, 1, &cause))
		return false;
	fuzz_check(ncp.cipher && !(ncp.epoch && ncp.data_v1));
	return true;
}

/* The first byte says whether a client sent the rest. */
bool fuzz_key_method(const uint8_t *data, size_t len)
{
	const struct proto_token_limits limits = {};
	const struct proto_token_key key = {};
	struct proto_token token;
	struct key_source source;
	struct key_method_msg key_msg;
	struct errmsg cause;
	uint8_t *message;
	bool understood;

	if (!len)
		return false;
	message = fuzz_copy(data + 1, len - 1);
	understood = key_method_read(message, len - 1, data[0] & 1, &source, &key_msg, &cause) > 0;
	if (understood) {
		fuzz_check(proto_token_check(&token, &key, limits, key_msg.username,
					     key_msg.password, 0) <= PROTO_TOKEN_INVALID);
		understood = negotiate(&key_msg);
	}
	free(message);
	return understood;
}

bool fuzz_key_file(const uint8_t *data, size_t len)
{
	char *text = fuzz_text(data, len);
	const struct proto_wrap_config uses[] = {
		{ .mode = PROTO_WRAP_TLS_CRYPT, .key = text },
		{ .v2_key = text },
		{ .v2_key = text, .server = true },
	};
	struct proto_token_key key;
	struct errmsg cause;
	bool usable = !proto_token_key_parse(&key, text, &cause);

	for (size_t i = 0; i < sizeof(uses) / sizeof(uses[0]); i++) {
		struct proto_wrap *wrap = proto_wrap_new(&uses[i], &cause);

		usable |= !!wrap;
		proto_wrap_put(wrap);
	}
	free(text);
	return usable;
}
