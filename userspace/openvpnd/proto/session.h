/* SPDX-License-Identifier: MIT */
/*
 * The control channel with one peer, from the first reset through every rekey.
 *
 * A session has no socket and no clock. @now is in milliseconds on any
 * monotonic clock; @wall_clock only stamps wrapped packets. After each call
 * that takes @now, ask proto_session_deadline() and set a timer for
 * proto_session_tick().
 *
 * The owner is the code that created the session and implements its callbacks.
 * Callbacks run inside the calls that take @now. They may call any function here
 * except proto_session_receive(), proto_session_tick() and proto_session_free().
 *
 *   client                                server
 *   proto_session_new()                   proto_session_new() or _accept()
 *                                         ->check_metadata()       waits
 *                                         ->hello()                waits
 *                                         ->tls_answered()
 *   ->check_certificate()     waits       ->check_certificate()    waits
 *   ->need_login()            waits       ->check_login()          waits
 *                                         ->authenticated()
 *                                           ncp_choose()
 *   ->authenticated()                       proto_session_start_data()
 *     ncp_result_init()                    ->install_key(primary)
 *   ->message("PUSH_REPLY,...")  <-------   proto_push_send()
 *     proto_pull_add(), ncp_pull()
 *     proto_session_start_data()
 *     ->install_key(primary)
 *
 * Then, at each rekey: the checks of certificate and login again,
 * ->install_key(secondary), ->swap_keys() once the peer has the key too, and
 * ->retire_key() unless another rekey comes first. A rekey ends the session only
 * if we refuse the peer, or it has not succeeded by the end of tran-window.
 */
#ifndef OPENVPND_PROTO_SESSION_H
#define OPENVPND_PROTO_SESSION_H

#include "proto/cookie.h"
#include "proto/keys.h"
#include "proto/tls.h"

#define PROTO_NEVER		UINT64_MAX
#define PROTO_MAX_MESSAGE	1023	/* characters in a control message that we send */

/* A session copies this and takes references to @tls and @wrap. @peer_info must outlive it. */
struct proto_session_config {
	const struct proto_tls *tls;	/* decides who is the server */
	const struct proto_wrap *wrap;	/* never NULL: see PROTO_WRAP_NONE */
	struct ncp_offer offer;
	const char *peer_info;		/* more KEY=value lines, or NULL */
	bool tcp;
	bool sends_first_reset;		/* a TLS server that connects to its peer */
	unsigned int max_packet_size;	/* without IP and UDP headers; 0 is the default */
	unsigned int tls_timeout;	/* seconds; 0 means 1 */
	unsigned int hand_window;	/* seconds */
	unsigned int tran_window;	/* seconds */
	unsigned int reneg_sec;		/* seconds; 0 leaves rekeying to the peer */
	unsigned int reneg_jitter;	/* rekey up to this many seconds early, at random */
};

struct proto_tls_step;

/* Pointers that are passed to a callback are valid until it returns. */
struct proto_session_ops {
	/* May drop the packet, even on TCP: it is sent again until acked. */
	void (*send)(void *owner, const uint8_t *packet, size_t len);

	/*
	 * check_metadata, check_certificate, check_login and need_login are optional.
	 * After each, the handshake waits for the function that its comment names, or
	 * for proto_session_refuse() or proto_session_close(). The answer may come at
	 * once or later, and hand-window ends the wait.
	 */
	/*
	 * The metadata of a tls-crypt-v2 client's key, before any of the client's bytes
	 * reach TLS. Answer with proto_session_proceed().
	 */
	void (*check_metadata)(void *owner, const struct proto_metadata *metadata);
	/*
	 * The certificate has passed struct proto_peer_rules and, at a rekey, names the
	 * same peer as before. See proto_session_chain(). @peer is empty if the client
	 * sent no certificate. Answer with proto_session_proceed().
	 */
	void (*check_certificate)(void *owner, const struct proto_identity *peer);
	/*
	 * Server only: the client's user name and password. A user name, once given,
	 * cannot change at a rekey. Answer with proto_session_approve().
	 */
	void (*check_login)(void *owner, const struct key_method_msg *key_msg, bool rekey);
	/* Client only. Answer with proto_session_login(). */
	void (*need_login)(void *owner, bool rekey);
	/*
	 * Only with an external key, in each TLS handshake. Answer with
	 * proto_session_signed(). A new request replaces one that has not been answered.
	 */
	void (*sign)(void *owner, const struct proto_sign_request *request, bool rekey);

