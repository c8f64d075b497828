/* SPDX-License-Identifier: MIT */
/* The steps that run the client-connect and client-disconnect hooks. */
#ifndef OPENVPND_SERVER_CLIENT_CONNECT_H
#define OPENVPND_SERVER_CLIENT_CONNECT_H

#include "config/config.h"
#include "util/sequence.h"

struct instance;

bool client_connect_is_set(const struct config *config);
/* Gives plugins the event IPCHANGE. As in OpenVPN, it comes without the client's context. */
enum step_result client_connect_report_address(void *owner);
/* Asks each handler in turn, waits for its verdict, and collects the options that it gives. */
enum step_result client_connect_run_hooks(void *owner);
/* Call it as soon as a client that had a slot is down. */
void client_disconnect_begin(struct instance *instance);
/*
 * Runs client-disconnect for each handler that accepted the client in client-connect, and
 * for all handlers if every one did.
 */
enum step_result client_disconnect_run_hook(void *owner);

#endif
