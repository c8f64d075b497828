// SPDX-License-Identifier: MIT
/* What a client does with the messages of a server that it trusts. */
#include <stdlib.h>
#include <string.h>

#include "client/client.h"

static bool is_about_token(const char *option)
{
	return strstr(option, "auth-token");
}

/* Returns 1 for a term of the data channel, 0 for any other, or -1. */
static int take_option(struct attempt *attempt, const char *option,
		       struct errmsg *cause)
{
	enum pull_action action = config_filter_pushed(attempt->config, option);
	/* A token is as good as a password. */
	const char *shown = is_about_token(option) ? "auth-token" : option;
	int taken;

	if (action == PULL_REJECT)
		return errmsg_set(cause, "pull-filter rejects the pushed option '%s'",
				  shown);
	log_detail("pushed%s: %s", action == PULL_IGNORE ? " and filtered out" : "",
		   shown);
	if (action == PULL_IGNORE)
		return 1;

	taken = ncp_pull(&attempt->ncp, &attempt->connection->offer,
			 option, cause);
	if (!taken && !config_apply_pushed(attempt->config, option, log_report))
		return errmsg_set(cause, "cannot honour the pushed option '%s'", shown);
	return taken;
}

static int take_options(struct attempt *attempt, struct errmsg *cause)
{
	int taken = 0;
	size_t len;
	FILE *list = open_memstream(&attempt->tunnel_options, &len);

	if (!list)
		return errmsg_set(cause, "out of memory");
	for (size_t i = 0; i < attempt->pull.count && taken >= 0; i++) {
		const char *option = attempt->pull.options[i];

		taken = take_option(attempt, option, cause);
		if (!taken && !is_about_token(option))
			fprintf(list, "%s\n", option);
	}
	if (fclose(list))
		return errmsg_set(cause, "out of memory");
	return taken < 0 ? -1 : 0;
}

/* A later reply repeats the first, or renews a token. */
static void take_new_token(struct attempt *attempt, struct config *scratch)
{
	for (size_t i = 0; i < attempt->pull.count; i++) {
		const char *option = attempt->pull.options[i];

		if (is_about_token(option) &&
		    config_filter_pushed(scratch, option) == PULL_ACCEPT)
			config_apply_pushed(scratch, option, log_report);
	}
}

static void keep_token(struct client *client, const struct config *config)
{
	if (config->auth_token == client->daemon->config->auth_token)
		return;
	login_take_token(&client->login, config);
	daemon_notify(client->daemon, "PASSWORD", "Auth-Token:%s", config->auth_token);
}

static void on_push_reply(struct attempt *attempt, const char *text)
{
	struct client *client = attempt->client;
	struct errmsg cause;
	int whole = proto_pull_add(&attempt->pull, text, &cause);

	if (!whole)
		return;

	if (whole > 0 && attempt->data_channel_up) {
		struct config *scratch = config_derive(client->daemon->config);

		if (scratch) {
			take_new_token(attempt, scratch);
			keep_token(client, scratch);
		}
		config_free(scratch);
	} else if (whole < 0 || take_options(attempt, &cause)) {
		client->daemon->stop_reason = STOP_PUSH_FAILED;
		connection_close(attempt->connection, cause.text, NULL, LINGER_BRIEF_MS);
	} else {
		keep_token(client, attempt->config);
		attempt_establish(attempt);
	}
	proto_pull_clear(&attempt->pull);
}

static void on_auth_pending(struct attempt *attempt, const struct proto_message *message)
{
	char detail[32];

	log_event("%s: the server waits for the login to be completed (AUTH_PENDING)",
		  attempt->connection->label);
	snprintf(detail, sizeof(detail), "timeout %u",
		 message->timeout ?: attempt->config->hand_window);
	daemon_set_state(attempt->client->daemon,
			 &(struct state_change){ "AUTH_PENDING", .detail = detail });
}

