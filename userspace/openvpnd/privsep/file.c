// SPDX-License-Identifier: MIT
/*
 * Reads a file in a worker thread, through the privileged helper if the file is on its
 * allowlist.
 */
#include <errno.h>
#include <libgen.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/textfile.h"
#include "privsep/file.h"
#include "privsep/privsep.h"
#include "util/job.h"

struct file_read {
	struct file_content content;
	file_read_fn fn;	/* NULL once cancelled */
	void *arg;
	char path[];
};

static bool parent_dir_exists(const char *path)
{
	return !access(dirname(strdupa(path)), F_OK);
}

static void read_in_thread(void *arg)
{
	struct file_read *read = arg;
	struct file_content *content = &read->content;

	textfile_set_opener(privsep_open);
	content->bytes = textfile_read_raw(read->path, &content->len,
					   &content->problem);
	textfile_set_opener(NULL);
	if (!content->bytes && errno == ENOENT) {
		content->missing = parent_dir_exists(read->path);
		if (!content->missing)
			content->problem = "its folder does not exist";
	}
	if (content->bytes)
		content->text = textfile_normalize(content->bytes, content->len,
						   &content->problem);
}

static void read_done(void *arg)
{
	struct file_read *read = arg;

	if (read->fn)
		read->fn(read->arg, &read->content);
	textfile_free(read->content.bytes);
	textfile_free(read->content.text);
	free(read);
}

struct file_read *file_read_start(uv_loop_t *loop, const char *path,
				  file_read_fn fn, void *arg)
{
	struct file_read *read = calloc(1, sizeof(*read) + strlen(path) + 1);

	if (!read)
		return NULL;
	read->fn = fn;
	read->arg = arg;
	memcpy(read->path, path, strlen(path) + 1);
	if (job_start(loop, read_in_thread, read_done, read))
		return read;
	free(read);
	return NULL;
}

void file_read_cancel(struct file_read *read)
{
	if (read)
		read->fn = NULL;
}
