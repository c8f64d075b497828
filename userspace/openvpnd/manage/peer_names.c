// SPDX-License-Identifier: MIT
/* Writes one line of JSON for each peer to whoever connects to the peer names socket. */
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

/* The name is sanitised because a peer chose it and ovpnctl prints it on a terminal. */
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
	const struct peer_names_server *peer_names = owner;
	const struct daemon *daemon = peer_names->daemon;
	const struct connection *connection = daemon_connection(daemon);
	struct ucred cred;

	/* Once the device has left this namespace, another device may have its ifindex. */
	if (!stream_credentials(stream, &cred) || (cred.uid && cred.uid != peer_names->owner_uid) ||
	    !daemon->dataplane || daemon->dataplane->moved_away)
		return NULL;

	if (daemon_client_list(daemon))
		client_list_walk(daemon_client_list(daemon), send_entry, stream);
	else if (connection && connection->peer && peer_names->connected)
		send_entry(stream, &(struct client_info){
			.peer_id = status_peer(daemon, connection->peer).id,
			.common_name = connection->name,
			.since = peer_names->connected,
		});
	stream_finish(stream);
	return stream;
}

void peer_names_open(struct peer_names_server *peer_names, const struct daemon *daemon)
{
	static const struct stream_events events = { .opened = on_opened };
	struct sockaddr_un address;
	socklen_t len;
	int fd;

	if (peer_names->daemon)
		return;
	peer_names->daemon = daemon;
	peer_names->owner_uid = geteuid();
	len = peer_names_address(daemon->dataplane->ifindex, &address);
	fd = listen_at((struct sockaddr *)&address, len);
	if (fd < 0)
		log_warn("ovpnctl will show no names: cannot listen at @%s: %m",
			 address.sun_path + 1);
	peer_names->server = stream_server_new(daemon->loop, fd, &events, peer_names);
}

void peer_names_close(struct peer_names_server *peer_names)
{
	stream_server_free(peer_names->server);
}
