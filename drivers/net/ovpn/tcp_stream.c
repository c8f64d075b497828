// SPDX-License-Identifier: GPL-2.0
/* TCP framing: each record follows its length, in two bytes. */

#include "buffer.h"
#include "main.h"
#include "tcp_stream.h"

/**
 * ovpn_tcp_parse - read on, at most to the end of a record
 * @parser: where the stream stands
 * @skb: more of the stream
 * @offset: where that starts
 * @len: how much there is
 * @record: set to a record that is now complete, to ERR_PTR(-ENOMEM) for one
 *	that was skipped, or else to NULL
 *
 * Context: bottom halves off.
 * Return: the bytes used, or -EPROTO for a length that no record can have.
 */
int ovpn_tcp_parse(struct ovpn_tcp_parser *parser, const struct sk_buff *skb,
		   unsigned int offset, unsigned int len, struct sk_buff **record)
{
	unsigned int used = 0, part;

	*record = NULL;
	if (parser->prefix_len < OVPN_TCP_PREFIX_LEN) {
		used = min(len, OVPN_TCP_PREFIX_LEN - (unsigned int)parser->prefix_len);
		if (skb_copy_bits(skb, offset, parser->prefix + parser->prefix_len, used))
			return -EFAULT;
		parser->prefix_len += used;
		if (parser->prefix_len < OVPN_TCP_PREFIX_LEN)
			return used;

		parser->missing = get_unaligned_be16(parser->prefix);
		if (parser->missing < OVPN_OP_AND_PEER_ID_LEN)
			return -EPROTO;
		parser->record = ovpn_buffer_alloc_skb(parser->missing);
	}

	part = min_t(unsigned int, len - used, parser->missing);
	if (parser->record &&
	    skb_copy_bits(skb, offset + used,
			  skb_tail_pointer(parser->record) - parser->missing, part))
		return -EFAULT;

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
