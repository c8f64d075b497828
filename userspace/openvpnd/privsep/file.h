/* SPDX-License-Identifier: MIT */
/* Reads whole files without blocking the event loop. */
#ifndef OPENVPND_PRIVSEP_FILE_H
#define OPENVPND_PRIVSEP_FILE_H

#include <stdbool.h>
#include <uv.h>

/* The result of a read. It is valid until the callback returns. */
struct file_content {
	char *bytes;		/* the raw content; NULL if it cannot be read */
	size_t len;
	char *text;		/* as from textfile_read(), or NULL */
	const char *problem;	/* why @bytes or @text is NULL */
	bool missing;		/* the directory exists, but the file does not */
};

typedef void (*file_read_fn)(void *arg, const struct file_content *content);

struct file_read;

/*
 * Calls @fn on the loop, never before returning. The handle is invalid once @fn runs.
 * Returns NULL if memory ran out.
 */
struct file_read *file_read_start(uv_loop_t *loop, const char *path,
				  file_read_fn fn, void *arg);
/* The callback will not run. Accepts NULL. */
void file_read_cancel(struct file_read *read);

#endif
