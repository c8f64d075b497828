/* SPDX-License-Identifier: MIT */
/* What the daemon's side of the keeper and the keeper's own side share. */
#ifndef OPENVPND_PRIVSEP_HELPER_H
#define OPENVPND_PRIVSEP_HELPER_H

#include "privsep/privsep.h"
#include "util/path.h"

struct kept_file {
	char *name;		/* as the options have it */
	char *path;		/* absolute */
	bool output;
	mode_t mode;

	/* In the keeper: what the path led to when it started. */
	struct path_target target;	/* an output's */
	int error;			/* why it has none */
	int original;			/* an input, if 'user' can change its path; or -1 */
};

struct keeper_charge {
	struct kept_file *files;
	size_t file_count;
	char device[IF_NAMESIZE];
};

enum keeper_job {
	KEEPER_OPEN,		/* the reply has the descriptor */
	KEEPER_REPLACE,		/* these two come with their data in a memfd */
	KEEPER_SET_DNS,
	KEEPER_REMOVE,
};

struct keeper_message {
	uint32_t job, file;
	int32_t result;
};

/* A negative @fd is none. False means that the other side has gone. */
bool keeper_send(int socket, const struct keeper_message *message, int fd);
bool keeper_receive(int socket, struct keeper_message *message, int *fd);

/* The keeper's whole life. */
void keeper_serve(int socket, struct keeper_charge *charge);

#endif
