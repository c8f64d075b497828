/* SPDX-License-Identifier: MIT */
/* ifconfig-pool-persist: keeps the pool's leases across restarts. */
#ifndef OPENVPND_SERVER_POOL_FILE_H
#define OPENVPND_SERVER_POOL_FILE_H

#include <uv.h>

#include "server/pool.h"

struct pool_file;

/* Reads the file into @pool, which must outlive it. Logs why it fails. */
struct pool_file *pool_file_open(uv_loop_t *loop, const struct config *config,
				 struct pool *pool);
/* Writes the file a last time. Accepts NULL. */
void pool_file_close(struct pool_file *file);

#endif
