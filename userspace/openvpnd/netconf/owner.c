// SPDX-License-Identifier: MIT
#include <stdlib.h>
#include <string.h>
#include <utlist.h>

#include "netconf/owner.h"
#include "privsep/privsep.h"

/* FNV-1a. Another hash would keep a new version from inheriting an old one's blocks. */
#define HASH_START	2166136261U
#define HASH_PRIME	16777619U

static uint32_t hash_text(uint32_t hash, const char *text)
{
	do
		hash = (hash ^ (uint8_t)*text) * HASH_PRIME;
	while (*text++);
	return hash;
}

/* The file itself may be a link that gets another target between two runs. */
static uint32_t hash_path(char *path)
{
	char *slash = strrchr(path, '/'), *folder;
	uint32_t hash;

	*slash = '\0';
	folder = realpath(path, NULL);
	hash = hash_text(hash_text(HASH_START, folder ?: path), slash + 1);
	free(folder);
	return hash;
}

/* A sum, which their order does not change. */
static uint32_t hash_remotes(const struct config *config)
{
	const struct remote *remote;
	uint32_t sum = 0;

	DL_FOREACH(config->remotes, remote)
		sum += hash_text(HASH_START ^ remote->port, remote->host ?: "");
	return sum;
}

/* Such as /dev/stdin and /proc/self/fd/3, which any client may have. */
static bool names_descriptor(const char *path)
{
	return !strncmp(path, "/dev/", strlen("/dev/")) || !strncmp(path, "/proc/", strlen("/proc/"));
}

uint32_t tunnel_owner(const struct config *config)
{
	char *path = config->config_path ? privsep_input_path(config->config_path) : NULL;
	uint32_t hash = path && !names_descriptor(path) ? hash_path(path) : hash_remotes(config);

	free(path);
	return hash ?: 1;
}
