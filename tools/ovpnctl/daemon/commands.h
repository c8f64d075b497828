/* SPDX-License-Identifier: MIT */
/* The commands that use a running openvpnd. Each returns 0, or what ctl_fail() returned. */
#ifndef OVPNCTL_DAEMON_COMMANDS_H
#define OVPNCTL_DAEMON_COMMANDS_H

#include "core/args.h"
#include "core/ctl.h"

int cmd_top(struct ctl *ctl, const struct args *args);
int cmd_disconnect(struct ctl *ctl, const struct args *args);
int cmd_drain(struct ctl *ctl, const struct args *args);
int cmd_undrain(struct ctl *ctl, const struct args *args);

/* For completion: prints the common names of the connected clients, one a line. */
void print_connected_names(struct ctl *ctl);

#endif /* OVPNCTL_DAEMON_COMMANDS_H */
