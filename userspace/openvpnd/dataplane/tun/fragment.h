/* SPDX-License-Identifier: MIT */
/*
 * The option "fragment". Each plaintext starts with 32 bits, from the highest down:
 *
 *   unused(3) | size / 4 (14) | fragment number(5) | sequence number(8) | type(2)
 *
 * All fragments of a packet but the last have the same size, a multiple of 4, which the
 * last one states. Each fragment is a record of its own, so it has authenticated and
 * passed the replay check before it gets here.
 */
#ifndef OPENVPND_DATAPLANE_TUN_FRAGMENT_H
#define OPENVPND_DATAPLANE_TUN_FRAGMENT_H

#include "dataplane/tun/record.h"

#define FRAGMENT_MAX_COUNT	32
/* How many packets of one peer may be incomplete at a time, and for how long. */
#define REASSEMBLY_SLOTS	16
#define REASSEMBLY_TIMEOUT_MS	10000

struct fragmenter {
	uint8_t *next;
	size_t left, size;
	unsigned int number;
	uint8_t sequence;
};

/*
 * Splits @packet so that each fragment, with its header, fits into @room bytes. If that
 * takes more than FRAGMENT_MAX_COUNT, the fragments are longer. The headers overwrite parts of
 * @packet, and the FRAGMENT_HEADER_LEN bytes before it. @sequence is the peer's counter.
 */
void fragmenter_start(struct fragmenter *fragmenter, uint8_t *packet, size_t len, size_t room,
		      uint8_t *sequence);
/* Returns false after the last fragment. Each is valid until the next call. */
bool fragmenter_next(struct fragmenter *fragmenter, uint8_t **fragment, size_t *len);

/* The owner sets @max_len, the limit of a reassembled packet, and leaves the rest zero. */
struct reassembler {
	size_t max_len;
	struct reassembly *slots[REASSEMBLY_SLOTS];	/* each allocated at its first use */
};

enum reassembly_result {
	REASSEMBLY_WHOLE,	/* the packet was not split */
	REASSEMBLY_COMPLETE,	/* the packet is in the reassembler, until the next call */
	REASSEMBLY_PENDING,
	REASSEMBLY_MALFORMED,
	REASSEMBLY_NO_MEMORY,
};

/* Takes one plaintext. For the first two results, it points @text at the packet. */
enum reassembly_result reassembler_add(struct reassembler *reassembler, struct plaintext *text,
				       uint64_t now_ms);
void reassembler_free(struct reassembler *reassembler);

#endif
