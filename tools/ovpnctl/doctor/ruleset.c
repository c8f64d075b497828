// SPDX-License-Identifier: MIT
/* Evaluates the common matches and the verdicts of libnftables-json(5). */
#include <linux/netlink.h>
#include <nftables/libnftables.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/macros.h"
#include "common/text.h"

#include "doctor/ruleset.h"

#define MAX_JUMP_DEPTH 16

#define for_each_item(item, array) \
	for (size_t i_ = 0; (item) = item_at(array, i_), i_ < length(array); i_++)

enum answer { NO, MAYBE, YES };
enum verdict { VERDICT_CONTINUE, VERDICT_RETURN, VERDICT_ACCEPT, VERDICT_DROP };

/* What the left side of a match is for the probe. At most one of the first three is known. */
struct operand {
	const char *text;
	struct ovpn_ip ip;
	int number;
	bool absent;	/* the probe has no such header */
	bool telling;	/* a rule that names this value is meant for the probe */
};

struct walk {
	json_object *objects;
	const struct probe *probe;
	struct chain_name base;
};

static json_object *get(json_object *object, const char *key)
{
	json_object *value = NULL;

	json_object_object_get_ex(object, key, &value);
	return value;
}

static bool has(json_object *object, const char *key)
{
	return json_object_object_get_ex(object, key, NULL);
}

static const char *text_of(json_object *object, const char *key)
{
	return json_object_get_string(get(object, key)) ?: "";
}

static size_t length(json_object *array)
{
	return json_object_is_type(array, json_type_array) ? json_object_array_length(array) : 0;
}

static json_object *item_at(json_object *array, size_t index)
{
	return index < length(array) ? json_object_array_get_idx(array, index) : NULL;
}

static bool is_one_of(const char *word, const char *list)
{
	return text_index(list, ' ', word) >= 0;
}

/* @entry as an object of that @kind in the table of the walk, if its @key is @name. */
static json_object *in_table(const struct walk *walk, json_object *entry, const char *kind,
			     const char *key, const char *name)
{
	json_object *object = get(entry, kind);

	return object && !strcmp(text_of(object, key), name) &&
	       !strcmp(text_of(object, "table"), walk->base.table) &&
	       !strcmp(text_of(object, "family"), walk->base.family) ? object : NULL;
}

/* The elements of an anonymous set, or of the set or map "@name". */
static json_object *elements_of(const struct walk *walk, json_object *set)
{
	const char *name = text_after(json_object_get_string(set) ?: "", "@");
	json_object *entry, *found;

	if (!name)
		return get(set, "set") ?: set;
	for_each_item(entry, walk->objects)
		if ((found = in_table(walk, entry, "set", "name", name) ?:
			     in_table(walk, entry, "map", "name", name)))
			return get(found, "elem");
	return NULL;
}

static struct operand payload_operand(const struct probe *probe, json_object *payload)
{
	const char *protocol = text_of(payload, "protocol"), *field = text_of(payload, "field");

	if (is_one_of(protocol, "ip ip6")) {
		if (probe->ipv6 != !strcmp(protocol, "ip6"))
			return (struct operand){ .absent = true };
		if (!strcmp(field, "saddr"))
			return (struct operand){ .ip = probe->source, .telling = true };
		if (!strcmp(field, "daddr"))
			return (struct operand){ .ip = probe->destination };
		if (is_one_of(field, "protocol nexthdr"))
			return (struct operand){ .text = probe->protocol };
	} else if (probe->protocol && *protocol) {
		if (strcmp(protocol, probe->protocol) != 0 && strcmp(protocol, "th") != 0)
			return (struct operand){ .absent = true };
		if (!strcmp(field, "dport"))
			return (struct operand){ .number = probe->port, .telling = true };
	}
	return (struct operand){};
}

static struct operand operand_of(const struct probe *probe, json_object *left)
{
	const char *meta = text_of(get(left, "meta"), "key");

	if (is_one_of(meta, "iif iifname"))
		return (struct operand){ .text = probe->iif, .telling = true };
	if (is_one_of(meta, "oif oifname"))
		return (struct operand){ .text = probe->oif };
	if (!strcmp(meta, "nfproto"))
		return (struct operand){ .text = probe->ipv6 ? "ipv6" : "ipv4" };
	if (!strcmp(meta, "l4proto"))
		return (struct operand){ .text = probe->protocol };
	if (!strcmp(text_of(get(left, "ct"), "key"), "state"))
		return (struct operand){ .text = probe->reply ? "established" : "new" };
	return payload_operand(probe, get(left, "payload"));
}

static bool is_known(const struct operand *operand)
{
	return operand->text || operand->ip.family || operand->number;
}

