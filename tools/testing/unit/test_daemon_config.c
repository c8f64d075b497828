// SPDX-License-Identifier: MIT
/* The lexer, the parser, and the options that a server may push. */
#include <stdlib.h>
#include <unistd.h>
#include <utlist.h>

#include "common/lexer.h"
#include "common/textfile.h"
#include "config/parser.h"
#include "daemon_fixtures.h"

static const char *split(const char *text)
{
	static char joined[256];
	struct words words;
	const char *problem;
	char line[256];
	size_t len = 0;

	snprintf(line, sizeof(line), "%s", text);
	problem = lexer_split(line, &words);
	joined[0] = '\0';
	for (int i = 0; i < words.count; i++)
		len += snprintf(joined + len, sizeof(joined) - len, "[%s]",
				words.word[i]);
	return problem ?: joined;
}

static void lines_split_as_in_openvpn(void **state __always_unused)
{
	assert_string_equal(split(" a\tb  c "), "[a][b][c]");
	assert_string_equal(split("a b # c"), "[a][b]");
	assert_string_equal(split("; a"), "");
	assert_string_equal(split("a b#c d;e"), "[a][b#c][d;e]");
	assert_string_equal(split("a \"b # 'c'\" ''"), "[a][b # 'c'][]");
	assert_string_equal(split("a 'b\\c \"d\"'"), "[a][b\\c \"d\"]");
	assert_string_equal(split("a b\\ c \"\\\"\\\\\""), "[a][b c][\"\\]");
	assert_contains(split("ca C:\\keys"), "backslash");
	assert_contains(split("a b\\"), "backslash");
	assert_contains(split("a \"b"), "never closed");
	assert_contains(split("1 2 3 4 5 6 7 8 9 a b c d e f g h"), "16 words");
}

static void defaults_are_openvpns(void **state __always_unused)
{
	struct config *config = valid_config(CLIENT);

	assert_string_equal(reported, "");
	assert_true(config->is_client && !config->is_server && !config->bind);
	assert_int_equal(config->remotes->port, 1194);
	assert_false(config->remotes->protocol.tcp);
	assert_int_equal(config->tun_mtu, 1500);
	assert_int_equal(config->reneg_sec, 3600);
	assert_false(config->has_mssfix);
	assert_string_equal(config->ciphers[0]->name, "AES-256-GCM");
	assert_string_equal(config->ciphers[2]->name, "CHACHA20-POLY1305");
	assert_null(config->ciphers[3]);
	config_free(config);
}

static void files_read_alike_however_they_were_saved(void **state __always_unused)
{
	static const char *const forms[] = {
		"port 7\n<tls-crypt>\na\nb\n</tls-crypt>\n",
		"\xef\xbb\xbfport 7\r\n<tls-crypt>\r\na\r\nb\r\n</tls-crypt>",
		"port 7\r<tls-crypt>\ra\rb\r</tls-crypt>\r",
		"\t--port\t7 \n  <tls-crypt> # key\n  a\n  b\n  </tls-crypt> \n",
		"port 7\ntls-crypt windows.key",
		"port 7\ntls-crypt [inline]\n<tls-crypt>\na\nb\n</tls-crypt>\n",
	};

	write_file("windows.key", "\xef\xbb\xbf" "a\r\nb");
	for (size_t i = 0; i < COUNT_OF(forms); i++) {
		struct config *config;

		write_file("form.conf", forms[i]);
		config = valid_config(SERVER "config form.conf\n");
		assert_int_equal(config->lport, 7);
		assert_string_equal(config->tls_crypt.text, "a\nb\n");
		config_free(config);
	}
}

static void the_command_line_and_files_mix_and_the_last_wins(void **state __always_unused)
{
	char *argv[] = { "--verb", "2", "--port", "1", "--config", "test.conf",
			 "--verb", "4", "--push", "route 10.1.0.0 255.255.0.0",
			 "--check" };
	struct config *config;

	write_file("test.conf", SERVER "verb 3\nport 2\n");
	config = config_parse(COUNT_OF(argv), argv, collect_report, NULL);
	assert_non_null(config);
	assert_int_equal(config->verb, 4);
	assert_int_equal(config->lport, 2);
	assert_true(config->check);
	assert_string_equal(config->push->text, "route 10.1.0.0 255.255.0.0");
	config_free(config);

	config = config_parse(1, (char *[]){ "test.conf" }, collect_report, NULL);
	assert_non_null(config);
	config_free(config);

	assert_null(config_parse(3, (char *[]){ "--port", "1", "2" }, collect_report, NULL));
	assert_contains(reported, "E command line: port: wrong number of arguments; write 'port PORT'");
}

