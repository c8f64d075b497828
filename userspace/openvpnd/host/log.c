// SPDX-License-Identifier: MIT
#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <syslog.h>
#include <time.h>
#include <unistd.h>

#include "host/log.h"
#include "util/text.h"

#define LIMIT_LINES	20
#define LIMIT_SECONDS	10

static const struct {
	unsigned int verb;
	int priority;
	const char *prefix;
} levels[] = {
	[LOG_LEVEL_ERROR]	= { 0, LOG_ERR, "ERROR: " },
	[LOG_LEVEL_WARNING]	= { 1, LOG_WARNING, "WARNING: " },
	[LOG_LEVEL_EVENT]	= { 1, LOG_NOTICE, "" },
	[LOG_LEVEL_DETAIL]	= { 3, LOG_INFO, "" },
};

static struct {
	int fd;
	bool syslog, timestamps;
	unsigned int verb, mute;
	log_tap_fn tap;
	void *tap_arg;
	const char *last_format;	/* which tells the kinds of line apart */
	unsigned int repeats;
} logger = { .fd = STDOUT_FILENO, .timestamps = true, .verb = 1 };

int log_open(unsigned int verb, const char *path, bool append)
{
	int flags = O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC;
	int fd = STDOUT_FILENO;

	if (path)
		fd = open(path, append ? flags : flags | O_TRUNC, 0600);
	if (fd < 0)
		return -errno;
	logger.fd = fd;
	logger.verb = verb;
	return 0;
}

void log_capture_output(void)
{
	if (logger.fd == STDOUT_FILENO)
		return;
	dup2(logger.fd, STDOUT_FILENO);
	dup2(logger.fd, STDERR_FILENO);
}

void log_use_syslog(const char *name)
{
	if (logger.fd != STDOUT_FILENO)
		return;
	/* At once, while /dev/log is within reach. */
	openlog(name, LOG_PID | LOG_NDELAY, LOG_DAEMON);
	logger.syslog = true;
}

void log_set_style(unsigned int verb, unsigned int mute, bool timestamps)
{
	/* Likewise the time zone. */
	tzset();
	logger.verb = verb;
	logger.mute = mute;
	logger.timestamps = timestamps;
}

void log_set_tap(log_tap_fn fn, void *arg)
{
	logger.tap = fn;
	logger.tap_arg = arg;
}

static void emit(enum log_level level, const char *text)
{
	time_t now = time(NULL);
	char stamp[32] = "";
	struct tm local;

	if (logger.timestamps)
		strftime(stamp, sizeof(stamp), "%F %T ", localtime_r(&now, &local));
	if (!logger.syslog) {
		dprintf(logger.fd, "%s%s\n", stamp, text);
	} else {
		syslog(levels[level].priority, "%s", text);
		/* Whoever started us is still there to read it, or has /dev/null. */
		if (level == LOG_LEVEL_ERROR)
			dprintf(STDERR_FILENO, "%s%s\n", stamp, text);
	}
	if (logger.tap)
		logger.tap(logger.tap_arg, level, text);
}

static bool is_muted(enum log_level level, const char *format)
{
	char text[80];

	if (!logger.mute)
		return false;
	if (format == logger.last_format && level != LOG_LEVEL_ERROR)
		return ++logger.repeats > logger.mute;

	if (logger.repeats > logger.mute) {
		snprintf(text, sizeof(text), "%u more of the last kind were left out (mute)",
			 logger.repeats - logger.mute);
		emit(LOG_LEVEL_EVENT, text);
	}
	logger.last_format = format;
	logger.repeats = 1;
	return false;
}

void log_line(enum log_level level, const char *format, ...)
{
	char text[1024];
	va_list args;
	char *rest;

	if (logger.verb < levels[level].verb)
		return;

	rest = stpcpy(text, levels[level].prefix);
	va_start(args, format);
	vsnprintf(rest, text + sizeof(text) - rest, format, args);
	va_end(args);
	text_sanitize(text);
	if (!is_muted(level, format))
		emit(level, text);
}

void log_report(bool fatal, const char *text)
{
	log_line(fatal ? LOG_LEVEL_ERROR : LOG_LEVEL_WARNING, "%s", text);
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
