// SPDX-License-Identifier: GPL-2.0
/* TCP framing: each record follows its length, in two bytes. */

#include "buffer.h"
#include "main.h"
#include "tcp.h"

/**
 * ovpn_tcp_parse - consume stream bytes, up to the end of one record
 * @parser: the position in the stream
 * @data: more of the stream
 * @len: how much there is
 * @record: set to a record that is now complete, to ERR_PTR(-ENOMEM) for one
 *	that was skipped, or else to NULL
 *
 * Context: bottom halves off.
 * Return: the bytes used, or -EPROTO for a length that no record can have.
 */
int ovpn_tcp_parse(struct ovpn_tcp_parser *parser, const u8 *data, unsigned int len,
		   struct sk_buff **record)
{
	unsigned int used = 0, part;

	*record = NULL;
	if (parser->prefix_len < OVPN_TCP_PREFIX_LEN) {
		while (used < len && parser->prefix_len < OVPN_TCP_PREFIX_LEN)
			parser->prefix[parser->prefix_len++] = data[used++];
		if (parser->prefix_len < OVPN_TCP_PREFIX_LEN)
			return used;

		parser->missing = get_unaligned_be16(parser->prefix);
		if (parser->missing < OVPN_OP_AND_PEER_ID_LEN)
			return -EPROTO;
		parser->record = ovpn_buffer_alloc_skb(parser->missing);
	}

	part = min_t(unsigned int, len - used, parser->missing);
	if (parser->record)
		memcpy(skb_tail_pointer(parser->record) - parser->missing, data + used, part);

	parser->missing -= part;
	if (!parser->missing) {
		*record = parser->record ?: ERR_PTR(-ENOMEM);
		parser->record = NULL;
		parser->prefix_len = 0;
	}
	return used + part;
}

/* Whether @data can go into the stream without breaking it. */
bool ovpn_tcp_is_whole_records(const u8 *data, size_t len)
{
	size_t offset = 0;
	u16 record_len;

	while (offset + OVPN_TCP_PREFIX_LEN <= len) {
		record_len = get_unaligned_be16(data + offset);
		if (record_len < OVPN_OP_AND_PEER_ID_LEN)
			return false;
		offset += OVPN_TCP_PREFIX_LEN + record_len;
	}
	return offset == len;
}