/* Like strcmp(), for an address or a number. */
static int compare(const struct operand *operand, json_object *value)
{
	struct ovpn_ip ip = {};

	if (!operand->ip.family)
		return operand->number - json_object_get_int(value);
	ip_parse(json_object_get_string(value) ?: "", operand->ip.family, &ip);
	return memcmp(&operand->ip.v6, &ip.v6, ovpn_ip_len(&operand->ip));
}

static bool contains(const struct walk *walk, json_object *value, const struct operand *operand)
{
	json_object *range = get(value, "range"), *prefix = get(value, "prefix"), *item;
	const char *text = json_object_is_type(value, json_type_string) ?
			   json_object_get_string(value) : "";
	struct ip_prefix network = { .len = json_object_get_int(get(prefix, "len")) };
	size_t len = strlen(text);

	if (*text == '@' || has(value, "set") || length(value)) {
		json_object *elements = elements_of(walk, value);

		for_each_item(item, elements)
			if (contains(walk, item, operand))
				return true;
		return false;
	}
	if (has(value, "elem"))
		return contains(walk, get(get(value, "elem"), "val"), operand);
	if (operand->text)
		return len && text[len - 1] == '*' ? !strncmp(operand->text, text, len - 1) :
						     !strcmp(operand->text, text);
	if (length(range) == 2)
		return compare(operand, item_at(range, 0)) >= 0 &&
		       compare(operand, item_at(range, 1)) <= 0;
	if (prefix)
		return ip_parse(text_of(prefix, "addr"), operand->ip.family, &network.ip) &&
		       ip_prefix_covers(&network, &operand->ip);
	return !compare(operand, value);
}

static enum answer match(const struct walk *walk, json_object *test, bool *meant)
{
	struct operand operand = operand_of(walk->probe, get(test, "left"));
	const char *op = text_of(test, "op");
	bool found;

	if (operand.absent)
		return NO;
	if (!is_known(&operand) || !is_one_of(op, "== != in"))
		return MAYBE;
	found = contains(walk, get(test, "right"), &operand);
	if (!strcmp(op, "!="))
		return found ? NO : YES;
	*meant |= found && operand.telling;
	return found ? YES : NO;
}

/* The verdict that a verdict map has for the probe, or NULL. */
static json_object *look_up(const struct walk *walk, json_object *map)
{
	struct operand operand = operand_of(walk->probe, get(map, "key"));
	json_object *pairs = is_known(&operand) ? elements_of(walk, get(map, "data")) : NULL, *pair;

	for_each_item(pair, pairs)
		if (length(pair) == 2 && contains(walk, item_at(pair, 0), &operand))
			return item_at(pair, 1);
	return NULL;
}

static enum verdict run_chain(const struct walk *walk, const char *name, int depth);

static enum verdict run_verdict(const struct walk *walk, json_object *statement, int depth)
{
	json_object *jump = get(statement, "jump") ?: get(statement, "goto");
	enum verdict verdict;

	if (has(statement, "accept"))
		return VERDICT_ACCEPT;
	if (has(statement, "drop") || has(statement, "reject") ||
	    !strcmp(text_of(get(statement, "xt"), "name"), "REJECT"))
		return VERDICT_DROP;
	if (!jump)
		return has(statement, "return") ? VERDICT_RETURN : VERDICT_CONTINUE;
	verdict = run_chain(walk, text_of(jump, "target"), depth + 1);
	return verdict == VERDICT_RETURN && has(statement, "jump") ? VERDICT_CONTINUE : verdict;
}

static bool is_hidden_match(json_object *statement)
{
	json_object *xt = get(statement, "xt");

	return has(statement, "limit") || has(statement, "quota") ||
	       (!strcmp(text_of(xt, "type"), "match") && strcmp(text_of(xt, "name"), "comment") != 0);
}

static enum verdict run_rule(const struct walk *walk, json_object *statements, int depth)
{
	/* iptables-nft hides the match of a connection's state, which most firewalls begin with. */
	bool meant = walk->probe->reply;
	enum answer applies = YES;
	json_object *statement;

	for_each_item(statement, statements) {
		enum verdict verdict;
		enum answer answer = YES;

		if (has(statement, "match"))
			answer = match(walk, get(statement, "match"), &meant);
		else if (is_hidden_match(statement))
			answer = MAYBE;
		applies = MIN(applies, answer);
		if (applies == NO)
			break;

		verdict = run_verdict(walk, look_up(walk, get(statement, "vmap")) ?: statement, depth);
		if (verdict == VERDICT_CONTINUE)
			continue;
		if (applies == YES || has(statement, "return") || (verdict == VERDICT_ACCEPT && meant))
			return verdict;
		break;
	}
	return VERDICT_CONTINUE;
}

