// SPDX-License-Identifier: MIT
/* A client's options about proxies. */
#include <string.h>
#include <utlist.h>

#include "config/args.h"
#include "config/material.h"
#include "config/proxy.h"

#define SOCKS_PORT 1080

static const char *option_name(const struct proxy *proxy)
{
	return proxy->type == PROXY_HTTP ? "http-proxy" : "socks-proxy";
}

static void set_proxy(struct parser *p, enum proxy_type type, char *const *args)
{
	struct proxy *proxy = &p->config->proxy;

	if (proxy->type && proxy->type != type)
		parser_error(p, "cannot be used with '%s'; remove one, or give each a <connection> block",
			     option_name(proxy));
	if (!proxy_is_valid_host(args[0]) || strchr(args[0], '/'))
		parser_error(p, "'%.80s' is not a host; give a name or an address, and then the port",
			     args[0]);
	proxy->type = type;
	proxy->host = parser_strdup(p, args[0]);
	proxy->port = SOCKS_PORT;
	if (args[1])
		arg_port(p, args[1], 1, &proxy->port);
	proxy->auth = PROXY_AUTH_UNSET;
	proxy->login = (struct material){};
}

static void set_login_file(struct parser *p, char *const *args)
{
	p->config->proxy.auth = PROXY_AUTH_BASIC;
	if (*args[0])
		set_optional_material(p, args);
}

static void set_http_method(struct parser *p, const char *method)
{
	int choice;

	if (choice_index(method, "ntlm|ntlm2") >= 0) {
		parser_error(p, "NTLM is not supported; use basic or auto if the proxy allows that, or connect through a local NTLM proxy such as cntlm");
		return;
	}
	/* In the order of enum proxy_auth, after its default. */
	choice = arg_choice(p, method, "none|basic|auto|auto-nct");
	if (choice >= 0)
		p->config->proxy.auth = choice + 1;
}

static void set_http_proxy(struct parser *p, char *const *args)
{
	set_proxy(p, PROXY_HTTP, args);
	if (!args[2])
		return;
	if (choice_index(args[2], "auto|auto-nct") >= 0) {
		set_http_method(p, args[2]);
		return;
	}
	set_login_file(p, args + 2);
	if (args[3])
		set_http_method(p, args[3]);
}

static void set_socks_proxy(struct parser *p, char *const *args)
{
	set_proxy(p, PROXY_SOCKS, args);
	if (args[1] && args[2])
		set_login_file(p, args + 2);
}

static void add_header(struct parser *p, const char *name, const char *value)
{
	const char **headers = p->config->proxy.http.headers;
	struct line_buf line;
	size_t count = 0;

	while (count < PROXY_MAX_HEADERS && headers[count])
		count++;
	snprintf(line.s, sizeof(line.s), "%s%s%s", name, value ? ": " : "", value ?: "");
	if (count == PROXY_MAX_HEADERS)
		parser_error(p, "past the limit of %d headers; remove some", PROXY_MAX_HEADERS);
	else if (*line.s)
		headers[count] = parser_strdup(p, line.s);
}

static void set_http_option(struct parser *p, char *const *args)
{
	struct proxy_http_options *options = &p->config->proxy.http;

	for (char *const *arg = args + 1; *arg; arg++)
		if (strpbrk(*arg, "\r\n"))
			parser_error(p, "a header cannot have a line break; remove it");

	if (args[1] && choice_index(args[0], "CUSTOM-HEADER|EXT1|EXT2") >= 0)
		add_header(p, args[1], args[2]);
	else if (args[1] && !args[2] && !strcasecmp(args[0], "VERSION"))
		options->version = parser_strdup(p, args[1]);
	else if (args[1] && !args[2] && !strcasecmp(args[0], "AGENT"))
		options->agent = parser_strdup(p, args[1]);
	else
		parser_warn(p, "ignored; write 'VERSION 1.1', 'AGENT \"TEXT\"' or 'CUSTOM-HEADER NAME \"VALUE\"' after it");
}

static bool same_origin(const struct origin *a, const struct origin *b)
{
	return a->source == b->source && a->line == b->line;
}

