// SPDX-License-Identifier: MIT
/* Builds a session's settings, its NCP offer and its extra peer-info from the options. */
#include <ifaddrs.h>
#include <net/if.h>
#include <netinet/ip6.h>
#include <netinet/udp.h>
#include <netpacket/packet.h>
#include <sys/utsname.h>
#include <utlist.h>

#include "common/text.h"
#include "config/plane.h"
#include "connection/settings.h"
#include "proto/cipher_preference.h"

#define ETHERNET_LEN 6

struct ncp_offer settings_ncp_offer(const struct connection_ctx *ctx, const struct config *config,
				    bool tcp)
{
	struct ncp_offer offer = {
		.fallback = config->fallback_cipher,
		.prefer_client_chacha = config->is_server && !config->has_data_ciphers,
		/* A server chooses by its own order, so a client offers CBC only once on tun. */
		.aead_only = !ctx->dataplane->has_legacy_formats &&
			     (config->is_server || !config_tun_reason(config)),
		.digest = proto_digest_nid(config->auth),
		.p2p = config->is_p2p,
		.framing = config->compression.framing,
		.refuse_compression = config->refuse_compression,
		.fragment = tcp ? (struct proto_fragment){} : config->fragment,
		.epoch = ctx->dataplane->has_epochs,
		.tun_mtu = config->tun_mtu,
		.tun_mtu_max = config->tun_mtu_max,
	};

	memcpy(offer.ciphers, config->ciphers, sizeof(config->ciphers));
	if (!config->is_server && !config->has_data_ciphers)
		ncp_offer_order_by_speed(&offer);
	return offer;
}

static bool find_default_device(char name[IF_NAMESIZE])
{
	FILE *routes = fopen("/proc/net/route", "re");
	char line[256], network[9], mask[9];
	bool found = false;

	while (routes && !found && fgets(line, sizeof(line), routes))
		found = sscanf(line, "%15s %8s %*s %*s %*s %*s %*s %8s", name, network,
			       mask) == 3 &&
			!strcmp(network, "00000000") && !strcmp(mask, "00000000");
	if (routes)
		fclose(routes);
	return found;
}

/* IV_HWADDR is the MAC address of the device that has the default route. */
static void print_hardware_address(FILE *out)
{
	char device[IF_NAMESIZE], *text = NULL;
	struct ifaddrs *ifaddrs;

	if (!find_default_device(device) || getifaddrs(&ifaddrs))
		return;
	for (const struct ifaddrs *ifa = ifaddrs; ifa && !text; ifa = ifa->ifa_next) {
		const struct sockaddr_ll *link = (const void *)ifa->ifa_addr;

		if (link && link->sll_family == AF_PACKET &&
		    link->sll_halen == ETHERNET_LEN && !strcmp(ifa->ifa_name, device))
			text = proto_hex_text(link->sll_addr, ETHERNET_LEN);
	}
	if (text)
		fprintf(out, "IV_HWADDR=%s\n", text);
	OPENSSL_free(text);
	freeifaddrs(ifaddrs);
}

/* Whether the "setenv" variable @name is sent to the server as peer-info. */
static bool is_peer_info(const struct config *config, const char *name)
{
	if (!strcmp(name, "IV_GUI_VER") || !strcmp(name, "IV_SSO"))
		return true;
	return config->push_peer_info &&
	       (text_after(name, "UV_") || !strcmp(name, "IV_PLAT_VER"));
}

static char *make_peer_info(const struct config *config)
{
	const struct variable *variable;
	bool has_version = false;
	struct utsname system;
	char *text = NULL;
	size_t len;
	FILE *out;

	out = open_memstream(&text, &len);
	if (!out)
		return NULL;
	DL_FOREACH(config->setenv, variable) {
		if (!is_peer_info(config, variable->name))
			continue;
		fprintf(out, "%s=%s\n", variable->name, variable->value);
		has_version |= !strcmp(variable->name, "IV_PLAT_VER");
	}
	if (config->push_peer_info) {
		print_hardware_address(out);
		fprintf(out, "IV_SSL=%s\n", OpenSSL_version(OPENSSL_VERSION));
		if (!has_version && !uname(&system))
			fprintf(out, "IV_PLAT_VER=%s\n", system.release);
	}
	if (!fclose(out))
		return text;
	free(text);
	return NULL;
}

/* Unless reneg-sec has a minimum, a server spreads rekeys over a tenth of the interval. */
static unsigned int reneg_jitter(const struct config *config)
{
	if (config->reneg_sec_min != CONFIG_UNSET)
		return config->reneg_sec - config->reneg_sec_min;
	return config->is_server ? config->reneg_sec / 10 : 0;
}

/* max-packet-size includes the IP and UDP headers. Assume IPv6, to which a peer may float. */
static unsigned int max_packet_size(const struct config *config, bool tcp)
{
	if (!config->max_packet_size || tcp)
		return 0;
	return config->max_packet_size - sizeof(struct ip6_hdr) - sizeof(struct udphdr);
}

bool settings_make(struct proto_session_config *settings, const struct connection_ctx *ctx,
		   const struct config *config, bool tcp)
{
	*settings = (struct proto_session_config){
		.tls = ctx->credentials->tls,
		.wrap = credentials_wrap(ctx->credentials, config),
		.offer = settings_ncp_offer(ctx, config, tcp),
		.peer_info = config->is_server ? NULL : make_peer_info(config),
		.tcp = tcp,
		.max_packet_size = max_packet_size(config, tcp),
		.tls_timeout = config->tls_timeout,
		.hand_window = config->hand_window,
		.tran_window = config->tran_window,
		.reneg_sec = config->reneg_sec,
		.reneg_jitter = reneg_jitter(config),
	};
	return config->is_server || settings->peer_info;
}
