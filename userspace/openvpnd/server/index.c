// SPDX-License-Identifier: MIT
/* The tree has the newest claim of each key, and the older ones hang from it. */
#include <search.h>
#include <stdlib.h>
#include <string.h>

#include "server/index.h"

static int compare(const void *a, const void *b)
{
	const struct claim *x = a, *y = b;

	return (int)x->kind - (int)y->kind ?: strcmp(x->text, y->text);
}

struct claim *claim_new(struct claims *claims, enum claim_kind kind,
			const char *text, struct instance *holder)
{
	size_t size = strlen(text) + 1;
	struct claim **node, *claim = calloc(1, sizeof(*claim) + size);

	if (!claim)
		return NULL;
	claim->kind = kind;
	claim->text = memcpy(claim + 1, text, size);
	claim->holder = holder;

	node = tsearch(claim, &claims->root, compare);
	if (!node) {
		free(claim);
		return NULL;
	}
	if (*node != claim) {
		claim->older = *node;
		claim->older->newer = claim;
		*node = claim;
	}
	return claim;
}

void claim_free(struct claims *claims, struct claim *claim)
{
	if (!claim)
		return;
	if (claim->older)
		claim->older->newer = claim->newer;

	if (claim->newer)
		claim->newer->older = claim->older;
	else if (claim->older)
		*(struct claim **)tfind(claim, &claims->root, compare) = claim->older;
	else
		tdelete(claim, &claims->root, compare);
	free(claim);
}

struct claim *claim_find(const struct claims *claims, enum claim_kind kind,
			 const char *text)
{
	const struct claim key = { .kind = kind, .text = text };
	struct claim **node = tfind(&key, &claims->root, compare);

	return node ? *node : NULL;
}
