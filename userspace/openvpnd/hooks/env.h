/* SPDX-License-Identifier: MIT */
/*
 * The environment of a hook. Nothing is inherited from the daemon's own.
 *
 * Text from a peer may be passed as it came: control characters in a value, and
 * anything but letters and digits in a name, become underscores.
 *
 * If an allocation fails, the environment is marked as failed, and no hook starts
 * with it. Every function treats NULL as a failed environment, so callers need not
 * check for errors.
 */
#ifndef OPENVPND_HOOKS_ENV_H
#define OPENVPND_HOOKS_ENV_H

#include "common/ip.h"
#include "common/macros.h"

struct env;

struct env *env_new(void);
struct env *env_copy(const struct env *env);
/* Wipes the values. */
void env_free(struct env *env);

/* Replaces an earlier value. */
void env_set(struct env *env, const char *name, const char *format, ...)
	__printf(3, 4);
/* Does nothing if @name is set already. */
void env_set_default(struct env *env, const char *name, const char *value);
/* Sets NAME_NUMBER. */
void env_set_nth(struct env *env, const char *name, unsigned int number,
		 const char *format, ...) __printf(4, 5);
/* Does nothing for an address without a family. */
void env_set_ip(struct env *env, const char *name, const struct ovpn_ip *ip);
/* Sets PREFIX_ip or PREFIX_ip6, and PREFIX_port. */
void env_set_endpoint(struct env *env, const char *prefix,
		      const union ovpn_endpoint *endpoint);
void env_unset(struct env *env, const char *name);

/* Returns the NAME=VALUE strings, ending with NULL, or NULL if an allocation has failed. */
char **env_strings(const struct env *env);

#endif
