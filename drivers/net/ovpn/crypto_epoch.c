// SPDX-License-Identifier: GPL-2.0
/* Epoch keys. Each direction derives a chain of secrets, one for each epoch,
 * and so changes its cipher key without a TLS renegotiation.
 */

#include <crypto/hash.h>
#include <crypto/sha2.h>
#include <linux/slab.h>

#include "crypto_key.h"

/* For the only context that may change the pointer, which needs no RCU. */
#define ovpn_epoch_owned(p) rcu_dereference_protected(p, true)

/* HKDF-Expand-SHA256 with OpenVPN's label, for at most one block of output. */
int ovpn_epoch_expand(const u8 *secret, const char *label, u8 *out, u8 len)
{
	u8 block[SHA256_DIGEST_SIZE];
	struct crypto_shash *hmac;
	u8 info[32] = { 0, len };
	int label_len, err;

	/* length(2) | label length | label | empty context | block number */
	label_len = scnprintf((char *)info + 3, sizeof(info) - 4, "ovpn %s", label);
	info[2] = label_len;
	info[label_len + 4] = 1;

	hmac = crypto_alloc_shash("hmac(sha256)", 0, 0);
	if (IS_ERR(hmac))
		return PTR_ERR(hmac);

	err = crypto_shash_setkey(hmac, secret, OVPN_EPOCH_SECRET_LEN) ?:
	      crypto_shash_tfm_digest(hmac, info, label_len + 5, block);
	if (!err)
		memcpy(out, block, len);

	memzero_explicit(block, sizeof(block));
	crypto_free_shash(hmac);
	return err;
}

/* Derives the chain's next cipher, and forgets that epoch's secret. */
static struct ovpn_cipher *ovpn_epoch_derive(const struct ovpn_suite *suite,
					     struct ovpn_epoch_chain *chain)
{
	struct {
		u8 key[OVPN_MAX_KEY_LEN];
		u8 iv[OVPN_NONCE_LEN];
		u8 next[OVPN_EPOCH_SECRET_LEN];
	} out;
	const u8 *secret = chain->secret;
	struct ovpn_cipher *cipher;
	int err;

	err = ovpn_epoch_expand(secret, "data_key", out.key, suite->key_len) ?:
	      ovpn_epoch_expand(secret, "data_iv", out.iv, sizeof(out.iv)) ?:
	      ovpn_epoch_expand(secret, "datakey upd", out.next, sizeof(out.next));
	cipher = err ? ERR_PTR(err) :
		 ovpn_cipher_new(suite, chain->epoch, out.key, out.iv);
	if (!IS_ERR(cipher)) {
		memcpy(chain->secret, out.next, sizeof(out.next));
		chain->epoch++;
	}

	memzero_explicit(&out, sizeof(out));
	return cipher;
}

static int ovpn_epoch_fill_rx(struct ovpn_key *key)
{
	u32 last = min(ovpn_epoch_owned(key->rx)->epoch + OVPN_EPOCHS_AHEAD,
		       (int)U16_MAX);
	struct ovpn_epochs *epochs = key->epochs;
	struct ovpn_cipher *cipher;

	while (epochs->rx_chain.epoch <= last) {
		cipher = ovpn_epoch_derive(&key->suite, &epochs->rx_chain);
		if (IS_ERR(cipher))
			return PTR_ERR(cipher);
		rcu_assign_pointer(epochs->rx_ahead[cipher->epoch % OVPN_EPOCHS_AHEAD],
				   cipher);
	}
	return 0;
}

/* On failure, ovpn_key_free() releases what was made. */
int ovpn_epoch_init(struct ovpn_key *key, const u8 *tx_secret,
		    const u8 *rx_secret)
{
	struct ovpn_epochs *epochs;
	struct ovpn_cipher *cipher;

	epochs = kzalloc(sizeof(*epochs), GFP_KERNEL_ACCOUNT);
	if (!epochs)
		return -ENOMEM;

	key->epochs = epochs;
	memcpy(epochs->tx_chain.secret, tx_secret, OVPN_EPOCH_SECRET_LEN);
	memcpy(epochs->rx_chain.secret, rx_secret, OVPN_EPOCH_SECRET_LEN);
	epochs->tx_chain.epoch = 1;
	epochs->rx_chain.epoch = 1;

	cipher = ovpn_epoch_derive(&key->suite, &epochs->tx_chain);
	if (IS_ERR(cipher))
		return PTR_ERR(cipher);
	RCU_INIT_POINTER(key->tx, cipher);

	cipher = ovpn_epoch_derive(&key->suite, &epochs->tx_chain);
	if (IS_ERR(cipher))
		return PTR_ERR(cipher);
	epochs->tx_next = cipher;

	cipher = ovpn_epoch_derive(&key->suite, &epochs->rx_chain);
	if (IS_ERR(cipher))
		return PTR_ERR(cipher);
	RCU_INIT_POINTER(key->rx, cipher);

	return ovpn_epoch_fill_rx(key);
}

