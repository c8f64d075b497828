/* SPDX-License-Identifier: MIT */
/* A client's VPN addresses: fixed ones from ifconfig-push, or a lease from the pool. */
#ifndef OPENVPND_SERVER_ADDRESS_H
#define OPENVPND_SERVER_ADDRESS_H

#include "server/instance.h"

/* A step: picks the addresses. It runs again once client-connect has added its options. */
enum step_result address_choose(void *owner);
/* A step: enters the addresses in the server's index, once no other instance has them. */
enum step_result address_reserve(void *owner);
/* A step: runs "learn-address add" for each address. */
enum step_result address_learn(void *owner);
/* A step: adds a host route for each address that the server's routes do not cover. */
enum step_result address_add_routes(void *owner);
/* A step: runs "learn-address delete" for each address, and gives the addresses up. */
enum step_result address_release(void *owner);

/* The pool's pool_taken_fn: whether an instance has one of the addresses of @lease. */
bool address_is_reserved(void *server, const struct lease *lease);

/*
 * Runs learn-address as a wait of instance->steps, and returns STEP_WAIT. @new_owner is
 * the instance that gets @address, or NULL for "delete". If @done is NULL, a failure is
 * logged. If no hook is set or none can be started, @done has run and the result is
 * STEP_NEXT.
 */
enum step_result learn_address_run_hook(struct instance *instance,
					const struct instance *new_owner, const char *operation,
					const char *address, hook_fn done);

#endif
