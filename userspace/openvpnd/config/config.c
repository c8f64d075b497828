// SPDX-License-Identifier: MIT
/* The life of a config: defaults, memory, parsing and derived copies. */
#include <stdlib.h>
#include <string.h>
#include <utlist.h>

#include "config/overrides.h"
#include "config/parser.h"
#include "config/validate.h"

struct allocation {
	struct allocation *next;
	size_t size;
	bool wipe_early;
	max_align_t data[];
};

static const struct config defaults = {
	.verb = 1,
	.lport = 1194,
	.rport = 1194,
	.dev = "tun",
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

void *config_alloc(struct config *config, size_t size, bool wipe_early)
{
	struct allocation *allocation = calloc(1, sizeof(*allocation) + size);

	if (!allocation)
		return NULL;
	allocation->size = size;
	allocation->wipe_early = wipe_early;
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

/* The first members of every list item in values.h. */
struct __attribute__((may_alias)) link {
	struct link *prev, *next;
};

/* Replaces the list whose head is at @list with a copy that @config owns. */
static bool copy_list(struct config *config, void *list, size_t item_size)
{
	struct link *head, *item, *copies = NULL;
	size_t count;
	char *next_copy;

	memcpy(&head, list, sizeof(void *));
	DL_COUNT(head, item, count);
	if (!count)
		return true;
	next_copy = config_alloc(config, count * item_size, false);
	if (!next_copy)
		return false;

	DL_FOREACH(head, item) {
		struct link *copy = memcpy(next_copy, item, item_size);

		DL_APPEND(copies, copy);
		next_copy += item_size;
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

	/* Pushed and per-client options can change only these lists; the others stay shared. */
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
			    config_check_keys_fn check_keys)
{
	struct config *config = config_new();
	struct held_reports held = {};

	if (!config) {
		p->report(true, "out of memory");
		return NULL;
	}

	p->config = config;
	p->held = &held;
	parser_read_argv(p, argc, argv);
	p->held = NULL;
	held_reports_release(&held, p->report);
	if (!p->incomplete && !config->help && !config->version && !config->pkcs11.show_ids)
		parser_finish(p);
	if (!p->errors)
		return config;

	if (check_keys && config->check && p->has_material &&
	    p->errors < CONFIG_MAX_ERRORS)
		check_keys(config, p->report);
	config_free(config);
	return NULL;
}

struct config *config_parse(int argc, char *const *argv, config_report_fn report,
			    config_check_keys_fn check_keys)
{
	return parse(&(struct parser){ .report = report }, argc, argv, check_keys);
}

struct config *config_parse_again(int argc, char *const *argv,
				  config_report_fn report)
{
	return parse(&(struct parser){ .report = report, .reloading = true }, argc,
		     argv, NULL);
}

void config_wipe_material(struct config *config)
{
	struct allocation *allocation;

	LL_FOREACH(config->allocations, allocation)
		if (allocation->wipe_early)
			explicit_bzero(allocation->data, allocation->size);
}
