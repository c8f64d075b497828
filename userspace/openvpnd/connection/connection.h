/* SPDX-License-Identifier: MIT */
/*
 * A connection to one peer, on a client or a server. It joins the control channel
 * (struct proto_session) to a timer, a transport and, once the data channel has
 * started, a peer of the data plane. Its owner is a server's client instance or a
 * client's connection attempt.
 *
 * A connection ends in two steps. ->down() runs once, inside the call that closes
 * the connection, after data traffic has stopped. ->released() runs later, from
 * the event loop, and the connection is freed when it returns. So any callback may
 * close any connection and go on using the pointer.
 *
 * In each TLS handshake, the connection verifies the peer's certificate, checks
 * crl-verify, and runs tls-crypt-v2-verify and tls-verify, before it asks its owner
 * about the login. A rekey cannot change the peer's identity.
 */
#ifndef OPENVPND_CONNECTION_CONNECTION_H
#define OPENVPND_CONNECTION_CONNECTION_H

#include "connection/signer.h"
#include "connection/verify.h"
#include "credentials/credentials.h"
#include "dataplane/dataplane.h"
#include "hooks/env.h"
#include "proto/message.h"
#include "proto/session.h"

/*
 * How long a closed connection lingers, to retransmit its final control message or
 * to acknowledge the peer's.
 */
#define LINGER_NONE_MS	0
#define LINGER_BRIEF_MS	200
#define LINGER_EXIT_MS	2000
#define LINGER_FULL_MS	5000

/* What all connections of a daemon share. A reload changes the config and the credentials. */
struct connection_ctx {
	uv_loop_t *loop;
	const struct config *config;
	const struct credentials *credentials;
	struct dataplane *dataplane;
	struct signer *signer;		/* of a private key that is not in a file */
	struct cpu_pool *tls_pool;	/* for TLS handshakes; with NULL they run on the loop */
	/* Returns the variables that every hook gets, for the caller to free. */
	struct env *(*new_env)(struct connection_ctx *ctx);

	/* Closed connections that keep a data-plane peer only for its TCP stream. */
	struct connection *lingering;
};

/* The owner's callbacks. After ->down(), only ->released() runs. */
struct connection_events {
	/*
	 * Optional, but both or neither, for a TLS server. The first handshake waits after
	 * ->hello() for connection_begin_tls(), as in struct proto_session_ops.
	 */
	void (*hello)(void *owner);
	void (*tls_answered)(void *owner);
	/*
	 * Optional, for a TLS server: the peer's key method 2 message, with its
	 * username and password, has arrived. Runs in every handshake, which then
	 * waits for connection_approve() or connection_close(), at most for
	 * hand-window. @key_msg is valid until this returns.
	 */
	void (*check_login)(void *owner, const struct key_method_msg *key_msg, bool rekey);
	/*
	 * Optional, for a TLS client: the server has been verified. Runs in every
	 * handshake, which then waits for connection_send_login(), at most for
	 * hand-window.
	 */
	void (*need_login)(void *owner, bool rekey);
	/*
	 * The first handshake is complete, login included. connection_start_data()
	 * or connection_close() must follow within hand-window. @key_msg is
	 * connection->key_msg.
	 */
	void (*authenticated)(void *owner, const struct key_method_msg *key_msg);
	/*
	 * A control message, for proto_message_parse(). One may arrive while the
	 * handshake waits for connection_approve().
	 */
	void (*message)(void *owner, const char *text);
	/* Optional. The peer has floated, and connection->path is its new path. */
	void (*floated)(void *owner);
	/* If the data channel had started, @reason ends with its traffic counters. */
	void (*down)(void *owner, const char *reason);
	void (*released)(void *owner);
};

enum connection_state {
	CONNECTION_OPEN,
	CONNECTION_LINGERING,	/* closed, but still exchanges control packets */
	CONNECTION_FINISHED,	/* its timer is about to free it */
};