	/*
	 * Optional, but both or neither, for a server's first handshake. In ->hello(), the
	 * ClientHello has come and nothing has been computed. Answer with
	 * proto_session_begin_tls(). ->tls_answered() follows once TLS has dealt with that
	 * record, and again for each further flight that it writes, and when it is done.
	 */
	void (*hello)(void *owner);
	void (*tls_answered)(void *owner);
	/*
	 * Optional. Offers a @step of the TLS handshake, to be run on another thread: see
	 * tls_step.h. Return false to have the session run it. Otherwise @step is the owner's,
	 * and goes to proto_session_resume_tls() once it has run. The owner may free it
	 * instead when the session has ended, or has offered another.
	 */
	bool (*run_tls)(void *owner, struct proto_tls_step *step, bool rekey);

	/*
	 * Runs once, when the first handshake is complete. proto_session_start_data()
	 * or proto_session_close() must follow, now or later, within hand-window of the
	 * session's start. Until then a client sends PUSH_REQUEST by itself.
	 */
	void (*authenticated)(void *owner, const struct key_method_msg *key_msg);

	/* PUSH_REQUEST, PUSH_REPLY, AUTH_FAILED, EXIT... No control characters. */
	void (*message)(void *owner, const char *text);

	/*
	 * The first key goes to the primary slot; each later key replaces whatever the
	 * secondary slot holds. If the data plane fails in install_key, swap_keys or
	 * retire_key, call proto_session_close().
	 */
	void (*install_key)(void *owner, enum ovpn_key_slot slot,
			    const struct proto_data_key *key);
	void (*swap_keys)(void *owner);
	void (*retire_key)(void *owner);	/* empty the secondary slot */

	/* Optional. Whether any data has come under the primary key. */
	bool (*peer_uses_key)(void *owner);
	/* Optional. The old key stays in use, and the rekey is tried again. */
	void (*rekey_failed)(void *owner, const char *cause);

	/*
	 * The last callback. @cause is NULL after proto_session_close(). Free
	 * the session once the call that led here has returned.
	 */
	void (*ended)(void *owner, const char *cause);
};

struct proto_session;

/*
 * Creates the session of a client, or of a TCP server, which waits for the client's
 * reset. It runs no callback: a client's first packet is sent at its first tick, which
 * is due at once. NULL means no memory.
 */
struct proto_session *
proto_session_new(const struct proto_session_config *config,
		  const struct proto_session_ops *ops, void *owner,
		  uint64_t now, time_t wall_clock);

/*
 * Creates the session of a UDP server after PROTO_COOKIE_ACCEPT, and runs no callback.
 * Pass the accepted packet to proto_session_receive() next. NULL means no memory.
 */
struct proto_session *
proto_session_accept(const struct proto_session_config *config,
		     const struct proto_session_ops *ops, void *owner,
		     const struct proto_session_ids *session_ids, uint64_t now,
		     time_t wall_clock);

void proto_session_free(struct proto_session *session);

/*
 * Returns -1 if the packet was dropped, which never harms the session. Anyone
 * can provoke that, so log @cause sparingly. A TCP server should disconnect if
 * it happens before ->authenticated(): that is how a wrong tls-crypt key shows.
 */
int proto_session_receive(struct proto_session *session, const uint8_t *packet,
			  size_t len, uint64_t now, struct errmsg *cause);

uint64_t proto_session_deadline(const struct proto_session *session);
void proto_session_tick(struct proto_session *session, uint64_t now);

