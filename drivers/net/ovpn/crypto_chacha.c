// SPDX-License-Identifier: GPL-2.0
/* The AEAD of RFC 8439, from the crypto library's ChaCha20 and Poly1305.
 *
 * The library's own AEAD takes only 64 bits of nonce, and OpenVPN needs 96. The
 * rfc7539 template is slow: it computes the Poly1305 key separately, in scalar
 * code that costs as much as eight blocks of SIMD, and then makes a call for
 * each field that it authenticates.
 */

#include <crypto/algapi.h>
#include <crypto/poly1305.h>

#include "compat.h"
#include "crypto.h"
#include "wire.h"

/* The key stream that the widest SIMD code makes in one pass. Its block 0 is
 * the Poly1305 key.
 */
#define OVPN_CHACHA_STRIDE (8 * CHACHA_BLOCK_SIZE)

struct ovpn_chacha_stream {
	OVPN_CHACHA_STATE(state);
	u8 first[OVPN_CHACHA_STRIDE] __aligned(sizeof(long));
};

void ovpn_chacha_set_key(struct ovpn_chacha_key *key, const u8 *bytes)
{
	memcpy(key->words, bytes, sizeof(key->words));
	le32_to_cpu_array(key->words, ARRAY_SIZE(key->words));
}

static unsigned int ovpn_chacha_first_len(unsigned int len)
{
	return min_t(unsigned int, len, OVPN_CHACHA_STRIDE - CHACHA_BLOCK_SIZE);
}

static void ovpn_chacha_begin(struct ovpn_chacha_stream *stream,
			      const struct ovpn_chacha_key *key, const u8 *nonce,
			      unsigned int len)
{
	static const u8 zeroes[OVPN_CHACHA_STRIDE];
	u8 iv[CHACHA_IV_SIZE] = {};

	memcpy(iv + CHACHA_IV_SIZE - OVPN_NONCE_LEN, nonce, OVPN_NONCE_LEN);
	chacha_init(ovpn_chacha_state_arg(stream->state), key->words, iv);
	chacha20_crypt(ovpn_chacha_state_arg(stream->state), stream->first, zeroes,
		       CHACHA_BLOCK_SIZE + ovpn_chacha_first_len(len));
}

static void ovpn_chacha_crypt(struct ovpn_chacha_stream *stream, u8 *to, const u8 *from,
			      unsigned int len)
{
	unsigned int first_len = ovpn_chacha_first_len(len);

	crypto_xor_cpy(to, from, stream->first + CHACHA_BLOCK_SIZE, first_len);
	if (len > first_len)
		chacha20_crypt(ovpn_chacha_state_arg(stream->state), to + first_len,
			       from + first_len, len - first_len);
}

/* Wipes the state and the Poly1305 key. The rest of the key stream reveals no
 * more than the plaintext does.
 */
static void ovpn_chacha_end(struct ovpn_chacha_stream *stream)
{
	memzero_explicit(&stream->state, sizeof(stream->state));
	memzero_explicit(stream->first, POLY1305_KEY_SIZE);
}

static noinline_for_stack void ovpn_chacha_mac(const u8 *mac_key, struct ovpn_layout layout,
					       const u8 *record, unsigned int len, u8 *tag)
{
	unsigned int whole = round_down(len, POLY1305_BLOCK_SIZE);
	const u8 *text = record + layout.text_offset;
	struct poly1305_desc_ctx mac __uninitialized;
	u8 aad[POLY1305_BLOCK_SIZE] = {};
	u8 end[2 * POLY1305_BLOCK_SIZE] = {};
	u8 *lengths = end + round_up(len, POLY1305_BLOCK_SIZE) - whole;

	memcpy(aad, record + layout.header_len - layout.aad_len, layout.aad_len);
	memcpy(end, text + whole, len - whole);
	put_unaligned_le64(layout.aad_len, lengths);
	put_unaligned_le64(len, lengths + sizeof(u64));

	poly1305_init(&mac, mac_key);
	poly1305_update(&mac, aad, sizeof(aad));
	poly1305_update(&mac, text, whole);
	poly1305_update(&mac, end, lengths + POLY1305_BLOCK_SIZE - end);
	poly1305_final(&mac, tag);
}

void ovpn_chacha_encrypt(const struct ovpn_chacha_key *key, const u8 *nonce,
			 struct ovpn_layout layout, u8 *record, unsigned int len)
{
	struct ovpn_chacha_stream stream __uninitialized;
	u8 *text = record + layout.text_offset;

	ovpn_chacha_begin(&stream, key, nonce, len);
	ovpn_chacha_crypt(&stream, text, text, len);
	ovpn_chacha_mac(stream.first, layout, record, len, text + len);
	ovpn_chacha_end(&stream);
}

int ovpn_chacha_decrypt(const struct ovpn_chacha_key *key, const u8 *nonce,
			struct ovpn_layout layout, const u8 *record, u8 *text, unsigned int len)
{
	struct ovpn_chacha_stream stream __uninitialized;
	u8 tag[OVPN_TAG_LEN];
	int err = -EBADMSG;

	ovpn_chacha_begin(&stream, key, nonce, len);
	ovpn_chacha_mac(stream.first, layout, record, len, tag);
	if (!crypto_memneq(record + ovpn_layout_tag_offset(layout, len), tag, OVPN_TAG_LEN)) {
		ovpn_chacha_crypt(&stream, text, record + layout.text_offset, len);
		err = 0;
	}

	memzero_explicit(tag, sizeof(tag));
	ovpn_chacha_end(&stream);
	return err;
}
