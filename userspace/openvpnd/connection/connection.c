// SPDX-License-Identifier: MIT
/* Drives a connection's control channel session and its peer in the data plane. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <utlist.h>

#include "connection/connection.h"
#include "connection/format_check.h"
#include "connection/settings.h"
#include "connection/tls_job.h"
#include "credentials/crl.h"
#include "proto/push.h"
#include "transport/proxy.h"
#include "util/log.h"

/* The ping-restart of OpenVPN's UDP clients, in seconds, if none is set or pushed. */
#define CLIENT_PING_RESTART	120

/* Reassembly and decompression allow this much with a lower tun-mtu, as the peer's may differ. */
#define MIN_PACKET_LIMIT	2048

#define INACTIVE_POLLS		16	/* in each timeout, but at most one a second */
#define INACTIVE_REASON		"there was too little traffic (inactive)"
#define SESSION_TIMEOUT_REASON	"its time is up (session-timeout)"

/* The option "inactive". Only the data plane sees the traffic, so its counters are polled. */
struct inactivity {
	struct timer *timer;
	uint64_t timeout_ms, min_bytes;
	/* When @min_bytes had last been transferred, and the byte count at that time. */
	uint64_t active_at, active_bytes;
};

static uint64_t connection_now(const struct connection *connection)
{
	return uv_now(connection->ctx->loop);
}

/* Sets the timer. Call it after each call into the session, which may move the deadline. */
static void connection_schedule(struct connection *connection)
{
	uint64_t deadline = 0;

	if (connection->state != CONNECTION_FINISHED)
		deadline = MIN(proto_session_deadline(connection->session),
			       connection->linger_end);

	if (deadline == PROTO_NEVER)
		timer_stop(connection->timer);
	else
		timer_start(connection->timer,
			    deadline - MIN(deadline, connection_now(connection)));
}

static void connection_free(struct connection *connection)
{
	/* Not before: a closed connection finishes its rekey, to deliver its final message. */
	tls_job_cancel(&connection->tls_job);
	if (connection->session)
		proto_session_free(connection->session);
	free(connection->peer_info);
	timer_free(connection->timer);
	free(connection);
}

/* Closing */

/* Only the secondary slot can be emptied, so the primary key is swapped into it. */
static bool remove_keys(struct dataplane *plane, struct dataplane_peer *peer)
{
	return plane->ops->retire_key(plane, peer) &&
	       plane->ops->swap_keys(plane, peer) &&
	       plane->ops->retire_key(plane, peer);
}

static void inactivity_stop(struct connection *connection)
{
	if (connection->inactivity)
		timer_free(connection->inactivity->timer);
	free(connection->inactivity);
	connection->inactivity = NULL;
}

/*
 * Stops the data channel, and returns whether connection->traffic has the final counters.
 * With @keep_stream the peer stays in the data plane, without keys, as connection->linger_peer.
 */
static bool stop_data(struct connection *connection, bool keep_stream)
{
	struct dataplane *plane = connection->ctx->dataplane;
	struct dataplane_peer *peer = connection->peer;

	inactivity_stop(connection);
	timer_free(connection->session_timer);
	connection->session_timer = NULL;
	format_check_stop(connection);
	keep_stream = keep_stream && remove_keys(plane, peer) &&
		      connection_traffic(connection, &connection->traffic);
	connection->peer = NULL;
	if (!keep_stream)
		return plane->ops->delete_peer(plane, peer, &connection->traffic);

	plane->ops->delete_route(plane, peer, NULL);
	connection->linger_peer = peer;
	DL_APPEND2(connection->ctx->lingering, connection, prev_lingering, next_lingering);
	return true;
}

static void delete_linger_peer(struct connection *connection)
{
	struct dataplane *plane = connection->ctx->dataplane;
	struct traffic unused;

	if (!connection->linger_peer)
		return;
	DL_DELETE2(connection->ctx->lingering, connection, prev_lingering, next_lingering);
	plane->ops->delete_peer(plane, connection->linger_peer, &unused);
	connection->linger_peer = NULL;
}

