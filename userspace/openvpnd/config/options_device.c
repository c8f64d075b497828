// SPDX-License-Identifier: MIT
/* Options about the device and its addresses. */
#include <string.h>

#include "config/args.h"
#include "config/parser.h"

#define MIN_TUN_MTU	100
#define MAX_TUN_MTU	65000
/* What OpenVPN takes off "link-mtu" for AES-CBC, besides the HMAC */
#define CBC_OVERHEAD	33

static void set_dev_type(struct parser *p, char *const *args)
{
	if (strcmp(args[0], "tun") != 0)
		parser_error(p, "only tun (layer 3) is supported; route between the networks instead of bridging them");
}

static void set_tun_mtu(struct parser *p, char *const *args)
{
	if (arg_uint(p, args[0], MIN_TUN_MTU, MAX_TUN_MTU, &p->config->tun_mtu))
		p->config->link_mtu = 0;
}

static void set_link_mtu(struct parser *p, char *const *args)
{
	arg_uint(p, args[0], MIN_TUN_MTU + PROTO_LINK_OVERHEAD, MAX_TUN_MTU, &p->config->link_mtu);
}

void apply_link_mtu(struct config *config)
{
	const struct proto_cipher *cipher = config->fallback_cipher ?: config->cipher ?:
					    config->ciphers[0];
	unsigned int overhead = PROTO_LINK_OVERHEAD;

	if (!config->link_mtu)
		return;
	if (cipher && cipher->cbc)
		overhead = CBC_OVERHEAD + proto_digest_len(proto_digest_nid(config->auth));
	config->tun_mtu = MAX(config->link_mtu - overhead, MIN_TUN_MTU);
}

static void set_mssfix(struct parser *p, char *const *args)
{
	struct proto_mssfix *mssfix = &p->config->mssfix;

	p->config->has_mssfix = args[0];
	if (!args[0] || !arg_uint(p, args[0], 0, UINT16_MAX, &mssfix->size))
		return;
	if (mssfix->size && mssfix->size < 100)
		parser_error(p, "%u is too small; give at least 100, or 0 for no clamp",
			     mssfix->size);

	if (!args[1])
		mssfix->mode = PROTO_MSSFIX_PAYLOAD;
	else if (arg_choice(p, args[1], "mtu|fixed"))
		mssfix->mode = PROTO_MSSFIX_FIXED;
	else
		mssfix->mode = PROTO_MSSFIX_MTU;
}

static void set_ifconfig(struct parser *p, char *const *args)
{
	struct ovpn_ip local, second;

	if (!arg_ip(p, args[0], AF_INET, &local) ||
	    !arg_ip(p, args[1], AF_INET, &second))
		return;
	p->config->ifconfig_local = local;
	p->config->ifconfig_peer_or_mask = second;
}

static void set_ifconfig_ipv6(struct parser *p, char *const *args)
{
	struct ovpn_ip peer = {};

	if ((!args[1] || arg_ip(p, args[1], AF_INET6, &peer)) &&
	    arg_ipv6_prefix(p, args[0], 64, &p->config->ifconfig_ipv6))
		p->config->ifconfig_ipv6_remote = peer;
}

const struct option_spec device_options[] = {
	OPTION("dev", "NAME", 0,
	       "The device; 'tun', the default, takes the first free tunN.",
	       STRING(set_interface, dev)),
	OPTION("dev-type", "tun", 0,
	       "The device carries IP packets.", set_dev_type),
	OPTION("dco", "", 0,
	       "Carry data in the ovpn kernel module, or fail. By default the module is used if it is there and can carry the connection.",
	       FLAG(dco)),
	OPTION("disable-dco", "", 0,
	       "Carry data in the daemon, through a tun device.",
	       FLAG(disable_dco)),
	OPTION("tun-mtu", "BYTES [OCC-BYTES]", OPT_PUSHED | OPT_PER_REMOTE,
	       "The device's MTU (1500). OCC-BYTES, which only silences a warning of older peers, is ignored.",
	       set_tun_mtu),
	OPTION("link-mtu", "BYTES", OPT_PER_REMOTE,
	       "Keep the UDP payload within BYTES, by setting 'tun-mtu' to 49 less. If 'cipher', or else the first of 'data-ciphers', is AES-CBC, that is 33 and the length of the HMAC.",
	       set_link_mtu),
	OPTION("udp-mtu", "BYTES", OPT_PER_REMOTE,
	       "The older name of 'link-mtu'.", set_link_mtu),
	OPTION("tun-mtu-max", "BYTES", OPT_CONNECTION,
	       "Tell the server that it may push a 'tun-mtu' of up to BYTES (1600).",
	       UINT(tun_mtu_max, 0, UINT16_MAX + 1)),
	OPTION("txqueuelen", "PACKETS", 0,
	       "The length of the device's transmit queue; 0 leaves it alone.",
	       UINT(txqueuelen, 0, INT_MAX)),
	OPTION("mssfix", "[BYTES] [mtu|fixed]", OPT_PER_REMOTE,
	       "Clamp TCP segments so that the UDP payload, the outer packet (mtu) or the inner packet (fixed) fits BYTES. The default is 1492 mtu, or the size of 'fragment'; 0 is off.",
	       set_mssfix),
	OPTION("topology", "net30|p2p|subnet", OPT_PUSHED,
	       "How IPv4 addresses are laid out (net30).", CHOICE(topology)),
	OPTION("ifconfig", "ADDRESS NETMASK|PEER", OPT_PUSHED,
	       "The device's IPv4 address, with a netmask if the topology is subnet.",
	       set_ifconfig),
	OPTION("ifconfig-ipv6", "ADDRESS/BITS [PEER]", OPT_PUSHED,
	       "The device's IPv6 address.", set_ifconfig_ipv6),
	OPTION("ifconfig-noexec", "", 0,
	       "Leave it to 'up' to set the addresses.", FLAG(ifconfig_noexec)),
	OPTION("persist-tun", "", OPT_PUSHED,
	       "Keep addresses and routes while reconnecting.",
	       FLAG(persist_tun)),
	{}
};
