/* SPDX-License-Identifier: MIT */
/*
 * Private to the tun data plane, which runs the data channel in user space.
 *
 * Transmit: tx.c reads the tun device, segment.c splits GSO packets, record.c encrypts,
 * and udp.c or tcp.c sends. Receive: udp.c or tcp.c reads the socket, rx.c has record.c
 * decrypt, and coalesce.c merges TCP segments for one write to the device.
 *
 * The legacy formats branch off that path: cbc.c stands in for aead.c, fragment.c splits
 * and reassembles plaintexts, and decompress.c expands them.
 *
 * Packets are batched in tun->tx_batch and tun->rx_batch, which point to peers.
 * tun_flush() empties both before control returns to the event loop or goes to a peer's
 * owner. So no packet waits for a batch to fill, and an owner may delete any peer.
 */
#ifndef OPENVPND_DATAPLANE_TUN_TUN_H
#define OPENVPND_DATAPLANE_TUN_TUN_H

#include <uthash.h>

#include "common/macros.h"
#include "dataplane/common.h"
#include "dataplane/routes.h"
#include "dataplane/tun/coalesce.h"
#include "dataplane/tun/fragment.h"
#include "dataplane/tun/record.h"
#include "transport/udp.h"

/* Holds the largest packet, as a record with its length prefix. */
#define TUN_BUFFER_LEN		(66 * 1024)
#define TUN_RECEIVE_BUFFERS	16

struct tun_fib;
struct tun_inspector;
struct tun_multicast_packet;
struct tun_peer;
struct tun_stream;

struct tun_address {
	struct ovpn_ip ip;
	struct tun_peer *peer;		/* NULL unless it is in the table */
	UT_hash_handle hh;
};

/* The packets of the host, or of one peer, that have not been copied to every peer yet. */
struct tun_multicast_queue {
	struct tun_multicast_packet *packets;
	size_t bytes;
	struct tun_peer *next_peer;	/* to get the first packet */
	struct tun_multicast_queue *prev, *next;
};

/* Limits the route lookups that a peer's packets cause. */
struct tun_fib_quota {
	uint64_t since;
	unsigned int used;
	bool warned;
};

struct tun_peer {
	struct dataplane_peer base;
	struct tun *tun;
	uint64_t serial;	/* never used twice; ovpnctl shows it as "cookie" */
	uint16_t local_port;
	UT_hash_handle hh;	/* by id */
	struct tun_address addresses[2];
	bool endpoint_indexed;	/* it is in tun->peers_by_endpoint */
	struct tun_stream *stream;	/* NULL on UDP */

	struct record_format format;
	struct data_key *keys[OVPN_KEY_SLOTS];
	struct ovpn_counters counters;
	struct tun_multicast_queue multicast;
	struct tun_fib_quota fib_quota;

	struct timer *work;
	uint64_t last_rx, last_tx;
	bool rx_confirmed;	/* a record from it has authenticated */
	bool work_pending;	/* @work is due at once */
	bool floated;		/* the owner has not been told of a float yet */
	unsigned int gone_reason;

	uint8_t fragment_sequence;	/* of the last packet that was split */
	struct reassembler reassembler;
};

struct tun_batch_stats {
	size_t vpn_bytes, vpn_packets;
	size_t link_bytes, link_packets;
};

/* Records for one peer that will leave in one system call. */
struct tun_tx_batch {
	struct tun_peer *peer;		/* NULL if there are none */
	uint8_t dsfield;
	size_t record_len;	/* of the first record */
	size_t len;
	struct tun_batch_stats stats;
	uint8_t data[TUN_BUFFER_LEN];
};

/* Packets from one peer that will reach the device in one system call. */
struct tun_rx_batch {
	struct tun_peer *peer;		/* NULL if there are none */
	struct coalescer coalescer;
};

struct tun_multicast {
	struct tun_multicast_queue host;
	struct tun_multicast_queue *turns;	/* the peers' queues that are not empty */
	size_t relayed_bytes;			/* in those queues */
	struct timer *timer;
};

/* Which address of which packet is looked up. */
enum tun_lookup {
	TUN_LOOKUP_OUTPUT,	/* the destination of the host's packet */
	TUN_LOOKUP_SOURCE,	/* the source of a peer's packet */
	TUN_LOOKUP_RELAY,	/* the destination of a peer's packet */
	TUN_LOOKUPS
};

struct tun {
	struct dataplane plane;
	struct dataplane_spec spec;
	bool multipeer, client_to_client;

	int fd;
	struct watch *watch;
	struct ovpn_rtnl *link_requests, *link_events;
	struct watch *link_watch;
	char name[IF_NAMESIZE];
	unsigned int mtu;
	bool up;
	bool has_tso, has_udp_gso;
	struct tun_inspector *inspector;

	struct tun_peer *peers;
	struct tun_address *addresses;
	void *peers_by_endpoint;	/* tsearch() */
	struct routes routes;
	struct tun_fib *fib;		/* NULL unless @multipeer */
	struct tun_multicast multicast;
	uint64_t last_serial;
	struct tun_peer *reading;	/* whose TCP stream is being read; NULL once deleted */

	struct ovpn_counters counters;
	uint64_t events[OVPN_EVENT_MAX + 1];

	struct tun_tx_batch tx_batch;
	struct tun_rx_batch rx_batch;
	/* Scratch space for reading the device or a socket. */
	uint8_t buffers[TUN_RECEIVE_BUFFERS][TUN_BUFFER_LEN];
	/* Scratch space for one packet each. A decompressed packet may be relayed in fragments. */
	uint8_t to_fragment[TUN_BUFFER_LEN], decompressed[TUN_BUFFER_LEN];
};

static inline struct tun *to_tun(struct dataplane *plane)
{
	return container_of(plane, struct tun, plane);
}

