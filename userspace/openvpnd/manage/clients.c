// SPDX-License-Identifier: MIT
/* The notices and commands that concern a server's clients. */
#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "common/text.h"
#include "manage/mgmt.h"
#include "server/client_list.h"

#define MAX_VERDICT (1 << 20)

/* OpenVPN writes an IPv4 subnet with its netmask. */
static void notify_address(struct console *console, const struct roster_notice *notice)
{
	const char *slash = strchr(notice->text, ':') ? NULL : strchr(notice->text, '/');
	int kept = slash ? (int)(slash + 1 - notice->text) : (int)strlen(notice->text);
	struct ip_text suffix = {};
	uint64_t len;

	if (slash && text_to_u64(slash + 1, &len)) {
		struct ovpn_ip netmask = ip_netmask(len);

		suffix = ip_text(&netmask);
	}
	console_notify(console, "CLIENT", "ADDRESS,%" PRIu64 ",%.*s%s,%d", notice->id, kept,
		       notice->text, suffix.s, notice->primary);
}

static void on_notice(void *arg, const struct roster_notice *notice)
{
	struct console *console = arg;
	const struct daemon *daemon = console->daemon;
	uint64_t id = notice->id;

	if (!daemon->config->management_client_auth)
		return;
	switch (notice->event) {
	case ROSTER_CONNECT:
		console_notify(console, "CLIENT", "CONNECT,%" PRIu64 ",%u", id, notice->key_id);
		break;
	case ROSTER_REAUTH:
		console_notify(console, "CLIENT", "REAUTH,%" PRIu64 ",%u", id, notice->key_id);
		break;
	case ROSTER_CR_RESPONSE:
		console_notify(console, "CLIENT", "CR_RESPONSE,%" PRIu64 ",%u,%s", id,
			       notice->key_id, notice->text);
		break;
	case ROSTER_ESTABLISHED:
		console_notify(console, "CLIENT", "ESTABLISHED,%" PRIu64, id);
		break;
	case ROSTER_DISCONNECT:
		console_notify(console, "CLIENT", "DISCONNECT,%" PRIu64, id);
		break;
	case ROSTER_ADDRESS:
		notify_address(console, notice);
		return;
	}
	if (notice->event != ROSTER_DISCONNECT)
		console_notify(console, "CLIENT", "ENV,n_clients=%u",
			       roster_counts(daemon->roster)->clients);
	console_notify_env(console, "CLIENT", notice->env);
}

void clients_observe(struct console *console)
{
	if (console->daemon->roster)
		roster_observe(console->daemon->roster, on_notice, console);
}

static struct roster *roster_for(struct session *session, const char *command)
{
	struct roster *roster = session->console->daemon->roster;

	return command_applies(session, command, roster) ? roster : NULL;
}

static void reply_outcome(struct session *session, const char *command, bool succeeded)
{
	if (succeeded)
		reply_success(session, "%s command succeeded", command);
	else
		reply_error(session, "%s command failed", command);
}

/* @host is an IPv4 address, or an IPv6 address in brackets. */
static bool parse_host(const char *host, union ovpn_endpoint *remote)
{
	char bare[INET6_ADDRSTRLEN], bracket;

	if (sscanf(host, "[%45[^]]%c", bare, &bracket) == 2) {
		remote->sa.sa_family = AF_INET6;
		return inet_pton(AF_INET6, bare, &remote->v6.sin6_addr) == 1;
	}
	remote->sa.sa_family = AF_INET;
	return inet_pton(AF_INET, host, &remote->v4.sin_addr) == 1;
}

static void kill_by_address(struct session *session, struct roster *roster, char *host)
{
	char *colon = *host == '[' ? strrchr(host, ':') : strchr(host, ':');
	union ovpn_endpoint remote = {};
	unsigned int count;
	uint64_t port;

	*colon = '\0';
	if (!parse_host(host, &remote)) {
		reply_error(session, "error parsing IP address: %s", host);
		return;
	}
	if (!text_to_u64(colon + 1, &port) || !port || port > UINT16_MAX) {
		reply_error(session, "port number is out of range: %s", colon + 1);
		return;
	}
	endpoint_set_port(&remote, port);
	count = roster_kill_address(roster, &remote);
	if (count)
		reply_success(session, "%u client(s) at address %s killed", count,
			      endpoint_text(&remote).s);
	else
		reply_error(session, "client at address %s not found", endpoint_text(&remote).s);
}

