// SPDX-License-Identifier: GPL-2.0
/* Encrypts a batch's packets into records. The records are built back to back
 * in shared pages, so that many leave as one UDP GSO packet or in one TCP send.
 */

#include <linux/moduleparam.h>

#include "address.h"
#include "buffer.h"
#include "crypto.h"
#include "mss.h"
#include "peer.h"
#include "tx.h"

/* With all outer headers, still less than 64 KiB. */
#define OVPN_MAX_OUTPUT_LEN (GSO_LEGACY_MAX_SIZE - 256)
/* Some cards, such as hns3, cannot cut shorter UDP segments correctly. */
#define OVPN_MIN_GSO_RECORD_LEN 256

static bool ovpn_udp_gso __read_mostly = true;
module_param_named(udp_gso, ovpn_udp_gso, bool, 0644);
MODULE_PARM_DESC(udp_gso, "Send records of one size as UDP GSO packets (default: Y)");

static unsigned int ovpn_prefix_len(const struct ovpn_batch *batch)
{
	return batch->queue->peer->tcp ? OVPN_TCP_PREFIX_LEN : 0;
}

/* The length of the record for a packet of @len bytes. */
static unsigned int ovpn_record_len(const struct ovpn_batch *batch, unsigned int len)
{
	return len + ovpn_framing_len(batch->tx.framing) + ovpn_layout_overhead(batch->layout);
}

/* Where the next record goes, behind its length prefix if it has one. */
static u8 *ovpn_encrypt_cursor(const struct ovpn_batch *batch)
{
	return ovpn_aead_cursor(batch->aead) + ovpn_prefix_len(batch);
}

static void ovpn_encrypt_write_header(const struct ovpn_batch *batch, u8 *record)
{
	const struct ovpn_cipher *cipher = batch->cipher;
	u32 peer_id = READ_ONCE(batch->queue->peer->options.tx_id);
	u64 id = batch->tx.next_id;

	if (batch->layout.aad_len != batch->layout.header_len) {
		record[0] = OVPN_DATA_V1 << OVPN_OPCODE_SHIFT | cipher->key_id;
		put_unaligned_be32(id, record + 1);
		return;
	}

	record[0] = OVPN_DATA_V2 << OVPN_OPCODE_SHIFT | cipher->key_id;
	put_unaligned_be24(peer_id, record + 1);
	if (cipher->epoch)
		put_unaligned_be64((u64)cipher->epoch << OVPN_EPOCH_SHIFT | id,
				   record + OVPN_OP_AND_PEER_ID_LEN);
	else
		put_unaligned_be32(id, record + OVPN_OP_AND_PEER_ID_LEN);
}

static void ovpn_encrypt_write_text(struct ovpn_batch *batch, struct sk_buff *skb,
				    u8 *text, unsigned int len)
{
	u16 mssfix = READ_ONCE(batch->queue->peer->options.mssfix);
	u8 *packet = text;

	if (batch->tx.framing == OVPN_FRAMING_LZO_STUB)
		*packet++ = OVPN_MARKER_PLAIN;

	ovpn_segmenter_write(&ovpn_tx_plain_cb(skb)->seg, skb, packet);
	batch->tx.dsfield = skb->protocol ? ovpn_dsfield(packet) : 0;
	if (mssfix)
		ovpn_mss_clamp(packet, len, mssfix);

	if (batch->tx.framing == OVPN_FRAMING_STUB) {
		text[len] = text[0];
		text[0] = OVPN_MARKER_PLAIN_SWAPPED;
	}
}

