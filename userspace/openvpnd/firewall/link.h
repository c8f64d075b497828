/* SPDX-License-Identifier: MIT */
/* The daemon's end of the connection to ovpn-firewall. It has one request under way at most. */
#ifndef OPENVPND_FIREWALL_LINK_H
#define OPENVPND_FIREWALL_LINK_H

#include "firewall/firewall.h"
#include "firewall/helper.h"
#include "libovpn/nftset.h"

/* The owner sets @replied, @broke and @arg. */
struct firewall_link {
	firewall_fn replied;
	firewall_fn broke;	/* the helper or the device is gone; no more replies will come */
	void *arg;

	char table[OVPN_NFT_NAME_SIZE];
	pid_t pid;
	int socket;
	int table_owner;	/* only held, so that the table outlives the helper */
	struct watch *watch;
	struct timer *timeout;
};

/* Call firewall_link_close() after a failure too. */
int firewall_link_open(struct firewall_link *link, const struct firewall_spec *spec,
		       struct errmsg *cause);
void firewall_link_close(struct firewall_link *link);
/* Returns 0 or -errno. */
int firewall_link_send(struct firewall_link *link, const struct firewall_request *request,
		       const void *data, size_t len);

#endif
