/* SPDX-License-Identifier: MIT */
/*
 * Private to libovpn: messages of the family, turned into its structures.
 * Attributes that a later module added are skipped. Each returns 0 or -EBADMSG.
 */
#ifndef LIBOVPN_DECODE_H
#define LIBOVPN_DECODE_H

#include <linux/netlink.h>

#include "libovpn/genl.h"

int ovpn_decode_peer(struct nlmsghdr *msg, struct ovpn_peer_info *peer);
int ovpn_decode_device(struct nlmsghdr *msg, struct ovpn_device_info *dev);
int ovpn_decode_cipher(struct nlmsghdr *msg, struct ovpn_cipher_info *info);
/* A notice of an unknown kind is -EBADMSG too. */
int ovpn_decode_notice(struct nlmsghdr *msg, struct ovpn_notice *notice);

#endif /* LIBOVPN_DECODE_H */
