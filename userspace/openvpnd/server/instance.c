// SPDX-License-Identifier: MIT
/* Creates and frees instances, changes their state, and handles their connections' events. */
#include <assert.h>
#include <malloc.h>
#include <search.h>
#include <stdarg.h>
#include <stdlib.h>
#include <utlist.h>

#include "common/text.h"
#include "common/textfile.h"
#include "server/auth.h"
#include "server/connect.h"
#include "server/instance.h"
#include "server/push.h"
#include "server/server.h"

#define TRIM_AFTER_INSTANCES	8
#define SERVER_FULL_MSG		"AUTH_FAILED,TEMP[backoff 10]:the server is full"
#define SERVER_BUSY_MSG		"AUTH_FAILED,TEMP[backoff 10]:the server is busy"

enum server_list {
	ON_NO_LIST,
	ON_WAITING,
	ON_ADMITTED,
	ON_RELEASED,
};

/*
 * What each state implies, and which states may follow it.
 *
 * No peer can cause another transition. A connection calls ->authenticated() at most
 * once and never after ->down(), and it calls ->down() and then ->released() exactly
 * once each. ->down() replaces the connect steps, so none of them runs afterwards.
 */
#define TO(state) (1U << INSTANCE_##state)
static const struct {
	enum server_list list;
	bool has_slot;
	unsigned int next;
} states[] = {
	[INSTANCE_NEW]		 = { ON_NO_LIST,  false, TO(HANDSHAKE) },
	[INSTANCE_HANDSHAKE]	 = { ON_WAITING,  false, TO(AUTHENTICATED) | TO(DISCONNECTING) },
	[INSTANCE_AUTHENTICATED] = { ON_WAITING,  false, TO(CONNECTING) | TO(DISCONNECTING) },
	[INSTANCE_CONNECTING]	 = { ON_WAITING,  true,  TO(ROUTING) | TO(DISCONNECTING) },
	[INSTANCE_ROUTING]	 = { ON_ADMITTED, true,  TO(ESTABLISHED) | TO(DISCONNECTING) },
	[INSTANCE_ESTABLISHED]	 = { ON_ADMITTED, true,  TO(DISCONNECTING) },
	[INSTANCE_DISCONNECTING] = { ON_WAITING,  false, TO(LINGERING) | TO(RELEASED) },
	[INSTANCE_LINGERING]	 = { ON_WAITING,  false, TO(FINISHED) },
	[INSTANCE_RELEASED]	 = { ON_RELEASED, false, TO(FINISHED) },
	[INSTANCE_FINISHED]	 = { ON_NO_LIST,  false, 0 },
};

#undef TO

static void move_between_lists(struct instance *instance, enum server_list from,
			       enum server_list to)
{
	struct server *server = instance->server;
	struct client_list_counts *counts = &server->client_list.counts;
	const struct {
		struct instance **head;
		unsigned int *count;
	} lists[] = {
		[ON_WAITING] = { &server->waiting, &counts->waiting },
		[ON_ADMITTED] = { &server->admitted, &counts->clients },
		[ON_RELEASED] = { &server->released, &server->released_count },
	};

	if (lists[from].head) {
		DL_DELETE(*lists[from].head, instance);
		--*lists[from].count;
	}
	if (lists[to].head) {
		DL_APPEND(*lists[to].head, instance);
		++*lists[to].count;
	}
}

/* A slot is a place under max-clients. It comes with the lowest peer id that is free. */
static void take_slot(struct instance *instance)
{
	struct server *server = instance->server;
	uint64_t *word = server->peer_ids;
	unsigned int bit;

	assert(server->slots_used < OVPN_MAX_PEERS);
	server->slots_used++;
	while (*word == UINT64_MAX)
		word++;
	bit = __builtin_ctzll(~*word);
	*word |= 1ULL << bit;
	instance->peer_id = (word - server->peer_ids) * 64 + bit;
}

static void return_slot(struct instance *instance)
{
	struct server *server = instance->server;

	server->slots_used--;
	server->peer_ids[instance->peer_id / 64] &= ~(1ULL << instance->peer_id % 64);
}

