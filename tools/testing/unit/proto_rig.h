/* SPDX-License-Identifier: MIT */
/*
 * A client and a server session on a simulated network with a simulated clock.
 * Each end keeps two key slots as a data plane would.
 */
#ifndef TESTING_PROTO_RIG_H
#define TESTING_PROTO_RIG_H

#include "proto_fixtures.h"

#define RIG_MAX_IN_FLIGHT	256
#define RIG_WALL_CLOCK	1700000000
#define SECOND		1000ULL

/* The callbacks after which a session waits for an answer. */
enum rig_callback {
	RIG_METADATA,
	RIG_CERTIFICATE,
	RIG_LOGIN,
	RIG_CALLBACKS,
};

struct rig_end {
	/* Change these between rig_setup() and rig_start(). */
	struct proto_tls_config tls;
	struct proto_session_config config;

	struct rig *rig;
	struct rig_end *peer;
	struct proto_session *session;
	struct proto_identity peer_identity;
	struct ncp_result ncp;
	struct proto_pull pull;
	struct proto_data_key slots[2];	/* empty without a cipher */

	bool defers[RIG_CALLBACKS];	/* the test answers these itself */
	unsigned int asked[RIG_CALLBACKS];
	bool lends_steps;		/* the test runs each @step itself */
	struct proto_tls_step *step;
	bool step_is_rekey;
	struct proto_metadata metadata;
	char login[128];		/* "name:password", as the server saw it */
	bool authenticated;

	bool mute;		/* what it sends is lost */
	unsigned int sent, swaps, messages, failed_rekeys;
	char last_message[PROTO_MAX_MESSAGE + 1];
	struct errmsg last_drop;
	bool ended;
	struct errmsg end_cause;	/* empty after a close */
};

struct rig_packet {
	struct rig_end *to;
	uint64_t arrival;
	size_t len;
	uint8_t data[PROTO_MAX_SENT_PACKET];
};

struct rig {
	struct rig_end client, server;
	struct credential ca, client_credential, server_credential;

	/* Change these between rig_setup() and rig_start(). */
	enum proto_wrap_mode wrap_mode;
	uint8_t client_static_key;	/* the server's is 0 */
	const char *v2_server_key, *v2_client_key;
	bool force_cookie;
	unsigned int max_age_days;
	const char *username, *password;
	const char *peer_info;		/* the server takes this for the client's */
	size_t routes;			/* to push */
	bool never_push;

	unsigned int seed, loss_percent, duplicate_percent, jitter_ms;

	uint64_t now;
	struct proto_cookie_ctx *cookie_ctx;
	uint64_t client_session_id;	/* whose cookie the server has accepted */
	struct rig_packet in_flight[RIG_MAX_IN_FLIGHT];
	size_t in_flight_count;
	struct rig_packet last_sent;
};

/* cmocka fixtures; the state is a struct rig. */
int rig_setup(void **state);
int rig_teardown(void **state);

#define rig_test(name) cmocka_unit_test_setup_teardown(name, rig_setup, rig_teardown)

void rig_start(struct rig *rig);

/* Ends both sessions and drops what is in flight, keeping the settings. */
void rig_stop(struct rig *rig);

/*
 * Lets @ms pass. At each swap it asserts that the peer can decrypt what is sent
 * with the new key, which is what makes a rekey free of loss.
 */
void rig_run(struct rig *rig, uint64_t ms);

/* Asserts that both ends are up, and that each can decrypt the other's data. */
void rig_assert_up(const struct rig *rig);

/* rig_start(), a second of rig_run() and rig_assert_up(). */
void rig_connect(struct rig *rig);

#endif
