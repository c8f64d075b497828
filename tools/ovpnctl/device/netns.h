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
 * An open socket keeps its namespace alive, so the kernel never tells
 * ovpnctl-hold that `ip netns del` was run, or that a container has ended.
 * A watch remembers one other user of the namespace (a mount, a task or a
 * descriptor), and searches for another when that user has gone.
 */
struct netns_watch {
	bool disabled;		/* /proc does not show enough to tell */
	struct stat ns;		/* the namespace itself */
	struct stat proc_net;	/* /proc/self/net/dev: one inode for each namespace */
	char user_path[PATH_MAX];	/* resolves to @ns or @proc_net */
};

void netns_watch_init(struct netns_watch *watch);
/* True if the namespace is not mounted, and only processes called @ignored_name use it. */
bool netns_watch_abandoned(struct netns_watch *watch, const char *ignored_name);

#endif /* OVPNCTL_DEVICE_NETNS_H */
