// SPDX-License-Identifier: MIT
#include "server/sequence.h"
#include "server/server.h"

static bool is_waiting(const struct old_sequence *old_sequence)
{
	return old_sequence->held || old_sequence->hook || old_sequence->read || old_sequence->pause;
}

static bool has_step(const struct old_sequence *old_sequence)
{
	return old_sequence->step && *old_sequence->step;
}

bool sequence_is_done(const struct old_sequence *old_sequence)
{
	return !has_step(old_sequence) && !is_waiting(old_sequence);
}

static void advance(struct old_sequence *old_sequence)
{
	if (old_sequence->running)
		return;
	old_sequence->running = true;
	while (has_step(old_sequence) && !is_waiting(old_sequence)) {
		const old_step_fn *step = old_sequence->step;

		if ((*step)(old_sequence->instance) && old_sequence->step == step)
			old_sequence->step++;
	}
	old_sequence->running = false;
}

static void stop_waiting(struct old_sequence *old_sequence)
{
	file_read_cancel(old_sequence->read);
	timer_free(old_sequence->pause);
	old_sequence->read = NULL;
	old_sequence->pause = NULL;
	old_sequence->held = false;
}

void old_sequence_start(struct old_sequence *old_sequence, const old_step_fn *steps)
{
	stop_waiting(old_sequence);
	old_sequence->step = steps;
	advance(old_sequence);
}

void sequence_cancel(struct old_sequence *old_sequence)
{
	hook_cancel(old_sequence->hook);
	old_sequence->hook = NULL;
	old_sequence_start(old_sequence, NULL);
}

static void hook_ended(void *arg, int status, const char *outcome)
{
	struct old_sequence *old_sequence = arg;
	bool was_running = old_sequence->running;

	old_sequence->hook = NULL;
	old_sequence->running = true;
	old_sequence->hook_done(old_sequence->instance, status, outcome);
	old_sequence->running = was_running;
	advance(old_sequence);
}

void sequence_run_hook(struct old_sequence *old_sequence, struct hook_spec spec)
{
	old_sequence->hook_done = spec.done;
	spec.done = hook_ended;
	spec.arg = old_sequence;
	spec.after_disconnect = old_sequence->instance->gone;
	old_sequence->hook = hook_run(&spec);
}

static void read_ended(void *arg, const struct file_content *content)
{
	struct old_sequence *old_sequence = arg;
	bool was_running = old_sequence->running;

	old_sequence->read = NULL;
	old_sequence->running = true;
	old_sequence->read_done(old_sequence->instance, content);
	old_sequence->running = was_running;
	advance(old_sequence);
}

void sequence_read_file(struct old_sequence *old_sequence, const char *path, file_read_fn fn)
{
	old_sequence->read_done = fn;
	old_sequence->read = file_read_start(old_sequence->loop, path, read_ended, old_sequence);
	if (!old_sequence->read)
		read_ended(old_sequence, &(struct file_content){ .problem = "out of memory" });
}

static void resume(void *arg)
{
	stop_waiting(arg);
	advance(arg);
}

bool sequence_pause(struct old_sequence *old_sequence)
{
	old_sequence->pause = timer_new(old_sequence->loop, resume, old_sequence);
	if (old_sequence->pause)
		timer_start(old_sequence->pause, SEQUENCE_POLL_MS);
	return old_sequence->pause;
}

void sequence_hold(struct old_sequence *old_sequence)
{
	old_sequence->held = true;
}

void sequence_release(struct old_sequence *old_sequence)
{
	resume(old_sequence);
}
