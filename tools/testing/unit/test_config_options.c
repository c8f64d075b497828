// SPDX-License-Identifier: MIT
/* What options mean, alone and together. */
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>
#include <utlist.h>

#include "config/parser.h"
#include "daemon_fixtures.h"

#define P2P	"dev tun\n" MATERIAL
#define HOOKS	"script-security 2\n"
#define FINGERPRINT(byte) \
	byte ":02:03:04:05:06:07:08:09:0a:0b:0c:0d:0e:0f:10:" \
	"11:12:13:14:15:16:17:18:19:1A:1B:1C:1D:1E:1F:20"

static void mistakes_come_with_a_remedy(void **state __always_unused)
{
	static const char *const cases[][2] = {
		{ SERVER "keepalvie 10 60", "did you mean 'keepalive'?" },
		{ SERVER "TLS_Crypt a", "did you mean 'tls-crypt'?" },
		{ SERVER "persist-keys", "did you mean 'persist-key'?" },
		{ SERVER "xyzzy", "check its spelling" },
		{ SERVER "up /bin/true", ":10: up: hooks are not allowed; add 'script-security 2'" },
		{ SERVER HOOKS "up /bin/true now", "with quotes around a command" },
		{ SERVER HOOKS "down true", ":11: down: cannot run 'true'" },
		{ SERVER HOOKS "tls-verify test.conf", "try 'chmod +x'" },
		{ SERVER HOOKS "up ''", "the command is empty" },
		{ SERVER HOOKS "chroot .\ndown /bin/true", "cannot run './bin/true'" },
		{ SERVER HOOKS "auth-user-pass-verify /bin/true env", "give via-env|via-file" },
		{ SERVER "script-security 2 system", "never run through a shell" },
		{ SERVER "verify-client-cert none", "needs 'auth-user-pass-verify'" },
		{ SERVER "username-as-common-name", "needs 'auth-user-pass-verify'" },
		{ SERVER "ccd-exclusive", "needs 'client-config-dir'" },
		{ SERVER "client-config-dir nowhere", "cannot use the directory 'nowhere'" },
		{ SERVER "status nowhere/status", ":10: status: cannot use the directory 'nowhere'" },
		{ SERVER "capath test.conf", "is not a directory" },
		{ SERVER "chroot .\ncapath /etc", "'./etc'" },
		{ SERVER "user no-such-user", "there is no user" },
		{ SERVER "group no-such-group", "there is no group" },
		{ SERVER "iroute 10.1.0.0 255.255.0.0", "move it to that client's file" },
		{ SERVER "redirect-gateway def1", "put it in 'push'" },
		{ SERVER "ifconfig-pool 10.8.0.9 10.8.0.20", "cannot be used with 'server'" },
		{ SERVER "ifconfig-pool 10.8.0.9 10.8.0.1", "the lower address first" },
		{ SERVER "management-hold", "needs 'management'" },
		{ SERVER "management ::1 7505\nmanagement-client-group root", "needs 'management PATH unix'" },
		{ SERVER "management sock unix nowhere", "cannot read 'nowhere'" },
		{ SERVER "status-version 4", "from 1 to 3" },
		{ SERVER "<peer-fingerprint>\n# nobody\n</peer-fingerprint>", "the block is empty" },
		{ SERVER "<peer-fingerprint>\n\n11:22\n</peer-fingerprint>", ":12: peer-fingerprint: '11:22' will not do" },
		{ SERVER "peer-fingerprint " FINGERPRINT("00:01"), "will not do" },
		{ SERVER "remote-cert-ku zz", "in hexadecimal" },
		{ SERVER "verify-x509-name a name\ntls-remote b", "cannot be used with 'tls-remote'" },
		{ SERVER "<pkcs12>\n!!!!\n</pkcs12>", "is not base64" },
		{ SERVER "dco\ndisable-dco", "cannot be used with 'disable-dco'" },
		{ SERVER "setenv A b c", "put it in quotes" },
		{ CLIENT "route 10.0.0.0/8", "give an IPv4 address" },
		{ CLIENT "route 10.0.0.256", "give an IPv4 address" },
		{ CLIENT "redirect-gateway def2", "'def2' will not do" },
		{ CLIENT "dhcp-option DNS resolver", "give an IPv4 address" },
		{ CLIENT "dns server 1 address 192.0.2.1:853", "only port 53" },
		{ CLIENT "dns server 1 transport DoT", "is not supported" },
		{ CLIENT "static-challenge Code 1", "needs 'auth-user-pass'" },
		{ CLIENT "local ::1 9 tcp", ":12: local: only a server names a protocol" },
		{ CLIENT "proto-force tcp", "leaves no remote" },
		{ CLIENT "tls-crypt test.conf\ntls-crypt-v2 test.conf", "cannot be used with 'tls-crypt'" },
		{ CLIENT "<connection>\n</connection>", ":12: connection: needs exactly one 'remote'" },
		{ CLIENT "<connection>\nremote a\nremote b\n</connection>", "needs exactly one" },
		{ CLIENT "<connection>\nremote a\nca b\n</connection>", ":14: ca: cannot differ between remotes" },
		{ CLIENT "<connection>\nremote a\nshaper 1300\n</connection>", ":14: shaper: not supported" },
		{ CLIENT "<connection>\nremote a\ntls-auth b\n</connection>", ":14: tls-auth: cannot read 'b'" },
		{ CLIENT "nobind\n<connection>\nremote a\nlport 9\n</connection>", "cannot be used with 'lport'" },
		{ P2P "tls-server\ntls-client", "cannot be used with 'tls-client'" },
		{ P2P "tls-server\nduplicate-cn", "is for a server of many clients" },
		{ P2P "tls-server\nverify-client-cert none", "needs 'server'" },
		{ CLIENT "remote\u00a0b", "a no-break space" },
		{ P2P "tls-client\nproto tcp-client", "add 'remote HOST PORT'" },
		{ "client\ndev tun\nremote a\n<ca>\n</ca>", "or log in with 'auth-user-pass'" },
	};

	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		assert_null(try_config(cases[i][0]));
		assert_contains(reported, cases[i][1]);
	}
}

