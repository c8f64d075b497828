/* SPDX-License-Identifier: MIT */
/* ifconfig-pool-persist: the pool's memory, kept across restarts. */
#ifndef OPENVPND_SERVER_POOL_FILE_H
#define OPENVPND_SERVER_POOL_FILE_H

#include <uv.h>

#include "server/pool.h"

struct pool_file;

/* Reads the file into @pool, which must outlive it. Logs why it fails. */
struct pool_file *pool_file_open(uv_loop_t *loop, const struct config *config,
				 struct pool *pool);
/* Writes a last time. Accepts NULL. */
void pool_file_close(struct pool_file *file);

#endif
