// SPDX-License-Identifier: MIT
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "connection/private.h"
#include "proto/push.h"
#include "util/log.h"

void connection_schedule(struct connection *connection)
{
	uint64_t deadline = 0;

	if (connection->state != CONNECTION_FINISHED)
		deadline = MIN(proto_session_deadline(connection->session),
			       connection->linger_end);

	if (deadline == PROTO_NEVER)
		timer_stop(connection->timer);
	else
		timer_start(connection->timer,
			    deadline - MIN(deadline, connection_now(connection)));
}

static void connection_free(struct connection *connection)
{
	if (connection->session)
		proto_session_free(connection->session);
	free(connection->peer_info);
	timer_free(connection->timer);
	free(connection);
}

static void on_timer(void *arg)
{
	struct connection *connection = arg;

	if (connection_now(connection) >= connection->linger_end)
		connection->state = CONNECTION_FINISHED;
	if (connection->state == CONNECTION_FINISHED) {
		data_release(connection);
		connection->events->released(connection->owner);
		connection_free(connection);
		return;
	}
	proto_session_tick(connection->session, connection_now(connection));
	connection_schedule(connection);
}

static void go_down(struct connection *connection, const char *reason,
		    bool keep_stream)
{
	const struct traffic *traffic = &connection->traffic;
	bool had_peer = connection->peer;
	char text[640];
	size_t len;

	/* First, since @reason may be the data plane's own cause. */
	len = snprintf(text, sizeof(text), "%.480s", reason);

	verify_cancel(connection);
	if (had_peer && data_stop(connection, keep_stream))
		snprintf(text + len, sizeof(text) - len,
			 "; received %" PRIu64 " bytes in %" PRIu64 " packets, sent %" PRIu64 " bytes in %" PRIu64 " packets",
			 traffic->rx_bytes, traffic->rx_packets, traffic->tx_bytes,
			 traffic->tx_packets);
	else if (had_peer)
		snprintf(text + len, sizeof(text) - len, "; its counters are lost");
	connection->events->down(connection->owner, text);
}

void connection_end(struct connection *connection, enum connection_end end,
		    const char *reason, const char *final_msg,
		    unsigned int linger_ms)
{
	bool handed_over = connection->transport->tcp && !connection->transport->reading;
	bool was_open = connection->state == CONNECTION_OPEN;

	if (connection->state == CONNECTION_FINISHED)
		return;

	/* Such a stream ends with its peer, which only last words are worth keeping. */
	if (handed_over && was_open && !final_msg)
		linger_ms = LINGER_NONE_MS;
	connection->state = linger_ms ? CONNECTION_LINGERING : CONNECTION_FINISHED;
	connection->linger_end = MIN(connection->linger_end,
				     connection_now(connection) + linger_ms);

	if (was_open) {
		connection->end = end;
		go_down(connection, reason, handed_over && linger_ms);
		if (handed_over && !connection->linger_peer)
			connection->state = CONNECTION_FINISHED;
		proto_session_close(connection->session, final_msg,
				    connection_now(connection));
	}
	connection_schedule(connection);
}

void connection_close(struct connection *connection, const char *reason,
		      const char *final_msg, unsigned int linger_ms)
{
	connection_end(connection, CONNECTION_END_CLOSED, reason, final_msg, linger_ms);
}

static void session_send(void *owner, const uint8_t *packet, size_t len)
{
	struct connection *connection = owner;
	struct dataplane *plane = connection->ctx->dataplane;
	struct dataplane_peer *peer = connection->peer ?: connection->linger_peer;
	const char *problem = NULL;

	if (connection->state == CONNECTION_FINISHED)
		return;

	if (!peer) {
		int err = transport_send(connection->transport, &connection->path,
					 packet, len);

		if (err)
			problem = strerror(-err);
	} else if (!plane->ops->send_control(plane, peer, packet, len)) {
		problem = plane->cause.text;
	}

	/* The session sends it again. Strangers get no line in the log. */
	if (problem && !connection->send_failed &&
	    (connection->authenticated || !connection->ctx->config->is_server)) {
		log_warn("%s: cannot send: %s", connection->label, problem);
		connection->send_failed = true;
	}
}

