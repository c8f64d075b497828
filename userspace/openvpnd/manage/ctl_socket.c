// SPDX-License-Identifier: MIT
/* Listens on the ctl socket, decides who may use it, and runs its commands. */
#include <errno.h>
#include <linux/capability.h>
#include <stdlib.h>
#include <sys/random.h>
#include <sys/syscall.h>
#include <unistd.h>
#include <utlist.h>

#include "common/ctl_socket.h"
#include "common/text.h"
#include "manage/ctl_socket.h"
#include "manage/listen.h"
#include "util/log.h"

static const struct ctl_command {
	const char *name;
	void (*run)(struct ctl_session *session);
	bool acts;	/* it changes a server */
} commands[] = {
	{ "names", ctl_list_names, false },
	{ "peers", ctl_list_peers, false },
	{ "activity", ctl_list_activity, false },
	{ "departures", ctl_list_departures, false },
	{ "events", ctl_follow_events, false },
	{ "disconnect", ctl_disconnect, true },
	{ "drain", ctl_drain, true },
	{ "drain-state", ctl_drain_state, true },
	{ "undrain", ctl_undrain, true },
};

void ctl_send(struct ctl_session *session, json_object *item)
{
	const char *text = item ? json_object_to_json_string_ext(item, JSON_C_TO_STRING_PLAIN) :
				  NULL;

	if (text) {
		stream_write(session->stream, text, strlen(text));
		stream_write(session->stream, "\n", 1);
	} else {
		stream_abort(session->stream);
	}
	json_object_put(item);
}

static void end_answer(struct ctl_session *session, json_object *result, bool ok)
{
	if (result)
		ovpn_json_bool(result, "ok", ok);
	ctl_send(session, result);
	json_object_put(session->request);
	session->request = NULL;
}

void ctl_succeed(struct ctl_session *session, json_object *result)
{
	end_answer(session, result ?: json_object_new_object(), true);
}

void ctl_refuse(struct ctl_session *session, int err, const char *reason)
{
	json_object *result = json_object_new_object();

	ovpn_json_string(result, "error", reason);
	ovpn_json_uint(result, "errno", err);
	end_answer(session, result, false);
}

static const struct ctl_command *find_command(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(commands); i++)
		if (text_equal(commands[i].name, name))
			return &commands[i];
	return NULL;
}

static void on_line(void *arg, char *line)
{
	struct ctl_session *session = arg;
	const struct daemon *daemon = session->socket->daemon;
	const struct ctl_command *command;

	if (session->request) {
		stream_abort(session->stream);
		return;
	}
	session->request = line ? json_tokener_parse(line) : NULL;
	command = find_command(ovpn_json_get_string(session->request, "command"));
	if (!command)
		ctl_refuse(session, EOPNOTSUPP,
			   "the running openvpnd does not know this command; restart it after an upgrade");
	else if (!daemon->role_state)
		ctl_refuse(session, ESHUTDOWN, "openvpnd is exiting");
	else if (command->acts && !session->may_act)
		ctl_refuse(session, EPERM,
			   "this needs CAP_NET_ADMIN, in a process that openvpnd can see");
	else if (command->acts && !daemon_client_list(daemon))
		ctl_refuse(session, EINVAL, "it is not a server");
	else
		command->run(session);
}

/* @pid is 0 for a process that is outside our PID namespace. */
static bool has_net_admin(pid_t pid)
{
	struct __user_cap_header_struct header = { _LINUX_CAPABILITY_VERSION_3, pid };
	struct __user_cap_data_struct caps[_LINUX_CAPABILITY_U32S_3] = {};

	return pid && !syscall(SYS_capget, &header, caps) &&
	       (caps[CAP_TO_INDEX(CAP_NET_ADMIN)].effective & CAP_TO_MASK(CAP_NET_ADMIN));
}

static json_object *greeting(const struct daemon *daemon)
{
	struct dataplane *plane = daemon->dataplane;
	json_object *object = json_object_new_object();
	struct ovpn_device_info info;

	if (!plane->ops->device_info(plane, &info))
		info = (struct ovpn_device_info){ .ifindex = plane->ifindex };
	json_object_object_add(object, "device", ovpn_json_device(&info, true));
	ovpn_json_string(object, "plane", plane->name);
	ovpn_json_bool(object, "server", daemon->config->is_server);
	ovpn_json_bool(object, "moved", plane->moved_away);
	return object;
}

static void *on_opened(void *owner, struct stream *stream)
{
	struct ctl_socket *socket = owner;
	struct ctl_session *session;
	struct ucred who;

	if (!stream_credentials(stream, &who) || (who.uid && who.uid != socket->owner_uid) ||
	    !socket->daemon->dataplane)
		return NULL;
	session = calloc(1, sizeof(*session));
	if (!session)
		return NULL;
	session->socket = socket;
	session->stream = stream;
	/* Root in a container that shares the host's network reaches an abstract socket too. */
	session->may_act = who.uid || has_net_admin(who.pid);
	stream_trust(stream);
	ctl_send(session, greeting(socket->daemon));
	return session;
}

static void on_closed(void *arg)
{
	struct ctl_session *session = arg;

	client_cursor_stop(&session->walk.cursor);
	if (session->prev)
		DL_DELETE(session->socket->followers, session);
	json_object_put(session->request);
	free(session);
}

void ctl_socket_open(struct ctl_socket *socket, struct daemon *daemon)
{
	static const struct stream_events events = { on_opened, on_line, on_closed };
	struct sockaddr_un address;
	uint64_t id;
	int fd = -1;

	socket->daemon = daemon;
	socket->owner_uid = geteuid();
	if (getrandom(&id, sizeof(id), 0) == sizeof(id))
		fd = listen_at((struct sockaddr *)&address, ctl_socket_address(id, &address));
	if (fd < 0)
		log_warn("ovpnctl will not find this daemon: cannot listen on a Unix socket: %m");
	socket->server = stream_server_new(daemon->loop, fd, &events, socket);
	ctl_observe(socket);
}

void ctl_socket_close(struct ctl_socket *socket)
{
	stream_server_free(socket->server);
	for (size_t i = 0; i < ARRAY_SIZE(socket->departures); i++)
		free(socket->departures[i]);
}
