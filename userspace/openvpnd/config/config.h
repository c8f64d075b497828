/* SPDX-License-Identifier: MIT */
/*
 * The parsed options, and the functions that parse, derive and free them.
 *
 * A config is read-only once parsed. Pushed and per-client options are applied to a copy
 * from config_derive().
 */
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
#define CONFIG_MAX_PLUGINS	16
#define CONFIG_MAX_GROUP_NAME	48
/* The size of the "ifconfig-pool-persist" file: well over 65,536 lines with the longest names. */
#define CONFIG_MAX_POOL_FILE	(32UL << 20)

#define CONFIG_RENEG_SEC	3600

/*
 * A member is named after its option, unless its comment names the option. An absent
 * string is NULL, and an absent address has no family.
 */
/* NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): grouped by topic */
struct config {
	struct allocation *allocations;		/* all memory that this config owns */
	const struct given_option *given;	/* the file and line of each option */
	struct config *base;			/* the config that this one was derived from */
	unsigned int references;		/* 0 for a <connection> block, which @base owns */

	/* Commands that run instead of the tunnel */
	bool check, help, version;
	enum genkey_type genkey;
	const char *genkey_path;	/* NULL for standard output */
	const char *genkey_metadata;	/* base64; for a tls-crypt-v2 client */

	/* The process. "cd" has no member, since the parser changes directory itself. */
	const char *config_path;		/* the first file, as it was given */
	bool daemon;
	const char *user, *group, *chroot, *writepid;
	int nice;
	bool mlock;
	enum usr1_action remap_usr1;
	const char *providers;			/* with spaces between several */
	unsigned int refused_exit_status;	/* 0 if absent */

	/* The log */
	unsigned int verb, mute;
	const char *log_path;		/* "log" or "log-append" */
	bool log_append, suppress_timestamps, errors_to_stderr;
	bool syslog;			/* also by "daemon" without a log file */
	const char *syslog_name;	/* from "syslog" or "daemon" */

	/* The role. Exactly one of @is_server, @is_client and @is_p2p is set. */
	bool is_server;		/* "mode server", "server" or "server-ipv6" */
	bool is_client;		/* "client", or "tls-client" with "pull" */
	bool is_p2p;		/* point-to-point; may have no "remote" */
	bool tls_server;	/* @is_server, or "tls-server" */

	/* The transport */
	struct protocol protocol;		/* "proto" */
	const char *local;			/* the host of the first of @locals */
	struct local_address *locals;		/* each "local"; never empty if @bind */
	unsigned int lport, rport;
	/* @bind follows from the role, "bind", "nobind", "local" and "lport". */
	bool bind, bind_ipv6_only;
	const char *bind_dev;
	unsigned int mark, sndbuf, rcvbuf;
	bool may_float, passtos, tcp_nodelay;	/* @may_float is "float" */
	enum mtu_discovery mtu_disc;

	/* The device */
	const char *dev;
	bool dco, disable_dco;	/* with neither, the driver is used if present */
	unsigned int tun_mtu;	/* also from "link-mtu" */
	unsigned int link_mtu;	/* 0 if absent, or if a "tun-mtu" follows it */
	unsigned int tun_mtu_max, txqueuelen;	/* 0 if absent */
	bool has_mssfix;	/* "mssfix BYTES" or "max-packet-size" was given */
	struct proto_mssfix mssfix;
	enum topology topology;
	/* The arguments of "ifconfig" and "ifconfig-ipv6" */
	struct ovpn_ip ifconfig_local, ifconfig_peer_or_mask;
	struct ip_prefix ifconfig_ipv6;
	struct ovpn_ip ifconfig_ipv6_remote;
	bool ifconfig_noexec;

	/* Routes */
	struct route *routes;	/* "route" and "route-ipv6" */
	struct ovpn_ip route_gateway, route_ipv6_gateway;
	unsigned int route_metric, route_delay;
	unsigned int redirect;	/* "redirect-gateway": enum redirect_flags */
	unsigned int fail_open;	/* enum fail_open_flags */
	bool route_noexec, block_ipv6;

