/* SPDX-License-Identifier: MIT */
/*
 * Where openvpnd says who its peers are: an abstract socket in the device's
 * network namespace. Root reads one JSON object a line from it, until it closes:
 *
 *   {"peer": 0, "common_name": "alice", "username": null, "since": 1700000000}
 */
#ifndef COMMON_PEER_NAMES_H
#define COMMON_PEER_NAMES_H

#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/un.h>

/* Returns the length of @address. */
static inline socklen_t peer_names_address(uint32_t ifindex,
					   struct sockaddr_un *address)
{
	*address = (struct sockaddr_un){ .sun_family = AF_UNIX };
	return offsetof(struct sockaddr_un, sun_path) + 1 +
	       snprintf(address->sun_path + 1, sizeof(address->sun_path) - 1,
			"openvpnd-peers/%u", ifindex);
}

#endif /* COMMON_PEER_NAMES_H */
