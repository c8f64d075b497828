/* SPDX-License-Identifier: MIT */
/*
 * Turns the host's IP forwarding on for a server, and off again after the last one.
 *
 * The kernel takes any value but 0 for "on". Where a server turns forwarding on, it writes
 * another value than the usual 1. So the settings themselves say what to undo, to every
 * server and after a crash. If the administrator or another program later writes 1, that
 * stays.
 */
#ifndef OPENVPND_FIREWALL_FORWARDING_H
#define OPENVPND_FIREWALL_FORWARDING_H

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

#include "common/errmsg.h"

enum forwarding_need {
	FORWARDING_NONE,
	FORWARDING_RELAY,	/* between the clients */
	FORWARDING_GATEWAY,	/* between the clients and other interfaces */
};

struct forwarding_needs {
	uint32_t of[2];		/* an enum forwarding_need for IPv4, and one for IPv6 */
};

struct forwarding {
	const char *device;
	int netns;		/* each server that needs forwarding has a shared lock on it */
	int changes;		/* readable when an interface or its forwarding has changed */
	bool in_use;
	struct forwarding_needs needs;
	int device_before[2];	/* the device's own setting, or -1 if that is untouched */
};

int forwarding_open(struct forwarding *forwarding, const char *device, struct errmsg *cause);
/* With no need at all, this undoes everything. */
int forwarding_set(struct forwarding *forwarding, struct forwarding_needs needs,
		   struct errmsg *cause);
/* Turns off what servers have turned on, unless one still needs it. */
void forwarding_undo_if_unused(void);
/* Call it when @forwarding->changes is readable. */
void forwarding_follow(struct forwarding *forwarding);

/*
 * Writes the rules of a forward chain which keeps a host that was no router from becoming
 * one between its other interfaces.
 */
void forwarding_print_rules(FILE *out, struct forwarding_needs needs);

#endif
