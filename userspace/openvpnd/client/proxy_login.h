/* SPDX-License-Identifier: MIT */
/* The user name and password for a proxy, and the way in which that proxy wants them. */
#ifndef OPENVPND_CLIENT_PROXY_LOGIN_H
#define OPENVPND_CLIENT_PROXY_LOGIN_H

#include "client/auth.h"

/* The owner sets @daemon, and leaves the other members zero. */
struct proxy_login {
	struct daemon *daemon;
	/* The proxy that the other members are for. No other proxy gets them. */
	enum proxy_type type;
	char host[PROXY_MAX_NAME + 1];
	unsigned int port;

	struct proxy_challenge challenge;	/* the next request answers it */
	char *username, *password;
	bool typed;		/* the user has given the password, and not the config */
	bool sent;		/* the last request had the password */
	char client_nonce[33];

	client_auth_fn fn;	/* set while the user is asked */
	void *arg;
};

/* Takes from the config, or asks for, what a request to @proxy needs. @fn may run at once. */
void proxy_login_prepare(struct proxy_login *login, const struct proxy *proxy, client_auth_fn fn,
			 void *arg);
/* Stops proxy_login_prepare(), whose @fn will not run. */
void proxy_login_cancel(struct proxy_login *login);
/* Wipes and frees the user name and the password. */
void proxy_login_forget(struct proxy_login *login);

/* Puts the login into @request, if one is due. Its strings last until the next call. */
void proxy_login_fill(struct proxy_login *login, struct proxy_request *request);
/* The proxy has let us through. */
void proxy_login_accepted(struct proxy_login *login);
/*
 * The proxy has answered with @challenge, and @cause gets what that means. Returns true if the
 * request had no password and may be repeated with one at once.
 */
bool proxy_login_challenged(struct proxy_login *login, const struct proxy *proxy,
			    const struct proxy_challenge *challenge, struct errmsg *cause);

#endif
