// SPDX-License-Identifier: MIT
/* A management client's answer to a password query, when memory runs out. */
#include <stdlib.h>

#include "common/macros.h"
#include "daemon_fixtures.h"
#include "runtime/daemon.h"

static const char *uncopyable;

/* Takes the place of the C library's. */
char *failing_strdup(const char *text) __asm__("strdup");

char *failing_strdup(const char *text)
{
	return text == uncopyable ? NULL : strndup(text, strlen(text));
}

static void count_parts(void *arg, const char *const *parts)
{
	*(int *)arg = parts ? !!parts[ANSWER_USERNAME] + !!parts[ANSWER_PASSWORD] : -1;
}

static void half_an_answer_is_no_answer(void **state __always_unused)
{
	const char *const texts[] = { "alice", "secret", NULL };
	static struct daemon daemon;

	for (size_t i = 0; i < COUNT_OF(texts); i++) {
		int count = 0;

		daemon.pending_query.query = (struct auth_query){
			.realm = "Auth", .answered = count_parts, .arg = &count,
		};
		uncopyable = texts[i];
		auth_query_answer(&daemon, texts[0], texts[1]);
		assert_int_equal(count, uncopyable ? -1 : 2);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(half_an_answer_is_no_answer),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
