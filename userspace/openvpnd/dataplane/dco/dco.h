/* SPDX-License-Identifier: MIT */
/* Private to the DCO data plane, which drives the kernel module over netlink. */
#ifndef OPENVPND_DATAPLANE_DCO_DCO_H
#define OPENVPND_DATAPLANE_DCO_DCO_H

#include <errno.h>

#include "common/macros.h"
#include "dataplane/common.h"
#include "dataplane/routes.h"

struct dco_peer {
	struct dataplane_peer base;
	/*
	 * Random, so that a notification about an earlier peer with this id, or about
	 * another program's peer, does not match.
	 */
	uint64_t cookie;
	struct dco_peer *prev, *next;
	bool has_traffic;
	struct traffic traffic;

	/* From the latest peer dump; see dco_resync() */
	bool listed;
	struct path listed_path;
	int listed_rekey_id;	/* the key id that needs a rekey, or -1 */
};

struct dco {
	struct dataplane plane;
	struct dataplane_spec spec;

	/* Each use has its own socket, so that a flood on one loses nothing on another. */
	struct ovpn_genl *requests, *ntf_sock, *ctrl_sock;
	struct ovpn_rtnl *link_requests, *link_events;
	struct watch *ntf_watch, *ctrl_watch, *link_watch;
	struct timer *resync;

	struct timer *compression_poll;
	unsigned int framed_peers;	/* they have compression framing */
	uint64_t compressed_drops;	/* of the device, at the last poll */
	int tun_fd;			/* for ->replace_with_tun(), or -1 */

	struct ovpn_dev dev;
	char name[IF_NAMESIZE];
	unsigned int moves;		/* namespace moves; @dev alone misses a round trip */
	bool owns_link;
	bool ntf_lost;

	struct routes routes;
	struct dco_peer *peers;
	struct dco_peer *next_to_report;	/* survives deletions during a walk */
	void *peers_by_cookie;	/* tsearch() */
};

static inline struct dco *to_dco(struct dataplane *plane)
{
	return container_of(plane, struct dco, plane);
}

/* link.c: the network device */

/* Creates the device that 'dev' names, or adopts an existing one. Logs why it fails. */
bool dco_link_open(struct dco *dco);
void dco_link_set_alias(struct dco *dco);
void dco_link_close(struct dco *dco);
bool dco_link_bring_up(struct dataplane *plane, unsigned int mtu);
void dco_link_follow_moves(struct dataplane *plane);
void dco_link_event(const struct ovpn_link_event *event, void *arg);
void dco_link_ready(void *arg);
/* Call when the device was not found. Waits for a move in progress, and follows it. */
bool dco_link_has_moved(struct dco *dco);
bool dco_link_exists(struct dco *dco);
const char *dco_link_advice_for_tun(struct dataplane *plane);
struct dataplane *dco_link_replace_with_tun(struct dataplane *plane);

/* compressed.c: finds the peers that send compressed packets */
void dco_compression_add_peer(struct dco *dco, const struct dco_peer *peer);
void dco_compression_delete_peer(struct dco *dco, const struct dco_peer *peer);
void dco_compression_poll(void *arg);

/* dco.c: peers */
struct dco_peer *dco_peer_find(struct dco *dco, uint64_t cookie);
void dco_peer_save_traffic(struct dco_peer *peer,
			   const struct ovpn_counters *counters);

/* notify.c: messages from the module */
void dco_notification(const struct ovpn_notification *ntf, void *arg);
void dco_ntf_ready(void *arg);
void dco_control_packet(const struct ovpn_notification *ntf, void *arg);
void dco_control_ready(void *arg);
void dco_resync(void *arg);

/*
 * Runs ovpn_@call() on the device. If the device has changed namespace and the link event
 * has not been read yet, the request fails; it is then repeated in the new namespace.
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
