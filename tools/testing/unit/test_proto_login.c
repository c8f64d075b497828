// SPDX-License-Identifier: MIT
/* Handshakes that wait for the owner's checks; auth tokens; the parsing of control messages. */
#include "common/genkey.h"
#include "proto/message.h"
#include "proto/token.h"
#include "proto_rig.h"

static void rekey(struct rig *rig)
{
	proto_session_rekey(rig->server.session, rig->server.slots[0].key_id, rig->now);
	rig_run(rig, SECOND);
}

static void start_deferring(struct rig *rig, struct rig_end *end,
			    enum rig_callback callback)
{
	rig->username = "zoë";
	rig->password = "pass word";
	rig_start(rig);
	end->defers[callback] = true;
	rig_run(rig, 10 * SECOND);
	assert_int_equal(end->asked[callback], 1);
	assert_false(rig->client.authenticated || rig->server.authenticated);
}

static void password_waits_until_the_server_is_trusted(void **state)
{
	struct rig *rig = *state;

	start_deferring(rig, &rig->client, RIG_CERTIFICATE);
	proto_session_login(rig->client.session, "too", "early", rig->now);
	rig_run(rig, SECOND);
	assert_string_equal(rig->server.login, "");

	proto_session_proceed(rig->client.session, rig->now);
	rig_run(rig, SECOND);
	assert_string_equal(rig->server.login, "zoë:pass word");
	rig_assert_up(rig);
}

static void only_the_answer_to_the_pending_callback_counts(void **state)
{
	struct rig *rig = *state;

	start_deferring(rig, &rig->server, RIG_CERTIFICATE);
	rig->server.defers[RIG_LOGIN] = true;
	proto_session_approve(rig->server.session, rig->now);
	assert_int_equal(rig->server.asked[RIG_LOGIN], 0);

	for (int i = 0; i < 2; i++)
		proto_session_proceed(rig->server.session, rig->now);
	rig_run(rig, SECOND);
	assert_false(rig->server.authenticated);

	proto_session_approve(rig->server.session, rig->now);
	rig_run(rig, SECOND);
	rig_assert_up(rig);
}

static void refusal_ends_both_sides(void **state)
{
	struct rig *rig = *state;

	start_deferring(rig, &rig->server, RIG_CERTIFICATE);
	proto_session_refuse(rig->server.session, "not today", rig->now);
	rig_run(rig, SECOND);
	assert_string_equal(rig->server.end_cause.text, "not today");
	assert_true(proto_session_refused_peer(rig->server.session));
	assert_int_equal(rig->server.asked[RIG_LOGIN], 0);
	assert_contains(rig->client.end_cause.text, "may have refused our certificate");
}

static void unanswered_check_is_a_denial(void **state)
{
	struct rig *rig = *state;

	start_deferring(rig, &rig->server, RIG_LOGIN);
	rig_run(rig, 51 * SECOND);
	assert_contains(rig->server.end_cause.text, "login took too long");
	proto_session_approve(rig->server.session, rig->now);
	assert_false(rig->server.authenticated);
}

static void denial_reaches_the_client_and_makes_no_key(void **state)
{
	struct rig *rig = *state;

	start_deferring(rig, &rig->server, RIG_LOGIN);
	proto_session_close(rig->server.session, "AUTH_FAILED", rig->now);
	rig_run(rig, SECOND);
	assert_string_equal(rig->client.last_message, "AUTH_FAILED");
	assert_false(rig->server.authenticated);

	rig_connect(rig);
	rig->server.defers[RIG_LOGIN] = true;
	rekey(rig);
	proto_session_close(rig->server.session, "AUTH_FAILED,again", rig->now);
	rig_run(rig, SECOND);
	assert_string_equal(rig->client.last_message, "AUTH_FAILED,again");
	assert_null(rig->server.slots[OVPN_KEY_SLOT_SECONDARY].cipher);
}

static void pending_login_outlasts_hand_window_up_to_a_limit(void **state)
{
	struct rig *rig = *state;

	rig->client.config.reneg_sec = 600;
	rig->server.config.reneg_sec = 600;
	for (int answered = 0; answered <= 1; answered++) {
		start_deferring(rig, &rig->server, RIG_LOGIN);
		assert_int_equal(proto_session_defer(rig->server.session, 9999, rig->now), 0);
		rig_run(rig, 290 * SECOND);
		assert_string_equal(rig->client.last_message, "AUTH_PENDING,timeout 9999");
		proto_session_send(rig->client.session, "CR_RESPONSE,eA==", rig->now);
		rig_run(rig, 100);
		assert_string_equal(rig->server.last_message, "CR_RESPONSE,eA==");

		if (answered)
			proto_session_approve(rig->server.session, rig->now);
		rig_run(rig, 11 * SECOND);
		assert_int_equal(rig->server.ended, !answered);
		assert_int_equal(rig->client.ended, !answered);
	}
	rig_assert_up(rig);
}

