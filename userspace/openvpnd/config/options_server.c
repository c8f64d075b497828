// SPDX-License-Identifier: MIT
/* A server's options, and those that it sets for one client. */
#include <linux/rtnetlink.h>
#include <string.h>
#include <utlist.h>

#include "common/lexer.h"
#include "common/text.h"
#include "config/args.h"
#include "config/material.h"
#include "config/parser.h"
#include "config/server.h"
#include "proto/push.h"

#define MAX_POOL_SIZE 65536
/* For the table and the protocol. Neither the kernel nor iproute2 assigns it. */
#define DEFAULT_PUBLISH_NUMBER 160

static void set_mode(struct parser *p, char *const *args)
{
	p->config->is_server = arg_choice(p, args[0], p->option->usage) > 0;
}

static bool check_network(struct parser *p, const struct ip_prefix *network,
			  unsigned int widest, unsigned int narrowest)
{
	if (network->len < widest || network->len > narrowest)
		parser_error(p, "a /%u network will not do; give one from /%u to /%u",
			     network->len, widest, narrowest);
	else if (ip_prefix_has_host_bits(network))
		parser_error(p, "%s is a host in a /%u network; give the network's own address",
			     ip_text(&network->ip).s, network->len);
	else
		return true;
	return false;
}

static void set_server(struct parser *p, char *const *args)
{
	struct ip_prefix network;

	p->no_pool = args[2] && !arg_choice(p, args[2], "nopool");
	if (arg_ip(p, args[0], AF_INET, &network.ip) &&
	    arg_netmask(p, args[1], &network.len) &&
	    check_network(p, &network, p->no_pool ? 1 : 16, 29))
		p->config->server = network;
}

static void set_server_ipv6(struct parser *p, char *const *args)
{
	if (arg_ipv6_prefix(p, args[0], 64, &p->config->server_ipv6))
		check_network(p, &p->config->server_ipv6, 64, 124);
}

static void set_pool(struct parser *p, char *const *args)
{
	struct config *config = p->config;
	unsigned int len;

	if (!arg_ip(p, args[0], AF_INET, &config->pool_first) ||
	    !arg_ip(p, args[1], AF_INET, &config->pool_last))
		return;
	if (ntohl(config->pool_last.v4.s_addr) - ntohl(config->pool_first.v4.s_addr) >=
	    MAX_POOL_SIZE)
		parser_error(p, "give the lower address first, and at most %d addresses",
			     MAX_POOL_SIZE);
	if (args[2] && arg_netmask(p, args[2], &len))
		config->pool_netmask = ip_netmask(len);
}

static void set_ipv6_pool(struct parser *p, char *const *args)
{
	struct ip_prefix *pool = &p->config->pool_ipv6;

	if (arg_ipv6_prefix(p, args[0], 64, pool) &&
	    (pool->len < 64 || pool->len > 124 || !ip_prefix_has_host_bits(pool)) &&
	    check_network(p, pool, 64, 124))
		pool->ip = ip_add(pool->ip, 1);
}

static void set_pool_persist(struct parser *p, char *const *args)
{
	p->config->pool_persist = parser_strdup(p, args[0]);
	if (args[1])
		arg_uint(p, args[1], 0, INT_MAX, &p->config->pool_persist_interval);
}

static void set_publish_routes(struct parser *p, char *const *args)
{
	struct config *config = p->config;

	config->publish_table = DEFAULT_PUBLISH_NUMBER;
	config->publish_protocol = DEFAULT_PUBLISH_NUMBER;
	if (!args[0] || !arg_uint(p, args[0], 1, UINT32_MAX, &config->publish_table))
		return;
	if (config->publish_table >= RT_TABLE_DEFAULT && config->publish_table <= RT_TABLE_LOCAL)
		parser_error(p, "the kernel routes packets by table %u; give one that is not in use",
			     config->publish_table);
	else if (args[1])
		arg_uint(p, args[1], RTPROT_STATIC + 1, UINT8_MAX, &config->publish_protocol);
}

static void set_connect_freq(struct parser *p, char *const *args)
{
	arg_uint(p, args[0], 0, INT_MAX, &p->config->connect_freq.count);
	arg_uint(p, args[1], 1, INT_MAX, &p->config->connect_freq.seconds);
}

/*
 * Records a pushed "comp-lzo" or "compress", since the server must use the framing that it
 * tells clients to use. Returns false if the line is not to be pushed: it was skipped, or it
 * would turn compression on, in which case ncp_choose() pushes a stub instead.
 */
