// SPDX-License-Identifier: MIT
/* The commands of the ctl socket that list, follow and disconnect clients. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <utlist.h>

#include "common/text.h"
#include "manage/client_facts.h"
#include "manage/ctl_socket.h"
#include "manage/status.h"

/* While this much waits for a follower, its events are dropped. */
#define MAX_EVENT_BACKLOG (4 << 20)

static json_object *named(const struct client_info *client)
{
	json_object *object = json_object_new_object();

	ovpn_json_string(object, "common_name", client_name_text(client->common_name).s);
	ovpn_json_string(object, "username", client_name_text(client->username).s);
	ovpn_json_uint(object, "connected_since", client->since);
	return object;
}

/* With the cookie, which names the peer in the data plane's own reports. */
static json_object *named_peer(const struct ctl_socket *socket, const struct client_info *client,
			       const struct ovpn_peer_info *info)
{
	json_object *object = named(client);

	ovpn_json_uint(object, "ifindex", socket->daemon->dataplane->ifindex);
	ovpn_json_uint(object, "cookie", info->cookie);
	return object;
}

static json_object *described(const struct client_info *client, const struct traffic *traffic)
{
	json_object *object = named(client);

	ovpn_json_uint(object, "client_id", client->id);
	ovpn_json_uint(object, "peer", client->peer_id);
	ovpn_json_remote(object, &client->remote);
	ovpn_json_ip(object, "vpn4", client->ipv4);
	ovpn_json_ip(object, "vpn6", client->ipv6);
	ovpn_json_string(object, "version", client_peer_info_text(client, "IV_VER").s);
	ovpn_json_string(object, "platform", client_peer_info_text(client, "IV_PLAT").s);
	ovpn_json_string(object, "app", client_peer_info_text(client, "IV_GUI_VER").s);
	ovpn_json_uint(object, "rx_bytes", traffic->rx_bytes);
	ovpn_json_uint(object, "tx_bytes", traffic->tx_bytes);
	return object;
}

/* On a client, describes its server. Returns false if it has none. */
static bool describe_server(const struct ctl_socket *socket, struct client_info *server)
{
	const struct connection *connection = daemon_connection(socket->daemon);

	if (!connection || !connection->peer || !socket->connected)
		return false;
	*server = (struct client_info){
		.id = status_peer(socket->daemon, connection->peer).cookie,
		.peer_id = connection->ncp.peer_id,
		.common_name = connection->name,
		.remote = connection->path.remote,
		.since = socket->connected,
		.peer = connection->peer,
	};
	return true;
}

static void walk_peers(struct ctl_session *session, client_list_fn visit, event_fn done)
{
	struct client_list *client_list = daemon_client_list(session->socket->daemon);
	struct client_info server;

	if (client_list) {
		session->walk = (struct client_walk){ session->stream, visit, done, .arg = session };
		client_walk_start(&session->walk, client_list);
		return;
	}
	if (describe_server(session->socket, &server))
		visit(session, &server);
	done(session);
}

static void end_list(void *session)
{
	ctl_succeed(session, NULL);
}

static void send_name(void *arg, const struct client_info *client)
{
	struct ctl_session *session = arg;
	struct ovpn_peer_info info = status_peer(session->socket->daemon, client->peer);

	ctl_send(session, named_peer(session->socket, client, &info));
}

void ctl_list_names(struct ctl_session *session)
{
	walk_peers(session, send_name, end_list);
}

static void send_peer(void *arg, const struct client_info *client)
{
	struct ctl_session *session = arg;
	struct ovpn_peer_info info = status_peer(session->socket->daemon, client->peer);
	json_object *item = named_peer(session->socket, client, &info);

	json_object_object_add(item, "state", ovpn_json_peer(&info));
	ctl_send(session, item);
}

void ctl_list_peers(struct ctl_session *session)
{
	walk_peers(session, send_peer, end_list);
}

static void send_activity(void *arg, const struct client_info *client)
{
	struct ctl_session *session = arg;
	struct ovpn_peer_info info = status_peer(session->socket->daemon, client->peer);
	struct traffic traffic = traffic_from(&info.counters);
	json_object *item = described(client, &traffic);

	ovpn_json_uint(item, "drops", client_drops(&info.counters));
	ctl_send(session, item);
}

void ctl_list_activity(struct ctl_session *session)
{
	walk_peers(session, send_activity, end_list);
}

/* Oldest first. */
void ctl_list_departures(struct ctl_session *session)
{
	const struct ctl_socket *socket = session->socket;
	uint64_t count = socket->departure_count;

	for (uint64_t i = count - MIN(count, CTL_DEPARTURES); i < count; i++)
		ctl_send(session, json_tokener_parse(socket->departures[i % CTL_DEPARTURES] ?: ""));
	ctl_succeed(session, NULL);
}

