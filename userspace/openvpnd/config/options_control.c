// SPDX-License-Identifier: MIT
/* Options of the control channel: TLS, tls-auth, tls-crypt and renegotiation. */
#include <openssl/prov_ssl.h>
#include <string.h>

#include "config/args.h"
#include "config/material.h"
#include "config/parser.h"

static void set_dh(struct parser *p, char *const *args)
{
	if (!strcasecmp(args[0], "none"))
		p->config->dh = (struct material){};
	else
		set_material(p, args);
}

static void set_key_direction(struct parser *p, char *const *args)
{
	/* In the order of enum proto_key_direction. */
	int direction = arg_choice(p, args[0], "bidirectional|0|1");

	if (direction >= 0)
		p->config->key_direction = direction;
}

static void set_tls_auth(struct parser *p, char *const *args)
{
	set_material(p, args);
	if (args[1])
		set_key_direction(p, args + 1);
}

static void set_tls_crypt_v2(struct parser *p, char *const *args)
{
	set_material(p, args);
	if (args[1])
		p->config->tls_crypt_v2_force_cookie =
			arg_choice(p, args[1], "allow-noncookie|force-cookie") > 0;
}

static void set_auth(struct parser *p, char *const *args)
{
	if (!strcasecmp(args[0], "none") || proto_digest_exists(args[0]))
		set_string(p, args);
	else
		parser_error(p, "there is no digest '%.40s'; give one such as SHA256",
			     args[0]);
}

static void set_tls_version_min(struct parser *p, char *const *args)
{
	int minor;

	if (args[1] && arg_choice(p, args[1], "or-highest"))
		return;
	if (args[1] && strverscmp(args[0], "1.3") > 0) {
		p->config->tls_version_min = TLS1_3_VERSION;
		return;
	}

	minor = arg_choice(p, args[0], "1.0|1.1|1.2|1.3");
	if (minor == 0 || minor == 1)
		parser_warn(p, "TLS %s is never used; the minimum stays 1.2",
			    args[0]);
	p->config->tls_version_min = minor == 3 ? TLS1_3_VERSION : TLS1_2_VERSION;
}

static void set_tls_version_max(struct parser *p, char *const *args)
{
	if (arg_choice(p, args[0], p->option->usage))
		p->config->tls_version_max = TLS1_3_VERSION;
	else
		p->config->tls_version_max = TLS1_2_VERSION;
}

/* "tls-groups" overrides "ecdh-curve", whichever comes first. */
static void set_ecdh_curve(struct parser *p, char *const *args)
{
	if (!p->has_tls_groups)
		p->config->tls_groups = parser_strdup(p, args[0]);
}

static void set_tls_groups(struct parser *p, char *const *args)
{
	p->has_tls_groups = true;
	p->config->tls_groups = parser_strdup(p, args[0]);
}

static void set_reneg_sec(struct parser *p, char *const *args)
{
	struct config *config = p->config;

	config->reneg_sec_min = CONFIG_UNSET;
	if (arg_uint(p, args[0], 0, INT_MAX, &config->reneg_sec) && args[1])
		arg_uint(p, args[1], 0, config->reneg_sec, &config->reneg_sec_min);
}

static void set_max_packet_size(struct parser *p, char *const *args)
{
	struct config *config = p->config;

	if (!arg_uint(p, args[0], 100, UINT16_MAX, &config->max_packet_size))
		return;
	config->has_mssfix = true;
	config->mssfix = (struct proto_mssfix){ config->max_packet_size, PROTO_MSSFIX_MTU };
}

