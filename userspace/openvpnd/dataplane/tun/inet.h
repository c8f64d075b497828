/* SPDX-License-Identifier: MIT */
/* Users' IP packets. They may lie at any address, so this works on bytes. */
#ifndef OPENVPND_DATAPLANE_TUN_INET_H
#define OPENVPND_DATAPLANE_TUN_INET_H

#include <netinet/ip.h>
#include <netinet/ip6.h>
#include <netinet/tcp.h>
#include <string.h>

#include "libovpn/types.h"

#define IPV4_AT(field)	offsetof(struct iphdr, field)
#define IPV6_AT(field)	offsetof(struct ip6_hdr, field)
#define TCP_AT(field)	offsetof(struct tcphdr, field)
#define TCP_FLAG_CWR	0x80

struct inet_packet {
	uint8_t *data;
	size_t len;
	bool ipv6;
	uint8_t protocol;
	size_t transport_at;	/* 0 in a fragment other than the first */
	bool fragment;
};

static inline uint16_t get_be16(const uint8_t *at)
{
	return at[0] << 8 | at[1];
}

static inline uint32_t get_be32(const uint8_t *at)
{
	return (uint32_t)get_be16(at) << 16 | get_be16(at + 2);
}

static inline void put_be16(uint8_t *at, uint16_t value)
{
	at[0] = value >> 8;
	at[1] = value;
}

static inline void put_be32(uint8_t *at, uint32_t value)
{
	put_be16(at, value >> 16);
	put_be16(at + 2, value);
}

/* False if it is no IP packet. Padding is left out of @packet->len. */
bool inet_parse(struct inet_packet *packet, uint8_t *data, size_t len);
struct ovpn_ip inet_source(const struct inet_packet *packet);
struct ovpn_ip inet_destination(const struct inet_packet *packet);
uint8_t inet_dsfield(const struct inet_packet *packet);
/* Where the TCP payload starts, or 0 if there is no whole TCP header. */
size_t inet_tcp_payload_at(const struct inet_packet *packet);

/* Stores @len in the packet and its header, whose checksum is made anew. */
void inet_set_len(struct inet_packet *packet, size_t len);
/* Lowers the MSS that a SYN offers. Its checksum must be complete. */
void inet_clamp_mss(const struct inet_packet *packet, uint16_t ipv4_mss);

/* RFC 6040. The second is false if the packet must be dropped. */
uint8_t inet_outer_dsfield(uint8_t inner, bool copy_dscp);
bool inet_take_outer_ecn(struct inet_packet *packet, uint8_t outer);

/* One's-complement sums of big-endian words. @start need not be folded. */
uint16_t inet_sum(const uint8_t *data, size_t len, uint32_t start);
/* That of the pseudo-header, but for its length. */
uint16_t inet_pseudo_sum(const struct inet_packet *packet);

#endif
