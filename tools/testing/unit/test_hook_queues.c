// SPDX-License-Identifier: MIT
/* Tests that a hook queue limits how many hooks run, and delays no other queue. */
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "daemon_fixtures.h"
#include "hooks/hook.h"

/* Adds a byte to the file "started", and blocks until the test unlocks the file "lock". */
#define HANG "echo >> started; exec flock -s lock true"

static unsigned int finished;

static void on_hook_done(void *arg __always_unused, int status, const char *outcome __always_unused)
{
	assert_int_equal(status, 0);
	finished++;
}

static void start(char *script, struct hook_spec spec)
{
	char *argv[] = { "/bin/sh", "-c", script, NULL };
	const struct config config = {
		.tls_verify.argv = argv,
		.auth_user_pass_verify.argv = argv,
	};
	struct env *env = env_new();

	spec.config = &config;
	spec.env = env;
	spec.done = on_hook_done;
	assert_non_null(hook_run(&spec));
	env_free(env);
}

static off_t started(void)
{
	struct stat status;

	return stat("started", &status) ? 0 : status.st_size;
}

static void a_full_queue_is_bounded_and_delays_no_other_queue(void **state __always_unused)
{
	const struct hook_spec pre_auth_spec = { .type = HOOK_TLS_VERIFY, .pre_auth = true };
	int lock = open("lock", O_RDWR | O_CREAT | O_CLOEXEC, 0600);
	uv_loop_t *loop = uv_default_loop();

	assert_int_equal(flock(lock, LOCK_EX), 0);
	hooks_configure(loop, &(struct config){ .script_timeout = 600 });
	for (int i = 0; i < HOOK_MAX_RUNNING; i++)
		start(HANG, pre_auth_spec);
	start(": > one-too-many", pre_auth_spec);
	while (started() < HOOK_MAX_RUNNING) {
		uv_run(loop, UV_RUN_NOWAIT);
		usleep(10000);
	}

	start("sleep 1", (struct hook_spec){ .type = HOOK_TLS_VERIFY });
	start("true", (struct hook_spec){ .type = HOOK_USER_PASS_VERIFY, .pre_auth = true });
	while (finished < 2)
		uv_run(loop, UV_RUN_ONCE);
	assert_int_equal(access("one-too-many", F_OK), -1);

	close(lock);
	while (hooks_pending())
		uv_run(loop, UV_RUN_ONCE);
	uv_run(loop, UV_RUN_NOWAIT);
	assert_int_equal(finished, HOOK_MAX_RUNNING + 3);
	assert_int_equal(access("one-too-many", F_OK), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_full_queue_is_bounded_and_delays_no_other_queue),
	};

	return cmocka_run_group_tests(tests, enter_scratch_dir, leave_scratch_dir);
}
