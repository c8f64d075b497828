// SPDX-License-Identifier: MIT
/* Opens the client's sockets, and finds the attempt for each control packet. */
#include <stdlib.h>
#include <utlist.h>

#include "client/client.h"
#include "client/p2p_accept.h"
#include "client/proxy.h"
#include "client/socket.h"

/* For a socket with one attempt: any but the UDP socket of point-to-point mode. */
static struct attempt *find_by_socket(const struct client_socket *sock)
{
	struct attempt *attempt;

	DL_SEARCH_SCALAR(sock->client->attempts, attempt, sock, sock);
	return attempt;
}

static struct attempt *find_by_session_id(const struct client_socket *sock, uint64_t session_id)
{
	struct attempt *attempt;

	DL_FOREACH(sock->client->attempts, attempt)
		if (attempt->sock == sock && attempt->peer_seen &&
		    attempt->session_id == session_id)
			return attempt;
	return NULL;
}

static void on_packet(void *owner, const uint8_t *packet, size_t len,
		      const struct path *path)
{
	uint64_t session_id;
	enum proto_packet_kind kind = proto_packet_peek(packet, len, &session_id);
	struct client_socket *sock = owner;
	struct attempt *attempt = sock->client->current;

	if (kind == PROTO_PACKET_INVALID || kind == PROTO_PACKET_DATA)
		return;

	/* On a shared socket, an unknown session id may be the first answer to our attempt. */
	if (sock->transport->tcp || !sock->client->daemon->config->is_p2p)
		attempt = find_by_socket(sock);
	else if (find_by_session_id(sock, session_id) || !attempt || attempt->peer_seen ||
		 attempt->sock != sock)
		attempt = find_by_session_id(sock, session_id);

	if (attempt)
		attempt_receive(attempt, packet, len, path, session_id);
	else if (sock->client->daemon->config->is_p2p && !sock->transport->tcp)
		p2p_accept_packet(sock, packet, len, path, session_id);
}

static void on_connected(void *owner)
{
	struct attempt *attempt = find_by_socket(owner);

	if (attempt->proxy.sa.sa_family)
		attempt_proxy_start(attempt);
	else
		attempt_connect(attempt, true, NULL);
}

static void on_proxy_done(void *owner, const struct proxy_handshake *handshake)
{
	attempt_proxy_done(find_by_socket(owner), handshake);
}

static void on_failed(void *owner, const char *cause)
{
	struct attempt *attempt = find_by_socket(owner);

	attempt_fail(attempt, cause,
		     attempt->connection ? STOP_CONNECTION_RESET : STOP_CONNECTION_FAILED);
}

static const struct transport_events transport_events = {
	.packet = on_packet,
	.accepted = p2p_accept_stream,
	.connected = on_connected,
	.proxy_done = on_proxy_done,
	.failed = on_failed,
};

struct client_socket *client_socket_adopt(struct client *client, struct transport *stream)
{
	struct client_socket *sock = malloc(sizeof(*sock));

	if (!sock) {
		transport_close(stream);
		return NULL;
	}
	*sock = (struct client_socket){ client, stream, .refs = 1 };
	stream->events = &transport_events;
	stream->owner = sock;
	return sock;
}

static struct transport *open_transport(struct client *client, bool tcp,
					const union ovpn_endpoint *remote, struct errmsg *cause)
{
	const struct config *config = client_config(client);
	const struct protocol *protocol = client_protocol(client);
	struct transport_spec spec = {
		.loop = client->daemon->loop,
		.config = config,
		.tcp = tcp,
		.local = client->local,
	};

	if (remote)
		spec.remote = *remote;
	if (!spec.local.sa.sa_family)
		spec.local.sa.sa_family = spec.remote.sa.sa_family ?:
					  protocol->family ?: AF_INET;
	endpoint_set_port(&spec.local, config->bind && tcp == protocol->tcp ? config->lport : 0);
	return transport_open(&spec, cause);
}

struct transport *client_socket_open_udp(struct client_socket *sock,
					 const union ovpn_endpoint *relay, struct errmsg *cause)
{
	struct transport *transport = open_transport(sock->client, false, relay, cause);

	if (transport) {
		transport->events = &transport_events;
		transport->owner = sock;
	}
	return transport;
}

struct client_socket *client_socket_open(struct client *client, const union ovpn_endpoint *remote,
					 struct errmsg *cause)
{
	bool tcp = client_protocol(client)->tcp || client->target.proxy.type;
	struct transport *transport = open_transport(client, tcp, remote, cause);

	if (!transport)
		return NULL;
	errmsg_set(cause, "out of memory");
	return client_socket_adopt(client, transport);
}

void client_socket_put(struct client_socket *sock)
{
	if (!sock || --sock->refs)
		return;
	transport_close(sock->transport);
	free(sock);
}
