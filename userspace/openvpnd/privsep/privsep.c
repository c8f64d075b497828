// SPDX-License-Identifier: MIT
/* The daemon's side of privilege separation: starts the privileged helper and sends it requests. */
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/io.h"
#include "privsep/helper.h"
#include "privsep/message.h"
#include "util/log.h"

/* Longer than all the programs of one change of DNS may take. */
#define REPLY_TIMEOUT_MS (90 * 1000)

/* Protects the allowlist and the helper's state, and keeps a request together with its reply. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct privsep_allowlist allowlist;
static int helper_socket = -1;
static pid_t helper_pid;
static bool timed_out;
/*
 * Held for reading during privsep_replace(), and for writing by privsep_start(). A write
 * that began without the helper so finishes before the daemon gives up root.
 */
static pthread_rwlock_t replace_lock = PTHREAD_RWLOCK_INITIALIZER;

static struct allowed_file *find_file(const char *name, bool output)
{
	for (size_t i = 0; i < allowlist.file_count; i++)
		if (allowlist.files[i].output == output &&
		    !strcmp(allowlist.files[i].name, name))
			return &allowlist.files[i];
	return NULL;
}

static char *absolute_path(const char *name)
{
	char directory[PATH_MAX], *path;

	if (*name == '/')
		return strdup(name);
	if (!getcwd(directory, sizeof(directory)) ||
	    asprintf(&path, "%s/%s", directory, name) < 0)
		return NULL;
	return path;
}

/* If memory runs out the file is left off the allowlist, and the daemon accesses it directly. */
static void add_file(const char *name, bool output, mode_t mode)
{
	struct allowed_file file = {
		.name = strdup(name), .path = absolute_path(name), .output = output, .mode = mode,
	};
	struct allowed_file *files = NULL;

	if (file.name && file.path)
		files = reallocarray(allowlist.files, allowlist.file_count + 1, sizeof(file));
	if (!files) {
		free(file.name);
		free(file.path);
		return;
	}
	files[allowlist.file_count++] = file;
	allowlist.files = files;
}

static void allow_file(const char *name, bool output, mode_t mode)
{
	pthread_mutex_lock(&lock);
	if (!helper_pid && !find_file(name, output))
		add_file(name, output, mode);
	pthread_mutex_unlock(&lock);
}

void privsep_allow_input(const char *path)
{
	allow_file(path, false, 0);
}

char *privsep_input_path(const char *name)
{
	const struct allowed_file *file;
	char *path;

	pthread_mutex_lock(&lock);
	file = find_file(name, false);
	path = file ? strdup(file->path) : NULL;
	pthread_mutex_unlock(&lock);
	return path;
}

void privsep_allow_output(const char *path, mode_t mode)
{
	allow_file(path, true, mode);
}

void privsep_allow_device(const char *name)
{
	snprintf(allowlist.device, sizeof(allowlist.device), "%s", name);
}

/* Warns now, since the helper's later refusal would say only "Permission denied". */
static void warn_if_changeable(const struct allowed_file *file)
{
	struct path_target target;
	int fd;

	if (file->output || path_resolve(file->path, &target))
		return;
	fd = target.changeable ? path_open_as_user(&target, O_RDONLY | O_NONBLOCK | O_NOCTTY) : -1;
	if (fd == -EACCES)
		log_warn("'user' can write to a folder on the path of '%s', so a file that replaces it is read only if 'user' may read it; make the folders root's",
			 file->name);
	if (fd >= 0)
		close(fd);
	close(target.dir);
}

bool privsep_start(void)
{
	struct privsep_message ready;
	int ends[2], none;
	pid_t pid;

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends)) {
		log_error("cannot start the keeper: %m");
		return false;
	}

	pthread_rwlock_wrlock(&replace_lock);
	pthread_mutex_lock(&lock);
	for (size_t i = 0; i < allowlist.file_count; i++)
		warn_if_changeable(&allowlist.files[i]);
	pid = fork();
	if (!pid) {
		privsep_serve(ends[1], &allowlist);
		_exit(EXIT_SUCCESS);
	}
	close(ends[1]);
	if (pid > 0 && privsep_receive(ends[0], &ready, &none)) {
		helper_pid = pid;
		helper_socket = ends[0];
	} else {
		log_error("cannot start the keeper: %m");
		close(ends[0]);
	}
	pthread_mutex_unlock(&lock);
	pthread_rwlock_unlock(&replace_lock);
	return helper_pid;
}

