// SPDX-License-Identifier: MIT
/* Rekeys that stall or fail, and peers that rekey in other ways than OpenVPN 2. */
#include <openssl/ssl.h>

#include "proto/session_private.h"
#include "proto_rig.h"

static void connect_and_age(struct rig *rig)
{
	rig_connect(rig);
	rig_run(rig, 60 * SECOND);
}

static void start_rekey(struct rig_end *end)
{
	proto_session_rekey(end->session, end->slots[OVPN_KEY_SLOT_PRIMARY].key_id,
			    end->rig->now);
}

static void set_muted(struct rig *rig, bool client, bool server)
{
	rig->client.mute = client;
	rig->server.mute = server;
}

static void use_tls_version(struct rig_end *end, int version)
{
	struct errmsg cause;
	struct proto_tls *tls;

	end->tls.min_version = version;
	end->tls.max_version = version;
	tls = proto_tls_new(&end->tls, &cause);
	proto_session_set_tls(end->session, tls);
	proto_tls_put(tls);
}

/* The loss begins at each point of the handshake, in one direction or both. */
static void rekey_goes_on_after_any_loss(void **state)
{
	struct rig *rig = *state;

	for (unsigned int i = 0; i < 48; i++) {
		unsigned int directions = i % 3 + 1, head_start_ms = i / 6 * 10;

		rig->wrap_mode = i % 2 ? PROTO_WRAP_TLS_CRYPT : PROTO_WRAP_NONE;
		connect_and_age(rig);
		start_rekey(i / 3 % 2 ? &rig->client : &rig->server);
		rig_run(rig, head_start_ms);
		set_muted(rig, directions & 1, directions & 2);
		rig_run(rig, 200 * SECOND);
		rig_assert_up(rig);

		set_muted(rig, false, false);
		rig_run(rig, 30 * SECOND);
		rig_assert_up(rig);
		assert_int_equal(rig->client.swaps, 1);
		assert_int_equal(rig->server.swaps, 1);
	}
}

static void unanswered_rekey_ends_at_tran_window(void **state)
{
	struct rig *rig = *state;

	for (unsigned int window = 1; window <= 600; window += 599) {
		rig->client.config.tran_window = window;
		connect_and_age(rig);
		rig->server.mute = true;
		start_rekey(&rig->client);
		rig_run(rig, (MAX(window, 60) - 1) * SECOND);
		rig_assert_up(rig);
		assert_int_equal(rig->client.failed_rekeys, window > 60);
		rig_run(rig, SECOND);
		assert_contains(rig->client.end_cause.text, "old key has expired");
	}
}

static void peer_may_ignore_an_early_rekey_for_a_minute(void **state)
{
	struct rig *rig = *state;

	rig_connect(rig);
	rig->client.mute = true;
	proto_session_rekey(rig->client.session, 0, rig->now);
	rig_run(rig, 59 * SECOND);
	rig->client.mute = false;
	rig_run(rig, 10 * SECOND);
	rig_assert_up(rig);
	assert_int_equal(rig->client.swaps, 1);
}

static void client_learns_that_the_server_has_dropped_the_session(void **state)
{
	struct rig *rig = *state;

	connect_and_age(rig);
	proto_session_free(rig->server.session);
	rig->server.session = NULL;
	start_rekey(&rig->client);
	rig_run(rig, 69 * SECOND);
	assert_false(rig->client.ended);
	rig_run(rig, 2 * SECOND);
	assert_true(proto_session_was_abandoned(rig->client.session));
	assert_contains(rig->client.end_cause.text, "given up the rekey");
}

static void failed_tls_handshake_is_tried_again(void **state)
{
	struct rig *rig = *state;

	connect_and_age(rig);
	use_tls_version(&rig->client, TLS1_2_VERSION);
	use_tls_version(&rig->server, TLS1_3_VERSION);
	start_rekey(&rig->client);
	/* Long enough for the key ids to wrap. */
	rig_run(rig, 600 * SECOND);
	rig_assert_up(rig);
	assert_true(rig->server.failed_rekeys > OVPN_MAX_KEY_ID);
	assert_int_equal(rig->client.swaps, 0);

	use_tls_version(&rig->client, TLS1_3_VERSION);
	rig_run(rig, 61 * SECOND);
	rig_assert_up(rig);
	assert_int_equal(rig->client.swaps, 1);
	assert_int_equal(rig->server.swaps, 1);
}

/* The client finishes TLS again and again, and never sends its password. */
static void client_cannot_keep_its_key_by_starting_over(void **state)
{
	struct rig *rig = *state;

	rig->server.config.tran_window = 300;
	connect_and_age(rig);
	rig->client.defers[RIG_LOGIN] = true;
	start_rekey(&rig->client);
	for (int i = 0; i < 10; i++) {
		assert_false(rig->server.ended);
		rig_run(rig, 30 * SECOND);
		rig->client.session->stage = KEY_FAILED;
		rig->client.session->rekey_at = rig->now;
		proto_session_tick(rig->client.session, rig->now);
	}
	rig_run(rig, SECOND);
	assert_true(rig->server.asked[RIG_CERTIFICATE] >= 10);
	assert_contains(rig->server.end_cause.text, "old key has expired");
}

