// SPDX-License-Identifier: GPL-2.0

#include <net/tcp.h>

#include "../mss.h"
#include "packet.h"

#define MSS_TEST_CLAMP 1300

/* Each has eight bytes of options. */
static const struct {
	u8 version;
	u8 flags;
	const char *before;
	const char *after;
} mss_test_rows[] = {
	{ 4, TCPHDR_SYN, "\x02\x04\x05\xb4\x01\x01\x01\x01", "\x02\x04\x05\x14\x01\x01\x01\x01" },
	{ 6, TCPHDR_SYN, "\x02\x04\x05\xb4\x01\x01\x01\x01", "\x02\x04\x05\x00\x01\x01\x01\x01" },
	/* At an odd offset, and in the last place. */
	{ 4, TCPHDR_SYN, "\x03\x03\x07\x02\x04\x05\xb4\x00", "\x03\x03\x07\x02\x04\x05\x14\x00" },
	{ 4, TCPHDR_SYN, "\x01\x01\x04\x02\x02\x04\xff\xff", "\x01\x01\x04\x02\x02\x04\x05\x14" },
	/* Left alone: small, no SYN, after the end, after a bad length, cut short. */
	{ 4, TCPHDR_SYN, "\x02\x04\x02\x18\x01\x01\x01\x01" },
	{ 4, TCPHDR_ACK, "\x02\x04\x05\xb4\x01\x01\x01\x01" },
	{ 4, TCPHDR_SYN, "\x00\x02\x02\x04\x05\xb4\x01\x01" },
	{ 4, TCPHDR_SYN, "\x03\x00\x02\x04\x05\xb4\x01\x01" },
	{ 4, TCPHDR_SYN, "\x01\x01\x01\x01\x01\x02\x04\xff" },
};

static void mss_test_options(struct kunit *test)
{
	struct sk_buff *skb;
	int i;

	for (i = 0; i < ARRAY_SIZE(mss_test_rows); i++) {
		struct ovpn_test_packet spec = {
			.version = mss_test_rows[i].version,
			.protocol = IPPROTO_TCP,
			.tcp_flags = mss_test_rows[i].flags,
			.options = mss_test_rows[i].before,
			.options_len = 8,
			.payload_len = 4,
		};

		skb = ovpn_test_packet(test, &spec);
		KUNIT_ASSERT_EQ(test, skb_checksum_help(skb), 0);
		ovpn_mss_clamp(skb->data, skb->len, MSS_TEST_CLAMP);
		KUNIT_EXPECT_EQ_MSG(test, memcmp(tcp_hdr(skb) + 1,
						 mss_test_rows[i].after ?: spec.options, 8),
				    0, "row %d", i);
		KUNIT_EXPECT_TRUE_MSG(test, ovpn_test_checksum_is_right(skb->data, skb->len),
				      "row %d", i);
		kfree_skb(skb);
	}
}

static struct kunit_case mss_cases[] = {
	KUNIT_CASE(mss_test_options),
	{}
};

static struct kunit_suite mss_suite = {
	.name = "ovpn_mss",
	.test_cases = mss_cases,
};

kunit_test_suite(mss_suite);
