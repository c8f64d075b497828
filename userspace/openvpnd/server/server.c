// SPDX-License-Identifier: MIT
/* The listening socket, and the server's start and end. */
#include <stdlib.h>
#include <utlist.h>

#include "host/resolve.h"
#include "server/server.h"

static struct visitor *meet_stranger(struct server *server,
				     const uint8_t *packet, size_t len,
				     const struct path *path)
{
	uint64_t now = uv_now(server->daemon->loop);
	struct proto_gate_result result;

	switch (proto_gate_receive(server->gate, packet, len, &path->remote.sa,
				   now, time(NULL), &result)) {
	case PROTO_GATE_IGNORE:
		break;
	case PROTO_GATE_REFUSE:
		if (log_limit_allows(&server->junk_limit, now))
			log_event("%s: refused: %s", endpoint_text(&path->remote).s,
				  result.cause.text);
		break;
	case PROTO_GATE_REPLY:
		transport_send(server->listener, path, result.reply,
			       result.reply_len);
		break;
	case PROTO_GATE_ADMIT:
		return visitor_new(server, NULL, path, &result.admission);
	}
	return NULL;
}

static void on_datagram(void *owner, const uint8_t *packet, size_t len,
			const struct path *path)
{
	uint64_t session_id;
	enum proto_packet_kind kind = proto_packet_peek(packet, len, &session_id);
	struct server *server = owner;
	struct proto_cause cause;
	struct visitor *visitor;

	if (kind == PROTO_PACKET_INVALID || kind == PROTO_PACKET_DATA)
		return;

	visitor = visitor_find(server, path, session_id);
	if (!visitor && !server->stopping)
		visitor = meet_stranger(server, packet, len, path);
	if (visitor &&
	    !connection_receive(visitor->connection, packet, len, &cause) &&
	    visitor->connection->state == CONNECTION_OPEN &&
	    log_limit_allows(&server->junk_limit, uv_now(server->daemon->loop)))
		log_detail("%s: dropped a control packet: %s",
			   visitor->connection->label, cause.text);
}

static void on_accepted(void *owner, struct transport *stream)
{
	struct server *server = owner;

	if (server->stopping)
		transport_close(stream);
	else
		visitor_new(server, stream, &stream->path, NULL);
}

static const struct transport_events listener_events = {
	.packet = on_datagram,
	.accepted = on_accepted,
};

static bool open_listener(struct server *server)
{
	const struct config *config = server->daemon->config;
	struct transport_spec spec = {
		.loop = server->daemon->loop,
		.config = config,
		.tcp = config->protocol.tcp,
		.events = &listener_events,
		.owner = server,
	};
	struct proto_cause cause;

	if (!resolve_local(config, &spec.local))
		return false;
	if (!spec.local.sa.sa_family)
		spec.local.sa.sa_family = config->protocol.family ?: AF_INET;
	endpoint_set_port(&spec.local, config->lport);

	server->listener = transport_open(&spec, &cause);
	if (!server->listener) {
		log_error("%s", cause.text);
		return false;
	}
	log_event("listening on %s %s, with addresses for %u clients",
		  spec.tcp ? "TCP" : "UDP", endpoint_text(&spec.local).s,
		  pool_size(server->pool));
	return true;
}

static void server_destroy(void *state)
{
	struct server *server = state;

	transport_close(server->listener);
	if (server->gate)
		proto_gate_free(server->gate);
	pool_free(server->pool);
	free(server);
}

static void *server_start(struct daemon *daemon)
{
	const struct config *config = daemon->config;
	struct server *server = calloc(1, sizeof(*server));

	if (!server) {
		log_error("out of memory");
		return NULL;
	}
	server->daemon = daemon;
	server->pool = pool_new(config);
	server->gate = proto_gate_new(daemon->credentials.wrap, config->hand_window);

	if (!server->pool || !server->gate) {
		log_error("out of memory");
	} else if (open_listener(server)) {
		return server;
	}
	server_destroy(server);
	return NULL;
}

static void dismiss_all(struct server *server, const char *reason)
{
	const struct config *config = server->daemon->config;
	const char *words = config->exit_notify == 2 ? "RESTART,[N]" : "RESTART";
	struct visitor *visitor;

	DL_FOREACH(server->waiting, visitor)
		connection_abort(visitor->connection, reason);

	/* Each moves to the other list. Over TCP, closing is notice enough. */
	while ((visitor = server->admitted)) {
		if (config->exit_notify && !visitor->stream)
			connection_close(visitor->connection, reason, words,
					 LINGER_EXIT_MS);
		else
			connection_abort(visitor->connection, reason);
	}
}

void server_stop_if_done(struct server *server)
{
	if (server->stopping && !server->waiting)
		uv_stop(server->daemon->loop);
}

static void server_stop(void *state)
{
	struct server *server = state;

	if (server->stopping)
		return;
	server->stopping = true;
	dismiss_all(server, "the server is exiting");
	server_stop_if_done(server);
}

static void server_restart(void *state)
{
	dismiss_all(state, "the server is restarting");
}

const struct role server_role = {
	.start = server_start,
	.stop = server_stop,
	.restart = server_restart,
	.destroy = server_destroy,
};