static void notify_down(struct connection *connection, const char *reason, bool keep_stream)
{
	const struct traffic *traffic = &connection->traffic;
	bool had_peer = connection->peer;
	char text[640];
	size_t len;

	/* Copy @reason first: it may be plane->cause, which stop_data() can overwrite. */
	len = snprintf(text, sizeof(text), "%.480s", reason);

	verify_cancel(&connection->verify);
	signer_cancel(&connection->sign_job);
	crl_check_cancel(connection->recheck);
	connection->recheck = NULL;
	if (had_peer && stop_data(connection, keep_stream))
		snprintf(text + len, sizeof(text) - len,
			 "; received %" PRIu64 " bytes in %" PRIu64 " packets, sent %" PRIu64 " bytes in %" PRIu64 " packets",
			 traffic->rx_bytes, traffic->rx_packets, traffic->tx_bytes,
			 traffic->tx_packets);
	else if (had_peer)
		snprintf(text + len, sizeof(text) - len, "; its counters are lost");
	connection->events->down(connection->owner, text);
}

/* As connection_close(), and records @end if the connection was still open. */
static void connection_end(struct connection *connection, enum connection_end end,
			   const char *reason, const char *final_msg, unsigned int linger_ms)
{
	bool stream_handed_over = connection->transport->tcp && !connection->transport->reading;
	bool was_open = connection->state == CONNECTION_OPEN;

	if (connection->state == CONNECTION_FINISHED)
		return;

	/*
	 * A TCP stream that the data plane has taken over ends when the peer is deleted.
	 * Keeping the peer is only worthwhile to deliver a final message.
	 */
	if (stream_handed_over && was_open && !final_msg)
		linger_ms = LINGER_NONE_MS;
	connection->state = linger_ms ? CONNECTION_LINGERING : CONNECTION_FINISHED;
	connection->linger_end = MIN(connection->linger_end,
				     connection_now(connection) + linger_ms);

	if (was_open) {
		connection->end = end;
		notify_down(connection, reason, stream_handed_over && linger_ms);
		if (stream_handed_over && !connection->linger_peer)
			connection->state = CONNECTION_FINISHED;
		proto_session_close(connection->session, final_msg,
				    connection_now(connection));
	}
	connection_schedule(connection);
}

void connection_close(struct connection *connection, const char *reason,
		      const char *final_msg, unsigned int linger_ms)
{
	connection_end(connection, CONNECTION_END_CLOSED, reason, final_msg, linger_ms);
}

/* Follows a call that may have failed. Returns whether the connection is still open. */
static bool connection_check_result(struct connection *connection, int err,
				    const struct errmsg *cause)
{
	if (err)
		connection_abort(connection, cause->text);
	connection_schedule(connection);
	return connection->state == CONNECTION_OPEN;
}

void connection_send_exit(struct connection *connection, enum connection_end end,
			  const char *reason, unsigned int count)
{
	struct dataplane *plane = connection->ctx->dataplane;

	if (connection->ncp.cc_exit) {
		connection_end(connection, end, reason, "EXIT", LINGER_EXIT_MS);
		return;
	}

	while (connection->peer && count--)
		if (!plane->ops->send_exit(plane, connection->peer))
			log_warn("%s: %s", connection->label, plane->cause.text);
	/* Linger, so that the socket stays open until the notifications have been sent. */
	connection_end(connection, end, reason, NULL, LINGER_BRIEF_MS);
}

static void on_timer(void *arg)
{
	struct connection *connection = arg;

	if (connection_now(connection) >= connection->linger_end)
		connection->state = CONNECTION_FINISHED;
	if (connection->state == CONNECTION_FINISHED) {
		delete_linger_peer(connection);
		connection->events->released(connection->owner);
		connection_free(connection);
		return;
	}
	proto_session_tick(connection->session, connection_now(connection));
	connection_schedule(connection);
}

