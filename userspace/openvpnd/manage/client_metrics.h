/* SPDX-License-Identifier: MIT */
/* The metrics of "metrics-per-client", which are sent while they are collected. */
#ifndef OPENVPND_MANAGE_CLIENT_METRICS_H
#define OPENVPND_MANAGE_CLIENT_METRICS_H

#include "manage/client_walk.h"

struct client_metrics {
	const struct daemon *daemon;
	struct client_walk walk;
	unsigned int family;	/* the one that is being sent */
	bool chunked;
};

/*
 * Sends an HTTP body that starts with @first. The server must be running. If @stream closes
 * before the end, the caller must stop @metrics->walk.cursor.
 */
void client_metrics_start(struct client_metrics *metrics, const struct daemon *daemon,
			  struct stream *stream, bool chunked, const char *first);

#endif
