// SPDX-License-Identifier: MIT
/* Sockets, and which attempt a packet is for. */
#include <stdlib.h>
#include <utlist.h>

#include "client/client.h"

/* A stream, or a socket that is not listened on, has no other. */
static struct attempt *first_on(const struct line *line)
{
	struct attempt *attempt;

	DL_SEARCH_SCALAR(line->client->attempts, attempt, line, line);
	return attempt;
}

static struct attempt *in_session(const struct line *line, uint64_t session_id)
{
	struct attempt *attempt;

	DL_FOREACH(line->client->attempts, attempt)
		if (attempt->line == line && attempt->heard &&
		    attempt->session_id == session_id)
			return attempt;
	return NULL;
}

static void on_packet(void *owner, const uint8_t *packet, size_t len,
		      const struct path *path)
{
	uint64_t session_id;
	enum proto_packet_kind kind = proto_packet_peek(packet, len, &session_id);
	struct line *line = owner;
	struct attempt *attempt = line->client->current;

	if (kind == PROTO_PACKET_INVALID || kind == PROTO_PACKET_DATA)
		return;

	if (line->transport->tcp || !line->client->daemon->config->is_p2p)
		attempt = first_on(line);
	else if (in_session(line, session_id) || !attempt || attempt->heard ||
		 attempt->line != line)
		attempt = in_session(line, session_id);

	if (attempt)
		attempt_receive(attempt, packet, len, path, session_id);
	else if (line->client->daemon->config->is_p2p && !line->transport->tcp)
		p2p_accept_packet(line, packet, len, path, session_id);
}

static void on_connected(void *owner)
{
	attempt_connect(first_on(owner), true, NULL);
}

static void on_failed(void *owner, const char *cause)
{
	struct attempt *attempt = first_on(owner);

	attempt_fail(attempt, cause,
		     attempt->connection ? STOP_CONNECTION_RESET : STOP_CONNECTION_FAILED);
}

static const struct transport_events transport_events = {
	.packet = on_packet,
	.accepted = p2p_accept_stream,
	.connected = on_connected,
	.failed = on_failed,
};

struct line *client_socket_adopt(struct client *client, struct transport *stream)
{
	struct line *line = malloc(sizeof(*line));

	if (!line) {
		transport_close(stream);
		return NULL;
	}
	*line = (struct line){ client, stream, .users = 1 };
	stream->events = &transport_events;
	stream->owner = line;
	return line;
}

struct line *client_socket_open(struct client *client, const union ovpn_endpoint *remote,
				struct errmsg *cause)
{
	const struct config *config = client_config(client);
	const struct protocol *protocol = client_protocol(client);
	struct transport_spec spec = {
		.loop = client->daemon->loop,
		.config = config,
		.tcp = protocol->tcp,
		.local = client->local,
	};
	struct transport *transport;

	if (remote)
		spec.remote = *remote;
	if (!spec.local.sa.sa_family)
		spec.local.sa.sa_family = spec.remote.sa.sa_family ?:
					  protocol->family ?: AF_INET;
	endpoint_set_port(&spec.local, config->bind ? config->lport : 0);

	transport = transport_open(&spec, cause);
	if (!transport)
		return NULL;
	errmsg_set(cause, "out of memory");
	return client_socket_adopt(client, transport);
}

void client_socket_put(struct line *line)
{
	if (!line || --line->users)
		return;
	transport_close(line->transport);
	free(line);
}
