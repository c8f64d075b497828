/* SPDX-License-Identifier: MIT */
/*
 * Bounded cursors over big-endian bytes. An overrun is sticky and moves
 * nothing, so a parser checks once, after its last field.
 */
#ifndef COMMON_BYTES_H
#define COMMON_BYTES_H

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

struct reader {
	const uint8_t *at;
	size_t left;
	bool overrun;
};

struct writer {
	uint8_t *data;
	size_t size;
	size_t len;
	bool overrun;
};

static inline const uint8_t *read_bytes(struct reader *r, size_t len)
{
	const uint8_t *bytes = r->at;

	if (r->overrun || len > r->left) {
		r->overrun = true;
		return NULL;
	}
	r->at += len;
	r->left -= len;
	return bytes;
}

static inline uint64_t read_number(struct reader *r, size_t len)
{
	const uint8_t *bytes = read_bytes(r, len);
	uint64_t value = 0;

	for (size_t i = 0; bytes && i < len; i++)
		value = value << 8 | bytes[i];
	return value;
}

static inline void write_bytes(struct writer *w, const void *bytes, size_t len)
{
	if (w->overrun || len > w->size - w->len) {
		w->overrun = true;
		return;
	}
	if (len)
		memcpy(w->data + w->len, bytes, len);
	w->len += len;
}

static inline void write_number(struct writer *w, uint64_t value, size_t len)
{
	while (len--) {
		uint8_t byte = value >> 8 * len;

		write_bytes(w, &byte, 1);
	}
}

static inline bool is_control_char(unsigned char c)
{
	return c < ' ' || c == 0x7f;
}

static inline bool has_control_char(const char *text, size_t len)
{
	for (size_t i = 0; i < len; i++)
		if (is_control_char(text[i]))
			return true;
	return false;
}

#endif
