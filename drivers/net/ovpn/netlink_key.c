// SPDX-License-Identifier: GPL-2.0
/* The key commands. Every family numbers these attributes alike, though not
 * with the same width.
 */

#include <crypto/algapi.h>

#include "crypto_key.h"
#include "netlink.h"

/* The family's policy has checked the width, and that the value is small. */
static u8 ovpn_nl_get_small(const struct nlattr *attr)
{
	if (nla_len(attr) == sizeof(u8))
		return nla_get_u8(attr);
	return nla_len(attr) == sizeof(u16) ? nla_get_u16(attr) : nla_get_u32(attr);
}

static int ovpn_nl_parse_key_dir(struct ovpn_request *req, const struct nlattr *nest,
				 enum ovpn_cipher_alg alg,
				 struct ovpn_key_material *material)
{
	struct nlattr *attrs[OVPN_KEY_DIR_ATTR_MAX + 1];
	const struct nlattr *key;
	int err;

	err = nla_parse_nested(attrs, OVPN_KEY_DIR_ATTR_MAX, nest, NULL, req->extack) ?:
	      ovpn_require_attr(req, nest, attrs, OVPN_KEY_DIR_ATTR_CIPHER_KEY,
				"CIPHER_KEY is missing") ?:
	      ovpn_require_attr(req, nest, attrs, OVPN_KEY_DIR_ATTR_NONCE_TAIL,
				"NONCE_TAIL is missing");
	if (err)
		return err;

	key = attrs[OVPN_KEY_DIR_ATTR_CIPHER_KEY];
	if (!ovpn_key_len_is_valid(alg, nla_len(key)))
		return ovpn_refuse(req, key, -EINVAL,
				   "CIPHER_KEY must be 32 bytes, or 16 or 24 for AES-GCM");

	material->key = nla_data(key);
	material->key_len = nla_len(key);
	material->nonce_tail = nla_data(attrs[OVPN_KEY_DIR_ATTR_NONCE_TAIL]);
	return 0;
}

static int ovpn_nl_parse_epoch_dir(struct ovpn_request *req, const struct nlattr *nest,
				   enum ovpn_cipher_alg alg,
				   struct ovpn_key_material *material)
{
	struct nlattr *attrs[OVPN_EPOCH_DIR_ATTR_MAX + 1];
	const struct nlattr *len;
	int err;

	err = nla_parse_nested(attrs, OVPN_EPOCH_DIR_ATTR_MAX, nest, NULL, req->extack) ?:
	      ovpn_require_attr(req, nest, attrs, OVPN_EPOCH_DIR_ATTR_SECRET,
				"SECRET is missing") ?:
	      ovpn_require_attr(req, nest, attrs, OVPN_EPOCH_DIR_ATTR_KEY_LEN,
				"KEY_LEN is missing");
	if (err)
		return err;

	len = attrs[OVPN_EPOCH_DIR_ATTR_KEY_LEN];
	if (!ovpn_key_len_is_valid(alg, nla_get_u32(len)))
		return ovpn_refuse(req, len, -EINVAL,
				   "KEY_LEN must be 32, or 16 or 24 for AES-GCM");

	material->key = nla_data(attrs[OVPN_EPOCH_DIR_ATTR_SECRET]);
	material->key_len = nla_get_u32(len);
	return 0;
}

static int ovpn_nl_parse_classic(struct ovpn_request *req, struct ovpn_key_config *config)
{
	const struct nlattr *tx = req->attrs[OVPN_NEW_KEY_ATTR_ENCRYPT_KEY];
	const struct nlattr *rx = req->attrs[OVPN_NEW_KEY_ATTR_DECRYPT_KEY];

	return ovpn_require(req, OVPN_NEW_KEY_ATTR, ENCRYPT_KEY) ?:
	       ovpn_require(req, OVPN_NEW_KEY_ATTR, DECRYPT_KEY) ?:
	       ovpn_nl_parse_key_dir(req, tx, config->alg, &config->tx) ?:
	       ovpn_nl_parse_key_dir(req, rx, config->alg, &config->rx);
}

static int ovpn_nl_parse_epochs(struct ovpn_request *req, struct ovpn_key_config *config)
{
	const struct nlattr *tx = req->attrs[OVPN_NEW_KEY_ATTR_ENCRYPT_EPOCH];
	const struct nlattr *rx = req->attrs[OVPN_NEW_KEY_ATTR_DECRYPT_EPOCH];

	if (req->attrs[OVPN_NEW_KEY_ATTR_ENCRYPT_KEY] ||
	    req->attrs[OVPN_NEW_KEY_ATTR_DECRYPT_KEY])
		return ovpn_refuse(req, tx ?: rx, -EINVAL,
				   "ENCRYPT_EPOCH and DECRYPT_EPOCH exclude ENCRYPT_KEY and DECRYPT_KEY");

	return ovpn_require(req, OVPN_NEW_KEY_ATTR, ENCRYPT_EPOCH) ?:
	       ovpn_require(req, OVPN_NEW_KEY_ATTR, DECRYPT_EPOCH) ?:
	       ovpn_nl_parse_epoch_dir(req, tx, config->alg, &config->tx) ?:
	       ovpn_nl_parse_epoch_dir(req, rx, config->alg, &config->rx);
}

