// SPDX-License-Identifier: MIT
/* Checks each server's config against the others, the host's forwarding and its firewall. */
#include <ifaddrs.h>
#include <string.h>
#include <utlist.h>

#include "common/sysctl.h"
#include "common/textfile.h"

#include "doctor/doctor.h"
#include "doctor/ruleset.h"
#include "pki/servers.h"

/* For a look-up of the default route. Nothing is sent there. */
#define FAR_IPV4	"198.51.100.1"
#define FAR_IPV6	"2001:db8:ffff::1"

struct checkup {
	struct doctor *doctor;
	struct ovpn_rtnl *rtnl;
	json_object *ruleset;		/* or NULL */
	const struct server_config *server;
	struct ovpn_link device;	/* all zero unless the server runs */
};

/* How the host reaches a network that clients are sent to. */
struct way {
	struct ovpn_ip host;
	char device[IF_NAMESIZE];
};

static struct finding finding_for(const struct checkup *checkup, const char *check,
				  enum status status, const char *advice)
{
	return (struct finding){ check, checkup->server->path.s, status, advice };
}

static bool has_address(const struct ifaddrs *entry, const struct server_config *server)
{
	int family = entry->ifa_addr ? entry->ifa_addr->sa_family : AF_UNSPEC;
	union ovpn_endpoint endpoint;
	struct ovpn_ip ip;

	if (family != AF_INET && family != AF_INET6)
		return false;
	endpoint = endpoint_from_sockaddr(entry->ifa_addr);
	ip = ip_of_endpoint(&endpoint);
	return ip_equal(&ip, &server->addresses[family == AF_INET6]);
}

/* A server runs if a tunnel has its address. */
static struct ovpn_link find_device(const struct checkup *checkup)
{
	struct ovpn_link link, found = {};
	struct ifaddrs *all = NULL;

	getifaddrs(&all);
	for (const struct ifaddrs *entry = all; entry; entry = entry->ifa_next)
		if (has_address(entry, checkup->server) &&
		    !ovpn_link_find(checkup->rtnl, entry->ifa_name, &link) &&
		    (ovpn_link_is_ovpn(&link) || !strcmp(link.kind, "tun")))
			found = link;
	freeifaddrs(all);
	return found;
}

static void check_clashes(const struct checkup *checkup, const struct server_config *servers)
{
	struct finding finding = finding_for(checkup, "clash", STATUS_WARNING,
					     "Give each server its own port and network.");
	const struct server_config *server = checkup->server, *other;
	uint32_t device = checkup->device.dev.ifindex;
	bool clashes = false;
	struct errmsg clash;

	DL_FOREACH(servers, other)
		clashes = clashes || (other != server && server_clashes_with(server, other, &clash));
	if (clashes || (!device && server_port_is_taken(server, &clash)) ||
	    server_network_is_routed(server, device, true, &clash))
		doctor_report(checkup->doctor, finding, "%s", clash.text);
	else
		doctor_report(checkup->doctor, finding_for(checkup, "clash", STATUS_OK, NULL),
			      "its ports and networks are its own");
}

/* False if clients need no forwarding for @target, or the host has no route to it. */
static bool find_way(const struct checkup *checkup, const struct ip_prefix *target, struct way *way)
{
	bool ipv6 = target->ip.family == AF_INET6;
	const struct ip_prefix *tunnel = &checkup->server->networks[ipv6];
	unsigned int host_bits = 8 * ovpn_ip_len(&target->ip) - target->len;
	struct ovpn_route route;

	if (!checkup->server->addresses[ipv6].family ||
	    (target->len >= tunnel->len && ip_prefix_covers(tunnel, &target->ip)))
		return false;
	/* The first addresses of a network are often the host's own. */
	way->host = ip_add(target->ip, host_bits > 3 ? 13 : host_bits > 1);
	if (!target->len)
		ip_parse(ipv6 ? FAR_IPV6 : FAR_IPV4, target->ip.family, &way->host);
	return !ovpn_route_get(checkup->rtnl, &way->host, &route) &&
	       route.ifindex != checkup->device.dev.ifindex &&
	       if_indextoname(route.ifindex, way->device) && strcmp(way->device, "lo") != 0;
}

