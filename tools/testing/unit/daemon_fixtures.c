// SPDX-License-Identifier: MIT
#include "daemon_fixtures.h"

#include <ftw.h>
#include <stdlib.h>
#include <unistd.h>

char reported[16384];
static char scratch_dir[] = "/tmp/openvpnd-test-XXXXXX";

void collect_report(bool fatal, const char *text)
{
	size_t len = strlen(reported);

	snprintf(reported + len, sizeof(reported) - len, "%c %s\n",
		 fatal ? 'E' : 'W', text);
}

int enter_scratch_dir(void **state)
{
	*state = mkdtemp(scratch_dir);
	return *state ? chdir(scratch_dir) : -1;
}

static int remove_entry(const char *path, const struct stat *status, int type,
			struct FTW *position)
{
	(void)status, (void)type, (void)position;
	return remove(path);
}

int leave_scratch_dir(void **state)
{
	return nftw(*state, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

void write_file(const char *path, const char *text)
{
	FILE *file = fopen(path, "we");

	assert_non_null(file);
	fputs(text, file);
	assert_int_equal(fclose(file), 0);
}

struct config *try_config(const char *text)
{
	reported[0] = '\0';
	write_file("test.conf", text);
	return config_parse(2, (char *[]){ "--config", "test.conf" }, collect_report, NULL);
}

struct config *valid_config(const char *text)
{
	struct config *config = try_config(text);

	if (!config)
		fail_msg("refused: %s", reported);
	return config;
}
