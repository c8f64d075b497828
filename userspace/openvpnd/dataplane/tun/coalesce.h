/* SPDX-License-Identifier: MIT */
/*
 * Merges consecutive segments of a TCP flow into one write to the tun device, from which
 * the kernel can recreate the same segments. Nothing is copied. Merging discards the
 * checksums, so a segment with a wrong one is written alone, for the kernel to drop.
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
	size_t bytes;		/* total length of the packets before merging */
	struct inet_packet first;
	size_t headers_len, mss, payload_len;
	bool closed;
	struct virtio_net_hdr offload;
	struct iovec iov[1 + COALESCE_MAX_PACKETS];
};

/*
 * Returns false if @packet cannot be merged; an empty coalescer takes any packet. The
 * packet's data must stay valid until it is written.
 */
bool coalescer_add(struct coalescer *coalescer, const struct inet_packet *packet);
/* Empties the coalescer. Returns how many entries of ->iov to write to the device. */
int coalescer_finish(struct coalescer *coalescer);

#endif
