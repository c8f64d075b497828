// SPDX-License-Identifier: GPL-2.0
/* A NAPI that is not enabled never polls, like one that is starved of CPU. */

#include <kunit/test.h>
#include <linux/etherdevice.h>
#include <linux/sizes.h>

#include "../device.h"
#include "../rx.h"

static int napi_test_init(struct kunit *test)
{
	struct ovpn_peer *peer = kunit_kzalloc(test, sizeof(*peer), GFP_KERNEL);
	struct net_device *dev = peer ? alloc_etherdev(sizeof(struct ovpn_dev)) : NULL;
	int err;

	if (!dev)
		return -ENOMEM;

	peer->ovpn = netdev_priv(dev);
	peer->ovpn->dev = dev;
	err = ovpn_napi_init(peer->ovpn);
	if (err)
		free_netdev(dev);
	else
		test->priv = peer;
	return err;
}

static void napi_test_exit(struct kunit *test)
{
	struct ovpn_peer *peer = test->priv;

	if (!peer)
		return;

	ovpn_napi_destroy(peer->ovpn);
	free_netdev(peer->ovpn->dev);
}

/* Fills the backlog with skbs that each count as @count records of @len bytes.
 * Returns how many it accepted.
 */
static unsigned int napi_test_fill(struct kunit *test, unsigned int count, unsigned int len)
{
	struct sk_buff_head packets;
	unsigned int taken;
	bool has_room = true;
	struct sk_buff *skb;

	__skb_queue_head_init(&packets);
	for (taken = 0; taken < SZ_1K; taken++) {
		skb = alloc_skb(0, GFP_KERNEL);
		KUNIT_ASSERT_NOT_NULL(test, skb);
		__skb_queue_tail(&packets, skb);

		local_bh_disable();
		has_room = ovpn_napi_receive(test->priv, &packets, count, count * len);
		local_bh_enable();
		if (!has_room)
			break;
	}

	KUNIT_EXPECT_EQ(test, skb_queue_len(&packets), has_room ? 0 : 1);
	__skb_queue_purge(&packets);
	return taken;
}

static void napi_test_long_records_count_by_length(struct kunit *test)
{
	KUNIT_EXPECT_EQ(test, napi_test_fill(test, 4, SZ_16K), SZ_8M / SZ_64K);
}

static void napi_test_short_records_count_for_more(struct kunit *test)
{
	KUNIT_EXPECT_EQ(test, napi_test_fill(test, 64, 20), SZ_8M / (64 * SZ_2K));
}

static void napi_test_going_down_makes_room(struct kunit *test)
{
	unsigned int taken = napi_test_fill(test, 4, SZ_16K);
	struct ovpn_peer *peer = test->priv;

	ovpn_napi_enable(peer->ovpn);
	ovpn_napi_disable(peer->ovpn);
	KUNIT_EXPECT_EQ(test, napi_test_fill(test, 4, SZ_16K), taken);
}

static struct kunit_case napi_cases[] = {
	KUNIT_CASE(napi_test_long_records_count_by_length),
	KUNIT_CASE(napi_test_short_records_count_for_more),
	KUNIT_CASE(napi_test_going_down_makes_room),
	{}
};

static struct kunit_suite napi_suite = {
	.name = "ovpn_napi",
	.init = napi_test_init,
	.exit = napi_test_exit,
	.test_cases = napi_cases,
};

kunit_test_suite(napi_suite);
