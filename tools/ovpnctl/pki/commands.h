/* SPDX-License-Identifier: MIT */
/* The commands that manage a server's files. Each returns 0, or what ctl_fail() returned. */
#ifndef OVPNCTL_PKI_COMMANDS_H
#define OVPNCTL_PKI_COMMANDS_H

#include "core/args.h"
#include "core/ctl.h"

int cmd_init(struct ctl *ctl, const struct args *args);
int cmd_adopt(struct ctl *ctl, const struct args *args);
int cmd_client_add(struct ctl *ctl, const struct args *args);
int cmd_client_renew(struct ctl *ctl, const struct args *args);
int cmd_client_retire(struct ctl *ctl, const struct args *args);
int cmd_client_list(struct ctl *ctl, const struct args *args);
int cmd_client_revoke(struct ctl *ctl, const struct args *args);
int cmd_client_repair(struct ctl *ctl, const struct args *args);
int cmd_server_renew(struct ctl *ctl, const struct args *args);
int cmd_crl_renew(struct ctl *ctl, const struct args *args);
int cmd_expiring(struct ctl *ctl, const struct args *args);

#endif /* OVPNCTL_PKI_COMMANDS_H */