const struct option_spec control_options[] = {
	OPTION("tls-server", "", 0,
	       "Be the TLS server of a point-to-point tunnel. 'server' implies it.",
	       set_nothing),
	OPTION("tls-client", "", OPT_CLIENT,
	       "Be the TLS client of a point-to-point tunnel. 'client' implies it.",
	       set_nothing),
	OPTION("tls-auth", "FILE [0|1]", OPT_INLINE | OPT_CONNECTION | OPT_ACCESS,
	       "Authenticate control packets with a shared key.",
	       MATERIAL_BY(set_tls_auth, tls_auth)),
	OPTION("key-direction", "0|1", OPT_CONNECTION,
	       "The direction of 'tls-auth': 0 on one end and 1 on the other.",
	       set_key_direction),
	OPTION("auth", "DIGEST", 0,
	       "The digest of 'tls-auth' and of AES-CBC (SHA1).", STRING(set_auth, auth)),
	OPTION("tls-crypt", "FILE [DIRECTION]", OPT_INLINE | OPT_CONNECTION | OPT_ACCESS,
	       "Authenticate and encrypt control packets with a shared key. As in OpenVPN, DIRECTION is ignored, since the role decides it.",
	       MATERIAL_BY(set_material, tls_crypt)),
	OPTION("tls-crypt-v2", "FILE [allow-noncookie|force-cookie]",
	       OPT_INLINE | OPT_CONNECTION | OPT_ACCESS,
	       "The same, with a key for each client. A server may have 'tls-auth' or 'tls-crypt' too; with force-cookie it refuses clients before OpenVPN 2.6.",
	       MATERIAL_BY(set_tls_crypt_v2, tls_crypt_v2)),
	OPTION("tls-crypt-v2-max-age", "DAYS", OPT_SERVER | OPT_ACCESS,
	       "Refuse a client key that is older than this, or has no date; 0 takes any.",
	       UINT(tls_crypt_v2_max_age, 0, INT_MAX)),
	OPTION("tls-version-min", "VERSION [or-highest]", 0,
	       "The oldest TLS to accept: 1.2 (the default) or 1.3.",
	       set_tls_version_min),
	OPTION("tls-version-max", "1.2|1.3", 0,
	       "The newest TLS to accept.", set_tls_version_max),
	OPTION("tls-cipher", "LIST", 0,
	       "The suites of TLS 1.2, by IANA's names or OpenSSL's.",
	       STRING(set_string, tls_cipher)),
	OPTION("tls-ciphersuites", "LIST", 0,
	       "The suites of TLS 1.3.", STRING(set_string, tls_ciphersuites)),
	OPTION("tls-groups", "LIST", 0,
	       "The groups for key exchange, best first.", set_tls_groups),
	OPTION("ecdh-curve", "NAME", 0,
	       "The one group, unless there is 'tls-groups'.", set_ecdh_curve),
	OPTION("dh", "FILE|none", OPT_INLINE,
	       "Parameters for the DHE suites of TLS 1.2 (none).",
	       MATERIAL_BY(set_dh, dh)),
	OPTION("tls-timeout", "SECONDS", 0,
	       "Wait this long before sending a control packet again (1).",
	       UINT(tls_timeout, 1, 86400)),
	OPTION("max-packet-size", "BYTES", OPT_CONNECTION,
	       "The largest control packet to send, with its IP and UDP headers (1250). It also acts as 'mssfix BYTES mtu'. Give it at both ends.",
	       set_max_packet_size),
	OPTION("hand-window", "SECONDS", 0,
	       "The time that a handshake may take (60).",
	       UINT(hand_window, 1, 86400)),
	OPTION("tls-exit", "", 0,
	       "Exit if a handshake fails. A server drops only that client.",
	       FLAG(tls_exit)),
	OPTION("single-session", "", 0,
	       "In point-to-point mode, take no new connection while there is one.",
	       FLAG(single_session)),
	OPTION("force-tls-key-material-export", "", OPT_SERVER,
	       "Refuse a client that cannot derive its keys as in RFC 5705, as OpenVPN can since 2.6.",
	       FLAG(force_key_export)),
	OPTION("push-peer-info", "", 0,
	       "Tell the server more about this host, and the 'UV_' variables.",
	       FLAG(push_peer_info)),
	OPTION("reneg-sec", "SECONDS [MIN]", 0,
	       "Change keys after this time (3600); 0 leaves it to the peer. A server picks a time from MIN (90%) up.",
	       set_reneg_sec),
	OPTION("reneg-bytes", "BYTES", 0,
	       "Change keys after about this many bytes.", U64(reneg_bytes)),
	OPTION("reneg-pkts", "PACKETS", 0,
	       "Change keys after this many packets.", U64(reneg_pkts)),
	OPTION("tran-window", "SECONDS", 0,
	       "How long an old key still serves once a renegotiation has begun, even if that fails (3600).",
	       UINT(tran_window, 0, INT_MAX)),
	{}
};
