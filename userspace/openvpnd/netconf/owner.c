// SPDX-License-Identifier: MIT
/* Computes the id by which a client recognises the blocks of its last run. */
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

/* Only the folder is resolved: the file may be a symlink whose target changes between runs. */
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

/* A sum, so that the order of the remotes does not matter. */
static uint32_t hash_remotes(const struct config *config)
{
	const struct remote *remote;
	uint32_t sum = 0;

	DL_FOREACH(config->remotes, remote)
		sum += hash_text(HASH_START ^ remote->port, remote->host ?: "");
	return sum;
}

/* Paths such as /dev/stdin and /proc/self/fd/3 do not tell one client from another. */
static bool names_descriptor(const char *path)
{
	return !strncmp(path, "/dev/", strlen("/dev/")) ||
	       !strncmp(path, "/proc/", strlen("/proc/"));
}

uint32_t owner_id(const struct config *config)
{
	char *path = config->config_path ? privsep_input_path(config->config_path) : NULL;
	uint32_t hash = path && !names_descriptor(path) ? hash_path(path) : hash_remotes(config);

	free(path);
	return hash ?: 1;
}
