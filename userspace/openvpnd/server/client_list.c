// SPDX-License-Identifier: MIT
#include <string.h>
#include <utlist.h>

#include "server/server.h"

#define KILL_REASON "killed through the management interface"

static struct server *server_of(struct client_list *client_list)
{
	return container_of(client_list, struct server, client_list);
}

void client_list_walk(struct client_list *client_list, client_list_fn fn, void *arg)
{
	const struct instance *instance;

	DL_FOREACH(server_of(client_list)->admitted, instance) {
		const struct connection *connection = instance->connection;
		const char *username = instance->username;

		fn(arg, &(struct client_info){
			.id = instance->id,
			.peer_id = instance->peer_id,
			.common_name = instance_name(instance),
			.username = username && *username ? username : "UNDEF",
			.remote = connection->path.remote,
			.tcp = instance->stream,
			.ipv4 = instance->addresses[INSTANCE_IPV4].ip,
			.ipv6 = instance->addresses[INSTANCE_IPV6].ip,
			.iroutes = instance->config->iroutes,
			.since = instance->since,
			.cipher = connection->ncp.cipher->name,
			.peer = connection->peer,
		});
	}
}

const struct client_list_counts *client_list_counts(const struct client_list *client_list)
{
	return &client_list->counts;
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
	};

	return names[failure];
}

static struct instance *find_id(struct client_list *client_list, uint64_t id)
{
	struct server *server = server_of(client_list);
	struct instance *instance;

	DL_SEARCH_SCALAR(server->waiting, instance, id, id);
	if (!instance)
		DL_SEARCH_SCALAR(server->admitted, instance, id, id);
	return instance && !instance->gone ? instance : NULL;
}

/* Either @name or @remote is NULL. */
static unsigned int kill_matching(struct client_list *client_list, const char *name,
				  const union ovpn_endpoint *remote)
{
	struct instance *instance, *next;
	unsigned int count = 0;

	DL_FOREACH_SAFE(server_of(client_list)->admitted, instance, next) {
		if (name ? strcmp(instance_name(instance), name) != 0 :
			   endpoint_compare(&instance->connection->path.remote, remote) != 0)
			continue;
		instance_disconnect(instance, "RESTART", KILL_REASON);
		count++;
	}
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

void client_list_observe(struct client_list *client_list, client_list_observer_fn fn, void *arg)
{
	client_list->observer = fn;
	client_list->arg = arg;
}

/* Fills in who it is about, and the environment unless @notice has one. */
void client_list_notify(struct instance *instance, struct client_event notice)
{
	const struct client_list *client_list = &instance->server->client_list;
	struct env *env = NULL;

	if (!client_list->observer)
		return;
	if (!notice.env && notice.event != CLIENT_EVENT_ADDRESS) {
		env = script_env(instance);
		notice.env = env;
	}
	notice.id = instance->id;
	notice.key_id = instance->login.number;
	instance->announced = true;
	client_list->observer(client_list->arg, &notice);
	env_free(env);
}

static struct instance *find_login(struct client_list *client_list, uint64_t id, unsigned int key_id)
{
	struct instance *instance = find_id(client_list, id);

	if (instance && instance->login.old_sequence.held && instance->login.number == key_id)
		return instance;
	return NULL;
}

bool client_list_allow(struct client_list *client_list, uint64_t id, unsigned int key_id,
		       const char *config)
{
	struct instance *instance = find_login(client_list, id, key_id);

	if (!instance)
		return false;
	if (config && !instance->login.rekey) {
		instance->managed_lines = strdup(config);
		if (!instance->managed_lines)
			login_deny(instance, "out of memory", NULL);
	}
	sequence_release(&instance->login.old_sequence);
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
	login_deny(instance, text, client_reason);
	return true;
}

bool client_list_pend(struct client_list *client_list, uint64_t id, unsigned int key_id,
		      const char *extra, unsigned int seconds)
{
	struct instance *instance = find_login(client_list, id, key_id);

	if (!instance)
		return false;
	login_challenge(instance, seconds, extra);
	return true;
}
