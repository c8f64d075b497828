// SPDX-License-Identifier: MIT
/* Lists the options that only the tun data plane can run. */
#include <utlist.h>

#include "common/macros.h"
#include "config/plane.h"

static bool lists_only_cbc(const struct config *config)
{
	for (size_t i = 0; config->ciphers[i]; i++)
		if (!config->ciphers[i]->cbc)
			return false;
	return config->ciphers[0];
}

/* "fragment" has no effect over TCP. */
static bool fragments_udp(const struct config *config)
{
	const struct local_address *local;
	const struct remote *remote;

	DL_FOREACH(config->remotes, remote)
		if (remote->config->fragment.size && !remote->protocol.tcp)
			return true;
	if (config->remotes || !config->fragment.size)
		return false;
	DL_FOREACH(config->locals, local)
		if (!local->protocol.tcp)
			return true;
	return false;
}

static bool sends_udp_by_socks(const struct config *config)
{
	const struct remote *remote;

	DL_FOREACH(config->remotes, remote)
		if (remote->config->proxy.type == PROXY_SOCKS && !remote->protocol.tcp)
			return true;
	return false;
}

static const struct tun_reason tun_reasons[] = {
	{ "data-ciphers", "'data-ciphers' has only AES-CBC, which the kernel module lacks",
	  lists_only_cbc },
	{ "fragment", "the kernel module lacks 'fragment'", fragments_udp },
	{ "socks-proxy", "the kernel module cannot send UDP through a 'socks-proxy'",
	  sends_udp_by_socks },
};

const struct tun_reason *config_tun_reason(const struct config *config)
{
	for (size_t i = 0; i < ARRAY_SIZE(tun_reasons); i++)
		if (tun_reasons[i].applies(config))
			return &tun_reasons[i];
	return NULL;
}

static bool names_cbc(const struct config *config)
{
	for (size_t i = 0; config->ciphers[i]; i++)
		if (config->ciphers[i]->cbc)
			return true;
	return config->fallback_cipher && config->fallback_cipher->cbc;
}

void config_print_plane(const struct config *config, FILE *out)
{
	const struct tun_reason *reason = config_tun_reason(config);
	bool may_leave = !config->is_server && !config->dco;

	if (reason || config->disable_dco) {
		fprintf(out, "Data plane: tun, because %s.\n",
			reason ? reason->text : "of 'disable-dco'");
		return;
	}
	fprintf(out, "Data plane: the kernel module (dco), %s.\n",
		config->dco ? "because of 'dco'" : "if it is available, since no option rules it out");
	if (names_cbc(config))
		fprintf(out, "A peer that needs AES-CBC %s.\n",
			may_leave ? "makes the daemon reconnect on tun" :
				    "is refused, unless there is 'disable-dco'");
	if (may_leave && config->compression.framing && !config->refuse_compression)
		fputs("A peer that really compresses makes the daemon reconnect on tun.\n", out);
}
