/* SPDX-License-Identifier: MIT */
/* What the files of this directory share. A step that fails sets the result. */
#ifndef OPENVPND_NETCONF_STEPS_H
#define OPENVPND_NETCONF_STEPS_H

#include "runtime/daemon.h"

static inline struct daemon *daemon_of(struct tunnel *tunnel)
{
	return container_of(tunnel, struct daemon, tunnel);
}

/* Each list ends with NULL. */
extern const tunnel_step tunnel_opening[], tunnel_resuming[], tunnel_rerouting[];
extern const tunnel_step tunnel_keeping[], tunnel_closing[];

/* Ends the wait of a step that has set @tunnel->waiting. */
void tunnel_go_on(struct tunnel *tunnel);
/* Puts @tunnel->next_params in force. */
bool tunnel_take_params(struct tunnel *tunnel);
void tunnel_drop_params(struct tunnel_params *params);

void scripts_make_env(struct tunnel *tunnel);
void scripts_run_up(struct tunnel *tunnel);
void scripts_run_up_on_restart(struct tunnel *tunnel);
void scripts_run_route_up(struct tunnel *tunnel);
void scripts_note_signal(struct tunnel *tunnel);
void scripts_run_route_pre_down(struct tunnel *tunnel);
void scripts_run_down_early(struct tunnel *tunnel);
void scripts_run_down(struct tunnel *tunnel);
void scripts_run_down_on_restart(struct tunnel *tunnel);

#endif
