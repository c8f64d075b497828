// SPDX-License-Identifier: GPL-2.0

#include <kunit/test.h>

#include "../crypto_key.h"

static void epoch_test_expect(struct kunit *test, const u8 *got, unsigned int len,
			      const char *hex)
{
	char text[2 * OVPN_EPOCH_SECRET_LEN + 1];

	snprintf(text, sizeof(text), "%*phN", len, got);
	KUNIT_EXPECT_STREQ(test, (const char *)text, hex);
}

/* The vector is from OpenVPN's unit tests. */
static void epoch_test_expand(struct kunit *test)
{
	static const u8 secret[OVPN_EPOCH_SECRET_LEN] = { 0x13, 0x0c };
	u8 out[24];

	KUNIT_ASSERT_EQ(test, ovpn_epoch_expand(secret, "data_key", out, 24), 0);
	epoch_test_expect(test, out, 24, "ed8533db1c28ace418e9006ab29c17417d60ebe6cd90bf0a");
	KUNIT_ASSERT_EQ(test, ovpn_epoch_expand(secret, "data_iv", out, 12), 0);
	epoch_test_expect(test, out, 12, "86890aabf032cb59f4cfa34e");
}

static void epoch_test_chain(struct kunit *test)
{
	u8 ours[OVPN_EPOCH_SECRET_LEN] = {}, theirs[OVPN_EPOCH_SECRET_LEN];
	struct ovpn_key_config config = {
		.alg = OVPN_CIPHER_ALG_AES_GCM,
		.epochs = true,
		.tx = { .key = ours, .key_len = 32 },
		.rx = { .key = theirs, .key_len = 32 },
	};
	struct ovpn_cipher *first, *second;
	struct ovpn_key *key;
	spinlock_t tx_lock; /* stands for the lock of the peer's transmit queue */
	int i;

	for (i = 0; i < sizeof(theirs); i++)
		theirs[i] = i;
	spin_lock_init(&tx_lock);
	key = ovpn_key_new(&config);
	KUNIT_ASSERT_NOT_ERR_OR_NULL(test, key);

	rcu_read_lock();
	first = ovpn_epoch_rx_cipher(key, 1);
	second = ovpn_epoch_rx_cipher(key, 2);
	KUNIT_EXPECT_NOT_NULL(test, ovpn_epoch_rx_cipher(key, 1 + OVPN_EPOCHS_AHEAD));
	KUNIT_EXPECT_NULL(test, ovpn_epoch_rx_cipher(key, 2 + OVPN_EPOCHS_AHEAD));
	rcu_read_unlock();
	KUNIT_ASSERT_TRUE(test, first && second);
	epoch_test_expect(test, first->iv, OVPN_NONCE_LEN, "568de14f8f744bfb0b721f66");
	epoch_test_expect(test, second->iv, OVPN_NONCE_LEN, "9caaa619cb6277bbb0e90c48");

	/* Receiving in a new epoch advances both directions, and keeps the
	 * previous receiving cipher.
	 */
	second->rx_confirmed = true;
	KUNIT_EXPECT_EQ(test, ovpn_epoch_update(key, &tx_lock), 0);
	rcu_read_lock();
	KUNIT_EXPECT_EQ(test, rcu_dereference(key->tx)->epoch, 2);
	KUNIT_EXPECT_PTR_EQ(test, ovpn_epoch_rx_cipher(key, 1), first);
	KUNIT_EXPECT_NOT_NULL(test, ovpn_epoch_rx_cipher(key, 2 + OVPN_EPOCHS_AHEAD));
	rcu_read_unlock();
	ovpn_key_free(key);
}

static struct kunit_case epoch_cases[] = {
	KUNIT_CASE(epoch_test_expand),
	KUNIT_CASE(epoch_test_chain),
	{}
};

static struct kunit_suite epoch_suite = {
	.name = "ovpn_epoch",
	.test_cases = epoch_cases,
};

kunit_test_suite(epoch_suite);
