// SPDX-License-Identifier: MIT
/* What the tun data plane does to IP packets, and how it finds their peer. */
#include <stdlib.h>
#include <sys/param.h>

#include "daemon_fixtures.h"
#include "dataplane/routes.h"
#include "dataplane/tun/coalesce.h"
#include "dataplane/tun/segment.h"

#define IPV4	"45000000 fffe4000 40060000 0a080001 0a080002"
#define IPV6	"60000000 00000640 fd000008000000000000000000000001 fd000008000000000000000000000002"
#define OPTIONS	"0101080a 00000001 00000002"
#define MSS	1000
#define BUFFER_LEN	(IP_MAXPACKET + 1)

/* A TCP packet as the sender's stack would make it. */
struct tcp_spec {
	bool ipv6;
	const char *options;	/* 12 bytes */
	uint8_t flags;
	size_t index;		/* of a segment in the flow */
	size_t payload_len;
};

static uint16_t plain_sum(const uint8_t *data, size_t len, uint32_t sum)
{
	for (size_t i = 0; i < len; i++)
		sum += i % 2 ? data[i] : data[i] << 8;
	return sum ? (sum - 1) % 0xffff + 1 : 0;
}

static uint16_t pseudo_sum(const uint8_t *data, bool ipv6, size_t tcp_len)
{
	return plain_sum(data + (ipv6 ? 8 : 12), ipv6 ? 32 : 8, IPPROTO_TCP + tcp_len);
}

/* With @partial, the checksum is left for the device. */
static struct inet_packet make(uint8_t *data, struct tcp_spec spec, bool partial)
{
	size_t ip_len = from_hex(data, 40, spec.ipv6 ? IPV6 : IPV4);
	size_t tcp_len = 32 + spec.payload_len;
	uint8_t *tcp = data + ip_len;
	struct inet_packet packet;

	put_be16(data + (spec.ipv6 ? 4 : 2), spec.ipv6 ? tcp_len : ip_len + tcp_len);
	if (!spec.ipv6) {
		put_be16(data + 4, 0xfffe + spec.index);
		put_be16(data + 10, ~plain_sum(data, ip_len, 0));
	}
	from_hex(tcp, 20, "9c401451 00000000 00000007 8000ffff 00000000");
	from_hex(tcp + 20, 12, spec.options ?: OPTIONS);
	put_be32(tcp + 4, 0xfffffc00 + spec.index * MSS);
	tcp[13] = spec.flags | TH_ACK;
	for (size_t i = 0; i < spec.payload_len; i++)
		tcp[32 + i] = (spec.index * MSS + i) % 251;

	put_be16(tcp + 16, pseudo_sum(data, spec.ipv6, tcp_len));
	if (!partial)
		put_be16(tcp + 16, ~plain_sum(tcp, tcp_len, 0));
	assert_true(inet_parse(&packet, data, ip_len + tcp_len));
	return packet;
}

static void assert_packet(const struct inet_packet *packet, struct tcp_spec spec,
			  bool partial)
{
	static uint8_t data[BUFFER_LEN];
	struct inet_packet expected = make(data, spec, partial);

	assert_int_equal(packet->len, expected.len);
	assert_memory_equal(packet->data, data, expected.len);
}

static struct virtio_net_hdr tso_header(bool ipv6)
{
	return (struct virtio_net_hdr){
		.flags = VIRTIO_NET_HDR_F_NEEDS_CSUM,
		.gso_type = ipv6 ? VIRTIO_NET_HDR_GSO_TCPV6 : VIRTIO_NET_HDR_GSO_TCPV4,
		.hdr_len = ipv6 ? 72 : 52,
		.gso_size = MSS,
		.csum_start = ipv6 ? 40 : 20,
		.csum_offset = 16,
	};
}

