/* SPDX-License-Identifier: MIT */
#ifndef OPENVPND_PROTO_KEYS_H
#define OPENVPND_PROTO_KEYS_H

#include "proto/negotiate.h"

struct proto_key_half {
	/* cipher->key_len bytes of key, or all 32 as the secret of epoch 1 */
	uint8_t key[OVPN_EPOCH_SECRET_LEN];
	uint8_t nonce_tail[OVPN_NONCE_TAIL_LEN];	/* unused with epochs */
};

struct proto_data_key {
	uint8_t key_id;
	const struct proto_cipher *cipher;
	bool epoch;
	struct proto_key_half encrypt;
	struct proto_key_half decrypt;
};

#endif
