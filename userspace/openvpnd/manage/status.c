// SPDX-License-Identifier: MIT
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "connection/connection.h"
#include "manage/memory_file.h"
#include "manage/status.h"
#include "server/client_list.h"

struct sheet {
	const struct daemon *daemon;
	FILE *out;
	const char *line_end;
	bool tagged;		/* versions 2 and 3 */
	char separator;
	bool in_line;
	time_t now;
};

struct ovpn_counters status_device_counters(const struct daemon *daemon)
{
	struct dataplane *plane = daemon->dataplane;
	struct ovpn_device_info info;

	if (plane && plane->ops->device_info(plane, &info))
		return info.counters;
	return (struct ovpn_counters){};
}

struct ovpn_peer_info status_peer(const struct daemon *daemon, struct dataplane_peer *peer)
{
	struct dataplane *plane = daemon->dataplane;
	struct ovpn_peer_info info;

	if (peer && plane->ops->peer_info(plane, peer, &info))
		return info;
	return (struct ovpn_peer_info){};
}

/* Of a client's present connection. */
static struct traffic own_traffic(const struct daemon *daemon)
{
	struct dataplane_peer *peer = daemon_connection(daemon) ? daemon_connection(daemon)->peer : NULL;
	struct ovpn_peer_info info = status_peer(daemon, peer);

	return traffic_from(&info.counters);
}

static void begin_cell(struct sheet *sheet)
{
	if (sheet->in_line)
		fputc(sheet->separator, sheet->out);
	sheet->in_line = true;
}

static void end_line(struct sheet *sheet)
{
	fputs(sheet->line_end, sheet->out);
	sheet->in_line = false;
}

/* The format has no quoting, and a client must not choose the later columns. */
static void put_text(struct sheet *sheet, const char *text)
{
	begin_cell(sheet);
	for (; *text; text++) {
		bool unsafe = *text == sheet->separator || (unsigned char)*text < ' ';

		fputc(unsafe ? '_' : *text, sheet->out);
	}
}

/* @cells have commas between them. */
static void put_cells(struct sheet *sheet, const char *cells)
{
	begin_cell(sheet);
	for (; *cells; cells++)
		fputc(*cells == ',' ? sheet->separator : *cells, sheet->out);
}

static void put_line(struct sheet *sheet, const char *cells)
{
	put_cells(sheet, cells);
	end_line(sheet);
}

static void put_number(struct sheet *sheet, uint64_t number)
{
	begin_cell(sheet);
	fprintf(sheet->out, "%" PRIu64, number);
}

static void put_count(struct sheet *sheet, const char *cells, uint64_t count)
{
	put_cells(sheet, cells);
	put_number(sheet, count);
	end_line(sheet);
}

static void put_time(struct sheet *sheet, time_t time)
{
	char text[32] = "";
	struct tm local;

	if (localtime_r(&time, &local))
		strftime(text, sizeof(text), "%F %T", &local);
	put_text(sheet, text);
	if (sheet->tagged)
		put_number(sheet, time);
}

static void put_ip(struct sheet *sheet, const struct ovpn_ip *ip)
{
	put_text(sheet, ip->family ? ip_text(ip).s : "");
}

/* OpenVPN 2.6 gives no port with an IPv6 address. */
static void put_real_address(struct sheet *sheet, const union ovpn_endpoint *remote)
{
	char text[INET6_ADDRSTRLEN];

	if (remote->sa.sa_family == AF_INET6)
		put_text(sheet, inet_ntop(AF_INET6, &remote->v6.sin6_addr, text, sizeof(text)));
	else
		put_text(sheet, endpoint_text(remote).s);
}

static void put_client(void *arg, const struct client_info *client)
{
	struct sheet *sheet = arg;
	struct ovpn_peer_info info = status_peer(sheet->daemon, client->peer);

	if (sheet->tagged)
		put_text(sheet, "CLIENT_LIST");
	put_text(sheet, client->common_name);
	put_real_address(sheet, &client->remote);
	if (sheet->tagged) {
		put_ip(sheet, &client->ipv4);
		put_ip(sheet, &client->ipv6);
	}
	put_number(sheet, info.counters.traffic[OVPN_TRAFFIC_LINK_RX_BYTES]);
	put_number(sheet, info.counters.traffic[OVPN_TRAFFIC_LINK_TX_BYTES]);
	put_time(sheet, client->since);
	if (sheet->tagged) {
		put_text(sheet, client->username);
		put_number(sheet, client->id);
		put_number(sheet, client->peer_id);
		put_text(sheet, client->cipher);
	}
	end_line(sheet);
}

