/* SPDX-License-Identifier: MIT */
/*
 * The interface of a data plane, which owns the network device, encrypts and decrypts the
 * data channel, and holds the peers and their keys. dco/ implements it with the kernel
 * module, and tun/ in user space.
 */
#ifndef OPENVPND_DATAPLANE_DATAPLANE_H
#define OPENVPND_DATAPLANE_DATAPLANE_H

#include "libovpn/genl.h"
#include "proto/keys.h"
#include "transport/transport.h"

struct dataplane;
struct dataplane_peer;

/* A peer's counters: the IP packets inside the tunnel, and the records outside it. */
struct traffic {
	uint64_t rx_bytes, rx_packets;
	uint64_t tx_bytes, tx_packets;
	/* Data channel records, including pings, without their outer headers */
	uint64_t link_rx_bytes, link_tx_bytes;
};

struct traffic traffic_from(const struct ovpn_counters *counters);

static inline void traffic_add(struct traffic *sum, const struct traffic *traffic)
{
	sum->rx_bytes += traffic->rx_bytes;
	sum->rx_packets += traffic->rx_packets;
	sum->tx_bytes += traffic->tx_bytes;
	sum->tx_packets += traffic->tx_packets;
	sum->link_rx_bytes += traffic->link_rx_bytes;
	sum->link_tx_bytes += traffic->link_tx_bytes;
}

/* A reason for ->gone() besides enum ovpn_del_peer_reason: the notification was lost. */
#define PEER_GONE_REASON_LOST UINT_MAX

/*
 * The metric of an iroute's kernel route. A 'route' for the same network needs a higher
 * metric, so that the iroute wins.
 */
#define DATAPLANE_ROUTE_METRIC 100

/* The callbacks never run inside a call to the data plane, and may delete any peer. */
struct peer_events {
	/* The peer has stopped carrying packets. The owner must call ->delete_peer(). */
	void (*gone)(void *owner, unsigned int reason);
	/* The peer now sends from another address or port. */
	void (*floated)(void *owner, const struct path *path);
	/* The key has reached its soft limit, and the owner should renegotiate. */
	void (*key_needs_rekey)(void *owner, uint8_t key_id);
	/* A compressed packet from the peer has been dropped. It runs at most once. */
	void (*compressed)(void *owner);
};

struct peer_spec {
	uint32_t id;
	/* Outlives the peer. Its ->packet() callback still gets the control packets. */
	struct transport *transport;
	struct path path;
	struct ovpn_ip vpn_ipv4, vpn_ipv6;
	unsigned int ping_interval, ping_timeout;
	uint16_t mss;
	enum ovpn_framing framing;
	bool data_v1, passtos, may_float;
	/* Only with ->has_legacy_formats. @max_packet bounds reassembly and decompression. */
	struct proto_fragment fragment;
	bool decompress;
	unsigned int max_packet;
	/* The usage at which a key needs a rekey or a new epoch; 0 for the protocol's limit. */
	uint64_t soft_limit_packets, soft_limit_bytes;
	const struct peer_events *events;
	void *owner;
};

/* The members of struct peer_spec that a PUSH_UPDATE can change. */
struct peer_update {
	unsigned int ping_interval, ping_timeout;
	uint16_t mss;
	unsigned int max_packet;
};

/* A call that returns false or NULL has left its reason in @plane->cause. */
struct dataplane_ops {
	/* The caller must have deleted every peer. */
	void (*close)(struct dataplane *plane);
	bool (*bring_up)(struct dataplane *plane, unsigned int mtu);
	/* Updates @plane->moved_away, after waiting for any namespace move in progress. */
	void (*follow_moves)(struct dataplane *plane);
	/*
	 * Applies a server's reloaded config: 'client-to-client', and the server's own
	 * subnets and routes, which take precedence over a client's wider iroute.
	 */
	bool (*reload)(struct dataplane *plane, const struct config *config);

