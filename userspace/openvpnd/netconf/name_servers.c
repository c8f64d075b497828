// SPDX-License-Identifier: MIT
/* Reads the host's name servers from resolv.conf and from the files of local stubs. */
#include <glob.h>
#include <netdb.h>
#include <stdio.h>
#include <unistd.h>

#include "common/macros.h"
#include "netconf/name_servers.h"
#include "privsep/privsep.h"

/* The files under /run are where the usual stub resolvers list their upstream servers. */
static const char *const files[] = {
	"/etc/resolv.conf",
	"/run/systemd/resolve/resolv.conf",
	"/run/NetworkManager/no-stub-resolv.conf",
	"/run/dnsmasq/resolv.conf",
	"/run/connman/resolv.conf",
};

/* One file for each link, in resolvconf's folder or in openresolv's. */
#define RESOLVCONF_RECORDS "/run/resolvconf/{interface,interfaces,keys}/*"

void name_servers_allow_files(void)
{
	for (size_t i = 0; i < ARRAY_SIZE(files); i++)
		privsep_allow_input(files[i]);
}

bool name_servers_contain(const struct name_servers *servers, const union ovpn_endpoint *server)
{
	for (size_t i = 0; i < servers->count; i++)
		if (!endpoint_compare_hosts(&servers->endpoints[i], server))
			return true;
	return false;
}

void name_servers_add(struct name_servers *servers, const union ovpn_endpoint *server)
{
	if (servers->count < NAME_SERVERS_MAX && !name_servers_contain(servers, server))
		servers->endpoints[servers->count++] = *server;
}

static void read_file(struct name_servers *servers, const char *path)
{
	const struct addrinfo hints = { .ai_flags = AI_NUMERICHOST, .ai_socktype = SOCK_DGRAM };
	int fd = privsep_open(path);
	FILE *file = fd < 0 ? NULL : fdopen(fd, "r");
	char line[256], text[80];

	if (!file) {
		if (fd >= 0)
			close(fd);
		return;
	}
	while (fgets(line, sizeof(line), file)) {
		union ovpn_endpoint server;
		struct addrinfo *found;

		if (sscanf(line, "nameserver %79s", text) != 1 ||
		    getaddrinfo(text, NULL, &hints, &found))
			continue;
		server = endpoint_from_sockaddr(found->ai_addr);
		freeaddrinfo(found);
		name_servers_add(servers, &server);
	}
	fclose(file);
}

void name_servers_read(struct name_servers *servers)
{
	glob_t records;

	servers->count = 0;
	for (size_t i = 0; i < ARRAY_SIZE(files); i++)
		read_file(servers, files[i]);
	if (glob(RESOLVCONF_RECORDS, GLOB_BRACE, NULL, &records))
		return;
	for (size_t i = 0; i < records.gl_pathc; i++)
		read_file(servers, records.gl_pathv[i]);
	globfree(&records);
}