static void assert_refused(const char *text, const char *message)
{
	assert_null(try_config(text));
	assert_contains(reported, message);
}

static void mistakes_are_named_with_file_line_and_remedy(void **state __always_unused)
{
	static const char *const cases[][2] = {
		{ SERVER "prot udp", "E test.conf:10: prot: unknown option; did you mean 'proto'?" },
		{ SERVER "port 65536", ":10: port: '65536' will not do; give a whole number from 0 to 65535" },
		{ SERVER "port -1", "'-1' will not do" },
		{ SERVER "port 1x", "'1x' will not do" },
		{ SERVER "proto udp-server", "give udp, tcp" },
		{ SERVER "proto tcp-client", ":10: proto: a server cannot be a TCP client" },
		{ SERVER "keepalive 10 15", "at least twice" },
		{ SERVER "keepalive 10 60\nping 5", ":11: ping: cannot be used with 'keepalive'" },
		{ SERVER "server 10.8.0.1 255.255.255.0", "the network's own address" },
		{ SERVER "server 10.0.0.0 255.0.0.0", "from /16 to /29" },
		{ SERVER "server 10.8.0.0 255.0.255.0", "give a netmask" },
		{ SERVER "server-ipv6 fd00::/48", "from /64 to /124" },
		{ SERVER "remote a", ":10: remote: has no place in a server's" },
		{ CLIENT "duplicate-cn", ":12: duplicate-cn: has no place in a client's" },
		{ SERVER "push \"a,b\"", ":10: push: " },
		{ SERVER "push \"comp-lzo maybe\"", "there is no mode 'maybe'" },
		{ SERVER "compress snappy", "there is no mode 'snappy'" },
		{ SERVER "dev tap0", ":10: dev: tap (layer 2)" },
		{ SERVER "dev a/b", "cannot name a device" },
		{ SERVER "data-ciphers AES-256-CFB", "no supported cipher is left" },
		{ SERVER "data-ciphers AES-256-GMC", "there is no cipher 'AES-256-GMC'" },
		{ SERVER "auth SHA3000", "no digest" },
		{ SERVER "mssfix 1400 mut", "give mtu|fixed" },
		{ SERVER "tls-version-min 1.3\ntls-version-max 1.2", "below tls-version-min" },
		{ SERVER "ca nowhere.crt", ":10: ca: cannot read 'nowhere.crt': No such file" },
		{ SERVER "<tls-auth>\n</tls-auth>\n<tls-crypt>\n</tls-crypt>", ":12: tls-crypt: cannot be used with 'tls-auth'" },
		{ SERVER "<tls-auth>\n</tls-crypt>", ":10: <tls-auth> is never closed" },
		{ SERVER "</ca>", "closes no block" },
		{ SERVER "<port>\n</port>", "cannot be an inline block" },
		{ SERVER "check", "belongs on the command line" },
		{ CLIENT "nobind\nlocal ::1", "cannot be used with 'local'" },
		{ CLIENT "remote a 1 tcp-server", ":12: remote: a client cannot be a TCP server" },
		{ "dev tun\n" MATERIAL, "E test.conf: no role is given" },
		{ "client\n", "add 'remote HOST PORT'" },
	};

	for (size_t i = 0; i < COUNT_OF(cases); i++)
		assert_refused(cases[i][0], cases[i][1]);
}

static void every_problem_is_reported_at_once(void **state __always_unused)
{
	assert_refused("client\nfoo\nverb x\n", ":2: foo");
	assert_contains(reported, ":3: verb");
	assert_contains(reported, "add 'ca FILE'");
}

