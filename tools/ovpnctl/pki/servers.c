// SPDX-License-Identifier: MIT
/* Sums up servers' configs, and compares them with each other and with the host. */
#include <dirent.h>
#include <errno.h>
#include <netdb.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <utlist.h>

#include "common/text.h"

#include "pki/config_file.h"
#include "pki/servers.h"

#define DEFAULT_PORT	1194
/* Where Debian's older unit, openvpn@.service, has its configs. */
#define OLD_PARENT	"/etc/openvpn"

/* Reading configs. What cannot be understood is left out, since the daemon reports that. */

static uint16_t port_number(const char *text, uint16_t otherwise)
{
	const struct servent *service;
	uint64_t number;

	if (!text)
		return otherwise;
	if (text_to_u64(text, &number))
		return number;
	service = getservbyname(text, NULL);
	return service ? ntohs(service->s_port) : otherwise;
}

static struct ovpn_ip any_ip(const char *text)
{
	struct ovpn_ip ip;

	return text && ip_parse(text, strchr(text, ':') ? AF_INET6 : AF_INET, &ip) ?
	       ip : (struct ovpn_ip){};
}

/* ADDRESS NETMASK, or ADDRESS/BITS of IPv6. The host bits are kept. */
static struct ip_prefix prefix_of(char *const *words)
{
	const char *slash = words[0] ? strchrnul(words[0], '/') : NULL;
	struct ovpn_ip mask;
	struct ip_prefix prefix;
	struct ip_text address;
	uint64_t len = 64;

	if (!slash)
		return (struct ip_prefix){};
	snprintf(address.s, sizeof(address.s), "%.*s", (int)(slash - words[0]), words[0]);
	prefix.ip = any_ip(address.s);
	mask = any_ip(words[1]);
	if (prefix.ip.family != AF_INET6)
		len = mask.family == AF_INET && ip_netmask_len(&mask) >= 0 ?
		      ip_netmask_len(&mask) : 32;
	else if (*slash && (!text_to_u64(slash + 1, &len) || len > 128))
		return (struct ip_prefix){};
	prefix.len = len;
	return prefix;
}

static void read_ports(struct server_config *server, const struct config_file *file)
{
	struct server_port common = { .number = DEFAULT_PORT };
	const struct config_option *option;

	DL_FOREACH(file->options, option) {
		const char *value = option->words.word[1];

		if (value && text_index("port lport", ' ', option->name) >= 0)
			common.number = port_number(value, common.number);
		else if (value && !strcmp(option->name, "proto"))
			common.tcp = text_after(value, "tcp");
	}
	DL_FOREACH(file->options, option) {
		char *const *word = option->words.word;

		if (strcmp(option->name, "local") != 0 || server->port_count == SERVER_MAX_PORTS)
			continue;
		server->ports[server->port_count++] = (struct server_port){
			.tcp = word[3] ? !!text_after(word[3], "tcp") : common.tcp,
			.number = port_number(word[2], common.number),
			.local = any_ip(word[1]),
		};
	}
	if (!server->port_count)
		server->ports[server->port_count++] = common;
}

static void add_target(struct server_config *server, struct ip_prefix target)
{
	if (target.ip.family && server->target_count < SERVER_MAX_TARGETS)
		server->targets[server->target_count++] = ip_prefix_network(&target);
}

static void read_push(struct server_config *server, const char *option)
{
	char *line = strdup(option);
	bool ipv4 = true;
	struct words words;

	if (!line || lexer_split(line, &words) || !words.count) {
		free(line);
		return;
	}
	if (text_index("route route-ipv6", ' ', words.word[0]) >= 0) {
		add_target(server, prefix_of(words.word + 1));
	} else if (!strcmp(words.word[0], "redirect-gateway")) {
		for (int i = 1; i < words.count; i++) {
			ipv4 &= strcmp(words.word[i], "!ipv4") != 0;
			if (!strcmp(words.word[i], "ipv6"))
				add_target(server, (struct ip_prefix){ .ip.family = AF_INET6 });
		}
		if (ipv4)
			add_target(server, (struct ip_prefix){ .ip.family = AF_INET });
	}
	free(line);
}

