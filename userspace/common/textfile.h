/* SPDX-License-Identifier: MIT */
/* Reads text files such as configs, keys and passwords. The calls block; any thread may call. */
#ifndef COMMON_TEXTFILE_H
#define COMMON_TEXTFILE_H

#include <stddef.h>

#define TEXTFILE_MAX_SIZE	(1024UL * 1024)
#define TEXTFILE_WAIT_SECONDS	3

/* How long to wait for the data of a FIFO or a device. */
enum textfile_wait {
	TEXTFILE_WAIT_NEVER,
	TEXTFILE_WAIT_BRIEFLY,		/* TEXTFILE_WAIT_SECONDS */
	/*
	 * As TEXTFILE_WAIT_BRIEFLY, but with no limit for standard input and <(COMMAND),
	 * which may be waiting for a person.
	 */
	TEXTFILE_WAIT_INTERACTIVE,
};

/* Returns a descriptor for reading with O_NONBLOCK, or a negative errno. */
typedef int (*textfile_opener)(const char *path);

/* Sets how the calling thread opens files. NULL goes back to open(). */
void textfile_set_opener(textfile_opener fn);

/*
 * Reads a file as any editor may have saved it. The text has no byte-order
 * mark, and each of its lines ends with one LF and has no blanks in front.
 * Returns NULL and sets @problem on failure. It never waits for a FIFO or a device.
 */
char *textfile_read(const char *path, const char **problem);
/* As textfile_read(), with a @limit in bytes that is a whole number of MiB. */
char *textfile_read_up_to(const char *path, size_t limit, const char **problem);

/* Reads the bytes of a file unchanged. Sets errno as well as @problem on failure. */
char *textfile_read_raw(const char *path, size_t *len, const char **problem);
/* Turns raw @bytes into the text that textfile_read() would return. */
char *textfile_normalize(const char *bytes, size_t len, const char **problem);
/* As textfile_read_raw(), but waits for a FIFO or a device as @wait says. */
char *textfile_read_waiting(const char *path, enum textfile_wait wait, size_t *len,
			    const char **problem);
/* As textfile_normalize(), but keeps leading blanks. */
char *textfile_normalize_indented(const char *bytes, size_t len, const char **problem);
/* As textfile_normalize_indented(), but drops tabs, as OpenVPN does in a password. */
char *textfile_normalize_password(const char *bytes, size_t len, const char **problem);

/* Wipes and frees a buffer from any function of this header, even if it was modified. */
void textfile_free(char *text);

#endif
