/* SPDX-License-Identifier: MIT */
/* What a server shows of its clients, and lets an operator do to them. */
#ifndef OPENVPND_SERVER_CLIENT_LIST_H
#define OPENVPND_SERVER_CLIENT_LIST_H

#include "runtime/daemon.h"

/* A client that is connected. It lasts until the callback returns. */
struct roster_client {
	uint64_t id;			/* the client id; never used twice */
	uint32_t peer_id;
	const char *common_name;	/* "UNDEF" if it has none, */
	const char *username;		/* and so is this */
	union ovpn_endpoint remote;
	bool tcp;
	struct ovpn_ip ipv4, ipv6;	/* no family if it has none */
	const struct prefix_item *iroutes;
	time_t since;
	const char *cipher;
	struct peer *peer;		/* to ask the data plane for its counters */
};

enum roster_failure {
	ROSTER_FAILURE_HANDSHAKE,	/* it timed out, hung up or made no sense */
	ROSTER_FAILURE_CERTIFICATE,
	ROSTER_FAILURE_LOGIN,
	ROSTER_FAILURE_POLICY,		/* client-config-dir or client-connect */
	ROSTER_FAILURE_CIPHER,
	ROSTER_FAILURE_FULL,		/* no place, or no address */
	ROSTER_FAILURE_OVERLOAD,	/* connect-freq, or too many handshakes */
	ROSTER_FAILURES
};

struct roster_counts {
	unsigned int clients, waiting;		/* now */
	uint64_t handshakes, admissions;	/* begun and completed, ever */
	uint64_t failures[ROSTER_FAILURES];
	struct traffic departed;		/* the sum over clients that have left */
};

typedef void (*roster_fn)(void *arg, const struct roster_client *client);

/* Oldest first. @fn must not kill anyone. */
void roster_walk(struct roster *roster, roster_fn fn, void *arg);
const struct roster_counts *roster_counts(const struct roster *roster);
/* One lower-case word. */
const char *roster_failure_name(enum roster_failure failure);

/* These return how many they found. @message is "RESTART" if NULL. */
unsigned int roster_kill_name(struct roster *roster, const char *common_name);
unsigned int roster_kill_address(struct roster *roster,
				 const union ovpn_endpoint *remote);
unsigned int roster_kill_id(struct roster *roster, uint64_t id, const char *message);

enum roster_event {
	ROSTER_CONNECT,		/* these two wait for a verdict, and are sent */
	ROSTER_REAUTH,		/* only with management-client-auth */
	ROSTER_CR_RESPONSE,	/* @text is the response, in base64 */
	ROSTER_ESTABLISHED,
	ROSTER_ADDRESS,		/* @text is an address or a subnet */
	ROSTER_DISCONNECT,	/* of any client that one of the above named */
};

struct roster_notice {
	enum roster_event event;
	uint64_t id;
	unsigned int key_id;	/* counts the client's logins, from 1 */
	const char *text;
	bool primary;		/* ROSTER_ADDRESS: its own, not an iroute */
	const struct env *env;	/* NULL for ROSTER_ADDRESS; may have the password */
};

/* It must not call back into the roster before it returns. */
typedef void (*roster_observer_fn)(void *arg, const struct roster_notice *notice);

/* There is one observer, or with NULL none. A login without a verdict times out. */
void roster_observe(struct roster *roster, roster_observer_fn fn, void *arg);

/*
 * The verdicts. False if no such login is waiting. @config is lines as in a
 * client-config-dir file. It, @client_reason and @extra may be NULL.
 */
bool roster_allow(struct roster *roster, uint64_t id, unsigned int key_id,
		  const char *config);
bool roster_deny(struct roster *roster, uint64_t id, unsigned int key_id,
		 const char *reason, const char *client_reason);
bool roster_pend(struct roster *roster, uint64_t id, unsigned int key_id,
		 const char *extra, unsigned int seconds);

#endif
