// SPDX-License-Identifier: MIT
/* Options for one connection: from a server's push, or from a client's file. */
#include <stdlib.h>
#include <sys/stat.h>
#include <utlist.h>

#include "common/macros.h"
#include "daemon_fixtures.h"

#define SUBNET_SERVER \
	SERVER "topology subnet\nkeepalive 10 60\npush \"route 10.1.0.0\"\nsetenv A 1\n"

static const char *joined(const struct text_item *list)
{
	static char text[1024];
	const struct text_item *item;
	size_t len = 0;

	text[0] = '\0';
	DL_FOREACH(list, item)
		len += snprintf(text + len, sizeof(text) - len, "%s,", item->text);
	return text;
}

/* The base is freed first, so that ASan sees whether it is kept alive. */
static struct config *derive(const char *text)
{
	struct config *base = valid_config(text);
	struct config *config = config_derive(base);

	config_free(base);
	return config;
}

static struct config *pull(const char *text, const char *reply)
{
	struct config *config = derive(text);
	char copy[1024];

	snprintf(copy, sizeof(copy), "%s", reply);
	for (char *rest = copy; rest;)
		assert_true(config_apply_pushed(config, strsep(&rest, ","),
						collect_report));
	return config;
}

static bool apply(struct config *config, const char *text)
{
	reported[0] = '\0';
	return config_apply_client(config, "ccd/alice", text, strlen(text),
				   collect_report);
}

static void redirect_flags_add_up(void **state __always_unused)
{
	struct config *config = pull(CLIENT "redirect-gateway def1\n",
		"redirect-gateway bypass-dhcp,redirect-gateway autolocal,block-ipv6");

	assert_string_equal(reported, "");
	assert_int_equal(config->redirect, REDIRECT_ENABLED | REDIRECT_IPV4 |
					   REDIRECT_DEF1 | REDIRECT_AUTOLOCAL);
	assert_true(config->block_ipv6);
	config_free(config);

	config = pull(CLIENT, "redirect-gateway new-flag ipv6 !ipv4");
	assert_contains(reported, "W pushed option: redirect-gateway: 'new-flag'");
	assert_int_equal(config->redirect, REDIRECT_ENABLED | REDIRECT_IPV6);
	config_free(config);
}

static void name_servers_come_in_both_forms(void **state __always_unused)
{
	struct config *config = pull(CLIENT "dhcp-option DNS 192.0.2.1\n",
		"dns server 0 address 192.0.2.1:53 [2001:db8::1]:53 2001:db8::2,"
		"dhcp-option DOMAIN a.test,dns search-domains A.test b.test,"
		"dhcp-option DOMAIN-ROUTE .,dns server 0 resolve-domains c.test");

	assert_string_equal(reported, "");
	assert_ip(&config->dns_servers->prefix.ip, "192.0.2.1");
	assert_ip(&config->dns_servers->next->prefix.ip, "2001:db8::1");
	assert_ip(&config->dns_servers->next->next->prefix.ip, "2001:db8::2");
	assert_string_equal(joined(config->dns_domains), "a.test,b.test,");
	assert_string_equal(joined(config->dns_route_domains), ".,c.test,");
	assert_null(config->base->dns_servers->next);
	config_free(config);
}

static void a_malformed_domain_reaches_neither_host_nor_hook(void **state __always_unused)
{
	struct config *config = pull(CLIENT,
		"dhcp-option DOMAIN \"a b\",dhcp-option DOMAIN -x,dhcp-option DOMAIN a;b,"
		"dhcp-option DNS,dhcp-option NTP 192.0.2.9");

	assert_null(config->dns_domains);
	assert_string_equal(joined(config->foreign_options), "dhcp-option NTP 192.0.2.9,");
	config_free(config);
}

static void route_nopull_also_holds_back_name_servers(void **state __always_unused)
{
	struct config *config = pull(CLIENT "route-nopull\n",
		"dhcp-option DNS 192.0.2.1,block-ipv6,route-gateway 10.8.0.1");

	assert_null(config->dns_servers);
	assert_false(config->block_ipv6);
	assert_ip(&config->route_gateway, "10.8.0.1");
	config_free(config);
}

