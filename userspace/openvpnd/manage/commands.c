// SPDX-License-Identifier: MIT
/* Dispatches management commands, and implements the simple ones with OpenVPN 2.6's replies. */
#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/lexer.h"
#include "common/text.h"
#include "connection/connection.h"
#include "manage/mgmt.h"
#include "manage/status.h"
#include "server/client_list.h"
#include "util/log.h"
#include "util/slice.h"

#define MAX_VERB 15

struct mgmt_command {
	const char *name;
	command_fn *run;
	int min_params;
	bool has_optional;	/* only changes the error for too few parameters */
	const char *usage, *help;
};

bool command_check_mode(struct mgmt_client *client, const char *command, bool supported)
{
	if (!supported)
		reply_error(client, "The '%s' command is not supported by the current daemon mode",
			    command);
	return supported;
}

unsigned int number_or_zero(const char *text)
{
	uint64_t number;

	return text_to_u64(text, &number) ? MIN(number, INT_MAX) : 0;
}

static void command_quit(struct mgmt_client *client, char *const *args __always_unused)
{
	stream_finish(client->stream);
}

/* In "version N" the client announces its own version, which needs no reply. */
static void command_version(struct mgmt_client *client, char *const *args)
{
	if (args[1]) {
		client->version = number_or_zero(args[1]);
		return;
	}
	stream_line(client->stream, "OpenVPN Version: " STATUS_RELEASE);
	stream_line(client->stream, "Management Version: %d", MANAGEMENT_VERSION);
	stream_line(client->stream, "END");
}

static void command_env_filter(struct mgmt_client *client, char *const *args)
{
	client->env_filter = args[1] ? number_or_zero(args[1]) : 0;
	reply_success(client, "env_filter_level=%u", client->env_filter);
}

static void command_pid(struct mgmt_client *client, char *const *args __always_unused)
{
	reply_success(client, "pid=%d", getpid());
}

static void send_status(void *arg, char *text)
{
	struct mgmt_client *client = arg;

	client->status = NULL;
	if (text)
		stream_write(client->stream, text, strlen(text));
	else
		reply_error(client, "%s", client->mgmt->daemon->role_state ? "out of memory" :
									     "the daemon is exiting");
	stream_pause(client->stream, false);
	free(text);
}

static void command_status(struct mgmt_client *client, char *const *args)
{
	const struct daemon *daemon = client->mgmt->daemon;
	unsigned int version = args[1] ? number_or_zero(args[1]) : 0;

	if (!command_check_mode(client, args[0], daemon->role_state))
		return;
	if (daemon_client_list(daemon) && version > 3) {
		reply_error(client, "bad status format version number");
		return;
	}
	stream_pause(client->stream, true);
	client->status = status_start(daemon, version ?: daemon->config->status_version, "\r\n",
				      send_status, client);
}

static unsigned int client_count(const struct daemon *daemon)
{
	const struct client_list *list = daemon_client_list(daemon);

	return list ? client_list_counts(list)->clients : 0;
}

static void command_nclients(struct mgmt_client *client, char *const *args)
{
	const struct daemon *daemon = client->mgmt->daemon;

	if (command_check_mode(client, args[0], daemon_client_list(daemon)))
		reply_success(client, "nclients=%u", client_count(daemon));
}

static void command_load_stats(struct mgmt_client *client, char *const *args __always_unused)
{
	const struct daemon *daemon = client->mgmt->daemon;
	struct ovpn_counters counters = status_device_counters(daemon);

	reply_success(client, "nclients=%u,bytesin=%" PRIu64 ",bytesout=%" PRIu64,
		      client_count(daemon), counters.traffic[OVPN_TRAFFIC_LINK_RX_BYTES],
		      counters.traffic[OVPN_TRAFFIC_LINK_TX_BYTES]);
}

static void send_bytecount_slice(struct mgmt_client *client)
{
	struct client_info vpn_client;
	struct slice slice = {};

	while (slice_take(&slice) && client_cursor_next(&client->bytecount_cursor, &vpn_client)) {
		struct ovpn_peer_info info = status_peer(client->mgmt->daemon, vpn_client.peer);

		stream_line(client->stream, ">BYTECOUNT_CLI:%" PRIu64 ",%" PRIu64 ",%" PRIu64,
			    vpn_client.id, info.counters.traffic[OVPN_TRAFFIC_LINK_RX_BYTES],
			    info.counters.traffic[OVPN_TRAFFIC_LINK_TX_BYTES]);
	}
	if (client->bytecount_cursor.first)
		timer_soon(client->bytecount);
}

