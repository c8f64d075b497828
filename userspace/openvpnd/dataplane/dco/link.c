// SPDX-License-Identifier: MIT
/*
 * Creates, adopts and deletes the DCO device, and follows it between network namespaces.
 *
 * A device that the daemon creates gets an alias, by which the next daemon recognises it
 * as an orphan if this one is killed. A device without that alias was created by the
 * administrator; the daemon uses it and does not delete it.
 */
#include <poll.h>
#include <string.h>

#include "common/text.h"
#include "dataplane/dco/dco.h"
#include "libovpn/names.h"
#include "util/log.h"

#define ALIAS_PREFIX "openvpnd "

struct alias {
	char s[OVPN_LINK_ALIAS_SIZE];
};

static struct alias alias_for(const struct config *config)
{
	struct alias alias;

	if (config->is_server)
		snprintf(alias.s, sizeof(alias.s), ALIAS_PREFIX "server on %s %s %u",
			 config->protocol.tcp ? "tcp" : "udp",
			 config->local ?: "*", config->lport);
	else if (!config->remotes)
		snprintf(alias.s, sizeof(alias.s), ALIAS_PREFIX "peer on port %u",
			 config->lport);
	else
		snprintf(alias.s, sizeof(alias.s), ALIAS_PREFIX "client of %.200s %u",
			 config->remotes->host, config->remotes->port);
	return alias;
}

static enum ovpn_mode mode_for(const struct config *config)
{
	return config->is_server ? OVPN_MODE_MP : OVPN_MODE_P2P;
}

static void use_link(struct dco *dco, const struct ovpn_link *link)
{
	dco->dev = link->dev;
	dco->plane.ifindex = link->dev.ifindex;
	memcpy(dco->name, link->name, sizeof(dco->name));
}

static bool create_link(struct dco *dco, const char *name)
{
	const struct config *config = dco->spec.config;
	struct ovpn_link link;
	int err = ovpn_link_new(dco->link_requests, name, mode_for(config),
				config->tun_mtu, &link);

	if (err) {
		log_error("cannot create the device %s: %s%s", config->dev,
			  ovpn_rtnl_error(dco->link_requests),
			  err == -EPERM ? "; run as root, or with CAP_NET_ADMIN" : "");
		return false;
	}
	use_link(dco, &link);
	dco->owns_link = true;
	return true;
}

/* Deleting the orphan, rather than reusing it, also clears its addresses and routes. */
static void delete_orphan(struct dco *dco, const struct ovpn_link *link)
{
	log_event("reclaiming %s from a daemon that did not exit cleanly",
		  link->name);
	ovpn_link_del(dco->link_requests, &link->dev);
}

static int delete_if_our_orphan(const struct ovpn_device_info *info, void *arg)
{
	struct ovpn_dev dev = { .ifindex = info->ifindex };
	struct dco *dco = arg;
	struct ovpn_link link;

	if (!info->listener && !ovpn_link_get(dco->link_requests, &dev, &link) &&
	    !strcmp(link.alias, alias_for(dco->spec.config).s))
		delete_orphan(dco, &link);
	return 0;
}

static bool open_existing(struct dco *dco, const struct ovpn_link *link)
{
	enum ovpn_mode mode = mode_for(dco->spec.config);
	bool orphan = text_after(link->alias, ALIAS_PREFIX);
	struct ovpn_device_info info;

	if (strcmp(link->kind, OVPN_LINK_KIND) != 0) {
		log_error("the device %s exists and is of kind '%s', not '%s'; delete it, or name another with 'dev'%s",
			  link->name, *link->kind ? link->kind : "none",
			  OVPN_LINK_KIND,
			  strcmp(link->kind, "tun") != 0 ? "" : ", or use it with 'disable-dco'");
		return false;
	}
	if (ovpn_device_get(dco->requests, &link->dev, &info)) {
		log_error("cannot use the device %s: %s", link->name,
			  ovpn_genl_error(dco->requests));
		return false;
	}
	if (info.listener || (info.peers && !orphan)) {
		log_error("the device %s is in use by another program; stop that, or name another with 'dev'",
			  link->name);
		return false;
	}

	if (orphan) {
		delete_orphan(dco, link);
		return create_link(dco, link->name);
	}
	if (link->mode != mode) {
		log_error("the device %s has mode %s; delete it, or create it with mode %s",
			  link->name, ovpn_mode_name(link->mode),
			  ovpn_mode_name(mode));
		return false;
	}
	use_link(dco, link);
	return true;
}

bool dco_link_open(struct dco *dco)
{
	const char *name = dco->spec.config->dev;
	struct ovpn_link link;

	if (!strcmp(name, "tun")) {
		ovpn_device_dump(dco->requests, delete_if_our_orphan, dco);
		return create_link(dco, "tun%d");
	}
	if (ovpn_link_find(dco->link_requests, name, &link))
		return create_link(dco, name);
	return open_existing(dco, &link);
}

