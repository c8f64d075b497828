// SPDX-License-Identifier: MIT
/*
 * Builds the PUSH_REPLY from the "push" options and those that are made for each client,
 * and a PUSH_UPDATE from what a reload has changed in them.
 */
#include <stdlib.h>
#include <string.h>
#include <utlist.h>

#include "common/text.h"
#include "server/auth_token.h"
#include "server/instance.h"
#include "server/push.h"
#include "server/redirects.h"
#include "util/log.h"

/* What a reload leaves as it is, since the server's side of the connection depends on it. */
#define KEPT_BY_RELOAD (PUSH_BIT(PUSH_NOT_UPDATABLE) | PUSH_ADDRESSES | \
			PUSH_BIT(PUSH_KEEPALIVE) | PUSH_BIT(PUSH_TOPOLOGY))

/* ifconfig-ipv6, ifconfig, tun-mtu, block-ipv6 and auth-token */
struct generated_options {
	size_t count;
	char text[4][128];
	struct auth_token_option token;
};

static bool is_removed(const struct config *config, const char *name)
{
	const struct text_item *item;

	DL_FOREACH(config->push_remove, item)
		if (!strcmp(item->text, name))
			return true;
	return false;
}

static bool should_push_mtu(const struct instance *instance)
{
	const struct config *config = instance->config;
	const struct text_item *item;

	DL_FOREACH(config->push, item)
		if (text_after(item->text, "tun-mtu "))
			return false;
	return !is_removed(config, "tun-mtu") &&
	       proto_peer_info_number(instance->connection->key_msg->peer_info, "IV_MTU") >=
	       config->tun_mtu;
}

/*
 * The server drops IPv6 without an answer, so a client that is given IPv6 should refuse it
 * itself. OpenVPN 3 is not told to, since it would block the IPv6 outside the tunnel too.
 */
static bool should_push_block_ipv6(const struct instance *instance)
{
	bool has_ipv6 = instance->addresses.vpn[INSTANCE_IPV6].ip.family;
	const struct config *config = instance->config;
	const struct text_item *item;

	if (!config->block_ipv6 || is_removed(config, "block-ipv6"))
		return false;
	DL_FOREACH(config->push, item)
		has_ipv6 |= !!strstr(item->text, "ipv6");
	return has_ipv6 && !instance_is_openvpn_3(instance);
}

static void generate_options(const struct instance *instance, struct generated_options *generated)
{
	const struct instance_address *ipv4 = &instance->addresses.vpn[INSTANCE_IPV4];
	const struct instance_address *ipv6 = &instance->addresses.vpn[INSTANCE_IPV6];
	const struct config *config = instance->config;
	const size_t size = sizeof(generated->text[0]);

	if (ipv6->ip.family && !is_removed(config, "ifconfig-ipv6"))
		snprintf(generated->text[generated->count++], size, "ifconfig-ipv6 %s/%u %s",
			 ip_text(&ipv6->ip).s, ipv6->netbits,
			 ipv6->remote_netmask.family ? ip_text(&ipv6->remote_netmask).s : "::");
	if (ipv4->ip.family && !is_removed(config, "ifconfig"))
		snprintf(generated->text[generated->count++], size, "ifconfig %s %s",
			 ip_text(&ipv4->ip).s, ip_text(&ipv4->remote_netmask).s);
	if (should_push_mtu(instance))
		snprintf(generated->text[generated->count++], size, "tun-mtu %u", config->tun_mtu);
	if (should_push_block_ipv6(instance))
		snprintf(generated->text[generated->count++], size, "block-ipv6");
}

static bool parse_route(const char *option, struct ip_prefix *prefix)
{
	char network[64], size[32] = "255.255.255.255";
	struct ovpn_ip netmask;
	uint64_t bits;

	if (sscanf(option, "route-ipv6 %63[^/]/%31s", network, size) == 2) {
		if (!text_to_u64(size, &bits))
			return false;
		prefix->len = bits;
		return ip_parse(network, AF_INET6, &prefix->ip);
	}
	if (sscanf(option, "route %63s %31s", network, size) < 1 ||
	    !ip_parse(size, AF_INET, &netmask))
		return false;
	prefix->len = ip_netmask_len(&netmask);
	return ip_parse(network, AF_INET, &prefix->ip);
}

