// SPDX-License-Identifier: GPL-2.0
/* Decrypts a batch's records into packets. A datagram may share its pages with a
 * packet capture or with its sender, so the plaintext goes into our own pages.
 *
 * Consecutive TCP segments are merged without copying their payload. After a
 * segment, the next record is decrypted so that its headers overwrite the end of
 * that segment's payload. Those bytes are saved first, and restored once the
 * headers have been read. If the new packet continues the same flow, its payload
 * is then already in the right place:
 *
 *   | headers | payload 1       |
 *                     | headers | payload 2       |
 *
 * This is safe because nobody sees a batch's packets until all are decrypted.
 */

#include "buffer.h"
#include "crypto.h"
#include "device.h"
#include "peer.h"
#include "rx.h"

/* A packet of up to this length is copied into the head of its skb. */
#define OVPN_COPYBREAK 256

static_assert(OVPN_AEAD_SAVED_LEN <= OVPN_COPYBREAK);
static_assert(OVPN_AEAD_SAVED_LEN >=
	      OVPN_AEAD_HEADROOM + OVPN_MAX_FRAMING_LEN + OVPN_MERGE_MAX_HEADER_LEN);

/* Where the plaintext of the record that is being decrypted goes. */
static u8 *ovpn_decrypt_text(const struct ovpn_batch *batch)
{
	u8 *cursor = ovpn_aead_cursor(batch->aead);

	return batch->rx.overlap ? cursor - batch->rx.overlap : cursor + OVPN_AEAD_HEADROOM;
}

static int ovpn_decrypt_record(struct ovpn_batch *batch, struct sk_buff *skb)
{
	unsigned int text_len = skb->len - ovpn_layout_overhead(batch->layout);
	struct ovpn_aead *aead = batch->aead;
	struct ovpn_buffer *buffer = &aead->records;

	if (batch->rx.overlap && buffer->offset + text_len + OVPN_AEAD_TAILROOM <= buffer->size) {
		memcpy(aead->saved, ovpn_aead_cursor(aead) - sizeof(aead->saved),
		       sizeof(aead->saved));
	} else {
		batch->rx.overlap = 0;
		if (!ovpn_buffer_reserve(buffer,
					 OVPN_AEAD_HEADROOM + text_len + OVPN_AEAD_TAILROOM))
			return -ENOMEM;
	}
	return ovpn_aead_decrypt(aead, batch->layout, ovpn_rx_cb(skb)->id, skb,
				 ovpn_decrypt_text(batch));
}

/* Removes the compression framing. Returns 0, or the reason to drop the record. */
static enum ovpn_drop ovpn_unframe(enum ovpn_framing framing, u8 **text, unsigned int *len)
{
	u8 *marker = *text;

	if (likely(framing == OVPN_FRAMING_NONE))
		return 0;
	if (*len < 2)
		return OVPN_DROP_RX_MALFORMED;

	if (framing == OVPN_FRAMING_STUB_V2) {
		if (*marker != OVPN_MARKER_V2)
			return 0;
		if (marker[1])
			return OVPN_DROP_RX_COMPRESSED;
		*text += 2;
		*len -= 2;
	} else if (*marker == OVPN_MARKER_PLAIN) {
		*text += 1;
		*len -= 1;
	} else if (*marker == OVPN_MARKER_PLAIN_SWAPPED) {
		*len -= 1;
		*marker = marker[*len];
	} else if (*marker == OVPN_MARKER_LZO || *marker == OVPN_MARKER_LZ4) {
		return OVPN_DROP_RX_COMPRESSED;
	} else {
		return OVPN_DROP_RX_MALFORMED;
	}
	return 0;
}

/* Gives @skb the bytes from @start to @end, and moves the cursor past them. */
static void ovpn_decrypt_append(struct ovpn_aead *aead, struct sk_buff *skb,
				const u8 *start, const u8 *end)
{
	struct ovpn_buffer *buffer = &aead->records;
	unsigned int used = end - ovpn_aead_cursor(aead);

	buffer->offset += used - (end - start);
	ovpn_buffer_append(buffer, skb, end - start);
	skb->truesize += used;
}

