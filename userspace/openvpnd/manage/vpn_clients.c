// SPDX-License-Identifier: MIT
/* The management commands and ">CLIENT:" notifications about a server's VPN clients. */
#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "common/text.h"
#include "manage/mgmt.h"
#include "server/client_list.h"

#define MAX_CLIENT_AUTH_CONFIG (1 << 20)

/* OpenVPN writes an IPv4 subnet with its netmask. */
static void notify_address(struct mgmt *mgmt, const struct client_event *event)
{
	const char *slash = strchr(event->text, ':') ? NULL : strchr(event->text, '/');
	int kept = slash ? (int)(slash + 1 - event->text) : (int)strlen(event->text);
	struct ip_text suffix = {};
	uint64_t len;

	if (slash && text_to_u64(slash + 1, &len)) {
		struct ovpn_ip netmask = ip_netmask(len);

		suffix = ip_text(&netmask);
	}
	mgmt_notify(mgmt, "CLIENT", "ADDRESS,%" PRIu64 ",%.*s%s,%d", event->id, kept,
		    event->text, suffix.s, event->primary);
}

static void on_client_event(void *arg, const struct client_event *event)
{
	struct mgmt *mgmt = arg;
	const struct daemon *daemon = mgmt->daemon;
	uint64_t id = event->id;

	if (!daemon->config->management_client_auth)
		return;
	switch (event->event) {
	case CLIENT_EVENT_CONNECT:
		mgmt_notify(mgmt, "CLIENT", "CONNECT,%" PRIu64 ",%u", id, event->key_id);
		break;
	case CLIENT_EVENT_REAUTH:
		mgmt_notify(mgmt, "CLIENT", "REAUTH,%" PRIu64 ",%u", id, event->key_id);
		break;
	case CLIENT_EVENT_CR_RESPONSE:
		mgmt_notify(mgmt, "CLIENT", "CR_RESPONSE,%" PRIu64 ",%u,%s", id,
			    event->key_id, event->text);
		break;
	case CLIENT_EVENT_ESTABLISHED:
		mgmt_notify(mgmt, "CLIENT", "ESTABLISHED,%" PRIu64, id);
		break;
	case CLIENT_EVENT_DISCONNECT:
		mgmt_notify(mgmt, "CLIENT", "DISCONNECT,%" PRIu64, id);
		break;
	case CLIENT_EVENT_ADDRESS:
		notify_address(mgmt, event);
		return;
	}
	if (event->event != CLIENT_EVENT_DISCONNECT)
		mgmt_notify(mgmt, "CLIENT", "ENV,n_clients=%u",
			    client_list_counts(daemon_client_list(daemon))->clients);
	mgmt_notify_env(mgmt, "CLIENT", event->env);
}

void mgmt_observe_vpn_clients(struct mgmt *mgmt)
{
	if (daemon_client_list(mgmt->daemon))
		client_list_observe(daemon_client_list(mgmt->daemon), on_client_event, mgmt);
}

static struct client_list *client_list_for(struct mgmt_client *client, const char *command)
{
	struct client_list *client_list = daemon_client_list(client->mgmt->daemon);

	return command_check_mode(client, command, client_list) ? client_list : NULL;
}

