// SPDX-License-Identifier: MIT
/*
 * Point-to-point: peers that come to us. A caller disturbs nothing until it has
 * proved who it is, so a peer that restarts gets in at once and a stranger never.
 */
#include <utlist.h>

#include "client/client.h"

#define MAX_P2P_PENDING 16

static bool may_log(struct client *client)
{
	return log_limit_allows(&client->pre_auth_limit, uv_now(client->daemon->loop));
}

static bool is_welcome(struct client *client, const struct path *path)
{
	const struct config *config = client_config(client);
	const struct attempt *current = client->current;

	if (client->stopping)
		return false;
	if (!config->remotes || config->may_float ||
	    (current && !endpoint_compare_hosts(&current->path.remote, &path->remote)))
		return true;
	for (size_t i = 0; i < client->addresses.count; i++)
		if (!endpoint_compare_hosts(&client->addresses.endpoints[i], &path->remote))
			return true;

	if (may_log(client))
		log_event("%s: refused: it is not our 'remote'; see 'float'",
			  endpoint_text(&path->remote).s);
	return false;
}

/* The oldest gives way, since a handshake that is going anywhere is soon over. */
static void make_room(struct client *client)
{
	struct attempt *attempt, *oldest = NULL;
	unsigned int count = 0;

	DL_FOREACH(client->attempts, attempt) {
		if (attempt == client->current ||
		    attempt->connection->state != CONNECTION_OPEN)
			continue;
		oldest = oldest ?: attempt;
		count++;
	}
	if (count >= MAX_P2P_PENDING)
		attempt_fail(oldest, "too many handshakes are unfinished", STOP_NONE);
}

/* It is a TLS client that starts the handshake, whoever has called. */
static struct attempt *answer(struct line *line, const struct path *path,
			      const struct proto_session_ids *session_ids)
{
	struct attempt *attempt = attempt_new(line, path);

	if (attempt && attempt_connect(attempt, !line->client->cookie_ctx, session_ids))
		return attempt;
	return NULL;
}

static struct attempt *check_cookie_handshake(struct line *line, const uint8_t *packet, size_t len,
					      const struct path *path)
{
	struct client *client = line->client;
	struct proto_cookie_result result;

	switch (proto_cookie_receive(client->cookie_ctx, packet, len, &path->remote.sa,
				     uv_now(client->daemon->loop), time(NULL), &result)) {
	case PROTO_COOKIE_ACCEPT:
		return answer(line, path, &result.session_ids);
	case PROTO_COOKIE_REPLY:
		transport_send(line->transport, path, result.reply, result.reply_len);
		return NULL;
	case PROTO_COOKIE_REFUSE:
		if (may_log(client))
			log_event("%s: refused: %s", endpoint_text(&path->remote).s,
				  result.cause.text);
		return NULL;
	default:
		return NULL;
	}
}

void p2p_accept_packet(struct line *line, const uint8_t *packet, size_t len,
		       const struct path *path, uint64_t session_id)
{
	struct attempt *attempt;

	if (!is_welcome(line->client, path))
		return;
	attempt = line->client->cookie_ctx ? check_cookie_handshake(line, packet, len, path) :
				       answer(line, path, NULL);
	if (!attempt)
		return;
	if (attempt_receive(attempt, packet, len, path, session_id))
		make_room(line->client);
	else
		attempt_fail(attempt, "its first packet is no start", STOP_NONE);
}

void p2p_accept_stream(void *owner, struct transport *stream)
{
	struct client *client = ((struct line *)owner)->client;
	struct line *line = client_socket_adopt(client, stream);

	if (line && is_welcome(client, &stream->path)) {
		make_room(client);
		answer(line, &stream->path, NULL);
	}
	client_socket_put(line);
}
