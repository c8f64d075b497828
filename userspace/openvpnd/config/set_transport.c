// SPDX-License-Identifier: MIT
/* Options about sockets, and about staying connected. */
#include <string.h>
#include <utlist.h>

#include "config/parser.h"
#include "util/text.h"

static bool arg_protocol(struct parser *p, const char *text,
			 struct protocol *protocol)
{
	/* In the order of enum tcp_role. */
	static const char roles[] = "|-client|-server";
	const char *rest = text_after(text, "udp") ?: text_after(text, "tcp");
	int role = -1;

	if (rest) {
		protocol->tcp = text[0] == 't';
		protocol->family = AF_UNSPEC;
		if (*rest == '4' || *rest == '6')
			protocol->family = *rest++ == '4' ? AF_INET : AF_INET6;
		role = text_index(protocol->tcp ? roles : "", '|', rest);
	}
	if (role < 0) {
		parser_error(p, "'%.40s' will not do; give udp, tcp, tcp-client or tcp-server, with 4 or 6 after udp or tcp for one family",
			     text);
		return false;
	}
	protocol->tcp_role = role;
	return true;
}

void set_proto(struct parser *p, char *const *args)
{
	arg_protocol(p, args[0], &p->config->protocol);
}

void set_port(struct parser *p, char *const *args)
{
	if (arg_uint(p, args[0], 1, UINT16_MAX, &p->config->lport))
		p->config->rport = p->config->lport;
}

void set_bind(struct parser *p, char *const *args)
{
	p->config->bind_ipv6_only = args[0] && !arg_choice(p, args[0], "ipv6only");
}

void set_remote(struct parser *p, char *const *args)
{
	struct remote *remote;

	if (p->config->remote_count == CONFIG_MAX_REMOTES) {
		parser_error(p, "past the limit of %d remotes; remove some",
			     CONFIG_MAX_REMOTES);
		return;
	}
	remote = parser_alloc(p, sizeof(*remote));
	if (!remote)
		return;

	remote->origin = p->at;
	remote->host = parser_strdup(p, args[0]);
	if (args[1] && arg_uint(p, args[1], 1, UINT16_MAX, &remote->port) &&
	    args[2])
		remote->has_protocol = arg_protocol(p, args[2], &remote->protocol);
	DL_APPEND(p->config->remotes, remote);
	p->config->remote_count++;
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

void set_resolv_retry(struct parser *p, char *const *args)
{
	if (!strcmp(args[0], "infinite"))
		p->config->resolv_retry = CONFIG_UNSET;
	else
		arg_uint(p, args[0], 0, INT_MAX, &p->config->resolv_retry);
}

void set_connect_retry(struct parser *p, char *const *args)
{
	struct config *config = p->config;

	if (arg_uint(p, args[0], 0, INT_MAX, &config->connect_retry) && args[1])
		arg_uint(p, args[1], 1, INT_MAX, &config->connect_retry_cap);
}

void set_keepalive(struct parser *p, char *const *args)
{
	/* A server waits twice as long as its clients. */
	const unsigned int max = OVPN_MAX_KEEPALIVE / 2;
	unsigned int interval, timeout;

	if (!arg_uint(p, args[0], 1, max, &interval) ||
	    !arg_uint(p, args[1], 1, max, &timeout))
		return;
	if (timeout < 2 * interval) {
		parser_error(p, "the timeout must be at least twice the interval, as in 'keepalive 10 60'");
		return;
	}
	p->config->keepalive_timeout = timeout;
	p->config->ping = interval;
	p->config->ping_restart = timeout;
}

void set_exit_notify(struct parser *p, char *const *args)
{
	arg_uint(p, args[0] ?: "1", 0, 100, &p->config->exit_notify);
}
