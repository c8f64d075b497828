/* SPDX-License-Identifier: MIT */
/*
 * The ctl socket, over which ovpnctl talks to a running openvpnd. It is private to the two
 * programs, but an upgrade leaves an older daemon running, so members are only ever added.
 *
 * The socket is abstract, in the daemon's network namespace. Its name ends in random digits,
 * so that nobody can take it first; ovpnctl finds it in /proc/net/unix.
 *
 * Each line is a JSON object. The daemon begins with
 *
 *   {"device": DEVICE, "plane": "dco" or "tun", "server": true, "moved": false}
 *
 * It answers a request, {"command": NAME, ...}, with any number of items and then
 * {"ok": true, ...} or {"ok": false, "error": TEXT, "errno": NUMBER}. Only then may the next
 * request be sent. manage/ctl_socket.c lists the commands.
 */
#ifndef COMMON_CTL_SOCKET_H
#define COMMON_CTL_SOCKET_H

#include <inttypes.h>
#include <stddef.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/un.h>

#define CTL_SOCKET_PREFIX "openvpnd-ctl/"

/* Returns the length of @address. */
static inline socklen_t ctl_socket_address(uint64_t id, struct sockaddr_un *address)
{
	*address = (struct sockaddr_un){ .sun_family = AF_UNIX };
	return offsetof(struct sockaddr_un, sun_path) + 1 +
	       snprintf(address->sun_path + 1, sizeof(address->sun_path) - 1,
			CTL_SOCKET_PREFIX "%016" PRIx64, id);
}

#endif /* COMMON_CTL_SOCKET_H */
