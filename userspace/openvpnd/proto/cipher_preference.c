// SPDX-License-Identifier: MIT
/* Orders the data ciphers by their speed on this CPU. */
#include "proto/cipher_preference.h"

#include <openssl/crypto.h>
#include <stdlib.h>

#include "common/macros.h"
#include "common/text.h"

/* AES, and the carry-less multiplication that GCM needs. */
static const struct {
	const char *name;
	unsigned long long bits;
} capabilities[] = {
	{ "OPENSSL_ia32cap=", 1ULL << 57 | 1ULL << 33 },
	{ "OPENSSL_armcap=", 1 << 2 | 1 << 5 },
};

/* An unknown CPU is taken to have AES, which keeps OpenVPN's order. */
bool proto_cpu_has_aes(const char *settings)
{
	for (size_t i = 0; settings && i < ARRAY_SIZE(capabilities); i++) {
		const char *value = text_after(settings, capabilities[i].name);

		if (value)
			return !(capabilities[i].bits & ~strtoull(value, NULL, 16));
	}
	return true;
}

void ncp_offer_order_by_speed(struct ncp_offer *offer)
{
	const struct proto_cipher **ciphers = offer->ciphers;

	if (proto_cpu_has_aes(OPENSSL_info(OPENSSL_INFO_CPU_SETTINGS)))
		return;
	for (size_t i = 0; ciphers[i]; i++) {
		const struct proto_cipher *cipher = ciphers[i];

		if (cipher->alg != OVPN_CIPHER_ALG_CHACHA20_POLY1305)
			continue;
		for (size_t k = i; k; k--)
			ciphers[k] = ciphers[k - 1];
		ciphers[0] = cipher;
	}
}
