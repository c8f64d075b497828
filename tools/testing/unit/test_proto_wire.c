// SPDX-License-Identifier: MIT
/* The parts below the session, against fixed vectors and bad input. */
#include <netinet/in.h>
#include <stdlib.h>

#include "proto/key_method.h"
#include "proto/reliable.h"
#include "proto_fixtures.h"

#define CLIENT_ID	0x5555555555555555
#define WALL_CLOCK	0x65000000

static const struct control_packet client_reset = {
	.opcode = OPCODE_CLIENT_RESET,
	.sender = CLIENT_ID,
};

static const struct replay_id first_id = { 1, WALL_CLOCK };

static void wrapping_matches_the_vectors(void **state)
{
	static const char *const vectors[] = {
		[PROTO_WRAP_NONE] = "38 5555555555555555 0000000000",
		[PROTO_WRAP_TLS_AUTH] =
			"38 5555555555555555 93d1c7f23801834dc32a7de699b971395dd79814 0000000165000000 0000000000",
		[PROTO_WRAP_TLS_CRYPT] =
			"38 5555555555555555 0000000165000000 e3b127664e53a69b42bb4f70345ca7fa71b68d307bc560502de4bc5b3fe36127 574ec1058c",
	};

	(void)state;
	for (size_t mode = 0; mode < COUNT_OF(vectors); mode++) {
		struct proto_wrap *client = wrap_make(mode, false, 0);
		struct proto_wrap *server = wrap_make(mode, true, 0);
		uint8_t wire[PROTO_MAX_SENT_PACKET];
		size_t len = wrap_packet(client, &client_reset, first_id, wire);
		struct unwrapped_packet unwrapped;
		struct errmsg cause;

		assert_hex(wire, len, vectors[mode]);
		assert_int_equal(unwrap_packet(server, wire, len, &unwrapped, &cause), 0);
		assert_true(unwrapped.packet.sender == CLIENT_ID);
		/* A packet that is reflected to its sender is not authentic. */
		assert_int_equal(unwrap_packet(client, wire, len, &unwrapped, &cause),
				 mode == PROTO_WRAP_NONE ? 0 : -1);
		proto_wrap_put(server);
		proto_wrap_put(client);
	}
}

static void largest_packet_fits_with_the_largest_digest(void **state)
{
	static const uint8_t payload[CONTROL_MAX_PAYLOAD];
	const struct proto_wrap_config config = {
		.mode = PROTO_WRAP_TLS_AUTH,
		.key = static_key_text(0),
		.digest = "sha512",
	};
	const struct control_packet packet = {
		.opcode = OPCODE_CONTROL,
		.ack_count = CONTROL_MESSAGE_ACKS,
		.message_id = 1,
		.payload = payload,
		.payload_len = sizeof(payload),
	};
	uint8_t wire[PROTO_MAX_SENT_PACKET];
	struct unwrapped_packet unwrapped;
	struct errmsg cause;
	struct proto_wrap *wrap = proto_wrap_new(&config, &cause);

	(void)state;
	assert_int_equal(wrap_packet(wrap, &packet, first_id, wire), sizeof(wire));
	/* With no key-direction, both directions have the same key. */
	assert_int_equal(unwrap_packet(wrap, wire, sizeof(wire), &unwrapped, &cause), 0);
	assert_false(proto_digest_exists("none"));
	proto_wrap_put(wrap);
}

static void prf_matches_the_vector(void **state)
{
	uint8_t block[PROTO_KEY_BLOCK_LEN];
	struct proto_data_key key;
	struct key_source source;

	(void)state;
	for (size_t i = 0; i < sizeof(source.pre_master); i++)
		source.pre_master[i] = i;
	memset(source.client.for_master, 0x11, 32);
	memset(source.server.for_master, 0x22, 32);
	memset(source.client.for_block, 0x33, 32);
	memset(source.server.for_block, 0x44, 32);
	assert_true(key_block_from_prf(block, &source, CLIENT_ID,
				       0x6666666666666666));

	key_block_split(block, false, &key);
	assert_hex(key.encrypt.key, 32,
		   "92986b9bd8dbaadef1d05b5863a6d1d2ac4e1db07bfbb6740858503f00760692");
	assert_hex(key.encrypt.nonce_tail, 8, "7bc6909eb6612348");
	assert_hex(key.decrypt.key, 32,
		   "b09bb3be18dc9e2c25c37e621b3e70ec0789b6c7e3b4b0a7d57ecd8e5f37fb78");
	assert_hex(key.decrypt.nonce_tail, 8, "84254b021228f0cb");
}

