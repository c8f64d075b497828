// SPDX-License-Identifier: MIT
/* Whole sessions: connecting, rekeying, control messages, certificates and closing. */
#include <openssl/ssl.h>
#include <stdlib.h>

#include "proto/session_private.h"
#include "proto_rig.h"

static void connects_with_each_wrapping_version_and_transport(void **state)
{
	struct rig *rig = *state;

	for (int i = 0; i < 12; i++) {
		bool old = i % 2;

		rig->wrap_mode = i / 4;
		rig->client.tls.max_version = old ? TLS1_2_VERSION : 0;
		rig->client.config.tcp = i & 2;
		rig->server.config.tcp = i & 2;
		rig_connect(rig);

		assert_string_equal(proto_session_tls_version(rig->server.session),
				    old ? "TLSv1.2" : "TLSv1.3");
		assert_string_equal(rig->server.peer_identity.common_name, "client");
		assert_string_equal(rig->client.peer_identity.subject, "CN=server");
		assert_int_equal(rig->client.ncp.peer_id, 5);
		assert_true(rig->client.ncp.exporter);
		assert_true(proto_session_deadline(rig->client.session) == PROTO_NEVER);
		assert_true(proto_session_deadline(rig->server.session) == PROTO_NEVER);
	}
}

static void old_client_gets_prf_keys(void **state)
{
	struct rig *rig = *state;

	rig->peer_info = "IV_PROTO=6\nIV_NCP=2\n";
	rig->client.config.reneg_sec = 10;
	rig_connect(rig);
	assert_false(rig->client.ncp.exporter);
	rig_run(rig, 25 * SECOND);
	rig_assert_up(rig);
	assert_int_equal(rig->server.swaps, 2);
}

static void long_push_is_split_and_joined(void **state)
{
	struct rig *rig = *state;

	rig->routes = 1000;
	rig_connect(rig);
	assert_true(rig->client.messages > 25);
	assert_contains(rig->client.last_message, ",push-continuation 1");
	assert_int_equal(rig->client.pull.count, 1003);
	assert_string_equal(rig->client.pull.options[999],
			    "route 10.3.231.0 255.255.255.0");
}

static void forty_rekeys_by_either_side_or_both(void **state)
{
	struct rig *rig = *state;

	for (int starters = 1; starters <= 3; starters++) {
		rig->wrap_mode = starters - 1;
		rig_connect(rig);
		for (unsigned int i = 1; i <= 40; i++) {
			uint8_t key_id = rig->client.slots[0].key_id;

			if (starters & 1)
				proto_session_rekey(rig->client.session, key_id,
						    rig->now);
			if (starters & 2)
				proto_session_rekey(rig->server.session, key_id,
						    rig->now);
			rig_run(rig, SECOND);
			assert_int_equal(rig->client.swaps, i);
			assert_int_equal(rig->server.swaps, i);
			assert_int_equal(rig->server.slots[0].key_id, (i - 1) % 7 + 1);
		}
		rig_assert_up(rig);
	}
}

/* OpenVPN does not install a key until its last message has been acked. */
static void new_key_waits_until_our_acks_have_arrived(void **state)
{
	struct rig *rig = *state;

	rig_connect(rig);
	proto_session_rekey(rig->client.session, 0, rig->now);
	for (int i = 0; i < 1000 && !rig->server.slots[1].cipher; i++)
		rig_run(rig, 1);
	rig->client.mute = true;
	rig_run(rig, 5 * SECOND);
	assert_int_equal(rig->client.slots[OVPN_KEY_SLOT_SECONDARY].key_id, 1);
	assert_int_equal(rig->client.swaps, 0);
	rig->client.mute = false;
	rig_run(rig, 5 * SECOND);
	assert_int_equal(rig->client.swaps, 1);
}

static void survives_loss_reordering_and_duplication(void **state)
{
	struct rig *rig = *state;

	credential_make(&rig->server_credential, (struct credential_spec){
		"server", &rig->ca, "serverAuth", .padding = 8000 });
	rig->loss_percent = 25;
	rig->duplicate_percent = 20;
	rig->jitter_ms = 300;
	rig->routes = 200;
	rig->client.config.hand_window = 600;
	rig->server.config.hand_window = 600;

	for (unsigned int seed = 0; seed < 18; seed++) {
		rig->seed = seed;
		rig->wrap_mode = seed % 3;
		rig->client.tls.max_version = seed % 2 ? TLS1_2_VERSION : 0;
		rig->client.config.reneg_sec = seed < 12 ? 1 : 0;
		rig->server.config.reneg_sec = seed >= 6 ? 1 : 0;
		rig_start(rig);
		for (int i = 0; i < 2000 && rig->server.swaps < 9; i++)
			rig_run(rig, SECOND);
		rig_assert_up(rig);
		assert_true(rig->server.swaps >= 9);
		assert_int_equal(rig->client.pull.count, 203);
	}
}

