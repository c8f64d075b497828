// SPDX-License-Identifier: MIT
/* Reads the pipe that is a plugin's standard output and error. */
#include <fcntl.h>
#include <syslog.h>
#include <unistd.h>

#include "plugin/printed.h"
#include "util/log.h"

/* As much as a pipe holds, so that a plugin that never stops printing cannot hold the loop. */
#define MAX_READ 65536

static void log_printed_line(struct printed *printed)
{
	enum log_level level = LOG_LEVEL_EVENT;
	const char *text = printed->line;

	printed->line[printed->len] = '\0';
	/* plugin_log() begins a line with its priority. */
	if (printed->len > 3 && text[0] == '<' && text[2] == '>') {
		if (text[1] == '0' + LOG_ERR)
			level = LOG_LEVEL_ERROR;
		else if (text[1] == '0' + LOG_WARNING)
			level = LOG_LEVEL_WARNING;
		text += 3;
	}
	printed->len = 0;
	if (*text)
		log_line(level, "plugin %s: %s", printed->name, text);
}

void printed_flush(struct printed *printed)
{
	char bytes[MAX_READ];
	ssize_t len = read(printed->fd, bytes, sizeof(bytes));

	for (ssize_t i = 0; i < len; i++) {
		if (bytes[i] != '\n')
			printed->line[printed->len++] = bytes[i];
		if (bytes[i] == '\n' || printed->len == sizeof(printed->line) - 1)
			log_printed_line(printed);
	}
	if (!len)
		watch_set(printed->watch, 0);
}

static void on_readable(void *arg)
{
	printed_flush(arg);
}

int printed_open(struct printed *printed, uv_loop_t *loop, const char *name)
{
	int ends[2];

	if (pipe2(ends, O_CLOEXEC))
		return -1;
	/* This also makes the reading end non-blocking. */
	printed->watch = watch_new(loop, ends[0], UV_READABLE, on_readable, printed);
	if (!printed->watch) {
		close(ends[0]);
		close(ends[1]);
		return -1;
	}
	printed->name = name;
	printed->fd = ends[0];
	return ends[1];
}

void printed_close(struct printed *printed)
{
	if (!printed->watch)
		return;
	printed_flush(printed);
	log_printed_line(printed);
	watch_free(printed->watch);
	close(printed->fd);
	printed->watch = NULL;
}
