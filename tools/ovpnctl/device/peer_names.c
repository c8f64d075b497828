// SPDX-License-Identifier: MIT
/* Asks openvpnd for the common names and user names of a device's peers. */
#include <stdlib.h>
#include <unistd.h>

#include "common/peer_names.h"

#include "device/peer_names.h"

/* Any user can take an abstract name, so the listener has to be root, or us. */
static FILE *connect_to_daemon(uint32_t ifindex)
{
	const struct timeval timeout = { .tv_sec = 1 };
	int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
	struct sockaddr_un address;
	socklen_t address_len = peer_names_address(ifindex, &address);
	struct ucred who;
	socklen_t len = sizeof(who);
	FILE *answer = NULL;

	if (fd < 0)
		return NULL;
	if (!setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof(timeout)) &&
	    !setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof(timeout)) &&
	    !connect(fd, (struct sockaddr *)&address, address_len) &&
	    !getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &who, &len) &&
	    (!who.uid || who.uid == geteuid()))
		answer = fdopen(fd, "r");
	if (!answer)
		close(fd);
	return answer;
}

static const char *member(json_object *entry, const char *key)
{
	return json_object_get_string(json_object_object_get(entry, key));
}

json_object *peer_names_load(uint32_t ifindex)
{
	FILE *answer = connect_to_daemon(ifindex);
	json_object *names;
	char *line = NULL;
	size_t size;

	if (!answer)
		return NULL;
	names = json_object_new_object();
	while (names && getline(&line, &size, answer) > 0) {
		json_object *entry = json_tokener_parse(line);
		const char *peer = member(entry, "peer");

		if (!peer || json_object_object_add(names, peer, entry))
			json_object_put(entry);
	}
	free(line);
	fclose(answer);
	return names;
}

struct peer_identity peer_names_find(json_object *names, uint32_t peer_id)
{
	char key[sizeof("4294967295")];
	json_object *entry;

	snprintf(key, sizeof(key), "%u", peer_id);
	entry = json_object_object_get(names, key);
	return (struct peer_identity){
		.common_name = member(entry, "common_name"),
		.username = member(entry, "username"),
		.since = json_object_get_int64(json_object_object_get(entry, "since")),
	};
}
