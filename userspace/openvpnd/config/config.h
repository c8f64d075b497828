/* SPDX-License-Identifier: MIT */
/* What the options asked for. Read-only once parsed. */
#ifndef OPENVPND_CONFIG_CONFIG_H
#define OPENVPND_CONFIG_CONFIG_H

#include <limits.h>
#include <stdio.h>

#include "proto/negotiate.h"
#include "proto/tls.h"
#include "proto/wrap.h"
#include "util/ip.h"

#define CONFIG_MAX_LINE		4096
#define CONFIG_MAX_DEPTH	10
#define CONFIG_MAX_FILES	100
#define CONFIG_MAX_ERRORS	50
#define CONFIG_MAX_REMOTES	1024

/* For a number whose absence means something else than any value. */
#define CONFIG_UNSET		UINT_MAX

enum topology {
	TOPOLOGY_NET30,
	TOPOLOGY_P2P,
	TOPOLOGY_SUBNET,
};

enum tcp_role {
	TCP_ROLE_ANY,
	TCP_ROLE_CLIENT,
	TCP_ROLE_SERVER,
};

enum route_via {
	ROUTE_VIA_TUNNEL,
	ROUTE_VIA_GATEWAY,
	ROUTE_VIA_NET,		/* the default gateway from before the tunnel */
};

enum pull_action {
	PULL_ACCEPT,
	PULL_IGNORE,
	PULL_REJECT,
};

/* Where an option stands. The line is 0 outside a file. */
struct origin {
	const char *source;
	unsigned int line;
};

struct protocol {
	bool tcp;
	int family;		/* AF_UNSPEC for either */
	enum tcp_role tcp_role;
};

struct remote {
	struct remote *prev, *next;
	struct origin origin;
	const char *host;
	unsigned int port;
	bool has_protocol;
	struct protocol protocol;
};

struct route {
	struct route *prev, *next;
	struct ip_prefix network;
	enum route_via via;
	struct ovpn_ip gateway;
	unsigned int metric;	/* or CONFIG_UNSET */
};

struct pull_filter {
	struct pull_filter *prev, *next;
	enum pull_action action;
	const char *prefix;
};

struct text_item {
	struct text_item *prev, *next;
	const char *text;
};

/* Key material, from a file or from an inline block. */
struct material {
	struct origin origin;	/* no source if the option is absent */
	const char *path;	/* NULL if inline */
	char *text;
};

/* NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): grouped by topic */
struct config {
	struct allocation *allocations;

	/* The process */
	bool check, help, version;
	unsigned int verb;
	const char *log_path;
	bool log_append;

	/* The role: exactly one of these holds */
	bool is_server, is_client;

	/* The transport */
	struct protocol protocol;
	const char *local;
	unsigned int lport, rport;
	bool bind, bind_ipv6_only;
	const char *bind_dev;
	unsigned int mark, sndbuf, rcvbuf;
	bool may_float, passtos, tcp_nodelay;

	/* The device */
	const char *dev;
	unsigned int tun_mtu;
	bool has_mssfix;
	struct proto_mssfix mssfix;
	enum topology topology;
	struct ovpn_ip ifconfig_local, ifconfig_peer_or_mask;
	struct ip_prefix ifconfig_ipv6;
	struct route *routes;
	struct ovpn_ip route_gateway;
	unsigned int route_metric;

	/* The control channel */
	struct material ca, cert, key, dh, tls_auth, tls_crypt;
	enum proto_key_direction key_direction;
	const char *auth;
	enum proto_remote_cert remote_cert;
	int tls_version_min, tls_version_max;
	unsigned int hand_window, tran_window, reneg_sec, reneg_sec_min;
	uint64_t reneg_bytes, reneg_pkts;

	/* The data channel */
	const struct proto_cipher *ciphers[PROTO_MAX_CIPHERS + 1];
	enum ovpn_framing framing;
	unsigned int keepalive_timeout;
	unsigned int ping, ping_restart;
	unsigned int exit_notify;

	/* A server */
	struct ip_prefix server, server_ipv6;
	struct text_item *push;
	unsigned int max_clients;
	bool client_to_client, duplicate_cn;

	/* A client */
	struct remote *remotes;
	unsigned int remote_count;
	struct pull_filter *pull_filters;
	bool remote_random, persist_tun, route_nopull;
	unsigned int resolv_retry;		/* CONFIG_UNSET: for ever */
	unsigned int connect_retry, connect_retry_cap, connect_retry_max;
	unsigned int connect_timeout;
};

/* Is given one line that says where a problem is, what, and what to do. */
typedef void (*config_report_fn)(bool fatal, const char *text);

/*
 * Reads a command line, without the program's name, and the files it names.
 * Returns NULL once every problem has been reported.
 */
struct config *config_parse(int argc, char *const *argv,
			    config_report_fn report);
void config_free(struct config *config);

/* Wipes the text of every struct material. */
void config_wipe_material(struct config *config);

/* Reports a fatal problem that was found after parsing. */
void config_report(config_report_fn report, const struct origin *origin,
		   const char *text);

void config_print_help(FILE *out);

/* A copy for one connection's pushed options. @base must outlive it. */
struct config *config_derive(const struct config *base);

/* What pull-filter says to do with a pushed option. */
enum pull_action config_filter_pushed(const struct config *config,
				      const char *option);

/*
 * Applies one pushed option. One that is unknown or malformed is a warning;
 * false means that going on without it would leak traffic.
 */
bool config_apply_pushed(struct config *config, const char *option,
			 config_report_fn report);

#endif
