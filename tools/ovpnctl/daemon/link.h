/* SPDX-License-Identifier: MIT */
/* Connections to the openvpnd daemons of this network namespace; see common/ctl_socket.h. */
#ifndef OVPNCTL_DAEMON_LINK_H
#define OVPNCTL_DAEMON_LINK_H

#include <sys/types.h>

#include "libovpn/json_read.h"

#include "core/ctl.h"

struct daemon_link {
	struct daemon_link *prev, *next;
	uint64_t id;		/* in its socket's name; new at each start of the daemon */
	pid_t pid;
	int fd;

	bool greeted;		/* the next four are set */
	struct ovpn_device_info device;
	bool on_tun, is_server;
	bool moved;		/* the device is in another namespace */

	size_t start, end;	/* of what has not been taken from @input */
	char input[1 << 16];
};

/* Starts as all zeroes. */
struct daemons {
	struct daemon_link *links;
	/* What daemons_find() has left out: */
	pid_t silent;		/* a daemon that did not answer in time, or 0 */
	bool refused;		/* a daemon that does not let this user in */
	bool others;		/* a daemon that runs another device */
};

/* Connects to each daemon that has no link yet. It does not wait. */
void daemons_scan(struct daemons *daemons);
/* Finds the daemon of @device or, if that is NULL, all. They are greeted, and sorted. */
void daemons_find(struct daemons *daemons, const char *device);
/* Fails with the reason why daemons_find() may have missed a daemon, or returns 0. */
int daemons_check_complete(struct ctl *ctl, const struct daemons *daemons);
/* As daemons_find(), but fails unless there is one, and none can have been missed. */
int daemons_open(struct ctl *ctl, struct daemons *daemons, const char *device);
/* As daemons_open(), for servers alone. */
int daemons_open_servers(struct ctl *ctl, struct daemons *daemons, const char *device);
void daemons_drop(struct daemons *daemons, struct daemon_link *link);
void daemons_close(struct daemons *daemons);

/* Returns {"command": @command}, to which the caller may add. */
json_object *daemon_request(const char *command);
/* Sends and releases @request. Returns 0 or a negative errno. */
int daemon_send(struct daemon_link *link, json_object *request);
/*
 * Returns 0 with the next line after the greeting in *@item, for the caller to release;
 * -ETIMEDOUT if none has come after @timeout_ms; or -ECONNRESET.
 */
int daemon_receive(struct daemon_link *link, int timeout_ms, json_object **item);

/* Returns 0, or a negative errno that ends the answer. @item lasts until it returns. */
typedef int (*daemon_item_fn)(json_object *item, void *arg);

/*
 * Sends and releases @request, and calls @fn, which may be NULL, for each item of the answer.
 * On success *@result, unless @result is NULL, is its last line, for the caller to release.
 */
int daemon_ask(struct ctl *ctl, struct daemon_link *link, json_object *request,
	       daemon_item_fn fn, void *arg, json_object **result);

#endif /* OVPNCTL_DAEMON_LINK_H */
