/* SPDX-License-Identifier: MIT */
/* OpenVPN's arguments and environment for the up, down, route-up and route-pre-down scripts. */
#ifndef OPENVPND_NETCONF_SCRIPTS_H
#define OPENVPND_NETCONF_SCRIPTS_H

#include "hooks/hook.h"
#include "netconf/route_plan.h"
#include "util/stop_reason.h"

struct script_spec {
	enum hook_type type;
	const struct config *config;
	const char *device;
	const char *context;	/* "init" or "restart"; with NULL the script gets no arguments */
	struct env *env;	/* gets @context as $script_context, even if no script is set */
	hook_fn done;
	void *arg;
};

/* Returns a copy of @base with the device's and the routes' variables, for the caller to free. */
struct env *scripts_new_env(const struct env *base, const struct config *config,
			    const struct route_spec *routes);
/* Sets $signal, unless @reason has no name. */
void scripts_set_signal(struct env *env, enum stop_reason reason);
/* Returns false, and does not call ->done(), if the config sets no such script. */
bool scripts_run(const struct script_spec *script);

#endif
