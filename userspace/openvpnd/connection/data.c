// SPDX-License-Identifier: MIT
/* A connection's peer in the data plane. */
#include <utlist.h>

#include "connection/private.h"
#include "util/log.h"

/* What OpenVPN's UDP clients assume until they are told otherwise. */
#define CLIENT_PING_RESTART 120

static void abort_unless(struct connection *connection, bool ok)
{
	if (!ok)
		connection_abort(connection, connection->ctx->dataplane->cause.text);
}

void data_install_key(void *owner, enum ovpn_key_slot slot,
		      const struct proto_data_key *key)
{
	struct connection *connection = owner;
	struct dataplane *plane = connection->ctx->dataplane;

	abort_unless(connection,
		     plane->ops->install_key(plane, connection->peer, slot, key));
	if (connection->peer)
		log_detail("%s: installed key id %u, %s%s", connection->label,
			   key->key_id, key->cipher->name,
			   key->epoch ? " with epochs" : "");
}

void data_swap_keys(void *owner)
{
	struct connection *connection = owner;
	struct dataplane *plane = connection->ctx->dataplane;

	abort_unless(connection, plane->ops->swap_keys(plane, connection->peer));
}

void data_retire_key(void *owner)
{
	struct connection *connection = owner;
	struct dataplane *plane = connection->ctx->dataplane;

	abort_unless(connection, plane->ops->retire_key(plane, connection->peer));
}

bool data_peer_uses_key(void *owner)
{
	struct connection *connection = owner;
	struct dataplane *plane = connection->ctx->dataplane;
	struct ovpn_peer_info info;

	return plane->ops->peer_info(plane, connection->peer, &info) &&
	       info.keys[OVPN_KEY_SLOT_PRIMARY].rx_packet_id;
}

static uint16_t mss_for(const struct connection *connection)
{
	return proto_mss(connection->mssfix, &connection->ncp,
			 connection->path.remote.sa.sa_family == AF_INET6,
			 connection->transport->tcp);
}

static const char *gone_reason(unsigned int reason)
{
	switch (reason) {
	case OVPN_DEL_PEER_REASON_TEARDOWN:
		return "the device or the peer was torn down";
	case OVPN_DEL_PEER_REASON_USERSPACE:
		return "another program deleted the peer";
	case OVPN_DEL_PEER_REASON_EXPIRED:
		return "keepalive timeout (ping-restart)";
	case OVPN_DEL_PEER_REASON_TRANSPORT_ERROR:
		return "the TCP connection was reset or corrupt";
	case OVPN_DEL_PEER_REASON_TRANSPORT_DISCONNECT:
		return "the peer closed the connection";
	case OVPN_DEL_PEER_REASON_EXIT:
		return "the peer sent an exit notice";
	default:
		return "the data plane no longer has the peer";
	}
}

static void peer_gone(void *owner, unsigned int reason)
{
	enum connection_end end = CONNECTION_END_CLOSED;

	if (reason == OVPN_DEL_PEER_REASON_EXPIRED)
		end = CONNECTION_END_EXPIRED;
	else if (reason == OVPN_DEL_PEER_REASON_EXIT)
		end = CONNECTION_END_EXIT;
	else if (reason == OVPN_DEL_PEER_REASON_TRANSPORT_ERROR ||
		 reason == OVPN_DEL_PEER_REASON_TRANSPORT_DISCONNECT)
		end = CONNECTION_END_TRANSPORT;
	connection_end(owner, end, gone_reason(reason), NULL, LINGER_NONE_MS);
}

static void peer_floated(void *owner, const struct path *path)
{
	struct connection *connection = owner;
	struct dataplane *plane = connection->ctx->dataplane;
	uint16_t old_mss = mss_for(connection);

	if (endpoint_compare(&path->remote, &connection->path.remote))
		log_event("%s: floated to %s", connection->label,
			  endpoint_text(&path->remote).s);
	connection_set_path(connection, path);
	if (connection->events->floated)
		connection->events->floated(connection->owner);

	if (connection->peer && mss_for(connection) != old_mss)
		abort_unless(connection, plane->ops->set_mss(plane, connection->peer,
							     mss_for(connection)));
}

static void peer_key_needs_rekey(void *owner, uint8_t key_id)
{
	struct connection *connection = owner;

	log_detail("%s: key %u is worn, renegotiating", connection->label, key_id);
	proto_session_rekey(connection->session, key_id, connection_now(connection));
	connection_schedule(connection);
}

static const struct peer_events peer_events = {
	.gone = peer_gone,
	.floated = peer_floated,
	.key_needs_rekey = peer_key_needs_rekey,
};

static unsigned int ping_timeout(const struct config *config, bool tcp)
{
	if (config->ping_restart != CONFIG_UNSET)
		return config->ping_restart;
	return config->is_client && !tcp ? CLIENT_PING_RESTART : 0;
}

