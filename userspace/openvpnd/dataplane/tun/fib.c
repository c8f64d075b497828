// SPDX-License-Identifier: MIT
/*
 * Asks the kernel for the gateway of an address, because a tun device does not pass on a
 * packet's route. Answers are cached until any route changes. Nothing lists the routes, so
 * the cost does not depend on how many there are.
 *
 * The kernel answers during the request and without the RTNL lock, so the loop never waits.
 * But a request takes three system calls, and a peer chooses the addresses in its packets,
 * so each peer has a quota. The host has none, or one peer could use it up for all by having
 * the host forward its packets.
 */
#include <errno.h>
#include <openssl/rand.h>
#include <stdlib.h>

#include "dataplane/tun/tun.h"
#include "util/log.h"

#define CACHE_SET_BITS	12
#define CACHE_WAYS	4
/* The requests that a peer may cause in each period. */
#define QUOTA		4096
#define QUOTA_PERIOD_MS	1000

struct fib_answer {
	uint64_t generation;
	uint64_t asked_at;
	struct ovpn_ip ip;
	struct ovpn_ip gateway;		/* none unless it is on our device */
	const void *iroute_peer;	/* whose iroute had @ip then; only for comparing */
};

struct tun_fib {
	struct ovpn_rtnl *changes;
	struct watch *watch;
	uint64_t generation;		/* of the answers that still hold */
	uint64_t hash_key[5];
	/* Each set has its most recently used answer first. */
	struct fib_answer cache[TUN_LOOKUPS][1 << CACHE_SET_BITS][CACHE_WAYS];
};

void tun_fib_invalidate(struct tun *tun)
{
	if (tun->fib)
		tun->fib->generation++;
}

static void routes_changed(void *arg)
{
	struct tun *tun = arg;

	ovpn_rtnl_dispatch(tun->fib->changes);
	tun_fib_invalidate(tun);
}

/* Multiply-shift with a secret key, so that a peer cannot aim at another's answers. */
static size_t hash(const struct tun_fib *fib, const struct ovpn_ip *ip)
{
	uint64_t sum = fib->hash_key[4];

	for (size_t i = 0; i < ovpn_ip_len(ip) / 4; i++)
		sum += fib->hash_key[i] * ntohl(ip->v6.s6_addr32[i]);
	/* Without more mixing, some keys put a subnet's addresses into few sets. */
	sum = (sum ^ sum >> 32) * 0x9e3779b97f4a7c15;
	return sum >> (64 - CACHE_SET_BITS);
}

static bool use_quota(struct tun_peer *peer, unsigned int limit)
{
	struct tun_fib_quota *quota = &peer->fib_quota;
	uint64_t now = tun_now(peer->tun);

	if (now - quota->since >= QUOTA_PERIOD_MS) {
		quota->since = now;
		quota->used = 0;
	}
	if (quota->used >= limit)
		return false;
	quota->used++;
	return true;
}

static bool may_ask(struct tun_peer *sender)
{
	if (!sender || use_quota(sender, QUOTA))
		return true;
	if (!sender->fib_quota.warned)
		log_warn("peer %u needs more than %d route lookups a second; dropping its packets from new addresses",
			 sender->base.spec.id, QUOTA);
	sender->fib_quota.warned = true;
	return false;
}

/*
 * Routes that change often must cost a busy peer no packets. So renewals leave half of its
 * quota for new addresses, and beyond that each answer is renewed once in a period.
 */
static bool may_renew(struct tun_peer *sender, const struct fib_answer *answer)
{
	return !sender || tun_now(sender->tun) - answer->asked_at >= QUOTA_PERIOD_MS ||
	       use_quota(sender, QUOTA / 2);
}

/* A peer can put off renewals by using its quota, and must not keep a network that way. */
static bool iroute_has_moved(struct tun *tun, const struct fib_answer *answer)
{
	return answer->generation != tun->fib->generation && answer->gateway.family &&
	       answer->iroute_peer != routes_lookup(&tun->routes, &answer->ip);
}

/* As in the module, only a packet that may be relayed can take a route through any device. */
static bool ask_kernel(struct tun *tun, enum tun_lookup lookup, struct fib_answer *answer)
{
	uint32_t through = lookup == TUN_LOOKUP_RELAY ? 0 : tun->plane.ifindex;
	struct ovpn_route route;
	int err = ovpn_route_get_through(tun->link_requests, &answer->ip, through, &route);

	if (!err && route.ifindex == tun->plane.ifindex)
		answer->gateway = route.gateway;
	/* Other errors mean that there is no route, or one that rejects packets. */
	return err != -ENOBUFS && err != -ENOMEM;
}

bool tun_fib_gateway(struct tun *tun, struct tun_peer *sender, enum tun_lookup lookup,
		     const struct ovpn_ip *ip, struct ovpn_ip *gateway)
{
	struct tun_fib *fib = tun->fib;
	struct fib_answer *set, answer;
	size_t way = 0;
	bool known;

	*gateway = (struct ovpn_ip){};
	if (tun->plane.moved_away)
		return true;

	set = fib->cache[lookup][hash(fib, ip)];
	while (way < CACHE_WAYS - 1 && !ip_equal(&set[way].ip, ip))
		way++;
	answer = set[way];
	known = ip_equal(&answer.ip, ip) && !iroute_has_moved(tun, &answer);
	if (!known && !may_ask(sender))
		return false;
	if (!known || (answer.generation != fib->generation && may_renew(sender, &answer))) {
		answer = (struct fib_answer){
			.generation = fib->generation,
			.asked_at = tun_now(tun),
			.ip = *ip,
			.iroute_peer = routes_lookup(&tun->routes, ip),
		};
		if (!ask_kernel(tun, lookup, &answer))
			return false;
	}
	memmove(set + 1, set, way * sizeof(*set));
	set[0] = answer;
	*gateway = answer.gateway;
	return true;
}

bool tun_fib_open(struct tun *tun)
{
	struct tun_fib *fib = calloc(1, sizeof(*fib));
	int err = fib ? ovpn_rtnl_open(&fib->changes) : -ENOMEM;

	tun->fib = fib;
	if (!err)
		err = ovpn_rtnl_follow_routes(fib->changes);
	if (!err && RAND_bytes((uint8_t *)fib->hash_key, sizeof(fib->hash_key)) != 1)
		err = -EIO;
	if (!err) {
		fib->watch = watch_new(tun->spec.loop, ovpn_rtnl_fd(fib->changes), UV_READABLE,
				       routes_changed, tun);
		err = fib->watch ? 0 : -ENOMEM;
	}
	if (err)
		errmsg_set(&tun->plane.cause, "cannot follow the host's routes: %s",
			   strerror(-err));
	return !err;
}

void tun_fib_close(struct tun *tun)
{
	if (!tun->fib)
		return;
	watch_free(tun->fib->watch);
	ovpn_rtnl_close(tun->fib->changes);
	free(tun->fib);
}
