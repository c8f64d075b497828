// SPDX-License-Identifier: GPL-2.0
/* A keyed transform and its lifetime. */

#include <linux/moduleparam.h>
#include <linux/slab.h>

#include "crypto.h"

#define OVPN_GCM_MAX_BLOCKS (BIT_ULL(36) - 1)

static bool ovpn_software_crypto;
module_param_named(software_crypto, ovpn_software_crypto, bool, 0644);
MODULE_PARM_DESC(software_crypto, "Use the CPU for new keys, not a crypto engine (default: N)");

static bool ovpn_tfm_is_async(struct crypto_aead *tfm)
{
	return crypto_aead_alg(tfm)->base.cra_flags & CRYPTO_ALG_ASYNC;
}

/* Older kernels flag x86's AES-NI and VAES drivers as asynchronous too. */
static bool ovpn_tfm_is_engine(struct crypto_aead *tfm)
{
	return ovpn_tfm_is_async(tfm) && !strstarts(ovpn_tfm_driver(tfm), "generic-gcm-");
}

/* We encrypt with bottom halves off. These drivers may sleep even without
 * CRYPTO_TFM_REQ_MAY_SLEEP, and no flag says so: CryptoCell to wake its device,
 * and HiSilicon's SEC to hand an empty record, which anyone can send, to its
 * software fallback.
 */
static bool ovpn_tfm_sleeps(struct crypto_aead *tfm)
{
	const char *driver = ovpn_tfm_driver(tfm);

	return !strcmp(driver, "gcm-aes-ccree") || !strcmp(driver, "hisi_sec_gcm(aes)");
}

static struct crypto_aead *ovpn_cipher_choose_driver(const char *name)
{
	bool software = READ_ONCE(ovpn_software_crypto);
	struct crypto_aead *tfm = crypto_alloc_aead(name, 0, 0);

	if (!IS_ERR(tfm)) {
		if (!ovpn_tfm_sleeps(tfm) && !(software && ovpn_tfm_is_engine(tfm)))
			return tfm;
		crypto_free_aead(tfm);
	} else if (!software) {
		return tfm;
	}

	/* The mask below may exclude AES-NI, so ask for that by name. */
	if (IS_ENABLED(CONFIG_CRYPTO_AES_NI_INTEL) && !strcmp(name, "gcm(aes)")) {
		tfm = crypto_alloc_aead("generic-gcm-aesni", 0, 0);
		if (!IS_ERR(tfm))
			return tfm;
	}
	return crypto_alloc_aead(name, 0, CRYPTO_ALG_ASYNC);
}

/* Returns NULL if crypto_chacha.c should be used, which is faster unless there
 * is an accelerator. The crypto API is asked even then, so that its policy
 * (such as FIPS mode) decides whether the algorithm is allowed.
 */
struct crypto_aead *ovpn_cipher_alloc_tfm(enum ovpn_cipher_alg alg)
{
	struct crypto_aead *tfm;

	if (alg == OVPN_CIPHER_ALG_AES_GCM)
		return ovpn_cipher_choose_driver("gcm(aes)");

	tfm = ovpn_cipher_choose_driver("rfc7539(chacha20,poly1305)");
	if (!OVPN_CHACHA_AVAILABLE || IS_ERR(tfm) || ovpn_tfm_is_async(tfm))
		return tfm;

	crypto_free_aead(tfm);
	return NULL;
}

struct ovpn_usage ovpn_cipher_max_usage(enum ovpn_cipher_alg alg, bool epochs)
{
	return (struct ovpn_usage){
		.packets = epochs ? OVPN_MAX_EPOCH_ID : U32_MAX,
		.blocks = alg == OVPN_CIPHER_ALG_AES_GCM ?
			  OVPN_GCM_MAX_BLOCKS : S64_MAX,
	};
}

static void ovpn_cipher_free(struct ovpn_cipher *cipher)
{
	if (cipher->tfm)
		crypto_free_aead(cipher->tfm);
	kfree_sensitive(cipher);
}

static void ovpn_cipher_free_work(struct work_struct *work)
{
	ovpn_cipher_free(container_of(to_rcu_work(work), struct ovpn_cipher,
				      free_work));
}

static int ovpn_cipher_set_key(struct ovpn_cipher *cipher, const u8 *key, unsigned int len)
{
	if (ovpn_cipher_uses_library(cipher)) {
		ovpn_chacha_set_key(&cipher->chacha, key);
		return 0;
	}

	return crypto_aead_setkey(cipher->tfm, key, len) ?:
	       crypto_aead_setauthsize(cipher->tfm, OVPN_TAG_LEN);
}

struct ovpn_cipher *ovpn_cipher_new(const struct ovpn_suite *suite, u16 epoch,
				    const u8 *key, const u8 *iv)
{
	struct ovpn_cipher *cipher;
	int err;

	cipher = kzalloc(sizeof(*cipher), GFP_KERNEL_ACCOUNT);
	if (!cipher)
		return ERR_PTR(-ENOMEM);

	cipher->tfm = ovpn_cipher_alloc_tfm(suite->alg);
	if (IS_ERR(cipher->tfm)) {
		err = PTR_ERR(cipher->tfm);
		kfree(cipher);
		return ERR_PTR(err);
	}

	err = ovpn_cipher_set_key(cipher, key, suite->key_len);
	if (err) {
		ovpn_cipher_free(cipher);
		return ERR_PTR(err);
	}

	memcpy(cipher->iv, iv, OVPN_NONCE_LEN);
	cipher->key_id = suite->key_id;
	cipher->epoch = epoch;
	cipher->soft_limit = suite->limit;
	/* A classic key needs a TLS renegotiation, so ask for that early. The
	 * next epoch of an epoch key is ready at once.
	 */
	if (!epoch) {
		cipher->soft_limit.packets -= cipher->soft_limit.packets / 8;
		cipher->soft_limit.blocks -= cipher->soft_limit.blocks / 8;
	}
	refcount_set(&cipher->refs, 1);
	INIT_RCU_WORK(&cipher->free_work, ovpn_cipher_free_work);
	return cipher;
}

void ovpn_cipher_put(struct ovpn_cipher *cipher)
{
	if (cipher && refcount_dec_and_test(&cipher->refs))
		queue_rcu_work(ovpn_mgmt_wq, &cipher->free_work);
}