static void approval_is_not_passed_to_a_later_attempt(void **state)
{
	struct rig *rig = *state;

	connect_and_age(rig);
	rig->server.defers[RIG_LOGIN] = true;
	start_rekey(&rig->client);
	rig_run(rig, SECOND);
	rig->client.session->stage = KEY_FAILED;
	rig->client.session->rekey_at = rig->now;
	proto_session_tick(rig->client.session, rig->now);
	rig_run(rig, 58 * SECOND);
	assert_int_equal(rig->server.asked[RIG_CERTIFICATE], 2);
	rig_run(rig, 2 * SECOND);
	assert_contains(rig->server.end_cause.text, "login took too long");
}

static void client_learns_that_its_certificate_was_refused(void **state)
{
	struct rig *rig = *state;
	struct errmsg cause;
	struct proto_tls *tls;

	rig_connect(rig);
	rig->server.tls.peer.name = "another";
	tls = proto_tls_new(&rig->server.tls, &cause);
	proto_session_set_tls(rig->server.session, tls);
	proto_tls_put(tls);
	start_rekey(&rig->server);
	rig_run(rig, SECOND);
	assert_contains(rig->server.end_cause.text, "verify-x509-name");
	assert_contains(rig->client.end_cause.text, "refused our rekey");
}

static void message_under_the_key_before_is_read_once(void **state)
{
	struct rig *rig = *state;
	unsigned int before;

	rig_connect(rig);
	before = rig->client.messages;
	start_rekey(&rig->client);
	assert_int_equal(proto_session_send(rig->server.session, "INFO,a", rig->now), 0);
	rig_run(rig, 15);
	assert_int_equal(rig->client.messages, before + 1);
	rig_run(rig, 10 * SECOND);
	assert_int_equal(rig->client.messages, before + 1);

	/* An idle peer keeps one TLS connection only. */
	rig_run(rig, 120 * SECOND);
	assert_null(rig->client.session->previous);
}

static void messages_follow_the_probe_in_each_tls_version(void **state)
{
	struct rig *rig = *state;

	for (int version = TLS1_2_VERSION; version <= TLS1_3_VERSION; version++) {
		rig->client.tls.max_version = version;
		rig_connect(rig);
		start_rekey(&rig->client);
		rig_run(rig, SECOND);
		for (int i = 0; i < 2; i++) {
			proto_session_send(rig->server.session, i ? "INFO,b" : "INFO,a", rig->now);
			rig_run(rig, SECOND);
			assert_string_equal(rig->client.last_message, i ? "INFO,b" : "INFO,a");
		}
	}
}

static void overdue_rekey_waits_for_a_slow_check(void **state)
{
	struct rig *rig = *state;

	connect_and_age(rig);
	rig->server.defers[RIG_LOGIN] = true;
	set_muted(rig, true, true);
	start_rekey(&rig->client);
	rig_run(rig, 80 * SECOND);
	set_muted(rig, false, false);
	rig_run(rig, 30 * SECOND);
	rig_assert_up(rig);
	proto_session_approve(rig->server.session, rig->now);
	rig_run(rig, 70 * SECOND);
	rig_assert_up(rig);
	assert_int_equal(rig->client.swaps, 1);
}

static void rekey_may_have_the_id_of_the_previous_key(void **state)
{
	struct rig *rig = *state;

	connect_and_age(rig);
	start_rekey(&rig->client);
	rig_run(rig, 200 * SECOND);
	use_tls_version(&rig->client, TLS1_2_VERSION);
	use_tls_version(&rig->server, TLS1_3_VERSION);
	start_rekey(&rig->client);
	rig_run(rig, 270 * SECOND);
	use_tls_version(&rig->client, TLS1_3_VERSION);
	rig_run(rig, 35 * SECOND);
	assert_int_equal(rig->server.session->primary_key_id, OVPN_MAX_KEY_ID);

	start_rekey(&rig->client);
	rig_run(rig, 5 * SECOND);
	rig_assert_up(rig);
	assert_int_equal(rig->server.swaps, 3);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		rig_test(rekey_goes_on_after_any_loss),
		rig_test(unanswered_rekey_ends_at_tran_window),
		rig_test(peer_may_ignore_an_early_rekey_for_a_minute),
		rig_test(client_learns_that_the_server_has_dropped_the_session),
		rig_test(failed_tls_handshake_is_tried_again),
		rig_test(overdue_rekey_waits_for_a_slow_check),
		rig_test(rekey_may_have_the_id_of_the_previous_key),
		rig_test(client_cannot_keep_its_key_by_starting_over),
		rig_test(approval_is_not_passed_to_a_later_attempt),
		rig_test(client_learns_that_its_certificate_was_refused),
		rig_test(message_under_the_key_before_is_read_once),
		rig_test(messages_follow_the_probe_in_each_tls_version),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
