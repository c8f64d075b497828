// SPDX-License-Identifier: MIT
/*
 * Takes a client from its approved login to its PUSH_REPLY, and from its disconnect to
 * its last hook. A step that refuses the client disconnects it and returns STEP_FAIL.
 */
#include <string.h>

#include "server/address.h"
#include "server/auth_token.h"
#include "server/ccd.h"
#include "server/client_connect.h"
#include "server/connect.h"
#include "server/groups.h"
#include "server/iroute.h"
#include "server/publish.h"
#include "server/push.h"
#include "server/readdress.h"
#include "server/script.h"
#include "server/server.h"

static bool check_formats(struct instance *instance, const struct ncp_result *ncp)
{
	enum client_failure before = instance->failure;

	/* It is counted inside the call, if that closes the connection. */
	instance->failure = CLIENT_FAILURE_CIPHER;
	if (!connection_can_carry(instance->connection, ncp))
		return false;
	instance->failure = before;
	return true;
}

/* Disconnects the client and returns false if there is no shared cipher. */
static bool negotiate_cipher(struct instance *instance, struct ncp_result *ncp)
{
	struct connection *connection = instance->connection;
	struct errmsg cause;

	connection_set_offer(connection, instance->config);
	if (!ncp_choose(ncp, &instance->push.ncp, &connection->offer,
			connection->key_msg, instance->peer_id, &cause))
		return check_formats(instance, ncp);
	instance->failure = CLIENT_FAILURE_CIPHER;
	instance_disconnect(instance, PROTO_NO_SHARED_CIPHER, "%s", cause.text);
	return false;
}

/*
 * Tries the cipher negotiation early, so that a client that fails it does not replace
 * the client with the same common name.
 */
static enum step_result check_cipher(void *owner)
{
	struct instance *instance = owner;
	struct ncp_result ncp;

	/* client-connect and client-auth may still change data-ciphers. */
	if (client_connect_is_set(instance->config) || instance->ccd.mgmt_lines)
		return STEP_NEXT;
	return negotiate_cipher(instance, &ncp) ? STEP_NEXT : STEP_FAIL;
}

static enum step_result check_key_export(void *owner)
{
	struct instance *instance = owner;

	if (!instance->config->force_key_export ||
	    proto_peer_supports(instance->connection->key_msg, IV_PROTO_TLS_KEY_EXPORT))
		return STEP_NEXT;
	instance_disconnect(instance, "AUTH_FAILED,the server requires TLS key material export",
			    "it cannot export keys from TLS (force-tls-key-material-export)");
	return STEP_FAIL;
}

/* Released instances have no slot, so slow hooks could otherwise pile them up without limit. */
static enum step_result check_released_count(void *owner)
{
	struct instance *instance = owner;

	if (instance->server->released_count <= instance->config->max_clients)
		return STEP_NEXT;
	instance_reject_temp(instance, "too many clients that left still wait for their hooks");
	return STEP_FAIL;
}

/* The predecessor is the UDP client that has a slot, and the address and port of @instance. */
static struct instance *find_predecessor(const struct instance *instance)
{
	struct ip_text remote = endpoint_text(&instance->connection->path.remote);
	const struct index_entry *entry;

	entry = index_find(&instance->server->index, INDEX_REMOTE, remote.s);
	return entry && !instance->stream ? entry->instance : NULL;
}

static uint64_t received_bytes(const struct instance *instance)
{
	struct traffic traffic = {};

	connection_traffic(instance->connection, &traffic);
	return traffic.link_rx_bytes;
}

void connect_note_predecessor(struct instance *instance)
{
	const struct instance *predecessor = find_predecessor(instance);

	if (predecessor)
		instance->predecessor_rx_bytes = received_bytes(predecessor);
}

/*
 * An OpenVPN 2 client that gives up a rekey opens a new session from the same socket,
 * but goes on sending with its old key and peer id, which a new connection does not
 * have. It takes up the new key and peer id only if it restarts.
 */
