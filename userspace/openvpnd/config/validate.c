// SPDX-License-Identifier: MIT
/* Once every option has been read: chooses the role, and checks options against each other. */
#include <stdlib.h>
#include <string.h>

#include "common/text.h"
#include "config/endpoints.h"
#include "config/keys.h"
#include "config/material.h"
#include "config/parser.h"
#include "config/plane.h"
#include "config/proxy.h"
#include "config/server.h"
#include "config/validate.h"

static void report_missing(struct parser *p, const char *text)
{
	p->at = (struct origin){ p->first_file ?: "command line", 0 };
	p->name = NULL;
	parser_error(p, "%s", text);
}

/* Reports that each given option among the space-separated @names needs @what. */
static void report_needs(struct parser *p, const char *names, const char *what)
{
	for (unsigned int i = 0; i < p->given_count; i++) {
		const char *name = p->given[i].option->name;

		if (text_index(names, ' ', name) >= 0 && parser_given(p, name))
			parser_error(p, "needs %s; add that, or remove this", what);
	}
}

static bool choose_role(struct parser *p)
{
	struct config *config = p->config;
	bool pulls = parser_given(p, "client") || parser_given(p, "pull");
	bool tls_client = parser_given(p, "client") || parser_given(p, "tls-client");

	config->is_server |= parser_given(p, "server") ||
			     parser_given(p, "server-ipv6");
	config->tls_server = config->is_server || parser_given(p, "tls-server");
	config->is_client = !config->tls_server && tls_client && pulls;
	config->is_p2p = !config->is_server && !config->is_client;

	if (!config->tls_server && !tls_client) {
		report_missing(p, "no role is given; add 'client' or 'server NETWORK NETMASK', or for a point-to-point tunnel 'tls-server' or 'tls-client'");
		return false;
	}
	if (config->is_p2p) {
		parser_conflict(p, "tls-server", "tls-client");
		parser_conflict(p, "tls-server", "client");
		parser_conflict(p, "tls-server", "pull");
		report_needs(p, "auth-user-pass", "'client'");
	}
	return true;
}

static void check_role_options(struct parser *p)
{
	const struct config *config = p->config;
	unsigned int wrong_role = config->is_server ? OPT_CLIENT : OPT_SERVER;

	for (unsigned int i = 0; i < p->given_count; i++) {
		const struct option_spec *option = p->given[i].option;

		if (!(option->flags & wrong_role) || !parser_given(p, option->name) ||
		    (config->tls_server && !strcmp(option->name, "push")))
			continue;
		if (option->flags & OPT_ROLE_WARN)
			parser_warn(p, "has no effect %s a server of many clients; remove it",
				    config->is_server ? "on" : "except on");
		else if (config->is_p2p)
			parser_error(p, "is for a server of many clients; remove it, or add 'server NETWORK NETMASK'");
		else if (config->is_server && (option->flags & OPT_PUSHED))
			parser_error(p, "has no place in a server's options; to set it on clients, put it in 'push'");
		else
			parser_error(p, "has no place in a %s's options; remove it",
				     config->is_server ? "server" : "client");
	}
}

static void check_peer(struct parser *p)
{
	const struct config *config = p->config;
	bool connects = config->is_client ||
			config->protocol.tcp_role == TCP_ROLE_CLIENT;

	if (connects && !parser_given(p, "remote") && !p->connections)
		report_missing(p, "a client needs a server; add 'remote HOST PORT'");
	parser_conflict(p, "tls-crypt-v2", "tls-auth");
	parser_conflict(p, "tls-crypt-v2", "tls-crypt");
	if (config->verify_client_cert != CLIENT_CERT_REQUIRE)
		report_needs(p, "verify-client-cert", "'server'");
	if (!config->auth_user_pass)
		report_needs(p, "static-challenge", "'auth-user-pass'");

	if (config->is_client && !config->remote_cert &&
	    !config->remote_cert_eku && !config->verify_x509_name &&
	    !config->peer_fingerprint_count && !config->tls_verify.argv &&
	    parser_given(p, "client"))
		parser_warn(p, "any client of the same CA can pose as the server; add 'remote-cert-tls server'");
}

static void check_client_auth(struct parser *p)
{
	struct config *config = p->config;

	/* Only an open plugin tells whether it checks logins: see auth_config_is_safe(). */
	if (!config->auth_user_pass_verify.argv && !config->management_client_auth &&
	    !config->plugins) {
		const char *what = "'auth-user-pass-verify', 'plugin' or 'management-client-auth'";

		report_needs(p, "auth-user-pass-optional username-as-common-name", what);
		if (config->verify_client_cert != CLIENT_CERT_REQUIRE)
			report_needs(p, "verify-client-cert", what);
	}
	if (!config->client_config_dir)
		report_needs(p, "ccd-exclusive", "'client-config-dir'");
	if (!config->tls_crypt_v2.origin.source)
		report_needs(p, "tls-crypt-v2-verify", "'tls-crypt-v2'");
	if (!config->auth_via_file && config->script_security == 2 &&
	    parser_given(p, "auth-user-pass-verify"))
		parser_warn(p, "gets no password through via-env; use via-file, or 'script-security 3'");
	if (!config->auth_token_renewal)
		config->auth_token_renewal = config->reneg_sec ?: CONFIG_RENEG_SEC;
}

