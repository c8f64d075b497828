// SPDX-License-Identifier: GPL-2.0

#include <kunit/test.h>

#include "../tcp.h"

static const char tcp_test_stream[] = "\0\4abcd\0\11efghijklm\0\5nopqr";

#define TCP_TEST_STREAM_LEN ((unsigned int)sizeof(tcp_test_stream) - 1)

static int tcp_test_parse(struct ovpn_tcp_parser *parser, const char *data,
			  unsigned int len, struct sk_buff **record)
{
	int used;

	local_bh_disable();
	used = ovpn_tcp_parse(parser, data, len, record);
	local_bh_enable();
	return used;
}

static void tcp_test_pieces_of_every_size(struct kunit *test)
{
	unsigned int piece, offset, len;
	struct sk_buff *record;
	int used, found;
	char text[32];

	for (piece = 1; piece <= TCP_TEST_STREAM_LEN; piece++) {
		struct ovpn_tcp_parser parser = {};

		found = 0;
		for (offset = 0; offset < TCP_TEST_STREAM_LEN; offset += used) {
			len = min(piece - offset % piece, TCP_TEST_STREAM_LEN - offset);
			used = tcp_test_parse(&parser, tcp_test_stream + offset, len, &record);
			KUNIT_ASSERT_GT(test, used, 0);
			KUNIT_ASSERT_FALSE(test, IS_ERR(record));
			if (record)
				found += scnprintf(text + found, sizeof(text) - found, "%.*s,",
						   record->len, record->data);
			kfree_skb(record);
		}
		KUNIT_ASSERT_GT(test, found, 0);
		KUNIT_EXPECT_STREQ(test, (const char *)text, "abcd,efghijklm,nopqr,");
	}
}

static void tcp_test_length_too_short(struct kunit *test)
{
	struct ovpn_tcp_parser parser = {};
	struct sk_buff *record;

	KUNIT_EXPECT_EQ(test, tcp_test_parse(&parser, "\0\3abc", 5, &record), -EPROTO);
	KUNIT_EXPECT_NULL(test, record);
}

static void tcp_test_whole_records(struct kunit *test)
{
	unsigned int len;

	for (len = 1; len <= TCP_TEST_STREAM_LEN; len++)
		KUNIT_EXPECT_EQ_MSG(test, ovpn_tcp_is_whole_records(tcp_test_stream, len),
				    len == 6 || len == 17 || len == 24, "%u bytes", len);
	KUNIT_EXPECT_FALSE(test, ovpn_tcp_is_whole_records("\0\3abc", 5));
}

static struct kunit_case tcp_stream_cases[] = {
	KUNIT_CASE(tcp_test_pieces_of_every_size),
	KUNIT_CASE(tcp_test_length_too_short),
	KUNIT_CASE(tcp_test_whole_records),
	{}
};

static struct kunit_suite tcp_stream_suite = {
	.name = "ovpn_tcp_stream",
	.test_cases = tcp_stream_cases,
};

kunit_test_suite(tcp_stream_suite);
