/* SPDX-License-Identifier: MIT */
/* Logs what a plugin's processes print, a line at a time. Private to plugin/. */
#ifndef OPENVPND_PLUGIN_PRINTED_H
#define OPENVPND_PLUGIN_PRINTED_H

#include "util/event.h"

struct printed {
	const char *name;	/* of the plugin */
	int fd;
	struct watch *watch;
	size_t len;
	char line[1024];
};

/* Returns the descriptor to print to, for the caller to close, or -1. */
int printed_open(struct printed *printed, uv_loop_t *loop, const char *name);
/* Logs what has been printed so far, so that it comes before the daemon's next line. */
void printed_flush(struct printed *printed);
/* Accepts a @printed that is all zeroes. */
void printed_close(struct printed *printed);

#endif
