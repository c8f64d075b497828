/* SPDX-License-Identifier: MIT */
/* The state of a running server: its sockets, its address pool and its instances. */
#ifndef OPENVPND_SERVER_SERVER_H
#define OPENVPND_SERVER_SERVER_H

#include "runtime/daemon.h"
#include "server/admission.h"
#include "server/client_list.h"
#include "server/disconnect.h"
#include "server/drain.h"
#include "server/index.h"
#include "server/listener.h"
#include "server/recheck.h"
#include "server/updates.h"
#include "util/log.h"

struct client_list {
	struct client_list_counts counts;
	client_list_observer_fn observer;
	void *arg;
	const struct client_watcher *watcher;
	void *watcher_arg;
	struct client_cursor *cursors;
};

struct server {
	struct daemon *daemon;
	struct client_list client_list;
	struct listener listeners[CONFIG_MAX_LOCALS];
	struct proto_cookie_ctx *cookie_ctx;	/* for UDP */
	struct pool *pool;
	struct pool_file *pool_file;
	struct crl_watch *crl_watch;
	struct recheck rechecks[RECHECK_CAUSES];
	struct disconnects disconnects;
	struct update_queue updates;
	struct published_routes *published;	/* NULL without "publish-routes" */
	struct drain drain;
	struct admission admission;
	bool stopping;

	/*
	 * An instance's state decides which list it is on, and whether it has a slot.
	 * Only instance_set_state() changes the lists, their counts and the slots.
	 * Each list has its oldest member first.
	 */
	struct instance *waiting;	/* with a connection, but no data channel */
	struct instance *admitted;	/* with a data channel */
	struct instance *released;	/* without a connection; their hooks still run */
	unsigned int released_count;
	unsigned int slots_used;	/* what max-clients limits */
	uint64_t peer_ids[OVPN_MAX_PEERS / 64];	/* a bit for the id of each slot in use */

	void *udp_sessions;		/* a tsearch() tree, by struct instance_key */
	void *ids;			/* another, of each instance's @id */
	struct instance_index index;
	uint64_t next_id;
	unsigned int instance_count;
	unsigned int instance_peak;	/* since the last malloc_trim() */

	uint64_t rate_period_end;	/* for connect-freq */
	unsigned int rate_count;
	/* Separate, so that junk packets cannot hide a refused certificate or login. */
	struct log_limit junk_limit, refusal_limit, login_limit;
};

/* Stops the loop if the server is exiting and its last instance has been freed. */
void server_stop_if_done(struct server *server);

#endif
