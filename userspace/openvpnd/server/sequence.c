// SPDX-License-Identifier: MIT
#include "server/sequence.h"
#include "server/server.h"

static bool is_waiting(const struct sequence *sequence)
{
	return sequence->held || sequence->hook || sequence->read || sequence->pause;
}

static bool has_step(const struct sequence *sequence)
{
	return sequence->step && *sequence->step;
}

bool sequence_is_done(const struct sequence *sequence)
{
	return !has_step(sequence) && !is_waiting(sequence);
}

static void advance(struct sequence *sequence)
{
	if (sequence->running)
		return;
	sequence->running = true;
	while (has_step(sequence) && !is_waiting(sequence)) {
		const step_fn *step = sequence->step;

		if ((*step)(sequence->instance) && sequence->step == step)
			sequence->step++;
	}
	sequence->running = false;
}

static void stop_waiting(struct sequence *sequence)
{
	file_read_cancel(sequence->read);
	timer_free(sequence->pause);
	sequence->read = NULL;
	sequence->pause = NULL;
	sequence->held = false;
}

void sequence_start(struct sequence *sequence, const step_fn *steps)
{
	stop_waiting(sequence);
	sequence->step = steps;
	advance(sequence);
}

void sequence_cancel(struct sequence *sequence)
{
	hook_cancel(sequence->hook);
	sequence->hook = NULL;
	sequence_start(sequence, NULL);
}

static void hook_ended(void *arg, int status, const char *outcome)
{
	struct sequence *sequence = arg;
	bool was_running = sequence->running;

	sequence->hook = NULL;
	sequence->running = true;
	sequence->hook_done(sequence->instance, status, outcome);
	sequence->running = was_running;
	advance(sequence);
}

void sequence_run_hook(struct sequence *sequence, struct hook_spec spec)
{
	sequence->hook_done = spec.done;
	spec.done = hook_ended;
	spec.arg = sequence;
	spec.for_departed = sequence->instance->gone;
	sequence->hook = hook_start(sequence->loop, &spec);
	if (!sequence->hook)
		hook_ended(sequence, HOOK_FAILED, "there is no memory to start a script");
}

static void read_ended(void *arg, const struct file_content *content)
{
	struct sequence *sequence = arg;
	bool was_running = sequence->running;

	sequence->read = NULL;
	sequence->running = true;
	sequence->read_done(sequence->instance, content);
	sequence->running = was_running;
	advance(sequence);
}

void sequence_read_file(struct sequence *sequence, const char *path, file_read_fn fn)
{
	sequence->read_done = fn;
	sequence->read = file_read_start(sequence->loop, path, read_ended, sequence);
	if (!sequence->read)
		read_ended(sequence, &(struct file_content){ .problem = "out of memory" });
}

static void resume(void *arg)
{
	stop_waiting(arg);
	advance(arg);
}

bool sequence_pause(struct sequence *sequence)
{
	sequence->pause = timer_new(sequence->loop, resume, sequence);
	if (sequence->pause)
		timer_start(sequence->pause, SEQUENCE_POLL_MS);
	return sequence->pause;
}

void sequence_hold(struct sequence *sequence)
{
	sequence->held = true;
}

void sequence_release(struct sequence *sequence)
{
	resume(sequence);
}
