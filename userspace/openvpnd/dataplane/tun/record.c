// SPDX-License-Identifier: MIT
/* Encrypts and decrypts data channel records, and adds and removes compression framing. */
#include <string.h>

#include "common/macros.h"
#include "dataplane/tun/inet.h"
#include "dataplane/tun/record.h"
#include "proto/packet.h"

#define OPCODE_SHIFT		3
#define OP_AND_PEER_ID_LEN	4

/* The first byte of a plaintext, where the peer expects compression. */
enum {
	MARKER_V2 = 0x50,	/* then a method; 0 is none */
	MARKER_LZO = 0x66,
	MARKER_LZ4 = 0x69,	/* swapped, like MARKER_SWAPPED */
	MARKER_PLAIN = 0xfa,
	MARKER_SWAPPED = 0xfb,	/* the packet's first byte was moved to the end */
};

#define V2_METHOD_LZ4 1

const uint8_t record_ping[16] = {
	0x2a, 0x18, 0x7b, 0xf3, 0x64, 0x1e, 0xb4, 0xcb,
	0x07, 0xed, 0x2d, 0x0a, 0x98, 0x1f, 0xc7, 0x48,
};

const uint8_t record_exit[17] = {
	0x28, 0x7f, 0x34, 0x6b, 0xd4, 0xef, 0x7a, 0x81,
	0x2d, 0x56, 0xb8, 0xd3, 0xaf, 0xc5, 0x45, 0x9c, 0x06,
};

struct layout {
	uint8_t id_at, id_len;	/* the id ends the header */
	uint8_t aad_at;
	bool tag_last;
};

static const struct layout layout_v1 = { 1, 4, 1, false };
static const struct layout layout_v2 = { OP_AND_PEER_ID_LEN, 4, 0, false };
static const struct layout layout_epoch = { OP_AND_PEER_ID_LEN, 8, 0, true };

static const struct layout *layout_for(const struct data_key *key, bool data_v1)
{
	if (key && key->epochs)
		return &layout_epoch;
	return data_v1 ? &layout_v1 : &layout_v2;
}

static size_t overhead(const struct layout *layout)
{
	return layout->id_at + layout->id_len + AEAD_TAG_LEN;
}

/* Describes in-place encryption or decryption of @record, whose header must be complete. */
static struct aead_job job_for(const struct layout *layout,
			       const struct data_cipher *cipher, uint8_t *record,
			       size_t text_len)
{
	uint8_t *body = record + layout->id_at + layout->id_len;
	struct aead_job job = {
		.aad = record + layout->aad_at,
		.aad_len = body - record - layout->aad_at,
		.out = layout->tag_last ? body : body + AEAD_TAG_LEN,
		.len = text_len,
		.tag = layout->tag_last ? body + text_len : body,
	};

	job.in = job.out;
	memcpy(job.nonce, cipher->iv, sizeof(job.nonce));
	for (size_t i = 0; i < layout->id_len; i += sizeof(uint32_t))
		put_be32(job.nonce + i, get_be32(cipher->iv + i) ^
					get_be32(record + layout->id_at + i));
	return job;
}

bool record_is_data(const uint8_t *record, size_t len)
{
	return len && (record[0] >> OPCODE_SHIFT == OPCODE_DATA_V2 ||
		       record[0] >> OPCODE_SHIFT == OPCODE_DATA_V1);
}

uint32_t record_peer_id(const uint8_t *record, size_t len)
{
	if (len < OP_AND_PEER_ID_LEN || record[0] >> OPCODE_SHIFT != OPCODE_DATA_V2)
		return OVPN_PEER_ID_NONE;
	return get_be32(record) & OVPN_PEER_ID_NONE;
}

/* stub-v2 adds bytes only to a plaintext that starts with 0x50, which ours never does. */
static size_t framing_len(enum ovpn_framing framing)
{
	return framing == OVPN_FRAMING_LZO_STUB || framing == OVPN_FRAMING_STUB;
}

size_t record_frame(enum ovpn_framing framing, const uint8_t *packet, size_t len, uint8_t *out)
{
	memcpy(out + (framing == OVPN_FRAMING_LZO_STUB), packet, len);
	if (framing == OVPN_FRAMING_LZO_STUB) {
		out[0] = MARKER_PLAIN;
	} else if (framing == OVPN_FRAMING_STUB) {
		out[len] = packet[0];
		out[0] = MARKER_SWAPPED;
	}
	return len + framing_len(framing);
}

size_t record_len(const struct data_key *key, const struct record_format *format,
		  size_t packet_len)
{
	const struct layout *layout = layout_for(key, format->data_v1);
	size_t text_len = framing_len(format->framing) + packet_len;

	if (key->cbc)
		return layout->id_at + cbc_len(key->tx->cbc, text_len);
	return overhead(layout) + text_len;
}

size_t record_room(const struct data_key *key, const struct record_format *format, size_t len)
{
	const struct layout *layout = layout_for(key, format->data_v1);

	if (key->cbc)
		return cbc_room(key->tx->cbc, len - MIN(len, layout->id_at));
	return len - MIN(len, overhead(layout));
}

static void write_header(const struct layout *layout, const struct data_key *key,
			 uint32_t peer_id, uint8_t *record)
{
	unsigned int opcode = layout == &layout_v1 ? OPCODE_DATA_V1 : OPCODE_DATA_V2;
	uint64_t id = (uint64_t)key->tx->epoch << EPOCH_ID_BITS | key->tx->used.packets;

	/* In DATA_V1 the packet id then takes the place of the peer id. */
	put_be32(record, peer_id);
	record[0] = opcode << OPCODE_SHIFT | key->id;
	if (key->epochs)
		put_be32(record + layout->id_at, id >> 32);
	put_be32(record + layout->id_at + layout->id_len - 4, id);
}

