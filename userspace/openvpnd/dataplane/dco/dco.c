// SPDX-License-Identifier: MIT
/* Opens and closes the kernel data plane. */
#include <stdlib.h>
#include <string.h>

#include "dataplane/dco/dco.h"
#include "util/log.h"

static bool open_sockets(struct dco *dco)
{
	int err = ovpn_genl_open(&dco->requests) ?:
		  ovpn_genl_open(&dco->notices) ?:
		  ovpn_genl_open(&dco->control);

	if (err) {
		log_error("%s%s; without 'dco', tun would be used", ovpn_genl_open_error(err),
			  err == -ENOENT ? ", or 'modprobe ovpn' if it is installed" : "");
		return false;
	}

	err = ovpn_rtnl_open(&dco->link_requests) ?:
	      ovpn_rtnl_open(&dco->link_events) ?:
	      ovpn_rtnl_subscribe(dco->link_events, dco_link_event, dco) ?:
	      ovpn_genl_subscribe(dco->notices, dco_notice, dco);
	if (err)
		log_error("cannot listen to the kernel: %s%s", strerror(-err),
			  err == -EPERM ? "; run as root, or with CAP_NET_ADMIN" : "");
	return !err;
}

/* The module finds the server's own networks in the routing table. */
bool dco_reload(struct dataplane *plane, const struct config *config)
{
	struct dco *dco = to_dco(plane);

	if (!dco_request(dco, device_set_client_to_client, config->client_to_client))
		return true;
	errmsg_set(&plane->cause, "cannot set up %s: %s", dco->name,
		   ovpn_genl_error(dco->requests));
	return false;
}

static bool set_up_device(struct dco *dco)
{
	const struct config *config = dco->spec.config;

	if (ovpn_genl_listen(dco->control, &dco->dev, dco_control_packet, dco)) {
		log_error("cannot take the control packets of %s: %s", dco->name,
			  ovpn_genl_error(dco->control));
		return false;
	}
	dco_link_mark(dco);

	if (config->is_server && !dco_reload(&dco->plane, config)) {
		log_error("%s", dco->plane.cause.text);
		return false;
	}
	return true;
}

static bool watch_sockets(struct dco *dco)
{
	uv_loop_t *loop = dco->spec.loop;

	dco->notices_watch = watch_new(loop, ovpn_genl_fd(dco->notices),
				       UV_READABLE, dco_notices_ready, dco);
	dco->control_watch = watch_new(loop, ovpn_genl_fd(dco->control),
				       UV_READABLE, dco_control_ready, dco);
	dco->link_watch = watch_new(loop, ovpn_rtnl_fd(dco->link_events),
				    UV_READABLE, dco_link_ready, dco);
	if (dco->notices_watch && dco->control_watch && dco->link_watch)
		return true;
	log_error("out of memory");
	return false;
}

struct dataplane *dco_open(const struct dataplane_spec *spec)
{
	struct dco *dco = calloc(1, sizeof(*dco));

	if (dco)
		dco->resync = timer_new(spec->loop, dco_resync, dco);
	if (!dco || !dco->resync) {
		log_error("out of memory");
		free(dco);
		return NULL;
	}
	dco->plane.ops = &dco_ops;
	dco->plane.name = "dco";
	dco->plane.has_epochs = true;
	dco->spec = *spec;

	if (!open_sockets(dco) || !dco_link_claim(dco) || !set_up_device(dco) ||
	    !watch_sockets(dco)) {
		dco_close(&dco->plane);
		return NULL;
	}
	routes_init(&dco->routes, &dco->plane, dco->link_requests);
	log_event("data channel offloaded to the kernel, on %s", dco->name);
	return &dco->plane;
}

void dco_close(struct dataplane *plane)
{
	struct dco *dco = to_dco(plane);

	dco_link_release(dco);
	timer_free(dco->resync);
	watch_free(dco->link_watch);
	watch_free(dco->control_watch);
	watch_free(dco->notices_watch);
	ovpn_rtnl_close(dco->link_events);
	ovpn_rtnl_close(dco->link_requests);
	ovpn_genl_close(dco->control);
	ovpn_genl_close(dco->notices);
	ovpn_genl_close(dco->requests);
	free(dco);
}
