// SPDX-License-Identifier: MIT
/* Shares one inotify descriptor among all file watches. */
#include <limits.h>
#include <search.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/inotify.h>
#include <unistd.h>
#include <utlist.h>

#include "util/file_watch.h"
#include "util/log.h"

#define CHANGES (IN_MODIFY | IN_CLOSE_WRITE | IN_ATTRIB | IN_CREATE | IN_MOVED_TO | IN_DELETE)

struct watched_file {
	int directory;			/* inotify's watch descriptor */
	const char *name;
	struct file_watch *watch;
	struct watched_file *sibling;	/* the next of @watch */
	struct watched_file *prev, *next;
};

struct file_watch {
	uv_loop_t *loop;
	struct timer *timer;		/* runs @fn once for a burst of changes */
	struct watched_file *files;
	bool polls;
	event_fn fn;
	void *arg;
};

/* It is never closed, since closing it waits for an RCU grace period. */
static int inotify_fd = -1;
static struct watch *inotify_watch;
static struct watched_file *all_files;
static void *files_by_name;		/* a tsearch() tree */

static int compare_files(const void *a, const void *b)
{
	const struct watched_file *x = a, *y = b;

	return x->directory - y->directory ?: strcmp(x->name, y->name);
}

static void handle_event(const struct inotify_event *event)
{
	const struct watched_file key = { event->wd, .name = event->len ? event->name : "" };
	struct watched_file **node = tfind(&key, &files_by_name, compare_files), *file;

	if (node)
		timer_start((*node)->watch->timer, 0);
	if (event->mask & IN_Q_OVERFLOW)
		DL_FOREACH(all_files, file)
			timer_start(file->watch->timer, 0);
}

static void read_events(void *arg __always_unused)
{
	_Alignas(struct inotify_event) char bytes[8192];
	ssize_t len = read(inotify_fd, bytes, sizeof(bytes));

	for (const char *at = bytes; at < bytes + MAX(len, 0);) {
		const struct inotify_event *event = (const void *)at;

		handle_event(event);
		at += sizeof(*event) + event->len;
	}
}

static void on_timer(void *arg)
{
	struct file_watch *watch = arg;

	if (watch->polls)
		timer_start(watch->timer, FILE_WATCH_POLL_MS);
	watch->fn(watch->arg);
}

struct file_watch *file_watch_new(uv_loop_t *loop, event_fn fn, void *arg)
{
	struct file_watch *watch = malloc(sizeof(*watch));

	if (!watch)
		return NULL;
	*watch = (struct file_watch){ loop, timer_new(loop, on_timer, watch), .fn = fn, arg };
	if (!watch->timer) {
		free(watch);
		return NULL;
	}
	timer_start(watch->timer, 0);
	return watch;
}

static void release_directory(int directory)
{
	struct watched_file *user;

	DL_SEARCH_SCALAR(all_files, user, directory, directory);
	if (!user && directory >= 0)
		inotify_rm_watch(inotify_fd, directory);
	if (!all_files) {
		watch_free(inotify_watch);
		inotify_watch = NULL;
	}
}

static int watch_directory(uv_loop_t *loop, const char *directory)
{
	if (inotify_fd < 0)
		inotify_fd = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
	if (inotify_fd >= 0 && !inotify_watch)
		inotify_watch = watch_new(loop, inotify_fd, UV_READABLE, read_events, NULL);
	return inotify_watch ? inotify_add_watch(inotify_fd, directory, CHANGES) : -1;
}

static bool add_file(struct file_watch *watch, int directory, const char *name)
{
	struct watched_file *file = malloc(sizeof(*file) + strlen(name) + 1), **node;

	if (!file)
		return false;
	*file = (struct watched_file){
		.directory = directory,
		.name = memcpy(file + 1, name, strlen(name) + 1),
		.watch = watch,
		.sibling = watch->files,
	};
	node = tsearch(file, &files_by_name, compare_files);
	if (!node || *node != file) {
		free(file);
		return false;
	}
	watch->files = file;
	DL_APPEND(all_files, file);
	return true;
}

void file_watch_add(struct file_watch *watch, const char *path)
{
	const char *name = strrchr(path, '/') + 1;
	static bool warned;
	char parent[PATH_MAX];
	int directory;

	snprintf(parent, sizeof(parent), "%.*s", (int)(name - path), path);
	directory = watch_directory(watch->loop, parent);
	if (directory >= 0 && add_file(watch, directory, name))
		return;
	if (!warned)
		log_warn("cannot watch '%s' with inotify: %m; polling its files instead", parent);
	warned = true;
	watch->polls = true;
	release_directory(directory);
}

void file_watch_free(struct file_watch *watch)
{
	if (!watch)
		return;
	while (watch->files) {
		struct watched_file *file = watch->files;

		watch->files = file->sibling;
		tdelete(file, &files_by_name, compare_files);
		DL_DELETE(all_files, file);
		release_directory(file->directory);
		free(file);
	}
	timer_free(watch->timer);
	free(watch);
}
