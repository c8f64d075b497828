// SPDX-License-Identifier: MIT
/* Splits packets into OpenVPN's fragments, and reassembles them. */
#include <stdlib.h>

#include "common/macros.h"
#include "dataplane/tun/fragment.h"
#include "dataplane/tun/inet.h"

#define TYPE_MASK	3
#define SEQUENCE_SHIFT	2
#define NUMBER_SHIFT	10
#define SIZE_SHIFT	15
#define SIZE_MASK	0x3fff
#define SIZE_UNIT	4

enum fragment_type {
	TYPE_WHOLE,
	TYPE_NOT_LAST,
	TYPE_LAST,
};

struct fragment {
	uint8_t sequence;
	unsigned int number;
	bool last;
	size_t size;
};

/* One incomplete packet. */
struct reassembly {
	uint64_t started_ms;
	uint32_t received;	/* a bit for each fragment number; 0 if the slot is free */
	uint32_t expected;	/* the same, once the last fragment has arrived */
	uint8_t sequence;
	size_t size, len;
	uint8_t data[];
};

void fragmenter_start(struct fragmenter *fragmenter, uint8_t *packet, size_t len, size_t room,
		      uint8_t *sequence)
{
	size_t count;

	*fragmenter = (struct fragmenter){ .next = packet, .left = len, .size = len };
	room -= MIN(room, FRAGMENT_HEADER_LEN);
	if (len <= room)
		return;

	/* Fragments of equal size make the longest one as short as it can be. */
	count = MIN(howmany(len, MAX(room - room % SIZE_UNIT, SIZE_UNIT)), FRAGMENT_MAX_COUNT);
	fragmenter->size = roundup(howmany(len, count), SIZE_UNIT);
	fragmenter->sequence = ++*sequence;
}

bool fragmenter_next(struct fragmenter *fragmenter, uint8_t **fragment, size_t *len)
{
	uint32_t header = fragmenter->sequence << SEQUENCE_SHIFT |
			  fragmenter->number << NUMBER_SHIFT;
	size_t part = MIN(fragmenter->left, fragmenter->size);

	if (!part)
		return false;
	if (part < fragmenter->left)
		header |= TYPE_NOT_LAST;
	else if (fragmenter->number)
		header |= TYPE_LAST | fragmenter->size / SIZE_UNIT << SIZE_SHIFT;
	else
		header = TYPE_WHOLE;

	*fragment = fragmenter->next - FRAGMENT_HEADER_LEN;
	*len = FRAGMENT_HEADER_LEN + part;
	put_be32(*fragment, header);
	fragmenter->next += part;
	fragmenter->left -= part;
	fragmenter->number++;
	return true;
}

/*
 * Sequence numbers wrap, so a slot may hold the remains of an older packet with the same
 * one. Such a packet has timed out or, since no record is replayed, clashes with @fragment.
 */
static bool belongs_to(const struct reassembly *packet, const struct fragment *fragment,
		       uint64_t now_ms)
{
	return packet->received && packet->sequence == fragment->sequence &&
	       packet->size == fragment->size && !(packet->received & 1U << fragment->number) &&
	       !(packet->expected && fragment->last) &&
	       now_ms - packet->started_ms < REASSEMBLY_TIMEOUT_MS;
}

static enum reassembly_result store(struct reassembler *reassembler,
				    const struct fragment *fragment, struct plaintext *text,
				    uint64_t now_ms)
{
	struct reassembly **slot = &reassembler->slots[fragment->sequence % REASSEMBLY_SLOTS];
	size_t offset = fragment->number * fragment->size;
	struct reassembly *packet;

	if (!text->len || text->len > fragment->size || fragment->size % SIZE_UNIT ||
	    offset + text->len > reassembler->max_len)
		return REASSEMBLY_MALFORMED;
	if (!*slot)
		*slot = calloc(1, sizeof(**slot) + reassembler->max_len);
	packet = *slot;
	if (!packet)
		return REASSEMBLY_NO_MEMORY;

	if (!belongs_to(packet, fragment, now_ms))
		*packet = (struct reassembly){
			now_ms, .sequence = fragment->sequence, .size = fragment->size,
		};
	memcpy(packet->data + offset, text->data, text->len);
	packet->received |= 1U << fragment->number;
	if (fragment->last) {
		packet->expected = UINT32_MAX >> (FRAGMENT_MAX_COUNT - 1 - fragment->number);
		packet->len = offset + text->len;
	}
	if (packet->received != packet->expected)
		return REASSEMBLY_PENDING;

	packet->received = 0;
	text->data = packet->data;
	text->len = packet->len;
	return REASSEMBLY_COMPLETE;
}

enum reassembly_result reassembler_add(struct reassembler *reassembler, struct plaintext *text,
				       uint64_t now_ms)
{
	struct fragment fragment;
	uint32_t header;

	if (text->len < FRAGMENT_HEADER_LEN)
		return REASSEMBLY_MALFORMED;
	header = get_be32(text->data);
	text->data += FRAGMENT_HEADER_LEN;
	text->len -= FRAGMENT_HEADER_LEN;

	fragment = (struct fragment){
		.sequence = header >> SEQUENCE_SHIFT,
		.number = (header >> NUMBER_SHIFT) % FRAGMENT_MAX_COUNT,
		.size = text->len,
	};
	switch (header & TYPE_MASK) {
	case TYPE_WHOLE:
		return fragment.sequence || fragment.number ? REASSEMBLY_MALFORMED :
							      REASSEMBLY_WHOLE;
	case TYPE_LAST:
		fragment.last = true;
		fragment.size = (size_t)(header >> SIZE_SHIFT & SIZE_MASK) * SIZE_UNIT;
		return store(reassembler, &fragment, text, now_ms);
	case TYPE_NOT_LAST:
		return store(reassembler, &fragment, text, now_ms);
	default:
		return REASSEMBLY_MALFORMED;
	}
}

void reassembler_free(struct reassembler *reassembler)
{
	for (size_t i = 0; i < REASSEMBLY_SLOTS; i++)
		free(reassembler->slots[i]);
}
