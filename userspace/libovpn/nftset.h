/* SPDX-License-Identifier: MIT */
/*
 * Adds and deletes the elements of nftables interval sets. libnftables can do that too, but
 * it first reads every interval set of the host, so each change would cost more than the last.
 */
#ifndef LIBOVPN_NFTSET_H
#define LIBOVPN_NFTSET_H

#include "libovpn/types.h"

#define OVPN_NFT_NAME_SIZE 64

struct ovpn_nft_change {
	char set[OVPN_NFT_NAME_SIZE];
	struct ovpn_ip network;		/* without host bits */
	uint8_t prefix_len;
	bool add;			/* or else delete */
};

/*
 * Makes all the changes, in order, to the sets of the inet table @table, or makes none.
 * @fd is a NETLINK_NETFILTER socket with nothing to read. Returns 0 or -errno.
 */
int ovpn_nft_change_sets(int fd, const char *table, const struct ovpn_nft_change *changes,
			 size_t count);

#endif /* LIBOVPN_NFTSET_H */
