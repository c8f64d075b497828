// SPDX-License-Identifier: MIT
/* Hooks and their environment, the file writer, and the privileged helper. */
#include <errno.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/textfile.h"
#include "daemon_fixtures.h"
#include "hooks/hook.h"
#include "privsep/file_writer.h"
#include "privsep/privsep.h"
#include "util/job.h"

static uv_loop_t *loop;
static unsigned int finished;
static int last_status;
static char last_outcome[512];

static void run_until_idle(void)
{
	while (hooks_pending() || jobs_pending())
		uv_run(loop, UV_RUN_ONCE);
	uv_run(loop, UV_RUN_NOWAIT);
}

static void assert_file(const char *path, const char *expected)
{
	const char *problem;
	char *text = textfile_read(path, &problem);

	assert_non_null(text);
	assert_string_equal(text, expected);
	textfile_free(text);
}

static void note_outcome(void *arg __always_unused, int status, const char *outcome)
{
	finished++;
	last_status = status;
	snprintf(last_outcome, sizeof(last_outcome), "%s", outcome);
}

/* @argument becomes $1. */
static struct hook *start_script(char *script, const char *argument, const struct env *env)
{
	char *argv[] = { "/bin/sh", "-c", script, "sh", NULL };

	return hook_run(&(struct hook_spec){
		.type = HOOK_UP,
		.config = &(struct config){ .up.argv = argv },
		.args = { argument },
		.env = env,
		.done = note_outcome,
	});
}

static int set_up(void **state __always_unused)
{
	loop = uv_default_loop();
	finished = 0;
	hooks_configure(loop, &(struct config){ .script_security = 2, .script_timeout = 60 });
	return 0;
}

static void text_stays_data_and_the_password_stays_out(void **state __always_unused)
{
	struct env *env = env_new();

	env_set(env, "common name", "%s", "a\nb $(false)");
	env_set(env, "password", "secret");
	start_script("echo \"$script_type|$common_name|$password|$HOME|$1\" > out; exit 7",
		     "; `false` *", env);
	env_free(env);
	run_until_idle();
	assert_file("out", "up|a_b $(false)|||; `false` *\n");
	assert_int_equal(last_status, 7);
}

static void a_hook_that_hangs_or_cannot_start_fails(void **state __always_unused)
{
	struct env *env = env_new();

	hooks_configure(loop, &(struct config){ .script_timeout = 1 });
	start_script("sleep 100", NULL, env);
	run_until_idle();
	assert_int_equal(last_status, HOOK_FAILED);
	assert_non_null(strstr(last_outcome, "killed at its time limit of 1 s"));

	start_script("true", NULL, NULL);
	assert_int_equal(finished, 1);
	run_until_idle();
	assert_int_equal(last_status, HOOK_FAILED);
	assert_non_null(strstr(last_outcome, "cannot be run"));
	env_free(env);
}

static void hooks_queue_and_a_cancelled_one_never_starts(void **state __always_unused)
{
	struct env *env = env_new();

	for (int i = 0; i < HOOK_MAX_RECENT + 1; i++)
		start_script("true", NULL, env);
	hook_cancel(start_script(": > started", NULL, env));
	env_free(env);
	run_until_idle();
	assert_int_equal(finished, HOOK_MAX_RECENT + 1);
	assert_int_equal(access("started", F_OK), -1);
}

static void a_writer_leaves_its_latest_text(void **state __always_unused)
{
	struct file_writer *writer = file_writer_new(loop, "written", 0640);
	struct stat status;

	file_writer_put(writer, strdup("first\n"));
	file_writer_put(writer, strdup("second\n"));
	file_writer_put(writer, strdup("third\n"));
	file_writer_free(writer);
	run_until_idle();
	assert_file("written", "third\n");
	assert_int_equal(stat("written", &status), 0);
	assert_int_equal(status.st_mode & 0777, 0640);
}

/* Must run last, since a process can start the privileged helper only once. */
static void the_helper_serves_only_its_allowlist(void **state __always_unused)
{
	char text[8] = "";
	int fd;

	write_file("input", "kept");
	write_file("victim", "intact\n");
	privsep_allow_input("input");
	privsep_allow_output("output", 0600);
	assert_true(privsep_start());
	privsep_allow_input("victim");
	assert_int_equal(mkdir("elsewhere", 0700) | chdir("elsewhere"), 0);

	fd = privsep_open("input");
	assert_int_equal(read(fd, text, sizeof(text)), 4);
	close(fd);
	assert_int_equal(privsep_open("victim"), -ENOENT);
	assert_int_equal(privsep_replace("output", 0600, "new\n", 4), 0);
	assert_file("../output", "new\n");
	assert_int_equal(privsep_remove("output"), 0);

	assert_int_equal(symlink("victim", "../output"), 0);
	assert_int_equal(privsep_replace("output", 0600, "new\n", 4), -ELOOP);
	assert_file("../victim", "intact\n");
	privsep_stop();
}

#define HOST_TEST(test) cmocka_unit_test_setup(test, set_up)

int main(void)
{
	const struct CMUnitTest tests[] = {
		HOST_TEST(text_stays_data_and_the_password_stays_out),
		HOST_TEST(a_hook_that_hangs_or_cannot_start_fails),
		HOST_TEST(hooks_queue_and_a_cancelled_one_never_starts),
		HOST_TEST(a_writer_leaves_its_latest_text),
		HOST_TEST(the_helper_serves_only_its_allowlist),
	};

	return cmocka_run_group_tests(tests, enter_scratch_dir, leave_scratch_dir);
}
