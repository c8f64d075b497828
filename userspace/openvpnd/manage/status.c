// SPDX-License-Identifier: MIT
/* Writes a server's status in the formats of status-version 1 to 3, and a client's. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <utlist.h>

#include "connection/connection.h"
#include "manage/memory_file.h"
#include "manage/status.h"
#include "server/client_list.h"

struct status_writer {
	const struct daemon *daemon;
	FILE *out;
	const char *line_end;
	bool tagged;		/* versions 2 and 3 start each line with its type */
	char separator;
	bool in_line;		/* the current line has a field already */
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

/* On a client, the traffic of the current connection. */
static struct traffic client_traffic(const struct daemon *daemon)
{
	const struct connection *connection = daemon_connection(daemon);
	struct ovpn_peer_info info = status_peer(daemon, connection ? connection->peer : NULL);

	return traffic_from(&info.counters);
}

static void begin_field(struct status_writer *writer)
{
	if (writer->in_line)
		fputc(writer->separator, writer->out);
	writer->in_line = true;
}

static void end_line(struct status_writer *writer)
{
	fputs(writer->line_end, writer->out);
	writer->in_line = false;
}

/* The format has no quoting, so a separator in a client's name could forge later fields. */
static void put_text(struct status_writer *writer, const char *text)
{
	begin_field(writer);
	for (; *text; text++) {
		bool unsafe = *text == writer->separator || (unsigned char)*text < ' ';

		fputc(unsafe ? '_' : *text, writer->out);
	}
}

/* Writes constant fields, which are separated by commas in @fields. */
static void put_fields(struct status_writer *writer, const char *fields)
{
	begin_field(writer);
	for (; *fields; fields++)
		fputc(*fields == ',' ? writer->separator : *fields, writer->out);
}

static void put_line(struct status_writer *writer, const char *fields)
{
	put_fields(writer, fields);
	end_line(writer);
}

static void put_number(struct status_writer *writer, uint64_t number)
{
	begin_field(writer);
	fprintf(writer->out, "%" PRIu64, number);
}

static void put_count(struct status_writer *writer, const char *fields, uint64_t count)
{
	put_fields(writer, fields);
	put_number(writer, count);
	end_line(writer);
}

static void put_time(struct status_writer *writer, time_t time)
{
	char text[32] = "";
	struct tm local;

	if (localtime_r(&time, &local))
		strftime(text, sizeof(text), "%F %T", &local);
	put_text(writer, text);
	if (writer->tagged)
		put_number(writer, time);
}

static void put_ip(struct status_writer *writer, const struct ovpn_ip *ip)
{
	put_text(writer, ip->family ? ip_text(ip).s : "");
}

/* OpenVPN 2.6 gives no port with an IPv6 address. */
static void put_real_address(struct status_writer *writer, const union ovpn_endpoint *remote)
{
	char text[INET6_ADDRSTRLEN];

	if (remote->sa.sa_family == AF_INET6)
		put_text(writer, inet_ntop(AF_INET6, &remote->v6.sin6_addr, text, sizeof(text)));
	else
		put_text(writer, endpoint_text(remote).s);
}

static void put_client(void *arg, const struct client_info *client)
{
	struct status_writer *writer = arg;
	struct ovpn_peer_info info = status_peer(writer->daemon, client->peer);
	struct traffic traffic = client->final_traffic ? *client->final_traffic :
							 traffic_from(&info.counters);

	if (writer->tagged)
		put_text(writer, "CLIENT_LIST");
	put_text(writer, client->common_name);
	put_real_address(writer, &client->remote);
	if (writer->tagged) {
		put_ip(writer, &client->ipv4);
		put_ip(writer, &client->ipv6);
	}
	put_number(writer, traffic.link_rx_bytes);
	put_number(writer, traffic.link_tx_bytes);
	put_time(writer, client->since);
	if (writer->tagged) {
		put_text(writer, client->username);
		put_number(writer, client->id);
		put_number(writer, client->peer_id);
		put_text(writer, client->cipher);
	}
	end_line(writer);
}

static void put_route(struct status_writer *writer, const struct client_info *client,
		      const char *destination, time_t last_ref)
{
	if (writer->tagged)
		put_text(writer, "ROUTING_TABLE");
	put_text(writer, destination);
	put_text(writer, client->common_name);
	put_real_address(writer, &client->remote);
	put_time(writer, last_ref);
	end_line(writer);
}