static enum verdict run_chain(const struct walk *walk, const char *name, int depth)
{
	json_object *entry;

	if (depth > MAX_JUMP_DEPTH)
		return VERDICT_RETURN;
	for_each_item(entry, walk->objects) {
		json_object *rule = in_table(walk, entry, "rule", "chain", name);
		enum verdict verdict = run_rule(walk, get(rule, "expr"), depth);

		if (verdict != VERDICT_CONTINUE)
			return verdict;
	}
	return VERDICT_RETURN;
}

bool ruleset_drops(json_object *ruleset, const struct probe *probe, struct chain_name *culprit)
{
	struct walk walk = { ruleset, .probe = probe };
	json_object *entry;

	for_each_item(entry, walk.objects) {
		json_object *chain = get(entry, "chain");
		enum verdict verdict;

		walk.base = (struct chain_name){
			text_of(chain, "family"), text_of(chain, "table"), text_of(chain, "name")
		};
		if (strcmp(text_of(chain, "hook"), probe->hook) != 0 ||
		    !is_one_of(walk.base.family, probe->ipv6 ? "inet ip6" : "inet ip"))
			continue;
		verdict = run_chain(&walk, walk.base.chain, 0);
		if (verdict == VERDICT_DROP ||
		    (verdict == VERDICT_RETURN && !strcmp(text_of(chain, "policy"), "drop"))) {
			*culprit = walk.base;
			return true;
		}
	}
	return false;
}

/* Runs {"list": {@kind: @which}}, releases @which, and returns the array of objects or NULL. */
static json_object *list(struct nft_ctx *nft, const char *kind, json_object *which)
{
	json_object *answer = NULL, *objects;
	char *command;

	if (asprintf(&command, "{\"nftables\": [{\"list\": {\"%s\": %s}}]}", kind,
		     json_object_to_json_string(which)) >= 0) {
		if (!nft_run_cmd_from_buffer(nft, command))
			answer = json_tokener_parse(nft_ctx_get_output_buffer(nft));
		free(command);
	}
	objects = json_object_get(get(answer, "nftables"));
	json_object_put(answer);
	json_object_put(which);
	return objects;
}

static bool add_table(struct nft_ctx *nft, json_object *ruleset, json_object *chain)
{
	json_object *table = json_object_new_object(), *objects, *object;

	ovpn_json_string(table, "family", text_of(chain, "family"));
	ovpn_json_string(table, "name", text_of(chain, "table"));
	objects = list(nft, "table", table);
	for_each_item(object, objects)
		json_object_array_add(ruleset, json_object_get(object));
	json_object_put(objects);
	return objects;
}

/*
 * What a server's own table drops, its config has asked for. That table must not even be
 * listed: libnftables 1.0.6 reads freed memory when it writes a table's only flag as JSON.
 */
static json_object *read_tables(struct nft_ctx *nft)
{
	json_object *chains = list(nft, "chains", json_object_new_object()), *entry, *last = NULL;
	json_object *ruleset = json_object_new_array();
	bool ok = chains;

	for_each_item(entry, chains) {
		json_object *chain = get(entry, "chain");

		if (!is_one_of(text_of(chain, "hook"), "input forward") ||
		    text_after(text_of(chain, "table"), "openvpnd_") ||
		    (!strcmp(text_of(chain, "table"), text_of(last, "table")) &&
		     !strcmp(text_of(chain, "family"), text_of(last, "family"))))
			continue;
		ok = ok && add_table(nft, ruleset, chain);
		last = chain;
	}
	json_object_put(chains);
	if (ok)
		return ruleset;
	json_object_put(ruleset);
	return NULL;
}

json_object *ruleset_read(struct errmsg *cause)
{
	/* Without this socket, libnftables would exit. */
	int fd = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_NETFILTER);
	json_object *ruleset = NULL;
	struct nft_ctx *nft;

	if (fd < 0) {
		errmsg_set(cause, "this kernel offers no nftables: %m");
		return NULL;
	}
	close(fd);
	nft = nft_ctx_new(NFT_CTX_DEFAULT);
	nft_ctx_output_set_flags(nft, NFT_CTX_OUTPUT_JSON);
	if (!nft_ctx_buffer_output(nft) && !nft_ctx_buffer_error(nft))
		ruleset = read_tables(nft);
	if (!ruleset)
		errmsg_set(cause, "nftables does not list its rules; that needs CAP_NET_ADMIN");
	nft_ctx_free(nft);
	return ruleset;
}
