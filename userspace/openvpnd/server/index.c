// SPDX-License-Identifier: MIT
/* The server's index: a tree whose nodes each head the list of entries with one key. */
#include <search.h>
#include <stdlib.h>
#include <string.h>
#include <utlist.h>

#include "server/index.h"

static int compare(const void *a, const void *b)
{
	const struct index_entry *x = a, *y = b;

	return (int)x->kind - (int)y->kind ?: strcmp(x->text, y->text);
}

struct index_entry *index_add(struct instance_index *index, enum index_kind kind,
			      const char *text, struct instance *instance)
{
	size_t size = strlen(text) + 1;
	struct index_entry *entry = calloc(1, sizeof(*entry) + size);
	struct index_entry **node, *list;

	if (!entry)
		return NULL;
	entry->kind = kind;
	entry->text = memcpy(entry + 1, text, size);
	entry->instance = instance;

	node = tsearch(entry, &index->root, compare);
	if (!node) {
		free(entry);
		return NULL;
	}
	list = *node == entry ? NULL : *node;
	DL_PREPEND(list, entry);
	*node = list;
	return entry;
}

void index_remove(struct instance_index *index, struct index_entry *entry)
{
	struct index_entry **node, *list;

	if (!entry)
		return;
	node = tfind(entry, &index->root, compare);
	list = *node;
	DL_DELETE(list, entry);
	if (list)
		*node = list;
	else
		tdelete(entry, &index->root, compare);
	free(entry);
}

struct index_entry *index_find(const struct instance_index *index, enum index_kind kind,
			       const char *text)
{
	const struct index_entry key = { .kind = kind, .text = text };
	struct index_entry **node = tfind(&key, &index->root, compare);

	return node ? *node : NULL;
}