void connection_set_path(struct connection *connection, const struct path *path)
{
	const char *name = connection->name;

	connection->path = *path;
	snprintf(connection->label, sizeof(connection->label), "%s%s%s", name,
		 *name ? "/" : "", endpoint_text(&path->remote).s);
}

void connection_rename(struct connection *connection, const char *common_name)
{
	memccpy(connection->name, common_name, '\0', sizeof(connection->name) - 1);
	connection_set_path(connection, &connection->path);
}

static void note_key_msg(struct connection *connection)
{
	if (connection->authenticated)
		return;
	connection->authenticated = true;
	connection->key_msg = proto_session_key_msg(connection->session);
	connection_rename(connection, connection->identity.common_name);
	log_detail("%s: authenticated over %s as %s", connection->label,
		   proto_session_tls_version(connection->session),
		   *connection->identity.subject ? connection->identity.subject :
						   "one without a certificate");
}

static void session_check_login(void *owner, const struct key_method_msg *key_msg,
				bool rekey)
{
	struct connection *connection = owner;

	note_key_msg(connection);
	if (connection->events->check_login)
		connection->events->check_login(connection->owner, key_msg, rekey);
	else
		connection_approve(connection);
}

static void session_need_login(void *owner, bool rekey)
{
	struct connection *connection = owner;

	if (connection->events->need_login)
		connection->events->need_login(connection->owner, rekey);
	else
		connection_send_login(connection, NULL, NULL);
}

static void session_authenticated(void *owner, const struct key_method_msg *key_msg)
{
	struct connection *connection = owner;

	note_key_msg(connection);
	connection->events->authenticated(connection->owner, key_msg);
}

static void session_message(void *owner, const char *text)
{
	struct connection *connection = owner;

	connection->events->message(connection->owner, text);
}

static void session_rekey_failed(void *owner, const char *cause)
{
	const struct connection *connection = owner;

	log_warn("%s: a rekey failed, so the old key stays in use while we try again: %s",
		 connection->label, cause);
}

static void session_ended(void *owner, const char *cause)
{
	struct connection *connection = owner;
	bool was_open = connection->state == CONNECTION_OPEN;

	connection->state = CONNECTION_FINISHED;
	if (!was_open)
		return;
	if (proto_session_refused_peer(connection->session))
		connection->end = CONNECTION_END_CERTIFICATE;
	else if (proto_session_was_abandoned(connection->session))
		connection->end = CONNECTION_END_ABANDONED;
	else
		connection->end = CONNECTION_END_TLS;
	go_down(connection, cause, false);
}

static const struct proto_session_ops session_ops = {
	.send = session_send,
	.check_metadata = verify_metadata,
	.check_certificate = verify_certificate,
	.check_login = session_check_login,
	.need_login = session_need_login,
	.authenticated = session_authenticated,
	.message = session_message,
	.install_key = data_install_key,
	.swap_keys = data_swap_keys,
	.retire_key = data_retire_key,
	.peer_uses_key = data_peer_uses_key,
	.rekey_failed = session_rekey_failed,
	.ended = session_ended,
};

bool connection_check_result(struct connection *connection, int err,
			     const struct errmsg *cause)
{
	if (err)
		connection_abort(connection, cause->text);
	connection_schedule(connection);
	return connection->state == CONNECTION_OPEN;
}

void connection_approve(struct connection *connection)
{
	if (connection->state != CONNECTION_OPEN)
		return;
	proto_session_approve(connection->session, connection_now(connection));
	connection_schedule(connection);
}

