// SPDX-License-Identifier: MIT
/* How visitors come, are found and go. */
#include <malloc.h>
#include <search.h>
#include <stdarg.h>
#include <stdlib.h>
#include <utlist.h>

#include "common/textfile.h"
#include "server/server.h"

#define TRIM_AFTER_VISITORS 8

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
	else if (visitor->claims[CLAIM_REMOTE])
		visitor_claim(visitor, CLAIM_REMOTE, endpoint_text(&path->remote).s);
}

void visitor_dismiss(struct visitor *visitor, const char *words,
		     const char *format, ...)
{
	char reason[512];
	va_list args;

	if (visitor->gone)
		return;
	va_start(args, format);
	vsnprintf(reason, sizeof(reason), format, args);
	va_end(args);
	connection_close(visitor->connection, reason, words,
			 words ? LINGER_FULL_MS : LINGER_NONE_MS);
}

bool visitor_poll(struct visitor *visitor, struct sequence *sequence)
{
	if (!sequence_pause(sequence))
		visitor_dismiss(visitor, NULL, "out of memory");
	return false;
}

void visitor_unclaim(struct visitor *visitor, enum claim_kind kind)
{
	claim_free(&visitor->server->claims, visitor->claims[kind]);
	visitor->claims[kind] = NULL;
}

bool visitor_claim(struct visitor *visitor, enum claim_kind kind, const char *text)
{
	visitor_unclaim(visitor, kind);
	visitor->claims[kind] = claim_new(&visitor->server->claims, kind, text, visitor);
	if (visitor->claims[kind])
		return true;
	visitor_dismiss(visitor, NULL, "out of memory");
	return false;
}

const char *visitor_name(const struct visitor *visitor)
{
	const char *name = "";

	if (visitor->connection)
		name = visitor->connection->name;
	else if (visitor->claims[CLAIM_NAME])
		name = visitor->claims[CLAIM_NAME]->text;
	return *name ? name : "UNDEF";
}

static void start_waiting(struct visitor *visitor)
{
	DL_APPEND(visitor->server->waiting, visitor);
	visitor->server->roster.counts.waiting++;
}

static void stop_waiting(struct visitor *visitor)
{
	DL_DELETE(visitor->server->waiting, visitor);
	visitor->server->roster.counts.waiting--;
}

void visitor_mark_admitted(struct visitor *visitor)
{
	struct server *server = visitor->server;

	stop_waiting(visitor);
	visitor->admitted = true;
	DL_APPEND(server->admitted, visitor);
	server->roster.counts.clients++;
	server->roster.counts.admissions++;
}

static void note_refusal(struct visitor *visitor, const char *reason)
{
	const struct connection *connection = visitor->connection;
	struct server *server = visitor->server;
	struct log_limit *limit = connection->authenticated ? &server->login_limit :
							      &server->refusal_limit;
	bool has_certificate = connection->authenticated && *connection->identity.subject;

	if (connection->end == CONNECTION_END_CERTIFICATE)
		visitor->failure = ROSTER_FAILURE_CERTIFICATE;
	server->roster.counts.failures[visitor->failure]++;
	if (has_certificate || log_limit_allows(limit, uv_now(server->daemon->loop)))
		log_event("%s: refused: %s", connection->label, reason);
}

static void note_disconnect(struct visitor *visitor, const char *reason)
{
	struct server *server = visitor->server;

	log_event("%s: disconnected: %s", visitor->connection->label, reason);
	traffic_add(&server->roster.counts.departed, &visitor->connection->traffic);

	DL_DELETE(server->admitted, visitor);
	server->roster.counts.clients--;
	visitor->admitted = false;
	start_waiting(visitor);
}

static void visitor_down(void *owner, const char *reason)
{
	struct visitor *visitor = owner;

	visitor->gone = true;
	if (visitor->admitted)
		note_disconnect(visitor, reason);
	else
		note_refusal(visitor, reason);
	login_end(visitor);
	timer_free(visitor->token_timer);
	visitor->token_timer = NULL;
	stay_end(visitor);
}

