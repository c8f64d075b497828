/* SPDX-License-Identifier: GPL-2.0 */
/* Packets for the KUnit suites. */
#ifndef _NET_OVPN_TESTS_PACKET_H
#define _NET_OVPN_TESTS_PACKET_H

#include <kunit/test.h>
#include <linux/skbuff.h>

/**
 * struct ovpn_test_packet - what to build
 * @version: of IP
 * @protocol: IPPROTO_TCP or IPPROTO_UDP
 * @tcp_flags: TCPHDR_*
 * @options: for TCP, a multiple of four bytes
 * @options_len: their length
 * @payload_len: of a fixed pattern
 */
struct ovpn_test_packet {
	u8 version;
	u8 protocol;
	u8 tcp_flags;
	const char *options;
	unsigned int options_len;
	unsigned int payload_len;
};

struct sk_buff *ovpn_test_packet(struct kunit *test, const struct ovpn_test_packet *spec);
bool ovpn_test_checksum_is_right(const u8 *packet, unsigned int len);

#endif /* _NET_OVPN_TESTS_PACKET_H */
