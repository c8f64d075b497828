// SPDX-License-Identifier: MIT
/*
 * Serves the tun data plane's state, which ovpnctl cannot get over netlink. A process that
 * connects to the abstract socket "openvpnd/DEVICE", as root or as the daemon's user,
 * reads the JSON that 'ovpnctl --json show' gives for a DCO device. The daemon reads
 * nothing from it.
 */
#include <errno.h>
#include <stdlib.h>
#include <sys/un.h>
#include <unistd.h>

#include "dataplane/tun/tun.h"
#include "libovpn/json.h"
#include "util/log.h"

#define ACCEPT_PAUSE_MS 1000

struct tun_inspector {
	struct tun *tun;
	int fd;
	struct watch *watch;
	struct timer *pause;

	/* One reader is served at a time. A new connection closes an unfinished one. */
	int reader_fd;
	struct watch *reader_watch;
	json_object *report;
	const char *unsent;
	size_t unsent_len;
};

static json_object *describe(struct tun *tun)
{
	json_object *peers = json_object_new_array(), *device;
	struct ovpn_device_info device_info;
	struct ovpn_peer_info peer_info;

	for (struct tun_peer *peer = tun->peers; peer; peer = peer->hh.next) {
		tun->plane.ops->peer_info(&tun->plane, &peer->base, &peer_info);
		json_object_array_add(peers, ovpn_json_peer(&peer_info));
	}
	tun->plane.ops->device_info(&tun->plane, &device_info);
	device = ovpn_json_device(&device_info, tun->up);
	json_object_object_add(device, "peers", peers);
	return device;
}

static void close_reader(struct tun_inspector *inspector)
{
	if (!inspector->reader_watch)
		return;
	watch_free(inspector->reader_watch);
	close(inspector->reader_fd);
	json_object_put(inspector->report);
	inspector->reader_watch = NULL;
}

static void write_report(void *arg)
{
	struct tun_inspector *inspector = arg;
	ssize_t sent = send(inspector->reader_fd, inspector->unsent,
			    inspector->unsent_len, MSG_NOSIGNAL);

	if (sent > 0) {
		inspector->unsent += sent;
		inspector->unsent_len -= sent;
	}
	if (!inspector->unsent_len || (sent < 0 && errno != EAGAIN))
		close_reader(inspector);
}

static bool is_trusted(int fd)
{
	struct ucred who;
	socklen_t len = sizeof(who);

	return !getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &who, &len) &&
	       (!who.uid || who.uid == geteuid());
}

static void resume_accepting(void *arg)
{
	struct tun_inspector *inspector = arg;

	watch_set(inspector->watch, UV_READABLE);
}

static void accept_reader(void *arg)
{
	struct tun_inspector *inspector = arg;
	int fd = accept4(inspector->fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
	struct watch *watch = NULL;

	/* Without a free descriptor the listener stays readable, and the loop would spin. */
	if (fd < 0) {
		watch_set(inspector->watch, 0);
		timer_start(inspector->pause, ACCEPT_PAUSE_MS);
		return;
	}
	if (is_trusted(fd))
		watch = watch_new(inspector->tun->spec.loop, fd, UV_WRITABLE, write_report,
				  inspector);
	if (!watch) {
		close(fd);
		return;
	}

	close_reader(inspector);
	inspector->reader_fd = fd;
	inspector->reader_watch = watch;
	inspector->report = describe(inspector->tun);
	inspector->unsent = json_object_to_json_string_length(inspector->report,
							      JSON_C_TO_STRING_PLAIN,
							      &inspector->unsent_len);
	write_report(inspector);
}

static bool start_listening(struct tun_inspector *inspector)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	int name_len = snprintf(address.sun_path + 1, sizeof(address.sun_path) - 1,
				"openvpnd/%s", inspector->tun->name);
	uv_loop_t *loop = inspector->tun->spec.loop;

	inspector->fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	if (inspector->fd < 0 ||
	    bind(inspector->fd, (struct sockaddr *)&address,
		 offsetof(struct sockaddr_un, sun_path) + 1 + name_len) ||
	    listen(inspector->fd, SOMAXCONN))
		return false;
	inspector->pause = timer_new(loop, resume_accepting, inspector);
	inspector->watch = watch_new(loop, inspector->fd, UV_READABLE, accept_reader, inspector);
	return inspector->pause && inspector->watch;
}

struct tun_inspector *tun_inspector_open(struct tun *tun)
{
	struct tun_inspector *inspector = calloc(1, sizeof(*inspector));

	if (inspector)
		inspector->tun = tun;
	if (inspector && start_listening(inspector))
		return inspector;
	log_warn("cannot offer the state of %s at @openvpnd/%s: %m", tun->name, tun->name);
	tun_inspector_close(inspector);
	return NULL;
}

void tun_inspector_close(struct tun_inspector *inspector)
{
	if (!inspector)
		return;
	close_reader(inspector);
	timer_free(inspector->pause);
	watch_free(inspector->watch);
	if (inspector->fd >= 0)
		close(inspector->fd);
	free(inspector);
}
