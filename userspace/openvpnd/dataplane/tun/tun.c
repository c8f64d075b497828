// SPDX-License-Identifier: MIT
/* Opens and closes the data plane that needs no module. */
#include <stdlib.h>

#include "dataplane/tun/tun.h"
#include "util/log.h"

struct dataplane *tun_open(const struct dataplane_spec *spec)
{
	struct tun *tun = calloc(1, sizeof(*tun));

	if (!tun) {
		log_error("out of memory");
		return NULL;
	}
	tun->plane.ops = &tun_ops;
	tun->plane.name = "tun";
	tun->plane.has_epochs = true;
	tun->spec = *spec;
	tun->multipeer = spec->config->is_server;

	if (!tun_link_open(tun)) {
		tun_close(&tun->plane);
		return NULL;
	}
	routes_init(&tun->routes, &tun->plane, tun->link_requests);
	if (tun->multipeer && !tun_reload(&tun->plane, spec->config)) {
		log_error("%s", tun->plane.cause.text);
		tun_close(&tun->plane);
		return NULL;
	}
	tun->inspector = tun_inspector_open(tun);
	log_event("data channel in user space (tun), on %s", tun->name);
	return &tun->plane;
}

bool tun_reload(struct dataplane *plane, const struct config *config)
{
	struct tun *tun = to_tun(plane);

	tun->client_to_client = config->client_to_client;
	return routes_reserve(&tun->routes, config);
}

void tun_close(struct dataplane *plane)
{
	struct tun *tun = to_tun(plane);

	tun_inspector_close(tun->inspector);
	routes_delete_all(&tun->routes, &tun->routes.nobody);
	tun_link_close(tun);
	free(tun);
}

void tun_flush(struct tun *tun)
{
	tun_rx_flush(tun);
	tun_tx_flush(tun);
}
