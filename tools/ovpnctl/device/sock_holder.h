/* SPDX-License-Identifier: MIT */
/* ovpnctl-hold, the process that keeps a peer's socket open after `peer add` has exited. */
#ifndef OVPNCTL_DEVICE_SOCK_HOLDER_H
#define OVPNCTL_DEVICE_SOCK_HOLDER_H

#include "device/sock_share.h"

#define SOCK_HOLDER_NAME "ovpnctl-hold"

/*
 * Keeps @share->socket open for as long as the new @peer exists. Tells the holder
 * that passed the socket to us or, if there is none, starts one.
 */
int sock_holder_add_peer(struct ctl *ctl, const struct sock_share *share,
			 const struct sock_share_peer *peer);

#endif /* OVPNCTL_DEVICE_SOCK_HOLDER_H */
