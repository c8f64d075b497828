// SPDX-License-Identifier: MIT
/* Parses the common types of argument, and has the setters for options that take just one. */
#include <ctype.h>
#include <inttypes.h>
#include <netdb.h>
#include <string.h>

#include "common/key_file.h"
#include "common/text.h"
#include "config/args.h"
#include "config/parser.h"

#define MAX_HOST_NAME 253

bool arg_u64(struct parser *p, const char *text, uint64_t min, uint64_t max,
	     uint64_t *value)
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

bool arg_port(struct parser *p, const char *text, unsigned int min,
	      unsigned int *port)
{
	struct servent service, *found = NULL;
	char buffer[1024];

	if (isalpha((unsigned char)*text))
		getservbyname_r(text, NULL, &service, buffer, sizeof(buffer), &found);
	if (!found)
		return arg_uint(p, text, min, UINT16_MAX, port);
	*port = ntohs(found->s_port);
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

bool arg_protocol(struct parser *p, const char *text, struct protocol *protocol)
{
	/* In the order of enum tcp_role. */
	static const char roles[] = "|-client|-server";
	bool tcp = !strncasecmp(text, "tcp", 3);
	int role = -1;

	if (tcp || !strncasecmp(text, "udp", 3)) {
		const char *rest = text + 3;

		protocol->tcp = tcp;
		protocol->family = AF_UNSPEC;
		if (*rest == '4' || *rest == '6')
			protocol->family = *rest++ == '4' ? AF_INET : AF_INET6;
		role = choice_index(rest, tcp ? roles : "");
	}
	if (role < 0) {
		parser_error(p, "'%.40s' will not do; give udp, tcp, tcp-client or tcp-server, with 4 or 6 after udp or tcp for one family",
			     text);
		return false;
	}
	protocol->tcp_role = role;
	return true;
}

int choice_index(const char *text, const char *choices)
{
	for (int index = 0;; index++) {
		size_t len = strcspn(choices, "|");

		if (!strncasecmp(text, choices, len) && !text[len])
			return index;
		if (!choices[len])
			return -1;
		choices += len + 1;
	}
}

int arg_choice(struct parser *p, const char *text, const char *choices)
{
	int index = choice_index(text, choices);

	if (index < 0)
		parser_error(p, "'%.40s' will not do; give %s", text, choices);
	return index;
}

bool is_host_name(const char *text)
{
	bool has_letter = false;

	if (*text == '-' || *text == '.' || strlen(text) > MAX_HOST_NAME)
		return false;
	for (; *text; text++) {
		if (isalpha((unsigned char)*text))
			has_letter = true;
		else if (!strchr("0123456789-_.", *text))
			return false;
	}
	return has_letter;
}

bool decode_in_place(char *text, size_t *len)
{
	ssize_t decoded = base64_decode((uint8_t *)text, *len, text, *len);

	if (decoded <= 0)
		return false;
	*len = decoded;
	text[*len] = '\0';
	return true;
}

void join_args(struct line_buf *line, char *const *args)
{
	line->s[0] = '\0';
	for (size_t len = 0; *args && len < sizeof(line->s); args++)
		len += snprintf(line->s + len, sizeof(line->s) - len, "%s%s",
				len ? " " : "", *args);
}

void *option_member(const struct parser *p)
{
	return (char *)p->config + p->option->member;
}

/* For an option that is always in effect, or that only parser_given() asks about. */
void set_nothing(struct parser *p __always_unused,
		 char *const *args __always_unused)
{
}

/* Stores nothing, but checks that the argument is one of the choices in the option's usage. */
void check_choice(struct parser *p, char *const *args)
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
	/* OpenVPN writes the default as -1. */
	arg_u64(p, strcmp(args[0], "-1") != 0 ? args[0] : "0", p->option->min,
		p->option->max, option_member(p));
}

void set_string(struct parser *p, char *const *args)
{
	*(const char **)option_member(p) = parser_strdup(p, args[0]);
}

/* Stores all the arguments, with spaces between them. */
void set_words(struct parser *p, char *const *args)
{
	struct line_buf words;

	join_args(&words, args);
	set_string(p, (char *[]){ words.s, NULL });
}

void set_choice(struct parser *p, char *const *args)
{
	int choice = arg_choice(p, args[0], p->option->usage);

	if (choice >= 0)
		*(unsigned int *)option_member(p) = choice;
}

void set_interface(struct parser *p, char *const *args)
{
	size_t len = strlen(args[0]);

	if (!len || len >= IF_NAMESIZE || strpbrk(args[0], "/:% \t"))
		parser_error(p, "'%.40s' cannot name a device; use 1 to %d characters, and no slash, colon, %% or blank",
			     args[0], IF_NAMESIZE - 1);
	else
		set_string(p, args);
}
