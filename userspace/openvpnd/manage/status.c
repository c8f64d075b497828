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
#include "util/slice.h"

struct status_writer {
	const struct daemon *daemon;
	FILE *out;
	const char *line_end;
	bool tagged;		/* versions 2 and 3 start each line with its type */
	char separator;
	bool in_line;		/* the current line has a field already */
	bool failed;		/* a line was left out for lack of memory */
	time_t now;
	char *text;		/* these two belong to @out until it is closed */
	size_t len;
};

/* One walk fills both of a server's tables, so that they have the same clients. */
struct status_report {
	struct status_writer head;	/* up to the end of the client list */
	struct status_writer tail;	/* from the routing table on */
	struct client_cursor cursor;
	struct timer *timer;
	status_fn done;
	void *arg;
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
		fputc_unlocked(writer->separator, writer->out);
	writer->in_line = true;
}

static void end_line(struct status_writer *writer)
{
	fputs_unlocked(writer->line_end, writer->out);
	writer->in_line = false;
}

/* The format has no quoting, so a separator in a client's name could forge later fields. */
static void put_text(struct status_writer *writer, const char *text)
{
	begin_field(writer);
	for (; *text; text++) {
		bool unsafe = *text == writer->separator || (unsigned char)*text < ' ';

		fputc_unlocked(unsafe ? '_' : *text, writer->out);
	}
}

