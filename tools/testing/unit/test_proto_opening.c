// SPDX-License-Identifier: MIT
/* How sessions open: tls-crypt-v2, point-to-point, the cipher, a bad network. */
#include <openssl/evp.h>
#include <openssl/ssl.h>
#include <stdlib.h>

#include "common/genkey.h"
#include "proto/cipher_preference.h"
#include "proto/session_private.h"
#include "proto_rig.h"

#define DAY 86400

static char server_key[PROTO_KEY_TEXT_SIZE], client_key[PROTO_KEY_TEXT_SIZE];

static void use_v2(struct rig *rig, const char *metadata, time_t made)
{
	struct errmsg cause;

	assert_int_equal(proto_genkey_v2_server(server_key, &cause), 0);
	if (proto_genkey_v2_client(client_key, server_key, metadata, made, &cause))
		fail_msg("%s", cause.text);
	rig->v2_server_key = server_key;
	rig->v2_client_key = client_key;
}

static void assert_rejected(struct rig *rig, const char *why)
{
	rig_run(rig, 5 * SECOND);
	assert_contains(rig->server.last_drop.text, why);
	assert_int_equal(rig->server.sent, 0);
}

static void largest_metadata_arrives_before_tls_starts(void **state)
{
	uint8_t data[PROTO_MAX_METADATA + 1], base64[1024];
	struct rig *rig = *state;
	struct errmsg cause;

	for (size_t i = 0; i < sizeof(data); i++)
		data[i] = i;
	EVP_EncodeBlock(base64, data, PROTO_MAX_METADATA);
	use_v2(rig, (char *)base64, 0);
	for (int tcp = 0; tcp <= 1; tcp++) {
		rig->server.config.tcp = tcp;
		rig_start(rig);
		rig->server.defers[RIG_METADATA] = true;
		rig_run(rig, 5 * SECOND);
		assert_true(SSL_in_before(rig->server.session->key_state->ssl));
		assert_int_equal(rig->server.metadata.type, PROTO_METADATA_USER);
		assert_int_equal(rig->server.metadata.len, PROTO_MAX_METADATA);
		assert_memory_equal(rig->server.metadata.data, data, PROTO_MAX_METADATA);

		proto_session_proceed(rig->server.session, rig->now);
		rig_run(rig, SECOND);
		rig_assert_up(rig);
		assert_int_equal(rig->server.asked[RIG_METADATA], 1);
	}

	EVP_EncodeBlock(base64, data, sizeof(data));
	assert_int_equal(proto_genkey_v2_client(client_key, server_key, (char *)base64,
						0, &cause), -1);
	assert_contains(cause.text, "at most 733 bytes");
}

static void only_an_old_client_gets_state_at_its_reset(void **state)
{
	struct rig *rig = *state;

	use_v2(rig, NULL, RIG_WALL_CLOCK);
	for (int i = 0; i < 4; i++) {
		bool old = i & 1;

		rig->force_cookie = i & 2;
		rig_start(rig);
		if (old)
			rig->client.session->tls_wrap.initial.last_sent.counter = 0;
		if (old && rig->force_cookie) {
			assert_rejected(rig, "force-cookie");
			continue;
		}
		rig_run(rig, 15);
		assert_int_equal(rig->server.sent, 1);
		assert_int_equal(!!rig->server.session, old);
		rig_run(rig, SECOND);
		rig_assert_up(rig);
	}
}

static void client_needs_a_key_that_the_server_takes(void **state)
{
	struct rig *rig = *state;
	struct errmsg cause;

	for (int tcp = 0; tcp <= 1; tcp++) {
		rig->server.config.tcp = tcp;
		rig->wrap_mode = PROTO_WRAP_NONE;
		use_v2(rig, NULL, 0);
		proto_genkey_v2_server(server_key, &cause);
		rig_start(rig);
		assert_rejected(rig, "not made with our server key");

		rig->v2_server_key = NULL;
		rig_start(rig);
		assert_rejected(rig, "the peer uses tls-crypt-v2, and we do not");

		rig->v2_server_key = server_key;
		rig->v2_client_key = NULL;
		rig_start(rig);
		assert_rejected(rig, "the client has no such key");

		rig->wrap_mode = PROTO_WRAP_TLS_AUTH;
		rig_connect(rig);
	}
}