void connection_send_login(struct connection *connection, const char *username,
			   const char *password)
{
	if (connection->state != CONNECTION_OPEN)
		return;
	proto_session_login(connection->session, username ?: "", password ?: "",
			    connection_now(connection));
	connection_schedule(connection);
}

void connection_defer_login(struct connection *connection, unsigned int seconds,
			    const char *info)
{
	char text[PROTO_MAX_MESSAGE + 2];
	int err;

	if (connection->state != CONNECTION_OPEN)
		return;
	snprintf(text, sizeof(text), "INFO_PRE,%s", info ?: "");
	err = proto_session_defer(connection->session, seconds, connection_now(connection));
	connection_schedule(connection);
	if (err || (info && !connection_send(connection, text)))
		connection_close(connection, "the notice of a pending login cannot be sent, or is too long",
				 "AUTH_FAILED", LINGER_FULL_MS);
}

bool connection_agree_p2p(struct connection *connection, struct ncp_result *ncp)
{
	struct errmsg cause;

	if (!proto_session_negotiate_p2p(connection->session, ncp, &cause))
		return true;
	connection_end(connection, CONNECTION_END_TLS, cause.text, NULL, LINGER_BRIEF_MS);
	return false;
}

bool connection_send(struct connection *connection, const char *text)
{
	int err;

	if (connection->state != CONNECTION_OPEN)
		return false;
	err = proto_session_send(connection->session, text, connection_now(connection));
	connection_schedule(connection);
	return !err;
}

bool connection_push(struct connection *connection, const char *const *options,
		     size_t count)
{
	struct errmsg cause;
	int err = proto_push_send(connection->session, options, count,
				  connection_now(connection), &cause);

	return connection_check_result(connection, err, &cause);
}

bool connection_receive(struct connection *connection, const uint8_t *packet,
			size_t len, struct errmsg *cause)
{
	int err;

	if (connection->state == CONNECTION_FINISHED)
		return !errmsg_set(cause, "the connection has ended");
	err = proto_session_receive(connection->session, packet, len,
				    connection_now(connection), cause);
	connection_schedule(connection);
	return !err;
}

static struct proto_session *open_session(struct connection *connection,
					  const struct config *config,
					  const struct proto_session_ids *session_ids,
					  bool dialled)
{
	uint64_t now = connection_now(connection);
	struct proto_session_config settings;

	if (!settings_make(&settings, connection, config))
		return NULL;
	settings.sends_first_reset = dialled;
	connection->peer_info = (char *)settings.peer_info;
	connection->offer = settings.offer;
	if (session_ids)
		return proto_session_accept(&settings, &session_ops, connection,
					    session_ids, now, time(NULL));
	return proto_session_new(&settings, &session_ops, connection, now, time(NULL));
}

static struct connection *start(struct connection like, const struct config *config,
				const struct proto_session_ids *session_ids, bool dialled)
{
	struct connection *connection = malloc(sizeof(*connection));

	if (!connection)
		return NULL;
	*connection = like;
	connection->linger_end = PROTO_NEVER;
	connection_set_path(connection, &like.path);

	connection->timer = timer_new(like.ctx->loop, on_timer, connection);
	connection->session = open_session(connection, config, session_ids, dialled);
	if (!connection->timer || !connection->session) {
		connection_free(connection);
		return NULL;
	}
	connection_schedule(connection);
	return connection;
}

struct connection *connection_new(struct connection_ctx *ctx,
				  struct transport *transport,
				  const struct path *path,
				  const struct proto_session_ids *session_ids,
				  const struct connection_events *events,
				  void *owner)
{
	return start((struct connection){ ctx, events, owner, transport, .path = *path },
		     ctx->config, session_ids, false);
}

struct connection *connection_dial(struct connection_ctx *ctx,
				   const struct config *config,
				   struct transport *transport,
				   const struct path *path,
				   const struct connection_events *events,
				   void *owner)
{
	return start((struct connection){ ctx, events, owner, transport, .path = *path },
		     config, NULL, true);
}
