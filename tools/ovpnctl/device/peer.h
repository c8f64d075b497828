/* SPDX-License-Identifier: MIT */
/* What the commands that address one peer have in common. */
#ifndef OVPNCTL_DEVICE_PEER_H
#define OVPNCTL_DEVICE_PEER_H

#include "core/args.h"
#include "core/ctl.h"

/* Starts a command whose failure reads "cannot <action> peer 7 of tun0". */
int peer_begin(struct ctl *ctl, const struct args *args, const char *action);
/* Runs a command that is one request, with no argument but the peer. */
int peer_request(struct ctl *ctl, const struct args *args, const char *action,
		 int (*request)(struct ovpn_genl *genl,
				const struct ovpn_dev *dev, uint32_t peer_id));

#endif /* OVPNCTL_DEVICE_PEER_H */
