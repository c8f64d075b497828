// SPDX-License-Identifier: MIT
/* Options of the data channel: ciphers, compression, fragments, keepalive and inactivity. */
#include <ctype.h>
#include <openssl/evp.h>
#include <stdlib.h>
#include <string.h>

#include "config/args.h"
#include "config/parser.h"

#define REPLAY_WINDOW	2048
#define MIN_FRAGMENT	68

static bool is_unsupported_cipher(const char *name)
{
	return EVP_get_cipherbyname(name) || !strcasecmp(name, "none");
}

static void add_cipher(struct parser *p, const char *name)
{
	const struct proto_cipher **slot = p->config->ciphers;
	const struct proto_cipher *cipher;
	bool optional = *name == '?';

	name += optional;
	cipher = proto_cipher_find(name);
	if (cipher) {
		while (*slot && *slot != cipher)
			slot++;
		*slot = cipher;
	} else if (is_unsupported_cipher(name)) {
		parser_warn(p, "%s is left out: only AES-GCM, ChaCha20-Poly1305 and AES-CBC are supported",
			    name);
	} else if (*name && !optional) {
		parser_error(p, "there is no cipher '%.40s'; use a list such as %s",
			     name, PROTO_DEFAULT_CIPHERS);
	}
}

static void add_default_ciphers(struct parser *p)
{
	char list[] = PROTO_DEFAULT_CIPHERS;

	for (char *rest = list; rest;)
		add_cipher(p, strsep(&rest, ":"));
}

static void set_data_ciphers(struct parser *p, char *const *args)
{
	const struct proto_cipher *before[ARRAY_SIZE(p->config->ciphers)];
	unsigned int errors = p->errors, skipped = p->skipped;
	char *rest = parser_strdup(p, args[0]);

	memcpy(before, p->config->ciphers, sizeof(before));
	memset(p->config->ciphers, 0, sizeof(p->config->ciphers));
	while (rest) {
		const char *name = strsep(&rest, ":");

		if (!strcasecmp(name, "DEFAULT"))
			add_default_ciphers(p);
		else
			add_cipher(p, name);
	}
	if (!p->config->ciphers[0] && p->errors == errors && p->skipped == skipped)
		parser_error(p, "no supported cipher is left; add AES-256-GCM on both ends");
	if (p->skipped == skipped)
		p->config->has_data_ciphers = true;
	else
		memcpy(p->config->ciphers, before, sizeof(before));
}

static void set_fallback_cipher(struct parser *p, char *const *args)
{
	const struct proto_cipher *cipher = proto_cipher_find(args[0]);

	if (!cipher && !is_unsupported_cipher(args[0])) {
		parser_error(p, "there is no cipher '%.40s'; give one such as AES-256-GCM",
			     args[0]);
		return;
	}
	p->config->fallback_cipher = cipher;
	if (!cipher)
		parser_warn(p, "%s is not supported, so a peer that cannot negotiate another cipher is turned away",
			    args[0]);
}

/* Any name is accepted, since negotiation usually replaces it. */
static void set_cipher(struct parser *p, char *const *args)
{
	p->config->cipher = proto_cipher_find(args[0]);
}

static void set_compat_mode(struct parser *p, char *const *args)
{
	const char *text = args[0];
	unsigned long minor;

	if (!isdigit((unsigned char)text[0]) || text[1] != '.' || !isdigit((unsigned char)text[2])) {
		parser_error(p, "'%.40s' is not a version of OpenVPN; give one such as 2.4.0", text);
		return;
	}
	minor = strtoul(text + 2, NULL, 10);
	p->config->compat_2_4 = text[0] < '2' || (text[0] == '2' && minor <= 4);
	p->config->compat_2_3 = text[0] < '2' || (text[0] == '2' && minor <= 3);
}

static void set_compression(struct parser *p, char *const *args)
{
	const struct proto_compression *compression =
		proto_compression_find(p->option->name, args[0] ?: "");

	if (compression)
		p->config->compression = *compression;
	else
		parser_error(p, "there is no mode '%.40s'; write '%s %s'", args[0],
			     p->option->name, p->option->usage);
}

static void set_allow_compression(struct parser *p, char *const *args)
{
	p->config->refuse_compression = !arg_choice(p, args[0] ?: "asym", "no|asym|yes");
}