static bool continues_session_of(const struct instance *instance,
				 const struct instance *predecessor)
{
	return instance_is_admitted(predecessor) &&
	       !strcmp(instance_name(instance), instance_name(predecessor)) &&
	       (proto_session_is_rekeying(predecessor->connection->session) ||
		(instance->predecessor_rx_bytes &&
		 received_bytes(predecessor) > instance->predecessor_rx_bytes));
}

/* Returns false if @instance had to be disconnected as well. */
static bool replace_predecessors(struct instance *instance)
{
	struct instance *predecessor;
	bool must_restart = false;

	while ((predecessor = find_predecessor(instance))) {
		must_restart |= continues_session_of(instance, predecessor);
		instance_disconnect(predecessor, NULL,
				    "replaced by a new connection from the same address");
	}
	if (!must_restart)
		return true;
	instance->failure = CLIENT_FAILURE_HANDSHAKE;
	instance_disconnect(instance, "RESTART,[P]:", "it gave up a rekey, and is told to restart");
	return false;
}

/*
 * Disconnects any client at this address and port and, without duplicate-cn, any with
 * this common name. Waits for the hooks of the clients with that name. Sends them no
 * RESTART, or two clients with one certificate would replace each other in a tight loop.
 */
static enum step_result replace_duplicates(void *owner)
{
	struct instance *instance = owner;
	const char *name = instance->connection->name;
	const struct index_entry *entry;

	if (!replace_predecessors(instance))
		return STEP_FAIL;
	if (instance->config->duplicate_cn || !*name)
		return STEP_NEXT;

	while ((entry = index_find(&instance->server->index, INDEX_NAME, name))) {
		if (instance_is_down(entry->instance))
			return instance_poll(instance, &instance->steps);
		instance_disconnect(entry->instance, NULL,
				    "replaced by a new connection with the same common name (see duplicate-cn)");
	}
	return STEP_NEXT;
}

static enum step_result reserve_slot(void *owner)
{
	struct instance *instance = owner;
	const struct connection *connection = instance->connection;

	if (instance->server->slots_used >= MIN(instance->config->max_clients, OVPN_MAX_PEERS)) {
		instance_reject_temp(instance, "the server is full (max-clients)");
		return STEP_FAIL;
	}
	instance_set_state(instance, INSTANCE_CONNECTING);
	if (!instance_index_add(instance, INDEX_NAME, connection->name))
		return STEP_FAIL;
	if (!instance->stream &&
	    !instance_index_add(instance, INDEX_REMOTE, endpoint_text(&connection->path.remote).s))
		return STEP_FAIL;
	return STEP_NEXT;
}

static enum step_result open_data_channel(void *owner)
{
	struct instance *instance = owner;
	const struct ovpn_ip *ipv4 = &instance->addresses.vpn[INSTANCE_IPV4].ip;
	const struct ovpn_ip *ipv6 = &instance->addresses.vpn[INSTANCE_IPV6].ip;
	struct connection *connection = instance->connection;
	struct ncp_result ncp;

	/* The data plane takes a TCP stream over only between two records. */
	if (instance->stream && instance->stream->record_have)
		return instance_poll(instance, &instance->steps);
	if (!negotiate_cipher(instance, &ncp))
		return STEP_FAIL;
	instance_set_state(instance, INSTANCE_ROUTING);
	/* Either plane drops all IPv6 from a peer without an IPv6 address, by its source check. */
	if (!connection_start_data(connection, instance->config, &ncp, ipv4,
				   instance->config->block_ipv6 ? &(struct ovpn_ip){} : ipv6))
		return STEP_FAIL;

	log_event("%s: connected: peer id %u, IPv4 %s, IPv6 %s, %s%s%s", connection->label,
		  instance->peer_id, ip_text(ipv4).s, ip_text(ipv6).s, ncp.cipher->name,
		  instance->username ? ", user " : "", instance->username ?: "");
	client_list_report_admitted(instance);
	instance->push.requested |= ncp.early_push;
	return STEP_NEXT;
}

/* The push comes after the routes, so that a client which has its options can be reached. */
static enum step_result establish(void *owner)
{
	struct instance *instance = owner;

