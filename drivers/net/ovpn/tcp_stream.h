/* SPDX-License-Identifier: GPL-2.0 */
#ifndef _NET_OVPN_TCP_STREAM_H
#define _NET_OVPN_TCP_STREAM_H

#include <linux/skbuff.h>

#include "wire.h"

/**
 * struct ovpn_tcp_parser - cuts a stream into records; starts as all zeroes
 * @prefix: the record's length
 * @prefix_len: how much of it has come
 * @missing: how much of the record has not
 * @record: being filled, or NULL if it is being skipped for want of memory
 */
struct ovpn_tcp_parser {
	u8 prefix[OVPN_TCP_PREFIX_LEN];
	u8 prefix_len;
	u16 missing;
	struct sk_buff *record;
};

int ovpn_tcp_parse(struct ovpn_tcp_parser *parser, const u8 *data, unsigned int len,
		   struct sk_buff **record);
bool ovpn_tcp_is_whole_records(const u8 *data, size_t len);

#endif /* _NET_OVPN_TCP_STREAM_H */
