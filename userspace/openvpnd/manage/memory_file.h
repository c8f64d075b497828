/* SPDX-License-Identifier: MIT */
#ifndef OPENVPND_MANAGE_MEMORY_FILE_H
#define OPENVPND_MANAGE_MEMORY_FILE_H

#include <stdio.h>
#include <stdlib.h>

/* Closes what open_memstream(@text) opened. Returns all of its text, or NULL. */
static inline char *memory_file_close(FILE *file, char **text)
{
	int failed = ferror(file);

	if (!fclose(file) && !failed)
		return *text;
	free(*text);
	return NULL;
}

#endif