static void refused_options_cannot_be_ignored(void **state __always_unused)
{
	assert_refused(SERVER "port-share 127.0.0.1 80", ":10: port-share: not supported");
	assert_refused(SERVER "setenv opt port-share 127.0.0.1 80", "not supported");
	assert_refused(SERVER "setenv opt plugin pam.so", ":10: plugin: there is no 'pam.so'");
	assert_refused(SERVER "ignore-unknown-option shaper\nshaper 1", "not supported");
	assert_refused(CLIENT "setenv FORWARD_COMPATIBLE 1\nshaper 1300",
		       "not supported");

	config_free(valid_config(CLIENT "persist-key\ncipher BF-CBC\nsetenv opt block-outside-dns\n"));
	assert_string_equal(reported, "");
	config_free(valid_config(CLIENT "ignore-unknown-option a b\nb\nsetenv opt c\n"));
	assert_string_equal(reported,
			    "W test.conf:13: b: unknown option, ignored\n"
			    "W test.conf:14: c: unknown option, ignored\n");
}

static void secrets_stay_out_of_messages_and_are_wiped(void **state __always_unused)
{
	struct config *config;

	assert_refused(SERVER "-----BEGIN PRIVATE KEY-----\nMIIEsecret\n",
		       "outside an inline block");
	assert_null(strstr(reported, "MIIE"));

	config = valid_config(SERVER);
	assert_string_equal(config->key.text, "secret\n");
	config_wipe_material(config);
	assert_memory_equal(config->key.text, "\0\0\0\0\0\0\0", 7);
	config_free(config);
}

static void input_past_a_limit_is_refused(void **state __always_unused)
{
	char *text = calloc(1, TEXTFILE_MAX_SIZE + 2);

	assert_refused("config test.conf\nconfig test.conf\n", "include itself");
	assert_refused("config /dev/zero", "larger than the limit");
	assert_refused("config .", "Is a directory");

	write_file("utf16.conf", "\xff\xfe" "d");
	assert_int_equal(truncate("utf16.conf", 4), 0);
	assert_refused("config utf16.conf", "save it as UTF-8");

	memset(text, '#', CONFIG_MAX_LINE + 1);
	assert_refused(text, ":1: the line is longer than the limit");
	for (size_t i = 0; i < TEXTFILE_MAX_SIZE; i++)
		text[i] = i % 2 ? '\n' : 'x';
	assert_refused(text, "too many errors");
	text[TEXTFILE_MAX_SIZE] = '\n';
	assert_refused(text, "larger than the limit");
	free(text);
}

static void cipher_lists_keep_what_is_supported_in_order(void **state __always_unused)
{
	struct config *config = valid_config(SERVER
		"data-ciphers aes-128-gcm\n"
		"ncp-ciphers chacha20-poly1305:BF-CBC:?NEW:AES-192-GCM:DEFAULT\n");

	assert_contains(reported, "W test.conf:11: ncp-ciphers: BF-CBC is left out");
	assert_string_equal(config->ciphers[0]->name, "CHACHA20-POLY1305");
	assert_string_equal(config->ciphers[1]->name, "AES-192-GCM");
	assert_string_equal(config->ciphers[2]->name, "AES-256-GCM");
	assert_string_equal(config->ciphers[3]->name, "AES-128-GCM");
	assert_null(config->ciphers[4]);
	config_free(config);
}

static void remotes_take_what_they_lack_from_later_lines(void **state __always_unused)
{
	struct config *config = valid_config(CLIENT
		"remote b 443 udp4\nport 5000\nproto tcp6-client\n");
	const struct remote *first = config->remotes, *second = first->next;

	assert_int_equal(first->port, 5000);
	assert_true(first->protocol.tcp);
	assert_int_equal(first->protocol.family, AF_INET6);
	assert_int_equal(second->port, 443);
	assert_false(second->protocol.tcp);
	assert_int_equal(second->protocol.family, AF_INET);
	assert_false(config->bind);
	config_free(config);
}

