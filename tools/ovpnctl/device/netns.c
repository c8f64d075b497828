// SPDX-License-Identifier: MIT
/* Enters network namespaces, and searches /proc for the users of one. */
#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <mntent.h>
#include <sched.h>
#include <string.h>
#include <unistd.h>

#include "device/netns.h"

#define OWN_NETNS "/proc/self/ns/net"

int netns_enter(struct ctl *ctl, const char *name)
{
	char path[PATH_MAX];
	int fd, err = 0;

	snprintf(path, sizeof(path), "%s%s",
		 strchr(name, '/') ? "" : NETNS_DIR "/", name);
	fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	if (fd < 0 || setns(fd, CLONE_NEWNET))
		err = errno;
	if (fd >= 0)
		close(fd);

	if (err == ENOENT || err == EINVAL)
		return ctl_fail(ctl, -err, "there is no network namespace %s",
				name);
	if (err)
		return ctl_fail(ctl, -err, "network namespace %s: %s", name,
				strerror(err));
	return 0;
}

int netns_open_current(struct ctl *ctl)
{
	int fd = open(OWN_NETNS, O_RDONLY | O_CLOEXEC);

	return fd < 0 ? ctl_fail_errno(ctl, OWN_NETNS) : fd;
}

static bool is_same_file(const char *path, const struct stat *file)
{
	struct stat found;

	return !stat(path, &found) && found.st_ino == file->st_ino &&
	       found.st_dev == file->st_dev;
}

bool netns_is_current(int fd)
{
	struct stat ns;

	return !fstat(fd, &ns) && is_same_file(OWN_NETNS, &ns);
}

/* /proc/PID/net, unlike /proc/PID/ns, can be read whoever owns the process. */
void netns_watch_init(struct netns_watch *watch)
{
	watch->user_path[0] = '\0';
	watch->disabled = stat(OWN_NETNS, &watch->ns) ||
			  stat("/proc/self/net/dev", &watch->proc_net) ||
			  access("/proc/1/net/dev", F_OK);
}

static bool is_in_netns(const struct netns_watch *watch, const char *path)
{
	return is_same_file(path, &watch->ns) || is_same_file(path, &watch->proc_net);
}

static bool try_user(struct netns_watch *watch, const char *path)
{
	snprintf(watch->user_path, sizeof(watch->user_path), "%s", path);
	return is_in_netns(watch, path);
}

/* Like find_in_proc(), returns true if it cannot search, so that an error ends no tunnel. */
static bool find_mount(struct netns_watch *watch)
{
	FILE *mounts = setmntent("/proc/self/mounts", "re");
	const struct mntent *mount;
	bool found = false;

	if (!mounts)
		return true;
	while (!found && (mount = getmntent(mounts)))
		found = !strcmp(mount->mnt_type, "nsfs") &&
			try_user(watch, mount->mnt_dir);
	endmntent(mounts);
	return found;
}

static bool task_is_called(const char *task, const char *name)
{
	char path[PATH_MAX], comm[32] = "";
	FILE *file;

	snprintf(path, sizeof(path), "%s/comm", task);
	file = fopen(path, "re");
	if (!file)
		return false;
	if (fgets(comm, sizeof(comm), file))
		comm[strcspn(comm, "\n")] = '\0';
	fclose(file);
	return !strcmp(comm, name);
}

static bool try_task(struct netns_watch *watch, const char *task,
		     const char *ignored_name)
{
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s/net/dev", task);
	return !task_is_called(task, ignored_name) && try_user(watch, path);
}

/* Following a link to just any file could hang on a dead file server. */
static bool try_descriptor(struct netns_watch *watch, const char *link)
{
	char target[sizeof("net:[")] = "";

	return readlink(link, target, sizeof(target) - 1) > 0 &&
	       !strcmp(target, "net:[") && try_user(watch, link);
}

static bool find_in_proc(struct netns_watch *watch, const char *ignored_name)
{
	bool found = false;
	glob_t paths;

	if (glob("/proc/[0-9]*/task/*", GLOB_NOSORT, NULL, &paths))
		return true;
	for (size_t i = 0; !found && i < paths.gl_pathc; i++)
		found = try_task(watch, paths.gl_pathv[i], ignored_name);
	globfree(&paths);

	if (found || glob("/proc/[0-9]*/fd/*", GLOB_NOSORT, NULL, &paths))
		return true;
	for (size_t i = 0; !found && i < paths.gl_pathc; i++)
		found = try_descriptor(watch, paths.gl_pathv[i]);
	globfree(&paths);
	return found;
}

bool netns_watch_abandoned(struct netns_watch *watch, const char *ignored_name)
{
	if (watch->disabled || is_in_netns(watch, watch->user_path))
		return false;

	/* A search can miss a process that forks and exits under it. */
	for (int search = 0; search < 2; search++)
		if (find_mount(watch) || find_in_proc(watch, ignored_name))
			return false;
	return true;
}
