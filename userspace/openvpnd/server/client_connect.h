/* SPDX-License-Identifier: MIT */
/* The steps that run the client-connect and client-disconnect hooks. */
#ifndef OPENVPND_SERVER_CLIENT_CONNECT_H
#define OPENVPND_SERVER_CLIENT_CONNECT_H

#include "util/sequence.h"

enum step_result client_connect_run_hook(void *owner);
/* Waits for a deferred verdict, then reads the options that the hook wrote. */
enum step_result client_connect_await_verdict(void *owner);
/* Runs client-disconnect, if client-connect accepted the client or is not set. */
enum step_result client_disconnect_run_hook(void *owner);

#endif
