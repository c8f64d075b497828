/* SPDX-License-Identifier: MIT */
/*
 * Does the work that the kernel offloads to the tun device: completing checksums, and
 * segmenting a large TCP packet. No payload is copied. Each segment's headers are written
 * in front of its payload, over the end of the previous segment.
 */
#ifndef OPENVPND_DATAPLANE_TUN_SEGMENT_H
#define OPENVPND_DATAPLANE_TUN_SEGMENT_H

#include <linux/virtio_net.h>

#include "dataplane/tun/inet.h"

#define SEGMENT_MAX_HEADERS 512

struct segmenter {
	struct inet_packet whole;
	size_t count, index;
	size_t mss;		/* 0 if the packet stays as it is */
	size_t headers_len;
	uint16_t pseudo_sum;	/* without the length */
	uint8_t headers[SEGMENT_MAX_HEADERS];
};

/* False if @offload does not fit @packet. */
bool segmenter_start(struct segmenter *segmenter, const struct inet_packet *packet,
		     const struct virtio_net_hdr *offload);
/* Overwrites the end of the previous segment. Returns false when no segment is left. */
bool segmenter_next(struct segmenter *segmenter, struct inet_packet *segment);

#endif
