/* SPDX-License-Identifier: MIT */
/* A list of steps, any of which may wait for a hook, a file or a verdict. */
#ifndef OPENVPND_SERVER_SEQUENCE_H
#define OPENVPND_SERVER_SEQUENCE_H

#include "hooks/hook.h"
#include "privsep/file.h"
#include "util/event.h"

/* How often a step looks again at what gives no notice of a change. */
#define SEQUENCE_POLL_MS 100

struct instance;

/* Returns false to be called again. Either way, a wait that it began comes first. */
typedef bool (*old_step_fn)(struct instance *instance);

struct old_sequence {
	uv_loop_t *loop;
	struct instance *instance;
	const old_step_fn *step;	/* the list ends with NULL */
	bool running, held;

	struct hook *hook;
	hook_fn hook_done;
	struct file_read *read;
	file_read_fn read_done;
	struct timer *pause;
};

/*
 * Goes on with @steps instead, even from inside a step. That ends any wait but
 * the one for a hook.
 */
void old_sequence_start(struct old_sequence *old_sequence, const old_step_fn *steps);
/* Drops the remaining steps and every wait. */
void sequence_cancel(struct old_sequence *old_sequence);
bool sequence_is_done(const struct old_sequence *old_sequence);

/*
 * The waits. A callback gets the visitor, and runs before the next step; if
 * there is no memory, at once and with a failure.
 */
void sequence_run_hook(struct old_sequence *old_sequence, struct hook_spec spec);
void sequence_read_file(struct old_sequence *old_sequence, const char *path, file_read_fn fn);
/* False without memory. */
bool sequence_pause(struct old_sequence *old_sequence);
void sequence_hold(struct old_sequence *old_sequence);
void sequence_release(struct old_sequence *old_sequence);

#endif