static void sums_agree_at_every_length_and_alignment(void **state)
{
	static uint8_t data[BUFFER_LEN];

	(void)state;
	from_hex(data, 8, "0001f203f4f5f6f7");
	assert_int_equal(inet_sum(data, 8, 0), 0xddf2);	/* RFC 1071 */
	for (size_t i = 0; i < sizeof(data); i++)
		data[i] = 0xff - i * i % 7;
	for (size_t len = 0; len < 200; len++)
		assert_int_equal(inet_sum(data + len % 5, len, 0x1fffe),
				 plain_sum(data + len % 5, len, 0x1fffe));
	assert_int_equal(inet_sum(data, IP_MAXPACKET, 0), plain_sum(data, IP_MAXPACKET, 0));
}

static void segments_are_what_the_stack_would_send(void **state)
{
	static const size_t lengths[] = { 1, MSS, MSS + 1, 3 * MSS, 65 * MSS + 333 };
	static uint8_t data[BUFFER_LEN];

	(void)state;
	for (size_t i = 0; i < 4 * COUNT_OF(lengths); i++) {
		struct tcp_spec whole = { i & 1, NULL, TCP_FLAG_CWR | TH_PUSH | TH_FIN, 0,
					  lengths[i / 4] };
		struct virtio_net_hdr offload = tso_header(whole.ipv6);
		struct inet_packet packet = make(data, whole, i & 2);
		struct tcp_spec part = whole;
		struct segmenter segmenter;

		offload.flags = i & 2 ? offload.flags : 0;
		assert_true(segmenter_start(&segmenter, &packet, &offload));
		for (size_t left = whole.payload_len; left;
		     left -= part.payload_len, part.index++) {
			part.payload_len = MIN(left, MSS);
			part.flags = (part.index ? 0 : TCP_FLAG_CWR) |
				     (left > MSS ? 0 : TH_PUSH | TH_FIN);
			assert_true(segmenter_next(&segmenter, &packet));
			assert_packet(&packet, part, false);
		}
		assert_false(segmenter_next(&segmenter, &packet));
	}
}

static void offload_headers_are_checked(void **state)
{
	struct virtio_net_hdr offload = tso_header(true);
	struct tcp_spec spec = { .payload_len = 33 };
	struct segmenter segmenter;
	uint8_t data[128];
	struct inet_packet packet = make(data, spec, true);

	(void)state;
	assert_false(segmenter_start(&segmenter, &packet, &offload));
	offload = tso_header(false);
	offload.gso_size = 0;
	assert_false(segmenter_start(&segmenter, &packet, &offload));

	offload.gso_type = VIRTIO_NET_HDR_GSO_NONE;
	offload.csum_offset = packet.len - offload.csum_start - 1;
	assert_false(segmenter_start(&segmenter, &packet, &offload));
	offload.csum_offset = 16;
	assert_true(segmenter_start(&segmenter, &packet, &offload));
	assert_packet(&packet, spec, false);
}

static void segments_merge_into_the_packet_they_came_from(void **state)
{
	static uint8_t parts[COALESCE_MAX_PACKETS][MSS + 72], joined[BUFFER_LEN];

	(void)state;
	for (int ipv6 = 0; ipv6 < 2; ipv6++) {
		struct virtio_net_hdr offload = tso_header(ipv6);
		struct inet_packet packet = { .data = joined };
		struct coalescer coalescer = {};
		int count;

		for (size_t i = 0; i < COUNT_OF(parts); i++) {
			bool last = i + 1 == COUNT_OF(parts);
			struct tcp_spec spec = { ipv6, NULL, last ? TH_PUSH : 0, i,
						 last ? 7 : MSS };
			struct inet_packet part = make(parts[i], spec, false);

			assert_true(coalescer_add(&coalescer, &part));
			assert_int_equal(coalescer.closed, last);
		}
		count = coalescer_finish(&coalescer);
		for (int i = 1; i < count; packet.len += coalescer.iov[i++].iov_len)
			memcpy(joined + packet.len, coalescer.iov[i].iov_base,
			       coalescer.iov[i].iov_len);
		assert_memory_equal(coalescer.iov[0].iov_base, &offload, sizeof(offload));
		assert_packet(&packet, (struct tcp_spec){ ipv6, NULL, TH_PUSH, 0, 63 * MSS + 7 },
			      true);
	}
}

