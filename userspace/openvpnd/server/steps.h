/* SPDX-License-Identifier: MIT */
/*
 * A sequence (util/sequence.h) together with what its current step waits for: a hook,
 * a file, a change to files, the next poll, or a verdict from the management interface.
 */
#ifndef OPENVPND_SERVER_STEPS_H
#define OPENVPND_SERVER_STEPS_H

#include "hooks/hook.h"
#include "privsep/file.h"
#include "util/event.h"
#include "util/file_watch.h"
#include "util/sequence.h"

/* How often a step checks a condition that has no callback. */
#define STEPS_POLL_MS 100

/* The owner sets @loop and prepares @sequence, and leaves the other members zero. */
struct steps {
	struct sequence sequence;
	uv_loop_t *loop;

	/* At most one wait is under way. */
	struct hook *hook;
	struct file_read *read;
	struct timer *poll;
	bool awaits_verdict, awaits_files;

	struct file_watch *files;	/* lasts over the repeats of one step */

	hook_fn hook_done;
	file_read_fn read_done;
	bool in_callback;	/* no step runs until hook_done or read_done has returned */
};

/*
 * Runs @list in place of the remaining steps, even from inside a step or a callback.
 * A hook that is under way finishes first, with its callback. Other waits are cancelled.
 */
void steps_start(struct steps *steps, const step_fn *list);
/* Drops the remaining steps and cancels any wait, that for a hook included. */
void steps_cancel(struct steps *steps);

/*
 * steps_run_hook() and steps_read_file() return STEP_WAIT. Their callback is given the
 * sequence's owner, runs before the next step, and may begin another wait. Without
 * memory the callback is told of a failure at once, and the result is STEP_NEXT.
 */
enum step_result steps_run_hook(struct steps *steps, struct hook_spec spec);
enum step_result steps_read_file(struct steps *steps, const char *path, file_read_fn done);
/* Returns STEP_AGAIN and resumes after STEPS_POLL_MS, or STEP_FAIL without memory. */
enum step_result steps_poll(struct steps *steps);
/* For a step that has done a slice of its work: as steps_poll(), but without the pause. */
enum step_result steps_yield(struct steps *steps);
/* Sets steps->files, for the step to add its files to. Returns false without memory. */
bool steps_watch_files(struct steps *steps);
/* Returns STEP_AGAIN and resumes when one of them has changed, or STEP_FAIL without a watch. */
enum step_result steps_await_files(struct steps *steps);
/* Ends that wait, if it is under way, as a change would. */
void steps_recheck_files(struct steps *steps);
/* The step calls this once it has what it waited for. */
void steps_forget_files(struct steps *steps);
/* Returns STEP_WAIT. The wait lasts until steps_accept_verdict(). */
enum step_result steps_await_verdict(struct steps *steps);
/* Does nothing if the wait has been cancelled. */
void steps_accept_verdict(struct steps *steps);

#endif