static void reply_outcome(struct mgmt_client *client, const char *command, bool succeeded)
{
	if (succeeded)
		reply_success(client, "%s command succeeded", command);
	else
		reply_error(client, "%s command failed", command);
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

static void kill_by_address(struct mgmt_client *client, struct client_list *client_list, char *host)
{
	char *colon = *host == '[' ? strrchr(host, ':') : strchr(host, ':');
	union ovpn_endpoint remote = {};
	unsigned int count;
	uint64_t port;

	*colon = '\0';
	if (!parse_host(host, &remote)) {
		reply_error(client, "error parsing IP address: %s", host);
		return;
	}
	if (!text_to_u64(colon + 1, &port) || !port || port > UINT16_MAX) {
		reply_error(client, "port number is out of range: %s", colon + 1);
		return;
	}
	endpoint_set_port(&remote, port);
	count = client_list_kill_address(client_list, &remote);
	if (count)
		reply_success(client, "%u client(s) at address %s killed", count,
			      endpoint_text(&remote).s);
	else
		reply_error(client, "client at address %s not found", endpoint_text(&remote).s);
}

/* The parameter is tried as a common name first, since a name may contain a colon too. */
void command_kill(struct mgmt_client *client, char *const *args)
{
	struct client_list *client_list = client_list_for(client, args[0]);
	unsigned int count;

	if (!client_list)
		return;
	count = client_list_kill_name(client_list, args[1]);
	if (count)
		reply_success(client, "common name '%s' found, %u client(s) killed", args[1],
			      count);
	else if (strchr(args[1], ':'))
		kill_by_address(client, client_list, args[1]);
	else
		reply_error(client, "common name '%s' not found", args[1]);
}

static bool parse_number(struct mgmt_client *client, const char *text, const char *what,
			 uint64_t max, uint64_t *number)
{
	if (text_to_u64(text, number) && *number <= max)
		return true;
	reply_error(client, "cannot parse %s", what);
	return false;
}

/* Parses the parameters CID and KID. */
static bool parse_cid_kid(struct mgmt_client *client, char *const *args,
			  struct mgmt_client_auth *auth)
{
	uint64_t key_id;

	if (!parse_number(client, args[1], "CID", UINT64_MAX, &auth->id) ||
	    !parse_number(client, args[2], "KID", UINT_MAX, &key_id))
		return false;
	auth->key_id = key_id;
	return true;
}

void command_client_kill(struct mgmt_client *client, char *const *args)
{
	struct client_list *client_list;
	uint64_t id;

	if (!parse_number(client, args[1], "CID", UINT64_MAX, &id))
		return;
	client_list = client_list_for(client, args[0]);
	if (client_list)
		reply_outcome(client, args[0], client_list_kill_id(client_list, id, args[2]));
}

/* As in OpenVPN 2.7, success is reported in two lines. */
void command_push_update(struct mgmt_client *client, char *const *args)
{
	bool to_all = !strcmp(args[0], "push-update-broad");
	struct client_list *client_list;
	struct errmsg cause;
	uint64_t id;
	int count;

	if (!to_all && !parse_number(client, args[1], "CID", UINT64_MAX, &id))
		return;
	client_list = client_list_for(client, args[0]);
	if (!client_list)
		return;
	/* Without quotes "route 10.1.0.1" would be two parameters, and the second be lost. */
	if (args[to_all ? 2 : 3])
		count = errmsg_set(&cause, "put the options in one pair of quotes");
	else
		count = client_list_push_update(client_list, to_all ? NULL : &id,
						args[to_all ? 1 : 2], &cause);
	if (count < 0) {
		reply_error(client, "push-update command failed: %s", cause.text);
		return;
	}
	reply_success(client, "%d client(s) updated", count);
	reply_outcome(client, "push-update", true);
}

/* Allows the login, unless config lines were lost: they might have restricted the VPN client. */
static void client_auth_finish(struct mgmt_client *client)
{
	struct client_list *client_list = client_list_for(client, "client-auth");
	struct mgmt_client_auth auth = client->client_auth;

	client->client_auth = (struct mgmt_client_auth){};
	if (client_list && auth.too_long) {
		client_list_deny(client_list, auth.id, auth.key_id,
				 "the management client's config for it is too long", NULL);
		reply_outcome(client, "client-auth", false);
	} else if (client_list) {
		reply_outcome(client, "client-auth",
			      client_list_allow(client_list, auth.id, auth.key_id, auth.config));
	}
	free(auth.config);
}

void mgmt_client_auth_add_line(struct mgmt_client *client, const char *line)
{
	struct mgmt_client_auth *auth = &client->client_auth;
	size_t size = auth->len + strlen(line) + sizeof("\n");
	char *longer;

	if (!strcmp(line, "END")) {
		client_auth_finish(client);
		return;
	}
	longer = size <= MAX_CLIENT_AUTH_CONFIG ? realloc(auth->config, size) : NULL;
	if (!longer) {
		auth->too_long = true;
		return;
	}
	auth->config = longer;
	auth->len += sprintf(longer + auth->len, "%s\n", line);
}

void command_client_auth(struct mgmt_client *client, char *const *args)
{
	client->client_auth.reading = parse_cid_kid(client, args, &client->client_auth);
}

void command_client_auth_nt(struct mgmt_client *client, char *const *args)
{
	if (parse_cid_kid(client, args, &client->client_auth))
		client_auth_finish(client);
}

void command_client_deny(struct mgmt_client *client, char *const *args)
{
	struct client_list *client_list;
	struct mgmt_client_auth auth;

	if (!parse_cid_kid(client, args, &auth))
		return;
	client_list = client_list_for(client, args[0]);
	if (client_list)
		reply_outcome(client, args[0],
			      client_list_deny(client_list, auth.id, auth.key_id,
					       args[3], args[4]));
}

void command_client_pending_auth(struct mgmt_client *client, char *const *args)
{
	struct client_list *client_list;
	struct mgmt_client_auth auth;
	uint64_t seconds;

	if (!parse_cid_kid(client, args, &auth) ||
	    !parse_number(client, args[4], "TIMEOUT", UINT_MAX, &seconds))
		return;
	client_list = client_list_for(client, args[0]);
	if (!client_list)
		return;
	if (client_list_pend(client_list, auth.id, auth.key_id, args[3], seconds))
		reply_outcome(client, args[0], true);
	else
		reply_error(client, "client-pending-auth command failed. Extra parameter might be too long");
}
