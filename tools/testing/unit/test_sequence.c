// SPDX-License-Identifier: MIT
/* The step runner. */
#include <string.h>

#include "common/macros.h"
#include "daemon_fixtures.h"
#include "util/sequence.h"

/* Each step, and the end, appends a letter to the trace. */
static struct sequence sequence;
static char trace[16];

static enum step_result note(char letter, enum step_result result)
{
	trace[strlen(trace)] = letter;
	return result;
}

static enum step_result next(void *owner __always_unused)
{
	return note('n', STEP_NEXT);
}

static enum step_result wait_once(void *owner __always_unused)
{
	return note('w', STEP_WAIT);
}

static enum step_result run_twice(void *owner __always_unused)
{
	return note('a', strchr(trace, 'a') ? STEP_NEXT : STEP_AGAIN);
}

static enum step_result give_up(void *owner __always_unused)
{
	return note('f', STEP_FAIL);
}

static enum step_result resume_early(void *owner __always_unused)
{
	sequence_resume(&sequence);
	return note('r', STEP_WAIT);
}

static const step_fn only_next[] = { next, NULL };

static enum step_result replace_list(void *owner __always_unused)
{
	sequence_start(&sequence, only_next);
	return note('x', STEP_FAIL);
}

static void ended(void *owner __always_unused, bool ok)
{
	note(ok ? '.' : '!', STEP_NEXT);
}

static void start(const step_fn *steps)
{
	memset(trace, 0, sizeof(trace));
	sequence = (struct sequence){ .ended = ended };
	sequence_start(&sequence, steps);
}

static void a_wait_lasts_until_the_resume(void **state __always_unused)
{
	start((const step_fn[]){ next, wait_once, run_twice, resume_early, next, NULL });
	assert_string_equal(trace, "nw");
	sequence_resume(&sequence);
	assert_string_equal(trace, "nwa");
	assert_true(sequence_is_busy(&sequence));
	sequence_resume(&sequence);
	assert_string_equal(trace, "nwaarn.");
	assert_false(sequence_is_busy(&sequence));
}

static void a_failure_drops_the_remaining_steps(void **state __always_unused)
{
	start((const step_fn[]){ give_up, next, NULL });
	assert_string_equal(trace, "f!");
	start((const step_fn[]){ wait_once, next, NULL });
	sequence_fail(&sequence);
	assert_string_equal(trace, "w!");
}

static void a_new_list_replaces_the_old(void **state __always_unused)
{
	start((const step_fn[]){ replace_list, give_up, NULL });
	assert_string_equal(trace, "xn.");
	start((const step_fn[]){ wait_once, give_up, NULL });
	sequence_start(&sequence, only_next);
	assert_string_equal(trace, "w");
	sequence_resume(&sequence);
	assert_string_equal(trace, "wn.");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_wait_lasts_until_the_resume),
		cmocka_unit_test(a_failure_drops_the_remaining_steps),
		cmocka_unit_test(a_new_list_replaces_the_old),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
