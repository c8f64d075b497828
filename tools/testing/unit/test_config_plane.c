// SPDX-License-Identifier: MIT
/* The options of the legacy formats, and the data plane that a config needs. */
#include "common/macros.h"
#include "config/plane.h"
#include "daemon_fixtures.h"

static void only_what_needs_tun_leaves_the_module(void **state __always_unused)
{
	static const struct {
		const char *text, *option;
	} cases[] = {
		{ CLIENT "comp-lzo\nallow-compression yes\ncipher AES-256-CBC", "" },
		{ SERVER "compress lz4\ndata-ciphers AES-256-CBC:AES-256-GCM", "" },
		{ SERVER "data-ciphers-fallback AES-256-CBC", "" },
		{ SERVER "data-ciphers aes-128-cbc:BF-CBC", "data-ciphers" },
		{ SERVER "fragment 1300", "fragment" },
		{ SERVER "fragment 1300\nproto tcp", "" },
		{ CLIENT "fragment 1300 mtu", "fragment" },
		{ CLIENT "fragment 1300\nproto tcp", "" },
		{ CLIENT "fragment 1300\nfragment 0", "" },
		{ CLIENT "<connection>\nremote a\nfragment 1300\n</connection>", "fragment" },
	};

	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		struct config *config = valid_config(cases[i].text);
		const struct tun_reason *reason = config_tun_reason(config);

		assert_string_equal(reason ? reason->option : "", cases[i].option);
		config_free(config);
	}
}

static void contradictions_are_refused(void **state __always_unused)
{
	static const char *const cases[][2] = {
		{ CLIENT "dco\nfragment 1300", ":12: dco: the kernel module lacks 'fragment'" },
		{ SERVER "dco\ndata-ciphers AES-256-CBC", "or change 'data-ciphers'" },
		{ CLIENT "allow-compression no\ncomp-lzo", ":12: allow-compression: 'no' forbids" },
		{ CLIENT "data-ciphers AES-256-CBC\nauth none", "auth: AES-CBC needs a digest" },
		{ CLIENT "data-ciphers BF-CBC:none", "no supported cipher is left" },
		{ CLIENT "fragment 67", "give at least 68" },
	};

	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		assert_null(try_config(cases[i][0]));
		assert_contains(reported, cases[i][1]);
	}
	config_free(valid_config(CLIENT "allow-compression no\ncomp-lzo\ncomp-lzo no"));
}

static void cbc_is_never_used_without_a_digest(void **state __always_unused)
{
	struct config *config = valid_config(CLIENT
		"auth none\ndata-ciphers AES-128-CBC:AES-128-GCM\ncipher AES-128-CBC");

	assert_string_equal(config->ciphers[0]->name, "AES-128-GCM");
	assert_null(config->ciphers[1]);
	assert_null(config->fallback_cipher);
	config_free(config);
}

static void cipher_is_no_fallback_on_a_server(void **state __always_unused)
{
	struct config *config = valid_config(SERVER "cipher AES-256-CBC");

	assert_null(config->fallback_cipher);
	config_free(config);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(only_what_needs_tun_leaves_the_module),
		cmocka_unit_test(contradictions_are_refused),
		cmocka_unit_test(cbc_is_never_used_without_a_digest),
		cmocka_unit_test(cipher_is_no_fallback_on_a_server),
	};

	return cmocka_run_group_tests(tests, enter_scratch_dir, leave_scratch_dir);
}
