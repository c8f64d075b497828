/* SPDX-License-Identifier: MIT */
/*
 * Writes lines to a file, pipe, socket or terminal without ever waiting for its reader.
 * What the reader has not taken is queued. Past OUTPUT_MAX_QUEUED bytes, lines are dropped
 * and counted until the queue has been emptied.
 */
#ifndef OPENVPND_UTIL_OUTPUT_H
#define OPENVPND_UTIL_OUTPUT_H

#include <stdbool.h>
#include <uv.h>

#define OUTPUT_MAX_QUEUED (1024UL * 1024)

struct output;

/* Must write a line to @output that says that @count lines were dropped. */
typedef void (*output_dropped_fn)(struct output *output, unsigned long count);

/* @fd stays the caller's, and its flags stay as they are. NULL means no memory. */
struct output *output_new(int fd, output_dropped_fn dropped);
/* Switches @output to @fd, for what child processes write too. */
void output_set_fd(struct output *output, int fd);
/* An output to /dev/log. It connects at once, and again when syslog has restarted. */
struct output *output_new_syslog(output_dropped_fn dropped);
/* Gives a reader a short time to take what is queued. Accepts NULL. */
void output_free(struct output *output);

/*
 * Lets @loop drain the queue, which is otherwise retried only with the next line. Call
 * this after any fork() whose child goes on writing.
 */
void output_attach(struct output *output, uv_loop_t *loop);

/* @text is one line. It has its newline, unless it is for syslog. */
void output_write(struct output *output, const char *text, size_t len);

/*
 * Returns a pipe for a child process to write to, which the loop empties into @output.
 * Returns -1 if the child should write to the output's descriptor directly.
 */
int output_child_fd(struct output *output);
/* Takes in what children have written so far, an unfinished line included. */
void output_read_children(struct output *output);

#endif
