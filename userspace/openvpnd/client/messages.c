// SPDX-License-Identifier: MIT
/* Applies pushed options, and acts on the other control messages of the peer. */
#include <stdlib.h>
#include <string.h>

#include "client/client.h"
#include "client/establish.h"
#include "client/messages.h"
#include "client/update.h"
#include "common/macros.h"
#include "common/text.h"

static bool may_hold_token(const char *option)
{
	return strstr(option, "auth-token");
}

/* Whether the name is auth-token or auth-token-user, perhaps quoted or after "setenv opt". */
static bool is_token_option(const char *option)
{
	static const char *const prefixes[] = { "setenv", "opt" };
	static const char filler[] = " \t\"'-?";

	option += strspn(option, filler);
	for (size_t i = 0; i < ARRAY_SIZE(prefixes); i++) {
		const char *rest = text_after(option, prefixes[i]);

		if (!rest)
			break;
		option = rest + strspn(rest, filler);
	}
	return text_after(option, "auth-token");
}

static bool pass_on_echo(struct daemon *daemon, const char *option)
{
	char *text = config_pushed_echo(option);

	if (!text)
		return false;
	if (daemon->mgmt_ops)
		daemon->mgmt_ops->echo(daemon->mgmt_ops, text);
	free(text);
	return true;
}

/* Returns 0 if the config took @option, 1 if it is NCP's, an "echo" or filtered out, or -1. */
static int apply_option(struct attempt *attempt, const char *option,
			struct errmsg *cause)
{
	enum pull_action action = config_filter_pushed(attempt->config, option);
	/* Keep the token out of the log, since it is as good as a password. */
	const char *shown = may_hold_token(option) ? "auth-token" : option;
	int result;

	if (action == PULL_REJECT)
		return errmsg_set(cause, "pull-filter rejects the pushed option '%s'",
				  shown);
	log_detail("pushed%s: %s", action == PULL_IGNORE ? " and filtered out" : "",
		   shown);
	if (action == PULL_IGNORE || pass_on_echo(attempt->client->daemon, option))
		return 1;

	result = ncp_pull(&attempt->ncp, &attempt->connection->offer, option, cause);
	if (!result && !config_apply_pushed(attempt->config, option, log_report))
		return errmsg_set(cause, "cannot honour the pushed option '%s'", shown);
	return result;
}

static int apply_options(struct attempt *attempt, struct errmsg *cause)
{
	int result = 0;

	for (size_t i = 0; i < attempt->pull.count && result >= 0; i++) {
		const char *option = attempt->pull.options[i];

		result = apply_option(attempt, option, cause);
		if (!result && !is_token_option(option))
			result = proto_pull_append(&attempt->options, option, strlen(option),
						   cause);
	}
	return result < 0 ? -1 : 0;
}

/* Once the data channel is up, only a new auth-token is taken from a PUSH_REPLY. */
static void apply_token_options(struct attempt *attempt, struct config *scratch)
{
	for (size_t i = 0; i < attempt->pull.count; i++) {
		const char *option = attempt->pull.options[i];

		if (is_token_option(option) &&
		    config_filter_pushed(scratch, option) == PULL_ACCEPT)
			config_apply_pushed(scratch, option, log_report);
	}
}

static void save_token(struct client *client, const struct config *config)
{
	if (config->auth_token == client->daemon->config->auth_token)
		return;
	client_auth_set_token(&client->auth, config);
	daemon_notify(client->daemon, "PASSWORD", "Auth-Token:%s", config->auth_token);
}

static void on_push_reply(struct attempt *attempt, const char *text)
{
	struct client *client = attempt->client;
	struct errmsg cause;
	int complete = proto_pull_add(&attempt->pull, text, &cause);

	if (!complete)
		return;

	if (complete > 0 && attempt->data_channel_up) {
		struct config *scratch = config_derive(client->daemon->config);

		if (scratch) {
			apply_token_options(attempt, scratch);
			save_token(client, scratch);
		}
		config_free(scratch);
	} else if (complete < 0 || apply_options(attempt, &cause)) {
		client->daemon->stop_reason = STOP_PUSH_FAILED;
		connection_close(attempt->connection, cause.text, NULL, LINGER_BRIEF_MS);
	} else {
		save_token(client, attempt->config);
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

/* Closes the connection because the peer sent @text. With @final the client exits too. */
static void close_on_message(struct attempt *attempt, const char *text,
			     enum stop_reason stop_reason, bool final)
{
	struct client *client = attempt->client;
	char reason[300];

	client->daemon->stop_reason = stop_reason;
	client->daemon->failed |= final;
	snprintf(reason, sizeof(reason), "the %s sent %.256s",
		 attempt->config->is_p2p ? "peer" : "server", text);
	connection_close(attempt->connection, reason, NULL, LINGER_BRIEF_MS);
	if (final)
		client_exit(client, true);
}

static void set_advance(struct attempt *attempt, const struct proto_message *message)
{
	attempt->advance_decided = true;
	attempt->advance = message->advance;
	attempt->backoff = message->backoff;
}

static void on_auth_failed(struct attempt *attempt, const char *text, const char *reason)
{
	struct client_auth *auth = &attempt->client->auth;
	bool had_token = auth->token;
	bool again;

	/* This is no verdict on the password. Servers word it differently. */
	if (!attempt->established && !text_after(reason, "CRV1:") && strcasestr(reason, "cipher") &&
	    connection_end_for_cbc(attempt->connection))
		return;

	again = client_auth_failed(auth, reason);
	attempt->client->daemon->refused |= !had_token || !again;
	/* The password or the challenge response must go to the same server. */
	attempt->advance_decided = had_token || auth->challenge;
	close_on_message(attempt, text, had_token ? STOP_AUTH_TOKEN_FAILURE : STOP_AUTH_FAILURE,
			 !again);
}

static bool role_accepts(const struct config *config, enum proto_message_kind kind)
{
	if (kind == PROTO_MESSAGE_PUSH_REQUEST)
		return config->tls_server;
	return config->is_client || kind == PROTO_MESSAGE_EXIT;
}

void attempt_message(void *owner, const char *text)
{
	const struct proto_message message = proto_message_parse(text);
	struct attempt *attempt = owner;
	bool accepted = role_accepts(attempt->config, message.kind);

	switch (accepted ? message.kind : PROTO_MESSAGE_UNKNOWN) {
	case PROTO_MESSAGE_PUSH_REQUEST:
		attempt_push(attempt);
		break;
	case PROTO_MESSAGE_PUSH_REPLY:
		on_push_reply(attempt, text);
		break;
	case PROTO_MESSAGE_PUSH_UPDATE:
		attempt_take_update(attempt, text);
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
		set_advance(attempt, &message);
		close_on_message(attempt, text, STOP_AUTH_TEMP_FAILURE, false);
		break;
	case PROTO_MESSAGE_RESTART:
		/* A plain RESTART before the tunnel is up counts as a failure of this address. */
		if (attempt->established || message.advance != PROTO_ADVANCE_NO)
			set_advance(attempt, &message);
		close_on_message(attempt, text, STOP_SERVER_RESTART, false);
		break;
	case PROTO_MESSAGE_HALT:
		attempt->client->daemon->refused = true;
		close_on_message(attempt, text, STOP_SERVER_HALT, true);
		break;
	case PROTO_MESSAGE_EXIT:
		close_on_message(attempt, text, STOP_REMOTE_EXIT, false);
		break;
	default:
		log_detail("%s: ignored the message %.*s", attempt->connection->label,
			   (int)strcspn(text, ","), text);
	}
}
