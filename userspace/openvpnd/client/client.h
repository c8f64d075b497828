/* SPDX-License-Identifier: MIT */
/*
 * The state of the client role. The role also runs either end of point-to-point mode,
 * as a client that pulls no options and may accept a connection from its peer.
 */
#ifndef OPENVPND_CLIENT_CLIENT_H
#define OPENVPND_CLIENT_CLIENT_H

#include "client/attempt.h"
#include "client/auth.h"
#include "client/proxy_login.h"
#include "client/remotes.h"
#include "client/target.h"
#include "client/wake.h"
#include "netconf/resolve.h"
#include "runtime/daemon.h"
#include "util/log.h"

struct client {
	struct daemon *daemon;
	struct client_auth auth;
	struct proxy_login proxy_login;
	struct wake wake;
	bool stopping;
	bool full_restart;		/* after a reload: ignore persist-tun, and do not pause */
	bool needs_tun;			/* a connection has needed what the module lacks */

	/* The reconnect loop */
	struct timer *retry_timer;	/* ends the pause of connect-retry */
	struct timer *connect_timer;	/* server-poll-timeout */
	unsigned int pause;		/* seconds before the next attempt */
	bool last_unanswered;		/* the peer never answered the last attempt */
	bool may_skip_pause;		/* pausing, and not at the server's request */

	/* The current remote and its addresses */
	struct remotes remotes;
	struct target target;
	struct lookup *lookup;
	unsigned int unresolved_count;	/* look-ups that failed in a row */
	uint64_t unresolved_since;
	union ovpn_endpoint local;	/* the address of "local" */
	struct resolved addresses;	/* of the target's proxy, or else of its server */
	size_t next_address;
	struct timer *resolve_timer;	/* repeats the look-up while the server is silent */
	bool address_changed;		/* a repeated look-up has replaced @addresses */

	/* Besides @current, the list has incoming attempts that are unauthenticated or closing. */
	struct attempt *attempts, *current;
	struct connection *connection;	/* of @current, until it goes down */
	struct push_digest tunnel_options;	/* the pushed options that the tunnel got last */

	/* Point-to-point mode */
	struct client_socket *listener;
	struct proto_cookie_ctx *cookie_ctx;	/* only with tls-server */
	struct log_limit pre_auth_limit;
};

/* The options for the current remote, including those of its <connection> block. */
static inline const struct config *client_config(const struct client *client)
{
	const struct remote *remote = remotes_current(&client->remotes);

	return remote ? remote->config : client->daemon->config;
}

static inline const struct protocol *client_protocol(const struct client *client)
{
	const struct remote *remote = remotes_current(&client->remotes);

	return remote ? &remote->protocol : &client->daemon->config->protocol;
}

/* The target's server, after a random label with remote-random-hostname. */
struct host_name {
	char s[320];
} client_server_name(const struct client *client);

/* Whether the module's device is to be replaced with tun before the next connection. */
static inline bool client_is_leaving_module(const struct client *client)
{
	return client->needs_tun && !client->daemon->dataplane->has_legacy_formats;
}

/* Disconnects every attempt and stops reconnecting. With @failed the exit status is 1. */
void client_exit(struct client *client, bool failed);
/* Stops the event loop if client_exit() has been called and no attempt is left. */
void client_stop_if_done(struct client *client);

#endif
