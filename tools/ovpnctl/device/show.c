// SPDX-License-Identifier: MIT
/* The commands `show`, `device list` and `peer list`. */
#include <inttypes.h>
#include <string.h>
#include <time.h>

#include "libovpn/names.h"

#include "core/jsonout.h"
#include "core/text.h"
#include "device/commands.h"
#include "device/inventory.h"

static void label(const struct ctl *ctl, const char *name)
{
	fputs("  ", stdout);
	text_styled(ctl, STYLE_BOLD, "%s", name);
	fputs(": ", stdout);
}

static void show_counters(const struct ctl *ctl,
			  const struct ovpn_counters *counters)
{
	uint64_t rx_packets = counters->traffic[OVPN_TRAFFIC_VPN_RX_PACKETS];
	uint64_t tx_packets = counters->traffic[OVPN_TRAFFIC_VPN_TX_PACKETS];
	const char *separator = NULL;

	label(ctl, "received");
	printf("%s in %" PRIu64 " packet%s\n",
	       text_bytes(counters->traffic[OVPN_TRAFFIC_VPN_RX_BYTES]).s,
	       rx_packets, text_plural(rx_packets));
	label(ctl, "sent");
	printf("%s in %" PRIu64 " packet%s\n",
	       text_bytes(counters->traffic[OVPN_TRAFFIC_VPN_TX_BYTES]).s,
	       tx_packets, text_plural(tx_packets));

	for (unsigned int drop = 1; drop <= OVPN_DROP_MAX; drop++) {
		if (!counters->drops[drop])
			continue;
		if (!separator)
			label(ctl, "dropped");
		printf("%s%" PRIu64 " %s", separator ?: "",
		       counters->drops[drop], ovpn_drop_name(drop));
		separator = ", ";
	}
	if (separator)
		putchar('\n');
}

static void show_path(const struct ctl *ctl, const char *name, uint64_t packets,
		      uint64_t batches, uint64_t inline_packets)
{
	if (!packets && !inline_packets)
		return;
	label(ctl, name);
	printf("%" PRIu64 " packet%s in %" PRIu64 " batch%s, %" PRIu64 " inline\n",
	       packets, text_plural(packets), batches, batches == 1 ? "" : "es",
	       inline_packets);
}

static void show_device(const struct ctl *ctl,
			const struct device_entry *device)
{
	const struct ovpn_device_info *info = &device->info;
	const uint64_t *events = info->events;

	text_styled(ctl, STYLE_GREEN, "device: %s", info->name);
	putchar('\n');
	label(ctl, "link");
	printf("%s, %s, mtu %u, %u peer%s%s\n", device->up ? "up" : "down",
	       ovpn_mode_name(info->mode), info->mtu, info->peers,
	       text_plural(info->peers),
	       info->client_to_client ? ", client-to-client" : "");
	if (info->listener) {
		label(ctl, "control listener");
		printf("netlink port %u\n", info->listener);
	}
	show_counters(ctl, &info->counters);
	show_path(ctl, "receive path", events[OVPN_EVENT_RX_RING_PACKETS],
		  events[OVPN_EVENT_RX_RING_BATCHES],
		  events[OVPN_EVENT_RX_INLINE_PACKETS]);
	show_path(ctl, "send path", events[OVPN_EVENT_TX_RING_PACKETS],
		  events[OVPN_EVENT_TX_RING_BATCHES],
		  events[OVPN_EVENT_TX_INLINE_PACKETS]);
}

static struct text vpn_addresses(const struct ovpn_peer_info *peer)
{
	struct ovpn_ip v4 = ovpn_peer_vpn_ip(peer, AF_INET);
	struct ovpn_ip v6 = ovpn_peer_vpn_ip(peer, AF_INET6);
	struct text text;

	snprintf(text.s, sizeof(text.s), "%.15s%s%.45s", text_ip(&v4).s,
		 v4.family && v6.family ? ", " : "", text_ip(&v6).s);
	return text;
}

static struct text last_rx_text(const struct ovpn_peer_info *peer)
{
	struct text text = { "never" };

	if (peer->rx_confirmed)
		snprintf(text.s, sizeof(text.s), "%.40s ago",
			 text_duration(peer->last_rx_ms / 1000).s);
	return text;
}

static void show_keepalive(const struct ctl *ctl,
			   const struct ovpn_peer_settings *set)
{
	if (!set->keepalive_interval && !set->keepalive_timeout)
		return;

	label(ctl, "keepalive");
	if (set->keepalive_interval)
		printf("every %u s, ", set->keepalive_interval);
	else
		fputs("no pings, ", stdout);
	if (set->keepalive_timeout)
		printf("timeout %u s\n", set->keepalive_timeout);
	else
		puts("no timeout");
}