static void on_info(struct attempt *attempt, const char *text)
{
	struct daemon *daemon = attempt->client->daemon;
	bool web_login = !strncmp(text, "WEB_AUTH:", strlen("WEB_AUTH:")) ||
			 !strncmp(text, "OPEN_URL:", strlen("OPEN_URL:"));

	log_event("%s: the server says: %s", attempt->connection->label, text);
	if (web_login && !attempt->data_channel_up && daemon->tunnel.route_spec.blocks.count)
		log_warn("the login needs a web page, but traffic outside the tunnel is blocked; add 'route ADDRESS NETMASK net_gateway' for the identity provider and a name server, or 'fail-open reconnect'");
	daemon_notify(daemon, "INFOMSG", "%s", text);
}

static void hang_up(struct attempt *attempt, const char *text, enum stop_reason why, bool final)
{
	struct client *client = attempt->client;
	char reason[300];

	client->daemon->stop_reason = why;
	client->daemon->failed |= final;
	snprintf(reason, sizeof(reason), "the %s sent %.256s",
		 attempt->config->is_p2p ? "peer" : "server", text);
	connection_close(attempt->connection, reason, NULL, LINGER_BRIEF_MS);
	if (final)
		client_exit(client, true);
}

static void redirect(struct attempt *attempt, const struct proto_message *message)
{
	attempt->redirected = true;
	attempt->advance = message->advance;
	attempt->backoff = message->backoff;
}

static void on_auth_failed(struct attempt *attempt, const char *text, const char *reason)
{
	struct login *login = &attempt->client->login;
	bool had_token = login->token;
	bool again = login_refused(login, reason);

	attempt->client->daemon->refused |= !had_token || !again;
	/* What we send next is for the same server. */
	attempt->redirected = had_token || login->challenge;
	hang_up(attempt, text, had_token ? STOP_AUTH_TOKEN_FAILURE : STOP_AUTH_FAILURE,
		!again);
}

static bool is_for_us(const struct config *config, enum proto_message_kind kind)
{
	if (kind == PROTO_MESSAGE_PUSH_REQUEST)
		return config->tls_server;
	return config->is_client || kind == PROTO_MESSAGE_EXIT;
}

void attempt_message(void *owner, const char *text)
{
	const struct proto_message message = proto_message_parse(text);
	struct attempt *attempt = owner;

	switch (is_for_us(attempt->config, message.kind) ? message.kind : PROTO_MESSAGE_UNKNOWN) {
	case PROTO_MESSAGE_PUSH_REQUEST:
		attempt_push(attempt);
		break;
	case PROTO_MESSAGE_PUSH_REPLY:
		on_push_reply(attempt, text);
		break;
	case PROTO_MESSAGE_AUTH_PENDING:
		on_auth_pending(attempt, &message);
		break;
	case PROTO_MESSAGE_INFO_PRE:
	case PROTO_MESSAGE_INFO:
		on_info(attempt, message.text);
		break;
	case PROTO_MESSAGE_AUTH_FAILED:
		on_auth_failed(attempt, text, message.text);
		break;
	case PROTO_MESSAGE_AUTH_TEMPORARY:
		redirect(attempt, &message);
		hang_up(attempt, text, STOP_AUTH_TEMP_FAILURE, false);
		break;
	case PROTO_MESSAGE_RESTART:
		/* A server that will not have us at all is a reason to move on. */
		if (attempt->established || message.advance != PROTO_ADVANCE_NO)
			redirect(attempt, &message);
		hang_up(attempt, text, STOP_SERVER_RESTART, false);
		break;
	case PROTO_MESSAGE_HALT:
		attempt->client->daemon->refused = true;
		hang_up(attempt, text, STOP_SERVER_HALT, true);
		break;
	case PROTO_MESSAGE_EXIT:
		hang_up(attempt, text, STOP_REMOTE_EXIT, false);
		break;
	default:
		log_detail("%s: ignored the message %.*s", attempt->connection->label,
			   (int)strcspn(text, ","), text);
	}
}
