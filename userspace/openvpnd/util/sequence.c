// SPDX-License-Identifier: MIT
#include <assert.h>
#include <stddef.h>

#include "util/sequence.h"

static void run_step(struct sequence *sequence)
{
	unsigned int starts = sequence->starts;
	enum step_result result;

	sequence->resumed = false;
	result = (*sequence->next)(sequence->owner);
	if (sequence->starts != starts)
		return;

	sequence->failed |= result == STEP_FAIL;
	sequence->waiting = (result == STEP_WAIT || result == STEP_AGAIN) && !sequence->resumed;
	if (result != STEP_AGAIN)
		sequence->next++;
}

static void run(struct sequence *sequence)
{
	bool ok;

	if (sequence->running)
		return;
	sequence->running = true;
	while (!sequence->waiting && !sequence->failed && *sequence->next)
		run_step(sequence);
	sequence->running = false;
	if (sequence->waiting)
		return;

	ok = !sequence->failed;
	sequence->next = NULL;
	if (sequence->ended)
		sequence->ended(sequence->owner, ok);
}

void sequence_start(struct sequence *sequence, const step_fn *steps)
{
	sequence->next = steps;
	sequence->starts++;
	sequence->failed = false;
	run(sequence);
}

void sequence_resume(struct sequence *sequence)
{
	assert(sequence->waiting || sequence->running);
	sequence->waiting = false;
	sequence->resumed = true;
	run(sequence);
}

void sequence_fail(struct sequence *sequence)
{
	sequence->failed = true;
	sequence_resume(sequence);
}
