// SPDX-License-Identifier: MIT
/* The proxy options, and the handshakes in cases that real proxies seldom show. */
#include <stdlib.h>

#include "common/macros.h"
#include "config/plane.h"
#include "daemon_fixtures.h"
#include "transport/proxy.h"

#define TCP_CLIENT	CLIENT "proto tcp\n"
#define WHO		"HTTP/1.1 407 Who?\r\nProxy-Authenticate: "

static struct proxy_handshake handshake;

static void assert_has(const char *text, const char *part)
{
	if (!strstr(text, part))
		fail_msg("'%s' is not in '%s'", part, text);
}

/* Returns how many of the @len bytes of @reply the handshake took. */
static size_t converse(enum proxy_type type, bool udp, const char *reply, size_t len)
{
	size_t taken = 0;

	proxy_handshake_start(&handshake, &(struct proxy_request){ type, "a", 1, .udp = udp });
	while (taken < len && handshake.status == PROXY_PENDING) {
		handshake.output.left = 0;
		taken += proxy_handshake_input(&handshake, (uint8_t *)reply + taken, len - taken);
	}
	return taken;
}

#define http(reply)		converse(PROXY_HTTP, false, reply, sizeof(reply) - 1)
#define socks(udp, reply)	converse(PROXY_SOCKS, udp, reply, sizeof(reply) - 1)

static void assert_failed(const char *cause)
{
	assert_int_equal(handshake.status, PROXY_FAILED);
	assert_has(handshake.cause.text, cause);
}

static void nothing_after_the_reply_is_taken(void **state __always_unused)
{
	assert_int_equal(http("HTTP/1.1 100 Wait\r\n\r\nHTTP/1.1 200\nA: b\n\n\r\n"), 40);
	assert_int_equal(handshake.status, PROXY_OPEN);
	assert_int_equal(socks(false, "\5\0\5\0\0\3\2ab\0\1more"), 11);
	assert_int_equal(handshake.status, PROXY_OPEN);
}

static void bad_replies_are_named(void **state __always_unused)
{
	static char endless[2 * PROXY_MAX_REPLY] = "HTTP/1.1 200 ";

	http("HTTP/1.1 403 Not\033 here\r\n\r\n");
	assert_failed("refuses to connect: HTTP/1.1 403 Not? here");
	http("SSH-2.0");
	assert_failed("does not speak HTTP");
	http(WHO "Negotiate\r\nProxy-Authenticate: NTLM\r\n\r\n");
	assert_failed("by Negotiate or NTLM");
	assert_int_equal(http(endless), PROXY_MAX_REPLY);
	assert_failed("longer than the limit");

	socks(false, "HTTP/1.0 400");
	assert_failed("does not speak SOCKS 5");
	socks(false, "\5\1");
	assert_failed("accepts neither");
	socks(false, "\5\0\5\2");
	assert_failed("its rules do not allow");
	socks(false, "\5\0\5\0\0\7");
	assert_failed("malformed");
	socks(true, "\5\0\5\0\0\3\1a\0\1");
	assert_failed("no IP address and port");
}

static void relay_headers_are_checked(void **state __always_unused)
{
	const uint8_t whole[] = { 0, 0, 0, 1, 192, 0, 2, 1, 4, 170, 'x' };
	const uint8_t fragment[] = { 0, 0, 1, 1, 192, 0, 2, 1, 4, 170, 'x' };

	assert_int_equal(socks_header_len(whole, sizeof(whole)), 10);
	assert_int_equal(socks_header_len(whole, 9), 0);
	assert_int_equal(socks_header_len(fragment, sizeof(fragment)), 0);
}

static void only_the_relay_is_heard(void **state __always_unused)
{
	uint8_t datagram[] = { 0, 0, 0, 1, 192, 0, 2, 1, 4, 170, 'x' }, *data = datagram;
	struct socks_relay relay = { .endpoint.v4 = { AF_INET, .sin_port = 1 } };
	struct path from = { .remote.v4 = { AF_INET, .sin_port = 2 } };
	size_t len = sizeof(datagram);

	assert_false(relay_strip_header(&relay, &from, &data, &len));
	from.remote = relay.endpoint;
	assert_true(relay_strip_header(&relay, &from, &data, &len));
	assert_true(len == 1 && *data == 'x');
}

