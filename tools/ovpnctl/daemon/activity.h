/* SPDX-License-Identifier: MIT */
/* What `top` shows: the connected clients with their rates, and those that left last. */
#ifndef OVPNCTL_DAEMON_ACTIVITY_H
#define OVPNCTL_DAEMON_ACTIVITY_H

#include "daemon/link.h"

struct client_activity {
	uint64_t daemon_id, client_id;
	char device[IF_NAMESIZE];
	int64_t sampled_ms;
	int64_t since;			/* in Unix time */
	uint64_t rx_bytes, tx_bytes, drops;
	uint64_t rx_rate, tx_rate;	/* in bytes a second, since the sample before */
	uint64_t new_drops;		/* likewise */
	char *json;	/* the daemon's item; as a tree it would take ten times the memory */
};

/* Starts as all zeroes. */
struct activity {
	int64_t started_ms;
	struct client_activity *clients;
	size_t count;
	json_object *departures;	/* an array, the latest first */
	int64_t daemons;
};

/* Asks @daemons. The result needs activity_free() after a failure too. */
int activity_sample(struct ctl *ctl, struct daemons *daemons, struct activity *activity);
/* Works out the rates, and puts the busiest clients first. It reorders @before. */
void activity_compare(struct activity *activity, struct activity *before);
void activity_free(struct activity *activity);

#endif /* OVPNCTL_DAEMON_ACTIVITY_H */
