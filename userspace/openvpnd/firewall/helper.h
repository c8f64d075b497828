/* SPDX-License-Identifier: MIT */
/*
 * ovpn-firewall, the process that talks to nftables. Private to firewall/.
 *
 * It is a process because a transaction can wait for seconds behind another program's,
 * because libnftables exits on some errors, and so that it can undo the forwarding after
 * a crash. It has the daemon's own user and capability, and no more.
 */
#ifndef OPENVPND_FIREWALL_HELPER_H
#define OPENVPND_FIREWALL_HELPER_H

#include "firewall/firewall.h"
#include "firewall/forwarding.h"

enum firewall_op {
	/* The data is two strings: commands that make the table, and the administrator's rules. */
	FIREWALL_LOAD,
	FIREWALL_CHANGE_SETS,	/* the data is an array of struct ovpn_nft_change */
	FIREWALL_STOP,		/* it has no reply */
};

/* Its data comes with it, in a memfd. */
struct firewall_request {
	uint32_t op;
	struct forwarding_needs needs;	/* for FIREWALL_LOAD */
};

/*
 * The helper sends one when it has started, with the netlink socket that will own the
 * table, and one for each request. Its text is empty for success.
 */
struct firewall_reply {
	struct errmsg problem;
	enum {
		FIREWALL_RESULT,
		FIREWALL_WARNING,	/* the request has succeeded, despite @problem */
		FIREWALL_FATAL,		/* it answers no request: the rules no longer hold */
	} kind;
};

/* The main loop, for a child of the daemon @parent. */
void firewall_serve(int socket, pid_t parent, const struct firewall_spec *spec, const char *table);

#endif
