// SPDX-License-Identifier: MIT
/* Finds the running daemons, and exchanges lines of JSON with them. */
#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <utlist.h>

#include "common/ctl_socket.h"
#include "common/text.h"

#include "daemon/link.h"

#define GREETING_MS	3000
#define GREETING_POLL_MS 20
#define ANSWER_MS	30000

/* Any user can make a socket with such a name, so the listener has to be root, or us. */
static struct daemon_link *link_open(uint64_t id)
{
	int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	struct sockaddr_un address;
	socklen_t address_len = ctl_socket_address(id, &address);
	struct daemon_link *link = NULL;
	struct ucred who;
	socklen_t len = sizeof(who);

	if (fd < 0)
		return NULL;
	if (!connect(fd, (struct sockaddr *)&address, address_len) &&
	    !getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &who, &len) &&
	    (!who.uid || who.uid == geteuid()))
		link = calloc(1, sizeof(*link));
	if (!link) {
		close(fd);
		return NULL;
	}
	link->id = id;
	link->fd = fd;
	/* It is 0 for a daemon outside our PID namespace. */
	link->pid = who.pid ?: -1;
	return link;
}

void daemons_scan(struct daemons *daemons)
{
	static const char prefix[] = " @" CTL_SOCKET_PREFIX;
	FILE *table = fopen("/proc/thread-self/net/unix", "re");
	struct daemon_link *link;
	char line[512];

	if (!table)
		return;
	while (fgets(line, sizeof(line), table)) {
		const char *name = strstr(line, prefix);
		uint64_t id;

		if (!name)
			continue;
		id = strtoull(name + strlen(prefix), NULL, 16);
		DL_SEARCH_SCALAR(daemons->links, link, id, id);
		if (link)
			continue;
		link = link_open(id);
		if (link)
			DL_PREPEND(daemons->links, link);
	}
	fclose(table);
}

static void link_close(struct daemon_link *link)
{
	close(link->fd);
	free(link);
}

void daemons_drop(struct daemons *daemons, struct daemon_link *link)
{
	DL_DELETE(daemons->links, link);
	link_close(link);
}

void daemons_close(struct daemons *daemons)
{
	struct daemon_link *link, *next;

	DL_FOREACH_SAFE(daemons->links, link, next)
		link_close(link);
	*daemons = (struct daemons){};
}

static int read_object(struct daemon_link *link, int timeout_ms, json_object **object)
{
	struct pollfd readable = { link->fd, POLLIN, 0 };
	char *line_end;

	while (!(line_end = memchr(link->input + link->start, '\n', link->end - link->start))) {
		ssize_t len;

		link->end -= link->start;
		memmove(link->input, link->input + link->start, link->end);
		link->start = 0;
		if (!poll(&readable, 1, timeout_ms))
			return -ETIMEDOUT;
		len = read(link->fd, link->input + link->end, sizeof(link->input) - link->end);
		if (len > 0)
			link->end += len;
		else if (!len || errno != EAGAIN)
			return -ECONNRESET;
	}
	*line_end = '\0';
	*object = json_tokener_parse(link->input + link->start);
	link->start = line_end + 1 - link->input;
	return *object ? 0 : -ECONNRESET;
}

static int read_greeting(struct daemon_link *link, int timeout_ms)
{
	json_object *greeting;
	int err;

	if (link->greeted)
		return 0;
	err = read_object(link, timeout_ms, &greeting);
	if (err)
		return err;
	ovpn_json_read_device(json_object_object_get(greeting, "device"), &link->device);
	link->on_tun = text_equal(ovpn_json_get_string(greeting, "plane"), "tun");
	link->is_server = ovpn_json_get_bool(greeting, "server");
	link->moved = ovpn_json_get_bool(greeting, "moved");
	link->greeted = true;
	json_object_put(greeting);
	return 0;
}

int daemon_receive(struct daemon_link *link, int timeout_ms, json_object **item)
{
	return read_greeting(link, timeout_ms) ?: read_object(link, timeout_ms, item);
}

static bool runs_device(const struct daemon_link *link, const char *device)
{
	return link->greeted && (!device || !strcmp(link->device.name, device));
}

/* Returns the daemon of @device as soon as it has answered, so that no other can delay it. */
static struct daemon_link *await_greetings(struct daemons *daemons, const char *device)
{
	int64_t deadline = ctl_now() + GREETING_MS;
	struct daemon_link *link, *next;
	bool waiting;