static void what_openvpn_lets_pass_is_a_warning_at_most(void **state __always_unused)
{
	static const char *const cases[][2] = {
		{ CLIENT "push \"route 10.0.0.1\"", "push: has no effect except on a server" },
		{ SERVER "proto-force tcp", "proto-force: has no effect on a server" },
		{ SERVER "keepalive 10 604800", "so 43200 is used" },
		{ SERVER "push \u201cping 5\u201d", "a curly quote" },
		{ SERVER "mtu-test", "mtu-test: ignored: " },
		{ SERVER "keepalive 0 0\nping 5\nreneg-bytes -1\nport 0", "" },
	};

	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		config_free(valid_config(cases[i][0]));
		assert_contains(reported, cases[i][1]);
	}
}

static void a_port_may_be_a_service(void **state __always_unused)
{
	struct config *config = valid_config(CLIENT "rport https\nremote b openvpn");

	assert_int_equal(config->remotes->port, 443);
	assert_int_equal(config->remotes->next->port, 1194);
	config_free(config);
}

static void pools_are_openvpns(void **state __always_unused)
{
	static const char *const cases[][4] = {
		{ SERVER, "10.8.0.4", "10.8.0.251", "none" },
		{ SERVER "server 10.8.0.0 255.255.255.248", "10.8.0.4", "10.8.0.7", "none" },
		{ SERVER "topology subnet", "10.8.0.2", "10.8.0.254", "none" },
		{ SERVER "server 10.8.0.0 255.255.255.0 nopool\nserver-ipv6 fd00::/64",
		  "none", "none", "fd00::1000" },
		{ P2P "server-ipv6 fd00::/112", "none", "none", "fd00::2" },
		{ P2P "mode server\ntls-server\nifconfig 10.0.0.1 10.0.0.2\n"
		  "ifconfig-pool 10.0.0.8 10.0.0.15\nifconfig-ipv6 fd00::9/64\n"
		  "ifconfig-ipv6-pool fd00::/64", "10.0.0.8", "10.0.0.15", "fd00::1" },
	};

	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		struct config *config = valid_config(cases[i][0]);

		assert_true(config->is_server && config->tls_server);
		assert_ip(&config->pool_first, cases[i][1]);
		assert_ip(&config->pool_last, cases[i][2]);
		assert_ip(&config->pool_ipv6.ip, cases[i][3]);
		config_free(config);
	}
}