static void reneg_sec_and_tran_window_are_kept(void **state)
{
	struct rig *rig = *state;

	rig->server.config.reneg_sec = 100;
	rig->client.config.tran_window = 20;
	rig_connect(rig);
	rig_run(rig, 98 * SECOND);
	assert_int_equal(rig->client.swaps, 0);
	rig_run(rig, 20 * SECOND);
	assert_int_equal(rig->client.swaps, 1);
	assert_non_null(rig->client.slots[OVPN_KEY_SLOT_SECONDARY].cipher);
	rig_run(rig, 2 * SECOND);
	assert_null(rig->client.slots[OVPN_KEY_SLOT_SECONDARY].cipher);
	assert_non_null(rig->server.slots[OVPN_KEY_SLOT_SECONDARY].cipher);
}

static void jitter_only_brings_a_rekey_forward(void **state)
{
	struct rig *rig = *state;
	uint64_t total = 0;

	rig->server.config.reneg_sec = 3600;
	rig->server.config.reneg_jitter = 360;
	for (int i = 0; i < 8; i++) {
		uint64_t wait;

		rig_connect(rig);
		wait = proto_session_deadline(rig->server.session) - rig->now;
		assert_in_range(wait, 3239 * SECOND, 3600 * SECOND);
		total += wait;
	}
	assert_true(total / 8 < 3598 * SECOND);
}

static void limit_of_a_replaced_key_starts_no_rekey(void **state)
{
	struct rig *rig = *state;

	rig_connect(rig);
	for (int i = 0; i < 100; i++) {
		proto_session_rekey(rig->client.session, 0, rig->now);
		rig_run(rig, 5);
	}
	assert_int_equal(rig->client.swaps, 1);
}

static void message_outlives_a_rekey(void **state)
{
	struct rig *rig = *state;

	rig_connect(rig);
	proto_session_rekey(rig->client.session, 0, rig->now);
	assert_int_equal(proto_session_send(rig->server.session, "INFO,hello\r\n",
					    rig->now), 0);
	rig_run(rig, SECOND);
	assert_string_equal(rig->client.last_message, "INFO,hello");
}

/* If a rekey resent only the last parts, the client would drop the routes of the first ones. */
static void update_is_kept_whole_until_it_is_acked(void **state)
{
	enum { OPTIONS = 2000 };
	static const char *options[OPTIONS];
	struct rig *rig = *state;
	struct errmsg cause;
	size_t parts;

	for (size_t i = 0; i < OPTIONS; i++)
		options[i] = "route 10.100.100.0 255.255.255.0";
	rig_connect(rig);
	assert_int_equal(proto_push_send_update(rig->server.session, options, OPTIONS, rig->now,
						&cause), 0);
	parts = rig->server.session->msg_queue.count;
	rig->client.messages = 0;
	while (rig->client.messages < parts / 2)
		rig_run(rig, 1);

	/* One ack for the whole window leaves nothing in flight. */
	rig->client.mute = true;
	rig_run(rig, SECOND / 2);
	rig->client.mute = false;
	while (rig->client.messages < parts)
		rig_run(rig, 1);
	assert_int_equal(rig->server.session->msg_queue.count, parts);
	rig_run(rig, SECOND);
	assert_int_equal(rig->server.session->msg_queue.count, 0);
}

static void invalid_messages_are_not_passed_on(void **state)
{
	char too_long[PROTO_MAX_MESSAGE + 2] = "";
	struct rig *rig = *state;
	unsigned int before;

	rig_connect(rig);
	before = rig->client.messages;
	memset(too_long, 'x', PROTO_MAX_MESSAGE + 1);
	assert_int_equal(proto_session_send(rig->server.session, too_long, rig->now), -1);
	proto_session_send(rig->server.session, "INFO,a\nforged line", rig->now);
	rig_run(rig, SECOND);
	assert_int_equal(rig->client.messages, before);
}

