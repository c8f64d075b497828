/* SPDX-License-Identifier: MIT */
/*
 * The options of a PUSH_UPDATE. Together, those with one name replace all that the server
 * has pushed under that name. "-NAME" only removes them, and "?" before a name lets a
 * client ignore an option that it cannot update.
 */
#ifndef OPENVPND_PROTO_PUSH_UPDATE_H
#define OPENVPND_PROTO_PUSH_UPDATE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* An option's name, as far as PUSH_UPDATE cares. */
enum push_name {
	PUSH_NOT_UPDATABLE,
	PUSH_BLOCK_IPV6,
	PUSH_BLOCK_OUTSIDE_DNS,
	PUSH_DHCP_OPTION,
	PUSH_DNS,
	PUSH_IFCONFIG,
	PUSH_IFCONFIG_IPV6,
	PUSH_KEEPALIVE,
	PUSH_REDIRECT_GATEWAY,
	PUSH_REDIRECT_PRIVATE,
	PUSH_ROUTE,
	PUSH_ROUTE_GATEWAY,
	PUSH_ROUTE_IPV6,
	PUSH_ROUTE_METRIC,
	PUSH_TOPOLOGY,
	PUSH_TUN_MTU,
	PUSH_NAMES
};

/* A set of names is the sum of their bits. */
#define PUSH_BIT(name) (1U << (name))
#define PUSH_ADDRESSES (PUSH_BIT(PUSH_IFCONFIG) | PUSH_BIT(PUSH_IFCONFIG_IPV6))
#define PUSH_REDIRECTS (PUSH_BIT(PUSH_REDIRECT_GATEWAY) | PUSH_BIT(PUSH_REDIRECT_PRIVATE))

/* @option has neither "-" nor "?" before it. */
enum push_name push_name_of(const char *option);
/* The option that removes those with @name, such as "-route". */
const char *push_removal(enum push_name name);

struct push_change {
	enum push_name name;
	bool remove, optional;
	const char *option;	/* what follows the "-" and the "?" */
};

/* Always fills in @change. Returns NULL, or why a client cannot apply it. */
const char *push_change_parse(const char *text, struct push_change *change);

/* Stands for a list of options, so that a later list can be compared with it. */
struct push_digest {
	uint64_t hashes[PUSH_NAMES];	/* 0 if no option has that name */
};

struct push_digest push_digest_of(const char *const *options, size_t count);
/* The set of names whose options differ, or have another order. */
unsigned int push_digest_compare(const struct push_digest *a, const struct push_digest *b);

#endif
