// SPDX-License-Identifier: MIT
/* The tun data plane's records and keys, against fixed vectors where there are any. */
#include <sys/param.h>

#include "dataplane/tun/record.h"
#include "proto_fixtures.h"

#define MAX_RECORD 128

/* A client's key, and the server's that matches it. */
struct key_pair {
	struct data_key *client, *server;
};

struct record {
	uint8_t bytes[MAX_RECORD];
	size_t len;
};

static const struct record_format plain = { .peer_id = 5 };

static struct key_pair make_keys(const char *cipher, bool epoch, struct key_usage client_limit,
				 struct key_usage server_limit)
{
	struct proto_data_key material = { .cipher = proto_cipher_find(cipher), .epoch = epoch };
	uint8_t block[PROTO_KEY_BLOCK_LEN];
	struct key_pair keys;

	for (size_t i = 0; i < sizeof(block); i++)
		block[i] = i;
	key_block_split(block, false, &material);
	keys.client = data_key_new(&material, client_limit);
	key_block_split(block, true, &material);
	keys.server = data_key_new(&material, server_limit);
	assert_true(keys.client && keys.server);
	return keys;
}

static struct key_pair gcm_keys(bool epoch, uint64_t client_packets)
{
	return make_keys("AES-256-GCM", epoch, (struct key_usage){ client_packets, 0 },
			 (struct key_usage){});
}

static void free_keys(struct key_pair keys)
{
	data_key_free(keys.client);
	data_key_free(keys.server);
}

static struct record ping_as(struct data_key *key, const struct record_format *format)
{
	struct record record = { .len = record_len(key, format, sizeof(record_ping)) };

	assert_int_equal(record_encrypt(key, format, record_ping, sizeof(record_ping),
					record.bytes), 0);
	return record;
}

static struct record ping(struct data_key *key)
{
	return ping_as(key, &plain);
}

static struct record ping_in_epoch(struct data_key *key, uint16_t epoch)
{
	struct record record;

	do
		record = ping(key);
	while (key->tx->epoch < epoch);
	return record;
}

static enum ovpn_drop decrypt_copy(struct data_key *key, struct record record)
{
	struct plaintext text;
	enum ovpn_drop why = record_decrypt(key, record.bytes, record.len, &text);

	if (!why)
		assert_hex(text.data, text.len, "2a187bf3641eb4cb07ed2d0a981fc748");
	return why;
}

static void records_match_the_vectors(void **state)
{
	static const struct {
		const char *cipher;
		uint16_t epoch;
		const char *hex;
	} vectors[] = {
		{ "AES-256-GCM", 0,
		  "48000005 00000001 ec453d1dbd9f22d610a3a7300856dd03 e1d3004e0fa812021253797dec29cf6b" },
		{ "CHACHA20-POLY1305", 0,
		  "48000005 00000001 a4bd54f14db41cd9fa79bd54cbf1e6b8 249c493797b2d7f5945bcaf9ded73aa2" },
		{ "AES-256-GCM", 1,
		  "48000005 0001000000000001 c2fe07b4542687fb92a265089da510f7 f4079376ee42dfc6f9fce729f1e3dbbf" },
		{ "AES-256-GCM", 2,
		  "48000005 0002000000000001 b2b1afbd0d32ea732be948cf8ca9d09a ac3ea078aa9ca2d676674ede321a0655" },
	};

	(void)state;
	for (size_t i = 0; i < COUNT_OF(vectors); i++) {
		struct key_pair keys = make_keys(vectors[i].cipher, vectors[i].epoch,
						 (struct key_usage){ 64, 0 }, (struct key_usage){});
		struct record record = ping_in_epoch(keys.client, vectors[i].epoch);

		assert_hex(record.bytes, record.len, vectors[i].hex);
		assert_int_equal(record_peer_id(record.bytes, record.len), 5);
		assert_int_equal(decrypt_copy(keys.server, record), 0);
		free_keys(keys);
	}
}

static void epoch_derivation_matches_the_vectors(void **state)
{
	uint8_t secret[OVPN_EPOCH_SECRET_LEN] = { 0x13, 0x0c }, out[24];

	(void)state;
	assert_true(epoch_expand(secret, "data_key", out, 24));
	assert_hex(out, 24, "ed8533db1c28ace418e9006ab29c17417d60ebe6cd90bf0a");
	assert_true(epoch_expand(secret, "data_iv", out, 12));
	assert_hex(out, 12, "86890aabf032cb59f4cfa34e");

	from_hex(secret, sizeof(secret),
		 "077709362c2e32df0ddc3f0dc47bba6390b6c73bb50f9c3122ec844ad7c2b3e5");
	assert_true(epoch_expand(secret, "unit test", out, 16));
	assert_hex(out, 16, "185eaa1c7f228ab8eb29773214d92046");
}