/* Writes constant fields, which are separated by commas in @fields. */
static void put_fields(struct status_writer *writer, const char *fields)
{
	begin_field(writer);
	for (; *fields; fields++)
		fputc_unlocked(*fields == ',' ? writer->separator : *fields, writer->out);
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

static void put_client(struct status_writer *writer, const struct client_info *client,
		       struct traffic traffic)
{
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

static void put_leaving_client(void *writer, const struct client_info *client)
{
	put_client(writer, client, *client->final_traffic);
}

static void put_route(struct status_writer *writer, const char *destination, const char *ending)
{
	if (writer->tagged)
		put_text(writer, "ROUTING_TABLE");
	put_text(writer, destination);
	fputs_unlocked(ending, writer->out);
	end_line(writer);
}

/* The fields after the destination, which are the same in all routes of @client, or NULL. */
static char *format_route_ending(struct status_writer writer, const struct client_info *client,
				 const struct ovpn_peer_info *info)
{
	time_t last_ref = client->since;

	if (info->rx_confirmed)
		last_ref = time(NULL) - (time_t)(info->last_rx_ms / MSEC_PER_SEC);
	writer.out = open_memstream(&writer.text, &writer.len);
	if (!writer.out)
		return NULL;
	writer.in_line = true;
	put_text(&writer, client->common_name);
	put_real_address(&writer, &client->remote);
	put_time(&writer, last_ref);
	return memory_file_close(writer.out, &writer.text);
}

static void put_routes(struct status_writer *writer, const struct client_info *client,
		       const struct ovpn_peer_info *info)
{
	char *ending = format_route_ending(*writer, client, info);
	const struct prefix_item *item;

	if (!ending) {
		writer->failed = true;
		return;
	}
	if (client->ipv4.family)
		put_route(writer, ip_text(&client->ipv4).s, ending);
	if (client->ipv6.family)
		put_route(writer, ip_text(&client->ipv6).s, ending);
	LL_FOREACH(client->iroutes, item) {
		char network[sizeof(struct ip_text) + sizeof("/128")];

		snprintf(network, sizeof(network), "%s/%hhu", ip_text(&item->prefix.ip).s,
			 (unsigned char)item->prefix.len);
		put_route(writer, network, ending);
	}
	free(ending);
}

static void put_updated(struct status_writer *writer, const char *label)
{
	put_text(writer, label);
	put_time(writer, writer->now);
	end_line(writer);
}

static void begin_plain_server(struct status_report *report)
{
	put_line(&report->head, "OpenVPN CLIENT LIST");
	put_updated(&report->head, "Updated");
	put_line(&report->head,
		 "Common Name,Real Address,Bytes Received,Bytes Sent,Connected Since");
	put_line(&report->tail, "ROUTING TABLE");
	put_line(&report->tail, "Virtual Address,Common Name,Real Address,Last Ref");
}

static void end_plain_server(struct status_report *report)
{
	/* The RADIUS plugin reads a client's counters from here when it hears that it has left. */
	client_list_walk_leaving(daemon_client_list(report->head.daemon), put_leaving_client,
				 &report->head);
	put_line(&report->tail, "GLOBAL STATS");
	/* There is no broadcast queue, here or in OpenVPN with DCO. */
	put_count(&report->tail, "Max bcast/mcast queue length", 0);
}

static void begin_tagged_server(struct status_report *report)
{
	put_line(&report->head, "TITLE," STATUS_RELEASE);
	put_updated(&report->head, "TIME");
	put_line(&report->head, "HEADER,CLIENT_LIST,Common Name,Real Address,Virtual Address,Virtual IPv6 Address,Bytes Received,Bytes Sent,Connected Since,Connected Since (time_t),Username,Client ID,Peer ID,Data Channel Cipher");
	put_line(&report->tail, "HEADER,ROUTING_TABLE,Virtual Address,Common Name,Real Address,Last Ref,Last Ref (time_t)");
}

static void end_tagged_server(struct status_writer *writer)
{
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

/* Returns the text, or NULL if it is incomplete. Accepts a writer that is closed. */
static char *writer_close(struct status_writer *writer)
{
	FILE *out = writer->out;

	writer->out = NULL;
	return out ? memory_file_close(out, &writer->text) : NULL;
}

void status_cancel(struct status_report *report)
{
	if (!report)
		return;
	free(writer_close(&report->head));
	free(writer_close(&report->tail));
	client_cursor_stop(&report->cursor);
	timer_free(report->timer);
	free(report);
}

static char *complete_text(struct status_report *report)
{
	char *head, *tail, *text = NULL;

	if (report->head.tagged)
		end_tagged_server(&report->tail);
	else if (daemon_client_list(report->head.daemon))
		end_plain_server(report);
	put_line(&report->tail, "END");

	head = writer_close(&report->head);
	tail = writer_close(&report->tail);
	if (head && tail && !report->tail.failed)
		text = realloc(head, report->head.len + report->tail.len + 1);
	if (text)
		memcpy(text + report->head.len, tail, report->tail.len + 1);
	else
		free(head);
	free(tail);
	return text;
}

static void finish(struct status_report *report, char *text)
{
	status_fn done = report->done;
	void *arg = report->arg;

	status_cancel(report);
	done(arg, text);
}

/* Returns whether clients are left. */
static bool put_slice(struct status_report *report)
{
	struct client_info client;
	struct slice slice = {};

	while (slice_take(&slice) && client_cursor_next(&report->cursor, &client)) {
		struct ovpn_peer_info info = status_peer(report->head.daemon, client.peer);

		put_client(&report->head, &client, traffic_from(&info.counters));
		put_routes(&report->tail, &client, &info);
	}
	return report->cursor.first;
}

static void go_on(void *arg)
{
	struct status_report *report = arg;

	if (put_slice(report))
		timer_soon(report->timer);
	else
		finish(report, report->head.daemon->role_state ? complete_text(report) : NULL);
}

struct status_report *status_start(const struct daemon *daemon, unsigned int version,
				   const char *line_end, status_fn done, void *arg)
{
	struct client_list *client_list = daemon_client_list(daemon);
	struct status_report *report = malloc(sizeof(*report));
	const struct status_writer writer = {
		.daemon = daemon,
		.line_end = line_end,
		.tagged = client_list && version > 1,
		.separator = client_list && version == 3 ? '\t' : ',',
		.now = time(NULL),
	};

	if (!report) {
		done(arg, NULL);
		return NULL;
	}
	*report = (struct status_report){ writer, writer, .done = done, .arg = arg };
	report->head.out = open_memstream(&report->head.text, &report->head.len);
	report->tail.out = open_memstream(&report->tail.text, &report->tail.len);
	report->timer = timer_new(daemon->loop, go_on, report);
	if (!report->head.out || !report->tail.out || !report->timer) {
		finish(report, NULL);
		return NULL;
	}

	if (writer.tagged)
		begin_tagged_server(report);
	else if (client_list)
		begin_plain_server(report);
	else
		put_statistics(&report->head);
	if (client_list)
		client_cursor_start(&report->cursor, client_list);
	if (!put_slice(report)) {
		finish(report, complete_text(report));
		return NULL;
	}
	timer_soon(report->timer);
	return report;
}
