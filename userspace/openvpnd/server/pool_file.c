// SPDX-License-Identifier: MIT
/* Reads the ifconfig-pool-persist file at start-up, and writes it at intervals. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/textfile.h"
#include "privsep/file_writer.h"
#include "server/pool_file.h"
#include "util/event.h"
#include "util/log.h"

struct pool_file {
	const struct pool *pool;
	struct file_writer *writer;	/* NULL if the file is read-only */
	struct timer *timer;
	uint64_t interval_ms;
};

/* A file that cannot be read must not be overwritten with an empty one. */
static bool load(const struct config *config, struct pool *pool)
{
	const char *path = config->pool_persist, *problem;
	char *text = textfile_read_up_to(path, CONFIG_MAX_POOL_FILE, &problem);
	char *rest = text, *line;

	if (!text && access(path, F_OK) && errno == ENOENT)
		return true;
	if (!text) {
		log_error("ifconfig-pool-persist: cannot read '%s': %s", path, problem);
		return false;
	}

	for (unsigned int number = 1; (line = strsep(&rest, "\n")); number++) {
		if (!*line || strchr("#;", *line))
			continue;
		problem = pool_remember(pool, line, !config->pool_persist_interval);
		if (problem)
			log_warn("%s:%u: the line is ignored: %s", path, number, problem);
	}
	textfile_free(text);
	return true;
}

static void save(void *arg)
{
	struct pool_file *file = arg;
	void *snapshot = pool_snapshot(file->pool);

	if (snapshot)
		file_writer_put(file->writer, snapshot);
	timer_start(file->timer, file->interval_ms);
}

struct pool_file *pool_file_open(uv_loop_t *loop, const struct config *config,
				 struct pool *pool)
{
	struct pool_file *file;

	if (!load(config, pool))
		return NULL;
	file = calloc(1, sizeof(*file));
	if (!file)
		goto no_memory;
	if (!config->pool_persist_interval)
		return file;

	file->pool = pool;
	file->interval_ms = config->pool_persist_interval * MSEC_PER_SEC;
	file->timer = timer_new(loop, save, file);
	if (file->timer)
		file->writer = file_writer_new(loop, config->pool_persist, 0600);
	if (file->writer) {
		file_writer_set_format(file->writer, pool_format);
		timer_start(file->timer, file->interval_ms);
		return file;
	}
	pool_file_close(file);
no_memory:
	log_error("out of memory");
	return NULL;
}

void pool_file_close(struct pool_file *file)
{
	if (!file)
		return;
	if (file->writer)
		save(file);
	file_writer_free(file->writer);
	timer_free(file->timer);
	free(file);
}
