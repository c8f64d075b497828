// SPDX-License-Identifier: GPL-2.0
/* The remote addresses of a UDP socket's peers, and floating between them.
 *
 * An address belongs to one peer at a time. User space may give it to another
 * peer, as when a client restarts. A received packet may not, or one client
 * could capture the control channel of another by forging its source address.
 */

#include <linux/rhashtable.h>

#include "device.h"
#include "peer.h"
#include "udp.h"

/* Each float frees an endpoint through RCU and notifies the daemon, so limit
 * how often a peer can cause one.
 */
#define OVPN_FLOAT_BURST	16
#define OVPN_FLOAT_RATE	16

static const struct rhashtable_params ovpn_endpoint_params = {
	.key_offset = offsetof(struct ovpn_endpoint, path),
	.key_len = offsetofend(struct ovpn_path, zero),
	.head_offset = offsetof(struct ovpn_endpoint, node),
	.automatic_shrinking = true,
};

int ovpn_endpoint_table_init(struct ovpn_udp *udp)
{
	return rhashtable_init(&udp->endpoints, &ovpn_endpoint_params);
}

static struct ovpn_endpoint *ovpn_endpoint_find(struct ovpn_udp *udp,
						const struct ovpn_path *path)
{
	return rhashtable_lookup_fast(&udp->endpoints, path, ovpn_endpoint_params);
}

struct ovpn_peer *ovpn_endpoint_owner(struct ovpn_udp *udp,
				      const struct ovpn_path *path)
{
	const struct ovpn_endpoint *endpoint = ovpn_endpoint_find(udp, path);

	return endpoint ? endpoint->peer : NULL;
}

void ovpn_endpoint_get_path(struct ovpn_peer *peer, struct ovpn_path *path)
{
	rcu_read_lock();
	*path = rcu_dereference(peer->endpoint)->path;
	rcu_read_unlock();
}

static struct ovpn_endpoint *ovpn_endpoint_locked(struct ovpn_peer *peer)
{
	return rcu_dereference_protected(peer->endpoint,
					 lockdep_is_held(&peer->udp->lock));
}

static void ovpn_endpoint_unhash(struct ovpn_udp *udp, struct ovpn_endpoint *endpoint)
{
	if (!endpoint->hashed)
		return;

	rhashtable_remove_fast(&udp->endpoints, &endpoint->node, ovpn_endpoint_params);
	WRITE_ONCE(endpoint->hashed, false);
}

/* Moves the peer, and takes the address from whoever holds it. */
static int ovpn_endpoint_replace(struct ovpn_peer *peer, struct ovpn_endpoint *new)
{
	struct ovpn_endpoint *holder, *old = ovpn_endpoint_locked(peer);
	struct ovpn_udp *udp = peer->udp;
	int err;

	new->peer = peer;
	new->hashed = true;
	new->serial = old ? old->serial + 1 : 0;

	holder = ovpn_endpoint_find(udp, &new->path);
	if (holder)
		err = rhashtable_replace_fast(&udp->endpoints, &holder->node,
					      &new->node, ovpn_endpoint_params);
	else
		err = rhashtable_insert_fast(&udp->endpoints, &new->node,
					     ovpn_endpoint_params);
	if (err)
		return -ENOMEM;

	if (holder)
		WRITE_ONCE(holder->hashed, false);
	rcu_assign_pointer(peer->endpoint, new);
	if (old) {
		ovpn_endpoint_unhash(udp, old);
		kfree_rcu(old, rcu);
	}
	return 0;
}

int ovpn_endpoint_set(struct ovpn_peer *peer, const struct ovpn_path *path)
{
	struct ovpn_endpoint *endpoint;
	int err;

	if (!ovpn_udp_can_reach(peer->sk, &path->remote))
		return -EAFNOSUPPORT;

	endpoint = kzalloc(sizeof(*endpoint), GFP_KERNEL_ACCOUNT);
	if (!endpoint)
		return -ENOMEM;

	endpoint->path = *path;
	endpoint->pinned = !ipv6_addr_any(&path->local);

	spin_lock_bh(&peer->udp->lock);
	err = ovpn_endpoint_replace(peer, endpoint);
	spin_unlock_bh(&peer->udp->lock);
	if (err)
		kfree(endpoint);
	return err;
}

/* Frees the address of a removed peer for others. The peer keeps its endpoint,
 * to send the batches that are still in flight.
 */
void ovpn_endpoint_release(struct ovpn_peer *peer)
{
	spin_lock_bh(&peer->udp->lock);
	ovpn_endpoint_unhash(peer->udp, ovpn_endpoint_locked(peer));
	spin_unlock_bh(&peer->udp->lock);
}

static noinline void ovpn_endpoint_move(struct ovpn_peer *peer,
					const struct ovpn_path *path)
{
	struct ovpn_peer *holder = ovpn_endpoint_owner(peer->udp, path);
	struct ovpn_endpoint *endpoint;
	bool floats, moved = false;

	if ((holder && holder != peer) ||
	    !ovpn_ratelimit_allow(&peer->float_ratelimit, OVPN_FLOAT_BURST, OVPN_FLOAT_RATE))
		return;

	endpoint = kzalloc(sizeof(*endpoint), GFP_ATOMIC | __GFP_NOWARN);
	if (!endpoint)
		return;

	endpoint->path = *path;
	/* A server answers from the address that the peer sent to. A client
	 * does so only if that is not the routes' choice, so that it can follow
	 * its routes to another uplink.
	 */
	endpoint->pinned = peer->ovpn->mode == OVPN_MODE_MP ||
			   !ovpn_udp_source_is_default(peer, path);

	spin_lock(&peer->udp->lock);
	floats = !ovpn_path_same_remote(path, &ovpn_endpoint_locked(peer)->path);
	holder = ovpn_endpoint_owner(peer->udp, path);
	if (!ovpn_peer_is_removed(peer) && (!holder || holder == peer))
		moved = !ovpn_endpoint_replace(peer, endpoint);
	spin_unlock(&peer->udp->lock);

	if (!moved) {
		kfree(endpoint);
	} else if (floats) {
		ovpn_count_event(peer->ovpn, OVPN_EVENT_FLOATS, 1);
		ovpn_peer_request_float_ntf(peer);
	}
}

/* Floats the peer if @path has changed. The caller has authenticated a record
 * from @path, with the highest packet id so far.
 */
void ovpn_endpoint_follow(struct ovpn_peer *peer, const struct ovpn_path *path)
{
	const struct ovpn_endpoint *endpoint = rcu_dereference(peer->endpoint);

	if (likely(ovpn_path_equal(path, &endpoint->path) && READ_ONCE(endpoint->hashed)))
		return;

	if (!READ_ONCE(peer->options.no_float) ||
	    ovpn_path_same_remote(path, &endpoint->path))
		ovpn_endpoint_move(peer, path);
}