static int ovpn_nl_parse_key(struct ovpn_request *req, struct ovpn_key_config *config)
{
	struct nlattr **attrs = req->attrs;
	int err;

	err = ovpn_require(req, OVPN_NEW_KEY_ATTR, KEY_SLOT) ?:
	      ovpn_require(req, OVPN_NEW_KEY_ATTR, KEY_ID) ?:
	      ovpn_require(req, OVPN_NEW_KEY_ATTR, CIPHER_ALG);
	if (err)
		return err;

	config->key_id = ovpn_nl_get_small(attrs[OVPN_NEW_KEY_ATTR_KEY_ID]);
	config->alg = ovpn_nl_get_small(attrs[OVPN_NEW_KEY_ATTR_CIPHER_ALG]);
	if (config->alg == OVPN_CIPHER_ALG_NONE)
		return ovpn_refuse(req, attrs[OVPN_NEW_KEY_ATTR_CIPHER_ALG], -EINVAL,
				   "CIPHER_ALG must name a cipher");

	if (attrs[OVPN_NEW_KEY_ATTR_PACKET_LIMIT])
		config->limit.packets = nla_get_u64(attrs[OVPN_NEW_KEY_ATTR_PACKET_LIMIT]);
	if (attrs[OVPN_NEW_KEY_ATTR_BLOCK_LIMIT])
		config->limit.blocks = nla_get_u64(attrs[OVPN_NEW_KEY_ATTR_BLOCK_LIMIT]);

	config->epochs = attrs[OVPN_NEW_KEY_ATTR_ENCRYPT_EPOCH] ||
			 attrs[OVPN_NEW_KEY_ATTR_DECRYPT_EPOCH];
	return config->epochs ? ovpn_nl_parse_epochs(req, config) :
				ovpn_nl_parse_classic(req, config);
}

/* Refuses keys that would repeat nonces, or that share a key id with the key in
 * the other slot.
 */
static int ovpn_nl_check_key(struct ovpn_request *req, enum ovpn_key_slot slot,
			     const struct ovpn_key_config *config)
{
	const struct ovpn_key *other = ovpn_key_in_slot(req->peer, !slot);
	const struct ovpn_key_material *tx = &config->tx, *rx = &config->rx;
	const struct nlattr *rx_nest = req->attrs[OVPN_NEW_KEY_ATTR_DECRYPT_KEY] ?:
				       req->attrs[OVPN_NEW_KEY_ATTR_DECRYPT_EPOCH];

	if (tx->key_len != rx->key_len)
		return ovpn_refuse(req, rx_nest, -EINVAL, config->epochs ?
				   "KEY_LEN differs between the directions" :
				   "CIPHER_KEY differs in length between the directions");

	if (config->epochs && !crypto_memneq(tx->key, rx->key, OVPN_EPOCH_SECRET_LEN))
		return ovpn_refuse(req, rx_nest, -EINVAL,
				   "ENCRYPT_EPOCH and DECRYPT_EPOCH have the same SECRET");

	if (!config->epochs && !crypto_memneq(tx->key, rx->key, tx->key_len) &&
	    !crypto_memneq(tx->nonce_tail, rx->nonce_tail, OVPN_NONCE_TAIL_LEN))
		return ovpn_refuse(req, rx_nest, -EINVAL,
				   "ENCRYPT_KEY and DECRYPT_KEY have the same CIPHER_KEY and NONCE_TAIL");

	if (other && other->suite.key_id == config->key_id)
		return ovpn_refuse(req, req->attrs[OVPN_NEW_KEY_ATTR_KEY_ID], -EEXIST,
				   "KEY_ID is that of the key in the other slot");
	return 0;
}

static int ovpn_nl_install_key(struct ovpn_request *req, bool check)
{
	struct ovpn_key_config config = {};
	enum ovpn_key_slot slot;
	struct ovpn_key *key;
	int err;

	err = ovpn_nl_parse_key(req, &config);
	if (err)
		return err;

	slot = ovpn_nl_get_small(req->attrs[OVPN_NEW_KEY_ATTR_KEY_SLOT]);
	err = check ? ovpn_nl_check_key(req, slot, &config) : 0;
	if (err)
		return err;

	key = ovpn_key_new(&config);
	if (IS_ERR(key) && PTR_ERR(key) != -ENOMEM)
		return ovpn_refuse(req, req->attrs[OVPN_NEW_KEY_ATTR_CIPHER_ALG], -EOPNOTSUPP,
				   "CIPHER_ALG has no working driver in this kernel");
	if (IS_ERR(key))
		return PTR_ERR(key);

	ovpn_key_install(req->peer, slot, key);
	/* Wipe the keys only on success: an error reply echoes the request, and
	 * its sender may read the bad attribute from that.
	 */
	memzero_explicit(nla_data(req->nest), nla_len(req->nest));
	return 0;
}

int ovpn_nl_new_key(struct ovpn_request *req)
{
	return ovpn_nl_install_key(req, true);
}

/* OpenVPN 2.6 and 2.7 exit on any refusal, so skip ovpn_nl_check_key(), whose
 * errors they do not expect.
 */
int ovpn_nl_new_stock_key(struct ovpn_request *req)
{
	return ovpn_nl_install_key(req, false);
}

int ovpn_nl_swap_keys(struct ovpn_request *req)
{
	ovpn_key_swap(req->peer);
	return 0;
}

int ovpn_nl_del_key(struct ovpn_request *req)
{
	if (ovpn_require(req, OVPN_DEL_KEY_ATTR, KEY_SLOT))
		return -EINVAL;

	ovpn_key_install(req->peer, ovpn_nl_get_small(req->attrs[OVPN_DEL_KEY_ATTR_KEY_SLOT]),
			 NULL);
	return 0;
}
