/* SPDX-License-Identifier: MIT */
/* A temporary file of mode 0600 with a random name, for passing data to or from a hook. */
#ifndef OPENVPND_UTIL_TEMPFILE_H
#define OPENVPND_UTIL_TEMPFILE_H

struct tempfile {
	unsigned int references;
	char path[];
};

/*
 * @directory is "tmp-dir". @purpose becomes part of the name. @content may be
 * NULL. Logs why it fails.
 */
struct tempfile *tempfile_new(const char *directory, const char *purpose,
			      const char *content);
struct tempfile *tempfile_hold(struct tempfile *file);
/* Drops a reference, and deletes the file with the last one. Accepts NULL. */
void tempfile_put(struct tempfile *file);

#endif
