// SPDX-License-Identifier: GPL-2.0

#include <net/tcp.h>

#include "../main.h"
#include "../queue.h"
#include "../tx.h"
#include "packet.h"

#define SEGMENT_TEST_MSS 501

static struct sk_buff *segment_test_gso(struct kunit *test, u8 version, unsigned int type,
					unsigned int payload_len)
{
	struct ovpn_test_packet spec = {
		.version = version,
		.protocol = type & SKB_GSO_UDP_L4 ? IPPROTO_UDP : IPPROTO_TCP,
		.tcp_flags = TCPHDR_ACK | TCPHDR_PSH | TCPHDR_FIN | TCPHDR_CWR,
		.options = "\1\1\10\12ticktock",
		.options_len = TCPOLEN_TSTAMP_ALIGNED,
		.payload_len = payload_len,
	};
	struct sk_buff *skb = ovpn_test_packet(test, &spec);

	skb_shinfo(skb)->gso_type = type;
	skb_shinfo(skb)->gso_size = SEGMENT_TEST_MSS;
	skb_shinfo(skb)->gso_segs = DIV_ROUND_UP(payload_len, SEGMENT_TEST_MSS);
	return skb;
}

static void segment_test_compare(struct kunit *test, struct sk_buff *skb)
{
	u8 *ours = kunit_kzalloc(test, 2 * SEGMENT_TEST_MSS, GFP_KERNEL);
	struct sk_buff *copy, *packets, *packet, *next;
	struct ovpn_segmenter seg;

	KUNIT_ASSERT_NOT_NULL(test, ours);
	KUNIT_ASSERT_TRUE(test, ovpn_segmenter_init(&seg, skb));
	copy = skb_copy(skb, GFP_KERNEL);
	KUNIT_ASSERT_NOT_NULL(test, copy);
	packets = skb_gso_segment(copy, 0);
	KUNIT_ASSERT_NOT_ERR_OR_NULL(test, packets);

	skb_list_walk_safe(packets, packet, next) {
		KUNIT_ASSERT_LT(test, seg.index, seg.count);
		KUNIT_ASSERT_EQ(test, ovpn_segment_len(&seg, seg.index), packet->len);
		if (packet->ip_summed == CHECKSUM_PARTIAL)
			KUNIT_ASSERT_EQ(test, skb_checksum_help(packet), 0);
		ovpn_segmenter_write(&seg, skb, ours);
		KUNIT_EXPECT_EQ_MSG(test, memcmp(ours, packet->data, packet->len), 0,
				    "packet %u of %u", seg.index, seg.count);
		seg.index++;
	}
	KUNIT_EXPECT_EQ(test, seg.index, seg.count);

	kfree_skb_list(packets);
	kfree_skb(copy);
	kfree_skb(skb);
}

static void segment_test_kind(struct kunit *test, u8 version, unsigned int type)
{
	static const unsigned int lengths[] = {
		SEGMENT_TEST_MSS + 1, 2 * SEGMENT_TEST_MSS, 5 * SEGMENT_TEST_MSS - 1,
		OVPN_BATCH_RECORDS * SEGMENT_TEST_MSS,
	};
	int i;

	for (i = 0; i < ARRAY_SIZE(lengths); i++)
		segment_test_compare(test, segment_test_gso(test, version, type, lengths[i]));
}

static void segment_test_tcp_as_the_core(struct kunit *test)
{
	segment_test_kind(test, 4, SKB_GSO_TCPV4 | SKB_GSO_TCP_ECN);
	segment_test_kind(test, 4, SKB_GSO_TCPV4 | SKB_GSO_TCP_FIXEDID);
	if (IS_ENABLED(CONFIG_IPV6))
		segment_test_kind(test, 6, SKB_GSO_TCPV6 | SKB_GSO_TCP_ECN);
}

static void segment_test_udp_as_the_core(struct kunit *test)
{
	segment_test_kind(test, 4, SKB_GSO_UDP_L4);
	if (IS_ENABLED(CONFIG_IPV6))
		segment_test_kind(test, 6, SKB_GSO_UDP_L4);
}

static void segment_test_untrusted_fields(struct kunit *test)
{
	struct sk_buff *skb = segment_test_gso(test, 4, SKB_GSO_TCPV4 | SKB_GSO_DODGY,
					       3 * SEGMENT_TEST_MSS);
	struct ovpn_segmenter seg;

	skb_shinfo(skb)->gso_segs = 1;
	KUNIT_ASSERT_TRUE(test, ovpn_segmenter_init(&seg, skb));
	KUNIT_EXPECT_EQ(test, seg.count, 3);

	skb_shinfo(skb)->gso_size = 1;
	KUNIT_EXPECT_FALSE(test, ovpn_segmenter_init(&seg, skb));
	skb_shinfo(skb)->gso_size = SEGMENT_TEST_MSS;

	tcp_hdr(skb)->doff = 4;
	KUNIT_EXPECT_FALSE(test, ovpn_segmenter_init(&seg, skb));
	tcp_hdr(skb)->doff = 5;

	skb->csum_start += skb->len;
	KUNIT_EXPECT_FALSE(test, ovpn_segmenter_init(&seg, skb));
	kfree_skb(skb);
}

static struct kunit_case segment_cases[] = {
	KUNIT_CASE(segment_test_tcp_as_the_core),
	KUNIT_CASE(segment_test_udp_as_the_core),
	KUNIT_CASE(segment_test_untrusted_fields),
	{}
};

static struct kunit_suite segment_suite = {
	.name = "ovpn_segment",
	.test_cases = segment_cases,
};

kunit_test_suite(segment_suite);