static bool is_forwarded(const struct checkup *checkup, const struct way *way)
{
	bool ipv6 = way->host.family == AF_INET6, runs = checkup->device.dev.ifindex;

	if (!runs && checkup->server->forwards[ipv6])
		return true;
	if (ipv6)
		return sysctl_read(true, "all", "forwarding") > 0;
	return sysctl_read(false, runs ? checkup->device.name : "default", "forwarding") > 0 &&
	       sysctl_read(false, way->device, "forwarding") > 0;
}

static void check_forwarding(const struct checkup *checkup)
{
	const struct server_config *server = checkup->server;
	bool needed = false;
	char advice[256];
	struct way way;

	for (size_t i = 0; i < server->target_count; i++) {
		const struct ip_prefix *target = &server->targets[i];
		bool ipv6 = target->ip.family == AF_INET6;

		if (!find_way(checkup, target, &way))
			continue;
		needed = true;
		if (is_forwarded(checkup, &way))
			continue;
		if (server->forwards[ipv6])
			snprintf(advice, sizeof(advice), "Reload the server, which turns it on again.");
		else
			snprintf(advice, sizeof(advice),
				 "Add 'forward-to %s' and restart the server, or set\n%s=1.",
				 ip_prefix_text(target).s,
				 ipv6 ? "net.ipv6.conf.all.forwarding" : "net.ipv4.ip_forward");
		doctor_report(checkup->doctor, finding_for(checkup, "forwarding", STATUS_ERROR, advice),
			      "IPv%d forwarding is off, so clients cannot reach %s", ipv6 ? 6 : 4,
			      ip_prefix_text(target).s);
		return;
	}
	if (needed)
		doctor_report(checkup->doctor, finding_for(checkup, "forwarding", STATUS_OK, NULL),
			      "forwarding is on %s", checkup->device.dev.ifindex ?
			      "for its clients" : "when it runs");
}

static bool report_drop(const struct checkup *checkup, const struct probe *probe, const char *what,
			const char *rule)
{
	struct chain_name culprit;
	char advice[512];

	if (!ruleset_drops(checkup->ruleset, probe, &culprit))
		return false;
	snprintf(advice, sizeof(advice),
		 "Allow that in the tool that manages the chain. Until it is next loaded:\n"
		 "  nft insert rule %s %s %s %s accept", culprit.family, culprit.table,
		 culprit.chain, rule);
	doctor_report(checkup->doctor, finding_for(checkup, "firewall", STATUS_WARNING, advice),
		      "the chain %s of the table %s %s drops %s", culprit.chain, culprit.family,
		      culprit.table, what);
	return true;
}

/* Clients are taken to come from anywhere, by the default route. */
static bool drops_port(const struct checkup *checkup, const struct server_port *port)
{
	struct probe probe = {
		.hook = "input",
		.ipv6 = port->local.family == AF_INET6,
		.destination = port->local,
		.protocol = port->tcp ? "tcp" : "udp",
		.port = port->number,
	};
	char what[32], rule[32], uplink[IF_NAMESIZE];
	struct ovpn_route route;
	struct ovpn_ip far;

	ip_parse(probe.ipv6 ? FAR_IPV6 : FAR_IPV4, probe.ipv6 ? AF_INET6 : AF_INET, &far);
	if (!ovpn_route_get(checkup->rtnl, &far, &route))
		probe.iif = if_indextoname(route.ifindex, uplink);
	snprintf(what, sizeof(what), "%s port %u", port->tcp ? "TCP" : "UDP", port->number);
	snprintf(rule, sizeof(rule), "%s dport %u", probe.protocol, port->number);
	return report_drop(checkup, &probe, what, rule);
}