/* Shows the settings that are not at their default, as `peer set` takes them. */
static void show_options(const struct ctl *ctl,
			 const struct ovpn_peer_settings *set)
{
	char text[128] = "";
	size_t len = 0;

	if (set->mssfix)
		len += snprintf(text, sizeof(text), ", mssfix %u", set->mssfix);
	if (set->framing)
		len += snprintf(text + len, sizeof(text) - len, ", framing %s",
				ovpn_framing_name(set->framing));
	snprintf(text + len, sizeof(text) - len, "%s%s%s",
		 set->data_v1 ? ", data-v1 on" : "",
		 set->passtos ? ", passtos on" : "",
		 set->no_float ? ", float off" : "");
	if (text[0]) {
		label(ctl, "options");
		puts(text + strlen(", "));
	}
}

static void show_key(const struct ctl *ctl, const char *name,
		     const struct ovpn_key_info *key)
{
	label(ctl, name);
	if (!key->present) {
		text_styled(ctl, STYLE_RED, "none");
		putchar('\n');
		return;
	}

	printf("%s, id %u", ovpn_key_cipher_name(key), key->key_id);
	if (key->epoch)
		printf(", epoch %u out and %u in", key->tx_epoch,
		       key->rx_epoch);
	if (key->needs_rekey) {
		fputs(", ", stdout);
		text_styled(ctl, STYLE_RED, "worn");
	}
	putchar('\n');
}

static void show_identity(const struct ctl *ctl, struct peer_identity who)
{
	time_t since = who.since;
	char date[32];
	struct tm local;

	if (who.common_name) {
		label(ctl, "common name");
		puts(who.common_name);
	}
	if (who.username) {
		label(ctl, "username");
		puts(who.username);
	}
	if (since && localtime_r(&since, &local) &&
	    strftime(date, sizeof(date), "%F %T", &local)) {
		time_t now = time(NULL);

		label(ctl, "connected");
		printf("%s, %s ago\n", date, text_duration(now > since ? now - since : 0).s);
	}
}

static struct peer_identity identity_of(const struct inventory *inventory,
					const struct device_entry *device, size_t index)
{
	return peer_names_find(inventory->names, device->info.ifindex, device->peers[index].cookie);
}

static void show_peer(const struct ctl *ctl, const struct ovpn_peer_info *peer,
		      struct peer_identity who)
{
	const struct ovpn_peer_settings *set = &peer->settings;
	struct text addresses = vpn_addresses(peer);

	putchar('\n');
	text_styled(ctl, STYLE_YELLOW, "peer: %u", peer->id);
	putchar('\n');
	show_identity(ctl, who);
	label(ctl, "endpoint");
	printf("%s over %s\n", text_endpoint(&set->remote).s,
	       text_transport(peer));
	label(ctl, "local");
	printf("%s%sport %u\n", text_ip(&set->local_ip).s,
	       set->local_ip.family ? " " : "", peer->local_port);
	if (addresses.s[0]) {
		label(ctl, "vpn address");
		puts(addresses.s);
	}
	show_key(ctl, "primary key", &peer->keys[OVPN_KEY_SLOT_PRIMARY]);
	if (peer->keys[OVPN_KEY_SLOT_SECONDARY].present)
		show_key(ctl, "secondary key",
			 &peer->keys[OVPN_KEY_SLOT_SECONDARY]);
	show_keepalive(ctl, set);
	show_options(ctl, set);
	label(ctl, "last heard");
	puts(last_rx_text(peer).s);
	show_counters(ctl, &peer->counters);
}

static void show_devices(const struct ctl *ctl,
			 const struct inventory *inventory)
{
	for (size_t i = 0; i < inventory->count; i++) {
		const struct device_entry *device = &inventory->devices[i];

		if (i)
			putchar('\n');
		show_device(ctl, device);
		for (size_t j = 0; j < device->peer_count; j++)
			show_peer(ctl, &device->peers[j], identity_of(inventory, device, j));
	}
}

static void list_devices(const struct ctl *ctl,
			 const struct inventory *inventory)
{
	text_styled(ctl, STYLE_BOLD, "%-15s  %-5s  %-4s  %5s  %5s  %11s  %11s",
		    "DEVICE", "STATE", "MODE", "MTU", "PEERS", "RECEIVED", "SENT");
	putchar('\n');
	for (size_t i = 0; i < inventory->count; i++) {
		const struct ovpn_device_info *info =
			&inventory->devices[i].info;

		printf("%-15s  %-5s  %-4s  %5u  %5u  %11s  %11s\n", info->name,
		       inventory->devices[i].up ? "up" : "down",
		       ovpn_mode_name(info->mode), info->mtu, info->peers,
		       text_bytes(info->counters.traffic[OVPN_TRAFFIC_VPN_RX_BYTES]).s,
		       text_bytes(info->counters.traffic[OVPN_TRAFFIC_VPN_TX_BYTES]).s);
	}
}

enum { PEER_COLUMNS = 7 };