static bool note_pushed_framing(struct parser *p, struct line_buf option)
{
	const struct proto_compression own = p->config->compression;
	struct proto_compression pushed;
	unsigned int skipped = p->skipped;
	struct words words;

	if (lexer_split(option.s, &words) || !words.count ||
	    text_index("comp-lzo|compress", '|', words.word[0]) < 0)
		return true;
	parser_apply(p, words.word, false);
	if (p->skipped != skipped)
		return false;
	pushed = p->config->compression;
	p->config->compression = own;
	p->pushes_framing = true;
	p->pushed_framing = pushed.framing;
	return !pushed.real;
}

static void set_push(struct parser *p, char *const *args)
{
	struct push_line *line;
	const char *problem;
	struct line_buf option;

	join_args(&option, args);
	problem = proto_push_check(option.s);
	if (problem) {
		parser_error(p, "%s", problem);
		return;
	}
	if (!note_pushed_framing(p, option))
		return;

	parser_append(p, &p->config->push, option.s);
	line = parser_alloc(p, sizeof(*line));
	if (p->out_of_memory)
		return;
	line->origin = p->at;
	line->item = p->config->push->prev;
	DL_APPEND(p->push_lines, line);
}

static void set_push_reset(struct parser *p, char *const *args __always_unused)
{
	p->config->push = NULL;
	p->push_lines = NULL;
}

static void set_push_remove(struct parser *p, char *const *args)
{
	struct line_buf prefix;

	join_args(&prefix, args);
	remove_pushes(p->config, prefix.s);
	parser_append(p, &p->config->push_remove, prefix.s);
}

static void set_auth_gen_token(struct parser *p, char *const *args)
{
	struct config *config = p->config;
	unsigned int *times[] = {
		&config->auth_token_lifetime, &config->auth_token_renewal,
	};

	config->auth_gen_token = true;
	config->auth_token_lifetime = 0;
	for (size_t i = 0; args[i]; i++) {
		if (i < ARRAY_SIZE(times) && strcmp(args[i], "external-auth") != 0)
			arg_uint(p, args[i], 0, INT_MAX, times[i]);
		else
			config->auth_token_external |= !arg_choice(p, args[i], "external-auth");
	}
}

static void set_ifconfig_push(struct parser *p, char *const *args)
{
	arg_ip(p, args[0], AF_INET, &p->config->ifconfig_push_local);
	arg_ip(p, args[1], AF_INET, &p->config->ifconfig_push_peer_or_mask);
}

static void set_ifconfig_ipv6_push(struct parser *p, char *const *args)
{
	struct config *config = p->config;

	arg_ipv6_prefix(p, args[0], 64, &config->ifconfig_ipv6_push);
	config->ifconfig_ipv6_push_remote = (struct ovpn_ip){};
	if (args[1])
		arg_ip(p, args[1], AF_INET6, &config->ifconfig_ipv6_push_remote);
}

/* Clears the host bits: as in OpenVPN, any address in the network may stand for it. */
static void add_iroute(struct parser *p, struct ip_prefix network)
{
	struct prefix_item *item = parser_alloc(p, sizeof(*item));

	if (!item)
		return;
	item->prefix = ip_prefix_network(&network);
	DL_APPEND(p->config->iroutes, item);
}

static void set_iroute(struct parser *p, char *const *args)
{
	struct ip_prefix network = { .len = 32 };

	if (arg_ip(p, args[0], AF_INET, &network.ip) &&
	    (!args[1] || arg_netmask(p, args[1], &network.len)))
		add_iroute(p, network);
}

static void set_iroute_ipv6(struct parser *p, char *const *args)
{
	struct ip_prefix network;

	if (arg_ipv6_prefix(p, args[0], 64, &network))
		add_iroute(p, network);
}

