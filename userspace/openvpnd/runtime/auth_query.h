/* SPDX-License-Identifier: MIT */
/*
 * Asks for a username, a password or the response to a challenge: over the management
 * interface with management-query-passwords, or else with a prompt. At most one query
 * is pending.
 */
#ifndef OPENVPND_RUNTIME_AUTH_QUERY_H
#define OPENVPND_RUNTIME_AUTH_QUERY_H

#include <stdbool.h>

struct daemon;
struct prompt;

enum answer_part {
	ANSWER_USERNAME,
	ANSWER_PASSWORD,
	ANSWER_RESPONSE,		/* to the challenge */
	ANSWER_PARTS
};

/* The answer to each kind is in ANSWER_PASSWORD. */
enum query_kind {
	QUERY_PASSWORD,
	QUERY_CONFIRMATION,		/* "cancel" declines, and any other answer confirms */
	QUERY_STRING,
};

struct auth_query {
	const char *realm;		/* "Auth", "Private Key" or a proxy's */
	const char *option;		/* for a proxy, the option that can name a file instead */
	bool wants_username, wants_password;
	const char *challenge;		/* or NULL */
	bool echo;			/* show the response as it is typed */
	/*
	 * @challenge is the server's (CRV1) and not static-challenge. A prompt then
	 * asks only for the response.
	 */
	bool dynamic;
	enum query_kind kind;
	const char *message;		/* the question, unless it is for a password */
	/*
	 * @parts is indexed by enum answer_part, and a part that was not given is NULL.
	 * @parts itself is NULL if no answer came, which has been logged. A management
	 * client gives no ANSWER_RESPONSE: it encodes the response in the password.
	 */
	void (*answered)(void *arg, const char *const *parts);
	void *arg;
};

/* The pending query and its answer so far. All zeroes if no query is pending. */
struct auth_query_state {
	struct auth_query query;
	struct prompt *prompt;
	char *parts[ANSWER_PARTS];
	enum answer_part next;
};

/*
 * Cancels any pending query. The strings of @query must stay valid until ->answered(),
 * which may run before this returns.
 */
void auth_query_start(struct daemon *daemon, const struct auth_query *query);
/* ->answered() will not run. Does nothing if no query is pending. */
void auth_query_cancel(struct daemon *daemon);
/* Takes a management client's answer. Does nothing if no query is pending. */
void auth_query_answer(struct daemon *daemon, const char *username, const char *password);

#endif