static void set_fragment(struct parser *p, char *const *args)
{
	struct proto_fragment *fragment = &p->config->fragment;

	if (!arg_uint(p, args[0], 0, UINT16_MAX, &fragment->size))
		return;
	if (fragment->size && fragment->size < MIN_FRAGMENT)
		parser_error(p, "%u is too small; give at least %d", fragment->size, MIN_FRAGMENT);
	fragment->mtu = args[1] && !arg_choice(p, args[1], "mtu");
}

/* Without an HMAC anyone could alter CBC packets. */
static void leave_out_cbc(struct parser *p)
{
	struct config *config = p->config;
	size_t count = 0, listed = 0;

	for (; config->ciphers[listed]; listed++)
		if (!config->ciphers[listed]->cbc)
			config->ciphers[count++] = config->ciphers[listed];
	config->ciphers[count] = NULL;
	if (config->fallback_cipher && config->fallback_cipher->cbc)
		config->fallback_cipher = NULL;

	if (count == listed || !parser_given(p, "auth"))
		return;
	if (count)
		parser_warn(p, "AES-CBC needs a digest, so it is left out of 'data-ciphers'");
	else
		parser_error(p, "AES-CBC needs a digest; give one such as SHA256 on both ends");
}

void finish_data_options(struct parser *p)
{
	struct config *config = p->config;

	if (config->compression.real && config->refuse_compression &&
	    parser_given(p, "allow-compression"))
		parser_error(p, "'no' forbids the compression that 'comp-lzo' or 'compress' asks for; remove one of them");
	if (p->pushes_framing && config->tls_server)
		config->compression.framing = p->pushed_framing;

	if (!config->ciphers[0])
		add_default_ciphers(p);
	if (config->compat_2_4 && config->cipher)
		add_cipher(p, config->cipher->name);
	/* On a server this would let in clients that OpenVPN 2.6 turns away by default. */
	if ((!config->is_server || config->compat_2_3) && !parser_given(p, "data-ciphers-fallback"))
		config->fallback_cipher = config->cipher;
	if (proto_digest_nid(config->auth) == NID_undef)
		leave_out_cbc(p);
}

static void set_replay_window(struct parser *p, char *const *args)
{
	unsigned int size;

	if (arg_uint(p, args[0], 0, INT_MAX, &size) && size > REPLAY_WINDOW)
		parser_warn(p, "the window is fixed, and may be as small as %d packets",
			    REPLAY_WINDOW);
}

/* A time above @max is clamped, not refused: configs use a week or a year to mean never. */
static bool arg_ping_time(struct parser *p, const char *text, unsigned int max,
			  unsigned int *seconds)
{
	if (!arg_uint(p, text, 0, INT_MAX, seconds))
		return false;
	if (*seconds > max) {
		parser_warn(p, "%u seconds is past the limit, so %u is used; 0 is never",
			    *seconds, max);
		*seconds = max;
	}
	return true;
}

static void set_keepalive(struct parser *p, char *const *args)
{
	/* A server waits twice as long as its clients. */
	const unsigned int max = OVPN_MAX_KEEPALIVE / 2;
	struct config *config = p->config;
	unsigned int interval, timeout;

	if (!arg_ping_time(p, args[0], max / 2, &interval) ||
	    !arg_ping_time(p, args[1], max, &timeout))
		return;
	if (timeout < 2 * interval || (timeout && !interval)) {
		parser_error(p, "the timeout must be at least twice the interval, as in 'keepalive 10 60'");
		return;
	}
	/* "keepalive 0 0" takes back an earlier "keepalive". */
	if (config->keepalive_timeout && p->scope == SCOPE_MAIN) {
		config->ping = 0;
		config->ping_restart = CONFIG_UNSET;
	}
	config->keepalive_timeout = timeout;
	if (!timeout)
		return;
	config->ping = interval;
	config->ping_restart = timeout;
	config->ping_exit = false;
}

static void set_ping(struct parser *p, char *const *args)
{
	arg_ping_time(p, args[0], OVPN_MAX_KEEPALIVE, &p->config->ping);
}

static void set_ping_restart(struct parser *p, char *const *args)
{
	if (arg_ping_time(p, args[0], OVPN_MAX_KEEPALIVE, &p->config->ping_restart))
		p->config->ping_exit = !strcmp(p->option->name, "ping-exit");
}