static void best_challenge_is_answered(void **state __always_unused)
{
	struct proxy_request request = {
		PROXY_HTTP, "2001:db8::1", 443, .username = "a\"b", .password = "c",
		.client_nonce = "0a",
	};

	http(WHO "Basic realm=\"x, Digest nonce=y\", Digest nonce=z, qop=auth-int\r\n\r\n");
	assert_int_equal(handshake.challenge.scheme, PROXY_SCHEME_BASIC);
	http(WHO "Basic, Digest nonce=m, Digest realm=\"r\",\r\n\tnonce=\"n\", opaque=\"\", qop=\"auth-int,auth\", algorithm=SHA-256\r\n\r\n");
	assert_int_equal(handshake.status, PROXY_WANTS_LOGIN);

	/* The response is what Python's hashlib gives for the formula of RFC 7616. */
	request.challenge = handshake.challenge;
	proxy_handshake_start(&handshake, &request);
	assert_string_equal(handshake.output.at,
			    "CONNECT [2001:db8::1]:443 HTTP/1.0\r\nHost: [2001:db8::1]:443\r\n"
			    "Proxy-Authorization: Digest username=\"a\\\"b\", realm=\"r\", nonce=\"n\", uri=\"[2001:db8::1]:443\", "
			    "response=\"89809592d81f4a4fa85d435b1d832323527461fb99e1fa5e73ac8c92ab1a1ac3\", "
			    "algorithm=SHA-256, qop=auth, nc=00000001, cnonce=\"0a\", opaque=\"\"\r\n\r\n");
}

static void long_logins_are_refused(void **state __always_unused)
{
	static char password[PROXY_MAX_REQUEST];
	struct proxy_request request = {
		PROXY_HTTP, "a", 1, .challenge.scheme = PROXY_SCHEME_BASIC, .username = "a",
		.password = password,
	};

	memset(password, 'x', sizeof(password) - 1);
	proxy_handshake_start(&handshake, &request);
	assert_failed("longer than the limit");
	password[PROXY_MAX_NAME + 1] = '\0';
	request.type = PROXY_SOCKS;
	proxy_handshake_start(&handshake, &request);
	assert_failed("may have 255 bytes");
}

static void mistakes_are_named(void **state __always_unused)
{
	static const char *const mistakes[][2] = {
		{ CLIENT "http-proxy p 1\n", "uses UDP, which 'http-proxy' cannot carry" },
		{ CLIENT "socks-proxy p\ndco\n", "which the module cannot do" },
		{ CLIENT "management-query-proxy\n", "needs 'management'" },
		{ TCP_CLIENT "http-proxy p 1 stdin ntlm\n", "NTLM is not supported" },
		{ TCP_CLIENT "http-proxy p 1 stdin ntlm2\n", "NTLM is not supported" },
		{ TCP_CLIENT "http-proxy http://p 1\n", "is not a host" },
		{ TCP_CLIENT "http-proxy p 1 absent\n", "http-proxy: cannot read 'absent'" },
		{ TCP_CLIENT "http-proxy p 1\nsocks-proxy p\n", "not be used with 'http-proxy'" },
		{ SERVER "socks-proxy p\n", "has no place in a server's options" },
	};

	for (size_t i = 0; i < COUNT_OF(mistakes); i++) {
		assert_null(try_config(mistakes[i][0]));
		assert_has(reported, mistakes[i][1]);
	}
}

static void blocks_inherit_the_proxy_and_keep_their_changes(void **state __always_unused)
{
	const struct proxy *first, *second;
	struct config *config;

	write_file("login", "a\nb\n");
	config = valid_config(TCP_CLIENT "http-proxy p 1 login\n"
			      "<connection>\nremote b\nhttp-proxy-option CUSTOM-HEADER A b\n</connection>\n"
			      "<connection>\nremote c\nhttp-proxy q 2\n</connection>\n");
	config_wipe_material(config);
	first = &config->remotes->next->config->proxy;
	second = &config->remotes->prev->config->proxy;
	assert_string_equal(first->login.text, "a\nb\n");
	assert_string_equal(first->http.headers[0], "A: b");
	assert_string_equal(second->host, "q");
	assert_null(second->login.text);
	assert_null(second->http.headers[0]);
	assert_null(config->proxy.http.headers[0]);
	config_free(config);
}

static void only_socks_with_udp_needs_tun(void **state __always_unused)
{
	static const char *const configs[][2] = {
		{ CLIENT "socks-proxy p\n", "socks-proxy" },
		{ CLIENT "management s unix\nmanagement-query-proxy\n", "" },
		{ TCP_CLIENT "management s unix\nmanagement-query-proxy\nsocks-proxy p\n", "" },
		{ CLIENT "<connection>\nremote b 1 tcp\nsocks-proxy p\n</connection>\n", "" },
	};

	for (size_t i = 0; i < COUNT_OF(configs); i++) {
		struct config *config = valid_config(configs[i][0]);
		const struct tun_reason *reason = config_tun_reason(config);

		assert_string_equal(reason ? reason->option : "", configs[i][1]);
		config_free(config);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(nothing_after_the_reply_is_taken),
		cmocka_unit_test(bad_replies_are_named),
		cmocka_unit_test(relay_headers_are_checked),
		cmocka_unit_test(only_the_relay_is_heard),
		cmocka_unit_test(best_challenge_is_answered),
		cmocka_unit_test(long_logins_are_refused),
		cmocka_unit_test(mistakes_are_named),
		cmocka_unit_test(blocks_inherit_the_proxy_and_keep_their_changes),
		cmocka_unit_test(only_socks_with_udp_needs_tun),
	};

	return cmocka_run_group_tests(tests, enter_scratch_dir, leave_scratch_dir);
}
