// SPDX-License-Identifier: MIT
/* Reads and writes an interface's settings in /proc/sys. */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "common/sysctl.h"

static int open_setting(bool ipv6, const char *interface, const char *setting, int flags)
{
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "/proc/sys/net/ipv%d/conf/%s/%s", ipv6 ? 6 : 4, interface,
		 setting);
	return open(path, flags | O_CLOEXEC);
}

int sysctl_read(bool ipv6, const char *interface, const char *setting)
{
	int fd = open_setting(ipv6, interface, setting, O_RDONLY), value;
	char text[16] = "";

	if (fd < 0)
		return -errno;
	value = read(fd, text, sizeof(text) - 1) < 0 ? -errno : (int)strtol(text, NULL, 10);
	close(fd);
	return value;
}

int sysctl_write(bool ipv6, const char *interface, const char *setting, int value)
{
	int fd = open_setting(ipv6, interface, setting, O_WRONLY), err;

	if (fd < 0)
		return -errno;
	err = dprintf(fd, "%d\n", value) < 0 ? -errno : 0;
	close(fd);
	return err;
}
