// SPDX-License-Identifier: MIT
/* Timers that come due together, and those that go on with long work. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "common/macros.h"
#include "util/event.h"

#define TIMERS 40

static uv_loop_t loop;
static struct timer *timers[TIMERS];
static size_t order[TIMERS], runs;

/* It takes at least a millisecond, so at most six fit into a budget. */
static void note_slowly(void *arg)
{
	order[runs++] = (struct timer **)arg - timers;
	uv_sleep(1);
}

static void come_back(void *arg)
{
	runs++;
	timer_soon(*(struct timer **)arg);
}

static void make_timers(event_fn fn)
{
	runs = 0;
	assert_int_equal(uv_loop_init(&loop), 0);
	for (size_t i = 0; i < TIMERS; i++)
		timers[i] = timer_new(&loop, fn, &timers[i]);
}

static void free_timers(void)
{
	for (size_t i = 0; i < TIMERS; i++)
		timer_free(timers[i]);
	uv_run(&loop, UV_RUN_NOWAIT);
	assert_int_equal(uv_loop_close(&loop), 0);
}

static void timers_that_are_due_together_take_turns(void **state __always_unused)
{
	make_timers(note_slowly);
	for (size_t i = 0; i < TIMERS; i++)
		timer_start(timers[i], 1);
	uv_sleep(20);
	while (!runs)
		uv_run(&loop, UV_RUN_NOWAIT);
	assert_in_range(runs, 1, 12);

	/* These three are in the backlog now. */
	timer_stop(timers[TIMERS - 1]);
	timer_free(timers[TIMERS - 2]);
	timers[TIMERS - 2] = NULL;
	timer_start(timers[TIMERS - 3], 3600000);
	while (runs < TIMERS - 3)
		uv_run(&loop, UV_RUN_NOWAIT);
	uv_run(&loop, UV_RUN_NOWAIT);
	assert_int_equal(runs, TIMERS - 3);
	for (size_t i = 0; i < runs; i++)
		assert_int_equal(order[i], i);
	free_timers();
}

static void long_work_gets_one_slice_in_a_turn(void **state __always_unused)
{
	make_timers(come_back);
	timer_soon(timers[0]);
	timer_soon(timers[0]);
	for (size_t turn = 1; turn <= 5; turn++) {
		uv_run(&loop, UV_RUN_NOWAIT);
		assert_in_range(runs, 1, turn);
	}
	assert_true(runs > 1);
	free_timers();
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(timers_that_are_due_together_take_turns),
		cmocka_unit_test(long_work_gets_one_slice_in_a_turn),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
