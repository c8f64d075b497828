// SPDX-License-Identifier: MIT
/* Keeps the common names and user names that openvpnd has given for its peers. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include <uthash.h>

#include "libovpn/json_read.h"

#include "device/peer_names.h"

struct peer_key {
	uint64_t ifindex, cookie;
};

struct peer_names {
	struct peer_key key;
	struct peer_identity identity;
	UT_hash_handle hh;
	char text[];
};

static struct peer_names *find(struct peer_names *names, struct peer_key key)
{
	struct peer_names *entry;

	HASH_FIND(hh, names, &key, sizeof(key), entry);
	return entry;
}

void peer_names_remove(struct peer_names **names, uint32_t ifindex, uint64_t cookie)
{
	struct peer_names *entry = find(*names, (struct peer_key){ ifindex, cookie });

	if (entry)
		HASH_DELETE(hh, *names, entry);
	free(entry);
}

int peer_names_add(struct peer_names **names, json_object *item)
{
	const char *common_name = ovpn_json_get_string(item, "common_name") ?: "";
	const char *username = ovpn_json_get_string(item, "username") ?: "";
	size_t first = strlen(common_name) + 1, second = strlen(username) + 1;
	struct peer_names *entry = calloc(1, sizeof(*entry) + first + second);

	if (!entry)
		return -ENOMEM;
	entry->key.ifindex = ovpn_json_get_uint(item, "ifindex");
	entry->key.cookie = ovpn_json_get_uint(item, "cookie");
	entry->identity.since = (int64_t)ovpn_json_get_uint(item, "connected_since");
	if (*common_name)
		entry->identity.common_name = memcpy(entry->text, common_name, first);
	if (*username)
		entry->identity.username = memcpy(entry->text + first, username, second);
	peer_names_remove(names, entry->key.ifindex, entry->key.cookie);
	HASH_ADD(hh, *names, key, sizeof(entry->key), entry);
	return 0;
}

struct peer_identity peer_names_find(struct peer_names *names, uint32_t ifindex, uint64_t cookie)
{
	const struct peer_names *entry = find(names, (struct peer_key){ ifindex, cookie });

	return entry ? entry->identity : (struct peer_identity){};
}

void peer_names_free(struct peer_names *names)
{
	struct peer_names *entry = names, *next;

	HASH_CLEAR(hh, names);
	for (; entry; entry = next) {
		next = entry->hh.next;
		free(entry);
	}
}
