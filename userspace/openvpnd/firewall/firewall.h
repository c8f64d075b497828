/* SPDX-License-Identifier: MIT */
/*
 * A server's own nftables table, with the chains of "forward-to" and "firewall-rules" and
 * the sets of "client-groups".
 *
 * The table belongs to a netlink socket. No other program can change it, 'flush ruleset'
 * passes it by, and the kernel deletes it when the socket closes. The daemon and its helper
 * both hold that socket, so the rules are in force for as long as either lives.
 *
 * Callbacks run from the event loop, never inside a call.
 */
#ifndef OPENVPND_FIREWALL_FIREWALL_H
#define OPENVPND_FIREWALL_FIREWALL_H

#include "privsep/privileges.h"
#include "util/event.h"

struct firewall;
struct firewall_member;

/* @problem is NULL for success. */
typedef void (*firewall_fn)(void *arg, const char *problem);

struct firewall_spec {
	uv_loop_t *loop;
	const struct privileges *privileges;
	const char *device;	/* needed only during firewall_start() */
	uint32_t ifindex;
	/* The sets can no longer be kept right, which has been logged. The server must exit. */
	event_fn lost;
	void *arg;
};

/* Starts the helper, and waits for it. Logs why it fails. */
struct firewall *firewall_start(const struct firewall_spec *spec);
/* Deletes the table and undoes the forwarding. No member may be left. Accepts NULL. */
void firewall_stop(struct firewall *firewall);

/*
 * Replaces the table in one transaction, or leaves it as it is. @config must last until
 * @done runs, and there may be only one such call at a time.
 */
void firewall_load(struct firewall *firewall, const struct config *config, firewall_fn done,
		   void *arg);

/*
 * A member is one client, which need not be in any group. @done runs when a change has been
 * made or has failed; after a failure the member has what it had before. Changes are made
 * in the order of the calls, and a later one replaces a member's change that still waits.
 */
struct firewall_member *firewall_member_new(struct firewall *firewall, firewall_fn done,
					    void *arg);
/* Gives it the groups and iroutes of the client's @config, and @addresses. False: no memory. */
bool firewall_member_set(struct firewall_member *member, const struct config *config,
			 const struct ovpn_ip *addresses, size_t address_count);
void firewall_member_clear(struct firewall_member *member);
bool firewall_member_is_busy(const struct firewall_member *member);
/* Only once it has been cleared and is not busy. Its callback may call this. */
void firewall_member_free(struct firewall_member *member);

#endif
