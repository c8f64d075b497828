// SPDX-License-Identifier: MIT
/*
 * Asks the kernel for the gateway of an address, because a tun device does not pass on a
 * packet's route. Answers are cached until any route changes. Nothing lists the routes, so
 * the cost does not depend on how many there are.
 */
#include <errno.h>
#include <stdlib.h>

#include "dataplane/tun/tun.h"

#define CACHE_SLOTS 16384

struct fib_answer {
	uint64_t generation;
	struct ovpn_ip ip;
	struct ovpn_ip gateway;		/* none unless it is on our device */
};

struct tun_fib {
	struct ovpn_rtnl *changes;
	struct watch *watch;
	uint64_t generation;		/* of the answers that still hold */
	struct fib_answer cache[CACHE_SLOTS];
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

const struct ovpn_ip *tun_fib_gateway(struct tun *tun, const struct ovpn_ip *ip)
{
	struct tun_fib *fib = tun->fib;
	struct fib_answer *answer;
	struct ovpn_route route;
	unsigned int hash;

	if (tun->plane.moved_away)
		return NULL;

	HASH_VALUE(&ip->v6, ovpn_ip_len(ip), hash);
	answer = &fib->cache[hash % CACHE_SLOTS];
	if (answer->generation != fib->generation || !ip_equal(&answer->ip, ip)) {
		*answer = (struct fib_answer){ .generation = fib->generation, .ip = *ip };
		if (!ovpn_route_get(tun->link_requests, ip, &route) &&
		    route.ifindex == tun->plane.ifindex)
			answer->gateway = route.gateway;
	}
	return answer->gateway.family ? &answer->gateway : NULL;
}

bool tun_fib_open(struct tun *tun)
{
	struct tun_fib *fib = calloc(1, sizeof(*fib));
	int err = fib ? ovpn_rtnl_open(&fib->changes) : -ENOMEM;

	tun->fib = fib;
	if (!err)
		err = ovpn_rtnl_follow_routes(fib->changes);
	if (!err) {
		fib->generation = 1;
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