static void damage_is_refused_and_changes_nothing(void **state)
{
	(void)state;
	for (int kind = 0; kind < 6; kind++) {
		const struct record_format format = { .peer_id = 5, .data_v1 = kind % 3 == 2 };
		struct key_pair keys = make_keys(kind < 3 ? "AES-128-GCM" : "CHACHA20-POLY1305",
						 kind % 3 == 1, (struct key_usage){},
						 (struct key_usage){});
		struct record record = ping_as(keys.client, &format), bad;

		/* The first byte picks the key, and DATA_V1 does not protect it. */
		for (size_t bit = 8; bit < 8 * record.len; bit++) {
			bad = record;
			bad.bytes[bit / 8] ^= 1 << bit % 8;
			assert_int_not_equal(decrypt_copy(keys.server, bad), 0);
		}
		for (bad = record; --bad.len;)
			assert_int_equal(decrypt_copy(keys.server, bad),
					 bad.len < record.len - sizeof(record_ping) ?
					 OVPN_DROP_RX_TRUNCATED : OVPN_DROP_RX_AUTH_FAILED);

		assert_int_equal(keys.server->rx[0]->epoch, keys.client->tx->epoch);
		assert_int_equal(decrypt_copy(NULL, record), OVPN_DROP_RX_NO_KEY);
		assert_int_equal(decrypt_copy(keys.server, record), 0);
		assert_int_equal(decrypt_copy(keys.server, record), OVPN_DROP_RX_REPLAY);
		free_keys(keys);
	}
}

static void replay_window_agrees_with_a_list_of_every_id(void **state)
{
	static bool seen[1 << 20];
	struct replay replay = {};
	uint64_t highest = 0;
	uint32_t lcg = 1;

	(void)state;
	assert_false(replay_accept(&replay, 0));
	while (highest + 2 * REPLAY_WINDOW < COUNT_OF(seen)) {
		uint64_t id;
		bool fresh;

		lcg = lcg * 1664525 + 1013904223;
		id = highest + (lcg >> 24 ? 8 : 2 * REPLAY_WINDOW - 1);
		id -= MIN(id, (lcg >> 8) % (lcg & 0x80 ? 16 : REPLAY_WINDOW + 64));
		fresh = id && !seen[id] && id + REPLAY_WINDOW >= highest;
		assert_int_equal(replay_accept(&replay, id), fresh);
		seen[id] = true;
		highest = MAX(highest, id);
	}
}

static void framings_wrap_and_unwrap(void **state)
{
	static const struct {
		enum ovpn_framing framing;
		const char *hex;
	} cases[] = {
		{ OVPN_FRAMING_LZO_STUB, "fa 2a187bf3641eb4cb07ed2d0a981fc748" },
		{ OVPN_FRAMING_STUB, "fb 187bf3641eb4cb07ed2d0a981fc748 2a" },
		{ OVPN_FRAMING_STUB_V2, "2a187bf3641eb4cb07ed2d0a981fc748" },
	};
	struct key_pair keys = gcm_keys(false, 0);

	(void)state;
	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		const struct record_format format = { .framing = cases[i].framing };
		struct record record = ping_as(keys.client, &format);
		struct plaintext text;

		assert_int_equal(record_decrypt(keys.server, record.bytes, record.len, &text), 0);
		assert_hex(text.data, text.len, cases[i].hex);
		assert_int_equal(record_unframe(format.framing, &text), 0);
		assert_hex(text.data, text.len, cases[COUNT_OF(cases) - 1].hex);
	}
	free_keys(keys);
}

static void compressed_and_unknown_framings_are_dropped(void **state)
{
	static const struct {
		const char *hex;
		enum ovpn_framing framing;
		enum ovpn_drop why;
	} cases[] = {
		{ "6645", OVPN_FRAMING_LZO_STUB, OVPN_DROP_RX_COMPRESSED },
		{ "6945", OVPN_FRAMING_STUB, OVPN_DROP_RX_COMPRESSED },
		{ "500145", OVPN_FRAMING_STUB_V2, OVPN_DROP_RX_COMPRESSED },
		{ "500045", OVPN_FRAMING_STUB_V2, 0 },
		{ "4500", OVPN_FRAMING_STUB, OVPN_DROP_RX_MALFORMED },
		{ "fb", OVPN_FRAMING_STUB, OVPN_DROP_RX_MALFORMED },
	};

	(void)state;
	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		uint8_t bytes[3];
		struct plaintext text = { .data = bytes };

		text.len = from_hex(bytes, sizeof(bytes), cases[i].hex);
		assert_int_equal(record_unframe(cases[i].framing, &text), cases[i].why);
	}
}

