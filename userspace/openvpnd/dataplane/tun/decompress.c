// SPDX-License-Identifier: MIT
/* Decompresses with the functions of liblzo2 and liblz4 that check both buffers' bounds. */
#include <lz4.h>
#include <lzo/lzo1x.h>
#include <string.h>

#include "dataplane/tun/decompress.h"

static ssize_t expand_lzo(const struct plaintext *text, uint8_t *out, size_t size)
{
	static bool initialized;
	lzo_uint len = size;

	initialized = initialized || lzo_init() == LZO_E_OK;
	if (!initialized ||
	    lzo1x_decompress_safe(text->data, text->len, out, &len, NULL) != LZO_E_OK)
		return -1;
	return len;
}

bool decompress(struct plaintext *text, uint8_t *out, size_t size)
{
	ssize_t len = -1;

	if (text->algorithm == COMPRESSION_LZO) {
		len = expand_lzo(text, out, size);
	} else if (text->algorithm == COMPRESSION_LZ4) {
		/* Some versions copy what @out held, another peer's packet, for an offset of 0. */
		memset(out, 0, size);
		len = LZ4_decompress_safe((const char *)text->data, (char *)out, text->len, size);
	}
	if (len <= 0)
		return false;
	text->data = out;
	text->len = len;
	return true;
}