static void mssfix_has_openvpns_forms(void **state __always_unused)
{
	static const struct {
		const char *text;
		bool given;
		struct proto_mssfix mssfix;
	} cases[] = {
		{ SERVER "mssfix", false, { 0 } },
		{ SERVER "mssfix 0", true, { 0 } },
		{ SERVER "mssfix 1300", true, { 1300, PROTO_MSSFIX_PAYLOAD } },
		{ SERVER "mssfix 1300 mtu", true, { 1300, PROTO_MSSFIX_MTU } },
		{ SERVER "mssfix 1300 fixed", true, { 1300, PROTO_MSSFIX_FIXED } },
	};

	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		struct config *config = valid_config(cases[i].text);

		assert_int_equal(config->has_mssfix, cases[i].given);
		assert_int_equal(config->mssfix.size, cases[i].mssfix.size);
		assert_int_equal(config->mssfix.mode, cases[i].mssfix.mode);
		config_free(config);
	}
}

static const char *pushes(const struct config *config)
{
	static char joined[512];
	const struct text_item *item;
	size_t len = 0;

	DL_FOREACH(config->push, item)
		len += snprintf(joined + len, sizeof(joined) - len, "%s,", item->text);
	return joined;
}

static void server_expands_as_in_openvpn(void **state __always_unused)
{
	struct config *config = valid_config(SERVER
		"topology subnet\nkeepalive 10 60\nserver-ipv6 fd00::/64\npush comp-lzo no\n");

	assert_string_equal(pushes(config), "comp-lzo no,route-gateway 10.8.0.1,topology subnet,ping 10,ping-restart 60,");
	assert_int_equal(config->ping_restart, 120);
	assert_int_equal(config->compression.framing, OVPN_FRAMING_LZO_STUB);
	assert_ip(&config->ifconfig_local, "10.8.0.1");
	assert_ip(&config->ifconfig_ipv6.ip, "fd00::1");
	assert_null(config->routes);
	config_free(config);

	config = valid_config(SERVER);
	assert_string_equal(pushes(config), "route 10.8.0.1,topology net30,");
	assert_ip(&config->ifconfig_peer_or_mask, "10.8.0.2");
	assert_int_equal(config->routes->network.len, 24);
	config_free(config);
}

static void no_option_is_listed_twice_or_without_help(void **state __always_unused)
{
	size_t count = 0;

	for_each_option(o) {
		assert_ptr_equal(option_find(o->name), o);
		assert_null(unimplemented_find(o->name));
		assert_true(strlen(o->help) > 0);
		count++;
	}
	assert_true(count < PARSER_MAX_OPTIONS);
}

static void pushed_options_change_the_copy_only(void **state __always_unused)
{
	static const char *const options[] = {
		"ifconfig 10.8.0.2 255.255.255.0", "topology subnet", "ping 3",
		"ifconfig-ipv6 fd00::1000/112 fd00::1", "tun-mtu 1400",
		"route 10.1.0.0 255.255.0.0 net_gateway 7", "route-ipv6 2000::/3",
		"block-outside-dns", "",
	};
	struct config *base = valid_config(CLIENT "route 10.9.9.9\n");
	struct config *config = config_derive(base);
	const struct route *route;

	for (size_t i = 0; i < COUNT_OF(options); i++)
		assert_true(config_apply_pushed(config, options[i], collect_report));
	assert_string_equal(reported, "");
	assert_ip(&config->ifconfig_local, "10.8.0.2");
	assert_int_equal(config->ifconfig_ipv6.len, 112);
	assert_int_equal(config->ping, 3);
	assert_int_equal(config->tun_mtu, 1400);

	assert_int_equal(config->routes->network.len, 32);
	route = config->routes->next;
	assert_int_equal(route->network.len, 16);
	assert_int_equal(route->via, ROUTE_VIA_NET);
	assert_int_equal(route->metric, 7);
	assert_ip(&route->next->network.ip, "2000::");
	config_free(config);

	assert_null(base->routes->next);
	assert_int_equal(base->tun_mtu, 1500);
	config_free(base);
}

