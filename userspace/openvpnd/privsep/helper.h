/* SPDX-License-Identifier: MIT */
/* The privileged helper's allowlist and main loop. Private to privsep/. */
#ifndef OPENVPND_PRIVSEP_HELPER_H
#define OPENVPND_PRIVSEP_HELPER_H

#include "privsep/privsep.h"
#include "util/path.h"

struct allowed_file {
	char *name;		/* as written in the option */
	char *path;		/* absolute */
	bool output;			/* to replace or remove, not to read */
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

enum privsep_op {
	PRIVSEP_OPEN,		/* the reply has the descriptor */
	PRIVSEP_REPLACE,	/* the request has the content in a memfd */
	PRIVSEP_SET_DNS,		/* the request has struct dns_settings in a memfd */
	PRIVSEP_REMOVE,
};

/* A request, or its reply with @result set. @file is an index into the allowlist. */
struct privsep_message {
	uint32_t op, file;
	int32_t result;
};

/* @fd travels with the message, or is -1. Both return false if the other process has gone. */
bool privsep_send(int socket, const struct privsep_message *message, int fd);
bool privsep_receive(int socket, struct privsep_message *message, int *fd);

/* The helper's main loop. It returns, with DNS restored, once the daemon's socket has closed. */
void privsep_serve(int socket, struct privsep_allowlist *allowlist);

#endif
