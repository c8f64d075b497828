// SPDX-License-Identifier: MIT
/*
 * Keeps the sets in step with the clients. One transaction is under way at a time, and the
 * members that change meanwhile share the next. If that fails, each is tried alone, so that
 * only the one at fault is refused.
 */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <utlist.h>

#include "common/text.h"
#include "firewall/link.h"
#include "firewall/table.h"
#include "util/log.h"
#include "util/slice.h"

/* A transaction takes no further member once it has this many changes. */
#define BATCH_CHANGES	512
#define RETRY_MS	100
#define LOST_TEXT	"the firewall is out of order"

struct firewall_member {
	struct firewall *firewall;
	firewall_fn done;
	void *arg;

	struct claim_list *held;	/* what it has in the claims, or NULL */
	struct claim_list *wanted;	/* while @queued; NULL for nothing */
	struct claim_list *previous;	/* while @sent: what the kernel had before */
	bool queued, sent, alone;
	struct firewall_member *prev, *next;		/* in the queue */
	struct firewall_member *next_sent;
};

struct firewall {
	struct firewall_spec spec;
	struct firewall_link link;
	struct timer *timer;		/* starts the next transaction */
	bool lost;

	struct claims claims;
	char *groups;			/* those that have sets in the kernel, or NULL */
	struct firewall_member *queue;
	struct firewall_member *sent;	/* in the transaction under way, the last first */

	/* The transaction that is being put together */
	struct ovpn_nft_change *changes;
	size_t change_count, change_capacity;
	bool adding, out_of_memory;

	struct {
		const struct config *config;	/* NULL unless one is asked for */
		char *groups;
		bool sent;
		firewall_fn done;
		void *arg;
	} load;
};

static void lose(struct firewall *firewall, const char *why)
{
	if (firewall->lost)
		return;
	firewall->lost = true;
	log_error("%s; exiting, since clients could get past the firewall's rules", why);
	firewall->spec.lost(firewall->spec.arg);
}

/* Loading the table */

static void end_load(struct firewall *firewall, const char *problem)
{
	if (problem) {
		free(firewall->load.groups);
	} else {
		free(firewall->groups);
		firewall->groups = firewall->load.groups;
	}
	firewall->load.config = NULL;
	firewall->load.groups = NULL;
	firewall->load.sent = false;
	firewall->load.done(firewall->load.arg, problem);
}

static int send_load(struct firewall *firewall)
{
	const struct config *config = firewall->load.config;
	const struct firewall_request request = { FIREWALL_LOAD, table_forwarding_needs(config) };
	char *text = NULL;
	size_t len;
	FILE *out = open_memstream(&text, &len);
	int err;

	if (!out)
		return -ENOMEM;
	fprintf(out, "table inet %s {\nflags owner\n", firewall->link.table);
	table_print(out, config, firewall->spec.ifindex);
	fputs("}\n", out);
	table_print_elements(out, firewall->link.table, config, firewall->spec.ifindex,
			     &firewall->claims);
	fprintf(out, "%c%s", '\0', config->firewall_rules.text ?: "");

	firewall->load.groups = strdup(config->client_groups ?: "");
	err = fclose(out) || !firewall->load.groups ? -ENOMEM :
	      firewall_link_send(&firewall->link, &request, text, len);
	firewall->load.sent = !err;
	free(text);
	return err;
}

void firewall_load(struct firewall *firewall, const struct config *config, firewall_fn done,
		   void *arg)
{
	firewall->load.config = config;
	firewall->load.done = done;
	firewall->load.arg = arg;
	timer_soon(firewall->timer);
}

/* Changing the sets */

static void note_change(void *arg, const char *set, const struct ip_prefix *prefix)
{
	struct firewall *firewall = arg;
	struct ovpn_nft_change *change;

	if (firewall->change_count == firewall->change_capacity) {
		size_t capacity = 2 * firewall->change_capacity + 16;

		change = reallocarray(firewall->changes, capacity, sizeof(*change));
		firewall->out_of_memory |= !change;
		if (!change)
			return;
		firewall->changes = change;
		firewall->change_capacity = capacity;
	}
	change = &firewall->changes[firewall->change_count++];
	*change = (struct ovpn_nft_change){
		.network = prefix->ip, .prefix_len = prefix->len, .add = firewall->adding,
	};
	snprintf(change->set, sizeof(change->set), "%s", set);
}

static void on_claim_changed(void *arg, const struct ip_prefix *prefix, const char *groups,
			     bool add)
{
	struct firewall *firewall = arg;

	firewall->adding = add;
	table_for_each_set(groups, firewall->groups, prefix, note_change, firewall);
}

