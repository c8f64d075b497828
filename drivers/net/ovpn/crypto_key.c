// SPDX-License-Identifier: GPL-2.0
/* A peer's two key slots. */

#include <crypto/aes.h>
#include <linux/slab.h>

#include "crypto_key.h"
#include "device.h"
#include "peer.h"

bool ovpn_key_len_is_valid(enum ovpn_cipher_alg alg, unsigned int len)
{
	if (alg == OVPN_CIPHER_ALG_AES_GCM)
		return !aes_check_keylen(len);
	return len == OVPN_MAX_KEY_LEN;
}

static int ovpn_key_init_classic(struct ovpn_key *key,
				 struct ovpn_cipher __rcu **direction,
				 const struct ovpn_key_material *material)
{
	struct ovpn_suite suite = key->suite;
	u8 iv[OVPN_NONCE_LEN] = {};
	struct ovpn_cipher *cipher;

	suite.key_len = material->key_len;
	memcpy(iv + OVPN_NONCE_LEN - OVPN_NONCE_TAIL_LEN, material->nonce_tail,
	       OVPN_NONCE_TAIL_LEN);
	cipher = ovpn_cipher_new(&suite, 0, material->key, iv);
	memzero_explicit(iv, sizeof(iv));
	if (IS_ERR(cipher))
		return PTR_ERR(cipher);

	RCU_INIT_POINTER(*direction, cipher);
	return 0;
}

struct ovpn_key *ovpn_key_new(const struct ovpn_key_config *config)
{
	struct ovpn_usage max = ovpn_cipher_max_usage(config->alg, config->epochs);
	struct ovpn_key *key;
	int err;

	key = kzalloc(sizeof(*key), GFP_KERNEL_ACCOUNT);
	if (!key)
		return ERR_PTR(-ENOMEM);

	key->suite.alg = config->alg;
	key->suite.key_id = config->key_id;
	key->suite.key_len = config->tx.key_len;
	key->suite.limit.packets = min_not_zero(config->limit.packets, max.packets);
	key->suite.limit.blocks = min_not_zero(config->limit.blocks, max.blocks);

	if (config->epochs)
		err = ovpn_epoch_init(key, config->tx.key, config->rx.key);
	else
		err = ovpn_key_init_classic(key, &key->tx, &config->tx) ?:
		      ovpn_key_init_classic(key, &key->rx, &config->rx);
	if (err) {
		ovpn_key_free(key);
		return ERR_PTR(err);
	}
	return key;
}

static void ovpn_key_free_rcu(struct rcu_head *rcu)
{
	struct ovpn_key *key = container_of(rcu, struct ovpn_key, rcu);

	kfree_sensitive(key->epochs);
	kfree(key);
}

/* @key must be in no slot. Batches in flight hold their own cipher references. */
void ovpn_key_free(struct ovpn_key *key)
{
	if (!key)
		return;

	if (key->epochs)
		ovpn_epoch_put_ciphers(key->epochs);
	ovpn_cipher_put(rcu_dereference_protected(key->tx, true));
	ovpn_cipher_put(rcu_dereference_protected(key->rx, true));
	call_rcu(&key->rcu, ovpn_key_free_rcu);
}

struct ovpn_key *ovpn_key_in_slot(struct ovpn_peer *peer,
				  enum ovpn_key_slot slot)
{
	return ovpn_dereference(peer->ovpn,
				peer->keys[slot ^ READ_ONCE(peer->primary_key)]);
}

/* ovpn_key_swap() only flips ->primary_key and moves no key, so a concurrent
 * swap cannot hide a key from this search.
 */
struct ovpn_key *ovpn_key_by_id(struct ovpn_peer *peer, u8 key_id)
{
	int primary = READ_ONCE(peer->primary_key);
	struct ovpn_key *key;
	int i;

	for (i = 0; i < ARRAY_SIZE(peer->keys); i++) {
		key = ovpn_dereference(peer->ovpn, peer->keys[i ^ primary]);
		if (key && key->suite.key_id == key_id)
			return key;
	}
	return NULL;
}

/* Takes over @key, which may be NULL to empty the slot. */
void ovpn_key_install(struct ovpn_peer *peer, enum ovpn_key_slot slot,
		      struct ovpn_key *key)
{
	spin_lock_bh(&peer->tx.lock);
	key = rcu_replace_pointer(peer->keys[slot ^ peer->primary_key], key,
				  lockdep_is_held(&peer->ovpn->lock));
	spin_unlock_bh(&peer->tx.lock);
	ovpn_key_free(key);
}

void ovpn_key_swap(struct ovpn_peer *peer)
{
	lockdep_assert_held(&peer->ovpn->lock);

	spin_lock_bh(&peer->tx.lock);
	WRITE_ONCE(peer->primary_key, !peer->primary_key);
	spin_unlock_bh(&peer->tx.lock);
}

/* The sending cipher, if its limits leave room for @need. Otherwise returns
 * NULL and sets @why.
 */
struct ovpn_cipher *ovpn_key_tx_cipher(struct ovpn_peer *peer,
				       const struct ovpn_usage *need,
				       enum ovpn_drop *why)
{
	struct ovpn_key *key = ovpn_key_in_slot(peer, OVPN_KEY_SLOT_PRIMARY);
	struct ovpn_cipher *cipher;
	struct ovpn_usage max;

	lockdep_assert_held(&peer->tx.lock);

	*why = OVPN_DROP_TX_NO_KEY;
	if (unlikely(!key))
		return NULL;

	cipher = rcu_dereference(key->tx);
	if (likely(!ovpn_usage_exceeds(&cipher->used, need, &key->suite.limit)))
		return cipher;

	*why = OVPN_DROP_TX_KEY_EXHAUSTED;
	if (!key->epochs) {
		/* One large GSO packet can go from below the soft limit to past
		 * the hard one, so the rekey may not have been requested yet.
		 */
		if (!READ_ONCE(cipher->needs_rekey)) {
			WRITE_ONCE(cipher->needs_rekey, true);
			ovpn_peer_schedule_work(peer);
		}
		return NULL;
	}

	if (ovpn_epoch_advance_tx(key)) {
		ovpn_peer_schedule_work(peer);
		return rcu_dereference(key->tx);
	}

	/* Until the next epoch is derived, only the protocol's limit stops us. */
	max = ovpn_cipher_max_usage(key->suite.alg, true);
	return ovpn_usage_exceeds(&cipher->used, need, &max) ? NULL : cipher;
}

static bool ovpn_key_needs_rekey(struct ovpn_key *key)
{
	struct ovpn_cipher *tx, *rx;
	bool needs_rekey;

	rcu_read_lock();
	tx = rcu_dereference(key->tx);
	rx = rcu_dereference(key->rx);
	if (key->epochs)
		needs_rekey = max(tx->epoch, rx->epoch) >= OVPN_EPOCH_REKEY;
	else
		needs_rekey = READ_ONCE(tx->needs_rekey) || READ_ONCE(rx->needs_rekey);
	rcu_read_unlock();
	return needs_rekey;
}

/* Does the key's work that may sleep, for the peer's work item: derives the
 * coming epochs, and asks user space to renegotiate when that is due.
 */
int ovpn_key_update(struct ovpn_peer *peer, struct ovpn_key *key)
{
	int err = key->epochs ? ovpn_epoch_update(key, &peer->tx.lock) : 0;

	if (!key->rekey_notified && ovpn_key_needs_rekey(key)) {
		key->rekey_notified = true;
		peer->frontend->rekey_needed(peer, key->suite.key_id);
	}
	return err;
}
