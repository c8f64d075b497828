/* SPDX-License-Identifier: MIT */
/* Collects the text that was printed to a stream from open_memstream(). */
#ifndef OPENVPND_MANAGE_MEMORY_FILE_H
#define OPENVPND_MANAGE_MEMORY_FILE_H

#include <stdio.h>
#include <stdlib.h>

/* Closes what open_memstream(@text) opened. Returns the text to free, or NULL if incomplete. */
static inline char *memory_file_close(FILE *file, char **text)
{
	int failed = ferror(file);

	if (!fclose(file) && !failed)
		return *text;
	free(*text);
	return NULL;
}

#endif
