// SPDX-License-Identifier: MIT
/* Keeps clients' claims in a trie, which finds those around and inside a prefix. */
#include <errno.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>

#include "common/macros.h"
#include "firewall/claims.h"

/* A node exists only while it, or one below it, is claimed. */
struct claim_node {
	struct claim_node *child[2];
	const char *groups;
	unsigned int count;	/* of the claims for exactly this prefix */
};

static int compare_names(const void *a, const void *b)
{
	return strcmp(*(char *const *)a, *(char *const *)b);
}

static int compare_texts(const void *a, const void *b)
{
	return strcmp(a, b);
}

static char *sort_names(const char *groups)
{
	size_t size = strlen(groups) + 1, count = 0;
	char *copy = strdup(groups), *sorted = calloc(1, size), *end = sorted, *rest = copy;
	char **names = calloc(size, sizeof(*names));

	if (copy && sorted && names) {
		while (rest)
			names[count++] = strsep(&rest, " ");
		qsort(names, count, sizeof(*names), compare_names);
		for (size_t i = 0; i < count; i++)
			end = stpcpy(stpcpy(end, i ? " " : ""), names[i]);
	} else {
		free(sorted);
		sorted = NULL;
	}
	free(names);
	free(copy);
	return sorted;
}

const char *claims_intern(struct claims *claims, const char *groups)
{
	char *sorted = sort_names(groups);
	char **found = sorted ? tsearch(sorted, &claims->group_lists, compare_texts) : NULL;

	if (!found || *found != sorted)
		free(sorted);
	return found ? *found : NULL;
}

static struct claim_node **root_of(struct claims *claims, const struct ip_prefix *prefix)
{
	return &claims->roots[prefix->ip.family == AF_INET6];
}

static bool bit_at(const struct ip_prefix *prefix, unsigned int bit)
{
	return prefix->ip.v6.s6_addr[bit / 8] & 0x80 >> bit % 8;
}

/* Reports the outermost claims from @node down. */
static void report(const struct claim_node *node, struct ip_prefix prefix, bool add,
		   claims_fn fn, void *arg)
{
	if (!node)
		return;
	if (node->count) {
		fn(arg, &prefix, node->groups, add);
		return;
	}
	for (int side = 0; side < 2; side++)
		if (node->child[side])
			report(node->child[side], ip_prefix_half(&prefix, side), add, fn, arg);
}

static bool has_other_groups(const struct claim_node *node, const char *groups)
{
	if (!node)
		return false;
	if (node->count)
		return node->groups != groups;
	return has_other_groups(node->child[0], groups) || has_other_groups(node->child[1], groups);
}

static bool clashes(struct claims *claims, const struct ip_prefix *prefix, const char *groups)
{
	const struct claim_node *node = *root_of(claims, prefix);

	for (unsigned int bit = 0; node && !node->count && bit < prefix->len; bit++)
		node = node->child[bit_at(prefix, bit)];
	return has_other_groups(node, groups);
}

/* Frees the nodes on the path to @prefix that no longer lead to a claim. */
static void prune(struct claim_node **link, const struct ip_prefix *prefix, unsigned int depth)
{
	struct claim_node *node = *link;

	if (!node)
		return;
	if (depth < prefix->len)
		prune(&node->child[bit_at(prefix, depth)], prefix, depth + 1);
	if (!node->count && !node->child[0] && !node->child[1]) {
		free(node);
		*link = NULL;
	}
}

/* Makes the node if need be. *@covered tells whether a wider prefix is claimed. */
static struct claim_node *node_for(struct claims *claims, const struct ip_prefix *prefix,
				   bool *covered)
{
	struct claim_node **link = root_of(claims, prefix);

	*covered = false;
	for (unsigned int bit = 0;; bit++) {
		if (!*link)
			*link = calloc(1, sizeof(**link));
		if (!*link || bit == prefix->len)
			return *link;
		*covered |= (*link)->count;
		link = &(*link)->child[bit_at(prefix, bit)];
	}
}

/* Adds a claim if @step is 1, and removes one if it is -1, which cannot fail. */
static int count_claim(struct claims *claims, const struct ip_prefix *prefix, const char *groups,
		       int step)
{
	bool covered, visible;
	struct claim_node *node = node_for(claims, prefix, &covered);
	int err = node ? 0 : -ENOMEM;

	if (node) {
		visible = !covered && node->count == (step < 0);
		if (visible)
			report(node, *prefix, false, claims->changed, claims->arg);
		node->count += step;
		node->groups = groups;
		if (visible)
			report(node, *prefix, true, claims->changed, claims->arg);
	}
	prune(root_of(claims, prefix), prefix, 0);
	return err;
}

static void remove_first(struct claims *claims, const struct claim_list *list, size_t count)
{
	while (count--)
		count_claim(claims, &list->prefixes[count], list->groups, -1);
}

static void remove_list(struct claims *claims, const struct claim_list *list)
{
	if (list)
		remove_first(claims, list, list->count);
}

static int add_list(struct claims *claims, const struct claim_list *list, struct ip_prefix *clash)
{
	for (size_t i = 0; list && i < list->count; i++) {
		const struct ip_prefix *prefix = &list->prefixes[i];
		int err = clashes(claims, prefix, list->groups) ? -EEXIST :
			  count_claim(claims, prefix, list->groups, 1);

		if (err) {
			*clash = *prefix;
			remove_first(claims, list, i);
			return err;
		}
	}
	return 0;
}

int claims_replace(struct claims *claims, const struct claim_list *from,
		   const struct claim_list *to, struct ip_prefix *clash)
{
	int err;

	/* In this order, a prefix that is in both lists is not reported at all. */
	if (from && to && from->groups == to->groups) {
		err = add_list(claims, to, clash);
		if (!err)
			remove_list(claims, from);
		return err;
	}
	remove_list(claims, from);
	err = add_list(claims, to, clash);
	return err && add_list(claims, from, clash) ? -ENOTRECOVERABLE : err;
}

void claims_walk(const struct claims *claims, claims_fn fn, void *arg)
{
	report(claims->roots[0], (struct ip_prefix){ .ip.family = AF_INET }, true, fn, arg);
	report(claims->roots[1], (struct ip_prefix){ .ip.family = AF_INET6 }, true, fn, arg);
}

static void free_nodes(struct claim_node *node)
{
	if (!node)
		return;
	free_nodes(node->child[0]);
	free_nodes(node->child[1]);
	free(node);
}

void claims_release(struct claims *claims)
{
	for (size_t i = 0; i < ARRAY_SIZE(claims->roots); i++)
		free_nodes(claims->roots[i]);
	tdestroy(claims->group_lists, free);
}