void ovpn_epoch_put_ciphers(struct ovpn_epochs *epochs)
{
	int i;

	for (i = 0; i < OVPN_EPOCHS_AHEAD; i++)
		ovpn_cipher_put(ovpn_epoch_owned(epochs->rx_ahead[i]));
	ovpn_cipher_put(ovpn_epoch_owned(epochs->rx_previous));
	ovpn_cipher_put(epochs->tx_next);
}

/* A cipher moves from ->rx_ahead to ->rx to ->rx_previous. Searching
 * in that order finds it even while ovpn_epoch_follow_rx() moves it.
 */
static noinline struct ovpn_cipher *ovpn_epoch_search_rx(struct ovpn_key *key, u16 epoch)
{
	struct ovpn_cipher __rcu **places[] = {
		&key->epochs->rx_ahead[epoch % OVPN_EPOCHS_AHEAD],
		&key->rx,
		&key->epochs->rx_previous,
	};
	struct ovpn_cipher *cipher;
	int i;

	for (i = 0; i < ARRAY_SIZE(places); i++) {
		cipher = rcu_dereference(*places[i]);
		if (cipher && cipher->epoch == epoch)
			return cipher;
		/* Pairs with the stores in ovpn_epoch_follow_rx(). */
		smp_rmb();
	}
	return NULL;
}

/* Under RCU. */
struct ovpn_cipher *ovpn_epoch_rx_cipher(struct ovpn_key *key, u16 epoch)
{
	struct ovpn_cipher *cipher = rcu_dereference(key->rx);

	return likely(cipher->epoch == epoch) ? cipher : ovpn_epoch_search_rx(key, epoch);
}

/* Under the lock of the peer's transmit queue. Returns false if the next
 * epoch's cipher has not been derived yet.
 */
bool ovpn_epoch_advance_tx(struct ovpn_key *key)
{
	struct ovpn_cipher *next = key->epochs->tx_next;

	if (!next)
		return false;

	key->epochs->tx_next = NULL;
	ovpn_cipher_put(rcu_replace_pointer(key->tx, next, true));
	return true;
}

/* Makes the latest epoch that has authenticated a record the current one. */
static void ovpn_epoch_follow_rx(struct ovpn_key *key)
{
	u32 epoch, latest = ovpn_epoch_owned(key->rx)->epoch;
	struct ovpn_epochs *epochs = key->epochs;
	struct ovpn_cipher __rcu **slot;
	struct ovpn_cipher *cipher, *old;
	u32 first = latest + 1;

	for (epoch = first; epoch < epochs->rx_chain.epoch; epoch++) {
		slot = &epochs->rx_ahead[epoch % OVPN_EPOCHS_AHEAD];
		if (READ_ONCE(ovpn_epoch_owned(*slot)->rx_confirmed))
			latest = epoch;
	}

	for (epoch = first; epoch <= latest; epoch++) {
		slot = &epochs->rx_ahead[epoch % OVPN_EPOCHS_AHEAD];
		cipher = ovpn_epoch_owned(*slot);
		old = cipher;
		if (READ_ONCE(cipher->rx_confirmed)) {
			old = rcu_replace_pointer(epochs->rx_previous,
						  ovpn_epoch_owned(key->rx), true);
			rcu_assign_pointer(key->rx, cipher);
		}
		/* Publish the cipher in ->rx before it leaves ->rx_ahead. Pairs
		 * with smp_rmb() in ovpn_epoch_rx_cipher().
		 */
		smp_wmb();
		RCU_INIT_POINTER(*slot, NULL);
		ovpn_cipher_put(old);
	}
}

/* Raises the sending epoch to @target, and has the one after it ready. */
static int ovpn_epoch_raise_tx(struct ovpn_key *key, u32 target,
			       spinlock_t *tx_lock)
{
	struct ovpn_epochs *epochs = key->epochs;
	struct ovpn_cipher *next = NULL;
	bool ready;

	for (;;) {
		spin_lock_bh(tx_lock);
		if (next)
			epochs->tx_next = next;
		if (ovpn_epoch_owned(key->tx)->epoch < target)
			ovpn_epoch_advance_tx(key);
		ready = epochs->tx_next;
		spin_unlock_bh(tx_lock);

		if (ready || epochs->tx_chain.epoch > U16_MAX)
			return 0;

		next = ovpn_epoch_derive(&key->suite, &epochs->tx_chain);
		if (IS_ERR(next))
			return PTR_ERR(next);
	}
}

/* Under the device's lock. May be called again after it fails. */
int ovpn_epoch_update(struct ovpn_key *key, spinlock_t *tx_lock)
{
	struct ovpn_cipher *rx;

	ovpn_epoch_follow_rx(key);
	rx = ovpn_epoch_owned(key->rx);

	/* Send in the epoch that the peer sends in. If the receiving cipher has
	 * reached its soft limit, go one epoch further, which makes the peer
	 * follow.
	 */
	return ovpn_epoch_fill_rx(key) ?:
	       ovpn_epoch_raise_tx(key, rx->epoch + READ_ONCE(rx->needs_rekey), tx_lock);
}
