/* SPDX-License-Identifier: MIT */
/* The name servers that the host knows of, those behind a local stub included. */
#ifndef OPENVPND_NETCONF_NAME_SERVERS_H
#define OPENVPND_NETCONF_NAME_SERVERS_H

#include "common/ip.h"

#define NAME_SERVERS_MAX 12

struct name_servers {
	size_t count;
	union ovpn_endpoint endpoints[NAME_SERVERS_MAX];
};

/* Lets name_servers_read() find its files after "user" and "chroot". */
void name_servers_allow_files(void);
/* It blocks, and may be called from any thread. */
void name_servers_read(struct name_servers *servers);

bool name_servers_contain(const struct name_servers *servers, const union ovpn_endpoint *server);
/* Does nothing if @server is listed already, or the list is full. */
void name_servers_add(struct name_servers *servers, const union ovpn_endpoint *server);

#endif