static void receiver_follows_a_limited_number_of_epochs(void **state)
{
	struct key_pair keys = gcm_keys(true, 64);
	struct record first = ping(keys.client), delayed = ping(keys.client);
	struct record too_late = ping(keys.client);
	struct record fifth = ping_in_epoch(keys.client, 1 + EPOCHS_AHEAD);
	struct record sixth = ping_in_epoch(keys.client, 2 + EPOCHS_AHEAD);
	struct plaintext text;

	(void)state;
	assert_int_equal(decrypt_copy(keys.server, first), 0);
	assert_int_equal(decrypt_copy(keys.server, sixth), OVPN_DROP_RX_NO_KEY);
	assert_int_equal(decrypt_copy(keys.server, fifth), 0);
	assert_int_equal(keys.server->tx->epoch, 1 + EPOCHS_AHEAD);

	assert_int_equal(decrypt_copy(keys.server, first), OVPN_DROP_RX_REPLAY);
	assert_int_equal(record_decrypt(keys.server, delayed.bytes, delayed.len, &text), 0);
	assert_false(text.newest);

	assert_int_equal(decrypt_copy(keys.server, sixth), 0);
	assert_int_equal(decrypt_copy(keys.server, too_late), OVPN_DROP_RX_NO_KEY);
	assert_false(keys.client->needs_rekey || keys.server->needs_rekey);
	free_keys(keys);
}

static void rx_soft_limit_raises_the_peers_epoch(void **state)
{
	struct key_pair keys = make_keys("AES-256-GCM", true, (struct key_usage){},
					 (struct key_usage){ 100, 0 });

	(void)state;
	for (int i = 0; i < 100; i++) {
		assert_int_equal(keys.server->tx->epoch, 1);
		assert_int_equal(decrypt_copy(keys.server, ping(keys.client)), 0);
	}
	assert_int_equal(decrypt_copy(keys.client, ping(keys.server)), 0);
	assert_int_equal(keys.client->tx->epoch, 2);
	free_keys(keys);
}

static void late_epochs_need_a_rekey_and_never_wrap(void **state)
{
	struct key_pair keys = gcm_keys(true, 64);
	struct data_key *key = keys.client;

	(void)state;
	key->tx_chain.epoch = UINT16_MAX;
	ping_in_epoch(key, UINT16_MAX);
	assert_true(key->needs_rekey);
	key->tx->used.packets = EPOCH_MAX_ID - 1;
	assert_hex(ping(key).bytes + 4, 8, "ffff ffffffffffff");
	assert_null(data_key_tx_cipher(key, 16));
	free_keys(keys);
}

static void key_without_epochs_needs_a_rekey_and_then_stops(void **state)
{
	struct key_pair keys = gcm_keys(false, 0);
	struct record record;

	(void)state;
	keys.client->tx->used.packets = 0xdffffff0;
	assert_int_equal(decrypt_copy(keys.server, ping(keys.client)), 0);
	assert_false(keys.client->needs_rekey || keys.server->needs_rekey);

	keys.client->tx->used.packets = UINT32_MAX - 1;
	record = ping(keys.client);
	assert_int_equal(decrypt_copy(keys.server, record), 0);
	assert_true(keys.client->needs_rekey && keys.server->needs_rekey);
	assert_int_equal(record_encrypt(keys.client, &plain, record_ping, 16, record.bytes),
			 OVPN_DROP_TX_KEY_EXHAUSTED);

	/* AES-GCM may protect 2^36 - 1 blocks, a tag being one. */
	keys.server->tx->used.blocks = (1ULL << 36) - 3;
	assert_null(data_key_tx_cipher(keys.server, 17));
	assert_non_null(data_key_tx_cipher(keys.server, 16));
	free_keys(keys);
}

static void forgeries_cause_a_rekey_and_then_stop_the_key(void **state)
{
	struct key_pair keys = gcm_keys(false, 0);
	struct record genuine = ping(keys.client), forged = genuine;

	(void)state;
	forged.bytes[forged.len - 1] ^= 1;
	keys.server->rx[0]->failures = (1ULL << 35) - 1;
	assert_int_equal(decrypt_copy(keys.server, forged), OVPN_DROP_RX_AUTH_FAILED);
	assert_true(keys.server->needs_rekey);
	keys.server->rx[0]->failures = 1ULL << 36;
	assert_int_equal(decrypt_copy(keys.server, forged), OVPN_DROP_RX_AUTH_FAILED);
	assert_int_equal(decrypt_copy(keys.server, genuine), OVPN_DROP_RX_NO_KEY);
	free_keys(keys);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(records_match_the_vectors),
		cmocka_unit_test(epoch_derivation_matches_the_vectors),
		cmocka_unit_test(damage_is_refused_and_changes_nothing),
		cmocka_unit_test(replay_window_agrees_with_a_list_of_every_id),
		cmocka_unit_test(framings_wrap_and_unwrap),
		cmocka_unit_test(compressed_and_unknown_framings_are_dropped),
		cmocka_unit_test(receiver_follows_a_limited_number_of_epochs),
		cmocka_unit_test(rx_soft_limit_raises_the_peers_epoch),
		cmocka_unit_test(late_epochs_need_a_rekey_and_never_wrap),
		cmocka_unit_test(key_without_epochs_needs_a_rekey_and_then_stops),
		cmocka_unit_test(forgeries_cause_a_rekey_and_then_stop_the_key),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
