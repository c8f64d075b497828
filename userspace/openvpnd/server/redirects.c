// SPDX-License-Identifier: MIT
/* Keeps the redirect options that a client has been sent, and repeats them in updates. */
#include <stdlib.h>
#include <string.h>

#include "proto/push_update.h"
#include "server/redirects.h"

#define ROUTES (PUSH_BIT(PUSH_ROUTE) | PUSH_BIT(PUSH_ROUTE_IPV6))

static int drop_name(struct proto_pull *redirects, enum push_name name, struct errmsg *cause)
{
	struct proto_pull old = *redirects;
	int err = 0;

	*redirects = (struct proto_pull){};
	for (size_t i = 0; i < old.count && !err; i++)
		if (push_name_of(old.options[i]) != name)
			err = proto_pull_append(redirects, old.options[i], strlen(old.options[i]),
						cause);
	proto_pull_clear(&old);
	return err;
}

int redirects_note(struct proto_pull *redirects, const char *const *options, size_t count,
		   struct errmsg *cause)
{
	unsigned int seen = 0;

	for (size_t i = 0; i < count; i++) {
		struct push_change change;

		if (push_change_parse(options[i], &change) ||
		    !(PUSH_BIT(change.name) & PUSH_REDIRECTS))
			continue;
		if ((change.remove || !(seen & PUSH_BIT(change.name))) &&
		    drop_name(redirects, change.name, cause))
			return -1;
		seen |= PUSH_BIT(change.name);
		if (!change.remove &&
		    proto_pull_append(redirects, change.option, strlen(change.option), cause))
			return -1;
	}
	return 0;
}

bool redirects_have_ipv6(const struct proto_pull *redirects)
{
	for (size_t i = 0; i < redirects->count; i++)
		if (strstr(redirects->options[i], "ipv6"))
			return true;
	return false;
}

const char **redirects_complete(const struct proto_pull *redirects, const char *const *update,
				size_t *count)
{
	const char **options = calloc(*count + redirects->count + 1, sizeof(*options));
	unsigned int names = 0;
	size_t len = 0;

	if (!options)
		return NULL;
	for (size_t i = 0; i < *count; i++) {
		struct push_change change;

		push_change_parse(update[i], &change);
		names |= PUSH_BIT(change.name);
		if (change.remove || !(PUSH_BIT(change.name) & PUSH_REDIRECTS))
			options[len++] = update[i];
	}
	for (size_t i = 0; names & (ROUTES | PUSH_REDIRECTS) && i < redirects->count; i++)
		options[len++] = redirects->options[i];
	*count = len;
	return options;
}
