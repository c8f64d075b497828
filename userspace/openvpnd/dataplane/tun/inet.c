// SPDX-License-Identifier: MIT
/* Parses and edits the IP and TCP headers of packets inside the tunnel. */
#include "dataplane/tun/inet.h"

#define EXTENSION_UNIT 8

/* Vectors of 32-bit words, added into 64 bits so that no carry is lost. */
typedef uint64_t u64x2 __attribute__((vector_size(16)));

static uint16_t fold(uint64_t sum)
{
	while (sum >> 16)
		sum = (sum & UINT16_MAX) + (sum >> 16);
	return sum;
}

/* The sum is the same in either byte order, so only the result is swapped. */
uint16_t inet_sum(const uint8_t *data, size_t len, uint32_t start)
{
	u64x2 low = {}, high = {}, a, b;
	uint8_t rest[sizeof(uint32_t)] = {};
	uint32_t word;
	uint64_t sum;

	for (; len >= 2 * sizeof(a); data += 2 * sizeof(a), len -= 2 * sizeof(a)) {
		memcpy(&a, data, sizeof(a));
		memcpy(&b, data + sizeof(a), sizeof(b));
		low += (a & UINT32_MAX) + (b & UINT32_MAX);
		high += (a >> 32) + (b >> 32);
	}
	sum = low[0] + low[1] + high[0] + high[1];

	for (; len >= sizeof(word); data += sizeof(word), len -= sizeof(word)) {
		memcpy(&word, data, sizeof(word));
		sum += word;
	}
	for (size_t i = 0; i < len; i++)
		rest[i] = data[i];
	memcpy(&word, rest, sizeof(word));
	return fold((uint64_t)ntohs(fold(sum + word)) + start);
}

uint16_t inet_pseudo_sum(const struct inet_packet *packet)
{
	if (packet->ipv6)
		return inet_sum(packet->data + IPV6_AT(ip6_src),
				2 * sizeof(struct in6_addr), packet->protocol);
	return inet_sum(packet->data + IPV4_AT(saddr), 2 * sizeof(struct in_addr),
			packet->protocol);
}

static bool parse_ipv4(struct inet_packet *packet)
{
	size_t header_len = (packet->data[0] & 0xf) * 4;
	size_t len = get_be16(packet->data + IPV4_AT(tot_len));
	uint16_t offset = get_be16(packet->data + IPV4_AT(frag_off));

	if (header_len < sizeof(struct iphdr) || len < header_len || len > packet->len)
		return false;
	packet->len = len;
	packet->protocol = packet->data[IPV4_AT(protocol)];
	packet->fragment = offset & (IP_MF | IP_OFFMASK);
	packet->transport_at = offset & IP_OFFMASK ? 0 : header_len;
	return true;
}

static bool parse_ipv6(struct inet_packet *packet)
{
	size_t at = sizeof(struct ip6_hdr);
	size_t len = at + get_be16(packet->data + IPV6_AT(ip6_plen));

	if (len > packet->len)
		return false;
	packet->len = len;
	packet->ipv6 = true;
	packet->protocol = packet->data[IPV6_AT(ip6_nxt)];

	while (at + EXTENSION_UNIT <= len) {
		const uint8_t *header = packet->data + at;

		if (packet->protocol == IPPROTO_FRAGMENT) {
			packet->fragment = true;
			if (get_be16(header + 2) & ntohs(IP6F_OFF_MASK))
				return true;
			at += EXTENSION_UNIT;
		} else if (packet->protocol == IPPROTO_HOPOPTS ||
			   packet->protocol == IPPROTO_ROUTING ||
			   packet->protocol == IPPROTO_DSTOPTS) {
			at += (header[1] + 1) * EXTENSION_UNIT;
		} else {
			break;
		}
		packet->protocol = header[0];
	}
	packet->transport_at = at <= len ? at : 0;
	return true;
}

bool inet_parse(struct inet_packet *packet, uint8_t *data, size_t len)
{
	*packet = (struct inet_packet){ .data = data, .len = len };
	if (len < sizeof(struct iphdr))
		return false;
	if (data[0] >> 4 == 4)
		return parse_ipv4(packet);
	return data[0] >> 4 == 6 && parse_ipv6(packet);
}

static struct ovpn_ip address_at(const struct inet_packet *packet, size_t ipv4_at,
				 size_t ipv6_at)
{
	struct ovpn_ip ip = { .family = packet->ipv6 ? AF_INET6 : AF_INET, .v6 = {} };

	if (packet->ipv6)
		memcpy(&ip.v6, packet->data + ipv6_at, sizeof(ip.v6));
	else
		memcpy(&ip.v4, packet->data + ipv4_at, sizeof(ip.v4));
	return ip;
}

