// SPDX-License-Identifier: MIT
/* Replays the fuzzers' seeds, whole and cut short. Run it from the top folder. */
#include <glob.h>

#include "../fuzz/targets.h"
#include "common/textfile.h"
#include "proto_fixtures.h"

#define CUTS 8

static bool run_part(const struct fuzz_target *target, const char *bytes, size_t len)
{
	uint8_t *copy = fuzz_copy(bytes, len);
	bool passed = target->run(copy, len);

	free(copy);
	return passed;
}

/* One that is named bad-* was a finding, and need not be valid. */
static void replay(const struct fuzz_target *target, const char *path)
{
	const char *problem;
	size_t len;
	char *bytes = textfile_read_raw(path, &len, &problem);

	assert_non_null(bytes);
	if (!run_part(target, bytes, len) && !strstr(path, "/bad-"))
		fail_msg("%s no longer gets past the parser", path);
	for (size_t cut = 0; cut < CUTS; cut++)
		run_part(target, bytes, len * cut / CUTS);
	textfile_free(bytes);
}

static void seeds_of_each_target_do_no_harm(void **state)
{
	(void)state;
	for (const struct fuzz_target *target = fuzz_targets; target->name; target++) {
		char pattern[128];
		glob_t seeds;

		snprintf(pattern, sizeof(pattern), "tools/testing/fuzz/corpus/%s/*",
			 target->name);
		if (glob(pattern, 0, NULL, &seeds))
			fail_msg("there is nothing in %s", pattern);
		for (size_t i = 0; i < seeds.gl_pathc; i++)
			replay(target, seeds.gl_pathv[i]);
		globfree(&seeds);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(seeds_of_each_target_do_no_harm),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
