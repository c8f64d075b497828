/* SPDX-License-Identifier: MIT */
/* Writing whole files without holding up the loop. */
#ifndef OPENVPND_PRIVSEP_FILE_WRITER_H
#define OPENVPND_PRIVSEP_FILE_WRITER_H

#include <uv.h>

struct file_writer;

/*
 * A file that is replaced again and again, atomically. One that is made during
 * start-up goes on working after "user" and "chroot". NULL means no memory.
 */
struct file_writer *file_writer_new(uv_loop_t *loop, const char *path, mode_t mode);
/*
 * Takes over @text, which is from malloc(). If a write is under way, only the
 * latest text follows it. The first of a run of failures is logged.
 */
void file_writer_put(struct file_writer *writer, char *text);
/* What was put is still written before the process ends. Accepts NULL. */
void file_writer_free(struct file_writer *writer);

#endif
