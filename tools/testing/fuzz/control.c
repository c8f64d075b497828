// SPDX-License-Identifier: MIT
/*
 * Fuzzes control packets, through the cookie exchange and the sessions of a real
 * handshake. The first byte chooses the set-up. Each later step is a byte and a
 * length-prefixed chunk. The byte selects the action, the end that sends, the number of
 * round trips and the delay.
 */
#include <netinet/in.h>

#include "../unit/proto_fixtures.h"
#include "common/genkey.h"
#include "proto/session_private.h"
#include "targets.h"

#define MAX_STEPS	32
#define MAX_QUEUED	64
#define WRAPPINGS	4

enum action {
	SEND_RAW,	/* as anyone can */
	SEND_WRAPPED,	/* as anyone with the tls-auth or tls-crypt key can */
	SEND_IN_TLS,	/* as the peer itself can */
	REKEY,
};

struct end {
	struct end *peer;
	struct proto_session_config config;
	struct proto_session *session;
	struct proto_cookie_ctx *cookie_ctx;
	bool has_key;
	size_t queued;		/* for its peer */
	struct reader queue[MAX_QUEUED];
};

static struct proto_tls *tls[2];
static struct proto_wrap *wraps[WRAPPINGS][2];
static uint64_t now;

static void make_credentials(void)
{
	char v2_keys[2][PROTO_KEY_TEXT_SIZE];
	static struct credential own;
	struct errmsg cause;

	credential_make(&own, (struct credential_spec){ .name = "both" });
	fuzz_check(!proto_genkey_v2_server(v2_keys[1], &cause) &&
		   !proto_genkey_v2_client(v2_keys[0], v2_keys[1], NULL, 0, &cause));
	for (int server = 0; server <= 1; server++) {
		const struct proto_tls_config config = {
			.server = server, .ca = own.cert, .cert = own.cert, .key = own.key,
		};

		tls[server] = proto_tls_new(&config, &cause);
		fuzz_check(tls[server]);
		for (int i = 0; i < WRAPPINGS; i++)
			wraps[i][server] = wrap_make_from((struct proto_wrap_config){
				.mode = MIN(i, PROTO_WRAP_TLS_CRYPT),
				.server = server,
				.v2_key = i > PROTO_WRAP_TLS_CRYPT ? v2_keys[server] : NULL,
			}, 0);
	}
}

static void on_send(void *owner, const uint8_t *packet, size_t len)
{
	struct end *end = owner;

	if (end->queued < MAX_QUEUED)
		end->queue[end->queued++] = (struct reader){ fuzz_copy(packet, len), .left = len };
}

static void on_authenticated(void *owner, const struct key_method_msg *key_msg)
{
	struct end *end = owner;
	struct ncp_result ncp;
	struct errmsg cause;

	fuzz_check(!*key_msg->password);
	if (proto_session_negotiate_p2p(end->session, &ncp, &cause) ||
	    proto_session_start_data(end->session, &ncp, now, &cause))
		proto_session_close(end->session, "AUTH_FAILED", now);
}

static void on_message(void *owner __always_unused, const char *text)
{
	fuzz_check(*text && !has_control_char(text, strlen(text)));
}

static void on_install_key(void *owner, enum ovpn_key_slot slot,
			   const struct proto_data_key *key)
{
	struct end *end = owner;

	fuzz_check(key->cipher && end->has_key == (slot == OVPN_KEY_SLOT_SECONDARY));
	fuzz_check(sk_X509_num(proto_session_chain(end->session)) == 1);
	end->has_key = true;
}

static void on_key_moved(void *owner)
{
	fuzz_check(((struct end *)owner)->has_key);
}

static void on_ended(void *owner __always_unused, const char *cause)
{
	fuzz_check(!cause || !has_control_char(cause, strlen(cause)));
}

static const struct proto_session_ops ops = {
	.send = on_send,
	.authenticated = on_authenticated,
	.message = on_message,
	.install_key = on_install_key,
	.swap_keys = on_key_moved,
	.retire_key = on_key_moved,
	.ended = on_ended,
};