static int check_groups(const struct firewall *firewall, const char *groups,
			struct errmsg *problem)
{
	while (*groups) {
		int len = strcspn(groups, " ");
		char name[CONFIG_MAX_GROUP_NAME + 1];

		snprintf(name, sizeof(name), "%.*s", len, groups);
		if (text_index(firewall->groups ?: "", ' ', name) < 0)
			return errmsg_set(problem, "'client-groups' does not list '%s'", name);
		groups += len + (groups[len] == ' ');
	}
	return 0;
}

/* Changes the claims, and adds what that means for the sets to the transaction. */
static int apply(struct firewall *firewall, const struct firewall_member *member,
		 struct errmsg *problem)
{
	size_t count = firewall->change_count;
	struct ip_prefix clash;
	int err;

	if (firewall->lost)
		return errmsg_set(problem, LOST_TEXT);
	if (member->wanted && check_groups(firewall, member->wanted->groups, problem))
		return -1;
	err = claims_replace(&firewall->claims, member->held, member->wanted, &clash);
	if (!err)
		return 0;

	firewall->change_count = count;
	if (err == -EEXIST)
		return errmsg_set(problem, "%s overlaps an address or iroute of a client with other groups",
				  ip_prefix_text(&clash).s);
	if (err == -ENOTRECOVERABLE)
		lose(firewall, "out of memory");
	return errmsg_set(problem, "out of memory");
}

static void take_from_queue(struct firewall *firewall)
{
	struct firewall_member *member = firewall->queue;
	struct errmsg problem;
	int err = apply(firewall, member, &problem);
	struct claim_list *wanted = member->wanted;

	DL_DELETE(firewall->queue, member);
	member->queued = false;
	member->wanted = NULL;
	if (err) {
		free(wanted);
		member->done(member->arg, problem.text);
		return;
	}
	member->previous = member->held;
	member->held = wanted;
	member->sent = true;
	LL_PREPEND2(firewall->sent, member, next_sent);
}

/* Returns the claims to what the kernel has. What was not taken is left in @previous. */
static void roll_back(struct firewall *firewall)
{
	struct firewall_member *member;
	struct ip_prefix unused;

	LL_FOREACH2(firewall->sent, member, next_sent) {
		struct claim_list *refused = member->held;

		if (!firewall->lost &&
		    claims_replace(&firewall->claims, refused, member->previous, &unused))
			lose(firewall, "out of memory");
		member->held = member->previous;
		member->previous = refused;
	}
}

/* Puts the members back at the head of the queue, in their order. */
static void requeue(struct firewall *firewall, bool alone)
{
	struct firewall_member *member;

	LL_FOREACH2(firewall->sent, member, next_sent) {
		if (member->queued) {
			DL_DELETE(firewall->queue, member);
			free(member->previous);
		} else {
			member->wanted = member->previous;
		}
		member->previous = NULL;
		member->sent = false;
		member->queued = true;
		member->alone |= alone;
		DL_PREPEND(firewall->queue, member);
	}
	firewall->sent = NULL;
}

static void end_changes(struct firewall *firewall, const char *problem)
{
	struct firewall_member *member = firewall->sent;

	if (problem && member) {
		roll_back(firewall);
		if (member->next_sent) {
			requeue(firewall, true);
			return;
		}
		if (!member->previous)
			lose(firewall, "a client that left cannot be taken out of its groups");
	}
	while ((member = firewall->sent)) {
		firewall->sent = member->next_sent;
		free(member->previous);
		member->previous = NULL;
		member->sent = false;
		member->alone = false;
		member->done(member->arg, problem);
	}
}

static void send_changes(struct firewall *firewall)
{
	const struct firewall_request request = { .op = FIREWALL_CHANGE_SETS };
	struct slice slice = {};

	firewall->change_count = 0;
	firewall->out_of_memory = false;
	while (firewall->queue && firewall->change_count < BATCH_CHANGES && slice_take(&slice) &&
	       !(firewall->sent && (firewall->sent->alone || firewall->queue->alone)))
		take_from_queue(firewall);

	if (!firewall->change_count && !firewall->out_of_memory) {
		end_changes(firewall, NULL);
		timer_soon(firewall->timer);
	} else if (firewall->out_of_memory ||
		   firewall_link_send(&firewall->link, &request, firewall->changes,
				      firewall->change_count * sizeof(*firewall->changes))) {
		/* Clients can use up the descriptors, and that must not stop the server. */
		roll_back(firewall);
		requeue(firewall, false);
		timer_start(firewall->timer, RETRY_MS);
	}
}

