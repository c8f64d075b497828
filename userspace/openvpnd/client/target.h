/* SPDX-License-Identifier: MIT */
/*
 * The server and the proxy that the next attempts go to. They are those of the current remote,
 * unless the management client names others (management-query-remote and -proxy).
 */
#ifndef OPENVPND_CLIENT_TARGET_H
#define OPENVPND_CLIENT_TARGET_H

#include "client/remotes.h"
#include "util/event.h"

struct daemon;

enum target_query {
	TARGET_QUERY_NONE,
	TARGET_QUERY_REMOTE,
	TARGET_QUERY_PROXY,
};

/* The owner sets @daemon and @remotes, and leaves the other members zero. */
struct target {
	struct daemon *daemon;
	struct remotes *remotes;

	/* These may point into the daemon's config, so choose again after a reload. */
	const char *host;
	unsigned int port;
	struct proxy proxy;
	bool overridden;	/* the management client has named a server or a proxy */

	enum target_query query;	/* what the management client has yet to answer */
	event_fn chosen;
	void *arg;
	char given_host[PROXY_MAX_NAME + 1], given_proxy[PROXY_MAX_NAME + 1];
};

/* Fills in @target, and may move on to another remote. @chosen may run at once. */
void target_choose(struct target *target, event_fn chosen, void *arg);
/* Stops target_choose(), whose @chosen will not run. */
void target_cancel(struct target *target);

/* The pending ">REMOTE:" or ">PROXY:" notification. Without one, @type is NULL. */
struct target_request {
	const char *type;
	char text[CONFIG_MAX_LINE + 32];
} target_request(const struct target *target);

/* The answers to TARGET_QUERY_REMOTE. With a @host, that replaces the remote's for now. */
void target_accept_remote(struct target *target, const char *host, unsigned int port);
void target_skip_remotes(struct target *target, unsigned int count);
/* The answer to TARGET_QUERY_PROXY. As in OpenVPN, PROXY_NONE keeps the config's proxy. */
void target_accept_proxy(struct target *target, enum proxy_type type, const char *host,
			 unsigned int port, bool no_clear_text);

/* The name of @protocol in the management interface, such as "tcp4-client". */
const char *target_protocol_name(const struct protocol *protocol);

#endif
