/* SPDX-License-Identifier: GPL-2.0 */
/* A peer's data channel keys. */
#ifndef _NET_OVPN_CRYPTO_KEY_H
#define _NET_OVPN_CRYPTO_KEY_H

#include "crypto.h"

/* crypto_key.c: the two key slots */

struct ovpn_epochs;
struct ovpn_peer;

/* One direction's material. With epochs, @key is the secret of epoch 1. */
struct ovpn_key_material {
	const u8 *key;
	const u8 *nonce_tail;
	u8 key_len;
};

/* A limit of zero means the protocol's own. */
struct ovpn_key_config {
	enum ovpn_cipher_alg alg;
	u8 key_id;
	bool epochs;
	struct ovpn_usage limit;
	struct ovpn_key_material tx;
	struct ovpn_key_material rx;
};

/**
 * struct ovpn_key - the keys from one TLS negotiation, in a peer's key slot
 * @tx: the sending cipher. An epoch key replaces it under the lock of the
 *	peer's transmit queue.
 * @rx: the receiving cipher. An epoch key replaces it under the device's lock.
 * @epochs: NULL for a classic key, which keeps one cipher in each direction for
 *	its whole life
 * @suite: the cipher and its limits
 * @rekey_notified: user space has been asked to renegotiate; under the device's
 *	lock
 * @rcu: frees it
 */
struct ovpn_key {
	struct ovpn_cipher __rcu *tx;
	struct ovpn_cipher __rcu *rx;
	struct ovpn_epochs *epochs;
	struct ovpn_suite suite;
	bool rekey_notified;
	struct rcu_head rcu;
};

bool ovpn_key_len_is_valid(enum ovpn_cipher_alg alg, unsigned int len);
struct ovpn_key *ovpn_key_new(const struct ovpn_key_config *config);
void ovpn_key_free(struct ovpn_key *key);

/* Under the device's lock. */
void ovpn_key_install(struct ovpn_peer *peer, enum ovpn_key_slot slot,
		      struct ovpn_key *key);
void ovpn_key_swap(struct ovpn_peer *peer);
int ovpn_key_update(struct ovpn_peer *peer, struct ovpn_key *key);

/* Under RCU or the device's lock. */
struct ovpn_key *ovpn_key_in_slot(struct ovpn_peer *peer,
				  enum ovpn_key_slot slot);
struct ovpn_key *ovpn_key_by_id(struct ovpn_peer *peer, u8 key_id);

/* Under RCU and the lock of the peer's transmit queue. */
struct ovpn_cipher *ovpn_key_tx_cipher(struct ovpn_peer *peer,
				       const struct ovpn_usage *need,
				       enum ovpn_drop *why);

/* crypto_epoch.c: epoch keys */

/* How many epochs after the current one are accepted. A sender never skips more. */
#define OVPN_EPOCHS_AHEAD	4
/* The epoch at which OpenVPN renegotiates, before the 16-bit counter runs out. */
#define OVPN_EPOCH_REKEY		0xf000

/* The next epoch to derive, and its secret. The chain ends after epoch U16_MAX. */
struct ovpn_epoch_chain {
	u8 secret[OVPN_EPOCH_SECRET_LEN];
	u32 epoch;
};

/**
 * struct ovpn_epochs - an epoch key's ciphers, other than the current two
 * @rx_ahead: the coming epochs, indexed modulo the size
 * @rx_previous: the epoch before the current one, for reordered records
 * @tx_next: the next sending epoch; under the lock of the peer's transmit queue
 * @tx_chain: derives sending ciphers; under the device's lock
 * @rx_chain: derives receiving ciphers; under the device's lock
 *
 * Keying a transform may sleep, so ciphers are derived before they are needed.
 */
struct ovpn_epochs {
	struct ovpn_cipher __rcu *rx_ahead[OVPN_EPOCHS_AHEAD];
	struct ovpn_cipher __rcu *rx_previous;
	struct ovpn_cipher *tx_next;
	struct ovpn_epoch_chain tx_chain;
	struct ovpn_epoch_chain rx_chain;
};

int ovpn_epoch_expand(const u8 *secret, const char *label, u8 *out, u8 len);
int ovpn_epoch_init(struct ovpn_key *key, const u8 *tx_secret,
		    const u8 *rx_secret);
void ovpn_epoch_put_ciphers(struct ovpn_epochs *epochs);
struct ovpn_cipher *ovpn_epoch_rx_cipher(struct ovpn_key *key, u16 epoch);
bool ovpn_epoch_advance_tx(struct ovpn_key *key);
int ovpn_epoch_update(struct ovpn_key *key, spinlock_t *tx_lock);

#endif /* _NET_OVPN_CRYPTO_KEY_H */
