// SPDX-License-Identifier: MIT
/* Locks the daemon's memory, if RLIMIT_MEMLOCK will leave it room to grow. */
#include <cap-ng.h>
#include <malloc.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include "runtime/memory_lock.h"
#include "util/log.h"

/* The lowest limit with which OpenVPN starts. */
#define MIN_LIMIT_MIB	100
#define REMEDY		"set LimitMEMLOCK=infinity in the unit, or run 'ulimit -l unlimited'"

/* Returns the limit that is in force afterwards. */
static rlim_t raise_limit(void)
{
	struct rlimit limit = { RLIM_INFINITY, RLIM_INFINITY };

	if (!setrlimit(RLIMIT_MEMLOCK, &limit))
		return RLIM_INFINITY;
	if (getrlimit(RLIMIT_MEMLOCK, &limit))
		return 0;
	limit.rlim_cur = limit.rlim_max;
	return setrlimit(RLIMIT_MEMLOCK, &limit) ? 0 : limit.rlim_cur;
}

/* CAP_IPC_LOCK lifts the limit, but "user" and "group" drop that capability. */
static bool limit_applies(const struct config *config)
{
	return config->user || config->group || capng_get_caps_process() ||
	       !capng_have_capability(CAPNG_EFFECTIVE, CAP_IPC_LOCK);
}

bool memory_lock(const struct config *config)
{
	rlim_t limit = raise_limit();

	if (limit != RLIM_INFINITY && limit_applies(config)) {
		unsigned long mib = limit >> 20;

		if (mib < MIN_LIMIT_MIB) {
			log_error("'mlock' needs at least %d MiB of locked memory, and the limit is %lu MiB; " REMEDY,
				  MIN_LIMIT_MIB, mib);
			return false;
		}
		log_warn("with 'mlock', the daemon cannot grow past %lu MiB; " REMEDY, mib);
		/* Each further arena reserves 64 MiB, all of which would count as locked. */
		mallopt(M_ARENA_MAX, 1);
	}
	/* MCL_ONFAULT keeps the unused parts of stacks and buffers from taking memory. */
	if (mlockall(MCL_CURRENT | MCL_FUTURE | MCL_ONFAULT)) {
		log_error("cannot apply 'mlock': %m; " REMEDY);
		return false;
	}
	return true;
}
