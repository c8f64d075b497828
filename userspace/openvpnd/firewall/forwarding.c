// SPDX-License-Identifier: MIT
/* Reads and writes the forwarding sysctls of every interface. */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/rtnetlink.h>
#include <net/if.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include "common/sysctl.h"
#include "firewall/forwarding.h"

#define NETNS_PATH	"/proc/self/ns/net"
#define LOCK_TRIES	100
#define LOCK_PAUSE_US	20000

/* The values of "forwarding". On IPv6, only that of "all" decides what the kernel forwards. */
enum {
	OFF,
	ON,		/* by the host's own choice, or on the device of a gateway */
	ON_FOR_VPN,	/* only to and from an interface that is ON */
	ON_FOR_RELAY,	/* the same, and back out of the same device */
};

/* The values of "accept_ra" */
enum { RA_UNLESS_ROUTER = 1, RA_ALWAYS };

/* The interfaces of one family, with "default", and one of their settings. */
struct settings {
	int count;
	struct dirent **names;
	int *values;
};

static int is_interface(const struct dirent *entry)
{
	return strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0 &&
	       strcmp(entry->d_name, "all") != 0;
}

static void settings_free(struct settings *settings)
{
	for (int i = 0; i < settings->count; i++)
		free(settings->names[i]);
	free(settings->names);
	free(settings->values);
}

/* There are none if this fails. */
static struct settings settings_read(bool ipv6, const char *setting)
{
	struct settings all = {};

	all.count = scandir(ipv6 ? "/proc/sys/net/ipv6/conf" : "/proc/sys/net/ipv4/conf",
			    &all.names, is_interface, alphasort);
	all.values = all.count > 0 ? calloc(all.count, sizeof(*all.values)) : NULL;
	if (!all.values) {
		settings_free(&all);
		return (struct settings){};
	}
	for (int i = 0; i < all.count; i++)
		all.values[i] = sysctl_read(ipv6, all.names[i]->d_name, setting);
	return all;
}

/* Writes @to wherever @all has @from. An interface may have gone since. */
static int settings_change(const struct settings *all, bool ipv6, const char *setting,
			   int from, int to)
{
	for (int i = 0; i < all->count; i++) {
		int err = all->values[i] == from ?
			  sysctl_write(ipv6, all->names[i]->d_name, setting, to) : 0;

		if (err && err != -ENOENT)
			return err;
	}
	return 0;
}

static int change_ipv4(int from, int to)
{
	struct settings all = settings_read(false, "forwarding");
	int err = settings_change(&all, false, "forwarding", from, to);

	settings_free(&all);
	return err;
}

/*
 * A write for "all" changes every interface, and one that forwards ignores router
 * advertisements. So the interfaces get their own values back. A write also deletes the
 * default routes from advertisements, unless accept_ra is RA_ALWAYS at that moment.
 */
static int write_ipv6(const char *name, int value)
{
	struct settings before = strcmp(name, "all") ? (struct settings){} :
						       settings_read(true, "forwarding");
	struct settings accept_ra = settings_read(true, "accept_ra");
	int err;

	settings_change(&accept_ra, true, "accept_ra", RA_UNLESS_ROUTER, RA_ALWAYS);
	err = sysctl_write(true, name, "forwarding", value);
	for (int i = 0; i < before.count && !err; i++)
		sysctl_write(true, before.names[i]->d_name, "forwarding",
			     before.values[i] == ON_FOR_VPN ? OFF : before.values[i]);
	settings_change(&accept_ra, true, "accept_ra", RA_UNLESS_ROUTER, RA_UNLESS_ROUTER);
	settings_free(&accept_ra);
	settings_free(&before);
	return err;
}

static int set_one(bool ipv6, const char *name, int value)
{
	if (sysctl_read(ipv6, name, "forwarding") == value)
		return 0;
	return ipv6 ? write_ipv6(name, value) : sysctl_write(false, name, "forwarding", value);
}

static bool host_forwards(bool ipv6)
{
	return sysctl_read(ipv6, "all", "forwarding") == ON;
}

static int set_device(struct forwarding *forwarding, bool ipv6)
{
	enum forwarding_need need = forwarding->needs.of[ipv6];
	int *before = &forwarding->device_before[ipv6], value = *before;

	if (need == FORWARDING_NONE) {
		*before = -1;
		if (value >= 0 && !host_forwards(ipv6))
			set_one(ipv6, forwarding->device, value);
		return 0;
	}
	if (*before < 0)
		*before = sysctl_read(ipv6, forwarding->device, "forwarding");
	value = need == FORWARDING_GATEWAY || *before == ON || host_forwards(ipv6) ? ON :
										     ON_FOR_RELAY;
	return set_one(ipv6, forwarding->device, value);
}

