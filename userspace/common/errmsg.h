/* SPDX-License-Identifier: MIT */
/* An error message that a function returns to its caller instead of logging it. */
#ifndef COMMON_ERRMSG_H
#define COMMON_ERRMSG_H

/* Why something failed: one printable line for the caller to log. */
struct errmsg {
	char text[384];
};

/* Returns -1, so that a failing function can return the call's result. */
int errmsg_set(struct errmsg *err, const char *format, ...)
	__attribute__((format(printf, 2, 3)));
/* Sets "@what: OpenSSL's reason", clears OpenSSL's error queue, and returns -1. */
int errmsg_set_openssl(struct errmsg *err, const char *what);

#endif
