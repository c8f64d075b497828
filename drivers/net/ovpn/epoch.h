/* SPDX-License-Identifier: GPL-2.0 */
#ifndef _NET_OVPN_EPOCH_H
#define _NET_OVPN_EPOCH_H

#include "key.h"

/* A sender never jumps further than this. */
#define OVPN_EPOCHS_AHEAD	4
/* Where OpenVPN renegotiates. */
#define OVPN_EPOCH_WORN		0xf000

/* The secret of the next epoch to derive. Past U16_MAX there is none. */
struct ovpn_epoch_chain {
	u8 secret[OVPN_EPOCH_SECRET_LEN];
	u32 epoch;
};

/**
 * struct ovpn_epochs - the ciphers around a key's current ones
 * @rx_ahead: the coming epochs, indexed modulo the size
 * @rx_previous: for records that were overtaken
 * @tx_next: under the lock of the peer's transmit lane
 * @tx_chain: under the device's lock
 * @rx_chain: likewise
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
int ovpn_epoch_upkeep(struct ovpn_key *key, spinlock_t *tx_lock);

#endif /* _NET_OVPN_EPOCH_H */