static void correct_checksums(uint8_t *data, bool ipv6, size_t len)
{
	size_t ip_len = ipv6 ? 40 : 20, tcp_len = len - ip_len;
	uint8_t *tcp = data + ip_len;

	if (!ipv6) {
		put_be16(data + 10, 0);
		put_be16(data + 10, ~plain_sum(data, ip_len, 0));
	}
	put_be16(tcp + 16, pseudo_sum(data, ipv6, tcp_len));
	put_be16(tcp + 16, ~plain_sum(tcp, tcp_len, 0));
}

static void damaged_segments_do_not_merge(void **state)
{
	/* The payload, the TCP checksum and the IPv4 header's checksum. */
	static const struct {
		bool ipv6;
		size_t at;
	} cases[] = { { false, 99 }, { true, 99 }, { false, 36 }, { true, 56 }, { false, 10 } };
	static uint8_t parts[3][MSS + 72];

	(void)state;
	for (size_t i = 0; i < COUNT_OF(parts) * COUNT_OF(cases); i++) {
		size_t bad = i / COUNT_OF(cases), which = i % COUNT_OF(cases);
		struct coalescer coalescer = {};

		for (size_t n = 0; n <= MAX(bad, 1); n++) {
			struct tcp_spec spec = { cases[which].ipv6, NULL, 0, n, MSS };
			struct inet_packet part = make(parts[n], spec, false);

			parts[n][cases[which].at] ^= n == bad;
			assert_int_equal(coalescer_add(&coalescer, &part), n < MAX(bad, 1));
		}
	}
}

/* Whether a second segment merges with a first, after @mask has changed its byte @at. */
static bool merges(bool ipv6, size_t first_len, size_t second_len, size_t at, uint8_t mask)
{
	static uint8_t one[BUFFER_LEN], two[BUFFER_LEN];
	struct tcp_spec first_spec = { ipv6, NULL, 0, 0, first_len };
	struct tcp_spec second_spec = { ipv6, NULL, 0, first_len / MSS, second_len };
	struct inet_packet first = make(one, first_spec, false);
	struct inet_packet second = make(two, second_spec, false);
	struct coalescer coalescer = {};

	two[at] ^= mask;
	correct_checksums(two, ipv6, second.len);
	assert_true(coalescer_add(&coalescer, &first));
	return inet_parse(&second, two, second.len) && coalescer_add(&coalescer, &second);
}

static void only_segments_that_gso_can_recreate_merge(void **state)
{
	(void)state;
	for (int ipv6 = 0; ipv6 < 2; ipv6++) {
		size_t tcp = ipv6 ? 40 : 20;

		for (size_t at = 0; at < tcp + 32; at++) {
			bool is_length = at / 2 == (ipv6 ? 2 : 1);
			bool may_differ = at / 2 == (tcp + 16) / 2 ||
					  (!ipv6 && (at / 2 == 2 || at / 2 == 5));

			if (!is_length)
				assert_int_equal(merges(ipv6, MSS, MSS, at, 1), may_differ);
		}
		assert_false(merges(ipv6, MSS, MSS + 1, 0, 0));
		assert_false(merges(ipv6, MSS, 0, 0, 0));
		assert_true(merges(ipv6, 40 * MSS, 25 * MSS, 0, 0));
		assert_false(merges(ipv6, 40 * MSS, 26 * MSS, 0, 0));
	}
}

