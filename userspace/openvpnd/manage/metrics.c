// SPDX-License-Identifier: MIT
/* Answers "GET /metrics" with the daemon's counters for Prometheus, and "GET /health". */
#include <inttypes.h>
#include <string.h>

#include "connection/connection.h"
#include "credentials/expiry.h"
#include "libovpn/names.h"
#include "manage/client_metrics.h"
#include "manage/health.h"
#include "manage/listen.h"
#include "manage/memory_file.h"
#include "manage/metrics.h"
#include "manage/status.h"
#include "server/client_list.h"
#include "server/drain.h"

struct request {
	const struct daemon *daemon;
	struct stream *stream;
	bool has_request_line, head_only, takes_chunks, asks_health;
	const char *error;	/* an HTTP error status, or NULL */
	struct client_metrics clients;
};

static void put_family(FILE *out, const char *name, const char *help)
{
	fprintf(out, "# HELP openvpnd_%s %s\n# TYPE openvpnd_%s %s\n", name, help, name,
		strstr(name, "_total") ? "counter" : "gauge");
}

static void put_single(FILE *out, const char *name, const char *help, uint64_t value)
{
	put_family(out, name, help);
	fprintf(out, "openvpnd_%s %" PRIu64 "\n", name, value);
}

static void put_labelled(FILE *out, const char *name, const char *label,
			 const char *label_value, uint64_t value)
{
	fprintf(out, "openvpnd_%s{%s=\"%s\"} %" PRIu64 "\n", name, label, label_value, value);
}

static void put_data_plane(FILE *out, const struct ovpn_counters *counters)
{
	static const struct {
		const char *name, *help;
		unsigned int rx, tx;
	} families[] = {
		{ "vpn_bytes_total", "Bytes of the packets inside the tunnel.",
		  OVPN_TRAFFIC_VPN_RX_BYTES, OVPN_TRAFFIC_VPN_TX_BYTES },
		{ "vpn_packets_total", "Packets inside the tunnel.",
		  OVPN_TRAFFIC_VPN_RX_PACKETS, OVPN_TRAFFIC_VPN_TX_PACKETS },
		{ "link_bytes_total", "Bytes of the records that carry the tunnel.",
		  OVPN_TRAFFIC_LINK_RX_BYTES, OVPN_TRAFFIC_LINK_TX_BYTES },
		{ "link_packets_total", "Records that carry the tunnel.",
		  OVPN_TRAFFIC_LINK_RX_PACKETS, OVPN_TRAFFIC_LINK_TX_PACKETS },
	};

	for (size_t i = 0; i < ARRAY_SIZE(families); i++) {
		const char *name = families[i].name;

		put_family(out, name, families[i].help);
		put_labelled(out, name, "direction", "rx", counters->traffic[families[i].rx]);
		put_labelled(out, name, "direction", "tx", counters->traffic[families[i].tx]);
	}
	put_family(out, "drops_total", "Packets that the data plane dropped.");
	for (unsigned int drop = 1; drop <= OVPN_DROP_MAX; drop++)
		put_labelled(out, "drops_total", "reason", ovpn_drop_name(drop),
			     counters->drops[drop]);
}

static void put_client_list(FILE *out, struct client_list *client_list)
{
	const struct client_list_counts *counts = client_list_counts(client_list);

	put_single(out, "draining", "1 while clients are sent to other servers.",
		   drain_is_active(client_list));
	put_single(out, "clients", "Clients that are connected.", counts->clients);
	put_single(out, "clients_waiting", "Clients that have not been let in yet.",
		   counts->waiting);
	put_single(out, "handshakes_total", "Handshakes that new clients began.",
		   counts->handshakes);
	put_single(out, "admissions_total", "Clients that were let in.", counts->admissions);
	put_family(out, "failures_total", "Clients that were not let in.");
	for (unsigned int cause = 0; cause < CLIENT_FAILURES; cause++)
		put_labelled(out, "failures_total", "cause", client_failure_name(cause),
			     counts->failures[cause]);
}