static void send_bytecount(void *arg)
{
	struct mgmt_client *client = arg;
	const struct daemon *daemon = client->mgmt->daemon;

	timer_start(client->bytecount, client->bytecount_seconds * MSEC_PER_SEC);
	if (client->bytecount_cursor.first) {
		send_bytecount_slice(client);
		return;
	}
	/* The counts are totals, so a client with unread output can do without this report. */
	if (stream_backlog(client->stream))
		return;
	if (daemon_client_list(daemon)) {
		client_cursor_start(&client->bytecount_cursor, daemon_client_list(daemon));
		send_bytecount_slice(client);
	} else if (daemon_connection(daemon)) {
		struct ovpn_counters counters = status_device_counters(daemon);

		stream_line(client->stream, ">BYTECOUNT:%" PRIu64 ",%" PRIu64,
			    counters.traffic[OVPN_TRAFFIC_LINK_RX_BYTES],
			    counters.traffic[OVPN_TRAFFIC_LINK_TX_BYTES]);
	}
}

static void command_bytecount(struct mgmt_client *client, char *const *args)
{
	if (!client->bytecount)
		client->bytecount = timer_new(client->mgmt->daemon->loop, send_bytecount,
					      client);
	if (!client->bytecount) {
		reply_error(client, "out of memory");
		return;
	}
	client_cursor_stop(&client->bytecount_cursor);
	client->bytecount_seconds = number_or_zero(args[1]);
	if (client->bytecount_seconds)
		timer_start(client->bytecount, client->bytecount_seconds * MSEC_PER_SEC);
	else
		timer_stop(client->bytecount);
	reply_success(client, "bytecount interval changed");
}

static void command_signal(struct mgmt_client *client, char *const *args)
{
	static const int signals[] = { SIGHUP, SIGINT, SIGTERM, SIGUSR1, SIGUSR2 };
	const char *name = text_after(args[1], "SIG");

	for (size_t i = 0; name && i < ARRAY_SIZE(signals); i++) {
		if (strcmp(name, sigabbrev_np(signals[i])) != 0)
			continue;
		reply_success(client, "signal %s thrown", args[1]);
		raise(signals[i]);
		return;
	}
	reply_error(client, "signal '%s' is not a known signal type", args[1]);
}

static void command_log_style(struct mgmt_client *client, char *const *args)
{
	struct mgmt *mgmt = client->mgmt;
	bool verb = !strcmp(args[0], "verb");
	unsigned int *level = verb ? &mgmt->verb : &mgmt->mute;
	uint64_t wanted;

	if (!args[1]) {
		reply_success(client, "%s=%u", args[0], *level);
	} else if (!text_to_u64(args[1], &wanted) || wanted > (verb ? MAX_VERB : INT_MAX)) {
		reply_error(client, "%s level is out of range", args[0]);
	} else {
		*level = wanted;
		log_set_style(mgmt->verb, mgmt->mute,
			      !mgmt->daemon->config->suppress_timestamps);
		reply_success(client, "%s level changed", args[0]);
	}
}

static void command_forget(struct mgmt_client *client, char *const *args __always_unused)
{
	mgmt_forget_passwords(client->mgmt);
	reply_success(client, "Passwords were forgotten");
}

static void command_cr_response(struct mgmt_client *client, char *const *args)
{
	const struct daemon *daemon = client->mgmt->daemon;
	char message[STREAM_MAX_LINE + sizeof("CR_RESPONSE,")];

	if (daemon_client_list(daemon) || !daemon->role_state) {
		reply_error(client, "This command is not supported by the current daemon mode");
		return;
	}
	snprintf(message, sizeof(message), "CR_RESPONSE,%s", args[1]);
	if (daemon_connection(daemon) && connection_send(daemon_connection(daemon), message))
		reply_success(client, "command succeeded");
	else
		reply_error(client, "command failed");
	explicit_bzero(message, sizeof(message));
}

static command_fn command_help;