/* The options "session-timeout" and "inactive" */

static void end_with_exit_notify(struct connection *connection, enum connection_end end,
				 const char *reason)
{
	if (connection->exit_notify)
		connection_send_exit(connection, end, reason, connection->exit_notify);
	else
		connection_end(connection, end, reason, NULL, LINGER_NONE_MS);
}

/* Without RESTART, a server's client would send into a dead tunnel until its ping-restart. */
static void on_session_timeout(void *arg)
{
	struct connection *connection = arg;

	if (connection->ctx->config->is_server)
		connection_end(connection, CONNECTION_END_SESSION_TIMEOUT, SESSION_TIMEOUT_REASON,
			       "RESTART", LINGER_EXIT_MS);
	else
		end_with_exit_notify(connection, CONNECTION_END_SESSION_TIMEOUT,
				     SESSION_TIMEOUT_REASON);
}

static bool session_timer_start(struct connection *connection, const struct config *config)
{
	if (!config->session_timeout)
		return true;
	uv_update_time(connection->ctx->loop);
	connection->session_timer = timer_new(connection->ctx->loop, on_session_timeout,
					      connection);
	if (connection->session_timer)
		timer_start(connection->session_timer, config->session_timeout * MSEC_PER_SEC);
	return connection->session_timer;
}

static void inactivity_schedule(struct inactivity *inactivity, uint64_t now)
{
	uint64_t interval = MAX(inactivity->timeout_ms / INACTIVE_POLLS, MSEC_PER_SEC);

	timer_start(inactivity->timer,
		    MIN(interval, inactivity->active_at + inactivity->timeout_ms - now));
}

static void inactivity_poll(void *arg)
{
	struct connection *connection = arg;
	struct inactivity *inactivity = connection->inactivity;
	uint64_t now = connection_now(connection);
	struct traffic traffic;

	/* If the counters cannot be read, assume that there was traffic. */
	if (!connection_traffic(connection, &traffic)) {
		inactivity->active_at = now;
	} else if (traffic.rx_bytes + traffic.tx_bytes - inactivity->active_bytes >=
		   inactivity->min_bytes) {
		inactivity->active_at = now;
		inactivity->active_bytes = traffic.rx_bytes + traffic.tx_bytes;
	}

	if (now - inactivity->active_at < inactivity->timeout_ms)
		inactivity_schedule(inactivity, now);
	else
		end_with_exit_notify(connection, CONNECTION_END_INACTIVE, INACTIVE_REASON);
}

static bool inactivity_start(struct connection *connection, const struct config *config)
{
	struct inactivity *inactivity;

	if (!config->inactive)
		return true;
	inactivity = malloc(sizeof(*inactivity));
	if (!inactivity)
		return false;
	/* The loop's cached time is stale after the computations of a TLS handshake. */
	uv_update_time(connection->ctx->loop);
	*inactivity = (struct inactivity){
		.timer = timer_new(connection->ctx->loop, inactivity_poll, connection),
		.timeout_ms = config->inactive * MSEC_PER_SEC,
		.min_bytes = MAX(config->inactive_bytes, 1),
		.active_at = connection_now(connection),
	};
	connection->inactivity = inactivity;
	if (inactivity->timer)
		inactivity_schedule(inactivity, inactivity->active_at);
	return inactivity->timer;
}

/* The data channel */

static void abort_unless(struct connection *connection, bool ok)
{
	if (!ok)
		connection_abort(connection, connection->ctx->dataplane->cause.text);
}

static uint16_t mss_for(const struct connection *connection)
{
	size_t relay_len = transport_relay_overhead(connection->transport);
	struct proto_mssfix mssfix = connection->mssfix;

	if (mssfix.mode != PROTO_MSSFIX_FIXED && mssfix.size > relay_len)
		mssfix.size -= relay_len;
	return proto_mss(mssfix, &connection->ncp,
			 connection->path.remote.sa.sa_family == AF_INET6,
			 connection->transport->tcp);
}