/* The packet id is inside the ciphertext, and overwrites the one that write_header() wrote. */
static __cold bool encrypt_cbc(const struct data_cipher *cipher, enum ovpn_framing framing,
			       const uint8_t *packet, size_t len, uint8_t *body)
{
	len = record_frame(framing, packet, len, cbc_text(cipher->cbc, body));
	return cbc_encrypt(cipher->cbc, body, cipher->used.packets, len);
}

enum ovpn_drop record_encrypt(struct data_key *key, const struct record_format *format,
			      const uint8_t *packet, size_t len, uint8_t *record)
{
	const struct layout *layout = layout_for(key, format->data_v1);
	size_t text_len = len + framing_len(format->framing);
	struct data_cipher *cipher = data_key_tx_cipher(key, text_len);
	struct aead_job job;

	if (!cipher)
		return OVPN_DROP_TX_KEY_EXHAUSTED;
	write_header(layout, key, format->peer_id, record);
	if (key->cbc)
		return encrypt_cbc(cipher, format->framing, packet, len, record + layout->id_at) ?
		       0 : OVPN_DROP_TX_CRYPTO_FAILED;

	job = job_for(layout, cipher, record, text_len);
	if (framing_len(format->framing))
		record_frame(format->framing, packet, len, job.out);
	else
		job.in = packet;
	return aead_encrypt(cipher->aead, &job) ? 0 : OVPN_DROP_TX_CRYPTO_FAILED;
}

/* Checks a record that has authenticated for a replay, and counts it. */
static inline enum ovpn_drop accept_id(struct data_key *key, struct data_cipher *cipher,
				       uint64_t id, struct plaintext *text)
{
	if (!replay_accept(&cipher->replay, id))
		return OVPN_DROP_RX_REPLAY;
	text->newest = id == cipher->replay.highest && cipher != key->rx_previous;
	data_key_count_rx(key, cipher, text->len);
	return 0;
}

static __cold enum ovpn_drop decrypt_cbc(struct data_key *key, uint8_t *body, size_t len,
					 struct plaintext *text)
{
	struct data_cipher *cipher = data_key_rx_cipher(key, 0);
	uint32_t id;

	if (!cipher)
		return OVPN_DROP_RX_NO_KEY;
	if (!cbc_decrypt(cipher->cbc, body, len, &id, &text->len)) {
		data_key_count_failure(key, cipher);
		return OVPN_DROP_RX_AUTH_FAILED;
	}
	text->data = cbc_text(cipher->cbc, body);
	return accept_id(key, cipher, id, text);
}

enum ovpn_drop record_decrypt(struct data_key *key, uint8_t *record, size_t len,
			      struct plaintext *text)
{
	bool data_v1 = record[0] >> OPCODE_SHIFT == OPCODE_DATA_V1;
	const struct layout *layout = layout_for(key, data_v1);
	struct data_cipher *cipher;
	struct aead_job job;
	uint64_t id;

	if (len < overhead(layout))
		return OVPN_DROP_RX_TRUNCATED;
	if (!key || (key->epochs && data_v1))
		return OVPN_DROP_RX_NO_KEY;
	if (key->cbc)
		return decrypt_cbc(key, record + layout->id_at, len - layout->id_at, text);

	id = get_be32(record + layout->id_at);
	if (key->epochs)
		id = id << 32 | get_be32(record + layout->id_at + 4);
	cipher = data_key_rx_cipher(key, id >> EPOCH_ID_BITS);
	if (!cipher)
		return OVPN_DROP_RX_NO_KEY;
	id &= EPOCH_MAX_ID;

	job = job_for(layout, cipher, record, len - overhead(layout));
	if (!aead_decrypt(cipher->aead, &job)) {
		data_key_count_failure(key, cipher);
		return OVPN_DROP_RX_AUTH_FAILED;
	}
	text->data = job.out;
	text->len = job.len;
	return accept_id(key, cipher, id, text);
}

enum ovpn_drop record_unframe(enum ovpn_framing framing, struct plaintext *text)
{
	if (framing == OVPN_FRAMING_NONE)
		return 0;
	if (text->len < 2)
		return OVPN_DROP_RX_MALFORMED;

	if (framing == OVPN_FRAMING_STUB_V2) {
		if (text->data[0] != MARKER_V2)
			return 0;
		text->data += 2;
		text->len -= 2;
		text->algorithm = text->data[-1] == V2_METHOD_LZ4 ? COMPRESSION_LZ4 :
								    COMPRESSION_UNKNOWN;
		return text->data[-1] ? OVPN_DROP_RX_COMPRESSED : 0;
	}

	text->len--;
	switch (text->data[0]) {
	case MARKER_PLAIN:
		text->data++;
		return 0;
	case MARKER_SWAPPED:
		text->data[0] = text->data[text->len];
		return 0;
	case MARKER_LZO:
		text->data++;
		text->algorithm = COMPRESSION_LZO;
		return OVPN_DROP_RX_COMPRESSED;
	case MARKER_LZ4:
		text->data[0] = text->data[text->len];
		text->algorithm = COMPRESSION_LZ4;
		return OVPN_DROP_RX_COMPRESSED;
	default:
		return OVPN_DROP_RX_MALFORMED;
	}
}
