// SPDX-License-Identifier: MIT
#include <stdlib.h>
#include <string.h>
#include <utlist.h>

#include "config/parser.h"

struct allocation {
	struct allocation *next;
	size_t size;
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
	.reneg_sec = 3600,
	.reneg_sec_min = CONFIG_UNSET,
	.ping_restart = CONFIG_UNSET,
	.max_clients = 1024,
	.resolv_retry = CONFIG_UNSET,
	.connect_retry = 1,
	.connect_retry_cap = 300,
	.connect_timeout = 120,
};

void *config_alloc(struct config *config, size_t size)
{
	struct allocation *allocation = calloc(1, sizeof(*allocation) + size);

	if (!allocation)
		return NULL;
	allocation->size = size;
	LL_PREPEND(config->allocations, allocation);
	return allocation->data;
}

void config_free(struct config *config)
{
	struct allocation *allocation, *next;

	if (!config)
		return;
	LL_FOREACH_SAFE(config->allocations, allocation, next) {
		explicit_bzero(allocation->data, allocation->size);
		free(allocation);
	}
	free(config);
}

struct config *config_derive(const struct config *base)
{
	struct config *config = malloc(sizeof(*config));
	const struct route *route;

	if (!config)
		return NULL;
	*config = *base;
	config->allocations = NULL;

	/* The one list that a push adds to; the others stay shared. */
	config->routes = NULL;
	DL_FOREACH(base->routes, route) {
		struct route *copy = config_alloc(config, sizeof(*copy));

		if (!copy) {
			config_free(config);
			return NULL;
		}
		*copy = *route;
		DL_APPEND(config->routes, copy);
	}
	return config;
}

struct config *config_parse(int argc, char *const *argv,
			    config_report_fn report)
{
	struct parser p = { .config = config_derive(&defaults), .report = report };

	if (!p.config) {
		report(true, "out of memory");
		return NULL;
	}

	parser_read_argv(&p, argc, argv);
	if (!p.incomplete && !p.config->help && !p.config->version)
		parser_finish(&p);
	if (p.errors) {
		config_free(p.config);
		return NULL;
	}
	return p.config;
}

void config_wipe_material(struct config *config)
{
	for (const struct option_spec *o = option_table; o->name; o++) {
		struct material *material = (void *)((char *)config + o->member);

		if ((o->flags & OPT_INLINE) && material->text)
			explicit_bzero(material->text, strlen(material->text));
	}
}