/* The same, for @len bytes at the cursor, where the last fragment of @skb ends. */
static void ovpn_decrypt_extend(struct ovpn_aead *aead, struct sk_buff *skb, unsigned int len)
{
	skb_frag_size_add(&skb_shinfo(skb)->frags[skb_shinfo(skb)->nr_frags - 1], len);
	skb_len_add(skb, len);
	aead->records.offset += len;
}

static bool ovpn_decrypt_can_merge(const struct ovpn_batch *batch, struct sk_buff *skb,
				   const struct ovpn_rx_plain_cb *next, const u8 *packet)
{
	const struct net_device *dev = batch->queue->peer->ovpn->dev;
	const struct ovpn_rx_plain_cb *cb = ovpn_rx_plain_cb(skb);

	return next->header_len == cb->header_len && next->id == cb->id + cb->count &&
	       next->framing_len == cb->framing_len && next->packet_len <= cb->packet_len &&
	       next->outer_dsfield == cb->outer_dsfield &&
	       ovpn_rx_plain_bytes(skb) == cb->count * cb->packet_len &&
	       skb_shinfo(skb)->nr_frags < MAX_SKB_FRAGS &&
	       skb->len + next->packet_len < ovpn_merge_limit(dev, packet) &&
	       ovpn_merge_follows(skb, cb->header_len, cb->count, packet);
}

/* Makes the skb of a decrypted record look like a new one of @len bytes, if it is
 * linear and ours alone. The cipher has read all of it.
 */
static bool ovpn_reuse_record(struct sk_buff *skb, unsigned int len)
{
	u16 alloc_cpu = skb->alloc_cpu;

	if (len > skb->len || skb_is_nonlinear(skb) || skb->cloned || skb_shared(skb) ||
	    skb->destructor || skb_zcopy(skb) || skb_pfmemalloc(skb))
		return false;

	skb_scrub_packet(skb, true);
	memset(&skb->headers, 0, sizeof(skb->headers));
	memset(skb_shinfo(skb), 0, offsetof(struct skb_shared_info, dataref));
	skb->alloc_cpu = alloc_cpu;
	skb->transport_header = (typeof(skb->transport_header))~0U;
	skb->mac_len = 0;
	skb_set_queue_mapping(skb, 0);
	__skb_trim(skb, len);
	return true;
}

/* May take *@record, and then sets it to NULL. */
static bool ovpn_decrypt_new_skb(struct ovpn_batch *batch, struct sk_buff **record,
				 const struct ovpn_rx_plain_cb *cb, const u8 *packet)
{
	const u8 *cursor = ovpn_aead_cursor(batch->aead), *end = packet + cb->packet_len;
	const u8 *rest = packet + (cb->header_len ?: OVPN_COPYBREAK);
	struct sk_buff *skb;

	/* The bytes before the cursor are about to be restored from ->saved, so
	 * that part of the packet must be copied into the skb's head.
	 */
	rest = cb->packet_len <= OVPN_COPYBREAK ? end : max(rest, cursor);
	if (rest == end && ovpn_reuse_record(*record, cb->packet_len)) {
		skb = *record;
		*record = NULL;
	} else {
		skb = ovpn_buffer_alloc_skb(rest - packet);
		if (unlikely(!skb))
			return false;
	}

	memcpy(skb->data, packet, rest - packet);
	if (rest < end)
		ovpn_decrypt_append(batch->aead, skb, rest, end);
	*ovpn_rx_plain_cb(skb) = *cb;
	__skb_queue_tail(&batch->out, skb);
	return true;
}

