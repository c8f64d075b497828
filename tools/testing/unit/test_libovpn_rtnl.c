// SPDX-License-Identifier: MIT
/* The RTNL calls against the running kernel, on a veth in a new namespace. */
#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <setjmp.h>
#include <spawn.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cmocka.h>

#include "libovpn/rtnl.h"

static struct ovpn_rtnl *rtnl, *events;
static struct ovpn_link veth;
static struct ovpn_link_event last_event, last_move;

#define run_ip(...) spawn_ip((char *[]){ "ip", __VA_ARGS__, NULL })

static void spawn_ip(char **argv)
{
	int status;
	pid_t pid;

	assert_int_equal(posix_spawnp(&pid, "ip", NULL, NULL, argv, environ),
			 0);
	assert_int_equal(waitpid(pid, &status, 0), pid);
	assert_int_equal(status, 0);
}

static struct ovpn_ip ip(const char *text)
{
	struct ovpn_ip parsed = { .family = strchr(text, ':') ? AF_INET6 :
								AF_INET };

	assert_int_equal(inet_pton(parsed.family, text, &parsed.v6), 1);
	return parsed;
}

static void assert_ip(const struct ovpn_ip *got, const char *text)
{
	struct ovpn_ip expected = ip(text);

	assert_int_equal(got->family, expected.family);
	assert_memory_equal(&got->v6, &expected.v6, ovpn_ip_len(got));
}

static int add_address(const char *text, uint8_t prefix_len)
{
	struct ovpn_address address = { .local = ip(text),
					.prefix_len = prefix_len };

	return ovpn_address_add(rtnl, veth.dev.ifindex, &address);
}

static int find_route(const char *text, struct ovpn_route *route)
{
	struct ovpn_ip dst = ip(text);

	return ovpn_route_get(rtnl, &dst, route);
}

static void record_event(const struct ovpn_link_event *event, void *arg)
{
	(void)arg;
	if (!strcmp(event->link.name, "v0"))
		last_event = *event;
	if (event->change == OVPN_LINK_MOVED)
		last_move = *event;
}

static int become_root(void **state)
{
	unsigned int uid = geteuid();
	int fd;

	(void)state;
	if (!uid && !unshare(CLONE_NEWNET))
		return 0;

	assert_int_equal(unshare(CLONE_NEWUSER), 0);
	fd = open("/proc/self/uid_map", O_WRONLY);
	assert_true(dprintf(fd, "0 %u 1", uid) > 0);
	return close(fd);
}

static int make_veth(void **state)
{
	(void)state;
	assert_int_equal(unshare(CLONE_NEWNET), 0);
	run_ip("link", "add", "v0", "type", "veth", "peer", "name", "v1");
	run_ip("link", "set", "v1", "up");
	assert_int_equal(ovpn_rtnl_open(&rtnl), 0);
	assert_int_equal(ovpn_link_find(rtnl, "v0", &veth), 0);
	assert_int_equal(ovpn_link_set_up(rtnl, &veth.dev, true), 0);
	assert_int_equal(ovpn_rtnl_open(&events), 0);
	return ovpn_rtnl_subscribe(events, record_event, NULL);
}

static int close_sockets(void **state)
{
	(void)state;
	ovpn_rtnl_close(rtnl);
	ovpn_rtnl_close(events);
	return 0;
}

static void link_settings_read_back(void **state)
{
	(void)state;
	assert_int_equal(ovpn_link_set_mtu(rtnl, &veth.dev, 1400), 0);
	assert_int_equal(ovpn_link_set_alias(rtnl, &veth.dev, "mine"), 0);
	assert_int_equal(ovpn_link_get(rtnl, &veth.dev, &veth), 0);
	assert_string_equal(veth.kind, "veth");
	assert_string_equal(veth.alias, "mine");
	assert_int_equal(veth.mtu, 1400);
	assert_true(veth.up);
	assert_int_equal(ovpn_link_find(rtnl, "absent", &veth), -ENODEV);
}

static void error_has_the_extended_ack_text(void **state)
{
	(void)state;
	assert_int_equal(ovpn_link_set_mtu(rtnl, &veth.dev, 1), -EINVAL);
	assert_non_null(strstr(ovpn_rtnl_error(rtnl), "minimum"));
}

static void routes_are_added_and_deleted(void **state)
{
	struct ovpn_route found, route = {
		.dst = ip("10.9.1.1"), .prefix_len = 16,
		.gateway = ip("fd00::2"), .mtu = 1300,
	};

	(void)state;
	assert_int_equal(add_address("fd00::1", 64), 0);
	assert_int_equal(add_address("fd00::1", 64), 0);
	assert_int_equal(ovpn_route_add(rtnl, &route), 0);
	assert_int_equal(ovpn_route_add(rtnl, &route), -EEXIST);
	assert_int_equal(find_route("10.9.200.1", &found), 0);
	assert_ip(&found.gateway, "fd00::2");
	assert_int_equal(found.ifindex, veth.dev.ifindex);
	assert_int_equal(found.mtu, 1300);
	assert_int_equal(ovpn_route_del(rtnl, &route), 0);
	assert_int_equal(ovpn_route_del(rtnl, &route), -ESRCH);
}

