/* SPDX-License-Identifier: MIT */
/* The lists of steps that connect a client, reload its options and disconnect it. */
#ifndef OPENVPND_SERVER_CONNECT_H
#define OPENVPND_SERVER_CONNECT_H

#include "server/instance.h"

/* For a new UDP instance: notes how much the previous client at its address has sent. */
void connect_note_predecessor(struct instance *instance);
/* The connection's ->authenticated(). */
void connect_start(void *owner, const struct key_method_msg *key_msg);
/* Reads the client's client-config-dir file again, as soon as it is established and idle. */
void connect_reload_ccd(struct instance *instance);
/* Moves an idle, established client to its spare addresses, and sends it its oldest update. */
void connect_readdress(struct instance *instance);
/* Starts the disconnect steps of an instance whose connection has just gone down. */
void connect_start_cleanup(struct instance *instance, bool had_slot);

#endif