static void message_past_the_limit_ends_the_session(void **state)
{
	static char text[16384 + 2];
	struct rig *rig = *state;
	struct errmsg cause;

	rig_connect(rig);
	for (size_t len = 16384; len <= 16385; len++) {
		unsigned int before = rig->client.messages;

		memset(text, 'x', len);
		assert_int_equal(key_state_write(rig->server.session->key_state, text, len + 1,
						 &cause), 0);
		assert_int_equal(proto_session_send(rig->server.session, "INFO,a", rig->now), 0);
		rig_run(rig, SECOND);
		assert_int_equal(rig->client.messages - before, len == 16384 ? 2 : 0);
	}
	assert_contains(rig->client.end_cause.text, "more than 16384 bytes");
}

static void assert_refused(struct rig *rig, struct rig_end *verifier,
			   const char *why)
{
	rig_start(rig);
	rig_run(rig, SECOND);
	assert_contains(verifier->end_cause.text, why);
	assert_contains(verifier->peer->end_cause.text, "refused us with the TLS alert");
	assert_null(rig->server.slots[0].cipher);
	assert_null(rig->client.slots[0].cipher);
}

static void bad_certificates_are_refused(void **state)
{
	struct rig *rig = *state;
	struct credential other_ca;

	credential_make(&other_ca,
			(struct credential_spec){ .name = "other", .usage = "CA" });
	for (int i = 0; i < 4; i++) {
		bool server = i & 1;
		struct credential *theirs = server ? &rig->client_credential :
						     &rig->server_credential;
		struct rig_end *verifier = server ? &rig->server : &rig->client;
		const char *right = server ? "clientAuth" : "serverAuth";
		const char *wrong = server ? "serverAuth" : "clientAuth";
		const struct {
			struct credential_spec spec;
			const char *why;
		} cases[] = {
			{ { "eve", &other_ca, right, false, 0 },
			  "'CN=eve' refused: it is not signed by a CA that we trust" },
			{ { "eve", NULL, right, false, 0 }, "not signed by a CA" },
			{ { "eve", &rig->ca, right, true, 0 }, "has expired" },
			{ { "eve", &rig->ca, wrong, false, 0 },
			  server ? "not a client certificate" : "not a server certificate" },
			{ { "eve", &rig->ca, NULL, false, 0 }, "remote-cert-tls" },
		};

		rig->client.tls.max_version = i & 2 ? TLS1_2_VERSION : 0;
		for (size_t k = 0; k < COUNT_OF(cases); k++) {
			credential_make(theirs, cases[k].spec);
			assert_refused(rig, verifier, cases[k].why);
		}

		/* The last case has no key usage at all, which only remote-cert-tls refuses. */
		verifier->tls.peer.remote_cert = PROTO_REMOTE_CERT_ANY;
		rig_connect(rig);
		verifier->tls.peer.remote_cert = server ? PROTO_REMOTE_CERT_CLIENT :
						  PROTO_REMOTE_CERT_SERVER;
		credential_make(theirs, (struct credential_spec){
			.name = "good", .issuer = &rig->ca, .usage = right });
	}
}

static void tls_version_below_the_minimum_is_refused(void **state)
{
	struct rig *rig = *state;

	rig->client.tls.max_version = TLS1_2_VERSION;
	rig->server.tls.min_version = TLS1_3_VERSION;
	assert_refused(rig, &rig->server, "unsupported protocol");
}

static void common_name_is_text_without_control_characters(void **state)
{
	struct rig *rig = *state;
	struct credential_spec spec = {
		.name = "Zoë, O'Neil", .issuer = &rig->ca, .usage = "clientAuth",
	};

	credential_make(&rig->client_credential, spec);
	rig_connect(rig);
	assert_string_equal(rig->server.peer_identity.common_name, spec.name);

	spec.name = "eve\nadmin";
	credential_make(&rig->client_credential, spec);
	rig_start(rig);
	rig_run(rig, SECOND);
	assert_contains(rig->server.end_cause.text, "control characters");
	assert_null(strchr(rig->server.end_cause.text, '\n'));
}

static void intermediate_ca_is_sent_with_the_certificate(void **state)
{
	struct rig *rig = *state;
	struct credential middle;
	char *chain;

	credential_make(&middle, (struct credential_spec){
		.name = "middle", .issuer = &rig->ca, .usage = "CA" });
	credential_make(&rig->client_credential, (struct credential_spec){
		.name = "client", .issuer = &middle, .usage = "clientAuth" });
	assert_refused(rig, &rig->server, "not signed by a CA");

	assert_true(asprintf(&chain, "%s%s", rig->client_credential.cert,
			     middle.cert) > 0);
	rig->client.tls.cert = chain;
	rig_connect(rig);
	free(chain);
}