static void mss_is_lowered_in_a_syn_and_never_raised(void **state)
{
	static const struct {
		bool ipv6;
		uint8_t flags;
		const char *before, *after;
	} cases[] = {
		{ false, TH_SYN, "020405b4 01010101 01010101", "02040578 01010101 01010101" },
		{ true, TH_SYN, "01010101 01010101 020405b4", "01010101 01010101 02040564" },
		{ false, TH_SYN, "03030702 0405b401 01010101", "03030702 04057801 01010101" },
		{ false, TH_SYN, "02040218 01010101 01010101", NULL },
		{ false, 0, "020405b4 01010101 01010101", NULL },
		{ false, TH_SYN, "00020204 05b40000 00000000", NULL },
		{ false, TH_SYN, "03000204 05b40000 00000000", NULL },
		{ false, TH_SYN, "01010101 01010101 01020405", NULL },
	};

	(void)state;
	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		struct tcp_spec spec = { cases[i].ipv6, cases[i].before, cases[i].flags, 0, 3 };
		uint8_t data[128];
		struct inet_packet packet = make(data, spec, false);

		inet_clamp_mss(&packet, 1400);
		spec.options = cases[i].after ?: cases[i].before;
		assert_packet(&packet, spec, false);
	}
}

static void ecn_follows_rfc_6040(void **state)
{
	/* By inner and outer bits; -1 is a drop. */
	static const int expected[4][4] = {
		{ 0, 0, 0, -1 }, { 1, 1, 1, 3 }, { 2, 1, 2, 3 }, { 3, 3, 3, 3 },
	};

	(void)state;
	for (int i = 0; i < 32; i++) {
		int ipv6 = i / 16, inner = i / 4 % 4, outer = i % 4;
		uint8_t data[128];
		struct inet_packet packet = make(data, (struct tcp_spec){ .ipv6 = ipv6 }, false);

		put_be16(data, get_be16(data) | (0xb8 | inner) << 4 * ipv6);
		inet_set_len(&packet, packet.len);
		assert_int_equal(inet_ecn_decapsulate(&packet, outer) ?
				 inet_dsfield(&packet) - 0xb8 : -1, expected[inner][outer]);
		assert_true(ipv6 || plain_sum(data, 20, 0) == 0xffff);
	}
	assert_int_equal(inet_outer_dsfield(0xb8 | IPTOS_ECN_CE, false), IPTOS_ECN_ECT0);
	assert_int_equal(inet_outer_dsfield(0xb8 | IPTOS_ECN_ECT1, true), 0xb8 | IPTOS_ECN_ECT1);
}

/* ASan watches the end of an allocation of the exact size. */
static void no_header_leads_outside_the_packet(void **state)
{
	static const uint8_t values[] = { 0, 1, 6, 43, 44, 60, 0x4f, 0x60, 0xf0, 0xff };
	uint8_t model[128];

	(void)state;
	for (size_t i = 0; i < 2 * COUNT_OF(values) * 72 * 72; i++) {
		size_t len = 1 + i % 72, at = i / 72 % 72, variant = i / 72 / 72;
		struct tcp_spec syn = { variant & 1, NULL, TH_SYN, 0, 20 };
		struct inet_packet packet = make(model, syn, false);
		uint8_t *data = malloc(len);

		inet_set_len(&packet, len);
		model[at] = values[variant / 2];
		memcpy(data, model, len);
		if (inet_parse(&packet, data, len)) {
			assert_in_range(packet.len, MAX(packet.transport_at, 20), len);
			inet_clamp_mss(&packet, 100);
			assert_true(coalescer_add(&(struct coalescer){}, &packet));
		}
		free(data);
	}
}

static struct ip_prefix prefix(const char *text, unsigned int len)
{
	struct ip_prefix made = { .len = len };

	assert_true(ip_parse(text, strchr(text, ':') ? AF_INET6 : AF_INET, &made.ip));
	return made;
}

static struct dataplane_peer *peer_for(const struct routes *routes, const char *address)
{
	struct ip_prefix host = prefix(address, 0);