static const char *del_peer_reason_text(unsigned int reason)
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
	connection_end(owner, end, del_peer_reason_text(reason), NULL, LINGER_NONE_MS);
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

/* Ends a connection that needs @what, which the module lacks. A server sends @refusal. */
static void end_for_tun(struct connection *connection, const char *what, const char *refusal)
{
	struct dataplane *plane = connection->ctx->dataplane;
	const char *advice = plane->ops->advice_for_tun(plane);
	bool cc_exit = connection->ncp.cc_exit;
	char reason[256];

	snprintf(reason, sizeof(reason), "it needs %s, which the kernel module lacks; %s", what,
		 advice ?: "reconnecting on tun");
	if (connection->ctx->config->is_server)
		connection_close(connection, reason, refusal, LINGER_FULL_MS);
	else
		connection_end(connection,
			       advice ? CONNECTION_END_CLOSED : CONNECTION_END_NEEDS_TUN, reason,
			       cc_exit ? "EXIT" : NULL, cc_exit ? LINGER_EXIT_MS : LINGER_BRIEF_MS);
}

static void peer_compressed(void *owner)
{
	struct connection *connection = owner;

	if (connection->state != CONNECTION_OPEN)
		return;
	if (connection->offer.refuse_compression)
		log_warn("%s: its compressed packets are dropped, as 'allow-compression no' says; turn compression off there",
			 connection->label);
	else
		end_for_tun(connection, "decompression",
			    "RESTART,This server cannot receive compressed packets");
}

