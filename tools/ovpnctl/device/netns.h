/* SPDX-License-Identifier: MIT */
/* Entering network namespaces, and noticing when one is no longer wanted. */
#ifndef OVPNCTL_DEVICE_NETNS_H
#define OVPNCTL_DEVICE_NETNS_H

#include <limits.h>
#include <sys/stat.h>

#include "core/ctl.h"

#define NETNS_DIR "/run/netns"

/* @name is one of `ip netns`, or a path if it has a slash. */
int netns_enter(struct ctl *ctl, const char *name);
/* Returns a descriptor. */
int netns_open_current(struct ctl *ctl);
bool netns_is_current(int fd);

/*
 * An open socket keeps its namespace alive, so the kernel never tells a holder
 * that `ip netns del` was run, or that a container has ended. Instead it keeps
 * an eye on one other user of the namespace, and when that goes seeks the next.
 */
struct netns_watch {
	bool blind;		/* /proc does not show enough to tell */
	struct stat ns;		/* the namespace itself */
	struct stat proc_net;	/* a file that /proc has one of for each */
	char witness[PATH_MAX];	/* leads to one of those two */
};

void netns_watch_init(struct netns_watch *watch);
/* True if it has no name, and no user but processes called @ignored_name. */
bool netns_watch_abandoned(struct netns_watch *watch, const char *ignored_name);

#endif /* OVPNCTL_DEVICE_NETNS_H */
