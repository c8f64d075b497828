/* SPDX-License-Identifier: MIT */
/*
 * Moves a connected client to other VPN addresses, for "ifconfig" and "ifconfig-ipv6" in a
 * PUSH_UPDATE. It holds both the old and the new ones until learn-address has heard of both.
 */
#ifndef OPENVPND_SERVER_READDRESS_H
#define OPENVPND_SERVER_READDRESS_H

#include "proto/push.h"
#include "server/instance.h"

/*
 * Fills in the addresses that the client would have after @update. Returns 1 if they differ
 * from its present ones and 0 if not, or -1 if it cannot have them.
 */
int readdress_plan(const struct instance *instance, const struct proto_pull *update,
		   struct instance_address planned[INSTANCE_FAMILIES], struct errmsg *cause);

/* A step: reserves instance->addresses.spare, and runs "learn-address add" for them. */
enum step_result readdress_acquire(void *owner);
/* A step: the spare addresses become the client's, and its old ones become the spare ones. */
enum step_result readdress_switch(void *owner);
/* A step: runs "learn-address delete" for the spare addresses, and gives them up. */
enum step_result readdress_release(void *owner);

#endif