static void check_cookie_handshake(struct end *end, struct reader packet)
{
	const struct sockaddr_in from = { .sin_family = AF_INET };
	struct proto_cookie_result result;
	enum proto_cookie_verdict verdict;

	verdict = proto_cookie_receive(end->cookie_ctx, packet.at, packet.left,
				       (const struct sockaddr *)&from, now, 1, &result);
	if (verdict == PROTO_COOKIE_REPLY)
		on_send(end, result.reply, result.reply_len);
	if (verdict == PROTO_COOKIE_ACCEPT)
		end->session = proto_session_accept(&end->config, &ops, end,
						    &result.session_ids, now, 1);
}

static void deliver_queue(struct end *from)
{
	struct end *to = from->peer;
	struct errmsg cause;

	for (size_t i = 0; i < from->queued; i++) {
		struct reader packet = from->queue[i];

		if (!to->session)
			check_cookie_handshake(to, packet);
		if (to->session)
			proto_session_receive(to->session, packet.at, packet.left, now,
					      &cause);
		free((void *)packet.at);
	}
	from->queued = 0;
}

/* Lets @pause milliseconds pass, and then delivers the packets of @round_trips. */
static void run(struct end ends[2], unsigned int round_trips, uint64_t pause)
{
	now += pause;
	for (unsigned int i = 0; i < 2 * round_trips; i++) {
		struct end *end = &ends[i % 2];

		if (end->session) {
			proto_session_tick(end->session, now);
			/*
			 * A deadline that is already due would make the daemon's event
			 * loop spin.
			 */
			fuzz_check(proto_session_deadline(end->session) > now);
		}
		deliver_queue(end);
	}
}

static void send_wrapped(struct end *end, struct reader chunk)
{
	struct proto_session *session = end->session;
	uint8_t wire[PROTO_MAX_SENT_PACKET];
	struct control_packet packet;

	if (chunk.left <= CONTROL_MAX_PAYLOAD && control_decode(&packet, chunk.at, chunk.left))
		on_send(end, wire, tls_wrap_packet(&session->tls_wrap, &packet, wire));
}

static void act(struct end *end, enum action action, struct reader chunk)
{
	struct key_state *key_state = end->session ? end->session->key_state : NULL;
	struct errmsg cause;

	if (action == SEND_RAW || !key_state)
		on_send(end, chunk.at, chunk.left);
	else if (action == SEND_WRAPPED)
		send_wrapped(end, chunk);
	else if (action == REKEY)
		proto_session_rekey(end->session, key_state->key_id, now);
	else if (key_state->step > HANDSHAKE_TLS && chunk.left)
		key_state_write(key_state, chunk.at, chunk.left, &cause);
}

static void start(struct end *end, uint8_t setup, bool server)
{
	end->config = (struct proto_session_config){
		.tls = tls[server],
		.wrap = wraps[setup % WRAPPINGS][server],
		.offer = { .ciphers = { proto_cipher_find("AES-256-GCM") }, .p2p = true },
		.tcp = setup & 4,
		.hand_window = 60,
		.tran_window = 60,
	};
	if (server && !end->config.tcp)
		end->cookie_ctx = proto_cookie_new(end->config.wrap, end->config.hand_window);
	else
		end->session = proto_session_new(&end->config, &ops, end, now, 1);
}

static void stop(struct end *end)
{
	while (end->queued)
		free((void *)end->queue[--end->queued].at);
	proto_session_free(end->session);
	proto_cookie_free(end->cookie_ctx);
}

bool fuzz_control(const uint8_t *data, size_t len)
{
	struct end ends[2] = { { .peer = &ends[1] }, { .peer = &ends[0] } };
	struct reader r = { .at = data, .left = len };
	uint8_t setup = read_number(&r, 1);

	if (!tls[0])
		make_credentials();
	now = 1;
	start(&ends[0], setup, false);
	start(&ends[1], setup, true);
	for (int i = 0; i < MAX_STEPS && r.left && !r.overrun; i++) {
		uint8_t step = read_number(&r, 1);

		act(&ends[step & 1], step >> 1 & 3, fuzz_next_chunk(&r));
		run(ends, step >> 3 & 7, (step >> 6) * (step >> 6) * 7000ULL);
	}
	stop(&ends[0]);
	stop(&ends[1]);
	return ends[0].has_key && ends[1].has_key;
}