static void old_and_undated_keys_can_be_refused(void **state)
{
	struct rig *rig = *state;

	rig->max_age_days = 30;
	use_v2(rig, NULL, RIG_WALL_CLOCK - 30 * DAY);
	rig_connect(rig);
	use_v2(rig, NULL, RIG_WALL_CLOCK - 30 * DAY - 1);
	rig_start(rig);
	assert_rejected(rig, "more than 30 days old");
	use_v2(rig, "f/////////8=", 0);
	rig_start(rig);
	assert_rejected(rig, "has no date");
}

static void late_wrapped_key_changes_nothing(void **state)
{
	struct rig *rig = *state;
	struct rig_packet packet;
	struct errmsg cause;

	use_v2(rig, NULL, 0);
	rig_start(rig);
	rig_run(rig, 25);
	/* Not the last that was sent: a post-quantum ClientHello takes two packets. */
	packet = rig->in_flight[0];
	assert_int_equal(packet.data[0] >> OPCODE_SHIFT, OPCODE_CONTROL_WITH_KEY);
	rig_run(rig, SECOND);
	for (size_t len = 0; len <= packet.len; len++)
		assert_int_equal(proto_session_receive(rig->server.session, packet.data,
						       len, rig->now, &cause), -1);
	assert_contains(cause.text, "replayed");
	proto_session_rekey(rig->client.session, 0, rig->now);
	rig_run(rig, SECOND);
	assert_int_equal(rig->server.swaps, 1);
	assert_int_equal(rig->server.asked[RIG_METADATA], 1);
}

static void key_files_are_read_as_saved_and_damage_is_named(void **state)
{
	struct proto_wrap_config config = { .v2_key = server_key };
	char saved[2 * PROTO_KEY_TEXT_SIZE] = "\xef\xbb\xbf", *at = saved + 3;
	struct rig *rig = *state;
	struct errmsg cause;

	use_v2(rig, NULL, 0);
	for (const char *c = client_key; c[1]; c++)
		at = *c == '\n' ? stpcpy(at, " \r\n\t") : mempcpy(at, c, 1);
	rig->v2_client_key = saved;
	rig_connect(rig);

	assert_null(proto_wrap_new(&config, &cause));
	assert_contains(cause.text, "no line -----BEGIN OpenVPN tls-crypt-v2 client key");
	config.v2_key = client_key;
	memset(client_key + 200, ' ', 4);
	assert_null(proto_wrap_new(&config, &cause));
	assert_contains(cause.text, "tls-crypt-v2: the key is damaged");
	client_key[200] = '\0';
	assert_null(proto_wrap_new(&config, &cause));
	assert_contains(cause.text, "cut short");
}

static void set_ciphers(struct rig_end *end, const char *first, const char *second)
{
	end->config.offer.ciphers[0] = proto_cipher_find(first);
	end->config.offer.ciphers[1] = proto_cipher_find(second);
}

static void point_to_point_ends_agree_without_a_push(void **state)
{
	struct rig *rig = *state;

	set_ciphers(&rig->client, "CHACHA20-POLY1305", "AES-128-GCM");
	set_ciphers(&rig->server, "AES-128-GCM", "CHACHA20-POLY1305");
	rig->client.config.offer.p2p = true;
	rig->server.config.offer.p2p = true;
	rig->client.config.offer.epoch = true;
	rig->client.config.reneg_sec = 10;
	for (int i = 0; i < 4; i++) {
		rig->server.config.offer.epoch = i & 1;
		rig->server.config.tcp = i & 2;
		rig->server.config.sends_first_reset = i & 2;
		rig_connect(rig);
		rig_run(rig, 15 * SECOND);
		assert_int_equal(rig->server.swaps, 1);
		assert_int_equal(rig->server.messages, 0);
		assert_string_equal(rig->client.ncp.cipher->name, "AES-128-GCM");
		assert_int_equal(rig->client.ncp.epoch, i & 1);
		assert_int_equal(rig->client.ncp.peer_id, rig->server.ncp.peer_id);
		assert_int_not_equal(rig->client.ncp.peer_id, OVPN_PEER_ID_NONE);
	}
}

