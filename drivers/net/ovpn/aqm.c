// SPDX-License-Identifier: GPL-2.0
/* The kernel's CoDel, with a rule for traffic that does not back off.
 *
 * CoDel raises its rate of drops by only 50 a second each second, which is meant
 * for TCP. So once several drops or marks in a row have not emptied the queue,
 * every packet that has waited too long is dropped, for as long as there are such
 * packets.
 */

#include "aqm.h"

__diag_push();
__diag_ignore_all("-Wunused-function", "The header defines more than we need");
#include <net/codel_impl.h>
__diag_pop();

/* CoDel gets this far about 330 ms after the queue has formed. */
#define OVPN_AQM_IGNORED_SIGNALS 4

static u32 ovpn_aqm_len(const struct sk_buff *skb)
{
	return skb->len;
}

/* Whether to drop the packet that CoDel has just let pass. */
static bool ovpn_aqm_is_overdue(struct ovpn_aqm *aqm, const struct codel_params *params,
				u32 backlog)
{
	const struct codel_vars *codel = &aqm->codel;
	codel_time_t now;

	if (backlog <= params->mtu ||
	    codel_time_before(codel->ldelay, params->target + params->target / 4))
		return false;

	now = codel_get_time();
	if ((!codel->dropping || codel->count < OVPN_AQM_IGNORED_SIGNALS) &&
	    (!aqm->last_overload || now - aqm->last_overload > params->interval))
		return false;

	aqm->last_overload = now ?: 1;
	return true;
}

/**
 * ovpn_aqm_dequeue - take the next packet that is not dropped
 * @aqm: the queue's state
 * @ops: its kind
 * @context: for @ops
 * @backlog: the bytes in the queue, which may change during the call
 *
 * Return: the packet, or NULL if none is left.
 */
struct sk_buff *ovpn_aqm_dequeue(struct ovpn_aqm *aqm, const struct ovpn_aqm_ops *ops,
				 void *context, u32 *backlog)
{
	struct codel_stats stats = {};
	struct codel_params params;
	struct sk_buff *skb;

	codel_params_init(&params);
	params.mtu = ops->min_backlog;
	params.ecn = ops->ecn;
	for (;;) {
		skb = codel_dequeue(context, backlog, &params, &aqm->codel, &stats, ovpn_aqm_len,
				    ops->time, ops->drop, ops->dequeue);
		if (!skb || !ovpn_aqm_is_overdue(aqm, &params, *backlog))
			return skb;
		ops->drop(skb, context);
	}
}
