/* SPDX-License-Identifier: MIT */
#ifndef COMMON_ERRMSG_H
#define COMMON_ERRMSG_H

/* Why something failed: one printable line for the caller to log. */
struct errmsg {
	char text[384];
};

/* Both return -1. The second appends OpenSSL's reason and clears its queue. */
int errmsg_set(struct errmsg *cause, const char *format, ...)
	__attribute__((format(printf, 2, 3)));
int errmsg_set_openssl(struct errmsg *cause, const char *what);

#endif
