// SPDX-License-Identifier: MIT
/* Options about the process, its log, and reading options. */
#include <string.h>
#include <unistd.h>

#include "common/text.h"
#include "config/args.h"
#include "config/parser.h"

static void set_config(struct parser *p, char *const *args)
{
	parser_read_file(p, args[0]);
}

/* Changes directory at once, as OpenVPN does, since a later "config" is relative to it. */
static void set_cd(struct parser *p, char *const *args)
{
	if (!p->reloading && chdir(args[0]))
		parser_error(p, "cannot change to '%s': %m", args[0]);
}

static void set_log(struct parser *p, char *const *args)
{
	p->config->log_path = parser_strdup(p, args[0]);
	p->config->log_append = false;
}

static void set_log_append(struct parser *p, char *const *args)
{
	set_log(p, args);
	p->config->log_append = true;
}

static void set_ignore_unknown(struct parser *p, char *const *args)
{
	while (*args)
		parser_append(p, &p->ignore_unknown, *args++);
}

static void set_genkey(struct parser *p, char *const *args)
{
	static const enum genkey_type types[] = {
		GENKEY_SECRET, GENKEY_SECRET, GENKEY_SECRET, GENKEY_AUTH_TOKEN,
		GENKEY_TLS_CRYPT_V2_SERVER, GENKEY_TLS_CRYPT_V2_CLIENT,
	};
	int type = arg_choice(p, args[0], "secret|tls-auth|tls-crypt|auth-token|tls-crypt-v2-server|tls-crypt-v2-client");
	struct config *config = p->config;

	if (type < 0)
		return;
	config->genkey = types[type];
	if (!args[1])
		return;
	config->genkey_path = *args[1] ? parser_strdup(p, args[1]) : NULL;
	if (args[2] && config->genkey == GENKEY_TLS_CRYPT_V2_CLIENT)
		config->genkey_metadata = parser_strdup(p, args[2]);
	else if (args[2])
		parser_error(p, "only a tls-crypt-v2-client key has metadata; remove it");
}

static void set_flag_and_log_name(struct parser *p, char *const *args)
{
	set_flag(p, args);
	if (args[0])
		p->config->syslog_name = parser_strdup(p, args[0]);
}

static void set_nice(struct parser *p, char *const *args)
{
	bool negative = *args[0] == '-';
	uint64_t magnitude;

	if (text_to_u64(args[0] + (negative || *args[0] == '+'), &magnitude) && magnitude < 40)
		p->config->nice = negative ? -(int)magnitude : (int)magnitude;
	else
		parser_error(p, "'%.40s' will not do; give a whole number from -39 to 39",
			     args[0]);
}

static void set_remap_usr1(struct parser *p, char *const *args)
{
	/* In the order of enum usr1_action, after its default. */
	p->config->remap_usr1 = arg_choice(p, args[0], p->option->usage) + 1;
}

const struct option_spec process_options[] = {
	OPTION("config", "FILE", OPT_CCD,
	       "Read options from FILE.", set_config),
	OPTION("check", "", OPT_ARGV,
	       "Validate the options and the files they name, and exit.",
	       FLAG(check)),
	OPTION("help", "", OPT_ARGV,
	       "List the options.", FLAG(help)),
	OPTION("version", "", OPT_ARGV,
	       "Show the version.", FLAG(version)),
	OPTION("genkey", "TYPE [FILE] [METADATA]", OPT_ARGV,
	       "Write a new key, and exit. TYPE is secret, tls-auth, tls-crypt, auth-token, tls-crypt-v2-server, or tls-crypt-v2-client, which needs the server's key in 'tls-crypt-v2' and may have METADATA in base64.",
	       set_genkey),
	OPTION("ignore-unknown-option", "NAME...", OPT_CCD,
	       "Only warn if these options, further down, are unknown. One that is known and refused stays refused.",
	       set_ignore_unknown),
	OPTION("cd", "DIR", 0,
	       "Change to DIR before reading further files.", set_cd),
	OPTION("daemon", "[NAME]", 0,
	       "Go into the background, and log to syslog as NAME unless there is a log file.",
	       set_flag_and_log_name, MEMBER(bool, daemon)),
	OPTION("writepid", "FILE", 0,
	       "Write the process id to FILE.", STRING(set_string, writepid)),
	OPTION("refused-exit-status", "STATUS", 0,
	       "The exit status of a client that ends because the server has sent AUTH_FAILED or HALT (1), so that a service manager can tell not to start it again.",
	       UINT(refused_exit_status, 1, 255)),
	OPTION("user", "NAME", 0,
	       "Run as this user once started, keeping only CAP_NET_ADMIN.",
	       STRING(set_string, user)),
	OPTION("group", "NAME", 0,
	       "Run in this group once started.", STRING(set_string, group)),
	OPTION("chroot", "DIR", 0,
	       "Make DIR the root once started. Hooks, 'capath', 'crl-verify', 'client-config-dir' and 'tmp-dir' are then found inside it.",
	       STRING(set_string, chroot)),
	OPTION("nice", "CHANGE", 0,
	       "Add CHANGE to the process's niceness.", set_nice),
	OPTION("mlock", "", 0,
	       "Keep the daemon's memory, with its keys, out of swap. With 'user', the limit on locked memory must be 100 MiB or more, or root must be able to raise it.",
	       FLAG(mlock)),
	OPTION("remap-usr1", "SIGHUP|SIGTERM", 0,
	       "Take SIGUSR1 for this signal. With SIGTERM a client also exits where it would reconnect, and with SIGHUP it reconnects as if without 'persist-tun'.",
	       set_remap_usr1),
	OPTION("providers", "NAME...", 0,
	       "Load these providers of OpenSSL, such as legacy, besides its default one.",
	       STRING(set_words, providers)),
	OPTION("verb", "LEVEL", 0,
	       "Log errors (0), events (1, the default) or details (3).",
	       UINT(verb, 0, INT_MAX)),
	OPTION("mute", "COUNT", 0,
	       "Log at most COUNT lines of a kind in a row; 0 is no limit.",
	       UINT(mute, 0, INT_MAX)),
	OPTION("log", "FILE", 0,
	       "Log to FILE, emptied first.", set_log),
	OPTION("log-append", "FILE", 0,
	       "Log to the end of FILE.", set_log_append),
	OPTION("syslog", "[NAME]", 0,
	       "Log to syslog as NAME, unless there is a log file.",
	       set_flag_and_log_name, MEMBER(bool, syslog)),
	OPTION("errors-to-stderr", "", 0,
	       "Log errors to standard error instead of standard output, unless there is a log file.",
	       FLAG(errors_to_stderr)),
	OPTION("suppress-timestamps", "", 0,
	       "Leave the time out of log lines.", FLAG(suppress_timestamps)),
	{}
};
