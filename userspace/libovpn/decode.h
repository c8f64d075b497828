/* SPDX-License-Identifier: MIT */
/*
 * Private to libovpn: decodes messages of the "ovpn-dco" family into the structures of
 * genl.h. Attributes that a later module added are skipped. Each function returns 0 or
 * -EBADMSG.
 */
#ifndef LIBOVPN_DECODE_H
#define LIBOVPN_DECODE_H

#include <linux/netlink.h>

#include "libovpn/genl.h"

int ovpn_decode_peer(struct nlmsghdr *msg, struct ovpn_peer_info *peer);
int ovpn_decode_device(struct nlmsghdr *msg, struct ovpn_device_info *dev);
int ovpn_decode_cipher(struct nlmsghdr *msg, struct ovpn_cipher_info *info);
/* A notification of an unknown kind also gives -EBADMSG. */
int ovpn_decode_notification(struct nlmsghdr *msg, struct ovpn_notification *ntf);

#endif /* LIBOVPN_DECODE_H */
