/* SPDX-License-Identifier: MIT */
/* Clients' peer ids and addresses. A lease's id decides all the rest. */
#ifndef OPENVPND_SERVER_POOL_H
#define OPENVPND_SERVER_POOL_H

#include "config/config.h"

/* An address of a family that the server does not have has no family. */
struct lease {
	uint32_t id;
	struct ovpn_ip ipv4;
	struct ovpn_ip ipv4_peer_or_mask;
	struct ovpn_ip ipv6;
};

struct pool;

/* @config must outlive the pool. */
struct pool *pool_new(const struct config *config);
/* Accepts NULL. */
void pool_free(struct pool *pool);
uint32_t pool_size(const struct pool *pool);

/*
 * Prefers the lease that @common_name had last, then one that nobody has had,
 * then the one that has been free for longest. False if all are taken.
 */
bool pool_acquire(struct pool *pool, const char *common_name,
		  struct lease *lease);
void pool_release(struct pool *pool, const struct lease *lease);

#endif
