// SPDX-License-Identifier: MIT
/*
 * The commands `monitor` and `control watch`, which print the module's notifications. The
 * daemons give `monitor` the peers' names, and the same notifications for tun.
 */
#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include <utlist.h>

#include "common/macros.h"
#include "common/text.h"
#include "libovpn/names.h"

#include "core/jsonout.h"
#include "core/text.h"
#include "device/commands.h"
#include "device/inventory.h"

#define DUMP_ROW	16
#define RESCAN_MS	1000	/* for daemons that start later */
#define NAMES_MS	3000	/* of silence, before we go on without a daemon's names */
#define MAX_DAEMONS	256

/* Remembered, because a device's last notifications arrive after it has gone. */
struct known_device {
	uint32_t ifindex;
	char name[IF_NAMESIZE];
	struct known_device *next;
};

struct watch {
	struct ctl *ctl;
	uint32_t ifindex_filter;	/* an ifindex, or 0 */
	uint64_t wanted;	/* 0 for no end */
	uint64_t seen;
	bool device_gone;
	struct known_device *devices;

	const char *name;	/* of the device, or NULL */
	struct daemons daemons;
	struct peer_names *names;
	int64_t next_scan;	/* INT64_MAX if the daemons are of no use */
};

static struct known_device *find_device(const struct watch *watch,
					uint32_t ifindex)
{
	struct known_device *device;

	LL_SEARCH_SCALAR(watch->devices, device, ifindex, ifindex);
	return device;
}

static int set_device_name(struct watch *watch, uint32_t ifindex, const char *name)
{
	struct known_device *device = find_device(watch, ifindex);

	if (!device) {
		device = calloc(1, sizeof(*device));
		if (!device)
			return -ENOMEM;
		device->ifindex = ifindex;
		LL_PREPEND(watch->devices, device);
	}
	snprintf(device->name, sizeof(device->name), "%s", name);
	return 0;
}

static int on_device(const struct ovpn_device_info *info, void *watch)
{
	return set_device_name(watch, info->ifindex, info->name);
}

static void on_link_event(const struct ovpn_link_event *event, void *arg)
{
	const struct ovpn_link *link = &event->link;
	struct watch *watch = arg;

	if (link->dev.foreign || !ovpn_link_is_ovpn(link))
		return;
	set_device_name(watch, link->dev.ifindex, link->name);
	if (link->dev.ifindex == watch->ifindex_filter &&
	    event->change != OVPN_LINK_CHANGED)
		watch->device_gone = true;
}

static void print_time(void)
{
	time_t now = time(NULL);
	char text[16] = "";
	struct tm local;

	if (localtime_r(&now, &local))
		strftime(text, sizeof(text), "%T", &local);
	printf("%s ", text);
}

static const char *opcode_name(unsigned int opcode)
{
	static const char *const names[32] = {
		[1] = "HARD_RESET_CLIENT_V1", [2] = "HARD_RESET_SERVER_V1",
		[3] = "SOFT_RESET_V1", [4] = "CONTROL_V1", [5] = "ACK_V1",
		[7] = "HARD_RESET_CLIENT_V2", [8] = "HARD_RESET_SERVER_V2",
		[10] = "HARD_RESET_CLIENT_V3", [11] = "CONTROL_WKC_V1",
	};

	return names[opcode] ?: "unknown opcode";
}

static void print_packet(const struct ovpn_notification *ntf)
{
	const uint8_t *packet = ntf->packet;

	printf("%s, key id %u, %zu bytes", opcode_name(packet[0] >> 3),
	       packet[0] & OVPN_MAX_KEY_ID, ntf->packet_len);
	if (ntf->remote.sa.sa_family != AF_UNSPEC)
		printf(" from %s", text_endpoint(&ntf->remote).s);
	for (size_t i = 0; i < ntf->packet_len; i++) {
		if (i % DUMP_ROW == 0)
			printf("\n  %04zx ", i);
		printf(" %02x", packet[i]);
	}
}

static void print_notification(const struct ctl *ctl,
			       const struct ovpn_notification *ntf, const char *device,
			       struct peer_identity who)
{
	const uint64_t *traffic = ntf->counters.traffic;

	print_time();
	if (device)
		text_styled(ctl, STYLE_GREEN, "%s", device);
	else
		text_styled(ctl, STYLE_GREEN, "if%u", ntf->dev.ifindex);
	if (ntf->dev.foreign)
		printf(" (netnsid %d)", ntf->dev.netnsid);
	text_styled(ctl, STYLE_YELLOW, " peer %u", ntf->peer_id);
	if (who.common_name || who.username)
		printf(" (%s)", who.common_name ?: who.username);
	fputs(": ", stdout);

