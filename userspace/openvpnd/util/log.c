// SPDX-License-Identifier: MIT
/* Formats, filters and rate-limits log lines, and routes them to a file, stdout or syslog. */
#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <syslog.h>
#include <time.h>
#include <unistd.h>

#include "common/io.h"
#include "common/text.h"
#include "util/log.h"
#include "util/output.h"
#include "util/path.h"

#define MAX_TEXT	1024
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
	uv_loop_t *loop;
	/* Created on first use. @file writes to @fd; @out and @err only where they differ. */
	struct output *file, *out, *err, *syslog;
	char syslog_name[64];
	bool timestamps, errors_to_stderr;
	unsigned int verb, mute;
	log_tap_fn tap;
	void *tap_arg;
	const char *last_format;	/* "mute" compares lines by their format */
	unsigned int repeats;
} logger = { .fd = STDOUT_FILENO, .timestamps = true, .verb = 1 };

static void write_line(struct output *output, int priority, const char *text)
{
	char stamp[32] = "", line[MAX_TEXT + 128];
	time_t now = time(NULL);
	struct tm local;
	int len;

	if (!output)
		return;
	if (output == logger.syslog) {
		/* The format of syslog(), which is not used because it can block. */
		strftime(stamp, sizeof(stamp), "%b %e %T", localtime_r(&now, &local));
		len = snprintf(line, sizeof(line), "<%d>%s %s[%d]: %s", LOG_DAEMON | priority,
			       stamp, logger.syslog_name, getpid(), text);
	} else {
		if (logger.timestamps)
			strftime(stamp, sizeof(stamp), "%F %T ", localtime_r(&now, &local));
		len = snprintf(line, sizeof(line), "%s%s\n", stamp, text);
	}
	if (len > 0 && (size_t)len < sizeof(line))
		output_write(output, line, len);
}

static void report_dropped(struct output *output, unsigned long count)
{
	char text[128];

	snprintf(text, sizeof(text), "%s%lu lines were dropped while the log took no more",
		 levels[LOG_LEVEL_WARNING].prefix, count);
	write_line(output, LOG_WARNING, text);
}

static struct output *attached(struct output *output)
{
	if (output && logger.loop)
		output_attach(output, logger.loop);
	return output;
}

/* Descriptors of one file share an output, which keeps their lines in order. */
static struct output *output_for(int fd)
{
	struct output **output = &logger.file;

	if (fd == STDERR_FILENO && io_is_same_file(fd, STDOUT_FILENO))
		fd = STDOUT_FILENO;
	if (fd == logger.fd || io_is_same_file(fd, logger.fd))
		fd = logger.fd;
	else
		output = fd == STDOUT_FILENO ? &logger.out : &logger.err;
	if (!*output)
		*output = output_new(fd, report_dropped);
	return attached(*output);
}

static void close_output(struct output **output)
{
	output_free(*output);
	*output = NULL;
}

static void close_files(void)
{
	close_output(&logger.file);
	close_output(&logger.out);
	close_output(&logger.err);
}

static int check_and_truncate(int fd, const struct path_target *target, bool append)
{
	struct stat status;

	if (!append)
		return io_truncate(fd, !target->changeable);
	if (fstat(fd, &status))
		return -errno;
	return target->changeable && status.st_nlink > 1 ? -EMLINK : 0;
}

static int open_file(const char *path, bool append)
{
	const int flags = O_CREAT | O_APPEND | O_NONBLOCK | O_NOCTTY;
	struct path_target target;
	int fd, err = path_resolve_output(path, &target);

	if (err)
		return err;
	fd = path_open(&target, O_WRONLY | flags, 0600);
	/* A FIFO that has no reader yet. */
	if (fd == -ENXIO)
		fd = path_open(&target, O_RDWR | flags, 0600);
	close(target.dir);
	if (fd < 0)
		return fd;
	err = check_and_truncate(fd, &target, append);
	if (err)
		close(fd);
	return err ?: fd;
}

int log_open(unsigned int verb, const char *path, bool append)
{
	int fd = path ? open_file(path, append) : STDOUT_FILENO;

	if (fd < 0)
		return fd;
	close_files();
	logger.fd = fd;
	logger.verb = verb;
	return 0;
}

void log_redirect_output(int fd)
{
	dup2(fd, STDOUT_FILENO);
	dup2(fd, STDERR_FILENO);
	/* Keep the outputs, since a process that a hook left running may write to their pipes. */
	if (logger.file && logger.fd == STDOUT_FILENO)
		output_set_fd(logger.file, STDOUT_FILENO);
	if (logger.out)
		output_set_fd(logger.out, STDOUT_FILENO);
	if (logger.err)
		output_set_fd(logger.err, STDERR_FILENO);
}

void log_capture_output(void)
{
	if (logger.fd != STDOUT_FILENO)
		log_redirect_output(logger.fd);
}

void log_use_syslog(const char *name)
{
	if (logger.fd != STDOUT_FILENO)
		return;
	snprintf(logger.syslog_name, sizeof(logger.syslog_name), "%s", name);
	/* Connect now, before "chroot" hides /dev/log. */
	logger.syslog = output_new_syslog(report_dropped);
}

void log_attach(uv_loop_t *loop)
{
	logger.loop = loop;
	attached(logger.syslog);
	/* Create these outputs now, before "chroot" hides /proc, through which they reopen. */
	output_for(STDOUT_FILENO);
	output_for(STDERR_FILENO);
}

void log_detach(void)
{
	close_files();
	close_output(&logger.syslog);
	logger.loop = NULL;
}

int log_hook_fd(int fd)
{
	struct output *output = output_for(fd);
	int pipe_fd = output ? output_child_fd(output) : -1;

	return pipe_fd < 0 ? fd : pipe_fd;
}

void log_read_hooks(void)
{
	struct output *outputs[] = { logger.file, logger.out, logger.err };

	for (size_t i = 0; i < ARRAY_SIZE(outputs); i++)
		if (outputs[i])
			output_read_children(outputs[i]);
}

void log_set_style(unsigned int verb, unsigned int mute, bool timestamps)
{
	/* Load the time zone now, before "chroot" hides its file. */
	tzset();
	logger.verb = verb;
	logger.mute = mute;
	logger.timestamps = timestamps;
}

void log_set_errors_to_stderr(bool on)
{
	logger.errors_to_stderr = on;
}

void log_set_tap(log_tap_fn fn, void *arg)
{
	logger.tap = fn;
	logger.tap_arg = arg;
}

static void emit(enum log_level level, const char *text)
{
	bool to_stderr = level == LOG_LEVEL_ERROR && logger.errors_to_stderr &&
			 logger.fd == STDOUT_FILENO;
	int fd = to_stderr ? STDERR_FILENO : logger.fd;

	write_line(logger.syslog ?: output_for(fd), levels[level].priority, text);
	/* Errors also go to standard error, where whoever started the daemon sees them. */
	if (logger.syslog && level == LOG_LEVEL_ERROR)
		write_line(output_for(STDERR_FILENO), LOG_ERR, text);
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
	char text[MAX_TEXT];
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
