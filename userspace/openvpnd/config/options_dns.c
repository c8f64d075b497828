// SPDX-License-Identifier: MIT
/* The DNS options. Pushed values reach the host's resolver, so they are checked strictly. */
#include <string.h>
#include <utlist.h>

#include "common/text.h"
#include "config/args.h"
#include "config/parser.h"

#define DNS_PORT_SUFFIX ":53"

static void add_server(struct parser *p, const char *text)
{
	int family = strchr(text, ':') ? AF_INET6 : AF_INET;
	struct prefix_item *item;
	unsigned int count = 0;
	struct ovpn_ip ip;

	if (!arg_ip(p, text, family, &ip))
		return;
	DL_FOREACH(p->config->dns_servers, item) {
		if (item->prefix.ip.family == family &&
		    !memcmp(&item->prefix.ip.v6, &ip.v6, ovpn_ip_len(&ip)))
			return;
		count++;
	}
	if (count == CONFIG_MAX_DNS) {
		parser_error(p, "past the limit of %d name servers; remove some",
			     CONFIG_MAX_DNS);
		return;
	}

	item = parser_alloc(p, sizeof(*item));
	if (!item)
		return;
	item->prefix = (struct ip_prefix){ ip, 8 * ovpn_ip_len(&ip) };
	DL_APPEND(p->config->dns_servers, item);
}

static void add_domain(struct parser *p, struct text_item **list, const char *name)
{
	const struct text_item *item;
	unsigned int count = 0;

	/* systemd-resolved's way to write a routing domain */
	if (*name == '~') {
		list = &p->config->dns_route_domains;
		name++;
	}
	if (strcmp(name, ".") != 0 && !is_host_name(name)) {
		parser_error(p, "'%.60s' will not do; give a domain such as example.com",
			     name);
		return;
	}
	DL_FOREACH(*list, item) {
		if (!strcasecmp(item->text, name))
			return;
		count++;
	}
	if (count == CONFIG_MAX_DNS)
		parser_error(p, "past the limit of %d domains; remove some",
			     CONFIG_MAX_DNS);
	else
		parser_append(p, list, name);
}

static void export_to_hooks(struct parser *p, char *const *args)
{
	char option[CONFIG_MAX_LINE + sizeof("dhcp-option ")];
	struct line_buf line;

	join_args(&line, args);
	snprintf(option, sizeof(option), "dhcp-option %s", line.s);
	parser_append(p, &p->config->foreign_options, option);
}

static void set_dhcp_option(struct parser *p, char *const *args)
{
	struct config *config = p->config;
	bool is_server = choice_index(args[0], "DNS|DNS6") >= 0;
	struct text_item **domains = NULL;
	unsigned int errors = p->errors;

	if (choice_index(args[0], "DOMAIN|DOMAIN-SEARCH|ADAPTER_DOMAIN_SUFFIX") >= 0)
		domains = &config->dns_domains;
	else if (!strcasecmp(args[0], "DOMAIN-ROUTE"))
		domains = &config->dns_route_domains;

	if ((is_server || domains) && !args[1])
		parser_error(p, "%s needs a value; add it", args[0]);
	for (char *const *value = args + 1; *value; value++) {
		if (is_server)
			add_server(p, *value);
		else if (domains)
			add_domain(p, domains, *value);
	}
	if (p->errors == errors)
		export_to_hooks(p, args);
}

static void add_each(struct parser *p, char *type, char *const *values)
{
	for (; *values; values++)
		set_dhcp_option(p, (char *[]){ type, *values, NULL });
}

/* Takes 192.0.2.1, 192.0.2.1:53, 2001:db8::1 and [2001:db8::1]:53. */
static void add_dns_address(struct parser *p, const char *text)
{
	bool bracketed = *text == '[';
	const char *end = strchrnul(text, bracketed ? ']' : ':');
	const char *port = end + (*end == ']');
	char address[64];

	if (!bracketed && *end && strchr(end + 1, ':'))
		end = port = text + strlen(text);
	if (*port && strcmp(port, DNS_PORT_SUFFIX) != 0) {
		parser_error(p, "'%.60s' will not do; only port 53 is supported", text);
		return;
	}
	text += bracketed;
	snprintf(address, sizeof(address), "%.*s", (int)(end - text), text);
	set_dhcp_option(p, (char *[]){ "DNS", address, NULL });
}

/* @args is SETTING VALUE... */
static void set_dns_server(struct parser *p, char *const *args)
{
	if (!strcmp(args[0], "address")) {
		while (*++args)
			add_dns_address(p, *args);
	} else if (!strcmp(args[0], "resolve-domains")) {
		add_each(p, "DOMAIN-ROUTE", args + 1);
	} else if (choice_index(args[0], "dnssec|transport") < 0 ||
		   choice_index(args[1], "no|optional|plain") < 0) {
		parser_error(p, "'%.20s %.40s' is not supported; give address or resolve-domains, and set up DNSSEC and encryption in the host's resolver",
			     args[0], args[1]);
	}
}

static void set_dns(struct parser *p, char *const *args)
{
	if (!strcmp(args[0], "search-domains"))
		add_each(p, "DOMAIN-SEARCH", args + 1);
	else if (!strcmp(args[0], "server") && args[2] && args[3])
		set_dns_server(p, args + 2);
	else
		parser_error(p, "write 'dns search-domains DOMAIN' or 'dns server N address ADDRESS'");
}

static void set_dns_updown(struct parser *p, char *const *args)
{
	/* In the order of enum dns_updown, after its default. */
	int choice = choice_index(args[0], p->option->usage);

	if (choice < 0)
		parser_error(p, "a command is not supported here; run it as 'up' and 'down', which get the settings as foreign_option_N");
	p->config->dns_updown = choice + 1;
}

const struct option_spec dns_options[] = {
	OPTION("dhcp-option", "TYPE [VALUE...]", OPT_PUSHED_ROUTE,
	       "DNS, DNS6, DOMAIN, DOMAIN-SEARCH and DOMAIN-ROUTE are applied to the host unless there is an 'up' hook. Hooks get every TYPE, as foreign_option_N.",
	       set_dhcp_option),
	OPTION("dns", "search-domains|server VALUE...", OPT_PUSHED_ROUTE,
	       "'search-domains DOMAIN...', 'server N address ADDRESS...' and 'server N resolve-domains DOMAIN...' stand for the matching 'dhcp-option'.",
	       set_dns),
	OPTION("dns-updown", "disable|force", 0,
	       "Never apply the DNS settings to the host, or apply them even if there is an 'up' hook.",
	       set_dns_updown),
	{}
};