	/* Name resolution, from "dhcp-option" and "dns" */
	struct text_item *foreign_options;	/* for hooks: "dhcp-option DNS 10.8.0.1" */
	struct prefix_item *dns_servers;	/* DNS and DNS6 */
	struct text_item *dns_domains;		/* DOMAIN and DOMAIN-SEARCH */
	struct text_item *dns_route_domains;	/* DOMAIN-ROUTE */
	enum dns_updown dns_updown;

	/* Hooks */
	struct command up, down, route_up, route_pre_down, ipchange;
	struct command tls_verify, tls_crypt_v2_verify, auth_user_pass_verify;
	struct command client_connect, client_disconnect, learn_address;
	struct command client_crresponse;
	struct plugin_option *plugins;
	const char *exporter_label;	/* "keying-material-exporter" */
	unsigned int exporter_len;
	bool auth_via_file;		/* "auth-user-pass-verify COMMAND via-file" */
	bool up_restart, down_pre;
	unsigned int script_security;	/* 3 lets a password into the environment */
	unsigned int script_timeout;	/* seconds */
	const char *tmp_dir;		/* never NULL */
	const char *tls_export_cert;	/* a directory, for $peer_cert */
	struct variable *setenv;	/* also "setenv-safe"; each name once */

	/* The local certificate and key */
	struct material cert, key, extra_certs, pkcs12;
	struct material askpass;	/* the password is its first line */
	struct pkcs11_options pkcs11;
	unsigned int management_external_key;	/* enum external_key_flags; 0 if absent */
	const char *management_external_cert;

	/* Verification of the peer's certificate */
	struct material ca;
	const char *capath;
	struct material crl;			/* "crl-verify"; has text only if it is inline */
	bool crl_is_dir;			/* "crl-verify PATH dir" */
	const uint8_t (*peer_fingerprints)[CONFIG_FINGERPRINT_LEN];
	size_t peer_fingerprint_count;
	/* @remote_cert is "remote-cert-tls". */
	enum proto_remote_cert remote_cert, ns_cert_type;
	const char *remote_cert_eku;
	bool require_key_usage;			/* "remote-cert-ku", even with no value */
	unsigned int remote_cert_ku[CONFIG_MAX_KEY_USAGES + 1];	/* ends with 0 */
	const char *verify_x509_name;		/* also from "tls-remote" */
	enum name_match verify_x509_match;	/* the type argument of "verify-x509-name" */
	const char *x509_username_field;	/* with spaces between several */
	enum client_cert verify_client_cert;
	struct text_item *x509_track;		/* each with its "+", if it has one */

	/* The control channel */
	struct material dh, tls_auth, tls_crypt, tls_crypt_v2;
	bool tls_crypt_v2_force_cookie;
	unsigned int tls_crypt_v2_max_age;	/* days; 0 is no limit */
	enum proto_key_direction key_direction;
	const char *auth;
	int tls_version_min, tls_version_max;
	/* Not yet translated: either may hold IANA's names or OpenSSL's. */
	const char *tls_cipher, *tls_ciphersuites;
	const char *tls_groups;			/* also from "ecdh-curve" */
	unsigned int tls_security_level;	/* "tls-cert-profile", or CONFIG_UNSET */
	unsigned int tls_timeout;
	unsigned int max_packet_size;		/* 0 if it is not given */
	bool tls_exit, push_peer_info, single_session;
	bool force_key_export;			/* "force-tls-key-material-export" */
	/* @reneg_sec_min is the second argument of "reneg-sec", or CONFIG_UNSET. */
	unsigned int hand_window, tran_window, reneg_sec, reneg_sec_min;
	uint64_t reneg_bytes, reneg_pkts;

	/* The data channel. @ciphers is "data-ciphers", and ends with NULL. */
	const struct proto_cipher *ciphers[PROTO_MAX_CIPHERS + 1];
	bool has_data_ciphers;			/* else @ciphers is the default list */
	/* "data-ciphers-fallback" and "cipher"; NULL unless they name a supported cipher */
	const struct proto_cipher *fallback_cipher, *cipher;
	bool compat_2_4, compat_2_3;		/* "compat-mode" names that version, or an older */
	struct proto_compression compression;	/* "comp-lzo" or "compress" */
	bool refuse_compression;		/* "allow-compression no" */
	struct proto_fragment fragment;
	unsigned int keepalive_timeout;		/* the second argument of "keepalive" */
	unsigned int ping, ping_restart;	/* @ping_restart is CONFIG_UNSET if absent */
	bool ping_exit;				/* @ping_restart came from "ping-exit" */
	bool ping_timer_rem;
	unsigned int inactive;			/* seconds; 0 is never */
	uint64_t inactive_bytes;		/* the second argument of "inactive" */
	unsigned int session_timeout;		/* seconds; 0 is never */
	unsigned int exit_notify;		/* "explicit-exit-notify" */