/* IPv4 forwards what arrives on an interface with the setting, and replies arrive on any. */
static int set_host(enum forwarding_need need, bool ipv6)
{
	if (need == FORWARDING_NONE || host_forwards(ipv6))
		return 0;
	if (ipv6)
		return set_one(true, "all", ON_FOR_VPN);
	return need == FORWARDING_GATEWAY ? change_ipv4(OFF, ON_FOR_VPN) : 0;
}

/* It waits for a server that is undoing the settings. Any user can take the lock, so not long. */
static void begin_use(struct forwarding *forwarding)
{
	for (int i = 0; i < LOCK_TRIES && flock(forwarding->netns, LOCK_SH | LOCK_NB); i++)
		usleep(LOCK_PAUSE_US);
	forwarding->in_use = true;
}

void forwarding_undo_if_unused(void)
{
	int netns = open(NETNS_PATH, O_RDONLY | O_CLOEXEC);

	if (netns < 0)
		return;
	if (!flock(netns, LOCK_EX | LOCK_NB)) {
		change_ipv4(ON_FOR_VPN, OFF);
		if (sysctl_read(true, "all", "forwarding") == ON_FOR_VPN)
			write_ipv6("all", OFF);
	}
	close(netns);
}

static void end_use(struct forwarding *forwarding)
{
	forwarding->in_use = false;
	flock(forwarding->netns, LOCK_UN);
	forwarding_undo_if_unused();
}

static bool has_any(struct forwarding_needs needs)
{
	return needs.of[0] || needs.of[1];
}

int forwarding_set(struct forwarding *forwarding, struct forwarding_needs needs,
		   struct errmsg *cause)
{
	forwarding->needs = needs;
	if (has_any(needs) && !forwarding->in_use)
		begin_use(forwarding);

	for (int ipv6 = 0; ipv6 < 2; ipv6++) {
		int err = set_device(forwarding, ipv6) ?: set_host(needs.of[ipv6], ipv6);

		if (err)
			return errmsg_set(cause, "cannot turn on IPv%d forwarding: %s; set %s=1 for this host or container",
					  ipv6 ? 6 : 4, strerror(-err),
					  ipv6 ? "net.ipv6.conf.all.forwarding" :
						 "net.ipv4.ip_forward");
	}
	if (!has_any(needs) && forwarding->in_use)
		end_use(forwarding);
	return 0;
}

void forwarding_follow(struct forwarding *forwarding)
{
	char unread;

	while (recv(forwarding->changes, &unread, 1, MSG_DONTWAIT) >= 0 || errno == ENOBUFS)
		continue;
	/* The write_ipv6() of a server that started with this one may have undone it. */
	if (forwarding->needs.of[true])
		set_device(forwarding, true);
}

int forwarding_open(struct forwarding *forwarding, const char *device, struct errmsg *cause)
{
	const struct sockaddr_nl groups = {
		.nl_family = AF_NETLINK,
		.nl_groups = 1 << (RTNLGRP_IPV4_NETCONF - 1) | 1 << (RTNLGRP_IPV6_NETCONF - 1),
	};

	*forwarding = (struct forwarding){
		.device = device,
		.netns = open(NETNS_PATH, O_RDONLY | O_CLOEXEC),
		.device_before = { -1, -1 },
	};
	if (forwarding->netns < 0)
		return errmsg_set(cause, "cannot open " NETNS_PATH ": %m");
	forwarding->changes = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_ROUTE);
	if (forwarding->changes < 0 ||
	    bind(forwarding->changes, (const struct sockaddr *)&groups, sizeof(groups)))
		return errmsg_set(cause, "cannot follow the host's interfaces: %m");
	return 0;
}

static void print_family_rules(FILE *out, bool ipv6)
{
	const char *family = ipv6 ? "meta nfproto ipv6" : "meta nfproto ipv4";
	struct settings all = settings_read(ipv6, "forwarding");

	for (int i = 0; i < all.count; i++) {
		unsigned int index = if_nametoindex(all.names[i]->d_name);

		if (!index)
			continue;
		/* With br_netfilter, what a bridge switches passes the forward hook as well. */
		if (all.values[i] == ON)
			fprintf(out, "%s iif %u accept\n%s oif %u accept\n", family, index, family,
				index);
		else
			fprintf(out, "%s iif %u oif %u %s accept\n", family, index, index,
				all.values[i] == ON_FOR_RELAY ? "" : "meta iifkind \"bridge\"");
	}
	fprintf(out, "%s drop\n", family);
	settings_free(&all);
}

/* A family that only another server needs counts too: it stays on until this one has ended. */
void forwarding_print_rules(FILE *out, struct forwarding_needs needs)
{
	if (!has_any(needs))
		return;
	if (!host_forwards(false))
		print_family_rules(out, false);
	if (!host_forwards(true) && (needs.of[true] || sysctl_read(true, "all", "forwarding") > 0))
		print_family_rules(out, true);
}