static int ovpn_encrypt_record(struct ovpn_batch *batch, struct sk_buff *skb)
{
	const struct ovpn_segmenter *seg = &ovpn_tx_plain_cb(skb)->seg;
	unsigned int len = ovpn_segment_len(seg, seg->index);
	unsigned int text_len = len + ovpn_framing_len(batch->tx.framing);
	struct ovpn_layout layout = batch->layout;
	u8 *record;

	if (!ovpn_buffer_reserve(&batch->aead->records, ovpn_prefix_len(batch) +
				 layout.text_offset + text_len + OVPN_AEAD_TAILROOM))
		return -ENOMEM;

	record = ovpn_encrypt_cursor(batch);
	ovpn_encrypt_write_header(batch, record);
	ovpn_encrypt_write_text(batch, skb, record + layout.text_offset, len);
	return ovpn_aead_encrypt(batch->aead, layout, batch->tx.next_id, record, text_len);
}

/* How many more records of @size bytes may go into @out. */
static unsigned int ovpn_tx_skb_room(const struct ovpn_batch *batch, struct sk_buff *out,
				     unsigned int size)
{
	const struct ovpn_tx_cb *cb = ovpn_tx_cb(out);
	unsigned int room = (OVPN_MAX_OUTPUT_LEN - out->len) / size;

	if (skb_shinfo(out)->nr_frags == MAX_SKB_FRAGS)
		return 0;
	if (batch->queue->peer->tcp)
		return room;

	if (!READ_ONCE(ovpn_udp_gso) || cb->record_len < OVPN_MIN_GSO_RECORD_LEN)
		return !out->len;
	if (size > cb->record_len || cb->dsfield != batch->tx.dsfield ||
	    out->len != cb->stats.link_packets * cb->record_len)
		return 0;
	return size == cb->record_len ? room : min(room, 1U);
}

/* An skb for TCP needs no headroom. It may also wait long for the socket, so
 * its head must not pin a recycled page.
 */
static struct sk_buff *ovpn_tx_skb_alloc(const struct ovpn_peer *peer, unsigned int head_len)
{
	struct sk_buff *out;

	if (peer->tcp)
		return alloc_skb(0, GFP_ATOMIC | __GFP_NOWARN);

	out = ovpn_buffer_alloc_skb(OVPN_HEADROOM + head_len);
	if (likely(out))
		__skb_pull(out, OVPN_HEADROOM);
	return out;
}

/* Adds at most *@count records of @size bytes at the cursor to one skb of the
 * batch's output, and sets *@count to how many.
 */
static struct sk_buff *ovpn_tx_skb_append(struct ovpn_batch *batch, unsigned int size,
					  unsigned int *count)
{
	struct sk_buff *last = skb_peek_tail(&batch->out);
	unsigned int room = last ? ovpn_tx_skb_room(batch, last, size) : 0;
	const struct ovpn_peer *peer = batch->queue->peer;
	/* Nothing follows a short record, and a copy costs less than a fragment. */
	bool copy = !room && !peer->tcp && size < OVPN_MIN_GSO_RECORD_LEN;
	struct sk_buff *out = last;

	if (!room) {
		out = ovpn_tx_skb_alloc(peer, copy ? size : 0);
		if (unlikely(!out))
			return NULL;
		ovpn_tx_cb(out)->record_len = size;
		ovpn_tx_cb(out)->dsfield = batch->tx.dsfield;
		if (last)
			swap(ovpn_tx_cb(out)->plain, ovpn_tx_cb(last)->plain);
		__skb_queue_tail(&batch->out, out);
		room = copy ? 1 : ovpn_tx_skb_room(batch, out, size);
	}

	*count = min(*count, room);
	if (copy) {
		memcpy(out->data, ovpn_aead_cursor(batch->aead), size);
		batch->aead->records.offset += size;
		return out;
	}

	ovpn_buffer_append(&batch->aead->records, out, *count * size);
	/* Once it has an owner, truesize is what that owner was charged. */
	if (!out->sk)
		out->truesize += *count * size;
	return out;
}

/* Moves the run before the cursor, whose packets have @len bytes each and come
 * from @skb, to the batch's output. Returns the skb with its last record.
 */
