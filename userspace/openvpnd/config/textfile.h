/* SPDX-License-Identifier: MIT */
/* These keep no state, so they can run in a worker thread. */
#ifndef OPENVPND_CONFIG_TEXTFILE_H
#define OPENVPND_CONFIG_TEXTFILE_H

#include <stddef.h>

#define TEXTFILE_MAX_SIZE (1024UL * 1024)

/*
 * Reads a file as any editor may have saved it. The text has no byte-order
 * mark, and each of its lines ends with one LF and has no blanks in front.
 * Returns NULL and sets @problem on failure.
 */
char *textfile_read(const char *path, const char **problem);

/* The two halves of textfile_read(). The first also sets errno on failure. */
char *textfile_read_raw(const char *path, size_t *len, const char **problem);
char *textfile_tidy(const char *bytes, size_t len, const char **problem);

/* Wipes what any of them returned, whatever it holds by now, and frees it. */
void textfile_free(char *text);

#endif