static const struct peer_events peer_events = {
	.gone = peer_gone,
	.floated = peer_floated,
	.key_needs_rekey = peer_key_needs_rekey,
	.compressed = peer_compressed,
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

/*
 * Deletes the lingering peers that would clash with @new in the data plane: on a client all of
 * them, and on a server those whose peer id or VPN address has been reassigned to @new.
 */
static void evict_lingering(const struct connection *new)
{
	struct connection *old, *next;

	DL_FOREACH_SAFE2(new->ctx->lingering, old, next, next_lingering) {
		if (new->ctx->config->is_server && old->ncp.peer_id != new->ncp.peer_id &&
		    !same_ip(&old->vpn_ipv4, &new->vpn_ipv4) &&
		    !same_ip(&old->vpn_ipv6, &new->vpn_ipv6))
			continue;
		delete_linger_peer(old);
		connection_abort(old, "its place is needed");
	}
}

bool connection_can_carry(struct connection *connection, const struct ncp_result *ncp)
{
	bool is_server = connection->ctx->config->is_server;
	struct errmsg cause;

	if (ncp_check_fragment(ncp, connection->key_msg, &cause))
		connection_close(connection, cause.text,
				 is_server ? "AUTH_FAILED,Only one end has 'fragment'" : NULL,
				 is_server ? LINGER_FULL_MS : LINGER_BRIEF_MS);
	else if (connection->ctx->dataplane->has_legacy_formats)
		return true;
	else if (ncp->cipher && ncp->cipher->cbc)
		end_for_tun(connection, ncp->cipher->name, PROTO_NO_SHARED_CIPHER);
	else if (ncp->fragment.size)
		end_for_tun(connection, "'fragment'", "RESTART");
	return connection->state == CONNECTION_OPEN;
}

bool connection_end_for_cbc(struct connection *connection)
{
	const struct ncp_offer *offer = &connection->offer;

	for (size_t i = 0; offer->aead_only && offer->ciphers[i]; i++) {
		if (offer->ciphers[i]->cbc) {
			end_for_tun(connection, "AES-CBC", PROTO_NO_SHARED_CIPHER);
			return true;
		}
	}
	return false;
}

static void set_mssfix(struct connection *connection, const struct config *config)
{
	connection->mssfix = config->has_mssfix ? config->mssfix :
			     proto_mssfix_default(config->tun_mtu, connection->ncp.fragment);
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
		.fragment = ncp->fragment,
		.decompress = !connection->offer.refuse_compression,
		.max_packet = MAX(config->tun_mtu, MIN_PACKET_LIMIT),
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
	connection->exit_notify = config->exit_notify;
	if (!connection_can_carry(connection, ncp))
		return false;
	connection->vpn_ipv4 = *vpn_ipv4;
	connection->vpn_ipv6 = *vpn_ipv6;
	set_mssfix(connection, config);
	spec.mss = mss_for(connection);

	evict_lingering(connection);
	connection->peer = plane->ops->add_peer(plane, &spec);
	if (!connection->peer)
		return connection_check_result(connection, -1, &plane->cause);
	if (inactivity_start(connection, config) && session_timer_start(connection, config))
		err = proto_session_start_data(connection->session, ncp,
					       connection_now(connection), &cause);
	else
		err = errmsg_set(&cause, "out of memory");
	if (!err && connection->peer && !format_check_start(connection))
		err = errmsg_set(&cause, "out of memory");
	return connection_check_result(connection, err, &cause);
}

bool connection_update_data(struct connection *connection, const struct config *config)
{
	struct dataplane *plane = connection->ctx->dataplane;
	struct peer_update update = {
		.ping_interval = config->ping,
		.ping_timeout = ping_timeout(config, connection->transport->tcp),
		.max_packet = MAX(config->tun_mtu, MIN_PACKET_LIMIT),
	};

	set_mssfix(connection, config);
	update.mss = mss_for(connection);
	abort_unless(connection, plane->ops->update_peer(plane, connection->peer, &update));
	return connection->state == CONNECTION_OPEN;
}

bool connection_set_addresses(struct connection *connection, const struct ovpn_ip *vpn_ipv4,
			      const struct ovpn_ip *vpn_ipv6)
{
	struct dataplane *plane = connection->ctx->dataplane;

	connection->vpn_ipv4 = *vpn_ipv4;
	connection->vpn_ipv6 = *vpn_ipv6;
	evict_lingering(connection);
	abort_unless(connection,
		     plane->ops->set_addresses(plane, connection->peer, vpn_ipv4, vpn_ipv6));
	return connection->state == CONNECTION_OPEN;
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

/* Callbacks of the control channel session */

static void session_send(void *owner, const uint8_t *packet, size_t len)
{
	struct connection *connection = owner;
	struct dataplane *plane = connection->ctx->dataplane;
	struct dataplane_peer *peer = connection->peer ?: connection->linger_peer;
	const char *error = NULL;

	if (connection->state == CONNECTION_FINISHED)
		return;

	if (!peer) {
		int err = transport_send(connection->transport, &connection->path,
					 packet, len);

		if (err)
			error = strerror(-err);
	} else if (!plane->ops->send_control(plane, peer, packet, len)) {
		error = plane->cause.text;
	}

	/* The session retransmits. A server logs nothing for an unauthenticated peer. */
	if (error && !connection->send_failed &&
	    (connection->tls_authenticated || !connection->ctx->config->is_server)) {
		log_warn("%s: cannot send: %s", connection->label, error);
		connection->send_failed = true;
	}
}

static void on_verified(struct connection *connection, const char *refusal)
{
	uint64_t now = connection_now(connection);

	if (refusal)
		proto_session_refuse(connection->session, refusal, now);
	else
		proto_session_proceed(connection->session, now);
	connection_schedule(connection);
}

static void session_check_metadata(void *owner, const struct proto_metadata *metadata)
{
	verify_metadata(owner, metadata, on_verified);
}

static void session_check_certificate(void *owner, const struct proto_identity *peer)
{
	struct connection *connection = owner;

	if (!connection->tls_authenticated)
		connection->identity = *peer;
	verify_certificate(connection, on_verified);
}

static void on_signed(void *arg, const struct sign_block *signature, const char *why)
{
	struct connection *connection = arg;

	proto_session_signed(connection->session, signature ? signature->data : NULL,
			     signature ? signature->len : 0, why, connection_now(connection));
	connection_schedule(connection);
}

static void session_sign(void *owner, const struct proto_sign_request *request, bool rekey)
{
	struct connection *connection = owner;

	signer_start(connection->ctx->signer, &connection->sign_job, request, rekey, on_signed,
		     connection);
}

static void session_hello(void *owner)
{
	struct connection *connection = owner;

	if (connection->events->hello)
		connection->events->hello(connection->owner);
	else
		connection_begin_tls(connection);
}

static void session_tls_answered(void *owner)
{
	struct connection *connection = owner;

	if (connection->events->tls_answered)
		connection->events->tls_answered(connection->owner);
}

static void on_tls_step_done(void *arg, struct proto_tls_step *step)
{
	struct connection *connection = arg;

	proto_session_resume_tls(connection->session, step, connection_now(connection));
	connection_schedule(connection);
}

static bool session_run_tls(void *owner, struct proto_tls_step *step, bool rekey)
{
	struct connection *connection = owner;
	struct cpu_pool *pool = connection->ctx->tls_pool;

	return pool && tls_job_start(pool, &connection->tls_job, step, rekey, on_tls_step_done,
				     connection);
}

/* The peer's first key method 2 message shows that TLS has authenticated it. */
static void set_authenticated(struct connection *connection)
{
	if (connection->tls_authenticated)
		return;
	connection->tls_authenticated = true;
	connection->key_msg = proto_session_key_msg(connection->session);
	connection_rename(connection, connection->identity.common_name);
	log_detail("%s: authenticated over %s as %s", connection->label,
		   proto_session_tls_version(connection->session),
		   *connection->identity.subject ? connection->identity.subject :
						   "one without a certificate");
}

static void session_check_login(void *owner, const struct key_method_msg *key_msg,
				bool rekey)
{
	struct connection *connection = owner;

	set_authenticated(connection);
	if (connection->events->check_login)
		connection->events->check_login(connection->owner, key_msg, rekey);
	else
		connection_approve(connection);
}

static void session_need_login(void *owner, bool rekey)
{
	struct connection *connection = owner;

	if (connection->events->need_login)
		connection->events->need_login(connection->owner, rekey);
	else
		connection_send_login(connection, NULL, NULL);
}

static void session_authenticated(void *owner, const struct key_method_msg *key_msg)
{
	struct connection *connection = owner;

	set_authenticated(connection);
	connection->events->authenticated(connection->owner, key_msg);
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
	struct dataplane *plane = connection->ctx->dataplane;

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
	struct dataplane *plane = connection->ctx->dataplane;

	abort_unless(connection, plane->ops->swap_keys(plane, connection->peer));
}

static void session_retire_key(void *owner)
{
	struct connection *connection = owner;
	struct dataplane *plane = connection->ctx->dataplane;

	abort_unless(connection, plane->ops->retire_key(plane, connection->peer));
}

static bool session_peer_uses_key(void *owner)
{
	struct connection *connection = owner;
	struct dataplane *plane = connection->ctx->dataplane;
	struct ovpn_peer_info info;

	return plane->ops->peer_info(plane, connection->peer, &info) &&
	       info.keys[OVPN_KEY_SLOT_PRIMARY].rx_packet_id;
}

static void session_rekey_failed(void *owner, const char *cause)
{
	const struct connection *connection = owner;

	log_warn("%s: a rekey failed, so the old key stays in use while we try again: %s",
		 connection->label, cause);
}

static void session_ended(void *owner, const char *cause)
{
	struct connection *connection = owner;
	bool was_open = connection->state == CONNECTION_OPEN;

	connection->state = CONNECTION_FINISHED;
	if (!was_open)
		return;
	if (proto_session_refused_peer(connection->session))
		connection->end = CONNECTION_END_CERTIFICATE;
	else if (proto_session_was_abandoned(connection->session))
		connection->end = CONNECTION_END_ABANDONED;
	else
		connection->end = CONNECTION_END_TLS;
	notify_down(connection, cause, false);
}

static const struct proto_session_ops session_ops = {
	.send = session_send,
	.check_metadata = session_check_metadata,
	.check_certificate = session_check_certificate,
	.check_login = session_check_login,
	.need_login = session_need_login,
	.sign = session_sign,
	.hello = session_hello,
	.tls_answered = session_tls_answered,
	.run_tls = session_run_tls,
	.authenticated = session_authenticated,
	.message = session_message,
	.install_key = session_install_key,
	.swap_keys = session_swap_keys,
	.retire_key = session_retire_key,
	.peer_uses_key = session_peer_uses_key,
	.rekey_failed = session_rekey_failed,
	.ended = session_ended,
};

/* The owner's calls into the control channel */

void connection_set_path(struct connection *connection, const struct path *path)
{
	const char *name = connection->name;

	connection->path = *path;
	snprintf(connection->label, sizeof(connection->label), "%s%s%s", name,
		 *name ? "/" : "", endpoint_text(&path->remote).s);
}

void connection_rename(struct connection *connection, const char *common_name)
{
	memccpy(connection->name, common_name, '\0', sizeof(connection->name) - 1);
	connection_set_path(connection, &connection->path);
}

void connection_set_offer(struct connection *connection, const struct config *config)
{
	connection->offer = settings_ncp_offer(connection->ctx, config, connection->transport->tcp);
}

void connection_begin_tls(struct connection *connection)
{
	if (connection->state != CONNECTION_OPEN)
		return;
	proto_session_begin_tls(connection->session, connection_now(connection));
	connection_schedule(connection);
}

void connection_turn_away(struct connection *connection, const char *reason)
{
	if (connection->state == CONNECTION_OPEN)
		proto_session_send_busy(connection->session, connection_now(connection));
	connection_abort(connection, reason);
}

void connection_approve(struct connection *connection)
{
	if (connection->state != CONNECTION_OPEN)
		return;
	proto_session_approve(connection->session, connection_now(connection));
	connection_schedule(connection);
}

void connection_send_login(struct connection *connection, const char *username,
			   const char *password)
{
	if (connection->state != CONNECTION_OPEN)
		return;
	proto_session_login(connection->session, username ?: "", password ?: "",
			    connection_now(connection));
	connection_schedule(connection);
}

void connection_defer_login(struct connection *connection, unsigned int seconds,
			    const char *info)
{
	char text[PROTO_MAX_MESSAGE + 2];
	int err;

	if (connection->state != CONNECTION_OPEN)
		return;
	snprintf(text, sizeof(text), "INFO_PRE,%s", info ?: "");
	err = proto_session_defer(connection->session, seconds, connection_now(connection));
	connection_schedule(connection);
	if (err || (info && !connection_send(connection, text)))
		connection_close(connection,
				 "the notice of a pending login cannot be sent, or is too long",
				 "AUTH_FAILED", LINGER_FULL_MS);
}

static void on_rechecked(void *arg, enum crl_verdict verdict, const char *why)
{
	struct connection *connection = arg;

	connection->recheck = NULL;
	if (verdict == CRL_REFUSED)
		connection_end(connection, CONNECTION_END_CERTIFICATE, why,
			       connection->ctx->config->is_server ? "RESTART" : NULL,
			       LINGER_EXIT_MS);
}

void connection_recheck(struct connection *connection)
{
	STACK_OF(X509) *chain = proto_session_chain(connection->session);
	struct connection_ctx *ctx = connection->ctx;

	if (connection->state != CONNECTION_OPEN)
		return;
	proto_session_set_tls(connection->session, ctx->credentials->tls);
	if (!chain)
		return;

	crl_check_cancel(connection->recheck);
	connection->recheck = crl_check_start(ctx->loop, ctx->credentials, chain,
					      connection->tls_authenticated, on_rechecked,
					      connection);
	if (!connection->recheck)
		connection_abort(connection, "out of memory");
}

bool connection_negotiate_p2p(struct connection *connection, struct ncp_result *ncp)
{
	struct errmsg cause;

	if (!proto_session_negotiate_p2p(connection->session, ncp, &cause))
		return true;
	connection_end(connection, CONNECTION_END_TLS, cause.text, NULL, LINGER_BRIEF_MS);
	return false;
}

bool connection_send(struct connection *connection, const char *text)
{
	int err;

	if (connection->state != CONNECTION_OPEN)
		return false;
	err = proto_session_send(connection->session, text, connection_now(connection));
	connection_schedule(connection);
	return !err;
}

bool connection_push(struct connection *connection, const char *const *options,
		     size_t count)
{
	struct errmsg cause;
	int err = proto_push_send(connection->session, options, count,
				  connection_now(connection), &cause);

	return connection_check_result(connection, err, &cause);
}

bool connection_push_update(struct connection *connection, const char *const *options,
			    size_t count)
{
	struct errmsg cause;
	int err = proto_push_send_update(connection->session, options, count,
					 connection_now(connection), &cause);

	return connection_check_result(connection, err, &cause);
}

bool connection_receive(struct connection *connection, const uint8_t *packet,
			size_t len, struct errmsg *cause)
{
	int err;

	if (connection->state == CONNECTION_FINISHED)
		return !errmsg_set(cause, "the connection has ended");
	err = proto_session_receive(connection->session, packet, len,
				    connection_now(connection), cause);
	connection_schedule(connection);
	return !err;
}

/* Opening */

static struct proto_session *open_session(struct connection *connection,
					  const struct config *config,
					  const struct proto_session_ids *session_ids,
					  bool outgoing)
{
	uint64_t now = connection_now(connection);
	struct proto_session_config settings;

	if (!settings_make(&settings, connection->ctx, config, connection->transport->tcp))
		return NULL;
	settings.sends_first_reset = outgoing;
	connection->peer_info = (char *)settings.peer_info;
	connection->offer = settings.offer;
	if (session_ids)
		return proto_session_accept(&settings, &session_ops, connection,
					    session_ids, now, time(NULL));
	return proto_session_new(&settings, &session_ops, connection, now, time(NULL));
}

/* @init has the members that the owner supplies. */
static struct connection *connection_create(const struct connection *init,
					    const struct config *config,
					    const struct proto_session_ids *session_ids,
					    bool outgoing)
{
	struct connection *connection = malloc(sizeof(*connection));

	if (!connection)
		return NULL;
	*connection = *init;
	connection->linger_end = PROTO_NEVER;
	connection_set_path(connection, &init->path);

	connection->timer = timer_new(init->ctx->loop, on_timer, connection);
	connection->session = open_session(connection, config, session_ids, outgoing);
	if (!connection->timer || !connection->session) {
		connection_free(connection);
		return NULL;
	}
	connection_schedule(connection);
	return connection;
}

struct connection *connection_new(struct connection_ctx *ctx,
				  struct transport *transport,
				  const struct path *path,
				  const struct proto_session_ids *session_ids,
				  const struct connection_events *events,
				  void *owner)
{
	const struct connection init = { ctx, events, owner, transport, .path = *path };

	return connection_create(&init, ctx->config, session_ids, false);
}

struct connection *connection_initiate(struct connection_ctx *ctx,
				       const struct config *config,
				       struct transport *transport,
				       const struct path *path,
				       const struct connection_events *events,
				       void *owner)
{
	const struct connection init = { ctx, events, owner, transport, .path = *path };

	return connection_create(&init, config, NULL, true);
}
