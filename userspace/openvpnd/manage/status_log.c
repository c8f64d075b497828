// SPDX-License-Identifier: MIT
/* Logs the lines of a status report. */
#include "manage/status_log.h"

#include <stdlib.h>
#include <string.h>

#include "util/log.h"
#include "util/slice.h"

static void log_slice(void *arg)
{
	struct status_log *log = arg;
	struct slice slice = {};

	while (log->rest && *log->rest) {
		if (!slice_take(&slice)) {
			timer_soon(log->timer);
			return;
		}
		log_event("%s", strsep(&log->rest, "\n"));
	}
	free(log->text);
	log->text = NULL;
}

static void on_report(void *arg, char *text)
{
	struct status_log *log = arg;

	log->report = NULL;
	log->text = text;
	log->rest = text;
	log_slice(log);
}

void status_log_start(struct status_log *log, const struct daemon *daemon)
{
	if (!log->timer)
		log->timer = timer_new(daemon->loop, log_slice, log);
	if (!log->timer || log->report || log->text)
		return;
	/* Version 3 separates its fields with tabs, which the log does not allow. */
	log->report = status_start(daemon, MIN(daemon->config->status_version, 2), "\n", on_report,
				   log);
}

void status_log_close(struct status_log *log)
{
	status_cancel(log->report);
	timer_free(log->timer);
	free(log->text);
}
