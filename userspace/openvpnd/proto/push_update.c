// SPDX-License-Identifier: MIT
/* Parses the options of a PUSH_UPDATE, and finds what differs between two lists of options. */
#include "proto/push_update.h"

#include <string.h>

#define BLANKS " \t"

#define FNV_OFFSET	0xcbf29ce484222325
#define FNV_PRIME	0x100000001b3

/* Only clients on Windows know block-outside-dns, so its removal is optional. */
static const char *const removals[PUSH_NAMES] = {
	[PUSH_BLOCK_IPV6] = "-block-ipv6",
	[PUSH_BLOCK_OUTSIDE_DNS] = "-?block-outside-dns",
	[PUSH_DHCP_OPTION] = "-dhcp-option",
	[PUSH_DNS] = "-dns",
	[PUSH_IFCONFIG] = "-ifconfig",
	[PUSH_IFCONFIG_IPV6] = "-ifconfig-ipv6",
	[PUSH_KEEPALIVE] = "-keepalive",
	[PUSH_REDIRECT_GATEWAY] = "-redirect-gateway",
	[PUSH_REDIRECT_PRIVATE] = "-redirect-private",
	[PUSH_ROUTE] = "-route",
	[PUSH_ROUTE_GATEWAY] = "-route-gateway",
	[PUSH_ROUTE_IPV6] = "-route-ipv6",
	[PUSH_ROUTE_METRIC] = "-route-metric",
	[PUSH_TOPOLOGY] = "-topology",
	[PUSH_TUN_MTU] = "-tun-mtu",
};

enum push_name push_name_of(const char *option)
{
	size_t len;

	option += strspn(option, BLANKS);
	len = strcspn(option, BLANKS);
	for (enum push_name name = PUSH_NOT_UPDATABLE + 1; name < PUSH_NAMES; name++) {
		const char *text = removals[name] + 1 + (removals[name][1] == '?');

		if (*text == *option && !strncmp(text, option, len) && !text[len])
			return name;
	}
	return PUSH_NOT_UPDATABLE;
}

const char *push_removal(enum push_name name)
{
	return removals[name];
}

const char *push_change_parse(const char *text, struct push_change *change)
{
	text += strspn(text, BLANKS);
	change->remove = *text == '-';
	text += change->remove;
	change->optional = *text == '?';
	text += change->optional;
	text += strspn(text, BLANKS);
	change->option = text;
	change->name = push_name_of(text);

	if (change->name == PUSH_NOT_UPDATABLE)
		return "it cannot change during a connection";
	text += strcspn(text, BLANKS);
	if (change->remove && text[strspn(text, BLANKS)])
		return "a removal takes no arguments, as it removes all options with that name";
	return NULL;
}

/* FNV-1a will do, since whoever chooses the options gains nothing by hiding a change. */
struct push_digest push_digest_of(const char *const *options, size_t count)
{
	struct push_digest digest = {};

	for (size_t i = 0; i < count; i++) {
		uint64_t *slot = &digest.hashes[push_name_of(options[i])];
		uint64_t hash = *slot ?: FNV_OFFSET;
		const char *c = options[i];

		do
			hash = (hash ^ (unsigned char)*c) * FNV_PRIME;
		while (*c++);
		*slot = hash ?: 1;
	}
	return digest;
}

unsigned int push_digest_compare(const struct push_digest *a, const struct push_digest *b)
{
	unsigned int names = 0;

	for (enum push_name name = 0; name < PUSH_NAMES; name++)
		if (a->hashes[name] != b->hashes[name])
			names |= PUSH_BIT(name);
	return names;
}