	/*
	 * A server. "server" and "server-ipv6" have been expanded into
	 * ifconfig, routes, pushes and the pools, which may also be given alone.
	 */
	struct ip_prefix server, server_ipv6;
	struct ovpn_ip pool_first, pool_last;	/* "ifconfig-pool"; whole /30s with net30 */
	struct ovpn_ip pool_netmask;		/* always set with "topology subnet" */
	struct ip_prefix pool_ipv6;		/* "ifconfig-ipv6-pool": the first address */
	const char *pool_persist;		/* "ifconfig-pool-persist" */
	unsigned int pool_persist_interval;	/* seconds; 0 is read-only */
	struct text_item *push;
	bool disable_push_update;
	unsigned int max_clients;
	struct rate connect_freq;
	bool client_to_client, duplicate_cn;
	unsigned int publish_table, publish_protocol;	/* 0 without "publish-routes" */
	const char *client_config_dir;
	bool ccd_exclusive;

	/* A server's nftables table */
	struct forward_item *forward_to;
	struct material firewall_rules;
	/* Names with spaces between them, or NULL. @member_of is for one client. */
	const char *client_groups, *member_of;

	/* A server's authentication of its clients */
	bool auth_user_pass_optional, username_as_common_name;
	/* "auth-gen-token LIFETIME RENEWAL external-auth" */
	bool auth_gen_token, auth_token_external;
	unsigned int auth_token_lifetime;	/* 0 is for ever */
	unsigned int auth_token_renewal;	/* "reneg-sec" unless given */
	struct material auth_token_secret;	/* "auth-gen-token-secret" */

	/* One client of a server: see config_apply_client() */
	bool disable;
	struct ovpn_ip ifconfig_push_local, ifconfig_push_peer_or_mask;
	struct ip_prefix ifconfig_ipv6_push;
	struct ovpn_ip ifconfig_ipv6_push_remote;	/* optional */
	struct prefix_item *iroutes;		/* "iroute" and "iroute-ipv6" */
	/*
	 * The prefixes of "push-remove". They have been applied to @push, and are kept for
	 * the options that the server adds later, such as "ifconfig".
	 */
	struct text_item *push_remove;

	/* A client */
	struct remote *remotes;		/* each "remote" and <connection> block */
	unsigned int remote_count;
	struct pull_filter *pull_filters;
	bool remote_random, remote_random_hostname;
	bool persist_tun, persist_remote_ip, route_nopull, allow_pull_fqdn;
	unsigned int resolv_retry;	/* CONFIG_UNSET: for ever */
	/* @connect_retry_cap is the second argument of "connect-retry". */
	unsigned int connect_retry, connect_retry_cap, connect_retry_max;
	bool has_connect_retry_cap;
	unsigned int connect_timeout;	/* also "server-poll-timeout" */
	struct proxy proxy;

	/* A client's login */
	bool auth_user_pass;
	/* The file of "auth-user-pass": username, then password. What it lacks is asked for. */
	struct material login;
	bool username_only;		/* "auth-user-pass username-only" */
	bool auth_nocache;
	enum auth_retry auth_retry;
	const char *static_challenge;
	bool static_challenge_echo;
	bool static_challenge_concat;	/* the format is concat, not scrv1 */
	const char *auth_token;		/* pushed */
	const char *auth_token_user;	/* pushed; already decoded */

