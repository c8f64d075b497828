// SPDX-License-Identifier: MIT
/* The daemon's side of the keeper. */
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
#include "util/log.h"

/* Longer than all the programs of one change of DNS may take. */
#define ANSWER_LIMIT_MS (90 * 1000)

/* It covers these four, and keeps a request together with its reply. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct privsep_allowlist allowlist;
static int privsep_socket = -1;
static pid_t privsep_pid;
static bool unanswered;
/* Held by a write that began without the keeper, and needs root until it ends. */
static pthread_rwlock_t writing = PTHREAD_RWLOCK_INITIALIZER;

static struct allowed_file *find(const char *name, bool output)
{
	for (size_t i = 0; i < allowlist.file_count; i++)
		if (allowlist.files[i].output == output &&
		    !strcmp(allowlist.files[i].name, name))
			return &allowlist.files[i];
	return NULL;
}

static char *absolute(const char *name)
{
	char directory[PATH_MAX], *path;

	if (*name == '/')
		return strdup(name);
	if (!getcwd(directory, sizeof(directory)) ||
	    asprintf(&path, "%s/%s", directory, name) < 0)
		return NULL;
	return path;
}

/* Short of memory the file is left out, and the daemon tries by itself. */
static void add_file(const char *name, bool output, mode_t mode)
{
	struct allowed_file file = {
		.name = strdup(name), .path = absolute(name), .output = output, .mode = mode,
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
	if (!privsep_pid && !find(name, output))
		add_file(name, output, mode);
	pthread_mutex_unlock(&lock);
}

void privsep_allow_input(const char *path)
{
	allow_file(path, false, 0);
}

char *keeper_input_path(const char *name)
{
	const struct allowed_file *file;
	char *path;

	pthread_mutex_lock(&lock);
	file = find(name, false);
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

/* The keeper's later refusal would say no more than "Permission denied". */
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
	close(target.folder);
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

	pthread_rwlock_wrlock(&writing);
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
		privsep_pid = pid;
		privsep_socket = ends[0];
	} else {
		log_error("cannot start the keeper: %m");
		close(ends[0]);
	}
	pthread_mutex_unlock(&lock);
	pthread_rwlock_unlock(&writing);
	return privsep_pid;
}

int privsep_descriptor(void)
{
	return privsep_socket;
}

void privsep_stop(void)
{
	if (!privsep_pid)
		return;
	shutdown(privsep_socket, SHUT_RDWR);
	TEMP_FAILURE_RETRY(waitpid(privsep_pid, NULL, unanswered ? WNOHANG : 0));
}

/* How to get at a file: through the keeper by @number, or else by @path. */
struct access {
	bool by_privsep;
	uint32_t number;
	const char *path;
};

static struct access access_to(const char *name, bool output)
{
	struct access access = { .path = name };
	const struct allowed_file *file;

	pthread_mutex_lock(&lock);
	file = find(name, output);
	if (file)
		access = (struct access){ privsep_pid, file - allowlist.files, file->path };
	pthread_mutex_unlock(&lock);
	return access;
}

static bool await_answer(void)
{
	struct pollfd answer = { .fd = privsep_socket, .events = POLLIN };

	if (TEMP_FAILURE_RETRY(poll(&answer, 1, ANSWER_LIMIT_MS)) > 0)
		return true;
	/* A late answer would be taken for that of the next call. */
	shutdown(privsep_socket, SHUT_RDWR);
	unanswered = true;
	return false;
}

/* Returns the descriptor that came with the reply, or else its result. */
static int call(enum privsep_job job, uint32_t file, int data)
{
	struct privsep_message message = { .job = job, .file = file };
	bool answered;
	int fd;

	pthread_mutex_lock(&lock);
	answered = privsep_send(privsep_socket, &message, data) && await_answer() &&
		   privsep_receive(privsep_socket, &message, &fd);
	pthread_mutex_unlock(&lock);
	if (!answered)
		return -EPIPE;
	if (job == PRIVSEP_OPEN && !message.result)
		return fd < 0 ? -EMFILE : fd;
	return message.result;
}

static int call_with(enum privsep_job job, uint32_t file, const void *data, size_t len)
{
	int fd = memfd_create("keeper", MFD_CLOEXEC);
	int result;

	if (fd < 0)
		return -errno;
	result = io_write_all(fd, data, len) ?: call(job, file, fd);
	close(fd);
	return result;
}

int privsep_open(const char *path)
{
	struct access access = access_to(path, false);
	int fd;

	if (access.by_privsep) {
		fd = call(PRIVSEP_OPEN, access.number, -1);
		/* The keeper follows no link of 'user', but 'user' may. */
		if (fd != -ELOOP)
			return fd;
	}
	fd = open(access.path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
	return fd < 0 ? -errno : fd;
}

int privsep_replace(const char *path, mode_t mode, const void *data, size_t len)
{
	struct access access;
	int err;

	pthread_rwlock_rdlock(&writing);
	access = access_to(path, true);
	if (access.by_privsep)
		err = call_with(PRIVSEP_REPLACE, access.number, data, len);
	else
		err = path_replace_file(access.path, mode, data, len);
	pthread_rwlock_unlock(&writing);
	return err;
}

int privsep_remove(const char *path)
{
	struct access access = access_to(path, true);
	struct path_target target;
	int err;

	if (access.by_privsep)
		return call(PRIVSEP_REMOVE, access.number, -1);
	err = path_resolve_output(access.path, &target);
	if (err)
		return err;
	err = unlinkat(target.folder, target.name, 0) ? -errno : 0;
	close(target.folder);
	return err;
}

enum dns_result privsep_set_dns(const struct dns_settings *settings)
{
	int result;

	/* It never starts while this runs. */
	if (!privsep_pid)
		return dns_set(allowlist.device, settings);
	result = call_with(PRIVSEP_SET_DNS, 0, settings, sizeof(*settings));
	return result < 0 ? DNS_FAILED : result;
}
