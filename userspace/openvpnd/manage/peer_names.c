// SPDX-License-Identifier: MIT
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/peer_names.h"
#include "common/text.h"
#include "connection/connection.h"
#include "libovpn/json.h"
#include "manage/listen.h"
#include "manage/peer_names.h"
#include "manage/status.h"
#include "server/client_list.h"
#include "util/log.h"

/* A peer chose the name, and it will reach a terminal. */
static void add_name(json_object *entry, const char *key, const char *name)
{
	char *copy = name && strcmp(name, "UNDEF") != 0 ? strdup(name) : NULL;

	if (copy)
		text_sanitize(copy);
	ovpn_json_string(entry, key, copy);
	free(copy);
}

static void send_entry(void *arg, const struct client_info *client)
{
	json_object *entry = json_object_new_object();

	if (!entry)
		return;
	ovpn_json_uint(entry, "peer", client->peer_id);
	add_name(entry, "common_name", client->common_name);
	add_name(entry, "username", client->username);
	ovpn_json_uint(entry, "since", client->since);
	stream_line(arg, "%s", json_object_to_json_string(entry) ?: "");
	json_object_put(entry);
}

static void *on_opened(void *owner, struct stream *stream)
{
	const struct directory *directory = owner;
	const struct daemon *daemon = directory->daemon;
	const struct connection *connection = daemon_connection(daemon);
	struct ucred who;

	/* Once the device has moved, its index here may be another's. */
	if (!stream_credentials(stream, &who) || (who.uid && who.uid != directory->owner) ||
	    !daemon->dataplane || daemon->dataplane->moved_away)
		return NULL;

	if (daemon_client_list(daemon))
		client_list_walk(daemon_client_list(daemon), send_entry, stream);
	else if (connection && connection->peer && directory->connected)
		send_entry(stream, &(struct client_info){
			.peer_id = status_peer(daemon, connection->peer).id,
			.common_name = connection->name,
			.since = directory->connected,
		});
	stream_finish(stream);
	return stream;
}

void peer_names_open(struct directory *directory, const struct daemon *daemon)
{
	static const struct stream_events events = { .opened = on_opened };
	struct sockaddr_un address;
	socklen_t len;
	int fd;

	if (directory->daemon)
		return;
	directory->daemon = daemon;
	directory->owner = geteuid();
	len = peer_names_address(daemon->dataplane->ifindex, &address);
	fd = listen_at((struct sockaddr *)&address, len);
	if (fd < 0)
		log_warn("ovpnctl will show no names: cannot listen at @%s: %m",
			 address.sun_path + 1);
	directory->server = stream_server_new(daemon->loop, fd, &events, directory);
}

void peer_names_close(struct directory *directory)
{
	stream_server_free(directory->server);
}
