/* SPDX-License-Identifier: MIT */
/* What lives as long as the process, and is lent to the client or the server. */
#ifndef OPENVPND_RUNTIME_DAEMON_H
#define OPENVPND_RUNTIME_DAEMON_H

#include "common/version.h"
#include "connection/connection.h"
#include "netconf/tunnel.h"
#include "privsep/privileges.h"
#include "runtime/mgmt_ops.h"

struct role;
struct client_list;

struct daemon {
	uv_loop_t *loop;
	const struct config *config;
	struct credentials credentials;
	struct dataplane *dataplane;
	struct network *network;
	struct connection_ctx connections;
	struct tunnel tunnel;
	struct privileges privileges;
	time_t started;
	bool failed;		/* exit with status 1 */
	bool refused;		/* by AUTH_FAILED or HALT, and not let in since */
	struct watch *privsep_watch;
	event_fn privsep_lost;	/* is given the daemon */
	enum stop_reason stop_reason;	/* of the last connection, or of the exit */

	const struct role *role;
	void *role_state;	/* NULL while the role is not running */

	struct mgmt_ops *mgmt_ops;	/* or NULL */
	struct auth_query_state auth_query_state;
	event_fn resume;		/* set while it is held */
	void *resume_arg;
};

/* A role stops the loop once it has no connection left and wants no more. */
struct role {
	/* Returns its state, or logs why not. */
	void *(*start)(struct daemon *daemon);
	/* Says goodbye to the peers. It may be called again meanwhile. */
	void (*stop)(void *state);
	/* Drops every connection, and carries on. */
	void (*restart)(void *state);
	/* Says whether @fresh may replace the running config, or logs why not. */
	bool (*reload)(void *state, const struct config *fresh);
	/* The daemon has its new config and credentials. */
	void (*reloaded)(void *state);
	/* Optional. Wipes the password and the token that it remembers. */
	void (*forget_login)(void *state);
	/* Only a server has this call. */
	struct client_list *(*client_list)(void *state);
	/* Only a client has this call. It returns NULL between connections. */
	struct connection *(*connection)(void *state);
	void (*destroy)(void *state);
};

extern const struct role client_role, server_role;

static inline void traffic_add(struct traffic *sum, const struct traffic *traffic)
{
	sum->rx_bytes += traffic->rx_bytes;
	sum->rx_packets += traffic->rx_packets;
	sum->tx_bytes += traffic->tx_bytes;
	sum->tx_packets += traffic->tx_packets;
	sum->link_rx_bytes += traffic->link_rx_bytes;
	sum->link_tx_bytes += traffic->link_tx_bytes;
}

/* Gives the tunnel and the connections what they use, once the device is open. */
void daemon_attach(struct daemon *daemon);
/* Puts a reloaded config in force, for the tunnel and the connections too. */
void daemon_set_config(struct daemon *daemon, const struct config *config);

/* NULL unless a server is running. */
struct client_list *daemon_client_list(const struct daemon *daemon);
/* NULL unless a client, or an end of point-to-point mode, has a connection. */
struct connection *daemon_connection(const struct daemon *daemon);

struct device_name daemon_device(const struct daemon *daemon);

void daemon_set_state(struct daemon *daemon, const struct state_change *change);
/* Has the supervisor, if there is one, say ">@type:" and the rest. */
void daemon_notify(struct daemon *daemon, const char *type, const char *format, ...)
	__printf(3, 4);

/* Gives up privileges, the first time. False, logged, means that we must exit. */
bool daemon_drop_privileges(struct daemon *daemon);
/* The same, and says that the tunnel is up. A server has no @transport or @path. */
bool daemon_completed(struct daemon *daemon, const struct config *config,
		      const struct transport *transport, const struct path *path);

/* Whether the supervisor holds us. If so, @resume runs when it lets go. */
bool daemon_hold(struct daemon *daemon, unsigned int seconds, event_fn resume,
		 void *arg);
/* Does nothing unless the daemon is held. */
void daemon_release(struct daemon *daemon);

/*
 * The variables that every hook gets. @config is the daemon's, or one derived
 * from it. The caller frees the result.
 */
struct env *daemon_env(struct daemon *daemon, const struct config *config);

#endif
