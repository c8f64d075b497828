// SPDX-License-Identifier: MIT
/* Options about sockets. */
#include <string.h>
#include <utlist.h>

#include "config/args.h"
#include "config/parser.h"

static void set_proto(struct parser *p, char *const *args)
{
	arg_protocol(p, args[0], &p->config->protocol);
}

static void set_port(struct parser *p, char *const *args)
{
	if (arg_port(p, args[0], 0, &p->config->lport) && p->config->lport)
		p->config->rport = p->config->lport;
}

static void set_one_port(struct parser *p, char *const *args)
{
	arg_port(p, args[0], p->option->min, option_member(p));
}

static void set_bind(struct parser *p, char *const *args)
{
	p->config->bind_ipv6_only = args[0] && !arg_choice(p, args[0], "ipv6only");
}

static void set_local(struct parser *p, char *const *args)
{
	struct local_address *local;
	unsigned int count;

	DL_COUNT(p->config->locals, local, count);
	if (count == CONFIG_MAX_LOCALS) {
		parser_error(p, "past the limit of %d local addresses; remove some",
			     CONFIG_MAX_LOCALS);
		return;
	}
	local = parser_alloc(p, sizeof(*local));
	if (!local)
		return;

	local->origin = p->at;
	local->port = CONFIG_UNSET;
	if (strcmp(args[0], "*") != 0)
		local->host = parser_strdup(p, args[0]);
	if (args[1] && arg_port(p, args[1], 0, &local->port) && args[2])
		local->has_protocol = arg_protocol(p, args[2], &local->protocol);
	DL_APPEND(p->config->locals, local);
}

static void set_multihome(struct parser *p, char *const *args)
{
	if (args[0] && !arg_choice(p, args[0], "same-interface"))
		parser_warn(p, "same-interface is ignored; choose the interface with 'ip rule add from ADDRESS table N'");
}

static void set_mtu_disc(struct parser *p, char *const *args)
{
	/* In the order of enum mtu_discovery, after its default. */
	p->config->mtu_disc = arg_choice(p, args[0], p->option->usage) + 1;
}

const struct option_spec transport_options[] = {
	OPTION("proto", "PROTO", OPT_PER_REMOTE,
	       "udp (the default), tcp, tcp-client or tcp-server. A 4 or 6, as in udp6 or tcp4-client, chooses the family; a server's IPv6 socket takes IPv4 too.",
	       set_proto),
	OPTION("port", "PORT", OPT_PER_REMOTE,
	       "Set 'lport' and 'rport' (1194).", set_port),
	OPTION("lport", "PORT", OPT_PER_REMOTE,
	       "Bind to PORT; 0 takes any.",
	       set_one_port, MEMBER(unsigned int, lport)),
	OPTION("rport", "PORT", OPT_PER_REMOTE,
	       "The port of a remote that names none.",
	       set_one_port, MEMBER(unsigned int, rport), .min = 1),
	OPTION("local", "HOST [PORT] [PROTO]", OPT_PER_REMOTE,
	       "Bind to this address, or with '*' to any. A server listens on each that is given.",
	       set_local),
	OPTION("bind", "[ipv6only]", OPT_PER_REMOTE,
	       "Bind to 'lport'; with ipv6only, an IPv6 socket takes no IPv4.",
	       set_bind),
	OPTION("nobind", "", OPT_CLIENT | OPT_PER_REMOTE,
	       "Use any local port, as a client does by default.", set_nothing),
	OPTION("bind-dev", "DEVICE", 0,
	       "Keep the transport on this device or VRF.",
	       STRING(set_interface, bind_dev)),
	OPTION("mark", "VALUE", 0,
	       "Mark the transport's packets.", UINT(mark, 0, UINT32_MAX)),
	OPTION("multihome", "[same-interface]", 0,
	       "Answer from the address that was dialled; always on. The routing table chooses the interface, even with same-interface.",
	       set_multihome),
	OPTION("float", "", OPT_PER_REMOTE,
	       "Let the remote change its address. A server's clients always may.",
	       FLAG(may_float)),
	OPTION("passtos", "", 0,
	       "Copy each packet's DSCP to the outer header.", FLAG(passtos)),
	OPTION("mtu-disc", "no|maybe|yes", OPT_PER_REMOTE,
	       "Whether the socket discovers the path's MTU (no, on UDP). The module's data packets do so only with 'yes', and are fragmented if too long.", set_mtu_disc),
	OPTION("sndbuf", "BYTES", OPT_PUSHED,
	       "Size the socket's send buffer; 0 leaves it alone.",
	       UINT(sndbuf, 0, INT_MAX)),
	OPTION("rcvbuf", "BYTES", OPT_PUSHED,
	       "Size the socket's receive buffer; 0 leaves it alone.",
	       UINT(rcvbuf, 0, INT_MAX)),
	OPTION("socket-flags", "TCP_NODELAY", OPT_PUSHED | OPT_CCD,
	       "Send TCP records without delay; always on.", check_choice),
	OPTION("tcp-nodelay", "", 0,
	       "The same, and a server pushes it.", FLAG(tcp_nodelay)),
	{}
};