static void pushed_names_need_permission(void **state __always_unused)
{
	static const char reply[] =
		"route remote_host 255.255.255.255 net_gateway,route files.test";
	struct config *config = pull(CLIENT, reply);

	assert_contains(reported, "add 'allow-pull-fqdn'");
	assert_string_equal(config->routes->network_name, "remote_host");
	assert_null(config->routes->next);
	config_free(config);

	config = pull(CLIENT "allow-pull-fqdn\n", reply);
	assert_string_equal(config->routes->next->network_name, "files.test");
	config_free(config);
}

static void session_options_are_taken(void **state __always_unused)
{
	struct config *config = pull(CLIENT "ping-exit 5\n",
		"auth-token SESS_ID,auth-token-user YWxpY2U=,inactive 60 1000,"
		"ping-restart 30,setenv-safe PATH /x,setenv PATH /y,register-dns");

	assert_string_equal(reported, "W pushed option: setenv: a server may not set this; ignored\n");
	assert_string_equal(config->auth_token, "SESS_ID");
	assert_string_equal(config->auth_token_user, "alice");
	assert_true(config->inactive == 60 && config->inactive_bytes == 1000);
	assert_true(config->ping_restart == 30 && !config->ping_exit);
	assert_string_equal(config->setenv->name, "OPENVPN_PATH");
	assert_null(config->setenv->next);
	config_free(config);
}

static void a_client_file_changes_that_client_only(void **state __always_unused)
{
	struct config *config = derive(SUBNET_SERVER);

	write_file("group", "iroute-ipv6 fd00:1::5/48\n");
	assert_true(apply(config, "\xef\xbb\xbfifconfig-push\t10.8.0.9 255.255.255.0\r\n"
		"iroute 10.2.0.1 255.255.0.0 # office\r\nconfig group\r\n"
		"push-remove \"route \"\r\npush \"comp-lzo no\"\r\n"
		"keepalive 5 20\r\nsetenv A 2"));
	assert_string_equal(reported, "");
	assert_ip(&config->ifconfig_push_local, "10.8.0.9");
	assert_ip(&config->iroutes->prefix.ip, "10.2.0.0");
	assert_ip(&config->iroutes->next->prefix.ip, "fd00:1::");
	assert_string_equal(joined(config->push),
		"route-gateway 10.8.0.1,topology subnet,comp-lzo no,ping 5,ping-restart 20,");
	assert_int_equal(config->compression.framing, OVPN_FRAMING_LZO_STUB);
	assert_int_equal(config->ping_restart, 40);
	assert_string_equal(config->setenv->value, "2");

	assert_true(apply(config, "push-reset\npush \"route 10.3.0.0\"\ndisable"));
	assert_string_equal(joined(config->push), "route 10.3.0.0,");
	assert_true(config->disable && !config->base->disable);
	assert_string_equal(joined(config->base->push),
		"route 10.1.0.0,route-gateway 10.8.0.1,topology subnet,ping 10,ping-restart 60,");
	assert_string_equal(config->base->setenv->value, "1");
	config_free(config);
}

static void a_bad_client_file_refuses_the_client(void **state __always_unused)
{
	static const char *const cases[][2] = {
		{ "\ndisbale", "E ccd/alice:2: disbale: unknown option; did you mean 'disable'?" },
		{ "Disable", "did you mean 'disable'?" },
		{ "\u201cdisable\u201d", "unknown option" },
		{ "disable \"for now", "never closed" },
		{ "setenv opt disable now", "wrong number of arguments" },
		{ "ifconfig-push 10.8.0.9", "wrong number of arguments" },
		{ "auth-gen-token 1h", "give a whole number" },
		{ "session-timeout 1h", "give a whole number" },
		{ "<note>\ndisable", "never closed" },
		{ "verify-x509-name alice name", "cannot be set for one client" },
		{ "config .", "not a regular file" },
		{ "config missing", "cannot read 'missing'" },
	};
	struct config *config = derive(SUBNET_SERVER);

	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		assert_false(apply(config, cases[i][0]));
		assert_contains(reported, cases[i][1]);
	}
	assert_false(config_apply_client(config, "x", "d\0i\0", 4, collect_report));

	assert_true(apply(config, "route 10.2.0.0 255.255.0.0"));
	assert_contains(reported, "W ccd/alice:1: route: cannot be set for one client");
	assert_null(config->routes);
	config_free(config);
}

