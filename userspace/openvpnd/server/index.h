/* SPDX-License-Identifier: MIT */
/*
 * Who has a name, an address or a subnet. Several visitors may claim the same
 * one, and then the newest claim counts. No choice of keys can slow a look-up.
 */
#ifndef OPENVPND_SERVER_INDEX_H
#define OPENVPND_SERVER_INDEX_H

enum claim_kind {
	CLAIM_NAME,
	CLAIM_REMOTE,		/* of a UDP client */
	CLAIM_IPV4,
	CLAIM_IPV6,
	CLAIM_SUBNET,		/* last: a visitor has at most one of the others */
};

struct instance;

struct claim {
	enum claim_kind kind;
	const char *text;
	struct instance *holder;
	struct claim *older, *newer;
};

/* Starts as all zeroes. */
struct claims {
	void *root;
};

/* Copies @text. NULL means no memory. */
struct claim *claim_new(struct claims *claims, enum claim_kind kind,
			const char *text, struct instance *holder);
/* Accepts NULL. */
void claim_free(struct claims *claims, struct claim *claim);
/* The newest, or NULL. */
struct claim *claim_find(const struct claims *claims, enum claim_kind kind,
			 const char *text);

#endif