static void a_server_is_trusted_with_few_options(void **state __always_unused)
{
	static const char *const options[] = {
		"config /dev/null", "cd /", "log x", "setenv opt verb 9", "verb 9",
		"remote elsewhere", "no-such\x1b[2J", "up /bin/true",
		"route 10.0.0.0 junk", "tun-mtu 1", "ping", "route \"10.0.0.0",
	};
	struct config *base = valid_config(CLIENT);
	struct config *config = config_derive(base);

	for (size_t i = 0; i < COUNT_OF(options); i++) {
		reported[0] = '\0';
		assert_true(config_apply_pushed(config, options[i], collect_report));
		assert_memory_equal(reported, "W pushed option: ", 17);
		assert_null(strchr(reported, '\x1b'));
	}
	assert_int_equal(config->verb, 1);
	assert_int_equal(config->tun_mtu, 1500);
	assert_null(config->log_path);
	assert_null(config->routes);
	assert_null(config->remotes->next);
	assert_null(config->up.argv);
	config_free(config);
	config_free(base);
}

static void filters_and_route_nopull_hold_pushed_options_back(void **state __always_unused)
{
	struct config *config = valid_config(CLIENT "route-nopull\n"
		"pull-filter accept \"ping 5\"\npull-filter ignore ping\n"
		"pull-filter reject tun-mtu\n");

	assert_int_equal(config_filter_pushed(config, "ping 5"), PULL_ACCEPT);
	assert_int_equal(config_filter_pushed(config, " ping 6"), PULL_IGNORE);
	assert_int_equal(config_filter_pushed(config, "tun-mtu 9"), PULL_REJECT);
	assert_int_equal(config_filter_pushed(config, "route 1.2.3.4"), PULL_IGNORE);
	assert_int_equal(config_filter_pushed(config, "sndbuf 9"), PULL_ACCEPT);

	assert_true(config_apply_pushed(config, "route 10.0.0.1", collect_report));
	assert_true(config_apply_pushed(config, "redirect-gateway", collect_report));
	assert_null(config->routes);
	assert_int_equal(config->redirect, 0);
	config_free(config);
}

static void quotes_and_blanks_do_not_get_past_a_filter(void **state __always_unused)
{
	struct config *config = valid_config(CLIENT "pull-filter reject redirect-gateway\n"
		"pull-filter ignore \"dhcp-option DNS\"\n"
		"pull-filter ignore 'setenv-safe A \"b'\n"
		"pull-filter accept dhcp-option\npull-filter reject \"\"\n");

	assert_int_equal(config_filter_pushed(config, "'redirect-gateway' def1"), PULL_REJECT);
	assert_int_equal(config_filter_pushed(config, "dhcp-option  DNS 10.0.0.1"), PULL_IGNORE);
	assert_int_equal(config_filter_pushed(config, "dhcp-option \"DNS\"10.0.0.1"), PULL_IGNORE);
	assert_int_equal(config_filter_pushed(config, "setenv-safe A \"b c\""), PULL_IGNORE);
	assert_int_equal(config_filter_pushed(config, "dhcp-option  DOMAIN a.test"), PULL_ACCEPT);
	assert_int_equal(config_filter_pushed(config, "dns search-domains a.test"), PULL_REJECT);
	config_free(config);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(lines_split_as_in_openvpn),
		cmocka_unit_test(defaults_are_openvpns),
		cmocka_unit_test(files_read_alike_however_they_were_saved),
		cmocka_unit_test(the_command_line_and_files_mix_and_the_last_wins),
		cmocka_unit_test(mistakes_are_named_with_file_line_and_remedy),
		cmocka_unit_test(every_problem_is_reported_at_once),
		cmocka_unit_test(refused_options_cannot_be_ignored),
		cmocka_unit_test(secrets_stay_out_of_messages_and_are_wiped),
		cmocka_unit_test(input_past_a_limit_is_refused),
		cmocka_unit_test(cipher_lists_keep_what_is_supported_in_order),
		cmocka_unit_test(remotes_take_what_they_lack_from_later_lines),
		cmocka_unit_test(mssfix_has_openvpns_forms),
		cmocka_unit_test(server_expands_as_in_openvpn),
		cmocka_unit_test(no_option_is_listed_twice_or_without_help),
		cmocka_unit_test(pushed_options_change_the_copy_only),
		cmocka_unit_test(a_server_is_trusted_with_few_options),
		cmocka_unit_test(filters_and_route_nopull_hold_pushed_options_back),
		cmocka_unit_test(quotes_and_blanks_do_not_get_past_a_filter),
	};

	return cmocka_run_group_tests(tests, enter_scratch_dir, leave_scratch_dir);
}
