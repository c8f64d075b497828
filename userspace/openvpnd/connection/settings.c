// SPDX-License-Identifier: MIT
/* From the options to what a session needs of them. */
#include <ifaddrs.h>
#include <net/if.h>
#include <netinet/ip6.h>
#include <netinet/udp.h>
#include <netpacket/packet.h>
#include <sys/utsname.h>
#include <utlist.h>

#include "common/text.h"
#include "connection/private.h"
#include "proto/cipher_preference.h"

#define ETHERNET_LEN 6

static struct ncp_offer make_offer(const struct connection_ctx *ctx,
				   const struct config *config)
{
	struct ncp_offer offer = {
		.fallback = config->fallback_cipher,
		.prefer_client_chacha = config->is_server && !config->has_data_ciphers,
		.p2p = config->is_p2p,
		.framing = config->framing,
		.epoch = ctx->dataplane->has_epochs,
		.tun_mtu = config->tun_mtu,
	};

	memcpy(offer.ciphers, config->ciphers, sizeof(config->ciphers));
	if (!config->is_server && !config->has_data_ciphers)
		ncp_offer_order_by_speed(&offer);
	return offer;
}

void connection_set_offer(struct connection *connection, const struct config *config)
{
	connection->offer = make_offer(connection->ctx, config);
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

/* Servers tell machines apart by the device that has the default route. */
static void print_hardware_address(FILE *out)
{
	char device[IF_NAMESIZE], *text = NULL;
	struct ifaddrs *all;

	if (!find_default_device(device) || getifaddrs(&all))
		return;
	for (const struct ifaddrs *one = all; one && !text; one = one->ifa_next) {
		const struct sockaddr_ll *link = (const void *)one->ifa_addr;

		if (link && link->sll_family == AF_PACKET &&
		    link->sll_halen == ETHERNET_LEN && !strcmp(one->ifa_name, device))
			text = proto_hex_text(link->sll_addr, ETHERNET_LEN);
	}
	if (text)
		fprintf(out, "IV_HWADDR=%s\n", text);
	OPENSSL_free(text);
	freeifaddrs(all);
}

static bool is_told(const struct config *config, const char *name)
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
		if (!is_told(config, variable->name))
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

/* A server spreads its clients' rekeys over a tenth of the interval. */
static unsigned int reneg_jitter(const struct config *config)
{
	if (config->reneg_sec_min != CONFIG_UNSET)
		return config->reneg_sec - config->reneg_sec_min;
	return config->is_server ? config->reneg_sec / 10 : 0;
}

/* The option counts the IP and UDP headers, and a peer may float to IPv6. */
static unsigned int max_packet_size(const struct connection *connection,
				    const struct config *config)
{
	if (!config->max_packet_size || connection->transport->tcp)
		return 0;
	return config->max_packet_size - sizeof(struct ip6_hdr) - sizeof(struct udphdr);
}

bool settings_make(struct proto_session_config *session,
		   const struct connection *connection, const struct config *config)
{
	const struct connection_ctx *ctx = connection->ctx;

	*session = (struct proto_session_config){
		.tls = ctx->credentials->tls,
		.wrap = credentials_wrap(ctx->credentials, config),
		.offer = make_offer(ctx, config),
		.peer_info = config->is_server ? NULL : make_peer_info(config),
		.tcp = connection->transport->tcp,
		.max_packet_size = max_packet_size(connection, config),
		.tls_timeout = config->tls_timeout,
		.hand_window = config->hand_window,
		.tran_window = config->tran_window,
		.reneg_sec = config->reneg_sec,
		.reneg_jitter = reneg_jitter(config),
	};
	return config->is_server || session->peer_info;
}
