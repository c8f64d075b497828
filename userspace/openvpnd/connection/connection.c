// SPDX-License-Identifier: MIT
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "connection/connection.h"
#include "host/log.h"
#include "proto/push.h"

/* What OpenVPN's UDP clients assume until they are told otherwise. */
#define CLIENT_PING_RESTART 120

static uint64_t now(const struct connection *connection)
{
	return uv_now(connection->daemon->loop);
}

static struct dataplane *plane_of(const struct connection *connection)
{
	return connection->daemon->dataplane;
}

static void schedule(struct connection *connection)
{
	uint64_t deadline = 0;

	if (connection->state != CONNECTION_FINISHED)
		deadline = MIN(proto_session_deadline(connection->session),
			       connection->linger_end);

	if (deadline == PROTO_NEVER)
		timer_stop(connection->timer);
	else
		timer_start(connection->timer,
			    deadline - MIN(deadline, now(connection)));
}

static void connection_free(struct connection *connection)
{
	if (connection->session)
		proto_session_free(connection->session);
	timer_free(connection->timer);
	free(connection);
}

static void on_timer(void *arg)
{
	struct connection *connection = arg;

	if (now(connection) >= connection->linger_end)
		connection->state = CONNECTION_FINISHED;
	if (connection->state == CONNECTION_FINISHED) {
		connection->events->released(connection->owner);
		connection_free(connection);
		return;
	}
	proto_session_tick(connection->session, now(connection));
	schedule(connection);
}

static void go_down(struct connection *connection, const char *reason)
{
	struct dataplane *plane = plane_of(connection);
	struct peer *peer = connection->peer;
	struct traffic traffic;
	char text[640];
	size_t len;

	/* First, since @reason may be the data plane's own cause. */
	len = snprintf(text, sizeof(text), "%.480s", reason);

	connection->peer = NULL;
	if (peer && plane->ops->delete_peer(plane, peer, &traffic))
		snprintf(text + len, sizeof(text) - len,
			 "; received %" PRIu64 " bytes in %" PRIu64 " packets, sent %" PRIu64 " bytes in %" PRIu64 " packets",
			 traffic.rx_bytes, traffic.rx_packets, traffic.tx_bytes,
			 traffic.tx_packets);
	else if (peer)
		snprintf(text + len, sizeof(text) - len, "; its counters are lost");
	connection->events->down(connection->owner, text);
}

void connection_close(struct connection *connection, const char *reason,
		      const char *last_words, unsigned int linger_ms)
{
	bool was_open = connection->state == CONNECTION_OPEN;

	if (connection->state == CONNECTION_FINISHED)
		return;

	/* A stream that was handed over ends with its peer. */
	if (connection->transport->tcp && !connection->transport->reading)
		linger_ms = LINGER_NONE_MS;
	connection->state = linger_ms ? CONNECTION_LINGERING : CONNECTION_FINISHED;
	connection->linger_end = MIN(connection->linger_end,
				     now(connection) + linger_ms);

	if (was_open) {
		go_down(connection, reason);
		proto_session_close(connection->session, last_words, now(connection));
	}
	schedule(connection);
}

static void abort_unless(struct connection *connection, bool ok)
{
	if (!ok)
		connection_abort(connection, plane_of(connection)->cause.text);
}

static void session_send(void *owner, const uint8_t *packet, size_t len)
{
	struct connection *connection = owner;
	struct dataplane *plane = plane_of(connection);
	const char *problem = NULL;

	if (connection->state == CONNECTION_FINISHED)
		return;

	if (!connection->peer) {
		int err = transport_send(connection->transport, &connection->path,
					 packet, len);

		if (err)
			problem = strerror(-err);
	} else if (!plane->ops->send_control(plane, connection->peer, packet, len)) {
		problem = plane->cause.text;
	}

	/* The session sends it again. Strangers get no line in the log. */
	if (problem && !connection->send_failed &&
	    (connection->authenticated || connection->daemon->config->is_client)) {
		log_warn("%s: cannot send: %s", connection->label, problem);
		connection->send_failed = true;
	}
}

