// SPDX-License-Identifier: MIT
/* Checks and limits the incoming connections of point-to-point mode. */
#include <utlist.h>

#include "client/client.h"
#include "client/p2p_accept.h"

#define MAX_P2P_PENDING 16

static bool may_log(struct client *client)
{
	return log_limit_allows(&client->pre_auth_limit, uv_now(client->daemon->loop));
}

static bool source_is_allowed(struct client *client, const struct path *path)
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

/* Drops the oldest unauthenticated attempt, since a real handshake finishes quickly. */
static void limit_pending(struct client *client)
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

/* A tls-client starts the handshake even on an incoming connection. It has no cookie_ctx. */
static struct attempt *accept_attempt(struct client_socket *sock, const struct path *path,
				      const struct proto_session_ids *session_ids)
{
	struct attempt *attempt = attempt_new(sock, path);

	if (attempt && attempt_connect(attempt, !sock->client->cookie_ctx, session_ids))
		return attempt;
	return NULL;
}

static struct attempt *check_cookie_handshake(struct client_socket *sock, const uint8_t *packet,
					      size_t len, const struct path *path)
{
	struct client *client = sock->client;
	struct proto_cookie_result result;

	switch (proto_cookie_receive(client->cookie_ctx, packet, len, &path->remote.sa,
				     uv_now(client->daemon->loop), time(NULL), &result)) {
	case PROTO_COOKIE_ACCEPT:
		return accept_attempt(sock, path, &result.session_ids);
	case PROTO_COOKIE_REPLY:
		transport_send(sock->transport, path, result.reply, result.reply_len);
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

void p2p_accept_packet(struct client_socket *sock, const uint8_t *packet, size_t len,
		       const struct path *path, uint64_t session_id)
{
	struct attempt *attempt;

	if (!source_is_allowed(sock->client, path))
		return;
	attempt = sock->client->cookie_ctx ? check_cookie_handshake(sock, packet, len, path) :
					     accept_attempt(sock, path, NULL);
	if (!attempt)
		return;
	if (attempt_receive(attempt, packet, len, path, session_id))
		limit_pending(sock->client);
	else
		attempt_fail(attempt, "its first packet is no start", STOP_NONE);
}

void p2p_accept_stream(void *owner, struct transport *stream)
{
	struct client *client = ((struct client_socket *)owner)->client;
	struct client_socket *sock = client_socket_adopt(client, stream);

	if (sock && source_is_allowed(client, &stream->path)) {
		limit_pending(client);
		accept_attempt(sock, &stream->path, NULL);
	}
	client_socket_put(sock);
}