	instance_set_state(instance, INSTANCE_ESTABLISHED);
	/* Unless the login of a rekey is being checked already. */
	if (!instance->auth.rekey || !sequence_is_busy(&instance->auth.steps.sequence))
		plugin_client_admit(&instance->plugin_client);
	for (size_t i = 0; i < INSTANCE_FAMILIES; i++) {
		const struct index_entry *entry = instance->entries[INDEX_IPV4 + i];

		if (entry)
			client_list_notify(instance, (struct client_event){
				.event = CLIENT_EVENT_ADDRESS,
				.text = entry->text,
				.primary = true,
			});
	}
	client_list_notify(instance, (struct client_event){ .event = CLIENT_EVENT_ESTABLISHED });
	push_if_due(instance);
	return instance_is_down(instance) ? STEP_FAIL : STEP_NEXT;
}

/* A new client with this common name has been waiting for this in replace_duplicates(). */
static enum step_result release_name(void *owner)
{
	instance_index_remove(owner, INDEX_NAME);
	return STEP_NEXT;
}

static const step_fn connect_steps[] = {
	ccd_read,
	auth_token_check_own_limits,	/* against auth-gen-token in the client's file */
	client_connect_report_address,
	check_cipher,
	check_key_export,
	check_released_count,
	replace_duplicates,
	reserve_slot,			/* enters INSTANCE_CONNECTING */
	address_choose,			/* for the environment of client-connect */
	client_connect_run_hooks,
	ccd_apply_hook_and_mgmt_lines,
	auth_token_check_own_limits,	/* again, as those lines may have auth-gen-token */
	address_choose,			/* again, as they may have ifconfig-push */
	address_reserve,
	groups_join,			/* before its first packet */
	address_learn,
	open_data_channel,		/* enters INSTANCE_ROUTING */
	address_add_routes,
	publish_addresses,
	iroutes_add,
	establish,			/* enters INSTANCE_ESTABLISHED */
	NULL
};

/* The client keeps its VPN addresses. */
static const step_fn reload_steps[] = {
	ccd_read,
	iroutes_keep_listed,
	iroutes_drop,
	groups_join,			/* so that no iroute is routed while in no set */
	address_add_routes,		/* a dropped iroute may have been its host route too */
	iroutes_add,
	push_changes,
	NULL
};

/* Whatever connect_steps tie to a client's VPN addresses must follow them here. */
static const step_fn readdress_steps[] = {
	readdress_acquire,
	groups_join_with_spare,		/* the old addresses and the new */
	readdress_switch,
	address_add_routes,
	updates_send_first,
	groups_join,			/* only the new */
	readdress_release,
	NULL
};

static const step_fn disconnect_steps[] = {
	client_disconnect_run_hook,
	iroutes_drop,
	groups_await_leave,		/* before another client can get its addresses */
	readdress_release,
	address_release,
	release_name,
	NULL
};

void connect_start(void *owner, const struct key_method_msg *key_msg __always_unused)
{
	struct instance *instance = owner;

	instance_set_state(instance, INSTANCE_AUTHENTICATED);
	instance->failure = CLIENT_FAILURE_POLICY;
	steps_start(&instance->steps, connect_steps);
}

void connect_reload_ccd(struct instance *instance)
{
	instance->ccd.reload_due = true;
	if (instance->state == INSTANCE_ESTABLISHED && !sequence_is_busy(&instance->steps.sequence))
		steps_start(&instance->steps, reload_steps);
}

void connect_readdress(struct instance *instance)
{
	steps_start(&instance->steps, readdress_steps);
}

void connect_start_cleanup(struct instance *instance, bool had_slot)
{
	const struct config *config = instance_config(instance);

	if (had_slot && (hook_is_set(HOOK_CLIENT_DISCONNECT, config) ||
			 hook_is_set(HOOK_LEARN_ADDRESS, config)))
		instance->connect_hook.disconnect_env = script_env(instance);
	if (had_slot)
		client_disconnect_begin(instance);
	if (instance->announced)
		client_list_notify(instance,
				   (struct client_event){ .event = CLIENT_EVENT_DISCONNECT });
	instance_index_remove(instance, INDEX_REMOTE);
	groups_leave(instance);
	publish_withdraw_all(instance);
	steps_start(&instance->steps, disconnect_steps);
}