static void put_routes(void *arg, const struct client_info *client)
{
	struct status_writer *writer = arg;
	struct ovpn_peer_info info = status_peer(writer->daemon, client->peer);
	time_t last_ref = client->since;
	const struct prefix_item *item;

	if (info.rx_confirmed)
		last_ref = writer->now - (time_t)(info.last_rx_ms / MSEC_PER_SEC);
	if (client->ipv4.family)
		put_route(writer, client, ip_text(&client->ipv4).s, last_ref);
	if (client->ipv6.family)
		put_route(writer, client, ip_text(&client->ipv6).s, last_ref);
	LL_FOREACH(client->iroutes, item) {
		char network[sizeof(struct ip_text) + sizeof("/128")];

		snprintf(network, sizeof(network), "%s/%hhu", ip_text(&item->prefix.ip).s,
			 (unsigned char)item->prefix.len);
		put_route(writer, client, network, last_ref);
	}
}

static void put_updated(struct status_writer *writer, const char *label)
{
	put_text(writer, label);
	put_time(writer, writer->now);
	end_line(writer);
}

static void put_plain_server(struct status_writer *writer)
{
	put_line(writer, "OpenVPN CLIENT LIST");
	put_updated(writer, "Updated");
	put_line(writer, "Common Name,Real Address,Bytes Received,Bytes Sent,Connected Since");
	client_list_walk(daemon_client_list(writer->daemon), put_client, writer);
	/* The RADIUS plugin reads a client's counters from here when it hears that it has left. */
	client_list_walk_leaving(daemon_client_list(writer->daemon), put_client, writer);
	put_line(writer, "ROUTING TABLE");
	put_line(writer, "Virtual Address,Common Name,Real Address,Last Ref");
	client_list_walk(daemon_client_list(writer->daemon), put_routes, writer);
	put_line(writer, "GLOBAL STATS");
	/* There is no broadcast queue, here or in OpenVPN with DCO. */
	put_count(writer, "Max bcast/mcast queue length", 0);
}

static void put_tagged_server(struct status_writer *writer)
{
	put_line(writer, "TITLE," STATUS_RELEASE);
	put_updated(writer, "TIME");
	put_line(writer, "HEADER,CLIENT_LIST,Common Name,Real Address,Virtual Address,Virtual IPv6 Address,Bytes Received,Bytes Sent,Connected Since,Connected Since (time_t),Username,Client ID,Peer ID,Data Channel Cipher");
	client_list_walk(daemon_client_list(writer->daemon), put_client, writer);
	put_line(writer, "HEADER,ROUTING_TABLE,Virtual Address,Common Name,Real Address,Last Ref,Last Ref (time_t)");
	client_list_walk(daemon_client_list(writer->daemon), put_routes, writer);
	put_count(writer, "GLOBAL_STATS,Max bcast/mcast queue length", 0);
	put_count(writer, "GLOBAL_STATS,dco_enabled",
		  !strcmp(writer->daemon->dataplane->name, "dco"));
}

/* A client's status. "TUN/TAP read" counts the packets that are sent to the peer. */
static void put_statistics(struct status_writer *writer)
{
	struct traffic traffic = client_traffic(writer->daemon);

	put_line(writer, "OpenVPN STATISTICS");
	put_updated(writer, "Updated");
	put_count(writer, "TUN/TAP read bytes", traffic.tx_bytes);
	put_count(writer, "TUN/TAP write bytes", traffic.rx_bytes);
	put_count(writer, "TCP/UDP read bytes", traffic.link_rx_bytes);
	put_count(writer, "TCP/UDP write bytes", traffic.link_tx_bytes);
	put_count(writer, "Auth read bytes", traffic.rx_bytes);
}

char *status_text(const struct daemon *daemon, unsigned int version,
		  const char *line_end)
{
	char *text = NULL;
	size_t len;
	struct status_writer writer = {
		.daemon = daemon,
		.out = open_memstream(&text, &len),
		.line_end = line_end,
		.tagged = daemon_client_list(daemon) && version > 1,
		.separator = daemon_client_list(daemon) && version == 3 ? '\t' : ',',
		.now = time(NULL),
	};

	if (!writer.out)
		return NULL;
	if (writer.tagged)
		put_tagged_server(&writer);
	else if (daemon_client_list(daemon))
		put_plain_server(&writer);
	else
		put_statistics(&writer);
	put_line(&writer, "END");
	return memory_file_close(writer.out, &text);
}
