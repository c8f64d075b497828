// SPDX-License-Identifier: MIT
/* The table of fuzz targets, and the helpers that they share. */
#include "targets.h"

const struct fuzz_target fuzz_targets[] = {
	{ "ccd", fuzz_ccd },
	{ "config", fuzz_config },
	{ "control", fuzz_control },
	{ "decompress", fuzz_decompress },
	{ "fragment", fuzz_fragment },
	{ "key-file", fuzz_key_file },
	{ "key-method", fuzz_key_method },
	{ "management", fuzz_management },
	{ "proxy", fuzz_proxy },
	{ "push", fuzz_push },
	{ "record", fuzz_record },
	{},
};

void *fuzz_copy(const void *data, size_t len)
{
	void *copy = malloc(len ?: 1);

	fuzz_check(copy);
	return len ? memcpy(copy, data, len) : copy;
}

char *fuzz_text(const uint8_t *data, size_t len)
{
	char *text = calloc(1, len + 1);

	fuzz_check(text);
	return len ? memcpy(text, data, len) : text;
}

struct reader fuzz_next_chunk(struct reader *r)
{
	size_t len = read_number(r, 2);

	if (r->overrun)
		len = 0;
	else if (len > r->left)
		len = r->left;
	return (struct reader){ .at = read_bytes(r, len), .left = len };
}
