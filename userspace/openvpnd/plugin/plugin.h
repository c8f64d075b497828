/* SPDX-License-Identifier: MIT */
/*
 * OpenVPN's plugins. Each runs in a process of its own, its host, so the event loop never
 * waits for one. A plugin expects one call at a time, so calls wait in two queues: those
 * about peers that are not authenticated yet, and all others, which go first.
 *
 * A host that dies or passes its time limit fails the call that it had, and is replaced.
 * The queued calls wait for the new host, and fail if that cannot open the plugin.
 *
 * Plugins are numbered from 0, in the order of the config. A set of them has a bit for each.
 */
#ifndef OPENVPND_PLUGIN_PLUGIN_H
#define OPENVPND_PLUGIN_PLUGIN_H

#include "config/config.h"
#include "plugin/abi.h"
#include "privsep/privileges.h"
#include "util/event.h"

/* The result of a call that got no answer. */
#define PLUGIN_FAILED (-1)

struct plugins_spec {
	uv_loop_t *loop;
	const struct config *config;	/* must last until plugins_stop() */
	const struct privileges *privileges;
	char **envp;
	event_fn opened;	/* every plugin is open */
	/* One cannot be opened at start-up, or can never be restarted. The log says why. */
	event_fn failed;
	void *arg;
};

/* Returns false, and logs why, if it fails at once. plugins_stop() must follow either way. */
bool plugins_start(const struct plugins_spec *spec);
/* How long a plugin may take over one call. */
void plugins_set_timeout(unsigned int seconds);
/* Applies "user", "group" and "chroot" before any later call. Logs why it fails. */
bool plugins_drop_privileges(void);
/* The daemon is exiting, so a host that ends is not replaced. */
void plugins_begin_exit(void);
/* Closes the plugins, and runs the loop until their processes have ended. */
void plugins_stop(void);

/* The set of plugins that asked for @event. It does not change while the daemon runs. */
unsigned int plugins_for(enum plugin_event event);
const char *plugin_name(unsigned int plugin);

/* One client of a server, for which each plugin has a context. The owner sets only ->lost(). */
struct plugin_client {
	/*
	 * A host has ended that was asked about the client's unfinished login. The new host
	 * knows nothing of that login, so it must be refused. This must not end any client.
	 */
	void (*lost)(struct plugin_client *client, const char *cause);

	struct plugin_client *prev, *next;
	uint64_t id;			/* 0 before its first call */
	unsigned int known_to, asked;	/* sets of plugins */
};

/* The client's login is complete, so ->lost() does not run until it logs in again. */
void plugin_client_admit(struct plugin_client *client);
/* Destroys its contexts. None of its calls may still be queued. */
void plugin_client_end(struct plugin_client *client);

/* The caller sets the members down to ->done(), and keeps what they point to until that runs. */
struct plugin_call {
	unsigned int plugin;
	enum plugin_event event;
	struct plugin_client *client;	/* or NULL */
	char *const *args;		/* at most LEXER_MAX_WORDS; they follow the plugin's path */
	char **envp;
	const char *cert;		/* in PEM, or NULL */
	int cert_depth;
	bool pre_auth;
	/*
	 * @result is an enum plugin_result or PLUGIN_FAILED, and @outcome describes it for the
	 * log. @options is the item "config" of the return list, or "".
	 */
	void (*done)(struct plugin_call *call, int result, const char *outcome,
		     const char *options);

	struct plugin_call *prev, *next;
	unsigned int op;
	uint64_t client_id;
};

/* ->done() runs once, from the event loop. */
void plugin_call_start(struct plugin_call *call);
/* Returns false if the plugin has the call already. Only then does ->done() still run. */
bool plugin_call_cancel(struct plugin_call *call);

#endif
