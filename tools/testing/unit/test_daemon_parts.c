// SPDX-License-Identifier: MIT
/* The address pool, the order of remotes, and small utilities. */
#include "client/remotes.h"
#include "common/text.h"
#include "daemon_fixtures.h"
#include "server/pool.h"
#include "util/log.h"

static void pools_are_laid_out_as_in_openvpn(void **state __always_unused)
{
	static const struct {
		const char *text;
		uint32_t size;
		const char *first, *second_argument, *last, *last_ipv6;
	} cases[] = {
		{ SERVER "topology subnet\nserver-ipv6 fd00::/64", 253,
		  "10.8.0.2", "255.255.255.0", "10.8.0.254", "fd00::10fc" },
		{ SERVER, 62, "10.8.0.6", "10.8.0.5", "10.8.0.250", "none" },
		{ SERVER "topology p2p", 248,
		  "10.8.0.4", "10.8.0.1", "10.8.0.251", "none" },
		{ SERVER "server 10.8.0.8 255.255.255.248", 1,
		  "10.8.0.14", "10.8.0.13", "10.8.0.14", "none" },
		{ SERVER "topology subnet\nserver 10.8.0.0 255.255.252.0", 1021,
		  "10.8.0.2", "255.255.252.0", "10.8.3.254", "none" },
		{ "dev tun\nserver-ipv6 fd00::10/124\n" MATERIAL, 14,
		  "none", "none", "none", "fd00::1f" },
	};

	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		struct config *config = valid_config(cases[i].text);
		struct pool *pool = pool_new(config);
		struct lease lease;

		assert_true(pool_acquire(pool, "a", &lease));
		assert_ip(&lease.ipv4, cases[i].first);
		assert_ip(&lease.ipv4_peer_or_mask, cases[i].second_argument);
		for (uint32_t id = 1; id < cases[i].size; id++) {
			assert_true(pool_acquire(pool, "a", &lease));
			assert_int_equal(lease.id, id);
		}
		assert_ip(&lease.ipv4, cases[i].last);
		assert_ip(&lease.ipv6, cases[i].last_ipv6);
		assert_false(pool_acquire(pool, "a", &lease));
		pool_free(pool);
		config_free(config);
	}
}

static uint32_t acquire(struct pool *pool, const char *name)
{
	struct lease lease;

	assert_true(pool_acquire(pool, name, &lease));
	return lease.id;
}

static void a_lease_waits_for_its_last_holder_as_long_as_it_can(void **state __always_unused)
{
	struct config *config = valid_config(SERVER
		"topology p2p\nserver 10.8.0.0 255.255.255.0 nopool\nifconfig-pool 10.8.0.4 10.8.0.6");
	struct pool *pool = pool_new(config);

	assert_int_equal(acquire(pool, "a"), 0);
	assert_int_equal(acquire(pool, "b"), 1);
	pool_release(pool, &(struct lease){ .id = 1 });
	pool_release(pool, &(struct lease){ .id = 0 });
	assert_int_equal(acquire(pool, "a"), 0);
	pool_release(pool, &(struct lease){ .id = 0 });
	assert_int_equal(acquire(pool, "c"), 2);
	assert_int_equal(acquire(pool, "d"), 1);
	assert_int_equal(acquire(pool, "b"), 0);
	pool_free(pool);
	config_free(config);
}

static void the_pause_doubles_after_five_rounds_up_to_its_cap(void **state __always_unused)
{
	static const unsigned int pauses[] = { 2, 2, 2, 2, 2, 4, 8, 16, 20, 20 };
	struct config *config = valid_config(CLIENT
		"remote b\nconnect-retry 2 20\nconnect-retry-max 9");
	struct remotes remotes;

	remotes_init(&remotes, config);
	for (unsigned int round = 0; round < COUNT_OF(pauses); round++) {
		remotes.failures = 2 * round;
		assert_int_equal(remotes_pause(&remotes), pauses[round]);
		assert_int_equal(remotes_exhausted(&remotes), round == 9);
	}
	remotes.failures = UINT_MAX;
	assert_int_equal(remotes_pause(&remotes), 20);
	config_free(config);
}

static void shuffled_remotes_each_come_once_in_a_round(void **state __always_unused)
{
	struct config *config = valid_config(CLIENT
		"rport 1\nremote b 2\nremote c 4\nremote d 8\nremote-random");
	unsigned int ever_first = 0;
	struct remotes remotes;

	for (int i = 0; i < 200; i++) {
		unsigned int seen = 0;

		remotes_init(&remotes, config);
		ever_first |= remotes_current(&remotes)->port;
		for (int j = 0; j < 4; j++, remotes_advance(&remotes))
			seen |= remotes_current(&remotes)->port;
		assert_int_equal(seen, 15);
	}
	assert_int_equal(ever_first, 15);
	config_free(config);
}

static void text_keeps_its_letters_and_loses_its_controls(void **state __always_unused)
{
	char letters[] = "Zo\xc3\xab \xe6\x97\xa5 \xf0\x9f\x94\x91 100%s";
	char controls[] = "a\n\x1b[2J\x7f \xc2\x9b \xc0\x8a \xe2\x80\xae \xe6\x97";
	/* A surrogate, and the first code past Unicode */
	char beyond[] = "\xed\xa0\x80 \xf4\x90\x80\x80";

	text_sanitize(letters);
	assert_string_equal(letters, "Zo\xc3\xab \xe6\x97\xa5 \xf0\x9f\x94\x91 100%s");
	text_sanitize(controls);
	assert_string_equal(controls, "a??[2J? ?? ?? ??? ??");
	text_sanitize(beyond);
	assert_string_equal(beyond, "??? ????");
}

static void lines_about_strangers_are_rationed(void **state __always_unused)
{
	struct log_limit limit = {};
	unsigned int allowed = 0;

	log_open(0, NULL, false);
	for (uint64_t now = 1; now <= 20000; now++)
		allowed += log_limit_allows(&limit, now);
	assert_int_equal(allowed, 40);
}

static void a_mapped_address_is_the_same_endpoint(void **state __always_unused)
{
	union ovpn_endpoint plain = { .v4 = {
		.sin_family = AF_INET,
		.sin_port = htons(7),
		.sin_addr.s_addr = htonl(0xc0000201),
	} };
	union ovpn_endpoint mapped = endpoint_for_family(&plain, AF_INET6);
	union ovpn_endpoint back = endpoint_from_sockaddr(&mapped.sa);

	assert_true(IN6_IS_ADDR_V4MAPPED(&mapped.v6.sin6_addr));
	assert_int_equal(back.sa.sa_family, AF_INET);
	assert_string_equal(endpoint_text(&back).s, "192.0.2.1:7");
	assert_int_equal(endpoint_compare(&plain, &mapped), 0);

	endpoint_set_port(&back, 8);
	assert_true(endpoint_compare(&plain, &back) < 0);
	assert_int_equal(endpoint_compare_hosts(&plain, &back), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(pools_are_laid_out_as_in_openvpn),
		cmocka_unit_test(a_lease_waits_for_its_last_holder_as_long_as_it_can),
		cmocka_unit_test(the_pause_doubles_after_five_rounds_up_to_its_cap),
		cmocka_unit_test(shuffled_remotes_each_come_once_in_a_round),
		cmocka_unit_test(text_keeps_its_letters_and_loses_its_controls),
		cmocka_unit_test(lines_about_strangers_are_rationed),
		cmocka_unit_test(a_mapped_address_is_the_same_endpoint),
	};

	return cmocka_run_group_tests(tests, enter_scratch_dir, leave_scratch_dir);
}
