/* SPDX-License-Identifier: MIT */
#ifndef OVPNCTL_DEVICE_TRANSPORT_H
#define OVPNCTL_DEVICE_TRANSPORT_H

#include "core/args.h"
#include "device/sock_share.h"

/*
 * Puts the socket that `peer add` describes in @lease: bound, and for TCP
 * established. Close @lease after a failure too.
 */
int transport_open(struct ctl *ctl, const struct args *args,
		   struct lease *lease);

#endif /* OVPNCTL_DEVICE_TRANSPORT_H */
