/* SPDX-License-Identifier: MIT */
/* The daemon's end of the ctl socket, which common/ctl_socket.h describes. */
#ifndef OPENVPND_MANAGE_CTL_SOCKET_H
#define OPENVPND_MANAGE_CTL_SOCKET_H

#include "libovpn/json_read.h"
#include "manage/client_walk.h"

#define CTL_DEPARTURES 100

/* Starts as all zeroes. */
struct ctl_socket {
	struct daemon *daemon;
	struct stream_server *server;
	uid_t owner_uid;	/* the user who started the daemon */
	time_t connected;	/* on a client: when it connected, or 0 while it is not */
	struct ctl_session *followers;		/* those that have asked for "events" */
	/* A ring of JSON texts. As objects, their many small blocks would pin the heap's pages. */
	char *departures[CTL_DEPARTURES];
	uint64_t departure_count;
};

/* One connection from ovpnctl. */
struct ctl_session {
	struct ctl_socket *socket;
	struct stream *stream;
	bool may_act;		/* it may change things, and not only look */
	json_object *request;	/* the one being answered, or NULL */
	struct client_walk walk;
	uint64_t matches;	/* of "disconnect" */
	bool lags;		/* events are being dropped */
	struct ctl_session *prev, *next;	/* in socket->followers, or NULL */
};

/*
 * Call it when the role has started, before privileges are dropped: ovpnctl trusts the socket
 * by the user who opened it. A failure only logs a warning.
 */
void ctl_socket_open(struct ctl_socket *socket, struct daemon *daemon);
void ctl_socket_close(struct ctl_socket *socket);

/* For the commands. ctl_send() and ctl_succeed() release the object, which may be NULL. */
void ctl_send(struct ctl_session *session, json_object *item);
/* These two end the answer. @result has more members for its last line. */
void ctl_succeed(struct ctl_session *session, json_object *result);
void ctl_refuse(struct ctl_session *session, int err, const char *reason);

/* ctl_clients.c: the commands about clients, and the events that they report */
void ctl_list_names(struct ctl_session *session);
void ctl_list_peers(struct ctl_session *session);
void ctl_list_activity(struct ctl_session *session);
void ctl_list_departures(struct ctl_session *session);
void ctl_follow_events(struct ctl_session *session);
void ctl_disconnect(struct ctl_session *session);
/* Subscribes to the server's clients and to the data plane's notifications. */
void ctl_observe(struct ctl_socket *socket);
/* On a client: its connection has come up, or has gone. */
void ctl_set_connected(struct ctl_socket *socket, bool connected);

/* ctl_drain.c */
void ctl_drain(struct ctl_session *session);
void ctl_drain_state(struct ctl_session *session);
void ctl_undrain(struct ctl_session *session);

#endif