/* Why a connection went down. */
enum connection_end {
	CONNECTION_END_CLOSED,		/* by its owner, or by a local failure */
	CONNECTION_END_TLS,		/* a handshake or a rekey failed */
	CONNECTION_END_CERTIFICATE,	/* we refused the peer's certificate or tls-crypt-v2 key */
	CONNECTION_END_ABANDONED,	/* the server gave up a rekey, and expects a new session */
	CONNECTION_END_INACTIVE,	/* the option "inactive" */
	CONNECTION_END_SESSION_TIMEOUT,	/* the option "session-timeout" */
	CONNECTION_END_EXPIRED,		/* ping-restart or ping-exit */
	CONNECTION_END_EXIT,		/* the peer's exit notification in the data channel */
	CONNECTION_END_TRANSPORT,	/* the TCP stream was closed, reset or corrupt */
	CONNECTION_END_NEEDS_TUN,	/* the owner is to replace the module with tun, and retry */
};

/* The owner may read the members. */
struct connection {
	struct connection_ctx *ctx;
	const struct connection_events *events;
	void *owner;
	struct transport *transport;	/* the owner keeps it open until ->released() */
	struct path path;

	enum connection_state state;
	bool send_failed;		/* a failure has been logged, and no more will be */
	struct proto_session *session;
	struct ncp_offer offer;
	struct timer *timer;		/* for the session's deadline and for @linger_end */
	uint64_t linger_end;
	char *peer_info;		/* the extra peer-info lines that we send */
	struct verify verify;
	struct plugin_client *plugin_client;	/* a server's instance sets it */
	struct sign_job *sign_job;
	struct tls_job *tls_job;
	struct crl_check *recheck;	/* of connection_recheck() */

	/* Set before the first ->check_login() or ->authenticated(). */
	bool tls_authenticated;		/* the login may still be refused */
	struct proto_identity identity;	/* empty without a certificate */
	const struct key_method_msg *key_msg;	/* the peer's first, without the password */
	char name[256];			/* the common name, or see connection_rename() */
	char label[256 + sizeof(struct ip_text)];	/* "name/address", for the log */

	/* Set by connection_start_data(). */
	struct ncp_result ncp;
	struct proto_mssfix mssfix;
	struct ovpn_ip vpn_ipv4, vpn_ipv6;
	struct dataplane_peer *peer;	/* NULL again from ->down() on */
	struct inactivity *inactivity;
	struct timer *session_timer;	/* for "session-timeout" */
	struct format_check *format_check;
	unsigned int exit_notify;	/* "explicit-exit-notify" */

	/* Set before ->down(). */
	enum connection_end end;
	struct traffic traffic;
	struct dataplane_peer *linger_peer;	/* carries the final message over TCP */
	struct connection *prev_lingering, *next_lingering;
};

/*
 * An incoming connection. Over UDP, @session_ids comes from the HMAC cookie handshake
 * (proto/cookie.h); without that handshake it is NULL. Returns NULL if out of memory.
 */
struct connection *connection_new(struct connection_ctx *ctx, struct transport *transport,
				  const struct path *path,
				  const struct proto_session_ids *session_ids,
				  const struct connection_events *events, void *owner);

/*
 * An outgoing connection, which sends the first reset in either TLS role. @config is
 * that of the remote, and may have the keys and the MTU of a <connection> block.
 */
struct connection *connection_initiate(struct connection_ctx *ctx, const struct config *config,
				       struct transport *transport, const struct path *path,
				       const struct connection_events *events, void *owner);

/*
 * Takes a control packet. Returns false if the packet was dropped. Anyone on the
 * network can cause that, so limit the rate at which @cause is logged.
 */
bool connection_receive(struct connection *connection, const uint8_t *packet, size_t len,
			struct errmsg *cause);
void connection_set_path(struct connection *connection, const struct path *path);

/* Answers ->hello(). Does nothing once closed. */
void connection_begin_tls(struct connection *connection);
/* Closes a connection that is not @tls_authenticated yet, and has its client try again. */
void connection_turn_away(struct connection *connection, const char *reason);