static bool same_ip(const struct ovpn_ip *a, const struct ovpn_ip *b)
{
	return a->family && ip_equal(a, b);
}

/* Their owners have given up the id and the addresses already. */
static void evict_lingering(const struct connection *new)
{
	struct connection *old, *next;

	DL_FOREACH_SAFE2(new->ctx->lingering, old, next, next_lingering) {
		if (new->ctx->config->is_server && old->ncp.peer_id != new->ncp.peer_id &&
		    !same_ip(&old->vpn_ipv4, &new->vpn_ipv4) &&
		    !same_ip(&old->vpn_ipv6, &new->vpn_ipv6))
			continue;
		data_release(old);
		connection_abort(old, "its place is needed");
	}
}

bool connection_start_data(struct connection *connection,
			   const struct config *config,
			   const struct ncp_result *ncp,
			   const struct ovpn_ip *vpn_ipv4,
			   const struct ovpn_ip *vpn_ipv6)
{
	struct dataplane *plane = connection->ctx->dataplane;
	struct peer_spec spec = {
		.id = ncp->peer_id,
		.transport = connection->transport,
		.path = connection->path,
		.vpn_ipv4 = *vpn_ipv4,
		.vpn_ipv6 = *vpn_ipv6,
		.ping_interval = config->ping,
		.ping_timeout = ping_timeout(config, connection->transport->tcp),
		.framing = ncp->framing,
		.data_v1 = ncp->data_v1,
		.passtos = config->passtos,
		.may_float = config->is_server || config->may_float,
		.soft_limit_packets = config->reneg_pkts,
		.soft_limit_bytes = config->reneg_bytes,
		.events = &peer_events,
		.owner = connection,
	};
	struct errmsg cause;
	int err;

	if (connection->state != CONNECTION_OPEN)
		return false;
	connection->ncp = *ncp;
	connection->vpn_ipv4 = *vpn_ipv4;
	connection->vpn_ipv6 = *vpn_ipv6;
	connection->mssfix = config->has_mssfix ? config->mssfix :
			     proto_mssfix_default(config->tun_mtu);
	spec.mss = mss_for(connection);

	evict_lingering(connection);
	connection->peer = plane->ops->add_peer(plane, &spec);
	if (!connection->peer)
		return connection_check_result(connection, -1, &plane->cause);
	if (idle_watch_start(connection, config))
		err = proto_session_start_data(connection->session, ncp,
					       connection_now(connection), &cause);
	else
		err = errmsg_set(&cause, "out of memory");
	return connection_check_result(connection, err, &cause);
}

void connection_send_exit(struct connection *connection, enum connection_end end,
			  const char *reason, unsigned int notices)
{
	struct dataplane *plane = connection->ctx->dataplane;

	if (connection->ncp.cc_exit) {
		connection_end(connection, end, reason, "EXIT", LINGER_EXIT_MS);
		return;
	}

	while (connection->peer && notices--)
		if (!plane->ops->send_exit(plane, connection->peer))
			log_warn("%s: %s", connection->label, plane->cause.text);
	/* The socket must stay until they have left. */
	connection_end(connection, end, reason, NULL, LINGER_BRIEF_MS);
}

bool connection_traffic(const struct connection *connection, struct traffic *traffic)
{
	struct dataplane *plane = connection->ctx->dataplane;
	struct ovpn_peer_info info;

	*traffic = connection->traffic;
	if (!connection->peer)
		return true;
	if (!plane->ops->peer_info(plane, connection->peer, &info))
		return false;
	*traffic = traffic_from(&info.counters);
	return true;
}

static bool remove_keys(struct dataplane *plane, struct dataplane_peer *peer)
{
	return plane->ops->retire_key(plane, peer) &&
	       plane->ops->swap_keys(plane, peer) &&
	       plane->ops->retire_key(plane, peer);
}

bool data_stop(struct connection *connection, bool keep_stream)
{
	struct dataplane *plane = connection->ctx->dataplane;
	struct dataplane_peer *peer = connection->peer;

	idle_watch_stop(connection);
	keep_stream = keep_stream && remove_keys(plane, peer) &&
		      connection_traffic(connection, &connection->traffic);
	connection->peer = NULL;
	if (!keep_stream)
		return plane->ops->delete_peer(plane, peer, &connection->traffic);

	connection->linger_peer = peer;
	DL_APPEND2(connection->ctx->lingering, connection, prev_lingering, next_lingering);
	return true;
}

void data_release(struct connection *connection)
{
	struct dataplane *plane = connection->ctx->dataplane;
	struct traffic unused;

	if (!connection->linger_peer)
		return;
	DL_DELETE2(connection->ctx->lingering, connection, prev_lingering, next_lingering);
	plane->ops->delete_peer(plane, connection->linger_peer, &unused);
	connection->linger_peer = NULL;
}