static void static_key_is_read_or_explained(void **state)
{
	static const struct {
		const char *from, *to, *why;
	} edits[] = {
		{ "0e0f\n", "0E0F \r\n\t# note\r\n", NULL },
		{ "#\n", "\xef\xbb\xbf", NULL },
		{ "BEGIN", "BEGUN", "not a static key" },
		{ "END", "", "cut short" },
		{ "0e0f\n", "0e\n", "510 hexadecimal digits and needs 512" },
		{ "0e0f\n", "0e0f00\n", "514 hexadecimal digits" },
		{ "0e0f\n", "0e0g\n", "not hexadecimal after 31 digits" },
	};
	const char *clean = static_key_text(0);

	(void)state;
	for (size_t i = 0; i < COUNT_OF(edits); i++) {
		const char *at = strstr(clean, edits[i].from);
		uint8_t key[PROTO_KEY_BLOCK_LEN];
		struct errmsg cause;
		char text[1024];

		snprintf(text, sizeof(text), "%.*s%s%s", (int)(at - clean), clean,
			 edits[i].to, at + strlen(edits[i].from));
		assert_int_equal(proto_static_key_parse(text, key, &cause),
				 edits[i].why ? -1 : 0);
		if (edits[i].why)
			assert_contains(cause.text, edits[i].why);
		for (size_t k = 0; !edits[i].why && k < sizeof(key); k++)
			assert_int_equal(key[k], k);
	}
}

static void malformed_packets_are_not_decoded(void **state)
{
	static const char *const packets[] = {
		"20 5555555555555555",
		"20 5555555555555555 00 000000",
		"28 5555555555555555 01 00000000 66666666666666",
		"20 5555555555555555 00 00000000",	/* message 0 is a reset */
		"38 5555555555555555 00 00000001",
		"39 5555555555555555 00 00000000",	/* hard reset of key 1 */
		"18 5555555555555555 00 00000000",	/* soft reset of key 0 */
		"08 5555555555555555 00 00000000",	/* key method 1 */
	};
	uint8_t plain[64] = { OPCODE_ACK << 3, [9] = CONTROL_MAX_ACKS };
	struct control_packet packet;

	(void)state;
	assert_true(control_decode(&packet, plain, sizeof(plain)));
	plain[9]++;
	assert_false(control_decode(&packet, plain, sizeof(plain)));
	for (size_t i = 0; i < COUNT_OF(packets); i++)
		assert_false(control_decode(&packet, plain,
					    from_hex(plain, sizeof(plain),
						     packets[i])));
}

static void replay_window_takes_each_id_once(void **state)
{
	static const struct {
		struct replay_id id;
		bool fresh;
	} steps[] = {
		{ { 0, 5 }, false }, { { 2, 5 }, true }, { { 2, 5 }, false },
		{ { 1, 5 }, true }, { { 66, 5 }, true }, { { 2, 5 }, false },
		{ { 3, 5 }, true }, { { 67, 4 }, false }, { { 1, 6 }, true },
		{ { 67, 5 }, false },
	};
	struct replay_window window = {};

	(void)state;
	for (size_t i = 0; i < COUNT_OF(steps); i++)
		assert_int_equal(replay_window_accept(&window, steps[i].id),
				 steps[i].fresh);
}

static void receive_ack(struct reliable *rel, uint32_t id)
{
	reliable_receive(rel, &(struct control_packet){
		.opcode = OPCODE_ACK, .ack_count = 1, .acks = { id } });
}

static void send_window_spans_from_the_oldest_unacked(void **state)
{
	struct reliable rel = {};

	(void)state;
	while (reliable_has_room(&rel)) {
		assert_true(reliable_queue(&rel, NULL, 0));
		assert_non_null(reliable_next_due(&rel, 0));
	}
	assert_int_equal(rel.next_send_id, 6);

	/* Acks are selective, and a repeated one says nothing new. */
	receive_ack(&rel, 1);
	receive_ack(&rel, 2);
	receive_ack(&rel, 2);
	receive_ack(&rel, 6);
	assert_null(reliable_next_due(&rel, 1));
	receive_ack(&rel, 3);
	assert_int_equal(reliable_next_due(&rel, 1)->id, 0);
	assert_false(reliable_has_room(&rel));
	receive_ack(&rel, 0);
	assert_true(reliable_has_room(&rel));
	reliable_destroy(&rel);
}

