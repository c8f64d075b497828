/* SPDX-License-Identifier: MIT */
#ifndef OPENVPND_CONFIG_TEXTFILE_H
#define OPENVPND_CONFIG_TEXTFILE_H

#define TEXTFILE_MAX_SIZE (1024UL * 1024)

/*
 * Reads a file as any editor may have saved it. The text has no byte-order
 * mark, and each of its lines ends with one LF and has no blanks in front.
 * Returns NULL and sets @problem on failure.
 */
char *textfile_read(const char *path, const char **problem);

/* Wipes the text, whatever has been written into it, and frees it. */
void textfile_free(char *text);

#endif