static void a_server_listens_on_every_local(void **state __always_unused)
{
	struct config *config = valid_config(SERVER "local 192.0.2.1\nlocal * 443 tcp6\nport 7");
	const struct local_address *first = config->locals, *second = first->next;

	assert_string_equal(first->host, "192.0.2.1");
	assert_int_equal(first->port, 7);
	assert_false(first->protocol.tcp);
	assert_null(second->host);
	assert_int_equal(second->port, 443);
	assert_int_equal(second->protocol.tcp_role, TCP_ROLE_SERVER);
	config_free(config);
}

static void a_client_binds_to_its_last_local(void **state __always_unused)
{
	struct config *config = valid_config(CLIENT "local 192.0.2.1\nlocal 192.0.2.2 9");

	assert_true(config->bind);
	assert_string_equal(config->local, "192.0.2.2");
	assert_int_equal(config->lport, 9);
	config_free(config);
}

static void p2p_binds_unless_it_is_a_tcp_client(void **state __always_unused)
{
	static const struct {
		const char *text;
		bool tls_server, bind;
	} cases[] = {
		{ P2P "tls-server", true, true },
		{ P2P "tls-server\nproto tcp", true, true },
		{ P2P "tls-client\nremote a", false, true },
		{ P2P "tls-client\nremote a\nnobind", false, false },
		{ P2P "tls-client\nremote a 1 tcp", false, false },
		{ P2P "tls-client\nproto tcp-server", false, true },
	};

	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		struct config *config = valid_config(cases[i].text);

		assert_true(config->is_p2p && !config->is_client && !config->is_server);
		assert_int_equal(config->tls_server, cases[i].tls_server);
		assert_int_equal(config->bind, cases[i].bind);
		assert_int_equal(!!config->locals, cases[i].bind);
		config_free(config);
	}
}

static void a_connection_takes_its_defaults_from_above(void **state __always_unused)
{
	struct config *config = valid_config(P2P "client\nremote-cert-tls server\nport 5\n"
		"<connection>\nremote a\nproto tcp\ntun-mtu 1300\nlport 9\n"
		"<tls-auth>\nown\n</tls-auth>\nkey-direction 1\n</connection>\n"
		"mssfix 1200\n<connection>\nremote b\n</connection>\n"
		"<tls-crypt>\nshared\n</tls-crypt>\nverb 4\nfloat\n");
	const struct remote *a = config->remotes, *b = a->next;
	struct config *derived = config_derive(a->config);

	assert_string_equal(reported, "W test.conf:30: float: has no effect on the <connection> blocks above it; move it before them\n");
	assert_int_equal(config->remote_count, 2);
	assert_true(a->protocol.tcp && !b->protocol.tcp);
	assert_true(a->port == 5 && b->port == 5);
	assert_true(a->config->tun_mtu == 1300 && b->config->tun_mtu == 1500);
	assert_true(!a->config->has_mssfix && b->config->has_mssfix);
	assert_true(a->config->bind && !b->config->bind && !b->config->may_float);
	assert_int_equal(a->config->locals->port, 9);
	assert_string_equal(a->config->tls_auth.text, "own\n");
	assert_null(a->config->tls_crypt.text);
	assert_int_not_equal(a->config->key_direction, b->config->key_direction);
	assert_string_equal(b->config->tls_crypt.text, "shared\n");

	config_wipe_material(config);
	config_free(config);
	assert_string_equal(derived->tls_auth.text, "");
	assert_true(derived->is_client && derived->verb == 4);
	config_free(derived);
}

