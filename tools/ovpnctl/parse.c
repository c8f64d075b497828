// SPDX-License-Identifier: MIT
/* Parses a command line by the tables in commands.c. */
#include <arpa/inet.h>
#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <netdb.h>
#include <stdlib.h>
#include <string.h>

#include "common/ip.h"

#include "core/text.h"
#include "parse.h"

const struct command *command_find(char *const *words)
{
	if (!words[0])
		return NULL;

	for (const struct command *cmd = ctl_commands; cmd->group; cmd++) {
		if (strcmp(cmd->group, words[0]) != 0)
			continue;
		if (!cmd->verb || (words[1] && !strcmp(cmd->verb, words[1])))
			return cmd;
	}
	return NULL;
}

bool command_group_exists(const char *group)
{
	for (const struct command *cmd = ctl_commands; cmd->group; cmd++)
		if (!strcmp(cmd->group, group))
			return true;
	return false;
}

enum param_id command_keyword(const struct command *command, const char *word)
{
	for (int id = 0; id < PARAM_COUNT; id++)
		if ((command->keywords & PARAM(id)) &&
		    !strcmp(ctl_params[id].keyword, word))
			return id;
	return P_NONE;
}

char *const *command_skip_name(const struct command *command,
			       char *const *words)
{
	return words + (command->verb ? 2 : 1);
}

/* strtoull() alone takes signs and blanks, and reads 010 as eight. */
static bool parse_number(const char *text, uint64_t min, uint64_t max,
			 uint64_t *number)
{
	int base = strncasecmp(text, "0x", 2) ? 10 : 16;
	char *end;

	if (!isdigit((unsigned char)text[0]))
		return false;

	errno = 0;
	*number = strtoull(text, &end, base);
	return !errno && !*end && *number >= min && *number <= max;
}

static bool parse_choice(const char *text, const char *choices, uint64_t *index)
{
	for (*index = 0; *choices; (*index)++) {
		size_t len = strcspn(choices, "|");

		if (strlen(text) == len && !strncasecmp(text, choices, len))
			return true;
		choices += len + (choices[len] == '|');
	}
	return false;
}

static bool parse_ip(const char *text, struct ovpn_ip *ip)
{
	ip->family = strchr(text, ':') ? AF_INET6 : AF_INET;
	return inet_pton(ip->family, text, &ip->v6) == 1;
}

static bool parse_ip_or_none(const char *text, int family, struct ovpn_ip *ip)
{
	return !strcmp(text, "none") ||
	       (parse_ip(text, ip) && ip->family == family);
}

static bool parse_prefix(const char *text, struct ovpn_address *address)
{
	const char *slash = strchr(text, '/');
	char host[INET6_ADDRSTRLEN];
	uint64_t len;

	if (!slash || slash - text >= (ptrdiff_t)sizeof(host))
		return false;

	snprintf(host, sizeof(host), "%.*s", (int)(slash - text), text);
	if (!parse_ip(host, &address->local) ||
	    !parse_number(slash + 1, 0, ovpn_ip_len(&address->local) * 8, &len))
		return false;
	address->prefix_len = len;
	return true;
}

/* Splits HOST:PORT or [HOST]:PORT; the result is the port's text. */
static const char *split_endpoint(const char *text, char *host, size_t size)
{
	bool bracketed = text[0] == '[';
	const char *start = text + bracketed;
	size_t len = strcspn(start, bracketed ? "]" : ":");
	const char *colon = start + len + (bracketed && start[len]);

	if (!len || len >= size || *colon != ':')
		return NULL;

	snprintf(host, size, "%.*s", (int)len, start);
	return colon + 1;
}

static int resolve(struct ctl *ctl, const char *host, bool numeric,
		   union ovpn_endpoint *endpoint)
{
	struct addrinfo *found, hints = {
		.ai_flags = numeric ? AI_NUMERICHOST : 0,
		.ai_socktype = SOCK_DGRAM,
	};
	int err = getaddrinfo(host, NULL, &hints, &found);

	if (err && numeric)
		return ctl_usage(ctl, "'%s' is not an IP address", host);
	if (err)
		return ctl_fail(ctl, -EHOSTUNREACH, "cannot resolve '%s': %s",
				host, gai_strerror(err));

	memcpy(endpoint, found->ai_addr, found->ai_addrlen);
	freeaddrinfo(found);
	return 0;
}

static int parse_endpoint(struct ctl *ctl, const struct param *param,
			  const char *text, union ovpn_endpoint *endpoint)
{
	bool local = param->type == TYPE_LOCAL_ENDPOINT;
	const char *port_text;
	char host[NI_MAXHOST];
	struct ovpn_ip ip;
	uint64_t port;
	int err;

	if (local && parse_number(text, 0, UINT16_MAX, &port)) {
		endpoint->v6.sin6_family = AF_INET6;
		endpoint->v6.sin6_port = htons(port);
		return 0;
	}

	port_text = split_endpoint(text, host, sizeof(host));
	if (!port_text || !parse_number(port_text, !local, UINT16_MAX, &port))
		return ctl_usage(ctl, "%s must be like 192.0.2.1:1194%s [2001:db8::1]:1194%s, not '%s'",
				 param->keyword, local ? "," : " or",
				 local ? " or 1194" : "", text);

	/* The resolver would take 10.8.1 for 10.8.0.1. */
	if (!host[strspn(host, "0123456789.")] && !parse_ip(host, &ip))
		return ctl_usage(ctl, "'%s' is not an IP address", host);

	err = resolve(ctl, host, text[0] == '[', endpoint);
	/* Both families keep the port in the same place. */
	endpoint->v4.sin_port = htons(port);
	return err;
}

