/* SPDX-License-Identifier: MIT */
/* Asks for a password, of the supervisor or of the user. One at a time. */
#ifndef OPENVPND_RUNTIME_AUTH_QUERY_H
#define OPENVPND_RUNTIME_AUTH_QUERY_H

#include <stdbool.h>

struct daemon;
struct prompt;

enum answer_part {
	ANSWER_USERNAME,
	ANSWER_PASSWORD,
	ANSWER_RESPONSE,
	ANSWER_PARTS
};

struct auth_query {
	const char *realm;		/* "Auth" or "Private Key" */
	bool wants_username, wants_password;
	/* Or NULL. If @dynamic it is the server's, and all that a user is asked. */
	const char *challenge;
	bool echo, dynamic;
	/*
	 * @parts is NULL if nobody answers, which has been logged. A part that
	 * was not given is NULL. A supervisor gives no response: it has made
	 * that a part of the password.
	 */
	void (*answered)(void *arg, const char *const *parts);
	void *arg;
};

/* The question that is open. Starts as all zeroes. */
struct auth_query_state {
	struct auth_query auth_query;
	struct prompt *prompt;
	char *parts[ANSWER_PARTS];
	enum answer_part next;
};

/* Its strings must last until it is answered, which may be at once. */
void auth_query_start(struct daemon *daemon, const struct auth_query *auth_query);
/* ->answered() will not run. Does nothing if no question is open. */
void auth_query_cancel(struct daemon *daemon);
/* The supervisor's answer. Does nothing if no question is open. */
void auth_query_answer(struct daemon *daemon, const char *username,
		       const char *password);

#endif
