// SPDX-License-Identifier: MIT
/* libFuzzer's entry points. OVPN_FUZZ names the target. */
#include "targets.h"

static const struct fuzz_target *target;

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
	const char *name = getenv("OVPN_FUZZ") ?: "";

	(void)argc, (void)argv;
	for (target = fuzz_targets; target->name; target++)
		if (!strcmp(target->name, name))
			return 0;
	fprintf(stderr, "OVPN_FUZZ must name a folder of tools/testing/fuzz/corpus\n");
	exit(2);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t len)
{
	target->run(data, len);
	return 0;
}
