/* SPDX-License-Identifier: MIT */
/* The commands that use the ovpn module. Each returns 0, or what ctl_fail() returned. */
#ifndef OVPNCTL_DEVICE_COMMANDS_H
#define OVPNCTL_DEVICE_COMMANDS_H

#include "core/args.h"
#include "core/ctl.h"

int cmd_show(struct ctl *ctl, const struct args *args);
int cmd_device_list(struct ctl *ctl, const struct args *args);
int cmd_peer_list(struct ctl *ctl, const struct args *args);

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

#endif /* OVPNCTL_DEVICE_COMMANDS_H */
