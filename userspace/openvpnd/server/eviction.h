/* SPDX-License-Identifier: MIT */
/* Chooses which half-open connection to evict when SERVER_MAX_WAITING is reached. */
#ifndef OPENVPND_SERVER_EVICTION_H
#define OPENVPND_SERVER_EVICTION_H

#include "server/server.h"

/*
 * A verified certificate protects a waiting connection from eviction, but only this
 * many from one host, and this many with one subject.
 */
#define EVICTION_HOST_QUOTA	128
#define EVICTION_SUBJECT_QUOTA	(SERVER_MAX_WAITING / 2)

/* Returns NULL if every connection in @waiting is about to be released anyway. */
struct instance *eviction_pick(struct instance *waiting, const struct path *new_path);

#endif
