/* SPDX-License-Identifier: MIT */
/* The commands. Each returns 0, or what ctl_fail() returned. */
#ifndef OVPNCTL_COMMANDS_H
#define OVPNCTL_COMMANDS_H

#include "args.h"
#include "ctl.h"

int cmd_show(struct ctl *ctl, const struct args *args);
int cmd_device_list(struct ctl *ctl, const struct args *args);
int cmd_peer_list(struct ctl *ctl, const struct args *args);

int cmd_init(struct ctl *ctl, const struct args *args);
int cmd_client_add(struct ctl *ctl, const struct args *args);
int cmd_client_list(struct ctl *ctl, const struct args *args);
int cmd_client_revoke(struct ctl *ctl, const struct args *args);
int cmd_client_repair(struct ctl *ctl, const struct args *args);

int cmd_device_add(struct ctl *ctl, const struct args *args);
int cmd_device_set(struct ctl *ctl, const struct args *args);
int cmd_device_del(struct ctl *ctl, const struct args *args);

int cmd_peer_add(struct ctl *ctl, const struct args *args);
int cmd_peer_set(struct ctl *ctl, const struct args *args);
int cmd_peer_del(struct ctl *ctl, const struct args *args);
int cmd_peer_exit(struct ctl *ctl, const struct args *args);
int cmd_control_send(struct ctl *ctl, const struct args *args);

int cmd_key_generate(struct ctl *ctl, const struct args *args);
int cmd_key_install(struct ctl *ctl, const struct args *args);
int cmd_key_swap(struct ctl *ctl, const struct args *args);
int cmd_key_del(struct ctl *ctl, const struct args *args);

int cmd_control_watch(struct ctl *ctl, const struct args *args);
int cmd_monitor(struct ctl *ctl, const struct args *args);
int cmd_doctor(struct ctl *ctl, const struct args *args);

/* These two take any words, up to a NULL. */
int cmd_help(struct ctl *ctl, char *const *words);
int cmd_complete(struct ctl *ctl, char *const *words);

#endif /* OVPNCTL_COMMANDS_H */
