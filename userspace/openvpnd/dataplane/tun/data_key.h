/* SPDX-License-Identifier: MIT */
/* A data-channel key: its ciphers, their epochs, and how worn they are. */
#ifndef OPENVPND_DATAPLANE_TUN_DATA_KEY_H
#define OPENVPND_DATAPLANE_TUN_DATA_KEY_H

#include "dataplane/tun/aead.h"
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
	uint8_t iv[AEAD_NONCE_LEN];	/* XORed with the packet id */
	uint16_t epoch;			/* 0 for a classic key */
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
	bool epochs;
	bool worn, wear_reported;
	/* Where a classic key is worn and an epoch ends; where sending stops. */
	struct key_usage wear, limit;

	struct data_cipher *tx;
	/* The current epoch, then as many of the next as have been asked for. */
	struct data_cipher *rx[1 + EPOCHS_AHEAD];
	struct data_cipher *rx_previous;
	struct epoch_chain tx_chain, rx_chain;
};

/* A member of @wear that is 0 leaves that to the protocol. */
struct data_key *data_key_new(const struct proto_data_key *material,
			      struct key_usage wear);
/* Accepts NULL. */
void data_key_free(struct data_key *key);
void data_key_describe(const struct data_key *key, struct ovpn_key_info *info);

/* It is worn, and that has not been reported. Accepts NULL. */
static inline bool data_key_has_news(const struct data_key *key)
{
	return key && key->worn && !key->wear_reported;
}

/* Books a packet; its id is then in ->used. NULL if the key is used up. */
struct data_cipher *data_key_spend(struct data_key *key, size_t text_len);
/* NULL if that epoch is out of reach. */
struct data_cipher *data_key_rx_cipher(struct data_key *key, uint16_t epoch);
/* These two follow a packet whose tag was good and that was fresh, or was not. */
void data_key_accepted(struct data_key *key, struct data_cipher *cipher,
		       size_t text_len);
void data_key_rejected(struct data_key *key, struct data_cipher *cipher);

/* HKDF-Expand-SHA256 with OpenVPN's label. */
bool epoch_expand(const uint8_t secret[OVPN_EPOCH_SECRET_LEN], const char *label,
		  uint8_t *out, size_t len);

#endif
