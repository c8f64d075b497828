/* SPDX-License-Identifier: MIT */
/* Reading files that people wrote. Any thread may do it. */
#ifndef COMMON_TEXTFILE_H
#define COMMON_TEXTFILE_H

#include <stddef.h>

#define TEXTFILE_MAX_SIZE	(1024UL * 1024)
#define TEXTFILE_WAIT_SECONDS	3

/* How long the text of a FIFO or a device may take to come. */
enum textfile_wait {
	TEXTFILE_WAIT_NEVER,
	TEXTFILE_WAIT_BRIEFLY,		/* TEXTFILE_WAIT_SECONDS */
	/* The same, but standard input and <(COMMAND) may be waiting for a person. */
	TEXTFILE_WAIT_FOR_CALLER,
};

/* Returns a descriptor for reading with O_NONBLOCK, or a negative errno. */
typedef int (*textfile_opener)(const char *path);

/* Holds for the calling thread only. NULL goes back to open(). */
void textfile_set_opener(textfile_opener fn);

/*
 * Reads a file as any editor may have saved it. The text has no byte-order
 * mark, and each of its lines ends with one LF and has no blanks in front.
 * Returns NULL and sets @problem on failure. It never waits for a FIFO or a device.
 */
char *textfile_read(const char *path, const char **problem);
/* The same with another limit than TEXTFILE_MAX_SIZE, in whole MiB. */
char *textfile_read_up_to(const char *path, size_t limit, const char **problem);

/* The two halves of textfile_read(). The first also sets errno on failure. */
char *textfile_read_raw(const char *path, size_t *len, const char **problem);
char *textfile_tidy(const char *bytes, size_t len, const char **problem);
/* As textfile_read_raw(), for a file that an option names. */
char *textfile_read_waiting(const char *path, enum textfile_wait wait, size_t *len,
			    const char **problem);
/* These two keep the blanks in front. As in OpenVPN, a password has no tabs. */
char *textfile_tidy_indented(const char *bytes, size_t len, const char **problem);
char *textfile_tidy_password(const char *bytes, size_t len, const char **problem);

/* Wipes what any of them returned, whatever it holds by now, and frees it. */
void textfile_free(char *text);

#endif