static void retransmission_backs_off(void **state)
{
	static const uint64_t times[] = { 0, 1000, 3000, 7000, 15000, 23000 };
	struct reliable rel = {};

	(void)state;
	assert_true(reliable_queue(&rel, NULL, 0));
	for (size_t i = 0; i < COUNT_OF(times); i++) {
		assert_int_equal(reliable_deadline(&rel), times[i]);
		assert_non_null(reliable_next_due(&rel, times[i]));
	}
	reliable_destroy(&rel);
}

static bool is_acked(struct reliable *rel, uint32_t id)
{
	struct control_packet packet = { .opcode = OPCODE_CONTROL, .message_id = id };
	bool pending;

	reliable_receive(rel, &packet);
	pending = rel->ack_pending;
	reliable_add_acks(rel, &packet, CONTROL_MAX_ACKS);
	return pending && packet.acks[0] == id;
}

static void receive_window_orders_and_acks_duplicates(void **state)
{
	struct reliable rel = {};

	(void)state;
	assert_false(is_acked(&rel, RELIABLE_RECEIVE_WINDOW));
	for (uint32_t id = RELIABLE_RECEIVE_WINDOW; id--;) {
		assert_null(reliable_take(&rel));
		assert_true(is_acked(&rel, id));
	}
	for (uint32_t id = 0; id < RELIABLE_RECEIVE_WINDOW; id++) {
		struct reliable_message *message = reliable_take(&rel);

		assert_int_equal(message->id, id);
		free(message);
		assert_true(is_acked(&rel, id));
	}
	assert_null(reliable_take(&rel));
}

static void key_method_is_read_as_openvpn_reads_it(void **state)
{
	uint8_t message[256] = { [4] = 2 };
	size_t fixed = 5 + 48 + 64;
	size_t len = fixed + from_hex(message + fixed, 64,
				      "0003 563400 0000 0000 0004 413d3100");
	struct errmsg cause;
	struct key_source source;
	struct key_method_msg key_msg;

	(void)state;
	for (size_t part = 0; part <= len + 1; part++) {
		/* It may end after the options, the user name or the password. */
		bool whole = part >= len || part == fixed + 5 || part == fixed + 7 ||
			     part == fixed + 9;

		assert_int_equal(key_method_read(message, part, true, &source, &key_msg, &cause),
				 whole);
		if (whole)
			assert_string_equal(key_msg.peer_info, part < len ? "" : "A=1");
	}
	assert_string_equal(key_msg.options, "V4");

	/* OpenVPN looks neither at the first four bytes nor at a string's last. */
	message[0] = 1;
	message[len - 1] = 'x';
	assert_int_equal(key_method_read(message, len, true, &source, &key_msg, &cause), 1);
	assert_string_equal(key_msg.peer_info, "A=1");
	message[4] = 1;
	assert_int_equal(key_method_read(message, 5, true, &source, &key_msg,
					 &cause), -1);
	assert_contains(cause.text, "key method 2");
}

static void peer_info_is_bounded(void **state)
{
	static uint8_t message[4096] = { [4] = 2 };
	/* The header, a client's secrets and three empty strings. */
	uint8_t *info = message + 5 + 48 + 64 + 3 * 2;
	struct key_method_msg key_msg;
	struct errmsg cause;
	struct key_source source;

	(void)state;
	for (size_t len = 2048; len <= 2049; len++) {
		info[0] = (len + 1) >> 8;
		info[1] = len + 1;
		memset(info + 2, 'x', len);
		assert_int_equal(key_method_read(message, sizeof(message), true, &source,
						 &key_msg, &cause) > 0, len == 2048);
	}
	assert_contains(cause.text, "peer-info is longer than 2048 bytes");
}

struct cookie_fixture {
	struct proto_wrap *client, *server;
	struct proto_cookie_ctx *cookie_ctx;
	struct proto_cookie_result result;
	struct sockaddr_in6 from;
};

static int cookie_setup(void **state)
{
	static struct cookie_fixture fix;

	fix = (struct cookie_fixture){
		.client = wrap_make(PROTO_WRAP_TLS_CRYPT, false, 0),
		.server = wrap_make(PROTO_WRAP_TLS_CRYPT, true, 0),
		.from.sin6_family = AF_INET6,
	};
	fix.cookie_ctx = proto_cookie_new(fix.server, 60);
	*state = &fix;
	return 0;
}

static int cookie_teardown(void **state)
{
	struct cookie_fixture *fix = *state;

	proto_cookie_free(fix->cookie_ctx);
	proto_wrap_put(fix->server);
	proto_wrap_put(fix->client);
	return 0;
}

