// SPDX-License-Identifier: MIT
/* Samples the daemons' clients, and turns two samples into rates. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "common/macros.h"

#include "core/array.h"
#include "daemon/activity.h"

struct sampler {
	struct activity *activity;
	const struct daemon_link *link;
};

static int add_client(json_object *item, void *arg)
{
	const struct sampler *sampler = arg;
	struct activity *activity = sampler->activity;
	struct client_activity *client = grow_array(activity->clients, activity->count,
						    sizeof(*client));

	if (!client)
		return -ENOMEM;
	activity->clients = client;
	client += activity->count++;
	*client = (struct client_activity){
		.daemon_id = sampler->link->id,
		.client_id = ovpn_json_get_uint(item, "client_id"),
		.sampled_ms = ctl_now(),
		.since = (int64_t)ovpn_json_get_uint(item, "connected_since"),
		.rx_bytes = ovpn_json_get_uint(item, "rx_bytes"),
		.tx_bytes = ovpn_json_get_uint(item, "tx_bytes"),
		.drops = ovpn_json_get_uint(item, "drops"),
		.json = strdup(json_object_to_json_string_ext(item, JSON_C_TO_STRING_PLAIN)),
	};
	memcpy(client->device, sampler->link->device.name, sizeof(client->device));
	return client->json ? 0 : -ENOMEM;
}

static int add_departure(json_object *item, void *arg)
{
	const struct sampler *sampler = arg;
	json_object *departures = sampler->activity->departures;

	ovpn_json_string(item, "device", sampler->link->device.name);
	/* Many can leave in one second, and qsort() need not keep their order. */
	ovpn_json_uint(item, "order", json_object_array_length(departures));
	return json_object_array_add(departures, json_object_get(item)) ? -ENOMEM : 0;
}

static int compare(uint64_t a, uint64_t b)
{
	return (a > b) - (a < b);
}

static int latest_first(const void *a, const void *b)
{
	json_object *x = *(json_object *const *)a, *y = *(json_object *const *)b;

	return compare(ovpn_json_get_uint(y, "left"), ovpn_json_get_uint(x, "left")) ?:
	       compare(ovpn_json_get_uint(y, "order"), ovpn_json_get_uint(x, "order"));
}

int activity_sample(struct ctl *ctl, struct daemons *daemons, struct activity *activity)
{
	activity->started_ms = ctl_now();
	activity->departures = json_object_new_array();
	if (!activity->departures)
		return ctl_fail(ctl, -ENOMEM, "out of memory");
	for (struct daemon_link *link = daemons->links; link; link = link->next) {
		struct sampler sampler = { activity, link };
		int err = daemon_ask(ctl, link, daemon_request("activity"), add_client, &sampler,
				     NULL) ?:
			  daemon_ask(ctl, link, daemon_request("departures"), add_departure,
				     &sampler, NULL);

		if (err)
			return err;
		activity->daemons++;
	}
	json_object_array_sort(activity->departures, latest_first);
	for (size_t i = 0; i < json_object_array_length(activity->departures); i++)
		json_object_object_del(json_object_array_get_idx(activity->departures, i), "order");
	return 0;
}

static int by_id(const void *a, const void *b)
{
	const struct client_activity *x = a, *y = b;

	return compare(x->daemon_id, y->daemon_id) ?: compare(x->client_id, y->client_id);
}

static int busiest_first(const void *a, const void *b)
{
	const struct client_activity *x = a, *y = b;

	return compare(y->rx_rate + y->tx_rate, x->rx_rate + x->tx_rate) ?:
	       compare(y->new_drops, x->new_drops) ?:
	       compare(y->rx_bytes + y->tx_bytes, x->rx_bytes + x->tx_bytes) ?: by_id(a, b);
}

/* A peer that the module has just deleted reads as zero. */
static uint64_t growth(uint64_t now, uint64_t before)
{
	return now - MIN(now, before);
}

static void set_rates(struct client_activity *client, const struct client_activity *old)
{
	uint64_t ms = MAX(client->sampled_ms - old->sampled_ms, 1);

	client->rx_rate = growth(client->rx_bytes, old->rx_bytes) * MSEC_PER_SEC / ms;
	client->tx_rate = growth(client->tx_bytes, old->tx_bytes) * MSEC_PER_SEC / ms;
	client->new_drops = growth(client->drops, old->drops);
}

void activity_compare(struct activity *activity, struct activity *before)
{
	const struct client_activity newcomer = { .sampled_ms = before->started_ms };
	size_t size = sizeof(*activity->clients);

	if (!activity->count)
		return;
	if (before->count)
		qsort(before->clients, before->count, size, by_id);
	for (size_t i = 0; i < activity->count; i++) {
		struct client_activity *client = &activity->clients[i];
		const struct client_activity *old = NULL;

		if (before->count)
			old = bsearch(client, before->clients, before->count, size, by_id);
		set_rates(client, old ?: &newcomer);
	}
	qsort(activity->clients, activity->count, size, busiest_first);
}

void activity_free(struct activity *activity)
{
	for (size_t i = 0; i < activity->count; i++)
		free(activity->clients[i].json);
	free(activity->clients);
	json_object_put(activity->departures);
	*activity = (struct activity){};
}
