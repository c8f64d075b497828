/* SPDX-License-Identifier: MIT */
/* What the options asked for. Read-only once parsed. */
#ifndef OPENVPND_CONFIG_CONFIG_H
#define OPENVPND_CONFIG_CONFIG_H

#include <stdio.h>

#include "config/values.h"
#include "proto/ncp.h"
#include "proto/tls.h"
#include "proto/wrap.h"

#define CONFIG_MAX_LINE		4096
#define CONFIG_MAX_DEPTH	10
#define CONFIG_MAX_FILES	100
#define CONFIG_MAX_ERRORS	50
#define CONFIG_MAX_REMOTES	1024
#define CONFIG_MAX_LOCALS	16
#define CONFIG_MAX_DNS		64
#define CONFIG_MAX_VARIABLES	1024
/* Of ifconfig-pool-persist: well over 65,536 lines with the longest names. */
#define CONFIG_MAX_POOL_FILE	(32UL << 20)

#define CONFIG_RENEG_SEC	3600

/*
 * A member is named after its option. An absent string is NULL, and an absent
 * address has no family.
 */
/* NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): grouped by topic */
struct config {
	struct allocation *allocations;
	const struct given *given;	/* where each option stood */
	struct config *base;
	unsigned int references;	/* 0 in a <connection>, which @base holds */

	/* Something to do instead of running */
	bool check, help, version;
	enum genkey_type genkey;
	const char *genkey_path;	/* NULL for standard output */
	const char *genkey_metadata;	/* base64; for a tls-crypt-v2 client */

	/* The process. "cd" has been done by the time that parsing ends. */
	const char *config_path;	/* the first file, as it was given */
	bool daemon;
	const char *user, *group, *chroot, *writepid;
	int nice;
	unsigned int refused_exit_status;	/* or 0 */

	/* The log */
	unsigned int verb, mute;
	const char *log_path;
	bool log_append, suppress_timestamps;
	bool syslog;			/* also by "daemon" without a log file */
	const char *syslog_name;	/* from "syslog" or "daemon" */

	/* The role: exactly one of these three holds */
	bool is_server;			/* mode server */
	bool is_client;			/* tls-client and pull */
	bool is_p2p;			/* neither; it may have no remote */
	bool tls_server;		/* a server, or that end of p2p */

	/* The transport */
	struct protocol protocol;
	const char *local;		/* the host of the first of @locals */
	struct local_address *locals;	/* never empty if @bind */
	unsigned int lport, rport;
	bool bind, bind_ipv6_only;
	const char *bind_dev;
	unsigned int mark, sndbuf, rcvbuf;
	bool may_float, passtos, tcp_nodelay;
	enum mtu_discovery mtu_disc;

	/* The device */
	const char *dev;
	bool dco, disable_dco;		/* neither: the module if it is there */
	unsigned int tun_mtu;
	bool has_mssfix;
	struct proto_mssfix mssfix;
	enum topology topology;
	struct ovpn_ip ifconfig_local, ifconfig_peer_or_mask;
	struct ip_prefix ifconfig_ipv6;
	struct ovpn_ip ifconfig_ipv6_remote;
	bool ifconfig_noexec;

	/* Routes */
	struct route *routes;
	struct ovpn_ip route_gateway, route_ipv6_gateway;
	unsigned int route_metric, route_delay;
	unsigned int redirect;		/* enum redirect_flags */
	unsigned int fail_open;		/* enum fail_open_flags */
	bool route_noexec, block_ipv6;

	/* Name resolution, from "dhcp-option" and "dns" */
	struct text_item *foreign_options;	/* "dhcp-option DNS 10.8.0.1" */
	struct prefix_item *dns_servers;
	struct text_item *dns_domains;		/* DOMAIN and DOMAIN-SEARCH */
	struct text_item *dns_route_domains;	/* DOMAIN-ROUTE */

