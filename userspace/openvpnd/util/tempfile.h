/* SPDX-License-Identifier: MIT */
/* A file of mode 0600 with a random name, to talk to a hook through. */
#ifndef OPENVPND_UTIL_TEMPFILE_H
#define OPENVPND_UTIL_TEMPFILE_H

struct tempfile {
	unsigned int users;
	char path[];
};

/*
 * @directory is "tmp-dir". @purpose becomes part of the name. @content may be
 * NULL. Logs why it fails.
 */
struct tempfile *tempfile_new(const char *directory, const char *purpose,
			      const char *content);
struct tempfile *tempfile_hold(struct tempfile *file);
/* The last user's call deletes the file. Accepts NULL. */
void tempfile_put(struct tempfile *file);

#endif