static inline struct tun_peer *to_tun_peer(struct dataplane_peer *base)
{
	return container_of(base, struct tun_peer, base);
}

static inline uint64_t tun_now(const struct tun *tun)
{
	return uv_now(tun->spec.loop);
}

/* @peer may be NULL. */
static inline void tun_count_drop(struct tun *tun, struct tun_peer *peer,
				  enum ovpn_drop why, size_t count)
{
	tun->counters.drops[why] += count;
	if (peer)
		peer->counters.drops[why] += count;
}

static inline void tun_count(struct tun_peer *peer, unsigned int counter, size_t amount)
{
	peer->tun->counters.traffic[counter] += amount;
	peer->counters.traffic[counter] += amount;
}

/* tun.c */
void tun_flush(struct tun *tun);
/* Fills in the device and the peer, and passes @ntf to the plane's ->on_notification(). */
void tun_notify(const struct tun_peer *peer, struct ovpn_notification *ntf);

/* link.c: the tun device. tun_link_open() logs why it fails. */
bool tun_link_open(struct tun *tun, const char *name);
void tun_link_close(struct tun *tun);
bool tun_link_bring_up(struct dataplane *plane, unsigned int mtu);
void tun_link_follow_moves(struct dataplane *plane);
void tun_link_lost(struct tun *tun);

/* lookup.c: the peer tables. On failure, tun_lookup_add() sets the plane's ->cause. */
bool tun_lookup_add(struct tun_peer *peer);
/* Follows a change of the VPN addresses in its spec. */
bool tun_lookup_readdress(struct tun_peer *peer);
void tun_lookup_delete(struct tun_peer *peer);
struct tun_peer *tun_peer_by_id(struct tun *tun, uint32_t id);
struct tun_peer *tun_peer_by_endpoint(struct tun *tun, struct transport *transport,
				      const struct path *path);
/*
 * The peer whose VPN address is @ip, or else to which it is routed; or NULL. @sender sent the
 * packet, and is NULL for the host.
 */
struct tun_peer *tun_peer_by_address(struct tun *tun, struct tun_peer *sender,
				     enum tun_lookup lookup, const struct ovpn_ip *ip);
/* Floats @peer to @path, from which its newest authenticated record came. */
void tun_peer_update_endpoint(struct tun_peer *peer, const struct path *path);

/* fib.c: the kernel's routes. On failure, tun_fib_open() sets the plane's ->cause. */
bool tun_fib_open(struct tun *tun);
void tun_fib_close(struct tun *tun);
/*
 * Sets @gateway to that of the route to @ip through the device, or to no address. Returns
 * false if there is no answer, as when @sender has used up its quota.
 */
bool tun_fib_gateway(struct tun *tun, struct tun_peer *sender, enum tun_lookup lookup,
		     const struct ovpn_ip *ip, struct ovpn_ip *gateway);
/* For the daemon's own changes, which must hold before their notifications are read. */
void tun_fib_invalidate(struct tun *tun);

/* multicast.c. On failure, tun_multicast_open() sets the plane's ->cause. */
bool tun_multicast_open(struct tun *tun);
void tun_multicast_close(struct tun *tun);
/* Queues a copy of @packet for every peer but @sender, which is NULL for the host. */
void tun_multicast_send(struct tun *tun, struct tun_peer *sender,
			const struct inet_packet *packet);
/* Call it before @peer leaves tun->peers. */
void tun_multicast_forget(struct tun_peer *peer);

/* peer_work.c: keepalive, and the events that are reported later, from the event loop */
void tun_peer_work(void *arg);
void tun_peer_schedule_work(struct tun_peer *peer);
void tun_peer_expire(struct tun_peer *peer, enum ovpn_del_peer_reason reason);

/* tx.c: from the device to a peer */
void tun_tx_ready(void *arg);
void tun_tx_packet(struct tun_peer *peer, const struct inet_packet *packet);
/* Encrypts a ping or an explicit-exit-notify message, and sends it at once. */
bool tun_tx_message(struct tun_peer *peer, const uint8_t *message, size_t len);
void tun_tx_flush(struct tun *tun);

/* rx.c: from a peer to the device */

/* @record must stay valid until tun_flush(). @meta is NULL on TCP. */
void tun_rx_record(struct tun_peer *peer, uint8_t *record, size_t len,
		   const struct udp_meta *meta);
/* Passes a control packet to the transport's owner. @peer may be NULL. */
void tun_rx_control(struct tun *tun, struct tun_peer *peer, struct transport *transport,
		    const uint8_t *packet, size_t len, const struct path *path);
void tun_rx_flush(struct tun *tun);

/* udp.c: records on UDP */

/* Reads @transport from now until it is closed, even when it has no more peers. */
void tun_udp_attach(struct tun *tun, struct transport *transport);
bool tun_udp_has_room(const struct tun_tx_batch *batch, size_t len, uint8_t dsfield);
enum ovpn_drop tun_udp_send(struct tun_tx_batch *batch);

/* tcp.c: records on TCP */
bool tun_tcp_attach(struct tun_peer *peer);
void tun_tcp_detach(struct tun_peer *peer);
bool tun_tcp_is_congested(const struct tun_peer *peer);
enum ovpn_drop tun_tcp_send(struct tun_tx_batch *batch);
/* Returns 0 or -errno. */
int tun_tcp_send_control(struct tun_peer *peer, const uint8_t *packet, size_t len);

/* inspect.c: the status socket. The data plane works even if it cannot be opened. */
struct tun_inspector *tun_inspector_open(struct tun *tun);
/* Call it before @peer leaves tun->peers. */
void tun_inspector_forget(const struct tun_peer *peer);
/* Accepts NULL. */
void tun_inspector_close(struct tun_inspector *inspector);

#endif
