// SPDX-License-Identifier: MIT
/* Walks a path one component at a time, and notes where "user" could have changed it. */
#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <stdio.h>
#include <string.h>
#include <sys/fsuid.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "common/io.h"
#include "util/path.h"

/* The kernel's MAXSYMLINKS. */
#define MAX_LINKS 40

static uid_t user;
static gid_t group;

void path_distrust(uid_t uid, gid_t gid)
{
	user = uid;
	group = gid;
}

/* Whether "user" names a non-root account that the process does not yet run as. */
static bool must_distrust_user(void)
{
	return user && user != geteuid();
}

/* setfsuid() and setfsgid() affect only the calling thread. */
static void use_user_fsids(void)
{
	setfsgid(group);
	setfsuid(user);
}

static void use_own_fsids(void)
{
	setfsuid(geteuid());
	setfsgid(getegid());
}

/* Whether the user could have given @entry its name in @dir. */
static bool user_can_name(int dir, const struct stat *entry)
{
	struct stat status;
	bool writable;

	if (!must_distrust_user())
		return false;
	if (fstat(dir, &status) || status.st_uid == user)
		return true;
	/*
	 * In a sticky directory such as /tmp the user cannot rename another's
	 * subdirectory. It can move in only a directory that it may write to, which the
	 * check of the next component finds.
	 */
	if (status.st_mode & S_ISVTX && S_ISDIR(entry->st_mode) && entry->st_uid != user)
		return false;

	/* The kernel is asked, since an ACL may give the right. */
	use_user_fsids();
	writable = !faccessat(dir, "", W_OK, AT_EACCESS | AT_EMPTY_PATH);
	use_own_fsids();
	return writable;
}

static bool is_in_proc(int fd)
{
	struct statfs status;

	return !fstatfs(fd, &status) && status.f_type == PROC_SUPER_MAGIC;
}

static int enter_dir(struct path_target *target, int from, const char *name)
{
	int dir = openat(from, name, O_PATH | O_DIRECTORY | O_CLOEXEC);

	if (dir < 0)
		return -errno;
	if (target->dir >= 0)
		close(target->dir);
	target->dir = dir;
	return 0;
}

/* Puts the text of @link in front of @rest, which is empty or starts with a slash. */
static int expand_link(struct path_target *target, int link, char *rest)
{
	char text[PATH_MAX];
	ssize_t len = readlinkat(link, "", text, sizeof(text));

	if (len < 0)
		return -errno;
	if (len + strlen(rest) >= PATH_MAX)
		return -ENAMETOOLONG;
	memmove(rest + len, rest, strlen(rest) + 1);
	memcpy(rest, text, len);
	return *rest == '/' ? enter_dir(target, AT_FDCWD, "/") : 0;
}

/* Moves the first component of @rest to target->name. */
static int take_component(struct path_target *target, char *rest)
{
	const char *name = rest + strspn(rest, "/");
	size_t len = strcspn(name, "/");

	if (len > NAME_MAX)
		return -ENAMETOOLONG;
	snprintf(target->name, sizeof(target->name), "%.*s", (int)len ?: 1, len ? name : ".");
	memmove(rest, name + len, strlen(name + len) + 1);
	return 0;
}

/* Whether @link is root's and in a sticky directory, where the user cannot rename it. */
static bool is_sticky_link(int dir, const struct stat *link)
{
	struct stat status;

	return S_ISLNK(link->st_mode) && !link->st_uid && link->st_nlink == 1 &&
	       !fstat(dir, &status) && status.st_mode & S_ISVTX && status.st_uid != user;
}

/* Checks and follows one component. @entry is target->name, opened with O_PATH | O_NOFOLLOW. */
static int walk_component(struct path_target *target, int entry, char *rest, unsigned int *links)
{
	struct stat status;
	bool changeable;

	if (fstat(entry, &status))
		return -errno;
	changeable = user_can_name(target->dir, &status) &&
		     !(target->output && is_sticky_link(target->dir, &status));
	/*
	 * The user may have renamed the link or one of its directories, whoever owns them.
	 * /proc/self/fd only seems writable.
	 */
	if (target->output && S_ISLNK(status.st_mode) &&
	    (target->changeable || (changeable && !is_in_proc(entry))))
		return -ELOOP;
	target->changeable |= changeable;
	if (!S_ISLNK(status.st_mode))
		return *rest ? enter_dir(target, entry, ".") : 0;

	/* The user may have made a hard link to a symbolic link of root's. */
	if (++*links > MAX_LINKS || (changeable && (status.st_uid == user || status.st_nlink > 1)))
		return -ELOOP;
	if (!is_in_proc(entry))
		return expand_link(target, entry, rest);
	target->proc_link = !*rest;
	return *rest ? enter_dir(target, target->dir, target->name) : 0;
}

static int walk(struct path_target *target, char *rest)
{
	unsigned int links = 0;
	int err = enter_dir(target, AT_FDCWD, *rest == '/' ? "/" : ".");

	while (!err && *rest) {
		int entry;

		err = take_component(target, rest);
		if (err)
			break;
		entry = openat(target->dir, target->name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
		if (entry < 0 && (errno != ENOENT || *rest))
			return -errno;
		if (entry < 0) {
			target->changeable |= user_can_name(target->dir, &(struct stat){});
			break;
		}
		err = walk_component(target, entry, rest, &links);
		close(entry);
	}
	return err;
}

static int resolve(const char *path, struct path_target *target, bool output)
{
	char rest[PATH_MAX];
	int err = -ENAMETOOLONG;

	*target = (struct path_target){ .dir = -1, .output = output };
	if (snprintf(rest, sizeof(rest), "%s", path) < PATH_MAX)
		err = walk(target, rest);
	if (err && target->dir >= 0) {
		close(target->dir);
		target->dir = -1;
	}
	return err;
}

int path_resolve(const char *path, struct path_target *target)
{
	return resolve(path, target, false);
}

int path_resolve_output(const char *path, struct path_target *target)
{
	return resolve(path, target, true);
}

int path_open(const struct path_target *target, int flags, mode_t mode)
{
	int fd = openat(target->dir, target->name,
			flags | O_CLOEXEC | (target->proc_link ? 0 : O_NOFOLLOW), mode);

	return fd < 0 ? -errno : fd;
}

int path_open_as_user(const struct path_target *target, int flags)
{
	int fd;

	use_user_fsids();
	fd = path_open(target, flags, 0);
	use_own_fsids();
	return fd;
}

int path_replace_file(const char *path, mode_t mode, const void *data, size_t len)
{
	struct path_target target;
	int err;

	if (!must_distrust_user())
		return io_replace_file(path, mode, data, len);
	err = path_resolve_output(path, &target);
	if (err)
		return err;
	err = io_replace_at(target.dir, target.name, target.proc_link, mode, data, len);
	close(target.dir);
	return err;
}

const char *path_strerror(int err)
{
	if (err == -ELOOP)
		return "its path has a symbolic link that 'user' may have made or renamed, or a loop of links";
	if (err == -EMLINK)
		return "it has a second name (a hard link), which 'user' may have made";
	return strerror(-err);
}