void connection_set_path(struct connection *connection, const struct path *path)
{
	connection->path = *path;
	snprintf(connection->label, sizeof(connection->label), "%s%s%s",
		 connection->identity.common_name,
		 connection->authenticated ? "/" : "",
		 endpoint_text(&path->remote).s);
}

static void session_authenticated(void *owner, const struct proto_identity *peer,
				  const struct proto_hello *hello)
{
	struct connection *connection = owner;

	connection->authenticated = true;
	connection->identity = *peer;
	connection_set_path(connection, &connection->path);
	log_detail("%s: authenticated over %s as %s", connection->label,
		   proto_session_tls_version(connection->session), peer->subject);
	connection->events->authenticated(connection->owner, hello);
}

static void session_message(void *owner, const char *text)
{
	struct connection *connection = owner;

	connection->events->message(connection->owner, text);
}

static void session_install_key(void *owner, enum ovpn_key_slot slot,
				const struct proto_data_key *key)
{
	struct connection *connection = owner;
	struct dataplane *plane = plane_of(connection);

	abort_unless(connection,
		     plane->ops->install_key(plane, connection->peer, slot, key));
	if (connection->peer)
		log_detail("%s: installed key id %u, %s%s", connection->label,
			   key->key_id, key->cipher->name,
			   key->epoch ? " with epochs" : "");
}

static void session_swap_keys(void *owner)
{
	struct connection *connection = owner;
	struct dataplane *plane = plane_of(connection);

	abort_unless(connection, plane->ops->swap_keys(plane, connection->peer));
}

static void session_retire_key(void *owner)
{
	struct connection *connection = owner;
	struct dataplane *plane = plane_of(connection);

	abort_unless(connection, plane->ops->retire_key(plane, connection->peer));
}

static void session_ended(void *owner, const char *cause)
{
	struct connection *connection = owner;
	bool was_open = connection->state == CONNECTION_OPEN;

	connection->state = CONNECTION_FINISHED;
	if (was_open)
		go_down(connection, cause);
}

static const struct proto_session_ops session_ops = {
	.send = session_send,
	.authenticated = session_authenticated,
	.message = session_message,
	.install_key = session_install_key,
	.swap_keys = session_swap_keys,
	.retire_key = session_retire_key,
	.ended = session_ended,
};

