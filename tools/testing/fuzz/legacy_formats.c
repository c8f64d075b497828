// SPDX-License-Identifier: MIT
/* Fuzzes the tun data plane's decompression and its fragments. */
#include "common/macros.h"
#include "dataplane/tun/decompress.h"
#include "dataplane/tun/fragment.h"
#include "targets.h"

#define MAX_PACKET 2048

/* A byte that chooses the framing is followed by a plaintext. */
bool fuzz_decompress(const uint8_t *data, size_t len)
{
	struct reader r = { .at = data, .left = len };
	enum ovpn_framing framing = read_number(&r, 1) & 3;
	uint8_t *in = fuzz_copy(r.at, r.left), *out = malloc(MAX_PACKET);
	struct plaintext text = { .data = in, .len = r.left };
	bool expanded;

	fuzz_check(out);
	expanded = record_unframe(framing, &text) == OVPN_DROP_RX_COMPRESSED &&
		   decompress(&text, out, MAX_PACKET);
	fuzz_check(!expanded || (text.data == out && text.len <= MAX_PACKET));
	free(in);
	free(out);
	return expanded;
}

static void split_and_reassemble(struct reader packet, size_t room)
{
	uint8_t *buffer = malloc(FRAGMENT_HEADER_LEN + packet.left), sequence = 0;
	struct reassembler reassembler = { .max_len = packet.left };
	enum reassembly_result result = REASSEMBLY_PENDING;
	struct fragmenter fragmenter;
	struct plaintext text = {};

	fuzz_check(buffer);
	memcpy(buffer + FRAGMENT_HEADER_LEN, packet.at, packet.left);
	fragmenter_start(&fragmenter, buffer + FRAGMENT_HEADER_LEN, packet.left, room, &sequence);
	while (fragmenter_next(&fragmenter, &text.data, &text.len)) {
		fuzz_check(result == REASSEMBLY_PENDING);
		fuzz_check(text.len <= MAX(room, packet.left / FRAGMENT_MAX_COUNT + 8));
		result = reassembler_add(&reassembler, &text, 0);
	}
	fuzz_check(result == REASSEMBLY_WHOLE || result == REASSEMBLY_COMPLETE);
	fuzz_check(text.len == packet.left && !memcmp(text.data, packet.at, text.len));
	reassembler_free(&reassembler);
	free(buffer);
}

/*
 * A byte that gives the room in a fragment is followed by length-prefixed chunks, which arrive
 * a second apart. Each is taken as a peer's fragment, and also split as a packet of ours.
 */
bool fuzz_fragment(const uint8_t *data, size_t len)
{
	struct reassembler reassembler = { .max_len = MAX_PACKET };
	struct reader r = { .at = data, .left = len };
	size_t room = read_number(&r, 1), received = 0;
	bool completed = false;

	for (uint64_t now = 0; r.left; now += MSEC_PER_SEC) {
		struct reader chunk = fuzz_next_chunk(&r);
		struct plaintext text = { .len = chunk.left };
		uint8_t *copy;

		if (!chunk.left)
			break;
		split_and_reassemble(chunk, room);
		copy = fuzz_copy(chunk.at, chunk.left);
		text.data = copy;
		received += chunk.left;
		if (reassembler_add(&reassembler, &text, now) == REASSEMBLY_COMPLETE) {
			fuzz_check(text.len <= MIN(received, MAX_PACKET));
			free(fuzz_copy(text.data, text.len));
			completed = true;
		}
		free(copy);
	}
	reassembler_free(&reassembler);
	return completed;
}