static void read_networks(struct server_config *server, const struct config_file *file)
{
	const struct config_option *option;

	DL_FOREACH(file->options, option) {
		int kind = text_index("server server-ipv6 ifconfig ifconfig-ipv6", ' ', option->name);
		struct ip_prefix prefix = prefix_of(option->words.word + 1);
		const char *value = option->words.word[1];
		bool ipv6 = prefix.ip.family == AF_INET6;

		if (kind >= 0 && prefix.ip.family) {
			server->networks[ipv6] = ip_prefix_network(&prefix);
			server->addresses[ipv6] = ip_add(prefix.ip, kind < 2);
		} else if (value && !strcmp(option->name, "push")) {
			read_push(server, value);
		} else if (value && !strcmp(option->name, "forward-to") &&
			   ip_prefix_parse(value, &prefix)) {
			server->forwards[prefix.ip.family == AF_INET6] = true;
			add_target(server, prefix);
		}
	}
	/* Clients then send no IPv6 that could need forwarding. */
	if (config_file_find(file, "block-ipv6"))
		server->addresses[1] = (struct ovpn_ip){};
}

static bool is_server(const struct config_file *file)
{
	const struct config_option *mode = config_file_find(file, "mode");

	return config_file_find(file, "server") || config_file_find(file, "server-ipv6") ||
	       config_file_find(file, "server-bridge") ||
	       (mode && text_equal(mode->words.word[1], "server"));
}

static int read_config(struct ctl *ctl, const char *parent, const char *name,
		       struct server_config **servers)
{
	struct server_config *server = calloc(1, sizeof(*server));
	struct config_file file;
	struct ctl reader = {};

	if (!server)
		return ctl_fail_errno(ctl, name);
	snprintf(server->path.s, sizeof(server->path.s), "%.*s/%s", SERVER_DIR_MAX_PATH, parent, name);
	if (config_file_read(&reader, server->path.s, &file)) {
		errmsg_set(&server->unreadable, "%s", reader.error);
	} else if (is_server(&file)) {
		read_ports(server, &file);
		read_networks(server, &file);
	}
	config_file_free(&file);
	if (server->port_count || *server->unreadable.text)
		DL_APPEND(*servers, server);
	else
		free(server);
	return 0;
}

static int is_config(const struct dirent *entry)
{
	return entry->d_name[0] != '.' && text_equal(strrchr(entry->d_name, '.'), ".conf");
}

static int read_directory(struct ctl *ctl, const char *parent, struct server_config **servers)
{
	struct dirent **entries = NULL;
	int count = scandir(parent, &entries, is_config, alphasort), err = 0;

	if (count < 0 && errno != ENOENT)
		return ctl_fail_errno(ctl, parent);
	for (int i = 0; i < count; i++) {
		err = err ?: read_config(ctl, parent, entries[i]->d_name, servers);
		free(entries[i]);
	}
	free(entries);
	return err;
}

int servers_read(struct ctl *ctl, const struct args *args, struct server_config **servers)
{
	*servers = NULL;
	if (args_has(args, P_DIR))
		return read_directory(ctl, args->of[P_DIR].text, servers);
	return read_directory(ctl, SERVER_DIR_DEFAULT_PARENT, servers) ?:
	       read_directory(ctl, OLD_PARENT, servers);
}

void servers_free(struct server_config *servers)
{
	struct server_config *server, *next;

	DL_FOREACH_SAFE(servers, server, next)
		free(server);
}

/* Clashes */

static bool is_one_address(const struct ovpn_ip *ip)
{
	return ip->family && !ip_equal(ip, &(struct ovpn_ip){ .family = ip->family });
}

static bool ports_clash(const struct server_port *a, const struct server_port *b)
{
	return a->tcp == b->tcp && a->number == b->number &&
	       (!is_one_address(&a->local) || !is_one_address(&b->local) ||
		ip_equal(&a->local, &b->local));
}