/* A client's iroutes, sorted, since both they and the pushed routes may be thousands. */
struct own_subnets {
	struct ip_prefix *prefixes;
	size_t count;
};

static int compare_prefixes(const void *one, const void *other)
{
	const struct ip_prefix *a = one, *b = other;

	return a->ip.family - b->ip.family ?: (a->len > b->len) - (a->len < b->len) ?:
	       memcmp(&a->ip.v6, &b->ip.v6, ovpn_ip_len(&a->ip));
}

/* The caller frees @own->prefixes. Without memory, this disconnects the client. */
static bool list_own_subnets(struct instance *instance, struct own_subnets *own)
{
	const struct prefix_item *item;
	size_t count;

	DL_COUNT(instance->config->iroutes, item, count);
	*own = (struct own_subnets){ .prefixes = calloc(count + 1, sizeof(*own->prefixes)) };
	if (!own->prefixes) {
		instance_disconnect(instance, NULL, "out of memory");
		return false;
	}
	DL_FOREACH(instance->config->iroutes, item)
		own->prefixes[own->count++] = item->prefix;
	qsort(own->prefixes, own->count, sizeof(*own->prefixes), compare_prefixes);
	return true;
}

/* A client must not route the subnet behind itself into the tunnel. */
static bool is_route_to_iroute(const struct own_subnets *own, const char *option)
{
	struct ip_prefix prefix;

	return own->count && parse_route(option, &prefix) &&
	       bsearch(&prefix, own->prefixes, own->count, sizeof(prefix), compare_prefixes);
}

/* Returns an array for the caller to free, or disconnects the client and returns NULL. */
static const char **alloc_options(struct instance *instance, size_t count)
{
	const char **options = calloc(count, sizeof(*options));

	if (!options)
		instance_disconnect(instance, NULL, "out of memory");
	return options;
}

/* As alloc_options(), with the options of the client's config in it and room for @extra more. */
static const char **list_options(struct instance *instance, struct generated_options *generated,
				 size_t extra, size_t *count)
{
	const struct config *config = instance->config;
	const struct text_item *item;
	struct own_subnets own;
	const char **options;

	generate_options(instance, generated);
	DL_COUNT(config->push, item, *count);
	options = alloc_options(instance, *count + generated->count + extra);
	if (!options || !list_own_subnets(instance, &own)) {
		free(options);
		return NULL;
	}

	*count = 0;
	DL_FOREACH(config->push, item)
		if (!is_route_to_iroute(&own, item->text))
			options[(*count)++] = item->text;
	free(own.prefixes);
	for (size_t i = 0; i < generated->count; i++)
		options[(*count)++] = generated->text[i];
	return options;
}

/* Disconnects the client if it returns false. */
static bool note_redirects(struct instance *instance, const char *const *options, size_t count)
{
	struct errmsg cause;

	if (!redirects_note(&instance->push.redirects, options, count, &cause))
		return true;
	instance_disconnect(instance, NULL, "%s", cause.text);
	return false;
}

void push_if_due(struct instance *instance)
{
	const struct ncp_push *ncp = &instance->push.ncp;
	struct generated_options generated = {};
	const char **options;
	size_t count;

	if (instance->state != INSTANCE_ESTABLISHED || !instance->push.requested ||
	    instance->push.sent)
		return;
	options = list_options(instance, &generated, ncp->count + 1, &count);
	if (!options)
		return;
	instance->push.takes_updates = proto_peer_supports(instance->connection->key_msg,
							   IV_PROTO_PUSH_UPDATE);
	instance->push.digest = push_digest_of(options, count);
	if (!note_redirects(instance, options, count)) {
		free(options);
		return;
	}

	if (auth_token_issue(instance, &generated.token))
		options[count++] = generated.token.text;
	for (size_t i = 0; i < ncp->count; i++)
		options[count++] = ncp->options[i];

	instance->push.sent = true;
	connection_push(instance->connection, options, count);
	explicit_bzero(&generated.token, sizeof(generated.token));
	free(options);
}

