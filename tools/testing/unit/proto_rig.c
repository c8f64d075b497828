// SPDX-License-Identifier: MIT
/* Runs a client and a server session against each other; see proto_rig.h. */
#include "proto_rig.h"

#include <netinet/in.h>
#include <stdlib.h>
#include <sys/param.h>

#include "proto/tls_step.h"

#define LATENCY_MS	10
#define MAX_ROUTES	1000

static bool chance(struct rig *rig, unsigned int percent)
{
	return (unsigned int)rand_r(&rig->seed) % 100 < percent;
}

static void enqueue(struct rig *rig)
{
	struct rig_packet *packet = &rig->in_flight[rig->in_flight_count++];

	assert_true(rig->in_flight_count < RIG_MAX_IN_FLIGHT);
	*packet = rig->last_sent;
	packet->arrival = rig->now + LATENCY_MS +
			  rand_r(&rig->seed) % (rig->jitter_ms + 1);
}

static void on_send(void *owner, const uint8_t *packet, size_t len)
{
	struct rig_end *end = owner;
	struct rig *rig = end->rig;

	assert_in_range(len, 1, PROTO_MAX_SENT_PACKET);
	end->sent++;
	rig->last_sent.to = end->peer;
	rig->last_sent.len = len;
	memcpy(rig->last_sent.data, packet, len);
	if (end->mute || chance(rig, rig->loss_percent))
		return;
	enqueue(rig);
	if (chance(rig, rig->duplicate_percent))
		enqueue(rig);
}

static void start_data(struct rig_end *end)
{
	struct errmsg cause;

	if (proto_session_start_data(end->session, &end->ncp, end->rig->now,
				     &cause))
		fail_msg("%s", cause.text);
	assert_non_null(end->slots[OVPN_KEY_SLOT_PRIMARY].cipher);
}

static void serve(struct rig *rig, struct key_method_msg key_msg)
{
	static char routes[MAX_ROUTES][48];
	struct rig_end *end = &rig->server;
	struct ncp_push push;
	const char *options[MAX_ROUTES + COUNT_OF(push.options)];
	struct errmsg cause;
	size_t count;

	if (rig->peer_info)
		key_msg.peer_info = rig->peer_info;
	if (ncp_choose(&end->ncp, &push, &end->config.offer, &key_msg, 5,
		       &cause)) {
		proto_session_close(end->session, PROTO_NO_SHARED_CIPHER, rig->now);
		return;
	}
	start_data(end);
	if (rig->never_push)
		return;

	for (count = 0; count < MIN(rig->routes, MAX_ROUTES); count++) {
		snprintf(routes[count], sizeof(routes[0]),
			 "route 10.%zu.%zu.0 255.255.255.0", count / 256,
			 count % 256);
		options[count] = routes[count];
	}
	for (size_t i = 0; i < push.count; i++)
		options[count++] = push.options[i];
	assert_int_equal(proto_push_send(end->session, options, count, rig->now,
					 &cause), 0);
}

/* Returns whether to answer at once. */
static bool count_callback(struct rig_end *end, enum rig_callback callback)
{
	end->asked[callback]++;
	return !end->defers[callback];
}

static void on_check_metadata(void *owner, const struct proto_metadata *metadata)
{
	struct rig_end *end = owner;

	end->metadata = *metadata;
	if (count_callback(end, RIG_METADATA))
		proto_session_proceed(end->session, end->rig->now);
}

static void on_check_certificate(void *owner, const struct proto_identity *peer)
{
	struct rig_end *end = owner;

	end->peer_identity = *peer;
	if (count_callback(end, RIG_CERTIFICATE))
		proto_session_proceed(end->session, end->rig->now);
}

static void on_check_login(void *owner, const struct key_method_msg *key_msg, bool rekey)
{
	struct rig_end *end = owner;

	assert_int_equal(rekey, end->asked[RIG_LOGIN] > 0);
	snprintf(end->login, sizeof(end->login), "%s:%s", key_msg->username,
		 key_msg->password);
	if (count_callback(end, RIG_LOGIN))
		proto_session_approve(end->session, end->rig->now);
}

