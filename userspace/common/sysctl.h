/* SPDX-License-Identifier: MIT */
/* The settings under net.ipv4.conf and net.ipv6.conf. @interface may be "all" or "default". */
#ifndef COMMON_SYSCTL_H
#define COMMON_SYSCTL_H

#include <stdbool.h>

/* Returns the value, or -errno. */
int sysctl_read(bool ipv6, const char *interface, const char *setting);
/* Returns 0 or -errno. */
int sysctl_write(bool ipv6, const char *interface, const char *setting, int value);

#endif
