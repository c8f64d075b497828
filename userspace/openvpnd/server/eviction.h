/* SPDX-License-Identifier: MIT */
/* Chooses which half-open connection to evict when a stage of admission.h is full. */
#ifndef OPENVPND_SERVER_EVICTION_H
#define OPENVPND_SERVER_EVICTION_H

#include "server/server.h"

/*
 * A verified certificate protects a waiting connection from eviction, but only this
 * many from one host, and this many with one subject.
 */
#define EVICTION_HOST_QUOTA	128
#define EVICTION_SUBJECT_QUOTA	(ADMISSION_MAX_BEGUN / 2)

/* What counts as one host: an IPv4 address, or the /64 of an IPv6 one. */
struct in6_addr eviction_host_of(const struct path *path);

/*
 * @list is that of an admission stage. Only instances that entered it by the time @until
 * are considered. Returns NULL if each of those is about to be released anyway.
 */
struct instance *eviction_pick(struct instance *list, const struct path *new_path, uint64_t until);
/*
 * The oldest in @list that has waited for its peer since @until, or NULL. While any host has
 * more than EVICTION_HOST_QUOTA that wait for their peer, only such hosts lose one.
 */
struct instance *eviction_pick_stalled(struct instance *list, uint64_t until);

#endif