	if (ntf->cmd == OVPN_CMD_DEL_PEER)
		printf("deleted (%s), %s received, %s sent",
		       ovpn_del_reason_name(ntf->reason),
		       text_bytes(traffic[OVPN_TRAFFIC_VPN_RX_BYTES]).s,
		       text_bytes(traffic[OVPN_TRAFFIC_VPN_TX_BYTES]).s);
	else if (ntf->cmd == OVPN_CMD_FLOAT_PEER)
		printf("floated to %s", text_endpoint(&ntf->remote).s);
	else if (ntf->cmd == OVPN_CMD_KEY_WEAR)
		printf("key %u is wearing out; replace it", ntf->key_id);
	else
		print_packet(ntf);
	putchar('\n');
}

static bool is_complete(const struct watch *watch)
{
	return watch->wanted && watch->seen == watch->wanted;
}

static void report(struct watch *watch, const struct ovpn_notification *ntf, const char *device)
{
	struct peer_identity who = peer_names_find(watch->names, ntf->dev.ifindex, ntf->cookie);

	if (is_complete(watch))
		return;
	watch->seen++;
	if (watch->ctl->json) {
		json_object *event = jsonout_notification(ntf, device);

		if (!ntf->packet) {
			ovpn_json_string(event, "common_name", who.common_name);
			ovpn_json_string(event, "username", who.username);
		}
		jsonout_print_line(watch->ctl, event);
	} else {
		print_notification(watch->ctl, ntf, device, who);
	}
	if (ntf->cmd == OVPN_CMD_DEL_PEER)
		peer_names_remove(&watch->names, ntf->dev.ifindex, ntf->cookie);
}

static void on_notification(const struct ovpn_notification *ntf, void *arg)
{
	const struct known_device *device = NULL;
	struct watch *watch = arg;

	if (!ntf->dev.foreign)
		device = find_device(watch, ntf->dev.ifindex);
	if (!watch->ifindex_filter || (device && device->ifindex == watch->ifindex_filter))
		report(watch, ntf, device ? device->name : NULL);
}

static void print_loss(struct ctl *ctl)
{
	json_object *event;

	if (ctl->json) {
		event = json_object_new_object();
		ovpn_json_string(event, "event", "lost");
		jsonout_print_line(ctl, event);
	} else {
		print_time();
		text_styled(ctl, STYLE_RED, "events were lost");
		putchar('\n');
	}
}

static void on_daemon_item(struct watch *watch, const struct daemon_link *link, json_object *item)
{
	const char *event = ovpn_json_get_string(item, "event");
	struct ovpn_notification ntf;

	if (watch->name && strcmp(watch->name, link->device.name) != 0)
		return;
	if (!event)
		peer_names_add(&watch->names, item);
	else if (ovpn_json_read_notification(item, &ntf))
		report(watch, &ntf, link->device.name);
	else if (!strcmp(event, "lost") && link->on_tun)
		print_loss(watch->ctl);
}

/* Takes what has come. With a @timeout_ms, it waits until the first names have all come. */
static void read_daemon(struct watch *watch, struct daemon_link *link, int timeout_ms)
{
	json_object *item;
	int err;

	while (!(err = daemon_receive(link, timeout_ms, &item))) {
		if (text_equal(ovpn_json_get_string(item, "event"), "ready"))
			timeout_ms = 0;
		on_daemon_item(watch, link, item);
		json_object_put(item);
	}
	if (err == -ETIMEDOUT)
		return;
	/* The tun device that was named goes with its daemon. */
	watch->device_gone |= watch->name && !watch->ctl->genl;
	daemons_drop(&watch->daemons, link);
}

static void read_daemons(struct watch *watch, int timeout_ms)
{
	struct daemon_link *link, *next;

	LL_FOREACH_SAFE(watch->daemons.links, link, next)
		read_daemon(watch, link, timeout_ms);
}

/* daemons_scan() puts the new links before @known. */
static void ask_for_events(struct watch *watch, const struct daemon_link *known)
{
	for (struct daemon_link *link = watch->daemons.links; link != known; link = link->next)
		daemon_send(link, daemon_request("events"));
}

static void scan_if_due(struct watch *watch)
{
	const struct daemon_link *known = watch->daemons.links;

	if (ctl_now() < watch->next_scan)
		return;
	daemons_scan(&watch->daemons);
	ask_for_events(watch, known);
	watch->next_scan = ctl_now() + RESCAN_MS;
}

