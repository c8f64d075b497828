// SPDX-License-Identifier: MIT
/*
 * Merges a PUSH_UPDATE into the pushed options, and makes the config anew from those. The
 * client thus ends up as if it had connected with them: its own options stay, and those
 * that the server takes back leave no trace.
 */
#include <string.h>

#include "client/client.h"
#include "client/establish.h"
#include "client/update.h"

struct merge {
	unsigned int replaced;		/* the names that the update has */
	size_t first_valid[PUSH_NAMES];	/* the place in the update after a name's last removal */
	struct proto_pull options;
	size_t kept;			/* the first so many of @options are not new */
};

/* A removal is not filtered, since a new connection would lack the option too. */
static int check_update(const struct attempt *attempt, struct merge *merge, struct errmsg *cause)
{
	for (size_t i = 0; i < attempt->update.count; i++) {
		struct push_change change;
		const char *problem = push_change_parse(attempt->update.options[i], &change);
		enum pull_action action = config_filter_pushed(attempt->config, change.option);
		/* The arguments of an unexpected option, such as auth-token, may be secret. */
		int shown = (int)strcspn(change.option, problem ? " \t" : "");

		if (action == PULL_REJECT && !change.remove)
			return errmsg_set(cause, "pull-filter rejects the pushed option '%.*s'",
					  shown, change.option);
		if (problem && !change.optional && action != PULL_IGNORE)
			return errmsg_set(cause, "the server updates '%.*s', but %s", shown,
					  change.option, problem);
		log_detail("%s%s: %.*s", change.remove ? "removed" : "updated",
			   problem || (action == PULL_IGNORE && !change.remove) ?
			   " and ignored" : "", shown, change.option);
		if (problem)
			continue;
		merge->replaced |= PUSH_BIT(change.name);
		if (change.remove)
			merge->first_valid[change.name] = i + 1;
	}
	return 0;
}

static int merge_options(const struct attempt *attempt, struct merge *merge, struct errmsg *cause)
{
	for (size_t i = 0; i < attempt->options.count; i++) {
		const char *option = attempt->options.options[i];

		if (!(merge->replaced & PUSH_BIT(push_name_of(option))) &&
		    proto_pull_append(&merge->options, option, strlen(option), cause))
			return -1;
	}
	merge->kept = merge->options.count;

	for (size_t i = 0; i < attempt->update.count; i++) {
		struct push_change change;

		if (!push_change_parse(attempt->update.options[i], &change) &&
		    i >= merge->first_valid[change.name] &&
		    config_filter_pushed(attempt->config, change.option) == PULL_ACCEPT &&
		    proto_pull_append(&merge->options, change.option, strlen(change.option), cause))
			return -1;
	}
	return 0;
}

static void report_nothing(bool fatal __always_unused, const char *text __always_unused)
{
}

static struct config *make_config(const struct attempt *attempt, const struct merge *merge)
{
	struct config *config = config_derive(client_config(attempt->client));

	/* The log has the warnings about the older options already. */
	for (size_t i = 0; config && i < merge->options.count; i++) {
		if (!config_apply_pushed(config, merge->options.options[i],
					 i < merge->kept ? report_nothing : log_report)) {
			config_free(config);
			return NULL;
		}
	}
	return config;
}

/* On failure the attempt keeps its options. */
static int apply_update(struct attempt *attempt, struct errmsg *cause)
{
	struct config *config = NULL;
	struct merge merge = {};

	if (!check_update(attempt, &merge, cause) && !merge_options(attempt, &merge, cause)) {
		config = make_config(attempt, &merge);
		if (!config)
			errmsg_set(cause, "out of memory");
	}
	if (!config) {
		proto_pull_clear(&merge.options);
		return -1;
	}
	proto_pull_clear(&attempt->options);
	attempt->options = merge.options;
	config_free(attempt->config);
	attempt->config = config;
	return 0;
}

void attempt_take_update(struct attempt *attempt, const char *text)
{
	struct connection *connection = attempt->connection;
	struct errmsg cause;
	int complete;

	if (!attempt->data_channel_up || connection->state != CONNECTION_OPEN)
		return;
	complete = proto_pull_add(&attempt->update, text, &cause);
	if (!complete)
		return;

	/* A new connection gets whatever the server now wants. */
	if (complete < 0 || apply_update(attempt, &cause)) {
		attempt->client->daemon->stop_reason = STOP_PUSH_FAILED;
		connection_close(connection, cause.text, NULL, LINGER_BRIEF_MS);
	} else if (connection_update_data(connection, attempt->config)) {
		attempt_update_tunnel(attempt);
	}
	proto_pull_clear(&attempt->update);
}