static void peer_row(const struct ovpn_peer_info *peer, struct text *cells)
{
	const struct ovpn_key_info *key = &peer->keys[OVPN_KEY_SLOT_PRIMARY];

	snprintf(cells[0].s, sizeof(cells->s), "%u", peer->id);
	snprintf(cells[1].s, sizeof(cells->s), "%s %.80s", text_transport(peer),
		 text_endpoint(&peer->settings.remote).s);
	cells[2] = vpn_addresses(peer);
	snprintf(cells[3].s, sizeof(cells->s), "%s",
		 key->present ? ovpn_key_cipher_name(key) : "");
	cells[4] = last_rx_text(peer);
	cells[5] =
		text_bytes(peer->counters.traffic[OVPN_TRAFFIC_VPN_RX_BYTES]);
	cells[6] =
		text_bytes(peer->counters.traffic[OVPN_TRAFFIC_VPN_TX_BYTES]);
}

static void list_peers(const struct ctl *ctl, const struct device_entry *device)
{
	static const char *const titles[PEER_COLUMNS] = {
		"PEER", "ENDPOINT", "VPN ADDRESS", "CIPHER", "HEARD", "RECEIVED", "SENT",
	};
	struct text cells[PEER_COLUMNS];
	int widths[PEER_COLUMNS] = { 0 };

	/* The last column is not padded. */
	for (int col = 0; col < PEER_COLUMNS - 1; col++)
		widths[col] = (int)strlen(titles[col]) + 2;
	for (size_t i = 0; i < device->peer_count; i++) {
		peer_row(&device->peers[i], cells);
		for (int col = 0; col < PEER_COLUMNS - 1; col++)
			if (widths[col] < (int)strlen(cells[col].s) + 2)
				widths[col] = (int)strlen(cells[col].s) + 2;
	}

	for (int col = 0; col < PEER_COLUMNS; col++)
		text_styled(ctl, STYLE_BOLD, "%-*s", widths[col], titles[col]);
	putchar('\n');
	for (size_t i = 0; i < device->peer_count; i++) {
		peer_row(&device->peers[i], cells);
		for (int col = 0; col < PEER_COLUMNS; col++)
			printf("%-*s", widths[col],
			       cells[col].s[0] ? cells[col].s : "-");
		putchar('\n');
	}
}

static json_object *named_peer(const struct ovpn_peer_info *peer, struct peer_identity who)
{
	json_object *object = ovpn_json_peer(peer);

	ovpn_json_string(object, "common_name", who.common_name);
	ovpn_json_string(object, "username", who.username);
	json_object_object_add(object, "connected_since",
			       who.since ? json_object_new_int64(who.since) : NULL);
	return object;
}

static void print_json_peers(json_object *parent, const struct inventory *inventory,
			     const struct device_entry *device)
{
	jsonout_print_open(parent, "peers");
	for (size_t i = 0; i < device->peer_count; i++) {
		if (i)
			putchar(',');
		jsonout_print(named_peer(&device->peers[i], identity_of(inventory, device, i)));
	}
	fputs("]}", stdout);
}

static void print_json_devices(const struct inventory *inventory,
			       bool with_peers)
{
	jsonout_print_open(json_object_new_object(), "devices");
	for (size_t i = 0; i < inventory->count; i++) {
		const struct device_entry *device = &inventory->devices[i];
		json_object *object = ovpn_json_device(&device->info, device->up);

		if (i)
			putchar(',');
		if (with_peers)
			print_json_peers(object, inventory, device);
		else
			jsonout_print(object);
	}
	fputs("]}", stdout);
}

enum view { VIEW_ALL, VIEW_DEVICES, VIEW_PEERS };

static void print_view(struct ctl *ctl, const struct inventory *inventory,
		       enum view view)
{
	ctl->printed = true;
	if (ctl->json) {
		if (view == VIEW_PEERS)
			print_json_peers(json_object_new_object(), inventory,
					 inventory->devices);
		else
			print_json_devices(inventory, view == VIEW_ALL);
		putchar('\n');
	} else if (view == VIEW_PEERS) {
		list_peers(ctl, inventory->devices);
	} else if (view == VIEW_DEVICES) {
		list_devices(ctl, inventory);
	} else {
		show_devices(ctl, inventory);
	}
}

static int show(struct ctl *ctl, const struct args *args, enum view view)
{
	struct inventory inventory = { 0 };
	int err;

	if (args_has(args, P_PEER))
		ctl_set_action(ctl, "show peer %s of %s", args->of[P_PEER].text,
			       args->of[P_DEV].text);
	err = inventory_open(ctl, args->of[P_DEV].text, &inventory.daemons) ?:
	      inventory_load_devices(ctl, &inventory);
	if (!err && args_has(args, P_PEER))
		err = inventory_load_peer(ctl, &inventory, args->of[P_PEER].number);
	else if (!err && view != VIEW_DEVICES)
		err = inventory_load_peers(ctl, &inventory);

	if (!err) {
		inventory_load_names(ctl, &inventory);
		print_view(ctl, &inventory, view);
	}
	inventory_free(&inventory);
	return err;
}

int cmd_show(struct ctl *ctl, const struct args *args)
{
	return show(ctl, args, VIEW_ALL);
}

int cmd_device_list(struct ctl *ctl, const struct args *args)
{
	return show(ctl, args, VIEW_DEVICES);
}

int cmd_peer_list(struct ctl *ctl, const struct args *args)
{
	return show(ctl, args, VIEW_PEERS);
}