/*
 * malloc() keeps what is freed below the top of its heap. Asking for that back
 * walks the heap, so it waits until the visitors have halved.
 */
static void return_memory(struct server *server)
{
	unsigned int left = --server->visitors;

	if (left > server->most_visitors / 2 ||
	    server->most_visitors - left < TRIM_AFTER_VISITORS)
		return;
	server->most_visitors = left;
	malloc_trim(0);
}

static void visitor_free(struct visitor *visitor)
{
	struct server *server = visitor->server;

	config_free(visitor->config);
	env_free(visitor->parting_env);
	textfile_free(visitor->hook_lines);
	free(visitor->managed_lines);
	free(visitor->username);
	explicit_bzero(visitor->token_keys, sizeof(visitor->token_keys));
	free(visitor);
	return_memory(server);
}

void visitors_sweep(void *arg)
{
	struct visitor *visitor, *next;
	struct server *server = arg;

	DL_FOREACH_SAFE(server->leaving, visitor, next) {
		if (visitor->departed) {
			DL_DELETE(server->leaving, visitor);
			server->leaving_count--;
			visitor_free(visitor);
		}
	}
	server_stop_if_done(server);
}

static void visitor_released(void *owner)
{
	struct visitor *visitor = owner;
	struct server *server = visitor->server;

	unindex(visitor);
	stop_waiting(visitor);
	transport_close(visitor->stream);
	visitor->connection = NULL;
	if (visitor->departed) {
		visitor_free(visitor);
	} else {
		DL_APPEND(server->leaving, visitor);
		server->leaving_count++;
	}
	server_stop_if_done(server);
}

static void visitor_message(void *owner, const char *text)
{
	struct proto_message message = proto_message_parse(text);
	struct visitor *visitor = owner;

	if (message.kind == PROTO_MESSAGE_EXIT) {
		connection_close(visitor->connection, "the peer sent an exit notice",
				 NULL, LINGER_FULL_MS);
	} else if (message.kind == PROTO_MESSAGE_CR_RESPONSE) {
		login_take_response(visitor, message.text);
	} else if (message.kind == PROTO_MESSAGE_PUSH_REQUEST) {
		visitor->push_wanted = true;
		push_if_due(visitor);
	}
}

static const struct connection_events connection_events = {
	.check_login = login_check,
	.authenticated = stay_begin,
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

static void make_room(struct server *server, const struct path *newcomer)
{
	struct visitor *victim = room_choose_victim(server->waiting, newcomer);

	if (victim) {
		victim->failure = ROSTER_FAILURE_OVERLOAD;
		connection_abort(victim->connection, "too many handshakes are unfinished");
	}
}

struct visitor *visitor_new(struct server *server, struct transport *transport,
			    const struct path *path,
			    const struct proto_admission *admission)
{
	struct transport *stream = transport->tcp ? transport : NULL;
	struct visitor *visitor = calloc(1, sizeof(*visitor));

	if (server->roster.counts.waiting >= SERVER_MAX_WAITING)
		make_room(server, path);
	if (visitor)
		visitor->connection = connection_new(server->daemon, transport, path,
						     admission, &connection_events,
						     visitor);
	if (!visitor || !visitor->connection) {
		transport_close(stream);
		free(visitor);
		return NULL;
	}

	visitor->server = server;
	visitor->stream = stream;
	visitor->id = server->next_id++;
	visitor->since = time(NULL);
	visitor->stay = (struct sequence){ .loop = server->daemon->loop, .visitor = visitor };
	visitor->login.sequence = visitor->stay;
	server->roster.counts.handshakes++;
	server->visitors++;
	server->most_visitors = MAX(server->most_visitors, server->visitors);
	start_waiting(visitor);
	if (stream) {
		stream->events = &stream_events;
		stream->owner = visitor;
	} else {
		visitor->key.session_id = admission->client_session_id;
		stay_note_predecessor(visitor);
		reindex(visitor);
	}
	return visitor;
}
