// SPDX-License-Identifier: MIT
/*
 * Fuzzes the data packets of the tun data plane. A byte that chooses the format is
 * followed by length-prefixed chunks. Each chunk is decrypted as a forged record, which
 * must fail. It is then encrypted, decrypted again and parsed as a peer's packet.
 */
#include "common/macros.h"
#include "dataplane/tun/coalesce.h"
#include "dataplane/tun/record.h"
#include "dataplane/tun/segment.h"
#include "targets.h"

#define MAX_CHUNKS	16
#define MSS		100

static struct data_key *make_key(uint8_t format)
{
	const struct proto_data_key material = {
		.cipher = proto_cipher_find(format & 32 ? "AES-128-CBC" :
					    format & 4 ? "CHACHA20-POLY1305" : "AES-128-GCM"),
		.digest = proto_digest_nid("SHA1"),
		.epoch = format & 8 && !(format & 32),
	};
	struct data_key *key = data_key_new(&material, (struct key_usage){});

	fuzz_check(key);
	return key;
}

static void decrypt_forgery(struct data_key *key, struct reader chunk)
{
	uint8_t *record = fuzz_copy(chunk.at, chunk.left);
	struct plaintext text;

	record_peer_id(record, chunk.left);
	if (record_is_data(record, chunk.left))
		fuzz_check(record_decrypt(key, record, chunk.left, &text));
	free(record);
}

/* A peer may put any bytes inside, whatever the framing. */
static uint8_t *encrypt_and_decrypt(struct data_key *key, bool data_v1, struct reader chunk,
				    struct plaintext *text)
{
	const struct record_format format = { .peer_id = 5, .data_v1 = data_v1 };
	size_t len = record_len(key, &format, chunk.left);
	uint8_t *record = malloc(len);

	fuzz_check(record && !record_encrypt(key, &format, chunk.at, chunk.left, record));
	fuzz_check(!record_decrypt(key, record, len, text));
	fuzz_check(text->len == chunk.left && !memcmp(text->data, chunk.at, text->len));
	return record;
}

/* Checks that a coalesced packet splits into as many segments as went into it. */
static void flush(struct coalescer *coalescer)
{
	size_t count = coalescer->count, len = 0;
	int parts = count ? coalescer_finish(coalescer) : 0;
	struct inet_packet whole, segment;
	struct segmenter segmenter;
	uint8_t *joined;

	if (count < 2)
		return;
	joined = malloc(UINT16_MAX + 1 + SEGMENT_MAX_HEADERS);
	fuzz_check(joined);
	for (int i = 1; i < parts; i++) {
		memcpy(joined + len, coalescer->iov[i].iov_base, coalescer->iov[i].iov_len);
		len += coalescer->iov[i].iov_len;
	}
	fuzz_check(inet_parse(&whole, joined, len));
	if (segmenter_start(&segmenter, &whole, &coalescer->offload)) {
		while (segmenter_next(&segmenter, &segment))
			count--;
		fuzz_check(!count);
	}
	free(joined);
}

static bool deliver(struct coalescer *coalescer, const struct plaintext *text,
		    uint8_t outer_dsfield)
{
	struct inet_packet packet;

	if (!inet_parse(&packet, text->data, text->len) ||
	    !inet_ecn_decapsulate(&packet, outer_dsfield))
		return false;
	fuzz_check(inet_source(&packet).family == inet_destination(&packet).family);
	inet_clamp_mss(&packet, MSS);
	if (!coalescer_add(coalescer, &packet)) {
		flush(coalescer);
		fuzz_check(coalescer_add(coalescer, &packet));
	}
	return true;
}

bool fuzz_record(const uint8_t *data, size_t len)
{
	struct reader r = { .at = data, .left = len };
	uint8_t format = read_number(&r, 1), *records[MAX_CHUNKS] = {};
	struct data_key *key = make_key(format);
	struct coalescer coalescer = {};
	bool delivered = false;

	for (size_t i = 0; i < MAX_CHUNKS && r.left; i++) {
		struct reader chunk = fuzz_next_chunk(&r);
		struct plaintext text;

		if (!chunk.left)
			break;
		decrypt_forgery(key, chunk);
		records[i] = encrypt_and_decrypt(key, format & 16 && !key->epochs, chunk, &text);
		if (!record_unframe(format & 3, &text))
			delivered |= deliver(&coalescer, &text, format >> 6);
	}
	flush(&coalescer);
	for (size_t i = 0; i < MAX_CHUNKS; i++)
		free(records[i]);
	data_key_free(key);
	return delivered;
}
