// SPDX-License-Identifier: MIT
/* The privileged helper's process. It runs as root, and trusts nothing that the daemon sends. */
#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/io.h"
#include "common/macros.h"
#include "privsep/helper.h"
#include "privsep/message.h"

#define MAX_DATA (64L * 1024 * 1024)

static int replace_output(const struct allowed_file *file, int data)
{
	struct stat status;
	char *bytes;
	int err;

	if (fstat(data, &status))
		return -errno;
	if (status.st_size > MAX_DATA)
		return -EFBIG;
	bytes = malloc(status.st_size + 1);
	if (!bytes)
		return -ENOMEM;
	err = pread(data, bytes, status.st_size, 0) != status.st_size ? -EIO :
	      io_replace_at(file->target.dir, file->target.name, file->target.proc_link,
			    file->mode, bytes, status.st_size);
	free(bytes);
	return err;
}

/*
 * If "user" can change the path, it may have linked or renamed any of root's files there.
 * In that case only the file that was there when the helper started is opened as root, and
 * any other with the rights of "user".
 */
static int open_input(const struct allowed_file *file)
{
	const int flags = O_RDONLY | O_NONBLOCK | O_NOCTTY;
	struct path_target target;
	int fd = path_resolve(file->path, &target);

	if (fd)
		return fd;
	fd = path_open(&target, flags, 0);
	if (fd >= 0 && target.changeable && !io_is_same_file(fd, file->original)) {
		close(fd);
		fd = path_open_as_user(&target, flags);
	}
	close(target.dir);
	return fd;
}

static int set_dns(const struct privsep_allowlist *allowlist, int data)
{
	struct dns_settings settings;

	if (pread(data, &settings, sizeof(settings), 0) != sizeof(settings))
		return DNS_FAILED;
	return dns_set(allowlist->device, &settings);
}

static int handle_request(const struct privsep_allowlist *allowlist,
			  const struct privsep_message *request, int data, int *opened)
{
	const struct allowed_file *file;

	if (request->op == PRIVSEP_SET_DNS)
		return set_dns(allowlist, data);
	if (request->file >= allowlist->file_count)
		return -EINVAL;

	file = &allowlist->files[request->file];
	if (request->op == PRIVSEP_OPEN && !file->output) {
		*opened = open_input(file);
		return *opened < 0 ? *opened : 0;
	}
	if (file->error)
		return file->error;
	if (request->op == PRIVSEP_REPLACE && file->output)
		return replace_output(file, data);
	if (request->op == PRIVSEP_REMOVE && file->output)
		return unlinkat(file->target.dir, file->target.name, 0) ? -errno : 0;
	return -EINVAL;
}

/* The descriptor stays open, so that no other file can reuse the inode number. */
static int open_original(const char *path)
{
	struct path_target target;
	struct stat status;
	int fd;

	if (path_resolve(path, &target))
		return -1;
	fd = target.changeable ? path_open(&target, O_PATH, 0) : -1;
	close(target.dir);
	if (fd >= 0 && !fstat(fd, &status) && status.st_nlink == 1)
		return fd;
	if (fd >= 0)
		close(fd);
	return -1;
}

/* Resolves the path at start-up, so that a later change to it cannot lead to another file. */
static void pin_file(struct allowed_file *file)
{
	if (file->output)
		file->error = path_resolve_output(file->path, &file->target);
	else
		file->original = open_original(file->path);
}

void privsep_detach(int socket, const char *name)
{
	/* A terminal or a service manager sends these to the helper as well as the daemon. */
	static const int ignored[] = { SIGTERM, SIGINT, SIGHUP, SIGUSR1, SIGUSR2 };

	for (size_t i = 0; i < ARRAY_SIZE(ignored); i++)
		signal(ignored[i], SIG_IGN);
	signal(SIGCHLD, SIG_DFL);
	prctl(PR_SET_NAME, name);
	/* Root's supplementary groups would add to the rights of path_open_as_user(). */
	if (!geteuid())
		setgroups(0, NULL);

	/* The device and the sockets must end with the daemon. */
	close_range(STDERR_FILENO + 1, socket - 1, 0);
	closefrom(socket + 1);
}

void privsep_serve(int socket, struct privsep_allowlist *allowlist)
{
	static const struct dns_settings none;
	struct privsep_message message;
	int data;

	privsep_detach(socket, "ovpn-keeper");
	for (size_t i = 0; i < allowlist->file_count; i++)
		pin_file(&allowlist->files[i]);

	/* The first message tells privsep_start() that the helper is ready. */
	privsep_send(socket, &(struct privsep_message){}, -1);
	while (privsep_receive(socket, &message, &data)) {
		int opened = -1;

		message.result = handle_request(allowlist, &message, data, &opened);
		privsep_send(socket, &message, opened);
		close(opened);
		close(data);
	}
	if (*allowlist->device)
		dns_set(allowlist->device, &none);
}