static void a_bad_line_not_about_access_is_skipped(void **state __always_unused)
{
	static const char *const lines[] = {
		"iroute 10.2.0.0/16", "iroute", "irotue 10.2.0.0", "Welcome, alice!",
		"push \"a,b\"", "push \"route 10.2.0.0", "push \"echo C:\\temp\"",
		"push \"compress zip\"", "comp-lzo maybe", "shaper 1000", "</note>",
		"data-ciphers BF-CBC:nonsense", "data-ciphers-fallback nonsense",
		"inactive 60 lots", "keepalive 10 10", "push \"auth-token %0600d\"",
		"push \"auth-token %05000d\"",
	};
	char line[6000], text[6100];

	for (size_t i = 0; i < COUNT_OF(lines); i++) {
		struct config *config = derive(SUBNET_SERVER "data-ciphers-fallback AES-256-GCM\n");
		const char *mark = strchr(lines[i], '%');

		if (mark)
			snprintf(line, sizeof(line), "push \"auth-token %0*ld\"",
				 (int)strtol(mark + 1, NULL, 10), 0L);
		snprintf(text, sizeof(text), "setenv A 2\n%s\niroute 10.3.0.1", mark ? line : lines[i]);
		assert_true(apply(config, text));
		assert_contains(reported, "W ccd/alice:2: ");
		assert_contains(reported, "(the line is skipped)");

		assert_ip(&config->iroutes->prefix.ip, "10.3.0.1");
		assert_string_equal(joined(config->push),
			"route 10.1.0.0,route-gateway 10.8.0.1,topology subnet,ping 10,ping-restart 60,");
		assert_memory_equal(config->ciphers, config->base->ciphers,
				    sizeof(config->ciphers));
		assert_true(config->fallback_cipher && !config->inactive);
		assert_int_equal(config->compression.framing, OVPN_FRAMING_NONE);
		config_free(config);
	}
}

static void no_number_of_bad_lines_hides_disable(void **state __always_unused)
{
	struct config *config = derive(SUBNET_SERVER);
	char text[2048], *end = text;

	for (int i = 0; i < 2 * CONFIG_MAX_ERRORS; i++)
		end = stpcpy(end, "iroute\n");
	stpcpy(end, "disable\n");
	assert_true(apply(config, text));
	assert_true(config->disable);
	assert_contains(reported, "any more are not shown");
	config_free(config);
}

static void check_reads_the_client_files(void **state __always_unused)
{
	struct config *config;

	assert_int_equal(mkdir("ccd", 0700), 0);
	write_file("ccd/bob", "ifconfig-push nonsense\n");
	config_free(valid_config(SERVER "client-config-dir ccd"));
	assert_string_equal(reported, "");

	config = config_parse(3, (char *[]){ "--config", "test.conf", "--check" },
			      collect_report, NULL);
	assert_non_null(config);
	assert_contains(reported, "W ccd/bob:1: ifconfig-push: ");
	assert_contains(reported, "this client would be refused");
	config_free(config);
}

static void a_connection_block_has_its_own_limits(void **state __always_unused)
{
	struct config *config = valid_config(CLIENT "<connection>\nremote a\nmax-packet-size 600\n"
					     "connect-retry 2 7\n</connection>\n");
	const struct config *own = config->remotes->prev->config;

	assert_int_equal(own->max_packet_size, 600);
	assert_int_equal(own->connect_retry_cap, 7);
	assert_true(own->has_connect_retry_cap);
	assert_int_equal(config->max_packet_size, 0);
	assert_false(config->has_connect_retry_cap);
	config_free(config);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(redirect_flags_add_up),
		cmocka_unit_test(name_servers_come_in_both_forms),
		cmocka_unit_test(a_malformed_domain_reaches_neither_host_nor_hook),
		cmocka_unit_test(route_nopull_also_holds_back_name_servers),
		cmocka_unit_test(pushed_names_need_permission),
		cmocka_unit_test(session_options_are_taken),
		cmocka_unit_test(a_client_file_changes_that_client_only),
		cmocka_unit_test(a_bad_client_file_refuses_the_client),
		cmocka_unit_test(a_bad_line_not_about_access_is_skipped),
		cmocka_unit_test(no_number_of_bad_lines_hides_disable),
		cmocka_unit_test(check_reads_the_client_files),
		cmocka_unit_test(a_connection_block_has_its_own_limits),
	};

	return cmocka_run_group_tests(tests, enter_scratch_dir, leave_scratch_dir);
}
