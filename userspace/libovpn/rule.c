// SPDX-License-Identifier: MIT
/* Adds, deletes and lists policy routing rules through rtnetlink. */
#include <errno.h>

#include <linux/fib_rules.h>

#include "libovpn/rtnl_private.h"

static void put_port(struct nl_msg *msg, int type, uint16_t port)
{
	const struct fib_rule_port_range range = { port, port };

	if (port)
		nla_put(msg, type, sizeof(range), &range);
}

static struct fib_rule_port_range port_range(const struct nlattr *attr)
{
	struct fib_rule_port_range range = {};

	if (attr)
		nla_memcpy(&range, attr, sizeof(range));
	return range;
}

static int change_rule(struct ovpn_rtnl *rtnl, int type, int flags,
		       const struct ovpn_rule *rule)
{
	struct fib_rule_hdr header = {
		.family = rule->family,
		.dst_len = rule->dst_len,
		.action = rule->action,
		.flags = rule->invert ? FIB_RULE_INVERT : 0,
	};
	struct nl_msg *msg;

	msg = ovpn_conn_begin(&rtnl->conn, type, flags, &header, sizeof(header));
	nla_put_u32(msg, FRA_PRIORITY, rule->priority);
	nla_put_u8(msg, FRA_PROTOCOL, rule->protocol);
	ovpn_put_ip(msg, FRA_DST, &rule->dst);
	if (rule->action == FR_ACT_TO_TBL)
		nla_put_u32(msg, FRA_TABLE, rule->table ?: RT_TABLE_MAIN);
	if (rule->action == FR_ACT_GOTO)
		nla_put_u32(msg, FRA_GOTO, rule->target);
	if (rule->min_prefix_len)
		nla_put_u32(msg, FRA_SUPPRESS_PREFIXLEN, rule->min_prefix_len - 1);
	if (rule->mark_mask) {
		nla_put_u32(msg, FRA_FWMARK, rule->mark);
		nla_put_u32(msg, FRA_FWMASK, rule->mark_mask);
	}
	if (rule->local_only)
		nla_put_string(msg, FRA_IIFNAME, "lo");
	if (rule->ip_protocol)
		nla_put_u8(msg, FRA_IP_PROTO, rule->ip_protocol);
	put_port(msg, FRA_SPORT_RANGE, rule->source_port);
	put_port(msg, FRA_DPORT_RANGE, rule->dest_port);
	return ovpn_conn_call(&rtnl->conn, NULL, NULL);
}

int ovpn_rule_add(struct ovpn_rtnl *rtnl, const struct ovpn_rule *rule)
{
	return change_rule(rtnl, RTM_NEWRULE, NLM_F_CREATE, rule);
}

int ovpn_rule_del(struct ovpn_rtnl *rtnl, const struct ovpn_rule *rule)
{
	return change_rule(rtnl, RTM_DELRULE, 0, rule);
}

struct rule_dump {
	sa_family_t family;
	ovpn_rule_fn fn;
	void *arg;
};

static void parse_selectors(struct ovpn_rule *rule, const struct fib_rule_hdr *header,
			    struct nlattr **tb)
{
	const struct fib_rule_port_range source = port_range(tb[FRA_SPORT_RANGE]);
	const struct fib_rule_port_range dest = port_range(tb[FRA_DPORT_RANGE]);

	ovpn_attr_ip(tb[FRA_DST], &rule->dst);
	rule->dst_len = header->dst_len;
	rule->mark = ovpn_attr_uint(tb[FRA_FWMARK]);
	rule->mark_mask = ovpn_attr_uint(tb[FRA_FWMASK]);
	rule->ip_protocol = ovpn_attr_uint(tb[FRA_IP_PROTO]);
	rule->source_port = source.start;
	rule->dest_port = dest.start;
	rule->local_only = tb[FRA_IIFNAME] && !nla_strcmp(tb[FRA_IIFNAME], "lo");
	rule->invert = header->flags & FIB_RULE_INVERT;
	rule->selects_more = header->src_len || header->tos || source.start != source.end ||
			     (tb[FRA_IIFNAME] && !rule->local_only) || tb[FRA_OIFNAME] ||
			     dest.start != dest.end || tb[FRA_UID_RANGE] || tb[FRA_L3MDEV] ||
			     tb[FRA_TUN_ID];
}

static int dump_one_rule(struct nlmsghdr *msg, void *arg)
{
	const struct fib_rule_hdr *header = nlmsg_data(msg);
	const struct rule_dump *dump = arg;
	struct nlattr *tb[FRA_MAX + 1];
	struct ovpn_rule rule = {};

	if (nlmsg_parse(msg, sizeof(*header), tb, FRA_MAX, NULL))
		return -EBADMSG;
	/* A kernel that lacks the requested family dumps all the other families. */
	if (header->family != dump->family)
		return 0;

	rule.family = header->family;
	rule.action = header->action;
	rule.priority = ovpn_attr_uint(tb[FRA_PRIORITY]);
	rule.protocol = ovpn_attr_uint(tb[FRA_PROTOCOL]);
	rule.target = ovpn_attr_uint(tb[FRA_GOTO]);
	if (header->table != RT_TABLE_MAIN)
		rule.table = ovpn_attr_uint(tb[FRA_TABLE]);
	/* Without suppress_prefixlength, the kernel reports -1. */
	if (tb[FRA_SUPPRESS_PREFIXLEN])
		rule.min_prefix_len = ovpn_attr_uint(tb[FRA_SUPPRESS_PREFIXLEN]) + 1;
	parse_selectors(&rule, header, tb);
	dump->fn(&rule, dump->arg);
	return 0;
}

int ovpn_rule_dump(struct ovpn_rtnl *rtnl, sa_family_t family, ovpn_rule_fn fn,
		   void *arg)
{
	struct rule_dump dump = { family, fn, arg };
	struct fib_rule_hdr header = { .family = family };

	ovpn_conn_begin(&rtnl->conn, RTM_GETRULE, NLM_F_DUMP, &header, sizeof(header));
	return ovpn_conn_call(&rtnl->conn, dump_one_rule, &dump);
}
