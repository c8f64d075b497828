// SPDX-License-Identifier: MIT
#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

#include "host/log.h"
#include "util/text.h"

#define LIMIT_LINES	20
#define LIMIT_SECONDS	10

static const struct {
	unsigned int verb;
	const char *prefix;
} levels[] = {
	[LOG_LEVEL_ERROR]	= { 0, "ERROR: " },
	[LOG_LEVEL_WARNING]	= { 1, "WARNING: " },
	[LOG_LEVEL_EVENT]	= { 1, "" },
	[LOG_LEVEL_DETAIL]	= { 3, "" },
};

static unsigned int log_verb = 1;
static int log_fd = STDOUT_FILENO;

int log_open(unsigned int verb, const char *path, bool append)
{
	int flags = O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC;
	int fd = STDOUT_FILENO;

	if (path)
		fd = open(path, append ? flags : flags | O_TRUNC, 0600);
	if (fd < 0)
		return -errno;
	log_fd = fd;
	log_verb = verb;
	return 0;
}

void log_line(enum log_level level, const char *format, ...)
{
	char text[1024], stamp[32];
	struct tm local;
	va_list args;
	time_t now;

	if (log_verb < levels[level].verb)
		return;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	text_sanitize(text);

	now = time(NULL);
	strftime(stamp, sizeof(stamp), "%F %T", localtime_r(&now, &local));
	dprintf(log_fd, "%s %s%s\n", stamp, levels[level].prefix, text);
}

bool log_limit_allows(struct log_limit *limit, uint64_t now_ms)
{
	if (now_ms >= limit->period_end) {
		limit->period_end = now_ms + LIMIT_SECONDS * MSEC_PER_SEC;
		limit->count = 0;
	}
	if (limit->count == LIMIT_LINES)
		log_warn("more lines of the last kind are left out for up to %d seconds",
			 LIMIT_SECONDS);
	return limit->count++ < LIMIT_LINES;
}
