// SPDX-License-Identifier: MIT
/* The tun data plane's records and keys, against fixed vectors where there are any. */
#include <sys/param.h>

#include "dataplane/tun/record.h"
#include "proto_fixtures.h"

#define MAX_RECORD 128

/* A client's key, and the server's that matches it. */
struct ends {
	struct data_key *client, *server;
};

struct sealed {
	uint8_t bytes[MAX_RECORD];
	size_t len;
};

static const struct record_format plain = { .peer_id = 5 };

static struct ends make_ends(const char *cipher, bool epoch, struct key_usage client_wear,
			     struct key_usage server_wear)
{
	struct proto_data_key material = { .cipher = proto_cipher_find(cipher), .epoch = epoch };
	uint8_t block[PROTO_KEY_BLOCK_LEN];
	struct ends ends;

	for (size_t i = 0; i < sizeof(block); i++)
		block[i] = i;
	key_block_split(block, false, &material);
	ends.client = data_key_new(&material, client_wear);
	key_block_split(block, true, &material);
	ends.server = data_key_new(&material, server_wear);
	assert_true(ends.client && ends.server);
	return ends;
}

static struct ends gcm_ends(bool epoch, uint64_t client_packets)
{
	return make_ends("AES-256-GCM", epoch, (struct key_usage){ client_packets, 0 },
			 (struct key_usage){});
}

static void free_ends(struct ends ends)
{
	data_key_free(ends.client);
	data_key_free(ends.server);
}

static struct sealed ping_as(struct data_key *key, const struct record_format *format)
{
	struct sealed record = { .len = record_len(key, format, sizeof(record_ping)) };

	assert_int_equal(record_seal(key, format, record_ping, sizeof(record_ping),
				     record.bytes), 0);
	return record;
}

static struct sealed ping(struct data_key *key)
{
	return ping_as(key, &plain);
}

static struct sealed ping_in_epoch(struct data_key *key, uint16_t epoch)
{
	struct sealed record;

	do
		record = ping(key);
	while (key->tx->epoch < epoch);
	return record;
}

static enum ovpn_drop open_copy(struct data_key *key, struct sealed record)
{
	struct plaintext text;
	enum ovpn_drop why = record_open(key, record.bytes, record.len, &text);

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
		struct ends ends = make_ends(vectors[i].cipher, vectors[i].epoch,
					     (struct key_usage){ 64, 0 }, (struct key_usage){});
		struct sealed record = ping_in_epoch(ends.client, vectors[i].epoch);

		assert_hex(record.bytes, record.len, vectors[i].hex);
		assert_int_equal(record_peer_id(record.bytes, record.len), 5);
		assert_int_equal(open_copy(ends.server, record), 0);
		free_ends(ends);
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
		struct ends ends = make_ends(kind < 3 ? "AES-128-GCM" : "CHACHA20-POLY1305",
					     kind % 3 == 1, (struct key_usage){},
					     (struct key_usage){});
		struct sealed record = ping_as(ends.client, &format), bad;

		/* The first byte picks the key, and DATA_V1 does not protect it. */
		for (size_t bit = 8; bit < 8 * record.len; bit++) {
			bad = record;
			bad.bytes[bit / 8] ^= 1 << bit % 8;
			assert_int_not_equal(open_copy(ends.server, bad), 0);
		}
		for (bad = record; --bad.len;)
			assert_int_equal(open_copy(ends.server, bad),
					 bad.len < record.len - sizeof(record_ping) ?
					 OVPN_DROP_RX_TRUNCATED : OVPN_DROP_RX_AUTH_FAILED);

		assert_int_equal(ends.server->rx[0]->epoch, ends.client->tx->epoch);
		assert_int_equal(open_copy(NULL, record), OVPN_DROP_RX_NO_KEY);
		assert_int_equal(open_copy(ends.server, record), 0);
		assert_int_equal(open_copy(ends.server, record), OVPN_DROP_RX_REPLAY);
		free_ends(ends);
	}
}

