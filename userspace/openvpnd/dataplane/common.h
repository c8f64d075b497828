/* SPDX-License-Identifier: MIT */
/* What the two data planes share. */
#ifndef OPENVPND_DATAPLANE_COMMON_H
#define OPENVPND_DATAPLANE_COMMON_H

#include "dataplane/dataplane.h"
#include "libovpn/rtnl.h"

/* The unit in which the use of a key is counted. */
#define CIPHER_BLOCK_LEN 16

struct ovpn_peer_settings peer_settings_for(const struct peer_spec *spec);

/* These two leave their reason in @plane->cause. */
bool peer_take_transport(struct dataplane *plane, const struct peer_spec *spec);
bool link_bring_up(struct dataplane *plane, struct ovpn_rtnl *rtnl,
		   const char *name, unsigned int mtu);

#endif
