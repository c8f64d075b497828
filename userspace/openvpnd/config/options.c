// SPDX-License-Identifier: MIT
/* Every option that has an effect. Each means what it means in OpenVPN 2.6. */
#include <assert.h>
#include <string.h>

#include "config/parser.h"

#define OPTION(name_, usage_, flags_, help_, ...) \
	{ .name = (name_), .usage = (usage_), .flags = (flags_), \
	  .help = (help_), .set = __VA_ARGS__ }

/* Fails to compile if @name is of another type than its setter writes. */
#define MEMBER(type, name) \
	.member = _Generic(((struct config *)0)->name, \
			   typeof(type) : offsetof(struct config, name))

#define FLAG(name)		set_flag, MEMBER(bool, name)
#define STRING(setter, name)	setter, MEMBER(const char *, name)
#define MATERIAL(setter, name)	setter, MEMBER(struct material, name)
#define UINT(name, min_, max_) \
	set_uint, MEMBER(unsigned int, name), .min = (min_), .max = (max_)
#define VOLUME(name)		set_u64, MEMBER(uint64_t, name), .max = INT64_MAX

const struct option_spec option_table[] = {
	OPTION("config", "FILE", 0,
	       "Read options from FILE.", set_config),
	OPTION("check", "", OPT_ARGV,
	       "Validate the options and the files they name, and exit.",
	       FLAG(check)),
	OPTION("help", "", OPT_ARGV,
	       "Show this list.", FLAG(help)),
	OPTION("version", "", OPT_ARGV,
	       "Show the version.", FLAG(version)),
	OPTION("dco", "", 0,
	       "Carry data in the ovpn kernel module, or fail.", set_nothing),
	OPTION("cd", "DIR", 0,
	       "Change to DIR before reading further files.", set_cd),
	OPTION("verb", "LEVEL", 0,
	       "Log errors (0), events (1, the default) or details (3).",
	       UINT(verb, 0, 11)),
	OPTION("log", "FILE", 0,
	       "Log to FILE, emptied first.", set_log),
	OPTION("log-append", "FILE", 0,
	       "Log to the end of FILE.", set_log_append),
	OPTION("setenv", "NAME [VALUE...]", 0,
	       "'opt OPTION' and 'FORWARD_COMPATIBLE 1' allow unknown options.",
	       set_setenv),
	OPTION("ignore-unknown-option", "NAME...", 0,
	       "Only warn if these options are unknown.", set_ignore_unknown),

	OPTION("proto", "PROTO", 0,
	       "udp (the default), tcp, tcp-client or tcp-server; udp6 and so on.",
	       set_proto),
	OPTION("port", "PORT", 0,
	       "Set lport and rport (1194).", set_port),
	OPTION("lport", "PORT", 0,
	       "Bind to PORT; 0 takes any.", UINT(lport, 0, UINT16_MAX)),
	OPTION("rport", "PORT", 0,
	       "The port of a remote that names none.",
	       UINT(rport, 1, UINT16_MAX)),
	OPTION("local", "HOST", 0,
	       "Bind to this address.", STRING(set_string, local)),
	OPTION("bind", "[ipv6only]", 0,
	       "Bind to lport; with ipv6only, an IPv6 socket takes no IPv4.",
	       set_bind),
	OPTION("nobind", "", OPT_CLIENT,
	       "Use any local port, as a client does by default.", set_nothing),
	OPTION("bind-dev", "DEVICE", 0,
	       "Keep the transport on this device or VRF.",
	       STRING(set_interface, bind_dev)),
	OPTION("mark", "VALUE", 0,
	       "Mark the transport's packets.", UINT(mark, 0, UINT32_MAX)),
	OPTION("multihome", "", 0,
	       "Answer from the address that was dialled; always on.",
	       set_nothing),
	OPTION("float", "", 0,
	       "Let the server change its address. Clients always may.",
	       FLAG(may_float)),
	OPTION("passtos", "", 0,
	       "Copy each packet's DSCP to the outer header.", FLAG(passtos)),
	OPTION("sndbuf", "BYTES", OPT_PUSHED,
	       "Size the socket's send buffer; 0 leaves it alone.",
	       UINT(sndbuf, 0, INT_MAX)),
	OPTION("rcvbuf", "BYTES", OPT_PUSHED,
	       "Size the socket's receive buffer; 0 leaves it alone.",
	       UINT(rcvbuf, 0, INT_MAX)),
	OPTION("socket-flags", "TCP_NODELAY", OPT_PUSHED,
	       "Send TCP records without delay; always on.", set_word),
	OPTION("tcp-nodelay", "", 0,
	       "The same, and a server pushes it.", FLAG(tcp_nodelay)),

	OPTION("dev", "NAME", 0,
	       "The device; 'tun' takes the first free tunN.",
	       STRING(set_interface, dev)),
	OPTION("dev-type", "tun", 0,
	       "The device carries IP packets.", set_dev_type),
	OPTION("tun-mtu", "BYTES", OPT_PUSHED,
	       "The device's MTU (1500).", UINT(tun_mtu, 100, 65000)),
	OPTION("mssfix", "[BYTES] [mtu|fixed]", 0,
	       "Clamp TCP segments to fit BYTES (1492 mtu); 0 is off.",
	       set_mssfix),
	/* In the order of enum topology. */
	OPTION("topology", "net30|p2p|subnet", OPT_PUSHED,
	       "How IPv4 addresses are laid out (net30).", set_topology),
	OPTION("ifconfig", "ADDRESS NETMASK|PEER", OPT_CLIENT | OPT_PUSHED,
	       "The device's IPv4 address.", set_ifconfig),
	OPTION("ifconfig-ipv6", "ADDRESS/BITS [PEER]", OPT_CLIENT | OPT_PUSHED,
	       "The device's IPv6 address.", set_ifconfig_ipv6),
	OPTION("route", "NETWORK [NETMASK] [GATEWAY] [METRIC]",
	       OPT_PUSHED | OPT_ROUTE,
	       "Add a route. GATEWAY may be vpn_gateway or net_gateway.",
	       set_route),
	OPTION("route-ipv6", "NETWORK/BITS [GATEWAY] [METRIC]",
	       OPT_PUSHED | OPT_ROUTE,
	       "Add an IPv6 route.", set_route_ipv6),
	OPTION("route-gateway", "ADDRESS", OPT_PUSHED,
	       "The gateway of IPv4 routes that name none.", set_route_gateway),
	OPTION("route-metric", "METRIC", OPT_PUSHED | OPT_ROUTE,
	       "The metric of routes that name none.",
	       UINT(route_metric, 0, INT_MAX)),

	OPTION("ca", "FILE", OPT_INLINE,
	       "The authorities that sign the peer's certificate.",
	       MATERIAL(set_material, ca)),
	OPTION("cert", "FILE", OPT_INLINE,
	       "Our certificate, then any intermediates.",
	       MATERIAL(set_material, cert)),
	OPTION("key", "FILE", OPT_INLINE,
	       "Our private key, not encrypted.", MATERIAL(set_material, key)),
	OPTION("dh", "FILE|none", OPT_INLINE,
	       "Parameters for the DHE suites of TLS 1.2 (none).",
	       MATERIAL(set_dh, dh)),
	OPTION("remote-cert-tls", "client|server", 0,
	       "Demand a certificate that was issued for this role.",
	       set_remote_cert_tls),
	OPTION("tls-auth", "FILE [0|1]", OPT_INLINE,
	       "Authenticate control packets with a shared key.",
	       MATERIAL(set_tls_auth, tls_auth)),
	OPTION("tls-crypt", "FILE", OPT_INLINE,
	       "Authenticate and encrypt control packets with a shared key.",
	       MATERIAL(set_material, tls_crypt)),
	OPTION("key-direction", "0|1", 0,
	       "The direction of tls-auth: 0 on one end and 1 on the other.",
	       set_key_direction),
	OPTION("auth", "DIGEST", 0,
	       "The digest of tls-auth (SHA1).", STRING(set_auth, auth)),
	OPTION("tls-version-min", "VERSION [or-highest]", 0,
	       "The oldest TLS to accept (1.2).", set_tls_version_min),
	OPTION("tls-version-max", "1.2|1.3", 0,
	       "The newest TLS to accept.", set_tls_version_max),
	OPTION("hand-window", "SECONDS", 0,
	       "The time that a handshake may take (60).",
	       UINT(hand_window, 1, 86400)),
	OPTION("tran-window", "SECONDS", 0,
	       "How long an old key is still accepted (3600).",
	       UINT(tran_window, 0, INT_MAX)),
	OPTION("reneg-sec", "SECONDS [MIN]", 0,
	       "Change keys after this time (3600); 0 leaves it to the peer.",
	       set_reneg_sec),
	OPTION("reneg-bytes", "BYTES", 0,
	       "Change keys after about this many bytes.", VOLUME(reneg_bytes)),
	OPTION("reneg-pkts", "PACKETS", 0,
	       "Change keys after this many packets.", VOLUME(reneg_pkts)),

	OPTION("data-ciphers", "LIST", 0,
	       "Ciphers, best first (" PROTO_DEFAULT_CIPHERS ").",
	       set_data_ciphers),
	OPTION("ncp-ciphers", "LIST", 0,
	       "The older name of data-ciphers.", set_data_ciphers),
	OPTION("comp-lzo", "[no]", 0,
	       "With 'no', frame packets as for LZO but compress none.",
	       set_comp_lzo),
	OPTION("compress", "[stub|stub-v2|migrate]", 0,
	       "Frame packets as for compression, but compress none.",
	       set_compress),
	OPTION("replay-window", "PACKETS [SECONDS]", 0,
	       "Warn if the fixed replay window may be smaller than this.",
	       set_replay_window),
	OPTION("keepalive", "INTERVAL TIMEOUT", OPT_PUSHED,
	       "Set ping and ping-restart; a server pushes them.",
	       set_keepalive),
	OPTION("ping", "SECONDS", OPT_PUSHED,
	       "Send a ping after this long without sending.",
	       UINT(ping, 0, OVPN_MAX_KEEPALIVE)),
	OPTION("ping-restart", "SECONDS", OPT_PUSHED,
	       "Give a silent peer up after this long (120 on a UDP client).",
	       UINT(ping_restart, 0, OVPN_MAX_KEEPALIVE)),
	OPTION("explicit-exit-notify", "[N]", OPT_PUSHED,
	       "Tell UDP peers when we exit; 2 sends clients to their next remote.",
	       set_exit_notify),

	OPTION("server", "NETWORK NETMASK", OPT_SERVER,
	       "Be a server, and give clients addresses from NETWORK.",
	       set_server),
	OPTION("server-ipv6", "NETWORK/BITS", OPT_SERVER,
	       "The same for IPv6.", set_server_ipv6),
	OPTION("mode", "server", OPT_SERVER,
	       "Implied by server.", set_word),
	OPTION("tls-server", "", OPT_SERVER,
	       "Implied by server.", set_nothing),
	OPTION("push", "OPTION...", OPT_SERVER,
	       "Send OPTION to each client.", set_push),
	OPTION("client-to-client", "", OPT_SERVER,
	       "Pass packets between clients, bypassing the host's firewall.",
	       FLAG(client_to_client)),
	OPTION("duplicate-cn", "", OPT_SERVER,
	       "Let clients share a common name.", FLAG(duplicate_cn)),
	OPTION("max-clients", "COUNT", OPT_SERVER,
	       "Admit this many clients at once (1024).",
	       UINT(max_clients, 1, OVPN_MAX_PEERS)),

	OPTION("client", "", OPT_CLIENT,
	       "Be a client: tls-client and pull.", set_nothing),
	OPTION("tls-client", "", OPT_CLIENT,
	       "Implied by client.", set_nothing),
	OPTION("pull", "", OPT_CLIENT,
	       "Implied by client.", set_nothing),
	OPTION("remote", "HOST [PORT] [PROTO]", OPT_CLIENT,
	       "A server. Several are tried in turn.", set_remote),
	OPTION("remote-random", "", OPT_CLIENT,
	       "Shuffle the remotes.", FLAG(remote_random)),
	OPTION("resolv-retry", "SECONDS|infinite", 0,
	       "Exit if no remote resolves for this long (infinite).",
	       set_resolv_retry),
	OPTION("connect-retry", "SECONDS [MAX]", 0,
	       "The pause between attempts (1), which grows to MAX (300).",
	       set_connect_retry),
	OPTION("connect-retry-max", "COUNT", 0,
	       "Exit once each remote has failed this often in a row.",
	       UINT(connect_retry_max, 1, INT_MAX)),
	OPTION("server-poll-timeout", "SECONDS", 0,
	       "Move on if a server is silent for this long at first (120).",
	       UINT(connect_timeout, 1, INT_MAX)),
	OPTION("connect-timeout", "SECONDS", 0,
	       "The same.", UINT(connect_timeout, 1, INT_MAX)),
	OPTION("persist-tun", "", 0,
	       "Keep addresses and routes while reconnecting.",
	       FLAG(persist_tun)),
	OPTION("pull-filter", "accept|ignore|reject TEXT", OPT_CLIENT,
	       "What to do with pushed options that begin with TEXT.",
	       set_pull_filter),
	OPTION("route-nopull", "", OPT_CLIENT,
	       "Take no routes from the server.", FLAG(route_nopull)),
	{}
};

static_assert(ARRAY_SIZE(option_table) <= PARSER_MAX_OPTIONS,
	      "struct parser has a place for each option");

const struct option_spec *option_find(const char *name)
{
	for (const struct option_spec *o = option_table; o->name; o++)
		if (!strcmp(o->name, name))
			return o;
	return NULL;
}

void config_print_help(FILE *out)
{
	fputs("Usage: openvpnd --config FILE [--OPTION [ARGUMENT]...]...\n"
	      "\n"
	      "An OpenVPN client and server whose data channel runs in the kernel.\n"
	      "In a file, options stand one on a line, without the dashes.\n"
	      "\n", out);
	for (const struct option_spec *o = option_table; o->name; o++)
		fprintf(out, "--%s%s%s\n    %s\n", o->name, *o->usage ? " " : "",
			o->usage, o->help);
}
