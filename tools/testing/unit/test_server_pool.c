// SPDX-License-Identifier: MIT
/* The lines of ifconfig-pool-persist, and the server's index. */
#include <stdlib.h>

#include "common/macros.h"
#include "daemon_fixtures.h"
#include "server/index.h"
#include "server/pool.h"

#define DUAL_STACK SERVER "topology subnet\nserver-ipv6 fd00::/64"

static struct pool *pool_for(const char *text)
{
	struct config *config = valid_config(text);
	struct pool *pool = pool_new(config);

	config_free(config);
	return pool;
}

static const char *remember(struct pool *pool, const char *text)
{
	char line[128];

	snprintf(line, sizeof(line), "%s", text);
	return pool_remember(pool, line, false);
}

static void assert_gets(struct pool *pool, const char *name, const char *address)
{
	struct lease lease;

	assert_true(pool_acquire(pool, name, &lease));
	assert_ip(lease.ipv4.family ? &lease.ipv4 : &lease.ipv6, address);
}

static void assert_file(struct pool *pool, const char *expected)
{
	void *snapshot = pool_snapshot(pool);
	char *text = pool_format(snapshot);

	assert_string_equal(text, expected);
	free(text);
	free(snapshot);
	pool_free(pool);
}

static void every_form_of_line_is_read(void **state __always_unused)
{
	struct pool *pool = pool_for(DUAL_STACK);

	assert_null(remember(pool, "old,10.8.0.2"));
	assert_null(remember(pool, "four,10.8.0.4,"));
	assert_null(remember(pool, "six,,fd00::1003"));
	assert_null(remember(pool, "Doe, J,10.8.0.9,10.8.0.6,fd00::1004"));

	assert_gets(pool, "new", "10.8.0.3");
	assert_gets(pool, "", "10.8.0.7");
	assert_gets(pool, " old", "10.8.0.8");
	assert_gets(pool, "\xef\xbb\xbfold", "10.8.0.9");
	assert_gets(pool, "six", "10.8.0.5");
	assert_file(pool, "old,10.8.0.2,fd00::1000\nnew,10.8.0.3,fd00::1001\n"
			  "four,10.8.0.4,fd00::1002\nsix,10.8.0.5,fd00::1003\n"
			  "Doe, J,10.8.0.9,10.8.0.6,fd00::1004\n");
}

static void extra_blanks_and_commas_are_accepted(void **state __always_unused)
{
	struct pool *pool = pool_for(DUAL_STACK);

	assert_null(remember(pool, "a, 10.8.0.2 "));
	assert_null(remember(pool, "b,\t10.8.0.3 , fd00::1001,"));
	assert_null(remember(pool, "b ,10.8.0.4, "));
	assert_gets(pool, "#c", "10.8.0.5");
	assert_file(pool, "a,10.8.0.2,fd00::1000\nb,10.8.0.3,fd00::1001\nb ,10.8.0.4,fd00::1002\n");
}

static void bad_lines_are_explained_and_change_nothing(void **state __always_unused)
{
	static const char *const cases[][2] = {
		{ "b", "not NAME" }, { "b,", "not NAME" }, { ",10.8.0.3,", "not NAME" },
		{ "b,10.8.0", "not NAME" }, { "b,,", "not NAME" },
		{ "b,10.8.0.1", "not in the pool" }, { "b,10.8.0.255", "not in the pool" },
		{ "b,,fd01::1001", "not in the pool" },
		{ "b,10.8.0.2", "earlier" }, { "a,10.8.0.3", "earlier" },
	};
	struct pool *pool = pool_for(DUAL_STACK);

	assert_null(remember(pool, "a,10.8.0.2"));
	for (size_t i = 0; i < COUNT_OF(cases); i++)
		assert_non_null(strstr(remember(pool, cases[i][0]) ?: "", cases[i][1]));
	assert_file(pool, "a,10.8.0.2,fd00::1000\n");
}

static void net30_is_saved_as_its_block(void **state __always_unused)
{
	struct pool *pool = pool_for(SERVER);

	assert_null(remember(pool, "a,10.8.0.8,"));
	assert_null(remember(pool, "b,10.8.0.14,"));
	assert_gets(pool, "a", "10.8.0.10");
	assert_file(pool, "a,10.8.0.8,\nb,10.8.0.12,\n");
}

static bool is_first(void *taken, const struct lease *lease)
{
	return *(bool *)taken && !lease->id;
}

static void a_fixed_address_is_passed_over_while_in_use(void **state __always_unused)
{
	struct pool *pool = pool_for("dev tun\nserver-ipv6 fd00::/124\n" MATERIAL);
	struct lease lease;
	bool taken = true;

	pool_avoid(pool, is_first, &taken);
	assert_gets(pool, "a", "fd00::3");
	while (pool_acquire(pool, "", &lease))
		assert_int_not_equal(lease.id, 0);
	taken = false;
	assert_gets(pool, "b", "fd00::2");
	assert_file(pool, "b,,fd00::2\na,,fd00::3\n");
}

static void the_newest_index_entry_counts_whichever_is_removed_first(void **state __always_unused)
{
	for (int first = 0; first < 3; first++) {
		struct instance_index index = {};
		struct index_entry *made[3];

		for (int i = 0; i < 3; i++)
			made[i] = index_add(&index, INDEX_NAME, "a", NULL);
		assert_null(index_find(&index, INDEX_IROUTE, "a"));
		for (int i = 0; i < 3; i++) {
			struct index_entry **next = &made[(first + i) % 3];

			assert_ptr_equal(index_find(&index, INDEX_NAME, "a"),
					 made[2] ?: made[1] ?: made[0]);
			index_remove(&index, *next);
			*next = NULL;
		}
		assert_null(index.root);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_form_of_line_is_read),
		cmocka_unit_test(extra_blanks_and_commas_are_accepted),
		cmocka_unit_test(bad_lines_are_explained_and_change_nothing),
		cmocka_unit_test(net30_is_saved_as_its_block),
		cmocka_unit_test(a_fixed_address_is_passed_over_while_in_use),
		cmocka_unit_test(the_newest_index_entry_counts_whichever_is_removed_first),
	};

	return cmocka_run_group_tests(tests, enter_scratch_dir, leave_scratch_dir);
}
