// SPDX-License-Identifier: MIT
/* Derives a data channel key's ciphers and epochs, and enforces their usage limits. */
#include <openssl/core_names.h>
#include <openssl/crypto.h>
#include <openssl/kdf.h>
#include <openssl/params.h>
#include <stdlib.h>
#include <string.h>

#include "common/bytes.h"
#include "common/macros.h"
#include "dataplane/common.h"
#include "dataplane/tun/data_key.h"

#define AES_MAX_BLOCKS	((1ULL << 36) - 1)
#define FAILURES_REKEY	(1ULL << 35)
#define FAILURES_MAX	(1ULL << 36)
#define EPOCH_REKEY	0xf000
#define LABEL_PREFIX	"ovpn "

bool epoch_expand(const uint8_t secret[OVPN_EPOCH_SECRET_LEN], const char *label,
		  uint8_t *out, size_t len)
{
	EVP_KDF *hkdf = EVP_KDF_fetch(NULL, OSSL_KDF_NAME_HKDF, NULL);
	EVP_KDF_CTX *context = EVP_KDF_CTX_new(hkdf);
	int mode = EVP_KDF_HKDF_MODE_EXPAND_ONLY;
	uint8_t bytes[64];
	struct writer info = { .data = bytes, .size = sizeof(bytes) };
	OSSL_PARAM params[5] = {
		OSSL_PARAM_construct_int(OSSL_KDF_PARAM_MODE, &mode),
		OSSL_PARAM_construct_utf8_string(OSSL_KDF_PARAM_DIGEST, "SHA256", 0),
		OSSL_PARAM_construct_octet_string(OSSL_KDF_PARAM_KEY, (void *)secret,
						  OVPN_EPOCH_SECRET_LEN),
	};
	bool ok;

	write_number(&info, len, 2);
	write_number(&info, strlen(LABEL_PREFIX) + strlen(label), 1);
	write_bytes(&info, LABEL_PREFIX, strlen(LABEL_PREFIX));
	write_bytes(&info, label, strlen(label) + 1);	/* NUL: an empty context */
	params[3] = OSSL_PARAM_construct_octet_string(OSSL_KDF_PARAM_INFO, bytes, info.len);

	ok = context && EVP_KDF_derive(context, out, len, params) > 0;
	EVP_KDF_CTX_free(context);
	EVP_KDF_free(hkdf);
	return ok;
}

static void cipher_free(struct data_cipher *cipher)
{
	if (cipher) {
		aead_free(cipher->aead);
		cbc_free(cipher->cbc);
	}
	OPENSSL_clear_free(cipher, sizeof(*cipher));
}

/* @iv fills the last @iv_len bytes of the cipher's IV. The rest is zero. */
static struct data_cipher *cipher_new(const struct data_key *key, bool encrypt,
				      const uint8_t *secret, const uint8_t *iv,
				      size_t iv_len)
{
	struct data_cipher *cipher = OPENSSL_zalloc(sizeof(*cipher));

	if (cipher)
		cipher->aead = aead_new(key->algorithm, secret, encrypt);
	if (!cipher || !cipher->aead) {
		cipher_free(cipher);
		return NULL;
	}
	memcpy(cipher->iv + AEAD_NONCE_LEN - iv_len, iv, iv_len);
	return cipher;
}

/* Derives the cipher of @chain's next epoch, and overwrites that epoch's secret. */
static struct data_cipher *next_epoch(struct data_key *key, struct epoch_chain *chain)
{
	uint8_t secret[AEAD_MAX_KEY_LEN], iv[AEAD_NONCE_LEN];
	struct epoch_chain next = { .epoch = chain->epoch + 1 };
	struct data_cipher *cipher = NULL;