static const struct mgmt_command commands[] = {
	{ "auth-retry", command_auth_retry, 0, true, "[t]",
	  "Show or set the option auth-retry." },
	{ "bytecount", command_bytecount, 1, false, "n",
	  "Report the bytes in and out every n seconds; 0 stops that." },
	{ "certificate", command_key_input, 0, false, "",
	  "Answer >NEED-CERTIFICATE: with the lines that follow up to END." },
	{ "client-auth", command_client_auth, 2, false, "CID KID",
	  "Let a client in, with the options that follow up to END." },
	{ "client-auth-nt", command_client_auth_nt, 2, false, "CID KID", "Let a client in." },
	{ "client-deny", command_client_deny, 3, true, "CID KID R [CR]",
	  "Refuse a client; R is for the log and CR for the client." },
	{ "client-kill", command_client_kill, 1, true, "CID [M]",
	  "Disconnect a client with the message M, or RESTART." },
	{ "client-pending-auth", command_client_pending_auth, 4, false, "CID KID M n",
	  "Send a client the challenge M, and give it n seconds." },
	{ "cr-response", command_cr_response, 1, false, "base64",
	  "Answer the server's challenge." },
	{ "echo", command_echo, 1, true, "[on|off] [n|all]", "Like log, for echo options." },
	{ "env-filter", command_env_filter, 0, true, "[level]",
	  "Get only the main >CLIENT:ENV variables; 0 gets all." },
	{ "exit", command_quit, 0, false, "", "Close this session." },
	{ "forget-passwords", command_forget, 0, false, "", "Forget the login." },
	{ "help", command_help, 0, false, "", "Print this." },
	{ "hold", command_hold, 0, true, "[on|off|release]",
	  "Show or set whether to wait before connecting, or stop waiting." },
	{ "kill", command_kill, 1, false, "cn|IP:port",
	  "Disconnect the clients with this common name or address." },
	{ "load-stats", command_load_stats, 0, false, "", "Show the totals." },
	{ "log", command_log, 1, true, "[on|off] [n|all]",
	  "Follow the log, or show its last lines." },
	{ "mute", command_log_style, 0, true, "[n]", "Show or set the option mute." },
	{ "nclients", command_nclients, 0, false, "", "Show the number of clients." },
	{ "needok", command_need, 2, false, "type ok|cancel", "Answer >NEED-OK:." },
	{ "needstr", command_need, 2, false, "type text", "Answer >NEED-STR:." },
	{ "password", command_password, 2, false, "type p", "Give a password that is asked for." },
	{ "pid", command_pid, 0, false, "", "Show the daemon's process id." },
	{ "pk-sig", command_key_input, 0, false, "",
	  "Answer >PK_SIGN: with the base64 that follows up to END." },
	{ "pkcs11-id-count", command_pkcs11_id, 0, false, "",
	  "Count the certificates on tokens." },
	{ "pkcs11-id-get", command_pkcs11_id, 1, false, "index",
	  "Show one of them and its id; the first is 0." },
	{ "proxy", command_proxy, 1, true, "type [host port [nct]]",
	  "Answer >PROXY: with NONE, HTTP or SOCKS." },
	{ "push-update-broad", command_push_update, 1, false, "options",
	  "Change pushed options on all clients, as in \"route 10.1.0.1, -dns\"." },
	{ "push-update-cid", command_push_update, 2, false, "CID options",
	  "Change pushed options on one client." },
	{ "quit", command_quit, 0, false, "", "Close this session." },
	{ "remote", command_remote, 1, true, "type [host port]",
	  "Answer >REMOTE: with ACCEPT, MOD or SKIP [n]." },
	{ "remote-entry-count", command_remote_entry_count, 0, false, "",
	  "Show the number of remotes." },
	{ "remote-entry-get", command_remote_entry_get, 1, true, "i|all [j]",
	  "Show remote i, or those from i to before j; the first is 0." },
	{ "rsa-sig", command_key_input, 0, false, "", "Like pk-sig, for >RSA_SIGN:." },
	{ "signal", command_signal, 1, false, "s",
	  "Send the daemon SIGHUP, SIGTERM, SIGUSR1 or SIGUSR2." },
	{ "state", command_state, 0, true, "[on|off] [n|all]", "Like log, for states." },
	{ "status", command_status, 0, true, "[1|2|3]", "Show the status in this format." },
	{ "username", command_username, 2, false, "type u", "Give a username that is asked for." },
	{ "verb", command_log_style, 0, true, "[n]", "Show or set the option verb." },
	{ "version", command_version, 0, true, "", "Show the versions." },
};

static void command_help(struct mgmt_client *client, char *const *args __always_unused)
{
	stream_line(client->stream, "Management Interface for " STATUS_RELEASE);
	stream_line(client->stream, "Commands:");
	for (size_t i = 0; i < ARRAY_SIZE(commands); i++)
		stream_line(client->stream, "%s %-*s: %s", commands[i].name,
			    30 - (int)strlen(commands[i].name), commands[i].usage,
			    commands[i].help);
	stream_line(client->stream, "END");
}

/* Disconnects HTTP clients: a web page can make a browser post commands to localhost. */
static void refuse_unknown(struct mgmt_client *client, const struct words *words)
{
	reply_error(client, "unknown command, enter 'help' for more options");
	if (!strcmp(words->word[0], "POST") || !strcmp(words->word[0], "Host:"))
		stream_finish(client->stream);
}

void command_run(struct mgmt_client *client, char *line)
{
	const struct mgmt_command *command = commands;
	struct words words;
	const char *problem = lexer_split(line, &words);

	if (problem) {
		reply_error(client, "Options error: %s", problem);
		return;
	}
	if (!words.count)
		return;

	while (command < commands + ARRAY_SIZE(commands) &&
	       strcmp(command->name, words.word[0]) != 0)
		command++;
	if (command == commands + ARRAY_SIZE(commands))
		refuse_unknown(client, &words);
	else if (words.count <= command->min_params)
		reply_error(client, "the '%s' command requires %s%d parameter%s", command->name,
			    command->has_optional ? "at least " : "", command->min_params,
			    command->min_params > 1 ? "s" : "");
	else
		command->run(client, words.word);
}
