/* SPDX-License-Identifier: GPL-2.0 */
/* The data channel's wire format.
 *
 * The driver calls a packet of the OpenVPN protocol a record, to tell it from
 * the IP packet that it carries. A data record is one of:
 *
 *   DATA_V1   op | packet id(4) | tag | ciphertext
 *   DATA_V2   op | peer id(3) | packet id(4) | tag | ciphertext
 *   epoch     op | peer id(3) | epoch(2) | packet id(6) | ciphertext | tag
 *
 * Classic keys use DATA_V1 or DATA_V2, and epoch keys the epoch format. That has
 * the DATA_V2 opcode too, so only the key tells the two apart.
 */
#ifndef _NET_OVPN_WIRE_H
#define _NET_OVPN_WIRE_H

#include <linux/bits.h>
#include <linux/types.h>

#define OVPN_OPCODE_SHIFT	3
#define OVPN_KEY_ID_MASK	0x07
#define OVPN_OP_AND_PEER_ID_LEN	4
#define OVPN_TAG_LEN		16
#define OVPN_NONCE_LEN		12
#define OVPN_MAX_HEADER_LEN	12
#define OVPN_MAX_FRAMING_LEN	2
#define OVPN_MAX_KEY_LEN	32
#define OVPN_TCP_PREFIX_LEN	2
#define OVPN_EPOCH_SHIFT	48
#define OVPN_MAX_EPOCH_ID	GENMASK_ULL(OVPN_EPOCH_SHIFT - 1, 0)

enum ovpn_direction {
	OVPN_TX,
	OVPN_RX,
	OVPN_DIRECTIONS,
};

enum ovpn_opcode {
	OVPN_HARD_RESET_CLIENT_V1 = 1,
	OVPN_HARD_RESET_SERVER_V1 = 2,
	OVPN_DATA_V1 = 6,
	OVPN_HARD_RESET_CLIENT_V2 = 7,
	OVPN_HARD_RESET_SERVER_V2 = 8,
	OVPN_DATA_V2 = 9,
	OVPN_HARD_RESET_CLIENT_V3 = 10,
};

/* The first byte of a plaintext, where the peer expects compression. */
enum ovpn_compression_marker {
	OVPN_MARKER_V2 = 0x50,		/* then a method; 0 is none */
	OVPN_MARKER_LZO = 0x66,
	OVPN_MARKER_LZ4 = 0x69,
	OVPN_MARKER_PLAIN = 0xfa,
	OVPN_MARKER_PLAIN_SWAPPED = 0xfb, /* the first byte has gone last */
};

#define OVPN_PING	"\x2a\x18\x7b\xf3\x64\x1e\xb4\xcb\x07\xed\x2d\x0a\x98\x1f\xc7\x48"
#define OVPN_OCC_MAGIC	"\x28\x7f\x34\x6b\xd4\xef\x7a\x81\x2d\x56\xb8\xd3\xaf\xc5\x45\x9c"
#define OVPN_OCC_EXIT	OVPN_OCC_MAGIC "\x06"

/**
 * struct ovpn_layout - where the parts of a record are
 * @header_len: all that comes before the tag and the ciphertext
 * @aad_len: how many bytes at the end of the header are authenticated
 * @id_len: how many bytes at the end of the header go into the nonce
 * @text_offset: where the ciphertext starts
 */
struct ovpn_layout {
	u8 header_len;
	u8 aad_len;
	u8 id_len;
	u8 text_offset;
};

static inline struct ovpn_layout ovpn_layout(bool epoch, bool data_v1)
{
	if (epoch)
		return (struct ovpn_layout){ 12, 12, 8, 12 };
	if (data_v1)
		return (struct ovpn_layout){ 5, 4, 4, 5 + OVPN_TAG_LEN };
	return (struct ovpn_layout){ 8, 8, 4, 8 + OVPN_TAG_LEN };
}

static inline unsigned int ovpn_layout_overhead(struct ovpn_layout layout)
{
	return layout.header_len + OVPN_TAG_LEN;
}

static inline bool ovpn_layout_tag_first(struct ovpn_layout layout)
{
	return layout.text_offset != layout.header_len;
}

static inline unsigned int ovpn_layout_tag_offset(struct ovpn_layout layout,
						  unsigned int text_len)
{
	return layout.header_len + (ovpn_layout_tag_first(layout) ? 0 : text_len);
}

static inline u8 ovpn_opcode(u8 op)
{
	return op >> OVPN_OPCODE_SHIFT;
}

static inline bool ovpn_op_is_data(u8 op)
{
	return ovpn_opcode(op) == OVPN_DATA_V2 ||
	       ovpn_opcode(op) == OVPN_DATA_V1;
}

static inline bool ovpn_op_is_hard_reset(u8 op)
{
	return BIT(ovpn_opcode(op)) & (BIT(OVPN_HARD_RESET_CLIENT_V1) |
				       BIT(OVPN_HARD_RESET_SERVER_V1) |
				       BIT(OVPN_HARD_RESET_CLIENT_V2) |
				       BIT(OVPN_HARD_RESET_SERVER_V2) |
				       BIT(OVPN_HARD_RESET_CLIENT_V3));
}

#endif /* _NET_OVPN_WIRE_H */
