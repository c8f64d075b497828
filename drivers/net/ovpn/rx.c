// SPDX-License-Identifier: GPL-2.0
/* The first stage of receiving: find the record's key, and queue it for
 * decryption.
 *
 * The record is not authenticated yet, so nothing here may change the peer.
 */

#include <linux/sizes.h>

#include "crypto_key.h"
#include "device.h"
#include "rx.h"

#define OVPN_MAX_RECORD_LEN \
	(OVPN_MAX_HEADER_LEN + OVPN_TAG_LEN + OVPN_MAX_FRAMING_LEN + OVPN_MAX_MTU)

/* Finds the record's cipher, and sets @layout and the packet id in the skb's
 * control block. On failure, returns NULL and sets @why.
 */
static struct ovpn_cipher *ovpn_rx_cipher(struct ovpn_peer *peer, struct sk_buff *skb,
					  struct ovpn_layout *layout, enum ovpn_drop *why)
{
	const u8 *header = ovpn_rx_cb(skb)->header;
	bool data_v1 = ovpn_opcode(header[0]) == OVPN_DATA_V1;
	struct ovpn_key *key;
	const u8 *id;

	*why = OVPN_DROP_RX_TRUNCATED;
	*layout = ovpn_layout(false, data_v1);
	if (unlikely(skb->len < ovpn_layout_overhead(*layout)))
		return NULL;

	*why = OVPN_DROP_RX_MALFORMED;
	if (unlikely(skb->len > OVPN_MAX_RECORD_LEN))
		return NULL;

	*why = OVPN_DROP_RX_NO_KEY;
	key = ovpn_key_by_id(peer, header[0] & OVPN_KEY_ID_MASK);
	if (unlikely(!key || (key->epochs && data_v1)))
		return NULL;

	id = header + layout->header_len - layout->id_len;
	if (!key->epochs) {
		ovpn_rx_cb(skb)->id = get_unaligned_be32(id);
		return rcu_dereference(key->rx);
	}

	*layout = ovpn_layout(true, false);
	if (unlikely(skb->len < ovpn_layout_overhead(*layout))) {
		*why = OVPN_DROP_RX_TRUNCATED;
		return NULL;
	}
	ovpn_rx_cb(skb)->id = get_unaligned_be64(id) & OVPN_MAX_EPOCH_ID;
	return ovpn_epoch_rx_cipher(key, get_unaligned_be16(id));
}

static enum ovpn_drop ovpn_rx_drop_reason(long err)
{
	switch (err) {
	case -ENOBUFS:
		return OVPN_DROP_RX_QUEUE_FULL;
	case -ENOMEM:
		return OVPN_DROP_RX_NO_MEMORY;
	case -ESHUTDOWN:
		return OVPN_DROP_RX_NO_PEER;
	default:
		return OVPN_DROP_RX_NO_KEY;
	}
}

/* Returns the batch that has taken @skb. Otherwise returns NULL and sets @why. */
static struct ovpn_batch *ovpn_rx_add(struct ovpn_peer *peer, struct sk_buff *skb,
				      const struct ovpn_path *path, unsigned int flags,
				      enum ovpn_next_step *step, enum ovpn_drop *why)
{
	struct ovpn_batch *batch = peer->rx.joinable;
	struct ovpn_cipher *cipher;
	struct ovpn_layout layout;

	cipher = ovpn_rx_cipher(peer, skb, &layout, why);
	if (unlikely(!cipher))
		return NULL;

	if (batch && batch->layout.header_len == layout.header_len &&
	    (!path || ovpn_path_equal(path, &batch->rx.path)))
		flags |= OVPN_ADD_MAY_JOIN;
	batch = ovpn_peer_queue_add(&peer->rx, skb, 1, cipher, flags, step);
	if (IS_ERR(batch)) {
		*why = ovpn_rx_drop_reason(PTR_ERR(batch));
		return NULL;
	}

