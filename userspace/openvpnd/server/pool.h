/* SPDX-License-Identifier: MIT */
/* ifconfig-pool: the VPN addresses that a server leases to its clients. */
#ifndef OPENVPND_SERVER_POOL_H
#define OPENVPND_SERVER_POOL_H

#include "config/config.h"

/* @id decides the addresses. Where the pool lacks IPv4 or IPv6, that address has no family. */
struct lease {
	uint32_t id;
	struct ovpn_ip ipv4;
	struct ovpn_ip ipv4_peer_or_mask;
	struct ovpn_ip ipv6;
};

struct pool;

typedef bool (*pool_taken_fn)(void *arg, const struct lease *lease);

/* Its size is 0 if @config has no pool. */
struct pool *pool_new(const struct config *config);
/* Accepts NULL. */
void pool_free(struct pool *pool);
uint32_t pool_size(const struct pool *pool);
/* Passes over the leases for which @fn holds: fixed addresses may lie inside. */
void pool_avoid(struct pool *pool, pool_taken_fn fn, void *arg);

/*
 * Prefers the lease that @name had last, then one that nobody has had, then the
 * one that has been free for longest. False if all are taken. An empty name is
 * not remembered.
 */
bool pool_acquire(struct pool *pool, const char *name, struct lease *lease);
void pool_release(struct pool *pool, const struct lease *lease);

/*
 * Remembers one line of an ifconfig-pool-persist file, which it cuts up. A
 * @reserved lease goes to no other name. Returns what is wrong, or NULL.
 */
const char *pool_remember(struct pool *pool, char *line, bool reserved);
/* Copies what that file records into one block from malloc(). Returns NULL without memory. */
void *pool_snapshot(const struct pool *pool);
/* The file's text for a snapshot, from malloc(), or NULL. Any thread may call this. */
char *pool_format(const void *snapshot);

#endif
