// SPDX-License-Identifier: MIT
#include <errno.h>
#include <fcntl.h>

#include "host/io.h"
#include "host/keeper.h"
#include "util/macros.h"

void keeper_entrust_input(const char *path __always_unused)
{
}

void keeper_entrust_output(const char *path __always_unused,
			   mode_t mode __always_unused)
{
}

int keeper_open(const char *path)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC);

	return fd < 0 ? -errno : fd;
}

int keeper_replace(const char *path, mode_t mode, const void *data, size_t len)
{
	return io_replace_file(path, mode, data, len);
}