static void on_need_login(void *owner, bool rekey)
{
	struct rig_end *end = owner;
	const struct rig *rig = end->rig;

	assert_int_equal(rekey, end->asked[RIG_LOGIN] > 0);
	if (count_callback(end, RIG_LOGIN))
		proto_session_login(end->session, rig->username ?: "",
				    rig->password ?: "", rig->now);
}

static bool on_run_tls(void *owner, struct proto_tls_step *step, bool rekey)
{
	struct rig_end *end = owner;

	if (!end->lends_steps)
		return false;
	assert_null(end->step);
	end->step = step;
	end->step_is_rekey = rekey;
	return true;
}

static void on_authenticated(void *owner, const struct key_method_msg *key_msg)
{
	struct rig_end *end = owner;
	struct errmsg cause;

	assert_false(end->authenticated);
	assert_string_equal(key_msg->password, "");
	end->authenticated = true;
	if (end->config.offer.p2p) {
		if (proto_session_negotiate_p2p(end->session, &end->ncp, &cause))
			proto_session_refuse(end->session, cause.text, end->rig->now);
		else
			start_data(end);
	} else if (end->tls.server) {
		serve(end->rig, *key_msg);
	} else {
		ncp_result_init(&end->ncp, &end->config.offer, key_msg);
	}
}

static void on_message(void *owner, const char *text)
{
	struct rig_end *end = owner;
	struct errmsg cause;

	end->messages++;
	snprintf(end->last_message, sizeof(end->last_message), "%s", text);
	if (strncmp(text, "PUSH_REPLY", 10) != 0 || end->slots[0].cipher ||
	    proto_pull_add(&end->pull, text, &cause) != 1)
		return;

	for (size_t i = 0; i < end->pull.count; i++)
		assert_true(ncp_pull(&end->ncp, &end->config.offer,
				     end->pull.options[i], &cause) >= 0);
	start_data(end);
}

static void assert_peer_can_decrypt(const struct rig_end *end)
{
	const struct proto_data_key *ours = &end->slots[OVPN_KEY_SLOT_PRIMARY];
	const struct proto_data_key *theirs = end->peer->slots;

	if (theirs->key_id != ours->key_id)
		theirs++;
	assert_non_null(ours->cipher);
	assert_ptr_equal(ours->cipher, theirs->cipher);
	assert_int_equal(ours->key_id, theirs->key_id);
	assert_int_equal(ours->epoch, theirs->epoch);
	assert_memory_equal(&ours->encrypt, &theirs->decrypt,
			    sizeof(ours->encrypt));
	assert_memory_not_equal(&ours->encrypt, &ours->decrypt,
				sizeof(ours->encrypt));
}

static void on_install_key(void *owner, enum ovpn_key_slot slot,
			   const struct proto_data_key *key)
{
	struct rig_end *end = owner;
	const struct proto_data_key *primary = &end->slots[OVPN_KEY_SLOT_PRIMARY];

	assert_int_equal(slot, primary->cipher ? OVPN_KEY_SLOT_SECONDARY :
						 OVPN_KEY_SLOT_PRIMARY);
	if (end->failed_rekeys || end->peer->failed_rekeys)
		assert_int_not_equal(key->key_id, primary->key_id);
	else
		assert_int_equal(key->key_id, primary->cipher ? primary->key_id % 7 + 1 : 0);
	assert_memory_not_equal(&key->encrypt, &primary->encrypt,
				sizeof(key->encrypt));
	end->slots[slot] = *key;

	/* The key that has just been replaced must be out of use. */
	if (slot == OVPN_KEY_SLOT_SECONDARY)
		assert_peer_can_decrypt(end->peer);
}

static void on_swap_keys(void *owner)
{
	struct rig_end *end = owner;
	struct proto_data_key old = end->slots[0];

	end->slots[0] = end->slots[1];
	end->slots[1] = old;
	end->swaps++;
	assert_peer_can_decrypt(end);
}

