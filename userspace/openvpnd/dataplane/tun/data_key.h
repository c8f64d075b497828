/* SPDX-License-Identifier: MIT */
/* A data channel key: its ciphers, their epochs, and their usage limits. */
#ifndef OPENVPND_DATAPLANE_TUN_DATA_KEY_H
#define OPENVPND_DATAPLANE_TUN_DATA_KEY_H

#include "dataplane/tun/aead.h"
#include "dataplane/tun/cbc.h"
#include "dataplane/tun/replay.h"
#include "libovpn/genl.h"
#include "proto/keys.h"

#define EPOCHS_AHEAD	4
#define EPOCH_ID_BITS	48
#define EPOCH_MAX_ID	((1ULL << EPOCH_ID_BITS) - 1)

struct key_usage {
	uint64_t packets;
	uint64_t blocks;
};

/* One direction of a key, in one epoch. */
struct data_cipher {
	struct aead *aead;
	struct cbc *cbc;		/* in place of @aead and @iv */
	uint8_t iv[AEAD_NONCE_LEN];	/* XORed with the packet id */
	uint16_t epoch;			/* 0 for a key without epochs */
	struct key_usage used;		/* .packets is the highest id */
	uint64_t failures;
	struct replay replay;
};

/* The secret of the first epoch that has no cipher yet. */
struct epoch_chain {
	uint8_t secret[OVPN_EPOCH_SECRET_LEN];
	uint32_t epoch;
};

struct data_key {
	uint8_t id;
	const struct proto_cipher *algorithm;
	bool epochs, cbc;
	bool needs_rekey, rekey_notified;
	/*
	 * At @soft_limit the next epoch starts or, without epochs, the key needs a rekey.
	 * At @hard_limit sending stops.
	 */
	struct key_usage soft_limit, hard_limit;

	struct data_cipher *tx;
	/* The current epoch, then the later ones that received records have named. */
	struct data_cipher *rx[1 + EPOCHS_AHEAD];
	struct data_cipher *rx_previous;
	struct epoch_chain tx_chain, rx_chain;
};

/* A member of @soft_limit that is 0 selects the protocol's limit. */
struct data_key *data_key_new(const struct proto_data_key *material,
			      struct key_usage soft_limit);
/* Accepts NULL. */
void data_key_free(struct data_key *key);
void data_key_describe(const struct data_key *key, struct ovpn_key_info *info);

/* The key needs a rekey, and the peer's owner has not been told. Accepts NULL. */
static inline bool data_key_rekey_pending(const struct data_key *key)
{
	return key && key->needs_rekey && !key->rekey_notified;
}

/*
 * Counts a packet to send, and returns the cipher, whose ->used.packets is the packet id.
 * Returns NULL at the hard limit.
 */
struct data_cipher *data_key_tx_cipher(struct data_key *key, size_t text_len);
/* NULL if @epoch is too old or too far ahead, or too many of its tags have failed. */
struct data_cipher *data_key_rx_cipher(struct data_key *key, uint16_t epoch);
/* Counts a record that authenticated and was not a replay. */
void data_key_count_rx(struct data_key *key, struct data_cipher *cipher,
		       size_t text_len);
/* Counts a record that failed to authenticate. */
void data_key_count_failure(struct data_key *key, struct data_cipher *cipher);

/* HKDF-Expand-SHA256 with OpenVPN's label. */
bool epoch_expand(const uint8_t secret[OVPN_EPOCH_SECRET_LEN], const char *label,
		  uint8_t *out, size_t len);

#endif