static int add_address(struct ctl *ctl, const char *text, struct args *args)
{
	if (args->address_count == MAX_ADDRESSES)
		return ctl_usage(ctl, "a command takes at most %d addresses",
				 MAX_ADDRESSES);
	if (!parse_prefix(text, &args->addresses[args->address_count++]))
		return ctl_usage(ctl, "address must be like 10.8.0.1/24 or fd00::1/64, not '%s'",
				 text);
	return 0;
}

static int parse_network(struct ctl *ctl, const struct param *param,
			 struct value *value)
{
	bool v4 = param->type == TYPE_IPV4_NETWORK;
	struct ovpn_address parsed = { 0 };

	if (!parse_prefix(value->text, &parsed) ||
	    parsed.local.family != (v4 ? AF_INET : AF_INET6) ||
	    parsed.prefix_len < param->min || parsed.prefix_len > param->max ||
	    ip_prefix_has_host_bits(&(struct ip_prefix){ parsed.local, parsed.prefix_len }))
		return ctl_usage(ctl, "%s must be a network like %s, from /%" PRIu64 " to /%" PRIu64 ", not '%s'",
				 param->keyword, v4 ? "10.8.0.0/24" : "fd00:8::/64",
				 param->min, param->max, value->text);
	value->ip = parsed.local;
	value->number = parsed.prefix_len;
	return 0;
}

static int parse_value(struct ctl *ctl, enum param_id id, const char *text,
		       struct args *args)
{
	const struct param *param = &ctl_params[id];
	const char *name = param->keyword ?: param->syntax;
	struct value *value = &args->of[id];
	const char *expected = NULL;

	if (args_has(args, id) && param->type != TYPE_PREFIX)
		return ctl_usage(ctl, "%s is given twice", name);
	args->given |= PARAM(id);
	value->text = text;

	switch (param->type) {
	case TYPE_TEXT:
	case TYPE_PATH:
		if (!text[0])
			return ctl_usage(ctl, "%s is empty", name);
		break;
	case TYPE_NUMBER:
		if (!parse_number(text, param->min, param->max, &value->number))
			return ctl_usage(ctl, "%s must be a number from %" PRIu64 " to %" PRIu64 ", not '%s'",
					 name, param->min, param->max, text);
		break;
	case TYPE_CHOICE:
	case TYPE_SWITCH:
		if (!parse_choice(text, param->syntax, &value->number))
			expected = param->syntax;
		if (param->type == TYPE_SWITCH)
			value->number = !value->number;
		break;
	case TYPE_IP:
		if (!parse_ip(text, &value->ip))
			expected = "an IP address";
		break;
	case TYPE_IPV4_OR_NONE:
		if (!parse_ip_or_none(text, AF_INET, &value->ip))
			expected = "an IPv4 address or 'none'";
		break;
	case TYPE_IPV6_OR_NONE:
		if (!parse_ip_or_none(text, AF_INET6, &value->ip))
			expected = "an IPv6 address or 'none'";
		break;
	case TYPE_PREFIX:
		return add_address(ctl, text, args);
	case TYPE_IPV4_NETWORK:
	case TYPE_IPV6_NETWORK:
		return parse_network(ctl, param, value);
	case TYPE_REMOTE_ENDPOINT:
	case TYPE_LOCAL_ENDPOINT:
		return parse_endpoint(ctl, param, text, &value->endpoint);
	}

	if (!expected)
		return 0;
	if (!param->keyword)
		return ctl_usage(ctl, "expected %s, not '%s'", expected, text);
	return ctl_usage(ctl, "%s must be %s, not '%s'", name, expected, text);
}

int args_parse(struct ctl *ctl, const struct command *command,
	       char *const *words, struct args *args)
{
	const char *problem;
	int count = 0, err;

	memset(args, 0, sizeof(*args));
	while (command->positionals[count])
		count++;

	for (int i = 0; i < count; i++, words++) {
		enum param_id id = command->positionals[i];

		if (i >= count - command->optional &&
		    (!*words || command_keyword(command, *words)))
			break;
		if (!*words)
			return ctl_usage(ctl, "%s is missing",
					 ctl_params[id].syntax);
		err = parse_value(ctl, id, *words, args);
		if (err)
			return err;
	}

	for (; *words; words += 2) {
		enum param_id id = command_keyword(command, words[0]);

		if (!id)
			return ctl_usage(ctl, "unknown argument '%s'",
					 words[0]);
		if (!words[1])
			return ctl_usage(ctl, "%s needs a value: %s", words[0],
					 ctl_params[id].syntax);
		err = parse_value(ctl, id, words[1], args);
		if (err)
			return err;
	}

	problem = command->check ? command->check(args) : NULL;
	return problem ? ctl_usage(ctl, "%s", problem) : 0;
}

int args_split(struct ctl *ctl, char *line, char **words, size_t size)
{
	size_t count = 0;

	for (;;) {
		char quote = '\0', *out;

		line += strspn(line, TEXT_BLANKS);
		if (!*line || *line == '#')
			break;
		if (count == size - 1)
			return ctl_usage(ctl, "a line has at most %zu words",
					 count);

		words[count++] = line;
		for (out = line;
		     *line && (quote || !strchr(TEXT_BLANKS, *line)); line++) {
			if (*line == quote)
				quote = '\0';
			else if (!quote && strchr("'\"", *line))
				quote = *line;
			else
				*out++ = *line;
		}
		if (quote)
			return ctl_usage(ctl, "a %c is not closed", quote);
		if (*line)
			line++;
		*out = '\0';
	}
	words[count] = NULL;
	return 0;
}