static void client_order_counts_only_if_it_lacks_aes(void **state)
{
	static const struct {
		const char *offered;
		bool prefer_chacha;
		const char *chosen;
	} cases[] = {
		{ "CHACHA20-POLY1305", true, "CHACHA20-POLY1305" },
		{ "CHACHA20-POLY1305", false, "AES-256-GCM" },
		{ "AES-128-GCM", true, "AES-256-GCM" },
	};
	struct rig *rig = *state;

	set_ciphers(&rig->server, "AES-256-GCM", "AES-128-GCM");
	rig->server.config.offer.ciphers[2] = proto_cipher_find("CHACHA20-POLY1305");
	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		set_ciphers(&rig->client, cases[i].offered, "AES-256-GCM");
		rig->server.config.offer.prefer_client_chacha = cases[i].prefer_chacha;
		rig_connect(rig);
		assert_string_equal(rig->client.ncp.cipher->name, cases[i].chosen);
	}

	assert_true(proto_cpu_has_aes("OPENSSL_ia32cap=0xfffa3203078bfffd:0x4006"));
	assert_false(proto_cpu_has_aes("OPENSSL_ia32cap=0xfdfa3203078bfffd:0x4006"));
	assert_true(proto_cpu_has_aes("OPENSSL_armcap=0xbd"));
	assert_false(proto_cpu_has_aes("OPENSSL_armcap=0x81"));
	assert_true(proto_cpu_has_aes(NULL));
}

static void fallback_is_only_for_a_peer_that_cannot_negotiate(void **state)
{
	static const struct {
		struct key_method_msg key_msg;
		int result;
	} cases[] = {
		{ { "V4", "", "", "" }, 0 },
		{ { "V4,cipher AES-192-GCM", "", "", "" }, 0 },
		{ { "V4,cipher BF-CBC", "", "", "" }, -1 },
		{ { "V4", "IV_CIPHERS=AES-192-GCM\n", "", "" }, -1 },
	};
	struct ncp_offer offer = ((struct rig *)*state)->server.config.offer;
	struct ncp_push push;
	struct ncp_result ncp;
	struct errmsg cause;

	offer.fallback = proto_cipher_find("AES-192-GCM");
	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		assert_int_equal(ncp_choose(&ncp, &push, &offer, &cases[i].key_msg,
					    0, &cause), cases[i].result);
		assert_ptr_equal(ncp.cipher, cases[i].result ? NULL : offer.fallback);
	}
}

static void reset_that_was_lost_answers_the_peers(void **state)
{
	struct rig *rig = *state;

	rig_connect(rig);
	rig->server.mute = true;
	proto_session_rekey(rig->server.session, 0, rig->now);
	rig_run(rig, 16 * SECOND);
	rig->server.mute = false;
	proto_session_rekey(rig->client.session, 0, rig->now);
	rig_run(rig, SECOND);
	assert_int_equal(rig->client.swaps, 1);
}

/* With the default hand-window. OVPN_SEEDS asks for more than a short run has. */
static void handshakes_and_rekeys_finish_at_20_percent_loss(void **state)
{
	unsigned long seeds = strtoul(getenv("OVPN_SEEDS") ?: "24", NULL, 10);
	struct rig *rig = *state;

	credential_make(&rig->server_credential, (struct credential_spec){
		"server", &rig->ca, "serverAuth", .padding = 2000 });
	rig->loss_percent = 20;
	rig->duplicate_percent = 20;
	rig->jitter_ms = 300;
	rig->routes = 60;
	use_v2(rig, NULL, 0);

	for (unsigned int seed = 0; seed < seeds; seed++) {
		rig->seed = seed;
		rig->wrap_mode = seed % 4 % 3;
		rig->v2_server_key = seed % 4 == 3 ? server_key : NULL;
		rig->v2_client_key = seed % 4 == 3 ? client_key : NULL;
		rig->client.tls.max_version = seed & 4 ? TLS1_2_VERSION : 0;
		rig->client.config.reneg_sec = seed % 3 != 0;
		rig->server.config.reneg_sec = seed % 3 != 1;
		rig_start(rig);
		for (int i = 0; i < 600 && rig->server.swaps < 3; i++)
			rig_run(rig, SECOND);
		rig_assert_up(rig);
		assert_true(rig->server.swaps >= 3);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		rig_test(largest_metadata_arrives_before_tls_starts),
		rig_test(only_an_old_client_gets_state_at_its_reset),
		rig_test(client_needs_a_key_that_the_server_takes),
		rig_test(old_and_undated_keys_can_be_refused),
		rig_test(late_wrapped_key_changes_nothing),
		rig_test(key_files_are_read_as_saved_and_damage_is_named),
		rig_test(point_to_point_ends_agree_without_a_push),
		rig_test(client_order_counts_only_if_it_lacks_aes),
		rig_test(fallback_is_only_for_a_peer_that_cannot_negotiate),
		rig_test(reset_that_was_lost_answers_the_peers),
		rig_test(handshakes_and_rekeys_finish_at_20_percent_loss),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
