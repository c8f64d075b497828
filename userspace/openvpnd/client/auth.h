/* SPDX-License-Identifier: MIT */
/* A client's name and password, or the token that stands in for them. */
#ifndef OPENVPND_CLIENT_AUTH_H
#define OPENVPND_CLIENT_AUTH_H

#include "runtime/daemon.h"

/* @ok is false if there is no login to be had, which has been logged. */
typedef void (*login_fn)(void *arg, bool ok);

/* Starts as all zeroes but for its daemon. */
struct login {
	struct daemon *daemon;
	char *username, *password;
	bool fresh_from_file;	/* which may be a pipe, and not bear a second reading */
	bool complete;		/* with the answer to any challenge */
	char *token, *token_user;
	char *challenge;	/* the server's, "CRV1:...", still to be answered */

	struct file_read *read;
	login_fn fn;		/* set while it is being gathered */
	void *arg;
};

/* Takes what the daemon's config has, and keeps what the user gave besides. */
void login_configure(struct login *login);
void login_free(struct login *login);
/* Wipes the name, the password and the token. */
void login_forget(struct login *login);

/* Reads and asks for what login_send() would lack. @fn may run at once. */
void login_gather(struct login *login, login_fn fn, void *arg);
/* @fn will not run. */
void login_cancel(struct login *login);
void login_send(struct login *login, struct connection *connection);

/* Takes auth-token and auth-token-user, if @config has them. */
void login_take_token(struct login *login, const struct config *config);

/* The server sent AUTH_FAILED with @reason. Returns whether to try again. */
bool login_refused(struct login *login, const char *reason);

#endif
