/* SPDX-License-Identifier: MIT */
/* What the files of this directory share. A step that fails sets the result. */
#ifndef OPENVPND_NETCONF_STEPS_H
#define OPENVPND_NETCONF_STEPS_H

#include "netconf/tunnel.h"

/* Each list ends with NULL. */
extern const step_fn tunnel_opening[], tunnel_resuming[], tunnel_rerouting[];
extern const step_fn tunnel_keeping[], tunnel_closing[];

/* Ends the wait of a step that has returned STEP_WAIT or STEP_AGAIN. */
void tunnel_resume(struct tunnel *tunnel);
/* Puts @tunnel->next_params in force. */
bool tunnel_take_params(struct tunnel *tunnel);
void tunnel_drop_params(struct tunnel_params *params);

enum step_result scripts_make_env(void *owner);
enum step_result scripts_run_up(void *owner);
enum step_result scripts_run_up_on_restart(void *owner);
enum step_result scripts_run_route_up(void *owner);
enum step_result scripts_note_signal(void *owner);
enum step_result scripts_run_route_pre_down(void *owner);
enum step_result scripts_run_down_early(void *owner);
enum step_result scripts_run_down(void *owner);
enum step_result scripts_run_down_on_restart(void *owner);

#endif
