/* SPDX-License-Identifier: MIT */
/* The types of the members of struct config. Every list is a utlist DL list. */
#ifndef OPENVPND_CONFIG_VALUES_H
#define OPENVPND_CONFIG_VALUES_H

#include <limits.h>
#include <stddef.h>

#include "common/ip.h"
#include "proto/proxy.h"

/* Marks a number as absent where 0 is a valid value. */
#define CONFIG_UNSET		UINT_MAX

#define CONFIG_FINGERPRINT_LEN	32
#define CONFIG_MAX_KEY_USAGES	15

enum topology {
	TOPOLOGY_NET30,
	TOPOLOGY_P2P,
	TOPOLOGY_SUBNET,
};

/* The suffix in "proto tcp-client" and "proto tcp-server" */
enum tcp_role {
	TCP_ROLE_ANY,
	TCP_ROLE_CLIENT,
	TCP_ROLE_SERVER,
};

enum mtu_discovery {
	MTU_DISCOVERY_DEFAULT,	/* as "no" on UDP; TCP is left alone */
	MTU_DISCOVERY_NO,	/* IP_PMTUDISC_DONT */
	MTU_DISCOVERY_MAYBE,	/* IP_PMTUDISC_WANT */
	MTU_DISCOVERY_YES,	/* IP_PMTUDISC_DO */
};

/* The gateway argument of "route" and "route-ipv6" */
enum route_via {
	ROUTE_VIA_TUNNEL,	/* vpn_gateway, or none given */
	ROUTE_VIA_GATEWAY,	/* an address or a host name */
	ROUTE_VIA_NET,		/* net_gateway: the default gateway outside the tunnel */
};

/* The flags of all "redirect-gateway" and "redirect-private" lines, combined. */
enum redirect_flags {
	REDIRECT_ENABLED	= 1 << 0,	/* either option was given */
	REDIRECT_IPV4		= 1 << 1,	/* take the IPv4 default route */
	REDIRECT_IPV6		= 1 << 2,
	REDIRECT_DEF1		= 1 << 3,
	REDIRECT_LOCAL		= 1 << 4,
	REDIRECT_AUTOLOCAL	= 1 << 5,
	REDIRECT_BLOCK_LOCAL	= 1 << 6,
};

enum fail_open_flags {
	FAIL_OPEN_RECONNECT	= 1 << 0,
	FAIL_OPEN_IPV6		= 1 << 1,
	FAIL_OPEN_DNS		= 1 << 2,
};

enum pull_action {
	PULL_ACCEPT,
	PULL_IGNORE,
	PULL_REJECT,
};

/* The type argument of "verify-x509-name" */
enum name_match {
	NAME_MATCH_SUBJECT,
	NAME_MATCH_NAME,
	NAME_MATCH_NAME_PREFIX,
};

/* "verify-client-cert" */
enum client_cert {
	CLIENT_CERT_REQUIRE,
	CLIENT_CERT_OPTIONAL,
	CLIENT_CERT_NONE,
};

/* What the holder of a "management-external-key" can do. */
enum external_key_flags {
	EXTERNAL_KEY_NOPADDING	= 1 << 0,
	EXTERNAL_KEY_PKCS1	= 1 << 1,
	EXTERNAL_KEY_PSS	= 1 << 2,
	EXTERNAL_KEY_DIGEST	= 1 << 3,
};

#define PKCS11_MAX_PROVIDERS 16

/* The options "pkcs11-*". The arrays have an element for each provider. */
struct pkcs11_options {
	const char *id;
	const char *providers[PKCS11_MAX_PROVIDERS];
	bool cert_private[PKCS11_MAX_PROVIDERS];
	bool protected_authentication[PKCS11_MAX_PROVIDERS];
	uint8_t private_mode[PKCS11_MAX_PROVIDERS];
	bool id_management, has_pin_cache;
	bool show_ids;		/* "show-pkcs11-ids", which runs instead of the tunnel */
	unsigned int pin_cache;
};

enum auth_retry {
	AUTH_RETRY_NONE,
	AUTH_RETRY_NOINTERACT,
	AUTH_RETRY_INTERACT,
};

