// SPDX-License-Identifier: MIT
/* Prometheus wants a metric's samples together, so the clients are walked once for each. */
#include <inttypes.h>
#include <stdarg.h>
#include <string.h>

#include "manage/client_facts.h"
#include "manage/client_metrics.h"
#include "manage/status.h"

enum { FAMILY_SINCE, FAMILY_BYTES, FAMILY_DROPS, FAMILIES };

static const struct {
	const char *name, *type, *help;
} families[FAMILIES] = {
	[FAMILY_SINCE] = { "openvpnd_client_start_time_seconds", "gauge",
			   "When a client connected, in Unix time." },
	[FAMILY_BYTES] = { "openvpnd_client_vpn_bytes_total", "counter",
			   "Bytes of a client's packets inside the tunnel." },
	[FAMILY_DROPS] = { "openvpnd_client_drops_total", "counter",
			   "Packets from or for a client that the data plane dropped." },
};

struct label_value {
	char s[2 * sizeof(struct client_text)];
};

static struct label_value escaped(struct client_text text)
{
	struct label_value value;
	char *out = value.s;

	for (const char *in = text.s; *in; in++) {
		if (*in == '"' || *in == '\\')
			*out++ = '\\';
		*out++ = *in;
	}
	*out = '\0';
	return value;
}

/* An empty @text ends a chunked body, by which the reader knows that nothing was cut off. */
static void put_text(const struct client_metrics *metrics, const char *text)
{
	struct stream *stream = metrics->walk.stream;

	if (metrics->chunked)
		stream_line(stream, "%zx\r\n%s", strlen(text), text);
	else
		stream_write(stream, text, strlen(text));
}

/* @format gives the rest of the line. The peer id tells apart clients with the same names. */
static __printf(3, 4) void put_sample(const struct client_metrics *metrics,
				      const struct client_info *client, const char *format, ...)
{
	char line[5 * sizeof(struct label_value)];
	va_list args;
	int len = snprintf(line, sizeof(line), "%s{common_name=\"%s\",username=\"%s\",peer=\"%u\"",
			   families[metrics->family].name,
			   escaped(client_name_text(client->common_name)).s,
			   escaped(client_name_text(client->username)).s, client->peer_id);

	va_start(args, format);
	vsnprintf(line + len, sizeof(line) - len, format, args);
	va_end(args);
	put_text(metrics, line);
}

static void put_client(void *arg, const struct client_info *client)
{
	const struct client_metrics *metrics = arg;
	struct ovpn_counters counters;

	if (metrics->family == FAMILY_SINCE) {
		put_sample(metrics, client, ",version=\"%s\",platform=\"%s\"} %lld\n",
			   escaped(client_peer_info_text(client, "IV_VER")).s,
			   escaped(client_peer_info_text(client, "IV_PLAT")).s,
			   (long long)client->since);
		return;
	}
	counters = status_peer(metrics->daemon, client->peer).counters;
	if (metrics->family == FAMILY_DROPS) {
		put_sample(metrics, client, "} %" PRIu64 "\n", client_drops(&counters));
		return;
	}
	put_sample(metrics, client, ",direction=\"rx\"} %" PRIu64 "\n",
		   counters.traffic[OVPN_TRAFFIC_VPN_RX_BYTES]);
	put_sample(metrics, client, ",direction=\"tx\"} %" PRIu64 "\n",
		   counters.traffic[OVPN_TRAFFIC_VPN_TX_BYTES]);
}

static void start_family(struct client_metrics *metrics)
{
	struct client_list *client_list = daemon_client_list(metrics->daemon);
	const char *name;
	char head[512];

	if (metrics->family == FAMILIES || !client_list) {
		put_text(metrics, "");
		return;
	}
	name = families[metrics->family].name;
	snprintf(head, sizeof(head), "# HELP %s %s\n# TYPE %s %s\n", name,
		 families[metrics->family].help, name, families[metrics->family].type);
	put_text(metrics, head);
	client_walk_start(&metrics->walk, client_list);
}

static void end_family(void *arg)
{
	struct client_metrics *metrics = arg;

	metrics->family++;
	start_family(metrics);
}

void client_metrics_start(struct client_metrics *metrics, const struct daemon *daemon,
			  struct stream *stream, bool chunked, const char *first)
{
	*metrics = (struct client_metrics){
		.daemon = daemon,
		.walk = { stream, put_client, end_family, .arg = metrics },
		.chunked = chunked,
	};
	put_text(metrics, first);
	start_family(metrics);
}