	struct dataplane_peer *(*add_peer)(struct dataplane *plane,
					   const struct peer_spec *spec);
	/* Always frees @peer. False only if its final counters are lost. */
	bool (*delete_peer)(struct dataplane *plane, struct dataplane_peer *peer,
			    struct traffic *traffic);
	bool (*set_mss)(struct dataplane *plane, struct dataplane_peer *peer, uint16_t mss);
	bool (*update_peer)(struct dataplane *plane, struct dataplane_peer *peer,
			    const struct peer_update *update);
	/* Changes a server's peer's VPN addresses. Its iroutes follow. */
	bool (*set_addresses)(struct dataplane *plane, struct dataplane_peer *peer,
			      const struct ovpn_ip *vpn_ipv4, const struct ovpn_ip *vpn_ipv6);
	bool (*send_control)(struct dataplane *plane, struct dataplane_peer *peer,
			     const uint8_t *packet, size_t len);
	/* Sends the data channel's explicit-exit-notify message. */
	bool (*send_exit)(struct dataplane *plane, struct dataplane_peer *peer);

	bool (*install_key)(struct dataplane *plane, struct dataplane_peer *peer,
			    enum ovpn_key_slot slot,
			    const struct proto_data_key *key);
	bool (*swap_keys)(struct dataplane *plane, struct dataplane_peer *peer);
	/* Deletes the key in the secondary slot. */
	bool (*retire_key)(struct dataplane *plane, struct dataplane_peer *peer);

	/*
	 * Adds an iroute: packets for @network go to @peer, and the kernel gets a route to
	 * the device with DATAPLANE_ROUTE_METRIC. It lasts until ->delete_route() or
	 * ->delete_peer(). If several peers add the same network, the latest one gets it.
	 */
	bool (*add_route)(struct dataplane *plane, struct dataplane_peer *peer,
			  const struct ip_prefix *network);
	/* Deletes all routes of @peer if @network is NULL. */
	void (*delete_route)(struct dataplane *plane, struct dataplane_peer *peer,
			     const struct ip_prefix *network);

	/* Current state and counters. libovpn/names.h has the counters' names. */
	bool (*peer_info)(struct dataplane *plane, struct dataplane_peer *peer,
			  struct ovpn_peer_info *info);
	bool (*device_info)(struct dataplane *plane, struct ovpn_device_info *info);

	/*
	 * Only a plane without ->has_legacy_formats has these two. The first returns NULL if
	 * the second may be called, and otherwise what the administrator must do to get tun.
	 */
	const char *(*advice_for_tun)(struct dataplane *plane);
	/*
	 * Deletes the device, which must have no peers, and returns a tun plane whose device
	 * has the same name. It needs only CAP_NET_ADMIN. On failure it logs why and returns
	 * NULL. The caller must still close @plane.
	 */
	struct dataplane *(*replace_with_tun)(struct dataplane *plane);
};

struct dataplane {
	const struct dataplane_ops *ops;
	const char *name;	/* "dco" or "tun", for logs and status */
	bool has_epochs;
	bool has_legacy_formats;	/* AES-CBC, "fragment" and decompression */
	uint32_t ifindex;
	/* The device is in another network namespace, so the daemon no longer configures it. */
	bool moved_away;
	/*
	 * Kernel routes of deleted peers are still being removed. Until that is done, another
	 * peer that got the VPN address of one of them would get its traffic too.
	 */
	bool has_stale_routes;
	struct errmsg cause;
	/* Optional. On tun, gets the notifications that the module would multicast. */
	ovpn_notification_fn on_notification;
	void *notification_arg;
};

struct dataplane_spec {
	uv_loop_t *loop;
	const struct config *config;
	/* Called when the device has been deleted. The data plane has logged that already. */
	event_fn lost;
	void *owner;
};

/*
 * Opens the data plane that 'dco' or 'disable-dco' selects. With neither option, uses the
 * module if it is available and can run the config, and tun otherwise. Logs why it fails.
 * The caller must close every transport before it closes the data plane.
 */
struct dataplane *dataplane_open(const struct dataplane_spec *spec);

/* The implementations that dataplane_open() chooses between. */
struct dataplane *dco_open(const struct dataplane_spec *spec);
struct dataplane *tun_open(const struct dataplane_spec *spec);

/* Opens /dev/net/tun, which may be out of reach after "chroot" or "user". -1 sets errno. */
int tun_open_clone_device(void);
/* As tun_open(), for the device @name. It takes over @fd, from tun_open_clone_device(). */
struct dataplane *tun_open_named(const struct dataplane_spec *spec, int fd, const char *name);

#endif
