/* SPDX-License-Identifier: MIT */
/* Without AES instructions, ChaCha20-Poly1305 is by far the faster cipher. */
#ifndef OPENVPND_PROTO_CIPHER_PREFERENCE_H
#define OPENVPND_PROTO_CIPHER_PREFERENCE_H

#include "proto/ncp.h"

/* @settings is what OPENSSL_info(OPENSSL_INFO_CPU_SETTINGS) gives, or NULL. */
bool proto_cpu_has_aes(const char *settings);

/* Moves ChaCha20-Poly1305 to the front if this CPU runs it faster. */
void ncp_offer_order_by_speed(struct ncp_offer *offer);

#endif
