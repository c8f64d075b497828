// SPDX-License-Identifier: MIT
/* Options about hooks (OpenVPN's scripts) and their environment. */
#include <string.h>
#include <utlist.h>

#include "common/lexer.h"

#include "config/args.h"
#include "config/parser.h"
#include "config/plugins.h"

#define COMMAND(name)	set_command, MEMBER(struct command, name)

/* The command is one argument, which is split into words as a configuration line is. */
static void set_command(struct parser *p, char *const *args)
{
	struct command *command = option_member(p);
	char *text = parser_strdup(p, args[0]);
	const char *problem;
	struct words words;

	if (!text)
		return;
	problem = lexer_split(text, &words);
	if (problem || !words.count) {
		parser_error(p, "%s", problem ?: "the command is empty; name a program");
		return;
	}
	command->origin = p->at;
	command->argv = parser_copy(p, words.word, sizeof(words.word), false);
}

static void set_password_hook(struct parser *p, char *const *args)
{
	set_command(p, args);
	p->config->auth_via_file = arg_choice(p, args[1], "via-env|via-file") > 0;
}

static void set_script_security(struct parser *p, char *const *args)
{
	arg_uint(p, args[0], 0, 3, &p->config->script_security);
	if (args[1] && strcmp(args[1], "execve") != 0)
		parser_error(p, "hooks never run through a shell; give the level alone");
}

static void add_variable(struct parser *p, const char *name, const char *value)
{
	struct variable *variable;
	unsigned int count = 0;

	value = parser_strdup(p, value ?: "");
	if (!value)
		return;
	DL_FOREACH(p->config->setenv, variable) {
		if (!strcmp(variable->name, name)) {
			variable->value = value;
			return;
		}
		count++;
	}
	if (count == CONFIG_MAX_VARIABLES) {
		parser_error(p, "past the limit of %d variables; remove some",
			     CONFIG_MAX_VARIABLES);
		return;
	}

	variable = parser_alloc(p, sizeof(*variable));
	name = parser_strdup(p, name);
	if (!variable || !name)
		return;
	variable->name = name;
	variable->value = value;
	DL_APPEND(p->config->setenv, variable);
}

static void set_setenv(struct parser *p, char *const *args)
{
	if (!strcmp(args[0], "opt") && args[1]) {
		parser_apply(p, args + 1, true);
		return;
	}
	if (args[1] && args[2]) {
		parser_error(p, "takes one value; put it in quotes");
		return;
	}
	if (!strcmp(args[0], "FORWARD_COMPATIBLE"))
		p->ignore_all_unknown = args[1] && !strcmp(args[1], "1");
	add_variable(p, args[0], args[1]);
}

static void set_setenv_safe(struct parser *p, char *const *args)
{
	struct line_buf name;

	snprintf(name.s, sizeof(name.s), "OPENVPN_%s", args[0]);
	add_variable(p, name.s, args[1]);
}

const struct option_spec hook_options[] = {
	OPTION("script-security", "LEVEL [execve]", 0,
	       "2 allows hooks, and 3 also passes them passwords in the environment (1).",
	       set_script_security),
	OPTION("script-timeout", "SECONDS", 0,
	       "Kill a hook that runs for longer (60), and restart a plugin that takes longer over one call. Either then counts as failed.",
	       UINT(script_timeout, 1, 86400)),
	OPTION("setenv", "NAME [VALUE...]", OPT_CCD,
	       "Set a variable for hooks, such as a PATH other than the system's folders; 'push-peer-info' sends those that begin with 'UV_'. 'setenv opt OPTION' and 'setenv FORWARD_COMPATIBLE 1' make unknown options a warning.",
	       set_setenv),
	OPTION("setenv-safe", "NAME [VALUE]", OPT_PUSHED | OPT_CCD,
	       "Set OPENVPN_NAME for hooks.", set_setenv_safe),
	OPTION("tmp-dir", "DIR", 0,
	       "Where the files that are handed to hooks go ($TMPDIR, or /tmp).",
	       STRING(set_string, tmp_dir)),
	OPTION("up", "COMMAND", 0,
	       "Run once the device has its addresses.", COMMAND(up)),
	OPTION("down", "COMMAND", 0,
	       "Run once the device has been taken down.", COMMAND(down)),
	OPTION("down-pre", "", 0,
	       "Run 'down' before that instead.", FLAG(down_pre)),
	OPTION("up-restart", "", 0,
	       "Run 'down' and 'up' when reconnecting too.", FLAG(up_restart)),
	OPTION("route-up", "COMMAND", 0,
	       "Run once the routes have been added.", COMMAND(route_up)),
	OPTION("route-pre-down", "COMMAND", 0,
	       "Run before the routes are removed.", COMMAND(route_pre_down)),
	OPTION("ipchange", "COMMAND", OPT_CLIENT,
	       "Run when the remote's address is authenticated or changes.",
	       COMMAND(ipchange)),
	OPTION("tls-verify", "COMMAND", OPT_ACCESS,
	       "Run for each certificate of the peer's chain; failure refuses it.",
	       COMMAND(tls_verify)),
	OPTION("keying-material-exporter", "LABEL BYTES", 0,
	       "At the event TLS_FINAL, give plugins 16 to 4095 bytes that both ends derive from the handshake (RFC 5705), as exported_keying_material. LABEL begins with EXPORTER.",
	       set_exporter),
	OPTION("tls-export-cert", "DIR", 0,
	       "Give 'tls-verify' the certificate as a file in DIR, named by peer_cert.",
	       STRING(set_string, tls_export_cert)),
	OPTION("tls-crypt-v2-verify", "COMMAND", OPT_SERVER | OPT_ACCESS,
	       "Judge the metadata of a client's key; failure refuses it.",
	       COMMAND(tls_crypt_v2_verify)),
	OPTION("auth-user-pass-verify", "COMMAND via-env|via-file",
	       OPT_SERVER | OPT_ACCESS,
	       "Judge a client's name and password: exit with 0 to admit, or with 2 to answer later in auth_control_file.",
	       set_password_hook, MEMBER(struct command, auth_user_pass_verify)),
	OPTION("client-crresponse", "COMMAND", OPT_SERVER | OPT_ACCESS,
	       "Run with a client's answer to a challenge from auth_pending_file.",
	       COMMAND(client_crresponse)),
	OPTION("client-connect", "COMMAND", OPT_SERVER | OPT_ACCESS,
	       "Run for each client that has authenticated. It may write options for that client to the file that it is given; failure refuses the client.",
	       COMMAND(client_connect)),
	OPTION("client-disconnect", "COMMAND", OPT_SERVER,
	       "Run when a client has gone.", COMMAND(client_disconnect)),
	OPTION("learn-address", "COMMAND", OPT_SERVER | OPT_ACCESS,
	       "Run when a client gains or loses an address or an 'iroute'.",
	       COMMAND(learn_address)),
	OPTION("plugin", "FILE [ARGUMENTS...]", OPT_ACCESS,
	       "Load an OpenVPN plugin, in a process of its own. FILE is sought in OpenVPN's plugin directories, unless it begins with '/' or './'. Up to 16 may be given.",
	       set_plugin),
	{}
};
