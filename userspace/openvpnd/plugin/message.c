// SPDX-License-Identifier: MIT
/* Packs a message's text, arguments and environment as NUL-terminated strings, in that order. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/io.h"
#include "plugin/message.h"
#include "privsep/message.h"

#define MAX_BYTES (64L * 1024 * 1024)

/* Copies the strings to @bytes, unless that is NULL. Returns their size. */
static size_t pack(const struct plugin_message *message, char *bytes)
{
	const char *text[] = { message->text ?: "", NULL };
	const char **lists[] = { text, message->argv, message->envp };
	size_t len = 0;

	for (size_t i = 0; i < 3; i++) {
		for (const char **string = lists[i]; string && *string; string++) {
			size_t size = strlen(*string) + 1;

			if (bytes)
				memcpy(bytes + len, *string, size);
			len += size;
		}
	}
	return len;
}

static bool write_strings(int fd, const struct plugin_message *message)
{
	size_t len = pack(message, NULL);
	char *bytes = len <= MAX_BYTES ? malloc(len + 1) : NULL;
	int err = -ENOMEM;

	if (bytes) {
		pack(message, bytes);
		err = io_write_all(fd, bytes, len);
		explicit_bzero(bytes, len);
	}
	free(bytes);
	errno = -err;
	return !err;
}

bool plugin_message_send(int socket, const struct plugin_message *message)
{
	struct plugin_header header = message->header;
	int fd = memfd_create("plugin", MFD_CLOEXEC);
	bool sent;

	if (fd < 0)
		return false;
	for (header.argc = 0; message->argv && message->argv[header.argc];)
		header.argc++;
	sent = write_strings(fd, message) && privsep_send_raw(socket, &header, sizeof(header), fd);
	close(fd);
	return sent;
}

static bool read_strings(int fd, struct plugin_message *message)
{
	struct stat status;

	if (fstat(fd, &status) || !status.st_size || status.st_size > MAX_BYTES)
		return false;
	message->received = malloc(status.st_size);
	if (!message->received)
		return false;
	message->received_len = status.st_size;
	return pread(fd, message->received, status.st_size, 0) == status.st_size &&
	       !message->received[status.st_size - 1];
}

static bool unpack(struct plugin_message *message)
{
	const char *at = message->received;
	size_t argc = message->header.argc, count = 0;

	for (size_t i = strlen(at) + 1; i < message->received_len; i++)
		count += !at[i];
	if (argc > count)
		return false;
	message->argv = calloc(count + 2, sizeof(*message->argv));
	if (!message->argv)
		return false;

	message->text = at;
	message->envp = message->argv + argc + 1;
	for (size_t i = 0; i < count; i++) {
		at += strlen(at) + 1;
		message->argv[i + (i >= argc)] = at;
	}
	return true;
}

bool plugin_message_receive(int socket, struct plugin_message *message)
{
	bool ok;
	int fd;

	*message = (struct plugin_message){};
	ok = privsep_receive_raw(socket, &message->header, sizeof(message->header), &fd) &&
	     read_strings(fd, message) && unpack(message);
	if (fd >= 0)
		close(fd);
	if (!ok)
		plugin_message_free(message);
	return ok;
}

void plugin_message_free(struct plugin_message *message)
{
	if (message->received)
		explicit_bzero(message->received, message->received_len);
	free(message->received);
	free(message->argv);
	*message = (struct plugin_message){};
}
