// SPDX-License-Identifier: MIT
/* Opens the listening sockets, and gives each control packet or TCP stream to an instance. */
#include <utlist.h>

#include "netconf/resolve.h"
#include "server/instance.h"
#include "server/listener.h"
#include "server/server.h"

/* A storm of clients sends thousands of first packets at once. */
#define RECEIVE_BUFFER_LEN (4 << 20)

static void log_junk(struct server *server, const struct path *path, const char *cause)
{
	if (log_limit_allows(&server->junk_limit, uv_now(server->daemon->loop)))
		log_event("%s: refused: %s", endpoint_text(&path->remote).s, cause);
}

static bool connect_freq_allows(struct server *server, const struct path *path)
{
	const struct rate *rate = &server->daemon->config->connect_freq;
	uint64_t now = uv_now(server->daemon->loop);

	if (now >= server->rate_period_end) {
		server->rate_period_end = now + rate->seconds * MSEC_PER_SEC;
		server->rate_count = 0;
	}
	if (!rate->count || server->rate_count++ < rate->count)
		return true;
	server->client_list.counts.failures[CLIENT_FAILURE_OVERLOAD]++;
	log_junk(server, path, "too many new connections (connect-freq)");
	return false;
}

/*
 * Handles a UDP packet that belongs to no instance. The server keeps no state for a peer
 * until it has returned the cookie, which shows that it receives at its source address.
 */
static struct instance *handle_initial_packet(struct listener *listener,
					      const uint8_t *packet, size_t len,
					      const struct path *path)
{
	struct server *server = listener->server;
	struct proto_cookie_result result;

	switch (proto_cookie_receive(server->cookie_ctx, packet, len, &path->remote.sa,
				     uv_now(server->daemon->loop), time(NULL), &result)) {
	case PROTO_COOKIE_IGNORE:
		break;
	case PROTO_COOKIE_REFUSE:
		server->client_list.counts.failures[CLIENT_FAILURE_HANDSHAKE]++;
		log_junk(server, path, result.cause.text);
		break;
	case PROTO_COOKIE_REPLY:
		transport_send(listener->transport, path, result.reply,
			       result.reply_len);
		break;
	case PROTO_COOKIE_ACCEPT:
		if (connect_freq_allows(server, path))
			return instance_new(server, listener->transport, path,
					    &result.session_ids);
	}
	return NULL;
}

static void on_datagram(void *owner, const uint8_t *packet, size_t len,
			const struct path *path)
{
	uint64_t session_id;
	enum proto_packet_kind kind = proto_packet_peek(packet, len, &session_id);
	struct listener *listener = owner;
	struct server *server = listener->server;
	struct errmsg cause;
	struct instance *instance;

	if (kind == PROTO_PACKET_INVALID || kind == PROTO_PACKET_DATA)
		return;

	instance = instance_find(server, path, session_id);
	if (!instance && !server->stopping)
		instance = handle_initial_packet(listener, packet, len, path);
	if (instance &&
	    !connection_receive(instance->connection, packet, len, &cause) &&
	    instance->connection->state == CONNECTION_OPEN &&
	    log_limit_allows(&server->junk_limit, uv_now(server->daemon->loop)))
		log_detail("%s: dropped a control packet: %s",
			   instance->connection->label, cause.text);
}

static void on_accepted(void *owner, struct transport *stream)
{
	struct server *server = ((struct listener *)owner)->server;

	if (!server->stopping && connect_freq_allows(server, &stream->path))
		instance_new(server, stream, &stream->path, NULL);
	else
		transport_close(stream);
}

static const struct transport_events listener_events = {
	.packet = on_datagram,
	.accepted = on_accepted,
};

static bool listener_open(struct listener *listener, const struct local_address *local)
{
	const struct daemon *daemon = listener->server->daemon;
	struct transport_spec spec = {
		.loop = daemon->loop,
		.config = daemon->config,
		.tcp = local->protocol.tcp,
		.events = &listener_events,
		.owner = listener,
	};
	struct errmsg cause;

	if (!resolve_local(local->host, local->protocol.family, &spec.local))
		return false;
	if (!spec.local.sa.sa_family)
		spec.local.sa.sa_family = local->protocol.family ?: AF_INET;
	endpoint_set_port(&spec.local, local->port);

	listener->transport = transport_open(&spec, &cause);
	if (!listener->transport) {
		log_error("%s", cause.text);
		return false;
	}
	if (!spec.tcp)
		transport_default_buffers(listener->transport, 0, RECEIVE_BUFFER_LEN);
	log_event("listening on %s %s", spec.tcp ? "TCP" : "UDP",
		  endpoint_text(&spec.local).s);
	return true;
}

bool listeners_open(struct server *server)
{
	struct listener *listener = server->listeners;
	const struct local_address *local;

	DL_FOREACH(server->daemon->config->locals, local) {
		listener->server = server;
		if (!listener_open(listener++, local))
			return false;
	}
	return true;
}

void listeners_close(struct server *server)
{
	for (size_t i = 0; i < ARRAY_SIZE(server->listeners); i++)
		transport_close(server->listeners[i].transport);
}
