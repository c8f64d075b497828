// SPDX-License-Identifier: MIT
/* Spawns child processes, and waits for them when SIGCHLD comes. */
#include "hooks/child.h"

#include <errno.h>
#include <fcntl.h>
#include <paths.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>
#include <utlist.h>

#include "common/macros.h"
#include "util/event.h"
#include "util/slice.h"

/* The handles exist while there are @children, so that none keeps the loop from closing. */
static struct {
	struct child *children;
	uv_signal_t *signal;
	struct timer *timer;
} reaper;

static void free_closed(uv_handle_t *handle)
{
	free(handle);
}

static void reaper_close_if_idle(void)
{
	if (reaper.children)
		return;
	if (reaper.signal)
		uv_close((uv_handle_t *)reaper.signal, free_closed);
	timer_free(reaper.timer);
	reaper.signal = NULL;
	reaper.timer = NULL;
}

/* Asks for each child by its id, since libuv and privsep/ wait for children of their own. */
static bool reap_one(void)
{
	struct child *child;
	int status;

	DL_FOREACH(reaper.children, child) {
		if (waitpid(child->pid, &status, WNOHANG) <= 0)
			continue;
		child_forget(child);
		child->exited(child, status);
		return true;
	}
	return false;
}

/* The end of one hook often starts the next, which takes its time. */
static void reap(void *arg __always_unused)
{
	struct slice slice = {};

	while (slice_take(&slice))
		if (!reap_one())
			return;
	if (reaper.timer)
		timer_soon(reaper.timer);
}

static void on_signal(uv_signal_t *handle __always_unused, int number __always_unused)
{
	timer_soon(reaper.timer);
}

static int reaper_open(uv_loop_t *loop)
{
	int err;

	if (reaper.signal)
		return 0;
	reaper.timer = timer_new(loop, reap, NULL);
	reaper.signal = malloc(sizeof(*reaper.signal));
	err = reaper.timer && reaper.signal ? uv_signal_init(loop, reaper.signal) : -ENOMEM;
	if (!err)
		return uv_signal_start(reaper.signal, on_signal, SIGCHLD);
	free(reaper.signal);
	reaper.signal = NULL;
	return err;
}

/* The functions from here to spawn() return 0 or a positive errno, as posix_spawn() does. */
static int set_descriptors(posix_spawn_file_actions_t *actions, const struct child *child)
{
	return posix_spawn_file_actions_adddup2(actions, child->stdout_fd, STDOUT_FILENO) ?:
	       posix_spawn_file_actions_adddup2(actions, child->stderr_fd, STDERR_FILENO) ?:
	       posix_spawn_file_actions_addopen(actions, STDIN_FILENO, _PATH_DEVNULL, O_RDONLY, 0);
}

static int set_attributes(posix_spawnattr_t *attributes)
{
	sigset_t all, none;

	/* sigfillset() leaves out glibc's own two signals, which the child would then ignore. */
	memset(&all, 0xff, sizeof(all));
	sigemptyset(&none);
	return posix_spawnattr_setsigdefault(attributes, &all) ?:
	       posix_spawnattr_setsigmask(attributes, &none) ?:
	       posix_spawnattr_setflags(attributes, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGDEF |
						    POSIX_SPAWN_SETSIGMASK);
}

static int spawn(struct child *child, const char *path, char **argv, char **envp)
{
	posix_spawn_file_actions_t actions;
	posix_spawnattr_t attributes;
	int err;

	posix_spawn_file_actions_init(&actions);
	posix_spawnattr_init(&attributes);
	err = set_descriptors(&actions, child) ?: set_attributes(&attributes) ?:
	      posix_spawn(&child->pid, path, &actions, &attributes, argv, envp);
	posix_spawnattr_destroy(&attributes);
	posix_spawn_file_actions_destroy(&actions);
	return err;
}

/* As execvp() does, this gives a script without "#!" to the shell. Returns 0 or -errno. */
static int spawn_program(struct child *child, char **argv, char **envp)
{
	int err = spawn(child, argv[0], argv, envp);
	char **shell_argv;
	size_t count = 0;

	if (err != ENOEXEC)
		return -err;
	while (argv[count])
		count++;
	shell_argv = calloc(count + 3, sizeof(*shell_argv));
	if (!shell_argv)
		return -ENOMEM;
	shell_argv[0] = _PATH_BSHELL;
	shell_argv[1] = "--";
	memcpy(shell_argv + 2, argv, count * sizeof(*argv));
	err = spawn(child, _PATH_BSHELL, shell_argv, envp);
	free(shell_argv);
	return -err;
}

int child_start(struct child *child, uv_loop_t *loop, char **argv, char **envp)
{
	int err = reaper_open(loop) ?: spawn_program(child, argv, envp);

	if (err)
		reaper_close_if_idle();
	else
		DL_APPEND(reaper.children, child);
	return err;
}

void child_forget(struct child *child)
{
	if (!child->prev)
		return;
	DL_DELETE(reaper.children, child);
	child->prev = NULL;
	reaper_close_if_idle();
}