static void replay_window_agrees_with_a_list_of_every_id(void **state)
{
	static bool seen[1 << 20];
	struct replay replay = {};
	uint64_t highest = 0;
	uint32_t dice = 1;

	(void)state;
	assert_false(replay_accept(&replay, 0));
	while (highest + 2 * REPLAY_WINDOW < COUNT_OF(seen)) {
		uint64_t id;
		bool fresh;

		dice = dice * 1664525 + 1013904223;
		id = highest + (dice >> 24 ? 8 : 2 * REPLAY_WINDOW - 1);
		id -= MIN(id, (dice >> 8) % (dice & 0x80 ? 16 : REPLAY_WINDOW + 64));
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
	struct ends ends = gcm_ends(false, 0);

	(void)state;
	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		const struct record_format format = { .framing = cases[i].framing };
		struct sealed record = ping_as(ends.client, &format);
		struct plaintext text;

		assert_int_equal(record_open(ends.server, record.bytes, record.len, &text), 0);
		assert_hex(text.data, text.len, cases[i].hex);
		assert_int_equal(record_unframe(format.framing, &text), 0);
		assert_hex(text.data, text.len, cases[COUNT_OF(cases) - 1].hex);
	}
	free_ends(ends);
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

static void receiver_follows_epochs_within_reach(void **state)
{
	struct ends ends = gcm_ends(true, 64);
	struct sealed first = ping(ends.client), straggler = ping(ends.client);
	struct sealed too_late = ping(ends.client);
	struct sealed fifth = ping_in_epoch(ends.client, 1 + EPOCHS_AHEAD);
	struct sealed sixth = ping_in_epoch(ends.client, 2 + EPOCHS_AHEAD);
	struct plaintext text;

	(void)state;
	assert_int_equal(open_copy(ends.server, first), 0);
	assert_int_equal(open_copy(ends.server, sixth), OVPN_DROP_RX_NO_KEY);
	assert_int_equal(open_copy(ends.server, fifth), 0);
	assert_int_equal(ends.server->tx->epoch, 1 + EPOCHS_AHEAD);

	assert_int_equal(open_copy(ends.server, first), OVPN_DROP_RX_REPLAY);
	assert_int_equal(record_open(ends.server, straggler.bytes, straggler.len, &text), 0);
	assert_false(text.newest);

	assert_int_equal(open_copy(ends.server, sixth), 0);
	assert_int_equal(open_copy(ends.server, too_late), OVPN_DROP_RX_NO_KEY);
	assert_false(ends.client->worn || ends.server->worn);
	free_ends(ends);
}

static void worn_receive_epoch_prompts_the_peer(void **state)
{
	struct ends ends = make_ends("AES-256-GCM", true, (struct key_usage){},
				     (struct key_usage){ 100, 0 });

	(void)state;
	for (int i = 0; i < 100; i++) {
		assert_int_equal(ends.server->tx->epoch, 1);
		assert_int_equal(open_copy(ends.server, ping(ends.client)), 0);
	}
	assert_int_equal(open_copy(ends.client, ping(ends.server)), 0);
	assert_int_equal(ends.client->tx->epoch, 2);
	free_ends(ends);
}

static void late_epochs_wear_the_key_and_never_wrap(void **state)
{
	struct ends ends = gcm_ends(true, 64);
	struct data_key *key = ends.client;

	(void)state;
	key->tx_chain.epoch = UINT16_MAX;
	ping_in_epoch(key, UINT16_MAX);
	assert_true(key->worn);
	key->tx->used.packets = EPOCH_MAX_ID - 1;
	assert_hex(ping(key).bytes + 4, 8, "ffff ffffffffffff");
	assert_null(data_key_spend(key, 16));
	free_ends(ends);
}

static void classic_key_wears_and_then_stops(void **state)
{
	struct ends ends = gcm_ends(false, 0);
	struct sealed record;

	(void)state;
	ends.client->tx->used.packets = 0xdffffff0;
	assert_int_equal(open_copy(ends.server, ping(ends.client)), 0);
	assert_false(ends.client->worn || ends.server->worn);

	ends.client->tx->used.packets = UINT32_MAX - 1;
	record = ping(ends.client);
	assert_int_equal(open_copy(ends.server, record), 0);
	assert_true(ends.client->worn && ends.server->worn);
	assert_int_equal(record_seal(ends.client, &plain, record_ping, 16, record.bytes),
			 OVPN_DROP_TX_KEY_EXHAUSTED);

	/* AES-GCM may protect 2^36 - 1 blocks, a tag being one. */
	ends.server->tx->used.blocks = (1ULL << 36) - 3;
	assert_null(data_key_spend(ends.server, 17));
	assert_non_null(data_key_spend(ends.server, 16));
	free_ends(ends);
}

static void forgeries_wear_a_key_and_then_stop_it(void **state)
{
	struct ends ends = gcm_ends(false, 0);
	struct sealed genuine = ping(ends.client), forged = genuine;

	(void)state;
	forged.bytes[forged.len - 1] ^= 1;
	ends.server->rx[0]->failures = (1ULL << 35) - 1;
	assert_int_equal(open_copy(ends.server, forged), OVPN_DROP_RX_AUTH_FAILED);
	assert_true(ends.server->worn);
	ends.server->rx[0]->failures = 1ULL << 36;
	assert_int_equal(open_copy(ends.server, forged), OVPN_DROP_RX_AUTH_FAILED);
	assert_int_equal(open_copy(ends.server, genuine), OVPN_DROP_RX_NO_KEY);
	free_ends(ends);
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
		cmocka_unit_test(receiver_follows_epochs_within_reach),
		cmocka_unit_test(worn_receive_epoch_prompts_the_peer),
		cmocka_unit_test(late_epochs_wear_the_key_and_never_wrap),
		cmocka_unit_test(classic_key_wears_and_then_stops),
		cmocka_unit_test(forgeries_wear_a_key_and_then_stop_it),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
