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
static void notify_address(struct mgmt *mgmt, const struct client_event *notice)
{
	const char *slash = strchr(notice->text, ':') ? NULL : strchr(notice->text, '/');
	int kept = slash ? (int)(slash + 1 - notice->text) : (int)strlen(notice->text);
	struct ip_text suffix = {};
	uint64_t len;

	if (slash && text_to_u64(slash + 1, &len)) {
		struct ovpn_ip netmask = ip_netmask(len);

		suffix = ip_text(&netmask);
	}
	mgmt_notify(mgmt, "CLIENT", "ADDRESS,%" PRIu64 ",%.*s%s,%d", notice->id, kept,
		    notice->text, suffix.s, notice->primary);
}

static void on_notice(void *arg, const struct client_event *notice)
{
	struct mgmt *mgmt = arg;
	const struct daemon *daemon = mgmt->daemon;
	uint64_t id = notice->id;

	if (!daemon->config->management_client_auth)
		return;
	switch (notice->event) {
	case CLIENT_EVENT_CONNECT:
		mgmt_notify(mgmt, "CLIENT", "CONNECT,%" PRIu64 ",%u", id, notice->key_id);
		break;
	case CLIENT_EVENT_REAUTH:
		mgmt_notify(mgmt, "CLIENT", "REAUTH,%" PRIu64 ",%u", id, notice->key_id);
		break;
	case CLIENT_EVENT_CR_RESPONSE:
		mgmt_notify(mgmt, "CLIENT", "CR_RESPONSE,%" PRIu64 ",%u,%s", id,
			    notice->key_id, notice->text);
		break;
	case CLIENT_EVENT_ESTABLISHED:
		mgmt_notify(mgmt, "CLIENT", "ESTABLISHED,%" PRIu64, id);
		break;
	case CLIENT_EVENT_DISCONNECT:
		mgmt_notify(mgmt, "CLIENT", "DISCONNECT,%" PRIu64, id);
		break;
	case CLIENT_EVENT_ADDRESS:
		notify_address(mgmt, notice);
		return;
	}
	if (notice->event != CLIENT_EVENT_DISCONNECT)
		mgmt_notify(mgmt, "CLIENT", "ENV,n_clients=%u",
			    client_list_counts(daemon_client_list(daemon))->clients);
	mgmt_notify_env(mgmt, "CLIENT", notice->env);
}

void clients_observe(struct mgmt *mgmt)
{
	if (daemon_client_list(mgmt->daemon))
		client_list_observe(daemon_client_list(mgmt->daemon), on_notice, mgmt);
}

static struct client_list *client_list_for(struct session *session, const char *command)
{
	struct client_list *client_list = daemon_client_list(session->mgmt->daemon);

	return command_applies(session, command, client_list) ? client_list : NULL;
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

static void kill_by_address(struct session *session, struct client_list *client_list, char *host)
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
	count = client_list_kill_address(client_list, &remote);
	if (count)
		reply_success(session, "%u client(s) at address %s killed", count,
			      endpoint_text(&remote).s);
	else
		reply_error(session, "client at address %s not found", endpoint_text(&remote).s);
}

/* A name comes first, since it may have a colon too. */
void command_kill(struct session *session, char *const *args)
{
	struct client_list *client_list = client_list_for(session, args[0]);
	unsigned int count;

	if (!client_list)
		return;
	count = client_list_kill_name(client_list, args[1]);
	if (count)
		reply_success(session, "common name '%s' found, %u client(s) killed", args[1],
			      count);
	else if (strchr(args[1], ':'))
		kill_by_address(session, client_list, args[1]);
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
	struct client_list *client_list;
	uint64_t id;

	if (!parse_number(session, args[1], "CID", UINT64_MAX, &id))
		return;
	client_list = client_list_for(session, args[0]);
	if (client_list)
		reply_outcome(session, args[0], client_list_kill_id(client_list, id, args[2]));
}

/* Half a config may lack the line that restricts the client. */
static void allow(struct session *session)
{
	struct client_list *client_list = client_list_for(session, "client-auth");
	struct verdict verdict = session->verdict;

	session->verdict = (struct verdict){};
	if (client_list && verdict.too_long) {
		client_list_deny(client_list, verdict.id, verdict.key_id,
				 "the management client's config for it is too long", NULL);
		reply_outcome(session, "client-auth", false);
	} else if (client_list) {
		reply_outcome(session, "client-auth",
			      client_list_allow(client_list, verdict.id, verdict.key_id, verdict.config));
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
	struct client_list *client_list;
	struct verdict login;

	if (!parse_login(session, args, &login))
		return;
	client_list = client_list_for(session, args[0]);
	if (client_list)
		reply_outcome(session, args[0],
			      client_list_deny(client_list, login.id, login.key_id, args[3], args[4]));
}

void command_client_pending_auth(struct session *session, char *const *args)
{
	struct client_list *client_list;
	struct verdict login;
	uint64_t seconds;

	if (!parse_login(session, args, &login) ||
	    !parse_number(session, args[4], "TIMEOUT", UINT_MAX, &seconds))
		return;
	client_list = client_list_for(session, args[0]);
	if (!client_list)
		return;
	if (client_list_pend(client_list, login.id, login.key_id, args[3], seconds))
		reply_outcome(session, args[0], true);
	else
		reply_error(session, "client-pending-auth command failed. Extra parameter might be too long");
}