	return routes_lookup(routes, &host.ip);
}

static void longest_prefix_and_latest_iroute_win(void **state)
{
	struct ip_prefix wide = prefix("10.1.0.0", 16), narrow = prefix("10.1.2.64", 27);
	struct ip_prefix all_ipv6 = prefix("::", 0);
	struct dataplane_peer a = { .spec.vpn_ipv4.family = AF_INET };
	struct dataplane_peer b = { .spec.vpn_ipv6.family = AF_INET6 };
	/* The kernel's routes are left alone once the device has moved. */
	struct dataplane plane = { .moved_away = true };
	struct routes routes;

	(void)state;
	routes_init(&routes, &plane, NULL, NULL);
	assert_true(routes_add(&routes, &a, &wide) && routes_add(&routes, &b, &narrow));
	assert_false(routes_add(&routes, &a, &all_ipv6));
	assert_contains(plane.cause.text, "no address of that family");
	assert_true(routes_add(&routes, &b, &all_ipv6));

	assert_ptr_equal(peer_for(&routes, "10.1.2.95"), &b);
	assert_ptr_equal(peer_for(&routes, "10.1.2.96"), &a);
	assert_ptr_equal(peer_for(&routes, "a01::"), &b);
	assert_null(peer_for(&routes, "10.2.0.0"));

	assert_true(routes_add(&routes, &b, &wide) && routes_add(&routes, &a, &wide));
	assert_ptr_equal(peer_for(&routes, "10.1.0.1"), &b);
	routes_delete(&routes, &a, &narrow);
	assert_ptr_equal(peer_for(&routes, "10.1.2.95"), &b);
	routes_delete_all(&routes, &b);
	assert_ptr_equal(peer_for(&routes, "10.1.2.95"), &a);
	routes_delete(&routes, &a, &wide);
	assert_null(routes.networks);
}

static void wider_iroute_does_not_cover_the_servers_networks(void **state)
{
	struct config *config = valid_config(SERVER "topology subnet\n"
					     "route 10.1.0.0 255.255.0.0\n");
	struct ip_prefix wide = prefix("10.0.0.0", 8), routed = prefix("10.1.0.0", 16);
	struct dataplane_peer peer = { .spec.vpn_ipv4.family = AF_INET };
	struct dataplane plane = { .moved_away = true };
	struct routes routes;

	(void)state;
	routes_init(&routes, &plane, NULL, NULL);
	assert_true(routes_reserve(&routes, config) && routes_add(&routes, &peer, &wide));
	assert_ptr_equal(peer_for(&routes, "10.8.1.9"), &peer);
	assert_null(peer_for(&routes, "10.8.0.9"));
	assert_null(peer_for(&routes, "10.1.0.9"));

	assert_true(routes_add(&routes, &peer, &routed) && routes_reserve(&routes, config));
	assert_ptr_equal(peer_for(&routes, "10.1.0.9"), &peer);
	routes_delete_all(&routes, &peer);
	routes_unreserve(&routes);
	config_free(config);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(sums_agree_at_every_length_and_alignment),
		cmocka_unit_test(segments_are_what_the_stack_would_send),
		cmocka_unit_test(offload_headers_are_checked),
		cmocka_unit_test(segments_merge_into_the_packet_they_came_from),
		cmocka_unit_test(damaged_segments_do_not_merge),
		cmocka_unit_test(only_segments_that_gso_can_recreate_merge),
		cmocka_unit_test(mss_is_lowered_in_a_syn_and_never_raised),
		cmocka_unit_test(ecn_follows_rfc_6040),
		cmocka_unit_test(no_header_leads_outside_the_packet),
		cmocka_unit_test(longest_prefix_and_latest_iroute_win),
		cmocka_unit_test(wider_iroute_does_not_cover_the_servers_networks),
	};

	return cmocka_run_group_tests(tests, enter_scratch_dir, leave_scratch_dir);
}