	do {
		waiting = false;
		DL_FOREACH_SAFE(daemons->links, link, next) {
			int err = read_greeting(link, GREETING_POLL_MS);

			if (device && runs_device(link, device) && !link->moved)
				return link;
			waiting |= err == -ETIMEDOUT;
			if (err != -ECONNRESET)
				continue;
			/* Root is only turned away by a daemon that is exiting. */
			daemons->refused |= geteuid();
			daemons_drop(daemons, link);
		}
	} while (waiting && ctl_now() < deadline);
	return NULL;
}

static int by_device_name(const struct daemon_link *a, const struct daemon_link *b)
{
	return strverscmp(a->device.name, b->device.name);
}

void daemons_find(struct daemons *daemons, const char *device)
{
	struct daemon_link *match, *link, *next, *kept = NULL;

	daemons_scan(daemons);
	match = await_greetings(daemons, device);
	DL_FOREACH_SAFE(daemons->links, link, next) {
		if (match ? link == match : runs_device(link, device)) {
			DL_INSERT_INORDER(kept, link, by_device_name);
			continue;
		}
		if (!link->greeted && !match)
			daemons->silent = link->pid;
		daemons->others = true;
		link_close(link);
	}
	daemons->links = kept;
	daemons->refused &= !match;
}

int daemons_check_complete(struct ctl *ctl, const struct daemons *daemons)
{
	if (daemons->silent)
		return ctl_fail(ctl, -ETIMEDOUT, "openvpnd, process %d, does not answer",
				daemons->silent);
	if (daemons->refused)
		return ctl_fail(ctl, -EPERM, "this needs root, or the user who started openvpnd");
	return 0;
}

int daemons_open(struct ctl *ctl, struct daemons *daemons, const char *device)
{
	int err;

	daemons_find(daemons, device);
	err = daemons_check_complete(ctl, daemons);
	if (err || daemons->links)
		return err;
	if (device)
		return ctl_fail(ctl, -ENODEV, "no openvpnd runs a device %s", device);
	return ctl_fail(ctl, -ESRCH,
			"no openvpnd that root or you started is running in this network namespace");
}

int daemons_open_servers(struct ctl *ctl, struct daemons *daemons, const char *device)
{
	int err = daemons_open(ctl, daemons, device);
	struct daemon_link *link, *next;

	if (err)
		return err;
	DL_FOREACH_SAFE(daemons->links, link, next)
		if (!link->is_server)
			daemons_drop(daemons, link);
	if (daemons->links)
		return 0;
	if (device)
		return ctl_fail(ctl, -EINVAL, "%s does not belong to a server", device);
	return ctl_fail(ctl, -ESRCH, "no server is running in this network namespace");
}

json_object *daemon_request(const char *command)
{
	json_object *request = json_object_new_object();

	ovpn_json_string(request, "command", command);
	return request;
}

int daemon_send(struct daemon_link *link, json_object *request)
{
	char line[4096];
	size_t len = snprintf(line, sizeof(line), "%s\n", json_object_to_json_string(request));

	json_object_put(request);
	if (len >= sizeof(line))
		return -EMSGSIZE;
	return send(link->fd, line, len, MSG_NOSIGNAL) == (ssize_t)len ? 0 : -ECONNRESET;
}

static int take_last_line(struct ctl *ctl, json_object *line, json_object **result)
{
	int err = 0;

	if (!ovpn_json_get_bool(line, "ok"))
		err = ctl_fail(ctl, -(int)ovpn_json_get_uint(line, "errno") ?: -EIO, "%s",
			       ovpn_json_get_string(line, "error") ?: "openvpnd refuses");
	if (!err && result)
		*result = line;
	else
		json_object_put(line);
	return err;
}

int daemon_ask(struct ctl *ctl, struct daemon_link *link, json_object *request,
	       daemon_item_fn fn, void *arg, json_object **result)
{
	int err = daemon_send(link, request);
	json_object *item;

	while (!err && !(err = daemon_receive(link, ANSWER_MS, &item))) {
		if (json_object_object_get(item, "ok"))
			return take_last_line(ctl, item, result);
		err = fn ? fn(item, arg) : 0;
		json_object_put(item);
	}
	if (err == -ETIMEDOUT || err == -ECONNRESET)
		return ctl_fail(ctl, err, "the openvpnd of %s %s", link->device.name,
				err == -ETIMEDOUT ? "does not answer" : "has hung up");
	return ctl_fail(ctl, err, "%s", strerror(-err));
}
