/* SPDX-License-Identifier: MIT */
/* The part of a peer, and the helpers, that the DCO and tun data planes share. */
#ifndef OPENVPND_DATAPLANE_COMMON_H
#define OPENVPND_DATAPLANE_COMMON_H

#include "dataplane/dataplane.h"
#include "libovpn/rtnl.h"

/* A key's usage limit is counted in blocks of this many bytes. */
#define CIPHER_BLOCK_LEN 16

struct route_entry;

/* Embedded in struct dco_peer and struct tun_peer. Opaque outside dataplane/. */
struct dataplane_peer {
	/* ->path follows a float. The tun data plane also keeps ->mss current. */
	struct peer_spec spec;
	struct route_entry *routes;	/* its iroutes */
	bool gone;			/* it carries no more packets */
	bool compressed;		/* it has sent a compressed packet, which was dropped */
	bool compressed_reported;
};

struct ovpn_peer_settings peer_settings_for(const struct peer_spec *spec);

/* On failure, peer_take_transport() and link_bring_up() set @plane->cause. */
bool peer_take_transport(struct dataplane *plane, const struct peer_spec *spec);
bool link_bring_up(struct dataplane *plane, struct ovpn_rtnl *rtnl,
		   const char *name, unsigned int mtu);

#endif