/* @loaded is the main config's login, which is not read again since it may be a pipe. */
static void finish_login(struct parser *p, struct proxy *proxy, const struct material *loaded)
{
	const char *option = option_name(proxy);

	if (proxy->type != PROXY_SOCKS && proxy->user_pass.origin.source) {
		option = "http-proxy-user-pass";
		proxy->login = proxy->user_pass;
		proxy->auth = proxy->auth ?: PROXY_AUTH_AUTO;
	}
	if (proxy->auth == PROXY_AUTH_NONE)
		proxy->login = (struct material){};
	else if (loaded && loaded->path == proxy->login.path &&
		 same_origin(&loaded->origin, &proxy->login.origin))
		proxy->login = *loaded;
	else
		load_password(p, &proxy->login, option);
}

static void check_remote(struct parser *p, const struct remote *remote)
{
	const struct proxy *proxy = &remote->config->proxy;

	p->at = remote->origin;
	p->name = "remote";
	if (remote->protocol.tcp_role == TCP_ROLE_SERVER)
		parser_error(p, "a TCP server cannot use '%s'; use tcp-client", option_name(proxy));
	else if (proxy->type == PROXY_HTTP && !remote->protocol.tcp)
		parser_error(p, "uses UDP, which 'http-proxy' cannot carry; use tcp, or leave out such remotes with 'proto-force tcp'");
	else if (!remote->protocol.tcp && p->config->dco)
		parser_error(p, "uses UDP through 'socks-proxy', which the module cannot do; use tcp, or remove 'dco'");
	else if (remote->host && !proxy_is_valid_host(remote->host))
		parser_error(p, "is not a host name that a proxy can be given; correct it");
}

void finish_proxies(struct parser *p)
{
	struct config *config = p->config;
	bool used = config->management_query_proxy;
	const struct remote *remote;

	finish_login(p, &config->proxy, NULL);
	DL_FOREACH(config->remotes, remote) {
		struct proxy *proxy = (struct proxy *)&remote->config->proxy;

		if (remote->config != config)
			finish_login(p, proxy, &config->proxy.login);
		if (proxy->type)
			check_remote(p, remote);
		used |= proxy->type == PROXY_HTTP;
	}

	if (config->is_p2p && !config->remotes && config->proxy.type &&
	    parser_given(p, option_name(&config->proxy)))
		parser_error(p, "needs 'remote'; add that, or remove this");
	if (!used && (parser_given(p, "http-proxy-option") ||
		      parser_given(p, "http-proxy-user-pass")))
		parser_warn(p, "has no effect, since no remote has an 'http-proxy'");
}

const struct option_spec proxy_options[] = {
	OPTION("http-proxy", "HOST PORT [FILE|stdin|auto|auto-nct] [basic|none]",
	       OPT_CLIENT | OPT_PER_REMOTE,
	       "Reach a TCP remote through this HTTP proxy. FILE has a name and a password for Basic authentication; with stdin they are asked for. With auto, log in only if the proxy demands it, by Digest or Basic; with auto-nct never by Basic, which sends the password in clear.",
	       MATERIAL_BY(set_http_proxy, proxy.login)),
	OPTION("http-proxy-user-pass", "FILE", OPT_CLIENT | OPT_PER_REMOTE | OPT_INLINE,
	       "The name and the password for the HTTP proxy, on two lines.",
	       MATERIAL_BY(set_optional_material, proxy.user_pass)),
	OPTION("http-proxy-option", "VERSION|AGENT|CUSTOM-HEADER [TEXT] [VALUE]",
	       OPT_CLIENT | OPT_PER_REMOTE,
	       "Set the request's HTTP version (1.0) or its User-Agent to TEXT, or add the header TEXT with this VALUE.",
	       set_http_option),
	OPTION("socks-proxy", "HOST [PORT] [FILE|stdin]", OPT_CLIENT | OPT_PER_REMOTE,
	       "Reach the remote through this SOCKS 5 proxy (port 1080), with the name and the password in FILE. A UDP remote then uses tun instead of the module.",
	       MATERIAL_BY(set_socks_proxy, proxy.login)),
	{}
};
