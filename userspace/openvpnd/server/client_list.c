// SPDX-License-Identifier: MIT
/* Lists, kills and authorizes a server's clients for the management interface. */
#include <string.h>
#include <utlist.h>

#include "server/auth.h"
#include "server/client_list.h"
#include "server/instance.h"
#include "server/push.h"
#include "server/script.h"
#include "server/server.h"

static struct server *server_of(struct client_list *client_list)
{
	return container_of(client_list, struct server, client_list);
}

static struct client_info describe(struct instance *instance)
{
	const struct connection *connection = instance->connection;
	const char *username = instance->username;

	return (struct client_info){
		.id = instance->id,
		.peer_id = instance->peer_id,
		.common_name = instance_name(instance),
		.username = username && *username ? username : "UNDEF",
		.remote = connection->path.remote,
		.tcp = instance->stream,
		.ipv4 = instance->addresses.vpn[INSTANCE_IPV4].ip,
		.ipv6 = instance->addresses.vpn[INSTANCE_IPV6].ip,
		.iroutes = instance->config->iroutes,
		.since = instance->since,
		.cipher = connection->ncp.cipher->name,
		.peer = connection->peer,
		.peer_info = connection->key_msg->peer_info,
		.instance = instance,
	};
}

void client_cursor_start(struct client_cursor *cursor, struct client_list *client_list)
{
	struct instance *first = server_of(client_list)->admitted;

	*cursor = (struct client_cursor){ .first = first, .last = first ? first->prev : NULL };
	if (first)
		DL_APPEND(client_list->cursors, cursor);
}

void client_cursor_stop(struct client_cursor *cursor)
{
	if (cursor->first)
		DL_DELETE(cursor->first->server->client_list.cursors, cursor);
	*cursor = (struct client_cursor){};
}

static void cursor_skip(struct client_cursor *cursor, struct instance *instance)
{
	if (instance == cursor->first && instance == cursor->last)
		client_cursor_stop(cursor);
	else if (instance == cursor->first)
		cursor->first = instance->next;
	else if (instance == cursor->last)
		cursor->last = instance->prev;
}

bool client_cursor_next(struct client_cursor *cursor, struct client_info *client)
{
	if (!cursor->first)
		return false;
	*client = describe(cursor->first);
	cursor_skip(cursor, cursor->first);
	return true;
}

struct instance *client_cursor_next_instance(struct client_cursor *cursor)
{
	struct instance *instance = cursor->first;

	if (instance)
		cursor_skip(cursor, instance);
	return instance;
}

void client_disconnect(const struct client_info *client, const char *final_msg,
		       const char *reason)
{
	instance_disconnect(client->instance, final_msg, "%s", reason);
}

void client_list_watch(struct client_list *client_list, const struct client_watcher *watcher,
		       void *arg)
{
	client_list->watcher = watcher;
	client_list->watcher_arg = arg;
}

void client_list_report_admitted(struct instance *instance)
{
	const struct client_list *client_list = &instance->server->client_list;
	struct client_info client = describe(instance);

	if (client_list->watcher)
		client_list->watcher->admitted(client_list->watcher_arg, &client);
}

void client_list_report_left(struct instance *instance, const char *reason)
{
	const struct client_list *client_list = &instance->server->client_list;
	struct client_info client = describe(instance);
	struct client_cursor *cursor, *next;

	DL_FOREACH_SAFE(client_list->cursors, cursor, next)
		cursor_skip(cursor, instance);
	client.final_traffic = &instance->connection->traffic;
	if (client_list->watcher)
		client_list->watcher->left(client_list->watcher_arg, &client, reason);
}

void client_list_walk_leaving(struct client_list *client_list, client_list_fn fn, void *arg)
{
	const struct server *server = server_of(client_list);
	const struct instance *lists[] = { server->waiting, server->released }, *instance;

	for (size_t i = 0; i < ARRAY_SIZE(lists); i++) {
		DL_FOREACH(lists[i], instance) {
			if (!instance->connect_hook.is_leaving)
				continue;
			fn(arg, &(struct client_info){
				.common_name = instance_name(instance),
				.remote = instance->connect_hook.last_remote,
				.since = instance->since,
				.final_traffic = &instance->connect_hook.final_traffic,
			});
		}
	}
}

const struct client_list_counts *client_list_counts(const struct client_list *client_list)
{
	return &client_list->counts;
}

bool client_list_is_closing(struct client_list *client_list)
{
	return server_of(client_list)->stopping;
}

bool client_list_is_full(struct client_list *client_list)
{
	const struct server *server = server_of(client_list);

	return server->slots_used >= server->daemon->config->max_clients;
}

