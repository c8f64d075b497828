// SPDX-License-Identifier: GPL-2.0

#include <kunit/test.h>
#include <linux/bitmap.h>
#include <linux/prandom.h>

#include "../crypto.h"

static void replay_test_edges(struct kunit *test)
{
	struct ovpn_replay *replay = kunit_kzalloc(test, sizeof(*replay), GFP_KERNEL);
	u64 top = BIT_ULL(48) - 1;

	KUNIT_ASSERT_NOT_NULL(test, replay);
	KUNIT_EXPECT_FALSE(test, ovpn_replay_accept(replay, 0));
	KUNIT_EXPECT_TRUE(test, ovpn_replay_accept(replay, 1));
	KUNIT_EXPECT_FALSE(test, ovpn_replay_accept(replay, 1));

	KUNIT_EXPECT_TRUE(test, ovpn_replay_accept(replay, top));
	KUNIT_EXPECT_FALSE(test, ovpn_replay_accept(replay, top - OVPN_REPLAY_WINDOW - 1));
	KUNIT_EXPECT_TRUE(test, ovpn_replay_accept(replay, top - OVPN_REPLAY_WINDOW));
	KUNIT_EXPECT_FALSE(test, ovpn_replay_accept(replay, top - OVPN_REPLAY_WINDOW));
}

static void replay_test_against_a_full_history(struct kunit *test)
{
	struct ovpn_replay *replay = kunit_kzalloc(test, sizeof(*replay), GFP_KERNEL);
	const u32 reach = 3 * OVPN_REPLAY_WINDOW, ids = 64 * reach;
	unsigned long *seen = kunit_kzalloc(test, BITS_TO_BYTES(ids), GFP_KERNEL);
	struct rnd_state rnd;
	u32 id, highest = 0;
	bool fresh;

	KUNIT_ASSERT_NOT_NULL(test, replay);
	KUNIT_ASSERT_NOT_NULL(test, seen);
	prandom_seed_state(&rnd, 1);
	while (highest + reach < ids) {
		id = prandom_u32_state(&rnd) % reach;
		id = prandom_u32_state(&rnd) % 256 ? highest - min(highest, id / 2) : highest + id;
		fresh = id && id + OVPN_REPLAY_WINDOW >= highest && !__test_and_set_bit(id, seen);
		KUNIT_ASSERT_EQ_MSG(test, ovpn_replay_accept(replay, id), fresh,
				    "id %u after %u", id, highest);
		highest = max(highest, id);
	}
}

static struct kunit_case replay_cases[] = {
	KUNIT_CASE(replay_test_edges),
	KUNIT_CASE(replay_test_against_a_full_history),
	{}
};

static struct kunit_suite replay_suite = {
	.name = "ovpn_replay",
	.test_cases = replay_cases,
};

kunit_test_suite(replay_suite);
