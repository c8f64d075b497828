// SPDX-License-Identifier: MIT
/* How visitors come, are found and go. */
#include <search.h>
#include <stdlib.h>
#include <utlist.h>

#include "server/server.h"

static int compare_keys(const void *a, const void *b)
{
	const struct visitor_key *x = a, *y = b;

	if (x->session_id != y->session_id)
		return x->session_id < y->session_id ? -1 : 1;
	return endpoint_compare(&x->remote, &y->remote);
}

struct visitor *visitor_find(struct server *server, const struct path *path,
			     uint64_t session_id)
{
	struct visitor_key key = { path->remote, session_id };
	struct visitor **node = tfind(&key, &server->index, compare_keys);

	return node ? *node : NULL;
}

static void unindex(struct visitor *visitor)
{
	if (visitor->indexed)
		tdelete(visitor, &visitor->server->index, compare_keys);
	visitor->indexed = false;
}

/* Files @visitor under the address that its connection has now. */
static void reindex(void *owner)
{
	struct visitor *visitor = owner;
	const struct path *path = &visitor->connection->path;
	struct server *server = visitor->server;
	struct visitor *squatter;

	unindex(visitor);
	squatter = visitor_find(server, path, visitor->key.session_id);
	if (squatter) {
		unindex(squatter);
		connection_abort(squatter->connection,
				 "another client floated to its address");
	}

	visitor->key.remote = path->remote;
	visitor->indexed = tsearch(visitor, &server->index, compare_keys);
	if (!visitor->indexed)
		connection_abort(visitor->connection, "out of memory");
}

static void start_waiting(struct visitor *visitor)
{
	DL_APPEND(visitor->server->waiting, visitor);
	visitor->server->waiting_count++;
}

static void stop_waiting(struct visitor *visitor)
{
	DL_DELETE(visitor->server->waiting, visitor);
	visitor->server->waiting_count--;
}

void visitor_mark_admitted(struct visitor *visitor)
{
	stop_waiting(visitor);
	visitor->admitted = true;
	DL_APPEND(visitor->server->admitted, visitor);
	visitor->server->admitted_count++;
}

static void visitor_down(void *owner, const char *reason)
{
	struct visitor *visitor = owner;
	const struct connection *connection = visitor->connection;
	struct server *server = visitor->server;

	if (!visitor->admitted) {
		if (connection->authenticated ||
		    log_limit_allows(&server->refusal_limit, uv_now(server->daemon->loop)))
			log_event("%s: refused: %s", connection->label, reason);
		return;
	}

	log_event("%s: disconnected: %s", connection->label, reason);
	pool_release(server->pool, &visitor->lease);
	DL_DELETE(server->admitted, visitor);
	server->admitted_count--;
	visitor->admitted = false;
	start_waiting(visitor);
}

static void visitor_released(void *owner)
{
	struct visitor *visitor = owner;
	struct server *server = visitor->server;

	unindex(visitor);
	stop_waiting(visitor);
	transport_close(visitor->stream);
	free(visitor);
	server_stop_if_done(server);
}

static const struct connection_events connection_events = {
	.authenticated = visitor_authenticated,
	.message = visitor_message,
	.floated = reindex,
	.down = visitor_down,
	.released = visitor_released,
};

static void stream_packet(void *owner, const uint8_t *packet, size_t len,
			  const struct path *path __always_unused)
{
	struct connection *connection = ((struct visitor *)owner)->connection;
	struct proto_cause cause;

	if (!connection_receive(connection, packet, len, &cause) &&
	    !connection->authenticated && connection->state == CONNECTION_OPEN)
		connection_abort(connection, cause.text);
}

static void stream_failed(void *owner, const char *cause)
{
	connection_abort(((struct visitor *)owner)->connection, cause);
}

static const struct transport_events stream_events = {
	.packet = stream_packet,
	.failed = stream_failed,
};

/*
 * The oldest gives way, since a handshake that is going anywhere is soon over.
 * A host that has several waiting pays with one of its own.
 */
static void make_room(struct server *server, const struct path *path)
{
	struct visitor *visitor, *victim = NULL;

	DL_FOREACH(server->waiting, visitor) {
		const struct connection *connection = visitor->connection;

		if (connection->state == CONNECTION_FINISHED)
			continue;
		if (!endpoint_compare_hosts(&connection->path.remote, &path->remote)) {
			victim = visitor;
			break;
		}
		victim = victim ?: visitor;
	}
	if (victim)
		connection_abort(victim->connection,
				 "too many handshakes are unfinished");
}

struct visitor *visitor_new(struct server *server, struct transport *stream,
			    const struct path *path,
			    const struct proto_admission *admission)
{
	struct visitor *visitor = calloc(1, sizeof(*visitor));

	if (server->waiting_count >= SERVER_MAX_WAITING)
		make_room(server, path);
	if (visitor)
		visitor->connection = connection_new(server->daemon,
						     stream ?: server->listener,
						     path, admission,
						     &connection_events, visitor);
	if (!visitor || !visitor->connection) {
		transport_close(stream);
		free(visitor);
		return NULL;
	}

	visitor->server = server;
	visitor->stream = stream;
	start_waiting(visitor);
	if (stream) {
		stream->events = &stream_events;
		stream->owner = visitor;
	} else {
		visitor->key.session_id = admission->client_session_id;
		reindex(visitor);
	}
	return visitor;
}
