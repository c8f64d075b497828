// SPDX-License-Identifier: MIT
/* Creates reference-counted temporary files. The calls block. */
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/io.h"
#include "util/log.h"
#include "util/tempfile.h"

#define SUFFIX ".tmp"

struct tempfile *tempfile_new(const char *directory, const char *purpose,
			      const char *content)
{
	struct tempfile *file;
	char path[PATH_MAX];
	int fd, err;

	snprintf(path, sizeof(path), "%s/openvpn_%s_XXXXXX" SUFFIX, directory,
		 purpose);
	fd = mkostemps(path, strlen(SUFFIX), O_CLOEXEC);
	if (fd < 0) {
		log_error("cannot create a file in '%s': %m; see 'tmp-dir'", directory);
		return NULL;
	}
	err = content ? io_write_all(fd, content, strlen(content)) : 0;
	close(fd);

	file = err ? NULL : malloc(sizeof(*file) + strlen(path) + 1);
	if (!file) {
		log_error("cannot write '%s': %s", path,
			  err ? strerror(-err) : "out of memory");
		unlink(path);
		return NULL;
	}
	file->references = 1;
	memcpy(file->path, path, strlen(path) + 1);
	return file;
}

struct tempfile *tempfile_hold(struct tempfile *file)
{
	if (file)
		file->references++;
	return file;
}

void tempfile_put(struct tempfile *file)
{
	if (!file || --file->references)
		return;
	unlink(file->path);
	free(file);
}
