/* SPDX-License-Identifier: MIT */
/* Small helpers for NUL-terminated strings. */
#ifndef COMMON_TEXT_H
#define COMMON_TEXT_H

#include <stdbool.h>
#include <stdint.h>

/* Parses decimal, or hexadecimal after 0x. Refuses a sign and trailing characters. */
bool text_to_u64(const char *text, uint64_t *value);

/* Either may be NULL, which equals only NULL. */
bool text_equal(const char *a, const char *b);

/* Returns what follows @prefix, or NULL if @text starts otherwise. */
const char *text_after(const char *text, const char *prefix);

/* The position of @word in @list, whose words have @separator between, or -1. */
int text_index(const char *list, char separator, const char *word);

/* Replaces control characters and broken UTF-8 with question marks. */
void text_sanitize(char *text);

#endif
