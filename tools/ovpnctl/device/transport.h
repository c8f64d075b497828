/* SPDX-License-Identifier: MIT */
/* Opens the UDP or TCP socket for `peer add`. */
#ifndef OVPNCTL_DEVICE_TRANSPORT_H
#define OVPNCTL_DEVICE_TRANSPORT_H

#include "core/args.h"
#include "device/sock_share.h"

/*
 * Puts the socket that `peer add` describes in @share: bound, and for TCP
 * established. Close @share after a failure too.
 */
int transport_open(struct ctl *ctl, const struct args *args,
		   struct sock_share *share);

#endif /* OVPNCTL_DEVICE_TRANSPORT_H */
