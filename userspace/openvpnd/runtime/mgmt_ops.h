/* SPDX-License-Identifier: MIT */
/*
 * The calls from the daemon up to the management interface, which manage/ implements.
 * A management command that signals the daemon uses raise(), and the event loop
 * handles the signal later.
 */
#ifndef OPENVPND_RUNTIME_MGMT_OPS_H
#define OPENVPND_RUNTIME_MGMT_OPS_H

#include "hooks/env.h"
#include "runtime/auth_query.h"

/* A ">STATE:" notification, valid until the call returns. An unknown address has no family. */
struct state_change {
	/*
	 * One of OpenVPN's states: RESOLVE, TCP_CONNECT, WAIT, AUTH, AUTH_PENDING,
	 * GET_CONFIG, ASSIGN_IP, ADD_ROUTES, CONNECTED, RECONNECTING or EXITING.
	 * The initial state is CONNECTING.
	 */
	const char *name;
	const char *detail;		/* may be NULL */
	struct ovpn_ip ipv4, ipv6;	/* our tunnel addresses */
	union ovpn_endpoint remote, local;
};

/* @pem is valid until this returns. */
typedef void (*certificate_fn)(void *arg, const char *pem);

/* An implementation must not call back into the daemon before it returns. */
struct mgmt_ops {
	void (*state)(struct mgmt_ops *self, const struct state_change *change);
	/*
	 * For management-hold: called at start-up and before each reconnection. If it
	 * returns true, the daemon waits for daemon_release() and not for @seconds.
	 */
	bool (*hold)(struct mgmt_ops *self, unsigned int seconds);
	/*
	 * For management-query-passwords. @query stays valid until auth_query_answer(),
	 * or until this is called with NULL to cancel the query.
	 */
	void (*query_password)(struct mgmt_ops *self, const struct auth_query *query);
	/* For management-external-cert. @fn runs once a management client has answered. */
	void (*query_certificate)(struct mgmt_ops *self, certificate_fn fn, void *arg);
	/* Records the text of an "echo" option, and sends it to the clients that follow those. */
	void (*echo)(struct mgmt_ops *self, const char *text);
	/* Sends ">@type:@text". @text may come from a peer, and is not sanitised yet. */
	void (*notify)(struct mgmt_ops *self, const char *type, const char *text);
	/* For management-up-down; @env is that of the up and down scripts. */
	void (*up_down)(struct mgmt_ops *self, bool up, const struct env *env);
};

#endif
