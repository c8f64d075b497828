/* SPDX-License-Identifier: MIT */
#ifndef COMMON_ERRMSG_H
#define COMMON_ERRMSG_H

/* Why something failed: one printable line for the caller to log. */
struct proto_cause {
	char text[384];
};

/* Both return -1. The second appends OpenSSL's reason and clears its queue. */
int proto_fail(struct proto_cause *cause, const char *format, ...)
	__attribute__((format(printf, 2, 3)));
int proto_fail_openssl(struct proto_cause *cause, const char *what);

#endif
