/* SPDX-License-Identifier: MIT */
/* Reading whole files without holding up the loop. */
#ifndef OPENVPND_PRIVSEP_FILE_H
#define OPENVPND_PRIVSEP_FILE_H

#include <stdbool.h>
#include <uv.h>

/* What the reader found. It lasts until the callback returns. */
struct file_content {
	char *bytes;		/* as they are; NULL if they cannot be read */
	size_t len;
	char *text;		/* as from textfile_read(), or NULL */
	const char *problem;	/* why one of them is NULL */
	bool missing;		/* its folder is there, but has no such file */
};

typedef void (*file_read_fn)(void *arg, const struct file_content *content);

struct file_read;

/*
 * The read is gone once @fn runs, which is never before this returns. NULL
 * means no memory.
 */
struct file_read *file_read_start(uv_loop_t *loop, const char *path,
				  file_read_fn fn, void *arg);
/* Accepts NULL. */
void file_read_cancel(struct file_read *read);

#endif