void instance_set_state(struct instance *instance, enum instance_state state)
{
	struct client_list_counts *counts = &instance->server->client_list.counts;
	enum instance_state old = instance->state;

	assert(states[old].next & (1U << state));
	instance->state = state;

	/* No move within one list: callers disconnect instances while they walk ->waiting. */
	if (states[old].list != states[state].list)
		move_between_lists(instance, states[old].list, states[state].list);

	if (!states[old].has_slot && states[state].has_slot)
		take_slot(instance);
	else if (states[old].has_slot && !states[state].has_slot)
		return_slot(instance);

	admission_update(instance);
	counts->handshakes += state == INSTANCE_HANDSHAKE;
	counts->admissions += state == INSTANCE_ROUTING;
}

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
	struct instance **node = tfind(&key, &server->udp_sessions, compare_keys);

	return node ? *node : NULL;
}

static int compare_ids(const void *a, const void *b)
{
	uint64_t x = *(const uint64_t *)a, y = *(const uint64_t *)b;

	return (x > y) - (x < y);
}

struct instance *instance_find_id(struct server *server, uint64_t id)
{
	uint64_t **node = tfind(&id, &server->ids, compare_ids);

	return node ? container_of(*node, struct instance, id) : NULL;
}

static void remove_udp_session(struct instance *instance)
{
	if (instance->in_udp_sessions)
		tdelete(instance, &instance->server->udp_sessions, compare_keys);
	instance->in_udp_sessions = false;
}

/* Makes the instance findable under the address that its connection has now. */
static void update_udp_session(void *owner)
{
	struct instance *instance = owner;
	const struct path *path = &instance->connection->path;
	struct server *server = instance->server;
	struct instance *other;

	remove_udp_session(instance);
	other = instance_find(server, path, instance->key.session_id);
	if (other) {
		remove_udp_session(other);
		connection_abort(other->connection, "another client floated to its address");
	}

	instance->key.remote = path->remote;
	instance->in_udp_sessions = tsearch(instance, &server->udp_sessions, compare_keys);
	if (!instance->in_udp_sessions)
		connection_abort(instance->connection, "out of memory");
	else if (instance->entries[INDEX_REMOTE])
		instance_index_add(instance, INDEX_REMOTE, endpoint_text(&path->remote).s);
}

void instance_disconnect(struct instance *instance, const char *final_msg,
			 const char *format, ...)
{
	char reason[512];
	va_list args;

	if (instance_is_down(instance))
		return;
	va_start(args, format);
	vsnprintf(reason, sizeof(reason), format, args);
	va_end(args);
	connection_close(instance->connection, reason, final_msg,
			 final_msg ? LINGER_FULL_MS : LINGER_NONE_MS);
}

static void ask_to_retry(struct instance *instance, const char *temp_msg, const char *reason)
{
	/* A client without this flag would take AUTH_FAILED as final, and exit. */
	bool can_wait = proto_peer_supports(instance->connection->key_msg,
					    IV_PROTO_AUTH_FAIL_TEMP);

	instance_disconnect(instance, can_wait ? temp_msg : "RESTART", "%s", reason);
}

void instance_reject_temp(struct instance *instance, const char *reason)
{
	instance->failure = CLIENT_FAILURE_FULL;
	ask_to_retry(instance, SERVER_FULL_MSG, reason);
}

void instance_reject_busy(struct instance *instance, const char *reason)
{
	instance->failure = CLIENT_FAILURE_OVERLOAD;
	if (instance->connection->tls_authenticated)
		ask_to_retry(instance, SERVER_BUSY_MSG, reason);
	else
		connection_turn_away(instance->connection, reason);
}

enum step_result instance_poll(struct instance *instance, struct steps *steps)
{
	enum step_result result = steps_poll(steps);

	if (result == STEP_FAIL)
		instance_disconnect(instance, NULL, "out of memory");
	return result;
}

bool instance_watch_files(struct instance *instance, struct steps *steps)
{
	if (steps_watch_files(steps))
		return true;
	instance_disconnect(instance, NULL, "out of memory");
	return false;
}

enum step_result instance_run_hook(struct instance *instance, struct hook_spec spec)
{
	spec.after_disconnect = instance_is_down(instance);
	return steps_run_hook(&instance->steps, spec);
}

void instance_index_remove(struct instance *instance, enum index_kind kind)
{
	index_remove(&instance->server->index, instance->entries[kind]);
	instance->entries[kind] = NULL;
}

