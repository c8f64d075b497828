/* SPDX-License-Identifier: MIT */
/*
 * The reconnect loop: get the user name and password, choose a target, get its proxy's
 * password, resolve it, try one of its addresses, close the tunnel when that attempt ends,
 * pause, and begin again. The loop waits for one thing at a time.
 */
#ifndef OPENVPND_CLIENT_RECONNECT_H
#define OPENVPND_CLIENT_RECONNECT_H

struct attempt;
struct client;

/* The callbacks of retry_timer, connect_timer and resolve_timer. @arg is the client. */
void reconnect_begin(void *arg);
void reconnect_on_timeout(void *arg);
void reconnect_resolve_again(void *arg);

/* Starts the next attempt now if the server has not answered the current or the last one. */
void reconnect_now(struct client *client, const char *reason);
/*
 * Closes the tunnel and schedules the next attempt. @last is the attempt that has
 * ended and is no longer @client->current, or NULL if none could be started.
 */
void reconnect_end(struct client *client, const struct attempt *last);
/* Cancels the timers, look-up, queries and management hold. Attempts go on. */
void reconnect_cancel(struct client *client);

#endif
