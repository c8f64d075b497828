// SPDX-License-Identifier: MIT
/* Formats error messages into a struct errmsg. */
#include "common/errmsg.h"

#include <openssl/err.h>
#include <stdarg.h>
#include <stdio.h>

#include "common/bytes.h"

int errmsg_set(struct errmsg *err, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	vsnprintf(err->text, sizeof(err->text), format, args);
	va_end(args);

	/* A message may quote the peer, which must not be able to forge lines in a log. */
	for (char *c = err->text; *c; c++)
		if (is_control_char(*c))
			*c = '?';
	return -1;
}

int errmsg_set_openssl(struct errmsg *err, const char *what)
{
	const char *reason = ERR_reason_error_string(ERR_peek_error());

	errmsg_set(err, "%s: %s", what, reason ? reason : "unknown error");
	ERR_clear_error();
	return -1;
}
