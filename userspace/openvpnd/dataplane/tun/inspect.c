// SPDX-License-Identifier: MIT
/*
 * Serves the tun data plane's state to scripts. A process that connects to the abstract
 * socket "openvpnd/DEVICE", as root or as the daemon's user, reads one device of
 * 'ovpnctl --json show', without the names. The daemon reads nothing from it.
 *
 * The report is built a few peers at a time, as the reader takes it.
 */
#include <errno.h>
#include <stdlib.h>
#include <sys/un.h>
#include <unistd.h>
#include <utlist.h>

#include "dataplane/tun/tun.h"
#include "libovpn/json.h"
#include "util/log.h"

#define ACCEPT_PAUSE_MS	1000
#define MAX_READERS	16	/* one more closes the oldest */
#define PEERS_PER_TURN	32

struct report_reader {
	struct tun_inspector *inspector;
	struct report_reader *prev, *next;
	int fd;
	struct watch *watch;
	struct tun_peer *next_peer;
	uint64_t last_serial;	/* newer peers are left out, so that no id appears twice */
	bool begun, has_peers, complete;
	char *part;
	size_t part_len, sent;
};

struct tun_inspector {
	struct tun *tun;
	int fd;
	struct watch *watch;
	struct timer *pause;
	struct report_reader *readers;
};

/* Prints and releases @object, without its last @cut characters. */
static bool put_object(FILE *out, json_object *object, size_t cut)
{
	size_t len;
	const char *text = json_object_to_json_string_length(object, JSON_C_TO_STRING_PLAIN, &len);

	if (text)
		fwrite(text, 1, len - cut, out);
	json_object_put(object);
	return text;
}

static bool put_part(struct report_reader *reader, FILE *out)
{
	struct tun *tun = reader->inspector->tun;
	struct ovpn_device_info device;
	struct ovpn_peer_info info;
	bool ok = true;

	if (!reader->begun) {
		tun->plane.ops->device_info(&tun->plane, &device);
		ok = put_object(out, ovpn_json_device(&device, tun->up), strlen("}"));
		fputs(",\"peers\":[", out);
		reader->begun = true;
	}
	for (int i = 0; ok && i < PEERS_PER_TURN; i++) {
		struct tun_peer *peer = reader->next_peer;

		if (!peer || peer->serial > reader->last_serial) {
			fputs("]}", out);
			reader->complete = true;
			break;
		}
		if (reader->has_peers)
			fputc(',', out);
		tun->plane.ops->peer_info(&tun->plane, &peer->base, &info);
		ok = put_object(out, ovpn_json_peer(&info), 0);
		reader->has_peers = true;
		reader->next_peer = peer->hh.next;
	}
	return ok && !ferror(out);
}

static bool build_part(struct report_reader *reader)
{
	FILE *out;
	bool ok;

	free(reader->part);
	reader->part = NULL;
	reader->sent = 0;
	out = open_memstream(&reader->part, &reader->part_len);
	if (!out)
		return false;
	ok = put_part(reader, out);
	return !fclose(out) && ok;
}

static void close_reader(struct report_reader *reader)
{
	DL_DELETE(reader->inspector->readers, reader);
	watch_free(reader->watch);
	close(reader->fd);
	free(reader->part);
	free(reader);
}

static void write_report(void *arg)
{
	struct report_reader *reader = arg;
	ssize_t sent;

	if (reader->sent == reader->part_len && !build_part(reader)) {
		close_reader(reader);
		return;
	}
	sent = send(reader->fd, reader->part + reader->sent, reader->part_len - reader->sent,
		    MSG_NOSIGNAL);
	if (sent > 0)
		reader->sent += sent;
	if (sent < 0 ? errno != EAGAIN : reader->complete && reader->sent == reader->part_len)
		close_reader(reader);
}

void tun_inspector_forget(const struct tun_peer *peer)
{
	struct report_reader *reader;

	if (!peer->tun->inspector)
		return;
	DL_FOREACH(peer->tun->inspector->readers, reader)
		if (reader->next_peer == peer)
			reader->next_peer = peer->hh.next;
}

static bool open_reader(struct tun_inspector *inspector, int fd)
{
	struct report_reader *reader = calloc(1, sizeof(*reader)), *each;
	struct tun *tun = inspector->tun;
	int count;

	if (reader)
		reader->watch = watch_new(tun->spec.loop, fd, UV_WRITABLE, write_report, reader);
	if (!reader || !reader->watch) {
		free(reader);
		return false;
	}
	reader->inspector = inspector;
	reader->fd = fd;
	reader->next_peer = tun->peers;
	reader->last_serial = tun->last_serial;
	DL_APPEND(inspector->readers, reader);
	DL_COUNT(inspector->readers, each, count);
	if (count > MAX_READERS)
		close_reader(inspector->readers);
	write_report(reader);
	return true;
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

	/* Without a free descriptor the listener stays readable, and the loop would spin. */
	if (fd < 0) {
		watch_set(inspector->watch, 0);
		timer_start(inspector->pause, ACCEPT_PAUSE_MS);
		return;
	}
	if (!is_trusted(fd) || !open_reader(inspector, fd))
		close(fd);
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
	struct report_reader *reader, *next;

	if (!inspector)
		return;
	DL_FOREACH_SAFE(inspector->readers, reader, next)
		close_reader(reader);
	timer_free(inspector->pause);
	watch_free(inspector->watch);
	if (inspector->fd >= 0)
		close(inspector->fd);
	free(inspector);
}
