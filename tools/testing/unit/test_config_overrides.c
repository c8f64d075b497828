// SPDX-License-Identifier: MIT
/* A later line overrides an earlier one, and the advice for refused options can be followed. */
#include <stdlib.h>

#include "config/options.h"
#include "daemon_fixtures.h"

static void a_replaced_value_is_only_a_warning(void **state __always_unused)
{
	static const char *const cases[][2] = {
		{ "dev-type tap", "dev-type tun" },
		{ "dev a-name-that-is-too-long", "dev tun" },
		{ "ncp-ciphers nonsense", "data-ciphers AES-256-GCM" },
		{ "auth RSA-nonsense", "auth SHA256" },
		{ "tls-version-max 1.1", "tls-version-max 1.3" },
		{ "keepalive 10 10", "keepalive 10 60" },
		{ "route-gateway dhcp", "route-gateway 10.8.0.1" },
		{ "server-poll-timeout 0", "connect-timeout 5" },
		{ "management m unix stdin", "management m unix" },
	};
	char text[512];

	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		snprintf(text, sizeof(text), CLIENT "%s\n%s\n", cases[i][0], cases[i][1]);
		config_free(valid_config(text));
		assert_contains(reported, "W test.conf:12: ");
		assert_contains(reported, "(a later line replaces this one)");

		snprintf(text, sizeof(text), CLIENT "%s\n%s\n", cases[i][1], cases[i][0]);
		assert_null(try_config(text));
		assert_contains(reported, "E test.conf:13: ");
	}
}

static void a_replaced_warning_is_dropped(void **state __always_unused)
{
	config_free(valid_config(CLIENT "tls-version-min 1.0\ntls-version-min 1.2\n"));
	assert_string_equal(reported, "");
}

static void only_the_same_value_is_replaced(void **state __always_unused)
{
	static const char *const configs[] = {
		CLIENT "route 10.1.0.0/16\nroute 10.2.0.0\n",
		CLIENT "peer-fingerprint 00\npeer-fingerprint 01\n",
		CLIENT "verb x\nmute 1\n",
		CLIENT "tun-mtu x\n<connection>\nremote a.test\ntun-mtu 1400\n</connection>\n",
		CLIENT "<connection>\nremote a.test\ntun-mtu x\n</connection>\ntun-mtu 1400\n",
	};

	for (size_t i = 0; i < COUNT_OF(configs); i++) {
		assert_null(try_config(configs[i]));
		assert_null(strstr(reported, "replaces"));
	}
}

static void reports_keep_the_order_of_their_lines(void **state __always_unused)
{
	assert_null(try_config(CLIENT "verb x\nfoo\nmute x\nverb 1\n"));
	assert_ptr_equal(strstr(reported, "W test.conf:12: verb"), reported);
	assert_contains(strstr(reported, "E test.conf:13: foo"), "E test.conf:14: mute");
}

static void the_last_value_is_in_force(void **state __always_unused)
{
	struct config *config = valid_config(CLIENT "keepalive 10 60\nkeepalive 0 0\n"
					     "tun-mtu 1300\nlink-mtu 1400\n"
					     "auth-user-pass username-only\nauth-user-pass\n");

	assert_int_equal(config->ping, 0);
	assert_int_equal(config->ping_restart, CONFIG_UNSET);
	assert_int_equal(config->tun_mtu, 1351);
	assert_false(config->username_only);
	config_free(config);
}

/* A quoted text that begins with a word such as tun-mtu names an option. */
static void advice_names_only_options_that_work(void **state __always_unused)
{
	size_t count = 0;

	for (const struct unimplemented_options *o = unimplemented_options; o->names; o++) {
		for (const char *quote = o->reason; (quote = strstr(quote, " '")); quote++) {
			char name[48];

			if (o->action == UNIMPL_ACCEPT ||
			    sscanf(quote, " '%47[a-z0-9-]", name) != 1 || !strcmp(name, "openvpnd"))
				continue;
			if (!option_find(name))
				fail_msg("the advice for %s names '%s'", o->names, name);
			count++;
		}
	}
	assert_true(count > 10);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_replaced_value_is_only_a_warning),
		cmocka_unit_test(a_replaced_warning_is_dropped),
		cmocka_unit_test(only_the_same_value_is_replaced),
		cmocka_unit_test(reports_keep_the_order_of_their_lines),
		cmocka_unit_test(the_last_value_is_in_force),
		cmocka_unit_test(advice_names_only_options_that_work),
	};

	return cmocka_run_group_tests(tests, enter_scratch_dir, leave_scratch_dir);
}
