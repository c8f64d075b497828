/* SPDX-License-Identifier: MIT */
/* What a server shows of its clients, and lets an operator do to them. */
#ifndef OPENVPND_SERVER_CLIENT_LIST_H
#define OPENVPND_SERVER_CLIENT_LIST_H

#include "runtime/daemon.h"

struct instance;

/* A client that is connected. It lasts until the callback returns. */
struct client_info {
	uint64_t id;			/* the client id; never used twice */
	uint32_t peer_id;
	const char *common_name;	/* "UNDEF" if it has none */
	const char *username;		/* "UNDEF" if it has none */
	union ovpn_endpoint remote;
	bool tcp;
	struct ovpn_ip ipv4, ipv6;	/* no family if it has none */
	const struct prefix_item *iroutes;
	time_t since;
	const char *cipher;
	struct dataplane_peer *peer;	/* to ask the data plane for its counters */
	const struct traffic *final_traffic;	/* in place of @peer, once it has left */
	const char *peer_info;		/* its IV_ variables, as KEY=value lines */
	struct instance *instance;	/* for client_disconnect() */
};

enum client_failure {
	CLIENT_FAILURE_HANDSHAKE,	/* a timeout, a hang-up or a malformed packet */
	CLIENT_FAILURE_CERTIFICATE,
	CLIENT_FAILURE_LOGIN,
	CLIENT_FAILURE_POLICY,		/* client-config-dir or client-connect */
	CLIENT_FAILURE_CIPHER,
	CLIENT_FAILURE_FULL,		/* max-clients, or no free address */
	CLIENT_FAILURE_OVERLOAD,	/* connect-freq, or too many handshakes */
	CLIENT_FAILURE_DRAINING,
	CLIENT_FAILURES
};

struct client_list_counts {
	unsigned int clients;		/* connections with a data channel, now */
	unsigned int waiting;		/* connections without one, now */
	uint64_t handshakes;		/* connections ever begun */
	uint64_t admissions;		/* data channels ever opened */
	uint64_t failures[CLIENT_FAILURES];
	struct traffic departed;	/* the sum over clients that have left */
};

typedef void (*client_list_fn)(void *arg, const struct client_info *client);

/*
 * Walks the clients that have left, until plugins have had their CLIENT_DISCONNECT. It sets
 * only @common_name, @remote, @since and @final_traffic.
 */
void client_list_walk_leaving(struct client_list *client_list, client_list_fn fn, void *arg);
const struct client_list_counts *client_list_counts(const struct client_list *client_list);
/* Whether the server is exiting, and whether it has reached max-clients. */
bool client_list_is_closing(struct client_list *client_list);
bool client_list_is_full(struct client_list *client_list);
/* Returns one lower-case word, for the label of a metric. */
const char *client_failure_name(enum client_failure failure);

/*
 * A walk that may pause. It visits the clients that were connected at its start and still
 * are, oldest first. All zeroes is a walk that has ended.
 */
struct client_cursor {
	struct instance *first, *last;		/* of those that remain, or NULL */
	struct client_cursor *prev, *next;	/* in the client list, while any remain */
};

void client_cursor_start(struct client_cursor *cursor, struct client_list *client_list);
/* Returns false at the end. @client is valid until it is disconnected, or the loop goes on. */
bool client_cursor_next(struct client_cursor *cursor, struct client_info *client);
/* For the server itself. Returns NULL at the end. */
struct instance *client_cursor_next_instance(struct client_cursor *cursor);
/* Ends a walk early. It is safe at any time, even when the server has gone. */
void client_cursor_stop(struct client_cursor *cursor);

/* @final_msg is a control message, such as "RESTART". @reason is for the log. */
void client_disconnect(const struct client_info *client, const char *final_msg,
		       const char *reason);

/* Hears of each client that gets a data channel, and that loses it. It must not kill one. */
struct client_watcher {
	client_list_fn admitted;
	void (*left)(void *arg, const struct client_info *client, const char *reason);
};

void client_list_watch(struct client_list *client_list, const struct client_watcher *watcher,
		       void *arg);
/* For the server itself. The second is called while @instance is still on its list. */
void client_list_report_admitted(struct instance *instance);
void client_list_report_left(struct instance *instance, const char *reason);

/* Each kill function returns how many clients it found. A NULL @message means "RESTART". */
unsigned int client_list_kill_name(struct client_list *client_list, const char *common_name);
unsigned int client_list_kill_address(struct client_list *client_list,
				      const union ovpn_endpoint *remote);
unsigned int client_list_kill_id(struct client_list *client_list, uint64_t id, const char *message);

/*
 * Sends PUSH_UPDATE with @options, which have commas between them, to the client *@id, or
 * to all if @id is NULL. Returns how many clients will get it, or -1.
 */
int client_list_push_update(struct client_list *client_list, const uint64_t *id,
			    const char *options, struct errmsg *cause);

enum client_event_type {
	CLIENT_EVENT_CONNECT,		/* management-client-auth: a first login needs a verdict */
	CLIENT_EVENT_REAUTH,		/* management-client-auth: so does the login of a rekey */
	CLIENT_EVENT_CR_RESPONSE,	/* @text is the response, in base64 */
	CLIENT_EVENT_ESTABLISHED,
	CLIENT_EVENT_ADDRESS,		/* @text is an address or a subnet */
	CLIENT_EVENT_DISCONNECT,	/* only for a client that an earlier event named */
};

struct client_event {
	enum client_event_type event;
	uint64_t id;
	unsigned int key_id;	/* counts the client's logins, from 1 */
	const char *text;
	bool primary;		/* CLIENT_EVENT_ADDRESS: a VPN address, not an iroute */
	const struct env *env;	/* NULL for CLIENT_EVENT_ADDRESS; may have the password */
};

/* The observer may read the counts, but must not kill a client or give a verdict. */
typedef void (*client_list_observer_fn)(void *arg, const struct client_event *event);

/* There is one observer, or with NULL none. A login without a verdict times out. */
void client_list_observe(struct client_list *client_list, client_list_observer_fn fn, void *arg);

/*
 * For the server itself: passes @event to the observer, after filling in the ids and,
 * unless @event has one, the environment.
 */
void client_list_notify(struct instance *instance, struct client_event event);

/*
 * The verdicts of client-auth, client-deny and client-pending-auth. They return false
 * if no such login is waiting. @config has lines as in a client-config-dir file.
 * @config, @client_reason and @extra may be NULL.
 */
bool client_list_allow(struct client_list *client_list, uint64_t id, unsigned int key_id,
		       const char *config);
bool client_list_deny(struct client_list *client_list, uint64_t id, unsigned int key_id,
		      const char *reason, const char *client_reason);
bool client_list_pend(struct client_list *client_list, uint64_t id, unsigned int key_id,
		      const char *extra, unsigned int seconds);

#endif
