// SPDX-License-Identifier: MIT
/* Makes a client's names and version safe to show, and sums its drops. */
#include <string.h>

#include "common/text.h"
#include "manage/client_facts.h"

#define MAX_PEER_INFO_VALUE 64

struct client_text client_name_text(const char *name)
{
	struct client_text text = { "" };

	if (name && strcmp(name, "UNDEF") != 0)
		snprintf(text.s, sizeof(text.s), "%s", name);
	text_sanitize(text.s);
	return text;
}

struct client_text client_peer_info_text(const struct client_info *client, const char *key)
{
	struct client_text text = { "" };

	if (client->peer_info)
		proto_peer_info_get(client->peer_info, key, text.s, MAX_PEER_INFO_VALUE + 1);
	text_sanitize(text.s);
	return text;
}

uint64_t client_drops(const struct ovpn_counters *counters)
{
	uint64_t sum = 0;

	for (unsigned int drop = 1; drop <= OVPN_DROP_MAX; drop++)
		if (drop != OVPN_DROP_RX_LINK_LOCAL)
			sum += counters->drops[drop];
	return sum;
}
