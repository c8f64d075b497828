/* SPDX-License-Identifier: MIT */
/* What carries users' packets: a device, its peers and their keys. */
#ifndef OPENVPND_DATAPLANE_DATAPLANE_H
#define OPENVPND_DATAPLANE_DATAPLANE_H

#include "libovpn/genl.h"
#include "proto/keys.h"
#include "transport/transport.h"

struct dataplane;
struct dataplane_peer;

/* Bytes and packets of users, as they enter and leave the tunnel. */
struct traffic {
	uint64_t rx_bytes, rx_packets;
	uint64_t tx_bytes, tx_packets;
	/* The records that carried them, and pings, without outer headers */
	uint64_t link_rx_bytes, link_tx_bytes;
};

struct traffic traffic_from(const struct ovpn_counters *counters);

/* Beside enum ovpn_del_peer_reason: the notice with the reason was lost. */
#define PEER_GONE_UNHEARD UINT_MAX

/* A route that covers clients' networks must have a higher one to yield to them. */
#define DATAPLANE_ROUTE_METRIC 100

/* These never run inside a call to the data plane, and may delete any peer. */
struct peer_events {
	/* It carries nothing any more, and the owner must delete it. */
	void (*gone)(void *owner, unsigned int reason);
	void (*floated)(void *owner, const struct path *path);
	void (*key_needs_rekey)(void *owner, uint8_t key_id);
};

struct peer_spec {
	uint32_t id;
	/* Outlives the peer, and goes on being told of its control packets. */
	struct transport *transport;
	struct path path;
	struct ovpn_ip vpn_ipv4, vpn_ipv6;
	unsigned int ping_interval, ping_timeout;
	uint16_t mss;
	enum ovpn_framing framing;
	bool data_v1, passtos, may_float;
	/* When a key counts as worn; 0 leaves that to the protocol. */
	uint64_t soft_limit_packets, soft_limit_bytes;
	const struct peer_events *events;
	void *owner;
};

/* A call that returns false or NULL has left its reason in @plane->cause. */
struct dataplane_ops {
	/* Every peer has been deleted by now. */
	void (*close)(struct dataplane *plane);
	bool (*bring_up)(struct dataplane *plane, unsigned int mtu);
	/* Brings @plane->moved_away up to date, even for a move under way. */
	void (*follow_moves)(struct dataplane *plane);
	/*
	 * Takes in a server's new config: client-to-client, and its own subnets
	 * and routes, which a wider network behind a client does not cover.
	 */
	bool (*reload)(struct dataplane *plane, const struct config *config);

	struct dataplane_peer *(*add_peer)(struct dataplane *plane,
					   const struct peer_spec *spec);
	/* Always frees @peer. False only if its final counters are lost. */
	bool (*delete_peer)(struct dataplane *plane, struct dataplane_peer *peer,
			    struct traffic *traffic);
	bool (*set_mss)(struct dataplane *plane, struct dataplane_peer *peer, uint16_t mss);
	bool (*send_control)(struct dataplane *plane, struct dataplane_peer *peer,
			     const uint8_t *packet, size_t len);
	bool (*send_exit)(struct dataplane *plane, struct dataplane_peer *peer);

	bool (*install_key)(struct dataplane *plane, struct dataplane_peer *peer,
			    enum ovpn_key_slot slot,
			    const struct proto_data_key *key);
	bool (*swap_keys)(struct dataplane *plane, struct dataplane_peer *peer);
	bool (*retire_key)(struct dataplane *plane, struct dataplane_peer *peer);

	/*
	 * Puts a network behind a peer of a server, and routes it to the device
	 * with DATAPLANE_ROUTE_METRIC, until this is undone or the peer is
	 * deleted. Of several peers with the same network, the latest has it.
	 */
	bool (*add_route)(struct dataplane *plane, struct dataplane_peer *peer,
			  const struct ip_prefix *network);
	void (*delete_route)(struct dataplane *plane, struct dataplane_peer *peer,
			     const struct ip_prefix *network);

	/* The state and counters of this moment; libovpn/names.h names them. */
	bool (*peer_info)(struct dataplane *plane, struct dataplane_peer *peer,
			  struct ovpn_peer_info *info);
	bool (*device_info)(struct dataplane *plane, struct ovpn_device_info *info);
};

struct dataplane {
	const struct dataplane_ops *ops;
	const char *name;	/* "dco" or "tun", for logs and status */
	bool has_epochs;
	uint32_t ifindex;
	/* In another namespace, whose owner sets it up from then on. */
	bool moved_away;
	struct errmsg cause;
};

struct dataplane_spec {
	uv_loop_t *loop;
	const struct config *config;
	/* The device has been deleted, which has been logged. */
	event_fn lost;
	void *owner;
};

/*
 * The module or tun, as 'dco' and 'disable-dco' say; with neither, the module
 * if it is there. Logs why it fails. Every transport is closed before it is.
 */
struct dataplane *dataplane_open(const struct dataplane_spec *spec);

/* The two that it chooses from. */
struct dataplane *dco_open(const struct dataplane_spec *spec);
struct dataplane *tun_open(const struct dataplane_spec *spec);

#endif