bool instance_index_add(struct instance *instance, enum index_kind kind, const char *text)
{
	instance_index_remove(instance, kind);
	instance->entries[kind] = index_add(&instance->server->index, kind, text, instance);
	if (instance->entries[kind])
		return true;
	instance_disconnect(instance, NULL, "out of memory");
	return false;
}

const char *instance_name(const struct instance *instance)
{
	const char *name = "";

	if (instance->connection)
		name = instance->connection->name;
	else if (instance->entries[INDEX_NAME])
		name = instance->entries[INDEX_NAME]->text;
	return *name ? name : "UNDEF";
}

bool instance_is_openvpn_3(const struct instance *instance)
{
	char version[64];

	return proto_peer_info_get(instance->connection->key_msg->peer_info, "IV_VER", version,
				   sizeof(version)) && !text_after(version, "2.");
}

const struct config *instance_config(const struct instance *instance)
{
	return instance->config ?: instance->server->daemon->config;
}

static void record_refusal(struct instance *instance, const char *reason)
{
	const struct connection *connection = instance->connection;
	struct server *server = instance->server;
	struct log_limit *limit = connection->tls_authenticated ? &server->login_limit :
							      &server->refusal_limit;
	bool has_certificate = connection->tls_authenticated && *connection->identity.subject;
	unsigned int awaited = auth_awaited_plugin(instance);
	bool names_plugin = awaited && connection->end == CONNECTION_END_TLS;

	if (connection->end == CONNECTION_END_CERTIFICATE)
		instance->failure = CLIENT_FAILURE_CERTIFICATE;
	server->client_list.counts.failures[instance->failure]++;
	if (has_certificate || log_limit_allows(limit, uv_now(server->daemon->loop)))
		log_event("%s: refused: %s%s%s", connection->label, reason,
			  names_plugin ? "; no answer came from " : "",
			  names_plugin ? hook_handler_name(awaited, "").s : "");
}

static void record_disconnect(struct instance *instance, const char *reason)
{
	const struct connection *connection = instance->connection;

	log_event("%s: disconnected: %s", connection->label, reason);
	traffic_add(&instance->server->client_list.counts.departed, &connection->traffic);
	client_list_report_left(instance, reason);
}

static void on_down(void *owner, const char *reason)
{
	struct instance *instance = owner;
	bool had_slot = states[instance->state].has_slot;

	if (instance_is_admitted(instance))
		record_disconnect(instance, reason);
	else
		record_refusal(instance, reason);
	instance_set_state(instance, INSTANCE_DISCONNECTING);
	auth_end(instance);
	updates_cancel(instance);
	timer_free(instance->token.renewal_timer);
	instance->token.renewal_timer = NULL;
	connect_start_cleanup(instance, had_slot);
}

/*
 * malloc() keeps what is freed below the top of its heap. malloc_trim() returns that
 * memory, but makes a system call for each hole, also for those that it has returned before.
 * So it runs only when the number of instances has halved.
 */
static void trim_heap(struct server *server)
{
	unsigned int count = server->instance_count;

	if (server->stopping || count > server->instance_peak / 2 ||
	    server->instance_peak - count < TRIM_AFTER_INSTANCES)
		return;
	server->instance_peak = count;
	malloc_trim(0);
}

/*
 * Only the connection's timer and the end of a hook lead here, both straight from the
 * loop. No caller further up the stack can therefore hold a pointer to the instance.
 */
static void instance_free(struct instance *instance)
{
	struct server *server = instance->server;

	instance_set_state(instance, INSTANCE_FINISHED);
	tdelete(&instance->id, &server->ids, compare_ids);
	plugin_client_end(&instance->plugin_client);
	config_free(instance->config);
	env_free(instance->connect_hook.disconnect_env);
	textfile_free(instance->connect_hook.lines);
	free(instance->ccd.mgmt_lines);
	proto_pull_clear(&instance->push.redirects);
	free(instance->username);
	explicit_bzero(instance->token.keys, sizeof(instance->token.keys));
	free(instance);

	server->instance_count--;
	trim_heap(server);
	server_stop_if_done(server);
}

