/* SPDX-License-Identifier: MIT */
/*
 * Finds an instance by its common name, its real address, a VPN address or an iroute.
 * Several instances may have entries with one key, and then the newest entry counts.
 * Peers choose the keys, so this is a balanced tree and not a hash table.
 */
#ifndef OPENVPND_SERVER_INDEX_H
#define OPENVPND_SERVER_INDEX_H

enum index_kind {
	INDEX_NAME,
	INDEX_REMOTE,		/* the address and port of a UDP client */
	INDEX_IPV4,
	INDEX_IPV6,
	INDEX_IROUTE,		/* last: of each other kind, instance->entries has at most one */
};

struct index_entry {
	enum index_kind kind;
	const char *text;
	struct instance *instance;
	/* The list of entries with this key. @next is the next older one, or NULL. */
	struct index_entry *prev, *next;
};

/* It starts as all zeroes. */
struct instance_index {
	void *root;
};

/* Copies @text. Returns NULL without memory. */
struct index_entry *index_add(struct instance_index *index, enum index_kind kind,
			      const char *text, struct instance *instance);
/* Frees @entry, which may be NULL. */
void index_remove(struct instance_index *index, struct index_entry *entry);
/* Returns the newest entry with that key, or NULL. */
struct index_entry *index_find(const struct instance_index *index, enum index_kind kind,
			       const char *text);

#endif
