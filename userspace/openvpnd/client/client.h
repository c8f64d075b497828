/* SPDX-License-Identifier: MIT */
/*
 * What the files of this directory share. They serve a client, and either end
 * of point-to-point mode, which is a client that pulls nothing and may be
 * called by its peer.
 */
#ifndef OPENVPND_CLIENT_CLIENT_H
#define OPENVPND_CLIENT_CLIENT_H

#include "client/auth.h"
#include "client/remotes.h"
#include "netconf/resolve.h"
#include "proto/push.h"
#include "runtime/daemon.h"
#include "util/log.h"

/* A socket. Over UDP, attempts share the one that the client listens on. */
struct line {
	struct client *client;
	struct transport *transport;
	unsigned int users;
};

/* One connection, dialled or taken, and the tunnel that comes of it. */
struct attempt {
	struct attempt *prev, *next;
	struct client *client;
	struct line *line;
	struct connection *connection;	/* NULL while TCP connects */
	struct path path;
	bool heard;			/* the peer has answered, */
	uint64_t session_id;		/* under this id */
	struct errmsg last_drop;

	struct config *config;		/* the remote's, with what was pushed */
	struct ncp_result ncp;
	struct proto_pull pull;
	struct ncp_push ncp_push;		/* for a peer that pulls */
	bool pushed;
	bool data_channel_up;		/* the data channel is open */
	char *tunnel_options;		/* those of its push that shape the tunnel */
	struct hook *ipchange;		/* the tunnel waits for it */
	bool established;
	bool abandoned;			/* the server gave up a rekey, and waits for a new one */
	bool superseded;		/* the next follows at once, to the same remote */

	/* What the server asked of the next attempt */
	bool redirected;
	enum proto_advance advance;
	unsigned int backoff;
};

/* When wake_look() last ran, by two clocks, in milliseconds */
struct wake {
	struct timer *timer;
	int64_t boottime, monotonic;
};

struct client {
	struct daemon *daemon;
	struct login login;
	bool stopping;
	bool full_restart;		/* a reload: the tunnel closes, and no pause */
	struct timer *retry, *connect_timer;
	unsigned int pause;		/* seconds, before the next attempt */
	bool unanswered;		/* the last one, so the server asked for no pause */
	bool may_hurry;			/* such a pause is under way */
	struct wake wake;

	struct remotes remotes;
	struct lookup *lookup;
	unsigned int unresolved_count;	/* look-ups that failed in a row */
	uint64_t unresolved_since;
	union ovpn_endpoint local;	/* these two are the current remote's */
	struct resolved addresses;
	size_t next_address;
	struct timer *recheck;		/* looks the name up again while nobody answers */
	bool moved;			/* and has found other addresses */

	/* The others are callers, until one has proved who it is. */
	struct attempt *attempts, *current;
	struct connection *connection;	/* of the current attempt, until it goes down */
	char *tunnel_options;		/* those that it was last opened with */

	/* Point-to-point */
	struct line *listener;
	struct proto_cookie_ctx *cookie_ctx;
	struct log_limit pre_auth_limit;
};

/* The options that hold for the current remote. */
static inline const struct config *client_config(const struct client *client)
{
	const struct remote *remote = remotes_current(&client->remotes);

	return remote ? remote->config : client->daemon->config;
}

static inline const struct protocol *client_protocol(const struct client *client)
{
	const struct remote *remote = remotes_current(&client->remotes);

	return remote ? &remote->protocol : &client->daemon->config->protocol;
}

/* client.c */
void client_exit(struct client *client, bool failed);
void client_stop_if_done(struct client *client);

/* round.c */
void reconnect_begin(void *arg);
void on_connect_timeout(void *arg);
void reconnect_recheck(void *arg);
/* Cuts short a pause, or an attempt that nobody has answered. */
void reconnect_now(struct client *client, const char *reason);
/* The current attempt, which may be NULL, is over and has been taken away. */
void reconnect_end(struct client *client, const struct attempt *last);
/* Gives up whatever it waits for, unless that is an attempt. */
void reconnect_cancel(struct client *client);

/* wake.c */
void wake_start(struct client *client);
void wake_look(void *arg);

/* line.c. A line starts with one user. A stream without @remote listens. */
struct line *client_socket_open(struct client *client, const union ovpn_endpoint *remote,
				struct errmsg *cause);
struct line *client_socket_adopt(struct client *client, struct transport *stream);
/* Accepts NULL. */
void client_socket_put(struct line *line);

/* attempt.c. A new attempt is one more user of @line. */
struct attempt *attempt_new(struct line *line, const struct path *path);
/* If it fails, the attempt is gone. Only a caller's has an @session_ids. */
bool attempt_connect(struct attempt *attempt, bool dial,
		     const struct proto_session_ids *session_ids);
bool attempt_receive(struct attempt *attempt, const uint8_t *packet, size_t len,
		     const struct path *path, uint64_t session_id);
/* The attempt may be gone when these return. @why may be STOP_NONE. */
void attempt_fail(struct attempt *attempt, const char *cause, enum stop_reason why);
void attempt_say_goodbye(struct attempt *attempt, const char *reason);

/* establish.c */
void attempt_authenticated(void *owner, const struct key_method_msg *key_msg);
void attempt_floated(void *owner);
/* The terms are settled: opens the data channel, and then the tunnel. */
void attempt_establish(struct attempt *attempt);
/* A point-to-point TLS server answers a peer that pulls, once. */
void attempt_push(struct attempt *attempt);

/* messages.c */
void attempt_message(void *owner, const char *text);

/* callers.c */
void p2p_accept_packet(struct line *line, const uint8_t *packet, size_t len,
		       const struct path *path, uint64_t session_id);
void p2p_accept_stream(void *owner, struct transport *stream);

#endif
