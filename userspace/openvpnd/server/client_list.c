// SPDX-License-Identifier: MIT
#include <string.h>
#include <utlist.h>

#include "server/server.h"

#define KILL_REASON "killed through the management interface"

static struct server *server_of(struct roster *roster)
{
	return container_of(roster, struct server, roster);
}

void roster_walk(struct roster *roster, roster_fn fn, void *arg)
{
	const struct visitor *visitor;

	DL_FOREACH(server_of(roster)->admitted, visitor) {
		const struct connection *connection = visitor->connection;
		const char *username = visitor->username;

		fn(arg, &(struct roster_client){
			.id = visitor->id,
			.peer_id = visitor->peer_id,
			.common_name = visitor_name(visitor),
			.username = username && *username ? username : "UNDEF",
			.remote = connection->path.remote,
			.tcp = visitor->stream,
			.ipv4 = visitor->addresses[VISITOR_IPV4].ip,
			.ipv6 = visitor->addresses[VISITOR_IPV6].ip,
			.iroutes = visitor->config->iroutes,
			.since = visitor->since,
			.cipher = connection->terms.cipher->name,
			.peer = connection->peer,
		});
	}
}

const struct roster_counts *roster_counts(const struct roster *roster)
{
	return &roster->counts;
}

const char *roster_failure_name(enum roster_failure failure)
{
	static const char *const names[ROSTER_FAILURES] = {
		[ROSTER_FAILURE_HANDSHAKE] = "handshake",
		[ROSTER_FAILURE_CERTIFICATE] = "certificate",
		[ROSTER_FAILURE_LOGIN] = "login",
		[ROSTER_FAILURE_POLICY] = "policy",
		[ROSTER_FAILURE_CIPHER] = "cipher",
		[ROSTER_FAILURE_FULL] = "full",
		[ROSTER_FAILURE_OVERLOAD] = "overload",
	};

	return names[failure];
}

static struct visitor *find_id(struct roster *roster, uint64_t id)
{
	struct server *server = server_of(roster);
	struct visitor *visitor;

	DL_SEARCH_SCALAR(server->waiting, visitor, id, id);
	if (!visitor)
		DL_SEARCH_SCALAR(server->admitted, visitor, id, id);
	return visitor && !visitor->gone ? visitor : NULL;
}

/* Either @name or @remote is NULL. */
static unsigned int kill_matching(struct roster *roster, const char *name,
				  const union ovpn_endpoint *remote)
{
	struct visitor *visitor, *next;
	unsigned int count = 0;

	DL_FOREACH_SAFE(server_of(roster)->admitted, visitor, next) {
		if (name ? strcmp(visitor_name(visitor), name) != 0 :
			   endpoint_compare(&visitor->connection->path.remote, remote) != 0)
			continue;
		visitor_dismiss(visitor, "RESTART", KILL_REASON);
		count++;
	}
	return count;
}

unsigned int roster_kill_name(struct roster *roster, const char *common_name)
{
	return kill_matching(roster, common_name, NULL);
}

unsigned int roster_kill_address(struct roster *roster,
				 const union ovpn_endpoint *remote)
{
	return kill_matching(roster, NULL, remote);
}

unsigned int roster_kill_id(struct roster *roster, uint64_t id, const char *message)
{
	struct visitor *visitor = find_id(roster, id);

	if (!visitor)
		return 0;
	visitor_dismiss(visitor, message ?: "RESTART", KILL_REASON);
	return 1;
}

void roster_observe(struct roster *roster, roster_observer_fn fn, void *arg)
{
	roster->observer = fn;
	roster->arg = arg;
}

/* Fills in who it is about, and the environment unless @notice has one. */
void roster_tell(struct visitor *visitor, struct roster_notice notice)
{
	const struct roster *roster = &visitor->server->roster;
	struct env *env = NULL;

	if (!roster->observer)
		return;
	if (!notice.env && notice.event != ROSTER_ADDRESS) {
		env = script_env(visitor);
		notice.env = env;
	}
	notice.id = visitor->id;
	notice.key_id = visitor->login.number;
	visitor->announced = true;
	roster->observer(roster->arg, &notice);
	env_free(env);
}

static struct visitor *find_login(struct roster *roster, uint64_t id, unsigned int key_id)
{
	struct visitor *visitor = find_id(roster, id);

	if (visitor && visitor->login.sequence.held && visitor->login.number == key_id)
		return visitor;
	return NULL;
}

bool roster_allow(struct roster *roster, uint64_t id, unsigned int key_id,
		  const char *config)
{
	struct visitor *visitor = find_login(roster, id, key_id);

	if (!visitor)
		return false;
	if (config && !visitor->login.rekey) {
		visitor->managed_lines = strdup(config);
		if (!visitor->managed_lines)
			login_deny(visitor, "out of memory", NULL);
	}
	sequence_release(&visitor->login.sequence);
	return true;
}

bool roster_deny(struct roster *roster, uint64_t id, unsigned int key_id,
		 const char *reason, const char *client_reason)
{
	struct visitor *visitor = find_login(roster, id, key_id);
	char text[256];

	if (!visitor)
		return false;
	snprintf(text, sizeof(text), "the management interface said: %s", reason);
	login_deny(visitor, text, client_reason);
	return true;
}

bool roster_pend(struct roster *roster, uint64_t id, unsigned int key_id,
		 const char *extra, unsigned int seconds)
{
	struct visitor *visitor = find_login(roster, id, key_id);

	if (!visitor)
		return false;
	login_challenge(visitor, seconds, extra);
	return true;
}
