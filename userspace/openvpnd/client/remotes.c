// SPDX-License-Identifier: MIT
/* Orders the remotes, and computes the pause of connect-retry. */
#include <stdlib.h>
#include <utlist.h>

#include "client/remotes.h"
#include "common/macros.h"

/* As in OpenVPN, the pause doubles only after this many passes through all remotes. */
#define PASSES_BEFORE_BACKOFF 4

void remotes_init(struct remotes *remotes, const struct config *config)
{
	const struct remote *remote;
	unsigned int count = 0;

	*remotes = (struct remotes){ .config = config };
	DL_FOREACH(config->remotes, remote) {
		unsigned int index = config->remote_random ?
				     arc4random_uniform(count + 1) : count;

		remotes->order[count++] = remotes->order[index];
		remotes->order[index] = remote;
	}
}

const struct remote *remotes_current(const struct remotes *remotes)
{
	return remotes->order[remotes->position];
}

void remotes_advance(struct remotes *remotes)
{
	remotes->position = (remotes->position + 1) % remotes->config->remote_count;
}

static unsigned int failed_passes(const struct remotes *remotes)
{
	return remotes->failures / remotes->config->remote_count;
}

unsigned int remotes_pause(const struct remotes *remotes)
{
	const struct config *config = remotes_current(remotes)->config;
	unsigned int passes = failed_passes(remotes);
	uint64_t pause = MAX(config->connect_retry, 1);

	if (passes <= PASSES_BEFORE_BACKOFF)
		return config->connect_retry;
	pause <<= MIN(passes - PASSES_BEFORE_BACKOFF, 30);
	return MIN(pause, MAX(config->connect_retry_cap, config->connect_retry));
}

bool remotes_exhausted(const struct remotes *remotes)
{
	unsigned int max = remotes->config->connect_retry_max;

	return max && failed_passes(remotes) >= max;
}
