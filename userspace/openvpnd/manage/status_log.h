/* SPDX-License-Identifier: MIT */
/* Writes the status report to the log for SIGUSR2, a slice of its lines in each turn. */
#ifndef OPENVPND_MANAGE_STATUS_LOG_H
#define OPENVPND_MANAGE_STATUS_LOG_H

#include "manage/status.h"

/* It starts as all zeroes. */
struct status_log {
	struct timer *timer;
	struct status_report *report;
	char *text, *rest;
};

/* Does nothing while the last report is still being written. */
void status_log_start(struct status_log *log, const struct daemon *daemon);
void status_log_close(struct status_log *log);

#endif
