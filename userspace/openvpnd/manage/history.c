// SPDX-License-Identifier: MIT
/* The management commands "state", "log" and "echo", their histories and their notifications. */
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <utlist.h>

#include "common/text.h"
#include "manage/mgmt.h"

#define MAX_ENTRIES 100	/* of states and of echoes */

struct history_entry {
	struct history_entry *prev, *next;
	char text[];
};

static void drop_oldest(struct history *history)
{
	struct history_entry *oldest = history->entries;

	DL_DELETE(history->entries, oldest);
	history->count--;
	free(oldest);
}

void history_free(struct history *history)
{
	while (history->entries)
		drop_oldest(history);
}

static void history_append(struct history *history, const char *text, unsigned int limit)
{
	struct history_entry *entry = malloc(sizeof(*entry) + strlen(text) + 1);

	if (!entry)
		return;
	memcpy(entry->text, text, strlen(text) + 1);
	DL_APPEND(history->entries, entry);
	history->count++;
	while (history->entries && history->count > limit)
		drop_oldest(history);
}

void history_add(struct mgmt *mgmt, enum history_type type, const char *format, ...)
{
	static const char *const names[HISTORY_TYPES] = {
		[HISTORY_STATE] = "STATE",
		[HISTORY_LOG] = "LOG",
		[HISTORY_ECHO] = "ECHO",
	};
	char text[STREAM_MAX_LINE];
	int len = snprintf(text, sizeof(text), "%lld,", (long long)time(NULL));
	struct mgmt_client *client;
	va_list args;

	va_start(args, format);
	vsnprintf(text + len, sizeof(text) - len, format, args);
	va_end(args);
	text_sanitize(text);

	history_append(&mgmt->history[type], text,
		       type == HISTORY_LOG ? mgmt->daemon->config->management_log_cache :
					     MAX_ENTRIES);
	DL_FOREACH(mgmt->clients, client)
		if (client->realtime[type])
			mgmt_client_notify(client, names[type], text);
}

/* Returns "ADDRESS,PORT", or "," for an endpoint without a family. */
static struct ip_text endpoint_fields(const union ovpn_endpoint *endpoint)
{
	const void *address = endpoint->sa.sa_family == AF_INET ?
			      (const void *)&endpoint->v4.sin_addr : &endpoint->v6.sin6_addr;
	struct ip_text fields = { "," };
	char host[INET6_ADDRSTRLEN];

	if (inet_ntop(endpoint->sa.sa_family, address, host, sizeof(host)))
		snprintf(fields.s, sizeof(fields.s), "%s,%hu", host,
			 ntohs(endpoint->v4.sin_port));
	return fields;
}

void history_add_state(struct mgmt *mgmt, const struct state_change *change)
{
	const struct ovpn_ip *ipv4 = &change->ipv4, *ipv6 = &change->ipv6;

	history_add(mgmt, HISTORY_STATE, "%s,%s,%s,%s,%s%s%s", change->name,
		    change->detail ?: "", ipv4->family ? ip_text(ipv4).s : "",
		    endpoint_fields(&change->remote).s, endpoint_fields(&change->local).s,
		    ipv6->family ? "," : "", ipv6->family ? ip_text(ipv6).s : "");
}

/* Sends the newest @max entries, oldest first. */
static void send_history(struct mgmt_client *client, enum history_type type, uint64_t max)
{
	const struct history *history = &client->mgmt->history[type];
	unsigned int left = history->count;
	struct history_entry *entry;

	DL_FOREACH(history->entries, entry)
		if (left-- <= max)
			stream_line(client->stream, "%s", entry->text);
	stream_line(client->stream, "END");
}

/* Handles up to two parameters, each of which is "on", "off", "all" or a number. */
static void run_history_command(struct mgmt_client *client, enum history_type type,
				char *const *args)
{
	for (size_t i = 1; i <= 2 && args[i]; i++) {
		uint64_t count = UINT64_MAX;
		bool on = !strcmp(args[i], "on");

		if (on || !strcmp(args[i], "off")) {
			client->realtime[type] = on;
			reply_success(client, "real-time %s notification set to %s", args[0],
				      on ? "ON" : "OFF");
		} else if (!strcmp(args[i], "all") || (text_to_u64(args[i], &count) && count)) {
			send_history(client, type, count);
		} else {
			reply_error(client, "%s parameter must be 'on' or 'off' or some number n or 'all'",
				    args[0]);
		}
	}
}

void command_state(struct mgmt_client *client, char *const *args)
{
	if (args[1])
		run_history_command(client, HISTORY_STATE, args);
	else
		send_history(client, HISTORY_STATE, 1);
}

void command_log(struct mgmt_client *client, char *const *args)
{
	run_history_command(client, HISTORY_LOG, args);
}

void command_echo(struct mgmt_client *client, char *const *args)
{
	run_history_command(client, HISTORY_ECHO, args);
}