static void set_inactive(struct parser *p, char *const *args)
{
	unsigned int seconds;

	if (arg_uint(p, args[0], 0, INT_MAX, &seconds) &&
	    arg_u64(p, args[1] ?: "0", 0, INT64_MAX, &p->config->inactive_bytes))
		p->config->inactive = seconds;
}

static void set_exit_notify(struct parser *p, char *const *args)
{
	arg_uint(p, args[0] ?: "1", 0, 100, &p->config->exit_notify);
}

const struct option_spec data_options[] = {
	OPTION("data-ciphers", "LIST", OPT_CCD,
	       "Ciphers, best first; DEFAULT stands for " PROTO_DEFAULT_CIPHERS ". AES-CBC works on tun only. Those other than it, AES-GCM and ChaCha20-Poly1305 are left out with a warning, and '?' marks one that may be unknown. Without this option, the client's faster cipher is chosen.",
	       set_data_ciphers),
	OPTION("ncp-ciphers", "LIST", OPT_CCD,
	       "The older name of 'data-ciphers'.", set_data_ciphers),
	OPTION("data-ciphers-fallback", "CIPHER", OPT_CCD,
	       "The cipher for a peer that cannot negotiate. If it is not supported, such a peer is turned away.",
	       set_fallback_cipher),
	OPTION("cipher", "CIPHER", OPT_CCD | OPT_CONNECTION,
	       "The default of 'data-ciphers-fallback', except on a server. It has no part in negotiation without 'compat-mode'.",
	       set_cipher),
	OPTION("compat-mode", "VERSION", 0,
	       "Below 2.5.0, add 'cipher' to 'data-ciphers'. Below 2.4.0, also make it a server's 'data-ciphers-fallback'. A peer still needs TLS 1.2.",
	       set_compat_mode),
	OPTION("comp-lzo", "[yes|no|adaptive]", OPT_CCD,
	       "Frame packets as for LZO, but compress none. A server tells its clients not to compress either. Only tun can receive a compressed packet.",
	       set_compression),
	OPTION("compress", "[lzo|lz4|lz4-v2|stub|stub-v2|migrate]", OPT_CCD,
	       "The same, with the framing of this algorithm.", set_compression),
	OPTION("allow-compression", "[asym|yes|no]", 0,
	       "With 'no', refuse options that turn compression on, pushed ones too, and drop compressed packets. Nothing is compressed even with 'yes'.",
	       set_allow_compression),
	OPTION("fragment", "BYTES [mtu]", OPT_PER_REMOTE,
	       "Over UDP, split packets so that the UDP payload, or the outer packet (mtu), fits BYTES. Both ends need it, and it works on tun only.",
	       set_fragment),
	OPTION("replay-window", "PACKETS [SECONDS]", 0,
	       "Warn if the fixed replay window may be smaller than this.",
	       set_replay_window),
	OPTION("keepalive", "INTERVAL TIMEOUT", OPT_PUSHED | OPT_CCD,
	       "Set 'ping' and 'ping-restart'. A server pushes them, and waits twice as long itself.",
	       set_keepalive),
	OPTION("ping", "SECONDS", OPT_PUSHED | OPT_CCD,
	       "Send a ping after this long without sending.", set_ping),
	OPTION("ping-restart", "SECONDS", OPT_PUSHED | OPT_CCD,
	       "Give a silent peer up after this long (120 on a UDP client).",
	       set_ping_restart),
	OPTION("ping-exit", "SECONDS", OPT_PUSHED | OPT_CCD,
	       "The same, and exit. A server drops only that client.",
	       set_ping_restart),
	OPTION("ping-timer-rem", "", OPT_PUSHED | OPT_CCD,
	       "Count that time only while there is a peer.",
	       FLAG(ping_timer_rem)),
	OPTION("inactive", "SECONDS [BYTES]", OPT_PUSHED | OPT_CCD,
	       "Exit after this long without traffic, or with less than BYTES. A server drops only that client.",
	       set_inactive),
	OPTION("session-timeout", "SECONDS", OPT_PUSHED | OPT_CCD,
	       "Exit once a connection has lasted this long; 0 is never. A server drops only that client, and tells it to log in again.",
	       UINT(session_timeout, 0, INT_MAX)),
	OPTION("explicit-exit-notify", "[N]", OPT_PUSHED | OPT_PER_REMOTE,
	       "Tell UDP peers when we exit. On a server, 2 sends clients to their next remote.",
	       set_exit_notify),
	{}
};