	/* Hooks */
	struct command up, down, route_up, route_pre_down, ipchange;
	struct command tls_verify, tls_crypt_v2_verify, auth_user_pass_verify;
	struct command client_connect, client_disconnect, learn_address;
	struct command client_crresponse;
	bool auth_via_file;		/* else via-env */
	bool up_restart, down_pre;
	unsigned int script_security;	/* 3 lets a password into the environment */
	unsigned int script_timeout;	/* seconds */
	const char *tmp_dir;		/* never NULL */
	const char *tls_export_cert;	/* a directory, for $peer_cert */
	struct variable *setenv;	/* each name once */

	/* Who we are */
	struct material cert, key, extra_certs, pkcs12;
	struct material askpass;	/* the password is its first line */

	/* Whom we trust */
	struct material ca;
	const char *capath;
	struct material crl;		/* has no text unless it is inline */
	bool crl_is_dir;
	const uint8_t (*peer_fingerprints)[CONFIG_FINGERPRINT_LEN];
	size_t peer_fingerprint_count;
	enum proto_remote_cert remote_cert, ns_cert_type;
	const char *remote_cert_eku;
	bool require_key_usage;		/* "remote-cert-ku", even with no value */
	unsigned int remote_cert_ku[CONFIG_MAX_KEY_USAGES + 1];	/* ends with 0 */
	const char *verify_x509_name;	/* also from "tls-remote" */
	enum name_match verify_x509_match;
	const char *x509_username_field;	/* with spaces between several */
	enum client_cert verify_client_cert;

	/* The control channel */
	struct material dh, tls_auth, tls_crypt, tls_crypt_v2;
	bool tls_crypt_v2_force_cookie;
	unsigned int tls_crypt_v2_max_age;	/* days; 0 is any */
	enum proto_key_direction key_direction;
	const char *auth;
	int tls_version_min, tls_version_max;
	/* As they were written: IANA's names or OpenSSL's. */
	const char *tls_cipher, *tls_ciphersuites;
	const char *tls_groups;		/* also from "ecdh-curve" */
	unsigned int tls_security_level;	/* tls-cert-profile, or CONFIG_UNSET */
	unsigned int tls_timeout;
	unsigned int max_packet_size;		/* 0 if it is not given */
	bool tls_exit, push_peer_info;
	unsigned int hand_window, tran_window, reneg_sec, reneg_sec_min;
	uint64_t reneg_bytes, reneg_pkts;

	/* The data channel */
	const struct proto_cipher *ciphers[PROTO_MAX_CIPHERS + 1];
	bool has_data_ciphers;		/* else @ciphers is the default list */
	const struct proto_cipher *fallback_cipher;	/* NULL unless an AEAD */
	enum ovpn_framing framing;
	unsigned int keepalive_timeout;
	unsigned int ping, ping_restart;
	bool ping_exit;			/* @ping_restart ends the process */
	bool ping_timer_rem;
	unsigned int inactive;		/* seconds; 0 is never */
	uint64_t inactive_bytes;
	unsigned int exit_notify;

	/*
	 * A server. "server" and "server-ipv6" have been expanded into
	 * ifconfig, routes, pushes and the pools, which may also be given alone.
	 */
	struct ip_prefix server, server_ipv6;
	struct ovpn_ip pool_first, pool_last;	/* net30: whole /30s between */
	struct ovpn_ip pool_netmask;		/* always set with subnet */
	struct ip_prefix pool_ipv6;		/* the first address to give out */
	const char *pool_persist;
	unsigned int pool_persist_interval;	/* seconds; 0 is read-only */
	struct text_item *push;
	unsigned int max_clients;
	struct rate connect_freq;
	bool client_to_client, duplicate_cn;
	const char *client_config_dir;
	bool ccd_exclusive;

	/* A server's logins */
	bool auth_user_pass_optional, username_as_common_name;
	bool auth_gen_token, auth_token_external;
	unsigned int auth_token_lifetime;	/* 0 is for ever */
	unsigned int auth_token_renewal;	/* reneg-sec unless given */
	struct material auth_token_secret;

