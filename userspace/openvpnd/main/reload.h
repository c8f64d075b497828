/* SPDX-License-Identifier: MIT */
/* Reads the options and the keys again, without holding up the loop. */
#ifndef OPENVPND_MAIN_RELOAD_H
#define OPENVPND_MAIN_RELOAD_H

#include "credentials/credentials.h"
#include "util/event.h"

struct reload {
	/* The caller's */
	int argc;
	char *const *argv;
	char *key_password;	/* or NULL */
	event_fn done;
	void *arg;

	bool busy;
	/* The outcome, for the caller to take; no config if it failed. */
	struct config *config;
	struct credentials credentials;
};

/* Every problem has been logged when ->done() runs, which may be at once. */
void reload_start(struct reload *reload, uv_loop_t *loop);
/* Frees an outcome that was not taken. */
void reload_discard(struct reload *reload);

/* Whether @fresh differs only in what a running process can change; logs if not. */
bool reload_is_possible(const struct config *running, const struct config *fresh);

#endif
