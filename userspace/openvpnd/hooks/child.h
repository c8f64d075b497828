/* SPDX-License-Identifier: MIT */
/*
 * Starts a hook's process, and reports its end. uv_spawn() would fork(), which copies the
 * page tables of a daemon that has grown with its clients; posix_spawn() copies none.
 */
#ifndef OPENVPND_HOOKS_CHILD_H
#define OPENVPND_HOOKS_CHILD_H

#include <uv.h>

struct child {
	/* The owner sets these. @status is as from waitpid(). */
	void (*exited)(struct child *child, int status);
	int stdout_fd, stderr_fd;

	pid_t pid;			/* also that of its session and its process group */
	struct child *prev, *next;	/* @prev is set while it is waited for */
};

/* Runs the program argv[0], and searches no PATH for it. Returns 0 or -errno. */
int child_start(struct child *child, uv_loop_t *loop, char **argv, char **envp);
/* ->exited() will not run. Accepts a child that has exited, or was never started. */
void child_forget(struct child *child);

#endif
