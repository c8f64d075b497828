// SPDX-License-Identifier: MIT
/* Checks whether a new config can be taken up without a restart, and applies it to the clients. */
#include <utlist.h>

#include "common/text.h"
#include "server/auth.h"
#include "server/connect.h"
#include "server/instance.h"
#include "server/reload.h"
#include "server/server.h"

static bool same_locals(const struct local_address *a, const struct local_address *b)
{
	for (; a && b; a = a->next, b = b->next)
		if (!text_equal(a->host, b->host) || a->port != b->port ||
		    a->protocol.tcp != b->protocol.tcp ||
		    a->protocol.family != b->protocol.family)
			return false;
	return !a && !b;
}

/* Names the changed options that the sockets, the device or the pool were made from, or NULL. */
static const char *find_restart_options(const struct config *a, const struct config *b)
{
	const struct {
		bool same;
		const char *options;
	} checks[] = {
		{ same_locals(a->locals, b->locals), "local, port or proto" },
		{ text_equal(a->bind_dev, b->bind_dev) && a->mark == b->mark &&
		  a->bind_ipv6_only == b->bind_ipv6_only, "bind, bind-dev or mark" },
		{ a->sndbuf == b->sndbuf && a->rcvbuf == b->rcvbuf &&
		  a->mtu_disc == b->mtu_disc, "sndbuf, rcvbuf or mtu-disc" },
		{ a->tun_mtu == b->tun_mtu, "tun-mtu" },
		{ a->block_ipv6 == b->block_ipv6, "block-ipv6" },
		{ a->topology == b->topology, "topology" },
		{ a->publish_table == b->publish_table &&
		  a->publish_protocol == b->publish_protocol, "publish-routes" },
		{ ip_equal(&a->ifconfig_local, &b->ifconfig_local) &&
		  ip_equal(&a->ifconfig_peer_or_mask, &b->ifconfig_peer_or_mask) &&
		  ip_equal(&a->pool_first, &b->pool_first) &&
		  ip_equal(&a->pool_last, &b->pool_last) &&
		  ip_equal(&a->pool_netmask, &b->pool_netmask),
		  "server, ifconfig or ifconfig-pool" },
		{ ip_prefix_equal(&a->ifconfig_ipv6, &b->ifconfig_ipv6) &&
		  ip_prefix_equal(&a->pool_ipv6, &b->pool_ipv6),
		  "server-ipv6, ifconfig-ipv6 or ifconfig-ipv6-pool" },
		{ text_equal(a->pool_persist, b->pool_persist) &&
		  a->pool_persist_interval == b->pool_persist_interval,
		  "ifconfig-pool-persist" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(checks); i++)
		if (!checks[i].same)
			return checks[i].options;
	return NULL;
}

bool server_reload(void *state, const struct config *fresh)
{
	const struct server *server = state;
	const char *options = find_restart_options(server->daemon->config, fresh);

	if (!options && config_uses_firewall(fresh) && !server->daemon->firewall) {
		log_error("the first 'forward-to' or 'firewall-rules' needs a restart");
		return false;
	}
	if (options)
		log_error("a change of %s needs a restart", options);
	return !options && auth_config_is_safe(fresh);
}

/* A client that was approved while the server required no login must connect again. */
static void require_login(struct instance *instance)
{
	if (!instance->username && !instance->auth.username && instance->auth.number &&
	    auth_is_required(instance->server->daemon->config))
		disconnect_mark(instance, DISCONNECT_LOGIN_REQUIRED);
}

void server_reloaded(void *state)
{
	struct server *server = state;
	const struct daemon *daemon = server->daemon;
	struct dataplane *plane = daemon->dataplane;
	struct instance *instance, *next;

	if (!plane->ops->reload(plane, daemon->config))
		log_error("%s", plane->cause.text);
	proto_cookie_configure(server->cookie_ctx, daemon->credentials.wrap,
			       daemon->config->hand_window);

	recheck_start(server, RECHECK_RELOAD);
	DL_FOREACH(server->waiting, instance) {
		require_login(instance);
		connect_reload_ccd(instance);
	}
	DL_FOREACH_SAFE(server->admitted, instance, next) {
		updates_queue_reload(instance);
		require_login(instance);
	}
	disconnect_marked(server);
}
