/* SPDX-License-Identifier: MIT */
/* The IP packets inside the tunnel. They may be unaligned, so fields are read as bytes. */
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

/* Returns false if @data is not an IP packet. @packet->len excludes any padding. */
bool inet_parse(struct inet_packet *packet, uint8_t *data, size_t len);
struct ovpn_ip inet_source(const struct inet_packet *packet);
struct ovpn_ip inet_destination(const struct inet_packet *packet);
bool inet_is_multicast(const struct inet_packet *packet);
uint8_t inet_dsfield(const struct inet_packet *packet);
/* Where the TCP payload starts, or 0 if there is no whole TCP header. */
size_t inet_tcp_payload_at(const struct inet_packet *packet);

/* Stores @len in @packet and in its IP header, and recomputes an IPv4 header checksum. */
void inet_set_len(struct inet_packet *packet, size_t len);
/* Applies 'mssfix' to a SYN, whose TCP checksum must be complete. */
void inet_clamp_mss(const struct inet_packet *packet, uint16_t ipv4_mss);

/* ECN as in RFC 6040. inet_ecn_decapsulate() returns false if the packet must be dropped. */
uint8_t inet_outer_dsfield(uint8_t inner, bool copy_dscp);
bool inet_ecn_decapsulate(struct inet_packet *packet, uint8_t outer);

/* One's-complement sums of big-endian words. @start need not be folded. */
uint16_t inet_sum(const uint8_t *data, size_t len, uint32_t start);
/* The sum of the pseudo-header, without its length field. */
uint16_t inet_pseudo_sum(const struct inet_packet *packet);

#endif
