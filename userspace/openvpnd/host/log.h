/* SPDX-License-Identifier: MIT */
/* Every line is sanitised, so text from a peer may be passed as it came. */
#ifndef OPENVPND_HOST_LOG_H
#define OPENVPND_HOST_LOG_H

#include <stdbool.h>
#include <stdint.h>

#include "util/macros.h"

enum log_level {
	LOG_LEVEL_ERROR,
	LOG_LEVEL_WARNING,
	LOG_LEVEL_EVENT,
	LOG_LEVEL_DETAIL,
};

/* Without a @path the log goes to standard output. Returns 0 or -errno. */
int log_open(unsigned int verb, const char *path, bool append);

void log_line(enum log_level level, const char *format, ...) __printf(2, 3);

#define log_error(...)	log_line(LOG_LEVEL_ERROR, __VA_ARGS__)
#define log_warn(...)	log_line(LOG_LEVEL_WARNING, __VA_ARGS__)
#define log_event(...)	log_line(LOG_LEVEL_EVENT, __VA_ARGS__)
#define log_detail(...)	log_line(LOG_LEVEL_DETAIL, __VA_ARGS__)

/* For a kind of line that strangers can provoke. Starts as all zeroes. */
struct log_limit {
	uint64_t period_end;
	unsigned int count;
};

/* Whether one more such line may be logged now. Says so when it first may not. */
bool log_limit_allows(struct log_limit *limit, uint64_t now_ms);

#endif