static void another_certificate_at_a_rekey_ends_the_session(void **state)
{
	struct rig *rig = *state;
	struct errmsg cause;
	struct proto_tls *other;

	rig_connect(rig);
	credential_make(&rig->client_credential, (struct credential_spec){
		.name = "client", .issuer = &rig->ca, .usage = "clientAuth" });
	other = proto_tls_new(&rig->client.tls, &cause);
	proto_session_set_tls(rig->client.session, other);
	proto_tls_put(other);

	proto_session_rekey(rig->client.session, 0, rig->now);
	rig_run(rig, SECOND);
	assert_contains(rig->server.end_cause.text, "changed its certificate");
	assert_null(rig->server.slots[OVPN_KEY_SLOT_SECONDARY].cipher);
}

static void wrong_static_key_gets_no_answer(void **state)
{
	struct rig *rig = *state;

	rig->client_static_key = 1;
	for (int i = 0; i < 4; i++) {
		rig->wrap_mode = i & 1 ? PROTO_WRAP_TLS_CRYPT : PROTO_WRAP_TLS_AUTH;
		rig->server.config.tcp = i & 2;
		rig_start(rig);
		rig_run(rig, 60 * SECOND - 1);
		assert_false(rig->client.ended);
		assert_contains(rig->server.last_drop.text,
				i & 1 ? "tls-crypt: packet failed" : "tls-auth: packet failed");
		rig_run(rig, 1);
		assert_int_equal(rig->server.sent, 0);
		assert_contains(rig->client.end_cause.text, "no answer within 60 s");
	}
}

static void no_shared_cipher_is_explained_to_the_client(void **state)
{
	struct rig *rig = *state;

	rig->client.config.offer.ciphers[0] = proto_cipher_find("AES-128-GCM");
	rig_start(rig);
	rig_run(rig, SECOND);
	assert_string_equal(rig->client.last_message, PROTO_NO_SHARED_CIPHER);
	assert_true(rig->server.ended);
}

static void client_asks_for_a_push_until_hand_window(void **state)
{
	struct rig *rig = *state;

	rig->never_push = true;
	rig_start(rig);
	rig_run(rig, 60 * SECOND);
	assert_string_equal(rig->server.last_message, "PUSH_REQUEST");
	assert_int_equal(rig->server.messages, 12);
	assert_contains(rig->client.end_cause.text, "pushed no configuration");
}

static void final_message_is_repeated_until_acked(void **state)
{
	struct rig *rig = *state;

	rig_connect(rig);
	rig->client.mute = true;
	proto_session_close(rig->client.session, "EXIT", rig->now);
	rig_run(rig, 2 * SECOND);
	assert_false(rig->client.ended);
	rig->client.mute = false;
	rig_run(rig, 2 * SECOND);
	assert_string_equal(rig->server.last_message, "EXIT");
	assert_true(rig->client.ended);
	assert_string_equal(rig->client.end_cause.text, "");
}

static void peer_cannot_put_off_a_close(void **state)
{
	struct rig *rig = *state;
	unsigned int before;

	rig_connect(rig);
	before = rig->server.messages;
	for (int i = 0; i < 5; i++) {
		assert_false(rig->server.ended);
		proto_session_close(rig->server.session, NULL, rig->now);
		proto_session_send(rig->client.session, "EXIT", rig->now);
		rig_run(rig, SECOND);
	}
	assert_true(rig->server.ended);
	assert_int_equal(rig->server.messages, before);
}

static void damaged_and_replayed_packets_do_no_harm(void **state)
{
	struct rig *rig = *state;
	struct errmsg cause;

	for (int mode = PROTO_WRAP_TLS_AUTH; mode <= PROTO_WRAP_TLS_CRYPT; mode++) {
		struct proto_session *server;
		struct rig_packet packet;

		rig->wrap_mode = mode;
		rig_connect(rig);
		server = rig->server.session;
		proto_session_send(rig->client.session, "INFO,once", rig->now);
		packet = rig->last_sent;

		for (size_t i = 0; i < packet.len; i++) {
			assert_int_equal(proto_session_receive(server, packet.data, i,
							       rig->now, &cause), -1);
			packet.data[i] ^= 1;
			assert_int_equal(proto_session_receive(server, packet.data,
							       packet.len, rig->now,
							       &cause), -1);
			packet.data[i] ^= 1;
		}
		rig_run(rig, SECOND);
		assert_string_equal(rig->server.last_message, "INFO,once");
		assert_int_equal(proto_session_receive(server, packet.data, packet.len,
						       rig->now, &cause), -1);
		assert_contains(cause.text, "replayed");

		/* The wrapping key is shared, but the session is not. */
		rig_connect(rig);
		assert_int_equal(proto_session_receive(rig->server.session, packet.data,
						       packet.len, rig->now, &cause), -1);
		assert_contains(cause.text, "another session");
	}
}