static void on_left(void *arg, const struct client_info *client, const char *reason)
{
	json_object *departure = described(client, client->final_traffic);
	struct ctl_socket *socket = arg;
	char **slot = &socket->departures[socket->departure_count++ % CTL_DEPARTURES];
	/* The counters that end the reason have members of their own. */
	const char *end = strstr(reason, "; received ") ?: strchr(reason, '\0');
	char text[512];

	snprintf(text, sizeof(text), "%.*s", (int)(end - reason), reason);
	text_sanitize(text);
	ovpn_json_string(departure, "reason", text);
	ovpn_json_uint(departure, "left", time(NULL));
	free(*slot);
	*slot = strdup(departure ? json_object_to_json_string(departure) ?: "" : "");
	json_object_put(departure);
}

/*
 * "events" is never ended. Its items are the names of the peers, {"event": "ready"} after
 * the first of them, and a notification for each that the module would send.
 */
static void send_event(struct ctl_session *session, const char *name)
{
	json_object *item = json_object_new_object();

	ovpn_json_string(item, "event", name);
	ctl_send(session, item);
}

static void send_ready(void *session)
{
	send_event(session, "ready");
}

/* Names were among what was dropped, so they are all sent again. */
static void catch_up(void *arg)
{
	struct ctl_session *session = arg;

	session->lags = false;
	send_event(session, "lost");
	walk_peers(session, send_name, send_ready);
}

static void broadcast(struct ctl_socket *socket, json_object *item)
{
	struct ctl_session *session;

	DL_FOREACH(socket->followers, session) {
		if (!session->lags && stream_backlog(session->stream) >= MAX_EVENT_BACKLOG) {
			session->lags = true;
			client_cursor_stop(&session->walk.cursor);
			stream_continue(session->stream, catch_up, session);
		}
		if (!session->lags)
			ctl_send(session, json_object_get(item));
	}
	json_object_put(item);
}

void ctl_follow_events(struct ctl_session *session)
{
	DL_APPEND(session->socket->followers, session);
	walk_peers(session, send_name, send_ready);
}

static void on_admitted(void *arg, const struct client_info *client)
{
	struct ctl_socket *socket = arg;
	struct ovpn_peer_info info;

	if (!socket->followers)
		return;
	info = status_peer(socket->daemon, client->peer);
	broadcast(socket, named_peer(socket, client, &info));
}

static void on_notification(const struct ovpn_notification *ntf, void *arg)
{
	struct ctl_socket *socket = arg;

	if (socket->followers)
		broadcast(socket, ovpn_json_notification(ntf, NULL));
}

void ctl_observe(struct ctl_socket *socket)
{
	static const struct client_watcher watcher = { on_admitted, on_left };
	struct daemon *daemon = socket->daemon;

	if (daemon_client_list(daemon))
		client_list_watch(daemon_client_list(daemon), &watcher, socket);
	daemon->dataplane->on_notification = on_notification;
	daemon->dataplane->notification_arg = socket;
}

void ctl_set_connected(struct ctl_socket *socket, bool connected)
{
	struct client_info server;

	socket->connected = connected ? time(NULL) : 0;
	if (!socket->daemon || !describe_server(socket, &server))
		return;
	/* The client may have moved to tun. */
	ctl_observe(socket);
	on_admitted(socket, &server);
}

static void disconnect_if_named(void *arg, const struct client_info *client)
{
	struct ctl_session *session = arg;
	json_object *request = session->request;
	bool by_username = ovpn_json_get_bool(request, "by_username");

	/* The name is compared as ovpnctl shows it, since that is what can be typed. */
	if (!text_equal(ovpn_json_get_string(request, "name"),
			client_name_text(by_username ? client->username : client->common_name).s))
		return;
	session->matches++;
	client_disconnect(client, ovpn_json_get_bool(request, "halt") ? "HALT" : "RESTART",
			  "by 'ovpnctl disconnect'");
}

static void end_disconnect(void *arg)
{
	json_object *result = json_object_new_object();
	struct ctl_session *session = arg;

	ovpn_json_uint(result, "disconnected", session->matches);
	ctl_succeed(session, result);
}

void ctl_disconnect(struct ctl_session *session)
{
	session->matches = 0;
	if (*(ovpn_json_get_string(session->request, "name") ?: ""))
		walk_peers(session, disconnect_if_named, end_disconnect);
	else
		ctl_refuse(session, EINVAL, "the name is empty");
}
