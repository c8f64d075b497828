// SPDX-License-Identifier: MIT
/* A client's options: its remotes, its login, and which pushed options it accepts. */
#include <string.h>
#include <utlist.h>

#include "config/args.h"
#include "config/endpoints.h"
#include "config/material.h"
#include "config/parser.h"

static void set_remote(struct parser *p, char *const *args)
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
	remote->config = p->config;
	remote->host = parser_strdup(p, args[0]);
	if (args[1] && arg_port(p, args[1], 1, &remote->port) && args[2])
		remote->has_protocol = arg_protocol(p, args[2], &remote->protocol);
	DL_APPEND(p->config->remotes, remote);
	p->config->remote_count++;
}

static void set_proto_force(struct parser *p, char *const *args)
{
	arg_protocol(p, args[0], &p->forced_protocol);
}

static void set_resolv_retry(struct parser *p, char *const *args)
{
	if (!strcmp(args[0], "infinite"))
		p->config->resolv_retry = CONFIG_UNSET;
	else
		arg_uint(p, args[0], 0, INT_MAX, &p->config->resolv_retry);
}

static void set_connect_retry(struct parser *p, char *const *args)
{
	struct config *config = p->config;

	if (arg_uint(p, args[0], 0, INT_MAX, &config->connect_retry) && args[1])
		config->has_connect_retry_cap = arg_uint(p, args[1], 1, INT_MAX,
							 &config->connect_retry_cap);
}

static void set_connect_retry_max(struct parser *p, char *const *args)
{
	arg_uint(p, strcmp(args[0], "unlimited") != 0 ? args[0] : "0", 0, INT_MAX,
		 &p->config->connect_retry_max);
}

static void set_pull_filter(struct parser *p, char *const *args)
{
	/* In the order of enum pull_action. */
	int action = arg_choice(p, args[0], "accept|ignore|reject");
	struct pull_filter *filter;

	if (action < 0)
		return;
	filter = parser_alloc(p, sizeof(*filter));
	if (!filter)
		return;
	filter->action = action;
	filter->prefix = parser_strdup(p, args[1]);
	DL_APPEND(p->config->pull_filters, filter);
}

static void set_auth_user_pass(struct parser *p, char *const *args)
{
	bool username_only = args[0] && !strcmp(args[0], "username-only");

	p->config->auth_user_pass = true;
	p->config->username_only = username_only;
	set_optional_material(p, args + username_only);
}

static void set_static_challenge(struct parser *p, char *const *args)
{
	struct config *config = p->config;

	config->static_challenge = parser_strdup(p, args[0]);
	config->static_challenge_echo = arg_choice(p, args[1], "0|1") > 0;
	config->static_challenge_concat = args[2] &&
		arg_choice(p, args[2], "scrv1|concat") > 0;
}

static void set_auth_token_user(struct parser *p, char *const *args)
{
	char *name = parser_strdup(p, args[0]);
	size_t len = strlen(args[0]);

	if (!name)
		return;
	if (decode_in_place(name, &len) && len == strlen(name))
		p->config->auth_token_user = name;
	else
		parser_error(p, "the name must be text in base64");
}

const struct option_spec client_options[] = {
	OPTION("client", "", OPT_CLIENT,
	       "Be a client: 'tls-client' and 'pull'.", set_nothing),
	OPTION("pull", "", OPT_CLIENT,
	       "Take options from the server.", set_nothing),
	OPTION("remote", "HOST [PORT] [PROTO]", OPT_CLIENT | OPT_CONNECTION,
	       "A server. Several are tried in turn.", set_remote),
	OPTION("connection", "", OPT_CLIENT | OPT_INLINE,
	       "A block with one 'remote' and options for it alone. Those given above the block are its defaults.",
	       set_connection),
	OPTION("remote-random", "", OPT_CLIENT | OPT_ROLE_WARN,
	       "Shuffle the remotes.", FLAG(remote_random)),
	OPTION("remote-random-hostname", "", OPT_CLIENT | OPT_ROLE_WARN,
	       "Put a random label before a remote's name, so that no cache answers.",
	       FLAG(remote_random_hostname)),
	OPTION("proto-force", "udp|tcp", OPT_CLIENT | OPT_ROLE_WARN,
	       "Use only the remotes of this protocol.", set_proto_force),
	OPTION("persist-remote-ip", "", 0,
	       "Reconnect to the address that last worked, without looking it up.",
	       FLAG(persist_remote_ip)),
	OPTION("resolv-retry", "SECONDS|infinite", 0,
	       "Exit if no remote resolves for this long (infinite).",
	       set_resolv_retry),
	OPTION("connect-retry", "SECONDS [MAX]", OPT_PER_REMOTE,
	       "The pause between attempts (1), which grows to MAX (300, or 30 while traffic waits for a server that does not answer).",
	       set_connect_retry),
	OPTION("connect-retry-max", "COUNT|unlimited", OPT_CONNECTION,
	       "Exit once each remote has failed this often in a row (unlimited).",
	       set_connect_retry_max),
	OPTION("server-poll-timeout", "SECONDS", OPT_PER_REMOTE,
	       "Move on if a server is silent for this long at first (120).",
	       UINT(connect_timeout, 1, INT_MAX)),
	OPTION("connect-timeout", "SECONDS", OPT_PER_REMOTE,
	       "The same.", UINT(connect_timeout, 1, INT_MAX)),
	OPTION("pull-filter", "accept|ignore|reject TEXT", OPT_CLIENT | OPT_ROLE_WARN,
	       "What to do with pushed options that begin with TEXT. The first match counts, and reject ends the connection.",
	       set_pull_filter),
	OPTION("route-nopull", "", OPT_CLIENT | OPT_ROLE_WARN,
	       "Take no routes and no name servers from the server.",
	       FLAG(route_nopull)),
	OPTION("allow-pull-fqdn", "", OPT_CLIENT | OPT_ROLE_WARN,
	       "Look up host names in pushed routes.", FLAG(allow_pull_fqdn)),
	OPTION("auth-user-pass", "[FILE|username-only]", OPT_CLIENT | OPT_INLINE,
	       "Log in with the name and password on the first two lines of FILE. What is missing is asked for. With username-only, for single sign-on, only the name is.",
	       MATERIAL_BY(set_auth_user_pass, login)),
	OPTION("auth-nocache", "", 0,
	       "Forget the password once it has been sent.", FLAG(auth_nocache)),
	OPTION("auth-retry", "none|nointeract|interact", 0,
	       "When the login is refused: exit (the default), try again, or ask again.",
	       CHOICE(auth_retry)),
	OPTION("static-challenge", "TEXT 0|1 [scrv1|concat]", OPT_CLIENT | OPT_ROLE_WARN,
	       "Ask TEXT at each login, and send the answer with the password. 1 shows the answer as it is typed.",
	       set_static_challenge),
	OPTION("auth-token", "TOKEN", OPT_CLIENT | OPT_PUSHED,
	       "Log in with TOKEN instead of the password from now on.",
	       STRING(set_string, auth_token)),
	OPTION("auth-token-user", "BASE64", OPT_CLIENT | OPT_PUSHED,
	       "The name that goes with the token.", set_auth_token_user),
	{}
};
