/* SPDX-License-Identifier: MIT */
/* Expands a packet that a peer has compressed. We never compress, because of VORACLE. */
#ifndef OPENVPND_DATAPLANE_TUN_DECOMPRESS_H
#define OPENVPND_DATAPLANE_TUN_DECOMPRESS_H

#include "dataplane/tun/record.h"

/*
 * Expands @text, from record_unframe(), into @out and points @text there. Returns false if
 * it is corrupt, or if the packet is longer than @size.
 */
bool decompress(struct plaintext *text, uint8_t *out, size_t size);

#endif
