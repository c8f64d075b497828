/* SPDX-License-Identifier: MIT */
/* The process-wide state that the client and the server share, and the interface of both. */
#ifndef OPENVPND_RUNTIME_DAEMON_H
#define OPENVPND_RUNTIME_DAEMON_H

#include "common/version.h"
#include "connection/connection.h"
#include "netconf/tunnel.h"
#include "privsep/privileges.h"
#include "runtime/mgmt_ops.h"

struct role;
struct client_list;
struct firewall;
struct token;

struct daemon {
	uv_loop_t *loop;
	const struct config *config;
	struct credentials credentials;
	struct token *token;	/* only with "pkcs11-id" or "pkcs11-id-management" */
	struct signer *signer;	/* the token's or the management interface's; or NULL */
	enum auth_retry auth_retry;	/* the option, until a management client changes it */
	struct dataplane *dataplane;
	struct network *network;
	struct firewall *firewall;	/* of a server with "forward-to" or "firewall-rules" */
	struct connection_ctx connections;
	struct tunnel tunnel;
	struct privileges privileges;
	time_t started;
	bool failed;		/* exit with status 1 */
	bool refused;		/* got AUTH_FAILED or HALT, and has not connected since */
	struct watch *privsep_watch;
	event_fn privsep_lost;	/* called with the daemon if the root helper dies */
	enum stop_reason stop_reason;	/* of the last connection, or of the exit */

	const struct role *role;
	void *role_state;	/* NULL while the role is not running */

	struct mgmt_ops *mgmt_ops;	/* or NULL */
	struct auth_query_state pending_query;
	event_fn resume;		/* set while the management interface holds the daemon */
	void *resume_arg;
};

/*
 * The server or the client; point-to-point mode uses the client. A role stops the event
 * loop once it has no connection left and will make no more.
 */
struct role {
	/* Returns the @state for the other calls, or logs an error and returns NULL. */
	void *(*start)(struct daemon *daemon);
	/* Begins to close every connection, for exit. May be called again before that ends. */
	void (*stop)(void *state);
	/* For SIGUSR1: closes every connection, and keeps running. */
	void (*restart)(void *state);
	/* For SIGHUP: returns whether @new_config may replace the running one, or logs why not. */
	bool (*reload)(void *state, const struct config *new_config);
	/* The reloaded config and credentials are now in force. */
	void (*reloaded)(void *state);
	/* Optional. Wipes the password and the auth-token that the role has cached. */
	void (*forget_login)(void *state);
	/* Only a server has this call. */
	struct client_list *(*client_list)(void *state);
	/* Only a client has this call. It returns NULL between connections. */
	struct connection *(*connection)(void *state);
	/* Only a client has this call. It returns what the next attempt connects to. */
	struct target *(*target)(void *state);
	void (*destroy)(void *state);
};

extern const struct role client_role, server_role;

/* Gives the tunnel and the connections what they use, once the device is open. */
void daemon_attach(struct daemon *daemon);
/* Puts a reloaded config in force, for the tunnel and the connections too. */
void daemon_set_config(struct daemon *daemon, const struct config *config);

/* NULL unless a server is running. */
struct client_list *daemon_client_list(const struct daemon *daemon);
/* NULL unless a client, or an end of point-to-point mode, has a connection. */
struct connection *daemon_connection(const struct daemon *daemon);

struct device_name daemon_device(const struct daemon *daemon);

/* Reports a new state to the management interface. */
void daemon_set_state(struct daemon *daemon, const struct state_change *change);
/* Sends management clients the notification ">@type:" with the formatted text. */
void daemon_notify(struct daemon *daemon, const char *type, const char *format, ...)
	__printf(3, 4);

/* Drops privileges, unless that is done. On failure it logs why, and the daemon must exit. */
bool daemon_drop_privileges(struct daemon *daemon);
/*
 * Calls daemon_drop_privileges() and, if that succeeds, logs "Initialization Sequence
 * Completed" and enters the state CONNECTED. A server passes NULL for @transport and @path.
 */
bool daemon_init_completed(struct daemon *daemon, const struct config *config,
			   const struct transport *transport, const struct path *path);
/* Only reports the state CONNECTED, with the addresses of @config. */
void daemon_set_connected(struct daemon *daemon, const struct config *config,
			  const struct transport *transport, const struct path *path);

/* Returns whether the management hold flag is set. If so, "hold release" runs @resume. */
bool daemon_hold(struct daemon *daemon, unsigned int seconds, event_fn resume, void *arg);
/* Does nothing unless the daemon is held. */
void daemon_release(struct daemon *daemon);

/*
 * The variables that every hook gets. @config is the daemon's, or one derived
 * from it. The caller frees the result.
 */
struct env *daemon_env(struct daemon *daemon, const struct config *config);

#endif
