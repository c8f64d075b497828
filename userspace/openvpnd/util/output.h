/* SPDX-License-Identifier: MIT */
/*
 * Writing lines to a file, pipe, socket or terminal without ever waiting for its
 * reader. What the reader has not taken is queued. Past OUTPUT_MAX_QUEUED, lines
 * are dropped and counted until the queue has been emptied.
 */
#ifndef OPENVPND_UTIL_OUTPUT_H
#define OPENVPND_UTIL_OUTPUT_H

#include <stdbool.h>
#include <uv.h>

#define OUTPUT_MAX_QUEUED (1024UL * 1024)

struct output;

/* Is to write a line to @output which says that @count were dropped. */
typedef void (*output_dropped_fn)(struct output *output, unsigned long count);

/* @fd stays the caller's, and its flags stay as they are. NULL means no memory. */
struct output *output_new(int fd, output_dropped_fn dropped);
/* Goes on with @fd instead, for children too. */
void output_set_fd(struct output *output, int fd);
/* To /dev/log, which it connects to at once, and again when syslog has restarted. */
struct output *output_new_syslog(output_dropped_fn dropped);
/* Gives a reader a short time to take what is queued. Accepts NULL. */
void output_free(struct output *output);

/*
 * Without a loop, what is queued is tried again only with the next line. Call
 * this after any fork() whose child goes on writing.
 */
void output_attach(struct output *output, uv_loop_t *loop);

/* @text is one line. It has its newline, unless it is for syslog. */
void output_write(struct output *output, const char *text, size_t len);

/*
 * What a child process is given to write to instead of the descriptor: a pipe
 * that the loop empties into @output. -1 if the descriptor itself will do.
 */
int output_child_fd(struct output *output);
/* Takes in what children have written so far, an unfinished line included. */
void output_read_children(struct output *output);

#endif