static struct sk_buff *ovpn_encrypt_commit(struct ovpn_batch *batch, const struct sk_buff *skb,
					   unsigned int len)
{
	unsigned int record_len = ovpn_record_len(batch, len);
	unsigned int size = ovpn_prefix_len(batch) + record_len;
	unsigned int left = batch->tx.run, count;
	struct ovpn_batch_stats *stats;
	struct sk_buff *out = NULL;

	batch->tx.run = 0;
	batch->aead->records.offset -= left * size;
	for (; left; left -= count) {
		count = left;
		out = ovpn_tx_skb_append(batch, size, &count);
		if (unlikely(!out)) {
			ovpn_count_drop(batch->queue->peer, OVPN_DROP_TX_NO_MEMORY, left);
			break;
		}

		stats = &ovpn_tx_cb(out)->stats;
		stats->link_bytes += count * record_len;
		stats->link_packets += count;
		if (skb->protocol) {
			stats->vpn_bytes += count * len;
			stats->vpn_packets += count;
		}
	}
	return out;
}

/* Adds the record at the cursor to the run. Returns whether another like it fits
 * in the page.
 */
static bool ovpn_encrypt_extend_run(struct ovpn_batch *batch, unsigned int len)
{
	unsigned int record_len = ovpn_record_len(batch, len);
	unsigned int prefix_len = ovpn_prefix_len(batch);
	struct ovpn_buffer *buffer = &batch->aead->records;
	u8 *record = ovpn_encrypt_cursor(batch);

	ovpn_aead_place_tag(batch->layout, record,
			    record_len - ovpn_layout_overhead(batch->layout));
	if (prefix_len)
		put_unaligned_be16(record_len, record - prefix_len);

	batch->tx.run++;
	buffer->offset += prefix_len + record_len;
	return buffer->offset + prefix_len + record_len + OVPN_AEAD_TAILROOM <= buffer->size;
}

/* Completes the current packet of the skb at the head of ->in. If it failed,
 * the cursor does not move, so nothing of it is sent, and its packet id is not
 * reused.
 *
 * Records of one skb and one length form a run, which goes to the output at once.
 */
void ovpn_encrypt_record_done(struct ovpn_batch *batch, int err)
{
	struct sk_buff *skb = __skb_peek(&batch->in);
	struct ovpn_segmenter *seg = &ovpn_tx_plain_cb(skb)->seg;
	unsigned int len = ovpn_segment_len(seg, seg->index++);
	struct sk_buff *out;

	batch->tx.next_id++;
	if (unlikely(err))
		ovpn_count_drop(batch->queue->peer, err == -ENOMEM ?
				OVPN_DROP_TX_NO_MEMORY : OVPN_DROP_TX_CRYPTO_FAILED, 1);
	else if (ovpn_encrypt_extend_run(batch, len) && seg->index + 1 < seg->count)
		return;

	out = ovpn_encrypt_commit(batch, skb, len);
	if (seg->index < seg->count)
		return;

	__skb_unlink(skb, &batch->in);
	if (likely(out))
		ovpn_tx_consume_plain(batch->queue->peer, out, skb);
	else
		consume_skb(skb);
}

bool ovpn_encrypt_batch(struct ovpn_batch *batch)
{
	struct sk_buff *skb;
	int err;

	while ((skb = skb_peek(&batch->in))) {
		err = ovpn_encrypt_record(batch, skb);
		if (unlikely(err == -EINPROGRESS))
			return false;
		ovpn_encrypt_record_done(batch, err);
	}
	return true;
}

void ovpn_tx_drop(struct ovpn_peer *peer, struct sk_buff *skb, enum ovpn_drop why)
{
	ovpn_count_drop(peer, why, ovpn_tx_cb(skb)->stats.link_packets);
	ovpn_tx_free_plain(ovpn_tx_cb(skb)->plain);
	kfree_skb(skb);
}

void ovpn_tx_drop_all(struct ovpn_peer *peer, struct sk_buff_head *skbs,
		      enum ovpn_drop why)
{
	struct sk_buff *skb;

	while ((skb = __skb_dequeue(skbs)))
		ovpn_tx_drop(peer, skb, why);
}
