/* SPDX-License-Identifier: MIT */
/*
 * The daemon's log. Every line is sanitised, so text from a peer may be passed as it came.
 * Logging never waits for a reader of the log; see output.h.
 */
#ifndef OPENVPND_UTIL_LOG_H
#define OPENVPND_UTIL_LOG_H

#include <stdbool.h>
#include <stdint.h>
#include <uv.h>

#include "common/macros.h"

enum log_level {
	LOG_LEVEL_ERROR,
	LOG_LEVEL_WARNING,
	LOG_LEVEL_EVENT,
	LOG_LEVEL_DETAIL,
};

/* Without a @path the log goes to standard output. Returns 0 or -errno. */
int log_open(unsigned int verb, const char *path, bool append);
/* Makes the log file, if there is one, standard output and error for hooks. */
void log_capture_output(void);
/* Makes @fd standard output and error. */
void log_redirect_output(int fd);
/* Lets @loop write what a slow reader has not yet taken, and what hooks print. */
void log_attach(uv_loop_t *loop);
/* Closes the log at exit, after giving a slow reader a short time to take what is queued. */
void log_detach(void);
/* The descriptor to give a hook as @fd, which is STDOUT_FILENO or STDERR_FILENO. */
int log_hook_fd(int fd);
/* Passes on what hooks have printed, so that it comes before the next line. */
void log_read_hooks(void);
/* Logs to syslog as @name instead of to standard output. Does nothing if there is a log file. */
void log_use_syslog(const char *name);
/* Sends errors to standard error if the log is standard output. */
void log_set_errors_to_stderr(bool on);
/* After @mute lines of one kind in a row, the rest are only counted. */
void log_set_style(unsigned int verb, unsigned int mute, bool timestamps);

/*
 * Receives each logged line without its timestamp, for the management interface. It must
 * not log.
 */
typedef void (*log_tap_fn)(void *arg, enum log_level level, const char *text);
void log_set_tap(log_tap_fn fn, void *arg);

/* For the loop's thread only. */
void log_line(enum log_level level, const char *format, ...) __printf(2, 3);

#define log_error(...)	log_line(LOG_LEVEL_ERROR, __VA_ARGS__)
#define log_warn(...)	log_line(LOG_LEVEL_WARNING, __VA_ARGS__)
#define log_event(...)	log_line(LOG_LEVEL_EVENT, __VA_ARGS__)
#define log_detail(...)	log_line(LOG_LEVEL_DETAIL, __VA_ARGS__)

/* A config_report_fn. */
void log_report(bool fatal, const char *text);

/* Rate-limits a kind of line that unauthenticated peers can provoke. Starts as all zeroes. */
struct log_limit {
	uint64_t period_end;
	unsigned int count;
};

/* Whether one more such line may be logged now. Logs a warning when the limit is first hit. */
bool log_limit_allows(struct log_limit *limit, uint64_t now_ms);

#endif