	if (chain->epoch <= UINT16_MAX &&
	    epoch_expand(chain->secret, "data_key", secret, key->algorithm->key_len) &&
	    epoch_expand(chain->secret, "data_iv", iv, sizeof(iv)) &&
	    epoch_expand(chain->secret, "datakey upd", next.secret, sizeof(next.secret)))
		cipher = cipher_new(key, chain == &key->tx_chain, secret, iv, sizeof(iv));
	if (cipher) {
		cipher->epoch = chain->epoch;
		*chain = next;
	}
	OPENSSL_cleanse(secret, sizeof(secret));
	OPENSSL_cleanse(iv, sizeof(iv));
	OPENSSL_cleanse(&next, sizeof(next));
	return cipher;
}

static struct data_cipher *cbc_cipher_new(const struct proto_data_key *material, bool encrypt)
{
	struct data_cipher *cipher = OPENSSL_zalloc(sizeof(*cipher));

	if (cipher)
		cipher->cbc = cbc_new(material, encrypt);
	if (cipher && cipher->cbc)
		return cipher;
	cipher_free(cipher);
	return NULL;
}

static struct data_cipher *first_cipher(struct data_key *key,
					const struct proto_data_key *material, bool encrypt)
{
	const struct proto_key_half *half = encrypt ? &material->encrypt : &material->decrypt;
	struct epoch_chain *chain = encrypt ? &key->tx_chain : &key->rx_chain;

	if (key->cbc)
		return cbc_cipher_new(material, encrypt);
	if (!key->epochs)
		return cipher_new(key, encrypt, half->key, half->nonce_tail,
				  sizeof(half->nonce_tail));
	memcpy(chain->secret, half->key, sizeof(chain->secret));
	chain->epoch = 1;
	return next_epoch(key, chain);
}

/* A key without epochs keeps an eighth of its hard limit for the renegotiation. */
static uint64_t soft_limit_for(uint64_t wanted, uint64_t lowest, uint64_t limit, bool epochs)
{
	uint64_t latest = epochs ? limit : limit - limit / 8;

	return wanted ? MIN(MAX(wanted, lowest), latest) : latest;
}

struct data_key *data_key_new(const struct proto_data_key *material,
			      struct key_usage soft_limit)
{
	bool aes = material->cipher->alg != OVPN_CIPHER_ALG_CHACHA20_POLY1305;
	struct data_key *key = OPENSSL_zalloc(sizeof(*key));

	if (!key)
		return NULL;
	key->id = material->key_id;
	key->algorithm = material->cipher;
	key->epochs = material->epoch;
	key->cbc = material->cipher->cbc;
	key->hard_limit.packets = key->epochs ? EPOCH_MAX_ID : UINT32_MAX;
	key->hard_limit.blocks = aes ? AES_MAX_BLOCKS : INT64_MAX;
	key->soft_limit.packets = soft_limit_for(soft_limit.packets, OVPN_MIN_PACKET_LIMIT,
						 key->hard_limit.packets, key->epochs);
	key->soft_limit.blocks = soft_limit_for(soft_limit.blocks, OVPN_MIN_BLOCK_LIMIT,
						key->hard_limit.blocks, key->epochs);

	key->tx = first_cipher(key, material, true);
	key->rx[0] = first_cipher(key, material, false);
	if (key->tx && key->rx[0])
		return key;
	data_key_free(key);
	return NULL;
}

void data_key_free(struct data_key *key)
{
	if (!key)
		return;
	cipher_free(key->tx);
	cipher_free(key->rx_previous);
	for (size_t i = 0; i < ARRAY_SIZE(key->rx); i++)
		cipher_free(key->rx[i]);
	OPENSSL_clear_free(key, sizeof(*key));
}

void data_key_describe(const struct data_key *key, struct ovpn_key_info *info)
{
	*info = (struct ovpn_key_info){
		.present = true,
		.key_id = key->id,
		.cipher = key->algorithm->alg,
		.key_len = key->algorithm->key_len,
		.driver = "openssl",
		.tx_packet_id = key->tx->used.packets,
		.rx_packet_id = key->rx[0]->used.packets,
		.tx_blocks = key->tx->used.blocks,
		.rx_blocks = key->rx[0]->used.blocks,
		.epoch = key->epochs,
		.tx_epoch = key->tx->epoch,
		.rx_epoch = key->rx[0]->epoch,
		.needs_rekey = key->needs_rekey,
	};
	snprintf(info->cipher_name, sizeof(info->cipher_name), "%s", key->algorithm->name);
}

