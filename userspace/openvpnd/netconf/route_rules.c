// SPDX-License-Identifier: MIT
/* Evaluates the host's policy rules as the kernel would, and places ours among them. */
#include <errno.h>
#include <linux/fib_rules.h>
#include <stdlib.h>

#include "common/ip.h"
#include "common/macros.h"
#include "netconf/route_proto.h"
#include "netconf/route_rules.h"

#define MAIN_PRIORITY		32766
#define EXCEPTION_PRIORITY	1
#define MAX_PREFIX_LEN		128
/* Longer than any prefix with which redirect-gateway takes a whole family. */
#define NARROW_PREFIX_LEN	8
#define MAX_OWN_RULES		(ROUTE_RULES_MAX_EXCEPTIONS + 6)
#define DNS_PORT		53
#define DNS_OVER_TLS_PORT	853

struct rule_list {
	struct ovpn_rule *rules;
	size_t count;
	int err;
};

static void collect(const struct ovpn_rule *rule, void *arg)
{
	struct rule_list *list = arg;
	struct ovpn_rule *rules = reallocarray(list->rules, list->count + 1, sizeof(*rules));

	if (!rules) {
		list->err = -ENOMEM;
		return;
	}
	rules[list->count++] = *rule;
	list->rules = rules;
}

/* The list is empty on a kernel without policy routing for @family. */
static struct rule_list list_rules(struct ovpn_rtnl *rtnl, sa_family_t family)
{
	struct rule_list list = {};
	int err = ovpn_rule_dump(rtnl, family, collect, &list);

	if (err && err != -EOPNOTSUPP && err != -EAFNOSUPPORT)
		list.err = err;
	return list;
}

struct table_search {
	const struct uplink_query *query;
	uint32_t table;
	struct ovpn_route best[MAX_PREFIX_LEN + 1];	/* by the length of the prefix */
};

static void consider_route(const struct ovpn_route *route, void *arg)
{
	const struct ip_prefix prefix = { route->dst, route->prefix_len };
	struct table_search *search = arg;
	const struct uplink_query *query = search->query;
	struct ovpn_route *best;

	if (route->table != search->table || prefix.len > MIN(query->max_len, MAX_PREFIX_LEN) ||
	    route->ifindex == query->own_ifindex || !ip_prefix_covers(&prefix, &query->dst))
		return;
	best = &search->best[prefix.len];

	if (query->own_protocol && route->protocol == query->own_protocol) {
		/* A route ahead of our block is a newer tunnel's, which may run inside ours. */
		if (route_proto_is_block(route))
			*best = (struct ovpn_route){};
		return;
	}
	if (query->bound_ifindex && route->ifindex != query->bound_ifindex)
		return;
	if (!best->dst.family || route->metric < best->metric)
		*best = *route;
}

/* The route that is found may be an unreachable one. */
static bool search_table(struct ovpn_rtnl *rtnl, const struct uplink_query *query,
			 const struct ovpn_rule *rule, struct ovpn_route *uplink)
{
	struct table_search search = { query, .table = rule->table };

	ovpn_route_dump_tables(rtnl, query->dst.family, consider_route, &search);
	for (int len = MAX_PREFIX_LEN; len >= 0; len--) {
		if (!search.best[len].dst.family)
			continue;
		if ((unsigned int)len < rule->min_prefix_len && !search.best[len].unreachable)
			break;
		*uplink = search.best[len];
		return true;
	}
	return false;
}

/* A query for a default route stands for any destination. */
static bool applies(const struct ovpn_rule *rule, const struct uplink_query *query)
{
	const struct ip_prefix prefix = { rule->dst, rule->dst_len };
	bool selected = !rule->selects_more && !rule->ip_protocol && !rule->source_port &&
			!rule->dest_port && !((rule->mark ^ query->fwmark) & rule->mark_mask) &&
			(!prefix.len || (query->max_len && ip_prefix_covers(&prefix, &query->dst)));

	return selected != rule->invert && !route_proto_is_reserved(rule->protocol) &&
	       rule->table != RT_TABLE_LOCAL;
}

/* Returns the rule that leads to @uplink, or NULL. */
static const struct ovpn_rule *follow_rules(struct ovpn_rtnl *rtnl, const struct rule_list *list,
					    const struct uplink_query *query,
					    struct ovpn_route *uplink)
{
	uint32_t target = 0;

	for (size_t i = 0; i < list->count; i++) {
		const struct ovpn_rule *rule = &list->rules[i];

		if (rule->priority < target || rule->action == FR_ACT_NOP || !applies(rule, query))
			continue;
		if (rule->action == FR_ACT_GOTO)
			target = rule->target;
		else if (rule->action != FR_ACT_TO_TBL)
			break;
		else if (search_table(rtnl, query, rule, uplink))
			return rule;
	}
	return NULL;
}

bool route_rules_find_uplink(struct ovpn_rtnl *rtnl, const struct uplink_query *query,
			     struct ovpn_route *uplink)
{
	struct rule_list list = list_rules(rtnl, query->dst.family);

	*uplink = (struct ovpn_route){};
	if (list.count)
		follow_rules(rtnl, &list, query, uplink);
	else
		search_table(rtnl, query, &(struct ovpn_rule){}, uplink);
	free(list.rules);
	if (uplink->unreachable)
		*uplink = (struct ovpn_route){};
	/* The gateway's own route may be in that table alone. */
	uplink->onlink |= uplink->table && uplink->gateway.family;
	return uplink->ifindex;
}

