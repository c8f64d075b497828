// SPDX-License-Identifier: MIT
/* Parses, compares and sanitises strings. */
#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "common/text.h"

bool text_to_u64(const char *text, uint64_t *value)
{
	char *end;

	if (!isdigit((unsigned char)text[0]))
		return false;
	errno = 0;
	*value = strtoull(text, &end, text_after(text, "0x") ? 16 : 10);
	return !errno && !*end;
}

bool text_equal(const char *a, const char *b)
{
	return a && b ? !strcmp(a, b) : a == b;
}

const char *text_after(const char *text, const char *prefix)
{
	size_t len = strlen(prefix);

	return strncmp(text, prefix, len) ? NULL : text + len;
}

int text_index(const char *list, char separator, const char *word)
{
	for (int index = 0;; index++) {
		const char *end = strchrnul(list, separator);

		if (text_after(list, word) == end)
			return index;
		if (!*end)
			return -1;
		list = end + 1;
	}
}

/* The bytes in the character at @s, or 0 if it is not safe to print. */
static size_t printable_len(const unsigned char *s)
{
	/* Below these lie C1 controls and overlong forms. */
	static const uint32_t lowest[] = { 0, 0, 0xa0, 0x800, 0x10000 };
	uint32_t code;
	size_t len;

	if (s[0] < 0x80)
		return s[0] >= ' ' && s[0] != 0x7f;
	if (s[0] < 0xc0 || s[0] > 0xf4)
		return 0;

	len = 2 + (s[0] >= 0xe0) + (s[0] >= 0xf0);
	code = s[0] & (0x7f >> len);
	for (size_t i = 1; i < len; i++) {
		if ((s[i] & 0xc0) != 0x80)
			return 0;
		code = code << 6 | (s[i] & 0x3f);
	}
	/* Line separators and changes of direction could forge a log line. */
	if ((code >= 0x2028 && code <= 0x202e) ||
	    (code >= 0x2066 && code <= 0x2069))
		return 0;
	/* These are not UTF-8, and would make a strict reader refuse a whole document. */
	if ((code >= 0xd800 && code <= 0xdfff) || code > 0x10ffff)
		return 0;
	return code >= lowest[len] ? len : 0;
}

void text_sanitize(char *text)
{
	while (*text) {
		size_t len = printable_len((const unsigned char *)text);

		if (len)
			text += len;
		else
			*text++ = '?';
	}
}