const char *client_failure_name(enum client_failure failure)
{
	static const char *const names[CLIENT_FAILURES] = {
		[CLIENT_FAILURE_HANDSHAKE] = "handshake",
		[CLIENT_FAILURE_CERTIFICATE] = "certificate",
		[CLIENT_FAILURE_LOGIN] = "login",
		[CLIENT_FAILURE_POLICY] = "policy",
		[CLIENT_FAILURE_CIPHER] = "cipher",
		[CLIENT_FAILURE_FULL] = "full",
		[CLIENT_FAILURE_OVERLOAD] = "overload",
		[CLIENT_FAILURE_DRAINING] = "draining",
	};

	return names[failure];
}

static struct instance *find_id(struct client_list *client_list, uint64_t id)
{
	struct instance *instance = instance_find_id(server_of(client_list), id);

	return instance && !instance_is_down(instance) ? instance : NULL;
}

/* Either @name or @remote is NULL. */
static unsigned int kill_matching(struct client_list *client_list, const char *name,
				  const union ovpn_endpoint *remote)
{
	struct server *server = server_of(client_list);
	struct instance *instance;
	unsigned int count = 0;

	DL_FOREACH(server->admitted, instance) {
		if (name ? strcmp(instance_name(instance), name) != 0 :
			   endpoint_compare(&instance->connection->path.remote, remote) != 0)
			continue;
		disconnect_mark(instance, DISCONNECT_KILL);
		count++;
	}
	if (count)
		disconnect_marked(server);
	return count;
}

unsigned int client_list_kill_name(struct client_list *client_list, const char *common_name)
{
	return kill_matching(client_list, common_name, NULL);
}

unsigned int client_list_kill_address(struct client_list *client_list,
				      const union ovpn_endpoint *remote)
{
	return kill_matching(client_list, NULL, remote);
}

unsigned int client_list_kill_id(struct client_list *client_list, uint64_t id, const char *message)
{
	struct instance *instance = find_id(client_list, id);

	if (!instance)
		return 0;
	instance_disconnect(instance, message ?: "RESTART", KILL_REASON);
	return 1;
}

int client_list_push_update(struct client_list *client_list, const uint64_t *id,
			    const char *options, struct errmsg *cause)
{
	struct instance *instance = id ? find_id(client_list, *id) : NULL;

	if (id && (!instance || !instance->push.sent))
		return errmsg_set(cause, "no such client is connected");
	if (id && !push_can_update(instance))
		return errmsg_set(cause, "that client %s", instance->push.takes_updates ?
				  "has 'disable-push-update'" : "does not announce PUSH_UPDATE");
	return updates_queue_push(server_of(client_list), instance, options, cause);
}

void client_list_observe(struct client_list *client_list, client_list_observer_fn fn, void *arg)
{
	client_list->observer = fn;
	client_list->arg = arg;
}

void client_list_notify(struct instance *instance, struct client_event event)
{
	const struct client_list *client_list = &instance->server->client_list;
	struct env *env = NULL;

	if (!client_list->observer)
		return;
	if (!event.env && event.event != CLIENT_EVENT_ADDRESS) {
		env = script_env(instance);
		event.env = env;
	}
	event.id = instance->id;
	event.key_id = instance->auth.number;
	instance->announced = true;
	client_list->observer(client_list->arg, &event);
	env_free(env);
}

/* Returns the instance whose login @key_id waits for a verdict, or NULL. */
static struct instance *find_login(struct client_list *client_list, uint64_t id,
				   unsigned int key_id)
{
	struct instance *instance = find_id(client_list, id);

	if (instance && instance->auth.steps.awaits_verdict && instance->auth.number == key_id)
		return instance;
	return NULL;
}

bool client_list_allow(struct client_list *client_list, uint64_t id, unsigned int key_id,
		       const char *config)
{
	struct instance *instance = find_login(client_list, id, key_id);

	if (!instance)
		return false;
	if (config && !instance->auth.rekey) {
		instance->ccd.mgmt_lines = strdup(config);
		if (!instance->ccd.mgmt_lines)
			auth_deny(instance, "out of memory", NULL);
	}
	steps_accept_verdict(&instance->auth.steps);
	return true;
}

bool client_list_deny(struct client_list *client_list, uint64_t id, unsigned int key_id,
		      const char *reason, const char *client_reason)
{
	struct instance *instance = find_login(client_list, id, key_id);
	char text[256];

	if (!instance)
		return false;
	snprintf(text, sizeof(text), "the management interface said: %s", reason);
	auth_deny(instance, text, client_reason);
	return true;
}

bool client_list_pend(struct client_list *client_list, uint64_t id, unsigned int key_id,
		      const char *extra, unsigned int seconds)
{
	struct instance *instance = find_login(client_list, id, key_id);

	if (!instance)
		return false;
	auth_challenge(instance, seconds, extra);
	return true;
}
