/* SPDX-License-Identifier: MIT */
/*
 * One peer, in either role: its control session, tied to a clock, a transport
 * and, once there are keys, a peer of the data plane.
 *
 * A connection ends in two steps. ->down() runs once, inside whichever call
 * closes it, and by then it has left the data plane. ->released() runs later,
 * from the loop, and the connection is freed when it returns. So any callback
 * may close any connection, and go on using it.
 *
 * For every key, the connection itself checks the peer's certificate, consults
 * crl-verify, and runs tls-crypt-v2-verify and tls-verify. Its owner hears only
 * of a peer that has passed. A rekey cannot change who the peer is.
 */
#ifndef OPENVPND_CONNECTION_CONNECTION_H
#define OPENVPND_CONNECTION_CONNECTION_H

#include "credentials/credentials.h"
#include "dataplane/dataplane.h"
#include "hooks/env.h"
#include "proto/message.h"
#include "proto/session.h"

/* How long a closed connection stays to repeat its last words, or to ack. */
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
	/* Returns the variables that every hook gets, for the caller to free. */
	struct env *(*new_env)(struct connection_ctx *ctx);

	/* Connections that are down, and keep a peer only for its TCP stream. */
	struct connection *lingering;
};

/* Only ->released() runs after ->down(). */
struct connection_events {
	/*
	 * Optional, for a TLS server; it runs for every key. The key waits for
	 * connection_approve() or connection_close(), now or later, and
	 * hand-window ends the wait. @key_msg lasts until this returns.
	 */
	void (*check_login)(void *owner, const struct key_method_msg *key_msg, bool rekey);
	/*
	 * Optional, for a TLS client; it runs for every key, once the server is
	 * trusted. The key waits likewise, for connection_send_login().
	 */
	void (*need_login)(void *owner, bool rekey);
	/*
	 * Once, after those. connection_start_data() or connection_close() must
	 * follow, now or within hand-window. @key_msg is connection->hello.
	 */
	void (*authenticated)(void *owner, const struct key_method_msg *key_msg);
	/* See proto_message_parse(). It may come during ->check_login()'s wait. */
	void (*message)(void *owner, const char *text);
	/* Optional. The path has changed. */
	void (*floated)(void *owner);
	/* If there was a data channel, @reason ends with its counters. */
	void (*down)(void *owner, const char *reason);
	void (*released)(void *owner);
};

enum connection_state {
	CONNECTION_OPEN,
	CONNECTION_LINGERING,
	CONNECTION_FINISHED,
};

/* Why it went down. */
enum connection_end {
	CONNECTION_END_CLOSED,		/* by its owner, or a local failure */
	CONNECTION_END_TLS,		/* a handshake or a rekey failed */
	CONNECTION_END_CERTIFICATE,	/* the same, because we refused the peer's */
	CONNECTION_END_ABANDONED,	/* the server gave up a rekey, and would take us anew */
	CONNECTION_END_INACTIVE,
	CONNECTION_END_EXPIRED,		/* ping-restart or ping-exit */
	CONNECTION_END_EXIT,		/* the peer's exit notice, as data */
	CONNECTION_END_TRANSPORT,
};

/* The checks of the peer that are under way. */
struct verify {
	struct crl_check *check, *recheck;
	struct hook *hook;
	int depth;	/* of the certificate that tls-verify has */
};

/* Owners may read it. */
struct connection {
	struct connection_ctx *ctx;
	const struct connection_events *events;
	void *owner;
	struct transport *transport;	/* the owner's, until ->released() */
	struct path path;

	enum connection_state state;
	struct proto_session *session;
	struct ncp_offer offer;
	struct timer *timer;
	uint64_t linger_end;
	bool send_failed;
	char *peer_info;
	struct verify verify;

	/* From the first ->check_login() or ->authenticated() on. */
	bool authenticated;
	struct proto_identity identity;	/* empty without a certificate */
	const struct key_method_msg *key_msg;	/* the first, less its password */
	char name[256];			/* the common name, unless renamed */
	char label[256 + sizeof(struct ip_text)];	/* for the log */

