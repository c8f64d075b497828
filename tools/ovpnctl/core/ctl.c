// SPDX-License-Identifier: MIT
/* A command's error message, netlink sockets and input. */
#include <errno.h>
#include <stdarg.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "core/ctl.h"

void ctl_set_action(struct ctl *ctl, const char *format, ...)
{
	va_list ap;

	va_start(ap, format);
	vsnprintf(ctl->action, sizeof(ctl->action), format, ap);
	va_end(ap);
}

int ctl_fail(struct ctl *ctl, int err, const char *format, ...)
{
	size_t len = 0;
	va_list ap;

	if (ctl->action[0])
		len = snprintf(ctl->error, sizeof(ctl->error), "cannot %s: ",
			       ctl->action);
	va_start(ap, format);
	vsnprintf(ctl->error + len, sizeof(ctl->error) - len, format, ap);
	va_end(ap);
	return err;
}

int ctl_fail_errno(struct ctl *ctl, const char *what)
{
	int err = errno ?: EIO;

	return ctl_fail(ctl, -err, "%s: %s", what, strerror(err));
}

static int fail_netlink(struct ctl *ctl, int err, const char *reason)
{
	if (err == -EPERM && !strcmp(reason, strerror(EPERM)))
		reason = "this needs root or CAP_NET_ADMIN";
	return ctl_fail(ctl, err, "%s", reason);
}

int ctl_genl_result(struct ctl *ctl, int err)
{
	return err ? fail_netlink(ctl, err, ovpn_genl_error(ctl->genl)) : 0;
}

int ctl_rtnl_result(struct ctl *ctl, int err)
{
	return err ? fail_netlink(ctl, err, ovpn_rtnl_error(ctl->rtnl)) : 0;
}

static int find_device(struct ctl *ctl, const char *name)
{
	int err = ovpn_link_find(ctl->rtnl, name, &ctl->link);

	if (err == -ENODEV)
		return ctl_fail(ctl, err, "there is no device %s", name);
	if (err)
		return ctl_rtnl_result(ctl, err);
	if (!ovpn_link_is_ovpn(&ctl->link))
		return ctl_fail(ctl, -EINVAL, "%s is not an ovpn device", name);
	return 0;
}

int ctl_open(struct ctl *ctl, const char *name)
{
	int err = ovpn_genl_open(&ctl->genl);

	if (err)
		return ctl_fail(ctl, err, "%s", ovpn_genl_open_error(err));
	err = ovpn_rtnl_open(&ctl->rtnl);
	if (err)
		return ctl_fail(ctl, err, "rtnetlink: %s", strerror(-err));
	return name ? find_device(ctl, name) : 0;
}

void ctl_close(struct ctl *ctl)
{
	ovpn_genl_close(ctl->genl);
	ovpn_rtnl_close(ctl->rtnl);
	ctl->genl = NULL;
	ctl->rtnl = NULL;
}

int ctl_claim_stdin(struct ctl *ctl)
{
	if (ctl->stdin_is_batch)
		return ctl_fail(ctl, -EBUSY,
				"standard input holds the batch; name a file");
	return 0;
}

int ctl_read_all(struct ctl *ctl, int fd, const char *name, void *buf,
		 size_t size)
{
	size_t len = 0;
	ssize_t got = 1;
	char extra;

	while (len < size &&
	       (got = read(fd, (char *)buf + len, size - len)) > 0)
		len += got;
	if (got > 0)
		got = read(fd, &extra, 1);

	if (got < 0)
		return ctl_fail_errno(ctl, name);
	if (got)
		return ctl_fail(ctl, -EMSGSIZE, "%s has more than %zu bytes",
				name, size);
	return (int)len;
}

int64_t ctl_now(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000LL + now.tv_nsec / 1000000;
}