	if (ovpn_batch_is_new(batch)) {
		batch->layout = layout;
		batch->rx.overlap = 0;
		if (*step != OVPN_STEP_RUN_INLINE)
			batch->rx.time = codel_get_time();
		if (path)
			batch->rx.path = *path;
	}
	return batch;
}

/**
 * ovpn_rx_queue - take data records
 * @peer: the apparent sender
 * @records: an skb for each. Those for which there is no room now stay here.
 * @path: the addresses that they came with, or NULL on TCP
 */
void ovpn_rx_queue(struct ovpn_peer *peer, struct sk_buff_head *records,
		   const struct ovpn_path *path)
{
	unsigned int flags = skb_queue_len(records) == 1 ? OVPN_ADD_MAY_INLINE : 0;
	struct ovpn_peer_queue *queue = &peer->rx;
	struct ovpn_batch *batch = NULL;
	enum ovpn_next_step step;
	struct sk_buff *skb;
	enum ovpn_drop why;

	spin_lock(&queue->lock);
	while ((skb = __skb_dequeue(records))) {
		if (batch)
			ovpn_peer_queue_proceed(queue, batch, step);
		batch = ovpn_rx_add(peer, skb, path, flags, &step, &why);
		if (likely(batch))
			continue;

		if (why == OVPN_DROP_RX_QUEUE_FULL) {
			__skb_queue_head(records, skb);
			break;
		}
		ovpn_count_drop(peer, why, 1);
		kfree_skb(skb);
	}
	spin_unlock(&queue->lock);
	if (batch)
		ovpn_peer_queue_proceed(queue, batch, step);
}

/* Leaves the record in its batch, where it stays unless it is dropped. */
static struct sk_buff *ovpn_rx_aqm_peek(struct codel_vars *codel, void *context)
{
	struct ovpn_batch *batch = context;
	struct sk_buff *skb = skb_peek(&batch->in);

	if (skb)
		ovpn_rx_cb(skb)->time = batch->rx.time;
	return skb;
}

static void ovpn_rx_aqm_drop(struct sk_buff *skb, void *context)
{
	struct ovpn_batch *batch = context;

	__skb_unlink(skb, &batch->in);
	batch->records--;
	ovpn_count_drop(batch->queue->peer, OVPN_DROP_RX_QUEUE_FULL, 1);
	kfree_skb(skb);
}

static codel_time_t ovpn_rx_aqm_time(const struct sk_buff *skb)
{
	return ovpn_rx_cb((struct sk_buff *)skb)->time;
}

static const struct ovpn_aqm_ops ovpn_rx_aqm_ops = {
	.dequeue	= ovpn_rx_aqm_peek,
	.drop		= ovpn_rx_aqm_drop,
	.time		= ovpn_rx_aqm_time,
	.min_backlog	= SZ_256K,
};

/* Encrypted records show no flows, so all that can be done for a sparse one is to
 * keep the whole queue short. A TCP transport stops reading instead.
 */
static void ovpn_rx_admit(struct ovpn_batch *batch)
{
	struct ovpn_peer *peer = batch->queue->peer;

	if (peer->udp)
		ovpn_aqm_dequeue(&peer->rx_aqm, &ovpn_rx_aqm_ops, batch, &batch->queue->bytes);
}

const struct ovpn_crypt_ops ovpn_rx_ops = {
	.admit		= ovpn_rx_admit,
	.crypt		= ovpn_decrypt_batch,
	.crypt_done	= ovpn_decrypt_record_done,
	.finish		= ovpn_deliver_batch,
	.direction	= OVPN_RX,
	.peer_limit	= SZ_4M,
	.no_memory	= OVPN_DROP_RX_NO_MEMORY,
	.queue_full	= OVPN_DROP_RX_QUEUE_FULL,
	.ring_batches	= OVPN_EVENT_RX_RING_BATCHES,
	.ring_packets	= OVPN_EVENT_RX_RING_PACKETS,
	.inline_packets	= OVPN_EVENT_RX_INLINE_PACKETS,
};