static void on_released(void *owner)
{
	struct instance *instance = owner;

	remove_udp_session(instance);
	transport_close(instance->stream);
	instance->connection = NULL;
	if (instance->state == INSTANCE_LINGERING)
		instance_free(instance);
	else
		instance_set_state(instance, INSTANCE_RELEASED);
}

/*
 * @ok is always true. A step that fails first disconnects the instance, which replaces
 * the list with the disconnect steps, and those never fail.
 */
static void on_steps_ended(void *owner, bool ok)
{
	struct instance *instance = owner;

	assert(ok);
	if (instance->state == INSTANCE_RELEASED)
		instance_free(instance);
	else if (instance->state == INSTANCE_DISCONNECTING)
		instance_set_state(instance, INSTANCE_LINGERING);
	else if (instance->ccd.reload_due)
		connect_reload_ccd(instance);
}

static void on_message(void *owner, const char *text)
{
	struct proto_message message = proto_message_parse(text);
	struct instance *instance = owner;

	if (message.kind == PROTO_MESSAGE_EXIT) {
		connection_close(instance->connection, "the peer sent an exit notice",
				 NULL, LINGER_FULL_MS);
	} else if (message.kind == PROTO_MESSAGE_CR_RESPONSE) {
		auth_handle_cr_response(instance, message.text);
	} else if (message.kind == PROTO_MESSAGE_PUSH_REQUEST) {
		instance->push.requested = true;
		push_if_due(instance);
	}
}

static const struct connection_events connection_events = {
	.hello = admission_on_hello,
	.tls_answered = admission_on_tls_answered,
	.check_login = auth_check_login,
	.authenticated = connect_start,
	.message = on_message,
	.floated = update_udp_session,
	.down = on_down,
	.released = on_released,
};

static void on_stream_packet(void *owner, const uint8_t *packet, size_t len,
			     const struct path *path __always_unused)
{
	struct connection *connection = ((struct instance *)owner)->connection;
	struct errmsg cause;

	if (!connection_receive(connection, packet, len, &cause) &&
	    !connection->tls_authenticated && connection->state == CONNECTION_OPEN)
		connection_abort(connection, cause.text);
}

static void on_stream_failed(void *owner, const char *cause)
{
	connection_abort(((struct instance *)owner)->connection, cause);
}

static const struct transport_events stream_events = {
	.packet = on_stream_packet,
	.failed = on_stream_failed,
};

static void on_plugin_lost(struct plugin_client *client, const char *cause)
{
	struct instance *instance = container_of(client, struct instance, plugin_client);

	if (!instance_is_down(instance))
		instance_disconnect(instance,
				    instance->connection->tls_authenticated ? "AUTH_FAILED" : NULL,
				    "during its login, %s", cause);
}

struct instance *instance_new(struct server *server, struct transport *transport,
			      const struct path *path,
			      const struct proto_session_ids *session_ids)
{
	struct transport *stream = transport->tcp ? transport : NULL;
	struct instance *instance = calloc(1, sizeof(*instance));
	struct daemon *daemon = server->daemon;

	admission_make_room(server, path);
	if (instance)
		instance->id = server->next_id++;
	if (instance && tsearch(&instance->id, &server->ids, compare_ids))
		instance->connection = connection_new(&daemon->connections, transport, path,
						      session_ids, &connection_events, instance);
	if (!instance || !instance->connection) {
		if (instance)
			tdelete(&instance->id, &server->ids, compare_ids);
		transport_close(stream);
		free(instance);
		return NULL;
	}

	instance->server = server;
	instance->plugin_client.lost = on_plugin_lost;
	instance->connection->plugin_client = &instance->plugin_client;
	instance->stream = stream;
	instance->since = time(NULL);
	instance->auth.steps = (struct steps){ .sequence.owner = instance, .loop = daemon->loop };
	instance->steps = instance->auth.steps;
	instance->steps.sequence.ended = on_steps_ended;
	server->instance_count++;
	server->instance_peak = MAX(server->instance_peak, server->instance_count);
	instance_set_state(instance, INSTANCE_HANDSHAKE);
	if (stream) {
		stream->events = &stream_events;
		stream->owner = instance;
	} else {
		instance->key.session_id = session_ids->client_session_id;
		connect_note_predecessor(instance);
		update_udp_session(instance);
	}
	return instance;
}