static void copy_if_marked(const struct ovpn_route *route, void *found)
{
	if (route->protocol == 161)
		*(struct ovpn_route *)found = *route;
}

static void dump_has_the_main_table_with_protocols(void **state)
{
	struct ovpn_route found = {}, blocked = {
		ip("fd01::"), 64, .protocol = 161, .unreachable = true
	};

	(void)state;
	assert_int_equal(add_address("10.0.0.1", 24), 0);
	run_ip("route", "add", "default", "via", "10.0.0.2", "table", "1000", "proto", "161");
	assert_int_equal(ovpn_route_add(rtnl, &blocked), 0);
	assert_int_equal(ovpn_route_dump(rtnl, AF_INET, copy_if_marked, &found), 0);
	assert_int_equal(found.protocol, 0);

	assert_int_equal(ovpn_route_dump(rtnl, AF_UNSPEC, copy_if_marked, &found), 0);
	assert_ip(&found.dst, "fd01::");
	assert_true(found.unreachable);
	assert_int_equal(ovpn_route_del(rtnl, &found), 0);
}

static void point_to_point_address_leads_to_its_peer(void **state)
{
	struct ovpn_address p2p = { ip("10.1.0.1"), ip("10.1.0.2"), 32 };
	struct ovpn_route route;

	(void)state;
	assert_int_equal(ovpn_address_add(rtnl, veth.dev.ifindex, &p2p), 0);
	assert_int_equal(find_route("10.1.0.2", &route), 0);
	assert_int_equal(ovpn_address_del(rtnl, veth.dev.ifindex, &p2p), 0);
	assert_int_equal(find_route("10.1.0.2", &route), -ENETUNREACH);
}

static void moved_link_is_followed(void **state)
{
	int here = open("/proc/self/ns/net", O_RDONLY), there;
	struct ovpn_dev moved;
	int32_t netnsid;
	char path[32];

	(void)state;
	assert_int_equal(unshare(CLONE_NEWNET), 0);
	there = open("/proc/self/ns/net", O_RDONLY);
	assert_int_equal(setns(here, CLONE_NEWNET), 0);
	/* Its own events must not look foreign for having an id. */
	assert_int_equal(ovpn_netns_id(rtnl, here, &netnsid), 0);

	snprintf(path, sizeof(path), "/proc/self/fd/%d", there);
	run_ip("link", "set", "v0", "netns", path);
	assert_int_equal(ovpn_rtnl_dispatch(events), 0);
	assert_int_equal(ovpn_netns_id(rtnl, there, &netnsid), 0);
	assert_false(last_move.link.dev.foreign);
	moved = last_move.moved_to;
	assert_true(moved.foreign);
	assert_int_equal(moved.netnsid, netnsid);

	assert_int_equal(ovpn_link_set_mtu(rtnl, &moved, 1400), -EXDEV);
	assert_int_equal(ovpn_link_del(rtnl, &moved), 0);
	assert_int_equal(ovpn_rtnl_dispatch(events), 0);
	assert_int_equal(last_event.change, OVPN_LINK_DELETED);
	assert_int_equal(ovpn_link_get(rtnl, &moved, &veth), -ENODEV);
	close(here);
	close(there);
}

static void overrun_is_reported_once_drained(void **state)
{
	int small = 16384;

	(void)state;
	assert_int_equal(setsockopt(ovpn_rtnl_fd(events), SOL_SOCKET, SO_RCVBUF,
				    &small, sizeof(small)), 0);
	for (uint32_t mtu = 1400; mtu < 1450; mtu++)
		assert_int_equal(ovpn_link_set_mtu(rtnl, &veth.dev, mtu), 0);
	assert_int_equal(ovpn_rtnl_dispatch(events), -ENOBUFS);

	assert_int_equal(ovpn_link_set_mtu(rtnl, &veth.dev, 1300), 0);
	assert_int_equal(ovpn_rtnl_dispatch(events), 0);
	assert_int_equal(last_event.link.mtu, 1300);
}

#define on_veth(test) cmocka_unit_test_setup_teardown(test, make_veth, close_sockets)

int main(void)
{
	const struct CMUnitTest tests[] = {
		on_veth(link_settings_read_back),
		on_veth(error_has_the_extended_ack_text),
		on_veth(routes_are_added_and_deleted),
		on_veth(dump_has_the_main_table_with_protocols),
		on_veth(point_to_point_address_leads_to_its_peer),
		on_veth(moved_link_is_followed),
		on_veth(overrun_is_reported_once_drained),
	};

	return cmocka_run_group_tests(tests, become_root, NULL);
}
