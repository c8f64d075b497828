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

#define ONE_CIPHER SERVER "data-ciphers AES-128-GCM\n"

static void compat_mode_widens_the_ciphers(void **state __always_unused)
{
	static const struct {
		const char *text;
		bool listed, fallback;
	} cases[] = {
		{ ONE_CIPHER "compat-mode 2.5.0\ncipher AES-256-CBC", false, false },
		{ ONE_CIPHER "compat-mode 2.4.12\ncipher AES-256-CBC", true, false },
		{ ONE_CIPHER "compat-mode 2.3.18\ncipher AES-256-CBC", true, true },
		{ ONE_CIPHER "compat-mode 2.3.18\ncipher BF-CBC", false, false },
	};

	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		struct config *config = valid_config(cases[i].text);

		assert_ptr_equal(config->ciphers[1], cases[i].listed ? config->cipher : NULL);
		assert_int_equal(!!config->fallback_cipher, cases[i].fallback);
		config_free(config);
	}
	assert_null(try_config(SERVER "compat-mode old"));
	assert_contains(reported, "such as 2.4.0");
}

static void link_mtu_allows_for_cbc(void **state __always_unused)
{
	static const struct {
		const char *text;
		unsigned int tun_mtu;
	} cases[] = {
		{ CLIENT "link-mtu 1400\ncipher AES-256-CBC", 1347 },
		{ CLIENT "link-mtu 1400\ndata-ciphers AES-128-CBC\nauth SHA256", 1335 },
		{ CLIENT "link-mtu 1400\ncipher AES-256-CBC\ntun-mtu 1300", 1300 },
		{ CLIENT "<connection>\nremote a\nlink-mtu 1400\n</connection>\ncipher AES-256-CBC",
		  1347 },
	};

	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		struct config *config = valid_config(cases[i].text);

		assert_int_equal(config->remotes->prev->config->tun_mtu, cases[i].tun_mtu);
		config_free(config);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(only_what_needs_tun_leaves_the_module),
		cmocka_unit_test(contradictions_are_refused),
		cmocka_unit_test(cbc_is_never_used_without_a_digest),
		cmocka_unit_test(cipher_is_no_fallback_on_a_server),
		cmocka_unit_test(compat_mode_widens_the_ciphers),
		cmocka_unit_test(link_mtu_allows_for_cbc),
	};

	return cmocka_run_group_tests(tests, enter_scratch_dir, leave_scratch_dir);
}