	/* One client of a server: see config_apply_client() */
	bool disable;
	struct ovpn_ip ifconfig_push_local, ifconfig_push_peer_or_mask;
	struct ip_prefix ifconfig_ipv6_push;
	struct ovpn_ip ifconfig_ipv6_push_remote;	/* optional */
	struct prefix_item *iroutes;			/* of both families */
	/* Already done to @push; for what the server adds, such as ifconfig. */
	struct text_item *push_remove;

	/* A client */
	struct remote *remotes;
	unsigned int remote_count;
	struct pull_filter *pull_filters;
	bool remote_random, remote_random_hostname;
	bool persist_tun, persist_remote_ip, route_nopull, allow_pull_fqdn;
	unsigned int resolv_retry;		/* CONFIG_UNSET: for ever */
	unsigned int connect_retry, connect_retry_cap, connect_retry_max;
	bool has_connect_retry_cap;
	unsigned int connect_timeout;

	/* A client's login */
	bool auth_user_pass;
	struct material login;	/* name, then password: ask for what it lacks */
	bool auth_nocache;
	enum auth_retry auth_retry;
	const char *static_challenge;
	bool static_challenge_echo;
	bool static_challenge_concat;		/* else SCRV1 */
	const char *auth_token;			/* pushed */
	const char *auth_token_user;		/* pushed; already decoded */

	/* Status, management and metrics */
	const char *status_path;
	unsigned int status_interval, status_version;
	const char *management;			/* a socket's path, or a host */
	bool management_unix;
	unsigned int management_port;
	struct material management_password;	/* its first line */
	const char *management_client_user, *management_client_group;
	bool management_hold, management_query_passwords;
	bool management_client_auth;
	bool management_signal, management_forget_disconnect, management_up_down;
	unsigned int management_log_cache;
	const char *metrics_host;
	unsigned int metrics_port;
};

/* Is given one line that says where a problem is, what, and what to do. */
typedef void (*config_report_fn)(bool fatal, const char *text);

/* Reports what is wrong inside the certificates and keys of @config. */
typedef void (*config_check_keys_fn)(const struct config *config,
				     config_report_fn report);

/*
 * Reads a command line, without the program's name, and the files it names.
 * Returns NULL once every problem has been reported. If --check finds errors and
 * yet could read all key material, @judge, unless NULL, gets to add to them.
 */
struct config *config_parse(int argc, char *const *argv, config_report_fn report,
			    config_check_keys_fn judge);

/*
 * The same for a running daemon, in any thread. It leaves out "cd", and what
 * cannot be checked after "user" and "chroot".
 */
struct config *config_parse_again(int argc, char *const *argv,
				  config_report_fn report);

/* A config lasts until it, and all that were derived from it, are freed. */
void config_free(struct config *config);

/*
 * Wipes certificates and keys, those of <connection> blocks too. It leaves
 * crl, login, auth_token_secret and management_password, which are needed
 * later.
 */
void config_wipe_material(struct config *config);

/* Reports a fatal problem that was found after parsing. */
void config_report(config_report_fn report, const struct origin *origin,
		   const char *text);

/* The same for a @cause that begins with "OPTION:", wherever that stood. */
void config_report_cause(const struct config *config, config_report_fn report,
			 const char *cause);

void config_print_help(FILE *out);
void config_print_version(FILE *out);

/*
 * A copy for one connection, to which pushed or per-client options can be
 * applied. It keeps @base alive. Not for use from two threads.
 */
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

/*
 * Applies the @len bytes of a client-config-dir file, or of what client-connect
 * or a management client wrote, to a derived config. The bytes are as they were
 * read, and @source names them in messages. Only "config" opens a file.
 *
 * They may change push, disable, ifconfig_push*, ifconfig_ipv6_push*, iroutes,
 * push_remove, setenv, ping*, keepalive_timeout, inactive*, framing, ciphers
 * and auth_gen_token with its times. As in OpenVPN, a bad line is skipped with a
 * warning. If it may have been meant to limit the client's access, this returns
 * false instead, and the client must be refused.
 */
bool config_apply_client(struct config *config, const char *source,
			 const char *bytes, size_t len, config_report_fn report);

#endif
