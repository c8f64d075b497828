// SPDX-License-Identifier: MIT
/* How visitors come, are found and go. */
#include <malloc.h>
#include <search.h>
#include <stdarg.h>
#include <stdlib.h>
#include <utlist.h>

#include "common/textfile.h"
#include "server/server.h"

#define TRIM_AFTER_INSTANCES 8

static int compare_keys(const void *a, const void *b)
{
	const struct instance_key *x = a, *y = b;

	if (x->session_id != y->session_id)
		return x->session_id < y->session_id ? -1 : 1;
	return endpoint_compare(&x->remote, &y->remote);
}

struct instance *instance_find(struct server *server, const struct path *path,
			       uint64_t session_id)
{
	struct instance_key key = { path->remote, session_id };
	struct instance **node = tfind(&key, &server->index, compare_keys);

	return node ? *node : NULL;
}

static void unindex(struct instance *instance)
{
	if (instance->indexed)
		tdelete(instance, &instance->server->index, compare_keys);
	instance->indexed = false;
}

/* Files @instance under the address that its connection has now. */
static void reindex(void *owner)
{
	struct instance *instance = owner;
	const struct path *path = &instance->connection->path;
	struct server *server = instance->server;
	struct instance *squatter;

	unindex(instance);
	squatter = instance_find(server, path, instance->key.session_id);
	if (squatter) {
		unindex(squatter);
		connection_abort(squatter->connection,
				 "another client floated to its address");
	}

	instance->key.remote = path->remote;
	instance->indexed = tsearch(instance, &server->index, compare_keys);
	if (!instance->indexed)
		connection_abort(instance->connection, "out of memory");
	else if (instance->claims[CLAIM_REMOTE])
		instance_index_add(instance, CLAIM_REMOTE, endpoint_text(&path->remote).s);
}

void instance_disconnect(struct instance *instance, const char *words,
			 const char *format, ...)
{
	char reason[512];
	va_list args;

	if (instance->gone)
		return;
	va_start(args, format);
	vsnprintf(reason, sizeof(reason), format, args);
	va_end(args);
	connection_close(instance->connection, reason, words,
			 words ? LINGER_FULL_MS : LINGER_NONE_MS);
}

bool instance_poll(struct instance *instance, struct old_sequence *old_sequence)
{
	if (!sequence_pause(old_sequence))
		instance_disconnect(instance, NULL, "out of memory");
	return false;
}

void instance_index_remove(struct instance *instance, enum claim_kind kind)
{
	claim_free(&instance->server->claims, instance->claims[kind]);
	instance->claims[kind] = NULL;
}

bool instance_index_add(struct instance *instance, enum claim_kind kind, const char *text)
{
	instance_index_remove(instance, kind);
	instance->claims[kind] = claim_new(&instance->server->claims, kind, text, instance);
	if (instance->claims[kind])
		return true;
	instance_disconnect(instance, NULL, "out of memory");
	return false;
}

const char *instance_name(const struct instance *instance)
{
	const char *name = "";

	if (instance->connection)
		name = instance->connection->name;
	else if (instance->claims[CLAIM_NAME])
		name = instance->claims[CLAIM_NAME]->text;
	return *name ? name : "UNDEF";
}

static void start_waiting(struct instance *instance)
{
	DL_APPEND(instance->server->waiting, instance);
	instance->server->client_list.counts.waiting++;
}

static void stop_waiting(struct instance *instance)
{
	DL_DELETE(instance->server->waiting, instance);
	instance->server->client_list.counts.waiting--;
}

void instance_mark_admitted(struct instance *instance)
{
	struct server *server = instance->server;

	stop_waiting(instance);
	instance->admitted = true;
	DL_APPEND(server->admitted, instance);
	server->client_list.counts.clients++;
	server->client_list.counts.admissions++;
}

static void note_refusal(struct instance *instance, const char *reason)
{
	const struct connection *connection = instance->connection;
	struct server *server = instance->server;
	struct log_limit *limit = connection->authenticated ? &server->login_limit :
							      &server->refusal_limit;
	bool has_certificate = connection->authenticated && *connection->identity.subject;

	if (connection->end == CONNECTION_END_CERTIFICATE)
		instance->failure = CLIENT_FAILURE_CERTIFICATE;
	server->client_list.counts.failures[instance->failure]++;
	if (has_certificate || log_limit_allows(limit, uv_now(server->daemon->loop)))
		log_event("%s: refused: %s", connection->label, reason);
}

static void note_disconnect(struct instance *instance, const char *reason)
{
	struct server *server = instance->server;

	log_event("%s: disconnected: %s", instance->connection->label, reason);
	traffic_add(&server->client_list.counts.departed, &instance->connection->traffic);

	DL_DELETE(server->admitted, instance);
	server->client_list.counts.clients--;
	instance->admitted = false;
	start_waiting(instance);
}