bool push_can_update(const struct instance *instance)
{
	return instance->push.takes_updates && !instance->config->disable_push_update;
}

static void send_update(struct instance *instance, const char *const *update, size_t count)
{
	const char **options;

	if (!note_redirects(instance, update, count))
		return;
	options = redirects_complete(&instance->push.redirects, update, &count);
	if (options)
		connection_push_update(instance->connection, options, count);
	else
		instance_disconnect(instance, NULL, "out of memory");
	free(options);
}

/* Sends those of @options that have one of @names, after removing the names that have gone. */
static void send_names(struct instance *instance, unsigned int names,
		       const struct push_digest *digest, const char **options, size_t count)
{
	const char **update = alloc_options(instance, count + PUSH_NAMES);
	size_t len = 0;

	if (!update)
		return;
	/* OpenVPN 2.7 keeps the routes of the flag ipv6 among those of route-ipv6. */
	if (names & PUSH_REDIRECTS && redirects_have_ipv6(&instance->push.redirects))
		names |= PUSH_BIT(PUSH_ROUTE_IPV6);
	for (enum push_name name = 0; name < PUSH_NAMES; name++)
		if (names & PUSH_BIT(name) && !digest->hashes[name])
			update[len++] = push_removal(name);
	for (size_t i = 0; i < count; i++) {
		enum push_name name = push_name_of(options[i]);

		if (names & PUSH_BIT(name))
			update[len++] = name == PUSH_BLOCK_OUTSIDE_DNS ? "?block-outside-dns" :
									 options[i];
	}
	log_detail("%s: is sent its changed options", instance->connection->label);
	send_update(instance, update, len);
	free(update);
}

/* After an update of "dns", this client no longer gives the host any of the tunnel's servers. */
static bool is_openvpn_2_7_on_linux(const struct instance *instance)
{
	const char *peer_info = instance->connection->key_msg->peer_info;
	char version[64], platform[16];

	return proto_peer_info_get(peer_info, "IV_VER", version, sizeof(version)) &&
	       proto_peer_info_get(peer_info, "IV_PLAT", platform, sizeof(platform)) &&
	       text_after(version, "2.7") && !strcmp(platform, "linux");
}

enum step_result push_changes(void *owner)
{
	struct instance *instance = owner;
	struct generated_options generated = {};
	struct push_digest digest;
	const char **options;
	unsigned int names;
	size_t count;

	if (!push_can_update(instance))
		return STEP_NEXT;
	options = list_options(instance, &generated, 1, &count);
	if (!options)
		return STEP_FAIL;
	digest = push_digest_of(options, count);
	names = push_digest_compare(&instance->push.digest, &digest) & ~KEPT_BY_RELOAD;
	if (is_openvpn_2_7_on_linux(instance))
		names &= ~PUSH_BIT(PUSH_DNS);
	if (names)
		send_names(instance, names, &digest, options, count);
	instance->push.digest = digest;
	free(options);
	return instance_is_down(instance) ? STEP_FAIL : STEP_NEXT;
}

void push_send_update(struct instance *instance, const char *const *options, size_t count)
{
	const char **update = alloc_options(instance, PUSH_NAMES + count), **first;
	unsigned int removed = 0;
	size_t end = PUSH_NAMES;
	struct own_subnets own;

	if (!update || !list_own_subnets(instance, &own)) {
		free(update);
		return;
	}
	first = update + end;
	for (size_t i = 0; i < count; i++) {
		struct push_change change;

		if (push_change_parse(options[i], &change) ||
		    !is_route_to_iroute(&own, change.option)) {
			update[end++] = options[i];
		} else if (!(removed & PUSH_BIT(change.name))) {
			/* The old routes must go even if this was to be the only new one. */
			*--first = push_removal(change.name);
			removed |= PUSH_BIT(change.name);
		}
	}
	free(own.prefixes);
	send_update(instance, first, update + end - first);
	free(update);
}