static bool port_clash(const struct server_port *port, const char *user, struct errmsg *clash)
{
	return errmsg_set(clash, "%s port %u is used by %s", port->tcp ? "TCP" : "UDP", port->number,
			  user);
}

bool server_clashes_with(const struct server_config *server, const struct server_config *other,
			 struct errmsg *clash)
{
	for (size_t i = 0; i < server->port_count; i++)
		for (size_t j = 0; j < other->port_count; j++)
			if (ports_clash(&server->ports[i], &other->ports[j]))
				return port_clash(&server->ports[i], other->path.s, clash);
	for (int ipv6 = 0; ipv6 < 2; ipv6++)
		if (ip_prefix_overlaps(&server->networks[ipv6], &other->networks[ipv6]))
			return errmsg_set(clash, "the network %s overlaps %s of %s",
					  ip_prefix_text(&server->networks[ipv6]).s,
					  ip_prefix_text(&other->networks[ipv6]).s, other->path.s);
	return false;
}

static bool is_taken(const struct server_port *port)
{
	int family = port->local.family ?: AF_INET, on = 1;
	int fd = socket(family, (port->tcp ? SOCK_STREAM : SOCK_DGRAM) | SOCK_CLOEXEC, 0);
	union ovpn_endpoint address = { .sa.sa_family = family };
	bool taken;

	if (fd < 0)
		return false;
	if (family == AF_INET)
		address.v4.sin_addr = port->local.v4;
	else
		address.v6.sin6_addr = port->local.v6;
	endpoint_set_port(&address, port->number);
	/* Connections that have ended do not count. */
	if (port->tcp)
		setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on));
	taken = bind(fd, &address.sa, sizeof(address)) && errno == EADDRINUSE;
	close(fd);
	return taken;
}

bool server_port_is_taken(const struct server_config *server, struct errmsg *clash)
{
	for (size_t i = 0; i < server->port_count; i++)
		if (is_taken(&server->ports[i]))
			return port_clash(&server->ports[i], "another program", clash);
	return false;
}

struct route_search {
	const struct server_config *server;
	uint32_t own;
	bool or_around, found;
	struct errmsg *clash;
};

static void check_route(const struct ovpn_route *route, void *arg)
{
	struct route_search *search = arg;
	const struct ip_prefix *network = &search->server->networks[route->dst.family == AF_INET6];
	const struct ip_prefix routed = { route->dst, route->prefix_len };
	/* Routes of length 0 and 1 are default routes, which any network may lie in. */
	bool around = search->or_around && !route->gateway.family && routed.len > 1;
	char device[IF_NAMESIZE];

	if (search->found || route->unreachable || route->ifindex == search->own ||
	    !ip_prefix_overlaps(network, &routed) || (routed.len < network->len && !around))
		return;
	search->found = errmsg_set(search->clash, "the network %s overlaps this host's route to %s on %s",
				   ip_prefix_text(network).s, ip_prefix_text(&routed).s,
				   if_indextoname(route->ifindex, device) ?: "another device");
}

bool server_network_is_routed(const struct server_config *server, uint32_t own, bool or_around,
			      struct errmsg *clash)
{
	struct route_search search = { server, own, or_around, .clash = clash };
	struct ovpn_rtnl *rtnl = NULL;

	if (!ovpn_rtnl_open(&rtnl))
		ovpn_route_dump(rtnl, AF_UNSPEC, check_route, &search);
	ovpn_rtnl_close(rtnl);
	return search.found;
}

int server_refuse_clash(struct ctl *ctl, const struct args *args,
			const struct server_config *server)
{
	struct server_config *others, *other;
	int err = servers_read(ctl, args, &others);
	bool clashes = false;
	struct errmsg clash;

	DL_FOREACH(others, other)
		clashes = clashes || server_clashes_with(server, other, &clash);
	servers_free(others);
	if (!err && (clashes || server_port_is_taken(server, &clash) ||
		     server_network_is_routed(server, 0, false, &clash)))
		return ctl_fail(ctl, -EADDRINUSE, "%s; each server needs its own port and network",
				clash.text);
	return err;
}