	/* Status, management and metrics */
	const char *status_path;		/* "status" */
	unsigned int status_interval, status_version;
	const char *management;			/* a socket's path, or a host */
	bool management_unix;
	unsigned int management_port;
	struct material management_password;	/* the password is its first line */
	const char *management_client_user, *management_client_group;
	bool management_hold, management_query_passwords;
	bool management_query_remote, management_query_proxy;
	bool management_client_auth;
	bool management_signal, management_forget_disconnect, management_up_down;
	unsigned int management_log_cache;
	struct text_item *echo;			/* without the pushed ones */
	const char *metrics_host;		/* "metrics HOST PORT" */
	unsigned int metrics_port;
	bool metrics_per_client;
};

static inline bool config_uses_firewall(const struct config *config)
{
	return config->forward_to || config->firewall_rules.origin.source;
}

/* With "firewall-rules", the host forwards between clients, so that the rules see it all. */
static inline bool config_relays_in_plane(const struct config *config)
{
	return config->client_to_client && !config->firewall_rules.origin.source;
}

static inline bool config_uses_pkcs11(const struct config *config)
{
	return config->pkcs11.id || config->pkcs11.id_management;
}

/* Receives one line of text that gives a problem's file and line, its cause and its remedy. */
typedef void (*config_report_fn)(bool fatal, const char *text);

/* Reports what is wrong inside the certificates and keys of @config. */
typedef void (*config_check_keys_fn)(const struct config *config,
				     config_report_fn report);

/*
 * Parses a command line, without the program's name, and the files that it names. On
 * errors it reports all of them and returns NULL. If --check finds errors but could read
 * all key material, it also calls @check_keys, which may be NULL, so that one run shows
 * every problem.
 */
struct config *config_parse(int argc, char *const *argv, config_report_fn report,
			    config_check_keys_fn check_keys);

/*
 * As config_parse(), for a reload; any thread may call it. It skips "cd", and the checks
 * of the host that cannot be made after "user", "group" or "chroot".
 */
struct config *config_parse_again(int argc, char *const *argv,
				  config_report_fn report);

/* Drops a reference. The memory lasts until every config derived from @config is freed too. */
void config_free(struct config *config);

/*
 * Wipes certificates and keys, those of <connection> blocks too. It keeps @crl, @login,
 * @auth_token_secret, @management_password and the proxy's login, which are needed later.
 */
void config_wipe_material(struct config *config);

bool config_has_same_plugins(const struct config *one, const struct config *other);

/* Reports a fatal problem that was found after parsing. */
void config_report(config_report_fn report, const struct origin *origin,
		   const char *text);

/* Reports a fatal @cause. One that begins with "OPTION:" gets that option's file and line. */
void config_report_cause(const struct config *config, config_report_fn report,
			 const char *cause);

void config_print_help(FILE *out);
void config_print_version(FILE *out);

/*
 * Returns a copy of @base for one connection, to which pushed or per-client options can be
 * applied. The copy holds a reference to @base, and that count is not atomic.
 */
struct config *config_derive(const struct config *base);

/* What the first matching "pull-filter", and "route-nopull", say of the pushed @option. */
enum pull_action config_filter_pushed(const struct config *config,
				      const char *option);

/* Returns NULL, or why no client will understand @option. The text lasts until the next call. */
const char *config_check_pushed(const char *option);

/* If the pushed @option is "echo", returns its text for the caller to free; else NULL. */
char *config_pushed_echo(const char *option);

/*
 * Applies one pushed option to a derived config. An unknown or malformed option is only a
 * warning. Returns false if memory ran out: the connection must then end, since going on
 * without the option could leak traffic.
 */
bool config_apply_pushed(struct config *config, const char *option,
			 config_report_fn report);

/*
 * Applies per-client options to a derived config. @bytes is the raw content of a
 * "client-config-dir" file, or what "client-connect" or a management client wrote, and
 * @source names it in messages. No file is opened, except by a "config" line.
 *
 * The options may change push, disable, ifconfig_push*, ifconfig_ipv6_push*, iroutes, member_of,
 * push_remove, disable_push_update, setenv, ping*, keepalive_timeout, inactive*, framing,
 * ciphers, session_timeout, and auth_gen_token with its times. As in OpenVPN, a bad line is
 * skipped with a warning. If the line may have been meant to limit the client's access, this
 * returns false instead, and the client must be refused.
 */
bool config_apply_client(struct config *config, const char *source,
			 const char *bytes, size_t len, config_report_fn report);

#endif
