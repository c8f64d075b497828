/* SPDX-License-Identifier: MIT */
/* What the daemon's side of the keeper and the keeper's own side share. */
#ifndef OPENVPND_PRIVSEP_HELPER_H
#define OPENVPND_PRIVSEP_HELPER_H

#include "privsep/privsep.h"
#include "util/path.h"

struct allowed_file {
	char *name;		/* as the options have it */
	char *path;		/* absolute */
	bool output;
	mode_t mode;

	/* In the keeper: what the path led to when it started. */
	struct path_target target;	/* an output's */
	int error;			/* why it has none */
	int original;			/* an input, if 'user' can change its path; or -1 */
};

struct privsep_allowlist {
	struct allowed_file *files;
	size_t file_count;
	char device[IF_NAMESIZE];
};

enum privsep_job {
	PRIVSEP_OPEN,		/* the reply has the descriptor */
	PRIVSEP_REPLACE,	/* these two come with their data in a memfd */
	PRIVSEP_SET_DNS,
	PRIVSEP_REMOVE,
};

struct privsep_message {
	uint32_t job, file;
	int32_t result;
};

/* A negative @fd is none. False means that the other side has gone. */
bool privsep_send(int socket, const struct privsep_message *message, int fd);
bool privsep_receive(int socket, struct privsep_message *message, int *fd);

/* The keeper's whole life. */
void privsep_serve(int socket, struct privsep_allowlist *allowlist);

#endif
