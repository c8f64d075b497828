// SPDX-License-Identifier: MIT
/* Gives every option nonsensical arguments, in every scope. */
#include <stdlib.h>

#include "config/options.h"
#include "daemon_fixtures.h"

#define ROUNDS 24

static const char *const arguments[] = {
	"''", "0", "1", "-1", "65536", "99999999999999999999", "a", "%s%n", "~",
	"10.0.0.1", "255.255.255.0", "0.0.0.0", "::", "fd00::/64", "::/129", "[",
	"[::1", "/", "=", ":::", "?", "udp", "tcp-server", "server", "opt", "default",
	"address", "DNS", "unix", "YQ==", "====", "\"'\"", "\xff",
};

static unsigned short seed[3];

static void make_line(char *line, size_t size, const char *name, unsigned int count)
{
	size_t len = snprintf(line, size, "%s", name);

	while (count--)
		len += snprintf(line + len, size - len, " %s",
				arguments[nrand48(seed) % COUNT_OF(arguments)]);
}

/* A refused line must be reported with its source, and an accepted line with no error. */
static void assert_reported(bool accepted, const char *source, const char *line)
{
	bool has_error = !strncmp(reported, "E ", 2) || strstr(reported, "\nE ");

	if (accepted == has_error || (has_error && !strstr(reported, source)))
		fail_msg("'%s' gave '%s'", line, reported);
}

__printf(1, 0)
static void try_file(const char *format, const char *line)
{
	struct config *config;
	char text[1024];

	snprintf(text, sizeof(text), format, line, line);
	config = try_config(text);
	assert_reported(config, "test.conf", line);
	config_free(config);
}

static void try_derived(const struct config *server, const struct config *client,
			const char *line)
{
	struct config *config = config_derive(server);

	reported[0] = '\0';
	assert_reported(config_apply_client(config, "ccd", line, strlen(line),
					    collect_report), "ccd:1", line);
	config_free(config);

	config = config_derive(client);
	reported[0] = '\0';
	assert_true(config_apply_pushed(config, line, collect_report));
	assert_reported(true, "pushed", line);
	config_free(config);
}

static void any_line_is_accepted_or_refused(void **state __always_unused)
{
	static const char *const files[] = {
		SERVER "%s", CLIENT "%s\n%s", "tls-server\n%s",
		CLIENT "<connection>\nremote a\n%s\n</connection>\n%s",
		CLIENT "setenv opt %s",
	};
	struct config *server = valid_config(SERVER), *client = valid_config(CLIENT);

	for_each_option(o) {
		/* It would take the test out of its scratch directory. */
		if (!strcmp(o->name, "cd"))
			continue;
		for (unsigned int round = 0; round < ROUNDS; round++) {
			char line[256];

			make_line(line, sizeof(line), o->name, round % 4 + round / 20);
			try_file(files[round % COUNT_OF(files)], line);
			try_derived(server, client, line);
		}
	}
	config_free(server);
	config_free(client);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(any_line_is_accepted_or_refused),
	};

	return cmocka_run_group_tests(tests, enter_scratch_dir, leave_scratch_dir);
}