static void instance_down(void *owner, const char *reason)
{
	struct instance *instance = owner;

	instance->gone = true;
	if (instance->admitted)
		note_disconnect(instance, reason);
	else
		note_refusal(instance, reason);
	login_end(instance);
	timer_free(instance->token_timer);
	instance->token_timer = NULL;
	instance_cleanup(instance);
}

/*
 * malloc() keeps what is freed below the top of its heap. Asking for that back
 * walks the heap, so it waits until the visitors have halved.
 */
static void return_memory(struct server *server)
{
	unsigned int left = --server->instances;

	if (left > server->most_instances / 2 ||
	    server->most_instances - left < TRIM_AFTER_INSTANCES)
		return;
	server->most_instances = left;
	malloc_trim(0);
}

static void instance_free(struct instance *instance)
{
	struct server *server = instance->server;

	config_free(instance->config);
	env_free(instance->disconnect_env);
	textfile_free(instance->hook_lines);
	free(instance->managed_lines);
	free(instance->username);
	explicit_bzero(instance->token_keys, sizeof(instance->token_keys));
	free(instance);
	return_memory(server);
}

void instances_sweep(void *arg)
{
	struct instance *instance, *next;
	struct server *server = arg;

	DL_FOREACH_SAFE(server->leaving, instance, next) {
		if (instance->departed) {
			DL_DELETE(server->leaving, instance);
			server->leaving_count--;
			instance_free(instance);
		}
	}
	server_stop_if_done(server);
}

static void instance_released(void *owner)
{
	struct instance *instance = owner;
	struct server *server = instance->server;

	unindex(instance);
	stop_waiting(instance);
	transport_close(instance->stream);
	instance->connection = NULL;
	if (instance->departed) {
		instance_free(instance);
	} else {
		DL_APPEND(server->leaving, instance);
		server->leaving_count++;
	}
	server_stop_if_done(server);
}

static void instance_message(void *owner, const char *text)
{
	struct proto_message message = proto_message_parse(text);
	struct instance *instance = owner;

	if (message.kind == PROTO_MESSAGE_EXIT) {
		connection_close(instance->connection, "the peer sent an exit notice",
				 NULL, LINGER_FULL_MS);
	} else if (message.kind == PROTO_MESSAGE_CR_RESPONSE) {
		login_take_response(instance, message.text);
	} else if (message.kind == PROTO_MESSAGE_PUSH_REQUEST) {
		instance->push_wanted = true;
		push_if_due(instance);
	}
}

static const struct connection_events connection_events = {
	.check_login = login_check,
	.authenticated = instance_connect,
	.message = instance_message,
	.floated = reindex,
	.down = instance_down,
	.released = instance_released,
};

static void stream_packet(void *owner, const uint8_t *packet, size_t len,
			  const struct path *path __always_unused)
{
	struct connection *connection = ((struct instance *)owner)->connection;
	struct errmsg cause;

	if (!connection_receive(connection, packet, len, &cause) &&
	    !connection->authenticated && connection->state == CONNECTION_OPEN)
		connection_abort(connection, cause.text);
}

static void stream_failed(void *owner, const char *cause)
{
	connection_abort(((struct instance *)owner)->connection, cause);
}

static const struct transport_events stream_events = {
	.packet = stream_packet,
	.failed = stream_failed,
};

static void make_room(struct server *server, const struct path *newcomer)
{
	struct instance *victim = pending_pick_eviction(server->waiting, newcomer);

	if (victim) {
		victim->failure = CLIENT_FAILURE_OVERLOAD;
		connection_abort(victim->connection, "too many handshakes are unfinished");
	}
}

struct instance *instance_new(struct server *server, struct transport *transport,
			      const struct path *path,
			      const struct proto_session_ids *session_ids)
{
	struct transport *stream = transport->tcp ? transport : NULL;
	struct instance *instance = calloc(1, sizeof(*instance));

	if (server->client_list.counts.waiting >= SERVER_MAX_WAITING)
		make_room(server, path);
	if (instance)
		instance->connection = connection_new(&server->daemon->connections, transport, path,
						      session_ids, &connection_events,
						      instance);
	if (!instance || !instance->connection) {
		transport_close(stream);
		free(instance);
		return NULL;
	}

	instance->server = server;
	instance->stream = stream;
	instance->id = server->next_id++;
	instance->since = time(NULL);
	instance->stay = (struct old_sequence){ .loop = server->daemon->loop, .instance = instance };
	instance->login.old_sequence = instance->stay;
	server->client_list.counts.handshakes++;
	server->instances++;
	server->most_instances = MAX(server->most_instances, server->instances);
	start_waiting(instance);
	if (stream) {
		stream->events = &stream_events;
		stream->owner = instance;
	} else {
		instance->key.session_id = session_ids->client_session_id;
		instance_note_predecessor(instance);
		reindex(instance);
	}
	return instance;
}
