/* SPDX-License-Identifier: MIT */
/*
 * The data channel's wire format. A record is one of:
 *
 *   DATA_V1   op | packet id(4) | tag | ciphertext
 *   DATA_V2   op | peer id(3) | packet id(4) | tag | ciphertext
 *   epoch     op | peer id(3) | epoch(2) | packet id(6) | ciphertext | tag
 *   CBC       op | peer id(3), unless DATA_V1 | what cbc.h describes
 *
 * A function that returns an enum ovpn_drop returns 0 if all is well.
 */
#ifndef OPENVPND_DATAPLANE_TUN_RECORD_H
#define OPENVPND_DATAPLANE_TUN_RECORD_H

#include "dataplane/tun/data_key.h"

/* The record format that was negotiated with a peer. */
struct record_format {
	uint32_t peer_id;
	bool data_v1;
	enum ovpn_framing framing;
};

/* The most that compression framing adds to a packet. */
#define RECORD_MAX_FRAMING 2

enum compression_algorithm {
	COMPRESSION_UNKNOWN,
	COMPRESSION_LZO,
	COMPRESSION_LZ4,
};

struct plaintext {
	uint8_t *data;
	size_t len;
	bool newest;	/* no record with a higher id has been accepted */
	enum compression_algorithm algorithm;	/* see record_unframe() */
};

/* The plaintexts of a keepalive ping and of an explicit-exit-notify message. */
extern const uint8_t record_ping[16], record_exit[17];

bool record_is_data(const uint8_t *record, size_t len);
/* Returns OVPN_PEER_ID_NONE if the record has no peer id. */
uint32_t record_peer_id(const uint8_t *record, size_t len);

size_t record_len(const struct data_key *key, const struct record_format *format,
		  size_t packet_len);
/* The longest packet, with its framing, whose record fits into @len bytes. It may be 0. */
size_t record_room(const struct data_key *key, const struct record_format *format, size_t len);
/* Writes record_len() bytes. */
enum ovpn_drop record_encrypt(struct data_key *key, const struct record_format *format,
			      const uint8_t *packet, size_t len, uint8_t *record);

/* Decrypts in place, and checks for a replay. @key may be NULL. */
enum ovpn_drop record_decrypt(struct data_key *key, uint8_t *record, size_t len,
			      struct plaintext *text);
/* Copies @packet to @out with its compression framing, and returns the new length. */
size_t record_frame(enum ovpn_framing framing, const uint8_t *packet, size_t len, uint8_t *out);
/*
 * Removes the compression framing. If what remains is really compressed, this sets
 * @text->algorithm and returns OVPN_DROP_RX_COMPRESSED.
 */
enum ovpn_drop record_unframe(enum ovpn_framing framing, struct plaintext *text);

#endif