const struct option_spec server_options[] = {
	OPTION("server", "NETWORK NETMASK [nopool]", OPT_SERVER,
	       "Be a server at the first address of NETWORK, and give clients the others.",
	       set_server),
	OPTION("server-ipv6", "NETWORK/BITS", OPT_SERVER,
	       "The same for IPv6.", set_server_ipv6),
	OPTION("mode", "p2p|server", 0,
	       "Serve one peer (the default) or many. 'server' implies the second.",
	       set_mode),
	OPTION("ifconfig-pool", "FIRST LAST [NETMASK]", OPT_SERVER,
	       "Give clients IPv4 addresses from this range.", set_pool),
	OPTION("ifconfig-ipv6-pool", "FIRST/BITS", OPT_SERVER,
	       "Give clients IPv6 addresses from FIRST on.", set_ipv6_pool),
	OPTION("ifconfig-pool-persist", "FILE [SECONDS]", OPT_SERVER,
	       "Remember clients' addresses in FILE, written this often (600). With 0 it is only read.",
	       set_pool_persist),
	OPTION("push", "OPTION...", OPT_SERVER | OPT_ROLE_WARN | OPT_CCD,
	       "Send OPTION to clients. A point-to-point 'tls-server' sends it to a peer that pulls.", set_push),
	OPTION("disable-push-update", "", OPT_SERVER | OPT_CCD,
	       "Send no PUSH_UPDATE, so that changed 'push' options wait for a client's next connection.",
	       FLAG(disable_push_update)),
	OPTION("client-to-client", "", OPT_SERVER,
	       "Pass packets between clients, bypassing the host's firewall unless 'firewall-rules' is given.",
	       FLAG(client_to_client)),
	OPTION("publish-routes", "[TABLE] [PROTOCOL]", OPT_SERVER,
	       "List connected clients' addresses and iroutes in this kernel table (160), with this protocol number (160), for a routing daemon to announce.",
	       set_publish_routes),
	OPTION("duplicate-cn", "", OPT_SERVER,
	       "Let clients share a common name. Otherwise the newer replaces the older.",
	       FLAG(duplicate_cn)),
	OPTION("max-clients", "COUNT", OPT_SERVER | OPT_ROLE_WARN,
	       "Admit this many clients at once (1024).",
	       UINT(max_clients, 1, OVPN_MAX_PEERS)),
	OPTION("connect-freq", "COUNT SECONDS", OPT_SERVER,
	       "Start at most COUNT handshakes in this time.", set_connect_freq),
	OPTION("auth-user-pass-optional", "", OPT_SERVER,
	       "Pass clients that send no password on to the check, instead of refusing them.",
	       FLAG(auth_user_pass_optional)),
	OPTION("username-as-common-name", "", OPT_SERVER,
	       "Know a client by the name it logged in with.",
	       FLAG(username_as_common_name)),
	OPTION("auth-gen-token", "[LIFETIME] [RENEWAL] [external-auth]",
	       OPT_SERVER | OPT_CCD,
	       "Give a client a token to use instead of its password, for LIFETIME seconds (0, for ever), renewed this often ('reneg-sec'). With external-auth the password check judges tokens too.",
	       set_auth_gen_token),
	OPTION("auth-gen-token-secret", "FILE", OPT_SERVER | OPT_ROLE_WARN | OPT_INLINE,
	       "Sign tokens with this key, so that they outlast a restart and hold on other servers.",
	       MATERIAL_BY(set_material, auth_token_secret)),
	OPTION("client-config-dir", "DIR", OPT_SERVER,
	       "Read a client's options from the file in DIR that has its common name, or else from DEFAULT.",
	       STRING(set_string, client_config_dir)),
	OPTION("ccd-exclusive", "", OPT_SERVER | OPT_ACCESS,
	       "Refuse a client that has no file of its own there.",
	       FLAG(ccd_exclusive)),
	OPTION("disable", "", OPT_PER_CLIENT,
	       "Refuse this client.", FLAG(disable)),
	OPTION("ifconfig-push", "ADDRESS NETMASK|PEER", OPT_PER_CLIENT,
	       "This client's IPv4 address.", set_ifconfig_push),
	OPTION("ifconfig-ipv6-push", "ADDRESS/BITS [PEER]", OPT_PER_CLIENT,
	       "This client's IPv6 address.", set_ifconfig_ipv6_push),
	OPTION("iroute", "NETWORK [NETMASK]", OPT_PER_CLIENT,
	       "NETWORK lies behind this client, and is routed to it while it is connected.",
	       set_iroute),
	OPTION("iroute-ipv6", "NETWORK/BITS", OPT_PER_CLIENT,
	       "The same for IPv6.", set_iroute_ipv6),
	OPTION("push-remove", "TEXT...", OPT_PER_CLIENT,
	       "Do not push the options so far that begin with TEXT.",
	       set_push_remove),
	OPTION("push-reset", "", OPT_SERVER | OPT_CCD,
	       "Push none of the options so far. For one client, that includes 'topology' and 'route-gateway'.",
	       set_push_reset),
	{}
};