/*
 * Call only after registering for the device's control packets. Until then, another daemon
 * would take a device with the alias for an orphan.
 */
void dco_link_set_alias(struct dco *dco)
{
	if (dco->owns_link &&
	    ovpn_link_set_alias(dco->link_requests, &dco->dev,
				alias_for(dco->spec.config).s))
		log_warn("cannot mark %s as ours: %s", dco->name,
			 ovpn_rtnl_error(dco->link_requests));
}

void dco_link_close(struct dco *dco)
{
	if (!dco->owns_link || !dco_link_exists(dco))
		return;
	do {
		if (!ovpn_link_del(dco->link_requests, &dco->dev))
			return;
	} while (dco_link_has_moved(dco));
	log_warn("cannot delete the device %s: %s", dco->name,
		 ovpn_rtnl_error(dco->link_requests));
}

static bool same_dev(const struct ovpn_dev *a, const struct ovpn_dev *b)
{
	return a->ifindex == b->ifindex && a->foreign == b->foreign &&
	       (!a->foreign || a->netnsid == b->netnsid);
}

void dco_link_event(const struct ovpn_link_event *event, void *arg)
{
	struct dco *dco = arg;

	if (!same_dev(&event->link.dev, &dco->dev))
		return;

	if (event->change == OVPN_LINK_CHANGED) {
		memcpy(dco->name, event->link.name, sizeof(dco->name));
		return;
	}
	if (event->change == OVPN_LINK_MOVED) {
		log_event("following %s to another network namespace", dco->name);
		ovpn_link_await_moves(dco->link_requests);
		dco->dev = event->moved_to;
		dco->moves++;
		dco->plane.moved_away = true;
	} else {
		dco->dev.ifindex = 0;
	}
	timer_start(dco->resync, 0);
}

void dco_link_ready(void *arg)
{
	struct dco *dco = arg;

	if (ovpn_rtnl_dispatch(dco->link_events))
		timer_start(dco->resync, 0);
}

/* Handles the pending link events. Returns true if the device has changed namespace. */
static bool read_link_events(struct dco *dco)
{
	struct pollfd events = { ovpn_rtnl_fd(dco->link_events), POLLIN, 0 };
	unsigned int before = dco->moves;

	while (poll(&events, 1, 0) > 0)
		dco_link_ready(dco);
	return dco->dev.ifindex && dco->moves != before;
}

bool dco_link_bring_up(struct dataplane *plane, unsigned int mtu)
{
	struct dco *dco = to_dco(plane);

	read_link_events(dco);
	return link_bring_up(plane, dco->link_requests, dco->name, mtu);
}

bool dco_link_has_moved(struct dco *dco)
{
	if (!dco->dev.ifindex)
		return false;
	ovpn_link_await_moves(dco->link_requests);
	return read_link_events(dco);
}

void dco_link_follow_moves(struct dataplane *plane)
{
	dco_link_has_moved(to_dco(plane));
}

bool dco_link_exists(struct dco *dco)
{
	struct ovpn_link link;
	int err;

	read_link_events(dco);
	do {
		if (!dco->dev.ifindex)
			return false;
		err = ovpn_link_get(dco->link_requests, &dco->dev, &link);
	} while (err && dco_link_has_moved(dco));

	/* EINVAL means that its namespace is gone. An error such as ENOMEM proves nothing. */
	if (err)
		return err != -ENODEV && err != -EINVAL;
	return !strcmp(link.kind, OVPN_LINK_KIND);
}

const char *dco_link_advice_for_tun(struct dataplane *plane)
{
	struct dco *dco = to_dco(plane);

	if (dco->spec.config->is_server)
		return dco->spec.config->dco ?
		       "change that client, or replace 'dco' with 'disable-dco'" :
		       "change that client, or add 'disable-dco'";
	if (dco->spec.config->dco)
		return "remove 'dco', so that tun can be used";
	if (!dco->owns_link)
		return "the device is not ours to replace, so name another with 'dev'";
	if (plane->moved_away)
		return "a device in another namespace cannot be replaced, so add 'disable-dco'";
	if (dco->tun_fd < 0)
		return "tun is not available either; try 'modprobe tun', and restart";
	return NULL;
}

struct dataplane *dco_link_replace_with_tun(struct dataplane *plane)
{
	struct dco *dco = to_dco(plane);
	int fd = dco->tun_fd;

	dco_link_close(dco);
	dco->owns_link = false;
	dco->tun_fd = -1;
	return tun_open_named(&dco->spec, fd, dco->name);
}
