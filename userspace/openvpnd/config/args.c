// SPDX-License-Identifier: MIT
/* Kinds of argument, and the setters of options that are just one of them. */
#include <inttypes.h>
#include <string.h>

#include "config/parser.h"
#include "util/text.h"

static bool arg_u64(struct parser *p, const char *text, uint64_t min,
		    uint64_t max, uint64_t *value)
{
	uint64_t number;

	if (!text_to_u64(text, &number) || number < min || number > max) {
		parser_error(p, "'%.40s' will not do; give a whole number from %" PRIu64 " to %" PRIu64,
			     text, min, max);
		return false;
	}
	*value = number;
	return true;
}

bool arg_uint(struct parser *p, const char *text, unsigned int min,
	      unsigned int max, unsigned int *value)
{
	uint64_t number;

	if (!arg_u64(p, text, min, max, &number))
		return false;
	*value = number;
	return true;
}

bool arg_ip(struct parser *p, const char *text, int family, struct ovpn_ip *ip)
{
	if (ip_parse(text, family, ip))
		return true;
	parser_error(p, "'%.60s' will not do; give an %s", text,
		     family == AF_INET ? "IPv4 address such as 10.8.0.1" :
					 "IPv6 address such as fd00::1");
	return false;
}

bool arg_netmask(struct parser *p, const char *text, unsigned int *len)
{
	struct ovpn_ip mask;

	if (!ip_parse(text, AF_INET, &mask) || ip_netmask_len(&mask) < 0) {
		parser_error(p, "'%.40s' will not do; give a netmask such as 255.255.255.0",
			     text);
		return false;
	}
	*len = ip_netmask_len(&mask);
	return true;
}

bool arg_ipv6_prefix(struct parser *p, const char *text,
		     unsigned int default_len, struct ip_prefix *prefix)
{
	struct ip_prefix parsed = { .len = default_len };
	const char *slash = strchrnul(text, '/');
	char address[64];

	snprintf(address, sizeof(address), "%.*s", (int)(slash - text), text);
	if (!arg_ip(p, address, AF_INET6, &parsed.ip) ||
	    (*slash && !arg_uint(p, slash + 1, 0, 128, &parsed.len)))
		return false;
	*prefix = parsed;
	return true;
}

int arg_choice(struct parser *p, const char *text, const char *choices)
{
	int index = text_index(choices, '|', text);

	if (index < 0)
		parser_error(p, "'%.40s' will not do; give %s", text, choices);
	return index;
}

void *option_member(const struct parser *p)
{
	return (char *)p->config + p->option->member;
}

/* For what always holds, or is judged by its presence alone. */
void set_nothing(struct parser *p __always_unused,
		 char *const *args __always_unused)
{
}

/* The same, for an option whose usage lists the words that it takes. */
void set_word(struct parser *p, char *const *args)
{
	arg_choice(p, args[0], p->option->usage);
}

void set_flag(struct parser *p, char *const *args __always_unused)
{
	*(bool *)option_member(p) = true;
}

void set_uint(struct parser *p, char *const *args)
{
	arg_uint(p, args[0], p->option->min, p->option->max, option_member(p));
}

void set_u64(struct parser *p, char *const *args)
{
	arg_u64(p, args[0], p->option->min, p->option->max, option_member(p));
}

void set_string(struct parser *p, char *const *args)
{
	*(const char **)option_member(p) = parser_strdup(p, args[0]);
}
