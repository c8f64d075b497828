// SPDX-License-Identifier: MIT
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
	pid_t agent;		/* or 0, and then @fd is the terminal */
	struct termios before;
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

	tcgetattr(prompt->fd, &prompt->before);
	mode = prompt->before;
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
	int ends[2], err;

	if (sd_booted() <= 0 || pipe2(ends, O_CLOEXEC))
		return false;
	posix_spawn_file_actions_init(&actions);
	err = posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO) ?:
	      posix_spawnp(&prompt->agent, AGENT, &actions, NULL, argv, environ);
	posix_spawn_file_actions_destroy(&actions);

	close(ends[1]);
	if (err)
		close(ends[0]);
	prompt->fd = ends[0];
	return !err;
}

static void hang_up(struct prompt *prompt)
{
	watch_free(prompt->watch);
	if (prompt->agent) {
		/* It takes its question back on this signal. */
		if (!kill(prompt->agent, SIGTERM))
			waitpid(prompt->agent, NULL, 0);
	} else {
		tcsetattr(prompt->fd, TCSANOW, &prompt->before);
	}
	close(prompt->fd);
}

static void discard(struct prompt *prompt)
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
	hang_up(prompt);
	prompt->fn(prompt->arg, end ? prompt->line : NULL);
	discard(prompt);
}

struct prompt *prompt_start(uv_loop_t *loop, const char *text, bool echo,
			    prompt_fn fn, void *arg)
{
	struct prompt *prompt = calloc(1, sizeof(*prompt));
	char shown[512];

	/* A challenge is the server's text. */
	snprintf(shown, sizeof(shown), "%s", text);
	text_sanitize(shown);
	if (!prompt ||
	    !(ask_terminal(prompt, shown, echo) || ask_systemd(prompt, shown, echo))) {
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
	hang_up(prompt);
	discard(prompt);
}