static void on_retire_key(void *owner)
{
	struct rig_end *end = owner;

	assert_non_null(end->slots[OVPN_KEY_SLOT_SECONDARY].cipher);
	end->slots[OVPN_KEY_SLOT_SECONDARY] = (struct proto_data_key){};
}

static void on_rekey_failed(void *owner, const char *cause)
{
	struct rig_end *end = owner;

	assert_true(*cause);
	end->failed_rekeys++;
}

static void on_ended(void *owner, const char *cause)
{
	struct rig_end *end = owner;

	assert_false(end->ended);
	end->ended = true;
	errmsg_set(&end->end_cause, "%s", cause ? cause : "");
}

static const struct proto_session_ops ops = {
	.send = on_send,
	.check_metadata = on_check_metadata,
	.check_certificate = on_check_certificate,
	.check_login = on_check_login,
	.need_login = on_need_login,
	.run_tls = on_run_tls,
	.authenticated = on_authenticated,
	.message = on_message,
	.install_key = on_install_key,
	.swap_keys = on_swap_keys,
	.retire_key = on_retire_key,
	.rekey_failed = on_rekey_failed,
	.ended = on_ended,
};

static void setup_end(struct rig *rig, struct rig_end *end,
		      struct credential *credential)
{
	bool server = end == &rig->server;

	credential_make(credential, (struct credential_spec){
		.name = server ? "server" : "client",
		.issuer = &rig->ca,
		.usage = server ? "serverAuth" : "clientAuth",
	});
	end->tls = (struct proto_tls_config){
		.server = server,
		.ca = rig->ca.cert,
		.cert = credential->cert,
		.key = credential->key,
		.peer.remote_cert = server ? PROTO_REMOTE_CERT_CLIENT :
					     PROTO_REMOTE_CERT_SERVER,
	};
	end->config = (struct proto_session_config){
		.offer.ciphers = { proto_cipher_find("AES-256-GCM") },
		.offer.tun_mtu = 1500,
		.hand_window = 60,
		.tran_window = 3600,
	};
}

int rig_setup(void **state)
{
	struct rig *rig = calloc(1, sizeof(*rig));

	if (!rig)
		return -1;
	credential_make(&rig->ca,
			(struct credential_spec){ .name = "ca", .usage = "CA" });
	setup_end(rig, &rig->client, &rig->client_credential);
	setup_end(rig, &rig->server, &rig->server_credential);
	*state = rig;
	return 0;
}

static void start_end(struct rig *rig, struct rig_end *end)
{
	bool server = end == &rig->server;
	struct errmsg cause;

	*end = (struct rig_end){
		.tls = end->tls,
		.config = end->config,
		.rig = rig,
		.peer = server ? &rig->client : &rig->server,
	};
	end->config.tls = proto_tls_new(&end->tls, &cause);
	if (!end->config.tls)
		fail_msg("%s", cause.text);
	end->config.wrap = wrap_make_from((struct proto_wrap_config){
		.mode = rig->wrap_mode,
		.server = server,
		.v2_key = server ? rig->v2_server_key : rig->v2_client_key,
		.force_cookie = rig->force_cookie,
		.max_age_days = rig->max_age_days,
	}, server ? 0 : rig->client_static_key);
	if (server && !end->config.tcp)
		rig->cookie_ctx = proto_cookie_new(end->config.wrap,
						   end->config.hand_window);
	else
		end->session = proto_session_new(&end->config, &ops, end,
						 rig->now, RIG_WALL_CLOCK);
}

void rig_start(struct rig *rig)
{
	rig_stop(rig);
	start_end(rig, &rig->client);
	start_end(rig, &rig->server);
}

static void stop_end(struct rig_end *end)
{
	proto_session_free(end->session);
	proto_tls_step_free(end->step);
	end->step = NULL;
	proto_pull_clear(&end->pull);
	proto_tls_put((struct proto_tls *)end->config.tls);
	proto_wrap_put((struct proto_wrap *)end->config.wrap);
	end->session = NULL;
	end->config.tls = NULL;
	end->config.wrap = NULL;
}