static void put_expiry(FILE *out, const struct credentials *credentials)
{
	time_t times[EXPIRY_KINDS];

	put_family(out, "expiry_time_seconds",
		   "When our certificate, a CA or a CRL expires, in Unix time.");
	for (unsigned int kind = 0; kind < EXPIRY_KINDS; kind++) {
		times[kind] = expiry_time(credentials, kind);
		if (times[kind])
			put_labelled(out, "expiry_time_seconds", "of", expiry_name(kind),
				     MAX(times[kind], 0));
	}
	put_family(out, "expiry_warning", "1 if that is past, or less than 30 days away.");
	for (unsigned int kind = 0; kind < EXPIRY_KINDS; kind++)
		if (times[kind])
			put_labelled(out, "expiry_warning", "of", expiry_name(kind),
				     expiry_is_near(times[kind]));
}

static char *metrics_text(const struct daemon *daemon)
{
	struct ovpn_counters counters = status_device_counters(daemon);
	char *text = NULL;
	size_t len;
	FILE *out = open_memstream(&text, &len);

	if (!out)
		return NULL;
	put_family(out, "info", "The release, and the data plane in use.");
	fprintf(out, "openvpnd_info{version=\"" OPENVPND_VERSION "\",dataplane=\"%s\"} 1\n",
		daemon->dataplane ? daemon->dataplane->name : "none");
	put_single(out, "start_time_seconds", "When the daemon started, in Unix time.",
		   daemon->started);
	put_expiry(out, &daemon->credentials);
	if (daemon_client_list(daemon))
		put_client_list(out, daemon_client_list(daemon));
	else if (!daemon->config->is_server)
		put_single(out, "connected", "1 while there is a data channel.",
			   daemon_connection(daemon) && daemon_connection(daemon)->peer);
	put_data_plane(out, &counters);
	return memory_file_close(out, &text);
}

static void respond(struct request *request)
{
	char *text = request->error || request->asks_health ? NULL : metrics_text(request->daemon);
	const char *status = text ? "200 OK" : request->error ?: "500 Internal Server Error";
	const char *body = text ?: "Only GET /metrics and GET /health are served here.\n";
	struct client_list *client_list = daemon_client_list(request->daemon);
	bool per_client = text && client_list && request->daemon->config->metrics_per_client;
	struct stream *stream = request->stream;

	if (!request->error && request->asks_health) {
		const char *problem = health_problem(request->daemon);

		status = problem ? "503 Service Unavailable" : "200 OK";
		body = problem ?: "ok\n";
	}
	stream_line(stream, "HTTP/1.1 %s", status);
	stream_line(stream, "Content-Type: text/plain; version=0.0.4; charset=utf-8");
	if (!per_client)
		stream_line(stream, "Content-Length: %zu", strlen(body));
	else if (request->takes_chunks)
		stream_line(stream, "Transfer-Encoding: chunked");
	stream_line(stream, "Allow: GET, HEAD");
	stream_line(stream, "Connection: close\r\n");
	if (!request->head_only && per_client)
		client_metrics_start(&request->clients, request->daemon, stream,
				     request->takes_chunks, body);
	else if (!request->head_only)
		stream_write(stream, body, strlen(body));
	stream_finish(stream);
	free(text);
}

static void read_request_line(struct request *request, char *line)
{
	const char *method = strsep(&line, " "), *path = strsep(&line, " ?");

	request->has_request_line = true;
	request->takes_chunks = line && strstr(line, "HTTP/1.1");
	request->head_only = !strcmp(method, "HEAD");
	if (!line)
		request->error = "400 Bad Request";
	else if (!request->head_only && strcmp(method, "GET") != 0)
		request->error = "405 Method Not Allowed";
	else if (!strcmp(path, "/health"))
		request->asks_health = true;
	else if (strcmp(path, "/metrics") != 0)
		request->error = "404 Not Found";
}

static void on_line(void *arg, char *line)
{
	struct request *request = arg;

	if (!line)
		request->error = "431 Request Header Fields Too Large";
	if (!line || (request->has_request_line && !*line))
		respond(request);
	else if (!request->has_request_line)
		read_request_line(request, line);
}

static void *on_opened(void *owner, struct stream *stream)
{
	struct request *request = malloc(sizeof(*request));

	if (request)
		*request = (struct request){ .daemon = owner, .stream = stream };
	return request;
}

static void on_closed(void *arg)
{
	struct request *request = arg;

	client_cursor_stop(&request->clients.walk.cursor);
	free(request);
}

struct stream_server *metrics_open(struct daemon *daemon)
{
	static const struct stream_events events = { on_opened, on_line, on_closed };
	const struct config *config = daemon->config;
	int fd = listen_tcp("metrics", config->metrics_host, config->metrics_port);

	return stream_server_new(daemon->loop, fd, &events, daemon);
}
