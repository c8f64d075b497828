/* SPDX-License-Identifier: MIT */
/*
 * The addresses and iroutes of a server's clients, each with its client's groups.
 *
 * Claims may overlap only if their groups are the same. Otherwise a client could send from
 * another's addresses, with the other's rights, while the routes and the sets change. An
 * interval set takes no overlapping elements, so only the outermost claims are reported.
 */
#ifndef OPENVPND_FIREWALL_CLAIMS_H
#define OPENVPND_FIREWALL_CLAIMS_H

#include "common/ip.h"

/* What one client claims. */
struct claim_list {
	const char *groups;	/* from claims_intern() */
	size_t count;
	struct ip_prefix prefixes[];
};

typedef void (*claims_fn)(void *arg, const struct ip_prefix *prefix, const char *groups, bool add);

/* The owner sets @changed and @arg, and leaves the other members zero. */
struct claims {
	claims_fn changed;		/* a prefix has become outermost, or no longer is */
	void *arg;
	struct claim_node *roots[2];	/* binary tries, for IPv4 and IPv6 */
	void *group_lists;		/* a tsearch() tree of strings */
};

/* The one copy of these names, sorted, with spaces between them. NULL without memory. */
const char *claims_intern(struct claims *claims, const char *groups);

/*
 * Puts @to in the place of @from; either may be NULL. Returns 0, or else:
 * -EEXIST: *@clash overlaps a claim with other groups, and the claims are as before.
 * -ENOMEM: the claims are as before.
 * -ENOTRECOVERABLE: memory ran out, and @from is lost.
 * After a failure, the caller must disregard what ->changed() was told meanwhile.
 */
int claims_replace(struct claims *claims, const struct claim_list *from,
		   const struct claim_list *to, struct ip_prefix *clash);

/* Calls @fn for each outermost claim. */
void claims_walk(const struct claims *claims, claims_fn fn, void *arg);
void claims_release(struct claims *claims);

#endif