/* What "remap-usr1" turns SIGUSR1 into */
enum usr1_action {
	USR1_RESTARTS,
	USR1_AS_SIGHUP,
	USR1_AS_SIGTERM,
};

enum dns_updown {
	DNS_UPDOWN_UNLESS_UP,	/* an "up" hook takes care of DNS, if there is one */
	DNS_UPDOWN_DISABLE,
	DNS_UPDOWN_FORCE,
};

enum genkey_type {
	GENKEY_NONE,
	GENKEY_SECRET,	/* also tls-auth and tls-crypt */
	GENKEY_TLS_CRYPT_V2_SERVER,
	GENKEY_TLS_CRYPT_V2_CLIENT,
	GENKEY_AUTH_TOKEN,
};

/* The file and line of an option. @line is 0 outside a file. */
struct origin {
	const char *source;
	unsigned int line;
};

struct protocol {
	bool tcp;
	int family;	/* AF_UNSPEC for either */
	enum tcp_role tcp_role;
};

struct remote {
	struct remote *prev, *next;
	struct origin origin;
	const char *host;
	unsigned int port;
	bool has_protocol;
	struct protocol protocol;
	/*
	 * The options in force for this remote: the config that lists it or, for a
	 * <connection> block, a copy with the block's changes.
	 */
	const struct config *config;
};

/* One "local", completed from "lport" and "proto". */
struct local_address {
	struct local_address *prev, *next;
	struct origin origin;
	const char *host;	/* NULL for any */
	unsigned int port;
	bool has_protocol;
	struct protocol protocol;
};

/*
 * One "route" or "route-ipv6". If @network_name or @gateway_name is set, that address is
 * still to be resolved: the name is remote_host, vpn_gateway, net_gateway or an IPv4 host
 * name.
 */
struct route {
	struct route *prev, *next;
	struct ip_prefix network;
	const char *network_name;
	enum route_via via;
	struct ovpn_ip gateway;
	const char *gateway_name;	/* only with ROUTE_VIA_GATEWAY */
	unsigned int metric;		/* or CONFIG_UNSET */
};

struct prefix_item {
	struct prefix_item *prev, *next;
	struct ip_prefix prefix;
};

/* "forward-to" */
struct forward_item {
	struct forward_item *prev, *next;
	struct ip_prefix network;
	bool routed;
};

struct text_item {
	struct text_item *prev, *next;
	const char *text;
};

struct variable {
	struct variable *prev, *next;
	const char *name, *value;
};

struct pull_filter {
	struct pull_filter *prev, *next;
	enum pull_action action;
	const char *prefix;
};

/* Key material, from a file or from an inline block. */
struct material {
	struct origin origin;	/* @origin.source is NULL if the option is absent */
	const char *path;	/* NULL if inline */
	char *text;		/* each line ends with one LF; DER for pkcs12 */
	size_t len;
};

/* When a proxy gets a password: the last arguments of "http-proxy" and "socks-proxy" */
enum proxy_auth {
	PROXY_AUTH_UNSET,	/* never */
	PROXY_AUTH_NONE,	/* never, even with "http-proxy-user-pass" */
	PROXY_AUTH_BASIC,	/* in the first request */
	PROXY_AUTH_AUTO,	/* when it asks */
	PROXY_AUTH_AUTO_NCT,	/* when it asks, and not in clear */
};

/* "http-proxy" with its options, or "socks-proxy". */
struct proxy {
	enum proxy_type type;
	const char *host;
	unsigned int port;
	enum proxy_auth auth;
	struct material login;		/* user name, then password; what it lacks is asked for */
	struct material user_pass;	/* "http-proxy-user-pass", until it replaces @login */
	struct proxy_http_options http;
};

/*
 * A hook's command. The parser has checked that it is executable and "script-security"
 * allows it.
 */
struct command {
	struct origin origin;
	char *const *argv;	/* ends with NULL; is NULL if there is no hook */
};

/* One "plugin" line. */
struct plugin_option {
	struct plugin_option *prev, *next;
	struct origin origin;
	const char *name;	/* as it was given */
	const char *argv[];	/* the path of its file, its arguments, and NULL */
};

/* At most @count events in @seconds; no limit if @count is 0. */
struct rate {
	unsigned int count, seconds;
};

#endif
