// SPDX-License-Identifier: MIT
/* Reads a line from /dev/tty or from systemd-ask-password, in the event loop. */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <systemd/sd-daemon.h>
#include <termios.h>
#include <unistd.h>

#include "common/text.h"
#include "runtime/prompt.h"
#include "util/event.h"

#define AGENT "systemd-ask-password"

struct prompt {
	int fd;
	pid_t agent;		/* 0 if @fd is the terminal and not a pipe from AGENT */
	struct termios saved_mode;
	struct watch *watch;
	prompt_fn fn;
	void *arg;
	size_t len;
	char line[PROMPT_MAX_LINE + 1];
};

static bool ask_terminal(struct prompt *prompt, const char *text, bool echo)
{
	struct termios mode;

	prompt->fd = open("/dev/tty", O_RDWR | O_NONBLOCK | O_CLOEXEC);
	if (prompt->fd < 0)
		return false;

	tcgetattr(prompt->fd, &prompt->saved_mode);
	mode = prompt->saved_mode;
	if (!echo)
		mode.c_lflag = (mode.c_lflag & ~ECHO) | ECHONL;
	tcsetattr(prompt->fd, TCSANOW, &mode);
	dprintf(prompt->fd, "%s ", text);
	return true;
}

static bool ask_systemd(struct prompt *prompt, char *text, bool echo)
{
	char *argv[] = { AGENT, "--timeout=0", echo ? "--echo" : "--echo=masked",
			 "--", text, NULL };
	posix_spawn_file_actions_t actions;
	int pipe_fds[2], err;

	if (sd_booted() <= 0 || pipe2(pipe_fds, O_CLOEXEC))
		return false;
	posix_spawn_file_actions_init(&actions);
	err = posix_spawn_file_actions_adddup2(&actions, pipe_fds[1], STDOUT_FILENO) ?:
	      posix_spawnp(&prompt->agent, AGENT, &actions, NULL, argv, environ);
	posix_spawn_file_actions_destroy(&actions);

	close(pipe_fds[1]);
	if (err)
		close(pipe_fds[0]);
	prompt->fd = pipe_fds[0];
	return !err;
}

static void close_input(struct prompt *prompt)
{
	watch_free(prompt->watch);
	if (prompt->agent) {
		/* On SIGTERM, systemd-ask-password withdraws its query. */
		if (!kill(prompt->agent, SIGTERM))
			waitpid(prompt->agent, NULL, 0);
	} else {
		tcsetattr(prompt->fd, TCSANOW, &prompt->saved_mode);
	}
	close(prompt->fd);
}

static void wipe_and_free(struct prompt *prompt)
{
	explicit_bzero(prompt, sizeof(*prompt));
	free(prompt);
}

static void on_readable(void *arg)
{
	struct prompt *prompt = arg;
	ssize_t got = read(prompt->fd, prompt->line + prompt->len,
			   PROMPT_MAX_LINE - prompt->len);
	char *end;

	if (got < 0 && (errno == EAGAIN || errno == EINTR))
		return;
	end = strpbrk(prompt->line, "\r\n");
	if (!end && got > 0) {
		prompt->len += got;
		return;
	}

	if (end)
		*end = '\0';
	close_input(prompt);
	prompt->fn(prompt->arg, end ? prompt->line : NULL);
	wipe_and_free(prompt);
}

struct prompt *prompt_start(uv_loop_t *loop, const char *text, bool echo,
			    prompt_fn fn, void *arg)
{
	struct prompt *prompt = calloc(1, sizeof(*prompt));
	char sanitized[512];

	/* The text of a challenge comes from the server, and could control the terminal. */
	snprintf(sanitized, sizeof(sanitized), "%s", text);
	text_sanitize(sanitized);
	if (!prompt ||
	    !(ask_terminal(prompt, sanitized, echo) || ask_systemd(prompt, sanitized, echo))) {
		free(prompt);
		return NULL;
	}
	prompt->fn = fn;
	prompt->arg = arg;
	prompt->watch = watch_new(loop, prompt->fd, UV_READABLE, on_readable, prompt);
	if (prompt->watch)
		return prompt;
	prompt_cancel(prompt);
	return NULL;
}

void prompt_cancel(struct prompt *prompt)
{
	if (!prompt)
		return;
	close_input(prompt);
	wipe_and_free(prompt);
}
