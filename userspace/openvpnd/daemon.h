/* SPDX-License-Identifier: MIT */
/* What lives as long as the process, and is lent to the client or the server. */
#ifndef OPENVPND_DAEMON_H
#define OPENVPND_DAEMON_H

#include "connection/credentials.h"
#include "dataplane/dataplane.h"
#include "host/env.h"
#include "host/network.h"

#define OPENVPND_VERSION "0.1.0"

struct roster;

struct daemon {
	uv_loop_t *loop;
	const struct config *config;
	struct credentials credentials;
	struct dataplane *dataplane;
	struct network *network;
	struct roster *roster;	/* a server's clients; NULL on a client */
	time_t started;
	bool failed;		/* exit with status 1 */
};

/* A role stops the loop once it has no connection left and wants no more. */
struct role {
	/* Returns its state, or logs why not. */
	void *(*start)(struct daemon *daemon);
	/* Says goodbye to the peers. It may be called again meanwhile. */
	void (*stop)(void *state);
	/* Drops every connection, and carries on. */
	void (*restart)(void *state);
	/*
	 * Optional; without it SIGHUP starts the role afresh. Says whether
	 * @fresh may replace the running config, or logs why not.
	 */
	bool (*reload)(void *state, const struct config *fresh);
	/* The daemon has its new config and credentials. */
	void (*reloaded)(void *state);
	void (*destroy)(void *state);
};

extern const struct role client_role, server_role;

/* Gives the device the MTU, addresses and routes of @config, or logs why not. */
bool daemon_bring_up(struct daemon *daemon, const struct config *config);

/*
 * The variables that every hook gets. @config is the daemon's, or one derived
 * from it. The caller frees the result.
 */
struct env *daemon_env(const struct daemon *daemon, const struct config *config);

#endif
