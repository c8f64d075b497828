/* SPDX-License-Identifier: MIT */
/* What one command runs with: its options, its sockets and its outcome. */
#ifndef OVPNCTL_CORE_CTL_H
#define OVPNCTL_CORE_CTL_H

#include <stdio.h>

#include "libovpn/genl.h"
#include "libovpn/rtnl.h"

/* Failures without an errno: a wrong command line, and a failure that is printed already. */
#define CTL_USAGE	(-4096)
#define CTL_REPORTED	(-4097)

#define ctl_printf(at) __attribute__((format(printf, at, (at) + 1)))

struct ctl {
	bool json;
	bool color;
	bool stdin_is_batch;
	bool printed;		/* if not, --json prints {"ok":true} on success */
	struct ovpn_genl *genl;
	struct ovpn_rtnl *rtnl;
	struct ovpn_link link;	/* set by ctl_open() */
	char action[256];
	char error[1024];
};

/* Later failures read "cannot <action>: <reason>". */
ctl_printf(2) void ctl_set_action(struct ctl *ctl, const char *format, ...);
/* Records the reason for a failure, and returns @err. */
ctl_printf(3) int ctl_fail(struct ctl *ctl, int err, const char *format, ...);
#define ctl_usage(ctl, ...) ctl_fail(ctl, CTL_USAGE, __VA_ARGS__)
/* Fails with errno, which came from @what. */
int ctl_fail_errno(struct ctl *ctl, const char *what);
/* Passes on the result of a libovpn call, recording the kernel's reason. */
int ctl_genl_result(struct ctl *ctl, int err);
int ctl_rtnl_result(struct ctl *ctl, int err);

/* Opens @ctl->genl and @ctl->rtnl and, unless @name is NULL, finds that ovpn device. */
int ctl_open(struct ctl *ctl, const char *name);
void ctl_close(struct ctl *ctl);

/* Fails if standard input holds the batch. */
int ctl_claim_stdin(struct ctl *ctl);
/*
 * Reads @fd to its end, unbuffered so that no copy of a key remains. Returns
 * the length, or fails if there are more than @size bytes.
 */
int ctl_read_all(struct ctl *ctl, int fd, const char *name, void *buf,
		 size_t size);

/* Milliseconds on a monotonic clock. */
int64_t ctl_now(void);

#endif /* OVPNCTL_CORE_CTL_H */
