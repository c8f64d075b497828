/* SPDX-License-Identifier: MIT */
/*
 * What the daemon tells, and asks of, whoever watches over it: the management
 * interface. To send a signal, raise() it; the loop delivers it later.
 */
#ifndef OPENVPND_RUNTIME_MGMT_OPS_H
#define OPENVPND_RUNTIME_MGMT_OPS_H

#include "hooks/env.h"
#include "runtime/auth_query.h"

/* It lasts until the call returns. What is not known has no family. */
struct state_change {
	/*
	 * OpenVPN's: RESOLVE, TCP_CONNECT, WAIT, AUTH, AUTH_PENDING, GET_CONFIG,
	 * ASSIGN_IP, ADD_ROUTES, CONNECTED, RECONNECTING or EXITING. Before the
	 * first of them it is CONNECTING.
	 */
	const char *name;
	const char *detail;		/* may be NULL */
	struct ovpn_ip ipv4, ipv6;	/* ours, in the tunnel */
	union ovpn_endpoint remote, local;
};

/* None of these may call back into the daemon before it returns. */
struct mgmt_ops {
	void (*state)(struct mgmt_ops *self, const struct state_change *change);
	/*
	 * At start-up, and before each reconnection, instead of a pause of
	 * @seconds. True makes the daemon wait for daemon_release().
	 */
	bool (*hold)(struct mgmt_ops *self, unsigned int seconds);
	/*
	 * Only with management-query-passwords. @auth_query lasts until
	 * auth_query_answer(), or until this is called with NULL to withdraw it.
	 */
	void (*ask)(struct mgmt_ops *self, const struct auth_query *auth_query);
	/* The line ">@type:@text". @text may be a peer's, and is not sanitised. */
	void (*notify)(struct mgmt_ops *self, const char *type, const char *text);
	/* For management-up-down; @env is that of the up and down scripts. */
	void (*up_down)(struct mgmt_ops *self, bool up, const struct env *env);
};

#endif
