/* SPDX-License-Identifier: MIT */
/* Checks the user name and password that a client sends with each key: its login. */
#ifndef OPENVPND_SERVER_AUTH_H
#define OPENVPND_SERVER_AUTH_H

#include "server/instance.h"

bool auth_is_required(const struct config *config);
/* Logs an error and returns false if @config relies on a login that no plugin checks. */
bool auth_config_is_safe(const struct config *config);
/* The plugin, as a handler, for whose verdict the login is waiting; or 0. */
unsigned int auth_awaited_plugin(const struct instance *instance);
/* The connection's ->check_login(). It leads to connection_approve() or to a disconnect. */
void auth_check_login(void *owner, const struct key_method_msg *key_msg, bool rekey);
/* Sends AUTH_PENDING, as connection_defer_login() does, and allows one CR_RESPONSE. */
void auth_challenge(struct instance *instance, unsigned int seconds, const char *info);
void auth_handle_cr_response(struct instance *instance, const char *response);
/* Disconnects with AUTH_FAILED. @reason is for the log; @client_reason may be NULL. */
void auth_deny(struct instance *instance, const char *reason, const char *client_reason);
/* Cancels any check that is under way, and wipes the password. */
void auth_end(struct instance *instance);

#endif