static int await_input(const struct watch *watch, int64_t deadline)
{
	int64_t left = MIN(MIN(deadline, watch->next_scan) - ctl_now(), INT32_MAX);
	struct pollfd fds[2 + MAX_DAEMONS];
	const struct daemon_link *link;
	nfds_t count = 0;

	if (watch->ctl->genl) {
		fds[count++] = (struct pollfd){ ovpn_rtnl_fd(watch->ctl->rtnl), POLLIN, 0 };
		fds[count++] = (struct pollfd){ ovpn_genl_fd(watch->ctl->genl), POLLIN, 0 };
	}
	/* Any that do not fit are read at the next scan. */
	for (link = watch->daemons.links; link && count < ARRAY_SIZE(fds); link = link->next)
		fds[count++] = (struct pollfd){ link->fd, POLLIN, 0 };
	return poll(fds, count, watch->device_gone ? 0 : (int)MAX(left, 0));
}

static int read_module(struct ctl *ctl)
{
	int err;

	/* A lost link event costs a name at most. */
	ovpn_rtnl_dispatch(ctl->rtnl);
	err = ovpn_genl_dispatch(ctl->genl);
	if (err != -ENOBUFS)
		return ctl_genl_result(ctl, err);
	print_loss(ctl);
	return 0;
}

static int follow(struct watch *watch, uint64_t seconds)
{
	int64_t deadline = seconds ? ctl_now() + (int64_t)seconds * 1000 : INT64_MAX;
	struct ctl *ctl = watch->ctl;

	while (!is_complete(watch) && !fflush(stdout) && ctl_now() < deadline) {
		int ready = await_input(watch, deadline), err;

		if (ready < 0)
			return ctl_fail_errno(ctl, "poll");
		if (!ready && watch->device_gone)
			break;

		/* The daemons come first, so that a new peer has its name. */
		scan_if_due(watch);
		read_daemons(watch, 0);
		err = ctl->genl ? read_module(ctl) : 0;
		if (err)
			return err;
	}

	ctl->action[0] = '\0';
	if (watch->seen >= watch->wanted)
		return 0;
	return ctl_fail(ctl, watch->device_gone ? -ENODEV : -ETIMEDOUT,
			"%s after %" PRIu64 " of %" PRIu64 " events",
			watch->device_gone ? "the device went" :
					     "the time ran out",
			watch->seen, watch->wanted);
}

static int subscribe(struct watch *watch, bool packets)
{
	struct ctl *ctl = watch->ctl;
	int err;

	err = ovpn_rtnl_subscribe(ctl->rtnl, on_link_event, watch);
	if (err)
		return ctl_rtnl_result(ctl, err);

	err = ovpn_device_dump(ctl->genl, on_device, watch);
	if (!err && packets)
		err = ovpn_genl_listen(ctl->genl, &ctl->link.dev, on_notification,
				       watch);
	else if (!err)
		err = ovpn_genl_subscribe(ctl->genl, on_notification, watch);
	return ctl_genl_result(ctl, err);
}

static int start_watch(struct watch *watch, bool packets)
{
	struct ctl *ctl = watch->ctl;
	int err = packets ? ctl_open(ctl, watch->name) :
			    inventory_open(ctl, watch->name, &watch->daemons);

	watch->ifindex_filter = ctl->link.dev.ifindex;
	watch->next_scan = packets || (watch->name && !ctl->genl) ? INT64_MAX :
								   ctl_now() + RESCAN_MS;
	if (!err && ctl->genl)
		err = subscribe(watch, packets);
	if (err)
		return err;
	ask_for_events(watch, NULL);
	read_daemons(watch, NAMES_MS);
	return 0;
}

static int run_watch(struct ctl *ctl, const struct args *args, bool packets)
{
	const char *name = args->of[P_DEV].text;
	struct watch watch = { .ctl = ctl, .wanted = args->of[P_COUNT].number, .name = name };
	struct known_device *device, *next;
	int err;

	ctl_set_action(ctl, "watch %s", name ?: "for notices");
	err = start_watch(&watch, packets);
	if (!err) {
		fprintf(stderr, "Watching %s for %s\n", name ?: "every device",
			packets ? "control packets" : "notices");
		ctl->printed = true;
		err = follow(&watch, args->of[P_TIMEOUT].number);
	}

	LL_FOREACH_SAFE(watch.devices, device, next)
		free(device);
	peer_names_free(watch.names);
	daemons_close(&watch.daemons);
	return err;
}

int cmd_control_watch(struct ctl *ctl, const struct args *args)
{
	return run_watch(ctl, args, true);
}

int cmd_monitor(struct ctl *ctl, const struct args *args)
{
	return run_watch(ctl, args, false);
}