static void on_timer(void *arg)
{
	struct firewall *firewall = arg;
	int err;

	if (firewall->load.sent || firewall->sent)
		return;
	if (firewall->load.config) {
		err = firewall->lost ? -EPIPE : send_load(firewall);
		if (!err)
			return;
		timer_soon(firewall->timer);
		end_load(firewall, strerror(-err));
	} else if (firewall->queue) {
		send_changes(firewall);
	}
}

static void on_reply(void *arg, const char *problem)
{
	struct firewall *firewall = arg;

	timer_soon(firewall->timer);
	if (firewall->load.sent)
		end_load(firewall, problem);
	else
		end_changes(firewall, problem);
}

static void on_link_broken(void *arg, const char *why)
{
	lose(arg, why);
	on_reply(arg, LOST_TEXT);
}

/* Members */

struct firewall_member *firewall_member_new(struct firewall *firewall, firewall_fn done, void *arg)
{
	struct firewall_member *member = malloc(sizeof(*member));

	if (member)
		*member = (struct firewall_member){ firewall, done, .arg = arg };
	return member;
}

static void enqueue(struct firewall_member *member, struct claim_list *wanted)
{
	free(member->wanted);
	member->wanted = wanted;
	if (!member->queued)
		DL_APPEND(member->firewall->queue, member);
	member->queued = true;
	timer_soon(member->firewall->timer);
}

/*
 * An iroute that is wider than the tunnel's network does not take that network, so it is
 * claimed in parts. Returns how many, and stores them unless @parts is NULL.
 */
static size_t split_iroute(struct ip_prefix iroute, const struct config *config,
			   struct ip_prefix *parts)
{
	struct ip_prefix tunnel = table_tunnel_network(config, iroute.ip.family == AF_INET6);
	size_t count = 0;

	if (iroute.ip.family == AF_INET6 && config->block_ipv6)
		return 0;
	if (iroute.len >= tunnel.len || !ip_prefix_covers(&iroute, &tunnel.ip)) {
		if (parts)
			*parts = iroute;
		return 1;
	}
	for (; iroute.len < tunnel.len; count++) {
		struct ip_prefix upper = ip_prefix_half(&iroute, 1);
		bool side = ip_prefix_covers(&upper, &tunnel.ip);

		if (parts)
			parts[count] = ip_prefix_half(&iroute, !side);
		iroute = ip_prefix_half(&iroute, side);
	}
	return count;
}

bool firewall_member_set(struct firewall_member *member, const struct config *config,
			 const struct ovpn_ip *addresses, size_t address_count)
{
	const char *groups = claims_intern(&member->firewall->claims, config->member_of ?: "");
	size_t count = address_count;
	const struct prefix_item *item;
	struct claim_list *list;

	DL_FOREACH(config->iroutes, item)
		count += split_iroute(item->prefix, config, NULL);
	list = groups ? calloc(1, sizeof(*list) + count * sizeof(*list->prefixes)) : NULL;
	if (!list)
		return false;

	list->groups = groups;
	for (size_t i = 0; i < address_count; i++)
		list->prefixes[list->count++] =
			(struct ip_prefix){ addresses[i], 8 * ovpn_ip_len(&addresses[i]) };
	DL_FOREACH(config->iroutes, item)
		list->count += split_iroute(item->prefix, config, list->prefixes + list->count);
	enqueue(member, list);
	return true;
}

void firewall_member_clear(struct firewall_member *member)
{
	enqueue(member, NULL);
}

bool firewall_member_is_busy(const struct firewall_member *member)
{
	return member->queued || member->sent;
}

void firewall_member_free(struct firewall_member *member)
{
	free(member->held);
	free(member);
}

/* Starting and stopping */

struct firewall *firewall_start(const struct firewall_spec *spec)
{
	struct firewall *firewall = calloc(1, sizeof(*firewall));
	struct errmsg cause = { "out of memory" };

	if (firewall) {
		firewall->spec = *spec;
		firewall->spec.device = NULL;
		firewall->claims = (struct claims){ on_claim_changed, .arg = firewall };
		firewall->link = (struct firewall_link){ on_reply, on_link_broken, .arg = firewall };
		firewall->timer = timer_new(spec->loop, on_timer, firewall);
		if (!firewall_link_open(&firewall->link, spec, &cause) && firewall->timer)
			return firewall;
	}
	log_error("cannot set up the firewall: %s", cause.text);
	firewall_stop(firewall);
	return NULL;
}

void firewall_stop(struct firewall *firewall)
{
	if (!firewall)
		return;
	firewall_link_close(&firewall->link);
	timer_free(firewall->timer);
	claims_release(&firewall->claims);
	free(firewall->changes);
	free(firewall->load.groups);
	free(firewall->groups);
	free(firewall);
}