static void check_device(struct parser *p)
{
	const struct config *config = p->config;

	if (config->dev && text_after(config->dev, "tap") && !parser_given(p, "dev-type") &&
	    parser_given(p, "dev"))
		parser_error(p, "tap (layer 2) is not supported; use 'dev tun' on both ends, and route between the networks");
	else if (config->dev && !strcmp(config->dev, "null") && parser_given(p, "dev"))
		parser_error(p, "a tunnel without a device is not supported; use 'dev tun'");
	parser_conflict(p, "dco", "disable-dco");

	if (config->topology == TOPOLOGY_SUBNET &&
	    ip_netmask_len(&config->ifconfig_peer_or_mask) < 0 &&
	    parser_given(p, "ifconfig"))
		parser_error(p, "with 'topology subnet', give a netmask such as 255.255.255.0");
}

/* Must follow finish_connections(), since a <connection> block may need tun. */
static void check_plane(struct parser *p)
{
	const struct tun_reason *reason = config_tun_reason(p->config);

	if (reason && parser_given(p, "dco"))
		parser_error(p, "%s; remove 'dco', or change '%s'", reason->text, reason->option);
}

static void check_certificates(struct parser *p)
{
	const struct config *config = p->config;
	bool cert = parser_given(p, "cert"), key = parser_given(p, "key");
	bool external = check_external_key(p);

	if (parser_given(p, "pkcs12")) {
		parser_conflict(p, "pkcs12", "cert");
		parser_conflict(p, "pkcs12", "key");
		return;
	}
	if (!parser_given(p, "ca") && !parser_given(p, "capath") &&
	    !parser_given(p, "peer-fingerprint"))
		report_missing(p, "no certificate authority is given; add 'ca FILE' or 'peer-fingerprint'");
	if (external || (!cert && !key && config->auth_user_pass))
		return;
	if (!cert)
		report_missing(p, config->is_client && !key ?
			       "no certificate is given; add 'cert FILE', or log in with 'auth-user-pass'" :
			       "no certificate is given; add 'cert FILE'");
	if (!key)
		report_missing(p, "no private key is given; add 'key FILE'");
}

static void check_channels(struct parser *p)
{
	const struct config *config = p->config;

	parser_conflict(p, "tls-crypt", "tls-auth");
	if (config->keepalive_timeout) {
		parser_conflict(p, "ping", "keepalive");
		parser_conflict(p, "ping-restart", "keepalive");
		parser_conflict(p, "ping-exit", "keepalive");
	}
	if (config->tls_version_max &&
	    config->tls_version_max < config->tls_version_min &&
	    parser_given(p, "tls-version-max"))
		parser_error(p, "is below tls-version-min; change one of them");
	finish_data_options(p);
	apply_link_mtu(p->config);
}

static void finish_process(struct parser *p)
{
	struct config *config = p->config;
	const char *tmp_dir = getenv("TMPDIR");

	config->config_path = p->first_file;
	config->syslog = (config->syslog || config->daemon) && !config->log_path;
	if (!config->tmp_dir)
		config->tmp_dir = parser_strdup(p, tmp_dir && *tmp_dir ? tmp_dir : "/tmp");

	if (!parser_given(p, "management"))
		report_needs(p, "management-client-user management-hold management-query-passwords management-client-auth management-signal management-forget-disconnect management-up-down",
			     "'management'");
	if (!config->management)
		report_needs(p, "management-query-remote management-query-proxy", "'management'");
	if (!config->management_unix)
		report_needs(p, "management-client-group", "'management PATH unix'");
}

/* Must follow load_material(), which reads the management password. */
static void check_management(struct parser *p)
{
	const struct config *config = p->config;
	const char *password = config->management_password.text;

	if (!config->management || !parser_given(p, "management"))
		return;
	if (password && !strcspn(password, "\n"))
		parser_error(p, "the management password is empty; put one on its file's first line");
	if (config->management_unix)
		return;
	if (!config->management_password.origin.source && !config->management_client_user &&
	    !text_after(config->management, "127.") &&
	    text_index("localhost ::1", ' ', config->management) < 0)
		parser_warn(p, "anyone who reaches this port controls the daemon; add a password file, or use 'management PATH unix'");
	if (!strcmp(config->management, "tunnel") &&
	    (config->management_hold || config->management_query_passwords ||
	     config->management_query_remote || config->management_query_proxy))
		parser_error(p, "'management tunnel' cannot be reached to release a hold or to answer a query; name an address or a socket");
}

static void finish_genkey(struct parser *p)
{
	if (p->config->genkey != GENKEY_TLS_CRYPT_V2_CLIENT)
		return;
	if (!p->config->tls_crypt_v2.origin.source)
		report_needs(p, "genkey", "the server's key in 'tls-crypt-v2'");
	load_control_keys(p, p->config);
}

void parser_finish(struct parser *p)
{
	struct config *config = p->config;
	unsigned int errors;
	bool has_role;

	if (parser_given(p, "genkey")) {
		finish_genkey(p);
		return;
	}

	has_role = choose_role(p);
	if (has_role) {
		check_role_options(p);
		finish_transport(p);
		if (config->is_server) {
			finish_server(p);
			finish_firewall_options(p);
			check_client_auth(p);
		} else {
			check_peer(p);
		}
	}
	if (config->tls_server)
		check_pushes(p);
	check_device(p);
	check_channels(p);
	finish_process(p);
	check_host(p);

	errors = p->errors;
	check_certificates(p);
	load_material(p);
	config->given = parser_copy(p, p->given,
				    (p->given_count + 1) * sizeof(*p->given), false);
	/* Each <connection> block copies the main config, which must be complete by now. */
	finish_connections(p);
	p->has_material = has_role && p->errors == errors;
	if (has_role)
		finish_proxies(p);
	check_management(p);
	if (has_role)
		check_plane(p);
}
