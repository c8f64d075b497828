/* SPDX-License-Identifier: MIT */
/* What the files of the kernel data plane share. */
#ifndef OPENVPND_DATAPLANE_DCO_DCO_H
#define OPENVPND_DATAPLANE_DCO_DCO_H

#include <errno.h>

#include "common/macros.h"
#include "dataplane/dataplane.h"
#include "dataplane/routes.h"

struct dataplane_peer {
	/* Random, so that no notice about another's peer is taken for ours. */
	uint64_t cookie;
	struct dataplane_peer *prev, *next;
	struct peer_spec spec;
	struct route_owner routes;
	bool gone;
	bool has_traffic;
	struct traffic traffic;

	/* What the latest dump said */
	bool listed;
	struct path listed_path;
	int listed_worn_key;	/* or -1 */
};

struct dco {
	struct dataplane plane;
	struct dataplane_spec spec;

	/* A socket for each job, so that a flood of one cannot lose another. */
	struct ovpn_genl *requests, *notices, *control;
	struct ovpn_rtnl *link_requests, *link_events;
	struct watch *notices_watch, *control_watch, *link_watch;
	struct timer *resync;

	struct ovpn_dev dev;
	char name[IF_NAMESIZE];
	unsigned int moves;		/* it may be back where it was */
	bool owns_link;
	bool missed_notices;

	struct routes routes;
	struct dataplane_peer *peers;
	struct dataplane_peer *next_to_report;	/* survives deletions during a walk */
	void *peers_by_cookie;	/* tsearch() */
};

static inline struct dco *to_dco(struct dataplane *plane)
{
	return container_of(plane, struct dco, plane);
}

/* dco_link.c. The first logs why it fails. */
bool dco_link_claim(struct dco *dco);
void dco_link_mark(struct dco *dco);
void dco_link_release(struct dco *dco);
bool dco_link_bring_up(struct dataplane *plane, unsigned int mtu);
void dco_link_follow_moves(struct dataplane *plane);
void dco_link_event(const struct ovpn_link_event *event, void *arg);
void dco_link_ready(void *arg);
/* For when the device was not found: follows a move, even one under way. */
bool dco_link_has_moved(struct dco *dco);
bool dco_link_exists(struct dco *dco);

/* dco_peer.c */
extern const struct dataplane_ops dco_ops;
struct dataplane_peer *dco_peer_find(struct dco *dco, uint64_t cookie);
void dco_peer_note_traffic(struct dataplane_peer *peer,
			   const struct ovpn_counters *counters);

/* dco_notice.c */
void dco_notice(const struct ovpn_notice *notice, void *arg);
void dco_notices_ready(void *arg);
void dco_control_packet(const struct ovpn_notice *notice, void *arg);
void dco_control_ready(void *arg);
void dco_resync(void *arg);

/* dco.c */
bool dco_reload(struct dataplane *plane, const struct config *config);
void dco_close(struct dataplane *plane);

/*
 * Runs ovpn_@call() on our device. A request can overtake the news that the
 * device has moved, and is then made again.
 */
#define dco_request(dco, call, ...) ({						\
	int err_;								\
										\
	do									\
		err_ = ovpn_##call((dco)->requests, &(dco)->dev, __VA_ARGS__);	\
	while ((err_ == -ENODEV || err_ == -EINVAL) && dco_link_has_moved(dco));	\
	err_;									\
})

#endif