static void put_route(struct sheet *sheet, const struct client_info *client,
		      const char *destination, time_t last_used)
{
	if (sheet->tagged)
		put_text(sheet, "ROUTING_TABLE");
	put_text(sheet, destination);
	put_text(sheet, client->common_name);
	put_real_address(sheet, &client->remote);
	put_time(sheet, last_used);
	end_line(sheet);
}

static void put_routes(void *arg, const struct client_info *client)
{
	struct sheet *sheet = arg;
	struct ovpn_peer_info info = status_peer(sheet->daemon, client->peer);
	time_t heard = info.rx_confirmed ? sheet->now - (time_t)(info.last_rx_ms / MSEC_PER_SEC) :
				    client->since;

	if (client->ipv4.family)
		put_route(sheet, client, ip_text(&client->ipv4).s, heard);
	if (client->ipv6.family)
		put_route(sheet, client, ip_text(&client->ipv6).s, heard);
	for (const struct prefix_item *item = client->iroutes; item; item = item->next) {
		char network[sizeof(struct ip_text) + sizeof("/128")];

		snprintf(network, sizeof(network), "%s/%hhu", ip_text(&item->prefix.ip).s,
			 (unsigned char)item->prefix.len);
		put_route(sheet, client, network, heard);
	}
}

static void put_updated(struct sheet *sheet, const char *label)
{
	put_text(sheet, label);
	put_time(sheet, sheet->now);
	end_line(sheet);
}

static void put_plain_server(struct sheet *sheet)
{
	put_line(sheet, "OpenVPN CLIENT LIST");
	put_updated(sheet, "Updated");
	put_line(sheet, "Common Name,Real Address,Bytes Received,Bytes Sent,Connected Since");
	client_list_walk(daemon_client_list(sheet->daemon), put_client, sheet);
	put_line(sheet, "ROUTING TABLE");
	put_line(sheet, "Virtual Address,Common Name,Real Address,Last Ref");
	client_list_walk(daemon_client_list(sheet->daemon), put_routes, sheet);
	put_line(sheet, "GLOBAL STATS");
	/* There is no such queue, here or with OpenVPN's own DCO. */
	put_count(sheet, "Max bcast/mcast queue length", 0);
}

static void put_tagged_server(struct sheet *sheet)
{
	put_line(sheet, "TITLE," STATUS_RELEASE);
	put_updated(sheet, "TIME");
	put_line(sheet, "HEADER,CLIENT_LIST,Common Name,Real Address,Virtual Address,Virtual IPv6 Address,Bytes Received,Bytes Sent,Connected Since,Connected Since (time_t),Username,Client ID,Peer ID,Data Channel Cipher");
	client_list_walk(daemon_client_list(sheet->daemon), put_client, sheet);
	put_line(sheet, "HEADER,ROUTING_TABLE,Virtual Address,Common Name,Real Address,Last Ref,Last Ref (time_t)");
	client_list_walk(daemon_client_list(sheet->daemon), put_routes, sheet);
	put_count(sheet, "GLOBAL_STATS,Max bcast/mcast queue length", 0);
	put_count(sheet, "GLOBAL_STATS,dco_enabled",
		  !strcmp(sheet->daemon->dataplane->name, "dco"));
}

/* What is read from the tun device is what the tunnel sends. */
static void put_statistics(struct sheet *sheet)
{
	struct traffic traffic = own_traffic(sheet->daemon);

	put_line(sheet, "OpenVPN STATISTICS");
	put_updated(sheet, "Updated");
	put_count(sheet, "TUN/TAP read bytes", traffic.tx_bytes);
	put_count(sheet, "TUN/TAP write bytes", traffic.rx_bytes);
	put_count(sheet, "TCP/UDP read bytes", traffic.link_rx_bytes);
	put_count(sheet, "TCP/UDP write bytes", traffic.link_tx_bytes);
	put_count(sheet, "Auth read bytes", traffic.rx_bytes);
}

char *status_text(const struct daemon *daemon, unsigned int version,
		  const char *line_end)
{
	char *text = NULL;
	size_t len;
	struct sheet sheet = {
		.daemon = daemon,
		.out = open_memstream(&text, &len),
		.line_end = line_end,
		.tagged = daemon_client_list(daemon) && version > 1,
		.separator = daemon_client_list(daemon) && version == 3 ? '\t' : ',',
		.now = time(NULL),
	};

	if (!sheet.out)
		return NULL;
	if (sheet.tagged)
		put_tagged_server(&sheet);
	else if (daemon_client_list(daemon))
		put_plain_server(&sheet);
	else
		put_statistics(&sheet);
	put_line(&sheet, "END");
	return memory_file_close(sheet.out, &text);
}
