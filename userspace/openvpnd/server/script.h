/* SPDX-License-Identifier: MIT */
/* The environment of a client's hooks, and the temporary files through which they answer. */
#ifndef OPENVPND_SERVER_SCRIPT_H
#define OPENVPND_SERVER_SCRIPT_H

#include "server/instance.h"

/* The caller frees the result. */
struct env *script_env(const struct instance *instance);
/* A step: runs the hook of @spec with the client's config and variables, if it has a handler. */
enum step_result script_run(struct instance *instance, struct hook_spec spec);
/* The hook_fn for a hook whose failure is only logged. */
void script_warn(void *instance, int status, const char *outcome);

/* Makes a file in tmp-dir. @content may be NULL. Returns NULL if it fails. */
struct tempfile *script_file_new(const struct instance *instance, const char *purpose,
				 const char *content);
/* Returns text for textfile_free(), or NULL if the file cannot be read. */
char *script_file_read(const struct tempfile *file);
/* Returns the first character of the file's first line, or 0. */
char script_file_verdict(const struct tempfile *file);
/* Gives the file an old date, by which script_file_is_unused() knows that it is untouched. */
bool script_file_backdate(const struct tempfile *file);
/* False once a hook has written to a backdated file, even if it has only truncated it. */
bool script_file_is_unused(const struct tempfile *file);
/* Drops the reference in *@file, which may be NULL, and clears it. */
void script_file_drop(struct tempfile **file);

#endif
