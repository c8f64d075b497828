// SPDX-License-Identifier: MIT
/* Replaces a file from a worker thread, one write at a time. */
#include <errno.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include "privsep/file_writer.h"
#include "privsep/privsep.h"
#include "util/job.h"
#include "util/log.h"
#include "util/path.h"

struct file_writer {
	uv_loop_t *loop;
	mode_t mode;
	char *(*format)(const void *data);
	void *writing, *waiting;	/* the text being written, and the next text */
	int err;
	bool failing, released;		/* @released: by file_writer_free() */
	char path[];
};

struct file_writer *file_writer_new(uv_loop_t *loop, const char *path, mode_t mode)
{
	struct file_writer *writer = calloc(1, sizeof(*writer) + strlen(path) + 1);

	if (!writer)
		return NULL;
	writer->loop = loop;
	writer->mode = mode;
	memcpy(writer->path, path, strlen(path) + 1);
	privsep_allow_output(path, mode);
	return writer;
}

static void write_in_thread(void *arg)
{
	struct file_writer *writer = arg;
	char *text = writer->format ? writer->format(writer->writing) : writer->writing;

	writer->err = text ? privsep_replace(writer->path, writer->mode, text, strlen(text)) :
			     -ENOMEM;
	if (writer->format)
		free(text);
}

static void write_next(struct file_writer *writer);

static void write_done(void *arg)
{
	struct file_writer *writer = arg;

	if (writer->err && !writer->failing)
		log_warn("cannot write '%s': %s", writer->path, path_strerror(writer->err));
	writer->failing = writer->err;
	free(writer->writing);
	writer->writing = NULL;
	write_next(writer);
}

static void write_next(struct file_writer *writer)
{
	if (writer->writing)
		return;
	writer->writing = writer->waiting;
	writer->waiting = NULL;
	if (writer->writing &&
	    !job_start(writer->loop, write_in_thread, write_done, writer)) {
		log_warn("cannot write '%s': out of memory", writer->path);
		free(writer->writing);
		writer->writing = NULL;
	}
	if (!writer->writing && writer->released)
		free(writer);
}

void file_writer_set_format(struct file_writer *writer, char *(*format)(const void *data))
{
	writer->format = format;
}

void file_writer_put(struct file_writer *writer, void *text)
{
	free(writer->waiting);
	writer->waiting = text;
	write_next(writer);
}

void file_writer_free(struct file_writer *writer)
{
	if (!writer)
		return;
	writer->released = true;
	write_next(writer);
}
