/* SPDX-License-Identifier: MIT */
/* The process that keeps a manual tunnel's socket open. */
#ifndef OVPNCTL_DEVICE_SOCK_HOLDER_H
#define OVPNCTL_DEVICE_SOCK_HOLDER_H

#include "device/sock_share.h"

#define HOLDER_NAME "ovpnctl-hold"

/*
 * Has the socket of @lease kept open for as long as @peer, which has just been
 * added, exists: by the process that lent it, or else by a new one.
 */
int holder_keep(struct ctl *ctl, const struct lease *lease,
		const struct held_peer *peer);

#endif /* OVPNCTL_DEVICE_SOCK_HOLDER_H */