/* Accepts the login that ->check_login() reported. Does nothing once closed. */
void connection_approve(struct connection *connection);
/* Answers ->need_login(). Keeps neither string; NULL means "". Does nothing once closed. */
void connection_send_login(struct connection *connection, const char *username,
			   const char *password);
/*
 * Sends a client AUTH_PENDING, then "INFO_PRE,@info" unless @info is NULL. The handshake
 * then waits @seconds, within the limit of proto_session_defer(). Does nothing once closed.
 */
void connection_defer_login(struct connection *connection, unsigned int seconds,
			    const char *info);
/*
 * After a reload or a change of the CRL: uses the context's credentials for later rekeys,
 * and verifies the peer's certificate against them in a worker thread. The connection is
 * closed if the certificate no longer passes. Does nothing once closed.
 */
void connection_recheck(struct connection *connection);

/* For username-as-common-name: changes connection->name and connection->label. */
void connection_rename(struct connection *connection, const char *common_name);

/*
 * Adds the hook variables that describe the peer: untrusted_ip[6], untrusted_port,
 * common_name, tls_id_N, tls_serial[_hex]_N, tls_digest[_sha256]_N, X509_N_FIELD, those
 * of "x509-track", and the IV_ and UV_ variables of its peer-info. It works until ->released().
 */
void connection_fill_env(const struct connection *connection, struct env *env);
/* Sets exported_keying_material, if the config asks for it. Returns false if that fails. */
bool connection_export_to_env(const struct connection *connection, struct env *env);

/* Rebuilds connection->offer from a server's config for this one client. */
void connection_set_offer(struct connection *connection, const struct config *config);

/*
 * In point-to-point mode, call this in ->authenticated() to choose the data channel's
 * parameters, since nothing is pushed. On failure the connection has been closed.
 */
bool connection_negotiate_p2p(struct connection *connection, struct ncp_result *ncp);

/* Returns whether the data plane can run @ncp with this peer, or closes the connection. */
bool connection_can_carry(struct connection *connection, const struct ncp_result *ncp);

/* For a refused offer. If that left out AES-CBC, ends the connection so that tun is tried. */
bool connection_end_for_cbc(struct connection *connection);

/*
 * Adds the peer to the data plane and installs its first key. On a server, @vpn_ipv4 and
 * @vpn_ipv6 are the client's tunnel addresses. On failure the connection has been closed.
 */
bool connection_start_data(struct connection *connection, const struct config *config,
			   const struct ncp_result *ncp, const struct ovpn_ip *vpn_ipv4,
			   const struct ovpn_ip *vpn_ipv6);
/* Takes up the keepalive and the MTU of @config. On failure the connection has been closed. */
bool connection_update_data(struct connection *connection, const struct config *config);
/* Changes the peer's VPN addresses. On failure the connection has been closed. */
bool connection_set_addresses(struct connection *connection, const struct ovpn_ip *vpn_ipv4,
			      const struct ovpn_ip *vpn_ipv6);
/* Send PUSH_REPLY and PUSH_UPDATE. On failure the connection has been closed. */
bool connection_push(struct connection *connection, const char *const *options, size_t count);
bool connection_push_update(struct connection *connection, const char *const *options,
			    size_t count);

/* The traffic so far, or the total once closed. False if the data plane does not answer. */
bool connection_traffic(const struct connection *connection, struct traffic *traffic);

/* Queues a control message. False if it is too long or the connection is closed. */
bool connection_send(struct connection *connection, const char *text);

/*
 * For explicit-exit-notify: closes with the control message EXIT or, if the peer does
 * not support that, after @count exit notifications in the data channel.
 */
void connection_send_exit(struct connection *connection, enum connection_end end,
			  const char *reason, unsigned int count);

/*
 * @final_msg is a last control message such as "AUTH_FAILED", or NULL. A second call can
 * only shorten the time for which the connection lingers.
 */
void connection_close(struct connection *connection, const char *reason, const char *final_msg,
		      unsigned int linger_ms);

static inline void connection_abort(struct connection *connection, const char *reason)
{
	connection_close(connection, reason, NULL, LINGER_NONE_MS);
}

#endif
