// SPDX-License-Identifier: MIT
/* Forks for "daemon", writes the pid file and sends systemd its notifications. */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <systemd/sd-daemon.h>
#include <unistd.h>
#include <uv.h>

#include "common/io.h"
#include "privsep/privsep.h"
#include "runtime/memory_lock.h"
#include "runtime/service.h"
#include "util/log.h"
#include "util/path.h"

#define PID_FILE_MODE	0644
#define NSEC_PER_USEC	1000

static const struct config *options;
static const char *pid_file;
static int to_parent = -1;
static bool ready;

static enum service_start fork_daemon(void)
{
	int pipe_fds[2];
	pid_t child;
	char byte;

	if (pipe2(pipe_fds, O_CLOEXEC)) {
		log_error("cannot become a daemon: %m");
		return SERVICE_FAILED;
	}
	child = fork();
	if (child < 0) {
		log_error("cannot become a daemon: %m");
		return SERVICE_FAILED;
	}
	if (!child) {
		close(pipe_fds[0]);
		to_parent = pipe_fds[1];
		return SERVICE_RUN;
	}
	close(pipe_fds[1]);
	return read(pipe_fds[0], &byte, 1) == 1 ? SERVICE_STARTED : SERVICE_FAILED;
}

static bool write_pid(const char *path)
{
	char text[16];
	int len = snprintf(text, sizeof(text), "%d\n", getpid());
	int err = path_replace_file(path, PID_FILE_MODE, text, len);

	if (err) {
		log_error("cannot write the pid to '%s': %s", path, path_strerror(err));
		return false;
	}
	privsep_allow_output(path, PID_FILE_MODE);
	pid_file = path;
	return true;
}

enum service_start service_begin(const struct config *config)
{
	enum service_start start = SERVICE_RUN;

	options = config;
	/* systemd expects notifications from the process that it started, so do not fork. */
	if (config->daemon && !getenv("NOTIFY_SOCKET"))
		start = fork_daemon();
	if (start != SERVICE_RUN)
		return start;

	errno = 0;
	if (config->nice && nice(config->nice) == -1 && errno)
		log_warn("cannot apply 'nice %d': %m", config->nice);
	if (config->mlock && !memory_lock(config))
		return SERVICE_FAILED;
	if (config->writepid && !write_pid(config->writepid))
		return SERVICE_FAILED;
	return SERVICE_RUN;
}

static void detach_terminal(void)
{
	int null;

	if (to_parent < 0 || setsid() < 0)
		return;
	null = open("/dev/null", O_RDWR | O_CLOEXEC);
	if (null < 0)
		return;
	dup2(null, STDIN_FILENO);
	if (!options->log_path)
		log_redirect_output(null);
	close(null);
}

void service_ready(void)
{
	if (!options || ready)
		return;
	ready = true;
	detach_terminal();
	if (to_parent >= 0) {
		io_write_all(to_parent, "", 1);
		close(to_parent);
		to_parent = -1;
	}
	sd_notify(0, "READY=1");
}

void service_detach(void)
{
	detach_terminal();
	if (options && options->chroot && to_parent < 0)
		service_ready();
}

void service_reloading(void)
{
	sd_notifyf(0, "RELOADING=1\nMONOTONIC_USEC=%" PRIu64,
		   uv_hrtime() / NSEC_PER_USEC);
}

void service_reloaded(void)
{
	sd_notify(0, "READY=1");
}

void service_status(const char *text)
{
	sd_notifyf(0, "STATUS=%s", text);
}

void service_end(void)
{
	sd_notify(0, "STOPPING=1");
	if (pid_file)
		privsep_remove(pid_file);
}
