/* SPDX-License-Identifier: MIT */
/* A client's user name and password (auth-user-pass), or the auth-token that replaces them. */
#ifndef OPENVPND_CLIENT_AUTH_H
#define OPENVPND_CLIENT_AUTH_H

#include "runtime/daemon.h"

/* @ok is false if no user name and password could be had. The reason has been logged. */
typedef void (*client_auth_fn)(void *arg, bool ok);

/* The owner sets @daemon, and leaves the other members zero. */
struct client_auth {
	struct daemon *daemon;
	char *username, *password;
	bool file_just_read;	/* do not read the file again yet, since it may be a pipe */
	bool complete;		/* @password is ready, with the response to any challenge */
	char *token, *token_user;
	char *challenge;	/* the server's "CRV1:...", still to be answered */

	struct file_read *read;
	client_auth_fn fn;	/* set while client_auth_prepare() is under way */
	void *arg;
};

/* Loads the daemon's config. What the user has typed stays, unless the config has a password. */
void client_auth_configure(struct client_auth *auth);
void client_auth_free(struct client_auth *auth);
/* Wipes the user name, the password and the token. */
void client_auth_forget(struct client_auth *auth);

/* Reads the file or asks the user for what client_auth_send() needs. @fn may run at once. */
void client_auth_prepare(struct client_auth *auth, client_auth_fn fn, void *arg);
/* Stops client_auth_prepare(), whose @fn will not run. */
void client_auth_cancel(struct client_auth *auth);
/* Sends the token if there is one, and otherwise the password. */
void client_auth_send(struct client_auth *auth, struct connection *connection);

/* Copies the first two lines of @text for the caller to free. A missing or empty one is NULL. */
void client_auth_split(const char *text, char **username, char **password);

/* Copies auth-token and auth-token-user, if @config has them. */
void client_auth_set_token(struct client_auth *auth, const struct config *config);

/* Handles the server's AUTH_FAILED with @reason. Returns whether to try again. */
bool client_auth_failed(struct client_auth *auth, const char *reason);

#endif