	struct ncp_result ncp;
	struct proto_mssfix mssfix;
	struct ovpn_ip vpn_ipv4, vpn_ipv6;
	struct dataplane_peer *peer;
	struct idle_watch *idle;

	/* From ->down() on. */
	enum connection_end end;
	struct traffic traffic;
	struct dataplane_peer *linger_peer;	/* carries last words over TCP */
	struct connection *prev_lingering, *next_lingering;
};

/*
 * For a peer that came to us; @session_ids is the gate's, over UDP. NULL means no
 * memory.
 */
struct connection *connection_new(struct connection_ctx *ctx,
				  struct transport *transport,
				  const struct path *path,
				  const struct proto_session_ids *session_ids,
				  const struct connection_events *events,
				  void *owner);

/*
 * For a peer that we go to, in either TLS role. @config is the remote's, which
 * may have the keys and the MTU of a <connection> block.
 */
struct connection *connection_dial(struct connection_ctx *ctx,
				   const struct config *config,
				   struct transport *transport,
				   const struct path *path,
				   const struct connection_events *events,
				   void *owner);

/* False if the packet was dropped, which anyone can provoke. */
bool connection_receive(struct connection *connection, const uint8_t *packet,
			size_t len, struct errmsg *cause);
void connection_set_path(struct connection *connection, const struct path *path);

/* These four do nothing once the connection is down. */
void connection_approve(struct connection *connection);
/* Neither string is kept. NULL is the same as "". */
void connection_send_login(struct connection *connection, const char *username,
			   const char *password);
/*
 * Tells a client AUTH_PENDING, then "INFO_PRE,@info" unless that is NULL, and
 * waits @seconds from now for the login, or as long as the client would.
 */
void connection_defer_login(struct connection *connection, unsigned int seconds,
			    const char *info);
/*
 * After a reload: takes up the daemon's new credentials for later rekeys, and
 * checks the peer's certificate against them and the CRL. If it no longer
 * passes, the connection is closed a moment later.
 */
void connection_recheck(struct connection *connection);

/* For username-as-common-name: changes its name and its label. */
void connection_rename(struct connection *connection, const char *common_name);

/*
 * Adds what is known of the peer: untrusted_ip[6], untrusted_port, common_name,
 * tls_id_N, tls_serial[_hex]_N, tls_digest[_sha256]_N, X509_N_FIELD,
 * and the IV_ and UV_ variables of its peer-info. It works until ->released().
 */
void connection_fill_env(const struct connection *connection, struct env *env);

/* Makes connection->offer anew, from a config with a client's own options. */
void connection_set_offer(struct connection *connection,
			  const struct config *config);

/*
 * Point-to-point, in ->authenticated(): the terms, which need no push. If this
 * fails, the connection has been closed.
 */
bool connection_agree_p2p(struct connection *connection, struct ncp_result *ncp);

/*
 * Opens the data channel; the VPN addresses are a server's client's. If this
 * or the next one fails, the connection has been closed.
 */
bool connection_start_data(struct connection *connection,
			   const struct config *config,
			   const struct ncp_result *ncp,
			   const struct ovpn_ip *vpn_ipv4,
			   const struct ovpn_ip *vpn_ipv6);
bool connection_push(struct connection *connection, const char *const *options,
		     size_t count);

/* So far, or in all once it is down. False if the data plane does not answer. */
bool connection_traffic(const struct connection *connection, struct traffic *traffic);

/* Queues a control message. False if it is too long or the connection is down. */
bool connection_send(struct connection *connection, const char *text);

/* Closes with EXIT or, if the peer does not know that, @notices in the data channel. */
void connection_send_exit(struct connection *connection, enum connection_end end,
			  const char *reason, unsigned int notices);

/* @final_msg may be NULL. A second call can only shorten the linger. */
void connection_close(struct connection *connection, const char *reason,
		      const char *final_msg, unsigned int linger_ms);

static inline void connection_abort(struct connection *connection,
				    const char *reason)
{
	connection_close(connection, reason, NULL, LINGER_NONE_MS);
}

#endif