/* The rig fails any swap to a key that the peer does not have yet. */
static void old_key_serves_while_a_rekey_waits(void **state)
{
	struct rig *rig = *state;

	rig->username = "name";
	rig->client.config.reneg_sec = 3600;
	rig->server.config.reneg_sec = 3600;
	for (int pending = 0; pending <= 1; pending++) {
		rig_connect(rig);
		rig->server.defers[RIG_LOGIN] = true;
		rekey(rig);
		if (pending)
			proto_session_defer(rig->server.session, 200, rig->now);
		rig_run(rig, (pending ? 150 : 30) * SECOND);
		assert_null(rig->server.slots[OVPN_KEY_SLOT_SECONDARY].cipher);
		rig_assert_up(rig);

		proto_session_approve(rig->server.session, rig->now);
		rig_run(rig, 60 * SECOND);
		assert_int_equal(rig->server.swaps, 1);
		assert_int_equal(rig->client.swaps, 1);
	}
}

static void key_at_its_limit_does_not_wait_for_a_password_check(void **state)
{
	struct rig *rig = *state;

	rig->username = "name";
	rig_connect(rig);
	rekey(rig);
	assert_int_equal(rig->client.swaps, 0);
	proto_session_rekey(rig->client.session, 0, rig->now);
	assert_int_equal(rig->client.swaps, 1);

	proto_session_rekey(rig->client.session, 1, rig->now);
	rig_run(rig, SECOND);
	assert_int_equal(rig->client.swaps, 2);
}

static void user_name_is_locked_but_the_password_is_not(void **state)
{
	struct rig *rig = *state;

	rig->username = "alice";
	rig_connect(rig);
	rig->password = "token";
	rekey(rig);
	assert_string_equal(rig->server.login, "alice:token");

	rig->username = "admin";
	rekey(rig);
	assert_contains(rig->server.end_cause.text, "from 'alice' to 'admin'");
	assert_int_equal(rig->server.asked[RIG_LOGIN], 2);
}

static void login_cannot_hold_a_second_line(void **state)
{
	char huge[2048] = "";
	struct rig *rig = *state;

	rig->username = "eve\nadmin";
	rig->password = "a\rb";
	rig_connect(rig);
	assert_string_equal(rig->server.login, "eve_admin:a_b");

	rig->password = memset(huge, 'x', sizeof(huge) - 1);
	rig_start(rig);
	rig_run(rig, SECOND);
	assert_contains(rig->client.end_cause.text, "do not fit");
}

static void server_may_renew_its_certificate_but_not_its_name(void **state)
{
	struct rig *rig = *state;
	struct errmsg cause;

	rig_connect(rig);
	for (int renamed = 0; renamed <= 1; renamed++) {
		struct proto_tls *tls;

		credential_make(&rig->server_credential, (struct credential_spec){
			renamed ? "other" : "server", &rig->ca, .usage = "serverAuth" });
		tls = proto_tls_new(&rig->server.tls, &cause);
		proto_session_set_tls(rig->server.session, tls);
		proto_tls_put(tls);
		rekey(rig);
		assert_int_equal(rig->client.swaps, 1);
		assert_int_equal(rig->client.ended, renamed);
	}
	assert_contains(rig->client.end_cause.text, "changed its certificate");
}

static void optional_certificate_cannot_be_dropped_at_a_rekey(void **state)
{
	struct rig *rig = *state;
	struct proto_tls_config bare = { .ca = rig->ca.cert };
	struct errmsg cause;
	struct proto_tls *tls = proto_tls_new(&bare, &cause);

	rig->server.tls.cert_optional = true;
	rig_connect(rig);
	proto_session_set_tls(rig->client.session, tls);
	proto_tls_put(tls);
	rekey(rig);
	assert_contains(rig->server.end_cause.text, "changed its certificate");

	rig->client.tls = bare;
	rig_connect(rig);
	assert_string_equal(rig->server.peer_identity.common_name, "");

	rig->server.tls.cert_optional = false;
	rig_start(rig);
	rig_run(rig, SECOND);
	assert_contains(rig->server.end_cause.text, "did not return a certificate");
}

