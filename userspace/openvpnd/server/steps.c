// SPDX-License-Identifier: MIT
/* Begins, ends and cancels the waits of a client's steps. */
#include "server/steps.h"

static bool is_waiting(const struct steps *steps)
{
	return steps->hook || steps->read || steps->poll || steps->awaits_verdict ||
	       steps->awaits_files;
}

/*
 * True if the sequence is paused and its wait has ended. False if the wait ended before
 * the step returned, since the sequence then never paused.
 */
static bool must_resume(const struct steps *steps)
{
	return steps->sequence.waiting && !is_waiting(steps) && !steps->in_callback;
}

/* The sequence's ->ended() may free @steps, so callers do this last. */
static void resume(struct steps *steps)
{
	if (must_resume(steps))
		sequence_resume(&steps->sequence);
}

static void end_waits_except_hook(struct steps *steps)
{
	file_read_cancel(steps->read);
	timer_free(steps->poll);
	steps->read = NULL;
	steps->poll = NULL;
	steps->awaits_verdict = false;
	steps_forget_files(steps);
}

void steps_start(struct steps *steps, const step_fn *list)
{
	bool stopped;

	end_waits_except_hook(steps);
	stopped = must_resume(steps);
	sequence_start(&steps->sequence, list);
	if (stopped)
		sequence_resume(&steps->sequence);
}

void steps_cancel(struct steps *steps)
{
	static const step_fn no_steps[] = { NULL };

	hook_cancel(steps->hook);
	steps->hook = NULL;
	steps_start(steps, no_steps);
}

static void on_hook_done(void *arg, int status, const char *outcome)
{
	struct steps *steps = arg;
	bool nested = steps->in_callback;

	steps->hook = NULL;
	steps->in_callback = true;
	steps->hook_done(steps->sequence.owner, status, outcome);
	steps->in_callback = nested;
	resume(steps);
}

enum step_result steps_run_hook(struct steps *steps, struct hook_spec spec)
{
	steps->hook_done = spec.done;
	spec.done = on_hook_done;
	spec.arg = steps;
	steps->hook = hook_run(&spec);
	return is_waiting(steps) ? STEP_WAIT : STEP_NEXT;
}

static void on_read_done(void *arg, const struct file_content *content)
{
	struct steps *steps = arg;
	bool nested = steps->in_callback;

	steps->read = NULL;
	steps->in_callback = true;
	steps->read_done(steps->sequence.owner, content);
	steps->in_callback = nested;
	resume(steps);
}

enum step_result steps_read_file(struct steps *steps, const char *path, file_read_fn done)
{
	steps->read_done = done;
	steps->read = file_read_start(steps->loop, path, on_read_done, steps);
	if (!steps->read)
		on_read_done(steps, &(struct file_content){ .problem = "out of memory" });
	return is_waiting(steps) ? STEP_WAIT : STEP_NEXT;
}

static void on_poll_timer(void *arg)
{
	end_waits_except_hook(arg);
	resume(arg);
}

enum step_result steps_poll(struct steps *steps)
{
	steps->poll = timer_new(steps->loop, on_poll_timer, steps);
	if (!steps->poll)
		return STEP_FAIL;
	timer_start(steps->poll, STEPS_POLL_MS);
	return STEP_AGAIN;
}

enum step_result steps_yield(struct steps *steps)
{
	enum step_result result = steps_poll(steps);

	if (result == STEP_AGAIN)
		timer_soon(steps->poll);
	return result;
}

static void on_files_changed(void *arg)
{
	steps_recheck_files(arg);
}

bool steps_watch_files(struct steps *steps)
{
	steps->files = file_watch_new(steps->loop, on_files_changed, steps);
	return steps->files;
}

enum step_result steps_await_files(struct steps *steps)
{
	steps->awaits_files = steps->files;
	return steps->files ? STEP_AGAIN : STEP_FAIL;
}

void steps_recheck_files(struct steps *steps)
{
	steps->awaits_files = false;
	resume(steps);
}

void steps_forget_files(struct steps *steps)
{
	file_watch_free(steps->files);
	steps->files = NULL;
	steps->awaits_files = false;
}

enum step_result steps_await_verdict(struct steps *steps)
{
	steps->awaits_verdict = true;
	return STEP_WAIT;
}

void steps_accept_verdict(struct steps *steps)
{
	steps->awaits_verdict = false;
	resume(steps);
}
