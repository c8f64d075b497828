// SPDX-License-Identifier: MIT
/* A server's options for its nftables table: forwarding, rules and groups of clients. */
#include <ctype.h>
#include <string.h>
#include <utlist.h>

#include "common/text.h"
#include "config/args.h"
#include "config/material.h"
#include "config/parser.h"

#define MAX_GROUPS 1024

static void set_forward_to(struct parser *p, char *const *args)
{
	struct forward_item *item = parser_alloc(p, sizeof(*item));

	if (!item)
		return;
	if (!ip_prefix_parse(args[0], &item->network)) {
		parser_error(p, "'%.60s' is not a network; write it like 192.168.1.0/24, 0.0.0.0/0 or ::/0",
			     args[0]);
		return;
	}
	item->routed = args[1] && !arg_choice(p, args[1], "routed");
	DL_APPEND(p->config->forward_to, item);
}

/* The name becomes part of a set's name, which nftables has no way to quote. */
static bool check_group_name(struct parser *p, const char *name)
{
	size_t len = 0;

	while (isalnum((unsigned char)name[len]) || name[len] == '_' || name[len] == '-')
		len++;
	if (!name[len] && len <= CONFIG_MAX_GROUP_NAME && isalpha((unsigned char)*name))
		return true;
	parser_error(p, "'%.60s' cannot name a group; use a letter, and then up to %d letters, digits, '_' and '-'",
		     name, CONFIG_MAX_GROUP_NAME - 1);
	return false;
}

/* Adds to the names of earlier lines, without changing a string that another config may share. */
static void add_groups(struct parser *p, char *const *args)
{
	const char **groups = option_member(p), *old = *groups ?: "";
	size_t size = strlen(old) + 1, count = !!*old;
	char *list, *end;

	for (const char *c = old; *c; c++)
		count += *c == ' ';
	for (char *const *name = args; *name; name++) {
		if (!check_group_name(p, *name))
			return;
		size += strlen(*name) + 1;
		count++;
	}
	if (count > MAX_GROUPS) {
		parser_error(p, "there may be %d groups at most", MAX_GROUPS);
		return;
	}
	list = parser_alloc(p, size);
	if (!list)
		return;

	end = stpcpy(list, old);
	for (; *args; args++)
		if (text_index(list, ' ', *args) < 0)
			end = stpcpy(stpcpy(end, *list ? " " : ""), *args);
	*groups = list;
}

/* While the server's config is in force, the firewall checks this for each client too. */
static void set_member_of(struct parser *p, char *const *args)
{
	add_groups(p, args);
	for (; *args && p->config->check && !p->errors; args++)
		if (text_index(p->config->client_groups ?: "", ' ', *args) < 0)
			parser_error(p, "'client-groups' does not list '%s'", *args);
}

void finish_firewall_options(struct parser *p)
{
	if (!p->config->firewall_rules.origin.source && parser_given(p, "client-groups"))
		parser_error(p, "only the rules in 'firewall-rules' can use the groups; add that");
}

const struct option_spec firewall_options[] = {
	OPTION("forward-to", "NETWORK/BITS [routed]", OPT_SERVER | OPT_ACCESS,
	       "Forward clients' packets to NETWORK, masqueraded unless 'routed' is given. Clients then reach no network that is not listed.",
	       set_forward_to),
	OPTION("firewall-rules", "FILE", OPT_SERVER | OPT_ACCESS | OPT_INLINE,
	       "Load these nftables chains into the server's own table. Packets between clients then pass through them too.",
	       MATERIAL_BY(set_material, firewall_rules)),
	OPTION("client-groups", "NAME...", OPT_SERVER | OPT_ACCESS,
	       "Give those rules the sets NAME_v4 and NAME_v6, with the addresses and iroutes of each group's connected clients.",
	       STRING(add_groups, client_groups)),
	OPTION("member-of", "NAME...", OPT_PER_CLIENT | OPT_ACCESS,
	       "Put this client in these groups, or refuse it if that fails.",
	       STRING(set_member_of, member_of)),
	{}
};
