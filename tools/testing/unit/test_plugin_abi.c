// SPDX-License-Identifier: MIT
/* Compares plugin/abi.h with OpenVPN's own header, and tests the callbacks that plugins get. */
#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>
#include <openvpn/openvpn-plugin.h>

#include "common/macros.h"
#include "plugin/callbacks.h"

#define SAME_VALUE(name) assert_int_equal(PLUGIN_##name, OPENVPN_PLUGIN_##name)
#define SAME_SIZE(type) \
	assert_int_equal(sizeof(struct plugin_##type), sizeof(struct openvpn_plugin_##type))
#define PLACE(type, member) \
	(offsetof(struct type, member) << 8 | sizeof(typeof(((struct type *)0)->member)))
#define SAME_MEMBER(type, member) \
	assert_int_equal(PLACE(plugin_##type, member), PLACE(openvpn_plugin_##type, member))

static void constants_match(void **state __always_unused)
{
	SAME_VALUE(UP);
	SAME_VALUE(DOWN);
	SAME_VALUE(ROUTE_UP);
	SAME_VALUE(IPCHANGE);
	SAME_VALUE(TLS_VERIFY);
	SAME_VALUE(AUTH_USER_PASS_VERIFY);
	SAME_VALUE(CLIENT_CONNECT);
	SAME_VALUE(CLIENT_DISCONNECT);
	SAME_VALUE(LEARN_ADDRESS);
	SAME_VALUE(CLIENT_CONNECT_V2);
	SAME_VALUE(TLS_FINAL);
	SAME_VALUE(ROUTE_PREDOWN);
	SAME_VALUE(CLIENT_CONNECT_DEFER);
	SAME_VALUE(CLIENT_CONNECT_DEFER_V2);
	SAME_VALUE(CLIENT_CRRESPONSE);
	SAME_VALUE(INIT_PRE_CONFIG_PARSE);
	SAME_VALUE(INIT_POST_UID_CHANGE);
	assert_int_equal(PLUGIN_EVENTS, OPENVPN_PLUGIN_N);
	assert_int_equal(PLUGIN_ABI_VERSION, OPENVPN_PLUGIN_VERSION);
	assert_int_equal(PLUGIN_STRUCT_VERSION, OPENVPN_PLUGINv3_STRUCTVER);
	assert_int_equal(PLUGIN_SSL_OPENSSL, SSLAPI_OPENSSL);
	assert_int_equal(PLUGIN_SUCCESS, OPENVPN_PLUGIN_FUNC_SUCCESS);
	assert_int_equal(PLUGIN_ERROR, OPENVPN_PLUGIN_FUNC_ERROR);
	assert_int_equal(PLUGIN_DEFERRED, OPENVPN_PLUGIN_FUNC_DEFERRED);
	assert_int_equal(PLUGIN_LOG_ERR, PLOG_ERR);
	assert_int_equal(PLUGIN_LOG_WARN, PLOG_WARN);
	assert_int_equal(PLUGIN_LOG_NOTE, PLOG_NOTE);
	assert_int_equal(PLUGIN_LOG_DEBUG, PLOG_DEBUG);
	assert_int_equal(PLUGIN_LOG_ERRNO, PLOG_ERRNO);
}

static void structures_match(void **state __always_unused)
{
	SAME_SIZE(string_list);
	SAME_MEMBER(string_list, next);
	SAME_MEMBER(string_list, name);
	SAME_MEMBER(string_list, value);
	SAME_SIZE(callbacks);
	SAME_MEMBER(callbacks, plugin_log);
	SAME_MEMBER(callbacks, plugin_vlog);
	SAME_MEMBER(callbacks, plugin_secure_memzero);
	SAME_MEMBER(callbacks, plugin_base64_encode);
	SAME_MEMBER(callbacks, plugin_base64_decode);
	SAME_SIZE(args_open_in);
	SAME_MEMBER(args_open_in, type_mask);
	SAME_MEMBER(args_open_in, argv);
	SAME_MEMBER(args_open_in, envp);
	SAME_MEMBER(args_open_in, callbacks);
	SAME_MEMBER(args_open_in, ssl_api);
	SAME_MEMBER(args_open_in, ovpn_version);
	SAME_MEMBER(args_open_in, ovpn_version_major);
	SAME_MEMBER(args_open_in, ovpn_version_minor);
	SAME_MEMBER(args_open_in, ovpn_version_patch);
	SAME_SIZE(args_open_return);
	SAME_MEMBER(args_open_return, type_mask);
	SAME_MEMBER(args_open_return, handle);
	SAME_MEMBER(args_open_return, return_list);
	SAME_SIZE(args_func_in);
	SAME_MEMBER(args_func_in, type);
	SAME_MEMBER(args_func_in, argv);
	SAME_MEMBER(args_func_in, envp);
	SAME_MEMBER(args_func_in, handle);
	SAME_MEMBER(args_func_in, per_client_context);
	SAME_MEMBER(args_func_in, current_cert_depth);
	SAME_MEMBER(args_func_in, current_cert);
	SAME_SIZE(args_func_return);
	SAME_MEMBER(args_func_return, return_list);
}

static void base64_round_trips_within_its_buffer(void **state __always_unused)
{
	static const char * const encoded[] = { "", "Zg==", "Zm8=", "Zm9v", "Zm9vYg==" };
	const struct plugin_callbacks *callbacks = plugin_callbacks_get(1);

	for (int len = 0; len < (int)ARRAY_SIZE(encoded); len++) {
		char *text, bytes[] = "......";

		assert_int_equal(callbacks->plugin_base64_encode("foob", len, &text),
				 strlen(encoded[len]));
		assert_string_equal(text, encoded[len]);
		assert_int_equal(callbacks->plugin_base64_decode(text, bytes, len), len);
		assert_memory_equal(bytes, "foob", len);
		assert_int_equal(bytes[len], '.');
		if (len)
			assert_int_equal(callbacks->plugin_base64_decode(text, bytes, len - 1), -1);
		free(text);
	}
}

static void malformed_base64_is_refused(void **state __always_unused)
{
	static const char * const malformed[] = { "Z", "Zg", "Zg=", "Z===", "Zg=v", "Zm9vZ!==" };
	const struct plugin_callbacks *callbacks = plugin_callbacks_get(1);
	char bytes[8];

	for (size_t i = 0; i < ARRAY_SIZE(malformed); i++)
		assert_int_equal(callbacks->plugin_base64_decode(malformed[i], bytes, 8), -1);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(constants_match),
		cmocka_unit_test(structures_match),
		cmocka_unit_test(base64_round_trips_within_its_buffer),
		cmocka_unit_test(malformed_base64_is_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