/*
 * Returns the priority for our rules, and the table of the host's default route.
 * Our rules go just ahead of the rule that gives ordinary traffic its default route, so
 * that the administrator's rules for particular traffic still come first. They do not
 * move back when the default route goes, as it may return before we have noticed.
 */
static struct ovpn_rule find_position(struct ovpn_rtnl *rtnl, const struct rule_list *list,
				      const struct rule_spec *spec)
{
	const struct uplink_query query = {
		.dst.family = spec->family,
		.own_ifindex = spec->ifindex,
		.own_protocol = spec->protocol,
	};
	struct ovpn_rule position = { .priority = MAIN_PRIORITY - 1 };
	const struct ovpn_rule *rule;
	bool other_tables = false;
	struct ovpn_route uplink;

	for (size_t i = 0; i < list->count; i++) {
		rule = &list->rules[i];
		if (rule->protocol == spec->protocol && !rule->source_port) {
			position.priority = MIN(position.priority, rule->priority);
			position.table = rule->table ?: position.table;
		} else if (rule->action == FR_ACT_TO_TBL && applies(rule, &query)) {
			other_tables |= rule->table && rule->table != RT_TABLE_DEFAULT;
			if (!rule->table && !rule->min_prefix_len)
				position.priority = MIN(position.priority,
							MAX(rule->priority, 1) - 1);
		}
	}

	rule = other_tables ? follow_rules(rtnl, list, &query, &uplink) : NULL;
	if (rule) {
		position.priority = MIN(position.priority, MAX(rule->priority, 1) - 1);
		position.table = rule->table;
	}
	return position;
}

static size_t plan_rules(struct ovpn_rtnl *rtnl, const struct rule_list *list,
			 const struct rule_spec *spec, struct ovpn_rule *rules)
{
	struct ovpn_rule position = { .priority = EXCEPTION_PRIORITY };
	size_t count = 0;

	if (spec->redirect)
		position = find_position(rtnl, list, spec);
	for (; count < spec->exception_count; count++)
		rules[count] = spec->exceptions[count];

	/* Not FR_ACT_UNREACHABLE: deleting the rule for @block would then match a DNS rule. */
	if (spec->block_dns) {
		rules[count++] = (struct ovpn_rule){ .action = FR_ACT_PROHIBIT,
						     .dest_port = DNS_PORT };
		rules[count++] = (struct ovpn_rule){ .action = FR_ACT_PROHIBIT,
						     .dest_port = DNS_OVER_TLS_PORT };
	}
	/* The local networks may be in the table of the default route. */
	if (position.table) {
		rules[count++] = (struct ovpn_rule){ .action = FR_ACT_TO_TBL,
						     .min_prefix_len = NARROW_PREFIX_LEN };
		rules[count++] = (struct ovpn_rule){ .action = FR_ACT_TO_TBL,
						     .table = position.table,
						     .min_prefix_len = NARROW_PREFIX_LEN };
	}
	if (spec->redirect)
		rules[count++] = (struct ovpn_rule){ .action = FR_ACT_TO_TBL, .min_prefix_len = 1 };
	if (spec->block)
		rules[count++] = (struct ovpn_rule){ .action = FR_ACT_UNREACHABLE };

	for (size_t i = 0; i < count; i++) {
		rules[i].family = spec->family;
		rules[i].protocol = spec->protocol;
		rules[i].priority = i < spec->exception_count ?
				    MIN(position.priority, EXCEPTION_PRIORITY) : position.priority;
	}
	return count;
}

static bool same_rule(const struct ovpn_rule *a, const struct ovpn_rule *b)
{
	return a->priority == b->priority && a->action == b->action && a->table == b->table &&
	       a->min_prefix_len == b->min_prefix_len && a->ip_protocol == b->ip_protocol &&
	       a->source_port == b->source_port && a->dest_port == b->dest_port;
}

/*
 * The kernel puts a rule behind the others of its priority, and deletes the first
 * that matches. So the new set is whole before the old one goes.
 */
static int replace(struct ovpn_rtnl *rtnl, const struct ovpn_rule *old, size_t old_count,
		   const struct ovpn_rule *new, size_t count)
{
	bool same = count == old_count;

	for (size_t i = 0; same && i < count; i++)
		same = same_rule(&old[i], &new[i]);
	if (same)
		return 0;

	for (size_t i = 0; i < count; i++) {
		int err = ovpn_rule_add(rtnl, &new[i]);

		if (!err)
			continue;
		while (i--)
			ovpn_rule_del(rtnl, &new[i]);
		return err;
	}
	while (old_count--)
		ovpn_rule_del(rtnl, &old[old_count]);
	return 0;
}

int route_rules_set(struct ovpn_rtnl *rtnl, const struct rule_spec *spec)
{
	struct rule_list list = list_rules(rtnl, spec->family);
	struct ovpn_rule wanted[MAX_OWN_RULES];
	size_t count, own = 0;
	int err = list.err;

	/* Without policy routing, the main table's routes decide alone. */
	if (!err && !list.count && spec->exception_count)
		err = -EOPNOTSUPP;
	if (!err && list.count) {
		count = plan_rules(rtnl, &list, spec, wanted);
		for (size_t i = 0; i < list.count; i++)
			if (list.rules[i].protocol == spec->protocol)
				list.rules[own++] = list.rules[i];
		err = replace(rtnl, list.rules, own, wanted, count);
	}
	free(list.rules);
	return err;
}
