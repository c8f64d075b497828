// SPDX-License-Identifier: MIT
#include <stdlib.h>
#include <string.h>
#include <utlist.h>

#include "config/parser.h"

struct allocation {
	struct allocation *next;
	size_t size;
	bool transient;
	max_align_t data[];
};

static const struct config defaults = {
	.verb = 1,
	.lport = 1194,
	.rport = 1194,
	.tun_mtu = 1500,
	.topology = TOPOLOGY_NET30,
	.hand_window = 60,
	.tran_window = 3600,
	.reneg_sec = CONFIG_RENEG_SEC,
	.reneg_sec_min = CONFIG_UNSET,
	.ping_restart = CONFIG_UNSET,
	.max_clients = 1024,
	.resolv_retry = CONFIG_UNSET,
	.connect_retry = 1,
	.connect_retry_cap = 300,
	.connect_timeout = 120,
	.script_security = 1,
	.script_timeout = 60,
	.tls_security_level = CONFIG_UNSET,
	.tls_timeout = 1,
	.pool_persist_interval = 600,
	.status_interval = 60,
	.status_version = 1,
	.management_log_cache = 250,
};

void *config_alloc(struct config *config, size_t size, bool transient)
{
	struct allocation *allocation = calloc(1, sizeof(*allocation) + size);

	if (!allocation)
		return NULL;
	allocation->size = size;
	allocation->transient = transient;
	LL_PREPEND(config->allocations, allocation);
	return allocation->data;
}

void config_free(struct config *config)
{
	while (config && !--config->references) {
		struct allocation *allocation, *next;
		struct config *base = config->base;

		LL_FOREACH_SAFE(config->allocations, allocation, next) {
			explicit_bzero(allocation->data, allocation->size);
			free(allocation);
		}
		free(config);
		config = base;
	}
}

static struct config *config_copy(const struct config *original)
{
	struct config *config = malloc(sizeof(*config));

	if (!config)
		return NULL;
	*config = *original;
	config->allocations = NULL;
	config->base = NULL;
	config->references = 1;
	return config;
}

struct config *config_new(void)
{
	return config_copy(&defaults);
}

/* What the items of every list begin with. */
struct __attribute__((may_alias)) link {
	struct link *prev, *next;
};

/* Gives @config items of its own in place of those at @list. */
static bool copy_list(struct config *config, void *list, size_t item_size)
{
	struct link *head, *item, *copies = NULL;
	size_t count;
	char *room;

	memcpy(&head, list, sizeof(void *));
	DL_COUNT(head, item, count);
	if (!count)
		return true;
	room = config_alloc(config, count * item_size, false);
	if (!room)
		return false;

	DL_FOREACH(head, item) {
		struct link *copy = memcpy(room, item, item_size);

		DL_APPEND(copies, copy);
		room += item_size;
	}
	memcpy(list, &copies, sizeof(void *));
	return true;
}

#define COPY_LIST(config, name) \
	copy_list(config, &(config)->name, sizeof(*(config)->name))

struct config *config_derive(const struct config *base)
{
	struct config *config = config_copy(base);

	if (!config)
		return NULL;
	config->base = base->references ? (struct config *)base : base->base;
	config->base->references++;

	/* The lists that can be changed; the others stay shared. */
	if (COPY_LIST(config, routes) && COPY_LIST(config, foreign_options) &&
	    COPY_LIST(config, dns_servers) && COPY_LIST(config, dns_domains) &&
	    COPY_LIST(config, dns_route_domains) && COPY_LIST(config, setenv) &&
	    COPY_LIST(config, push) && COPY_LIST(config, push_remove) &&
	    COPY_LIST(config, iroutes))
		return config;
	config_free(config);
	return NULL;
}

static struct config *parse(struct parser *p, int argc, char *const *argv,
			    config_check_keys_fn judge)
{
	struct config *config = config_new();

	if (!config) {
		p->report(true, "out of memory");
		return NULL;
	}

	p->config = config;
	parser_read_argv(p, argc, argv);
	if (!p->incomplete && !config->help && !config->version)
		parser_finish(p);
	if (!p->errors)
		return config;

	if (judge && config->check && p->has_material &&
	    p->errors < CONFIG_MAX_ERRORS)
		judge(config, p->report);
	config_free(config);
	return NULL;
}

struct config *config_parse(int argc, char *const *argv, config_report_fn report,
			    config_check_keys_fn judge)
{
	return parse(&(struct parser){ .report = report }, argc, argv, judge);
}

struct config *config_parse_again(int argc, char *const *argv,
				  config_report_fn report)
{
	return parse(&(struct parser){ .report = report, .again = true }, argc,
		     argv, NULL);
}

void config_wipe_material(struct config *config)
{
	struct allocation *allocation;

	LL_FOREACH(config->allocations, allocation)
		if (allocation->transient)
			explicit_bzero(allocation->data, allocation->size);
}
