/* SPDX-License-Identifier: MIT */
/* What the files of this directory share. */
#ifndef OPENVPND_CONNECTION_PRIVATE_H
#define OPENVPND_CONNECTION_PRIVATE_H

#include "connection/connection.h"

static inline uint64_t connection_now(const struct connection *connection)
{
	return uv_now(connection->ctx->loop);
}

/* connection.c. The first follows each call into the session from outside it. */
void connection_schedule(struct connection *connection);
/* The same, after a call that may have failed. Returns whether it is open. */
bool connection_check_result(struct connection *connection, int err,
			     const struct errmsg *cause);
/* As connection_close(), and notes @end if this is what closes it. */
void connection_end(struct connection *connection, enum connection_end end,
		    const char *reason, const char *final_msg,
		    unsigned int linger_ms);

/* data.c. The first four are the session's callbacks. */
void data_install_key(void *owner, enum ovpn_key_slot slot,
		      const struct proto_data_key *key);
void data_swap_keys(void *owner);
void data_retire_key(void *owner);
bool data_peer_uses_key(void *owner);
/*
 * Ends the traffic, and returns whether connection->traffic is known. With
 * @keep_stream the peer stays, without keys, until data_release().
 */
bool data_stop(struct connection *connection, bool keep_stream);
void data_release(struct connection *connection);

/* idle.c */
bool idle_watch_start(struct connection *connection, const struct config *config);
void idle_watch_stop(struct connection *connection);

/* settings.c. The caller frees the peer-info; false means no memory. */
bool settings_make(struct proto_session_config *session,
		   const struct connection *connection, const struct config *config);

/* vetting.c. The first two are the session's callbacks. */
void verify_metadata(void *owner, const struct proto_metadata *metadata);
void verify_certificate(void *owner, const struct proto_identity *peer);
void verify_cancel(struct connection *connection);

#endif
