// SPDX-License-Identifier: MIT
/* The tun data plane's legacy formats, with the inputs that a real peer does not send. */
#include <lz4.h>
#include <lzo/lzo1x.h>

#include "common/macros.h"
#include "dataplane/tun/decompress.h"
#include "dataplane/tun/fragment.h"
#include "proto_fixtures.h"

static struct data_key *cbc_key(bool server)
{
	struct proto_data_key material = {
		.cipher = proto_cipher_find("AES-256-CBC"),
		.digest = proto_digest_nid("SHA256"),
	};
	uint8_t block[PROTO_KEY_BLOCK_LEN];

	for (size_t i = 0; i < sizeof(block); i++)
		block[i] = i;
	key_block_split(block, server, &material);
	return data_key_new(&material, (struct key_usage){});
}

static void cbc_authenticates_before_it_decrypts(void **state __always_unused)
{
	struct data_key *client = cbc_key(false), *server = cbc_key(true);
	const struct record_format format = { .peer_id = 5 };
	size_t len = record_len(client, &format, sizeof(record_ping));
	uint8_t genuine[128], record[128];
	struct plaintext text;

	assert_int_equal(len, 4 + 32 + 16 + 32);
	assert_int_equal(record_encrypt(client, &format, record_ping, 16, genuine), 0);
	for (size_t at = 4; at < len; at++) {
		memcpy(record, genuine, len);
		record[at] ^= 1;
		assert_int_equal(record_decrypt(server, record, len, &text),
				 OVPN_DROP_RX_AUTH_FAILED);
		record[at] ^= 1;
		assert_memory_equal(record, genuine, len);
		assert_int_not_equal(record_decrypt(server, record, at, &text), 0);
	}
	assert_int_equal(record_decrypt(client, record, len, &text), OVPN_DROP_RX_AUTH_FAILED);

	assert_int_equal(record_decrypt(server, record, len, &text), 0);
	assert_hex(text.data, text.len, "2a187bf3641eb4cb07ed2d0a981fc748");
	memcpy(record, genuine, len);
	assert_int_equal(record_decrypt(server, record, len, &text), OVPN_DROP_RX_REPLAY);

	assert_int_equal(record_encrypt(client, &format, record_ping, 16, record), 0);
	assert_memory_not_equal(record + 4 + 32, genuine + 4 + 32, CBC_BLOCK_LEN);
	data_key_free(client);
	data_key_free(server);
}

static void cbc_room_is_the_inverse_of_the_length(void **state __always_unused)
{
	const struct record_format format = { .data_v1 = true };
	struct data_key *key = cbc_key(false);

	assert_int_equal(record_room(key, &format, 40), 0);
	for (size_t len = 65; len < 200; len++) {
		assert_true(record_len(key, &format, record_room(key, &format, len)) <= len);
		assert_true(record_len(key, &format, record_room(key, &format, len) + 1) > len);
	}
	data_key_free(key);
}

static void decompression_stops_at_its_limit(void **state __always_unused)
{
	static uint8_t zeroes[2049], packed[2200], out[2049], work[LZO1X_1_MEM_COMPRESS];

	for (int algorithm = COMPRESSION_LZO; algorithm <= COMPRESSION_LZ4; algorithm++) {
		struct plaintext text = { packed, .algorithm = algorithm };
		lzo_uint len = sizeof(packed);

		if (algorithm == COMPRESSION_LZO)
			lzo1x_1_compress(zeroes, sizeof(zeroes), packed, &len, work);
		else
			len = LZ4_compress_default((char *)zeroes, (char *)packed, 2049, len);
		text.len = len;
		assert_false(decompress(&text, out, 2048));
		assert_true(decompress(&text, out, 2049));
		assert_int_equal(text.len, 2049);
	}
}

static void reassembly_takes_only_what_fits_together(void **state __always_unused)
{
	enum { PENDING = REASSEMBLY_PENDING, MALFORMED = REASSEMBLY_MALFORMED };
	static const struct {
		const char *hex;
		unsigned int now_ms;
		int result;
		const char *packet;
	} steps[] = {
		{ "00000000 aa", 0, REASSEMBLY_WHOLE, "aa" },
		/* Two packets, interleaved, and one of them backwards */
		{ "00008406 cc", 0, PENDING, NULL },
		{ "00000009 11111111", 0, PENDING, NULL },
		{ "00000005 bbbbbbbb", 0, REASSEMBLY_COMPLETE, "bbbbbbbb cc" },
		{ "0000840a 22", 0, REASSEMBLY_COMPLETE, "11111111 22" },
		/* The first half is too old, has another size, or was evicted. */
		{ "00000005 bbbbbbbb", 0, PENDING, NULL },
		{ "00008406 cc", REASSEMBLY_TIMEOUT_MS, PENDING, NULL },
		{ "0000000d bbbbbbbb", 0, PENDING, NULL },
		{ "0001040e cc", 0, PENDING, NULL },
		{ "00000011 bbbbbbbb", 0, PENDING, NULL },
		{ "00000051 bbbbbbbb", 0, PENDING, NULL },
		{ "00008412 cc", 0, PENDING, NULL },
		/* A gap */
		{ "00000015 bbbbbbbb", 0, PENDING, NULL },
		{ "00008816 cc", 0, PENDING, NULL },
		/* Past the limit of 16 bytes */
		{ "00009006 cc", 0, MALFORMED, NULL },
		{ "1fff8406 cc", 0, MALFORMED, NULL },
		{ "00008406 cccccccccc", 0, MALFORMED, NULL },
		{ "00000005 bbbbbb", 0, MALFORMED, NULL },
		{ "00000005", 0, MALFORMED, NULL },
		{ "00000003 aa", 0, MALFORMED, NULL },
		{ "000000", 0, MALFORMED, NULL },
	};
	struct reassembler reassembler = { .max_len = 16 };

	for (size_t i = 0; i < COUNT_OF(steps); i++) {
		uint8_t bytes[16];
		struct plaintext text = { .data = bytes };

		text.len = from_hex(bytes, sizeof(bytes), steps[i].hex);
		assert_int_equal(reassembler_add(&reassembler, &text, steps[i].now_ms),
				 steps[i].result);
		if (steps[i].packet)
			assert_hex(text.data, text.len, steps[i].packet);
	}
	reassembler_free(&reassembler);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(cbc_authenticates_before_it_decrypts),
		cmocka_unit_test(cbc_room_is_the_inverse_of_the_length),
		cmocka_unit_test(decompression_stops_at_its_limit),
		cmocka_unit_test(reassembly_takes_only_what_fits_together),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
