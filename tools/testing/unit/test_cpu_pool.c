// SPDX-License-Identifier: MIT
/* The order in which TLS work is done: on the pool's threads, and by an external key. */
#include <openssl/evp.h>
#include <pthread.h>
#include <semaphore.h>

#include "common/macros.h"
#include "connection/signer.h"
#include "daemon_fixtures.h"
#include "util/cpu_pool.h"

struct named_task {
	struct cpu_task task;
	char name;		/* with '|', it waits for the gate */
	pthread_t thread;
};

static uv_loop_t loop;
static sem_t at_gate, gate;
static struct named_task tasks[64];
static char order[ARRAY_SIZE(tasks) + 1];

static void work(struct cpu_task *task)
{
	struct named_task *named = container_of(task, struct named_task, task);

	named->thread = pthread_self();
	if (named->name == '|') {
		sem_post(&at_gate);
		sem_wait(&gate);
	}
}

static void done(struct cpu_task *task)
{
	order[strlen(order)] = container_of(task, struct named_task, task)->name;
}

/* A capital letter makes an urgent task. Each '|' is running when this returns. */
static struct cpu_pool *submit(unsigned int threads, const char *names)
{
	struct cpu_pool *pool = cpu_pool_new(&loop, "test", threads);

	assert_non_null(pool);
	for (size_t i = 0; names[i]; i++) {
		tasks[i] = (struct named_task){
			.task = { work, done, .urgent = names[i] >= 'A' && names[i] <= 'Z' },
			.name = names[i],
		};
		assert_true(cpu_pool_submit(pool, &tasks[i].task));
		if (names[i] == '|')
			sem_wait(&at_gate);
	}
	return pool;
}

static void assert_order(struct cpu_pool *pool, const char *expected)
{
	sem_post(&gate);
	while (strlen(order) < strlen(expected))
		uv_run(&loop, UV_RUN_ONCE);
	cpu_pool_free(pool);
	assert_string_equal(order, expected);
}

static int set_up(void **state __always_unused)
{
	memset(order, 0, sizeof(order));
	return sem_init(&at_gate, 0, 0) || sem_init(&gate, 0, 0) || uv_loop_init(&loop);
}

static int tear_down(void **state __always_unused)
{
	uv_run(&loop, UV_RUN_DEFAULT);
	return uv_loop_close(&loop);
}

static void urgent_tasks_go_first(void **state __always_unused)
{
	assert_order(submit(1, "|abXcY"), "|XYabc");
}

static void urgent_tasks_do_not_starve_the_others(void **state __always_unused)
{
	assert_order(submit(1, "|abUUUUUUUUUUUUUUUXY"), "|UUUUUUUUUUUUUUUaXYb");
}

static void only_a_task_that_has_not_begun_is_cancelled(void **state __always_unused)
{
	struct cpu_pool *pool = submit(1, "|abXY");

	assert_false(cpu_pool_cancel(pool, &tasks[0].task));
	assert_true(cpu_pool_cancel(pool, &tasks[1].task));
	assert_true(cpu_pool_cancel(pool, &tasks[4].task));
	assert_order(pool, "|Xb");
}

static void tasks_run_side_by_side_and_end_with_the_pool(void **state __always_unused)
{
	struct cpu_pool *pool = submit(3, "|||a");

	assert_false(pthread_equal(tasks[0].thread, tasks[1].thread) ||
		     pthread_equal(tasks[1].thread, tasks[2].thread) ||
		     pthread_equal(tasks[2].thread, pthread_self()));
	for (int i = 0; i < 3; i++)
		sem_post(&gate);
	cpu_pool_free(pool);
	assert_int_equal(strlen(order), 4);
}

static void begin_signing(struct signer *signer __always_unused,
			  const struct proto_sign_request *request)
{
	order[strlen(order)] = (char)*request->message;
}

static void on_signed(void *arg __always_unused, const struct sign_block *signature,
		      const char *why __always_unused)
{
	assert_null(signature);
}

static void an_external_key_signs_for_rekeys_first(void **state __always_unused)
{
	static const uint8_t names[] = { 'a', 'b', 'X', 'c', 'Y' };
	struct proto_sign_request request = { .public_key = EVP_PKEY_new(), .len = 1 };
	struct signer signer = { .begin = begin_signing };
	struct sign_job *jobs[sizeof(names)] = {};

	for (size_t i = 0; i < sizeof(names); i++) {
		request.message = &names[i];
		signer_start(&signer, &jobs[i], &request, names[i] <= 'Z', on_signed, NULL);
	}
	while (signer.current)
		signer_finish(&signer, NULL, "it is a test");
	EVP_PKEY_free(request.public_key);
	assert_string_equal(order, "aXYbc");
}

#define pool_test(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		pool_test(urgent_tasks_go_first),
		pool_test(urgent_tasks_do_not_starve_the_others),
		pool_test(only_a_task_that_has_not_begun_is_cancelled),
		pool_test(tasks_run_side_by_side_and_end_with_the_pool),
		pool_test(an_external_key_signs_for_rekeys_first),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