static void rekeys_use_dynamic_tls_crypt_if_agreed(void **state)
{
	struct rig *rig = *state;
	struct unwrapped_packet unwrapped;
	struct errmsg cause;

	rig->wrap_mode = PROTO_WRAP_TLS_CRYPT;
	for (int agreed = 0; agreed <= 1; agreed++) {
		rig->peer_info = agreed ? NULL : "IV_PROTO=142\nIV_NCP=2\n";
		rig_connect(rig);
		proto_session_rekey(rig->client.session, 0, rig->now);
		assert_int_equal(unwrap_packet(rig->server.config.wrap,
					       rig->last_sent.data, rig->last_sent.len,
					       &unwrapped, &cause), -agreed);
		rig_run(rig, SECOND);
		assert_int_equal(rig->client.swaps, 1);
	}
}

static void unusable_pem_names_its_option(void **state)
{
	struct rig *rig = *state;
	const struct credential *own = &rig->server_credential;
	const char *ca = rig->ca.cert;
	char cut[256];
	const struct {
		const char *ca, *cert, *key, *dh, *why;
	} cases[] = {
		{ "", own->cert, own->key, NULL, "ca: there is no certificate" },
		{ cut, own->cert, own->key, NULL, "ca: damaged certificate" },
		{ ca, own->key, own->key, NULL, "cert: there is no certificate" },
		{ ca, own->cert, own->cert, NULL, "key: there is no whole private key" },
		{ ca, own->cert, rig->ca.key, NULL, "key: the key does not belong" },
		{ ca, own->cert, own->key, ca, "dh: there are no DH parameters" },
	};

	snprintf(cut, sizeof(cut), "%.200s", ca);
	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		const struct proto_tls_config config = {
			.ca = cases[i].ca, .cert = cases[i].cert,
			.key = cases[i].key, .dh = cases[i].dh,
		};
		struct errmsg cause;

		assert_null(proto_tls_new(&config, &cause));
		assert_contains(cause.text, cases[i].why);
	}
}

/* With a byte-order mark, CRLF and no final newline. */
static void save_as_on_windows(char *text, size_t size)
{
	char *clean = strdup(text), *rest = clean, *line;
	size_t len = snprintf(text, size, "\xef\xbb\xbf");

	while ((line = strsep(&rest, "\n")) && *line)
		len += snprintf(text + len, size - len, "%s%s",
				line == clean ? "" : "\r\n", line);
	free(clean);
}

static void pem_from_windows_is_read(void **state)
{
	struct rig *rig = *state;
	struct credential *own = &rig->client_credential;

	save_as_on_windows(rig->ca.cert, sizeof(rig->ca.cert));
	save_as_on_windows(own->cert, sizeof(own->cert));
	save_as_on_windows(own->key, sizeof(own->key));
	rig_connect(rig);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		rig_test(connects_with_each_wrapping_version_and_transport),
		rig_test(old_client_gets_prf_keys),
		rig_test(long_push_is_split_and_joined),
		rig_test(forty_rekeys_by_either_side_or_both),
		rig_test(new_key_waits_until_our_acks_have_arrived),
		rig_test(survives_loss_reordering_and_duplication),
		rig_test(reneg_sec_and_tran_window_are_kept),
		rig_test(jitter_only_brings_a_rekey_forward),
		rig_test(limit_of_a_replaced_key_starts_no_rekey),
		rig_test(message_outlives_a_rekey),
		rig_test(update_is_kept_whole_until_it_is_acked),
		rig_test(invalid_messages_are_not_passed_on),
		rig_test(message_past_the_limit_ends_the_session),
		rig_test(bad_certificates_are_refused),
		rig_test(tls_version_below_the_minimum_is_refused),
		rig_test(common_name_is_text_without_control_characters),
		rig_test(intermediate_ca_is_sent_with_the_certificate),
		rig_test(another_certificate_at_a_rekey_ends_the_session),
		rig_test(wrong_static_key_gets_no_answer),
		rig_test(no_shared_cipher_is_explained_to_the_client),
		rig_test(client_asks_for_a_push_until_hand_window),
		rig_test(final_message_is_repeated_until_acked),
		rig_test(peer_cannot_put_off_a_close),
		rig_test(damaged_and_replayed_packets_do_no_harm),
		rig_test(rekeys_use_dynamic_tls_crypt_if_agreed),
		rig_test(unusable_pem_names_its_option),
		rig_test(pem_from_windows_is_read),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
