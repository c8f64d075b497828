/* SPDX-License-Identifier: GPL-2.0 */
#ifndef _NET_OVPN_KEY_H
#define _NET_OVPN_KEY_H

#include "cipher.h"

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
 * struct ovpn_key - what one negotiation gave, in one of a peer's two slots
 * @tx: changes, with epochs, under the lock of the peer's transmit lane
 * @rx: changes, with epochs, under the device's lock
 * @epochs: NULL for a classic key
 * @suite: the cipher and its limits
 * @wear_reported: under the device's lock
 * @rcu: frees it
 */
struct ovpn_key {
	struct ovpn_cipher __rcu *tx;
	struct ovpn_cipher __rcu *rx;
	struct ovpn_epochs *epochs;
	struct ovpn_suite suite;
	bool wear_reported;
	struct rcu_head rcu;
};

bool ovpn_key_len_is_valid(enum ovpn_cipher_alg alg, unsigned int len);
struct ovpn_key *ovpn_key_new(const struct ovpn_key_config *config);
void ovpn_key_free(struct ovpn_key *key);

/* Under the device's lock. */
void ovpn_key_install(struct ovpn_peer *peer, enum ovpn_key_slot slot,
		      struct ovpn_key *key);
void ovpn_key_swap(struct ovpn_peer *peer);
int ovpn_key_upkeep(struct ovpn_peer *peer, struct ovpn_key *key);

/* Under RCU or the device's lock. */
struct ovpn_key *ovpn_key_in_slot(struct ovpn_peer *peer,
				  enum ovpn_key_slot slot);
struct ovpn_key *ovpn_key_by_id(struct ovpn_peer *peer, u8 key_id);

/* Under RCU and the lock of the peer's transmit lane. */
struct ovpn_cipher *ovpn_key_tx_cipher(struct ovpn_peer *peer,
				       const struct ovpn_usage *need,
				       enum ovpn_drop *why);

#endif /* _NET_OVPN_KEY_H */
