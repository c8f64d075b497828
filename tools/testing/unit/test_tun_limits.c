// SPDX-License-Identifier: MIT
/*
 * What one peer may cost the tun data plane's other peers: multicast and route lookups.
 * The peers have no keys, so each copy that one is sent counts as its tx_no_key.
 */
#include <net/if.h>
#include <sched.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <sys/ioctl.h>

#include <cmocka.h>

#include "dataplane/tun/tun.h"
#include "libovpn/rtnl_private.h"

#define PEERS		1000
#define PACKET_LEN	1280
/* A packet of PACKET_LEN is charged 2 KiB. */
#define MIB_IN_PACKETS	512
#define QUOTA		4096

static struct transport transport = { .tcp = true };
static struct tun_peer *peers, *last;
static struct tun *tun;
static uv_loop_t loop;

static struct ovpn_ip address(uint32_t first, uint32_t offset)
{
	return (struct ovpn_ip){ .family = AF_INET, .v4.s_addr = htonl(first + offset) };
}

static int open_plane(void **state)
{
	(void)state;
	assert_int_equal(uv_loop_init(&loop), 0);
	tun = calloc(1, sizeof(*tun));
	peers = calloc(PEERS, sizeof(*peers));
	last = &peers[PEERS - 1];
	tun->spec.loop = &loop;
	tun->multipeer = true;
	assert_int_equal(ovpn_rtnl_open(&tun->link_requests), 0);
	routes_init(&tun->routes, &tun->plane, tun->link_requests, NULL);
	assert_true(tun_fib_open(tun) && tun_multicast_open(tun));
	for (uint32_t id = 0; id < PEERS; id++) {
		peers[id].tun = tun;
		peers[id].base.spec.id = id;
		peers[id].base.spec.transport = &transport;
		peers[id].base.spec.vpn_ipv4 = address(0x0a080002, id);
		assert_true(tun_lookup_add(&peers[id]));
	}
	return 0;
}

static int close_plane(void **state)
{
	(void)state;
	while (tun->peers)
		tun_lookup_delete(tun->peers);
	assert_int_equal(tun->multicast.relayed_bytes, 0);
	tun_multicast_close(tun);
	tun_fib_close(tun);
	ovpn_rtnl_close(tun->link_requests);
	uv_run(&loop, UV_RUN_DEFAULT);
	free(peers);
	free(tun);
	return uv_loop_close(&loop);
}

/* Returns how many of @count packets found room. */
static size_t send_multicast(struct tun_peer *sender, size_t count)
{
	static uint8_t data[PACKET_LEN] = { 0x45, 0, PACKET_LEN >> 8, PACKET_LEN & 0xff };
	uint64_t dropped = tun->counters.drops[OVPN_DROP_TX_QUEUE_FULL];
	struct inet_packet packet;

	assert_true(inet_parse(&packet, data, sizeof(data)));
	for (size_t i = 0; i < count; i++)
		tun_multicast_send(tun, sender, &packet);
	return count - (tun->counters.drops[OVPN_DROP_TX_QUEUE_FULL] - dropped);
}

static uint64_t copies_until_empty(const struct tun_multicast_queue *queue)
{
	uint64_t before = tun->counters.drops[OVPN_DROP_TX_NO_KEY];

	while (queue->packets)
		uv_run(&loop, UV_RUN_ONCE);
	return tun->counters.drops[OVPN_DROP_TX_NO_KEY] - before;
}

static void queues_have_limits(void **state)
{
	size_t relayed = send_multicast(&peers[0], 1000);

	(void)state;
	assert_int_equal(relayed, MIB_IN_PACKETS / 4);
	for (size_t i = 1; i < PEERS; i++)
		relayed += send_multicast(&peers[i], 200);
	assert_int_equal(relayed, MIB_IN_PACKETS);
	assert_int_equal(send_multicast(NULL, 1000), MIB_IN_PACKETS);
}

static void host_goes_first(void **state)
{
	(void)state;
	send_multicast(&peers[0], 1000);
	uv_run(&loop, UV_RUN_ONCE);
	assert_int_equal(send_multicast(NULL, 1), 1);
	/* The loop may run the timer twice before it returns. */
	assert_in_range(copies_until_empty(&tun->multicast.host), PEERS, PEERS + 320);
	assert_int_equal(last->counters.drops[OVPN_DROP_TX_NO_KEY], 1);
}

static void peers_take_turns(void **state)
{
	(void)state;
	for (size_t i = 0; i < 8; i++)
		send_multicast(&peers[i], 1000);
	assert_int_equal(send_multicast(last, 1), 1);
	assert_in_range(copies_until_empty(&last->multicast), 8 * PEERS, 10 * PEERS);
}