static bool ovpn_decrypt_commit(struct ovpn_batch *batch, struct sk_buff **record)
{
	unsigned int text_len = (*record)->len - ovpn_layout_overhead(batch->layout);
	struct sk_buff *last = skb_peek_tail(&batch->out);
	const u8 *cursor = ovpn_aead_cursor(batch->aead);
	u8 *text = ovpn_decrypt_text(batch);
	struct ovpn_rx_plain_cb cb = {
		.id = ovpn_rx_cb(*record)->id,
		.count = 1,
		.outer_dsfield = ovpn_rx_cb(*record)->outer_dsfield,
	};
	unsigned int len = text_len;
	u8 *payload, *packet = text;

	cb.drop_reason = ovpn_unframe(READ_ONCE(batch->queue->peer->options.framing),
				      &packet, &len);
	cb.packet_len = len;
	cb.framing_len = text_len - len;
	cb.header_len = cb.drop_reason ? 0 : ovpn_merge_header_len(packet, len);
	payload = packet + cb.header_len;

	if (cb.header_len && last && payload >= cursor &&
	    ovpn_decrypt_can_merge(batch, last, &cb, packet)) {
		ovpn_merge_flags(last, packet);
		if (batch->rx.overlap && payload == cursor)
			ovpn_decrypt_extend(batch->aead, last, len - cb.header_len);
		else
			ovpn_decrypt_append(batch->aead, last, payload, packet + len);
		ovpn_rx_plain_cb(last)->count++;
	} else if (unlikely(!ovpn_decrypt_new_skb(batch, record, &cb, packet))) {
		return false;
	}

	/* Overlap the next record only with a long TCP segment. A short one may
	 * have been copied into its skb, or be shorter than ->saved.
	 */
	batch->rx.overlap = cb.header_len && len > OVPN_COPYBREAK ? payload - text : 0;
	return true;
}

static void ovpn_decrypt_count_failure(struct ovpn_batch *batch, int err)
{
	enum ovpn_drop why = ovpn_aead_decrypt_drop(err);
	struct ovpn_cipher *cipher = batch->cipher;
	struct ovpn_peer *peer = batch->queue->peer;

	ovpn_count_drop(peer, why, 1);
	if (why == OVPN_DROP_RX_AUTH_FAILED &&
	    atomic64_inc_return(&cipher->failures) == OVPN_FAILURES_REKEY) {
		WRITE_ONCE(cipher->needs_rekey, true);
		ovpn_peer_schedule_work(peer);
	}
}

/* Completes the record at the head of ->in. If it failed, the cursor does not
 * move, so its text reaches no skb and the next record overwrites it.
 */
void ovpn_decrypt_record_done(struct ovpn_batch *batch, int err)
{
	struct sk_buff *record = __skb_dequeue(&batch->in);
	struct ovpn_aead *aead = batch->aead;
	u8 *saved = batch->rx.overlap ? ovpn_aead_cursor(aead) - sizeof(aead->saved) : NULL;

	if (likely(!err) && unlikely(!ovpn_decrypt_commit(batch, &record)))
		err = -ENOMEM;
	if (unlikely(err))
		ovpn_decrypt_count_failure(batch, err);

	if (saved)
		memcpy(saved, aead->saved, sizeof(aead->saved));
	if (record)
		napi_consume_skb(record, 1);
}

bool ovpn_decrypt_batch(struct ovpn_batch *batch)
{
	struct sk_buff *skb;
	int err;

	if (unlikely(atomic64_read(&batch->cipher->failures) > OVPN_FAILURES_MAX)) {
		ovpn_count_drop(batch->queue->peer, OVPN_DROP_RX_NO_KEY, skb_queue_len(&batch->in));
		__skb_queue_purge(&batch->in);
	}

	while ((skb = skb_peek(&batch->in))) {
		err = ovpn_decrypt_record(batch, skb);
		if (unlikely(err == -EINPROGRESS))
			return false;
		ovpn_decrypt_record_done(batch, err);
	}
	return true;
}
