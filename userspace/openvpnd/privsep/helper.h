/* SPDX-License-Identifier: MIT */
/* The privileged helper's allowlist and main loop. Private to privsep/. */
#ifndef OPENVPND_PRIVSEP_HELPER_H
#define OPENVPND_PRIVSEP_HELPER_H

#include "privsep/privsep.h"
#include "util/path.h"

struct allowed_file {
	char *name;	/* as written in the option */
	char *path;	/* absolute */
	bool output;	/* to replace or remove, not to read */
	mode_t mode;

	/* Set in the helper, from what @path led to when the helper started. */
	struct path_target target;	/* of an output */
	int error;			/* -errno if an output has no @target */
	int original;			/* an input whose path "user" can change, or -1 */
};

struct privsep_allowlist {
	struct allowed_file *files;
	size_t file_count;
	char device[IF_NAMESIZE];	/* the only device whose DNS may be set */
};

/* The helper's main loop. It returns, with DNS restored, once the daemon's socket has closed. */
void privsep_serve(int socket, struct privsep_allowlist *allowlist);

#endif