int privsep_descriptor(void)
{
	return helper_socket;
}

void privsep_stop(void)
{
	if (!helper_pid)
		return;
	shutdown(helper_socket, SHUT_RDWR);
	TEMP_FAILURE_RETRY(waitpid(helper_pid, NULL, timed_out ? WNOHANG : 0));
}

/* How to access a file: through the helper by its @index in the allowlist, or else by @path. */
struct file_access {
	bool via_helper;
	uint32_t index;
	const char *path;
};

static struct file_access access_to(const char *name, bool output)
{
	struct file_access access = { .path = name };
	const struct allowed_file *file;

	pthread_mutex_lock(&lock);
	file = find_file(name, output);
	if (file)
		access = (struct file_access){ helper_pid, file - allowlist.files, file->path };
	pthread_mutex_unlock(&lock);
	return access;
}

static bool wait_for_reply(void)
{
	struct pollfd reply = { .fd = helper_socket, .events = POLLIN };

	if (TEMP_FAILURE_RETRY(poll(&reply, 1, REPLY_TIMEOUT_MS)) > 0)
		return true;
	/* A late reply would be mistaken for the reply to the next request. */
	shutdown(helper_socket, SHUT_RDWR);
	timed_out = true;
	return false;
}

/* Returns the descriptor that came with the reply, or else its result. */
static int call_helper(enum privsep_op op, uint32_t file, int data)
{
	struct privsep_message message = { .op = op, .file = file };
	bool replied;
	int fd;

	pthread_mutex_lock(&lock);
	replied = privsep_send(helper_socket, &message, data) && wait_for_reply() &&
		  privsep_receive(helper_socket, &message, &fd);
	pthread_mutex_unlock(&lock);
	if (!replied)
		return -EPIPE;
	if (op == PRIVSEP_OPEN && !message.result)
		return fd < 0 ? -EMFILE : fd;
	return message.result;
}

static int call_helper_with_data(enum privsep_op op, uint32_t file, const void *data, size_t len)
{
	int fd = memfd_create("keeper", MFD_CLOEXEC);
	int result;

	if (fd < 0)
		return -errno;
	result = io_write_all(fd, data, len) ?: call_helper(op, file, fd);
	close(fd);
	return result;
}

int privsep_open(const char *path)
{
	struct file_access access = access_to(path, false);
	int fd;

	if (access.via_helper) {
		fd = call_helper(PRIVSEP_OPEN, access.index, -1);
		/* The helper refuses a link that "user" may have made; the daemon may follow it. */
		if (fd != -ELOOP)
			return fd;
	}
	fd = open(access.path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
	return fd < 0 ? -errno : fd;
}

int privsep_replace(const char *path, mode_t mode, const void *data, size_t len)
{
	struct file_access access;
	int err;

	pthread_rwlock_rdlock(&replace_lock);
	access = access_to(path, true);
	if (access.via_helper)
		err = call_helper_with_data(PRIVSEP_REPLACE, access.index, data, len);
	else
		err = path_replace_file(access.path, mode, data, len);
	pthread_rwlock_unlock(&replace_lock);
	return err;
}

int privsep_remove(const char *path)
{
	struct file_access access = access_to(path, true);
	struct path_target target;
	int err;

	if (access.via_helper)
		return call_helper(PRIVSEP_REMOVE, access.index, -1);
	err = path_resolve_output(access.path, &target);
	if (err)
		return err;
	err = unlinkat(target.dir, target.name, 0) ? -errno : 0;
	close(target.dir);
	return err;
}

enum dns_result privsep_set_dns(const struct dns_settings *settings)
{
	int result;

	/* No lock is needed: privsep_start() is never called while DNS is being set. */
	if (!helper_pid)
		return dns_set(allowlist.device, settings);
	result = call_helper_with_data(PRIVSEP_SET_DNS, 0, settings, sizeof(*settings));
	return result < 0 ? DNS_FAILED : result;
}
