/* SPDX-License-Identifier: MIT */
/*
 * "publish-routes": which of a client's networks are published, and when. Without that
 * option these functions do nothing.
 */
#ifndef OPENVPND_SERVER_PUBLISH_H
#define OPENVPND_SERVER_PUBLISH_H

#include "server/instance.h"

/* Logs why it fails. */
bool publish_start(struct server *server);
void publish_stop(struct server *server);

/* These two disconnect the client if memory runs out. */
void publish_address(struct instance *instance, const struct ovpn_ip *ip);
void publish_iroute(struct instance *instance, const struct ip_prefix *prefix);
/* A step that calls publish_address() for each of the client's addresses. */
enum step_result publish_addresses(void *owner);

void publish_withdraw_address(struct instance *instance, const struct ovpn_ip *ip);
void publish_withdraw_iroute(struct instance *instance, const struct ip_prefix *prefix);
void publish_withdraw_all(struct instance *instance);

#endif
