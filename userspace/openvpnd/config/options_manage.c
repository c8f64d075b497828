// SPDX-License-Identifier: MIT
/* Options about the status file, the management interface and metrics. */
#include <string.h>
#include <sys/un.h>

#include "config/args.h"
#include "config/material.h"
#include "config/parser.h"

#define MAX_SOCKET_PATH (sizeof(((struct sockaddr_un *)0)->sun_path) - 1)

static void set_status(struct parser *p, char *const *args)
{
	p->config->status_path = parser_strdup(p, args[0]);
	if (args[1])
		arg_uint(p, args[1], 1, INT_MAX, &p->config->status_interval);
}

static void set_management(struct parser *p, char *const *args)
{
	struct config *config = p->config;

	config->management = parser_strdup(p, args[0]);
	config->management_unix = !strcmp(args[1], "unix");
	if (!config->management_unix)
		arg_uint(p, args[1], 0, UINT16_MAX, &config->management_port);
	else if (strlen(args[0]) > MAX_SOCKET_PATH)
		parser_error(p, "a socket's path may have %zu bytes; shorten it",
			     MAX_SOCKET_PATH);

	config->management_password = (struct material){};
	if (args[2] && !strcmp(args[2], "stdin"))
		parser_error(p, "the password cannot be asked for; put it in a file");
	else if (args[2])
		set_material(p, args + 2);
}

/* A client passes a pushed "echo" on at once; see config_pushed_echo(). */
static void set_echo(struct parser *p, char *const *args)
{
	struct line_buf text = {};

	join_args(&text, args);
	if (p->scope == SCOPE_MAIN)
		parser_append(p, &p->config->echo, text.s);
}

static void set_metrics(struct parser *p, char *const *args)
{
	p->config->metrics_host = parser_strdup(p, args[0]);
	arg_uint(p, args[1], 1, UINT16_MAX, &p->config->metrics_port);
}

const struct option_spec manage_options[] = {
	OPTION("status", "FILE [SECONDS]", 0,
	       "Write the connections and their counters to FILE this often (60).",
	       set_status),
	OPTION("status-version", "1|2|3", 0,
	       "The format of that file (1).", UINT(status_version, 1, 3)),
	OPTION("management", "HOST|PATH PORT|unix [PASSWORD-FILE]", 0,
	       "Offer OpenVPN's management interface on a TCP port or a Unix socket. A Unix socket, and a loopback port without a password, are only for root and the user who started the daemon.",
	       MATERIAL_BY(set_management, management_password)),
	OPTION("management-client-user", "NAME", 0,
	       "Let only this user of this host connect.",
	       STRING(set_string, management_client_user)),
	OPTION("management-client-group", "NAME", 0,
	       "Let only this group connect to the Unix socket.",
	       STRING(set_string, management_client_group)),
	OPTION("management-hold", "", 0,
	       "Wait for 'hold release' before starting.", FLAG(management_hold)),
	OPTION("management-query-passwords", "", 0,
	       "Ask the management client for passwords.",
	       FLAG(management_query_passwords)),
	OPTION("management-query-remote", "", OPT_CLIENT | OPT_ROLE_WARN,
	       "Let the management client accept, skip or change each remote.",
	       FLAG(management_query_remote)),
	OPTION("management-query-proxy", "", OPT_CLIENT | OPT_ROLE_WARN,
	       "Ask the management client for each remote's proxy. With a UDP remote, tun is then used unless 'dco' is given.",
	       FLAG(management_query_proxy)),
	OPTION("management-client-auth", "", OPT_SERVER | OPT_ACCESS,
	       "Let the management client decide who gets in.",
	       FLAG(management_client_auth)),
	OPTION("management-signal", "", 0,
	       "Reconnect when the management client goes.",
	       FLAG(management_signal)),
	OPTION("management-forget-disconnect", "", 0,
	       "Forget passwords when the management client goes.",
	       FLAG(management_forget_disconnect)),
	OPTION("management-up-down", "", 0,
	       "Tell the management client when the tunnel goes up or down.",
	       FLAG(management_up_down)),
	OPTION("management-log-cache", "LINES", 0,
	       "Keep this many lines for the 'log' command (250).",
	       UINT(management_log_cache, 1, 100000)),
	OPTION("echo", "[TEXT...]", OPT_PUSHED,
	       "Pass TEXT to management clients, which read it with the command 'echo'.",
	       set_echo),
	OPTION("metrics", "HOST PORT", 0,
	       "Serve Prometheus metrics over HTTP at this address.", set_metrics),
	OPTION("metrics-per-client", "", OPT_SERVER,
	       "Add metrics for each connected client, which show its names to whoever can reach that address.",
	       FLAG(metrics_per_client)),
	{}
};