static uint16_t mss_for(const struct connection *connection)
{
	return proto_mss(connection->mssfix, &connection->terms,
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
	connection_abort(owner, gone_reason(reason));
}

static void peer_floated(void *owner, const struct path *path)
{
	struct connection *connection = owner;
	struct dataplane *plane = plane_of(connection);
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

static void peer_key_worn(void *owner, uint8_t key_id)
{
	struct connection *connection = owner;

	log_detail("%s: key %u is worn, renegotiating", connection->label, key_id);
	proto_session_rekey(connection->session, key_id, now(connection));
	schedule(connection);
}

static const struct peer_events peer_events = {
	.gone = peer_gone,
	.floated = peer_floated,
	.key_worn = peer_key_worn,
};

static unsigned int ping_timeout(const struct config *config, bool tcp)
{
	if (config->ping_restart != CONFIG_UNSET)
		return config->ping_restart;
	return config->is_client && !tcp ? CLIENT_PING_RESTART : 0;
}

/* Follows a call into the session that did not come from our timer. */
static bool settle(struct connection *connection, int err,
		   const struct proto_cause *cause)
{
	if (err)
		connection_abort(connection, cause->text);
	schedule(connection);
	return connection->state == CONNECTION_OPEN;
}

bool connection_start_data(struct connection *connection,
			   const struct config *config,
			   const struct proto_terms *terms,
			   const struct ovpn_ip *vpn_ipv4,
			   const struct ovpn_ip *vpn_ipv6)
{
	struct dataplane *plane = plane_of(connection);
	struct peer_spec spec = {
		.id = terms->peer_id,
		.transport = connection->transport,
		.path = connection->path,
		.vpn_ipv4 = *vpn_ipv4,
		.vpn_ipv6 = *vpn_ipv6,
		.ping_interval = config->ping,
		.ping_timeout = ping_timeout(config, connection->transport->tcp),
		.framing = terms->framing,
		.data_v1 = terms->data_v1,
		.passtos = config->passtos,
		.may_float = config->is_server || config->may_float,
		.wear_packets = config->reneg_pkts,
		.wear_bytes = config->reneg_bytes,
		.events = &peer_events,
		.owner = connection,
	};
	struct proto_cause cause;
	int err;

	connection->terms = *terms;
	connection->mssfix = config->has_mssfix ? config->mssfix :
			     proto_mssfix_default(config->tun_mtu);
	spec.mss = mss_for(connection);

	connection->peer = plane->ops->add_peer(plane, &spec);
	if (!connection->peer)
		return settle(connection, -1, &plane->cause);
	err = proto_session_start_data(connection->session, terms,
				       now(connection), &cause);
	return settle(connection, err, &cause);
}

bool connection_push(struct connection *connection, const char *const *options,
		     size_t count)
{
	struct proto_cause cause;
	int err = proto_push_send(connection->session, options, count,
				  now(connection), &cause);

	return settle(connection, err, &cause);
}

void connection_send_exit(struct connection *connection)
{
	struct dataplane *plane = plane_of(connection);

	if (connection->peer && !plane->ops->send_exit(plane, connection->peer))
		log_warn("%s: %s", connection->label, plane->cause.text);
}

bool connection_receive(struct connection *connection, const uint8_t *packet,
			size_t len, struct proto_cause *cause)
{
	int err;

	if (connection->state == CONNECTION_FINISHED)
		return !proto_fail(cause, "the connection has ended");
	err = proto_session_receive(connection->session, packet, len,
				    now(connection), cause);
	schedule(connection);
	return !err;
}

/* A server spreads its clients' rekeys over a tenth of the interval. */
static unsigned int reneg_jitter(const struct config *config)
{
	if (config->reneg_sec_min != CONFIG_UNSET)
		return config->reneg_sec - config->reneg_sec_min;
	return config->is_server ? config->reneg_sec / 10 : 0;
}

static struct proto_session *open_session(struct connection *connection,
					  const struct proto_admission *admission)
{
	const struct daemon *daemon = connection->daemon;
	const struct config *config = daemon->config;
	struct proto_session_config session = {
		.tls = daemon->credentials.tls,
		.wrap = daemon->credentials.wrap,
		.offer = {
			.framing = config->framing,
			.epoch = daemon->dataplane->has_epochs,
			.tun_mtu = config->tun_mtu,
		},
		.tcp = connection->transport->tcp,
		.hand_window = config->hand_window,
		.tran_window = config->tran_window,
		.reneg_sec = config->reneg_sec,
		.reneg_jitter = reneg_jitter(config),
	};

	memcpy(session.offer.ciphers, config->ciphers, sizeof(config->ciphers));
	connection->offer = session.offer;
	if (admission)
		return proto_session_admit(&session, &session_ops, connection,
					   admission, now(connection), time(NULL));
	return proto_session_new(&session, &session_ops, connection,
				 now(connection), time(NULL));
}

struct connection *connection_new(struct daemon *daemon,
				  struct transport *transport,
				  const struct path *path,
				  const struct proto_admission *admission,
				  const struct connection_events *events,
				  void *owner)
{
	struct connection *connection = calloc(1, sizeof(*connection));

	if (!connection)
		return NULL;
	connection->daemon = daemon;
	connection->events = events;
	connection->owner = owner;
	connection->transport = transport;
	connection->linger_end = PROTO_NEVER;
	connection_set_path(connection, path);

	connection->timer = timer_new(daemon->loop, on_timer, connection);
	connection->session = open_session(connection, admission);
	if (!connection->timer || !connection->session) {
		connection_free(connection);
		return NULL;
	}
	schedule(connection);
	return connection;
}
