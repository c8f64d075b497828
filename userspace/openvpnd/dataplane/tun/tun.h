/* SPDX-License-Identifier: MIT */
/*
 * What the files of the tun data plane share.
 *
 * Packets are gathered in tun->output and tun->input, which point to peers.
 * tun_flush() empties both before we return to the loop or call an owner, so
 * nothing waits in them for more, and an owner may delete any peer.
 */
#ifndef OPENVPND_DATAPLANE_TUN_TUN_H
#define OPENVPND_DATAPLANE_TUN_TUN_H

#include <uthash.h>

#include "common/macros.h"
#include "dataplane/common.h"
#include "dataplane/routes.h"
#include "dataplane/tun/coalesce.h"
#include "dataplane/tun/record.h"

/* Holds the largest packet, as a record with its length prefix. */
#define TUN_BUFFER_LEN		(66 * 1024)
#define TUN_RECEIVE_BUFFERS	16

struct tun_stream;
struct tun_inspector;

struct tun_address {
	struct ovpn_ip ip;
	struct dataplane_peer *peer;	/* NULL unless it is in the table */
	UT_hash_handle hh;
};

struct dataplane_peer {
	struct tun *tun;
	/* The path and the MSS are kept up to date. */
	struct peer_spec spec;
	uint64_t serial;
	uint16_t local_port;
	UT_hash_handle hh;	/* by id */
	struct tun_address addresses[2];
	struct route_owner routes;
	bool holds_endpoint;
	struct tun_stream *stream;	/* NULL on UDP */

	struct record_format format;
	struct data_key *keys[OVPN_KEY_SLOTS];
	struct ovpn_counters counters;

	struct timer *work;
	uint64_t last_rx, last_tx;
	bool heard;
	/* What the owner is yet to be told */
	bool has_news, floated, gone;
	unsigned int gone_reason;
};

struct tun_batch_stats {
	size_t vpn_bytes, vpn_packets;
	size_t link_bytes, link_packets;
};

/* Records for one peer that will leave in one system call. */
struct tun_output {
	struct dataplane_peer *peer;	/* NULL if there are none */
	uint8_t dsfield;
	size_t record_len;	/* of the first */
	size_t len;
	struct tun_batch_stats stats;
	uint8_t data[TUN_BUFFER_LEN];
};

/* Packets from one peer that will reach the device in one system call. */
struct tun_input {
	struct dataplane_peer *peer;	/* NULL if there are none */
	struct coalescer coalescer;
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

	struct dataplane_peer *peers;
	struct tun_address *addresses;
	void *peers_by_endpoint;	/* tsearch() */
	struct routes routes;
	uint64_t last_serial;
	struct dataplane_peer *reading;	/* whose stream is read; NULL once deleted */

	struct ovpn_counters counters;
	uint64_t events[OVPN_EVENT_MAX + 1];

	struct tun_output output;
	struct tun_input input;
	/* For reading the device or a socket. */
	uint8_t buffers[TUN_RECEIVE_BUFFERS][TUN_BUFFER_LEN];
};

static inline struct tun *to_tun(struct dataplane *plane)
{
	return container_of(plane, struct tun, plane);
}

static inline uint64_t tun_now(const struct tun *tun)
{
	return uv_now(tun->spec.loop);
}

/* @peer may be NULL. */
static inline void tun_count_drop(struct tun *tun, struct dataplane_peer *peer,
				  enum ovpn_drop why, size_t count)
{
	tun->counters.drops[why] += count;
	if (peer)
		peer->counters.drops[why] += count;
}

static inline void tun_count(struct dataplane_peer *peer, unsigned int counter, size_t amount)
{
	peer->tun->counters.traffic[counter] += amount;
	peer->counters.traffic[counter] += amount;
}

/* tun.c */
bool tun_reload(struct dataplane *plane, const struct config *config);
void tun_close(struct dataplane *plane);
void tun_flush(struct tun *tun);

/* tun_link.c. The first logs why it fails. */
bool tun_link_open(struct tun *tun);
void tun_link_close(struct tun *tun);
bool tun_link_bring_up(struct dataplane *plane, unsigned int mtu);
void tun_link_follow_moves(struct dataplane *plane);
void tun_link_lost(struct tun *tun);

/* tun_peer.c */
extern const struct dataplane_ops tun_ops;

/* tun_lookup.c. The first leaves its reason in the plane's cause. */
bool tun_lookup_add(struct dataplane_peer *peer);
void tun_lookup_delete(struct dataplane_peer *peer);
struct dataplane_peer *tun_peer_by_id(struct tun *tun, uint32_t id);
struct dataplane_peer *tun_peer_by_endpoint(struct tun *tun, struct transport *transport,
					    const struct path *path);
/* Who has the address @ip inside the tunnel, or a network with it. */
struct dataplane_peer *tun_peer_by_address(struct tun *tun, const struct ovpn_ip *ip);
/* @path has brought the peer's newest record, and that was genuine. */
void tun_peer_follow(struct dataplane_peer *peer, const struct path *path);

/* tun_peer_work.c. The owner hears of it from the loop. */
void tun_peer_work(void *arg);
void tun_peer_schedule_work(struct dataplane_peer *peer);
void tun_peer_expire(struct dataplane_peer *peer, enum ovpn_del_peer_reason reason);

/* tun_tx.c */
void tun_tx_ready(void *arg);
void tun_tx_packet(struct dataplane_peer *peer, const struct inet_packet *packet);
/* A ping or an exit notice, sent at once. */
bool tun_tx_message(struct dataplane_peer *peer, const uint8_t *message, size_t len);
void tun_tx_flush(struct tun *tun);

/* tun_rx.c. @record stays in place until the flush; @meta is NULL on TCP. */
void tun_rx_record(struct dataplane_peer *peer, uint8_t *record, size_t len,
		   const struct udp_meta *meta);
/* @peer may be NULL. This calls the transport's owner. */
void tun_rx_control(struct tun *tun, struct dataplane_peer *peer, struct transport *transport,
		    const uint8_t *packet, size_t len, const struct path *path);
void tun_rx_flush(struct tun *tun);

/* tun_udp.c. The socket stays with us until it is closed. */
void tun_udp_attach(struct tun *tun, struct transport *transport);
bool tun_udp_has_room(const struct tun_output *output, size_t len, uint8_t dsfield);
enum ovpn_drop tun_udp_send(struct tun_output *output);

/* tun_tcp.c */
bool tun_tcp_attach(struct dataplane_peer *peer);
void tun_tcp_detach(struct dataplane_peer *peer);
bool tun_tcp_is_congested(const struct dataplane_peer *peer);
enum ovpn_drop tun_tcp_send(struct tun_output *output);
/* Returns 0 or -errno. */
int tun_tcp_send_control(struct dataplane_peer *peer, const uint8_t *packet, size_t len);

/* tun_inspect.c. The plane works without it. */
struct tun_inspector *tun_inspector_open(struct tun *tun);
/* Accepts NULL. */
void tun_inspector_close(struct tun_inspector *inspector);

#endif
