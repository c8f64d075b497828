// SPDX-License-Identifier: MIT
/* Logging and base64 for plugins. Any thread or child process of a plugin may call these. */
#include <errno.h>
#include <limits.h>
#include <openssl/evp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <syslog.h>
#include <unistd.h>

#include "common/io.h"
#include "common/macros.h"
#include "common/text.h"
#include "plugin/callbacks.h"

#define VERB_DEBUG	7
#define MAX_TEXT	800

static bool debug;

/*
 * Writes "<PRIORITY>TEXT" to standard error, for plugin/printed.c. No other descriptor
 * would do, since the child processes of auth-pam and its like close all the others.
 */
static void __printf(3, 0) vlog(unsigned int flags, const char *name, const char *format,
				va_list args)
{
	int priority = flags & PLUGIN_LOG_ERR ? LOG_ERR :
		       flags & PLUGIN_LOG_WARN ? LOG_WARNING :
		       flags & PLUGIN_LOG_NOTE ? LOG_NOTICE : LOG_DEBUG;
	char text[MAX_TEXT], line[MAX_TEXT + 256];
	int error = errno;
	size_t len;

	if (!name || !format || (priority == LOG_DEBUG && !debug))
		return;
	vsnprintf(text, sizeof(text), format, args);
	for (len = strlen(text); len && text[len - 1] == '\n'; len--)
		text[len - 1] = '\0';
	errno = error;
	if (flags & PLUGIN_LOG_ERRNO)
		snprintf(line, sizeof(line) - 1, "<%d>%.64s: %s: %m", priority, name, text);
	else
		snprintf(line, sizeof(line) - 1, "<%d>%.64s: %s", priority, name, text);
	text_sanitize(line);
	len = strlen(line);
	line[len] = '\n';
	io_write_all(STDERR_FILENO, line, len + 1);
	errno = error;
}

static void __printf(3, 4) log_args(unsigned int flags, const char *name, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	vlog(flags, name, format, args);
	va_end(args);
}

static int base64_encode(const void *data, int size, char **text)
{
	if (size < 0 || size > INT_MAX / 2)
		return -1;
	*text = malloc((size + 2UL) / 3 * 4 + 1);
	return *text ? EVP_EncodeBlock((unsigned char *)*text, data, size) : -1;
}

/*
 * As in OpenVPN, the text ends at the first group of four that does not begin with a
 * base64 character, and a negative @size is no limit.
 */
static int base64_decode(const char *text, void *data, int size)
{
	static const char alphabet[] =
		"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
	int len = 0;

	for (; *text && (*text == '=' || strchr(alphabet, *text)); text += 4) {
		char group[5] = {};
		unsigned char bytes[3];
		int digits;

		memcpy(group, text, strnlen(text, 4));
		digits = (int)strspn(group, alphabet);
		if (digits < 2 || digits + strspn(group + digits, "=") != 4 ||
		    (size >= 0 && digits - 1 > size - len) ||
		    EVP_DecodeBlock(bytes, (unsigned char *)group, 4) < 0)
			return -1;
		memcpy((char *)data + len, bytes, digits - 1);
		len += digits - 1;
	}
	return len;
}

struct plugin_callbacks *plugin_callbacks_get(unsigned int verb)
{
	static struct plugin_callbacks callbacks = {
		.plugin_log = log_args,
		.plugin_vlog = vlog,
		.plugin_secure_memzero = explicit_bzero,
		.plugin_base64_encode = base64_encode,
		.plugin_base64_decode = base64_decode,
	};

	debug = verb >= VERB_DEBUG;
	return &callbacks;
}