struct ovpn_ip inet_source(const struct inet_packet *packet)
{
	return address_at(packet, IPV4_AT(saddr), IPV6_AT(ip6_src));
}

struct ovpn_ip inet_destination(const struct inet_packet *packet)
{
	return address_at(packet, IPV4_AT(daddr), IPV6_AT(ip6_dst));
}

bool inet_is_multicast(const struct inet_packet *packet)
{
	if (packet->ipv6)
		return packet->data[IPV6_AT(ip6_dst)] == 0xff;
	return IN_MULTICAST(get_be32(packet->data + IPV4_AT(daddr)));
}

uint8_t inet_dsfield(const struct inet_packet *packet)
{
	return get_be16(packet->data) >> (packet->ipv6 ? 4 : 0);
}

size_t inet_tcp_payload_at(const struct inet_packet *packet)
{
	size_t at = packet->transport_at, header_len;

	if (packet->protocol != IPPROTO_TCP || !at ||
	    at + sizeof(struct tcphdr) > packet->len)
		return 0;
	header_len = (packet->data[at + TCP_AT(th_flags) - 1] >> 4) * 4;
	if (header_len < sizeof(struct tcphdr) || at + header_len > packet->len)
		return 0;
	return at + header_len;
}

void inet_set_len(struct inet_packet *packet, size_t len)
{
	uint8_t *data = packet->data;

	packet->len = len;
	if (packet->ipv6) {
		put_be16(data + IPV6_AT(ip6_plen), len - sizeof(struct ip6_hdr));
		return;
	}
	put_be16(data + IPV4_AT(tot_len), len);
	put_be16(data + IPV4_AT(check), 0);
	put_be16(data + IPV4_AT(check), ~inet_sum(data, packet->transport_at, 0));
}

/* Updates @check incrementally (RFC 1624), so that a bad checksum stays bad. */
static void replace_word(uint8_t *word, uint16_t value, uint8_t *check, bool odd)
{
	uint16_t change = fold((uint16_t)~get_be16(word) + value);

	put_be16(word, value);
	change = odd ? __builtin_bswap16(change) : change;
	put_be16(check, ~fold((uint16_t)~get_be16(check) + change));
}

void inet_clamp_mss(const struct inet_packet *packet, uint16_t ipv4_mss)
{
	size_t ipv6_extra = sizeof(struct ip6_hdr) - sizeof(struct iphdr);
	uint16_t mss = ipv4_mss - (packet->ipv6 ? ipv6_extra : 0);
	size_t end = inet_tcp_payload_at(packet);
	uint8_t *tcp = packet->data + packet->transport_at;
	size_t at = packet->transport_at + sizeof(struct tcphdr);

	if (!end || !(tcp[TCP_AT(th_flags)] & TH_SYN))
		return;

	while (at + TCPOLEN_MAXSEG <= end) {
		uint8_t *option = packet->data + at;

		if (option[0] == TCPOPT_EOL || (option[0] != TCPOPT_NOP && option[1] < 2))
			return;
		if (option[0] == TCPOPT_MAXSEG && option[1] == TCPOLEN_MAXSEG &&
		    get_be16(option + 2) > mss)
			replace_word(option + 2, mss, tcp + TCP_AT(check), at % 2);
		at += option[0] == TCPOPT_NOP ? 1 : option[1];
	}
}

uint8_t inet_outer_dsfield(uint8_t inner, bool copy_dscp)
{
	uint8_t ecn = IPTOS_ECN(inner) == IPTOS_ECN_CE ? IPTOS_ECN_ECT0 : IPTOS_ECN(inner);

	return (copy_dscp ? IPTOS_DSCP(inner) : 0) | ecn;
}

bool inet_ecn_decapsulate(struct inet_packet *packet, uint8_t outer)
{
	unsigned int inner = IPTOS_ECN(inet_dsfield(packet)), ecn = IPTOS_ECN(outer);
	uint16_t word = get_be16(packet->data);

	if (inner == IPTOS_ECN_NOT_ECT)
		return ecn != IPTOS_ECN_CE;
	if (inner == IPTOS_ECN_CE || ecn == IPTOS_ECN_NOT_ECT || ecn == IPTOS_ECN_ECT0)
		return true;

	if (packet->ipv6)
		put_be16(packet->data, word ^ (inner ^ ecn) << 4);
	else
		replace_word(packet->data, word ^ inner ^ ecn,
			     packet->data + IPV4_AT(check), false);
	return true;
}