static void proto_force_keeps_one_protocol(void **state __always_unused)
{
	struct config *config = valid_config(CLIENT "remote b 1 tcp4\nproto-force tcp");

	assert_int_equal(config->remote_count, 1);
	assert_string_equal(config->remotes->host, "b");
	config_free(config);
}

static void passwords_keep_their_spaces_and_nothing_else(void **state __always_unused)
{
	static const char *const forms[] = {
		CLIENT "auth-user-pass clean",
		CLIENT "auth-user-pass windows",
		CLIENT "<auth-user-pass>\nalice\n #s\xc3\xa9same \n</auth-user-pass>",
		CLIENT "  <auth-user-pass>\r\n  alice\r\n   #s\xc3\xa9same \r\n  </auth-user-pass>",
	};

	write_file("clean", "alice\n #s\xc3\xa9same \n");
	write_file("windows", "\xef\xbb\xbf" "alice\t\r\n\t #s\xc3\xa9same ");
	for (size_t i = 0; i < COUNT_OF(forms); i++) {
		struct config *config = valid_config(forms[i]);

		config_wipe_material(config);
		assert_string_equal(config->login.text, "alice\n #s\xc3\xa9same \n");
		config_free(config);
	}
}

static void pkcs12_is_bytes_from_a_file_or_a_block(void **state __always_unused)
{
	static const char *const forms[] = {
		"dev tun\ntls-server\npkcs12 bundle.p12",
		"dev tun\ntls-server\n<pkcs12>\nMIIN\r\n CiA=\n</pkcs12>",
	};

	write_file("bundle.p12", "\x30\x82\r\n ");
	for (size_t i = 0; i < COUNT_OF(forms); i++) {
		struct config *config = valid_config(forms[i]);

		assert_int_equal(config->pkcs12.len, 5);
		assert_memory_equal(config->pkcs12.text, "\x30\x82\r\n ", 5);
		config_free(config);
	}
}

static void fingerprints_add_up(void **state __always_unused)
{
	struct config *config = valid_config(SERVER
		"peer-fingerprint " FINGERPRINT("a0") "\n<peer-fingerprint>\n; bob\n"
		FINGERPRINT("A1") " # carol\n\n\t" FINGERPRINT("a2") "\n"
		FINGERPRINT("a3") "\n</peer-fingerprint>");

	assert_int_equal(config->peer_fingerprint_count, 4);
	for (size_t i = 0; i < 4; i++) {
		assert_int_equal(config->peer_fingerprints[i][0], 0xa0 + i);
		assert_int_equal(config->peer_fingerprints[i][31], 0x20);
	}
	config_free(config);
}

static void tls_remote_becomes_verify_x509_name(void **state __always_unused)
{
	struct config *config = valid_config(CLIENT "tls-remote /C=NL/CN=vpn");

	assert_string_equal(config->verify_x509_name, "C=NL, CN=vpn");
	assert_int_equal(config->verify_x509_match, NAME_MATCH_SUBJECT);
	config_free(config);

	config = valid_config(CLIENT "tls-remote vpn");
	assert_int_equal(config->verify_x509_match, NAME_MATCH_NAME_PREFIX);
	config_free(config);
}

static void a_command_is_split_like_a_line(void **state __always_unused)
{
	struct config *config = valid_config(SERVER HOOKS
		"auth-user-pass-verify \"/bin/true --id 'a b' $HOME\" via-file\n"
		"auth-gen-token 60 external-auth\nreneg-sec 500");
	char *const *argv = config->auth_user_pass_verify.argv;

	assert_string_equal(argv[2], "a b");
	assert_string_equal(argv[3], "$HOME");
	assert_null(argv[4]);
	assert_true(config->auth_via_file && config->auth_token_external);
	assert_int_equal(config->auth_token_lifetime, 60);
	assert_int_equal(config->auth_token_renewal, 500);
	config_free(config);
}

