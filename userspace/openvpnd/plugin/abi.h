/* SPDX-License-Identifier: MIT */
/*
 * OpenVPN's binary interface to plugins, in its versions 1 to 3. The unit test
 * test_plugin_abi compares it with openvpn-plugin.h, which also says what it means.
 */
#ifndef OPENVPND_PLUGIN_ABI_H
#define OPENVPND_PLUGIN_ABI_H

#include <openssl/types.h>
#include <stdarg.h>
#include <stddef.h>

#define PLUGIN_ABI_VERSION	3
#define PLUGIN_STRUCT_VERSION	5
#define PLUGIN_SSL_OPENSSL	1
#define PLUGIN_INIT_PRE_CONFIG_PARSE	1
#define PLUGIN_INIT_POST_UID_CHANGE	4

enum plugin_event {
	PLUGIN_UP,
	PLUGIN_DOWN,
	PLUGIN_ROUTE_UP,
	PLUGIN_IPCHANGE,
	PLUGIN_TLS_VERIFY,
	PLUGIN_AUTH_USER_PASS_VERIFY,
	PLUGIN_CLIENT_CONNECT,
	PLUGIN_CLIENT_DISCONNECT,
	PLUGIN_LEARN_ADDRESS,
	PLUGIN_CLIENT_CONNECT_V2,
	PLUGIN_TLS_FINAL,
	PLUGIN_NO_EVENT,	/* was ENABLE_PF, which OpenVPN 2.6 removed */
	PLUGIN_ROUTE_PREDOWN,
	PLUGIN_CLIENT_CONNECT_DEFER,
	PLUGIN_CLIENT_CONNECT_DEFER_V2,
	PLUGIN_CLIENT_CRRESPONSE,
	PLUGIN_EVENTS
};

#define PLUGIN_ALL_EVENTS (((1U << PLUGIN_EVENTS) - 1) & ~(1U << PLUGIN_NO_EVENT))

enum plugin_result {
	PLUGIN_SUCCESS,
	PLUGIN_ERROR,
	PLUGIN_DEFERRED,
};

enum plugin_log_flags {
	PLUGIN_LOG_ERR		= 1 << 0,
	PLUGIN_LOG_WARN		= 1 << 1,
	PLUGIN_LOG_NOTE		= 1 << 2,
	PLUGIN_LOG_DEBUG	= 1 << 3,
	PLUGIN_LOG_ERRNO	= 1 << 8,
};

/* The plugin allocates each item and both strings with malloc(). */
struct plugin_string_list {
	struct plugin_string_list *next;
	char *name;
	char *value;
};

struct plugin_callbacks {
	void (*plugin_log)(unsigned int flags, const char *name, const char *format, ...);
	void (*plugin_vlog)(unsigned int flags, const char *name, const char *format,
			    va_list args);
	void (*plugin_secure_memzero)(void *data, size_t len);
	int (*plugin_base64_encode)(const void *data, int size, char **text);
	int (*plugin_base64_decode)(const char *text, void *data, int size);
};

struct plugin_args_open_in {
	int type_mask;
	const char **argv;
	const char **envp;
	struct plugin_callbacks *callbacks;
	unsigned int ssl_api;
	const char *ovpn_version;
	unsigned int ovpn_version_major;
	unsigned int ovpn_version_minor;
	const char *ovpn_version_patch;
};

struct plugin_args_open_return {
	int type_mask;
	void *handle;
	struct plugin_string_list **return_list;
};

struct plugin_args_func_in {
	int type;
	const char **argv;
	const char **envp;
	void *handle;
	void *per_client_context;
	int current_cert_depth;
	X509 *current_cert;
};

struct plugin_args_func_return {
	struct plugin_string_list **return_list;
};

/* A plugin exports each function that it has as openvpn_plugin_MEMBER. */
struct plugin_functions {
	void *(*open_v1)(unsigned int *type_mask, const char **argv, const char **envp);
	void *(*open_v2)(unsigned int *type_mask, const char **argv, const char **envp,
			 struct plugin_string_list **return_list);
	int (*open_v3)(int version, const struct plugin_args_open_in *in,
		       struct plugin_args_open_return *out);
	int (*func_v1)(void *handle, int type, const char **argv, const char **envp);
	int (*func_v2)(void *handle, int type, const char **argv, const char **envp,
		       void *per_client_context, struct plugin_string_list **return_list);
	int (*func_v3)(int version, const struct plugin_args_func_in *in,
		       struct plugin_args_func_return *out);
	void (*close_v1)(void *handle);
	void (*abort_v1)(void *handle);
	void *(*client_constructor_v1)(void *handle);
	void (*client_destructor_v1)(void *handle, void *per_client_context);
	int (*select_initialization_point_v1)(void);
	int (*min_version_required_v1)(void);
};

#endif