static void token_is_bound_to_key_name_and_time(void **state)
{
	static const struct {
		const char *made_for, *shown_by;
		time_t issued, shown;
		const char *state;
	} cases[] = {
		{ "ann", "ann", 1000, 1199, "Authenticated" },
		{ "ann", "ann", 1000, 1200, "Expired" },
		{ "ann", "ann", 1450, 1500, "Authenticated" },
		{ "ann", "ann", 1450, 1501, "Expired" },
		{ "ann", "ann", 1400, 1000, "Expired" },
		{ "ann", "bob", 1000, 1000, "Invalid" },
		{ "ann", "", 1000, 1000, "Invalid" },
		{ "", "", 1000, 1000, "Authenticated" },
		{ "", "bob", 1000, 1000, "AuthenticatedEmptyUser" },
		{ "", "bob", 1000, 1200, "ExpiredEmptyUser" },
	};
	const struct proto_token_limits limits = { .lifetime = 500, .renewal = 100 };
	char text[PROTO_TOKEN_SIZE], secret[PROTO_KEY_TEXT_SIZE];
	struct proto_token token, read;
	struct proto_token_key key;
	struct errmsg cause;

	(void)state;
	assert_int_equal(proto_genkey_auth_token(secret, &cause), 0);
	assert_int_equal(proto_token_key_parse(&key, secret, &cause), 0);
	assert_true(proto_token_start(&token, 1000));
	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		enum proto_token_state found;

		proto_token_format(&token, &key, cases[i].made_for, cases[i].issued, text);
		found = proto_token_check(&read, &key, limits, cases[i].shown_by, text,
					  cases[i].shown);
		assert_string_equal(proto_token_state_name(found), cases[i].state);
		assert_memory_equal(read.id, token.id, sizeof(token.id));
	}

	assert_int_equal(proto_token_check(&read, &key, limits, "", "secret", 1000),
			 PROTO_TOKEN_INITIAL);
	for (size_t i = strlen("SESS_ID_AT_"); text[i]; i++) {
		char was = text[i];

		for (const char *other = was == 'A' ? "B=" : "A="; ; other++) {
			text[i] = *other;
			assert_int_equal(proto_token_check(&read, &key, limits, "", text, 1000),
					 PROTO_TOKEN_INVALID);
			if (!*other)
				break;
		}
		text[i] = was;
	}
}

static void messages_are_told_apart(void **state)
{
	static const struct {
		const char *text;
		struct proto_message means;
	} cases[] = {
		{ "AUTH_FAILED", { PROTO_MESSAGE_AUTH_FAILED, .text = "" } },
		{ "AUTH_FAILED,no, [N]", { PROTO_MESSAGE_AUTH_FAILED, .text = "no, [N]" } },
		{ "AUTH_FAILED,TEMP:backoff 5",
		  { PROTO_MESSAGE_AUTH_TEMPORARY, "backoff 5", .advance = PROTO_ADVANCE_ADDRESS } },
		{ "AUTH_FAILED,TEMP[backoff 42,advance no]:full",
		  { PROTO_MESSAGE_AUTH_TEMPORARY, "full", .backoff = 42 } },
		{ "AUTH_FAILED,TEMP[advance remote,backoff 99999999999]",
		  { PROTO_MESSAGE_AUTH_TEMPORARY, "", PROTO_ADVANCE_REMOTE, .backoff = 3600 } },
		{ "AUTH_PENDING,timeout 30",
		  { PROTO_MESSAGE_AUTH_PENDING, "timeout 30", .timeout = 30 } },
		{ "RESTART,No Pause", { PROTO_MESSAGE_RESTART, .text = "No Pause" } },
		{ "RESTART,[PN]x",
		  { PROTO_MESSAGE_RESTART, "x", .advance = PROTO_ADVANCE_ADDRESS } },
		{ "INFO_PRE,a", { PROTO_MESSAGE_INFO_PRE, .text = "a" } },
		{ "INFO,a", { PROTO_MESSAGE_INFO, .text = "a" } },
		{ "HALT,bye", { PROTO_MESSAGE_HALT, .text = "bye" } },
		{ "EXIT", { PROTO_MESSAGE_EXIT, .text = "" } },
		{ "PUSH_UPDATE,a", { PROTO_MESSAGE_PUSH_UPDATE, .text = "a" } },
		{ "PUSH_OTHER,a", { PROTO_MESSAGE_UNKNOWN, .text = "" } },
	};

	(void)state;
	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		struct proto_message got = proto_message_parse(cases[i].text);

		assert_int_equal(got.kind, cases[i].means.kind);
		assert_string_equal(got.text, cases[i].means.text);
		assert_int_equal(got.advance, cases[i].means.advance);
		assert_int_equal(got.backoff, cases[i].means.backoff);
		assert_int_equal(got.timeout, cases[i].means.timeout);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		rig_test(password_waits_until_the_server_is_trusted),
		rig_test(only_the_answer_to_the_pending_callback_counts),
		rig_test(refusal_ends_both_sides),
		rig_test(unanswered_check_is_a_denial),
		rig_test(denial_reaches_the_client_and_makes_no_key),
		rig_test(pending_login_outlasts_hand_window_up_to_a_limit),
		rig_test(old_key_serves_while_a_rekey_waits),
		rig_test(key_at_its_limit_does_not_wait_for_a_password_check),
		rig_test(user_name_is_locked_but_the_password_is_not),
		rig_test(login_cannot_hold_a_second_line),
		rig_test(server_may_renew_its_certificate_but_not_its_name),
		rig_test(optional_certificate_cannot_be_dropped_at_a_rekey),
		cmocka_unit_test(token_is_bound_to_key_name_and_time),
		cmocka_unit_test(messages_are_told_apart),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