/* The answers to the callbacks that wait; see struct proto_session_ops. */
void proto_session_begin_tls(struct proto_session *session, uint64_t now);
void proto_session_proceed(struct proto_session *session, uint64_t now);
void proto_session_approve(struct proto_session *session, uint64_t now);
/* Ends the session with the cause @why, and tells the peer only that it ends. */
void proto_session_refuse(struct proto_session *session, const char *why,
			  uint64_t now);
void proto_session_login(struct proto_session *session, const char *username,
			 const char *password, uint64_t now);
/* With a NULL @signature the handshake fails, for @why. A rekey is then tried again. */
void proto_session_signed(struct proto_session *session, const uint8_t *signature, size_t len,
			  const char *why, uint64_t now);
/* Takes back a @step from ->run_tls(). Not for use inside a callback. */
void proto_session_resume_tls(struct proto_session *session, struct proto_tls_step *step,
			      uint64_t now);

/*
 * Sends AUTH_PENDING. Both ends then wait @seconds from now, but at most
 * hand-window or half of reneg-sec, whichever is longer.
 */
int proto_session_defer(struct proto_session *session, unsigned int seconds,
			uint64_t now);

/* Point-to-point mode pushes nothing: call this in ->authenticated() to fill in @ncp. */
int proto_session_negotiate_p2p(struct proto_session *session, struct ncp_result *ncp,
				struct errmsg *cause);

/*
 * Derives and installs the first key; call it once. ->install_key() has run
 * when it returns 0, even inside a callback. It fails if no cipher was agreed.
 */
int proto_session_start_data(struct proto_session *session,
			     const struct ncp_result *ncp, uint64_t now,
			     struct errmsg *cause);

/* Queues a message. -1 if it is too long, too many wait, or we are closing. */
int proto_session_send(struct proto_session *session, const char *text,
		       uint64_t now);

/* Replaces key @key_id as soon as possible, unless that has already begun. */
void proto_session_rekey(struct proto_session *session, uint8_t key_id,
			 uint64_t now);

/*
 * Sends @final_msg ("EXIT", "RESTART", "AUTH_FAILED"...) and ends the session when that
 * is acked, or after 5 seconds. With NULL the session acks the peer's retransmissions
 * for 5 seconds. Only ->send(), ->run_tls() and ->ended() run from now on. Neither a
 * second call nor anything that the peer sends delays the end.
 */
void proto_session_close(struct proto_session *session, const char *final_msg,
			 uint64_t now);

/*
 * Makes a client whose key method message has not come give up this session and start
 * another. The packet is sent once. End the session next.
 */
void proto_session_send_busy(struct proto_session *session, uint64_t now);
/* Whether the newest handshake cannot go on until the peer sends more. */
bool proto_session_awaits_peer(const struct proto_session *session);

/* Future rekeys use @tls. */
void proto_session_set_tls(struct proto_session *session, const struct proto_tls *tls);
/* Whether the handshake of the newest key uses @tls. */
bool proto_session_uses_tls(const struct proto_session *session,
			    const struct proto_tls *tls);

/* The peer's first key method message, without the password; NULL until it arrives. */
const struct key_method_msg *proto_session_key_msg(const struct proto_session *session);
/* The peer's latest verified certificates, its own first; NULL until then. */
STACK_OF(X509) *proto_session_chain(const struct proto_session *session);
/* Keying material (RFC 5705) of the newest handshake. Valid from ->check_certificate() on. */
bool proto_session_export(const struct proto_session *session, const char *label, uint8_t *bytes,
			  size_t len);
/* In ->ended(): whether we refused the peer's certificate or tls-crypt-v2 key. */
bool proto_session_refused_peer(const struct proto_session *session);

/* Whether a rekey has begun, and the peer is not known to have finished it. */
bool proto_session_is_rekeying(const struct proto_session *session);
/* In ->ended(): whether the server has given up a rekey, and waits for a new session. */
bool proto_session_was_abandoned(const struct proto_session *session);

/* For the log: "TLSv1.3". Valid from ->authenticated() on. */
const char *proto_session_tls_version(const struct proto_session *session);

#endif
