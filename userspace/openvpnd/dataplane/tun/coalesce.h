/* SPDX-License-Identifier: MIT */
/*
 * Joins consecutive segments of a TCP flow into one write to the tun device,
 * from which the kernel can cut the same segments again. Nothing is copied.
 * Their checksums are not checked: a tag has vouched for every byte.
 */
#ifndef OPENVPND_DATAPLANE_TUN_COALESCE_H
#define OPENVPND_DATAPLANE_TUN_COALESCE_H

#include <linux/virtio_net.h>
#include <sys/uio.h>

#include "dataplane/tun/inet.h"

#define COALESCE_MAX_PACKETS 64

/* Starts as all zeroes. */
struct coalescer {
	size_t count;
	size_t bytes;		/* of the packets as they came */
	struct inet_packet first;
	size_t headers_len, mss, payload_len;
	bool closed;
	struct virtio_net_hdr offload;
	struct iovec iov[1 + COALESCE_MAX_PACKETS];
};

/* An empty one takes any packet. It must stay in place until it is written. */
bool coalescer_add(struct coalescer *coalescer, const struct inet_packet *packet);
/* Empties it. Returns how many of ->iov to write, an offload header first. */
int coalescer_finish(struct coalescer *coalescer);

#endif
