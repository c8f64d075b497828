/* SPDX-License-Identifier: MIT */
/* Writes whole files without blocking the event loop. */
#ifndef OPENVPND_PRIVSEP_FILE_WRITER_H
#define OPENVPND_PRIVSEP_FILE_WRITER_H

#include <uv.h>

struct file_writer;

/*
 * Returns a writer that replaces @path atomically, or NULL if memory ran out. A writer
 * that is created before the privileged helper starts still works after "user" and
 * "chroot".
 */
struct file_writer *file_writer_new(uv_loop_t *loop, const char *path, mode_t mode);
/*
 * Takes over @text, which is from malloc(). If a write is under way, only the
 * latest text follows it. The first of a run of failures is logged.
 */
void file_writer_put(struct file_writer *writer, void *text);
/*
 * From now on file_writer_put() takes any block from malloc(), and the worker thread calls
 * @format to make the text of it. That returns text from malloc(), or NULL without memory.
 */
void file_writer_set_format(struct file_writer *writer, char *(*format)(const void *data));
/* Text that is pending is still written before the process ends. Accepts NULL. */
void file_writer_free(struct file_writer *writer);

#endif
