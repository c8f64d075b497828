/* SPDX-License-Identifier: MIT */
/*
 * Netfilter's log groups. One socket of a network namespace at a time can be bound
 * to each, and binding takes CAP_NET_ADMIN there, so a group also serves as a lock.
 */
#ifndef LIBOVPN_NFLOG_H
#define LIBOVPN_NFLOG_H

#include <stdint.h>

/*
 * Returns a descriptor that holds @group until it is closed, or -errno. -EPERM: it
 * is held already, or the caller lacks the right. -EOPNOTSUPP: there are no groups.
 */
int ovpn_nflog_bind(uint16_t group);

#endif /* LIBOVPN_NFLOG_H */