static bool drops_forwarded(const struct checkup *checkup, const struct ip_prefix *target)
{
	bool ipv6 = target->ip.family == AF_INET6;
	const char *device = checkup->device.name;
	struct probe out = { "forward", ipv6, .iif = device }, back;
	char what[128], rule[128];
	struct way way;

	if (!checkup->device.dev.ifindex || !find_way(checkup, target, &way))
		return false;
	out.oif = way.device;
	out.source = ip_add(checkup->server->addresses[ipv6], 1);
	out.destination = way.host;
	snprintf(what, sizeof(what), "clients' packets to %s", ip_prefix_text(target).s);
	snprintf(rule, sizeof(rule), "iifname %s", device);
	if (report_drop(checkup, &out, what, rule))
		return true;

	back = (struct probe){ "forward", ipv6, out.oif, out.iif, out.destination, out.source,
			       .reply = true };
	snprintf(what, sizeof(what), "replies from %s", ip_prefix_text(target).s);
	snprintf(rule, sizeof(rule), "oifname %s ct state established,related", device);
	return report_drop(checkup, &back, what, rule);
}

static void check_firewall(const struct checkup *checkup)
{
	const struct server_config *server = checkup->server;
	bool closed = false, dropped = false;

	for (size_t i = 0; i < server->port_count; i++)
		closed |= drops_port(checkup, &server->ports[i]);
	for (size_t i = 0; i < server->target_count && !dropped; i++)
		dropped = drops_forwarded(checkup, &server->targets[i]);
	if (!closed && !dropped)
		doctor_report(checkup->doctor, finding_for(checkup, "firewall", STATUS_OK, NULL),
			      "nftables lets in its port%s", !server->target_count ? "" :
			      checkup->device.dev.ifindex ? ", and its clients' packets through" :
			      "; start it to have its clients' packets checked");
}

static json_object *read_firewall(struct doctor *doctor)
{
	struct finding finding = { .check = "firewall", .status = STATUS_WARNING };
	const char *problem;
	char *legacy = textfile_read("/proc/thread-self/net/ip_tables_names", &problem);
	struct errmsg cause;
	json_object *ruleset = ruleset_read(&cause);

	if (!ruleset)
		doctor_report(doctor, finding, "not checked: %s", cause.text);
	finding.advice = "Look at INPUT and FORWARD with 'iptables-legacy -S'.";
	if (legacy && strstr(legacy, "filter"))
		doctor_report(doctor, finding, "the rules of iptables-legacy are not checked");
	textfile_free(legacy);
	return ruleset;
}

void doctor_check_servers(struct doctor *doctor, const struct args *args)
{
	struct finding unchecked = { .check = "clash", .status = STATUS_WARNING };
	struct checkup checkup = { .doctor = doctor };
	struct server_config *servers, *server;

	if (servers_read(doctor->ctl, args, &servers))
		doctor_report(doctor, unchecked, "not checked: %s", doctor->ctl->error);
	else if (!servers && args_has(args, P_DIR))
		doctor_report(doctor, unchecked, "%s has no server's config", args->of[P_DIR].text);
	if (servers && ovpn_rtnl_open(&checkup.rtnl))
		doctor_report(doctor, unchecked, "not checked: rtnetlink is out of reach");
	if (checkup.rtnl)
		checkup.ruleset = read_firewall(doctor);

	DL_FOREACH(checkup.rtnl ? servers : NULL, server) {
		checkup.server = server;
		if (*server->unreadable.text) {
			doctor_report(doctor, unchecked, "not checked: %s", server->unreadable.text);
			continue;
		}
		checkup.device = find_device(&checkup);
		check_clashes(&checkup, servers);
		check_forwarding(&checkup);
		if (checkup.ruleset)
			check_firewall(&checkup);
	}
	json_object_put(checkup.ruleset);
	ovpn_rtnl_close(checkup.rtnl);
	servers_free(servers);
}