static void deleted_peer_leaves_the_queues(void **state)
{
	(void)state;
	send_multicast(&peers[0], 5);
	send_multicast(last, 1);
	send_multicast(NULL, 1);
	tun_lookup_delete(&peers[0]);
	assert_int_equal(tun->counters.drops[OVPN_DROP_TX_NO_PEER], 5);
	assert_int_equal(copies_until_empty(&last->multicast), 2 * PEERS - 3);
	assert_int_equal(peers[0].counters.drops[OVPN_DROP_TX_NO_KEY], 0);
}

/* Gives @peer 172.16.0.0/12, with no kernel route. */
static void add_iroute(struct tun_peer *peer)
{
	struct ip_prefix network = { address(0xac100000, 0), 12 };

	tun->plane.moved_away = true;
	assert_true(routes_add(&tun->routes, &peer->base, &network));
	tun->plane.moved_away = false;
}

/* How many of @count addresses in that network lead to the first peer. */
static size_t look_up(struct tun_peer *sender, uint32_t first, uint32_t count)
{
	enum tun_lookup lookup = sender ? TUN_LOOKUP_SOURCE : TUN_LOOKUP_OUTPUT;
	size_t found = 0;

	for (uint32_t i = first; i < first + count; i++) {
		struct ovpn_ip ip = address(0xac100000, i);

		found += tun_peer_by_address(tun, sender, lookup, &ip) == peers;
	}
	return found;
}

static uint32_t requests(void)
{
	return tun->link_requests->conn.seq;
}

/* The loop's clock stands still while the loop does not run. */
static void pass_a_second(void)
{
	loop.time += 1000;
}

static void new_addresses_have_a_quota(void **state)
{
	struct ovpn_ip own = peers->base.spec.vpn_ipv4;

	(void)state;
	add_iroute(peers);
	assert_int_equal(look_up(peers, 0, 10 * QUOTA), QUOTA);
	assert_int_equal(look_up(peers, QUOTA - 1, 2), 1);
	assert_ptr_equal(tun_peer_by_address(tun, peers, TUN_LOOKUP_SOURCE, &own), peers);
	assert_int_equal(requests(), QUOTA);

	assert_int_equal(look_up(last, 2 * QUOTA, 10), 10);
	assert_int_equal(look_up(NULL, 0, 2 * QUOTA), 2 * QUOTA);
	pass_a_second();
	assert_int_equal(look_up(peers, 3 * QUOTA, 2 * QUOTA), QUOTA);
}

static void changing_routes_cost_no_packets(void **state)
{
	(void)state;
	add_iroute(peers);
	for (int change = 0; change < 1000; change++) {
		tun_fib_invalidate(tun);
		assert_int_equal(look_up(peers, 0, 20), 20);
	}
	assert_int_equal(requests(), QUOTA / 2);

	pass_a_second();
	assert_int_equal(look_up(peers, 0, 20), 20);
	assert_int_equal(requests(), QUOTA / 2 + 20);
}

/* Otherwise it could go on sending with the groups of the network's next client. */
static void busy_peer_loses_an_iroute_at_once(void **state)
{
	struct ip_prefix network = { address(0xac100000, 0), 12 };
	struct ifreq up = { .ifr_name = "lo", .ifr_flags = IFF_UP };

	(void)state;
	assert_int_equal(ioctl(ovpn_rtnl_fd(tun->link_requests), SIOCSIFFLAGS, &up), 0);
	tun->plane.ifindex = if_nametoindex(up.ifr_name);
	assert_true(routes_add(&tun->routes, &peers->base, &network));
	assert_int_equal(look_up(peers, 0, QUOTA), QUOTA);
	tun_fib_invalidate(tun);
	assert_int_equal(look_up(peers, QUOTA - 1, 1), 1);

	routes_delete(&tun->routes, &peers->base, &network);
	tun_fib_invalidate(tun);
	assert_int_equal(look_up(peers, 0, QUOTA), 0);
}

#define on_plane(test) cmocka_unit_test_setup_teardown(test, open_plane, close_plane)

static int leave_the_hosts_routes(void **state)
{
	(void)state;
	return unshare(CLONE_NEWUSER | CLONE_NEWNET);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		on_plane(queues_have_limits),
		on_plane(host_goes_first),
		on_plane(peers_take_turns),
		on_plane(deleted_peer_leaves_the_queues),
		on_plane(new_addresses_have_a_quota),
		on_plane(changing_routes_cost_no_packets),
		on_plane(busy_peer_loses_an_iroute_at_once),
	};

	return cmocka_run_group_tests(tests, leave_the_hosts_routes, NULL);
}
