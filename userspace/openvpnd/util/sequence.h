/* SPDX-License-Identifier: MIT */
/*
 * Runs a list of steps in order. A step may wait for something on the loop, such
 * as a hook, and its owner resumes the sequence when that has happened.
 */
#ifndef OPENVPND_UTIL_SEQUENCE_H
#define OPENVPND_UTIL_SEQUENCE_H

#include <stdbool.h>

enum step_result {
	STEP_NEXT,	/* run the next step now */
	STEP_WAIT,	/* run the next step after sequence_resume() */
	STEP_AGAIN,	/* run this step again after sequence_resume() */
	STEP_FAIL,	/* drop the remaining steps */
};

typedef enum step_result (*step_fn)(void *owner);

/* The owner sets @owner and @ended, and leaves the other members zero. */
struct sequence {
	void *owner;
	/* Optional. It runs when no step is left, and may start another list. */
	void (*ended)(void *owner, bool ok);

	const step_fn *next;	/* NULL while there is no list */
	unsigned int starts;	/* tells the runner that a step has replaced the list */
	bool running, waiting;
	bool resumed, failed;	/* before the runner could act on it */
};

/*
 * Runs @steps, which end with NULL, in place of any that are left. If the sequence
 * is waiting, the new list starts after sequence_resume(). If a step calls this,
 * that step's result is ignored.
 */
void sequence_start(struct sequence *sequence, const step_fn *steps);
/* Ends the wait. A step may cause this call before it returns STEP_WAIT or STEP_AGAIN. */
void sequence_resume(struct sequence *sequence);
/* Ends the wait, as if the step that began it had returned STEP_FAIL. */
void sequence_fail(struct sequence *sequence);

static inline bool sequence_is_busy(const struct sequence *sequence)
{
	return sequence->next;
}

#endif
