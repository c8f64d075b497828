// SPDX-License-Identifier: MIT
/* What may happen to a session while a step of its TLS handshake is on another thread. */
#include <openssl/ssl.h>
#include <pthread.h>

#include "proto/tls_step.h"
#include "proto_rig.h"

static void *run_step(void *step)
{
	proto_tls_step_run(step);
	return NULL;
}

static struct proto_tls_step *take_step(struct rig_end *end)
{
	struct proto_tls_step *step = end->step;

	assert_non_null(step);
	end->step = NULL;
	return step;
}

static struct proto_tls_step *on_a_thread(struct proto_tls_step *step)
{
	pthread_t thread;

	assert_int_equal(pthread_create(&thread, NULL, run_step, step), 0);
	assert_int_equal(pthread_join(thread, NULL), 0);
	return step;
}

/* Each of the server's steps takes half a second, which is less than a retransmission. */
static void run_slow_steps(struct rig *rig)
{
	for (rig_run(rig, 500); rig->server.step; rig_run(rig, 500))
		proto_session_resume_tls(rig->server.session, on_a_thread(take_step(&rig->server)),
					 rig->now);
}

static void start_lending(struct rig *rig)
{
	rig_start(rig);
	rig->server.lends_steps = true;
}

/* Leaves the server with a step of the rekey out. */
static void start_rekey(struct rig *rig)
{
	rig_connect(rig);
	rig->server.lends_steps = true;
	proto_session_rekey(rig->server.session, 0, rig->now);
	rig_run(rig, 100);
	assert_non_null(rig->server.step);
	assert_true(rig->server.step_is_rekey);
}

static void a_flight_longer_than_the_window_is_not_sent_again(void **state)
{
	struct rig *rig = *state;
	unsigned int sent;

	rig->client.config.max_packet_size = 1;
	start_lending(rig);
	rig_run(rig, 500);
	assert_false(rig->server.step_is_rekey);
	/* The second flight is all acked while the step that has its first packet is out. */
	while (!rig->client.asked[RIG_CERTIFICATE]) {
		proto_session_resume_tls(rig->server.session, on_a_thread(take_step(&rig->server)),
					 rig->now);
		rig_run(rig, 500);
	}
	sent = rig->client.sent;
	rig_run(rig, 10 * SECOND);
	assert_int_equal(rig->client.sent, sent);
	run_slow_steps(rig);
	rig_assert_up(rig);
}

static void a_refusal_on_a_thread_keeps_its_cause(void **state)
{
	struct rig *rig = *state;

	rig->server.tls.peer.name = "somebody else";
	start_lending(rig);
	run_slow_steps(rig);
	assert_true(proto_session_refused_peer(rig->server.session));
	assert_non_null(strstr(rig->server.end_cause.text, "verify-x509-name"));
	assert_non_null(strstr(rig->client.end_cause.text, "TLS alert"));
}

static void an_error_on_a_thread_keeps_its_cause(void **state)
{
	struct rig *rig = *state;

	rig->server.tls.groups = "secp384r1";
	rig->client.tls.groups = "secp256r1";
	start_lending(rig);
	run_slow_steps(rig);
	assert_string_equal(rig->server.end_cause.text, "TLS failed: no suitable key share");
}

/* This step verifies the certificate, and so reads the rules and the earlier certificate. */
static void a_step_outlives_its_session_and_credentials(void **state)
{
	struct rig *rig = *state;
	struct proto_tls_step *step;

	rig->server.tls.peer.name = "client";
	rig->client.tls.groups = "X25519";
	start_rekey(rig);
	proto_session_resume_tls(rig->server.session, on_a_thread(take_step(&rig->server)),
				 rig->now);
	rig_run(rig, 100);
	step = take_step(&rig->server);
	rig_stop(rig);
	assert_non_null(SSL_get0_peer_certificate(on_a_thread(step)->ssl));
	proto_tls_step_free(step);
}

static void a_step_of_another_key_state_is_dropped(void **state)
{
	struct rig *rig = *state;
	struct proto_tls_step *stale;

	start_rekey(rig);
	stale = take_step(&rig->server);
	start_rekey(rig);
	proto_session_resume_tls(rig->server.session, on_a_thread(stale), rig->now);
	run_slow_steps(rig);
	rig_run(rig, 60 * SECOND);
	assert_int_equal(rig->server.swaps, 1);
	rig_assert_up(rig);
}

static void a_final_message_waits_for_the_step(void **state)
{
	struct rig *rig = *state;

	/* With a login, the client does not swap to the key that the server never installs. */
	rig->username = "user";
	start_rekey(rig);
	proto_session_close(rig->server.session, "RESTART", rig->now);
	run_slow_steps(rig);
	assert_string_equal(rig->client.last_message, "RESTART");
}

static void hand_window_ends_a_session_whose_step_is_out(void **state)
{
	struct rig *rig = *state;

	start_lending(rig);
	rig_run(rig, 61 * SECOND);
	assert_non_null(strstr(rig->server.end_cause.text, "hand-window"));
	run_slow_steps(rig);
	assert_false(rig->server.authenticated);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		rig_test(a_flight_longer_than_the_window_is_not_sent_again),
		rig_test(a_refusal_on_a_thread_keeps_its_cause),
		rig_test(an_error_on_a_thread_keeps_its_cause),
		rig_test(a_step_outlives_its_session_and_credentials),
		rig_test(a_step_of_another_key_state_is_dropped),
		rig_test(a_final_message_waits_for_the_step),
		rig_test(hand_window_ends_a_session_whose_step_is_out),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