/* The tag counts as one block. */
static uint64_t blocks_in(size_t text_len)
{
	return howmany(text_len, CIPHER_BLOCK_LEN) + 1;
}

static bool is_within(const struct data_cipher *cipher, const struct key_usage *limit,
		      uint64_t blocks)
{
	return cipher->used.packets < limit->packets &&
	       cipher->used.blocks + blocks <= limit->blocks;
}

/* If a derivation fails, the current epoch stays in use until its hard limit. */
static void raise_tx_epoch(struct data_key *key, uint32_t epoch)
{
	while (key->tx->epoch < epoch) {
		struct data_cipher *next = next_epoch(key, &key->tx_chain);

		if (!next)
			return;
		cipher_free(key->tx);
		key->tx = next;
		key->needs_rekey |= next->epoch >= EPOCH_REKEY;
	}
}

struct data_cipher *data_key_tx_cipher(struct data_key *key, size_t text_len)
{
	uint64_t blocks = blocks_in(text_len);

	if (!is_within(key->tx, &key->soft_limit, blocks)) {
		if (key->epochs)
			raise_tx_epoch(key, key->tx->epoch + 1);
		else
			key->needs_rekey = true;
		if (!is_within(key->tx, &key->hard_limit, blocks))
			return NULL;
	}
	key->tx->used.packets++;
	key->tx->used.blocks += blocks;
	return key->tx;
}

static struct data_cipher *find_rx_cipher(struct data_key *key, uint16_t epoch)
{
	int ahead = epoch - key->rx[0]->epoch;

	if (key->rx_previous && key->rx_previous->epoch == epoch)
		return key->rx_previous;
	if (ahead < 0 || ahead > EPOCHS_AHEAD)
		return NULL;

	/* The ciphers are kept, so that forged records cannot cause repeated derivations. */
	for (int i = 1; i <= ahead && key->rx[i - 1]; i++)
		if (!key->rx[i])
			key->rx[i] = next_epoch(key, &key->rx_chain);
	return key->rx[ahead];
}

struct data_cipher *data_key_rx_cipher(struct data_key *key, uint16_t epoch)
{
	struct data_cipher *cipher = find_rx_cipher(key, epoch);

	return cipher && cipher->failures <= FAILURES_MAX ? cipher : NULL;
}

static void skip_rx_epochs(struct data_key *key, size_t count)
{
	cipher_free(key->rx_previous);
	key->rx_previous = key->rx[0];
	for (size_t i = 1; i < count; i++)
		cipher_free(key->rx[i]);
	for (size_t i = 0; i < ARRAY_SIZE(key->rx); i++)
		key->rx[i] = i + count < ARRAY_SIZE(key->rx) ? key->rx[i + count] : NULL;
	raise_tx_epoch(key, key->rx[0]->epoch);
}

/* Asks for a rekey or, with epochs, raises the sending epoch, which the peer then follows. */
static void request_new_rx_cipher(struct data_key *key, const struct data_cipher *cipher)
{
	if (!key->epochs)
		key->needs_rekey = true;
	else if (cipher == key->rx[0])
		raise_tx_epoch(key, cipher->epoch + 1);
}

void data_key_count_rx(struct data_key *key, struct data_cipher *cipher,
		       size_t text_len)
{
	cipher->used.packets = cipher->replay.highest;
	cipher->used.blocks += blocks_in(text_len);
	if (cipher->epoch > key->rx[0]->epoch)
		skip_rx_epochs(key, cipher->epoch - key->rx[0]->epoch);
	if (!is_within(cipher, &key->soft_limit, 0))
		request_new_rx_cipher(key, cipher);
}

void data_key_count_failure(struct data_key *key, struct data_cipher *cipher)
{
	if (++cipher->failures == FAILURES_REKEY)
		request_new_rx_cipher(key, cipher);
}