static enum proto_cookie_verdict receive(struct cookie_fixture *fix,
					 const struct control_packet *packet,
					 uint64_t now)
{
	uint8_t wire[PROTO_MAX_SENT_PACKET];
	size_t len = wrap_packet(fix->client, packet, first_id, wire);

	return proto_cookie_receive(fix->cookie_ctx, wire, len,
				    (struct sockaddr *)&fix->from, now, WALL_CLOCK,
				    &fix->result);
}

/* Returns the ack with which a client would go on. */
static struct control_packet fetch_cookie(struct cookie_fixture *fix)
{
	struct control_packet ack = {
		.opcode = OPCODE_ACK, .sender = CLIENT_ID, .ack_count = 1,
	};

	assert_int_equal(receive(fix, &client_reset, 0), PROTO_COOKIE_REPLY);
	assert_int_equal(proto_packet_peek(fix->result.reply,
					   fix->result.reply_len, &ack.receiver),
			 PROTO_PACKET_CONTROL);
	return ack;
}

static void cookie_is_good_for_one_client_and_a_while(void **state)
{
	struct cookie_fixture *fix = *state;
	struct control_packet good = fetch_cookie(fix);
	struct control_packet bad[] = { good, good, good, good, good };

	bad[0].receiver++;
	bad[1].sender++;
	bad[2].ack_count = 0;
	bad[3].acks[0] = 2;
	bad[4].key_id = 1;
	for (size_t i = 0; i < COUNT_OF(bad); i++)
		assert_int_equal(receive(fix, &bad[i], 0), PROTO_COOKIE_IGNORE);

	assert_int_equal(receive(fix, &good, 89999), PROTO_COOKIE_ACCEPT);
	assert_true(fix->result.session_ids.server_session_id == good.receiver);
	assert_int_equal(receive(fix, &good, 90000), PROTO_COOKIE_IGNORE);

	fix->from.sin6_port = 1;
	assert_int_equal(receive(fix, &good, 0), PROTO_COOKIE_IGNORE);
	fix->from.sin6_port = 0;
	fix->from.sin6_addr.s6_addr[15] = 1;
	assert_int_equal(receive(fix, &good, 0), PROTO_COOKIE_IGNORE);
}

static void only_unanswered_replies_are_limited(void **state)
{
	struct cookie_fixture *fix = *state;

	for (int i = 0; i < 200; i++) {
		struct control_packet ack = fetch_cookie(fix);

		assert_int_equal(receive(fix, &ack, 0), PROTO_COOKIE_ACCEPT);
	}
	for (int i = 0; i < 100; i++)
		fetch_cookie(fix);
	assert_int_equal(receive(fix, &client_reset, 9999), PROTO_COOKIE_IGNORE);
	assert_int_equal(receive(fix, &client_reset, 10000), PROTO_COOKIE_REPLY);
}

static void wrapping_on_one_side_only_is_explained(void **state)
{
	struct cookie_fixture *fix = *state;

	fix->server->mode = PROTO_WRAP_NONE;
	assert_int_equal(receive(fix, &client_reset, 0), PROTO_COOKIE_REFUSE);
	assert_contains(fix->result.cause.text, "may use tls-auth or tls-crypt");

	fix->server->mode = PROTO_WRAP_TLS_CRYPT;
	fix->client->mode = PROTO_WRAP_NONE;
	assert_int_equal(receive(fix, &client_reset, 0), PROTO_COOKIE_REFUSE);
	assert_contains(fix->result.cause.text, "another key, or none");
}

#define cookie_test(name) \
	cmocka_unit_test_setup_teardown(name, cookie_setup, cookie_teardown)

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(wrapping_matches_the_vectors),
		cmocka_unit_test(largest_packet_fits_with_the_largest_digest),
		cmocka_unit_test(prf_matches_the_vector),
		cmocka_unit_test(static_key_is_read_or_explained),
		cmocka_unit_test(malformed_packets_are_not_decoded),
		cmocka_unit_test(replay_window_takes_each_id_once),
		cmocka_unit_test(send_window_spans_from_the_oldest_unacked),
		cmocka_unit_test(retransmission_backs_off),
		cmocka_unit_test(receive_window_orders_and_acks_duplicates),
		cmocka_unit_test(key_method_is_read_as_openvpn_reads_it),
		cmocka_unit_test(peer_info_is_bounded),
		cookie_test(cookie_is_good_for_one_client_and_a_while),
		cookie_test(only_unanswered_replies_are_limited),
		cookie_test(wrapping_on_one_side_only_is_explained),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