static void letter_case_of_algorithms_is_free(void **state __always_unused)
{
	struct config *config = valid_config(SERVER "proto TCP6-Server\nauth sha256\n"
		"data-ciphers-fallback aes-128-Gcm\ncompress STUB-V2\ndh None");

	assert_string_equal(reported, "");
	assert_int_equal(config->protocol.family, AF_INET6);
	assert_string_equal(config->fallback_cipher->name, "AES-128-GCM");
	assert_int_equal(config->compression.framing, OVPN_FRAMING_STUB_V2);
	config_free(config);
}

static void genkey_needs_no_other_option(void **state __always_unused)
{
	struct config *config;

	config = config_parse(3, (char *[]){ "--genkey", "--secret", "k" }, collect_report, NULL);
	assert_int_equal(config->genkey, GENKEY_SECRET);
	assert_string_equal(config->genkey_path, "k");
	config_free(config);

	assert_null(config_parse(2, (char *[]){ "--genkey", "tls-crypt-v2-client" },
				 collect_report, NULL));
	assert_contains(reported, "needs the server's key in 'tls-crypt-v2'");
}

static void a_running_daemon_stays_in_its_directory(void **state __always_unused)
{
	struct config *config;

	write_file("again.conf", SERVER HOOKS "cd elsewhere\nchroot jail\nup ./gone");
	config = config_parse_again(1, (char *[]){ "again.conf" }, collect_report);
	assert_non_null(config);
	config_free(config);
}

static void check_keys(const struct config *config, config_report_fn report)
{
	report(true, config->key.text);
}

static void check_reports_bad_keys_with_other_errors(void **state __always_unused)
{
	char *argv[] = { "--config", "test.conf", "--check" };

	assert_null(try_config(SERVER "verb x"));
	assert_null(config_parse(3, argv, collect_report, check_keys));
	assert_contains(reported, "E secret");

	assert_null(try_config(SERVER "ca nowhere"));
	assert_null(config_parse(3, argv, collect_report, check_keys));
	assert_null(strstr(reported, "E secret"));
}

static void a_later_cause_finds_its_line(void **state __always_unused)
{
	struct config *config = valid_config(SERVER "tls-ciphersuites a\ntls-cipher b");

	config_report_cause(config, collect_report, "tls-cipher: bad");
	config_report_cause(config, collect_report, "tls-groups: bad");
	assert_string_equal(reported, "E test.conf:11: tls-cipher: bad\nE tls-groups: bad\n");
	config_free(config);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(mistakes_come_with_a_remedy),
		cmocka_unit_test(what_openvpn_lets_pass_is_a_warning_at_most),
		cmocka_unit_test(a_port_may_be_a_service),
		cmocka_unit_test(pools_are_openvpns),
		cmocka_unit_test(a_server_listens_on_every_local),
		cmocka_unit_test(a_client_binds_to_its_last_local),
		cmocka_unit_test(p2p_binds_unless_it_is_a_tcp_client),
		cmocka_unit_test(a_connection_takes_its_defaults_from_above),
		cmocka_unit_test(proto_force_keeps_one_protocol),
		cmocka_unit_test(passwords_keep_their_spaces_and_nothing_else),
		cmocka_unit_test(pkcs12_is_bytes_from_a_file_or_a_block),
		cmocka_unit_test(fingerprints_add_up),
		cmocka_unit_test(tls_remote_becomes_verify_x509_name),
		cmocka_unit_test(a_command_is_split_like_a_line),
		cmocka_unit_test(letter_case_of_algorithms_is_free),
		cmocka_unit_test(genkey_needs_no_other_option),
		cmocka_unit_test(a_running_daemon_stays_in_its_directory),
		cmocka_unit_test(a_later_cause_finds_its_line),
		cmocka_unit_test(check_reports_bad_keys_with_other_errors),
	};

	return cmocka_run_group_tests(tests, enter_scratch_dir, leave_scratch_dir);
}
