// SPDX-License-Identifier: MIT
/* Decodes base64, and reads and writes the PEM-like blocks of OpenVPN's key files. */
#include "common/key_file.h"

#include <ctype.h>
#include <openssl/evp.h>
#include <stdio.h>
#include <sys/param.h>

#include "common/bytes.h"

#define BYTES_PER_LINE 48

/* Decodes four characters at a time, because OpenSSL's decoders take no output limit. */
ssize_t base64_decode(uint8_t *bytes, size_t size, const char *text, size_t len)
{
	struct writer w = { .data = bytes, .size = size };
	size_t have = 0, padding = 0;
	uint8_t group[4], decoded[3];

	for (size_t i = 0; i < len; i++) {
		if (isspace((unsigned char)text[i]))
			continue;
		if (text[i] == '=' ? have < 2 : padding > 0)
			return -1;
		padding += text[i] == '=';
		group[have++] = text[i];
		if (have < sizeof(group))
			continue;
		if (EVP_DecodeBlock(decoded, group, sizeof(group)) != sizeof(decoded))
			return -1;
		write_bytes(&w, decoded, sizeof(decoded) - padding);
		have = 0;
	}
	return have || w.overrun ? -1 : (ssize_t)w.len;
}

static const char *find_line(const char *text, const char *word, const char *name)
{
	char line[80];

	snprintf(line, sizeof(line), "-----%s %s-----", word, name);
	return strstr(text, line);
}

const char *key_file_find(const char *text, const char *name)
{
	return find_line(text, "BEGIN", name);
}

ssize_t key_file_read(const char *text, const char *name, uint8_t *bytes,
		      size_t min_len, size_t max_len, struct errmsg *err)
{
	const char *start = key_file_find(text, name), *end;
	ssize_t len;

	if (!start)
		return errmsg_set(err, "there is no line -----BEGIN %s-----", name);
	start += strlen("-----BEGIN -----") + strlen(name);
	end = find_line(start, "END", name);
	if (!end)
		return errmsg_set(err, "it is cut short: there is no line -----END %s-----",
				  name);
	len = base64_decode(bytes, max_len, start, end - start);
	if (len < (ssize_t)min_len)
		return errmsg_set(err, "the %s is damaged: it is not base64 of the right length",
				  name);
	return len;
}

void key_file_write(char *text, size_t size, const char *name,
		    const uint8_t *bytes, size_t len)
{
	size_t at = snprintf(text, size, "-----BEGIN %s-----\n", name);
	uint8_t line[BYTES_PER_LINE / 3 * 4 + 1];

	for (size_t done = 0; done < len && at < size; done += BYTES_PER_LINE) {
		EVP_EncodeBlock(line, bytes + done, MIN(len - done, BYTES_PER_LINE));
		at += snprintf(text + at, size - at, "%s\n", line);
	}
	if (at < size)
		snprintf(text + at, size - at, "-----END %s-----\n", name);
	OPENSSL_cleanse(line, sizeof(line));
}