void rig_stop(struct rig *rig)
{
	stop_end(&rig->client);
	stop_end(&rig->server);
	proto_cookie_free(rig->cookie_ctx);
	rig->cookie_ctx = NULL;
	rig->in_flight_count = 0;
}

int rig_teardown(void **state)
{
	rig_stop(*state);
	free(*state);
	return 0;
}

static void check_cookie_handshake(struct rig *rig, const struct rig_packet *packet)
{
	const struct sockaddr_in from = { .sin_family = AF_INET };
	struct rig_end *end = &rig->server;
	struct proto_cookie_result result;

	switch (proto_cookie_receive(rig->cookie_ctx, packet->data, packet->len,
				     (const struct sockaddr *)&from, rig->now,
				     RIG_WALL_CLOCK, &result)) {
	case PROTO_COOKIE_REPLY:
		on_send(end, result.reply, result.reply_len);
		break;
	case PROTO_COOKIE_ACCEPT:
		assert_null(end->session);
		rig->client_session_id = result.session_ids.client_session_id;
		end->session = proto_session_accept(&end->config, &ops, end,
						    &result.session_ids, rig->now,
						    RIG_WALL_CLOCK);
		break;
	case PROTO_COOKIE_REFUSE:
		end->last_drop = result.cause;
		break;
	case PROTO_COOKIE_IGNORE:
		break;
	}
}

static bool is_new_client(const struct rig *rig, const struct rig_packet *packet)
{
	uint64_t session_id = 0;

	proto_packet_peek(packet->data, packet->len, &session_id);
	return !rig->server.session || session_id != rig->client_session_id;
}

static void deliver(struct rig *rig, size_t index)
{
	struct rig_packet packet = rig->in_flight[index];
	bool needs_cookie;

	rig->in_flight_count--;
	memmove(&rig->in_flight[index], &rig->in_flight[index + 1],
		(rig->in_flight_count - index) * sizeof(packet));
	needs_cookie = packet.to == &rig->server && rig->cookie_ctx && is_new_client(rig, &packet);
	if (needs_cookie)
		check_cookie_handshake(rig, &packet);
	if (!needs_cookie || !is_new_client(rig, &packet))
		proto_session_receive(packet.to->session, packet.data, packet.len,
				      rig->now, &packet.to->last_drop);
}

static uint64_t deadline(const struct rig_end *end)
{
	return end->session ? proto_session_deadline(end->session) : PROTO_NEVER;
}

void rig_run(struct rig *rig, uint64_t ms)
{
	uint64_t until = rig->now + ms;

	for (;;) {
		struct rig_end *end = deadline(&rig->client) <=
				      deadline(&rig->server) ? &rig->client :
							       &rig->server;
		uint64_t next = deadline(end);
		size_t first = rig->in_flight_count;

		for (size_t i = 0; i < rig->in_flight_count; i++) {
			if (rig->in_flight[i].arrival < next) {
				next = rig->in_flight[i].arrival;
				first = i;
			}
		}
		rig->now = MIN(MAX(next, rig->now), until);
		if (next > until)
			return;

		if (first < rig->in_flight_count) {
			deliver(rig, first);
		} else {
			proto_session_tick(end->session, rig->now);
			/*
			 * A deadline that is already due would make the daemon's event
			 * loop spin.
			 */
			assert_true(deadline(end) > rig->now);
		}
	}
}

void rig_assert_up(const struct rig *rig)
{
	if (rig->client.ended || rig->server.ended)
		fail_msg("client: '%s', server: '%s'", rig->client.end_cause.text,
			 rig->server.end_cause.text);
	assert_peer_can_decrypt(&rig->client);
	assert_peer_can_decrypt(&rig->server);
}

void rig_connect(struct rig *rig)
{
	rig_start(rig);
	rig_run(rig, 1000);
	rig_assert_up(rig);
}