/* A name comes first, since it may have a colon too. */
void command_kill(struct session *session, char *const *args)
{
	struct roster *roster = roster_for(session, args[0]);
	unsigned int count;

	if (!roster)
		return;
	count = roster_kill_name(roster, args[1]);
	if (count)
		reply_success(session, "common name '%s' found, %u client(s) killed", args[1],
			      count);
	else if (strchr(args[1], ':'))
		kill_by_address(session, roster, args[1]);
	else
		reply_error(session, "common name '%s' not found", args[1]);
}

static bool parse_number(struct session *session, const char *text, const char *what,
			 uint64_t max, uint64_t *number)
{
	if (text_to_u64(text, number) && *number <= max)
		return true;
	reply_error(session, "cannot parse %s", what);
	return false;
}

static bool parse_login(struct session *session, char *const *args, struct verdict *login)
{
	uint64_t key_id;

	if (!parse_number(session, args[1], "CID", UINT64_MAX, &login->id) ||
	    !parse_number(session, args[2], "KID", UINT_MAX, &key_id))
		return false;
	login->key_id = key_id;
	return true;
}

void command_client_kill(struct session *session, char *const *args)
{
	struct roster *roster;
	uint64_t id;

	if (!parse_number(session, args[1], "CID", UINT64_MAX, &id))
		return;
	roster = roster_for(session, args[0]);
	if (roster)
		reply_outcome(session, args[0], roster_kill_id(roster, id, args[2]));
}

/* Half a config may lack the line that restricts the client. */
static void allow(struct session *session)
{
	struct roster *roster = roster_for(session, "client-auth");
	struct verdict verdict = session->verdict;

	session->verdict = (struct verdict){};
	if (roster && verdict.too_long) {
		roster_deny(roster, verdict.id, verdict.key_id,
			    "the management client's config for it is too long", NULL);
		reply_outcome(session, "client-auth", false);
	} else if (roster) {
		reply_outcome(session, "client-auth",
			      roster_allow(roster, verdict.id, verdict.key_id, verdict.config));
	}
	free(verdict.config);
}

void clients_take_line(struct session *session, const char *line)
{
	struct verdict *verdict = &session->verdict;
	size_t size = verdict->len + strlen(line) + sizeof("\n");
	char *longer;

	if (!strcmp(line, "END")) {
		allow(session);
		return;
	}
	longer = size <= MAX_VERDICT ? realloc(verdict->config, size) : NULL;
	if (!longer) {
		verdict->too_long = true;
		return;
	}
	verdict->config = longer;
	verdict->len += sprintf(longer + verdict->len, "%s\n", line);
}

void command_client_auth(struct session *session, char *const *args)
{
	session->verdict.open = parse_login(session, args, &session->verdict);
}

void command_client_auth_nt(struct session *session, char *const *args)
{
	if (parse_login(session, args, &session->verdict))
		allow(session);
}

void command_client_deny(struct session *session, char *const *args)
{
	struct roster *roster;
	struct verdict login;

	if (!parse_login(session, args, &login))
		return;
	roster = roster_for(session, args[0]);
	if (roster)
		reply_outcome(session, args[0],
			      roster_deny(roster, login.id, login.key_id, args[3], args[4]));
}

void command_client_pending_auth(struct session *session, char *const *args)
{
	struct roster *roster;
	struct verdict login;
	uint64_t seconds;

	if (!parse_login(session, args, &login) ||
	    !parse_number(session, args[4], "TIMEOUT", UINT_MAX, &seconds))
		return;
	roster = roster_for(session, args[0]);
	if (!roster)
		return;
	if (roster_pend(roster, login.id, login.key_id, args[3], seconds))
		reply_outcome(session, args[0], true);
	else
		reply_error(session, "client-pending-auth command failed. Extra parameter might be too long");
}
